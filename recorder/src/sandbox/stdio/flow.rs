//! Copies bytes from one descriptor to another without ever waiting for either.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, OFlags, fcntl_getfl, fcntl_setfl, fstat, makedev};
use rustix::io::{Errno, read, write};
use rustix::net::{RecvFlags, SendFlags, recv, send};
use rustix::termios::isatty;

use crate::sandbox::error::{Context, Result};
use crate::sandbox::sys;

const BUFFER: usize = 64 << 10;

/// A descriptor on which no call waits for another process.
#[derive(Debug)]
pub(super) struct End {
    fd: OwnedFd,
    kind: Kind,
}

#[derive(Debug, PartialEq)]
enum Kind {
    NonBlocking,
    Socket,
    /// Asked with `poll` first, as it may block.
    Other,
}

impl End {
    /// For a descriptor that nobody else uses.
    pub(super) fn own(fd: OwnedFd) -> Result<Self> {
        let flags = fcntl_getfl(&fd).to("examine a descriptor")?;
        fcntl_setfl(&fd, flags | OFlags::NONBLOCK).to("set O_NONBLOCK")?;
        let kind = Kind::NonBlocking;
        Ok(Self { fd, kind })
    }

    /// For one of the caller's, whose flags other processes share and so must not change.
    pub(super) fn shared(fd: BorrowedFd, access: OFlags) -> Result<Self> {
        let stat = fstat(fd).to("examine a standard descriptor")?;
        let file_type = FileType::from_raw_mode(stat.st_mode);
        // Reopening a pty's master would make a new pty.
        let is_terminal = isatty(fd) && stat.st_rdev != makedev(5, 2);
        if (file_type == FileType::Fifo || is_terminal)
            && let Ok(fd) = sys::reopen(fd, access | OFlags::NONBLOCK)
        {
            let kind = Kind::NonBlocking;
            return Ok(Self { fd, kind });
        }
        Ok(Self {
            fd: fd.try_clone_to_owned().to("copy a standard descriptor")?,
            kind: match file_type {
                FileType::Socket => Kind::Socket,
                _ => Kind::Other,
            },
        })
    }

    fn state(&self, wanted: PollFlags) -> PollFlags {
        let mut fds = [PollFd::new(&self.fd, wanted)];
        let _ = poll(&mut fds, Some(&Timespec::default()));
        fds[0].revents()
    }

    pub(super) fn read(&self, buffer: &mut [u8]) -> rustix::io::Result<usize> {
        match self.kind {
            Kind::Socket => recv(&self.fd, buffer, RecvFlags::DONTWAIT).map(|(length, _)| length),
            Kind::Other if self.state(PollFlags::IN).is_empty() => Err(Errno::AGAIN),
            _ => read(&self.fd, buffer),
        }
    }

    fn write(&self, bytes: &[u8]) -> rustix::io::Result<usize> {
        match self.kind {
            Kind::Socket => send(&self.fd, bytes, SendFlags::DONTWAIT | SendFlags::NOSIGNAL),
            _ => write(&self.fd, bytes),
        }
    }
}

impl AsFd for End {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

/// A one-way copy. When either side ends, both are closed, so that the other's user finds out.
#[derive(Debug)]
pub(super) struct Flow {
    ends: Option<(End, End)>,
    buffer: Box<[u8]>,
    /// The part of the buffer that is read and not yet written.
    held: std::ops::Range<usize>,
    last_moved: Instant,
}

impl Flow {
    pub(super) fn new(from: End, to: End) -> Self {
        Self {
            ends: Some((from, to)),
            buffer: vec![0; BUFFER].into(),
            held: 0..0,
            last_moved: Instant::now(),
        }
    }

    pub(super) fn is_over(&self) -> bool {
        self.ends.is_none()
    }

    pub(super) fn held(&self) -> usize {
        self.held.len()
    }

    pub(super) fn watch<'a>(&'a self, fds: &mut Vec<PollFd<'a>>) {
        fds.extend(self.ends.iter().map(|(from, to)| match self.held() {
            0 => PollFd::new(&from.fd, PollFlags::IN),
            _ => PollFd::new(&to.fd, PollFlags::OUT),
        }));
        // A pipe or terminal whose reader has left is in error, which is told unasked.
        let pipes = self.ends.iter().filter(|it| it.1.kind == Kind::NonBlocking);
        fds.extend(pipes.map(|(_, to)| PollFd::new(&to.fd, PollFlags::empty())));
    }

    /// Moves at most one buffer, shows `seen` what it read, and says whether there may be more to do now.
    pub(super) fn pump(&mut self, seen: &mut dyn FnMut(&[u8])) -> bool {
        let Some((from, to)) = &self.ends else {
            return false;
        };
        if self.held.is_empty() {
            match from.read(&mut self.buffer) {
                Err(Errno::AGAIN | Errno::INTR) => {
                    // So that the command's next write is the one to fail.
                    if to.state(PollFlags::empty()).contains(PollFlags::ERR) {
                        self.abandon(seen);
                    }
                    return false;
                }
                Ok(0) | Err(_) => {
                    self.ends = None;
                    return false;
                }
                Ok(length) => self.held = 0..length,
            }
            seen(&self.buffer[self.held.clone()]);
            self.last_moved = Instant::now();
        }
        match to.write(&self.buffer[self.held.clone()]) {
            Ok(length) => {
                self.held.start += length;
                self.last_moved = Instant::now();
                return true;
            }
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(error) => {
                if !matches!(error, Errno::PIPE | Errno::IO | Errno::CONNRESET) {
                    log::warn!("cannot pass on the command's output: {error}");
                }
                self.abandon(seen);
            }
        }
        false
    }

    /// Pumps, given that nothing more will be written to the source.
    pub(super) fn drain(&mut self, seen: &mut dyn FnMut(&[u8]), patience: Option<Duration>) {
        while self.pump(seen) {}
        let stuck = patience.is_some_and(|patience| self.last_moved.elapsed() > patience);
        if self.held.is_empty() || stuck {
            self.abandon(seen);
        }
    }

    /// Closes both ends. What the source still holds was written all the same, so `seen` is shown it.
    fn abandon(&mut self, seen: &mut dyn FnMut(&[u8])) {
        let Some((from, _)) = self.ends.take() else {
            return;
        };
        self.held = 0..0;
        // Bounded, as the writer may still be running; a pipe holds at most 1 MiB by default.
        for _ in 0..16 {
            match from.read(&mut self.buffer) {
                Ok(length @ 1..) => seen(&self.buffer[..length]),
                _ => break,
            }
        }
    }
}
