//! Turns a filesystem and a name within it into the path that the sandbox knows the file by.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use deed_abi::Part;
use deed_evidence::{Level, Text};

use super::wire::Piece;
use crate::mounts::Mount;

const PROC_MAGIC: u32 = 0x9fa0;
const DEVPTS_MAGIC: u32 = 0x1cd1;
const SYSFS_MAGIC: u32 = 0x6265_6572;
const TMPFS_MAGIC: u32 = 0x0102_1994;
const OVERLAY_MAGIC: u32 = 0x794c_7630;

/// Enough for a file and its folder, on each side of a copy.
const LATEST: usize = 4;

/// Where a file is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Location {
    /// On one of the sandbox's mounts.
    Mounted(Level),
    /// In no tree at all, like a memfd, or handed in by the caller.
    Loose,
    /// On a filesystem that the command mounted itself, whose files are named below this.
    Nested(Text),
    /// On an overlay that the command mounted itself, which can show any file under any name.
    NestedOverlay,
    /// Its name is too long, or lies outside every mount.
    Unknown,
}

#[derive(Clone, Debug)]
pub(super) struct File {
    pub(super) path: Option<Text>,
    pub(super) location: Location,
    /// Its type and mode, where known.
    pub(super) mode: u32,
    /// Its device and inode number, where known.
    pub(super) identity: (u32, u64),
    /// Whether its descriptor's `open` made it.
    pub(super) created: bool,
    /// Whether it has lost this name.
    pub(super) deleted: bool,
}

impl File {
    pub(super) const UNKNOWN: Self = Self {
        path: None,
        location: Location::Unknown,
        mode: 0,
        identity: (0, 0),
        created: false,
        deleted: false,
    };
}

struct Entry {
    device: u32,
    /// Like `path`, it has no last slash, so the top is empty.
    root: Vec<u8>,
    path: Vec<u8>,
    level: Level,
}

/// The sandbox's mounts, the deepest root of each filesystem first.
pub(super) struct Paths {
    mounts: Vec<Entry>,
    /// The inode number of the caller's stdin, which the command gets as it is.
    stdin: Option<u64>,
    /// The latest names that were found on a mount. A file is named by each witness of each call that
    /// uses it, and so they share one path.
    latest: RefCell<VecDeque<Placed>>,
}

struct Placed {
    device: u32,
    names: Vec<u8>,
    path: Text,
    level: Level,
}

/// What follows `folder` in `path`: nothing, or a slash and more.
pub(super) fn below<'a>(path: &'a [u8], folder: &[u8]) -> Option<&'a [u8]> {
    path.strip_prefix(folder)
        .filter(|rest| rest.first().is_none_or(|byte| *byte == b'/'))
}

fn text(path: Vec<u8>) -> Text {
    if path.is_empty() {
        "/".into()
    } else {
        path.into()
    }
}

impl Paths {
    pub(super) fn new(mounts: &[Mount], levels: &[Level]) -> Self {
        let bytes = |path: &Path| {
            let bytes = path.as_os_str().as_bytes();
            bytes.strip_suffix(b"/").unwrap_or(bytes).to_vec()
        };
        let entry = |(mount, level): (&Mount, &Level)| Entry {
            device: mount.device.0 << 20 | mount.device.1,
            root: bytes(&mount.root),
            path: bytes(&mount.path),
            level: *level,
        };
        // A file on stdin that is also in the workspace is the workspace's.
        let mut mounts: Vec<_> = mounts.iter().zip(levels).map(entry).collect();
        mounts.sort_by_key(|entry| {
            (
                entry.path.starts_with(b"/dev/stdin"),
                std::cmp::Reverse(entry.root.len()),
            )
        });
        let stdin = rustix::fs::fstat(std::io::stdin())
            .ok()
            .map(|stat| stat.st_ino);
        Self {
            mounts,
            stdin,
            latest: RefCell::default(),
        }
    }

    /// The file that a [`deed_abi::Form::Name`] stands for.
    pub(super) fn file(&self, name: &Piece) -> File {
        let (path, location) = match name.string() {
            Some(names) => self.recall_or_locate(name, names),
            None => (None, Location::Unknown),
        };
        let part = name.part;
        File {
            path,
            location,
            mode: part.mode.into(),
            identity: (part.device, part.inode),
            created: part.flags & Part::CREATED != 0,
            deleted: part.flags & Part::DELETED != 0,
        }
    }

