//! Adds a file's other hard links to the events that use it. A tree such as pnpm's has tens of
//! thousands, so only those of the files that a run uses are sealed.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use deed_evidence::{Event, Gap, Kind, Text, Witness};
use foldhash::{HashMap, HashSet};

use super::origins::Origins;
use super::{is_kernel_path, path};
use crate::mounts::INODE_BITS;
use crate::snapshot::{HardLink, Identity};

/// An event gives at most this many names. A file with more counts as one whose names are not all known.
const MOST_NAMES: usize = 10_000;
/// Up to this many names are given in full on each event that has any.
const FEW_NAMES: usize = 4;
/// Beyond this many, a gap loses its path, and so covers all the later ones of its sort.
const MOST_GAPS: usize = 200;
/// How many paths outside the live trees are remembered to have a single name.
const MOST_SINGLES: usize = 100_000;

/// A file that has several names.
#[derive(Default)]
struct File {
    /// Those that are known.
    names: Vec<Text>,
    /// How many it has.
    count: u64,
    mode: u32,
    /// The kinds of event that have given all of `names`, a bit for each.
    told: u64,
    /// The kinds of event that have changed it through a live name.
    changed: u64,
}

/// One of the names of a [`File`].
struct Name {
    file: Identity,
    /// The kinds of event on this name that have said which file it is.
    told: u64,
}

#[derive(Default)]
pub(crate) struct HardLinks {
    live: Vec<PathBuf>,
    /// The trees in which the sandbox's files are the host's.
    shown: Vec<PathBuf>,
    files: HashMap<Identity, File>,
    /// By the paths that they had when the run began, as is `singles`.
    names: HashMap<Text, Name>,
    singles: HashSet<Text>,
    /// The files that the search saw outside the live trees, sorted by inode number. Their devices
    /// are not known, so each is checked when a file with its number is first used.
    candidates: Vec<(u64, PathBuf)>,
    origins: Origins,
    /// The first paths of the files that have lost a name and may still be open, by that name.
    removed: HashMap<Text, Text>,
    gaps: HashSet<Gap>,
}

impl HardLinks {
    pub(super) fn new(
        in_live_trees: Vec<HardLink>,
        mut candidates: Vec<(u64, PathBuf)>,
        live: Vec<PathBuf>,
        shown: Vec<PathBuf>,
    ) -> Self {
        candidates.iter_mut().for_each(|it| it.0 &= INODE_BITS);
        candidates.sort_unstable_by_key(|it| it.0);
        let mut this = Self {
            live,
            shown,
            candidates,
            ..Self::default()
        };
        for link in in_live_trees {
            let file = this.files.entry(link.identity).or_default();
            (file.count, file.mode) = (link.count, link.mode);
            this.add_name(link.path.as_path().into(), link.identity);
        }
        this
    }

    /// Fills in `links` on the first event of each kind that uses a name, and gives the new gaps.
    pub(crate) fn label(&mut self, event: &mut Event) -> Vec<Gap> {
        use Kind::{Chmod, Chown, Exec, Link, Open, Read, Rename, Truncate, Write, Xattr};
        let mut gaps = Vec::new();
        if event.error.is_some() {
            return gaps;
        }
        let alters = matches!(event.kind, Write | Truncate | Chmod | Chown | Xattr);
        let uses = alters || matches!(event.kind, Open | Read | Exec | Link | Rename);
        if let Some(now) = event.path.clone().filter(|_| uses && !event.folder)
            && let Some(first) = self.first_path(&now, event.deleted)
            && let Some(identity) = self.identify(&first)
        {
            self.add_candidates(identity);
            let file = self.files.get_mut(&identity).expect("it was identified");
            let name = self.names.get_mut(&first).expect("it was identified");
            let kind = 1 << event.kind as u32;
            if name.told & kind == 0 && file.names.len() > 1 {
                let all = file.told & kind == 0 || file.names.len() <= FEW_NAMES;
                let given = if all { MOST_NAMES } else { 1 };
                event.links = Some(file.names.iter().take(given).cloned().collect());
            }
            name.told |= kind;
            file.told |= kind;
            // Installers set the mode that a program already has.
            let alters = alters && (event.kind != Chmod || event.mode != Some(file.mode));
            let is_real = alters && self.live.iter().any(|top| path(&first).starts_with(top));
            if is_real && file.changed & kind == 0 {
                file.changed |= kind;
                gaps = self.gaps_of_change(identity, event.kind, now);
            }
        }
        let lost = match event.kind {
            Kind::Unlink => event.path.as_ref(),
            Rename => event.to.as_ref(),
            _ => None,
        };
        if let Some(lost) = lost
            && let Some(first) = self.origins.of(lost)
            && self.names.contains_key(&first)
        {
            self.removed.insert(lost.clone(), first);
        }
        self.origins.follow(event);
        gaps
    }

