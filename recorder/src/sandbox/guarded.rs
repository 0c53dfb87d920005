//! A path that the sandbox guards, and how.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::channel::raw_path;

/// A path that the command cannot make, remove or rename, whether or not it exists.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Guarded {
    #[serde(with = "raw_path")]
    pub(crate) path: PathBuf,
    pub(crate) cover: Cover,
    /// The device and inode numbers of the host's files at and below the path.
    pub(crate) files: Vec<(u64, u64)>,
}

/// What the command finds at a guarded path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Cover {
    /// Nothing that it can read.
    Hidden,
    ReadOnly,
    /// A symbolic link to this private copy.
    Link(String),
    /// The spec's stand-in, which it may rewrite.
    StandIn,
    /// Whatever is there. Only the name is guarded.
    None,
}

impl Guarded {
    pub(crate) fn new(path: PathBuf, cover: Cover) -> Self {
        let files = Vec::new();
        Self { path, cover, files }
    }
}
