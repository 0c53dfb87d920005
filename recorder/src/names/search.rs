//! Looks for links where no snapshot walks: wherever a policy points, and in as much of the home
//! folder and `/etc` as a fixed budget allows. What the budget leaves out is sealed too.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use deed_evidence::Text;

use super::files::Files;
use super::is_kernel_path;
use super::symlinks::Symlinks;
use crate::snapshot::is_generated;

/// Beyond this many for one walk, the unsearched folders are sealed in coarser form.
const MOST_UNSEARCHED: usize = 256;

/// How much one walk may list.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    folders: usize,
    names: usize,
    /// Whether a link to another folder of the same tree is entered too, under the link's name.
    inner_links: bool,
}

impl Budget {
    /// For a workspace that is not live, which has no first snapshot.
    pub(super) const WORKSPACE: Self = Self {
        folders: 200_000,
        names: 2_000_000,
        inner_links: false,
    };
    pub(super) const SETTINGS: Self = Self {
        folders: 1000,
        names: 40_000,
        inner_links: true,
    };
    /// For a pattern that ends in `**`, and for all that a live tree's links lead out to.
    const BRANCH: Self = Self {
        folders: 200,
        names: 10_000,
        inner_links: true,
    };
}

/// A folder by the name that a rule would use, and by its path with links resolved.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Folder {
    spelled: PathBuf,
    real: PathBuf,
}

/// What a folder holds, less its other files.
#[derive(Default)]
struct Listing {
    /// The folders, and the links to folders, each with its real path.
    folders: Vec<(OsString, PathBuf)>,
    names: usize,
}

pub(super) struct Search<'a> {
    /// The snapshots have walked these.
    live: &'a [PathBuf],
    /// Mounts that may take long to answer. No walk enters one from outside.
    remote: &'a [PathBuf],
    symlinks: Symlinks<'a>,
    listings: HashMap<OsString, Arc<Listing>>,
    searched: BTreeSet<PathBuf>,
    unsearched: BTreeSet<PathBuf>,
    /// The regular files that were seen, each with its inode number.
    pub(super) files: Vec<(u64, PathBuf)>,
}

impl<'a> Search<'a> {
    pub(super) fn new(files: Files<'a>, live: &'a [PathBuf], remote: &'a [PathBuf]) -> Self {
        Self {
            live,
            remote,
            symlinks: Symlinks::new(files),
            listings: HashMap::new(),
            searched: live.iter().map(|top| top.join("**")).collect(),
            unsearched: BTreeSet::new(),
            files: Vec::new(),
        }
    }

    /// Resolves the live trees' links, and walks the folders outside that they lead to.
    pub(super) fn follow_all(&mut self, links: &[PathBuf]) {
        let mut outside = Vec::new();
        for link in links {
            let real = self.symlinks.follow(link);
            let real = real.filter(|real| !self.is_live(real));
            if let Some(real) = real.filter(|real| self.symlinks.files.is_folder(real)) {
                let spelled = link.clone();
                outside.push(Folder { spelled, real });
            }
        }
        self.walk_folders(outside, Budget::BRANCH);
    }

    /// Lists `top` and as much below it as `budget` allows.
    pub(super) fn walk(&mut self, top: &Path, budget: Budget) {
        // Nearly all of the machine would be sealed as unsearched.
        if top.parent().is_some() {
            let tops = self.folders_at(top);
            self.searched.insert(top.join("**"));
            self.walk_folders(tops, budget);
        }
    }

    /// Looks at every path that fits `pattern`, in which `*` is any name and a last `**` is all below.
    pub(super) fn expand(&mut self, pattern: &Path) {
        let (Some(above), Some(last)) = (pattern.parent(), pattern.file_name()) else {
            return;
        };
        if last == "**" {
            if !self.searched.contains(pattern) {
                self.walk(above, Budget::BRANCH);
            }
            return;
        }
        self.searched.insert(pattern.into());
        for Folder { real, .. } in self.folders_at(above) {
            if last == "*" {
                self.list(&real, usize::MAX);
            } else if let Some(real) = self.symlinks.follow(&real.join(last)) {
                self.add_file(real);
            }
        }
    }

    /// The patterns that were searched, and the folders that their budgets left out.
    pub(super) fn coverage(&self) -> (Vec<Text>, Vec<Text>) {
        let texts = |paths: &BTreeSet<PathBuf>| paths.iter().map(|it| Text::from(&**it)).collect();
        (texts(&self.searched), texts(&self.unsearched))
    }

    pub(super) fn into_links(self) -> Vec<(Text, Text)> {
        let mut pairs = self.symlinks.pairs;
        pairs.sort_unstable();
        pairs.dedup();
        pairs
    }

    fn is_live(&self, path: &Path) -> bool {
        self.live.iter().any(|top| path.starts_with(top))
    }

