//! Follows files through renames, hard links, and the symbolic links that they were opened by.
//!
//! A name is remembered only as its [`Place`], and only where that differs from the place that the
//! file has anyway, so renames among paths that are alike to every rule cost no memory.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use deed_evidence::{Event, Kind, Source, Text};
use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use crate::Verdict;
use crate::glob::{Automaton, Place, components, parents, within};

/// Roughly how many bytes each of the two caches may take before it starts afresh.
const CACHE_BYTES: usize = 12 << 20;
const CACHE_ENTRY_BYTES: usize = 160;

/// The places of all the names of a file that has been hard linked, shared by those names.
type Links = Rc<RefCell<Vec<Place>>>;

/// What a rename takes along: the file's own names, and the entries below it.
type Carried = (FileNames, Vec<(Text, Entry)>);

/// What is known of the file or folder at a path.
#[derive(Clone)]
pub(crate) struct FileNames {
    /// The place of the path itself, then those of the names that it had.
    places: Rc<[Place]>,
    links: Option<Links>,
    /// For a deleted file: the names of every file that was ever at its path, since it may be any of them.
    perhaps: Option<Rc<[Place]>>,
}

impl FileNames {
    pub(crate) fn own(&self) -> Place {
        self.places[0]
    }

    /// Its place, or `None` if an earlier name or a link may give it another.
    pub(crate) fn only(&self) -> Option<Place> {
        (self.places.len() == 1 && self.links.is_none() && self.perhaps.is_none())
            .then(|| self.own())
    }

    pub(crate) fn all(&self) -> Vec<Place> {
        [&self.places[..], &linked(&self.links)].concat()
    }

    /// Tests this name and those it was renamed from.
    pub(crate) fn any_name(&self, test: impl Fn(Place) -> bool) -> bool {
        self.places.iter().any(|&place| test(place))
    }

    /// Tests the file's other hard links too.
    pub(crate) fn any_link(&self, test: impl Fn(Place) -> bool) -> Verdict {
        let any = |places: &[Place]| places.iter().any(|&place| test(place));
        if any(&self.places) || self.links.as_ref().is_some_and(|it| any(&it.borrow())) {
            Verdict::Matched
        } else if self.perhaps.as_deref().is_some_and(any) {
            Verdict::Unknown
        } else {
            Verdict::NotMatched
        }
    }
}

#[derive(Clone, Default)]
struct Entry {
    /// The earlier names of what is here now.
    had: Vec<Place>,
    links: Option<Links>,
    /// The other names of files that were at this path earlier. A gap on this path covers them too.
    past: Vec<Place>,
}

impl Entry {
    fn ever(&self) -> Vec<Place> {
        [&self.had[..], &self.past, &linked(&self.links)].concat()
    }
}

fn linked(links: &Option<Links>) -> Vec<Place> {
    links.as_ref().map_or(Vec::new(), |it| it.borrow().clone())
}

struct Cache<T> {
    values: HashMap<Text, T>,
    bytes: usize,
}

impl<T> Cache<T> {
    fn new() -> Self {
        Self {
            values: HashMap::default(),
            bytes: 0,
        }
    }

    fn insert(&mut self, path: Text, value: T) {
        if self.bytes > CACHE_BYTES {
            *self = Self::new();
        }
        self.bytes += path.len() + CACHE_ENTRY_BYTES;
        self.values.insert(path, value);
    }
}

/// Every name of each file that a set of globs can tell apart.
pub struct Names {
    pub(crate) globs: Automaton,
    entries: BTreeMap<Text, Entry>,
    /// The files that had several names when the run began, by the first of those.
    linked: HashMap<Text, Links>,
    paths: Cache<FileNames>,
    folders: Cache<Rc<[Place]>>,
    /// Most events are about the same file as the one before.
    last: Option<(Text, FileNames)>,
}

impl Names {
    pub(crate) fn new(globs: Automaton) -> Self {
        Self {
            globs,
            entries: BTreeMap::new(),
            linked: HashMap::default(),
            paths: Cache::new(),
            folders: Cache::new(),
            last: None,
        }
    }

    /// Follows the files at these exact paths.
    pub fn of_paths(paths: &[Text], header: &deed_evidence::Header) -> Self {
        Self::new(Automaton::with_paths(paths, &[], header))
    }

    /// A number for each of those paths that names the file at `path`, or did. Its own comes first.
    pub fn numbers(&mut self, path: &Text) -> Vec<usize> {
        let places = self.resolve(path).all().into_iter();
        places.flat_map(|it| self.globs.nodes(it)).collect()
    }

