//! One run from start to seal. [`record`] lists the phases, and each has a file here.

mod error;
mod facts;
mod memory;
mod own_files;
mod run;
mod services;
mod setup;

use std::path::PathBuf;
use std::thread::JoinHandle;

use deed_evidence::{Digest, Header, PublicKey, Summary, Text};

use crate::capture::{self, Capture, CaptureError, Loaded};
use crate::sandbox::{self, Outcome, Sandbox, SandboxSpec};
use crate::{Options, header, pass_on_panic};
pub use error::Error;
use facts::Facts;
use memory::Memory;
use own_files::OwnFiles;
use run::Run;
use services::Services;
use setup::Setup;

/// The exit status of a run that deed stopped for what it did.
const STOPPED: u8 = 123;

/// A run that is over and sealed.
#[derive(Debug)]
#[non_exhaustive]
pub struct Recording {
    /// Where the evidence is.
    pub path: PathBuf,
    /// The key that verifies it.
    pub signer: PublicKey,
    /// The seal's digest.
    pub seal: Digest,
    /// What the seal states.
    pub summary: Summary,
    /// The command's status as a shell would give it, or 124 after a timeout, or 123 if deed stopped it.
    pub exit_code: u8,
    /// The caller's variables that the command was not given, because they look like secrets.
    pub withheld: Vec<Text>,
    /// How many changes `deed undo` can take back, and how many `deed apply` can make real.
    #[doc(hidden)]
    pub movable: (usize, usize),
}

/// Runs a command in a sandbox and seals what it did. It needs root, and the main thread of a
/// program that began with [`crate::enter_sandbox_if_asked`].
pub fn record(options: &Options) -> Result<Recording, Error> {
    record_with(options, Loading::start(options))
}

/// [`record`], for a caller that has had other things to do while the probes were loading.
#[doc(hidden)]
pub fn record_with(options: &Options, probes: Loading) -> Result<Recording, Error> {
    // 1. Work out what the options mean on this machine, and open deed's own files.
    let setup = Setup::new(options)?;
    let (files, key) = OwnFiles::open(&setup)?;
    let signer = key.public();

    // 2. Build the sandbox and its services. The command's process waits before its `execve`.
    let container = setup.start_container()?;
    let mut spec = setup.sandbox_spec(&files.hidden, files.evidence.staged(), container.as_ref());
    let mut memory = Memory::open(&setup, &files, &mut spec);
    let mut sandbox = match Sandbox::prepare(&spec) {
        Ok(sandbox) => sandbox,
        // What keeps the probes out keeps a sandbox out too, and their error names the cause.
        Err(error) => return Err(probes.wait().map_or_else(Error::from, |_| error.into())),
    };
    let services = Services::start(&setup, &spec, &sandbox)?;

    // 3. Gather the facts from before the command, and arm the probes.
    let (facts, mut header) = Facts::before(&setup, &spec, &sandbox, &files.home, &mut memory)?;
    let capture = arm(probes.wait()?, &sandbox, &setup.options, &mut header)?;
    let masking = setup.masking(&sandbox, &mut header)?;

    // 4. Begin the evidence. From here on, even a part of it is worth keeping.
    let writer = files.begin(&setup.options, &mut header)?;
    memory.begin(&header, &files);

    // 5. Run the command, gather the facts from after it, and seal.
    let run = Run {
        sandbox: &mut sandbox,
        services,
        capture,
        facts,
        masking,
        key,
    };
    let sealed = run.until_sealed(writer, &setup, &files, &mut memory);

    // 6. Put the evidence in its place, sealed or not, and report.
    let delivered = files.evidence.finish();
    let sealed = sealed.map_err(|error| error.with_evidence_at(delivered.as_deref().ok()))?;
    let receipt = files.end(&header, &sealed.summary, sealed.seal);
    explain(&sealed.outcome, &spec);
    let path = delivered.map_err(|error| Error::Delivery(error.into()))?;
    receipt.map_err(|source| Error::Receipt {
        path: path.as_path().into(),
        source,
    })?;
    let exit_code = match sealed.summary.stopped {
        Some(_) => STOPPED,
        None => sealed.outcome.exit_code() as u8,
    };
    Ok(Recording {
        path,
        signer,
        seal: sealed.seal,
        summary: sealed.summary,
        exit_code,
        withheld: setup.withheld(),
        movable: memory.movable,
    })
}

/// Probes that are being loaded. The kernel takes longer to check them than all the rest takes to get ready.
#[derive(Debug)]
pub struct Loading(JoinHandle<Result<Loaded, CaptureError>>);

impl Loading {
    /// Of the options, only the limit on processes counts.
    pub fn start(options: &Options) -> Self {
        let threads = options.pids.unwrap_or(sandbox::DEFAULT_PIDS);
        Self(std::thread::spawn(move || Loaded::new(threads)))
    }

    fn wait(self) -> Result<Loaded, CaptureError> {
        self.0.join().unwrap_or_else(pass_on_panic)
    }
}

/// Points the probes at the sandbox, and notes in the header what they can see there.
fn arm(
    probes: Loaded,
    sandbox: &Sandbox,
    options: &Options,
    header: &mut Header,
) -> Result<Capture, Error> {
    if probes.names() == capture::Names::None {
        log::warn!(
            "file names will come from system calls, which the command could race; see `deed doctor`"
        );
    }
    let capture = probes.arm(sandbox.cgroup(), sandbox.mounts(), options.content)?;
    header::add_capture(header, sandbox, &capture);
    Ok(capture)
}

/// Tells why the command ended, where its status alone does not.
fn explain(outcome: &Outcome, spec: &SandboxSpec) {
    if let Some(why) = &outcome.exec_error {
        log::error!("{why}");
    }
    if let Some(timeout) = spec.timeout.filter(|_| outcome.timed_out) {
        log::error!(
            "the command was ended after {} (--timeout)",
            humantime::format_duration(timeout)
        );
    }
    if outcome.out_of_memory {
        log::warn!("a process was killed for want of memory; --memory sets the limit");
    }
    if outcome.out_of_pids {
        log::warn!("a process could not be started, as there were too many; --pids sets the limit");
    }
    let container = spec.container.as_ref();
    if container.is_some_and(|it| !it.is_running(&spec.run_id)) {
        log::error!("the container was stopped from outside");
    }
}
