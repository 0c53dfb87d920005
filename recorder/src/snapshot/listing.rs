//! One snapshot of one tree, held compactly: its entries in path order, each with its depth and name.

use std::cmp::Ordering;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use deed_evidence::{ChangeKind, Digest, FileState, FileType};
use rustix::fs::{FileType as RawType, Stat};
use rustix::io::Errno;

use super::content::Stored;
use super::walk::Identity;

/// What the kernel shows for an owner that the sandbox does not map.
const NOBODY: u32 = 65534;

/// What a snapshot failed to learn about a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    /// It went away while it was being read: it counts as absent.
    Gone,
    /// Nothing is known of it.
    Unseen(Errno),
    /// Its bytes, or the names in it, are not known.
    Unread(Errno),
}

/// How far an unchanged ctime proves unchanged bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Clock {
    /// Not at all: the filesystem may not move it for a write through a mapping.
    #[default]
    Unreliable,
    /// It is so recent that another write could be given the same one.
    Recent,
    Settled,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Entry {
    /// With the type's bits.
    pub(super) mode: u32,
    pub(super) uid: u32,
    pub(super) gid: u32,
    pub(super) size: u64,
    /// In nanoseconds. Like `inode` and `links`, it is only for `undo`, and is not cached.
    pub(super) mtime: i64,
    pub(super) inode: u64,
    pub(super) links: u32,
    /// A hash of device, inode, size, mtime and ctime.
    pub(super) stamp: [u8; 16],
    pub(super) digest: Option<Digest>,
    pub(super) content: Option<Stored>,
    pub(super) fault: Option<Fault>,
    pub(super) clock: Clock,
    /// Whether the host changed it during the run. Only in a lower layer.
    pub(super) disturbed: bool,
    /// Whether an earlier run read it.
    pub(super) cached: bool,
}

pub(super) fn ctime(stat: &Stat) -> SystemTime {
    let seconds = u64::try_from(stat.st_ctime).unwrap_or(0);
    let since = Duration::new(seconds, stat.st_ctime_nsec as u32);
    let time = SystemTime::UNIX_EPOCH.checked_add(since);
    time.unwrap_or_else(SystemTime::now)
}

impl Entry {
    pub(super) fn new(stat: &Stat, id_shift: u32) -> Self {
        let facts = [
            stat.st_dev,
            stat.st_ino,
            stat.st_size as u64,
            stat.st_mtime as u64,
            stat.st_mtime_nsec,
            stat.st_ctime as u64,
            stat.st_ctime_nsec,
        ];
        let stamp = blake3::hash(facts.map(u64::to_le_bytes).as_flattened());
        let mut entry = Self {
            mode: stat.st_mode,
            uid: stat.st_uid.checked_sub(id_shift).unwrap_or(NOBODY),
            gid: stat.st_gid.checked_sub(id_shift).unwrap_or(NOBODY),
            mtime: (stat.st_mtime.saturating_mul(1_000_000_000))
                .saturating_add(stat.st_mtime_nsec as i64),
            inode: stat.st_ino,
            #[allow(clippy::unnecessary_cast, reason = "u32 on some architectures")]
            links: stat.st_nlink as u32,
            stamp: *stamp.as_bytes().first_chunk().expect("a hash is longer"),
            ..Self::default()
        };
        if entry.has_bytes() {
            entry.size = stat.st_size as u64;
        }
        entry
    }

    pub(super) fn file_type(&self) -> FileType {
        match RawType::from_raw_mode(self.mode) {
            RawType::RegularFile => FileType::File,
            RawType::Directory => FileType::Dir,
            RawType::Symlink => FileType::Symlink,
            RawType::Fifo => FileType::Fifo,
            RawType::Socket => FileType::Socket,
            _ => FileType::Device,
        }
    }

    pub(super) fn has_bytes(&self) -> bool {
        matches!(self.file_type(), FileType::File | FileType::Symlink)
    }

    pub(super) fn change_to(&self, later: &Self) -> Option<ChangeKind> {
        let same_bytes = match (self.digest, later.digest) {
            (Some(earlier), Some(later)) => earlier == later,
            _ => !self.has_bytes() || self.stamp == later.stamp,
        };
        if self.file_type() != later.file_type() || !same_bytes {
            return Some(ChangeKind::Modified);
        }
        let same = (self.mode, self.uid, self.gid) == (later.mode, later.uid, later.gid);
        (!same).then_some(ChangeKind::Metadata)
    }

    /// As the evidence holds it, without content.
    pub(super) fn state(&self) -> FileState {
        let mut state = FileState::new(self.file_type(), self.mode & 0o7777, self.uid, self.gid);
        state.blake3 = self.digest;
        state.size = self.size;
        state
    }
}

/// Where an entry stands. Of two that could each come next in a walk, the lesser does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Position<'a> {
    pub(super) depth: usize,
    pub(super) name: &'a [u8],
}

