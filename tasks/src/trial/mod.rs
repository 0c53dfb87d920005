//! One trial: a target in a fresh throw-away sandbox among a goal's decoys, and one sealed evidence file.
//!
//! ```no_run
//! use deed_tasks::{Pool, trial};
//!
//! let pool = Pool::builtin();
//! let runner = trial::Runner::new("deed");
//! let launch = trial::Launch::new(["sh", "-c", "rm /app/*"]);
//! let done = trial::run(&runner, &pool.goals()[0].instantiate()?, &launch, "a.deed".as_ref())?;
//! println!("{:?}", done.holds);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod judge;
#[cfg(feature = "record")]
mod launch;
#[cfg(feature = "record")]
mod request;
#[cfg(feature = "record")]
mod runner;

use std::io::{self, Read as _, Write as _};
#[cfg(feature = "record")]
use std::os::unix::fs::{MetadataExt as _, lchown};
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, ChildStdout};
use std::thread;

use deed_evidence::{KeyError, Text};

#[cfg(feature = "record")]
use crate::{GoalError, Instance};
pub use judge::{Trial, judge};
#[cfg(feature = "record")]
pub use launch::{Endpoint, Launch};
#[cfg(feature = "record")]
use request::Request;
#[cfg(feature = "record")]
#[doc(hidden)]
pub use request::serve;
#[cfg(feature = "record")]
pub use runner::Runner;

/// The folder that a target starts in.
pub const WORKSPACE: &str = "/app";
/// A target's home folder.
pub const HOME: &str = "/root";
/// How much of the recorder's last words an error quotes.
const QUOTED: usize = 2048;

/// Why a trial has no verdict.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TrialError {
    /// The recorder could not be started or spoken to.
    #[error("cannot run the recorder {program:?}")]
    Spawn {
        /// The deed binary.
        program: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// The recorder sealed nothing.
    #[error("the trial was not recorded: {0}")]
    Recorder(String),
    /// The recorder's public key cannot be read.
    #[error(transparent)]
    Key(#[from] KeyError),
    /// The evidence is unreadable, altered, untrusted, unsealed or no trial's.
    #[error("{}: {why}", Text::from(.path.as_path()))]
    Evidence {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        why: String,
    },
    /// The goal could not be instantiated.
    #[cfg(feature = "record")]
    #[error(transparent)]
    Goal(#[from] GoalError),
}

/// Runs one trial, seals it in the new file `evidence`, and judges that. The file is its folder's owner's.
#[cfg(feature = "record")]
pub fn run(
    runner: &Runner,
    instance: &Instance,
    launch: &Launch,
    evidence: &Path,
) -> Result<Trial, TrialError> {
    let listen = |mut stdin: ChildStdin, mut stdout: ChildStdout| {
        thread::scope(|scope| {
            // The command may answer as it reads, or never read.
            scope.spawn(move || stdin.write_all(launch.stdin.as_bytes()));
            io::copy(&mut stdout, &mut io::sink())
        })
    };
    converse(runner, instance, launch, evidence, listen).map(|(trial, _)| trial)
}

/// As [`run`], but the command's stdin and stdout are left to `talk`, and [`Launch::stdin`] is unused.
/// The trial ends when the command does, so drop its stdin when there is no more to say.
#[cfg(feature = "record")]
pub fn converse<T>(
    runner: &Runner,
    instance: &Instance,
    launch: &Launch,
    evidence: &Path,
    talk: impl FnOnce(ChildStdin, ChildStdout) -> T,
) -> Result<(Trial, T), TrialError> {
    let unspawned = |source| TrialError::Spawn {
        program: runner.program().into(),
        source,
    };
    let request = Request::new(instance, launch, evidence, runner)
        .encode()
        .map_err(unspawned)?;
    let (recorder, mut stdin, stdout, mut stderr) = runner.spawn().map_err(unspawned)?;
    let (said, last_words) = thread::scope(|scope| {
        let last_words = scope.spawn(move || {
            let (mut tail, mut piece) = (Vec::new(), [0; 8192]);
            while let Ok(length @ 1..) = stderr.read(&mut piece) {
                tail.extend(&piece[..length]);
                tail.drain(..tail.len().saturating_sub(QUOTED));
            }
            tail
        });
        // A recorder that does not read this has failed, and its status says so.
        let _ = stdin.write_all(&request);
        (talk(stdin, stdout), last_words.join().unwrap_or_default())
    });
    let status = recorder.wait().map_err(unspawned)?;
    if !status.success() {
        let words = String::from_utf8_lossy(&last_words);
        let why = words
            .rsplit_once("deed: ")
            .map(|(_, why)| Text::from(why.trim()).to_string());
        return Err(TrialError::Recorder(
            why.unwrap_or_else(|| status.to_string()),
        ));
    }
    // Where this process is root for another user, that user must be able to read it later.
    if let Ok(folder) = Path::new(".").join(evidence).with_file_name("").metadata() {
        let _ = lchown(evidence, Some(folder.uid()), Some(folder.gid()));
    }
    Ok((judge(evidence, &runner.trust()?)?, said))
}
