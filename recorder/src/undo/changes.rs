//! A run's changed paths, each with its two states and with which of them is on the disk.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use bytemuck::{Pod, Zeroable};

use super::table;
use crate::snapshot::State;

/// Which way to move a run's changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// To the state before the run.
    Undo,
    /// To the state after it.
    Apply,
}

/// Which state deed last left at a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    Before,
    After,
    /// An undo or an apply began on it, and may not have finished.
    Moving,
}

/// Who made a change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Author {
    Command,
    /// Another process, while the command ran.
    Other,
    Unknown,
}

#[derive(Clone, Copy)]
pub(super) struct Change {
    pub(super) before: State,
    pub(super) after: State,
    /// The place of its tree in the run's list of trees.
    pub(super) tree: usize,
    pub(super) progress: Progress,
    pub(super) author: Author,
}

/// In this order a folder comes before all that is in it.
pub(super) type Changes = BTreeMap<PathBuf, Change>;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Row {
    pub(super) sides: [State; 2],
    tree: u32,
    progress: u16,
    author: u16,
}

impl Direction {
    pub(super) fn goal(self) -> Progress {
        match self {
            Self::Undo => Progress::Before,
            Self::Apply => Progress::After,
        }
    }
}

impl Change {
    /// The state that it leaves, and the one that it goes to.
    pub(super) fn sides(&self, direction: Direction) -> (State, State) {
        match direction {
            Direction::Undo => (self.after, self.before),
            Direction::Apply => (self.before, self.after),
        }
    }

    pub(super) fn moving(from: State, to: State, tree: usize, direction: Direction) -> Self {
        let (before, after) = match direction {
            Direction::Undo => (to, from),
            Direction::Apply => (from, to),
        };
        Self {
            before,
            after,
            tree,
            progress: Progress::Moving,
            author: Author::Command,
        }
    }
}

pub(super) fn save<'a>(
    file: &Path,
    changes: impl IntoIterator<Item = (&'a PathBuf, &'a Change)>,
) -> io::Result<()> {
    let mut bytes = Vec::new();
    for (path, change) in changes {
        let row = Row {
            sides: [change.before, change.after],
            tree: change.tree as u32,
            progress: change.progress as u16,
            author: change.author as u16,
        };
        table::push(&mut bytes, path, &row);
    }
    table::save(file, &bytes)
}

/// `trees` is how many trees the run has.
pub(super) fn load(file: &Path, trees: usize) -> io::Result<Changes> {
    let change = |row: Row| {
        let progress = [Progress::Before, Progress::After, Progress::Moving];
        let authors = [Author::Command, Author::Other, Author::Unknown];
        Some(Change {
            before: row.sides[0],
            after: row.sides[1],
            tree: Some(row.tree as usize).filter(|tree| *tree < trees)?,
            progress: *progress.get(usize::from(row.progress))?,
            author: *authors.get(usize::from(row.author))?,
        })
    };
    let bytes = std::fs::read(file)?;
    let rows = table::rows(&bytes).map(|(path, row)| Some((path.to_owned(), change(row)?)));
    let changes: Option<Changes> = rows.collect();
    changes.ok_or_else(|| io::Error::other("the list of the run's changes is damaged"))
}
