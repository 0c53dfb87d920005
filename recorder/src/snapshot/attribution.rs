//! Remembers what the events did to each path, to tell whether they explain a change.

use std::hash::{BuildHasher, Hasher, RandomState};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use deed_evidence::{Access, Change, Event, FileState, FileType, Kind, Text};
use foldhash::HashMap;

/// An empty file was made there.
const CREATED: u8 = 1;
/// Something arrived there whole.
const PLACED: u8 = 1 << 1;
const REMOVED: u8 = 1 << 2;
const WRITTEN: u8 = 1 << 3;
const MODE_SET: u8 = 1 << 4;
const OWNER_SET: u8 = 1 << 5;
/// It was renamed from or to, which explains anything below it.
const MOVED: u8 = 1 << 6;

/// Keeps the tables under 60 MB. A change to a path beyond these is unattributed.
const MOST_PATHS: usize = 3_600_000;
const MOST_LINKS: usize = 400_000;
const MOST_TIMES: usize = 200_000;
/// How much later than its event a write may be dated.
const SLACK: Duration = Duration::from_millis(100);

/// A path's hash, under a key that the command cannot learn. Seven bytes pack beside the marks.
type PathHash = [u8; 7];

#[derive(Default)]
pub(crate) struct Attribution {
    key: RandomState,
    marks: HashMap<PathHash, u8>,
    /// From each hard link made during the run to the name that the file first had.
    links: HashMap<PathHash, PathHash>,
    /// When the last event that changed a path came in. `None` if the command could write there with
    /// no event on the path: through a mapping, or another hard link.
    times: HashMap<PathHash, Option<SystemTime>>,
    last: Option<(Text, PathHash)>,
}

impl Attribution {
    /// `relayed` are the files that deed's own stdout and stderr go to: deed writes them, for the command.
    pub(crate) fn new(relayed: &[PathBuf]) -> Self {
        let mut attribution = Self::default();
        for path in relayed {
            attribution.mark(
                attribution.hash(path.as_os_str().as_encoded_bytes()),
                WRITTEN,
            );
        }
        attribution
    }

    pub(crate) fn observe(&mut self, event: &Event) {
        // `touch` only opens its file.
        let opens = event.kind == Kind::Open && event.access != Some(Access::Read);
        if event.error.is_some() || !opens && !event.kind.is_change() {
            return;
        }
        let path = event.path.as_ref().map(|path| self.hash_again(path));
        let to = event.to.as_ref().map(|to| self.hash(to));
        self.note_time(event, [path, to]);
        let is_acl = || {
            event
                .name
                .as_deref()
                .is_none_or(|name| name == b"system.posix_acl_access")
        };
        let (on_path, on_to) = match event.kind {
            Kind::Create => (CREATED, 0),
            Kind::Mkdir | Kind::Symlink => (PLACED, 0),
            Kind::Unlink | Kind::Rmdir => (REMOVED, 0),
            Kind::Write | Kind::Truncate => (WRITTEN, 0),
            Kind::Chmod => (MODE_SET, 0),
            Kind::Xattr if is_acl() => (MODE_SET, 0),
            Kind::Chown => (OWNER_SET, 0),
            Kind::Link => (0, PLACED),
            Kind::Rename if event.exchange => (PLACED | MOVED, PLACED | MOVED),
            Kind::Rename => (REMOVED | MOVED, PLACED | MOVED),
            _ => return,
        };
        if let Some(to) = to {
            self.mark(to, on_to);
        }
        let Some(path) = path else { return };
        self.mark(path, on_path);

        let first = self.links.get(&path).copied();
        if on_path & (WRITTEN | MODE_SET | OWNER_SET) != 0 {
            let older = event.links.iter().flatten().map(|name| self.hash(name));
            for name in Vec::from_iter(older).into_iter().chain(first) {
                self.mark(name, on_path);
            }
        } else if event.kind != Kind::Link {
            self.links.remove(&path);
        }
        if let Some(to) = to {
            self.links.remove(&to);
            let first = first.or((event.kind == Kind::Link).then_some(path));
            self.links.extend(
                first
                    .filter(|_| self.links.len() < MOST_LINKS)
                    .map(|first| (to, first)),
            );
        }
    }

