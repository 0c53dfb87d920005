//! The one process of a campaign that stays root. It lends probes to each trial's recorder.
//!
//! ```text
//! campaign (the caller) ── lender (root) ── a recorder for each trial (root)
//! ```
//!
//! Each loaded set of probes slows every system call on the machine, so all trials share one.
//!
//! The campaign can ask for one thing only: a new recorder. The lender reads no data from it, and
//! makes the recorder's pipes itself, so no file of the campaign's choosing is ever opened as root.

use std::fmt;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};

use deed_evidence::{Key, PublicKey};

use crate::caller::{Caller, ON_BEHALF_OF};
use crate::capture::SharedProbes;
use crate::sandbox::{Channel, SandboxError, helper};

/// The lender's whole command line.
const MARKER: &str = "deed: lender";

/// The campaign's hold on its lender. Dropping it ends the lender and every recorder of it.
pub struct Lender {
    process: std::process::Child,
    channel: Channel,
    signer: Result<PublicKey, String>,
}

/// A recorder that the lender has started.
#[derive(Debug)]
pub struct LentRecorder(Channel);

impl Lender {
    /// Starts a lender whose recorders are this program, run with `argument`. They use the host's
    /// files with the rights of `caller`. It needs root, which this process may then give up.
    pub fn start(argument: &str, caller: &Caller) -> io::Result<Self> {
        let (channel, theirs) = Channel::pair()?;
        let process = helper(MARKER)
            .envs(std::env::vars_os())
            .env(ON_BEHALF_OF, caller.ids())
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .spawn()?;
        channel.send(&argument)?;
        let signer: Result<_, String> = channel.receive()?;
        Ok(Self {
            process,
            channel,
            signer: signer.map(PublicKey::from_bytes),
        })
    }

    /// The lender's pid. It is the parent of each recorder.
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// The key that verifies what its recorders sign, or why there is none.
    pub fn signer(&self) -> Result<PublicKey, String> {
        self.signer.clone()
    }

    /// Starts a recorder. Any number of threads may call this at once.
    pub fn spawn(&self) -> io::Result<(LentRecorder, ChildStdin, ChildStdout, ChildStderr)> {
        let (ours, theirs) = Channel::pair()?;
        self.channel.send_fd(theirs)?;
        let started: Result<(), String> = ours.receive()?;
        started.map_err(io::Error::other)?;
        let [stdin, stdout, stderr] = [(); 3].map(|()| ours.receive_fd());
        let recorder = LentRecorder(ours);
        Ok((recorder, stdin?.into(), stdout?.into(), stderr?.into()))
    }
}

impl fmt::Debug for Lender {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Lender({})", self.id())
    }
}

impl Drop for Lender {
    fn drop(&mut self) {
        self.channel.hang_up();
        let _ = self.process.wait();
    }
}

impl LentRecorder {
    /// Waits for the recorder to end.
    pub fn wait(self) -> io::Result<ExitStatus> {
        Ok(ExitStatus::from_raw(self.0.receive()?))
    }
}

/// Becomes the lender and never returns, if this process was started as one.
pub(crate) fn lend_if_asked() {
    if !std::env::args_os().eq([MARKER]) {
        return;
    }
    let lent = lend();
    if let Err(error) = &lent {
        eprintln!("deed: the lender of probes stopped: {error}");
    }
    // Each recorder has asked the kernel to kill it when this process ends.
    std::process::exit(lent.map_or(125, |()| 0));
}

/// Returns when the campaign has hung up.
fn lend() -> io::Result<()> {
    let _ = rustix::thread::set_name(c"deed-lender");
    let campaign = Channel::from(io::stdin().as_fd().try_clone_to_owned()?);
    // The campaign is still root when it sends this.
    let argument: &str = campaign.receive::<String>()?.leak();
    // Made now, so that trials which start together do not race to make it.
    let key = Key::load_or_create(&deed_evidence::home().join("key"));
    let signer = key.map(|key| key.public().to_bytes());
    campaign.send(&signer.map_err(|error| with_cause(&error)))?;

    let probes: &SharedProbes = Box::leak(Box::default());
    while let Ok(asker) = campaign.receive_fd() {
        std::thread::Builder::new().spawn(move || serve(&asker.into(), argument, probes))?;
    }
    Ok(())
}

fn with_cause(error: &dyn std::error::Error) -> String {
    match error.source() {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    }
}

/// Runs one recorder, and tells `asker` of its pipes and then of its status.
fn serve(asker: &Channel, argument: &str, probes: &SharedProbes) -> io::Result<()> {
    // Not by its path, at which the caller may since have put another program.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("deed").arg(argument);
    command.stdin(Stdio::piped());
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    // Without a loan it loads probes of its own, or says why it cannot.
    let loan = probes.lend(&mut command).ok();
    let mut recorder = match command.spawn() {
        Ok(recorder) => recorder,
        Err(error) => return Ok(asker.send(&Err::<(), _>(error.to_string()))?),
    };
    let pipes = [
        recorder.stdin.take().map(OwnedFd::from),
        recorder.stdout.take().map(OwnedFd::from),
        recorder.stderr.take().map(OwnedFd::from),
    ];
    let hand_over = || -> Result<(), SandboxError> {
        asker.send(&Ok::<_, String>(()))?;
        (pipes.into_iter().flatten()).try_for_each(|pipe| asker.send_fd(pipe))
    };
    let handed_over = hand_over();
    let status = recorder.wait()?;
    drop(loan);
    handed_over?;
    Ok(asker.send(&status.into_raw())?)
}
