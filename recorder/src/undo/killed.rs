//! Finds the changes of a run whose recorder was killed, by comparing the disk with the run's lists.
//!
//! No second snapshot says what the command left. But no process can set a change time, so what last
//! changed before the sandbox died is the run's, and anything later may be the user's.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use super::changes::{Author, Change, Changes, Progress};
use super::disk::{Disk, ctime};
use super::store::{About, Store};
use super::table::rows;
use crate::history::path_of;
use crate::snapshot::State;

/// `ended` is when the sandbox died, if that is known.
pub(super) fn changes(
    store: &Store,
    about: &About,
    ended: Option<i64>,
    disk: &mut Disk,
) -> io::Result<Changes> {
    let mut changes = Changes::new();
    for (index, tree) in about.trees.iter().enumerate() {
        let Some(list) = &tree.list else { continue };
        let table = std::fs::read(store.tree(&tree.top).join(list))?;
        let mut search = Search {
            about,
            ended: ended.unwrap_or(i64::MIN),
            unseen: rows::<State>(&table).collect(),
            is_late: HashMap::new(),
            unread: Vec::new(),
            found: Vec::new(),
        };
        search.walk(path_of(&tree.top), disk);
        search.add_deleted();
        changes.extend(
            search
                .found
                .into_iter()
                .map(|(path, before, after, is_late)| {
                    let change = Change {
                        before,
                        after,
                        tree: index,
                        progress: Progress::After,
                        author: if is_late {
                            Author::Unknown
                        } else {
                            Author::Command
                        },
                    };
                    (path, change)
                }),
        );
    }
    Ok(changes)
}

struct Search<'a> {
    about: &'a About,
    ended: i64,
    /// The paths of the list that the walk has not come to.
    unseen: HashMap<&'a Path, State>,
    /// For each path that was a folder and is still there, whether it changed after the run.
    is_late: HashMap<PathBuf, bool>,
    unread: Vec<PathBuf>,
    /// Each path with its two states, and whether it changed after the run.
    found: Vec<(PathBuf, State, State, bool)>,
}

impl Search<'_> {
    fn walk(&mut self, top: &Path, disk: &mut Disk) {
        let mut waiting = vec![(top.to_owned(), false)];
        while let Some((path, has_moved)) = waiting.pop() {
            if self.about.skips(&path) {
                continue;
            }
            if let Err(error) = self.visit(&path, has_moved, disk, &mut waiting) {
                let name = deed_evidence::Text::from(&*path);
                log::warn!("cannot tell whether the run changed {name}: {error}");
                self.unread.push(path);
            }
        }
    }

    /// `has_moved` says that a folder above it may have been renamed since the run.
    fn visit(
        &mut self,
        path: &Path,
        has_moved: bool,
        disk: &mut Disk,
        waiting: &mut Vec<(PathBuf, bool)>,
    ) -> io::Result<()> {
        let Some(stat) = disk.stat(path)? else {
            return Ok(());
        };
        let before = self.unseen.remove(path).unwrap_or_default();
        let is_late = has_moved || ctime(&stat) > self.ended;
        if before.is_file() && before.is_still(&stat) && ctime(&stat) < self.about.started {
            return Ok(());
        }
        let now = disk.state(path)?;
        if before.is_dir() {
            self.is_late.insert(path.into(), is_late);
        }
        // A file without a hash keeps its stamp only if nothing touched it.
        let is_touched =
            before.is_file() && !before.is_hashed() && before.key != State::of(&stat).key;
        if !now.is_like(&before) || !now.has_owner_of(&before) || is_touched {
            self.found.push((path.into(), before, now, is_late));
        }
        if now.is_dir() {
            // A new name in a folder moves both its times, and a rename of the folder only one.
            let is_renamed =
                (stat.st_ctime, stat.st_ctime_nsec) != (stat.st_mtime, stat.st_mtime_nsec);
            let has_moved = has_moved || is_late && is_renamed;
            waiting.extend(
                disk.names(path)?
                    .iter()
                    .map(|name| (path.join(name), has_moved)),
            );
        }
        Ok(())
    }

    /// A deletion moved the change time of the nearest folder that is left.
    fn add_deleted(&mut self) {
        for (path, before) in self.unseen.drain() {
            if !self.unread.iter().any(|it| path.starts_with(it)) && !self.about.skips(path) {
                let nearest = path.ancestors().find_map(|above| self.is_late.get(above));
                let is_late = nearest.is_none_or(|it| *it);
                self.found
                    .push((path.into(), before, State::default(), is_late));
            }
        }
    }
}
