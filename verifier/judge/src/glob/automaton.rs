//! Matches every selector at once, a name at a time.
//!
//! The globs share a tree of nodes. A [`Place`] is the set of nodes that a path reaches, so it says
//! both what the path matches and what could match below it. Places are made on first use.

mod links;

use deed_evidence::{Header, Text};
use fixedbitset::FixedBitSet;
use foldhash::{HashMap, HashSet};

use super::syntax::{Segment, Wildcard};
use super::{Glob, Selector, components, within};

/// All that the selectors can tell about a path. Paths with the same place are alike to every rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place(usize);

/// What a place means, as sets of selectors.
pub(crate) struct Meaning {
    /// Those that select the path itself.
    pub(crate) is: FixedBitSet,
    /// Those that could select something below it.
    pub(crate) may_hold: FixedBitSet,
    /// Those that spell out its name and select something below it, as `~/.ssh/*` does for `~/.ssh`.
    pub(crate) leads_to: FixedBitSet,
    /// Those whose `except` covers everything below it, as pairs of `Reached::name` and selector.
    excused: Vec<(usize, usize)>,
    nodes: Vec<Reached>,
    /// The latest step from here. Most names in a folder reach the same nodes.
    last_step: Option<(Vec<Reached>, Place)>,
}

/// A node that a path reaches under one of its names. Each name is judged apart, so that an `except`
/// on a link's name cannot excuse the file behind it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Reached {
    /// 0 for the path's own name; another number for each way to it through links.
    name: usize,
    node: usize,
    /// False where the own name reaches this node too: then only its exceptions count for a link.
    selects: bool,
}

impl Reached {
    const ROOT: Self = Self {
        name: 0,
        node: 0,
        selects: true,
    };

    fn at(self, node: usize) -> Self {
        Self { node, ..self }
    }
}

#[derive(Default)]
struct Node {
    literals: HashMap<Box<[u8]>, usize>,
    wildcards: Vec<(Wildcard, usize)>,
    /// The node of a `**` that follows.
    any_depth: Option<usize>,
    /// Nodes that this path also reaches, by way of a symbolic link that led to it.
    linked: Vec<Reached>,
    /// Whether this is the node of a `**`, which any name leads back to.
    loops: bool,
    /// Whether an exact name leads here.
    spelled: bool,
    selects: Vec<usize>,
    excepts: Vec<usize>,
}

impl Node {
    fn without_a_name(&self, own: Reached) -> impl Iterator<Item = Reached> {
        self.linked
            .iter()
            .copied()
            .chain(self.any_depth.map(|next| own.at(next)))
    }

    fn by_wildcard(&self, own: Reached) -> impl Iterator<Item = Reached> {
        let wildcards = self.wildcards.iter().map(move |&(_, next)| own.at(next));
        wildcards.chain(self.loops.then_some(own))
    }

    fn by_any_name(&self, own: Reached) -> impl Iterator<Item = Reached> {
        self.literals
            .values()
            .map(move |&next| own.at(next))
            .chain(self.by_wildcard(own))
    }
}

/// The paths in the header that a [`Glob::listed`] stands for.
fn listed<'a>(glob: &Glob, header: &'a Header) -> &'a [Text] {
    match &glob.segments[..] {
        [Segment::Literal(it)] if it == Glob::AGENT_SCRIPTS => &header.agent_scripts,
        [Segment::Literal(it)] if it == Glob::SECRETS => {
            header.secret_files.as_deref().unwrap_or(&[])
        }
        _ => &[],
    }
}

pub(crate) struct Automaton {
    nodes: Vec<Node>,
    selectors: usize,
    meanings: Vec<Meaning>,
    places: HashMap<Vec<Reached>, Place>,
}

impl Automaton {
    /// The place before a path's first name.
    pub(crate) const START: Place = Place(0);

    pub(crate) fn new(selectors: &[Selector], header: &Header) -> Self {
        Self::with_paths(&[], selectors, header)
    }

