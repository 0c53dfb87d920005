//! Keeps what a stage's watched files held on the way, which the snapshots lose when a change is undone.
//!
//! fanotify makes each `open` in the sandbox's own overlays wait for this thread, so a file is read
//! before anyone can open it again to overwrite it. A descriptor keeps a deleted file readable. What
//! can still slip by, such as `truncate(2)`, shows as bytes that the probes saw and no version had.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd as _, AsRawFd as _, BorrowedFd};
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::{FileExt as _, MetadataExt as _};
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use deed_evidence::{Event, Kind, Source, Text};
use nix::errno::Errno;
use nix::fcntl::AT_FDCWD;
use nix::sys::fanotify::{
    EventFFlags, Fanotify, FanotifyResponse, InitFlags, MarkFlags, MaskFlags, Response,
};
use nix::sys::statfs::{OVERLAYFS_SUPER_MAGIC, fstatfs};
use rustix::event::{PollFd, PollFlags, poll};

use crate::mounts::Layer;
use crate::pass_on_panic;

/// As for the snapshots.
const LARGEST: u64 = 256 << 10;
/// The content of all versions together.
const MOST_BYTES: usize = 32 << 20;
/// How many of the files that were written last stay open.
const MOST_OPEN: usize = 64;

/// A file's device and inode.
type FileId = (u64, u64);

/// The thread that reads the versions.
pub(crate) struct Versions {
    running: PipeWriter,
    reader: JoinHandle<History>,
}

impl Versions {
    /// Begins to watch. It fails only for want of a pipe: where fanotify is refused, each version is unknown.
    pub(crate) fn watch(watched: &[PathBuf], layers: &[Layer]) -> io::Result<Self> {
        let (ended, running) = io::pipe()?;
        let group = mark(watched, layers).inspect_err(|error| {
            log::warn!("cannot watch what files hold during the run: {error}");
        });
        let mut history = History {
            watched: watched.to_vec(),
            ..History::default()
        };
        let reader = thread::spawn(move || {
            if let Ok(group) = group {
                history.follow(&group, &ended);
                // Closing a group waits for a grace period, which the seal need not.
                let _ = thread::Builder::new().spawn(|| drop(group));
            }
            history
        });
        Ok(Self { running, reader })
    }

    /// An event for each version that the last snapshot will not show. One without `data` was missed.
    pub(crate) fn finish(self, writes: &Writes) -> Vec<Event> {
        drop(self.running);
        let mut history = self.reader.join().unwrap_or_else(pass_on_panic);
        while let Some(mut open) = history.open.pop_front() {
            history.refresh(&mut open, false);
            if let Some((name, true)) = name_of(&open.file) {
                open.version.names.remove(&name);
            }
            history.keep(open.version);
        }
        let is_short = |(name, bytes): &(&PathBuf, &u64)| {
            history.closed.get(*name).copied().unwrap_or(0) < **bytes
        };
        let short = writes.bytes.iter().filter(is_short).map(|(name, _)| name);
        let unnamed = writes.left.difference(&history.named);
        let missed = BTreeSet::from_iter(short.chain(unnamed));
        let missed = missed.into_iter().map(|name| event(name, None, 0));
        history.events.into_iter().chain(missed).collect()
    }
}

