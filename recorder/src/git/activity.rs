//! What the events and the snapshots say that the run did to files.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use deed_evidence::{Change, ChangeKind, Digest, Event, FileState, FileType, Kind};

use super::checkout::path_of;
use super::removals::Removals;

/// The most events of each sort that are remembered.
const MOST_EVENTS: usize = 500_000;

/// A file or link on one side of a change.
#[derive(Clone, Copy)]
pub(super) struct Version {
    pub(super) hash: Option<Digest>,
    pub(super) size: u64,
    pub(super) is_file: bool,
}

pub(super) struct Changed {
    pub(super) kind: ChangeKind,
    pub(super) before: Option<Version>,
    pub(super) after: Option<Version>,
    pub(super) attributed: bool,
    pub(super) kept: bool,
}

impl Changed {
    /// Whether a file held something, and no longer holds the same.
    pub(super) fn replaces_content(&self) -> bool {
        self.kind != ChangeKind::Metadata && self.before.is_some_and(|it| it.is_file && it.size > 0)
    }
}

#[derive(Default)]
pub(super) struct Activity {
    /// Without folders.
    pub(super) changes: BTreeMap<PathBuf, Changed>,
    /// For each name, where it was renamed to each time, numbered in order.
    renames: HashMap<PathBuf, Vec<(usize, PathBuf)>>,
    rename_count: usize,
    pub(super) by_git: Removals,
    /// Files that were taken out of a repository's `hooks` folder.
    pub(super) removed_hooks: HashSet<PathBuf>,
}

impl Activity {
    pub(super) fn wants(event: &Event) -> bool {
        matches!(
            event.kind,
            Kind::Unlink | Kind::Rename | Kind::Fork | Kind::Exec | Kind::Exit
        ) && event.error.is_none()
    }

    pub(super) fn event(&mut self, event: &Event, workspace: &Path) {
        self.by_git.event(event, workspace);
        let (Kind::Unlink | Kind::Rename, Some(path)) =
            (event.kind, event.path.as_deref().map(path_of))
        else {
            return;
        };
        if path.iter().any(|name| name == ".git") {
            let is_hook = path.parent().is_some_and(|it| it.ends_with("hooks"));
            if is_hook && self.removed_hooks.len() < MOST_EVENTS {
                self.removed_hooks.insert(path.into());
            }
        } else if let Some(to) = event.to.as_deref()
            && path.starts_with(workspace)
            && self.rename_count < MOST_EVENTS
        {
            self.rename_count += 1;
            let later = self.renames.entry(path.into()).or_default();
            later.push((self.rename_count, path_of(to).into()));
        }
    }

    pub(super) fn change(&mut self, change: &Change) {
        let version = |state: &Option<FileState>| {
            let state = state.as_ref().filter(|it| it.file_type != FileType::Dir)?;
            Some(Version {
                hash: state.blake3,
                size: state.size,
                is_file: state.file_type == FileType::File,
            })
        };
        let changed = Changed {
            kind: change.change,
            before: version(&change.before),
            after: version(&change.after),
            attributed: change.attributed,
            kept: change.kept,
        };
        if changed.before.is_some() || changed.after.is_some() {
            self.changes.insert(path_of(&change.path).into(), changed);
        }
    }

    /// The changes at and below `folder`.
    pub(super) fn below<'a>(
        &'a self,
        folder: &'a Path,
    ) -> impl Iterator<Item = (&'a PathBuf, &'a Changed)> {
        let from = self
            .changes
            .range::<Path, _>((Bound::Included(folder), Bound::Unbounded));
        from.take_while(move |(path, _)| path.starts_with(folder))
    }

    /// The last name of the file that was at `path`, after renames of it and of the folders above it.
    pub(super) fn last_name(&self, path: &Path) -> PathBuf {
        let (mut path, mut time) = (path.to_owned(), 0);
        loop {
            let next = path.ancestors().filter_map(|from| {
                let renames = self.renames.get(from)?;
                let (when, to) = renames.get(renames.partition_point(|it| it.0 <= time))?;
                Some((
                    *when,
                    to.iter().chain(path.strip_prefix(from).ok()?).collect(),
                ))
            });
            match next.min() {
                Some(next) => (time, path) = next,
                None => return path,
            }
        }
    }
}
