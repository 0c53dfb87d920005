//! Keeps the first snapshot of a large tree, so that the next run reads only the files that have changed.
//!
//! On ext4, XFS and btrfs, a file with the same inode, size and times has not changed, because no process
//! can set a change time.
//!
//! A file holds the content that was set aside, a table of entries, and last the table's place and
//! hash. Any fault makes it count as absent: it can save time, and nothing else.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, lchown};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use deed_evidence::Digest;

use super::content::{SET_ASIDE, Spool, Stored};
use super::listing::{Clock, Entry, Listing, Position};

/// Changes with the layout.
const VERSION: &str = "deed listing 1";
const SUFFIX: &str = ".listing";
/// A file is written when it would spare the next run this much reading, each file counting for `FILE_COST`.
const WORTH_WRITING: u64 = 32 << 20;
const FILE_COST: u64 = 32 << 10;
const MOST_FILES: usize = 8;
const UNUSED_FOR: Duration = Duration::from_secs(14 * 24 * 3600);
const TRAILER: u64 = 8 + 32;
const NO_CONTENT: u32 = u32::MAX;

/// The file for one tree.
pub(super) struct Cache {
    folder: PathBuf,
    path: PathBuf,
    /// A crash can keep a file's times and lose its bytes, so nothing is trusted across a boot.
    key: [u8; 32],
}

impl Cache {
    pub(super) fn new(home: &Path, tree: &Path, with_content: bool) -> Self {
        let boot = fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let name =
            blake3::hash(&[tree.as_os_str().as_encoded_bytes(), &[with_content.into()]].concat());
        let folder = home.join("cache");
        Self {
            path: folder.join(format!("{}{SUFFIX}", &name.to_hex()[..32])),
            folder,
            key: blake3::derive_key(VERSION, &boot),
        }
    }

    /// The listing of an earlier run, whose content `spool` can then load.
    pub(super) fn load(&self, spool: Option<&mut Spool>) -> Option<Listing> {
        let mut options = File::options();
        options
            .read(true)
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        let file = options.open(&self.path).ok()?;
        let metadata = file.metadata().ok()?;
        if metadata.uid() != rustix::process::geteuid().as_raw()
            || metadata.mode() != libc::S_IFREG | 0o600
        {
            return None;
        }
        let end = metadata.len().checked_sub(TRAILER)?;
        let mut trailer = [0; TRAILER as usize];
        file.read_exact_at(&mut trailer, end).ok()?;
        let (start, hash) = trailer.split_first_chunk()?;
        let start = u64::from_le_bytes(*start);
        let mut table = vec![0; end.checked_sub(start)? as usize];
        file.read_exact_at(&mut table, start).ok()?;
        if blake3::keyed_hash(&self.key, &table) != *hash {
            return None;
        }
        let _ = file.set_modified(SystemTime::now());
        let source = spool.map_or(0, |spool| spool.adopt(file));
        let (mut listing, mut rest) = (Listing::default(), &table[..]);
        while !rest.is_empty() {
            let (position, entry) = decode(&mut rest, source)?;
            listing.push(position, entry);
        }
        Some(listing)
    }

    /// Keeps `listing`, if enough of it had to be read.
    pub(super) fn save(&self, listing: &Listing, spool: Option<&Spool>) {
        let fresh = listing
            .entries
            .iter()
            .filter(|entry| lasts(entry) && !entry.cached);
        if fresh.map(|entry| entry.size + FILE_COST).sum::<u64>() < WORTH_WRITING {
            return;
        }
        if let Err(error) = self.write(listing, spool) {
            log::debug!("cannot keep {}: {error}", self.path.display());
            let _ = fs::remove_file(&self.path);
        }
    }

