//! Why a sandbox could not be made.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

/// Why a sandbox could not be made or run.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SandboxError {
    #[error("{path:?} cannot be the workspace or a live path: {why}")]
    Refused { path: PathBuf, why: String },
    #[error(
        "cgroup v2 is not mounted; mount it, for example with `mount -t cgroup2 none /sys/fs/cgroup/unified`"
    )]
    NoCgroup2,
    #[error("deed's own cgroup is not among those at {0:?}; mount cgroup v2 afresh there")]
    OutsideCgroups(PathBuf),
    #[error(
        "deed was started in the threaded cgroup {0:?}, below which no sandbox can be made; start it \
         elsewhere, or write -pids to that cgroup's cgroup.subtree_control"
    )]
    Threaded(PathBuf),
    #[error("the {0} cgroup controller is not available; enable it or leave out --{0}")]
    NoController(&'static str),
    #[error("cannot {action}: {cause}")]
    Os { action: String, cause: io::Error },
    /// One of the above, as told by another of the sandbox's processes.
    #[error("{0}")]
    Setup(String),
}

impl From<SandboxError> for io::Error {
    fn from(error: SandboxError) -> Self {
        Self::other(error)
    }
}

pub(super) type Result<T, E = SandboxError> = std::result::Result<T, E>;

/// Says what a failed call was for.
pub(super) trait Context<T>: Sized {
    fn to(self, action: impl Display) -> Result<T>;

    fn to_path(self, action: &str, path: impl AsRef<Path>) -> Result<T> {
        self.to(format_args!("{action} {:?}", path.as_ref()))
    }
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn to(self, action: impl Display) -> Result<T> {
        self.map_err(|cause| SandboxError::Os {
            action: action.to_string(),
            cause: cause.into(),
        })
    }
}