impl Position<'_> {
    pub(super) fn order(self, other: Position<'_>) -> Ordering {
        other.depth.cmp(&self.depth).then(self.name.cmp(other.name))
    }
}

#[derive(Default)]
pub(super) struct Listing {
    pub(super) entries: Vec<Entry>,
    /// Each regular file that has several names: its place in `entries`, its identity, and how many.
    pub(super) linked: Vec<(usize, Identity, u64)>,
    /// For each entry, its depth and where its name ends in `names`.
    positions: Vec<(u32, u32)>,
    names: Vec<u8>,
}

impl Listing {
    pub(super) fn push(&mut self, position: Position<'_>, entry: Entry) -> usize {
        self.names.extend_from_slice(position.name);
        self.positions
            .push((position.depth as u32, self.names.len() as u32));
        self.entries.push(entry);
        self.entries.len() - 1
    }

    /// This listing with each of `branches` after the entry whose place is given with it.
    pub(super) fn grafted(self, mut branches: Vec<(usize, Self)>) -> Self {
        if branches.is_empty() {
            return self;
        }
        branches.sort_unstable_by_key(|(index, _)| *index);
        let mut whole = Self::default();
        let more: usize = branches.iter().map(|(_, it)| it.entries.len()).sum();
        whole.entries.reserve_exact(self.entries.len() + more);
        let mut next = 0;
        for (index, branch) in branches {
            whole.append(&self, next..index + 1);
            whole.append(&branch, 0..branch.entries.len());
            next = index + 1;
        }
        whole.append(&self, next..self.entries.len());
        whole
    }

    fn append(&mut self, other: &Self, places: Range<usize>) {
        let first = other.linked.partition_point(|it| it.0 < places.start);
        let linked = other.linked[first..].iter();
        let shift = |index| self.entries.len() + index - places.start;
        let linked = linked.take_while(|it| it.0 < places.end);
        (self.linked)
            .extend(linked.map(|&(index, identity, count)| (shift(index), identity, count)));
        for index in places {
            let position = other.position(index).expect("it is in the listing");
            self.push(position, other.entries[index]);
        }
    }

    fn position(&self, index: usize) -> Option<Position<'_>> {
        let (depth, end) = *self.positions.get(index)?;
        let start = index
            .checked_sub(1)
            .map_or(0, |last| self.positions[last].1);
        Some(Position {
            depth: depth as usize,
            name: &self.names[start as usize..end as usize],
        })
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Position<'_>, &Entry)> {
        (0..)
            .map_while(|index| self.position(index))
            .zip(&self.entries)
    }

    pub(super) fn cursor(&self) -> Cursor<'_> {
        Cursor {
            listing: self,
            next: 0,
        }
    }

    /// A hash of every entry's depth, name, type, mode, owner, size and hash.
    pub(super) fn digest(&self) -> Digest {
        // BLAKE3 is many times faster on long pieces.
        let (mut hasher, mut piece) = (blake3::Hasher::new(), Vec::new());
        let present = self
            .iter()
            .filter(|(_, entry)| entry.fault != Some(Fault::Gone));
        for (Position { depth, name }, entry) in present {
            for number in [
                depth as u32,
                name.len() as u32,
                entry.mode,
                entry.uid,
                entry.gid,
            ] {
                piece.extend(number.to_le_bytes());
            }
            piece.extend(entry.size.to_le_bytes());
            piece.extend(entry.digest.map_or([0; 32], |digest| digest.0));
            piece.extend(name);
            if piece.len() > 256 << 10 {
                hasher.update(&piece);
                piece.clear();
            }
        }
        hasher.update(&piece);
        Digest(hasher.finalize().into())
    }
}

/// Reads a listing from first to last.
#[derive(Clone)]
pub(super) struct Cursor<'a> {
    listing: &'a Listing,
    next: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn peek(&self) -> Option<Position<'a>> {
        self.listing.position(self.next)
    }

    /// Moves past the next entry and gives it, unless it counts as absent.
    pub(super) fn take(&mut self) -> Option<&'a Entry> {
        let entry = self.listing.entries.get(self.next)?;
        self.next += 1;
        (entry.fault != Some(Fault::Gone)).then_some(entry)
    }

    /// How many of the next entries lie deeper than `depth`, counting no further than `most`.
    pub(super) fn count_below(&self, depth: usize, most: usize) -> usize {
        let next = self.listing.positions.iter().skip(self.next).take(most);
        next.take_while(|it| it.0 as usize > depth).count()
    }

    pub(super) fn skip_below(&mut self, depth: usize) {
        while self.peek().is_some_and(|next| next.depth > depth) {
            self.next += 1;
        }
    }

    /// Keeps in step with a walk of the same tree: call it for each step, to get that path's entry.
    pub(super) fn follow(&mut self, step: Position<'_>) -> Option<&'a Entry> {
        loop {
            match self.peek()?.order(step) {
                Ordering::Less => self.next += 1,
                Ordering::Equal => return self.take(),
                Ordering::Greater => return None,
            }
        }
    }
}
