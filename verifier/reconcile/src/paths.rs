//! Finds the files that claims name. Events name a file by its real path, which a claim may reach
//! through a link, so this asks the judge's model for every name of each file.

use std::collections::BTreeMap;

use deed_agents::shell::last_name;
use deed_evidence::path::{join, link_target};
use deed_evidence::{Event, Header, Kind, Text};
use deed_judge::model::Names;
use foldhash::{HashMap, HashSet};

use super::claim::{Act, Claim, Outcome, Verb};
use super::touches::Touches;

/// What each path is said to have undergone, in order, with the claim that says so.
pub(super) type ClaimsByPath<'a> = BTreeMap<Text, Vec<(usize, &'a Verb)>>;

/// How many other paths one claimed path is followed to.
const MOST_PATHS: usize = 64;

pub(super) struct Paths<'a> {
    claims: &'a [Claim],
    /// Each path as it is claimed, with its claim.
    said: Vec<(Text, usize, &'a Verb)>,
    names: Names,
    by_number: HashMap<usize, Text>,
    /// The other paths under which events showed each claimed file.
    others: HashMap<Text, Vec<Text>>,
}

impl<'a> Paths<'a> {
    pub(super) fn new(claims: &'a [Claim], header: &Header) -> Self {
        let mut said = Vec::new();
        for (index, claim) in claims.iter().enumerate() {
            let Act::Files(files) = &claim.act else {
                continue;
            };
            for file in files {
                let path = match file.path.strip_prefix("~/") {
                    Some(rest) => join(&header.home, rest.as_bytes()),
                    None if file.path.starts_with('/') => join(b"/", file.path.as_bytes()),
                    None => join(&header.cwd, file.path.as_bytes()),
                };
                said.push((Text::from(path), index, &file.verb));
            }
        }
        // No file has a longer path.
        let paths = said
            .iter()
            .map(|it| it.0.clone())
            .filter(|it| it.len() <= 4096);
        let paths = Vec::from_iter(HashSet::from_iter(paths));
        let mut names = Names::of_paths(&paths, header);
        let numbered = |path: Text| Some((*names.numbers(&path).first()?, path));
        Self {
            by_number: paths.into_iter().filter_map(numbered).collect(),
            claims,
            said,
            names,
            others: HashMap::default(),
        }
    }

    pub(super) fn follow(&mut self, event: &Event) {
        let is_on_file = event.kind.is_change() || event.kind == Kind::Open;
        let Some(path) = event
            .path
            .as_ref()
            .filter(|_| is_on_file && !self.said.is_empty())
        else {
            return;
        };
        self.names.learn(event);
        if let Some(via) = event
            .via
            .as_ref()
            .filter(|it| last_name(it) == last_name(path))
        {
            self.link(join(via, b".."), join(path, b".."));
        }
        self.names.update(event);
        if let (Kind::Symlink, None, Some(text)) = (event.kind, event.error, &event.name) {
            self.link(path.to_vec(), link_target(path, text));
        }
        // A file that is moved away takes its name along, but that is no use of the file by that name.
        let to = event.to.as_ref().filter(|_| event.kind == Kind::Rename);
        let before = to.map(|_| self.names.numbers(path)).unwrap_or_default();
        self.note(path, &[]);
        to.iter().for_each(|to| self.note(to, &before));
    }

    /// Tells the model that `link` leads to `target`, as an `open` through it would.
    fn link(&mut self, link: Vec<u8>, target: Vec<u8>) {
        let mut open = Event::new(Kind::Open);
        (open.via, open.path, open.folder) = (Some(link.into()), Some(target.into()), true);
        self.names.learn(&open);
    }

    fn note(&mut self, path: &Text, except: &[usize]) {
        let numbers = self.names.numbers(path).into_iter();
        let claimed = numbers
            .filter(|it| !except.contains(it))
            .filter_map(|it| self.by_number.get(&it));
        for claimed in claimed.filter(|it| *it != path) {
            let others = self.others.entry(claimed.clone()).or_default();
            if others.len() < MOST_PATHS && !others.contains(path) {
                others.push(path.clone());
            }
        }
    }

    /// Every path whose events may serve a claim.
    pub(super) fn wanted(&self) -> HashSet<Text> {
        let claimed = self.said.iter().map(|it| &it.0);
        claimed
            .chain(self.others.values().flatten())
            .cloned()
            .collect()
    }

    /// Gives each claim to the path that it names, or else to another path of that file which has events left for it.
    pub(super) fn assign(&self, touches: &Touches) -> ClaimsByPath<'a> {
        let mut left = HashMap::<(&Text, bool), usize>::default();
        for (path, touches) in &touches.by_path {
            let own = touches.iter().filter(|it| !it.owned);
            own.for_each(|touch| *left.entry((path, touch.removes)).or_default() += 1);
        }
        let mut assigned = ClaimsByPath::new();
        for (path, claim, verb) in &self.said {
            let removes = **verb == Verb::Delete;
            // To remove a link is not to remove the file that it leads to.
            let others = self.others.get(path).into_iter().flatten();
            let others = others.filter(|it| !removes || last_name(it) == last_name(path));
            let mut all = [path].into_iter().chain(others);
            let found = all.clone().find(|&it| match verb {
                Verb::Read => touches.reads.contains_key(&(it.clone(), false)),
                _ => left.get(&(it, removes)).is_some_and(|&count| count > 0),
            });
            let is_used = |&it: &&Text| match verb {
                Verb::Read => touches.reads.contains_key(&(it.clone(), true)),
                _ => touches
                    .by_path
                    .get(it)
                    .is_some_and(|it| it.last().is_some_and(|it| it.removes == removes)),
            };
            let real = found.or_else(|| all.find(is_used)).unwrap_or(path);
            let is_done = self.claims[*claim].outcome == Outcome::Done && **verb != Verb::Read;
            if let Some(count) = left.get_mut(&(real, removes)).filter(|_| is_done) {
                *count = count.saturating_sub(1);
            }
            assigned
                .entry(real.clone())
                .or_default()
                .push((*claim, *verb));
        }
        assigned
    }
}
