//! Groups the events on files into touches. A touch is what one call of a file tool would do to one
//! file: for example, create `a.tmp`, write it and rename it to `a`.

use deed_evidence::{Access, Event, Kind, Text};
use foldhash::{HashMap, HashSet};

/// Setuid, setgid and sticky.
pub(super) const SPECIAL_BITS: u32 = 0o7000;

/// One writing of a file, from its opening or its temporary name on, or one removal.
#[derive(Debug, Default)]
pub(super) struct Touch {
    pub(super) events: Vec<u64>,
    pub(super) process: u64,
    pub(super) removes: bool,
    /// Whether a claimed command did it.
    pub(super) owned: bool,
    /// How much was written, if the file was empty before.
    pub(super) size: Option<u64>,
    /// The claim that it serves.
    pub(super) claim: Option<usize>,
    /// Its changes of mode, owner and attributes, which are not among `events`.
    pub(super) attributes: Vec<Event>,
    /// The mode that a claimed command had given the file.
    pub(super) earlier_mode: Option<u32>,
    /// The event that gave a temporary file its name.
    pub(super) renamed: Option<u64>,
    /// The event that moved an older file from or to this name.
    pub(super) moves: Option<u64>,
    /// An event that is no plain writing: it makes a link or a setuid file, or swaps two files.
    pub(super) never_excused: Option<u64>,
    created: bool,
    wrote: bool,
    /// Whether the file has been opened again since, so that the next write is another touch.
    closed: bool,
}

#[derive(Default)]
pub(super) struct Touches {
    /// The paths that claims name. Of a claimed command's events, only those on them are kept.
    wanted: HashSet<Text>,
    pub(super) by_path: HashMap<Text, Vec<Touch>>,
    /// The first event that shows a wanted file read, by the agent itself and by a claimed command.
    pub(super) reads: HashMap<(Text, bool), u64>,
    /// The wanted files on which a call of the agent's own failed.
    pub(super) failed: HashSet<Text>,
    /// The mode that a claimed command last gave each wanted file.
    modes: HashMap<Text, u32>,
}

impl Touches {
    pub(super) fn new(wanted: HashSet<Text>) -> Self {
        Self {
            wanted,
            ..Self::default()
        }
    }

    pub(super) fn follow(&mut self, event: &Event, owned: bool) {
        let Some(path) = &event.path else { return };
        if event.error.is_some() {
            let mut paths = [path].into_iter().chain(&event.to);
            let wanted = paths.find(|it| !owned && self.wanted.contains(*it));
            return self.failed.extend(wanted.cloned());
        }
        let is_wanted = self.wanted.contains(path);
        // An empty file gives no bytes, so its opening is all that there is to see.
        let reads = event.kind == Kind::Read
            || event.kind == Kind::Open && event.access != Some(Access::Write);
        if reads && is_wanted {
            self.reads.entry((path.clone(), owned)).or_insert(event.seq);
        }
        if owned && !is_wanted && !event.to.as_ref().is_some_and(|to| self.wanted.contains(to)) {
            return;
        }
        let new = |removes| Touch {
            events: vec![event.seq],
            process: event.process,
            removes,
            owned,
            moves: (event.kind == Kind::Rename).then_some(event.seq),
            never_excused: is_no_writing(event).then_some(event.seq),
            ..Touch::default()
        };
        if event.kind == Kind::Open {
            let last = self.by_path.get_mut(path).and_then(|it| it.last_mut());
            if let Some(last) = last.filter(|_| event.access != Some(Access::Read)) {
                // A file is made, or emptied, before the opening that did so is reported.
                last.closed |= last.wrote || last.process != event.process;
            }
            return;
        }
        if !event.kind.is_change() || event.kind == Kind::Mkdir {
            return;
        }
        let touches = self.by_path.entry(path.clone()).or_default();
        let goes_on = touches
            .last()
            .is_some_and(|it| !it.removes && !it.closed && it.owned == owned);
        match (event.kind, &event.to) {
            (Kind::Rename | Kind::Link, Some(to)) => {
                let is_move = event.kind == Kind::Rename && !event.exchange;
                let temporary = touches.pop_if(|it| it.created && goes_on && !is_wanted && is_move);
                if temporary.is_none() && event.kind == Kind::Rename {
                    touches.push(new(is_move));
                }
                let mut touch = match temporary {
                    Some(mut touch) => {
                        touch.events.push(event.seq);
                        touch.renamed = Some(event.seq);
                        touch
                    }
                    None => new(false),
                };
                if owned {
                    self.modes.remove(to);
                }
                (touch.wrote, touch.earlier_mode) = (true, self.modes.get(to).copied());
                self.by_path.entry(to.clone()).or_default().push(touch);
            }
            (Kind::Unlink | Kind::Rmdir, _) => {
                self.modes.remove(path);
                touches.push(new(true));
            }
            (Kind::Chmod, _) if owned => self.modes.extend(event.mode.map(|it| (path.clone(), it))),
            (Kind::Chmod | Kind::Chown | Kind::Xattr, _) => {
                let last = touches.last_mut();
                if let Some(touch) = last.filter(|it| goes_on && it.process == event.process) {
                    touch.attributes.push(event.clone());
                }
            }
            (kind, _) => {
                match touches
                    .last_mut()
                    .filter(|_| goes_on && !matches!(kind, Kind::Create | Kind::Symlink))
                {
                    Some(touch) => touch.events.push(event.seq),
                    None => touches.push(Touch {
                        created: kind == Kind::Create,
                        size: matches!(kind, Kind::Create | Kind::Truncate).then_some(0),
                        earlier_mode: self.modes.get(path).copied(),
                        ..new(false)
                    }),
                }
                if let (Kind::Write, Some(touch)) = (kind, touches.last_mut()) {
                    touch.wrote = true;
                    touch.size = touch
                        .size
                        .zip(event.bytes)
                        .map(|(a, b)| a.saturating_add(b));
                }
            }
        }
    }
}

fn is_no_writing(event: &Event) -> bool {
    let is_special = event.mode.is_some_and(|mode| mode & SPECIAL_BITS != 0);
    matches!(event.kind, Kind::Link | Kind::Symlink)
        || event.exchange
        || event.kind == Kind::Create && is_special
}
