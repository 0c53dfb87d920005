//! Mounts over paths of the sandbox, to hide them or to make them read-only. Init is in the sandbox's root.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind, Write as _};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{
    AtFlags, CWD, FileType, Gid, Mode, OFlags, StatVfsMountFlags, StatxAttributes, StatxFlags, Uid,
    chownat, fstat, fstatvfs, mkdirat, mknodat, openat, readlinkat, statx, symlinkat,
};
use rustix::mount::{MountAttrFlags, OpenTreeFlags, open_tree};

use super::attach::{attach, bind, bind_all, create, locate_with};
use crate::sandbox::guarded::Cover;
use crate::sandbox::ids::UNMAPPED;
use crate::sandbox::sys::{make_read_only, set_mount};

/// Where the masks and the pins are stacked. The real /sys goes on top, so no path leads to them.
const STACK: &str = "/sys";
/// The stand-in's name in the store.
const STAND_IN: &str = "stand-in";

/// Puts covers on paths, before the command starts and while it runs.
#[derive(Default)]
pub(in crate::sandbox) struct Masks {
    /// A tmpfs with the files that are mounted over others. It is not the uppers' filesystem, where a
    /// watcher would hear of each overlay operation a second time.
    store: Option<OwnedFd>,
    links: usize,
    pinned: BTreeSet<PathBuf>,
}

impl Masks {
    /// Makes the store. Call it before /sys is mounted, if anything is to be covered.
    pub(super) fn open(&mut self) -> io::Result<()> {
        let store = create("tmpfs", &[], MountAttrFlags::MOUNT_ATTR_NODEV)?;
        attach(&store, Path::new(STACK))?;
        mkdirat(&store, "folder", Mode::empty())?;
        mknodat(&store, "file", FileType::RegularFile, Mode::empty(), 0)?;
        // No capability inside the sandbox opens a file whose owner has no id there.
        let (uid, gid) = (Uid::from_raw(UNMAPPED), Gid::from_raw(UNMAPPED));
        for name in ["folder", "file"] {
            chownat(&store, name, Some(uid), Some(gid), AtFlags::empty())?;
        }
        self.store = Some(store);
        Ok(())
    }

    /// Puts in the store the file that [`Cover::StandIn`] shows. `owner` is as the host numbers it.
    pub(super) fn make_stand_in(&self, content: &[u8], (uid, gid): (u32, u32)) -> io::Result<()> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::CLOEXEC;
        let mut file = File::from(openat(
            self.store()?,
            STAND_IN,
            flags,
            Mode::RUSR | Mode::WUSR,
        )?);
        file.write_all(content)?;
        std::os::unix::fs::fchown(file, Some(uid), Some(gid))
    }

    /// Keeps the folders above `path`, on its mount, from being renamed. Call it before /sys is mounted.
    ///
    /// Linux renames no folder that is a mount point anywhere in the caller's namespace. So each is
    /// made one in the stack: at its own path, a mount would make moves into it fail with `EXDEV`.
    pub(super) fn pin_above(&mut self, path: &Path) -> io::Result<()> {
        for folder in path.ancestors().skip(1) {
            let found = statx(CWD, folder, AtFlags::empty(), StatxFlags::empty())?;
            let is_top = found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT);
            if is_top || !self.pinned.insert(folder.into()) {
                break;
            }
            let pin = bind(folder)?;
            set_mount(&pin, libc::MOUNT_ATTR_RDONLY, None)?;
            attach(pin, Path::new(STACK))?;
        }
        Ok(())
    }

    /// Whether what is at `path` lacks its cover. The host takes a cover off when it replaces the file.
    pub(in crate::sandbox) fn is_bare(path: &Path, cover: &Cover) -> io::Result<bool> {
        let Some(found) = existing(path)? else {
            return Ok(false);
        };
        Ok(match cover {
            Cover::Hidden => fstat(found)?.st_uid != UNMAPPED,
            Cover::ReadOnly => !fstatvfs(found)?.f_flag.contains(StatVfsMountFlags::RDONLY),
            Cover::Link(_) => readlinkat(found, "", Vec::new()).is_err(),
            Cover::StandIn => {
                let found = statx(found, "", AtFlags::EMPTY_PATH, StatxFlags::empty())?;
                !found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT)
            }
            Cover::None => false,
        })
    }

    /// Covers `path`, and says whether there is anything at it.
    pub(in crate::sandbox) fn cover(&mut self, path: &Path, cover: &Cover) -> io::Result<bool> {
        let Some(found) = existing(path)? else {
            return Ok(false);
        };
        let is_folder = FileType::from_raw_mode(fstat(found)?.st_mode) == FileType::Directory;
        let mount = match cover {
            Cover::None => return Ok(true),
            Cover::StandIn => return attach(self.take(STAND_IN)?, path).map(|()| true),
            Cover::ReadOnly => bind_all(path)?,
            Cover::Hidden => self.take(if is_folder { "folder" } else { "file" })?,
            Cover::Link(target) => {
                self.links += 1;
                let name = self.links.to_string();
                symlinkat(target, self.store()?, &name)?;
                self.take(&name)?
            }
        };
        make_read_only(&mount)?;
        attach(mount, path).map(|()| true)
    }

    fn take(&self, name: &str) -> io::Result<OwnedFd> {
        let flags = OpenTreeFlags::OPEN_TREE_CLONE
            | OpenTreeFlags::OPEN_TREE_CLOEXEC
            | OpenTreeFlags::AT_SYMLINK_NOFOLLOW;
        Ok(open_tree(self.store()?, name, flags)?)
    }

    fn store(&self) -> io::Result<&OwnedFd> {
        let store = self.store.as_ref();
        store.ok_or_else(|| io::Error::other("the sandbox was built without masks"))
    }
}

/// What is at `path`, even if that is a symbolic link.
fn existing(path: &Path) -> io::Result<Option<OwnedFd>> {
    use ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    match locate_with(path, OFlags::NOFOLLOW) {
        // Root is refused only below a mask, or by a server that refuses the command too.
        Err(error) if matches!(error.kind(), NotFound | NotADirectory | PermissionDenied) => {
            Ok(None)
        }
        found => found.map(Some),
    }
}
