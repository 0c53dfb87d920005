//! Opens a path of any length, following no symbolic link on the way or at its end.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{self, Mode, OFlags, ResolveFlags};
use rustix::io::{Errno, Result};

/// With one more name, this is still under the kernel's limit on a path.
const PIECE: usize = 3000;

/// Holds what is at `path`, without opening it. A link on the way gives `ELOOP`.
pub(super) fn pin(base: impl AsFd, path: &Path) -> Result<OwnedFd> {
    let open = |base: BorrowedFd<'_>, piece: &Path| {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        fs::openat2(base, piece, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
    };
    if path.as_os_str().len() <= PIECE {
        return open(base.as_fd(), path);
    }
    let (mut reached, mut piece) = (None::<OwnedFd>, PathBuf::new());
    for name in path {
        if piece.as_os_str().len() > PIECE {
            let from = reached.as_ref().map_or(base.as_fd(), AsFd::as_fd);
            reached = Some(open(from, &std::mem::take(&mut piece))?);
        }
        piece.push(name);
    }
    open(reached.as_ref().map_or(base.as_fd(), AsFd::as_fd), &piece)
}

/// A path that leads to the very file that `pinned` holds.
pub(super) fn through(pinned: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", pinned.as_raw_fd())
}

/// Opens a pinned regular file. Anything else gives `ESTALE`, and is not opened.
pub(super) fn reopen(pinned: &OwnedFd, access: OFlags) -> Result<File> {
    if !fs::FileType::from_raw_mode(fs::fstat(pinned)?.st_mode).is_file() {
        return Err(Errno::STALE);
    }
    let open = |more| {
        let flags = access | more | OFlags::NONBLOCK | OFlags::CLOEXEC;
        fs::open(through(pinned), flags, Mode::empty())
    };
    // Only a file's owner may leave its access time alone.
    let opened = open(OFlags::NOATIME).or_else(|_| open(OFlags::empty()));
    opened.map(File::from)
}

/// The bytes of a file or a link, ready to be read.
pub(super) enum Source {
    File(File),
    Link(Vec<u8>),
}

impl Source {
    pub(super) fn of(pinned: &OwnedFd) -> Result<Self> {
        match reopen(pinned, OFlags::RDONLY) {
            Err(Errno::STALE) => Ok(Self::Link(fs::readlinkat(pinned, "", Vec::new())?.into())),
            opened => opened.map(Self::File),
        }
    }
}
