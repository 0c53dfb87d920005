//! Decides whether a call may do what it is about to do to a name.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::os::unix::ffi::OsStrExt as _;
use std::path::PathBuf;

use rustix::fs::{fstat, fstatfs, stat};

use super::calls::Act;
use super::lookup::{Entry, Operand, Thread, identity};
use crate::sandbox::guarded::{Cover, Guarded};

/// The guarded paths, and the folders on the way to them.
pub(super) struct Names {
    /// For a last name, each folder in which it is guarded. With no cover, it is only on the way.
    folders: HashMap<Vec<u8>, BTreeSet<(PathBuf, Option<Cover>)>>,
    /// The guarded files, for a hard link that the host makes during the run.
    files: HashMap<(u64, u64), Cover>,
    /// The devices of the sandbox's own mounts.
    devices: HashSet<u64>,
}

impl Names {
    pub(super) fn new(guarded: &[Guarded], devices: HashSet<u64>) -> Self {
        let mut folders = HashMap::<_, BTreeSet<_>>::new();
        let mut files = HashMap::new();
        for Guarded {
            path,
            cover,
            files: own,
        } in guarded
        {
            files.extend(own.iter().map(|file| (*file, cover.clone())));
            for step in path.ancestors() {
                if let (Some(folder), Some(name)) = (step.parent(), step.file_name()) {
                    let cover = (step == path).then(|| cover.clone());
                    let places = folders.entry(name.as_bytes().into()).or_default();
                    places.insert((folder.into(), cover));
                }
            }
        }
        Self {
            folders,
            files,
            devices,
        }
    }

    /// Whether some guarded path has this name in it.
    pub(super) fn has(&self, name: &[u8]) -> bool {
        self.folders.contains_key(name)
    }

    /// The error that the call must fail with, if any.
    pub(super) fn refusal(&self, thread: &Thread, operand: &Operand) -> Option<i32> {
        let act = operand.act;
        let mut names = operand.path.rsplit(|&byte| byte == b'/');
        let last = names.find(|it| !it.is_empty())?;
        // Only an `open` can reach a file by another name than the one that it was given.
        if !matches!(act, Act::Open(_)) && !self.has(last) {
            return None;
        }
        let entry = thread.find(operand)?;
        let exists = entry.found.is_some();
        if act.is_idle(exists) {
            return None;
        }
        let refuse = |cover: Option<&Cover>| match (cover, act) {
            (Some(Cover::Hidden), _) => Some(libc::EACCES),
            (Some(Cover::None), Act::Open(_)) if exists => None,
            (Some(_), _) => (!act.only_reads(exists)).then_some(libc::EROFS),
            (None, Act::Link | Act::RenameFrom | Act::RenameTo) => Some(libc::EBUSY),
            (None, _) => None,
        };
        let linked = entry.found.filter(|it| it.st_nlink > 1);
        let linked = linked.filter(|_| matches!(act, Act::Open(_)));
        let by_file = linked.and_then(|it| self.files.get(&identity(&it)));
        let by_name = self.covers(&entry).into_iter();
        by_name.chain(by_file.map(Some)).find_map(refuse)
    }

    /// How the entry is guarded. Folders are compared by identity, which no namespace or mount changes.
    fn covers(&self, entry: &Entry) -> Vec<Option<&Cover>> {
        let (Some(places), Ok(folder)) = (self.folders.get(&entry.name), fstat(&entry.folder))
        else {
            return Vec::new();
        };
        // An overlay that the command mounted could store its files in any folder.
        let is_masked = !self.devices.contains(&folder.st_dev)
            && fstatfs(&entry.folder).is_ok_and(|it| it.f_type == libc::OVERLAYFS_SUPER_MAGIC);
        let is_here = |path| stat(path).is_ok_and(|it| identity(&it) == identity(&folder));
        let here = places.iter().filter(|(path, _)| is_masked || is_here(path));
        here.map(|(_, cover)| cover.as_ref()).collect()
    }
}
