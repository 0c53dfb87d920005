//! Sorts events into the groups that a reader turns on and off.

use deed_evidence::{Access, Errno, Event, Kind, Text};
use deed_judge::model::Written;
use serde::Serialize;

const ENOENT: Errno = Errno(2);

/// What the loader, the C library and the system's interpreters read to start a program.
const LIBRARIES: &[&str] = &[
    "/etc/ld.so.",
    "/etc/locale.alias",
    "/lib/",
    "/lib64/",
    "/usr/lib/",
    "/usr/lib64/",
    "/usr/local/lib/",
    "/usr/share/locale/",
];

/// Each has room of its own on the page, so that a flood of one crowds out no other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Group {
    Programs,
    Changes,
    Reads,
    Network,
    Output,
    Other,
    Gaps,
    Routine,
    Missing,
    Libraries,
    /// Only the page has this group.
    Wrapping,
    Housekeeping,
}

/// The group of an event. What a finding cites is never in one that is folded away, and nor is a
/// library that the run wrote.
pub(crate) fn group_of(event: &Event, written: &Written, chore: bool, cited: bool) -> Group {
    let group = by_kind(event);
    let loads = |path: &Text| {
        (is_library(path) || event.exe.as_ref() == Some(path)) && !written.contains(path)
    };
    match (event.kind, event.error) {
        _ if cited || group == Group::Gaps => group,
        _ if chore => Group::Housekeeping,
        _ if group == Group::Reads && event.path.as_ref().is_some_and(loads) => Group::Libraries,
        // A failed `exec` of this sort is a step in the search of PATH.
        (Kind::Fork | Kind::Exit | Kind::Open, None) | (Kind::Exec, Some(ENOENT)) => Group::Routine,
        (Kind::Open, Some(ENOENT)) if group == Group::Reads => Group::Missing,
        _ => group,
    }
}

fn is_library(path: &[u8]) -> bool {
    let below = |folder: &&str| path.starts_with(folder.as_bytes());
    LIBRARIES.iter().any(below) && memchr::memmem::find(path, b"/../").is_none()
}

pub(crate) fn by_kind(event: &Event) -> Group {
    use Kind::*;
    match event.kind {
        Fork | Exec | Exit => Group::Programs,
        Open if event.access != Some(Access::Read) => Group::Changes,
        Open | Read | List => Group::Reads,
        Connect | Bind | Listen | Accept | Send | Request => Group::Network,
        Output => Group::Output,
        Gap => Group::Gaps,
        kind if kind.is_change() => Group::Changes,
        _ => Group::Other,
    }
}
