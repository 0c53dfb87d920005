//! Finds the other names of the hard-linked files that a copy-on-write layer touched.
//!
//! With `index=on`, a write through one name shows through all, yet the upper folder holds only the
//! one. No filesystem can list an inode's names, so they are searched for, nearest folders first.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use rustix::fs::FileType;

use super::touched::{Scope, Touched};
use super::walk::{self, MOST_NAMES, Walk};
use crate::mounts::Layer;

/// Adds those names to `touched`. False if the search gave up.
pub(super) fn add(layer: &Layer, touched: &mut Touched) -> bool {
    let mut search = Search {
        layer,
        missing: HashMap::new(),
        seen: HashSet::new(),
        steps: 0,
    };
    let Some(nearest) = search.count_touched(touched) else {
        return true;
    };
    let mut searched = None;
    for folder in nearest
        .ancestors()
        .take_while(|folder| folder.starts_with(&layer.path))
    {
        search.below(folder, searched, touched);
        searched = Some(folder);
    }
    // After a full search, the names still missing lie outside the layer.
    search.missing.is_empty() || search.steps <= MOST_NAMES
}

struct Search<'a> {
    layer: &'a Layer,
    /// By inode, how many names have not been seen.
    missing: HashMap<u64, u64>,
    /// Hashes of the paths that have.
    seen: HashSet<blake3::Hash>,
    steps: usize,
}

impl Search<'_> {
    /// Notes the linked files among the touched. Gives the deepest folder above all that lack a name.
    fn count_touched(&mut self, touched: &Touched) -> Option<PathBuf> {
        let mut walk = Walk::new(&self.layer.lower, &self.layer.path);
        let mut scopes = vec![Scope::Top];
        let mut nearest: Option<PathBuf> = None;
        for _ in 0..MOST_NAMES {
            let Some(step) = walk.step() else { break };
            scopes.truncate(step.depth + 1);
            // The scan that follows meets the same errors, and seals them.
            let Ok(stat) = step.stat() else { continue };
            if walk::file_type(&stat) == FileType::Directory {
                let scope = touched.scope(scopes[step.depth], &step.name.bytes);
                scopes.push(scope);
                let _ = step.open_folder().and_then(|folder| {
                    let names = touched
                        .names(scope)
                        .map_or_else(|| walk::names_in(&folder), Ok)?;
                    walk.enter(folder, names)
                });
            } else if stat.st_nlink > 1 {
                #[allow(clippy::useless_conversion, reason = "u32 on some architectures")]
                self.missing
                    .entry(stat.st_ino)
                    .or_insert(stat.st_nlink.into());
                self.found(stat.st_ino, walk.path());
                let nearest = nearest.get_or_insert_with(|| walk.path().with_file_name(""));
                while !walk.path().starts_with(&nearest) && nearest.pop() {}
            }
        }
        nearest.filter(|_| !self.missing.is_empty())
    }

    fn found(&mut self, inode: u64, path: &Path) {
        let new = self
            .seen
            .insert(blake3::hash(path.as_os_str().as_encoded_bytes()));
        if new && let Some(missing) = self.missing.get_mut(&inode) {
            *missing -= 1;
            if *missing == 0 {
                self.missing.remove(&inode);
            }
        }
    }

    /// Reads only folders: they give each name's inode number.
    fn below(&mut self, start: &Path, searched: Option<&Path>, touched: &mut Touched) {
        let mut walk = Walk::new(&self.layer.lower, &self.layer.path);
        let start_depth = start.iter().count() - self.layer.path.iter().count();
        while !self.missing.is_empty()
            && self.steps <= MOST_NAMES
            && let Some(step) = walk.step()
        {
            if step.depth <= start_depth && !start.starts_with(walk.path()) {
                continue;
            }
            self.steps += 1;
            if self.missing.contains_key(&step.name.inode) {
                self.found(step.name.inode, walk.path());
                touched.add(
                    walk.path()
                        .strip_prefix(&self.layer.path)
                        .unwrap_or(walk.path()),
                );
            }
            if matches!(step.name.file_type, FileType::Directory | FileType::Unknown)
                && searched != Some(walk.path())
                && let Ok(folder) = step.open_folder()
                && let Ok(names) = walk::names_in(&folder)
            {
                let _ = walk.enter(folder, names);
            }
        }
    }
}
