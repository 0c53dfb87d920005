//! The process that starts init and, if the recorder dies, cleans up after it.
//!
//! It stays in the host's namespaces, where the sandbox cannot name it, and in a session of its own,
//! where signals for the recorder's job do not reach it.

use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::{Child, Stdio};

use nix::sys::wait::waitpid;

use super::channel::Channel;
use super::error::{Context, Result};
use super::inherited::Inherited;
use super::lease::Lease;
use super::protocol::{Built, Request};
use super::{container, ids, init, signals, sys};

/// The keeper's whole command line.
const MARKER: &str = "deed: sandbox";

/// Becomes the keeper and never returns, if this process was started as one.
pub(crate) fn keep_if_asked() {
    if !std::env::args_os().eq([MARKER]) {
        Inherited::get();
        return;
    }
    if let Err(error) = keep() {
        eprintln!("deed: {error}");
        std::process::exit(125);
    }
    std::process::exit(0);
}

/// The recorder's hold on the keeper. Dropping it waits for init to end.
#[derive(Debug)]
pub(super) struct Keeper {
    process: Child,
    channel: Channel,
}

impl Keeper {
    pub(super) fn start() -> Result<Self> {
        let (channel, theirs) = Channel::pair()?;
        let process = sys::helper(MARKER)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .spawn()
            .to("start the sandbox's keeper")?;
        Ok(Self { process, channel })
    }

    /// Has the sandbox built. Init answers on the other end of `init`.
    pub(super) fn ask(
        &self,
        request: &Request,
        lease: &Lease,
        init: Channel,
        stdio: Vec<OwnedFd>,
    ) -> Result<()> {
        self.channel.send(request)?;
        self.channel.send_fd(lease)?;
        self.channel.send_fd(init)?;
        stdio.iter().try_for_each(|fd| self.channel.send_fd(fd))
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        let _ = self.channel.send(&Dismissed);
        self.channel.hang_up();
        let _ = self.process.wait();
    }
}

/// Tells the keeper that the recorder is alive and does its own cleaning up.
#[derive(serde::Serialize, serde::Deserialize)]
struct Dismissed;

fn keep() -> Result<()> {
    rustix::process::setsid().to("start a session")?;
    let _ = rustix::thread::set_name(c"deed-keeper");
    signals::set_ignored(libc::SIGCHLD, false);
    // A service manager or `pkill` sends these to every process; the recorder acts on them.
    for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGHUP] {
        signals::set_ignored(signal, true);
    }

    let stdin = std::io::stdin().as_fd().try_clone_to_owned();
    let recorder = Channel::from(stdin.to("copy a descriptor")?);
    let request: Request = recorder.receive()?;
    let _lease = recorder.receive_fd()?;
    let marks = Vec::from_iter(request.spec.end_mark.iter().flat_map(|it| lock_mark(it)));
    let outcome = run_init(&request, &recorder);
    if recorder.receive::<Dismissed>().is_err() {
        request.cgroups.remove(None);
        if let Some((from, to)) = &request.spec.staged {
            crate::delivery::deliver_abandoned(from, to);
        }
        for mark in marks {
            let _ = mark.set_len(1);
        }
    }
    outcome
}

/// The mark is in the caller's folder, so only an empty file is taken for it.
fn lock_mark(path: &Path) -> Option<File> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let mark = File::options()
        .write(true)
        .custom_flags(flags)
        .open(path)
        .ok()?;
    let is_empty = mark
        .metadata()
        .is_ok_and(|it| it.is_file() && it.len() == 0);
    (is_empty && mark.try_lock().is_ok()).then_some(mark)
}

fn run_init(request: &Request, recorder: &Channel) -> Result<()> {
    let channel = Channel::from(recorder.receive_fd()?);
    let stdio = request.wiring.receive(recorder)?;
    let init = ids::shifted_namespace().and_then(|shifted| {
        let namespaces = libc::CLONE_NEWPID | libc::CLONE_NEWNS;
        let (spec, container) = (&request.spec, request.spec.container.as_ref());
        let image = container
            .map(|container| container.enter(&spec.run_id))
            .transpose()?;
        // Only init keeps `stdio`: a writer to stdin learns of its reader's death from that closing.
        let init = || init::main(request, &channel, stdio, shifted, image);
        match container {
            Some(_) => container::spawn_through_guest(namespaces, init),
            None => sys::spawn(namespaces, None, init),
        }
        .to("create the sandbox's namespaces")
    });
    let init = match init {
        Ok(init) => init,
        Err(error) => return channel.send(&Err::<Built, _>(error.to_string())),
    };
    // The recorder learns of init's death from this closing.
    drop(channel);
    waitpid(init, None).to("wait for the sandbox")?;
    Ok(())
}
