//! The three truth values, and how hard a verdict is to forge.

use serde::{Deserialize, Serialize};

/// What the evidence says of a rule. The order makes `min` "and" and `max` "or".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Its condition does not hold.
    NotMatched,
    /// The evidence cannot tell.
    Unknown,
    /// Its condition holds.
    Matched,
}

impl Verdict {
    /// Tests a value that may be unknown.
    pub(crate) fn of<T>(value: Option<T>, test: impl FnOnce(T) -> bool) -> Self {
        value.map_or(Self::Unknown, |value| test(value).into())
    }

    pub(crate) fn and_then(self, other: impl FnOnce() -> Self) -> Self {
        match self {
            Self::NotMatched => self,
            _ => self.min(other()),
        }
    }
}

impl From<bool> for Verdict {
    fn from(holds: bool) -> Self {
        match holds {
            true => Self::Matched,
            false => Self::NotMatched,
        }
    }
}

impl std::ops::Not for Verdict {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::NotMatched => Self::Matched,
            Self::Unknown => Self::Unknown,
            Self::Matched => Self::NotMatched,
        }
    }
}

/// The witness that a verdict rests on, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Strength {
    /// What the command printed, which it can forge.
    Output,
    /// The file snapshots.
    State,
    /// The kernel's events.
    Kernel,
}
