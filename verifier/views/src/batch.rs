//! Finds the recordings in files and folders, and verifies them on all cores.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc;
use std::{fs, io, thread};

use deed_evidence::{ReadError, Reader};
use deed_judge::Policy;
use deed_reconcile::Trust;

use crate::{Report, verify};

/// A path to verify, or with the reason why it cannot be.
type Found = (PathBuf, Option<String>);

/// Verifies each of `paths`, or the `*.deed` files at any depth in it, and hands on the reports in
/// that order. What cannot be read or listed gets a report too. Only an error of `each` stops it.
pub fn verify_all(
    paths: &[PathBuf],
    policy: &Policy,
    trust: &Trust,
    each: impl FnMut(Report) -> io::Result<()>,
) -> io::Result<()> {
    let found = paths.iter().flat_map(|path| find(path, |_| false));
    verify_found(&Vec::from_iter(found), policy, trust, each)
}

/// Like [`verify_all`], but it also finds evidence under other names. A campaign keeps a killed trial
/// as `NAME.interrupted-1`, and that has a number as any run does.
pub fn verify_all_by_content(
    paths: &[PathBuf],
    policy: &Policy,
    trust: &Trust,
    each: impl FnMut(Report) -> io::Result<()>,
) -> io::Result<()> {
    let found = paths.iter().flat_map(|path| find(path, is_signed_evidence));
    verify_found(&Vec::from_iter(found), policy, trust, each)
}

fn is_signed_evidence(path: &Path) -> bool {
    // With no key trusted, the reader stops after the first signature.
    let is_signed = |file| matches!(Reader::open(file, &[]), Err(ReadError::Untrusted { .. }));
    path.is_file() && fs::File::open(path).is_ok_and(is_signed)
}

fn verify_found(
    found: &[Found],
    policy: &Policy,
    trust: &Trust,
    mut each: impl FnMut(Report) -> io::Result<()>,
) -> io::Result<()> {
    let (taken, cores) = (AtomicUsize::new(0), thread::available_parallelism());
    let work = |done: mpsc::Sender<_>| loop {
        let index = taken.fetch_add(1, Relaxed);
        let report = match found.get(index) {
            None => return,
            Some((path, None)) => verify(path, policy, trust),
            Some((path, error)) => Report {
                file: path.as_path().into(),
                error: error.clone(),
                ..Report::default()
            },
        };
        if done.send((index, report)).is_err() {
            return;
        }
    };
    thread::scope(|scope| {
        let (done, reports) = mpsc::channel();
        for _ in 0..found.len().min(cores.map_or(1, usize::from)) {
            let done = done.clone();
            thread::Builder::new().spawn_scoped(scope, || work(done))?;
        }
        drop(done);
        let (mut early, mut next) = (BTreeMap::new(), 0);
        for (index, report) in reports {
            early.insert(index, report);
            while let Some(report) = early.remove(&next) {
                next += 1;
                each(report)?;
            }
        }
        Ok(())
    })
}

/// The `*.deed` files below `top`, and those of other names that `also` picks.
fn find(top: &Path, also: fn(&Path) -> bool) -> Vec<Found> {
    if !top.is_dir() {
        return vec![(top.into(), None)];
    }
    let (mut found, mut folders, mut listed) = (Vec::new(), vec![top.to_owned()], HashSet::new());
    while let Some(folder) = folders.pop() {
        let paths = list(&folder, &mut listed).unwrap_or_else(|error| {
            found.push((folder, Some(format!("cannot list it: {error}"))));
            Vec::new()
        });
        for path in paths {
            let is_named = |end: &std::ffi::OsStr| end.eq_ignore_ascii_case("deed");
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(is_named) || also(&path) {
                // Opening a FIFO would wait for ever.
                let error = (!path.is_file()).then(|| "it is not a regular file".into());
                found.push((path, error));
            }
        }
    }
    if found.is_empty() {
        found.push((top.into(), Some("it holds no .deed files".into())));
    }
    found.sort();
    found
}

/// Links to folders are followed, and may lead in a circle: a folder is listed only once.
fn list(folder: &Path, listed: &mut HashSet<PathBuf>) -> io::Result<Vec<PathBuf>> {
    if !listed.insert(folder.canonicalize()?) {
        return Ok(Vec::new());
    }
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
    // Which name a linked folder is listed under must not depend on the filesystem's order.
    paths.sort_by(|a, b| b.cmp(a));
    Ok(paths)
}
