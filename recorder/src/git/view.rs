//! Read-only views of the host's files and of the sandbox's, with the caller's rights.
//!
//! Both lie in a mount namespace of their own, in which every mount is read-only. So neither deed
//! nor git can write to a repository, whatever it holds.

use std::fs::File;
use std::io::{self, Write as _};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use nix::sched::{CloneFlags, setns, unshare};
use rustix::fs::{AtFlags, CWD, Mode, OFlags, chmodat, fchmod, mkdirat, openat, symlinkat};
use rustix::mount::{
    MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_change,
    move_mount, open_tree,
};
use rustix::process::{Gid, Uid, chroot, fchdir};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};

use crate::sandbox::Sandbox;
use crate::{Caller, pass_on_panic};

/// Covered by a tmpfs for deed's own files. No workspace lies below it.
const SCRATCH: &str = "/sys";
/// Where the sandbox's root is mounted.
const SANDBOX: &str = "/sys/sandbox";

/// Whose files a view shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Side {
    /// What lasts after the run.
    Host,
    /// What the command saw, with the changes that are thrown away.
    Sandbox,
}

pub(super) struct Namespace {
    /// Keeps the mounts in place, also after the sandbox has ended.
    _handle: File,
    pub(super) root: File,
    /// The only writable way to [`SCRATCH`].
    scratch: OwnedFd,
    scratch_names: AtomicU64,
    pub(super) caller: Caller,
    id_shift: u32,
    /// The host's git, if it has one.
    pub(super) git: Option<PathBuf>,
}

impl Namespace {
    /// Without a sandbox, it shows only the host's side.
    pub(super) fn new(
        sandbox: Option<&Sandbox>,
        caller: &Caller,
        git: Option<PathBuf>,
    ) -> io::Result<Self> {
        let clone = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
        // A tree can be cloned only from inside its own namespace, which is that of its init.
        let tree_of = |sandbox: &Sandbox| {
            let top = &sandbox.mounts()[0].handle;
            let flags = OFlags::RDONLY | OFlags::CLOEXEC;
            let theirs = openat(top, "proc/1/ns/mnt", flags, Mode::empty())?;
            setns(theirs, CloneFlags::CLONE_NEWNS)?;
            let whole = OpenTreeFlags::AT_RECURSIVE | OpenTreeFlags::AT_EMPTY_PATH;
            Ok(open_tree(top, "", clone | whole)?)
        };
        let tree = sandbox.map(|it| on_thread(|| tree_of(it))).transpose()?;
        on_thread(|| {
            unshare(CloneFlags::CLONE_NEWNS)?;
            let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
            mount_change("/", private)?;
            mount("deed", SCRATCH, "tmpfs", MountFlags::NOEXEC, c"mode=755")?;
            let scratch = open_tree(CWD, SCRATCH, clone)?;
            std::fs::create_dir(SANDBOX)?;
            let by_handle = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH;
            if let Some(tree) = &tree {
                move_mount(tree, "", CWD, SANDBOX, by_handle)?;
            }
            make_read_only()?;
            Ok(Self {
                _handle: File::open("/proc/thread-self/ns/mnt")?,
                root: File::open("/")?,
                scratch,
                scratch_names: 0.into(),
                caller: caller.clone(),
                id_shift: sandbox.map_or(0, Sandbox::id_shift),
                git,
            })
        })
    }

    /// Makes a folder that git can read. Entries are made in order; each is named relative to it.
    pub(super) fn scratch_folder(&self, entries: &[(&str, Entry<'_>)]) -> io::Result<PathBuf> {
        let folder = PathBuf::from(self.scratch_names.fetch_add(1, Relaxed).to_string());
        let open = Mode::from_raw_mode(0o755);
        for (name, entry) in [("", Entry::Folder)].iter().chain(entries) {
            let path = folder.join(name);
            match entry {
                Entry::Folder => {
                    mkdirat(&self.scratch, &path, open)?;
                    chmodat(&self.scratch, &path, open, AtFlags::empty())?;
                }
                Entry::Link(target) => symlinkat(target, &self.scratch, &path)?,
                Entry::File(bytes) => {
                    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                    let file = openat(&self.scratch, &path, flags, open)?;
                    fchmod(&file, open)?;
                    File::from(file).write_all(bytes)?;
                }
            }
        }
        Ok(Path::new(SCRATCH).join(folder))
    }
}

/// Something in a scratch folder.
pub(super) enum Entry<'a> {
    Folder,
    File(&'a [u8]),
    Link(PathBuf),
}

#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub(super) namespace: &'a Namespace,
    pub(super) side: Side,
    /// When all work in this view must have ended.
    pub(super) deadline: Instant,
}

impl View<'_> {
    pub(super) fn on(self, side: Side) -> Self {
        Self { side, ..self }
    }

    /// Does `work` on a thread whose root is this view's, and whose rights are the caller's.
    pub(super) fn look<T: Send>(&self, work: impl FnOnce() -> T + Send) -> io::Result<T> {
        self.check_time()?;
        on_thread(|| {
            fchdir(self.namespace.root.as_fd())?;
            if self.side == Side::Sandbox {
                std::env::set_current_dir(&SANDBOX[1..])?;
            }
            chroot(".")?;
            let (uid, gid, groups) = self.ids();
            set_thread_groups(&groups)?;
            // Only the effective ids: with the real ones, the caller could signal this thread.
            set_thread_res_gid(None, gid, None)?;
            set_thread_res_uid(None, uid, None)?;
            Ok(work())
        })
    }

    pub(super) fn check_time(&self) -> io::Result<()> {
        match Instant::now() < self.deadline {
            true => Ok(()),
            false => Err(io::Error::new(io::ErrorKind::TimedOut, "it took too long")),
        }
    }

    /// The name of `path` for git, which runs in the host's root so that it is the host's own.
    pub(super) fn name_for_git(&self, path: &Path) -> PathBuf {
        match self.side {
            Side::Host => path.into(),
            Side::Sandbox => Path::new(SANDBOX).join(path.strip_prefix("/").unwrap_or(path)),
        }
    }

    /// The caller's user, group and further groups, as this view's mounts number them.
    pub(super) fn ids(&self) -> (Uid, Gid, Vec<Gid>) {
        let caller = &self.namespace.caller;
        let shift = match self.side {
            Side::Sandbox if caller.uid != 0 => self.namespace.id_shift,
            _ => 0,
        };
        let group = |gid: &u32| Gid::from_raw(gid + shift);
        let groups = caller.groups.iter().map(group).collect();
        (
            Uid::from_raw(caller.uid + shift),
            group(&caller.gid),
            groups,
        )
    }
}

/// Does `work` on a thread that has a root and a working folder of its own.
fn on_thread<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    let apart = || {
        unshare(CloneFlags::CLONE_FS)?;
        work()
    };
    std::thread::scope(|scope| scope.spawn(apart).join()).unwrap_or_else(pass_on_panic)
}

/// Makes every mount of this thread's namespace read-only.
fn make_read_only() -> io::Result<()> {
    let attributes = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    // SAFETY: the path and the struct outlive the call, which only reads them.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            c"/".as_ptr(),
            libc::AT_RECURSIVE,
            &raw const attributes,
            size_of_val(&attributes),
        )
    };
    nix::errno::Errno::result(result)?;
    Ok(())
}
