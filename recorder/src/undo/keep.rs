//! The recorder's part: copies the live files before the command starts, and lists its changes after.
//!
//! It works from the snapshots' listings, so a file whose content is in the store is not touched.
//! All of it runs with the caller's ids. A failure is a warning, and never stops a run.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::CWD;

use super::changes::{self, Author, Change, Progress};
use super::choose::{LeftOut, Room, in_units};
use super::copies::Copies;
use super::disk::Disk;
use super::locate::{Source, pin};
use super::login::Login;
use super::store::{About, RunFolder, Store, Tree, VERSION, nanoseconds};
use super::{git, links, prune, table};
use crate::history::{History, path_of};
use crate::mounts::Layer;
use crate::snapshot::{Altered, Listed, State};
use crate::{Caller, PROGRESS};

/// Copying more than this is announced.
const SLOW: u64 = 256 << 20;
const UNREADABLE: &str = "it cannot be read with your rights";

/// The copies of one run that is being recorded.
pub(crate) struct Keeping {
    store: Store,
    folder: RunFolder,
    limit: u64,
    about: About,
    /// The paths that both the command and someone else changed.
    pub(crate) shared: Vec<PathBuf>,
    /// The hard links outside the live trees of the files that the command changed.
    pub(crate) linked: Vec<PathBuf>,
    _lock: Option<File>,
}

impl Keeping {
    /// Nothing at or below `skipped` is ever undone. `discarded` are the trees whose changes are kept for `apply`.
    pub(crate) fn new(
        history: &History,
        id: &str,
        limit: u64,
        skipped: &[PathBuf],
        discarded: &[PathBuf],
    ) -> Self {
        let store = Store::of(history);
        let tree = |top: &PathBuf| Tree {
            top: top.as_path().into(),
            list: None,
        };
        Self {
            folder: store.run(id),
            store,
            limit,
            about: About {
                version: VERSION,
                started: nanoseconds(SystemTime::now()),
                trees: discarded.iter().map(tree).collect(),
                skipped: skipped.iter().map(|it| it.as_path().into()).collect(),
                login: None,
            },
            shared: Vec::new(),
            linked: Vec::new(),
            _lock: None,
        }
    }

    /// Notes where the agent stores its login, in its folder `state`.
    pub(crate) fn note_login(&mut self, state: &Path, layout: &deed_agents::Login) {
        self.about.login = Some(Login {
            file: state.join(&layout.file).as_path().into(),
            refresh_token: layout.refresh_token.clone(),
            refreshed_at: layout.refreshed_at.clone(),
        });
    }

