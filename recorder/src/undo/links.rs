//! Gives a file that had several names its other names back, and says where that failed.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};

use super::changes::{Change, Progress};
use super::choose::LeftOut;
use super::disk::Disk;
use super::session::Session;
use super::step::Steps;
use super::table::rows;
use crate::snapshot::State;

/// The change at `name`, which lies outside the trees. It had the state of its hard link among `changes`.
pub(super) fn change_outside(
    name: &Path,
    changes: &[(PathBuf, Change)],
    disk: &mut Disk,
) -> Option<Change> {
    let device = |path: &Path| Some(path.symlink_metadata().ok()?.dev());
    let after = disk.state(name).ok()?;
    let (_, change) = changes.iter().find(|(path, it)| {
        it.progress == Progress::After
            && it.before.links > 1
            && it.before.inode == after.inode
            && path.ancestors().skip(1).find_map(device) == device(name)
    })?;
    (!after.is_like(&change.before)).then_some(Change { after, ..*change })
}

/// For each file that `steps` bring back, a name that the run left alone and that is still as it was.
pub(super) fn survivors(session: &mut Session, steps: &Steps) -> Vec<(PathBuf, State)> {
    let linked = steps.values().filter(|it| it.to.links > 1 && !it.in_place);
    let mut wanted = HashSet::<_>::from_iter(linked.map(|it| (it.to.inode, it.to.key)));
    let mut found = Vec::new();
    if wanted.is_empty() {
        return found;
    }
    for table in session.lists() {
        for (path, before) in rows::<State>(&table) {
            let file = (before.inode, before.key);
            let is_intact = |now: State| {
                now.inode == before.inode && now.is_like(&before) && now.has_owner_of(&before)
            };
            if wanted.contains(&file)
                && !session.changes.contains_key(path)
                && session.disk.state(path).is_ok_and(is_intact)
            {
                wanted.remove(&file);
                found.push((path.to_owned(), before));
            }
        }
    }
    found
}

/// Call it once `steps` are carried out.
pub(super) fn warn_of_parted(session: &mut Session, steps: &Steps) {
    let why = "its other names were not found, and keep anything that the run wrote to it";
    let mut parted = LeftOut::default();
    for (path, step) in steps.iter().filter(|(_, it)| it.to.links > 1) {
        let stat = session.disk.stat(path).ok().flatten();
        if stat.is_some_and(|it| State::of(&it).links < step.to.links) {
            parted.add(why, path, None);
        }
    }
    parted.warn("undo did not restore every hard link of");
}
