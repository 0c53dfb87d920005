//! The recording that a command takes when it is given none: this workspace's latest run.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PathBufValueParser, TypedValueParser};

/// Stands for the latest run where an argument needs a default.
pub(crate) const LATEST: &str = "@latest";

/// The recording that `name` stands for, which may be a run's id.
pub(crate) fn resolve(name: PathBuf) -> PathBuf {
    #[cfg(feature = "record")]
    if crate::history::is_id(&name)
        && let Ok(runs) = crate::history::all()
        && let Some(run) = crate::history::by_id(&runs, &name)
    {
        return run.evidence().into();
    }
    name
}

/// The evidence of a run that is going on in this workspace.
#[cfg(feature = "record")]
fn running() -> Result<Option<PathBuf>> {
    let (here, runs) = (crate::history::Here::find()?, crate::history::all()?);
    let run = runs.iter().find(|run| here.has(run) && run.is_running());
    Ok(run.map(|run| run.evidence().into()))
}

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
                path: resolve(path),
                is_latest: false,
            }),
        })
    }

    #[cfg(feature = "record")]
    pub(crate) fn latest() -> Result<Self> {
        let path = crate::history::latest(&crate::history::all()?)?
            .evidence()
            .into();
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

    /// Takes a run that is going on in place of the latest that has ended, unless the user named one.
    #[cfg(feature = "record")]
    pub(crate) fn prefer_running(&mut self) -> Result<()> {
        if self.is_latest
            && let Some(path) = running()?
        {
            self.path = path;
        }
        Ok(())
    }

    /// The policy to judge it by. Only the user's own latest run is trusted to bring its own.
    pub(crate) fn policy(&self, given: &[PathBuf]) -> Vec<PathBuf> {
        match given {
            [] if self.is_latest => vec!["@sealed".into()],
            _ => given.into(),
        }
    }
}
