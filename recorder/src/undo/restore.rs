//! Carries a plan's steps out. Each new file is made under a temporary name and then renamed, so a path
//! is in its old state or its new one whenever the process is killed.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, CWD, FileType, Gid, Mode, OFlags, Timespec, Timestamps, Uid};

use super::copies::Key;
use super::disk::{Disk, chmod, opened_up};
use super::locate::{pin, through};
use super::session::{Session, UndoError};
use super::step::{Outcome, Step, Steps};
use crate::snapshot::State;

/// Up to this many files are flushed one by one. For more, flushing their filesystem is quicker.
const FLUSHED_SINGLY: usize = 200;

fn edited() -> io::Error {
    io::Error::other("it was changed just now")
}

/// Copies `files` into the store, whatever its limit.
pub(super) fn save<'a>(
    session: &mut Session,
    files: impl Iterator<Item = (&'a PathBuf, usize, State)>,
) -> Result<(), UndoError> {
    for (path, tree, state) in files {
        let copies = &mut session.copies[tree];
        if !copies.is_sound(&state) {
            let added = session
                .disk
                .source(path)
                .and_then(|it| copies.add(&state, it));
            let added = added.and_then(|is_same| is_same.then_some(()).ok_or_else(edited));
            added.map_err(|error| UndoError::Unsaved(path.as_path().into(), error))?;
        }
    }
    Ok(session.copies.iter_mut().try_for_each(|it| it.commit())?)
}

/// Goes on past a path that fails, and gives all that did. `written` are files that are as they should
/// be already, to which another name can be linked.
pub(super) fn write(
    session: &mut Session,
    steps: &Steps,
    written: Vec<(PathBuf, State)>,
) -> BTreeMap<PathBuf, io::Error> {
    let mut writer = Writer {
        session,
        first_names: HashMap::new(),
        flushes_singly: steps.len() <= FLUSHED_SINGLY,
        unflushed: HashMap::new(),
    };
    for (path, state) in written {
        writer.note_name(&path, &state);
    }
    // Removals come first, from the inside out: they make room, on the disk and at a path.
    let is_removed = |step: &Step| {
        step.now.exists() && (!step.to.exists() || step.now.is_dir() != step.to.is_dir())
    };
    let mut failures = BTreeMap::new();
    for (path, step) in steps.iter().rev().filter(|(_, it)| is_removed(it)) {
        if let Err(error) = writer.remove(path, step) {
            failures.insert(path.clone(), error);
        }
    }
    // A file that keeps its inode comes before the other names that are to be linked to it.
    for in_place in [true, false] {
        for (path, step) in steps
            .iter()
            .filter(|(_, it)| it.to.exists() && it.in_place == in_place)
        {
            let now = if is_removed(step) {
                State::default()
            } else {
                step.now
            };
            if !failures.contains_key(path)
                && let Err(error) = writer.put(path, step, &now)
            {
                failures.insert(path.clone(), error);
            }
        }
    }
    for file in writer.unflushed.values() {
        let _ = fs::syncfs(file);
    }
    failures
}

struct Writer<'a> {
    session: &'a mut Session,
    /// For each file that had several names, the first that has been written.
    first_names: HashMap<(u64, Key), PathBuf>,
    flushes_singly: bool,
    /// A file on each device that was written to.
    unflushed: HashMap<u64, File>,
}

