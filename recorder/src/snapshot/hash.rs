//! Reads one file or link: its hash, within budgets, and its content where that is wanted.

use std::fs::File;
use std::io::Read;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::{Duration, SystemTime};

use deed_evidence::{Digest, FileType};
use rustix::fs::{self, SeekFrom, Stat};
use rustix::io::{Errno, Result};

use super::content::{self, Budget, Spool, Stored};
use super::listing::{Clock, Entry, Fault, ctime};
use super::walk::{self, Step};

/// The largest file that is hashed.
pub(crate) const LARGEST_HASHED: u64 = 1 << 30;
/// Files up to this size are hashed however many there are.
const SMALL: u64 = 1 << 20;
/// How many bytes of larger files one pass hashes.
const LARGE_BYTES: u64 = 4 << 30;
/// How many bytes of holes one pass hashes. They cost the command nothing to make.
const HOLE_BYTES: u64 = 256 << 20;
/// Longer than the coarsest tick of a filesystem's clock.
const SETTLING: Duration = Duration::from_secs(2);

/// Which snapshot a pass takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Before,
    After,
}

/// A file to read.
pub(super) struct Job {
    pub(super) step: Step,
    /// What the walk saw there.
    pub(super) entry: Entry,
    /// What the earlier snapshot holds for the path.
    pub(super) earlier: Option<Entry>,
    /// Whether it lies in a folder that tools fill.
    pub(super) generated: bool,
}

/// The budgets of one pass, over however many trees.
pub(super) struct Pass<'a> {
    side: Side,
    started: SystemTime,
    spool: Option<&'a Spool>,
    content: Budget,
    large: Budget,
    holes: Budget,
}

impl<'a> Pass<'a> {
    pub(super) fn new(side: Side, spool: Option<&'a Spool>) -> Self {
        Self {
            side,
            started: SystemTime::now(),
            spool,
            content: Budget::new(match side {
                Side::Before => content::SET_ASIDE,
                Side::After => content::LATER,
            }),
            large: Budget::new(LARGE_BYTES),
            holes: Budget::new(HOLE_BYTES),
        }
    }

    pub(super) fn read(&self, job: &Job, id_shift: u32, buffer: &mut Vec<u8>) -> Entry {
        let failed = |fault| Entry {
            fault: Some(fault),
            ..job.entry
        };
        match self.try_read(job, id_shift, buffer) {
            Ok(entry) => entry,
            Err(Errno::NOENT) if job.step.stat().is_err() => failed(Fault::Gone),
            Err(errno) => failed(Fault::Unread(errno)),
        }
    }

    fn try_read(&self, job: &Job, id_shift: u32, buffer: &mut Vec<u8>) -> Result<Entry> {
        let pinned = job.step.pin()?;
        let stat = fs::fstat(&pinned)?;
        let mut entry = Entry::new(&stat, id_shift);
        if entry.file_type() != job.entry.file_type() {
            return Err(Errno::STALE);
        }
        entry.disturbed = job.entry.disturbed;
        entry.clock = self.clock(&pinned, &stat);

        buffer.clear();
        if entry.file_type() == FileType::Symlink {
            buffer.extend_from_slice(fs::readlinkat(&pinned, "", Vec::new())?.as_bytes());
        } else if entry.size > LARGEST_HASHED {
            return Ok(entry);
        } else if entry.size > 0 {
            let file = File::from(walk::reopen(&pinned)?);
            if !self.affords(&file, &stat) {
                return Ok(entry);
            }
            if self.side == Side::Before && entry.clock == Clock::Settled && !protect_pages(&file) {
                entry.clock = Clock::Recent;
            }
            // A file that keeps growing must not keep the pass going.
            let mut file = file.take(entry.size);
            let errno = |error| Errno::from_io_error(&error).unwrap_or(Errno::IO);
            if entry.size > content::LARGEST {
                let mut hasher = blake3::Hasher::new();
                hasher.update_reader(file).map_err(errno)?;
                entry.size = hasher.count();
                entry.digest = Some(Digest(hasher.finalize().into()));
                return Ok(entry);
            }
            file.read_to_end(buffer).map_err(errno)?;
        }
        entry.size = buffer.len() as u64;
        entry.digest = Some(Digest(blake3::hash(buffer).into()));
        let is_same = job
            .earlier
            .is_some_and(|earlier| earlier.change_to(&entry).is_none());
        if self.side == Side::Before || !is_same {
            entry.content = self.keep(job, buffer);
        }
        Ok(entry)
    }

    fn clock(&self, file: &OwnedFd, stat: &Stat) -> Clock {
        const RELIABLE: [fs::FsWord; 3] = [
            libc::EXT4_SUPER_MAGIC as _,
            libc::XFS_SUPER_MAGIC as _,
            libc::BTRFS_SUPER_MAGIC as _,
        ];
        if !fs::fstatfs(file).is_ok_and(|system| RELIABLE.contains(&system.f_type)) {
            return Clock::Unreliable;
        }
        match self.started.duration_since(ctime(stat)) {
            Ok(age) if age > SETTLING => Clock::Settled,
            _ => Clock::Recent,
        }
    }

    fn affords(&self, file: &File, stat: &Stat) -> bool {
        let size = stat.st_size as u64;
        let holes = size.saturating_sub(stat.st_blocks as u64 * 512);
        // A compressed file has few blocks too, but no hole.
        let sparse = holes > 4096 && fs::seek(file, SeekFrom::Hole(0)).is_ok_and(|at| at < size);
        (holes <= 4096 || fs::seek(file, SeekFrom::Start(0)).is_ok())
            && (!sparse || self.holes.take(holes))
            && (size <= SMALL || self.large.take(size))
    }

    fn keep(&self, job: &Job, bytes: &[u8]) -> Option<Stored> {
        let spool = self.spool?;
        let is_link = job.entry.file_type() == FileType::Symlink;
        let is_text = || !bytes.contains(&0) && str::from_utf8(bytes).is_ok();
        if self.side == Side::Before && !is_link && !is_text() {
            return None;
        }
        let size = bytes.len() as u64;
        let granted = match job.generated {
            true => self.content.take_spare(size),
            false => self.content.take(size),
        };
        granted.then(|| spool.store(bytes))?
    }
}

/// A write through a mapping moves the ctime only if the page was clean. Starting to write the dirty
/// pages out makes them so (mm/page-writeback.c, folio_clear_dirty_for_io).
fn protect_pages(file: &File) -> bool {
    let flags = libc::SYNC_FILE_RANGE_WAIT_BEFORE | libc::SYNC_FILE_RANGE_WRITE;
    // SAFETY: the call takes no address.
    unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, flags) == 0 }
}
