//! The command's stdin, stdout and stderr: which kind each is, and the recorder's side of them.

mod ends;
mod flow;
mod terminal;

use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::Duration;

use deed_evidence::Stream;
use rustix::event::PollFd;
use rustix::fs::{
    FileType, Mode, OFlags, SeekFrom, fchmod, fcntl_getfl, fstat, fstatfs, seek, tell,
};
use rustix::mount::{OpenTreeFlags, open_tree};
use rustix::net::{AddressFamily, SocketType, sockopt};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::isatty;

use super::channel::Channel;
use super::error::{Context, Result};
use super::files::device_name;
use super::sys::reopen;
use ends::Wire;
pub(super) use ends::{Ends, Pty, Wiring};
use flow::{End, Flow};
pub(super) use terminal::OnOutput;
pub(super) use terminal::Terminal;

const PIPEFS_MAGIC: i64 = 0x5049_5045;

/// Carries bytes between the recorder's standard descriptors and the command's.
#[derive(Debug, Default)]
pub(super) struct Relay {
    outputs: Vec<(Stream, Flow)>,
    /// Stdin, where it can be given to the command in no other way.
    input: Option<Flow>,
    /// The reading end of `input`'s pipe, to count what the command left unread.
    unread: Option<OwnedFd>,
    /// The command's own opening of the file on stdin.
    stdin_file: Option<OwnedFd>,
    wants_terminal: bool,
    terminal: Option<Terminal>,
}

impl Relay {
    /// The relay, and what init needs to make the command's descriptors.
    pub(super) fn new() -> Result<(Self, Wiring, Vec<OwnedFd>)> {
        let mut relay = Self::default();
        let mut fds = Vec::new();
        let input = relay.wire_input(&mut fds)?;
        let output = relay.wire_output(stdout(), Stream::Stdout, &mut fds)?;
        let errors = if output == Wire::Passed && is_same_file(stdout(), stderr()) {
            // Two pipes would lose the order between them.
            Wire::Stdout
        } else {
            relay.wire_output(stderr(), Stream::Stderr, &mut fds)?
        };
        let wiring = Wiring([input, output, errors]);
        relay.wants_terminal = wiring.has_terminal();
        Ok((relay, wiring, fds))
    }

    fn wire_output(
        &mut self,
        to: BorrowedFd,
        stream: Stream,
        fds: &mut Vec<OwnedFd>,
    ) -> Result<Wire> {
        if isatty(to) {
            return Ok(Wire::Terminal);
        }
        let (reader, writer) = reopenable_pipe()?;
        let flow = Flow::new(End::own(reader)?, End::shared(to, OFlags::WRONLY)?);
        self.outputs.push((stream, flow));
        fds.push(writer);
        Ok(Wire::Passed)
    }

    /// A descriptor of the host's goes in only if it leads nowhere else: through /proc/self/fd a file
    /// can be reopened for writing, and a folder is a way out.
    fn wire_input(&mut self, fds: &mut Vec<OwnedFd>) -> Result<Wire> {
        if isatty(stdin()) {
            return Ok(Wire::Terminal);
        }
        let stat = fstat(stdin()).to("examine stdin")?;
        let flags = fcntl_getfl(stdin()).to("examine stdin")?;
        let readable = !flags.intersects(OFlags::WRONLY | OFlags::PATH);
        let as_it_is = match FileType::from_raw_mode(stat.st_mode) {
            kind if kind == FileType::Directory || !readable => {
                return Ok(Wire::Device("null".into()));
            }
            FileType::CharacterDevice => match device_name(stat.st_rdev) {
                Some(name) => return Ok(Wire::Device(name.into())),
                None => false,
            },
            FileType::Fifo if fstatfs(stdin()).is_ok_and(|fs| fs.f_type == PIPEFS_MAGIC) => {
                // Lets the command reopen it. A pipe has no name by which anyone else could.
                let _ = fchmod(stdin(), Mode::from_raw_mode(stat.st_mode | 0o444));
                true
            }
            // Any other socket could be connected anew, in the host's network.
            FileType::Socket => {
                sockopt::socket_domain(stdin()) == Ok(AddressFamily::UNIX)
                    && sockopt::socket_type(stdin()) == Ok(SocketType::STREAM)
                    && rustix::net::getpeername(stdin()).is_ok()
            }
            FileType::RegularFile
                if stat.st_nlink > 0 && reopen(stdin(), OFlags::RDONLY).is_ok() =>
            {
                let clone = OpenTreeFlags::OPEN_TREE_CLONE
                    | OpenTreeFlags::OPEN_TREE_CLOEXEC
                    | OpenTreeFlags::AT_EMPTY_PATH;
                if let (Ok(mount), Ok(offset)) = (open_tree(stdin(), "", clone), tell(stdin())) {
                    fds.push(mount);
                    return Ok(Wire::File { offset });
                }
                false
            }
            _ => false,
        };
        if as_it_is {
            fds.push(stdin().try_clone_to_owned().to("copy stdin")?);
            return Ok(Wire::Passed);
        }
        let (reader, writer) = reopenable_pipe()?;
        self.unread = Some(reader.try_clone().to("copy a pipe")?);
        self.input = Some(Flow::new(
            End::shared(stdin(), OFlags::RDONLY)?,
            End::own(writer)?,
        ));
        fds.push(reader);
        Ok(Wire::Passed)
    }

