//! Keeps a user's store within its limits on age and size, by removing the oldest runs' copies.
//!
//! A copy stays while a change needs it, or while it is in its tree's latest list, which is what
//! makes the next run cheap. All of a killed run's list counts as its changes.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::changes::Row;
use super::copies::{Copies, Keys};
use super::store::{About, RunFolder, Store, nanoseconds};
use super::table::rows;
use crate::history::{History, PastRun};
use crate::snapshot::State;

/// Age is counted in whole days, so that copies are swept for it at most once a day.
const MOST_DAYS: u32 = 14;
const DAY: Duration = Duration::from_secs(24 * 3600);

/// Takes runs off a user's list, with their copies. It leaves their evidence alone.
pub fn forget_runs(history: &History, runs: &[PastRun]) -> io::Result<()> {
    let store = Store::of(history);
    let handle = store.handle()?;
    handle.lock()?;
    for run in runs {
        remove(&store.run(&run.id))?;
        run.forget()?;
    }
    sweep(&store, SystemTime::now())
}

/// Does nothing while the store is in use: the end of the next run will.
pub(super) fn to_limits(store: &Store, limit: u64) -> io::Result<()> {
    let handle = store.handle()?;
    if handle.try_lock().is_err() {
        return Ok(());
    }
    let old = SystemTime::now() - MOST_DAYS * DAY;
    let day = |time: i64| time / DAY.as_nanos() as i64;
    let (mut runs, mut has_expired) = (runs(store)?, false);
    while let Some((folder, _)) = runs.pop_if(|(_, it)| day(it.started) < day(nanoseconds(old))) {
        has_expired |= remove(&folder)?;
    }
    remove_unused_files(store, &runs)?;
    if has_expired || size(store)? > limit {
        sweep(store, old)?;
        let mut early = 0;
        while size(store)? > limit
            && let Some((folder, _)) = runs.pop()
        {
            if remove(&folder)? {
                early += 1;
                sweep(store, old)?;
            }
        }
        if early > 0 {
            log::warn!(
                "the store is full (DEED_UNDO_SIZE), so {early} of your oldest runs can no longer be undone or applied"
            );
        }
    }
    Ok(())
}

fn names(folder: &Path) -> io::Result<Vec<PathBuf>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        names => names?.map(|name| Ok(name?.path())).collect(),
    }
}

/// From the newest. It removes what a recorder left that was killed before its command started.
fn runs(store: &Store) -> io::Result<Vec<(RunFolder, About)>> {
    let mut runs = Vec::new();
    for folder in names(&store.runs())?.into_iter().map(RunFolder) {
        match folder.about() {
            Ok(about) => runs.push((folder, about)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => _ = remove(&folder)?,
            Err(_) => {}
        }
    }
    runs.sort_by_key(|(_, about)| -about.started);
    Ok(runs)
}

/// Says whether it did. It leaves a run that is being recorded.
fn remove(folder: &RunFolder) -> io::Result<bool> {
    match folder.try_lock() {
        Ok(Some(_lock)) => fs::remove_dir_all(&folder.0).map(|()| true),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(false),
    }
}

/// The lists that are still needed.
fn lists(store: &Store, runs: &[(RunFolder, About)]) -> HashSet<PathBuf> {
    let (mut lists, mut tops) = (HashSet::new(), HashSet::new());
    for (folder, about) in runs {
        let is_unfinished = !folder.changes().exists();
        for tree in &about.trees {
            if let Some(list) = &tree.list
                && (tops.insert(&tree.top) || is_unfinished)
            {
                lists.insert(store.tree(&tree.top).join(list));
            }
        }
    }
    lists
}

/// Removes old lists, and the temporary files of a process that was killed.
fn remove_unused_files(store: &Store, runs: &[(RunFolder, About)]) -> io::Result<()> {
    let needed = lists(store, runs);
    for tree in names(&store.trees())? {
        for file in names(&tree)? {
            if file.extension().is_none_or(|it| it == "list") && !needed.contains(&file) {
                fs::remove_file(file)?;
            }
        }
    }
    Ok(())
}

fn size(store: &Store) -> io::Result<u64> {
    let mut bytes = 0;
    for folder in [names(&store.trees())?, names(&store.runs())?].concat() {
        for file in names(&folder)? {
            bytes += file.symlink_metadata().map_or(0, |it| it.blocks() * 512);
        }
    }
    Ok(bytes)
}

/// Removes the copies that no run needs. None that is older than `old` is left in a pack.
fn sweep(store: &Store, old: SystemTime) -> io::Result<()> {
    let (runs, mut wanted) = (runs(store)?, Keys::default());
    remove_unused_files(store, &runs)?;
    let read = |path: &Path| match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        read => read,
    };
    for list in lists(store, &runs) {
        wanted.extend(rows::<State>(&read(&list)?).map(|(_, state)| state.key));
    }
    for (folder, _) in &runs {
        let table = read(&folder.changes())?;
        wanted.extend(rows::<Row>(&table).flat_map(|(_, row)| row.sides.map(|it| it.key)));
    }
    for tree in names(&store.trees())? {
        Copies::open(tree.clone())?.sweep(&wanted, old)?;
        // Only an empty folder goes.
        let _ = fs::remove_dir(tree);
    }
    Ok(())
}
