//! What the snapshots tell `undo`: the state of each path, in a form that can be stored as it is.

use std::path::{Path, PathBuf};

use bytemuck::{Pod, Zeroable};
use rustix::fs::{FileType, Stat};

use super::listing::{Entry, Fault, Listing};
use super::walk::Trail;

/// What is at a path. The default stands for nothing at all.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub(crate) struct State {
    /// With the type's bits.
    pub(crate) mode: u32,
    pub(crate) uid: u32,
    pub(crate) gid: u32,
    /// How many names a regular file has. Like `mtime` and `inode`, it is 0 for other types.
    pub(crate) links: u32,
    pub(crate) size: u64,
    /// In nanoseconds.
    pub(crate) mtime: i64,
    pub(crate) inode: u64,
    /// Names the bytes of a file or link: their hash, or else the file's stamp and 16 zeros.
    pub(crate) key: [u8; 32],
}

/// A path that differs between the two snapshots.
pub(crate) struct Altered {
    pub(crate) path: PathBuf,
    pub(crate) before: State,
    pub(crate) after: State,
    /// Whether it is in a live tree.
    pub(crate) is_real: bool,
    /// Whether the command's events explain it.
    pub(crate) is_attributed: bool,
    /// Whether someone else wrote to it after the command had.
    pub(crate) is_overwritten: bool,
    /// Whether the host changed it under a copy-on-write layer.
    pub(crate) is_disturbed: bool,
}

impl State {
    /// Without a hash.
    pub(crate) fn of(stat: &Stat) -> Self {
        Entry::new(stat, 0).into()
    }

    pub(crate) fn file_type(&self) -> FileType {
        FileType::from_raw_mode(self.mode)
    }

    pub(crate) fn exists(&self) -> bool {
        self.mode != 0
    }

    pub(crate) fn is_dir(&self) -> bool {
        self.file_type().is_dir()
    }

    pub(crate) fn is_file(&self) -> bool {
        self.file_type().is_file()
    }

    pub(crate) fn has_bytes(&self) -> bool {
        self.is_file() || self.file_type().is_symlink()
    }

    pub(crate) fn is_hashed(&self) -> bool {
        self.key[16..] != [0; 16]
    }

    /// Whether both have one type and content. A file too large to hash goes by its size and time.
    pub(crate) fn has_content_of(&self, other: &Self) -> bool {
        self.file_type() == other.file_type()
            && match self.is_hashed() && other.is_hashed() {
                true => self.key == other.key,
                false => (self.size, self.mtime) == (other.size, other.mtime),
            }
    }

    /// Whether they differ in nothing but their owners.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.mode == other.mode && self.has_content_of(other)
    }

    pub(crate) fn has_owner_of(&self, other: &Self) -> bool {
        (self.uid, self.gid) == (other.uid, other.gid)
    }

    /// Whether `stat` shows this very file, with no write since.
    pub(crate) fn is_still(&self, stat: &Stat) -> bool {
        let facts = |it: &Self| (it.file_type(), it.inode, it.size, it.mtime);
        facts(self) == facts(&Self::of(stat))
    }
}

impl From<Entry> for State {
    fn from(entry: Entry) -> Self {
        let mut state = Self {
            mode: entry.mode,
            uid: entry.uid,
            gid: entry.gid,
            size: entry.size,
            ..Self::default()
        };
        if state.is_file() {
            (state.links, state.mtime, state.inode) = (entry.links, entry.mtime, entry.inode);
        }
        match entry.digest {
            Some(digest) => state.key = digest.0,
            None if state.has_bytes() => state.key[..16].copy_from_slice(&entry.stamp),
            None => {}
        }
        state
    }
}

/// The first snapshot of one live tree.
pub(crate) struct Listed<'a> {
    pub(crate) top: &'a Path,
    pub(super) listing: &'a Listing,
}

impl Listed<'_> {
    /// Visits each path in order, with `None` for one that could not be read.
    pub(crate) fn each(&self, mut visit: impl FnMut(&Path, Option<State>)) {
        let mut trail = Trail::new(self.top);
        for (position, entry) in self.listing.iter() {
            trail.step(position.depth, position.name);
            match entry.fault {
                Some(Fault::Gone) => {}
                Some(_) => visit(trail.path(), None),
                None => visit(trail.path(), Some((*entry).into())),
            }
        }
    }
}
