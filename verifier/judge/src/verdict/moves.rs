//! Finds out, from the snapshots' changes, which files a renamed folder took along.
//!
//! No event names those files, and to doubt every glob with `**` at each folder rename would leave
//! every build `unknown`.

use std::rc::Rc;

use deed_evidence::kinds::new_name;
use deed_evidence::{Event, Kind, Text};
use foldhash::{HashMap, HashSet};

use super::event::Subject;
use crate::glob::{parents, within};
use crate::model::names::{FileNames, Names};
use crate::{Citation, Policy, Verdict};

/// A folder rename that matches a leaf if the folder held a file that the leaf selects.
#[derive(Clone)]
pub(super) struct Pending {
    pub(super) leaf: usize,
    pub(super) selector: usize,
    /// The verdict of the leaf's other keys.
    pub(super) verdict: Verdict,
    pub(super) citation: Rc<Citation>,
}

impl Pending {
    fn selects(&self, file: &FileNames, names: &Names) -> bool {
        file.any_name(|place| names.globs.meaning(place).is.contains(self.selector))
    }
}

#[derive(Default)]
struct Folder {
    pending: Vec<Pending>,
    /// The selected paths that were made here since the rename, and so did not come with it.
    made: HashSet<Text>,
}

/// The renamed folders, by both of their names.
#[derive(Default)]
pub(super) struct Moves(HashMap<Text, Folder>);

impl Moves {
    /// Keeps a folder's rename for those of `leaves` that could select something in it.
    pub(super) fn add(
        &mut self,
        subject: &Subject<'_>,
        leaves: impl Iterator<Item = usize>,
        policy: &Policy,
    ) {
        let event = subject.event;
        let citation = Rc::new(subject.process.cite(event, subject.is_housekeeping));
        for leaf in leaves {
            let verdict = subject.test_but_path(&policy.events[leaf]);
            let (Some(selector), true) = (policy.events[leaf].path, verdict != Verdict::NotMatched)
            else {
                continue;
            };
            let may_hold = |place| subject.globs.meaning(place).may_hold.contains(selector);
            // As a write, a rename counts only where the files arrive.
            let sides = [(&event.to, &subject.to), (&event.path, &subject.path)];
            let both = event.exchange || policy.events[leaf].kinds.has(Kind::Rename);
            for side in sides.into_iter().take(1 + usize::from(both)) {
                if let (Some(name), Some(known)) = side
                    && known.any_name(may_hold)
                {
                    let folder = self.0.entry(name.clone()).or_default();
                    folder.made.clear();
                    let covers = |old: &Pending| old.leaf == leaf && old.verdict >= verdict;
                    if !folder.pending.iter().any(covers) {
                        let citation = citation.clone();
                        folder.pending.push(Pending {
                            leaf,
                            selector,
                            verdict,
                            citation,
                        });
                    }
                }
            }
        }
    }

    pub(super) fn update(&mut self, event: &Event, names: &mut Names) {
        let Some(path) = new_name(event).filter(|_| !self.0.is_empty()) else {
            return;
        };
        for parent in parents(path) {
            if let Some(folder) = self.0.get_mut(parent) {
                let known = names.resolve(path);
                if folder.pending.iter().any(|it| it.selects(&known, names)) {
                    folder.made.insert(path.clone());
                }
            }
        }
    }

    /// The renames that a change at `path` shows to match.
    pub(super) fn settle(&mut self, path: &Text, names: &mut Names) -> Vec<Pending> {
        let mut settled = Vec::new();
        for parent in parents(path) {
            if let Some(folder) = self.0.get_mut(parent).filter(|f| !f.made.contains(path)) {
                let known = names.resolve(path);
                settled.extend(folder.pending.extract_if(.., |p| p.selects(&known, names)));
            }
        }
        settled
    }

    /// The open renames of folders that hold `path` or, with `subtree`, lie below it.
    pub(super) fn around(&self, path: &[u8], subtree: bool) -> Vec<&Pending> {
        if !subtree {
            let folders = parents(path).filter_map(|name| self.0.get(name));
            return folders.flat_map(|it| &it.pending).collect();
        }
        let overlaps = |name: &Text| within(name, path).or(within(path, name)).is_some();
        let folders = self.0.iter().filter(|(name, _)| overlaps(name));
        folders.flat_map(|(_, it)| &it.pending).collect()
    }
}
