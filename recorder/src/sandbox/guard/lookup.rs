//! Reads a waiting thread's arguments, and follows a path as the kernel would for that thread.

use std::io::IoSliceMut;
use std::os::fd::OwnedFd;

use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;
use rustix::fs::{
    AtFlags, FileType, Mode, OFlags, PROC_SUPER_MAGIC, Stat, fstat, fstatfs, open, openat,
    readlinkat, statat,
};

use super::calls::{Act, Name, Shape};

/// The kernel follows no more links than this in one path.
const MOST_LINKS: u32 = 40;
/// Memory is mapped in pieces of at least this size, and a path is shorter.
const PAGE: usize = 4096;
const FOLDER: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

/// A thread of the sandbox that waits in a system call.
pub(super) struct Thread(pub(super) Pid);

/// One path that a call names.
pub(super) struct Operand {
    pub(super) act: Act,
    pub(super) path: Vec<u8>,
    /// The descriptor that a relative path starts at, or `AT_FDCWD`.
    start: i32,
    /// Whether that also stands in for the root, as `RESOLVE_IN_ROOT` asks.
    is_root: bool,
}

/// The last step of a path.
pub(super) struct Entry {
    pub(super) folder: OwnedFd,
    pub(super) name: Vec<u8>,
    /// What has that name, if anything.
    pub(super) found: Option<Stat>,
}

impl Thread {
    /// The paths that the call names. `None` if its memory cannot be read.
    pub(super) fn operands(&self, shape: Shape, arguments: [u64; 6]) -> Option<Vec<Operand>> {
        let operand = |(start, path): Name, act| {
            Some(Operand {
                act,
                path: self.string(arguments[path] as usize)?,
                start: start.map_or(libc::AT_FDCWD, |it| arguments[it] as i32),
                is_root: false,
            })
        };
        Some(match shape {
            Shape::Open(name) => vec![operand(name, Act::Open(arguments[name.1 + 1] as i32))?],
            Shape::One(name, kind) => vec![operand(name, kind.into())?],
            Shape::Rename(from, to) => {
                vec![operand(from, Act::RenameFrom)?, operand(to, Act::RenameTo)?]
            }
            Shape::OpenHow => {
                let how = self.bytes(arguments[2] as usize, 24)?;
                let [flags, _mode, resolve]: [u64; 3] = bytemuck::pod_read_unaligned(&how);
                let mut operand = operand((Some(0), 1), Act::Open(flags as i32))?;
                operand.is_root = resolve & libc::RESOLVE_IN_ROOT != 0;
                vec![operand]
            }
            Shape::Bind => {
                let length = (arguments[2] as u32 as usize).min(size_of::<libc::sockaddr_un>());
                let address = self.bytes(arguments[1] as usize, length)?;
                let path = address.strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes());
                let path = path.and_then(|it| it.split(|&byte| byte == 0).next());
                Vec::from_iter(path.map(|path| Operand {
                    act: Act::Make,
                    path: path.into(),
                    start: libc::AT_FDCWD,
                    is_root: false,
                }))
            }
        })
    }

    /// Where the operand leads. `None` if the kernel will not get as far as its last name.
    pub(super) fn find(&self, operand: &Operand) -> Option<Entry> {
        let start = || match operand.start {
            libc::AT_FDCWD => self.own("cwd"),
            descriptor => self.own(&format!("fd/{descriptor}")),
        };
        let root = match operand.is_root {
            true => start()?,
            false => self.own("root")?,
        };
        let start = match operand.path.starts_with(b"/") {
            true => root.try_clone().ok()?,
            false => start()?,
        };
        let mut walk = Walk {
            thread: self,
            root,
            links: 0,
        };
        walk.entry(start, &operand.path, operand.act.follows())
    }

    fn own(&self, name: &str) -> Option<OwnedFd> {
        open(format!("/proc/{}/{name}", self.0), FOLDER, Mode::empty()).ok()
    }

    fn bytes(&self, base: usize, len: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; len];
        let into = &mut [IoSliceMut::new(&mut bytes)];
        let read = process_vm_readv(self.0, into, &[RemoteIoVec { base, len }]);
        (read == Ok(len)).then_some(bytes)
    }

    /// A string that is too long is cut, and the kernel will refuse it.
    fn string(&self, address: usize) -> Option<Vec<u8>> {
        let mut string = self.bytes(address, PAGE - address % PAGE)?;
        if !string.contains(&0) {
            string.extend(self.bytes(address.checked_add(string.len())?, PAGE)?);
        }
        string.truncate(memchr::memchr(0, &string).unwrap_or(PAGE));
        Some(string)
    }
}

/// Goes one name at a time, since the kernel would take `/` and `/proc/self` to mean init's.
struct Walk<'a> {
    thread: &'a Thread,
    root: OwnedFd,
    links: u32,
}

impl Walk<'_> {
    fn entry(&mut self, mut folder: OwnedFd, path: &[u8], follows: bool) -> Option<Entry> {
        let mut names = path.split(|&byte| byte == b'/').filter(|it| !it.is_empty());
        let name = names.next_back()?;
        for step in names {
            folder = self.enter(folder, step)?;
        }
        let found = statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW).ok();
        let is_link = found.is_some_and(|it| FileType::from_raw_mode(it.st_mode).is_symlink());
        if follows && is_link && !is_proc(&folder) {
            let (folder, target) = self.target(folder, name)?;
            return self.entry(folder, &target, true);
        }
        let name = name.into();
        Some(Entry {
            folder,
            name,
            found,
        })
    }

    fn enter(&mut self, folder: OwnedFd, name: &[u8]) -> Option<OwnedFd> {
        if name == b".." && identity(&fstat(&folder).ok()?) == identity(&fstat(&self.root).ok()?) {
            return Some(folder);
        }
        if let Ok(inner) = openat(&folder, name, FOLDER | OFlags::NOFOLLOW, Mode::empty()) {
            return Some(inner);
        }
        match name {
            _ if !is_proc(&folder) => {
                let (folder, target) = self.target(folder, name)?;
                let inner = self.entry(folder, &[&target[..], b"/."].concat(), false)?;
                Some(inner.folder)
            }
            b"self" | b"thread-self" => self.thread.own(""),
            // Such a link leads to an open folder, whatever its text says.
            _ => openat(&folder, name, FOLDER, Mode::empty()).ok(),
        }
    }

    /// The text of a symbolic link, and the folder that it starts at.
    fn target(&mut self, folder: OwnedFd, name: &[u8]) -> Option<(OwnedFd, Vec<u8>)> {
        self.links += 1;
        let target = readlinkat(&folder, name, Vec::new()).ok()?.into_bytes();
        let start = match target.starts_with(b"/") {
            true => self.root.try_clone().ok()?,
            false => folder,
        };
        (self.links <= MOST_LINKS).then_some((start, target))
    }
}

fn is_proc(folder: &OwnedFd) -> bool {
    fstatfs(folder).is_ok_and(|it| it.f_type == PROC_SUPER_MAGIC)
}

pub(super) fn identity(stat: &Stat) -> (u64, u64) {
    (stat.st_dev, stat.st_ino)
}
