//! Joins the caller's terminal to the sandbox's, and puts the caller's back as it was.
//!
//! When the command has the terminal to itself, the caller's is raw and the sandbox's does the echoing,
//! editing and signalling. In a pipeline, another program such as a pager may be using it too. Then it
//! is left alone, and lines are passed on ready-made, until the command changes its own terminal's modes.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use deed_evidence::Stream;
use rustix::event::{PollFd, PollFlags};
use rustix::fs::{FileType, OFlags, fstat};
use rustix::io::Errno;
use rustix::process::getpgrp;
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::{
    LocalModes, OptionalActions, OutputModes, SpecialCodeIndex, Termios, isatty, tcgetattr,
    tcgetpgrp, tcgetwinsize, tcsetattr, tcsetwinsize,
};

use super::flow::{End, Flow};
use crate::sandbox::error::{Context, Result};

/// Gets each piece of the command's output as it is passed on.
pub(in crate::sandbox) type OnOutput<'a> = dyn FnMut(Stream, &[u8]) + 'a;

#[derive(Debug)]
pub(in crate::sandbox) struct Terminal {
    /// The first standard descriptor that is a terminal.
    host: BorrowedFd<'static>,
    master: OwnedFd,
    screen: Flow,
    /// Gone after a hang-up, and once the command has ended.
    keyboard: Option<End>,
    /// Typed, and not yet taken by the sandbox's terminal.
    typed: Vec<u8>,
    listening: bool,
    /// In a pipeline: the modes that the sandbox's terminal has while the command leaves them alone.
    shared: Option<LocalModes>,
    /// While the caller's terminal is raw: what to restore.
    cooked: Option<Termios>,
    stream: Stream,
}

