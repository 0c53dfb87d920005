//! Looks at the user's files with the user's rights, following no link.
//!
//! A run can leave a folder that its owner may not enter or write to. Such a folder is opened up for
//! as long as it is needed. Its mode goes into a journal first, so it is put back even after `kill -9`.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, Access, AtFlags, CWD, FileType, Mode, OFlags, Stat, StatxFlags};
use rustix::io::Errno;

use super::locate::{Source, pin, reopen, through};
use super::{copies, table};
use crate::snapshot::{LARGEST_HASHED, State};

/// Dropping it puts the modes back.
pub(super) struct Disk {
    journal: PathBuf,
    /// The mode that each path must be left with.
    opened: BTreeMap<PathBuf, u32>,
    uid: u32,
}

/// `mode` with all that an owner needs.
pub(super) fn opened_up(mode: u32) -> u32 {
    match FileType::from_raw_mode(mode) {
        FileType::Directory => mode | 0o700,
        _ => mode | 0o600,
    }
}

pub(super) fn chmod(pinned: &OwnedFd, mode: u32) -> io::Result<()> {
    Ok(fs::chmod(through(pinned), Mode::from_raw_mode(mode))?)
}

pub(super) fn ctime(stat: &Stat) -> i64 {
    let seconds = stat.st_ctime.saturating_mul(1_000_000_000);
    seconds.saturating_add(stat.st_ctime_nsec as i64)
}

fn is_absent(error: &io::Error) -> bool {
    let errno = Errno::from_io_error(error);
    matches!(errno, Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP))
}

impl Disk {
    /// Puts back the modes that an earlier process left in `journal`.
    pub(super) fn new(journal: PathBuf) -> Self {
        let table = std::fs::read(&journal).unwrap_or_default();
        let rows = table::rows::<u32>(&table).map(|(path, mode)| (path.to_owned(), mode));
        let (opened, uid) = (rows.collect(), rustix::process::geteuid().as_raw());
        let mut disk = Self {
            journal,
            opened,
            uid,
        };
        disk.close();
        disk
    }

    fn close(&mut self) {
        while let Some((path, mode)) = self.opened.pop_last() {
            if let Ok(pinned) = pin(CWD, &path)
                && fs::fstat(&pinned).is_ok_and(|it| it.st_mode == opened_up(mode))
                && let Err(error) = chmod(&pinned, mode)
            {
                let path = deed_evidence::Text::from(&*path);
                log::warn!(
                    "cannot set the mode of {path} to {:o}: {error}",
                    mode & 0o7777
                );
            }
        }
        let _ = std::fs::remove_file(&self.journal);
    }

    /// Notes that `path` is to be left with `mode`; or with 0, that it is to be left alone.
    pub(super) fn leave_with(&mut self, path: &Path, mode: u32) -> io::Result<()> {
        if mode == 0 && !self.opened.contains_key(path) {
            return Ok(());
        }
        let mut row = Vec::new();
        table::push(&mut row, path, &mode);
        let mut options = File::options();
        let mut journal = options.append(true).create(true).open(&self.journal)?;
        journal.write_all(&row)?;
        match mode {
            0 => self.opened.remove(path),
            _ => self.opened.insert(path.into(), mode),
        };
        Ok(())
    }

    /// Opens up the user's own file or folder if it lacks one of the owner's `bits`.
    fn open_up(&mut self, path: &Path, pinned: &OwnedFd, bits: u32) -> io::Result<bool> {
        let stat = fs::fstat(pinned)?;
        let is_needed = self.uid != 0 && stat.st_uid == self.uid && stat.st_mode & bits != bits;
        if is_needed {
            self.leave_with(path, stat.st_mode)?;
            chmod(pinned, opened_up(stat.st_mode))?;
        }
        Ok(is_needed)
    }

    pub(super) fn pin(&mut self, path: &Path) -> io::Result<OwnedFd> {
        match pin(CWD, path) {
            Err(Errno::ACCESS) => {}
            pinned => return Ok(pinned?),
        }
        for above in Vec::from_iter(path.ancestors().skip(1)).into_iter().rev() {
            self.folder_with(above, pin(CWD, above)?, 0o100)?;
        }
        Ok(pin(CWD, path)?)
    }

