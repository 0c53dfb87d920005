//! Makes mounts and puts them in place by descriptor, so that no link is followed on the way.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, openat2};
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags, fsconfig_create,
    fsconfig_set_string, fsmount, fsopen, move_mount, open_tree,
};

/// A new filesystem, mounted nowhere yet.
pub(super) fn create(
    fstype: &str,
    options: &[(&str, &str)],
    flags: MountAttrFlags,
) -> io::Result<OwnedFd> {
    let context = fsopen(fstype, FsOpenFlags::FSOPEN_CLOEXEC)?;
    fsconfig_set_string(&context, "source", fstype)?;
    for &(name, value) in options {
        fsconfig_set_string(&context, name, value)?;
    }
    fsconfig_create(&context)?;
    let flags = flags | MountAttrFlags::MOUNT_ATTR_NOSUID;
    Ok(fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, flags)?)
}

/// An `O_PATH` descriptor of `path`. Another process may be changing the folders on the way.
pub(super) fn locate(path: &Path) -> io::Result<OwnedFd> {
    locate_with(path, OFlags::empty())
}

/// With `NOFOLLOW`, a symbolic link at the end is opened itself, and is no error.
pub(super) fn locate_with(path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    let flags = flags | OFlags::PATH | OFlags::CLOEXEC;
    Ok(openat2(
        CWD,
        path,
        flags,
        Mode::empty(),
        ResolveFlags::NO_SYMLINKS,
    )?)
}

fn clone_with(path: &Path, flags: OpenTreeFlags) -> io::Result<OwnedFd> {
    let clone = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    Ok(open_tree(
        locate(path)?,
        "",
        flags | clone | OpenTreeFlags::AT_EMPTY_PATH,
    )?)
}

/// A bind mount of `path` without the mounts below it, mounted nowhere yet.
pub(super) fn bind(path: &Path) -> io::Result<OwnedFd> {
    clone_with(path, OpenTreeFlags::empty())
}

/// The same with the mounts below it.
pub(super) fn bind_all(path: &Path) -> io::Result<OwnedFd> {
    clone_with(path, OpenTreeFlags::AT_RECURSIVE)
}

pub(super) fn attach(mount: impl AsFd, at: &Path) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(move_mount(mount, "", locate(at)?, "", flags)?)
}

/// Attaches `mount` at a new folder or file, whichever it needs.
pub(super) fn attach_new(mount: impl AsFd, at: &Path) -> io::Result<()> {
    if file_type(&mount)? == FileType::Directory {
        make_folders(at)?;
    } else {
        at.parent().map(make_folders).transpose()?;
        std::fs::File::create_new(at)?;
    }
    attach(mount, at)
}

pub(super) fn make_folders(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::DirBuilderExt;
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o755)
        .create(path)
}

pub(super) fn file_type(fd: impl AsFd) -> io::Result<FileType> {
    Ok(FileType::from_raw_mode(fstat(fd)?.st_mode))
}

/// `path` of the sandbox or the host, placed under `top`.
pub(super) fn under(top: impl AsRef<Path>, path: impl AsRef<Path>) -> std::path::PathBuf {
    let path = path.as_ref();
    let below = path.strip_prefix("/").unwrap_or(path);
    top.as_ref()
        .components()
        .chain(below.components())
        .collect()
}
