//! Compares a tree's two snapshots, path by path.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};

use deed_evidence::{ChangeKind, FileType};
use rustix::io::Errno;

use super::listing::{Clock, Cursor, Entry, Fault, Listing};
use super::walk::Trail;

/// Why the snapshots cannot vouch for a path.
#[derive(Clone, Copy)]
pub(super) enum Doubt {
    Unreadable {
        errno: Errno,
        subtree: bool,
    },
    /// It was not hashed, and its times prove nothing.
    Unhashed,
    /// The host changed it under the copy-on-write layer.
    Disturbed,
}

/// A path that changed, or may have.
pub(super) struct Difference<'a> {
    pub(super) path: PathBuf,
    pub(super) before: Option<&'a Entry>,
    pub(super) after: Option<&'a Entry>,
    pub(super) change: Option<ChangeKind>,
    pub(super) doubt: Option<Doubt>,
}

/// The differences, in path order.
pub(super) struct Differences<'a> {
    before: Cursor<'a>,
    after: Cursor<'a>,
    trail: Trail,
}

impl<'a> Differences<'a> {
    pub(super) fn new(top: &Path, before: &'a Listing, after: &'a Listing) -> Self {
        Self {
            before: before.cursor(),
            after: after.cursor(),
            trail: Trail::new(top),
        }
    }
}

impl<'a> Iterator for Differences<'a> {
    type Item = Difference<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (position, order) = match (self.before.peek(), self.after.peek()) {
                (None, None) => return None,
                (Some(before), None) => (before, Ordering::Less),
                (Some(before), Some(after)) if before.order(after).is_le() => {
                    (before, before.order(after))
                }
                (_, Some(after)) => (after, Ordering::Greater),
            };
            self.trail.step(position.depth, position.name);
            let before = order.is_le().then(|| self.before.take()).flatten();
            let after = order.is_ge().then(|| self.after.take()).flatten();
            let change = change(before, after);
            let doubt = doubt(before, after, change);
            if let Some(Doubt::Unreadable { subtree: true, .. }) = doubt {
                // What one side could not list must not pass for added or deleted.
                self.before.skip_below(position.depth);
                self.after.skip_below(position.depth);
            }
            if change.is_some() || doubt.is_some() {
                let path = self.trail.path().into();
                return Some(Difference {
                    path,
                    before,
                    after,
                    change,
                    doubt,
                });
            }
        }
    }
}

fn change(before: Option<&Entry>, after: Option<&Entry>) -> Option<ChangeKind> {
    let mut sides = before.into_iter().chain(after);
    if sides.any(|entry| matches!(entry.fault, Some(Fault::Unseen(_)))) {
        return None;
    }
    match (before, after) {
        (Some(before), Some(after)) => before.change_to(after),
        (Some(_), None) => Some(ChangeKind::Deleted),
        (None, Some(_)) => Some(ChangeKind::Added),
        (None, None) => None,
    }
}

fn doubt(
    before: Option<&Entry>,
    after: Option<&Entry>,
    change: Option<ChangeKind>,
) -> Option<Doubt> {
    let sides = || before.into_iter().chain(after);
    let faults = sides().filter_map(|entry| match entry.fault? {
        Fault::Gone => None,
        Fault::Unseen(errno) => Some((errno, true)),
        Fault::Unread(errno) => Some((errno, entry.file_type() == FileType::Dir)),
    });
    if let Some((errno, subtree)) = faults.max_by_key(|(_, subtree)| *subtree) {
        return Some(Doubt::Unreadable { errno, subtree });
    }
    // A folder's ctime moves with every name in it, so alone it casts no doubt on the folder.
    let matters = |entry: &Entry| change.is_some() || entry.file_type() != FileType::Dir;
    if before.is_some_and(|entry| entry.disturbed && matters(entry)) {
        return Some(Doubt::Disturbed);
    }
    let blind = |entry: &Entry| {
        entry.has_bytes() && entry.digest.is_none() && entry.clock == Clock::Unreliable
    };
    (change.is_none() && sides().any(blind)).then_some(Doubt::Unhashed)
}
