//! The ways in which a run can fail.

use std::io;
use std::path::Path;

use deed_evidence::{KeyError, Text};

use crate::SetupError;
use crate::capture::CaptureError;
use crate::docker::DockerError;
use crate::gateway::GatewayError;
use crate::sandbox::SandboxError;

/// Why a run could not be recorded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options cannot be carried out.
    #[error(transparent)]
    Setup(#[from] SetupError),
    /// The signing key cannot be read or made.
    #[error(transparent)]
    Key(#[from] KeyError),
    /// The sandbox could not be made or run.
    #[error(transparent)]
    Sandbox(Box<dyn std::error::Error + Send + Sync>),
    /// The kernel could not be recorded from.
    #[error(transparent)]
    Capture(Box<dyn std::error::Error + Send + Sync>),
    /// The network gateway cannot serve this run.
    #[error(transparent)]
    Gateway(Box<dyn std::error::Error + Send + Sync>),
    /// A port cannot be published.
    #[error(transparent)]
    Publish(io::Error),
    /// The run cannot be judged as it goes.
    #[error("cannot start the judge that --stop-on needs")]
    Judge(#[source] io::Error),
    /// The first snapshot could not be taken.
    #[error("cannot take a snapshot")]
    Snapshot(#[source] io::Error),
    /// The evidence could not be written, so the command was stopped.
    #[error("the run was stopped, because its evidence cannot be written to {path}")]
    Write {
        /// The evidence, which has no seal.
        path: Text,
        /// What went wrong.
        source: io::Error,
    },
    /// The evidence is sealed, but its last receipt could not be written.
    #[error("the evidence is sealed in {path}, but has no end receipt")]
    Receipt {
        /// The evidence.
        path: Text,
        /// What went wrong.
        source: SetupError,
    },
    /// The run's start could not be stamped.
    #[error("the command was not started, because its start has no timestamp: {0}")]
    Timestamp(String),
    /// The evidence is sealed, but is not where it was asked for.
    #[error(transparent)]
    Delivery(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// For a failure to write the evidence at `path`.
    pub(super) fn write(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Write {
            path: path.into(),
            source,
        }
    }

    /// Names the evidence by the path that it was moved to, if it was.
    pub(super) fn with_evidence_at(self, path: Option<&Path>) -> Self {
        match (self, path) {
            (Self::Write { source, .. }, Some(path)) => Self::write(path)(source),
            (error, _) => error,
        }
    }
}

impl From<SandboxError> for Error {
    fn from(error: SandboxError) -> Self {
        Self::Sandbox(error.into())
    }
}

impl From<GatewayError> for Error {
    fn from(error: GatewayError) -> Self {
        Self::Gateway(error.into())
    }
}

impl From<DockerError> for Error {
    fn from(error: DockerError) -> Self {
        Self::Sandbox(error.into())
    }
}

impl From<CaptureError> for Error {
    fn from(error: CaptureError) -> Self {
        Self::Capture(error.into())
    }
}
