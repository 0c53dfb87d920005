//! Reads a file as the command sees it, with no more rights than the command has.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read as _};
use std::os::fd::{AsRawFd as _, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};

use crate::Caller;
use crate::mounts::Mount;

/// No file of secrets is larger.
const LARGEST: u64 = 1 << 20;

/// Tells one content of a file from another: its inode, size and ctime.
pub(super) type Stamp = (u64, u64, i64, i64);

pub(crate) struct SandboxView {
    /// By path. These stay usable after the sandbox has ended.
    mounts: Vec<(PathBuf, OwnedFd)>,
    /// The caller, with the ids that the command has on the host.
    reader: Caller,
}

impl SandboxView {
    /// The sandbox's ids are the host's less `id_shift`.
    pub(crate) fn new(mounts: &[Mount], caller: &Caller, id_shift: u32) -> io::Result<Self> {
        let mounts = mounts
            .iter()
            .map(|it| Ok((it.path.clone(), it.handle.try_clone()?)));
        let mut mounts = mounts.collect::<io::Result<Vec<_>>>()?;
        mounts.sort_by(|a, b| a.0.cmp(&b.0));
        let mut reader = caller.clone();
        if caller.uid != 0 {
            let ids = reader
                .groups
                .iter_mut()
                .chain([&mut reader.uid, &mut reader.gid]);
            ids.for_each(|id| *id += id_shift);
        }
        Ok(Self { mounts, reader })
    }

    /// `None` unless it is a regular file.
    pub(super) fn stamp(&self, path: &[u8]) -> Option<Stamp> {
        let found = self.locate(path).ok()?.metadata().ok()?;
        let stamp = (found.ino(), found.len(), found.ctime(), found.ctime_nsec());
        found.is_file().then_some(stamp)
    }

    pub(super) fn read(&self, path: &[u8]) -> Option<Vec<u8>> {
        let read = || {
            // To open a FIFO or a device would disturb its other users.
            let found = self.locate(path).ok()?;
            found
                .metadata()
                .ok()
                .filter(|it| it.is_file() && it.len() <= LARGEST)?;
            let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let link = format!("/proc/self/fd/{}", found.as_raw_fd());
            let file = File::from(rustix::fs::open(link, flags, Mode::empty()).ok()?);
            let mut content = Vec::new();
            file.take(LARGEST).read_to_end(&mut content).ok()?;
            Some(content)
        };
        self.reader.act(read).ok()?
    }

    fn locate(&self, path: &[u8]) -> io::Result<File> {
        let path = Path::new(OsStr::from_bytes(path));
        let mut mounts = self.mounts.iter().rev();
        let found = mounts.find_map(|(top, fd)| Some((fd, path.strip_prefix(top).ok()?)));
        let (top, rest) = found.ok_or(io::ErrorKind::NotFound)?;
        if rest.as_os_str().is_empty() {
            return Ok(top.try_clone()?.into());
        }
        let (flags, within) = (OFlags::PATH | OFlags::CLOEXEC, ResolveFlags::BENEATH);
        Ok(openat2(top, rest, flags, Mode::empty(), within)?.into())
    }
}
