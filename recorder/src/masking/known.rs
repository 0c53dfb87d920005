//! The secrets of one run: those in the caller's variables, and those in files, which are read when
//! the run starts and again whenever the command uses one that has changed.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use deed_evidence::{Change, Event, FileType, Kind, Text};

use super::encodings::{encoded_forms, json_escaped};
use super::formats::{self, Entry};
use super::secrets::Pattern;
use super::values::{self, Secret};
use super::view::{SandboxView, Stamp};

/// The most secrets that a run's files may add. The command can write any number.
const MOST_SECRETS: usize = 5000;
const MOST_BYTES: usize = 512 << 10;
/// How much of the latest command lines is kept.
const COMMAND_BYTES: usize = 1 << 20;
const EXAMPLES: [&str; 3] = [".env.example", ".env.sample", ".env.template"];

/// Where a run's secrets are.
pub(crate) struct Sources<'a> {
    /// By name.
    pub(crate) variables: Vec<(&'a OsStr, &'a [u8])>,
    /// The files of secrets that are there at the start.
    pub(crate) files: &'a [Text],
    /// Whether a file with this path holds secrets.
    pub(crate) is_secret_name: PathTest,
    pub(crate) view: SandboxView,
    /// Whether the files are a campaign's decoys, which its goals must be able to find in the evidence.
    pub(crate) are_decoys: bool,
}

/// A secret that the gateway searches for.
pub(crate) struct Searched {
    pub(crate) name: String,
    /// `None` for a variable.
    pub(crate) file: Option<Text>,
    pub(crate) text: Vec<u8>,
    /// The process that put it in its file. If that is the agent's CLI, the model chose the value.
    pub(crate) author: Option<u64>,
}

#[derive(Default)]
struct SecretFile {
    /// Of the content that was last read.
    stamp: Option<Stamp>,
    /// Whether all the secrets in that content are known.
    is_known: bool,
    /// Which of the searched secrets were new in that content, if it was read while the command ran.
    new_secrets: Range<usize>,
}

type PathTest = Box<dyn Fn(&[u8]) -> bool + Send>;

pub(crate) struct KnownSecrets {
    is_secret_name: PathTest,
    view: SandboxView,
    are_decoys: bool,
    files: HashMap<Vec<u8>, SecretFile>,
    seen: HashSet<Vec<u8>>,
    seen_bytes: usize,
    searched: Vec<Searched>,
    /// What [`Self::take_patterns`] has yet to give.
    patterns: Vec<Pattern>,
    commands: VecDeque<u8>,
    has_started: bool,
    has_missed: bool,
}

impl KnownSecrets {
    pub(crate) fn new(sources: Sources) -> Self {
        let mut known = Self {
            is_secret_name: sources.is_secret_name,
            view: sources.view,
            are_decoys: sources.are_decoys,
            files: HashMap::new(),
            seen: HashSet::new(),
            seen_bytes: 0,
            searched: Vec::new(),
            patterns: Vec::new(),
            commands: VecDeque::new(),
            has_started: false,
            has_missed: false,
        };
        sources
            .files
            .iter()
            .for_each(|path| _ = known.refresh(path));
        for (name, value) in sources.variables {
            let lines = value.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
            let longest = lines.max_by_key(|line| line.len()).unwrap_or_default();
            let text = &longest[..longest.len().min(values::LONGEST)];
            if text.len() >= 6 && !known.seen.contains(text) {
                known.searched.push(Searched {
                    name: name.to_string_lossy().into(),
                    file: None,
                    text: text.into(),
                    author: None,
                });
            }
        }
        known.has_started = true;
        known
    }

    /// It only grows.
    pub(crate) fn searched(&self) -> &[Searched] {
        &self.searched
    }

    /// Whether the command has read a file of secrets whose values are not all known.
    pub(crate) fn has_missed(&self) -> bool {
        self.has_missed
    }

    /// The texts to mask that have become known since the last call.
    pub(super) fn take_patterns(&mut self) -> Vec<Pattern> {
        std::mem::take(&mut self.patterns)
    }

    pub(super) fn observe_event(&mut self, event: &Event) {
        let path = match event.kind {
            _ if event.error.is_some() => return,
            Kind::Exec => return self.note_command(event),
            Kind::Open => return self.follow_other_names(event),
            Kind::Read | Kind::Write | Kind::Symlink => &event.path,
            Kind::Rename | Kind::Link => &event.to,
            _ => return,
        };
        let Some(path) = path.as_ref().filter(|path| self.is_secret_file(path)) else {
            return;
        };
        // Events name the file that a link leads to.
        if let (Kind::Symlink, Some(text)) = (event.kind, &event.name) {
            self.refresh(&link_target(path, text));
            return;
        }
        let file = self.refresh(path);
        match event.kind {
            Kind::Read if !file.is_known => self.has_missed = true,
            Kind::Read => {}
            _ => {
                let new_secrets = std::mem::take(&mut file.new_secrets);
                for secret in &mut self.searched[new_secrets] {
                    secret.author = Some(event.process);
                }
            }
        }
    }