    /// Takes the descriptors that init made.
    pub(super) fn connect(&mut self, init: &Channel, stdin_file: bool) -> Result<()> {
        if self.wants_terminal {
            self.terminal = Some(Terminal::new(init.receive_fd()?)?);
        }
        self.stdin_file = stdin_file.then(|| init.receive_fd()).transpose()?;
        Ok(())
    }

    /// Adds what to wait for before the next [`Self::pump`].
    pub(super) fn watch<'a>(&'a self, fds: &mut Vec<PollFd<'a>>) {
        let outputs = self.outputs.iter().map(|(_, flow)| flow);
        outputs.chain(&self.input).for_each(|flow| flow.watch(fds));
        self.terminal.iter().for_each(|it| it.watch(fds));
    }

    /// Moves some of what can be moved without waiting.
    pub(super) fn pump(&mut self, on_output: &mut OnOutput) {
        for (stream, flow) in &mut self.outputs {
            flow.pump(&mut |bytes| on_output(*stream, bytes));
        }
        if let Some(input) = &mut self.input {
            input.pump(&mut |_| {});
        }
        self.terminal.iter_mut().for_each(|it| it.pump(on_output));
        // The caller's terminal has hung up. Closing the master does the same to the sandbox's.
        self.terminal.take_if(|it| it.is_drained());
    }

    /// Once every process is dead: passes on what is left. With `patience`, a reader that has taken
    /// nothing for that long gets no more.
    pub(super) fn drain(&mut self, on_output: &mut OnOutput, patience: Option<Duration>) {
        self.give_back_input();
        for (stream, flow) in &mut self.outputs {
            flow.drain(&mut |bytes| on_output(*stream, bytes), patience);
        }
        if let Some(terminal) = &mut self.terminal {
            terminal.drain(on_output, patience);
        }
    }

    pub(super) fn is_drained(&self) -> bool {
        self.outputs.iter().all(|(_, flow)| flow.is_over())
            && self.terminal.iter().all(Terminal::is_drained)
    }

    /// Leaves a file on stdin where the command left it, for whoever reads it next.
    fn give_back_input(&mut self) {
        if let Some(Ok(offset)) = self.stdin_file.take().map(tell) {
            let _ = seek(stdin(), SeekFrom::Start(offset));
        }
        if let Some((flow, pipe)) = self.input.take().zip(self.unread.take()) {
            let unread = flow.held() as u64 + rustix::io::ioctl_fionread(pipe).unwrap_or(0);
            let _ = seek(stdin(), SeekFrom::Current(-unread.cast_signed()));
        }
    }

    pub(super) fn terminal(&mut self) -> Option<&mut Terminal> {
        self.terminal.as_mut()
    }
}

/// Reopening /dev/stdout checks the pipe's mode, and the command is not its owner.
fn reopenable_pipe() -> Result<(OwnedFd, OwnedFd)> {
    let (reader, writer) = pipe_with(PipeFlags::CLOEXEC).to("make a pipe")?;
    fchmod(&reader, Mode::from_raw_mode(0o666)).to("open up a pipe")?;
    Ok((reader, writer))
}

fn is_same_file(one: BorrowedFd, other: BorrowedFd) -> bool {
    let identity = |fd| fstat(fd).map(|stat| (stat.st_dev, stat.st_ino)).ok();
    identity(one).is_some() && identity(one) == identity(other)
}