impl Terminal {
    pub(super) fn new(master: OwnedFd) -> Result<Self> {
        let action = "set up the sandbox's terminal";
        let first =
            |fds: [BorrowedFd<'static>; 3]| fds.into_iter().find(|fd| isatty(fd)).unwrap_or(fds[0]);
        let host = first([stdin(), stdout(), stderr()]);
        let screen = first([stdout(), stderr(), stdin()]);

        let piped = fstat(stdout()).map(|stat| FileType::from_raw_mode(stat.st_mode));
        let shared = !isatty(stdin()) || matches!(piped, Ok(FileType::Fifo | FileType::Socket));
        // In the background, the modes are those of the shell's line editor: the defaults serve better.
        let model = if is_foreground(host) {
            host
        } else {
            master.as_fd()
        };
        let mut modes = tcgetattr(model).to(action)?;
        if shared {
            modes.local_modes |= LocalModes::EXTPROC;
            modes.output_modes -= OutputModes::OPOST;
        }
        tcsetattr(&master, OptionalActions::Now, &modes).to(action)?;

        let output = End::own(master.try_clone().to(action)?)?;
        let mut terminal = Self {
            host,
            master,
            screen: Flow::new(output, End::shared(screen, OFlags::WRONLY)?),
            keyboard: Some(End::shared(host, OFlags::RDONLY)?),
            typed: Vec::new(),
            listening: false,
            shared: shared.then_some(modes.local_modes),
            cooked: None,
            stream: Stream::Terminal {
                columns: 0,
                rows: 0,
            },
        };
        terminal.resize();
        Ok(terminal)
    }

    /// Takes or leaves the keyboard, as the job's place and the command's modes now require.
    pub(in crate::sandbox) fn follow(&mut self) {
        if self.keyboard.is_none() || !is_foreground(self.host) {
            return self.release();
        }
        if self.wants_keys() {
            self.make_raw();
            self.listening = true;
        } else {
            self.release();
            let by_line = |modes: Termios| modes.local_modes.contains(LocalModes::ICANON);
            self.listening = isatty(stdin()) && tcgetattr(self.host).is_ok_and(by_line);
        }
    }

    /// Whether the command has the caller's terminal to itself.
    pub(in crate::sandbox) fn is_taken_over(&self) -> bool {
        self.cooked.is_some() && self.shared.is_none()
    }

    /// After a resize or a stop, either of which may have changed the caller's terminal.
    pub(in crate::sandbox) fn refresh(&mut self) {
        self.resize();
        if let Some(cooked) = self.cooked.as_ref().filter(|_| is_foreground(self.host)) {
            let _ = tcsetattr(self.host, OptionalActions::Now, &self.raw(cooked));
        }
        self.follow();
    }

    /// Gives the caller's terminal its modes back, unless another job has it by now.
    pub(in crate::sandbox) fn release(&mut self) {
        self.listening = false;
        if let Some(cooked) = self.cooked.take().filter(|_| is_foreground(self.host)) {
            let _ = tcsetattr(self.host, OptionalActions::Now, &cooked);
        }
    }

    fn wants_keys(&self) -> bool {
        let (Some(untouched), Ok(mut modes)) = (self.shared, tcgetattr(&self.master)) else {
            return true;
        };
        let wanted = modes.local_modes | LocalModes::EXTPROC != untouched;
        // EXTPROC turns off the echoing and editing that the caller's terminal has already done.
        if modes.local_modes.contains(LocalModes::EXTPROC) == wanted {
            modes.local_modes.toggle(LocalModes::EXTPROC);
            let _ = tcsetattr(&self.master, OptionalActions::Now, &modes);
        }
        wanted
    }

    fn raw(&self, cooked: &Termios) -> Termios {
        let mut raw = cooked.clone();
        raw.make_raw();
        if self.shared.is_some() {
            raw.output_modes = cooked.output_modes;
        }
        raw
    }

    fn make_raw(&mut self) {
        if self.cooked.is_some() {
            return;
        }
        let Ok(cooked) = tcgetattr(self.host) else {
            return;
        };
        // An end of file that was typed ahead would turn into a NUL in raw mode.
        if cooked.local_modes.contains(LocalModes::ICANON) {
            while self.typed.len() < 4096 && self.read_keys() {}
        }
        let _ = tcsetattr(self.host, OptionalActions::Now, &self.raw(&cooked));
        self.cooked = Some(cooked);
        self.resize();
    }

    fn resize(&mut self) {
        if let Ok(size) = tcgetwinsize(self.host) {
            // The kernel sends SIGWINCH inside if this is a change.
            let _ = tcsetwinsize(&self.master, size);
            let (columns, rows) = (size.ws_col, size.ws_row);
            self.stream = Stream::Terminal { columns, rows };
        }
    }

    /// Whether anything had been typed.
    fn read_keys(&mut self) -> bool {
        let mut keys = [0; 4096];
        match self.keyboard.as_ref().map(|it| it.read(&mut keys)) {
            None | Some(Err(Errno::AGAIN | Errno::INTR)) => return false,
            Some(Ok(length @ 1..)) => self.typed.extend(&keys[..length]),
            Some(ended) => {
                // Either Ctrl-D, or a hang-up, after which the terminal answers no call.
                if ended.is_err() || tcgetattr(self.host).is_err() {
                    self.keyboard = None;
                }
                if let Ok(modes) = tcgetattr(&self.master) {
                    self.typed.push(modes.special_codes[SpecialCodeIndex::VEOF]);
                }
            }
        }
        true
    }

    pub(super) fn watch<'a>(&'a self, fds: &mut Vec<PollFd<'a>>) {
        self.screen.watch(fds);
        if !self.typed.is_empty() {
            fds.push(PollFd::new(&self.master, PollFlags::OUT));
        } else if let Some(keyboard) = self.keyboard.as_ref().filter(|_| self.listening) {
            fds.push(PollFd::new(keyboard, PollFlags::IN));
        }
    }

    pub(super) fn pump(&mut self, on_output: &mut OnOutput) {
        self.screen.pump(&mut |bytes| on_output(self.stream, bytes));
        if self.listening && self.typed.is_empty() {
            self.read_keys();
        }
        if self.typed.is_empty() {
            return;
        }
        match rustix::io::write(&self.master, &self.typed) {
            Ok(length) => drop(self.typed.drain(..length)),
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(_) => self.typed.clear(),
        }
    }

    pub(super) fn drain(&mut self, on_output: &mut OnOutput, patience: Option<Duration>) {
        self.keyboard = None;
        self.typed.clear();
        let stream = self.stream;
        self.screen
            .drain(&mut |bytes| on_output(stream, bytes), patience);
    }

    pub(super) fn is_drained(&self) -> bool {
        self.screen.is_over()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.release();
    }
}

/// A terminal that is not the recorder's controlling one has no jobs, and is always its to use.
fn is_foreground(terminal: BorrowedFd) -> bool {
    tcgetpgrp(terminal).map_or(true, |group| group == getpgrp())
}
