//! Has a root process's other work done by a child with only the caller's rights.
//!
//! The child is this program, run afresh, so its memory never held the signing key. Its stdout is a
//! socket, on which it gets one request and gives one answer. It shares stdin and stderr.

use std::collections::BTreeMap;
use std::io::{self, BufReader};
use std::net::Shutdown;
use std::os::fd::{AsFd as _, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt as _;
use std::process::Command;

use anyhow::{Context as _, Result, anyhow, ensure};
use deed_recorder::Caller;
use nix::sys::prctl::{set_name, set_pdeathsig};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

/// Work that needs no privilege.
pub(crate) struct Job {
    /// The child's whole command line.
    pub(crate) marker: &'static str,
    pub(crate) work: fn(Value) -> Result<Value>,
}

impl Job {
    /// Does the work as `caller`, and gives its answer.
    pub(crate) fn run_as(&self, caller: &Caller, request: Value) -> Result<Value> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut child = Command::new("/proc/self/exe")
            .arg0(self.marker)
            .stdout(OwnedFd::from(theirs))
            .spawn()
            .context("cannot start a process with the caller's rights")?;
        let request = json!((caller.uid, caller.gid, &caller.groups, request));
        let answer = send(&ours, &request).and_then(|()| receive(&ours));
        let status = child.wait()?;
        ensure!(status.success(), "`{}` ended with {status}", self.marker);
        let answer: Result<Value, String> = serde_json::from_value(answer?)?;
        answer.map_err(|why| anyhow!(why))
    }

    /// Does the work and never returns, if this process was started for it.
    pub(crate) fn serve_if_asked(&self) {
        if std::env::args_os().eq([self.marker]) {
            std::process::exit(i32::from(self.serve().is_err()));
        }
    }

    fn serve(&self) -> Result<()> {
        let parent = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
        let (uid, gid, groups, request) = serde_json::from_value(receive(&parent)?)?;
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
        send(&parent, &json!(answer))
    }
}

fn send(mut socket: &UnixStream, message: &Value) -> Result<()> {
    io::Write::write_all(&mut socket, message.to_string().as_bytes())?;
    Ok(socket.shutdown(Shutdown::Write)?)
}

fn receive(socket: &UnixStream) -> Result<Value> {
    Ok(serde_json::from_reader(BufReader::new(socket))?)
}
