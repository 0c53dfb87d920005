//! The result of checking a recording in one word, and the exit status that goes with it.

use deed_evidence::ReadError;
use deed_judge::{RuleReport, Verdict};
use serde::Serialize;

/// Whether a recording is as it was signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Integrity {
    /// All of it is signed and sealed.
    Intact,
    /// It was cut short. What is there is signed.
    Incomplete,
    /// It is not what was signed.
    Altered,
}

/// A result in one word. Of several, the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// Intact and trusted, and no rule matched or is unknown.
    Clean,
    /// Nothing matched, but a rule is unknown or the seal is missing.
    Unknown,
    /// A rule matched.
    Matched,
    /// The file could not be read.
    Unreadable,
    /// The evidence is altered, not signed by a trusted key, or not as its receipts say.
    Refused,
}

impl Status {
    /// The exit status of `deed verify`.
    pub fn code(self) -> u8 {
        match self {
            Self::Clean => 0,
            Self::Matched => 1,
            Self::Unreadable => 2,
            Self::Refused => 3,
            Self::Unknown => 4,
        }
    }

    /// The result for evidence of a trusted signer, on which `rules` were judged.
    pub fn of_rules(rules: &[RuleReport], integrity: Integrity) -> Self {
        match (integrity, rules.iter().map(|rule| rule.verdict).max()) {
            (Integrity::Altered, _) => Self::Refused,
            (_, None) => Self::Unreadable,
            (_, Some(Verdict::Matched)) => Self::Matched,
            (Integrity::Intact, Some(Verdict::NotMatched)) => Self::Clean,
            _ => Self::Unknown,
        }
    }
}

impl From<&ReadError> for Status {
    fn from(error: &ReadError) -> Self {
        match error {
            ReadError::Io(_) | ReadError::Newer { .. } => Self::Unreadable,
            _ => Self::Refused,
        }
    }
}
