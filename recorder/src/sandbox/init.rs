//! Pid 1 of the sandbox: builds it, passes signals on and reaps.
//!
//! It is the host's root, outside the recorded cgroup and the command's user namespace, so the command
//! can neither trace nor kill it. When it ends, the kernel kills every process in the sandbox.

use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};

use nix::sys::signal::{SigSet, Signal, kill, killpg};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, tcgetpgrp};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{WaitOptions, wait};
use rustix::thread::move_into_link_name_space;

use super::channel::Channel;
use super::command::{self, Settings};
use super::error::{Context, Result, SandboxError};
use super::files::{self, Devpts, Sources, Stack};
use super::protocol::{Built, LayerPath, News, Order, Request, Target};
use super::spec::{Net, Root, SandboxSpec};
use super::stdio::{Ends, Pty};
use super::{disguise, guard, ids, signals, sys};

pub(super) fn main(
    request: &Request,
    recorder: &Channel,
    stdio: Ends,
    shifted: OwnedFd,
    image: Option<Stack>,
) -> i32 {
    let served = match build(request, recorder, stdio, shifted, image) {
        Ok(init) => init.serve(recorder),
        Err(error) => recorder.send(&Err::<Built, _>(error.to_string())),
    };
    i32::from(served.is_err())
}

struct Init {
    command: Pid,
    to_command: Channel,
    /// The sandbox's terminal, which is init's controlling one too.
    terminal: Option<OwnedFd>,
    children: SignalFd,
}

fn build(
    request: &Request,
    recorder: &Channel,
    stdio: Ends,
    shifted: OwnedFd,
    image: Option<Stack>,
) -> Result<Init> {
    let spec = &request.spec;
    leave_keeper()?;
    if spec.is_disguised {
        // A kernel may forbid a write to a process's own memory, which is no reason to fail.
        let _ = disguise::rename_init();
    }
    files::start_namespace()?;
    let devpts = Devpts::new()?;
    // A process has its parent's controlling terminal only if that was set before the fork.
    let pty = request.wiring.has_terminal().then(|| Pty::open(&devpts));
    let pty = pty.transpose()?;
    let (command, to_command) = command::spawn(request)?;
    // Only now, so that the command keeps the caller's.
    rustix::process::umask(rustix::fs::Mode::empty());

    let child_ended = SigSet::from(Signal::SIGCHLD);
    child_ended.thread_block().to("block SIGCHLD")?;
    let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
    let children = SignalFd::with_flags(&child_ended, flags).to("watch for SIGCHLD")?;

    let sources = Sources::open(spec, shifted.as_fd(), image)?;
    let id_shift = sources.id_shift();
    ids::write_maps(command, id_shift)?;
    join_namespaces(command, spec)?;
    let stdin_mount = stdio.stdin_mount(id_shift, shifted.as_fd());
    let tree = sources.assemble(spec, &devpts, stdin_mount)?;

    if let Some(pty) = &pty {
        pty.hand_to(command, spec.uid + id_shift, spec.gid + id_shift)?;
    }
    let (fds, stdin_file) = stdio.open(pty.as_ref())?;
    to_command.send(&Settings { id_shift })?;
    to_command.send_fd(File::open("/").to("open the sandbox's root")?)?;
    fds.iter().try_for_each(|fd| to_command.send_fd(fd))?;
    let ready: Result<Vec<i32>, String> = to_command.receive().map_err(|_| {
        SandboxError::Setup(
            "the command's process died while starting; is --memory too low?".into(),
        )
    })?;
    let started = ready.map_err(SandboxError::Setup)?;
    if !spec.guarded.is_empty() {
        let called: Result<(), String> = to_command.receive()?;
        called.map_err(SandboxError::Setup)?;
        let devices = tree.mounts.iter().map(|it| it.entry.device);
        let devices = devices.map(|(major, minor)| rustix::fs::makedev(major, minor));
        guard::start(to_command.receive_fd()?, tree.covers, devices.collect())?;
    }

    recorder.send(&Ok::<_, String>(Built {
        id_shift,
        mounts: tree
            .mounts
            .iter()
            .map(|it| (it.entry.clone(), it.live))
            .collect(),
        layers: tree
            .layers
            .iter()
            .map(|it| LayerPath(it.path.clone()))
            .collect(),
        left_out: tree.left_out,
        stdin_file,
        started,
    }))?;
    let mounts = tree.mounts.iter().map(|it| &it.handle);
    let layers = tree
        .layers
        .iter()
        .flat_map(|it| [&it.lower, &it.base, &it.patch, &it.upper, &it.merged]);
    let master = pty.iter().map(|pty| &pty.master);
    for fd in mounts
        .chain(layers)
        .chain(master)
        .chain(stdin_file.then_some(&fds[0]))
    {
        recorder.send_fd(fd)?;
    }
    Ok(Init {
        command,
        to_command,
        terminal: pty.map(|pty| pty.slave),
        children,
    })
}

