//! The gaps of a run: those that were recorded, and those that its header and its seal imply.

use std::ops::Deref;

use deed_evidence::{Gap, Header, Kind, Level, Summary, Witness};
use foldhash::HashMap;

use super::Kinds;
use crate::glob::within;

/// All that a recording may have missed, in the order in which it became known.
#[derive(Clone, Debug, Default)]
pub struct Gaps {
    all: Vec<Gap>,
    /// The index in `all` of each recorded gap. The key is the gap without its count.
    index: HashMap<Gap, usize>,
}

impl Deref for Gaps {
    type Target = [Gap];

    fn deref(&self) -> &[Gap] {
        &self.all
    }
}

impl Gaps {
    /// Keeps a recorded gap; `None` stands for a record that was not understood.
    /// The counts of gaps that are otherwise equal are summed.
    pub fn add(&mut self, gap: Option<&Gap>) {
        let detail = "a record was not understood";
        let unread = || Gap::new(Witness::Events, "unread_record", detail);
        let gap = gap.cloned().unwrap_or_else(unread);
        let mut sort = gap.clone();
        sort.count = None;
        // A nested sandbox has a gap for each kind of call that it makes on each of its filesystems.
        if gap.reason == "nested_mount" && !gap.kinds.is_empty() {
            sort.kinds = vec![Kind::Mount];
        }
        let index = *self.index.entry(sort).or_insert(self.all.len());
        match self.all.get_mut(index) {
            Some(old) => {
                old.count = old.count.zip(gap.count).map(|(a, b)| a.saturating_add(b));
                let new = gap.kinds.iter().filter(|kind| !old.kinds.contains(kind));
                old.kinds.append(&mut new.copied().collect());
            }
            None => self.all.push(gap),
        }
    }

    /// Adds the losses that the seal counts. If there is no seal, that becomes the first gap.
    pub fn add_seal(&mut self, summary: Option<&Summary>) {
        let Some(summary) = summary else {
            let detail =
                "the recording has no final seal, so anything may have happened after its end";
            self.index.values_mut().for_each(|index| *index += 1);
            return (self.all).insert(0, Gap::new(Witness::Events, "no_seal", detail));
        };
        let lost = ("lost_events", "the kernel could not deliver some events");
        let missed = ("missed_probes", "the kernel skipped some runs of a probe");
        for (count, (reason, detail)) in [(summary.lost, lost), (summary.missed, missed)] {
            let recorded = |gap: &Gap| {
                (&*gap.reason, gap.witness, &gap.path) == (reason, Witness::Events, &None)
                    && gap.kinds.is_empty()
            };
            if count > 0 && !self.all.iter().any(recorded) {
                let mut gap = Gap::new(Witness::Events, reason, detail);
                gap.count = Some(count);
                self.all.push(gap);
            }
        }
    }

    /// Adds a gap for each mount whose file names came from the arguments of system calls.
    pub fn add_syscall_mounts(&mut self, header: &Header) {
        let detail = "file names on this mount came from system calls, which the command could \
                      race; --accept-level syscall trusts them";
        for mount in header.mounts.iter().filter(|it| it.level != Level::Kernel) {
            let mut gap = Gap::new(Witness::Events, "syscall_level", detail);
            (gap.path, gap.subtree) = (Some(mount.path.clone()), true);
            gap.kinds = Kinds::FILES.iter().collect();
            self.all.push(gap);
        }
    }

    /// Whether an event of one of `kinds` may be missing. With a `path`, only gaps that cover it count.
    pub fn hide(&self, kinds: Kinds, path: Option<&[u8]>) -> bool {
        let mut gaps = self.all.iter().filter(|gap| gap.witness == Witness::Events);
        gaps.any(|gap| hidden_kinds(gap).meets(kinds) && path.is_none_or(|it| covers(gap, it)))
    }

    /// Whether the snapshots may be wrong about `path`, or a change to it may have no event.
    pub fn hide_change(&self, path: &[u8]) -> bool {
        let mut gaps = self.all.iter().filter(|gap| gap.witness == Witness::Files);
        gaps.any(|gap| covers(gap, path)) || self.hide(Kinds::CHANGES, Some(path))
    }
}

/// The kinds of event that a gap may hide. A gap on a path is about files, unless it lists others.
pub fn hidden_kinds(gap: &Gap) -> Kinds {
    match (&gap.kinds[..], &gap.path) {
        ([], None) => Kinds::ALL,
        ([], Some(_)) => Kinds::FILES,
        (kinds, _) => (kinds.iter()).fold(Kinds::default(), |all, &it| all.with(Kinds::of(&[it]))),
    }
}

fn covers(gap: &Gap, path: &[u8]) -> bool {
    let holds = |top: &[u8]| within(path, top).is_some_and(|rest| gap.subtree || rest.is_empty());
    gap.path.as_deref().is_none_or(holds)
}
