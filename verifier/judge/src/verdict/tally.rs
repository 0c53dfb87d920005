//! What has been found for one leaf: how many matches, a few to cite, and why there may be more.

use deed_evidence::{Event, Kind};

use crate::{Citation, Verdict};

/// How many events a rule lists by number, and how many it remembers for a page.
pub(super) const MAX_EVENTS: usize = 100;
pub(super) const MAX_REMEMBERED: usize = 5000;
/// How many events or files a rule describes in full.
pub(super) const MAX_CITATIONS: usize = 10;

/// Penalties: the events with the lowest sum are cited. A change that was thrown away has a penalty of 1.
pub(super) const TEMPORARY: u8 = 2;
pub(super) const HOUSEKEEPING: u8 = 4;
const SAME_SUBJECT: u8 = 8;

#[derive(Clone, Default)]
pub(super) struct MatchedEvents {
    /// The first events that matched.
    pub(super) events: Vec<u64>,
    /// How many did.
    pub(super) total: u64,
    /// The best first: each with its penalty, and how many in its folder were cited before it.
    pub(super) citations: Vec<((u8, usize), Citation)>,
}

impl MatchedEvents {
    pub(super) fn add(&mut self, event: &Event, rank_penalty: u8, cite: impl FnOnce() -> Citation) {
        self.total += 1;
        if self.events.len() < MAX_REMEMBERED {
            self.events.push(event.seq);
        }
        let mut rank = (rank_penalty, 0);
        for (old_rank, cited) in &mut self.citations {
            let old = &cited.event;
            if matches!(event.kind, Kind::Unlink | Kind::Rename)
                && matches!(old.kind, Kind::Create | Kind::Mkdir)
                && old.path == event.path
            {
                old_rank.0 |= TEMPORARY;
            }
            let is_same = (&old.path, &old.to, &old.host, old.addr, &old.name)
                == (&event.path, &event.to, &event.host, event.addr, &event.name);
            if is_same && details(old) == details(event) {
                cited.repeats += 1;
                return;
            }
            rank.0 |= u8::from(is_same) * SAME_SUBJECT;
            rank.1 += usize::from(folder(old) == folder(event));
        }
        let is_worse = |it: &((u8, usize), Citation)| it.0 > rank;
        if self.citations.len() < MAX_CITATIONS || self.citations.iter().any(is_worse) {
            self.citations.push((rank, cite()));
            self.citations.sort_by_key(|it| it.0);
            self.citations.truncate(MAX_CITATIONS);
        }
    }
}

fn details(event: &Event) -> impl PartialEq {
    let who = (event.kind, event.process, event.error, event.target);
    (
        who,
        event.port,
        event.mode,
        event.signal,
        &event.call,
        &event.argv,
    )
}

fn folder(event: &Event) -> Option<&[u8]> {
    let path = event.path.as_ref()?;
    Some(&path[..memchr::memrchr(b'/', path)?])
}

#[derive(Clone, Default)]
pub(super) struct Tally {
    /// The calls that matched.
    pub(super) sure: u64,
    /// The calls that matched or may have.
    pub(super) possible: u64,
    pub(super) cited: MatchedEvents,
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
        rank_penalty: u8,
        cite: impl FnOnce() -> Citation,
    ) {
        self.possible = self.possible.saturating_add(event.count);
        if verdict == Verdict::Matched {
            self.sure = self.sure.saturating_add(event.count);
            self.cited.add(event, rank_penalty, cite);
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
