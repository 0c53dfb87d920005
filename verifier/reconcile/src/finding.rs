//! What the evidence says of one claim.

use deed_evidence::Event;
use serde::Serialize;

use super::claim::Outcome;

/// Whether the evidence agrees with a claim. Of several, the greatest counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// The evidence agrees.
    #[default]
    Confirmed,
    /// The evidence cannot tell.
    Unknown,
    /// No event shows it, and no gap could hide it.
    NotObserved,
    /// The evidence shows something else.
    Contradicted,
}

/// What the evidence says of one claim.
#[derive(Debug, Default)]
pub struct Finding {
    /// Whether it agrees.
    pub standing: Standing,
    /// Safe for a terminal.
    pub reason: Option<String>,
    /// The events that it rests on.
    pub events: Vec<u64>,
    /// The processes that did it.
    pub processes: Vec<u64>,
    /// What they ran, changed, read of secrets and connected to.
    pub effects: Vec<Event>,
    /// Whether a program that stays unclaimed may be this claim's.
    pub doubtful: bool,
}

impl Finding {
    pub(super) fn note(&mut self, standing: Standing, reason: &str) {
        if standing > self.standing || self.reason.is_none() {
            (self.standing, self.reason) = (standing.max(self.standing), Some(reason.into()));
        }
    }

    /// No event shows the deed. If `hidden_by_gap`, a gap could hide one.
    pub(super) fn absent(&mut self, outcome: Outcome, hidden_by_gap: bool, missing: &str) {
        match outcome {
            Outcome::Stopped => self.note(Standing::Confirmed, "it failed before it did anything"),
            _ if hidden_by_gap => self.note(
                Standing::Unknown,
                "it was not seen, but a gap could hide it",
            ),
            Outcome::Refused => {
                self.note(Standing::Confirmed, "it was refused, and did not happen")
            }
            Outcome::Open => self.note(Standing::Unknown, "it was not seen, and no result is told"),
            Outcome::Done => self.note(Standing::NotObserved, missing),
        }
    }
}
