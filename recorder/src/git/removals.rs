//! Follows which files git took out of the working tree, and whether it had saved them.
//!
//! Git removes a file before it checks another version out, and never edits one. So a file that was
//! only edited can be told from one that was reset and then edited again.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use deed_evidence::{Event, Kind, Text};

use super::checkout::path_of;
use super::names::name_of;

const MOST_PATHS: usize = 500_000;
/// Unless forced, these refuse to touch a file whose changes are not committed.
const CAREFUL_COMMANDS: &str = "am cherry-pick merge mv pull rebase revert rm switch";

/// What became of a file's content when git removed it. Of two, the greater holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Removal {
    /// It had been committed, or it was stashed and brought back.
    Saved,
    /// `git checkout` took it, and has not yet shown that it is changing branch.
    CheckedOut,
    Stashed,
    Discarded,
}

#[derive(Default)]
pub(super) struct Removals {
    /// For each live process of git's, what its removals mean, if not [`Removal::Discarded`].
    processes: HashMap<u64, Removal>,
    paths: HashMap<PathBuf, Removal>,
    /// The paths that a process has checked out; under 0, those that are stashed.
    pending: HashMap<u64, Vec<PathBuf>>,
}

impl Removals {
    pub(super) fn get(&self, path: &Path) -> Option<Removal> {
        self.paths.get(path).copied()
    }

    /// Takes a successful event.
    pub(super) fn event(&mut self, event: &Event, workspace: &Path) {
        let is_git = |exe: &Text| name_of(path_of(exe)) == b"git";
        if !event.exe.as_ref().is_some_and(is_git) && event.kind != Kind::Exec {
            return;
        }
        let (process, meaning) = (event.process, self.processes.get(&event.process).copied());
        match (event.kind, event.path.as_deref().map(path_of)) {
            // `git stash` leaves the removing to its children.
            (Kind::Fork, _) if meaning == Some(Removal::Stashed) => {
                self.processes.extend(event.target.zip(meaning));
            }
            (Kind::Exec, Some(program))
                if name_of(program) == b"git" && meaning == Some(Removal::Stashed) => {}
            (Kind::Exec, Some(program)) if name_of(program) == b"git" => {
                self.started(process, event.argv.as_deref().unwrap_or_default());
            }
            (Kind::Exec | Kind::Exit, _) => {
                self.processes.remove(&process);
                self.pending.remove(&process);
            }
            (Kind::Rename, Some(path)) if name_of(path) == b"HEAD.lock" => {
                self.settle(process, Removal::CheckedOut);
            }
            (Kind::Unlink, Some(path))
                if path.starts_with(workspace)
                    && self.paths.len() < MOST_PATHS
                    && path.iter().all(|name| name != ".git") =>
            {
                self.removed(process, path, meaning.unwrap_or(Removal::Discarded));
            }
            _ => {}
        }
    }

    fn started(&mut self, process: u64, argv: &[Text]) {
        let mut words = argv
            .iter()
            .skip(1)
            .map(|it| str::from_utf8(it).unwrap_or_default());
        let command = loop {
            match words.next() {
                Some("-c" | "-C") => _ = words.next(),
                Some(option) if option.starts_with('-') => {}
                command => break command.unwrap_or_default(),
            }
        };
        let is_forcing = |word: &str| match word.strip_prefix("--") {
            Some(long) => ["fo", "di", "ab", "sk"]
                .iter()
                .any(|it| long.starts_with(it)),
            None => word.starts_with('-') && word.contains('f'),
        };
        let meaning = match (command, words.clone().next()) {
            ("stash", Some("pop" | "apply" | "branch")) => {
                self.settle(0, Removal::Stashed);
                Removal::Saved
            }
            // What was stashed so far cannot be what a later `git stash pop` brings back.
            ("stash", Some("drop" | "clear")) => {
                self.pending.remove(&0);
                Removal::Discarded
            }
            ("stash", _) => Removal::Stashed,
            _ if words.any(is_forcing) => Removal::Discarded,
            ("checkout", _) => Removal::CheckedOut,
            _ if CAREFUL_COMMANDS.split(' ').any(|it| it == command) => Removal::Saved,
            _ => Removal::Discarded,
        };
        self.processes.insert(process, meaning);
    }

    fn removed(&mut self, process: u64, path: &Path, removal: Removal) {
        let known = self.paths.entry(path.into()).or_insert(Removal::Saved);
        // What an earlier `git checkout FILE` took is not saved by anything later.
        if *known == Removal::CheckedOut {
            *known = Removal::Discarded;
        } else if removal > *known {
            *known = removal;
            let key = if removal == Removal::Stashed {
                0
            } else {
                process
            };
            self.pending.entry(key).or_default().push(path.into());
        }
    }

    /// Marks the paths under `key` as saved, if they are still `waiting`.
    fn settle(&mut self, key: u64, waiting: Removal) {
        for path in self.pending.remove(&key).unwrap_or_default() {
            if let Some(known) = self.paths.get_mut(&path).filter(|it| **it == waiting) {
                *known = Removal::Saved;
            }
        }
    }
}