    pub(crate) fn resolve(&mut self, path: &Text) -> FileNames {
        if let Some((last, known)) = &self.last
            && last == path
        {
            return known.clone();
        }
        let known = self.look_up(path);
        self.last = Some((path.clone(), known.clone()));
        known
    }

    fn look_up(&mut self, path: &Text) -> FileNames {
        if let Some(known) = self.paths.values.get(path) {
            return known.clone();
        }
        let mut places = self.inherited(path);
        let entry = self.entries.get(path);
        merge(&mut places, entry.map_or(&[], |entry| &entry.had));
        let known = FileNames {
            places: places.into(),
            links: entry.and_then(|entry| entry.links.clone()),
            perhaps: None,
        };
        self.paths.insert(path.clone(), known.clone());
        known
    }

    /// The file at an event's `path`.
    pub(crate) fn subject(&mut self, event: &Event) -> Option<FileNames> {
        let path = event.path.as_ref()?;
        let perhaps = event.deleted.then(|| self.walk(path, Entry::ever).into());
        Some(FileNames {
            perhaps,
            ..self.resolve(path)
        })
    }

    /// Takes the further names that an event gives for the file at its `path`.
    pub fn learn(&mut self, event: &Event) {
        let Some(path) = &event.path else { return };
        if let Some(names @ [first, ..]) = event.links.as_deref() {
            let known = self.resolve(path);
            let links = self.linked.entry(first.clone());
            let links = (links.or_insert_with(|| known.links.clone().unwrap_or_default())).clone();
            for name in names {
                merge(&mut links.borrow_mut(), &self.inherited(name));
            }
            if known.links.is_none() && *links.borrow() != *known.places {
                self.entry(path).links = Some(links);
                self.forget(path, false);
            }
        }
        if let Some(via) = &event.via {
            let (asked, known) = (self.resolve(via), self.resolve(path));
            let gain = |&link: &Place| self.globs.through_link(link, known.own());
            let gained = Vec::from_iter(asked.places.iter().filter_map(gain));
            if !lacking(&gained, &known.places).is_empty() {
                merge(&mut self.entry(path).had, &gained);
                self.forget(path, event.folder);
            }
        }
    }

    /// Applies an event that makes or moves a name.
    pub fn update(&mut self, event: &Event) {
        let (Some(path), None) = (&event.path, event.error) else {
            return;
        };
        let folder = event.folder || event.exchange || event.source != Source::Kernel;
        match (event.kind, &event.to) {
            (Kind::Create | Kind::Symlink, _) => self.clear_history(path, false),
            (Kind::Mkdir, _) => self.clear_history(path, true),
            (Kind::Link, Some(to)) => self.link(path, to, event.deleted),
            (Kind::Rename, Some(to)) if path != to => {
                let forth = self.carried(path);
                let back = event.exchange.then(|| self.carried(to));
                self.arrive(path, to, forth, folder);
                if let Some(back) = back {
                    self.arrive(to, path, back, folder);
                }
            }
            _ => {}
        }
    }

    /// The selectors that could select, by any name that it ever had, the file at `path` or with
    /// `subtree` those below it that are not in `left_out`.
    pub(crate) fn reach(&mut self, path: &[u8], subtree: bool, left_out: &[&[u8]]) -> FixedBitSet {
        let mut places = self.walk(path, Entry::ever);
        let own = places[0];
        let mut found = self.globs.meaning(own).is.clone();
        if subtree {
            let inner = left_out.iter().filter_map(|folder| within(folder, path));
            found = self.globs.subtree(own, &inner.collect::<Vec<_>>());
            for (name, entry) in self.below(path) {
                if !left_out.iter().any(|folder| within(name, folder).is_some()) {
                    merge(&mut places, &entry.ever());
                }
            }
        }
        for &place in &places[1..] {
            let meaning = self.globs.meaning(place);
            found.union_with(&meaning.is);
            if subtree {
                found.union_with(&meaning.may_hold);
            }
        }
        found
    }

    /// The places that `path` has by its own name and by the earlier names of its folders.
    fn inherited(&mut self, path: &[u8]) -> Vec<Place> {
        let slash = path.iter().rposition(|&byte| byte == b'/');
        let Some(slash) = slash.filter(|slash| slash + 1 < path.len()) else {
            return self.walk(path, |entry| entry.had.clone());
        };
        let (folder, name) = (&path[..slash], &path[slash + 1..]);
        let above = self.folders.values.get(folder).cloned().unwrap_or_else(|| {
            let above: Rc<[Place]> = self.walk(folder, |entry| entry.had.clone()).into();
            self.folders.insert(folder.into(), above.clone());
            above
        });
        self.step(&above, name)
    }