    fn folders_at(&mut self, pattern: &Path) -> Vec<Folder> {
        let (spelled, real) = ("/".into(), "/".into());
        let mut folders = vec![Folder { spelled, real }];
        for name in pattern.iter().skip(1) {
            for folder in std::mem::take(&mut folders) {
                if name == "*" {
                    let listing = self.list(&folder.real, usize::MAX).unwrap_or_default();
                    let inner = listing.folders.iter();
                    folders.extend(inner.map(|(name, real)| folder.child(name, real)));
                } else if let Some(real) = self.symlinks.follow(&folder.real.join(name)) {
                    let is_folder = self.symlinks.files.is_folder(&real);
                    folders.extend(is_folder.then(|| folder.child(name, &real)));
                }
            }
        }
        folders
    }

    /// Settings lie in small trees and caches in wide ones, so a folder with many siblings waits longer.
    fn walk_folders(&mut self, tops: Vec<Folder>, mut budget: Budget) {
        let top_depth = tops.iter().map(|top| top.spelled.iter().count()).min();
        let tree = tops.first().map(|top| top.real.clone()).unwrap_or_default();
        let mut waiting: BinaryHeap<_> = tops.into_iter().map(|top| Reverse((0, top))).collect();
        let mut left_out = Vec::new();
        while let Some(Reverse((cost, folder))) = waiting.pop() {
            if self.is_live(&folder.real) {
                continue;
            }
            // The top is listed even if that is all there is time for.
            let most = if cost == 0 { usize::MAX } else { budget.names };
            let listing = (budget.folders > 0).then(|| self.list(&folder.real, most));
            budget.folders = budget.folders.saturating_sub(1);
            let Some(listing) = listing.flatten() else {
                // Finding that a folder is too large takes time too.
                budget.names /= 2;
                left_out.push(folder.spelled);
                continue;
            };
            budget.names = budget.names.saturating_sub(listing.names);
            let cost = cost + 2 + listing.folders.len().max(1).ilog2();
            for (name, real) in &listing.folders {
                let child = folder.child(name, real);
                let enters = |top: &PathBuf| real.starts_with(top) && !folder.real.starts_with(top);
                if !budget.inner_links && real.starts_with(&tree) && *real != folder.real.join(name)
                {
                    continue;
                }
                if folder.real.starts_with(real) || self.remote.iter().any(enters) {
                    left_out.push(child.spelled);
                } else {
                    let is_bulk = is_generated(name.as_bytes()) || name == ".git";
                    waiting.push(Reverse((cost + if is_bulk { 8 } else { 0 }, child)));
                }
            }
        }
        let left_out = coarsen(left_out, top_depth.unwrap_or(0) + 1);
        self.unsearched.extend(left_out);
    }

    /// Resolves the links in a folder and notes its files. `None` if it has more than `most` names.
    /// A folder that root cannot list is closed to the command too, and counts as empty.
    fn list(&mut self, folder: &Path, most: usize) -> Option<Arc<Listing>> {
        if let Some(listing) = self.listings.get(folder.as_os_str()) {
            return Some(listing.clone());
        }
        let entries = self.symlinks.files.list(folder, most.saturating_add(1));
        if entries.len() > most {
            return None;
        }
        let mut listing = Listing {
            names: entries.len(),
            folders: Vec::new(),
        };
        for (name, (kind, inode)) in entries {
            let path = folder.join(&name);
            if kind.is_file() {
                self.files.push((inode, path));
            } else if kind.is_dir() && !is_kernel_path(&path) {
                listing.folders.push((name, path));
            } else if kind.is_symlink()
                && let Some(real) = self.symlinks.follow(&path)
                && let Some(folder) = self.add_file(real)
            {
                listing.folders.push((name, folder));
            }
        }
        let listing = Arc::new(listing);
        self.listings.insert(folder.into(), listing.clone());
        Some(listing)
    }

    /// Notes a regular file, and gives a folder back.
    fn add_file(&mut self, path: PathBuf) -> Option<PathBuf> {
        let (kind, inode) = self.symlinks.files.about(&path)?;
        if kind.is_dir() {
            return Some(path);
        }
        self.files.extend(kind.is_file().then_some((inode, path)));
        None
    }
}

impl Folder {
    fn child(&self, name: &OsStr, real: &Path) -> Self {
        Self {
            spelled: self.spelled.join(name),
            real: real.into(),
        }
    }
}

/// Shortens a list of folders by writing `*` for the last names of the deepest, as in `~/.cache/*/*`
/// for many folders two levels below `~/.cache`. The first `least` names always stay.
fn coarsen(mut folders: Vec<PathBuf>, least: usize) -> Vec<PathBuf> {
    let mut kept = least + 4;
    while folders.len() > MOST_UNSEARCHED && kept > least {
        kept -= 1;
        for folder in &mut folders {
            let names = folder.iter().enumerate();
            let names = names.map(|(index, name)| if index < kept { name } else { "*".as_ref() });
            *folder = names.collect();
        }
        folders.sort_unstable();
        folders.dedup_by(|deeper, folder| deeper.starts_with(folder));
    }
    folders
}
