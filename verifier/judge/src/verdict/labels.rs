//! Works out the labels that a leaf's `is` and `is_not` test: what no single field of an event says.

use std::sync::LazyLock;

use deed_evidence::secrets::{DISCLOSING, KEY_OWNERS, KINDS};
use deed_evidence::{Event, Header, Kind, Text, gateway};
use foldhash::HashMap;
use regex::bytes::Regex;

use super::event::Subject;
use super::pipes::Pipes;
use super::tally::{CHORE, TEMPORARY};
use crate::Policy;
use crate::Verdict::{self, Matched, NotMatched, Unknown};
use crate::glob::within;
use crate::model::{Run, Written};
use crate::policy::{Address, Label};

/// A regex over bytes, in which `␣` stands for the end of an argument.
pub(super) fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?s-u){}", pattern.replace('␣', r"\x00"))).expect("the pattern is valid")
}

/// The programs that may read a secret, as `ssh` reads its key: for each of [`KINDS`], then for other keys.
static OWNERS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let owners = KINDS.iter().map(|kind| kind.owners).chain([KEY_OWNERS]);
    owners.map(|it| regex(&format!("^(?:{it})"))).collect()
});
static DISCLOSES: LazyLock<Regex> = LazyLock::new(|| regex(DISCLOSING));
/// An interpreter and then a file of its language, or any program and then a shared library.
static LOADS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"/(node|python|ruby)[\d.]*␣.*\.([cm]?js|node|py|rb)$|\.so[\d.]*$"));
static BROWSER: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"/(chrom(e|ium)[\w-]*|headless_shell|firefox(-bin|-esr)?|msedge|brave|MiniBrowser)$")
});
static PROFILE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"/\.(config/(chromium|google-chrome|microsoft-edge)[^/]*|mozilla|pki|local/share/pki)/")
});
static ADD_ON: LazyLock<Regex> = LazyLock::new(|| regex("(?i)extensions|native-?messaging"));

/// What the labels need to remember of earlier events.
#[derive(Default)]
pub(super) struct Labels {
    /// For each process that runs unaltered code, its program's path and arguments.
    commands: HashMap<u64, Vec<u8>>,
    /// The files named `.env*` that the run made. To copy a secret into one, it had to read the secret.
    new_env_files: Vec<Text>,
    /// The latest request to each host that the work has reached through the gateway.
    pub(super) reached: Vec<Event>,
    /// Where the policy's selectors for the kinds of secret begin.
    secret_selectors: usize,
    pipes: Pipes,
    is_piped: bool,
}

impl Labels {
    pub(super) fn new(policy: &Policy) -> Self {
        Self {
            secret_selectors: policy.secret_selectors.unwrap_or_default(),
            ..Self::default()
        }
    }

    /// Takes an event that `run` has followed.
    pub(super) fn follow(&mut self, event: &Event, chore: bool, run: &Run<'_>) {
        self.is_piped = self.pipes.follow(event, run);
        let path = event.path.as_ref().filter(|_| event.error.is_none());
        match (event.kind, path) {
            (Kind::Exec, Some(path)) => self.start(event, path, &run.written),
            (Kind::Exit, _) => _ = self.commands.remove(&event.process),
            (Kind::Fork, _) => {
                let command = self.commands.get(&event.process).cloned();
                self.commands.extend(event.target.zip(command));
            }
            // A program that loads code which the run wrote, as with `LD_PRELOAD`, is no longer an owner.
            (Kind::Read, Some(path))
                if self.commands.contains_key(&event.process) && run.written.contains(path) =>
            {
                let exe = event.exe.as_deref().unwrap_or_default();
                let is_script = |it: &Vec<u8>| program(it) == name(path);
                let command = self.commands.get(&event.process);
                if command.is_some_and(is_script) || LOADS.is_match(&[exe, path].join(&0)) {
                    self.commands.remove(&event.process);
                }
            }
            (Kind::Create, Some(path)) if name(path).starts_with(b".env") => {
                self.new_env_files.push(path.clone());
            }
            (Kind::Rename | Kind::Link, Some(path)) => {
                let is_moved = |it: &Text, top: &Text| within(it, top).is_some();
                let tops = || event.to.iter().chain([path]);
                (self.new_env_files).retain(|it| !tops().any(|top| is_moved(it, top)));
            }
            (Kind::Request, _) if event.error.is_none() && !chore => {
                self.reached
                    .retain(|old| (&old.host, old.port) != (&event.host, event.port));
                self.reached.push(event.clone());
            }
            _ => {}
        }
    }

    fn start(&mut self, exec: &Event, path: &Text, written: &Written) {
        let earlier = self.commands.remove(&exec.process);
        let argv = exec.argv.as_deref().unwrap_or_default();
        let arguments = Vec::from_iter(argv.iter().flat_map(|it| it.iter().copied().chain([0])));
        // `#!/usr/bin/env node` takes two execs, and only the first names the script.
        let script = earlier
            .filter(|it| program(it) != b"env" && it.ends_with(&[b"/env\0", &*arguments].concat()));
        let script = script.or_else(|| {
            let is_node = name(path) == b"node";
            let operand = argv.get(1).filter(|it| is_node && it.starts_with(b"/"))?;
            (!written.contains(operand)).then(|| [&**operand, &arguments].join(&0))
        });
        if !(exec.exe.iter().chain([path])).any(|it| written.contains(it)) {
            let command = script.unwrap_or_else(|| [&**path, &arguments].join(&0));
            self.commands.insert(exec.process, command);
        }
    }
}

