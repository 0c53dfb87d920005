//! Covers hidden paths that lie in live folders, where no whiteout can be put, and makes files there read-only.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustix::fs::FileType;
use rustix::mount::MountAttrFlags;

use super::attach::{attach, attach_new, bind, create, file_type, locate, pin, under};
use super::patch::own;
use super::view::Piece;
use crate::sandbox::ids::UNMAPPED;
use crate::sandbox::sys::set_mount;

/// Makes those of `files` that lie in live `pieces` read-only, under `root`.
pub(super) fn protect(root: &Path, pieces: &[&Piece], files: &[PathBuf]) -> io::Result<()> {
    for path in files {
        let holder = pieces.iter().rfind(|it| path.starts_with(&it.path));
        let Some(piece) = holder.filter(|it| it.live) else {
            continue;
        };
        // Else the command could rename a folder above the file, and put another file in its place.
        let above = path.ancestors().skip(1);
        for folder in above.filter(|it| it.starts_with(&piece.path) && *it != piece.path) {
            pin(&under(root, folder))?;
        }
        let place = under(root, path);
        let file = bind(&place)?;
        set_mount(&file, libc::MOUNT_ATTR_RDONLY, None)?;
        attach(file, &place)?;
    }
    Ok(())
}

/// Covers what the live ones of `pieces` hide, under `root`. Returns the covered paths.
pub(super) fn cover(root: &Path, pieces: &[&Piece]) -> io::Result<BTreeSet<PathBuf>> {
    let mut covered = BTreeSet::new();
    let mut above = BTreeSet::new();
    for piece in pieces.iter().filter(|piece| piece.live) {
        for path in piece.hidden.iter().map(|it| piece.path.join(it)) {
            let holder = pieces.iter().rfind(|it| path.starts_with(&it.path));
            let is_shadowed = holder.is_some_and(|it| it.path != piece.path);
            match locate(&under(root, &path)) {
                _ if is_shadowed => continue,
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                found => found?,
            };
            let folders = path.ancestors().skip(1).take_while(|it| *it != piece.path);
            above.extend(folders.map(Path::to_owned));
            covered.insert(path);
        }
    }
    if covered.is_empty() {
        return Ok(covered);
    }
    // Else the command could rename a folder above the key and put its own key in the old place.
    for folder in above {
        pin(&under(root, folder))?;
    }
    // Not the uppers' filesystem, where a watcher would hear of each overlay operation a second time.
    let masks = Path::new("masks");
    attach_new(
        create("tmpfs", &[], MountAttrFlags::MOUNT_ATTR_NODEV)?,
        masks,
    )?;
    let (folder, file) = (masks.join("folder"), masks.join("file"));
    fs::create_dir(&folder)?;
    fs::write(&file, "")?;
    for path in covered.iter().map(|it| under(root, it)) {
        let mask = match file_type(locate(&path)?)? {
            FileType::Directory => &folder,
            _ => &file,
        };
        own(mask, (UNMAPPED, UNMAPPED), 0)?;
        let mask = bind(mask)?;
        set_mount(&mask, libc::MOUNT_ATTR_RDONLY, None)?;
        attach(mask, &path)?;
    }
    Ok(covered)
}
