//! Tells which path a file had when the run began, by following the run's renames.

use std::collections::BTreeMap;

use deed_evidence::{Event, Kind, Text};

/// The paths that no longer hold what they did at the start. Each has the first path of what it
/// holds now, or `None` for something that the run made.
#[derive(Default)]
pub(super) struct Origins(BTreeMap<Text, Option<Text>>);

impl Origins {
    /// The first path of the file at `path`; `None` if the run made it.
    pub(super) fn of(&self, path: &Text) -> Option<Text> {
        let ends = memchr::memrchr_iter(b'/', path);
        for end in [path.len()].into_iter().chain(ends) {
            if let Some(origin) = self.0.get(&path[..end]) {
                return Some([origin.as_deref()?, &path[end..]].concat().into());
            }
        }
        Some(path.clone())
    }

    /// Takes an event that succeeded.
    pub(super) fn follow(&mut self, event: &Event) {
        match (event.kind, &event.path, &event.to) {
            (Kind::Create | Kind::Mkdir | Kind::Symlink, Some(path), _) => {
                self.take_below(path);
                self.set(path, None);
            }
            (Kind::Link, Some(from), Some(to)) => self.set(to, self.of(from)),
            (Kind::Unlink | Kind::Rmdir, Some(path), _) => _ = self.0.remove(path),
            (Kind::Rename, Some(from), Some(to)) => {
                let [forth, back] = [from, to].map(|path| (self.of(path), self.take_below(path)));
                self.0.remove(from);
                self.put(to, forth);
                if event.exchange {
                    self.put(from, back);
                }
            }
            _ => {}
        }
    }

    /// What the folders above imply is not stored, so the files of a new folder cost no memory.
    fn set(&mut self, path: &Text, origin: Option<Text>) {
        self.0.remove(path);
        if self.of(path) != origin {
            self.0.insert(path.clone(), origin);
        }
    }

    fn put(&mut self, path: &Text, (origin, below): (Option<Text>, Vec<(Text, Option<Text>)>)) {
        self.set(path, origin);
        let rename = |(rest, origin): (Text, _)| ([&**path, &rest].concat().into(), origin);
        self.0.extend(below.into_iter().map(rename));
    }

    /// Removes the entries below `folder`, and gives them by what follows it in their paths.
    fn take_below(&mut self, folder: &Text) -> Vec<(Text, Option<Text>)> {
        // `0` is the byte after `/`.
        let bound = |last: &[u8]| Text::from([folder, last].concat());
        let below = self.0.extract_if(bound(b"/")..bound(b"0"), |_, _| true);
        let shorten = |(path, origin): (Text, _)| (path[folder.len()..].into(), origin);
        below.map(shorten).collect()
    }
}
