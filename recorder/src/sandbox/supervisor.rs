//! The recorder's loop while the command runs: output, input, signals and the timeout. It never blocks
//! on any one of them.

use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::cgroup::Cgroup;
use super::channel::Channel;
use super::error::{Context, Result};
use super::outcome::Outcome;
use super::protocol::{News, Order, Target};
use super::signals::{Catcher, Caught};
use super::stdio::{OnOutput, Relay, Terminal};

/// The time between TERM and KILL, and that which a stuck reader gets once the run was told to end.
const GRACE: Duration = Duration::from_secs(2);

/// How often to look at what sends no wake-up: a stuck reader, and a terminal that is not the command's alone.
const TICK: Duration = Duration::from_millis(50);
/// The same for a terminal that is. The job loses it only by being stopped, or by the will of another program.
const SLOW_TICK: Duration = Duration::from_secs(1);

pub(super) struct Supervisor<'a> {
    init: &'a Channel,
    cgroup: &'a Cgroup,
    catcher: &'a Catcher,
    relay: Relay,
    deadline: Option<Instant>,
    timed_out: bool,
    /// Whether a timeout or a signal asked for the end, so that a stuck reader may be given up on.
    hurried: bool,
    ended: Option<(ExitStatus, Option<String>)>,
}

impl<'a> Supervisor<'a> {
    pub(super) fn new(
        init: &'a Channel,
        cgroup: &'a Cgroup,
        catcher: &'a Catcher,
        relay: Relay,
        timeout: Option<Duration>,
    ) -> Self {
        Self {
            init,
            cgroup,
            catcher,
            relay,
            deadline: timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
            timed_out: false,
            hurried: false,
            ended: None,
        }
    }

    pub(super) fn run(mut self, on_output: &mut OnOutput) -> Result<Outcome> {
        self.on_terminal(Terminal::follow);
        self.order(&Order::Start);
        loop {
            if self.ended.is_some() {
                let hurried = self.hurried || self.cgroup.stopper().was_used();
                self.relay.drain(on_output, hurried.then_some(GRACE));
            }
            if let Some((status, exec_error)) = self.ended.take_if(|_| self.relay.is_drained()) {
                return Ok(Outcome {
                    status,
                    exec_error,
                    timed_out: self.timed_out,
                    out_of_memory: self.cgroup.out_of_memory(),
                    out_of_pids: self.cgroup.out_of_pids(),
                });
            }
            self.step(on_output)?;
        }
    }

    fn step(&mut self, on_output: &mut OnOutput) -> Result<()> {
        let running = self.ended.is_none();
        let patience = self.patience().and_then(|it| Timespec::try_from(it).ok());
        let mut fds = vec![PollFd::new(self.catcher, PollFlags::IN)];
        fds.extend(running.then(|| PollFd::from_borrowed_fd(self.init.as_fd(), PollFlags::IN)));
        self.relay.watch(&mut fds);
        match poll(&mut fds, patience.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error).to("wait for the command"),
        }
        let signalled = !fds[0].revents().is_empty();
        let has_news = running && !fds[1].revents().is_empty();

        if signalled {
            while let Some(caught) = self.catcher.take() {
                self.pass_on(&caught);
            }
        }
        self.on_terminal(Terminal::follow);
        self.relay.pump(on_output);
        if has_news {
            self.hear_news();
        }
        self.keep_time();
        Ok(())
    }

    /// How long it may sleep if nothing wakes it.
    fn patience(&mut self) -> Option<Duration> {
        let tick = match self.relay.terminal() {
            _ if self.ended.is_some() => return Some(TICK),
            Some(terminal) if terminal.is_taken_over() => Some(SLOW_TICK),
            terminal => terminal.map(|_| TICK),
        };
        let left = |deadline: Instant| deadline.saturating_duration_since(Instant::now());
        tick.into_iter().chain(self.deadline.map(left)).min()
    }

    fn hear_news(&mut self) {
        let job_control = self.relay.terminal().is_some() && !self.timed_out;
        match self.init.receive() {
            Ok(News::Stopped) if job_control => {
                self.suspend(true);
                self.signal(Signal::SIGCONT, Target::Foreground);
            }
            Ok(News::Stopped) => {}
            Ok(News::Ended { status, exec_error }) => {
                self.ended = Some((ExitStatus::from_raw(status), exec_error));
            }
            // Init was killed, and the kernel kills its namespace with it.
            Err(_) => {
                self.cgroup.stopper().stop();
                self.cgroup.wait_until_empty();
                self.ended = Some((ExitStatus::from_raw(libc::SIGKILL), None));
            }
        }
    }

    fn pass_on(&mut self, caught: &Caught) {
        match caught.signal {
            Signal::SIGWINCH | Signal::SIGCONT => self.on_terminal(Terminal::refresh),
            // The command may want to tidy its screen first; the recorder stops when it has.
            Signal::SIGTSTP if self.relay.terminal().is_some() && self.ended.is_none() => {
                self.signal(Signal::SIGTSTP, Target::Foreground);
            }
            Signal::SIGTSTP => self.suspend(false),
            signal => {
                self.hurried |= !matches!(signal, Signal::SIGUSR1 | Signal::SIGUSR2);
                let target = match caught.from_terminal {
                    true => Target::Foreground,
                    false => Target::Command,
                };
                self.signal(signal, target);
            }
        }
    }

    fn suspend(&mut self, whole_job: bool) {
        let freezer = self.cgroup.freezer();
        let _ = freezer.set_suspended(true);
        self.on_terminal(Terminal::release);
        self.catcher.suspend(whole_job);
        self.on_terminal(Terminal::refresh);
        let _ = freezer.set_suspended(false);
    }

    fn keep_time(&mut self) {
        let now = Instant::now();
        if self.ended.is_some() || self.deadline.take_if(|it| now >= *it).is_none() {
            return;
        }
        if self.timed_out {
            return self.cgroup.stopper().stop();
        }
        (self.timed_out, self.hurried) = (true, true);
        self.deadline = Some(now + GRACE);
        self.signal(Signal::SIGTERM, Target::Everyone);
        self.signal(Signal::SIGCONT, Target::Everyone);
    }

    fn on_terminal(&mut self, act: fn(&mut Terminal)) {
        self.relay.terminal().into_iter().for_each(act);
    }

    fn signal(&self, signal: Signal, target: Target) {
        self.order(&Order::Signal(signal as i32, target));
    }

    fn order(&self, order: &Order) {
        // Fails only if init has ended, which `hear_news` finds out.
        let _ = self.init.send(order);
    }
}
