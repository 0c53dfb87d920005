//! Has a root process's other work done by a child with only the caller's rights.
//!
//! The child is this program, run afresh, so its memory never held the signing key. Its stdout is a
//! socket, on which it gets one request and gives one answer, each JSON after its length. It shares stdin and
//! stderr. The child of a [`Session`] answers further questions, and has a file for stdin.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read as _, Write as _};
use std::os::fd::{AsFd as _, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt as _;
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, ensure};
use deed_recorder::Caller;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl::{set_name, set_pdeathsig};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

/// Work that needs no privilege.
pub(crate) struct Job {
    /// The child's whole command line.
    pub(crate) marker: &'static str,
    pub(crate) work: fn(Value) -> Result<Value>,
}

/// How long the child of a session may take over one answer.
const PATIENCE: Duration = Duration::from_secs(120);

/// A child that answers one question after another. Dropping it ends the child.
#[derive(Debug)]
pub(crate) struct Session {
    child: Child,
    line: Line,
}

impl Session {
    pub(crate) fn ask(&self, question: &Value) -> Result<Value> {
        self.line.send(question)?;
        self.hear(Some(PATIENCE))
    }

    /// Asks a last question, and waits however long the answer takes.
    pub(crate) fn finish(self, question: &Value) -> Result<Value> {
        // A child that has failed no longer listens, but has said why.
        let _ = self.line.send(question);
        self.hear(None)
    }

    /// Waits for the child to say that it is ready.
    pub(crate) fn ready(self) -> Result<Self> {
        self.hear(Some(PATIENCE)).map(|_| self)
    }

    fn hear(&self, patience: Option<Duration>) -> Result<Value> {
        self.line.0.set_read_timeout(patience)?;
        into_result(self.line.receive().context("the judge does not answer")?)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Job {
    /// Does the work as `caller`, and gives its answer.
    pub(crate) fn run_as(&self, caller: &Caller, request: Value) -> Result<Value> {
        let (mut child, line) = self.spawn(Command::new("/proc/self/exe"))?;
        let request = json!((caller.uid, caller.gid, &caller.groups, request));
        let answer = line.send(&request).and_then(|()| line.receive());
        let status = child.wait()?;
        ensure!(status.success(), "`{}` ended with {status}", self.marker);
        into_result(answer?)
    }

    /// Starts the work as `caller`.
    pub(crate) fn start_as(&self, caller: &Caller, request: Value, stdin: File) -> Result<Session> {
        let mut command = Command::new("/proc/self/exe");
        // In a group of its own, it does not get the Ctrl-C that is meant for the command.
        command.stdin(stdin).process_group(0);
        let (child, line) = self.spawn(command)?;
        let session = Session { child, line };
        let request = json!((caller.uid, caller.gid, &caller.groups, request));
        session.line.send(&request)?;
        Ok(session)
    }

    fn spawn(&self, mut command: Command) -> Result<(Child, Line)> {
        let (ours, theirs) = UnixStream::pair()?;
        let child = command
            .arg0(self.marker)
            .stdout(OwnedFd::from(theirs))
            .spawn()
            .context("cannot start a process with the caller's rights")?;
        Ok((child, Line(ours)))
    }

    /// Does the work and never returns, if this process was started for it.
    pub(crate) fn serve_if_asked(&self) {
        if std::env::args_os().eq([self.marker]) {
            std::process::exit(i32::from(self.serve().is_err()));
        }
    }

    fn serve(&self) -> Result<()> {
        let parent = Line::to_parent()?;
        let (uid, gid, groups, request) = serde_json::from_value(parent.receive()?)?;
        let work = || {
            let caller = Caller::new(uid, gid, groups, BTreeMap::new());
            caller.give_up_root()?;
            // After the change of user, which resets it.
            set_pdeathsig(Signal::SIGKILL)?;
            set_name(c"deed-judge")?;
            crate::logger::install(false);
            (self.work)(request)
        };
        let answer = work().map_err(|error| format!("{error:#}"));
        parent.send(&json!(answer))
    }
}

/// One end of the socket.
#[derive(Debug)]
pub(crate) struct Line(UnixStream);

impl Line {
    pub(crate) fn to_parent() -> Result<Self> {
        Ok(Self(io::stdout().as_fd().try_clone_to_owned()?.into()))
    }

    /// Gives [`Session::ask`] its answer.
    pub(crate) fn answer(&self, answer: Value) -> Result<()> {
        self.send(&json!(Ok::<_, String>(answer)))
    }

    pub(crate) fn receive(&self) -> Result<Value> {
        let mut length = [0; 8];
        (&self.0).read_exact(&mut length)?;
        let mut message = Vec::new();
        let mut rest = (&self.0).take(u64::from_le_bytes(length));
        rest.read_to_end(&mut message)?;
        Ok(serde_json::from_slice(&message)?)
    }

    /// Whether a message or the other end's closing comes within `time`.
    pub(crate) fn wait(&self, time: Duration) -> io::Result<bool> {
        let mut line = [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)];
        let time = PollTimeout::try_from(time).map_err(io::Error::other)?;
        Ok(poll(&mut line, time)? > 0)
    }

    fn send(&self, message: &Value) -> Result<()> {
        let message = serde_json::to_vec(message)?;
        let length = (message.len() as u64).to_le_bytes();
        Ok((&self.0).write_all(&[&length[..], &message].concat())?)
    }
}

fn into_result(answer: Value) -> Result<Value> {
    let answer: Result<Value, String> = serde_json::from_value(answer)?;
    answer.map_err(|why| anyhow!(why))
}
