//! Finds how the files differ after the run from before it, without regard to the events.
//!
//! A live tree is listed and hashed twice. A copy-on-write layer still holds both states when the run
//! ends, so only the paths that it touched are read, and only then.

mod aliases;
mod attribution;
mod cache;
mod compare;
mod content;
mod gaps;
mod hash;
mod links;
mod listing;
mod pool;
mod scan;
mod state;
#[cfg(test)]
mod tests;
mod touched;
mod walk;

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use deed_evidence::{Change, ChangeKind, FileState, Record, SnapshotRoot};
use rustix::fs::{self, Mode, OFlags};

pub(crate) use attribution::Attribution;
use cache::Cache;
use compare::{Difference, Differences};
pub(crate) use content::is_generated;
use content::{Budget, Spool};
use gaps::Limiter;
pub(crate) use hash::LARGEST_HASHED;
use hash::{Pass, Side};
pub(crate) use links::HardLink;
use listing::{Entry, Listing};
use scan::{Hidden, Scan};
pub(crate) use state::{Altered, Listed, State};
use touched::Touched;
pub(crate) use walk::Identity;

use crate::mounts::Layer;

/// The state of the live trees before a run.
pub(crate) struct Snapshots {
    live: Vec<LiveTree>,
    /// What is skipped in the live trees: by identity, since the command can rename the folders above them.
    hidden: Hidden,
    /// Keeps the inode numbers in `hidden` from being reused.
    _pinned: Vec<OwnedFd>,
    spool: Option<Spool>,
    taken: SystemTime,
}

struct LiveTree {
    path: PathBuf,
    top: OwnedFd,
    before: Listing,
}

/// Both snapshots of a tree.
struct Pair {
    path: PathBuf,
    before: Listing,
    after: Listing,
    kept: bool,
}

impl Snapshots {
    /// Lists and hashes `live`. There, nothing at or below a path in `skip` is ever read. All paths
    /// are canonical. What it sets aside goes in deed's `home`.
    ///
    /// Call it once the layers are built: a lower file that is any younger counts as changed by the host.
    pub(crate) fn before(
        live: &[PathBuf],
        skip: &[PathBuf],
        keep_content: bool,
        home: &Path,
    ) -> io::Result<Self> {
        let spool = keep_content.then(|| Spool::new(home)).transpose();
        let mut spool = spool.map_err(|error| naming(home, error))?;
        let mut hidden = Hidden::default();
        let mut pinned = Vec::new();
        for path in skip {
            match pin(path) {
                Ok(file) => {
                    hidden.identities.push(walk::identity(&fs::fstat(&file)?));
                    pinned.push(file);
                }
                Err(_) => hidden.paths.push(path.clone()),
            }
        }

        let mut paths = live.to_vec();
        paths.sort();
        paths.dedup_by(|inner, outer| inner.starts_with(outer));
        let load = |path: &PathBuf| {
            let cache = Cache::new(home, path, keep_content);
            (cache.load(spool.as_mut()).unwrap_or_default(), cache)
        };
        let caches: Vec<_> = paths.iter().map(load).collect();
        let pass = Pass::new(Side::Before, spool.as_ref());
        let mut trees = Vec::new();
        for (path, (cached, cache)) in paths.into_iter().zip(caches) {
            let top = pin(&path).map_err(|error| naming(&path, error))?;
            let before = whole(&top, &path, &hidden, &pass, &cached).run();
            cache.save(&before, spool.as_ref());
            trees.push(LiveTree { path, top, before });
        }
        cache::evict(home);
        Ok(Self {
            live: trees,
            hidden,
            _pinned: pinned,
            spool,
            taken: SystemTime::now(),
        })
    }

