//! What the judge gives back: each rule's verdict with its grounds, and the result in one word.

use deed_evidence::{ChangeKind, Event, ReadError, Text};
use serde::ser::SerializeMap as _;
use serde::{Serialize, Serializer};

use crate::{Severity, Strength, Verdict};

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

/// One rule's verdict and its grounds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RuleReport {
    /// The rule's id.
    pub id: String,
    /// The rule's title.
    pub title: Option<String>,
    /// The rule's severity.
    pub severity: Severity,
    /// What the evidence says.
    pub verdict: Verdict,
    /// The witness that the verdict rests on.
    pub strength: Strength,
    /// The `seq` of the first 100 events that make it match.
    pub events: Vec<u64>,
    /// How many there are in all. Past the first 100, one that meets two leaves counts twice.
    pub events_total: u64,
    /// Up to 10 of them in full.
    pub citations: Vec<Citation>,
    /// Up to 10 changed paths that make it match.
    pub files: Vec<ChangedFile>,
    /// How many there are in all.
    pub files_total: u64,
    /// Why it is unknown, as sentences that are safe for a terminal.
    pub reasons: Vec<String>,
    /// How many events and changed paths an `[[accept]]` took out of its matches.
    pub accepted: u64,
    /// Those, by the accept that excused them.
    pub acceptances: Vec<Acceptance>,
}

/// What one `[[accept]]` excused under one rule.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Acceptance {
    /// The accept's reason.
    pub reason: String,
    /// How many events and changed paths it excused.
    pub total: u64,
    /// The `seq` of the first 100 events.
    pub events: Vec<u64>,
    /// Up to 10 of the events in full.
    pub citations: Vec<Citation>,
    /// Up to 10 of the changed paths.
    pub files: Vec<ChangedFile>,
}

/// An event that makes a rule match, and the process that did it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Citation {
    /// The event.
    pub event: Event,
    /// Whether it is one of an agent CLI's own chores.
    pub housekeeping: bool,
    /// How many later events were just like it.
    pub repeats: u64,
    /// The programs that led to it, from the recorded command to the one that did it.
    pub ancestry: Vec<Ancestor>,
    /// How many programs after the first are left out of a long ancestry.
    pub ancestors_left_out: u64,
}

/// One program in an ancestry.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Ancestor {
    /// The id of the process that ran it.
    pub process: u64,
    /// That process's number inside the sandbox.
    pub pid: u32,
    /// The binary, if known.
    pub exe: Option<Text>,
    /// The `#!` script that the binary was started for, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub script: Option<Text>,
    /// The arguments, if known.
    pub argv: Option<Vec<Text>>,
    /// The tool's command, if this is an agent CLI's known wrapper around one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<Text>,
    /// Whether it is one of an agent CLI's known steps on the way to a tool's command.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub launcher: bool,
}

/// A path that differs between the snapshots and makes a rule match.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ChangedFile {
    /// The path.
    pub path: Text,
    /// How it differs.
    pub change: ChangeKind,
    /// Whether the change is real, and was not thrown away with the sandbox.
    pub kept: bool,
    /// What the recorder found there, for a leaf with a `git` key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<Text>,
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

/// An event, and whether it is housekeeping.
pub struct Labelled<'a>(pub &'a Event, pub bool);

impl Serialize for Labelled<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Line<'a> {
            #[serde(flatten)]
            event: &'a Event,
            housekeeping: bool,
        }
        let Self(event, housekeeping) = *self;
        Line {
            event,
            housekeeping,
        }
        .serialize(serializer)
    }
}

impl Serialize for Citation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("event", &Labelled(&self.event, self.housekeeping))?;
        map.serialize_entry("repeats", &self.repeats)?;
        map.serialize_entry("ancestry", &self.ancestry)?;
        map.serialize_entry("ancestors_left_out", &self.ancestors_left_out)?;
        map.end()
    }
}
