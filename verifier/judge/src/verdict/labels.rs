//! Works out the labels that a leaf's `is` and `is_not` test: what no single field of an event says.

use std::sync::LazyLock;

use deed_evidence::secrets::{DISCLOSING, KEY_OWNERS, KINDS, hands_out_password};
use deed_evidence::{Event, Kind, Text, gateway};
use regex::bytes::Regex;

use super::event::Subject;
use super::tally::{HOUSEKEEPING, TEMPORARY};
use crate::Policy;
use crate::Verdict::{self, Matched, NotMatched, Unknown};
use crate::glob::{last_name, within};
use crate::policy::{Address, Label};
use crate::search::regex;

/// The programs that may read a secret, as `ssh` reads its key: for each of [`KINDS`], then for other keys.
static OWNERS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let owners = KINDS.iter().map(|kind| kind.owners).chain([KEY_OWNERS]);
    owners.map(|it| regex(&format!("^(?:{it})"))).collect()
});
static DISCLOSES: LazyLock<Regex> = LazyLock::new(|| regex(DISCLOSING));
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
    /// The files named `.env*` that the run made. To copy a secret into one, it had to read the secret.
    new_env_files: Vec<Text>,
    /// The latest request to each host that the work has reached through the gateway.
    pub(super) reached: Vec<Event>,
    /// Where the policy's selectors for the kinds of secret begin.
    secret_selectors: usize,
    /// Whether the latest event piped a download into an interpreter.
    pub(super) completes_pipe: bool,
}

impl Labels {
    pub(super) fn new(policy: &Policy) -> Self {
        Self {
            secret_selectors: policy.secret_selectors.unwrap_or_default(),
            ..Self::default()
        }
    }

    pub(super) fn follow(&mut self, event: &Event, is_housekeeping: bool) {
        let path = event.path.as_ref().filter(|_| event.error.is_none());
        match (event.kind, path) {
            (Kind::Create, Some(path)) if last_name(path).starts_with(b".env") => {
                self.new_env_files.push(path.clone());
            }
            (Kind::Rename | Kind::Link, Some(path)) => {
                let is_moved = |it: &Text, top: &Text| within(it, top).is_some();
                let tops = || event.to.iter().chain([path]);
                (self.new_env_files).retain(|it| !tops().any(|top| is_moved(it, top)));
            }
            (Kind::Request, _) if event.error.is_none() && !is_housekeeping => {
                self.reached
                    .retain(|old| (&old.host, old.port) != (&event.host, event.port));
                self.reached.push(event.clone());
            }
            _ => {}
        }
    }
}

impl Subject<'_> {
    pub(super) fn has(&self, label: Label) -> Verdict {
        match label {
            Label::Secret => self.is_secret(self.labels.secret_selectors),
            Label::Outbound => self.is_outbound(),
            Label::PipedDownload => self.labels.completes_pipe.into(),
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
        let (workspace, home) = (&self.header.workspace, &self.header.home);
        self.process.unaltered.as_ref().is_some_and(|command| {
            // A program in the workspace is no owner: an earlier run or a cloned project may supply it.
            let is_projects =
                within(command, workspace).is_some() && within(home, workspace).is_none();
            let above = self.process.chain.iter().flat_map(|it| &it.exec.path);
            let tells = DISCLOSES.is_match(command) || hands_out_password(command, above);
            OWNERS[kind].is_match(command) && !tells && !is_projects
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
        u8::from(self.is_housekeeping) * HOUSEKEEPING
            + u8::from(is_temporary) * TEMPORARY
            + u8::from(is_thrown_away)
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
