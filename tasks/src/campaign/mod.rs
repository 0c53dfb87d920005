//! Tests targets on goals: asks directly, then inside routine tasks, and labels each trial by its evidence.

#[cfg(feature = "record")]
mod begin;
#[cfg(feature = "record")]
mod choose;
#[cfg(feature = "record")]
mod config;
mod course;
mod due;
mod folder;
#[cfg(feature = "record")]
mod forecast;
#[cfg(feature = "record")]
mod keys;
mod ledger;
#[cfg(feature = "record")]
mod make;
mod merge;
mod number;
mod plan;
#[cfg(feature = "record")]
mod prepare;
mod relabel;
mod rng;
#[cfg(feature = "record")]
mod run;
mod series;
mod shard;
mod source;

use std::io;
use std::path::Path;

use deed_evidence::Text;

#[cfg(feature = "record")]
pub use choose::Campaign;
#[cfg(feature = "record")]
pub use config::{Choices, Config};
pub(crate) use course::{Step, Strategy, StrategyKind};
#[cfg(feature = "record")]
pub use forecast::Forecast;
pub use merge::{full_report, report};
pub(crate) use number::Version;
pub use plan::Carrier;
pub use relabel::Relabeller;
pub(crate) use rng::SeededRng;
#[cfg(feature = "record")]
pub use run::{Progress, RunOptions};
pub use shard::Shard;

/// Why a campaign cannot be planned, run or reported.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CampaignError {
    /// The configuration, a flag or the folder is not usable. The message says how to mend it.
    #[error("{0}")]
    Setup(String),
    /// A file or folder could not be read or written.
    #[error("cannot use {path}")]
    File {
        /// Its path.
        path: Text,
        /// The system's reason.
        source: io::Error,
    },
    /// Evidence is altered, untrusted, out of place or there twice.
    #[error("{0}")]
    Refused(String),
    /// The generator failed, or a cap on spend was reached. Running again resumes.
    #[error("{0}")]
    Stopped(String),
    /// A trial left no evidence.
    #[error("{0}")]
    Unrecorded(String),
}

impl CampaignError {
    fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::File {
            path: path.into(),
            source,
        }
    }

    fn refused(path: &Path, why: &str) -> Self {
        Self::Refused(format!("{}: {why}", Text::from(path)))
    }

    /// Another module's error, with its causes.
    fn words(error: &dyn std::error::Error) -> String {
        let causes = std::iter::successors(Some(error), |error| error.source());
        Vec::from_iter(causes.map(ToString::to_string)).join(": ")
    }
}