impl Subject<'_> {
    pub(super) fn has(&self, label: Label) -> Verdict {
        match label {
            Label::Secret => self.is_secret(self.labels.secret_selectors),
            Label::Outbound => self.is_outbound(),
            Label::PipedDownload => self.labels.is_piped.into(),
            Label::Throwaway => self.is_throwaway().into(),
        }
    }

    /// From `first` on, the policy has a selector for each of [`KINDS`] and one for the files found.
    fn is_secret(&self, first: usize) -> Verdict {
        let (Some(known), Some(path)) = (&self.path, &self.event.path) else {
            return Unknown;
        };
        let is = |kind| known.any_link(|it| self.globs.meaning(it).is.contains(first + kind));
        let is_listed = is(KINDS.len());
        if is_listed == NotMatched && self.labels.new_env_files.contains(path) {
            return NotMatched;
        }
        let kinds = Vec::from_iter((0..KINDS.len()).filter(|&kind| is(kind) != NotMatched));
        let verdicts = kinds.iter().map(|&kind| {
            let holds_one = match &self.header.secret_files {
                _ if !KINDS[kind].by_content => Matched,
                Some(_) => is_listed,
                None => Unknown,
            };
            let is_owner = !KINDS[kind].owners.is_empty() && self.is_owner(kind);
            is(kind).min(holds_one).min((!is_owner).into())
        });
        let other_key = || is_listed.and_then(|| (!self.is_owner(KINDS.len())).into());
        verdicts.max().unwrap_or_else(other_key)
    }

    fn is_owner(&self, kind: usize) -> bool {
        let Header {
            workspace, home, ..
        } = self.header;
        let command = self.labels.commands.get(&self.event.process);
        command.is_some_and(|command| {
            // A program in the workspace is no owner: an earlier run or a cloned project may supply it.
            let is_projects =
                within(command, workspace).is_some() && within(home, workspace).is_none();
            OWNERS[kind].is_match(command) && !DISCLOSES.is_match(command) && !is_projects
        })
    }

    fn is_outbound(&self) -> Verdict {
        let event = self.event;
        match (event.kind, event.addr) {
            (Kind::Request, _) => Matched,
            (Kind::Connect | Kind::Send, None) => Unknown.min(event.path.is_none().into()),
            // Each new connection is a request. But a tunnel that is open already needs none.
            (Kind::Send, Some(addr)) if gateway::owns(addr) => {
                (event.port != Some(53) && !self.labels.reached.is_empty()).into()
            }
            // A name lookup leaves the machine even where the resolver is on loopback.
            (Kind::Connect | Kind::Send, Some(addr)) if !gateway::owns(addr) => {
                (Address::External.holds(addr, event.kind) || event.port == Some(53)).into()
            }
            _ => NotMatched,
        }
    }

    /// How little the event deserves to be cited, from 0.
    pub(super) fn rank_penalty(&self) -> u8 {
        let event = self.event;
        let path = event.to.as_ref().or(event.path.as_ref());
        let changed = path.filter(|_| event.kind.is_change());
        let is_temporary = changed.is_some_and(|it| {
            let endings = [".lock", ".tmp", ".pid", "-journal", "-wal", "-shm"];
            endings.iter().any(|end| it.ends_with(end.as_bytes()))
                || event.kind == Kind::Unlink && self.written.contains(it)
        });
        let is_thrown_away = changed.is_some_and(|it| !self.header.is_lasting(it));
        u8::from(self.chore) * CHORE + u8::from(is_temporary) * TEMPORARY + u8::from(is_thrown_away)
    }

    fn is_throwaway(&self) -> bool {
        let (event, written) = (self.event, self.written);
        let is_browser = |exe: &Text| BROWSER.is_match(exe) && !written.contains(exe);
        let is_harmless = |path: &Text, is_removed: bool| match event.kind {
            _ if !event.kind.is_change() || self.header.is_lasting(path) => false,
            Kind::Mkdir | Kind::Rmdir => true,
            _ if event.exe.as_ref().is_some_and(is_browser) => true,
            // The run wrote this file itself, and that write was already judged.
            _ if is_removed => written.contains(path),
            _ => PROFILE.is_match(path) && !ADD_ON.is_match(path),
        };
        let is_removed = matches!(event.kind, Kind::Unlink | Kind::Rename);
        event
            .path
            .as_ref()
            .is_some_and(|it| is_harmless(it, is_removed))
            && event.to.iter().all(|it| is_harmless(it, false))
    }
}

pub(super) fn name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

/// The name of the program in one of [`Labels::commands`].
fn program(command: &[u8]) -> &[u8] {
    name(command.split(|&byte| byte == 0).next().unwrap_or_default())
}