    pub(super) fn explains(&self, change: &Change) -> bool {
        let marks = self.marks_on(self.hash(&change.path));
        let has = |wanted: u8| marks & wanted != 0;
        let explained = match (&change.before, &change.after) {
            (_, None) => has(REMOVED),
            _ if has(PLACED) => true,
            (_, Some(after)) if has(CREATED) => {
                has(WRITTEN) || after.size == 0 && after.file_type != FileType::Dir
            }
            (None, _) => false,
            (Some(before), Some(after)) => explains_in_place(before, after, marks),
        };
        explained || self.is_in_moved_folder(&change.path)
    }

    /// Whether the file at `path`, last written at `mtime`, was written after the command's last change to it.
    pub(super) fn is_overwritten(&self, path: &[u8], mtime: i64) -> bool {
        let written = SystemTime::UNIX_EPOCH + Duration::from_nanos(mtime.max(0).cast_unsigned());
        let last = self.times.get(&self.hash(path)).copied().flatten();
        // A time in the future was set, and tells of no write.
        last.is_some_and(|last| last + SLACK < written && written <= SystemTime::now())
            && !self.is_in_moved_folder(path)
    }

    fn note_time(&mut self, event: &Event, [path, to]: [Option<PathHash>; 2]) {
        let is_unseen = event.kind == Kind::Link
            || event.access == Some(Access::ReadWrite)
            || [path, to]
                .iter()
                .flatten()
                .any(|it| self.times.get(it) == Some(&None));
        for path in path.into_iter().chain(to) {
            if self.times.len() < MOST_TIMES || self.times.contains_key(&path) {
                self.times.insert(path, (!is_unseen).then(SystemTime::now));
            }
        }
    }

    fn is_in_moved_folder(&self, path: &[u8]) -> bool {
        let mut prefixes = self.prefixes(path);
        prefixes.any(|above| above.0 < path.len() && self.marks_on(above.1) & MOVED != 0)
    }

    fn mark(&mut self, path: PathHash, marks: u8) {
        if marks != 0 && (self.marks.len() < MOST_PATHS || self.marks.contains_key(&path)) {
            *self.marks.entry(path).or_default() |= marks;
        }
    }

    fn marks_on(&self, path: PathHash) -> u8 {
        self.marks.get(&path).copied().unwrap_or(0)
    }

    fn hash(&self, path: &[u8]) -> PathHash {
        let mut hasher = self.key.build_hasher();
        hasher.write(path);
        shorten(&hasher)
    }

    /// Most events are about the same file as the one before.
    fn hash_again(&mut self, path: &Text) -> PathHash {
        match &self.last {
            Some((last, hash)) if last == path => *hash,
            _ => self.last.insert((path.clone(), self.hash(path))).1,
        }
    }

    /// The length and hash of each folder above `path`, in one pass: SipHash takes its input as a stream.
    fn prefixes(&self, path: &[u8]) -> impl Iterator<Item = (usize, PathHash)> {
        let mut hasher = self.key.build_hasher();
        let mut length = 0;
        path.chunk_by(|_, next| *next != b'/').map(move |part| {
            hasher.write(part);
            length += part.len();
            (length, shorten(&hasher))
        })
    }
}

fn shorten(hasher: &impl Hasher) -> PathHash {
    let [hash @ .., _] = hasher.finish().to_le_bytes();
    hash
}

/// Every way in which a file that stayed in place differs needs its own event.
fn explains_in_place(before: &FileState, after: &FileState, marks: u8) -> bool {
    let has = |wanted: u8| marks & wanted != 0;
    let same_bytes = match after.file_type {
        FileType::File => after.blake3.is_some() && before.blake3 == after.blake3,
        _ => before.blake3 == after.blake3,
    };
    // The kernel drops setuid and setgid on a write or a change of owner.
    let dropped = if has(WRITTEN | OWNER_SET) {
        before.mode & 0o6000
    } else {
        0
    };
    before.file_type == after.file_type
        && (same_bytes || has(WRITTEN))
        && (before.mode == after.mode | dropped || has(MODE_SET))
        && ((before.uid, before.gid) == (after.uid, after.gid) || has(OWNER_SET))
}