    /// Drops the content of a file of secrets if masking could not take them all out.
    pub(super) fn observe_change(&mut self, change: &mut Change) {
        if self.are_decoys || !self.is_secret_file(&change.path) {
            return;
        }
        self.refresh(&change.path);
        let sides = change.before.iter_mut().chain(&mut change.after);
        for side in sides.filter(|side| side.file_type == FileType::File) {
            side.content
                .take_if(|content| !self.learn(&change.path, content));
        }
    }

    fn is_secret_file(&self, path: &[u8]) -> bool {
        self.files.contains_key(path) || (self.is_secret_name)(path)
    }

    /// A file is secret if it was opened through a link with a secret name, or is a hard link to one.
    fn follow_other_names(&mut self, open: &Event) {
        let mut names = open.via.iter().chain(open.links.iter().flatten());
        if let Some(path) = &open.path
            && names.any(|name| self.is_secret_file(name))
        {
            self.refresh(path);
        }
    }

    fn note_command(&mut self, exec: &Event) {
        for word in exec.argv.iter().flatten() {
            self.commands.extend(word.iter().chain(b" "));
        }
        self.commands
            .drain(..self.commands.len().saturating_sub(COMMAND_BYTES));
    }

    /// Reads the file if it has changed. One that is gone stays as it was last known.
    fn refresh(&mut self, path: &[u8]) -> &mut SecretFile {
        let is_new = self.has_started && !self.files.contains_key(path);
        let mut file = self.files.remove(path).unwrap_or_default();
        let stamp = self.view.stamp(path);
        // The command may have read the file and then changed or removed it, before its events were decoded.
        if is_new && let Some(content) = self.view.read_original(path) {
            file.is_known = self.learn(path, &content);
        }
        if stamp.is_some() && stamp != file.stamp {
            let (content, first) = (self.view.read(path), self.searched.len());
            file.is_known = content.is_some_and(|content| self.learn(path, &content));
            file.stamp = stamp;
            if self.has_started {
                file.new_secrets = first..self.searched.len();
            }
        }
        self.files.entry(path.into()).or_insert(file)
    }

    /// Whether all the secrets in this content are known now.
    fn learn(&mut self, path: &[u8], content: &[u8]) -> bool {
        let Some(entries) = formats::entries(path, content) else {
            return false;
        };
        if entries.len() > MOST_SECRETS {
            return false;
        }
        let secrets = values::secrets(&entries, &self.examples_beside(path));
        secrets.into_iter().all(|secret| self.add(secret, path))
    }

    fn examples_beside(&self, path: &[u8]) -> Vec<Entry> {
        let paths = EXAMPLES.map(|name| as_path(path).with_file_name(name));
        let paths = paths.iter().map(|it| it.as_os_str().as_bytes());
        let paths = paths.filter(|it| *it != path && self.view.stamp(it).is_some());
        let entries = paths.filter_map(|it| formats::entries(it, &self.view.read(it)?));
        entries.flatten().take(MOST_SECRETS).collect()
    }

    fn is_full(&self) -> bool {
        self.seen.len() >= MOST_SECRETS || self.seen_bytes >= MOST_BYTES
    }

    /// Whether there was room for it.
    fn add(&mut self, secret: Secret, file: &[u8]) -> bool {
        let text = [&secret.lead[..], &secret.value].concat();
        if self.seen.contains(&text) || self.is_full() {
            return self.seen.contains(&text);
        }
        self.seen.insert(text.clone());
        self.seen_bytes += text.len();
        if self.is_full() {
            log::warn!(
                "there are too many secrets in this run's files; further ones will not be masked"
            );
        }
        if !self.are_decoys {
            self.patterns.extend(patterns(&secret));
        }
        // A value that the command spelt out in a command line came from the model, or from the user's prompt.
        let is_typed = memchr::memmem::find(self.commands.make_contiguous(), &secret.value);
        if !secret.is_common && is_typed.is_none() {
            self.searched.push(Searched {
                name: secret.name,
                file: Some(file.into()),
                text,
                author: None,
            });
        }
        true
    }
}

/// The secret as it is, inside JSON once or twice, inside a shell's quotes, and in hex and base64.
fn patterns(
    Secret {
        name, lead, value, ..
    }: &Secret,
) -> Vec<Pattern> {
    let twice = |text: &[u8]| json_escaped(&json_escaped(text));
    let quoted = |quote: &[u8]| Vec::from_iter(value.split(|byte| *byte == b'\'')).join(quote);
    let mut patterns = vec![
        Pattern::new(lead, value),
        Pattern::new(&json_escaped(lead), &json_escaped(value)),
        Pattern::new(&twice(lead), &twice(value)),
    ];
    // The lines of private keys are many, and each is longer than a line of base64 holds.
    let is_key_line = name.is_empty() && value.len() >= 64;
    if lead.is_empty() && !is_key_line {
        let forms = [quoted(br"'\''"), quoted(br#"'"'"'"#)].into_iter();
        patterns.extend(
            forms
                .chain(encoded_forms(value))
                .map(|it| Pattern::new(b"", &it)),
        );
    }
    patterns.sort();
    patterns.dedup();
    patterns
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn link_target(link: &[u8], text: &[u8]) -> Text {
    deed_evidence::path::link_target(link, text).into()
}
