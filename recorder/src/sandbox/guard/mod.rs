//! Refuses the calls that would make, replace or remove a guarded name. It is a thread of init.
//!
//! A mount covers a guarded path that exists. But nothing can be mounted where there is no file, the
//! host takes a mount away when it replaces the file, and a nested namespace that has dropped a mount
//! can rename the mount point. So a seccomp filter has each call that changes a name wait for this thread.
//!
//! A second thread of the command can change a call's arguments after they were read here. The recorder
//! sees the outcome among the kernel's events, and ends the run (`crate::guard`).

pub(super) mod calls;
mod lookup;
mod names;

use std::collections::HashSet;
use std::io;
use std::os::fd::{AsFd as _, OwnedFd};
use std::os::unix::ffi::OsStrExt as _;

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, InotifyEvent};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

use super::error::{Context, Result};
use super::files::{Covers, Masks};
use super::guarded::Guarded;
use super::sys;
use calls::CALLS;
use lookup::Thread;
use names::Names;

struct Guard {
    /// The filter's end, where the waiting calls arrive.
    listener: OwnedFd,
    /// Tells of new names in the folders on the way to the guarded paths.
    changes: Inotify,
    names: Names,
    covers: Covers,
}

/// Starts the thread. `devices` are those of the sandbox's mounts.
pub(super) fn start(listener: OwnedFd, covers: Covers, devices: HashSet<u64>) -> Result<()> {
    let changes = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK);
    let mut guard = Guard {
        listener,
        changes: changes.to("watch the guarded paths (see fs.inotify.max_user_instances)")?,
        names: Names::new(&covers.guarded, devices),
        covers,
    };
    guard.cover_again().to("watch the guarded paths")?;
    sys::wake_in_step(&guard.listener);
    let serve = move || {
        // The command must not run on unguarded.
        if guard.serve().is_err() {
            let _ = kill(Pid::from_raw(-1), Signal::SIGKILL);
        }
    };
    let thread = std::thread::Builder::new().spawn(serve);
    thread.map(drop).to("start the guard")
}

impl Guard {
    /// Returns when no process of the command is left.
    fn serve(&mut self) -> io::Result<()> {
        loop {
            let mut fds = [self.listener.as_fd(), self.changes.as_fd()]
                .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            retry_on_intr(|| poll(&mut fds, None))?;
            let [calls, changes] = fds.map(|fd| fd.revents());
            // First, so that no call goes on while a file that the host has put there lies bare.
            if !changes.is_empty() && self.has_new_name() {
                self.cover_again()?;
            }
            if calls.contains(PollFlags::IN) {
                self.answer();
            } else if !calls.is_empty() {
                return Ok(());
            }
        }
    }

    fn has_new_name(&self) -> bool {
        // An event with no name says that some were lost.
        let matters = |event: &InotifyEvent| {
            let name = event.name.as_ref();
            let stand_in = self
                .covers
                .stand_in
                .as_ref()
                .and_then(|it| it.path.file_name());
            name.is_none_or(|name| {
                self.names.has(name.as_bytes()) || stand_in == Some(name.as_os_str())
            })
        };
        let batches = std::iter::from_fn(|| self.changes.read_events().ok());
        batches.flatten().filter(matters).count() > 0
    }

    /// Watches the nearest folder above each path, and covers what has appeared.
    fn cover_again(&mut self) -> io::Result<()> {
        let news = AddWatchFlags::IN_CREATE | AddWatchFlags::IN_MOVED_TO;
        for Guarded { path, cover, .. } in self.covers.guarded.iter().chain(&self.covers.stand_in) {
            for folder in path.ancestors().skip(1).filter(|it| it.is_dir()).take(2) {
                if self.changes.add_watch(folder, news) == Err(nix::Error::ENOSPC) {
                    return Err(io::Error::other("fs.inotify.max_user_watches is used up"));
                }
            }
            // A path that the host has since made lead through a link is guarded by its name alone.
            if Masks::is_bare(path, cover).unwrap_or(false) {
                match self.covers.masks.cover(path, cover) {
                    Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Both steps fail only if the thread has been killed meanwhile.
    fn answer(&self) {
        let Ok(call) = sys::receive_call(&self.listener) else {
            return;
        };
        let thread = Thread(Pid::from_raw(call.pid.cast_signed()));
        let shape = CALLS.iter().find(|it| it.0 == i64::from(call.data.nr));
        let operands = shape.and_then(|it| thread.operands(it.1, call.data.args));
        let errno = operands.map_or(Some(libc::EFAULT), |all| {
            all.iter().find_map(|it| self.names.refusal(&thread, it))
        });
        let _ = sys::answer_call(&self.listener, call.id, errno);
    }
}
