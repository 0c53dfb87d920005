//! The layout and the locks of one user's store, `$DEED_HOME/users/UID/undo`.
//!
//! ```text
//! runs/ID/about.json    the run's trees
//! runs/ID/changes       its changed paths; missing if its recorder was killed
//! runs/ID/opened        the modes that an unfinished undo must put back
//! trees/HASH/           one tree's copies, and its lists of all paths before a run
//! ```
//!
//! Whoever uses copies holds a shared lock on the store, and pruning holds an exclusive one. A run's
//! folder is locked by its recorder, and then by whoever undoes or applies it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use deed_evidence::Text;
use serde::{Deserialize, Serialize};

use super::login::Login;
use crate::history::{History, path_of};

/// The most bytes that a user's store holds, unless they choose otherwise.
pub const DEFAULT_UNDO_LIMIT: u64 = 10 << 30;

/// Changes with the layout of the tables.
pub(super) const VERSION: u32 = 1;

#[derive(Clone)]
pub(super) struct Store(PathBuf);

/// A run's folder in the store.
pub(super) struct RunFolder(pub(super) PathBuf);

#[derive(Serialize, Deserialize)]
pub(super) struct About {
    pub(super) version: u32,
    /// A moment before the first snapshot, in nanoseconds.
    pub(super) started: i64,
    pub(super) trees: Vec<Tree>,
    /// Nothing at or below these paths is touched.
    pub(super) skipped: Vec<Text>,
    pub(super) login: Option<Login>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Tree {
    pub(super) top: Text,
    /// The name of its list. `None` for a tree whose changes are thrown away.
    pub(super) list: Option<String>,
}

pub(super) fn nanoseconds(time: SystemTime) -> i64 {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    since.as_nanos() as i64
}

impl History {
    /// Whether the store still has the copies of the run with this id.
    #[doc(hidden)]
    pub fn has_copies(&self, id: &str) -> bool {
        Store::of(self).run(id).about().is_ok()
    }
}

impl Store {
    pub(super) fn of(history: &History) -> Self {
        Self(history.folder.join("undo"))
    }

    pub(super) fn runs(&self) -> PathBuf {
        self.0.join("runs")
    }

    pub(super) fn trees(&self) -> PathBuf {
        self.0.join("trees")
    }

    pub(super) fn run(&self, id: &str) -> RunFolder {
        RunFolder(self.runs().join(id))
    }

    pub(super) fn tree(&self, top: &Text) -> PathBuf {
        self.trees().join(&blake3::hash(top).to_hex()[..32])
    }

    /// The file to lock.
    pub(super) fn handle(&self) -> io::Result<File> {
        fs::create_dir_all(&self.0)?;
        File::open(&self.0)
    }

    /// Keeps pruning away until the file is dropped.
    pub(super) fn share(&self) -> io::Result<File> {
        let handle = self.handle()?;
        handle.lock_shared()?;
        Ok(handle)
    }
}

impl RunFolder {
    pub(super) fn changes(&self) -> PathBuf {
        self.0.join("changes")
    }

    pub(super) fn opened(&self) -> PathBuf {
        self.0.join("opened")
    }

    pub(super) fn about(&self) -> io::Result<About> {
        let bytes = fs::read(self.0.join("about.json"))?;
        Ok(serde_json::from_slice(&bytes)?)
    }

    pub(super) fn set_about(&self, about: &About) -> io::Result<()> {
        fs::write(self.0.join("about.json"), serde_json::to_vec(about)?)
    }

    /// `None` if another process has it.
    pub(super) fn try_lock(&self) -> io::Result<Option<File>> {
        let folder = File::open(&self.0)?;
        match folder.try_lock() {
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            locked => Ok(locked.map(|()| Some(folder))?),
        }
    }
}

impl About {
    pub(super) fn skips(&self, path: &Path) -> bool {
        self.skipped.iter().any(|it| path.starts_with(path_of(it)))
    }
}
