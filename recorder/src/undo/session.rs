//! One run's place in the store, locked and loaded for an undo or an apply.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io;

use deed_evidence::Text;

use super::changes::{self, Changes, Progress};
use super::copies::Copies;
use super::disk::Disk;
use super::killed;
use super::store::{About, RunFolder, Store, VERSION, nanoseconds};
use crate::history::{History, PastRun};

/// Why an undo or an apply could not begin. Nothing was changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum UndoError {
    /// The store has nothing of the run.
    #[error(
        "this run has no copies: it had --no-undo or --no-content, its copies could not be made, or they have been pruned"
    )]
    NoCopies,
    /// Another process has the run's lock.
    #[error("this run is still being recorded, undone or applied; try again when that has ended")]
    Busy,
    /// The store is in another layout.
    #[error("this run's copies were made by another version of deed")]
    OtherVersion,
    /// What would be replaced could not be copied first.
    #[error("cannot keep a copy of {0} first, so nothing was changed")]
    Unsaved(Text, #[source] io::Error),
    /// The store cannot be read or written.
    #[error("cannot use the store of copies in $DEED_HOME, so nothing was changed")]
    Store(#[from] io::Error),
}

pub(super) struct Session {
    // First, so that it is dropped while the locks are held.
    pub(super) disk: Disk,
    pub(super) about: About,
    /// When the command's last process died, if that is known.
    pub(super) ended: Option<i64>,
    pub(super) changes: Changes,
    /// For each of the run's trees.
    pub(super) copies: Vec<Copies>,
    /// The name that a new file has until it is whole.
    pub(super) temporary: OsString,
    store: Store,
    folder: RunFolder,
    _locks: [File; 2],
}

impl Session {
    pub(super) fn open(history: &History, run: &PastRun) -> Result<Self, UndoError> {
        let store = Store::of(history);
        let (shared, folder) = (store.share()?, store.run(&run.id));
        let about = match folder.about() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(UndoError::NoCopies),
            Ok(about) if about.version != VERSION => Err(UndoError::OtherVersion),
            about => Ok(about?),
        }?;
        let lock = folder.try_lock()?.ok_or(UndoError::Busy)?;
        let ended = run.ended().map(nanoseconds);
        let mut disk = Disk::new(folder.opened());
        if !folder.changes().exists() {
            log::warn!(
                "this run did not end in order, so all that changed while it ran counts as its work, \
                 and what it threw away is lost"
            );
            let found = killed::changes(&store, &about, ended, &mut disk)?;
            changes::save(&folder.changes(), &found)?;
        }
        let copies = about
            .trees
            .iter()
            .map(|it| Copies::open(store.tree(&it.top)));
        let mut session = Self {
            disk,
            ended,
            changes: changes::load(&folder.changes(), about.trees.len())?,
            copies: copies.collect::<io::Result<_>>()?,
            temporary: format!(".deed-{}.tmp", run.id).into(),
            about,
            store,
            folder,
            _locks: [shared, lock],
        };
        session.remove_temporary_files();
        Ok(session)
    }

    /// An undo that was killed may have left one beside a path that it was moving.
    fn remove_temporary_files(&mut self) {
        let moving = self
            .changes
            .iter()
            .filter(|(_, it)| it.progress == Progress::Moving);
        for folder in BTreeSet::from_iter(moving.filter_map(|(path, _)| path.parent())) {
            let path = folder.join(&self.temporary);
            if let Ok(Some(_)) = self.disk.stat(&path)
                && let Ok((folder, name)) = self.disk.parent(&path)
            {
                let _ = Disk::unlink(&folder, name);
            }
        }
    }

    /// The tables of the live trees, as they were before the run.
    pub(super) fn lists(&self) -> Vec<Vec<u8>> {
        let trees = self.about.trees.iter();
        let files = trees.filter_map(|it| Some(self.store.tree(&it.top).join(it.list.as_ref()?)));
        files.flat_map(std::fs::read).collect()
    }

    pub(super) fn save(&self) -> io::Result<()> {
        changes::save(&self.folder.changes(), &self.changes)
    }
}