    fn recall_or_locate(&self, name: &Piece, names: &[u8]) -> (Option<Text>, Location) {
        let (mut latest, device) = (self.latest.borrow_mut(), name.part.device);
        if let Some(known) = latest
            .iter()
            .find(|it| it.device == device && it.names == names)
        {
            return (Some(known.path.clone()), Location::Mounted(known.level));
        }
        let (path, location) = self.locate(name, names);
        let path = path.map(text);
        if let (Some(path), &Location::Mounted(level)) = (path.clone(), &location) {
            latest.truncate(LATEST - 1);
            let names = names.into();
            latest.push_front(Placed {
                device,
                names,
                path,
                level,
            });
        }
        (path, location)
    }

    fn locate(&self, name: &Piece, names: &[u8]) -> (Option<Vec<u8>>, Location) {
        let mut end = names.len();
        let starts = memchr::memrchr_iter(0, names)
            .map(|zero| zero + 1)
            .chain([0]);
        let mut names =
            starts.map(|start| &names[start..std::mem::replace(&mut end, start.saturating_sub(1))]);
        let top = names.next().unwrap_or_default();
        if top != b"/" {
            return (
                Some(top.strip_prefix(b"/").unwrap_or(top).to_vec()),
                Location::Loose,
            );
        }
        let mut inner = Vec::with_capacity(name.bytes.len());
        for name in names {
            inner.push(b'/');
            inner.extend_from_slice(name);
        }
        let device = name.part.device;
        let mut mounts = self
            .mounts
            .iter()
            .filter(|mount| mount.device == device)
            .peekable();
        let known = mounts.peek().is_some();
        if let Some((mount, rest)) =
            mounts.find_map(|mount| Some((mount, below(&inner, &mount.root)?)))
        {
            return (
                Some([&mount.path, rest].concat()),
                Location::Mounted(mount.level),
            );
        }
        let magic = name.part.magic;
        let is_stream = !matches!(
            u32::from(name.part.mode) & libc::S_IFMT,
            libc::S_IFREG | libc::S_IFDIR
        );
        if is_stream && self.stdin == Some(name.part.inode) {
            return (Some(b"/dev/stdin".into()), Location::Loose);
        } else if known {
            return (None, Location::Unknown);
        }
        let own = |kind| format!("{kind}:[{}:{}]", device >> 20, device & 0xf_ffff);
        let top = match magic {
            PROC_MAGIC => "/proc".into(),
            SYSFS_MAGIC => "/sys".into(),
            DEVPTS_MAGIC => "/dev/pts".into(),
            TMPFS_MAGIC => own("tmpfs"),
            OVERLAY_MAGIC => own("overlay"),
            _ => own("fs"),
        };
        let location = if magic == OVERLAY_MAGIC {
            Location::NestedOverlay
        } else {
            Location::Nested(top.as_str().into())
        };
        (Some([top.as_bytes(), &inner].concat()), location)
    }

    /// The file that a call's argument names, starting from `start`. Links in it are not resolved.
    pub(super) fn join(&self, start: File, argument: &Piece) -> File {
        let (Some(folder), Some(argument)) = (&start.path, argument.string()) else {
            return File::UNKNOWN;
        };
        if argument.is_empty() {
            return start;
        }
        let path = deed_evidence::path::join(folder, argument);
        let mounts = self
            .mounts
            .iter()
            .filter(|mount| below(&path, &mount.path).is_some());
        let location = match (start.location, mounts.max_by_key(|mount| mount.path.len())) {
            (Location::Mounted(_), Some(mount)) => Location::Mounted(mount.level),
            (location, _) => location,
        };
        File {
            path: Some(text(path)),
            location,
            ..File::UNKNOWN
        }
    }

    /// Mounts move with a folder that holds their mount points.
    pub(super) fn renamed(&mut self, from: &[u8], to: &[u8], exchange: bool) {
        self.latest.get_mut().clear();
        for mount in &mut self.mounts {
            if let Some(rest) = below(&mount.path, from) {
                mount.path = [to, rest].concat();
            } else if let Some(rest) = below(&mount.path, to).filter(|_| exchange) {
                mount.path = [from, rest].concat();
            }
        }
    }
}
