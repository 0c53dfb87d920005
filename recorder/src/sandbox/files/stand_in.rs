//! Covers a file of the host's with one that has other content, and that the command may rewrite.

use std::fs;
use std::io;
use std::path::Path;

use rustix::mount::MountAttrFlags;

use super::attach::{attach, attach_new, bind, create, under};
use super::patch::own;
use crate::sandbox::SandboxSpec;

/// The file is one of the hidden paths, and this takes the place of its mask.
pub(super) fn cover(root: &Path, spec: &SandboxSpec, id_shift: u32) -> io::Result<()> {
    let Some((path, content)) = &spec.stand_in else {
        return Ok(());
    };
    let (folder, options) = (Path::new("stand-in"), [("size", "1m")]);
    let flags = MountAttrFlags::MOUNT_ATTR_NODEV;
    attach_new(create("tmpfs", &options, flags)?, folder)?;
    let file = folder.join("file");
    fs::write(&file, content)?;
    own(&file, (spec.uid + id_shift, spec.gid + id_shift), 0o600)?;
    attach(bind(&file)?, &under(root, path))
}