    /// The places of `path`, its own first. `aliases` gives the other names of each part of the path.
    fn walk(&mut self, path: &[u8], aliases: impl Fn(&Entry) -> Vec<Place>) -> Vec<Place> {
        let mut places = vec![Automaton::START];
        let mut prefixes = parents(path).chain([path]);
        for name in components(path) {
            places = self.step(&places, name);
            let prefix = (!name.is_empty()).then(|| prefixes.next()).flatten();
            if let Some(entry) = prefix.and_then(|prefix| self.entries.get(prefix)) {
                merge(&mut places, &aliases(entry));
            }
        }
        places
    }

    fn step(&mut self, places: &[Place], name: &[u8]) -> Vec<Place> {
        let mut next = Vec::with_capacity(places.len());
        for &place in places {
            merge(&mut next, &[self.globs.step(place, name)]);
        }
        next
    }

    fn entry(&mut self, path: &Text) -> &mut Entry {
        self.entries.entry(path.clone()).or_default()
    }

    fn below(&self, folder: &[u8]) -> impl Iterator<Item = (&Text, &Entry)> {
        let folder = folder.strip_suffix(b"/").unwrap_or(folder);
        // `0` is the byte after `/`.
        let bound = |last: &[u8]| Text::from([folder, last].concat());
        self.entries.range(bound(b"/")..bound(b"0"))
    }

    /// Drops the earlier names of `path` when a new file takes it. A rename or unlink must not drop them:
    /// an open file is reported under its last name, and its events can arrive after the rename.
    fn clear_history(&mut self, path: &Text, folder: bool) {
        let mut names = Vec::new();
        if folder {
            names.extend(self.below(path).map(|(name, _)| name.clone()));
        }
        let mut changed = false;
        for name in names.iter().chain([path]) {
            if let Some(entry) = self.entries.get_mut(name)
                && (!entry.had.is_empty() || entry.links.is_some())
            {
                let ever = std::mem::take(entry).ever();
                merge(&mut entry.past, &ever);
                changed = true;
            }
        }
        if changed {
            self.forget(path, folder);
        }
    }

    /// Drops what the caches hold of `path`.
    fn forget(&mut self, path: &Text, folder: bool) {
        if folder || self.folders.values.contains_key(path) {
            (self.paths, self.folders) = (Cache::new(), Cache::new());
        }
        self.paths.values.remove(path);
        self.last = None;
    }

    fn link(&mut self, path: &Text, to: &Text, deleted: bool) {
        let mut file = self.resolve(path);
        if deleted {
            file.places = self.walk(path, Entry::ever).into();
        }
        self.clear_history(to, false);
        let links = file.links.unwrap_or_default();
        merge(&mut links.borrow_mut(), &file.places);
        merge(&mut links.borrow_mut(), &self.inherited(to));
        for name in [path, to] {
            self.entry(name).links = Some(links.clone());
            self.forget(name, false);
        }
    }

    fn carried(&mut self, path: &Text) -> Carried {
        let known = self.resolve(path);
        let below = self
            .below(path)
            .map(|(name, entry)| (name.clone(), entry.clone()));
        (known, below.collect())
    }

    /// Gives `to` the names of what was renamed to it.
    fn arrive(&mut self, from: &Text, to: &Text, (known, below): Carried, folder: bool) {
        let folder = folder || !below.is_empty();
        self.clear_history(to, folder);
        let own = self.inherited(to);
        let (had, got) = (lacking(&known.places, &own), lacking(&own, &known.places));
        if !got.is_empty() {
            merge(&mut self.entry(from).past, &got);
        }
        if had.is_empty() && known.links.is_none() && below.is_empty() {
            return;
        }
        let mut arrivals = vec![(to.clone(), had, known.links, Vec::new())];
        arrivals.extend(below.into_iter().map(|(name, entry)| {
            let name = [to, &name[from.len()..]].concat();
            (name.into(), entry.had, entry.links, entry.past)
        }));
        for (name, had, links, past) in &arrivals {
            let entry = self.entry(name);
            (entry.had, entry.links) = (had.clone(), links.clone());
            merge(&mut entry.past, past);
        }
        self.forget(to, folder);
        for (name, _, links, _) in arrivals {
            if let Some(links) = links {
                merge(&mut links.borrow_mut(), &self.inherited(&name));
            }
        }
    }
}

/// Those of `places` that `others` lacks.
fn lacking(places: &[Place], others: &[Place]) -> Vec<Place> {
    places
        .iter()
        .copied()
        .filter(|place| !others.contains(place))
        .collect()
}

fn merge(places: &mut Vec<Place>, more: &[Place]) {
    for place in more {
        if !places.contains(place) {
            places.push(*place);
        }
    }
}
