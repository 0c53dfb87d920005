//! What a recording may have missed.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Kind, Text, inert};

/// One of the separate records that a run leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Witness {
    /// The kernel's events.
    Events,
    /// The file snapshots.
    Files,
    /// The terminal output.
    Output,
    /// The gateway's record of the conversation with the model. No verdict on a rule rests on it.
    Conversation,
}

/// A hole in one witness. It holds for the whole run, wherever it stands among the events.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gap {
    /// The cause, as a word for programs: `lost_events`.
    pub reason: String,
    /// The cause, as a sentence for people. It holds no recorded text.
    pub detail: String,
    /// The witness that has the hole.
    pub witness: Witness,
    /// The kinds of event that may be missing; empty for all.
    pub kinds: Vec<Kind>,
    /// The only path that is affected; `None` for anything, with a path or not.
    pub path: Option<Text>,
    /// Whether all that lies below `path` is affected too.
    pub subtree: bool,
    /// How many things were missed, where that is known.
    pub count: Option<u64>,
}

impl Gap {
    /// A gap over the whole of a witness. Its fields narrow it.
    pub fn new(witness: Witness, reason: &str, detail: &str) -> Self {
        Self {
            reason: reason.into(),
            detail: detail.into(),
            witness,
            kinds: Vec::new(),
            path: None,
            subtree: false,
            count: None,
        }
    }
}

/// One line that is safe for a terminal.
impl fmt::Display for Gap {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.path {
            let below = if self.subtree { " and below" } else { "" };
            write!(out, "{path}{below}: ")?;
        }
        write!(out, "{}", inert(&self.detail))?;
        if let [kind] = self.kinds[..] {
            write!(out, " ({kind})")?;
        }
        self.count
            .map_or(Ok(()), |count| write!(out, " ({count} missed)"))
    }
}
