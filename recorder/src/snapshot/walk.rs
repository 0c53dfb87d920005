//! Visits a hostile tree in path order, by descriptor: no link is followed and nothing recurses.

use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RawDir, Stat};
use rustix::io::{Errno, Result};

/// Folders with longer paths are not entered. A chain's paths grow with the square of its depth.
const LONGEST_PATH: usize = 32 << 10;
/// How many of the folders above the current one stay open.
const OPEN_LEVELS: usize = 32;
/// The most names in one folder, and in one listing.
pub(super) const MOST_NAMES: usize = 4_000_000;

/// A file's device and inode numbers.
pub(crate) type Identity = (u64, u64);

pub(super) fn identity(stat: &Stat) -> Identity {
    (stat.st_dev, stat.st_ino)
}

pub(super) fn file_type(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

/// A name in a folder, with what the folder says of it: 0 and `Unknown` if it was not asked.
pub(super) struct Name {
    pub(super) bytes: Box<[u8]>,
    pub(super) inode: u64,
    pub(super) file_type: FileType,
}

impl From<&[u8]> for Name {
    fn from(bytes: &[u8]) -> Self {
        Self {
            bytes: bytes.into(),
            inode: 0,
            file_type: FileType::Unknown,
        }
    }
}

/// One step of a walk. The top of the tree has depth 0 and an empty name.
pub(super) struct Step {
    parent: Result<Arc<OwnedFd>>,
    pub(super) name: Name,
    pub(super) depth: usize,
}

impl Step {
    fn parent(&self) -> Result<&OwnedFd> {
        self.parent.as_deref().map_err(|errno| *errno)
    }

    pub(super) fn stat(&self) -> Result<Stat> {
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH | AtFlags::NO_AUTOMOUNT;
        fs::statat(self.parent()?, &*self.name.bytes, flags)
    }

    /// Holds whatever has the name now without opening it, so a FIFO or device feels nothing.
    pub(super) fn pin(&self) -> Result<OwnedFd> {
        if self.depth == 0 {
            return rustix::io::fcntl_dupfd_cloexec(self.parent()?, 0);
        }
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        fs::openat(self.parent()?, &*self.name.bytes, flags, Mode::empty())
    }

    /// `O_DIRECTORY` fails before anything else is opened.
    pub(super) fn open_folder(&self) -> Result<OwnedFd> {
        let name = if self.depth == 0 {
            b"."
        } else {
            &*self.name.bytes
        };
        open_quietly(self.parent()?, name, OFlags::DIRECTORY | OFlags::NOFOLLOW)
    }
}

/// Opens for reading the very file that `pinned` holds.
pub(super) fn reopen(pinned: &OwnedFd) -> Result<OwnedFd> {
    let link = format!("/proc/self/fd/{}", pinned.as_raw_fd());
    // Without O_NONBLOCK, another process's lease would hold the open up.
    open_quietly(fs::CWD, link.as_bytes(), OFlags::NONBLOCK)
}

fn open_quietly(parent: impl AsFd, name: &[u8], flags: OFlags) -> Result<OwnedFd> {
    let flags = flags | OFlags::RDONLY | OFlags::CLOEXEC;
    match fs::openat(&parent, name, flags | OFlags::NOATIME, Mode::empty()) {
        // Even root is refused O_NOATIME on a file whose owner the mount does not map.
        Err(Errno::PERM) => fs::openat(&parent, name, flags, Mode::empty()),
        result => result,
    }
}

/// All the names in an open folder, sorted.
pub(super) fn names_in(folder: &OwnedFd) -> Result<Vec<Name>> {
    let mut names = Vec::new();
    let mut buffer = [MaybeUninit::uninit(); 32 << 10];
    let mut entries = RawDir::new(folder, &mut buffer);
    while let Some(entry) = entries.next() {
        let entry = match entry {
            // A folder that has been removed holds nothing.
            Err(Errno::NOENT) => break,
            Err(Errno::INTR) => continue,
            entry => entry?,
        };
        let bytes = entry.file_name().to_bytes();
        if names.len() == MOST_NAMES {
            return Err(Errno::TOOBIG);
        }
        if bytes != b"." && bytes != b".." {
            names.push(Name {
                bytes: bytes.into(),
                inode: entry.ino(),
                file_type: entry.file_type(),
            });
        }
    }
    names.sort_unstable_by(|a, b| a.bytes.cmp(&b.bytes));
    names.dedup_by(|a, b| a.bytes == b.bytes);
    Ok(names)
}

/// The path of the current step of anything that goes through a tree in order.
pub(super) struct Trail {
    bytes: Vec<u8>,
    /// Where the path ends at each depth.
    ends: Vec<usize>,
}

impl Trail {
    pub(super) fn new(top: &Path) -> Self {
        let bytes = top.as_os_str().as_bytes().to_vec();
        Self {
            ends: vec![bytes.len()],
            bytes,
        }
    }

    pub(super) fn step(&mut self, depth: usize, name: &[u8]) {
        if depth == 0 {
            return;
        }
        self.ends.truncate(depth);
        self.bytes.truncate(self.ends[depth - 1]);
        if self.bytes != b"/" {
            self.bytes.push(b'/');
        }
        self.bytes.extend_from_slice(name);
        self.ends.push(self.bytes.len());
    }

    pub(super) fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.bytes))
    }
}

