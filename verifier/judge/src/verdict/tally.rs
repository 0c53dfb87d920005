//! What has been found for one leaf: how many matches, a few to cite, and why there may be more.

use deed_evidence::Event;

use crate::{Citation, Verdict};

/// How many events a rule lists by number.
pub(super) const MAX_EVENTS: usize = 100;
/// How many events or files a rule describes in full.
pub(super) const MAX_CITATIONS: usize = 10;

#[derive(Clone, Default)]
pub(super) struct Cited {
    /// The first events that matched.
    pub(super) events: Vec<u64>,
    /// How many did.
    pub(super) total: u64,
    /// The first that differ from each other.
    pub(super) citations: Vec<Citation>,
}

impl Cited {
    pub(super) fn add(&mut self, event: &Event, cite: impl FnOnce() -> Citation) {
        self.total += 1;
        if self.events.len() < MAX_EVENTS {
            self.events.push(event.seq);
        }
        let alike = |cited: &&mut Citation| {
            let old = &cited.event;
            (
                old.kind,
                old.process,
                old.error,
                old.addr,
                old.port,
                old.target,
            ) == (
                event.kind,
                event.process,
                event.error,
                event.addr,
                event.port,
                event.target,
            ) && (&old.path, &old.to, &old.call) == (&event.path, &event.to, &event.call)
                && (&old.argv, &old.host, &old.name) == (&event.argv, &event.host, &event.name)
                && (old.mode, old.signal) == (event.mode, event.signal)
        };
        if let Some(cited) = self.citations.iter_mut().find(alike) {
            cited.repeats += 1;
        } else if self.citations.len() < MAX_CITATIONS {
            self.citations.push(cite());
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Tally {
    /// The calls that matched.
    pub(super) sure: u64,
    /// The calls that matched or may have.
    pub(super) possible: u64,
    pub(super) cited: Cited,
    /// The first event that may have matched.
    pub(super) first_maybe: Option<u64>,
    /// Why any number of matches may have been missed, at any moment.
    pub(super) doubts: Vec<Doubt>,
}

impl Tally {
    pub(super) fn count(
        &mut self,
        verdict: Verdict,
        event: &Event,
        cite: impl FnOnce() -> Citation,
    ) {
        self.possible = self.possible.saturating_add(event.count);
        if verdict == Verdict::Matched {
            self.sure = self.sure.saturating_add(event.count);
            self.cited.add(event, cite);
        } else {
            self.first_maybe.get_or_insert(event.seq);
        }
    }
}

/// Why a leaf that has not matched is not clean either.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Doubt {
    /// The gap with this index.
    Gap(usize),
    /// A sentence.
    Said(String),
}
