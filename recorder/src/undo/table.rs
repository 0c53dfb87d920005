//! The store's form for a long list: rows of a path and a fixed record, quick to write and to read.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bytemuck::Pod;

pub(super) fn push<T: Pod>(table: &mut Vec<u8>, path: &Path, record: &T) {
    let path = path.as_os_str().as_bytes();
    table.extend_from_slice(&(path.len() as u32).to_le_bytes());
    table.extend_from_slice(path);
    table.extend_from_slice(bytemuck::bytes_of(record));
}

/// A row that was cut short ends the table.
pub(super) fn rows<T: Pod>(mut table: &[u8]) -> impl Iterator<Item = (&Path, T)> {
    std::iter::from_fn(move || {
        let length = u32::from_le_bytes(table.split_off(..4)?.try_into().ok()?);
        let path = OsStr::from_bytes(table.split_off(..length as usize)?);
        let record = bytemuck::pod_read_unaligned(table.split_off(..size_of::<T>())?);
        Some((Path::new(path), record))
    })
}

/// Leaves either the old file or all of the new one, even after a crash.
pub(super) fn save(path: &Path, table: &[u8]) -> io::Result<()> {
    let folder = path.with_file_name(".");
    let mut file = tempfile::NamedTempFile::new_in(&folder)?;
    file.write_all(table)?;
    if table.is_empty() {
        return Ok(file.persist(path).map(drop)?);
    }
    file.as_file().sync_data()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}