struct Level {
    folder: Result<Arc<OwnedFd>>,
    identity: Identity,
    names: std::vec::IntoIter<Name>,
}

/// Gives the top of a tree, then the names in each folder that the caller enters.
pub(super) struct Walk {
    top: Option<Step>,
    levels: Vec<Level>,
    trail: Trail,
}

impl Walk {
    /// `path` only names the steps: nothing is looked up by it.
    pub(super) fn new(top: &OwnedFd, path: &Path) -> Self {
        Self {
            top: Some(Step {
                parent: rustix::io::fcntl_dupfd_cloexec(top, 0).map(Arc::new),
                name: Name::from(&b""[..]),
                depth: 0,
            }),
            ..Self::below(path)
        }
    }

    /// A walk that has just given the folder at `path` as its top.
    pub(super) fn below(path: &Path) -> Self {
        Self {
            top: None,
            levels: Vec::new(),
            trail: Trail::new(path),
        }
    }

    /// The path of the last step.
    pub(super) fn path(&self) -> &Path {
        self.trail.path()
    }

    /// Goes on with `names`, which are sorted, in the folder that the last step named.
    pub(super) fn enter(&mut self, folder: OwnedFd, names: Vec<Name>) -> Result<()> {
        if self.trail.bytes.len() > LONGEST_PATH {
            return Err(Errno::NAMETOOLONG);
        }
        self.levels.push(Level {
            identity: identity(&fs::fstat(&folder)?),
            folder: Ok(Arc::new(folder)),
            names: names.into_iter(),
        });
        if let Some(far @ 1..) = self.levels.len().checked_sub(OPEN_LEVELS) {
            self.levels[far].folder = Err(Errno::STALE);
        }
        Ok(())
    }

    /// Leaves a folder. If its parent was closed, `..` is taken only if it still is that parent.
    fn leave(&mut self) {
        if let Some(Level {
            folder: Ok(left), ..
        }) = self.levels.pop()
            && let Some(parent) = self.levels.last_mut()
            && parent.folder.is_err()
            && let Ok(up) = open_quietly(&left, b"..", OFlags::DIRECTORY)
            && fs::fstat(&up).is_ok_and(|stat| identity(&stat) == parent.identity)
        {
            parent.folder = Ok(Arc::new(up));
        }
    }

    pub(super) fn step(&mut self) -> Option<Step> {
        if let Some(top) = self.top.take() {
            return Some(top);
        }
        loop {
            let depth = self.levels.len();
            let level = self.levels.last_mut()?;
            if let Some(name) = level.names.next() {
                self.trail.step(depth, &name.bytes);
                let parent = level.folder.clone();
                return Some(Step {
                    parent,
                    name,
                    depth,
                });
            }
            self.leave();
        }
    }
}