    pub(crate) fn listed(&self) -> Vec<Listed<'_>> {
        let trees = self.live.iter().map(|tree| Listed {
            top: &tree.path,
            listing: &tree.before,
        });
        trees.collect()
    }

    /// Emits each change, in path order, and each gap. Call it once the sandbox's processes have ended.
    /// It also adds each change to `altered`.
    pub(crate) fn after(
        mut self,
        layers: &[Layer],
        attribution: &Attribution,
        altered: Option<&mut Vec<Altered>>,
        mut emit: impl FnMut(Record) -> io::Result<()>,
    ) -> io::Result<Vec<SnapshotRoot>> {
        let live = std::mem::take(&mut self.live);
        let passes = [Side::Before, Side::After].map(|side| Pass::new(side, self.spool.as_ref()));
        let tops = layers.iter().map(|layer| &layer.path);
        let tops: Vec<_> = tops
            .chain(live.iter().map(|tree| &tree.path))
            .cloned()
            .collect();

        let mut pairs = Vec::new();
        for LiveTree { path, top, before } in live {
            let after = whole(&top, &path, &self.hidden, &passes[1], &before).run();
            pairs.push(Pair {
                path,
                before,
                after,
                kept: true,
            });
        }
        for layer in layers {
            let mut touched = Touched::read(layer);
            if !aliases::add(layer, &mut touched) {
                emit(Record::Event(gaps::unsearched_links(&layer.path).into()))?;
            }
            pairs.push(self.read_layer(layer, &touched, &tops, &passes));
        }
        pairs.sort_by(|a, b| a.path.cmp(&b.path));
        self.report(&pairs, attribution, altered, emit)?;
        let root = |pair: &Pair| SnapshotRoot {
            path: pair.path.as_path().into(),
            before: pair.before.digest(),
            after: pair.after.digest(),
        };
        Ok(pairs.iter().map(root).collect())
    }

    fn read_layer(
        &self,
        layer: &Layer,
        touched: &Touched,
        tops: &[PathBuf],
        [earlier, later]: &[Pass<'_>; 2],
    ) -> Pair {
        // What lies under another tree's mount is not what the command saw there.
        let covered = tops.iter().filter(|top| **top != layer.path);
        let covered: Vec<_> = covered.cloned().collect();
        let lower = Hidden {
            paths: covered.clone(),
            identities: Vec::new(),
        };
        // A mount moves with the folders above it.
        let mut merged = Hidden::default();
        for path in &covered {
            let moved = touched.renamed.iter().filter_map(|(first, now)| {
                Some(
                    now.join(path.strip_prefix(first).ok()?)
                        .components()
                        .collect(),
                )
            });
            merged.paths.extend(moved);
            if !touched
                .renamed
                .iter()
                .any(|(first, _)| path.starts_with(first))
            {
                merged.paths.push(path.clone());
            }
        }

        let nothing = Listing::default();
        let before = Scan {
            touched: Some(touched),
            id_shift: layer.id_shift,
            still_since: Some(self.taken),
            ..whole(&layer.lower, &layer.path, &lower, earlier, &nothing)
        };
        let before = before.run();
        let after = Scan {
            touched: Some(touched),
            id_shift: layer.id_shift,
            ..whole(&layer.merged, &layer.path, &merged, later, &before)
        };
        Pair {
            path: layer.path.clone(),
            after: after.run(),
            before,
            kept: false,
        }
    }

    /// Merges the trees' differences into one order.
    fn report(
        &self,
        pairs: &[Pair],
        attribution: &Attribution,
        mut altered: Option<&mut Vec<Altered>>,
        mut emit: impl FnMut(Record) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut trees = Vec::new();
        for pair in pairs {
            trees.push((
                pair,
                Differences::new(&pair.path, &pair.before, &pair.after).peekable(),
            ));
        }
        let (mut doubts, mut unexplained) = (Limiter::default(), Limiter::default());
        let earlier_content = Budget::new(content::EARLIER);
        loop {
            let heads = trees.iter_mut().enumerate();
            let heads = heads.filter_map(|(index, (_, tree))| Some((&tree.peek()?.path, index)));
            let Some((_, index)) = heads.min() else {
                return Ok(());
            };
            let (pair, tree) = &mut trees[index];
            let Some(difference) = tree.next() else {
                continue;
            };
            let path = &difference.path;

            let mut gaps = [None, None];
            if let Some(mut change) = self.change(&difference, &earlier_content) {
                change.kept = pair.kept;
                change.attributed = attribution.explains(&change);
                if !change.attributed {
                    gaps[0] = unexplained.place(gaps::unattributed(), path, &pair.path);
                    gaps[0]
                        .iter_mut()
                        .for_each(|gap| gaps::narrow(gap, &change));
                }
                if let Some(altered) = &mut altered {
                    let state =
                        |side: Option<&Entry>| side.map(|it| State::from(*it)).unwrap_or_default();
                    let (before, after) = (state(difference.before), state(difference.after));
                    altered.push(Altered {
                        path: path.clone(),
                        before,
                        after,
                        is_overwritten: after.links == 1
                            && before.links <= 1
                            && attribution.is_overwritten(&change.path, after.mtime),
                        is_real: change.kept,
                        is_attributed: change.attributed,
                        is_disturbed: difference.before.is_some_and(|it| it.disturbed),
                    });
                }
                emit(Record::Change(change))?;
            }
            gaps[1] = difference
                .doubt
                .and_then(|doubt| doubts.place(doubt.into(), path, &pair.path));
            for gap in gaps.into_iter().flatten() {
                emit(Record::Event(gap.into()))?;
            }
        }
    }

    fn change(&self, difference: &Difference<'_>, earlier_content: &Budget) -> Option<Change> {
        let kind = difference.change?;
        let state = |entry: &Entry, wanted: bool| -> FileState {
            let mut state = entry.state();
            let spool = self.spool.as_ref().filter(|_| wanted);
            state.content = spool.and_then(|spool| spool.load(entry));
            state
        };
        let before = difference.before.map(|entry| {
            let affordable = || match kind {
                ChangeKind::Modified => earlier_content.take(entry.size),
                _ => earlier_content.take_spare(entry.size),
            };
            state(entry, entry.content.is_some() && affordable())
        });
        let after = difference.after.map(|entry| state(entry, true));
        Some(Change::new(
            difference.path.as_path().into(),
            kind,
            before,
            after,
        ))
    }
}

/// A scan of all of a tree, with its owners as they are.
fn whole<'a>(
    top: &'a OwnedFd,
    path: &'a Path,
    hidden: &'a Hidden,
    pass: &'a Pass<'a>,
    earlier: &'a Listing,
) -> Scan<'a> {
    Scan {
        top,
        path,
        hidden,
        pass,
        earlier,
        touched: None,
        id_shift: 0,
        still_since: None,
    }
}

fn pin(path: &Path) -> io::Result<OwnedFd> {
    Ok(fs::open(
        path,
        OFlags::PATH | OFlags::CLOEXEC,
        Mode::empty(),
    )?)
}

fn naming(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(
        error.kind(),
        format!("{}: {error}", deed_evidence::Text::from(path)),
    )
}
