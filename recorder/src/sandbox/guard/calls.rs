//! The system calls that can make, change or remove a name, and what each is about to do.

use libc::{O_ACCMODE, O_CREAT, O_EXCL, O_NOFOLLOW, O_PATH, O_RDONLY, O_TRUNC, O_WRONLY};

/// What a call does to one name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Act {
    /// With these flags.
    Open(i32),
    /// Makes a folder, a FIFO or a socket.
    Make,
    /// Makes a symbolic or hard link.
    Link,
    Remove,
    RenameFrom,
    RenameTo,
}

impl Act {
    /// Whether a symbolic link at the name is followed.
    pub(super) fn follows(self) -> bool {
        matches!(self, Self::Open(flags) if flags & O_NOFOLLOW == 0 && !is_exclusive(flags))
    }

    /// Whether the call will fail by itself, or does nothing to the file.
    pub(super) fn is_idle(self, exists: bool) -> bool {
        match self {
            Self::Open(flags) if flags & O_PATH != 0 => true,
            Self::Open(flags) if exists => is_exclusive(flags),
            Self::Open(flags) => flags & O_CREAT == 0,
            Self::Make | Self::Link => exists,
            Self::Remove | Self::RenameFrom => !exists,
            Self::RenameTo => false,
        }
    }

    pub(super) fn only_reads(self, exists: bool) -> bool {
        matches!(self, Self::Open(flags) if exists && flags & (O_ACCMODE | O_TRUNC) == O_RDONLY)
    }
}

fn is_exclusive(flags: i32) -> bool {
    flags & (O_CREAT | O_EXCL) == O_CREAT | O_EXCL
}

/// How a call's arguments are laid out. A number is an argument's index.
#[derive(Clone, Copy)]
pub(in crate::sandbox) enum Shape {
    /// The flags follow the name.
    Open(Name),
    /// `openat2`, whose flags are in memory.
    OpenHow,
    /// `bind`, whose name is in a socket address.
    Bind,
    One(Name, Kind),
    Rename(Name, Name),
}

/// The indexes of the folder's descriptor, if the call has one, and of the path.
pub(in crate::sandbox) type Name = (Option<usize>, usize);

/// What a call with one name and no flags does.
#[derive(Clone, Copy)]
pub(in crate::sandbox) enum Kind {
    #[cfg(target_arch = "x86_64")]
    Create,
    Make,
    Link,
    Remove,
}

impl From<Kind> for Act {
    fn from(kind: Kind) -> Self {
        match kind {
            #[cfg(target_arch = "x86_64")]
            Kind::Create => Self::Open(WRITING),
            Kind::Make => Self::Make,
            Kind::Link => Self::Link,
            Kind::Remove => Self::Remove,
        }
    }
}

/// An `open` that has none of these flags changes nothing.
pub(in crate::sandbox) const CHANGING: i32 = WRITING | O_ACCMODE;
const WRITING: i32 = O_WRONLY | O_CREAT | O_TRUNC;

const AT: Name = (Some(0), 1);
const SECOND_AT: Name = (Some(2), 3);
/// libc does not name it on both architectures.
const SYS_RENAMEAT: i64 = if cfg!(target_arch = "x86_64") {
    264
} else {
    38
};

pub(in crate::sandbox) const CALLS: &[(i64, Shape)] = &[
    (libc::SYS_openat, Shape::Open(AT)),
    (libc::SYS_openat2, Shape::OpenHow),
    (libc::SYS_bind, Shape::Bind),
    (libc::SYS_mkdirat, Shape::One(AT, Kind::Make)),
    (libc::SYS_mknodat, Shape::One(AT, Kind::Make)),
    (libc::SYS_symlinkat, Shape::One((Some(1), 2), Kind::Link)),
    (libc::SYS_linkat, Shape::One(SECOND_AT, Kind::Link)),
    (libc::SYS_unlinkat, Shape::One(AT, Kind::Remove)),
    (SYS_RENAMEAT, Shape::Rename(AT, SECOND_AT)),
    (libc::SYS_renameat2, Shape::Rename(AT, SECOND_AT)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, Shape::Open((None, 0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, Shape::One((None, 0), Kind::Create)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mkdir, Shape::One((None, 0), Kind::Make)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mknod, Shape::One((None, 0), Kind::Make)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_symlink, Shape::One((None, 1), Kind::Link)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, Shape::One((None, 1), Kind::Link)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_unlink, Shape::One((None, 0), Kind::Remove)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rmdir, Shape::One((None, 0), Kind::Remove)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, Shape::Rename((None, 0), (None, 1))),
];
