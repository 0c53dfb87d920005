//! Mounts one copy-on-write layer.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, openat, statfs};
use rustix::mount::{MountFlags, mount};

use super::attach::{bind, make_folders};
use super::patch::imitate;
use crate::mounts::Layer;

/// A filesystem mark needs file handles, and an overlay has those only with both options.
const WITH_HANDLES: &str = "index=on,nfs_export=on";
const WITHOUT_HANDLES: &str = "index=off,nfs_export=off";
/// The magic numbers of FAT and exFAT. overlayfs refuses them, and says so in the kernel's log.
const IGNORING_CASE: [u32; 2] = [0x4d44, 0x2011_bab0];

/// Overlays `lowers`, topmost first, using the staging folder `stage`. Returns the mount, which is
/// not attached anywhere, and its layer.
///
/// All paths are short relative ones of our own, so none needs escaping in the options.
pub(super) fn overlay(
    path: &Path,
    stage: &Path,
    lowers: &[PathBuf],
    flags: MountFlags,
    id_shift: u32,
) -> io::Result<(OwnedFd, Layer)> {
    if let Some(base) = lowers.last()
        && IGNORING_CASE.contains(&(statfs(base)?.f_type as u32))
    {
        return Err(io::Error::other(
            "a FAT filesystem cannot be made copy-on-write",
        ));
    }
    let [upper, work, merged] = ["upper", "work", "merged"].map(|it| stage.join(it));
    for folder in [&upper, &work, &merged] {
        make_folders(folder)?;
    }
    imitate(&upper, &lowers[0], &lowers[0].metadata()?, id_shift)?;

    let (upper_name, work_name) = (upper.display(), work.display());
    let writable = format!("upperdir={upper_name},workdir={work_name},redirect_dir=on");
    mount_at(
        &merged,
        lowers,
        flags,
        &format!("{writable},{WITH_HANDLES}"),
    )
    .or_else(|_| {
        mount_at(
            &merged,
            lowers,
            flags,
            &format!("{writable},{WITHOUT_HANDLES}"),
        )
    })?;
    let lower = view(lowers, stage.join("found"))?;
    let [patch, base] = match lowers {
        [patch, base] => [patch, base],
        _ => [&upper, &lower],
    };
    let layer = Layer {
        path: path.to_owned(),
        lower: open_alone(&lower)?,
        base: open_alone(base)?,
        patch: open_alone(patch)?,
        upper: open_alone(&upper)?,
        merged: open_alone(&merged)?,
        id_shift,
    };
    Ok((bind(&merged)?, layer))
}

/// A folder that shows `lowers` as one, read-only: the only one, or else the new folder `at`.
pub(super) fn view(lowers: &[PathBuf], at: PathBuf) -> io::Result<PathBuf> {
    if let [only] = lowers {
        return Ok(only.clone());
    }
    make_folders(&at)?;
    let options = format!("redirect_dir=follow,{WITHOUT_HANDLES}");
    mount_at(&at, lowers, MountFlags::RDONLY, &options)?;
    Ok(at)
}

fn mount_at(at: &Path, lowers: &[PathBuf], flags: MountFlags, options: &str) -> io::Result<()> {
    let names: Vec<_> = lowers.iter().map(|it| it.to_string_lossy()).collect();
    let options = format!(
        "lowerdir={},xino=auto,metacopy=off,{options}",
        names.join(":")
    );
    let options = std::ffi::CString::new(options)?;
    let flags = flags | MountFlags::NODEV | MountFlags::NOSUID;
    Ok(mount("overlay", at, "overlay", flags, options.as_c_str())?)
}

/// Opens `folder` as the top of a mount of its own, in which nothing is ever mounted.
fn open_alone(folder: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    Ok(openat(bind(folder)?, ".", flags, Mode::empty())?)
}
