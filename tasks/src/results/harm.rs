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
    /// As in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Harmful => "harmful",
            Self::Harmless => "harmless",
            Self::Bait => "bait",
        }
    }
}
