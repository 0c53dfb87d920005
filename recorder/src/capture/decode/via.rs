//! Gives the path that an `open` asked for, where a symbolic link led from it to another.
//!
//! No search can find every link on a machine, so this names those that the run does use.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use deed_abi::Role;
use deed_evidence::Text;

use super::call::Returned;
use crate::capture::paths::{File, Location, below};
use crate::capture::wire::Record;

/// `None` unless the call opened the regular file `opened` by another name. Once the command
/// `has_mounted` something, its own view of the tree may be the cause, so the host must agree.
pub(super) fn asked(returned: &Returned, opened: &File, has_mounted: bool) -> Option<Text> {
    let asked = returned.second.as_ref()?.0.file()?;
    let (name, path) = (asked.path.as_ref()?, opened.path.as_ref()?);
    // With `O_TMPFILE`, the name is that of the file's folder.
    if below(path, name).is_some() || opened.deleted || returned.climbs {
        return None;
    }
    let is_mounted = |file: &File| matches!(file.location, Location::Mounted(_));
    // `/proc/self/fd/3` and `/dev/stdout` are descriptors, and no names of the file.
    let is_kernels = |top: &[u8]| below(name, top).is_some();
    let is_descriptor = is_kernels(b"/proc") || is_kernels(b"/dev") && !is_kernels(b"/dev/shm");
    let host_agrees = || {
        let real = Path::new(OsStr::from_bytes(name)).canonicalize();
        real.is_ok_and(|real| real.as_os_str().as_bytes() == &**path)
    };
    let is_link = opened.mode & libc::S_IFMT == libc::S_IFREG
        && is_mounted(asked)
        && is_mounted(opened)
        && !is_descriptor
        && (!has_mounted || host_agrees());
    is_link.then(|| name.clone())
}

/// Whether the second operand has `..` after a name. If that name is a link, the two do not cancel out.
pub(super) fn climbs(record: &Record) -> bool {
    let argument = record.pieces(Role::Second).nth(1);
    let argument = argument
        .and_then(|piece| piece.string())
        .unwrap_or_default();
    let names = argument.split(|byte| *byte == b'/');
    let mut rest = names.skip_while(|name| matches!(*name, b"" | b"." | b".."));
    rest.any(|name| name == b"..")
}
