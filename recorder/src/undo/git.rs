//! What undo must know of git, to harm no repository and to raise no false conflict.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::changes::{Author, Change, Progress};
use super::disk::ctime;
use super::locate::Source;
use super::session::Session;
use super::step::{Outcome, Step, Steps};
use crate::snapshot::State;

/// What can name an object, in a git folder.
const REFERRERS: [&str; 7] = [
    "HEAD",
    "index",
    "logs",
    "packed-refs",
    "refs",
    "reftable",
    "worktrees",
];

/// Where someone else added objects during the run, they may have committed on a branch that the
/// command moved too. To move that back would drop their commit, so it becomes a conflict.
pub(super) fn doubt_shared_references(changes: &mut [(PathBuf, Change)]) {
    let added = changes
        .iter()
        .filter(|(_, it)| it.author == Author::Other && it.after.is_file() && !it.before.exists());
    let stores = added.flat_map(|(path, _)| path.ancestors().filter(|it| it.ends_with("objects")));
    let shared = HashSet::<&Path>::from_iter(stores.filter_map(Path::parent));
    let referrers = shared.into_iter().filter(|git| git.join("HEAD").exists());
    let referrers = Vec::from_iter(referrers.flat_map(|git| REFERRERS.map(|name| git.join(name))));
    for (path, change) in changes {
        let is_own = change.author == Author::Command && change.progress == Progress::After;
        if is_own && referrers.iter().any(|it| path.starts_with(it)) {
            change.author = Author::Unknown;
        }
    }
}

/// Leaves the run's objects in a repository that has been used since. A branch that the user made on
/// the run's commit would be broken without them, and an object that nothing names does no harm.
pub(super) fn spare_objects(steps: &mut Steps, session: &mut Session) {
    let mut is_used = HashMap::<PathBuf, bool>::new();
    let mut spared = Vec::new();
    for (path, _) in steps
        .iter()
        .filter(|(_, it)| it.is_intended() && !it.to.exists())
    {
        let objects = path.ancestors().filter(|it| it.ends_with("objects"));
        for git in objects.filter_map(Path::parent) {
            let used = is_used.entry(git.into());
            if *used.or_insert_with(|| will_name_newer_objects(git, steps, session)) {
                spared.push(path.clone());
            }
        }
    }
    for path in spared {
        let step = steps.get_mut(&path).expect("it was found there");
        step.outcome = Outcome::Left("a branch, tag or index that stays may need it");
    }
}

/// Whether a reference that was written since the run began will be left as it is.
fn will_name_newer_objects(git: &Path, steps: &Steps, session: &mut Session) -> bool {
    if !matches!(session.disk.stat(&git.join("HEAD")), Ok(Some(_))) {
        return false;
    }
    let mut waiting = Vec::from(REFERRERS.map(|name| git.join(name)));
    while let Some(path) = waiting.pop() {
        let Ok(Some(stat)) = session.disk.stat(&path) else {
            continue;
        };
        if State::of(&stat).is_dir() {
            let names = session.disk.names(&path).unwrap_or_default();
            waiting.extend(names.iter().map(|name| path.join(name)));
        } else if ctime(&stat) > session.about.started
            && !steps.get(&path).is_some_and(Step::is_intended)
            && !is_as_before(&path, ctime(&stat), session)
        {
            return true;
        }
    }
    false
}

/// `written` is the file's change time.
fn is_as_before(path: &Path, written: i64, session: &mut Session) -> bool {
    let Some(change) = session.changes.get(path) else {
        // `git gc` writes many files again as they were.
        return session.ended.is_some_and(|ended| written <= ended);
    };
    let now = session.disk.state(path);
    change.author == Author::Command && now.is_ok_and(|now| now.is_like(&change.before))
}

pub(super) fn may_be_index(path: &Path) -> bool {
    path.ends_with("index")
        && path
            .iter()
            .any(|it| it.as_encoded_bytes().ends_with(b".git"))
}

/// Whether `path` is an index that stages just what `from` did. `git status` rewrites the index to
/// note the files' times, and many prompts and editors run it unasked.
pub(super) fn is_refreshed_index(
    session: &mut Session,
    path: &Path,
    step: &Step,
    from: &State,
) -> bool {
    if !may_be_index(path) || !step.now.is_file() || !step.now.is_hashed() {
        return false;
    }
    let (Ok(old), Ok(Source::File(file))) = (
        session.copies[step.tree].bytes(from),
        session.disk.source(path),
    ) else {
        return false;
    };
    let mut new = Vec::new();
    // The names of objects are SHA-1 or SHA-256 hashes.
    let is_same =
        |new: &[u8], length| staged(&old, length).is_some_and(|it| Some(it) == staged(new, length));
    file.take(step.now.size).read_to_end(&mut new).is_ok()
        && (is_same(&new, 20) || is_same(&new, 32))
}

/// Each entry's mode, and its object, flags and name (git's Documentation/gitformat-index).
fn staged(index: &[u8], hash_length: usize) -> Option<Vec<(&[u8], &[u8])>> {
    let number = |at: usize| Some(u32::from_be_bytes(*index.get(at..)?.first_chunk()?));
    let version = number(4).filter(|it| index.starts_with(b"DIRC") && (2..=4).contains(it))?;
    let (mut entries, mut rest) = (Vec::new(), index.get(12..)?);
    for _ in 0..number(8)? {
        let flags = 40 + hash_length;
        let mut name = flags + if *rest.get(flags)? & 0x40 == 0 { 2 } else { 4 };
        if version == 4 {
            name += 1 + rest.get(name..)?.iter().position(|byte| byte & 0x80 == 0)?;
        }
        let end = name + memchr::memchr(0, rest.get(name..)?)?;
        let length = usize::from(u16::from_be_bytes([rest[flags], rest[flags + 1]]) & 0xfff);
        if version != 4 && length != (end - name).min(0xfff) {
            return None;
        }
        entries.push((&rest[24..28], &rest[40..end]));
        rest = rest.get(
            if version == 4 {
                end + 1
            } else {
                (end + 8) & !7
            }..,
        )?;
    }
    // The extensions are caches, but for that of a split index, whose entries are in another file.
    while rest.len() > hash_length {
        let (name, size) = (
            rest.get(..4)?,
            u32::from_be_bytes(*rest.get(4..)?.first_chunk()?),
        );
        rest = rest.get(8 + size as usize..).filter(|_| name != b"link")?;
    }
    (rest.len() == hash_length).then_some(entries)
}
