//! The files that the run itself wrote. Their names prove nothing: a run can call any program `git`.

use deed_evidence::{Event, Kind, Text};
use foldhash::HashMap;

use crate::glob::parents;

/// The paths that were written or made, and those that something was moved or linked to, each with its last event.
#[derive(Default)]
pub struct Written(HashMap<Text, u64>);

impl Written {
    /// Takes the next event.
    pub fn follow(&mut self, event: &Event) {
        let paths = match event.kind {
            _ if event.error.is_some() => return,
            Kind::Write | Kind::Create | Kind::Truncate | Kind::Symlink => [&event.path, &None],
            Kind::Rename if !event.exchange => [&event.to, &None],
            // A write through the new hard link would change the file under its old name too.
            Kind::Rename | Kind::Link => [&event.to, &event.path],
            _ => return,
        };
        let links = event.links.iter().flatten();
        let paths = paths.into_iter().flatten().chain(links);
        self.0.extend(paths.map(|path| (path.clone(), event.seq)));
    }

    /// Whether the run put the file at `path` there. After `mv a b`, that holds for all below `b`.
    pub fn contains(&self, path: &[u8]) -> bool {
        self.0.contains_key(path) || self.folder_moved(path).is_some()
    }

    /// The last event that moved a folder to a path above `path`.
    pub fn folder_moved(&self, path: &[u8]) -> Option<u64> {
        parents(path).filter_map(|it| self.0.get(it).copied()).max()
    }
}
