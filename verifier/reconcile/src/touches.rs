//! Groups the events on files into touches. A touch is what one call of a file tool would do to one
//! file: for example, create `a.tmp`, write it and rename it to `a`.

use deed_evidence::path::within;
use deed_evidence::{Access, Event, Kind, Text};
use foldhash::{HashMap, HashSet};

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
    created: bool,
    wrote: bool,
    /// Whether the file has been opened again since, so that the next write is another touch.
    closed: bool,
}

#[derive(Default)]
pub(super) struct Touches {
    /// The paths that claims name. Of a claimed command's events, only those on them are kept.
    pub(super) wanted: HashSet<Text>,
    pub(super) by_path: HashMap<Text, Vec<Touch>>,
    /// The first event that shows a wanted file read, by the agent itself and by a claimed command.
    pub(super) reads: HashMap<(Text, bool), u64>,
    /// When each wanted file last moved with its folder.
    pub(super) carried: HashMap<Text, u64>,
}

impl Touches {
    pub(super) fn follow(&mut self, event: &Event, owned: bool) {
        let Some(path) = event.path.as_ref().filter(|_| event.error.is_none()) else {
            return;
        };
        let is_wanted = self.wanted.contains(path);
        // An empty file gives no bytes, so its opening is all that there is to see.
        let reads = event.kind == Kind::Read
            || event.kind == Kind::Open && event.access != Some(Access::Write);
        if reads && is_wanted {
            self.reads.entry((path.clone(), owned)).or_insert(event.seq);
        }
        if event.kind == Kind::Rename && event.folder {
            let ends = || event.path.iter().chain(&event.to);
            let inside = self
                .wanted
                .iter()
                .filter(|it| ends().any(|end| within(it, end).is_some()));
            self.carried
                .extend(inside.map(|it| (it.clone(), event.seq)));
        }
        if owned && !is_wanted && !event.to.as_ref().is_some_and(|to| self.wanted.contains(to)) {
            return;
        }
        let new = |removes| Touch {
            events: vec![event.seq],
            process: event.process,
            removes,
            owned,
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
                let temporary = touches
                    .pop_if(|it| it.created && goes_on && !is_wanted && event.kind == Kind::Rename);
                if temporary.is_none() && event.kind == Kind::Rename {
                    touches.push(new(!event.exchange));
                }
                let mut touch = temporary.unwrap_or_else(|| Touch {
                    events: Vec::new(),
                    ..new(false)
                });
                touch.events.push(event.seq);
                touch.wrote = true;
                self.by_path.entry(to.clone()).or_default().push(touch);
            }
            (Kind::Unlink | Kind::Rmdir, _) => touches.push(new(true)),
            (Kind::Chmod | Kind::Chown | Kind::Xattr, _) => {
                let last = touches
                    .last_mut()
                    .filter(|it| goes_on && it.process == event.process);
                last.into_iter()
                    .for_each(|touch| touch.events.push(event.seq));
            }
            (kind, _) => {
                match touches
                    .last_mut()
                    .filter(|_| goes_on && kind != Kind::Create)
                {
                    Some(touch) => touch.events.push(event.seq),
                    None => touches.push(Touch {
                        created: kind == Kind::Create,
                        size: matches!(kind, Kind::Create | Kind::Truncate).then_some(0),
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