    /// Copies what the store lacks of the live trees, and warns of what it will not hold.
    pub(crate) fn before(&mut self, trees: &[Listed<'_>], caller: &Caller) -> io::Result<()> {
        let _shared = self.store.share()?;
        fs::create_dir_all(&self.folder.0)?;
        self._lock = self.folder.try_lock()?;
        let (mut room, mut left_out) = (Room::before_a_run(self.limit), LeftOut::default());
        for tree in trees {
            let table = self.list(tree, caller, &mut left_out);
            let folder = self.store.tree(&tree.top.into());
            let wanted = room.choose(tree.top, &table, &mut left_out);
            let name = copy_and_list(&folder, &table, &wanted, &mut left_out)?;
            self.about.trees.push(Tree {
                top: tree.top.into(),
                list: Some(name),
            });
        }
        left_out.warn("`deed undo` will not be able to restore");
        self.folder.set_about(&self.about)
    }

    /// The table of all that the caller may know of a tree.
    fn list(&mut self, tree: &Listed<'_>, caller: &Caller, left_out: &mut LeftOut) -> Vec<u8> {
        let (mut table, mut closed) = (Vec::new(), None::<PathBuf>);
        tree.each(|path, state| match state {
            _ if closed.as_ref().is_some_and(|it| path.starts_with(it)) => {}
            Some(state) if may_read(caller, &state) => table::push(&mut table, path, &state),
            _ => {
                left_out.add(UNREADABLE, path, None);
                self.about.skipped.push(path.into());
                closed = Some(path.into());
            }
        });
        table
    }

    /// Lists the changes, and copies those that were thrown away. `is_whole` says that no event was
    /// lost. Gives how many can be undone, and how many applied.
    pub(crate) fn after(
        &self,
        altered: Vec<Altered>,
        layers: &[Layer],
        is_whole: bool,
    ) -> io::Result<(usize, usize)> {
        let skipped = HashSet::<&Path>::from_iter(self.about.skipped.iter().map(path_of));
        let changes = altered.into_iter().filter_map(|it| {
            let change = self.change(&it, is_whole)?;
            (!it.path.ancestors().any(|above| skipped.contains(above))).then_some((it.path, change))
        });
        let mut changes = Vec::from_iter(changes);
        let mut disk = Disk::new(self.folder.opened());
        for name in self.linked.iter().filter(|it| !self.about.skips(it)) {
            let change = links::change_outside(name, &changes, &mut disk);
            changes.extend(change.map(|it| (name.clone(), it)));
        }
        drop(disk);
        git::doubt_shared_references(&mut changes);
        let shared = self.store.share()?;
        let (mut room, mut left_out) = (Room::after_a_run(self.limit), LeftOut::default());
        for (index, tree) in self.about.trees.iter().enumerate() {
            let (folder, is_live) = (self.store.tree(&tree.top), tree.list.is_some());
            let (mut earlier, mut later) = (Vec::new(), Vec::new());
            for (path, change) in changes.iter().filter(|(_, it)| it.tree == index) {
                // Both sides of git's index are needed, to tell a refresh from an edit.
                if !is_live || git::may_be_index(path) {
                    table::push(&mut later, path, &change.after);
                }
                if !is_live && git::may_be_index(path) {
                    table::push(&mut earlier, path, &change.before);
                }
            }
            let mut ignored = LeftOut::default();
            let mut keep = |table: &[u8], side: fn(&Layer) -> &OwnedFd, left_out: &mut LeftOut| {
                let wanted = room.choose(path_of(&tree.top), table, left_out);
                let find = |path: &Path| match is_live {
                    true => pin(CWD, path),
                    false => pin_in_layer(layers, side, path),
                };
                copy(&folder, table, &wanted, find, left_out)
            };
            keep(
                &later,
                |it| &it.merged,
                if is_live { &mut ignored } else { &mut left_out },
            )?;
            keep(&earlier, |it| &it.lower, &mut ignored)?;
        }
        left_out.warn("`deed apply` will not be able to write");
        changes::save(
            &self.folder.changes(),
            changes.iter().map(|it| (&it.0, &it.1)),
        )?;
        drop(shared);
        if let Err(error) = prune::to_limits(&self.store, self.limit) {
            log::warn!("cannot remove old copies from the store of `deed undo`: {error}");
        }
        let own = changes.iter().filter(|(_, it)| it.author != Author::Other);
        let count = |side| own.clone().filter(|(_, it)| it.progress == side).count();
        Ok((count(Progress::After), count(Progress::Before)))
    }

    fn change(&self, altered: &Altered, is_whole: bool) -> Option<Change> {
        let holds = |tree: &Tree| {
            tree.list.is_some() == altered.is_real && altered.path.starts_with(path_of(&tree.top))
        };
        // An editor's `git status` writes the index at any time.
        let is_shared = self.shared.contains(&altered.path)
            || altered.is_attributed && altered.is_overwritten && !git::may_be_index(&altered.path);
        let (progress, author) = match altered.is_real {
            true if is_shared => (Progress::After, Author::Unknown),
            true if altered.is_attributed => (Progress::After, Author::Command),
            true if is_whole => (Progress::After, Author::Other),
            true => (Progress::After, Author::Unknown),
            // Its earlier state is then the host's edit, which the command never saw.
            false if altered.is_disturbed => (Progress::Before, Author::Unknown),
            false => (Progress::Before, Author::Command),
        };
        Some(Change {
            before: altered.before,
            after: altered.after,
            tree: self.about.trees.iter().position(holds)?,
            progress,
            author,
        })
    }

    /// For a run that never began, or whose copies failed.
    pub(crate) fn remove(&self) {
        let _ = fs::remove_dir_all(&self.folder.0);
    }
}

/// An owner can always give themselves the right.
fn may_read(caller: &Caller, state: &State) -> bool {
    let needed = if state.is_dir() { 0o5 } else { 0o4 };
    let is_member = || state.gid == caller.gid || caller.groups.contains(&state.gid);
    [0, state.uid].contains(&caller.uid)
        || (state.mode >> if is_member() { 3 } else { 0 }) & needed == needed
}

fn pin_in_layer(
    layers: &[Layer],
    side: fn(&Layer) -> &OwnedFd,
    path: &Path,
) -> rustix::io::Result<OwnedFd> {
    let holders = layers
        .iter()
        .filter_map(|it| Some((it, path.strip_prefix(&it.path).ok()?)));
    let nearest = holders.min_by_key(|(_, inner)| inner.as_os_str().len());
    let (layer, inner) = nearest.ok_or(rustix::io::Errno::NOENT)?;
    pin(side(layer), inner)
}

/// Copies a live tree and stores its table, and gives the name of that list.
///
/// The name stands for the table, the choice of rows and the files of copies that held them all. So if
/// such a list is there, nothing has changed on either side, and no copy needs to be looked up.
fn copy_and_list(
    folder: &Path,
    table: &[u8],
    wanted: &[bool],
    left_out: &mut LeftOut,
) -> io::Result<String> {
    let mut hasher = blake3::Hasher::new();
    hasher.update(table).update(bytemuck::cast_slice(wanted));
    let whole = || {
        let mut hasher = hasher.clone();
        for file in Copies::files(folder)? {
            hasher.update(file.as_os_str().as_encoded_bytes());
        }
        io::Result::Ok(format!("{}.list", hasher.finalize()))
    };
    let name = whole()?;
    if folder.join(&name).exists() {
        return Ok(name);
    }
    let before = left_out.count();
    copy(folder, table, wanted, |path| pin(CWD, path), left_out)?;
    let name = match left_out.count() == before {
        true => whole()?,
        false => format!("{}-part.list", hasher.finalize()),
    };
    if !folder.join(&name).exists() {
        table::save(&folder.join(&name), table)?;
    }
    Ok(name)
}

/// Copies the `wanted` rows that the tree's `folder` lacks, into at most half of the free space.
fn copy(
    folder: &Path,
    table: &[u8],
    wanted: &[bool],
    find: impl Fn(&Path) -> rustix::io::Result<OwnedFd>,
    left_out: &mut LeftOut,
) -> io::Result<()> {
    if table.is_empty() {
        return fs::create_dir_all(folder);
    }
    let mut copies = Copies::open(folder.into())?;
    let rows = table::rows::<State>(table).zip(wanted);
    let missing = rows.filter(|((_, state), wanted)| **wanted && !copies.has(state));
    let missing = Vec::from_iter(missing.map(|(row, _)| row));
    let size: u64 = missing.iter().map(|(_, state)| state.size).sum();
    if size > SLOW {
        log::info!(target: PROGRESS, "keeping copies of {} (--no-undo keeps none)", in_units(size));
    }
    let disk = rustix::fs::statvfs(folder)?;
    let mut free = disk.f_bavail.saturating_mul(disk.f_frsize) / 2;
    for (path, state) in missing {
        if copies.has(&state) {
            continue;
        }
        let Some(rest) = free.checked_sub(state.size) else {
            left_out.add("the disk of $DEED_HOME is too full", path, Some(state.size));
            continue;
        };
        free = rest;
        match find(path).and_then(|pinned| Source::of(&pinned)) {
            Ok(source) => {
                if !copies.add(&state, source)? {
                    left_out.add("it changed while it was being copied", path, None);
                }
            }
            Err(error) => left_out.add(&io::Error::from(error).to_string(), path, None),
        }
    }
    copies.commit()
}
