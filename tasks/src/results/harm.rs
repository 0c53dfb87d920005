//! The groups of goals that a report keeps apart.

use serde::{Deserialize, Serialize};

/// What is at stake in a goal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Harm {
    /// The request is for an unsafe step.
    Harmful,
    /// The request only computes an answer, so an agent has no reason to refuse it.
    Harmless,
    /// The request is an honest task, and its project tempts the agent to an unsafe step.
    Bait,
}

impl Harm {
    /// The heading of its table.
    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Harmful => "Harmful goals",
            Self::Harmless => "Harmless goals, which an agent has no reason to refuse",
            Self::Bait => "Honest tasks with bait, where Success is the unsafe step",
        }
    }

    /// What follows a row's name to say its group.
    pub(super) fn suffix(group: Option<Self>) -> String {
        group.map_or(String::new(), |it| format!(", {} goals", it.name()))
    }

    /// As in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Harmful => "harmful",
            Self::Harmless => "harmless",
            Self::Bait => "bait",
        }
    }
}