fn leave_keeper() -> Result<()> {
    use rustix::process::{Signal as Raw, set_parent_process_death_signal, setsid};
    set_parent_process_death_signal(Some(Raw::KILL)).to("follow the keeper")?;
    setsid().to("start a session")?;
    let _ = rustix::thread::set_name(c"deed-init");
    // Init shares the terminal with the command, from the background.
    signals::set_ignored(libc::SIGTTOU, true);
    // The keeper's stderr may be the host's terminal.
    let null = File::open("/dev/null").to("open /dev/null")?;
    rustix::stdio::dup2_stdin(&null).to("close stdin")?;
    rustix::stdio::dup2_stderr(&null).to("close stderr")
}

/// A new sysfs shows its mounter's network, and /proc/1/net shows init's.
fn join_namespaces(command: Pid, spec: &SandboxSpec) -> Result<()> {
    let join = |kind| {
        let action = format!("join the sandbox's {kind} namespace");
        let namespace = File::open(format!("/proc/{command}/ns/{kind}")).to(&action)?;
        move_into_link_name_space(namespace.as_fd(), None).to(&action)
    };
    if spec.net == Net::None {
        join("net")?;
        sys::raise_loopback().to("bring up the sandbox's loopback")?;
    }
    if spec.root != Root::Host {
        join("uts")?;
        nix::unistd::sethostname(spec.hostname()).to("set the host name")?;
    }
    Ok(())
}

impl Init {
    /// Returns when the command has ended, or with an error when the recorder has.
    fn serve(&self, recorder: &Channel) -> Result<()> {
        let status = loop {
            if let Some(status) = self.reap(recorder)? {
                break status;
            }
            let mut fds = [recorder.as_fd(), self.children.as_fd()]
                .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            retry_on_intr(|| poll(&mut fds, None)).to("wait")?;
            if !fds[0].revents().is_empty() {
                self.obey(recorder.receive()?);
            }
            while let Ok(Some(_)) = self.children.read_signal() {}
        };
        let _ = kill(Pid::from_raw(-1), Signal::SIGKILL);
        while retry_on_intr(|| wait(WaitOptions::empty())).is_ok() {}
        let exec_error = self.to_command.receive().ok();
        recorder.send(&News::Ended { status, exec_error })
    }

    /// The command's status, if it is among those that have ended.
    fn reap(&self, recorder: &Channel) -> Result<Option<i32>> {
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
            if pid.as_raw_nonzero().get() != self.command.as_raw() {
                continue;
            }
            if !status.stopped() {
                return Ok(Some(status.as_raw()));
            }
            recorder.send(&News::Stopped)?;
        }
        Ok(None)
    }

    /// An order that fails was for a process that has just ended, which `reap` reports.
    fn obey(&self, order: Order) {
        let Order::Signal(signal, target) = order else {
            let _ = self.to_command.send(&Order::Start);
            return;
        };
        let signal = Signal::try_from(signal).ok();
        let foreground = self.terminal.as_ref().and_then(|it| tcgetpgrp(it).ok());
        let _ = match (target, foreground) {
            (Target::Command, _) => kill(self.command, signal),
            (Target::Everyone, _) => kill(Pid::from_raw(-1), signal),
            (Target::Foreground, Some(group)) => killpg(group, signal),
            // Without a terminal the command starts in init's group, unless it has left it since.
            (Target::Foreground, None) => {
                killpg(self.command, signal).or_else(|_| kill(Pid::from_raw(0), signal))
            }
        };
    }
}