    fn first_path(&self, now: &Text, is_deleted: bool) -> Option<Text> {
        let removed = self.removed.get(now).filter(|_| is_deleted);
        removed.cloned().or_else(|| self.origins.of(now))
    }

    fn is_live(&self, path: &Path) -> bool {
        self.live.iter().any(|top| path.starts_with(top))
    }

    fn add_name(&mut self, name: Text, file: Identity) {
        if !self.names.contains_key(&name) {
            self.files.entry(file).or_default().names.push(name.clone());
            self.names.insert(name, Name { file, told: 0 });
        }
    }

    /// The file that had this name, if it had others. Outside the live trees the run has changed
    /// nothing on the host, so the host's file still tells.
    fn identify(&mut self, name: &Text) -> Option<Identity> {
        if let Some(name) = self.names.get(name) {
            return Some(name.file);
        }
        let path = path(name);
        if self.singles.contains(name) {
            return None;
        }
        if self.singles.len() == MOST_SINGLES {
            self.singles.clear();
        }
        let is_shown = self.shown.iter().any(|top| path.starts_with(top));
        let is_hosts = is_shown && !self.is_live(path) && !is_kernel_path(path);
        let metadata = is_hosts.then(|| path.symlink_metadata().ok()).flatten();
        let Some(metadata) = metadata.filter(|it| {
            it.is_file() && (it.nlink() > 1 || self.files.contains_key(&(it.dev(), it.ino())))
        }) else {
            self.singles.insert(name.clone());
            return None;
        };
        let identity = (metadata.dev(), metadata.ino());
        self.add_name(name.clone(), identity);
        Some(identity)
    }

    fn add_candidates(&mut self, identity: Identity) {
        if self.files[&identity].told != 0 {
            return;
        }
        let inode = identity.1 & INODE_BITS;
        let start = self.candidates.partition_point(|it| it.0 < inode);
        let alike = self.candidates[start..].iter();
        let alike = alike.take_while(|it| it.0 == inode).map(|it| &it.1);
        let is_same = |path: &&PathBuf| {
            let metadata = path.symlink_metadata();
            !self.is_live(path) && metadata.is_ok_and(|it| (it.dev(), it.ino()) == identity)
        };
        let names: Vec<Text> = alike.filter(is_same).map(|it| (&**it).into()).collect();
        for name in names {
            self.add_name(name, identity);
        }
    }

    /// The names outside the live trees whose files were changed through a name inside.
    pub(crate) fn changed_outside(&self) -> Vec<PathBuf> {
        let gaps = self.gaps.iter().filter(|it| it.reason == "hard_links");
        let names = gaps.filter_map(|it| it.path.as_ref());
        names.map(|name| path(name).to_owned()).collect()
    }

    /// A change through a live name is real under every name, and the snapshots see only the live ones.
    fn gaps_of_change(&mut self, identity: Identity, kind: Kind, used: Text) -> Vec<Gap> {
        let file = &self.files[&identity];
        let mut gaps = Vec::new();
        for name in file.names.iter().filter(|name| !self.is_live(path(name))) {
            let detail = "the file was changed through another hard link, and has no snapshot";
            gaps.push((Gap::new(Witness::Files, "hard_links", detail), name.clone()));
        }
        if (file.names.len().min(MOST_NAMES) as u64) < file.count {
            let detail = "the file was changed, and has a further hard link that was not found";
            let mut gap = Gap::new(Witness::Events, "unfound_link", detail);
            gap.kinds = vec![kind];
            gaps.push((gap, used));
        }
        let new = gaps.into_iter().filter_map(|(mut gap, path)| {
            gap.path = (self.gaps.len() < MOST_GAPS).then_some(path);
            self.gaps.insert(gap.clone()).then_some(gap)
        });
        new.collect()
    }
}
