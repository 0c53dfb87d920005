//! Makes the `fsnotify` tracepoint fire for the sandbox's filesystems.
//!
//! The kernel notifies only where someone watches. A fanotify mark that only *ignores* events counts
//! as a watcher, and queues nothing, for the sandbox or for anyone else.
//!
//! Btrfs subvolumes and most overlays refuse the mark for attributes. There a `chmod` or `chown` is named
//! by the inode whose change time it moves.

use std::os::fd::AsRawFd;

use nix::fcntl::AT_FDCWD;
use nix::sys::fanotify::{EventFFlags, Fanotify, InitFlags, MarkFlags, MaskFlags};

use crate::mounts::Mount;

const CONTENT: MaskFlags = MaskFlags::FAN_OPEN
    .union(MaskFlags::FAN_ACCESS)
    .union(MaskFlags::FAN_MODIFY);

/// What the kernel notifies on a mount. Folder entries are notified wherever anything is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Watched {
    Fully,
    /// The mark for attributes needs file handles, which `/proc`, btrfs subvolumes and most overlays
    /// do not give. There the probes go by the file's change time.
    ButAttributes,
    Not,
}

/// The marks last as long as this does.
pub(super) struct Marks {
    with_handles: nix::Result<Fanotify>,
    plain: nix::Result<Fanotify>,
}

impl Marks {
    pub(super) fn new() -> Self {
        let group = |flags| Fanotify::init(InitFlags::FAN_CLOEXEC | flags, EventFFlags::O_RDONLY);
        Self {
            with_handles: group(InitFlags::from_bits_retain(libc::FAN_REPORT_FID)),
            plain: group(InitFlags::empty()),
        }
    }

    pub(super) fn watch(&self, mount: &Mount) -> Watched {
        let path = format!("/proc/self/fd/{}", mount.handle.as_raw_fd());
        let flags = MarkFlags::FAN_MARK_ADD
            | MarkFlags::FAN_MARK_FILESYSTEM
            | MarkFlags::FAN_MARK_IGNORED_MASK
            | MarkFlags::FAN_MARK_IGNORED_SURV_MODIFY;
        let mark = |group: &nix::Result<Fanotify>, mask| {
            group
                .as_ref()
                .map_err(|error| *error)?
                .mark(flags, mask, AT_FDCWD, Some(path.as_str()))
        };
        if mark(&self.with_handles, CONTENT | MaskFlags::FAN_ATTRIB).is_ok() {
            return Watched::Fully;
        }
        match mark(&self.plain, CONTENT) {
            Ok(()) => Watched::ButAttributes,
            Err(error) => {
                let path = deed_evidence::Text::from(mount.path.as_path());
                log::warn!(
                    "{path} cannot be watched ({error}), so names there come from system calls"
                );
                Watched::Not
            }
        }
    }
}

impl Drop for Marks {
    /// Closing a group waits for a grace period, which the seal need not.
    fn drop(&mut self) {
        for group in [&mut self.with_handles, &mut self.plain] {
            let group = std::mem::replace(group, Err(nix::Error::EBADF));
            let _ = std::thread::Builder::new().spawn(|| drop(group));
        }
    }
}
