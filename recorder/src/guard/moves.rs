//! Follows the hidden paths outside the live folders that the host renames during a run.
//!
//! In a live folder a cover moves with its file. Elsewhere a path is hidden by its name, in a
//! copy-on-write layer, and the layer shows the file under any new name that the host gives it.

use std::collections::BTreeSet;
use std::os::fd::{AsRawFd as _, OwnedFd};
use std::os::unix::ffi::OsStrExt as _;
use std::path::{Path, PathBuf};

use deed_evidence::{Event, Gap, Kind, Text, Witness};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};
use rustix::fs::{Mode, OFlags};

use crate::history::path_of;

/// How many paths get a descriptor, which tells the new name. If any other moves, that is a gap.
const MOST_PINNED: usize = 256;

#[derive(Default)]
pub(super) struct Moves {
    changes: Option<Inotify>,
    hidden: Vec<Hidden>,
    /// The first new name that the command used.
    pub(super) reached: Option<Text>,
}

struct Hidden {
    path: PathBuf,
    pinned: Option<OwnedFd>,
    /// Where it is now.
    name: PathBuf,
    new_names: BTreeSet<PathBuf>,
    /// On it, and on each folder above it.
    watches: Vec<WatchDescriptor>,
    /// Whether the command reached it, or it had a name that is not known.
    may_be_read: bool,
}

impl Moves {
    pub(super) fn watch<'a>(paths: impl Iterator<Item = &'a Path>) -> Self {
        let real = paths.filter(|path| path.canonicalize().is_ok_and(|it| it == *path));
        let real = Vec::from_iter(real);
        if real.is_empty() {
            return Self::default();
        }
        let changes = Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK).ok();
        let hidden = real.into_iter().enumerate().map(|(index, path)| {
            let pin = || rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok();
            let mut hidden = Hidden {
                path: path.into(),
                pinned: (index < MOST_PINNED).then(pin).flatten(),
                name: path.into(),
                new_names: BTreeSet::new(),
                watches: Vec::new(),
                may_be_read: changes.is_none(),
            };
            changes.iter().for_each(|it| hidden.watch(it));
            hidden
        });
        Self {
            hidden: hidden.collect(),
            changes,
            reached: None,
        }
    }

    /// Whether the event is the first to reach a hidden path by a new name.
    pub(super) fn observe(&mut self, event: &Event) -> bool {
        let matters = matches!(
            event.kind,
            Kind::Open | Kind::Exec | Kind::Rename | Kind::Link
        );
        let Some(used) = event
            .path
            .as_ref()
            .filter(|_| matters && event.error.is_none())
        else {
            return false;
        };
        self.catch_up();
        let (path, is_first) = (path_of(used), self.reached.is_none());
        let reaches = |name: &PathBuf| {
            path.starts_with(name) || event.kind == Kind::Rename && name.starts_with(path)
        };
        for hidden in &mut self.hidden {
            if hidden.new_names.iter().any(reaches) {
                hidden.may_be_read = true;
                self.reached.get_or_insert_with(|| used.clone());
            }
        }
        is_first && self.reached.is_some()
    }

    /// The kernel queues a rename's notice before any call can use the new name.
    fn catch_up(&mut self) {
        let Some(changes) = &self.changes else { return };
        let notices = std::iter::from_fn(|| changes.read_events().ok()).flatten();
        let notices = notices.filter(|it| !it.mask.contains(AddWatchFlags::IN_IGNORED));
        let notices = Vec::from_iter(notices);
        if notices.is_empty() {
            return;
        }
        for hidden in &mut self.hidden {
            let moves = notices.iter().filter(|it| hidden.watches.contains(&it.wd));
            let is_lost = notices
                .iter()
                .any(|it| it.mask.contains(AddWatchFlags::IN_Q_OVERFLOW));
            let count = moves.count();
            hidden.may_be_read |= is_lost || count > 1;
            if count > 0 {
                hidden.follow();
                hidden.watch(changes);
            }
        }
    }

    /// Rules know a secret by its first name, so a read by another would pass them.
    pub(super) fn gaps(&self) -> impl Iterator<Item = Gap> {
        let detail =
            "the host renamed this hidden path, and the command may have read it by another name";
        let read = self.hidden.iter().filter(|it| it.may_be_read);
        read.map(move |hidden| {
            let mut gap = Gap::new(Witness::Events, "hidden_moved", detail);
            (gap.path, gap.subtree) = (Some(hidden.path.as_path().into()), true);
            gap.kinds = vec![Kind::Open, Kind::Read, Kind::List];
            gap
        })
    }
}

impl Hidden {
    fn watch(&mut self, changes: &Inotify) {
        self.watches.clear();
        for path in self.name.ancestors() {
            match changes.add_watch(path, AddWatchFlags::IN_MOVE_SELF) {
                Ok(watch) => self.watches.push(watch),
                Err(error) => self.may_be_read |= error == nix::Error::ENOSPC,
            }
        }
    }

    /// Call it after a move. If the name is the same, it was moved away and back.
    fn follow(&mut self) {
        let link = |it: &OwnedFd| std::fs::read_link(format!("/proc/self/fd/{}", it.as_raw_fd()));
        let name = self.pinned.as_ref().and_then(|it| link(it).ok());
        let Some(name) = name.filter(|it| *it != self.name) else {
            self.may_be_read = true;
            return;
        };
        // An editor renames the old version before it removes it.
        let bytes = name.as_os_str().as_bytes();
        let last = Text::from(bytes.strip_suffix(b" (deleted)").unwrap_or(bytes));
        if path_of(&last) != self.path {
            self.new_names.insert(path_of(&last).into());
        }
        self.name = name;
    }
}