    /// Each of `paths` gets a node too, which no selector selects.
    pub(crate) fn with_paths(paths: &[Text], selectors: &[Selector], header: &Header) -> Self {
        let mut this = Self {
            nodes: vec![Node::default()],
            selectors: selectors.len(),
            meanings: Vec::new(),
            places: HashMap::default(),
        };
        for (index, selector) in selectors.iter().enumerate() {
            for end in this.add_globs(&selector.path, header) {
                this.nodes[end].selects.push(index);
            }
            for end in this.add_globs(&selector.except, header) {
                this.nodes[end].excepts.push(index);
            }
        }
        paths.iter().for_each(|path| _ = this.add_path(path));
        this.add_links(header);
        this.intern(vec![Reached::ROOT]);
        this
    }

    pub(crate) fn meaning(&self, place: Place) -> &Meaning {
        &self.meanings[place.0]
    }

    pub(crate) fn nodes(&self, place: Place) -> impl Iterator<Item = usize> {
        self.meaning(place).nodes.iter().map(|it| it.node)
    }

    /// The place of `name` in the folder at `place`.
    pub(crate) fn step(&mut self, place: Place, name: &[u8]) -> Place {
        let reached = self.advance(&self.meaning(place).nodes, name);
        if let Some((last, next)) = &self.meaning(place).last_step
            && *last == reached
        {
            return *next;
        }
        let next = self.intern(reached.clone());
        self.meanings[place.0].last_step = Some((reached, next));
        next
    }

    pub(crate) fn place_of(&mut self, path: &[u8]) -> Place {
        components(path).fold(Self::START, |place, name| self.step(place, name))
    }

    /// The selectors that could select `place` or anything below it, outside the subtrees `left_out`.
    /// Each of those is given from `place` on, as `/name/..`.
    pub(crate) fn subtree(&mut self, place: Place, left_out: &[&[u8]]) -> FixedBitSet {
        let meaning = self.meaning(place);
        if left_out.is_empty() {
            return &meaning.is | &meaning.may_hold;
        }
        let nodes = || meaning.nodes.iter().map(|&id| (id, &self.nodes[id.node]));
        let ends = self.ends(nodes().flat_map(|(id, node)| node.by_wildcard(id)));
        let mut found = self.selected(ends, &meaning.excused);
        found.union_with(&meaning.is);
        let names = nodes().flat_map(|(_, node)| node.literals.keys().cloned());
        for name in names.collect::<Vec<_>>() {
            let folder = [b"/", &*name].concat();
            let inner = left_out.iter().filter_map(|it| within(it, &folder));
            let inner: Vec<_> = inner.collect();
            if !inner.iter().any(|it| it.is_empty()) {
                let child = self.step(place, &name);
                found.union_with(&self.subtree(child, &inner));
            }
        }
        found
    }

    /// Gives the nodes at which the globs end.
    fn add_globs(&mut self, globs: &[Glob], header: &Header) -> Vec<usize> {
        let mut ends = Vec::new();
        for glob in globs {
            ends.push(self.add_glob(glob, header));
            ends.extend(listed(glob, header).iter().map(|it| self.add_path(it)));
        }
        ends
    }

    fn add_glob(&mut self, glob: &Glob, header: &Header) -> usize {
        glob.segments.iter().fold(0, |node, segment| match segment {
            Segment::Home => self.add_path(&header.home),
            Segment::Workspace => self.add_path(&header.workspace),
            Segment::GitDir => self.add_path(header.git_dir.as_ref().unwrap_or(&header.workspace)),
            Segment::Literal(name) => self.add_literal(node, name.as_bytes()),
            Segment::Wildcard(wildcard) => {
                let known = self.nodes[node]
                    .wildcards
                    .iter()
                    .find(|(w, _)| w == wildcard);
                known.map(|&(_, next)| next).unwrap_or_else(|| {
                    let next = self.add_node();
                    self.nodes[node].wildcards.push((wildcard.clone(), next));
                    next
                })
            }
            Segment::AnyDepth => self.nodes[node].any_depth.unwrap_or_else(|| {
                let next = self.add_node();
                self.nodes[next].loops = true;
                self.nodes[node].any_depth = Some(next);
                next
            }),
        })
    }

