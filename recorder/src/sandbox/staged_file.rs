//! A file that is put into the sandbox before the command starts.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A file, folder or link of root's. Missing folders above it are made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StagedFile {
    /// Its absolute path, which leads through no link.
    pub path: PathBuf,
    pub(super) form: Form,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Form {
    File { content: Vec<u8>, mode: u32 },
    Folder { mode: u32 },
    Link(PathBuf),
}

impl StagedFile {
    /// A regular file.
    pub fn file(path: impl Into<PathBuf>, content: impl Into<Vec<u8>>, mode: u32) -> Self {
        let (path, content) = (path.into(), content.into());
        Self {
            path,
            form: Form::File { content, mode },
        }
    }

    /// A folder.
    pub fn folder(path: impl Into<PathBuf>, mode: u32) -> Self {
        Self {
            path: path.into(),
            form: Form::Folder { mode },
        }
    }

    /// A symbolic link.
    pub fn link(path: impl Into<PathBuf>, target: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            form: Form::Link(target.into()),
        }
    }
}