fn mark(watched: &[PathBuf], layers: &[Layer]) -> nix::Result<Fanotify> {
    let flags = InitFlags::FAN_CLOEXEC | InitFlags::FAN_NONBLOCK | InitFlags::FAN_CLASS_CONTENT;
    let opened = EventFFlags::O_RDONLY | EventFFlags::O_NONBLOCK | EventFFlags::O_CLOEXEC;
    let group = Fanotify::init(flags | InitFlags::FAN_UNLIMITED_QUEUE, opened)?;
    let holder = |path: &PathBuf| {
        let above = layers.iter().map(|it| &it.path);
        above.filter(|it| path.starts_with(it)).max()
    };
    for layer in layers {
        let concerns = |it| holder(it) == Some(&layer.path) || layer.path.starts_with(it);
        // An overlay is the sandbox's own, so no process outside it is ever made to wait.
        if watched.iter().any(concerns)
            && fstatfs(&layer.merged)?.filesystem_type() == OVERLAYFS_SUPER_MAGIC
        {
            let path = format!("/proc/self/fd/{}", layer.merged.as_raw_fd());
            let flags = MarkFlags::FAN_MARK_ADD | MarkFlags::FAN_MARK_FILESYSTEM;
            let mark = |mask| group.mark(flags, mask, AT_FDCWD, Some(path.as_str()));
            mark(MaskFlags::FAN_MODIFY | MaskFlags::FAN_CLOSE_WRITE)?;
            // A kernel may be built without it. More versions are then missed, and said to be.
            let _ = mark(MaskFlags::FAN_OPEN_PERM);
        }
    }
    Ok(group)
}

fn event(name: &Path, content: Option<&[u8]>, mode: u32) -> Event {
    let mut event = Event::new(Kind::Write);
    (event.source, event.call) = (Source::Descriptor, Some("close".into()));
    (event.path, event.data) = (Some(name.into()), content.map(Text::from));
    event.mode = content.map(|_| mode);
    event
}

fn is_watched(watched: &[PathBuf], name: &Path) -> bool {
    watched.iter().any(|it| name.starts_with(it))
}

/// The file's last name in the sandbox, and whether it still has it.
fn name_of(file: &File) -> Option<(PathBuf, bool)> {
    let name = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()?;
    let lost = name.as_os_str().as_bytes().strip_suffix(b" (deleted)");
    let lost = lost.map(|it| (PathBuf::from(OsStr::from_bytes(it)), false));
    Some(lost.unwrap_or((name, true)))
}

/// One content of a file.
#[derive(Default)]
struct Version {
    /// The watched names that it had.
    names: BTreeSet<PathBuf>,
    /// `None` if it is too large.
    content: Option<Vec<u8>>,
    /// The last that it had.
    mode: u32,
}

/// A file that was written lately.
struct Open {
    file: File,
    id: FileId,
    /// Its size and the time of its last write, when it was last read.
    stamp: Option<(u64, i64, i64)>,
    version: Version,
}

#[derive(Default)]
struct History {
    watched: Vec<PathBuf>,
    open: VecDeque<Open>,
    /// The watched name under which each file was last opened.
    opened_as: HashMap<FileId, PathBuf>,
    /// For each name, the sum of the sizes at which it was closed after writing.
    closed: HashMap<PathBuf, u64>,
    /// Every name that some version had.
    named: BTreeSet<PathBuf>,
    events: Vec<Event>,
    bytes: usize,
}

