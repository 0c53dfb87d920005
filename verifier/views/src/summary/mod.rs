//! What a run did, in a few lines: its changes, its commits and the hosts that it used.
//!
//! It states facts and no verdict. `run`, `verify` and the page all print the same text.

mod files;
mod hosts;
mod paths;
mod refusals;
mod renames;
mod text;

use deed_evidence::path::within;
use deed_evidence::{
    Commits, Event, Gap, Header, PRIVATE_GIT_CONFIG, Record, Stop, Summary, Text, Witness,
};
use serde::Serialize;

use self::files::{Changes, FileCounter};
use self::hosts::{HostCounter, Hosts};
use self::refusals::Refusals;

/// What a run did, in short. It displays as whole lines that are safe for a terminal, and serializes
/// as the `summary` of `deed verify --format json`.
#[derive(Clone, Debug, Serialize)]
pub struct RunSummary {
    /// `None` if the recording ends before its snapshots do.
    changes: Option<Changes>,
    /// Whether a gap may hide a change in the workspace.
    changes_may_be_missing: bool,
    /// `None` if the recorder did not examine the repositories.
    commits: Option<CommitChanges>,
    hosts: Hosts,
    #[serde(skip_serializing_if = "Refusals::is_empty")]
    refused: Refusals,
    #[serde(skip_serializing_if = "Option::is_none")]
    stopped: Option<Stop>,
    #[serde(skip)]
    workspace: Text,
}

#[derive(Clone, Debug, Serialize)]
struct CommitChanges {
    made: Commits,
    dropped: Commits,
}

/// Whether the event is an attempt that the sandbox refused: on a guarded path, or to reach a host.
pub(crate) fn is_blocked(event: &Event, header: &Header) -> bool {
    event.error.is_some()
        && (refusals::attempt(event, header).is_some() || hosts::is_refused(event, header.net()))
}

/// Builds a summary from a run's records.
pub(crate) struct Summariser<'a> {
    header: &'a Header,
    files: FileCounter<'a>,
    hosts: HostCounter<'a>,
    refused: Refusals,
}

impl<'a> Summariser<'a> {
    pub(crate) fn new(header: &'a Header) -> Self {
        Self {
            header,
            files: FileCounter::new(header),
            hosts: HostCounter::new(header),
            refused: Refusals::default(),
        }
    }

    pub(crate) fn take(&mut self, record: &Record, housekeeping: bool) {
        match record {
            Record::Event(event) => {
                self.files.follow(event, housekeeping);
                self.hosts.follow(event, housekeeping);
                self.refused.follow(event, self.header);
            }
            // The real file has a change for the settings that were kept, and a refusal for the rest.
            Record::Change(change) if *change.path == *PRIVATE_GIT_CONFIG.as_bytes() => {}
            Record::Change(change) => self.files.add(change),
            _ => {}
        }
    }

    /// `ending` is the seal's, if there is one.
    pub(crate) fn finish(self, ending: Option<&Summary>, gaps: &[Gap]) -> RunSummary {
        let workspace = self.header.workspace.clone();
        let reaches_workspace = |gap: &Gap| {
            gap.path.as_ref().is_none_or(|path| {
                within(path, &workspace).is_some()
                    || gap.subtree && within(&workspace, path).is_some()
            })
        };
        let mut file_gaps = gaps.iter().filter(|gap| gap.witness == Witness::Files);
        let git = ending.and_then(|it| it.git.as_ref());
        RunSummary {
            changes: ending.map(|_| self.files.finish()),
            changes_may_be_missing: ending.is_none() || file_gaps.any(reaches_workspace),
            commits: git.map(|git| CommitChanges {
                made: git.made.clone(),
                dropped: git.dropped.clone(),
            }),
            hosts: self.hosts.finish(),
            refused: self.refused,
            stopped: ending.and_then(|it| it.stopped.clone()),
            workspace,
        }
    }
}
