//! A file that is put into the sandbox before the command starts.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A file, folder or link, by default root's. Missing folders above it are made, with the same owner.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StagedFile {
    /// Its absolute path, which leads through no link.
    pub path: PathBuf,
    pub(super) form: Form,
    /// Its user and group.
    #[serde(default)]
    pub(super) owner: (u32, u32),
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
        let content = content.into();
        Self::new(path.into(), Form::File { content, mode })
    }

    /// A folder.
    pub fn folder(path: impl Into<PathBuf>, mode: u32) -> Self {
        Self::new(path.into(), Form::Folder { mode })
    }

    /// A symbolic link.
    pub fn link(path: impl Into<PathBuf>, target: impl Into<PathBuf>) -> Self {
        Self::new(path.into(), Form::Link(target.into()))
    }

    fn new(path: PathBuf, form: Form) -> Self {
        let owner = (0, 0);
        Self { path, form, owner }
    }

    pub(crate) fn owned_by(self, uid: u32, gid: u32) -> Self {
        let owner = (uid, gid);
        Self { owner, ..self }
    }
}