impl Writer<'_> {
    /// Fails unless `path` is still what was copied. A file with other names may have been written through one.
    fn check(&mut self, path: &Path, now: &State) -> io::Result<()> {
        let is_same = match self.session.disk.stat(path)? {
            Some(stat) if now.links > 1 => stat.st_ino == now.inode,
            Some(stat) => now.is_still(&stat),
            None => !now.exists(),
        };
        is_same.then_some(()).ok_or_else(edited)
    }

    fn remove(&mut self, path: &Path, step: &Step) -> io::Result<()> {
        self.check(path, &step.now)?;
        let (folder, name) = self.session.disk.parent(path)?;
        Disk::unlink(&folder, name)?;
        self.session.disk.leave_with(path, 0)
    }

    fn put(&mut self, path: &Path, step: &Step, now: &State) -> io::Result<()> {
        if step.outcome != Outcome::SetMode && !step.in_place {
            self.replace(path, step, now)?;
        } else {
            self.check(path, now)?;
            if step.outcome != Outcome::SetMode {
                let file = self.session.disk.open_to_write(path)?;
                file.set_len(0)?;
                self.fill(file, step)?;
            }
            let pinned = self.session.disk.pin(path)?;
            self.set_rights(path, &pinned, &step.to)?;
        }
        self.note_name(path, &step.to);
        Ok(())
    }

    fn note_name(&mut self, path: &Path, state: &State) {
        if state.links > 1 {
            let first = self.first_names.entry((state.inode, state.key));
            first.or_insert_with(|| path.into());
        }
    }

    fn replace(&mut self, path: &Path, step: &Step, now: &State) -> io::Result<()> {
        let (folder, name) = self.session.disk.parent(path)?;
        let temporary = self.session.temporary.clone();
        let mut replace = || {
            if !self.link(&folder, &temporary, &step.to) {
                self.make(&folder, &temporary, step)?;
                self.set_rights(path, &pin(&folder, temporary.as_ref())?, &step.to)?;
            }
            self.check(path, now)?;
            Ok(fs::renameat(&folder, &*temporary, &folder, name)?)
        };
        let replaced = replace();
        // A rename between two names of one file does nothing.
        if replaced.is_err() || step.to.links > 1 {
            let _ = Disk::unlink(&folder, &temporary);
        }
        replaced
    }

    /// Makes `name` another name of the file, if it had several and one is back.
    fn link(&mut self, folder: &OwnedFd, name: &OsStr, to: &State) -> bool {
        let first = self
            .first_names
            .get(&(to.inode, to.key))
            .filter(|_| to.links > 1);
        let pinned = first.and_then(|first| self.session.disk.pin(first).ok());
        pinned.is_some_and(|it| {
            fs::linkat(CWD, through(&it), folder, name, AtFlags::SYMLINK_FOLLOW).is_ok()
        })
    }

    fn make(&mut self, folder: &OwnedFd, name: &OsStr, step: &Step) -> io::Result<()> {
        let private = Mode::RUSR | Mode::WUSR;
        match step.to.file_type() {
            FileType::Directory => fs::mkdirat(folder, name, Mode::RWXU)?,
            FileType::Symlink => {
                fs::symlinkat(
                    self.session.copies[step.tree].bytes(&step.to)?,
                    folder,
                    name,
                )?;
            }
            FileType::RegularFile => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                self.fill(fs::openat(folder, name, flags, private)?.into(), step)?;
            }
            other => fs::mknodat(folder, name, other, private, 0)?,
        }
        Ok(())
    }

    fn fill(&mut self, file: File, Step { to, now, tree, .. }: &Step) -> io::Result<()> {
        self.session.copies[*tree].write(to, &file)?;
        // With an old time, a replaced file would look up to date to `make`. An unhashed one is known by its time.
        if !now.exists() || !to.is_hashed() {
            let time = Timespec {
                tv_sec: to.mtime.div_euclid(1_000_000_000),
                tv_nsec: to.mtime.rem_euclid(1_000_000_000),
            };
            let times = Timestamps {
                last_access: time,
                last_modification: time,
            };
            fs::futimens(&file, &times)?;
        }
        if self.flushes_singly {
            return file.sync_data();
        }
        self.unflushed
            .entry(fs::fstat(&file)?.st_dev)
            .or_insert(file);
        Ok(())
    }

    /// Gives `pinned`, which is or will be at `path`, the owner that the user may give it, and its mode.
    fn set_rights(&mut self, path: &Path, pinned: &OwnedFd, to: &State) -> io::Result<()> {
        let chown = |uid, gid| fs::chownat(pinned, "", uid, gid, AtFlags::EMPTY_PATH);
        let (uid, gid) = (Some(Uid::from_raw(to.uid)), Some(Gid::from_raw(to.gid)));
        let mut mode = to.mode;
        if !State::of(&fs::fstat(pinned)?).has_owner_of(to) && chown(uid, gid).is_err() {
            let _ = chown(None, gid);
            // It must not run as the user in place of its old owner.
            mode &= if to.is_file() { !0o6000 } else { !0 };
        }
        // A folder stays open until all that is in it has been written.
        if to.is_dir() {
            let is_closed = mode != opened_up(mode);
            self.session
                .disk
                .leave_with(path, if is_closed { mode } else { 0 })?;
            mode = opened_up(mode);
        }
        let stat = fs::fstat(pinned)?;
        match stat.st_mode == mode || State::of(&stat).file_type().is_symlink() {
            true => Ok(()),
            false => chmod(pinned, mode),
        }
    }
}
