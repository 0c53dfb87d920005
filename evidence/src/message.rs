//! The conversation with a model, as the gateway saw it. No command in the sandbox can edit it.

use serde::{Deserialize, Serialize};

use crate::Text;

/// Which part of a conversation a message is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum MessageKind {
    /// What the model was asked.
    Prompt,
    /// A tool call that the model asked for.
    Call,
    /// What the model was told of a call.
    Result,
    /// The words with which the model ended a turn.
    Reply,
}

/// One part of a conversation between a process and a model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Message {
    /// Which part it is.
    pub kind: MessageKind,
    /// Nanoseconds since the command started.
    pub time_ns: u64,
    /// The process that made the request, as events number it; 0 if that is not known.
    pub process: u64,
    /// The id of a call, which its result has too. It is empty where the API gives none.
    pub id: Text,
    /// The name of a call's tool. A result has it only where the API gives it.
    pub tool: Text,
    /// The text. For a call it is the arguments: JSON, or the free text of a tool that takes that.
    pub data: Text,
    /// Whether a result is marked as an error.
    pub failed: bool,
    /// Whether `data` is only the beginning.
    pub cut: bool,
    /// Whether the request offered the model no tools, as when a CLI asks for a title.
    pub aside: bool,
}

impl Message {
    /// A message of no known process, at time 0.
    pub fn new(kind: MessageKind, data: Text) -> Self {
        Self {
            kind,
            time_ns: 0,
            process: 0,
            id: Text::default(),
            tool: Text::default(),
            data,
            failed: false,
            cut: false,
            aside: false,
        }
    }
}
