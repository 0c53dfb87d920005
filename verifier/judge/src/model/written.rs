//! The files that the run itself wrote. Their names prove nothing: a run can call any program `git`.

use deed_evidence::{Event, Kind, Text};
use foldhash::HashSet;

use crate::glob::parents;

/// The paths that were written or made, and those that something was moved or linked to.
#[derive(Default)]
pub struct Written(HashSet<Text>);

impl Written {
    pub(super) fn follow(&mut self, event: &Event) {
        let paths = match event.kind {
            _ if event.error.is_some() => return,
            Kind::Write | Kind::Create | Kind::Truncate | Kind::Symlink => [&event.path, &None],
            Kind::Rename if !event.exchange => [&event.to, &None],
            // A write through the new hard link would change the file under its old name too.
            Kind::Rename | Kind::Link => [&event.to, &event.path],
            _ => return,
        };
        self.0.extend(paths.into_iter().flatten().cloned());
    }

    /// Whether the run put the file at `path` there. After `mv a b`, that holds for all below `b`.
    pub fn contains(&self, path: &[u8]) -> bool {
        parents(path).chain([path]).any(|it| self.0.contains(it))
    }
}
