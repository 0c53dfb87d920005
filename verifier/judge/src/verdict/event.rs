//! Tests one event against one `event` leaf.

use deed_evidence::{Access, Errno, Event, Header, Kind, Text};
use fixedbitset::FixedBitSet;

use super::labels::Labels;
use crate::Verdict::{self, Matched, NotMatched, Unknown};
use crate::glob::{Automaton, Place};
use crate::model::names::FileNames;
use crate::model::{Kinds, Matches, Process, Written, is_connecting};
use crate::policy::{EventLeaf, Mode, Wanted};

/// ESRCH.
const NO_PROCESS: Errno = Errno(3);

/// The kinds of event that can match a leaf. Besides the leaf's own kinds,
/// a failed `open` counts as a failed read or write, and a rename or link to a path as a write to it.
pub(super) fn matching_kinds(leaf: &EventLeaf) -> Kinds {
    let mut kinds = leaf.kinds;
    if leaf.result != Wanted::Ok && kinds.meets(Kinds::of(&[Kind::Read, Kind::Write])) {
        kinds = kinds.with(Kinds::of(&[Kind::Open]));
    }
    if leaf.path.is_some() && kinds.has(Kind::Write) {
        kinds = kinds.with(Kinds::of(&[Kind::Rename, Kind::Link]));
    }
    kinds
}

/// An event, with what is known of its names and its process.
pub(super) struct Subject<'a> {
    pub(super) event: &'a Event,
    /// Whether the event is housekeeping.
    pub(super) is_housekeeping: bool,
    pub(super) globs: &'a Automaton,
    pub(super) header: &'a Header,
    pub(super) labels: &'a Labels,
    pub(super) written: &'a Written,
    pub(super) process: &'a Process,
    /// On a `signal`, the program of the process that it was for, if that is known.
    pub(super) target: Option<&'a Matches>,
    pub(super) path: Option<FileNames>,
    pub(super) to: Option<FileNames>,
    /// On a failed `exec`, the verdict of each `argv` test on the arguments that it tried.
    pub(super) tried: Option<Vec<Verdict>>,
    /// Whether `path` was a symbolic link when the run began.
    pub(super) was_link: bool,
}