impl History {
    /// Answers the kernel until the run is over and the queue is empty.
    fn follow(&mut self, group: &Fanotify, ended: &PipeReader) {
        loop {
            let mut fds = [group.as_fd(), ended.as_fd()]
                .map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN));
            let _ = rustix::io::retry_on_intr(|| poll(&mut fds, None));
            let events = match group.read_events() {
                Err(Errno::EAGAIN) if !fds[1].revents().is_empty() => return,
                // The kernel has dropped an event whose file it could not open.
                events => events.unwrap_or_default(),
            };
            for event in events {
                let Some(fd) = event.fd() else { continue };
                let _ = self.take(fd, event.mask());
                if event.mask().contains(MaskFlags::FAN_OPEN_PERM) {
                    let _ = group.write_response(FanotifyResponse::new(fd, Response::FAN_ALLOW));
                }
            }
        }
    }

    fn take(&mut self, fd: BorrowedFd, mask: MaskFlags) -> io::Result<()> {
        let file = File::from(fd.try_clone_to_owned()?);
        let found = file.metadata()?;
        let id = (found.dev(), found.ino());
        let name = name_of(&file).map(|(name, _)| name);
        let name = name.filter(|it| is_watched(&self.watched, it));
        let is_closed = mask.contains(MaskFlags::FAN_CLOSE_WRITE);
        if mask.contains(MaskFlags::FAN_OPEN_PERM) {
            self.opened_as.extend(name.map(|it| (id, it)));
            // No event tells of a rename or a chmod, so look for those while the opener waits.
            let mut all = std::mem::take(&mut self.open);
            all.iter_mut().for_each(|it| self.refresh(it, false));
            self.open = all;
        } else if found.is_file() && (is_closed || name.is_some()) {
            let names = BTreeSet::from_iter(name.iter().chain(self.opened_as.get(&id)));
            for name in names.into_iter().filter(|_| is_closed) {
                *self.closed.entry(name.clone()).or_default() += found.len();
            }
            let known = self.open.iter().position(|it| it.id == id);
            let known = known.and_then(|index| self.open.remove(index));
            let mut open = Open {
                file,
                id,
                stamp: None,
                version: known.map(|it| it.version).unwrap_or_default(),
            };
            self.refresh(&mut open, true);
            self.open.push_back(open);
            if self.open.len() > MOST_OPEN
                && let Some(oldest) = self.open.pop_front()
            {
                self.keep(oldest.version);
            }
        }
        Ok(())
    }

    /// Notes a file's name and mode, and begins a new version if it holds something else by now.
    fn refresh(&mut self, open: &mut Open, is_written: bool) {
        let (Some((name, _)), Ok(found)) = (name_of(&open.file), open.file.metadata()) else {
            return;
        };
        let stamp = Some((found.len(), found.mtime(), found.mtime_nsec()));
        if is_written || std::mem::replace(&mut open.stamp, stamp) != stamp {
            let content = read(&open.file, &found);
            let has_grown = match (&content, &open.version.content) {
                (Some(new), Some(old)) => new.starts_with(old),
                (new, old) => new.is_none() && old.is_none(),
            };
            if !has_grown || open.version.names.iter().any(|it| *it != name) {
                self.keep(std::mem::take(&mut open.version));
            }
            open.version.content = content;
        }
        open.version.mode = found.mode() & 0o7777;
        if is_watched(&self.watched, &name) {
            self.named.insert(name.clone());
            open.version.names.insert(name);
        }
    }

    fn keep(&mut self, version: Version) {
        let size = version.content.as_ref().map(Vec::len);
        for name in version.names.iter().filter(|_| size != Some(0)) {
            self.bytes += size.unwrap_or(0);
            let content = version.content.as_deref();
            let content = content.filter(|_| self.bytes <= MOST_BYTES);
            self.events.push(event(name, content, version.mode));
        }
    }
}

fn read(file: &File, found: &Metadata) -> Option<Vec<u8>> {
    let size = Some(found.len()).filter(|it| *it <= LARGEST)?;
    let mut content = vec![0; size as usize];
    let length = file.read_at(&mut content, 0).ok()?;
    content.truncate(length);
    Some(content)
}

/// What the probes saw happen to the watched names, to check the versions against.
#[derive(Default)]
pub(crate) struct Writes {
    bytes: BTreeMap<PathBuf, u64>,
    /// The names that a file was renamed or linked to.
    arrived: BTreeSet<PathBuf>,
    /// Those of them that the file then lost.
    left: BTreeSet<PathBuf>,
}

impl Writes {
    pub(crate) fn observe(&mut self, watched: &[PathBuf], event: &Event) {
        if watched.is_empty() || event.error.is_some() || event.folder {
            return;
        }
        let [path, to] = [&event.path, &event.to].map(|name| {
            let name = Path::new(OsStr::from_bytes(name.as_ref()?));
            is_watched(watched, name).then(|| name.to_path_buf())
        });
        match (event.kind, path) {
            (Kind::Write, Some(path)) => {
                *self.bytes.entry(path).or_default() += event.bytes.unwrap_or(0);
            }
            (Kind::Rename | Kind::Unlink, Some(path)) => self.left.extend(self.arrived.take(&path)),
            _ => {}
        }
        self.left
            .extend(to.and_then(|name| self.arrived.replace(name)));
    }
}
