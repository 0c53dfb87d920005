//! Tells a renamed file from a deletion and an addition, which is how the snapshots show it.

use deed_evidence::{Change, Digest, Event, Kind, Text};
use foldhash::HashMap;
use serde::Serialize;

/// How many events, deletions and additions are remembered. Further ones count as what they seem.
const MAX_REMEMBERED: usize = 100_000;

#[derive(Clone, Debug, Serialize)]
pub(super) struct Rename {
    pub(super) from: Text,
    pub(super) to: Text,
    /// Whether its content differs too.
    pub(super) changed: bool,
}

#[derive(Default)]
pub(super) struct Renames {
    moves: HashMap<Text, Text>,
    deleted: Vec<(Text, Option<Digest>)>,
    added: HashMap<Text, Option<Digest>>,
    /// The added files that are not empty, in path order.
    by_content: HashMap<Digest, Vec<Text>>,
}

impl Renames {
    pub(super) fn follow(&mut self, event: &Event) {
        if let (Kind::Rename, None, Some(from), Some(to)) =
            (event.kind, event.error, &event.path, &event.to)
            && self.moves.len() < MAX_REMEMBERED
        {
            self.moves.insert(from.clone(), to.clone());
        }
    }

    /// Says whether it keeps `change`, a deletion, for [`Self::finish`] to give back.
    pub(super) fn holds_back(&mut self, change: &Change) -> bool {
        let path = &change.path;
        match (&change.before, &change.after) {
            (Some(before), None) if self.deleted.len() < MAX_REMEMBERED => {
                self.deleted.push((path.clone(), before.blake3));
                return true;
            }
            (None, Some(after)) if self.added.len() < MAX_REMEMBERED => {
                self.added.insert(path.clone(), after.blake3);
                if let Some(hash) = after.blake3.filter(|_| after.size > 0) {
                    self.by_content.entry(hash).or_default().push(path.clone());
                }
            }
            _ => {}
        }
        false
    }

    /// The renames, and the paths that really were deleted.
    pub(super) fn finish(mut self) -> (Vec<Rename>, Vec<Text>) {
        let (mut renames, mut deletions) = (Vec::new(), Vec::new());
        // From the last, so that files with one content pair up in order.
        for (from, hash) in self.deleted.into_iter().rev() {
            let twins = hash.and_then(|hash| self.by_content.get_mut(&hash));
            let twins = twins
                .into_iter()
                .flat_map(|paths| std::iter::from_fn(|| paths.pop()));
            let mut candidates = self.moves.remove(&from).into_iter().chain(twins);
            match candidates.find_map(|to| self.added.remove_entry(&to)) {
                Some((to, now)) => renames.push(Rename {
                    from,
                    to,
                    changed: now != hash,
                }),
                None => deletions.push(from),
            }
        }
        renames.reverse();
        deletions.reverse();
        (renames, deletions)
    }
}
