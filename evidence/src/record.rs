//! What follows the header: the records of a run, and the summary that seals it.

use serde::{Deserialize, Serialize};

use crate::{Change, Event, GitFacts, Message, SnapshotRoot, Text};

/// Where the command's output went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stream {
    /// Its stdout, and its stderr where the caller joined the two.
    Stdout,
    /// Its stderr.
    Stderr,
    /// Its terminal, of this size at the time.
    Terminal {
        /// Width in characters.
        columns: u16,
        /// Height in lines.
        rows: u16,
    },
}

/// A piece of what the command printed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    /// Nanoseconds since the command started.
    pub time_ns: u64,
    /// Where it went.
    pub stream: Stream,
    /// The bytes.
    pub data: Text,
}

/// A piece of a file in which the agent logged its own work: its word, and no witness of anything.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transcript {
    /// The file, as the sandbox names it. The pieces of one name are joined in order.
    pub name: Text,
    /// The bytes.
    pub data: Text,
}

/// One record. Events, output and messages come as they happened; changes and transcripts follow them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Record {
    /// Something a process did, or a gap.
    Event(Event),
    /// Something the command printed.
    Output(Output),
    /// A path that differs between the snapshots.
    Change(Change),
    /// Something the agent said that it did.
    Transcript(Transcript),
    /// Something that went to a model or came from it.
    Message(Message),
}

/// Why deed ended a run. If no field is set, the run could no longer be judged as `--stop-on` asks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stop {
    /// The id of the rule that matched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The host of the request that was held back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held: Option<Text>,
    /// The hidden or read-only path that the command got at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub breached: Option<Text>,
}

/// How a run ended, as its seal states it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// When it ended: RFC 3339, UTC.
    pub ended: String,
    /// The command's exit status, if it exited.
    pub status: Option<u8>,
    /// The signal that ended the command, if one did.
    pub signal: Option<u8>,
    /// Whether `--timeout` ended it.
    pub timed_out: bool,
    /// Why deed ended it for what it did, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped: Option<Stop>,
    /// How many events the kernel counted and could not deliver.
    pub lost: u64,
    /// How many times the kernel skipped a probe.
    pub missed: u64,
    /// How many times the sandbox was frozen so that the recorder could catch up.
    pub freezes: u64,
    /// The snapshots' hashes.
    pub snapshots: Vec<SnapshotRoot>,
    /// What became of the git repositories. `None` if the recorder did not examine them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<GitFacts>,
}
