//! Holds the content of small files, on disk and within budgets, until the changes are written.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use deed_evidence::Text;

use super::listing::Entry;

/// The largest file whose content is kept.
pub(super) const LARGEST: u64 = 256 << 10;
/// How much text one first pass sets aside in case it changes.
pub(super) const SET_ASIDE: u64 = 128 << 20;
/// How much earlier content goes into the evidence.
pub(super) const EARLIER: u64 = 32 << 20;
/// How much later content goes into the evidence.
pub(super) const LATER: u64 = 64 << 20;

/// Folders that tools fill. They often sort before the sources, and would use a whole budget up.
pub(crate) fn is_generated(folder: &[u8]) -> bool {
    const NAMES: &[&str] = &[
        ".cache",
        ".cargo",
        ".npm",
        ".rustup",
        ".tox",
        ".venv",
        "__pycache__",
        "build",
        "dist",
        "node_modules",
        "objects",
        "site-packages",
        "target",
        "vendor",
        "venv",
    ];
    NAMES.iter().any(|name| name.as_bytes() == folder)
}

/// Files that make a program run later. Rules judge what a change adds to them, and so need their
/// content even inside a folder that tools fill.
pub(super) fn is_hook(name: &[u8]) -> bool {
    name.ends_with(b".pth") || name == b".envrc"
}

/// A number of bytes that threads draw on.
pub(super) struct Budget {
    left: AtomicU64,
    reserve: u64,
}

impl Budget {
    pub(super) fn new(total: u64) -> Self {
        Self {
            left: total.into(),
            reserve: total / 2,
        }
    }

    pub(super) fn take(&self, bytes: u64) -> bool {
        self.take_leaving(bytes, 0)
    }

    /// Leaves the second half of the budget to what matters more.
    pub(super) fn take_spare(&self, bytes: u64) -> bool {
        self.take_leaving(bytes, self.reserve)
    }

    fn take_leaving(&self, bytes: u64, floor: u64) -> bool {
        let rest = |left: u64| left.checked_sub(bytes).filter(|rest| *rest >= floor);
        bytes == 0 || self.left.fetch_update(Relaxed, Relaxed, rest).is_ok()
    }
}

/// Where an entry's content lies. The budgets keep that far below 4 GiB.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stored {
    /// Which of the spool's files.
    pub(super) source: u32,
    pub(super) offset: u32,
}

pub(super) struct Spool {
    /// The first is written to. It has no name, so nothing can reach it and nothing is left behind.
    files: Vec<File>,
    end: AtomicU64,
}

impl Spool {
    pub(super) fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self {
            files: vec![tempfile::tempfile_in(folder)?],
            end: 0.into(),
        })
    }

    /// Takes a file of an earlier run's content, and gives its number as a source.
    pub(super) fn adopt(&mut self, file: File) -> u32 {
        self.files.push(file);
        self.files.len() as u32 - 1
    }

    /// Content is an extra: on a full disk the hash stands alone, as for a large file.
    pub(super) fn store(&self, bytes: &[u8]) -> Option<Stored> {
        let offset = self.end.fetch_add(bytes.len() as u64, Relaxed);
        self.files[0].write_all_at(bytes, offset).ok()?;
        Some(Stored {
            source: 0,
            offset: offset.try_into().ok()?,
        })
    }

    /// The entry's content, if it was kept and still has the entry's hash.
    pub(super) fn load(&self, entry: &Entry) -> Option<Text> {
        let Stored { source, offset } = entry.content?;
        let mut bytes = vec![0; entry.size.min(LARGEST) as usize];
        let file = self.files.get(source as usize)?;
        file.read_exact_at(&mut bytes, offset.into()).ok()?;
        (blake3::hash(&bytes) == entry.digest?.0).then(|| bytes.into())
    }
}