    fn write(&self, listing: &Listing, spool: Option<&Spool>) -> io::Result<()> {
        // Whoever owns deed's home must be able to empty it.
        if fs::create_dir(&self.folder).is_ok() {
            let home = fs::metadata(self.folder.join(".."))?;
            lchown(&self.folder, Some(home.uid()), Some(home.gid()))?;
        }
        let file = tempfile::Builder::new()
            .suffix(SUFFIX)
            .tempfile_in(&self.folder)?;
        let mut out = BufWriter::with_capacity(1 << 20, file.as_file());
        let (mut table, mut written) = (Vec::new(), 0);
        for (position, entry) in listing.iter() {
            let entry = Some(entry).filter(|entry| lasts(entry));
            let content = entry
                .zip(spool)
                .and_then(|(entry, spool)| spool.load(entry));
            encode(
                &mut table,
                position,
                entry,
                content.as_ref().map(|_| written as u32),
            );
            let content = content.as_deref().unwrap_or_default();
            out.write_all(content)?;
            written += content.len() as u64;
            if written > 2 * SET_ASIDE {
                return Err(io::Error::other(
                    "it has outgrown its room, and starts afresh",
                ));
            }
        }
        out.write_all(&table)?;
        out.write_all(&written.to_le_bytes())?;
        out.write_all(blake3::keyed_hash(&self.key, &table).as_bytes())?;
        out.into_inner()?;
        file.persist(&self.path)?;
        Ok(())
    }
}

/// Removes the files that have not been used for long, and all but the latest few.
pub(super) fn evict(home: &Path) {
    let names = fs::read_dir(home.join("cache"))
        .into_iter()
        .flatten()
        .flatten();
    let ours = names.filter(|name| {
        name.file_name()
            .as_encoded_bytes()
            .ends_with(SUFFIX.as_bytes())
    });
    let aged = ours.filter_map(|name| {
        let used = name.metadata().ok()?.modified().ok()?;
        Some((used.elapsed().unwrap_or_default(), name.path()))
    });
    let mut aged: Vec<_> = aged.collect();
    aged.sort();
    for (rank, (age, path)) in aged.into_iter().enumerate() {
        if rank >= MOST_FILES || age > UNUSED_FOR {
            let _ = fs::remove_file(path);
        }
    }
}

/// Whether the entry holds for as long as its stamp does.
fn lasts(entry: &Entry) -> bool {
    entry.clock == Clock::Settled && entry.digest.is_some() && entry.fault.is_none()
}

/// Without an entry, the name only leads to those below it.
fn encode(
    table: &mut Vec<u8>,
    position: Position<'_>,
    entry: Option<&Entry>,
    content: Option<u32>,
) {
    table.extend((position.depth as u32).to_le_bytes());
    table.extend((position.name.len() as u32).to_le_bytes());
    table.extend(position.name);
    table.push(entry.is_some().into());
    if let Some(entry) = entry {
        for number in [
            entry.mode,
            entry.uid,
            entry.gid,
            content.unwrap_or(NO_CONTENT),
        ] {
            table.extend(number.to_le_bytes());
        }
        table.extend(entry.size.to_le_bytes());
        table.extend(entry.stamp);
        table.extend(entry.digest.iter().flat_map(|digest| digest.0));
    }
}

fn decode<'a>(rest: &mut &'a [u8], source: u32) -> Option<(Position<'a>, Entry)> {
    fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
        rest.split_off(..N)?.try_into().ok()
    }
    let number = |rest: &mut &[u8]| take(rest).map(u32::from_le_bytes);
    let (depth, length) = (number(rest)? as usize, number(rest)? as usize);
    let position = Position {
        depth,
        name: rest.split_off(..length)?,
    };
    if take(rest)? == [0] {
        return Some((position, Entry::default()));
    }
    let (mode, uid, gid, offset) = (number(rest)?, number(rest)?, number(rest)?, number(rest)?);
    let entry = Entry {
        mode,
        uid,
        gid,
        size: u64::from_le_bytes(take(rest)?),
        stamp: take(rest)?,
        digest: Some(Digest(take(rest)?)),
        content: (offset != NO_CONTENT).then_some(Stored { source, offset }),
        clock: Clock::Settled,
        cached: true,
        ..Entry::default()
    };
    Some((position, entry))
}