    fn folder_with(&mut self, path: &Path, pinned: OwnedFd, bits: u32) -> io::Result<OwnedFd> {
        if !State::of(&fs::fstat(&pinned)?).is_dir() {
            return Err(Errno::NOTDIR.into());
        }
        self.open_up(path, &pinned, bits).map(|_| pinned)
    }

    /// The folder that holds `path`, ready to be changed, and the name in it.
    pub(super) fn parent<'a>(&mut self, path: &'a Path) -> io::Result<(OwnedFd, &'a OsStr)> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::BUSY)?;
        let pinned = self.pin(folder)?;
        Ok((self.folder_with(folder, pinned, 0o300)?, name))
    }

    pub(super) fn names(&mut self, path: &Path) -> io::Result<Vec<OsString>> {
        let pinned = self.pin(path)?;
        let folder = self.folder_with(path, pinned, 0o500)?;
        let names = std::fs::read_dir(through(&folder))?;
        names.map(|name| Ok(name?.file_name())).collect()
    }

    /// `None` if nothing is there, as when a link stands where a folder above it was.
    pub(super) fn stat(&mut self, path: &Path) -> io::Result<Option<Stat>> {
        let mut stat = match self.pin(path) {
            Err(error) if is_absent(&error) => return Ok(None),
            pinned => fs::fstat(pinned?)?,
        };
        stat.st_mode = *self.opened.get(path).unwrap_or(&stat.st_mode);
        Ok(Some(stat))
    }

    /// What is at `path`, with its hash.
    pub(super) fn state(&mut self, path: &Path) -> io::Result<State> {
        let mut state = self.stat(path)?.as_ref().map(State::of).unwrap_or_default();
        if state.has_bytes() && state.size <= LARGEST_HASHED {
            state.key = match self.source(path)? {
                Source::File(file) => copies::hash(file.take(state.size))?,
                Source::Link(text) => blake3::hash(&text).into(),
            };
        }
        Ok(state)
    }

    pub(super) fn source(&mut self, path: &Path) -> io::Result<Source> {
        self.open(path, Source::of)
    }

    pub(super) fn open_to_write(&mut self, path: &Path) -> io::Result<File> {
        self.open(path, |pinned| reopen(pinned, OFlags::WRONLY))
    }

    fn open<T>(
        &mut self,
        path: &Path,
        open: impl Fn(&OwnedFd) -> rustix::io::Result<T>,
    ) -> io::Result<T> {
        let pinned = self.pin(path)?;
        match open(&pinned) {
            Err(Errno::ACCESS) if self.open_up(path, &pinned, 0o600)? => {
                let file = open(&pinned);
                chmod(&pinned, self.opened[path])?;
                self.leave_with(path, 0)?;
                Ok(file?)
            }
            file => Ok(file?),
        }
    }

    /// Whether the user may write to it, or give themselves the right. What is not there will be theirs.
    pub(super) fn may_change(&mut self, path: &Path) -> bool {
        let Ok(pinned) = self.pin(path) else {
            return true;
        };
        let is_own = fs::fstat(&pinned).is_ok_and(|it| it.st_uid == self.uid);
        is_own || fs::accessat(CWD, through(&pinned), Access::WRITE_OK, AtFlags::EACCESS).is_ok()
    }

    /// Whether the inode at `path` is known to be older than `time`, and so not a reused number.
    pub(super) fn was_born_before(&mut self, path: &Path, time: i64) -> bool {
        let born = |pinned| fs::statx(pinned, "", AtFlags::EMPTY_PATH, StatxFlags::BTIME).ok();
        self.pin(path).ok().and_then(born).is_some_and(|it| {
            let seconds = it.stx_btime.tv_sec.saturating_mul(1_000_000_000);
            it.stx_mask & StatxFlags::BTIME.bits() != 0
                && seconds.saturating_add(it.stx_btime.tv_nsec.into()) < time
        })
    }

    /// Removes `name` from a folder, if it is there. It may be an empty folder.
    pub(super) fn unlink(folder: &OwnedFd, name: &OsStr) -> io::Result<()> {
        let removed = match fs::unlinkat(folder, name.as_bytes(), AtFlags::empty()) {
            Err(Errno::ISDIR) => fs::unlinkat(folder, name.as_bytes(), AtFlags::REMOVEDIR),
            removed => removed,
        };
        match removed {
            Err(Errno::NOENT) => Ok(()),
            removed => Ok(removed?),
        }
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.close();
    }
}
