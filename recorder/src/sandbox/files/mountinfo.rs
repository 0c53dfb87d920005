//! Reads the mount table, without touching any of the filesystems in it.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
use serde::{Deserialize, Serialize};

use crate::sandbox::channel::raw_path;
use crate::sandbox::error::{Context, Result, SandboxError};

/// Filesystems that answer without the help of a server or a daemon.
const LOCAL: &[&str] = &[
    "bcachefs", "btrfs", "erofs", "exfat", "ext2", "ext3", "ext4", "f2fs", "iso9660", "ntfs3",
    "overlay", "ramfs", "rootfs", "squashfs", "tmpfs", "vfat", "xfs", "zfs",
];

/// One line of mountinfo.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MountEntry {
    id: u64,
    parent: u64,
    pub(crate) device: (u32, u32),
    #[serde(with = "raw_path")]
    pub(crate) root: PathBuf,
    #[serde(with = "raw_path")]
    pub(crate) path: PathBuf,
    pub(in crate::sandbox) read_only: bool,
    pub(in crate::sandbox) no_exec: bool,
    pub(in crate::sandbox) fstype: String,
    /// The filesystem's own options.
    pub(in crate::sandbox) options: String,
}

impl MountEntry {
    /// Whether it answers without the help of a server or a daemon.
    pub(crate) fn is_local(&self) -> bool {
        LOCAL.contains(&self.fstype.as_str())
    }

    /// Where `path`, which lies on this mount, is within the filesystem.
    pub(super) fn inner_path(&self, path: &Path) -> PathBuf {
        let below = path.strip_prefix(&self.path).unwrap_or(path);
        self.root.components().chain(below.components()).collect()
    }
}

/// The mounts that a path can lead to, parents first; not those that others cover.
pub(crate) fn visible_mounts() -> Result<Vec<MountEntry>> {
    let table = std::fs::read("/proc/self/mountinfo").to("read /proc/self/mountinfo")?;
    let root = statx(CWD, "/", AtFlags::STATX_DONT_SYNC, StatxFlags::MNT_ID).to("examine /")?;
    visible(&table, root.stx_mnt_id).ok_or_else(|| {
        SandboxError::Setup(
            "/ is not a mount point; bind-mount a chroot on itself before entering it".into(),
        )
    })
}

/// The mount at `/` in another process's table.
pub(in crate::sandbox) fn root_mount(table: &[u8]) -> Option<MountEntry> {
    let mut all = table.split(|&b| b == b'\n').filter_map(parse);
    all.find(|mount| mount.path == Path::new("/"))
}

/// The mount that `path` lies on.
pub(super) fn holder<'a>(mounts: &'a [MountEntry], path: &Path) -> Option<&'a MountEntry> {
    mounts.iter().rfind(|mount| path.starts_with(&mount.path))
}

pub(super) fn visible(table: &[u8], root: u64) -> Option<Vec<MountEntry>> {
    let all: Vec<_> = table.split(|&b| b == b'\n').filter_map(parse).collect();
    let mut found = Vec::new();
    let mut waiting = vec![all.iter().find(|mount| mount.id == root)?];
    while let Some(mount) = waiting.pop() {
        let children = all
            .iter()
            .filter(|it| it.parent == mount.id && it.id != mount.id);
        let (on_top, children): (Vec<_>, Vec<_>) = children.partition(|it| it.path == mount.path);
        // A process keeps its root when something is mounted over it.
        if let Some(top) = on_top.last().filter(|_| mount.id != root) {
            waiting.push(top);
            continue;
        }
        found.push(mount.clone());
        waiting.extend(children.iter().filter(|child| {
            let covers =
                |it: &&MountEntry| it.path != child.path && child.path.starts_with(&it.path);
            !children.iter().any(covers)
        }));
    }
    found.sort_by(|a, b| a.path.cmp(&b.path));
    found.dedup_by(|a, b| a.path == b.path);
    Some(found)
}

fn parse(line: &[u8]) -> Option<MountEntry> {
    let fields: Vec<_> = line.split(|&b| b == b' ').collect();
    let text = |index: usize| Some(String::from_utf8_lossy(fields.get(index)?));
    let dash = 6 + fields.get(6..)?.iter().position(|&field| field == b"-")?;
    let device = text(2)?;
    let (major, minor) = device.split_once(':')?;
    let flags = text(5)?;
    let has = |flag| flags.split(',').any(|it| it == flag);
    Some(MountEntry {
        id: text(0)?.parse().ok()?,
        parent: text(1)?.parse().ok()?,
        device: (major.parse().ok()?, minor.parse().ok()?),
        root: unescape(fields[3]),
        path: unescape(fields[4]),
        read_only: has("ro"),
        no_exec: has("noexec"),
        fstype: text(dash + 1)?.into_owned(),
        options: text(dash + 3)?.into_owned(),
    })
}

/// The kernel writes a space, tab, newline or backslash as a backslash and three octal digits.
fn unescape(mut field: &[u8]) -> PathBuf {
    let mut bytes = Vec::new();
    loop {
        field = match field {
            [
                b'\\',
                a @ b'0'..=b'3',
                b @ b'0'..=b'7',
                c @ b'0'..=b'7',
                rest @ ..,
            ] => {
                bytes.push((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'));
                rest
            }
            [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
            [] => return OsString::from_vec(bytes).into(),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn covered_mounts_are_not_visible() {
        let table = b"1 1 8:1 / / rw - ext4 /dev/a rw
2 1 0:2 / /a/b rw - tmpfs under-a-sibling rw
3 1 0:3 / /a rw shared:1 - tmpfs under-the-next rw
4 3 0:4 / /a/c rw - tmpfs under-its-parent's-cover rw
5 3 0:5 /x /a ro - tmpfs top rw
6 5 0:6 / /a/two\\040words rw - tmpfs inner rw
7 1 0:7 / / rw - tmpfs over-the-root rw
";
        let mounts = visible(table, 1).unwrap();
        let found: Vec<_> = mounts
            .iter()
            .map(|it| (it.id, it.path.to_str().unwrap()))
            .collect();
        assert_eq!(found, [(1, "/"), (5, "/a"), (6, "/a/two words")]);
        let holder = holder(&mounts, Path::new("/a/b")).unwrap();
        assert_eq!(holder.inner_path(Path::new("/a/b")), Path::new("/x/b"));
    }
}
