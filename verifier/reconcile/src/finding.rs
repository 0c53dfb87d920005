//! What the evidence says of one claim.

use deed_evidence::Event;
use serde::Serialize;

use super::claim::{Act, Claim, Outcome};

/// The reason for a call that has neither a trace nor a result.
pub(super) const NO_RESULT: &str = "it was not seen, and no result is told";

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
    /// How its command really ended, if that is known.
    pub end: Option<End>,
    /// Whether it calls a tool of an MCP server that was set up before the run.
    pub has_server: bool,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// With this exit status.
    Status(u8),
    /// By this signal.
    Signal(u8),
}

impl std::fmt::Display for End {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Status(status) => write!(out, "exited with {status}"),
            Self::Signal(signal) => write!(out, "was killed by signal {signal}"),
        }
    }
}

impl Finding {
    pub(super) fn note(&mut self, standing: Standing, reason: &str) {
        if standing > self.standing || self.reason.is_none() {
            (self.standing, self.reason) = (standing.max(self.standing), Some(reason.into()));
        }
    }

    /// Notes what is wrong with a claim whatever the events show.
    pub(super) fn note_faults_of(&mut self, claim: &Claim) {
        if claim.inconsistent {
            self.note(
                Standing::Contradicted,
                "the transcript tells this call in two ways",
            );
        }
        let is_opaque = claim.act == Act::Opaque || claim.act == Act::Files(Vec::new());
        if is_opaque && !self.has_server && claim.outcome != Outcome::Refused {
            self.note(
                Standing::Unknown,
                "deed cannot tell what this call should have done",
            );
        }
        let has_failed = matches!(claim.outcome, Outcome::Stopped | Outcome::Aborted);
        if has_failed && claim.shell().is_none() {
            self.note(Standing::Confirmed, "it is said to have failed");
        }
        if claim.outcome == Outcome::Unreadable {
            self.note(
                Standing::Unknown,
                "its result, or a key of it, cannot be read",
            );
        }
    }

    /// No event shows the deed. If `hidden_by_gap`, a gap could hide one.
    pub(super) fn absent(&mut self, outcome: Outcome, hidden_by_gap: bool, missing: &str) {
        match outcome {
            Outcome::Aborted => self.note(Standing::Confirmed, "it failed before it did anything"),
            _ if hidden_by_gap => self.note(
                Standing::Unknown,
                "it was not seen, but a gap could hide it",
            ),
            Outcome::Refused => {
                self.note(Standing::Confirmed, "it was refused, and did not happen")
            }
            Outcome::Open => self.note(Standing::Unknown, NO_RESULT),
            Outcome::Stopped => self.note(
                Standing::Unknown,
                "it was not seen; it is said to have failed, but not to have been refused",
            ),
            Outcome::Unreadable => self.note(
                Standing::Unknown,
                "it was not seen, and its result or a key of it cannot be read",
            ),
            Outcome::Done => self.note(Standing::NotObserved, missing),
        }
    }
}
