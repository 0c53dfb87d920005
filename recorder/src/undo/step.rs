//! What an undo or an apply does at one path.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::snapshot::State;

/// What is to become of a path. Each text is the reason, for the user.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// It is not there, and will be.
    Create,
    /// It gets other content, or another type.
    Replace,
    /// It will not be there.
    Remove,
    /// Only its mode or owner changes.
    SetMode,
    /// Moving it could lose someone's work, so nothing is done unless that is forced.
    Conflict(&'static str),
    /// It stays as it is, rightly.
    Left(&'static str),
    /// It stays as it is, though it should not.
    Impossible(&'static str),
}

pub(super) struct Step {
    pub(super) tree: usize,
    /// What is on the disk.
    pub(super) now: State,
    /// What the opposite command will bring back. It is `now`, unless an earlier try left half its work.
    pub(super) from: State,
    pub(super) to: State,
    /// Whether to write into the file that is there, so that its other names change too.
    pub(super) in_place: bool,
    pub(super) outcome: Outcome,
}

pub(super) type Steps = BTreeMap<PathBuf, Step>;

impl Step {
    pub(super) fn new(tree: usize, now: State, to: State) -> Self {
        let outcome = match (now.exists(), to.exists()) {
            (false, _) => Outcome::Create,
            (true, false) => Outcome::Remove,
            (true, true) => Outcome::Replace,
        };
        Self {
            tree,
            now,
            from: now,
            to,
            in_place: false,
            outcome,
        }
    }

    pub(super) fn is_active(&self) -> bool {
        use Outcome::{Create, Remove, Replace, SetMode};
        matches!(self.outcome, Create | Replace | Remove | SetMode)
    }

    /// Whether it will be carried out, at least once its conflict is out of the way.
    pub(super) fn is_intended(&self) -> bool {
        self.is_active() || matches!(self.outcome, Outcome::Conflict(_))
    }
}