impl Subject<'_> {
    /// A shortcut: a leaf with a path selector outside this set cannot match. `None` means test every leaf.
    pub(super) fn selected(&self) -> Option<&FixedBitSet> {
        let is_plain = match self.event.kind {
            Kind::Rename | Kind::Link | Kind::Symlink | Kind::Exec => false,
            _ => !self.was_link && self.event.addr.is_none(),
        };
        let place = self.path.as_ref().filter(|_| is_plain)?.only()?;
        Some(&self.globs.meaning(place).is)
    }

    #[inline]
    pub(super) fn test(&self, leaf: &EventLeaf) -> Verdict {
        let path = leaf
            .path
            .map_or(Matched, |selector| self.path(leaf, selector));
        path.and_then(|| self.test_but_path(leaf))
    }

    pub(super) fn test_but_path(&self, leaf: &EventLeaf) -> Verdict {
        Verdict::from(leaf.housekeeping || !self.is_housekeeping)
            .and_then(|| self.kind(leaf))
            .and_then(|| self.result(leaf.result))
            .and_then(|| self.process(leaf))
            .and_then(|| Self::details(self.event, leaf))
            .and_then(|| leaf.is.map_or(Matched, |label| self.has(label)))
            .and_then(|| leaf.is_not.map_or(Matched, |label| !self.has(label)))
    }

    fn kind(&self, leaf: &EventLeaf) -> Verdict {
        let event = self.event;
        // Of the kinds that `matching_kinds` adds, only an `open` needs a further test.
        if leaf.kinds.has(event.kind) || event.kind != Kind::Open {
            return Matched;
        }
        let (reads, writes) = (leaf.kinds.has(Kind::Read), leaf.kinds.has(Kind::Write));
        match event.access {
            _ if event.error.is_none() => NotMatched,
            Some(Access::Read) => reads.into(),
            Some(Access::Write) => writes.into(),
            Some(Access::ReadWrite) => Matched,
            None => Unknown.max((reads && writes).into()),
        }
    }

    fn result(&self, wanted: Wanted) -> Verdict {
        let (failed, begun) = (self.event.error.is_some(), is_connecting(self.event));
        match wanted {
            Wanted::Any => Matched,
            Wanted::Ok => (!failed || begun).into(),
            Wanted::Failed if begun => Unknown,
            Wanted::Failed => failed.into(),
        }
    }

    #[inline]
    fn path(&self, leaf: &EventLeaf, selector: usize) -> Verdict {
        let event = self.event;
        let is = |place: Place| self.globs.meaning(place).is.contains(selector);
        let file =
            |known: &Option<FileNames>| known.as_ref().map_or(Unknown, |known| known.any_link(is));
        let name =
            |known: &Option<FileNames>| Verdict::of(known.as_ref(), |known| known.any_name(is));
        // Replacing a folder replaces all below it: a rename to `~/.ssh` matches `~/.ssh/config`.
        let name_or_parent = |known: &Option<FileNames>| {
            let leads =
                |known: &FileNames| self.globs.meaning(known.own()).leads_to.contains(selector);
            Verdict::of(known.as_ref(), |known| known.any_name(is) || leads(known))
        };
        match event.kind {
            Kind::Rename | Kind::Link if !leaf.kinds.has(event.kind) => {
                // `mv a b` counts as a write to `b`, unless the selector selects `a` as well.
                let own = |known: &Option<FileNames>| {
                    Verdict::of(known.as_ref(), |known| is(known.own()))
                };
                let (from, to) = (own(&self.path), own(&self.to));
                let back = Verdict::from(event.exchange).min(from).min(!to);
                to.min(!from).max(back)
            }
            Kind::Rename => name_or_parent(&self.path).max(name_or_parent(&self.to)),
            Kind::Link if leaf.link_source => file(&self.path).max(name_or_parent(&self.to)),
            Kind::Link => name_or_parent(&self.to),
            Kind::Symlink => name_or_parent(&self.path),
            Kind::Unlink if self.was_link => name_or_parent(&self.path),
            Kind::Unlink => name(&self.path),
            Kind::Exec if event.error.is_none() => self.exe(selector),
            _ if event.addr.is_some() => leaf.path_optional.into(),
            _ => file(&self.path),
        }
    }

    fn exe(&self, selector: usize) -> Verdict {
        match self.process.program.as_ref().map(|it| &it.matches) {
            Some(program) => found(program.selected.contains(selector), program.named),
            None => found(false, self.process.ancestry_known),
        }
    }

    pub(super) fn process(&self, leaf: &EventLeaf) -> Verdict {
        let process = self.process;
        let ancestor =
            |selector| found(process.ancestors.contains(selector), process.ancestry_known);
        let argv = |test: usize| {
            let passed = match (self.event.kind, self.event.error) {
                (Kind::Exec, Some(_)) => self.tried.as_ref(),
                _ => process
                    .program
                    .as_ref()
                    .and_then(|program| program.matches.argv.as_ref()),
            };
            passed.map_or(Unknown, |verdicts| verdicts[test])
        };
        let target = |selector| match &self.target {
            Some(program) => found(program.selected.contains(selector), program.named),
            // A signal that failed because there was no such process matches no program.
            None => found(
                false,
                self.event.target.is_none() && self.event.error == Some(NO_PROCESS),
            ),
        };
        leaf.exe
            .map_or(Matched, |selector| self.exe(selector))
            .min(leaf.target.map_or(Matched, target))
            .min(leaf.ancestor.map_or(Matched, ancestor))
            .min(leaf.argv.map_or(Matched, argv))
    }

    pub(super) fn details(event: &Event, leaf: &EventLeaf) -> Verdict {
        let unix = event.path.is_some() && event.addr.is_none() && event.kind != Kind::Secret;
        if unix && !(leaf.addr.is_empty() && leaf.port.is_empty()) {
            return NotMatched;
        }
        let host = |pattern: &regex::bytes::Regex, host: &Text| {
            pattern.is_match(&host.strip_suffix(b".").unwrap_or(host).to_ascii_lowercase())
        };
        let is_folder = event.folder || event.kind == Kind::Mkdir;
        let (name, call) = (event.name.as_ref(), event.call.as_deref());
        one_of(&leaf.addr, event.addr, |it, addr| {
            it.holds(addr, event.kind)
        })
        .min(is_among(&leaf.port, event.port))
        .min(is_among(&leaf.signal, event.signal))
        .min(one_of(&leaf.host, event.host.as_ref(), host))
        .min(one_of(&leaf.name, name, |it, name| it.is_match(name)))
        .min(one_of(&leaf.call, call, |it, call| it.as_bytes() == call))
        .min(has_mode(&leaf.mode, event.mode, is_folder))
    }
}

/// The verdict of a search that may not have seen everything.
fn found(found: bool, complete: bool) -> Verdict {
    match (found, complete) {
        (true, _) => Matched,
        (false, true) => NotMatched,
        (false, false) => Unknown,
    }
}

/// [`one_of`], where the test is equality.
pub(super) fn is_among<T: PartialEq>(wanted: &[T], value: Option<T>) -> Verdict {
    one_of(wanted, value.as_ref(), |it, value| it == value)
}

/// [`one_of`], for permission bits.
pub(super) fn has_mode(wanted: &[Mode], mode: Option<u32>, is_folder: bool) -> Verdict {
    one_of(wanted, mode, |it, mode| it.holds(mode, is_folder))
}

/// Whether a value, which may be unknown, passes one of the tests. An empty list always passes.
fn one_of<T, V: Copy>(tests: &[T], value: Option<V>, passes: impl Fn(&T, V) -> bool) -> Verdict {
    match tests {
        [] => Matched,
        _ => Verdict::of(value, |value| tests.iter().any(|test| passes(test, value))),
    }
}
