//! Reads a file as the command sees it, with no more rights than the command has.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read as _};
use std::os::fd::{AsRawFd as _, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};

use crate::Caller;
use crate::sandbox::Sandbox;

/// No file of secrets is larger.
const LARGEST: u64 = 1 << 20;

/// Tells one content of a file from another: its inode, size and ctime.
pub(super) type Stamp = (u64, u64, i64, i64);

/// The tops of trees, in the order of their paths. They stay usable after the sandbox has ended.
type Trees = BTreeMap<PathBuf, OwnedFd>;

pub(crate) struct SandboxView {
    mounts: Trees,
    /// The copy-on-write mounts, as the command found them.
    originals: Trees,
    /// The caller, with the ids that the command has on the host.
    reader: Caller,
}

impl SandboxView {
    pub(crate) fn new(sandbox: &Sandbox, caller: &Caller) -> io::Result<Self> {
        let tree = |path: &PathBuf, top: &OwnedFd| Ok((path.clone(), top.try_clone()?));
        let mounts = sandbox.mounts().iter().map(|it| tree(&it.path, &it.handle));
        let originals = sandbox.layers().iter().map(|it| tree(&it.path, &it.lower));
        let reader = caller.shifted(sandbox.id_shift());
        Ok(Self {
            mounts: mounts.collect::<io::Result<_>>()?,
            originals: originals.collect::<io::Result<_>>()?,
            reader,
        })
    }

    /// `None` unless it is a regular file.
    pub(super) fn stamp(&self, path: &[u8]) -> Option<Stamp> {
        let found = self.locate(&self.mounts, path)?.metadata().ok()?;
        let stamp = (found.ino(), found.len(), found.ctime(), found.ctime_nsec());
        found.is_file().then_some(stamp)
    }

    pub(super) fn read(&self, path: &[u8]) -> Option<Vec<u8>> {
        self.read_from(&self.mounts, path)
    }

    /// What the file held when the command started. `None` for a file whose changes are real.
    pub(super) fn read_original(&self, path: &[u8]) -> Option<Vec<u8>> {
        self.read_from(&self.originals, path)
    }

    fn read_from(&self, trees: &Trees, path: &[u8]) -> Option<Vec<u8>> {
        let read = || {
            // To open a FIFO or a device would disturb its other users.
            let found = self.locate(trees, path)?;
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

    fn locate(&self, trees: &Trees, path: &[u8]) -> Option<File> {
        let path = Path::new(OsStr::from_bytes(path));
        let mount = self.mounts.keys().rfind(|top| path.starts_with(top))?;
        let (top, rest) = (trees.get(mount)?, path.strip_prefix(mount).ok()?);
        let (flags, within) = (OFlags::PATH | OFlags::CLOEXEC, ResolveFlags::BENEATH);
        let found = match rest.as_os_str().is_empty() {
            true => top.try_clone().ok(),
            false => openat2(top, rest, flags, Mode::empty(), within).ok(),
        };
        found.map(File::from)
    }
}
