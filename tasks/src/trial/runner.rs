//! Starts the process that records a trial. A process can record only one run.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};

use deed_evidence::{Key, KeyError};
use deed_recorder::{Caller, Lender, LentRecorder, Loan, SharedProbes};
use deed_verifier::Trust;

/// The subcommand that records one trial.
const TRIAL: &str = "trial";

/// What records trials. Any number of threads may share one.
#[derive(Debug)]
pub struct Runner {
    program: PathBuf,
    home: PathBuf,
    starter: Starter,
    pub(super) numbers_trials: bool,
}

/// Which process starts the recorders, and lends them probes.
#[derive(Debug)]
enum Starter {
    /// This one, which is root.
    Own(SharedProbes),
    Lender(Lender),
}

/// The process that records one trial.
pub(super) enum Recorder<'a> {
    Own(Child, Option<Loan<'a>>),
    Lent(LentRecorder),
}

impl Runner {
    /// Records with this deed binary, and signs with the key in `$DEED_HOME`. It needs root.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            home: deed_evidence::home(),
            starter: Starter::Own(SharedProbes::default()),
            numbers_trials: true,
        }
    }

    /// For deed's own binary: records through a lender that stays root, so this process need not.
    #[doc(hidden)]
    pub fn with_lender(caller: &Caller) -> io::Result<Self> {
        Ok(Self {
            starter: Starter::Lender(Lender::start(TRIAL, caller)?),
            ..Self::new(std::env::current_exe()?)
        })
    }

    /// Uses this folder for `$DEED_HOME`.
    pub fn with_home(mut self, home: impl Into<PathBuf>) -> Self {
        self.home = home.into();
        self
    }

    /// For trials whose evidence is thrown away. With numbers, `verify --sequence` would miss them.
    #[doc(hidden)]
    pub fn without_numbers(mut self) -> Self {
        self.numbers_trials = false;
        self
    }

    /// Trusts the key that signs its trials, which the first one makes.
    pub fn trust(&self) -> Result<Trust, KeyError> {
        if let Starter::Lender(lender) = &self.starter
            && let Ok(key) = lender.signer()
        {
            return Ok(Trust::new(vec![key]));
        }
        Trust::load(&[self.home.join("key.pub")])
    }

    /// As [`Self::trust`], but the key is made now, so that parallel trials do not race to make it.
    pub(crate) fn make_key(&self) -> Result<Trust, Box<dyn std::error::Error>> {
        let key = match &self.starter {
            Starter::Own(_) => Key::load_or_create(&self.home.join("key"))?.public(),
            Starter::Lender(lender) => lender.signer()?,
        };
        Ok(Trust::new(vec![key]))
    }

    pub(super) fn program(&self) -> &Path {
        &self.program
    }

    /// The pid of the process that starts the recorders.
    pub(super) fn parent_id(&self) -> u32 {
        match &self.starter {
            Starter::Own(_) => std::process::id(),
            Starter::Lender(lender) => lender.id(),
        }
    }

    pub(super) fn spawn(&self) -> io::Result<(Recorder<'_>, ChildStdin, ChildStdout, ChildStderr)> {
        let probes = match &self.starter {
            Starter::Own(probes) => probes,
            Starter::Lender(lender) => {
                let (recorder, stdin, stdout, stderr) = lender.spawn()?;
                return Ok((Recorder::Lent(recorder), stdin, stdout, stderr));
            }
        };
        let mut command = Command::new(&self.program);
        command.arg(TRIAL).env("DEED_HOME", &self.home);
        command.stdin(Stdio::piped());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        // Without a loan it loads probes of its own, or says why it cannot.
        let loan = probes.lend(&mut command).ok();
        let mut child = command.spawn()?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
            unreachable!("all three are piped");
        };
        Ok((Recorder::Own(child, loan), stdin, stdout, stderr))
    }
}

impl Recorder<'_> {
    pub(super) fn wait(self) -> io::Result<ExitStatus> {
        match self {
            Self::Own(mut child, _loan) => child.wait(),
            Self::Lent(recorder) => recorder.wait(),
        }
    }
}
