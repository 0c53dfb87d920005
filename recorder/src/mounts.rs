//! The sandbox's mounts, as the sandbox describes them to capture and snapshots.

use std::os::fd::OwnedFd;
use std::path::PathBuf;

/// One mount that the command can reach.
#[derive(Debug)]
pub(crate) struct Mount {
    /// Where the command sees it.
    pub(crate) path: PathBuf,
    /// Its superblock's major and minor numbers, as mountinfo gives them.
    pub(crate) device: (u32, u32),
    /// The path of its top within that filesystem: mountinfo's `root`.
    pub(crate) root: PathBuf,
    pub(crate) fstype: String,
    /// Whether changes to it are real.
    pub(crate) live: bool,
    pub(crate) read_only: bool,
    /// An `O_PATH` descriptor of its top, on the very mount that the command uses.
    pub(crate) handle: OwnedFd,
}

/// An overlay puts the number of a layer in the high bits of an inode number (`xino`).
pub(crate) const INODE_BITS: u64 = (1 << 48) - 1;

/// A copy-on-write mount. Each descriptor is the top of a tree with nothing mounted inside it, and
/// stays usable after the command has ended.
#[derive(Debug)]
pub(crate) struct Layer {
    /// Where the command sees it.
    pub(crate) path: PathBuf,
    /// The files as the command found them.
    pub(crate) lower: OwnedFd,
    /// The two parts of `lower`: the files as they are stored, and deed's own above them. Where `lower`
    /// has not just these two, they are `lower` and `upper` again.
    pub(crate) base: OwnedFd,
    pub(crate) patch: OwnedFd,
    /// What overlayfs stored: copies, whiteouts, opaque and redirected folders.
    pub(crate) upper: OwnedFd,
    /// The files as the command left them.
    pub(crate) merged: OwnedFd,
    /// What to take from an owner seen through these descriptors to get the one that the command sees.
    pub(crate) id_shift: u32,
}
