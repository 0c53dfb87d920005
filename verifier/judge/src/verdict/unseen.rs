//! Makes leaves unknown in three cases that no gap describes well: a file changed with no event, a path
//! has no snapshot, or the recorder did not look for links in a folder.

use deed_evidence::kinds::new_name;
use deed_evidence::{Change, ChangeKind, Event, FileState, FileType, Header, Kind, Text};
use fixedbitset::FixedBitSet;

use super::Judge;
use super::event::{has_mode, matching_kinds};
use super::gaps::{add_doubt, selectors};
use super::tally::Doubt;
use crate::Verdict::Matched;
use crate::glob::{Searched, Shape, within};
use crate::model::{Kinds, Sort};

/// The sandbox's own mounts. Files can be made only in the last.
const KERNEL_MOUNTS: [&[u8]; 4] = [b"/proc", b"/sys", b"/dev", SHARED_MEMORY];
const SHARED_MEMORY: &[u8] = b"/dev/shm";

impl Judge<'_> {
    /// A change that no event explains was made from outside, by an editor or a second agent, unless
    /// the probes missed it. So it makes unknown just those leaves that its events could have matched.
    pub(super) fn doubt_unexplained(&mut self, change: &Change) {
        let mut reach = self.names.reach(&change.path, false, &[]);
        let mut sides = change.before.iter().chain(&change.after);
        if sides.any(|side| side.file_type == FileType::Symlink) {
            let place = self.names.resolve(&change.path).own();
            reach.union_with(&self.names.globs.meaning(place).leads_to);
        }
        let own = [Sort::State, Sort::Scratch, Sort::Folder];
        let is_housekeeping =
            (own.iter()).any(|&sort| self.run.housekeeping.is(sort, &change.path));
        let (kinds, after) = (possible_kinds(change), change.after.as_ref());
        for (leaf, tally) in self.policy.events.iter().zip(&mut self.tallies) {
            let fits = |it: &FileState| {
                has_mode(&leaf.mode, Some(it.mode), it.file_type == FileType::Dir) == Matched
            };
            let missed = kinds.meets(matching_kinds(leaf))
                && leaf.path.is_none_or(|selector| reach.contains(selector));
            // A file that is gone may have been renamed, and then used under its new name.
            let misnamed = after.is_none() && selectors(leaf).any(|it| reach.contains(it));
            if (missed || misnamed)
                && (leaf.addr.is_empty() && leaf.port.is_empty() && leaf.name.is_empty())
                && (leaf.mode.is_empty() || after.is_some_and(fits))
                && (leaf.housekeeping || !is_housekeeping)
            {
                let why = format!("{}: a file changed, and no event explains it", change.path);
                add_doubt(&mut tally.doubts, Doubt::Said(why));
            }
        }
    }

    /// Keeps the paths of the files that the run has put where there is no snapshot.
    pub(super) fn follow_unsnapshotted(&mut self, event: &Event) {
        if matches!(event.kind, Kind::Unlink | Kind::Rmdir | Kind::Rename) && !event.exchange {
            (event.path.iter()).for_each(|path| _ = self.unsnapshotted.remove(path));
        }
        // A filesystem that the command mounted has a name such as `tmpfs:[0:52]`.
        let has_no_snapshot = |path: &&Text| {
            !path.starts_with(b"/")
                || within(path, SHARED_MEMORY).is_some()
                    && !snapshotted(self.header).any(|top| within(path, top).is_some())
        };
        if let Some(path) = new_name(event).filter(has_no_snapshot) {
            let brings_more = event.kind == Kind::Rename && (event.folder || event.exchange);
            self.unsnapshotted.insert(path.clone(), brings_more);
        }
    }

    /// A `file` leaf is unknown if it spells out a place with no snapshot, or could match a file
    /// that the run left in one. So `**/.env` stays decided unless the run made `/dev/shm/.env`.
    pub(super) fn doubt_unsnapshotted(&mut self) {
        let (header, policy) = (self.header, self.policy);
        let mut left = Vec::from_iter(self.unsnapshotted.iter().map(|(it, &more)| (&**it, more)));
        if header.mounts.iter().any(|it| *it.path == *SHARED_MEMORY)
            && self.run.gaps.hide(Kinds::CHANGES, Some(SHARED_MEMORY))
        {
            left.push((SHARED_MEMORY, true));
        }
        let mut reach = FixedBitSet::new();
        for &(path, subtree) in left.iter().filter(|_| !policy.files.is_empty()) {
            reach.union_with(&self.names.reach(path, subtree, &[]));
        }
        let spells_one = |shape: Shape| {
            KERNEL_MOUNTS.iter().any(|top| shape.starts_with(top))
                && !snapshotted(header).any(|top| shape.starts_with(top))
        };
        for (leaf, tally) in policy.files.iter().zip(&mut self.files) {
            let may_add = leaf.git.is_empty()
                && (leaf.change.is_empty() || leaf.change.contains(&ChangeKind::Added));
            let spelled = leaf
                .path
                .is_some_and(|it| policy.shapes(it, header).any(spells_one));
            if spelled || may_add && leaf.path.map_or(!left.is_empty(), |it| reach.contains(it)) {
                let why = "it could match in a place that has no snapshot, such as /dev/shm";
                add_doubt(&mut tally.doubts, Doubt::Said(why.into()));
            }
        }
    }

    /// A path that a leaf spells out in a folder that was not searched may be a link to any file.
    pub(super) fn doubt_unsearched(&mut self) {
        let (header, policy) = (self.header, self.policy);
        let searched = Searched::new(header);
        let doubt = |selector| {
            let mut shapes = policy.shapes(selector, header);
            let folder = shapes.find_map(|shape| searched.left_out(&shape))?;
            Some(Doubt::Said(format!(
                "the recorder did not look for links in {folder}; it does if `deed run` is given this policy"
            )))
        };
        for (leaf, tally) in policy.events.iter().zip(&mut self.tallies) {
            tally.doubts.extend(selectors(leaf).find_map(doubt));
        }
        for (leaf, tally) in policy.files.iter().zip(&mut self.files) {
            tally.doubts.extend(leaf.path.and_then(doubt));
        }
    }
}

/// The live and copy-on-write mounts inside `/dev/shm`.
fn snapshotted(header: &Header) -> impl Iterator<Item = &Text> {
    let mounts = header.mounts.iter();
    let mounts = mounts.filter(|mount| mount.live || mount.fstype == "overlay");
    let paths = mounts.map(|mount| &mount.path);
    paths.filter(|path| within(path, SHARED_MEMORY).is_some())
}

/// The kinds of event that could have made a change.
fn possible_kinds(change: &Change) -> Kinds {
    let rights = |state: &FileState| (state.file_type, state.mode, state.uid, state.gid);
    let [before, after] = [&change.before, &change.after].map(|side| side.as_ref().map(rights));
    match (before, after) {
        (_, None) => Kinds::of(&[Kind::Unlink, Kind::Rmdir, Kind::Rename]),
        (None, _) => Kinds::CHANGES.without(Kind::Unlink).without(Kind::Rmdir),
        (_, Some((FileType::File, ..))) if before == after => {
            Kinds::of(&[Kind::Write, Kind::Truncate])
        }
        _ => Kinds::CHANGES,
    }
}
