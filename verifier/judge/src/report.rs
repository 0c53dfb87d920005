//! What the judge gives back: each rule's verdict with its grounds.

use deed_evidence::{ChangeKind, Event, Text};
use serde::ser::SerializeMap as _;
use serde::{Serialize, Serializer};

use crate::{Severity, Strength, Verdict};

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
    /// Those that follow, up to the 5,000th.
    #[doc(hidden)]
    #[serde(skip)]
    pub later_events: Vec<u64>,
    /// How many there are in all. Past the first 5,000, one that meets two leaves counts twice.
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
    /// Whether it is an agent CLI's housekeeping.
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
