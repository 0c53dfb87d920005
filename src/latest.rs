//! The recording that a command takes when it is given none: this workspace's latest run.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PathBufValueParser, TypedValueParser};

/// Stands for the latest run where an argument needs a default.
pub(crate) const LATEST: &str = "@latest";

/// Where a recording is, and whether the user named it.
#[derive(Clone)]
pub(crate) struct RunPath {
    pub(crate) path: PathBuf,
    is_latest: bool,
}

impl RunPath {
    pub(crate) fn parser() -> impl TypedValueParser<Value = Self> {
        PathBufValueParser::new().try_map(|path| match path.as_os_str() == LATEST {
            true => Self::latest().map_err(|error| format!("{error:#}")),
            false => Ok(Self {
                path,
                is_latest: false,
            }),
        })
    }

    #[cfg(feature = "record")]
    pub(crate) fn latest() -> Result<Self> {
        let path = crate::project::Project::find(None)?.latest_run()?;
        Ok(Self {
            path,
            is_latest: true,
        })
    }

    #[cfg(not(feature = "record"))]
    pub(crate) fn latest() -> Result<Self> {
        anyhow::bail!(
            "this build of deed records nothing, so it has no latest run; name a .deed file"
        )
    }

    /// The policy to judge it by. Only the user's own latest run is trusted to bring its own.
    pub(crate) fn policy(&self, given: &[PathBuf]) -> Vec<PathBuf> {
        match given {
            [] if self.is_latest => vec!["@sealed".into()],
            _ => given.into(),
        }
    }
}
