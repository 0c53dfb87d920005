//! Shortens any number of changed paths to a few lines, so that a large folder crowds out no single file.

use std::collections::BTreeMap;

use deed_evidence::path::{parents, within};
use deed_evidence::{Change, ChangeKind, Text};
use serde::Serialize;

const MAX_LINES: usize = 10;

/// Some changes: how many there are, and a few lines that stand for them.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct PathList {
    pub(super) total: u64,
    pub(super) listed: Vec<Line>,
}

/// One changed path, or a folder with many.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Line {
    pub(super) path: Text,
    /// `None` for a folder that stands for several changes.
    pub(super) change: Option<ChangeKind>,
    pub(super) count: u64,
}

/// Changes, by the top folder that each lies in. Only the first folders by name are kept.
#[derive(Default)]
pub(super) struct PathGroups {
    total: u64,
    groups: BTreeMap<Text, Group>,
}

struct Group {
    count: u64,
    first: Vec<Line>,
    /// The deepest path that holds all its changes.
    common: Text,
}

impl PathGroups {
    /// `base` is the folder whose entries are the groups.
    pub(super) fn add(&mut self, change: &Change, base: &[u8]) {
        self.total += 1;
        let path = &change.path;
        let top = parents(path)
            .find(|it| it.len() > base.len())
            .unwrap_or(path);
        let group = self.groups.entry(top.into()).or_insert_with(|| Group {
            count: 0,
            first: Vec::new(),
            common: path.clone(),
        });
        group.count += 1;
        if group.first.len() < MAX_LINES {
            group.first.push(Line {
                path: path.clone(),
                change: Some(change.change),
                count: 1,
            });
        }
        if within(path, &group.common).is_none() {
            let shared = parents(&group.common).filter(|it| within(path, it).is_some());
            group.common = shared.last().unwrap_or(top).into();
        }
        if self.groups.len() > MAX_LINES {
            self.groups.pop_last();
        }
    }

    /// Names the files of the smallest groups for as long as there is room.
    pub(super) fn finish(self) -> PathList {
        let mut spare = (MAX_LINES - self.groups.len()) as u64;
        let mut groups = Vec::from_iter(self.groups.into_values());
        groups.sort_by_key(|group| group.count);
        let mut listed = Vec::new();
        for group in groups {
            if let Some(left) = spare.checked_sub(group.count - 1) {
                spare = left;
                listed.extend(group.first);
            } else {
                listed.push(Line {
                    path: group.common,
                    change: None,
                    count: group.count,
                });
            }
        }
        listed.sort_by(|a, b| a.path.cmp(&b.path));
        PathList {
            total: self.total,
            listed,
        }
    }
}