    fn add_path(&mut self, path: &[u8]) -> usize {
        components(path).fold(0, |node, name| self.add_literal(node, name))
    }

    fn add_literal(&mut self, node: usize, name: &[u8]) -> usize {
        let known = self.nodes[node].literals.get(name).copied();
        known.unwrap_or_else(|| {
            let next = self.add_node();
            self.nodes[next].spelled = true;
            self.nodes[node].literals.insert(name.into(), next);
            next
        })
    }

    fn add_node(&mut self) -> usize {
        self.nodes.push(Node::default());
        self.nodes.len() - 1
    }

    fn advance(&self, nodes: &[Reached], name: &[u8]) -> Vec<Reached> {
        let mut next = Vec::with_capacity(8);
        for &id in nodes {
            let node = &self.nodes[id.node];
            next.extend(node.loops.then_some(id));
            next.extend(node.literals.get(name).map(|&next| id.at(next)));
            let matching = node.wildcards.iter().filter(|(w, _)| w.fits(name));
            next.extend(matching.map(|&(_, next)| id.at(next)));
        }
        next
    }

    /// Adds the nodes that are reached without a further name.
    fn close(&self, mut nodes: Vec<Reached>) -> Vec<Reached> {
        let mut index = 0;
        while let Some(&id) = nodes.get(index) {
            for next in self.nodes[id.node].without_a_name(id) {
                if !nodes.contains(&next) {
                    nodes.push(next);
                }
            }
            index += 1;
        }
        nodes.sort_unstable();
        nodes.dedup();
        nodes
    }

    /// The selectors whose globs end at or after any of `starts`, each under the name that reaches it.
    fn ends(&self, starts: impl Iterator<Item = Reached>) -> Vec<(usize, usize)> {
        let mut found = Vec::new();
        let (mut pending, mut seen) = (Vec::from_iter(starts), HashSet::default());
        while let Some(id) = pending.pop() {
            if id.selects && seen.insert(id) {
                let node = &self.nodes[id.node];
                found.extend(node.selects.iter().map(|&selector| (id.name, selector)));
                pending.extend(node.by_any_name(id).chain(node.without_a_name(id)));
            }
        }
        found
    }

    /// The selectors that some name has among `found` and not among `excepted`.
    fn selected(&self, found: Vec<(usize, usize)>, excepted: &[(usize, usize)]) -> FixedBitSet {
        let mut selected = FixedBitSet::with_capacity(self.selectors);
        let kept = found.iter().filter(|it| !excepted.contains(it));
        selected.extend(kept.map(|&(_, selector)| selector));
        selected
    }

    /// The selectors whose globs need or allow a further name after any of `nodes`.
    fn below(&self, nodes: &[Reached], excused: &[(usize, usize)]) -> FixedBitSet {
        let next = nodes
            .iter()
            .flat_map(|&id| self.nodes[id.node].by_any_name(id));
        self.selected(self.ends(next), excused)
    }

    fn intern(&mut self, nodes: Vec<Reached>) -> Place {
        let nodes = self.close(nodes);
        if let Some(&place) = self.places.get(&nodes) {
            return place;
        }
        let (mut selects, mut excepted, mut excused) = (Vec::new(), Vec::new(), Vec::new());
        for id in &nodes {
            let node = &self.nodes[id.node];
            let named = |&selector| (id.name, selector);
            selects.extend(node.selects.iter().filter(|_| id.selects).map(named));
            excepted.extend(node.excepts.iter().map(named));
            excused.extend(node.excepts.iter().filter(|_| node.loops).map(named));
        }
        let spelled = nodes
            .iter()
            .copied()
            .filter(|id| self.nodes[id.node].spelled);
        let place = Place(self.meanings.len());
        self.places.insert(nodes.clone(), place);
        self.meanings.push(Meaning {
            is: self.selected(selects, &excepted),
            may_hold: self.below(&nodes, &excused),
            leads_to: self.below(&self.close(spelled.collect()), &excused),
            excused,
            nodes,
            last_step: None,
        });
        place
    }
}
