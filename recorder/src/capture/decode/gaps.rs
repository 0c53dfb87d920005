//! Says where an event cannot be relied on to be the whole truth.

use std::collections::HashSet;

use deed_evidence::{Event, Gap, Kind, Level, Source, Text, Witness};

use crate::capture::paths::{File, Location};

/// Beyond this many, a gap loses its path, and so covers all the later ones of its sort.
const MOST: usize = 1000;
const UNOBSERVED: &str =
    "a call succeeded without the kernel naming its file, so the name is the caller's";

pub(super) struct Gaps {
    /// The mounts on which the kernel notifies no change of mode, owner or extended attributes.
    unnotified: Vec<Text>,
    known: HashSet<Gap>,
    new: Vec<Gap>,
}

impl Gaps {
    pub(super) fn new(unnotified: Vec<Text>) -> Self {
        Self {
            unnotified,
            known: HashSet::new(),
            new: Vec::new(),
        }
    }

    pub(super) fn take_new(&mut self, time_ns: u64) -> impl Iterator<Item = Event> {
        self.new.drain(..).map(move |gap| {
            let mut event = Event::from(gap);
            event.time_ns = time_ns;
            event
        })
    }

    fn add(
        &mut self,
        reason: &str,
        detail: &str,
        kinds: &[Kind],
        path: Option<&Text>,
        subtree: bool,
    ) {
        let mut gap = Gap::new(Witness::Events, reason, detail);
        gap.kinds = kinds.to_vec();
        if self.known.len() < MOST {
            (gap.path, gap.subtree) = (path.cloned(), subtree);
        }
        if self.known.insert(gap.clone()) {
            self.new.push(gap);
        }
    }

    /// Checks one of the files of an event that succeeded.
    pub(super) fn check(&mut self, event: &Event, file: &File, mapped: bool) {
        let kinds = &[event.kind];
        let observed = event.source == Source::Kernel || event.bytes == Some(0);
        if !observed && matches!(event.kind, Kind::Chmod | Kind::Chown | Kind::Xattr) {
            // A link or a second thread could have led the call to any file that is not notified.
            for mount in self.unnotified.clone() {
                self.add("unwitnessed", UNOBSERVED, kinds, Some(&mount), true);
            }
        }
        match &file.location {
            Location::Unknown => {
                let detail =
                    "a file was used whose name is too long, or lies outside the sandbox's mounts";
                self.add("unnamed_file", detail, kinds, None, false);
            }
            Location::NestedOverlay => self.nested_overlay(),
            // The header's level says so already.
            Location::Mounted(Level::Syscall) => {}
            // A terminal's master side is never notified, and a device need not stay behind its mapping.
            _ if file.mode & libc::S_IFMT == libc::S_IFCHR => {}
            _ if mapped && !observed => {
                let detail = "a mapping was gone before its file could be named";
                self.add(
                    "unnamed_mapping",
                    detail,
                    &[Kind::Read, Kind::Write],
                    None,
                    false,
                );
            }
            Location::Nested(top) if !observed => {
                let detail = "the command mounted a filesystem of its own, where names come from system calls";
                // A nested sandbox mounts new ones for each command, so all of a type share a gap.
                let Some(colon) = top.iter().position(|byte| *byte == b':') else {
                    return self.add("nested_mount", detail, kinds, Some(top), true);
                };
                // Its mount points are empty, and vanish with it. Any use of their content is a gap.
                use Kind::{Create, Mkdir, Open, Symlink};
                if !matches!(event.kind, Create | Mkdir | Open | Symlink) {
                    let all = [&top[..=colon], b"*"].concat().into();
                    self.add("nested_mount", detail, kinds, Some(&all), true);
                }
            }
            Location::Mounted(_) if !observed => {
                self.add("unwitnessed", UNOBSERVED, kinds, file.path.as_ref(), false);
            }
            _ => {}
        }
    }

    pub(super) fn nested_overlay(&mut self) {
        let kinds: Vec<_> = Kind::ALL
            .iter()
            .copied()
            .filter(|kind| {
                kind.is_change()
                    || matches!(kind, Kind::Open | Kind::Read | Kind::List | Kind::Exec)
            })
            .collect();
        let detail = "the command mounted an overlay, which can show any file under another name";
        self.add("nested_overlay", detail, &kinds, None, false);
    }

    pub(super) fn overtaken(&mut self, kind: Kind, old_name: &Text) {
        let detail = "a file was used under its new name before its rename or link was recorded";
        self.add("overtaken", detail, &[kind], Some(old_name), false);
    }

    pub(super) fn side_door(&mut self) {
        self.add(
            "side_door",
            "a call succeeded that can work without the probes seeing it",
            &[],
            None,
            false,
        );
    }

    pub(super) fn undecoded(&mut self) {
        self.add(
            "undecoded",
            "the probes sent a record that the recorder could not read",
            &[],
            None,
            false,
        );
    }
}
