//! Makes globs hold through symbolic links and bind mounts. If `~/.bashrc` is a link to `~/dot/bashrc`,
//! the second path also reaches the nodes that the first does.

use std::rc::Rc;

use deed_evidence::Header;
use foldhash::HashMap;

use super::{Automaton, Place, Reached};
use crate::glob::components;

/// The kernel follows no more links than this on the way to one file.
const MOST_HOPS: usize = 40;

/// The nodes that folders reach. Thousands of links lie in the same few.
type Folders<'a> = HashMap<&'a [u8], Rc<[Reached]>>;

/// What is kept while the links are added.
#[derive(Default)]
struct Linker<'a> {
    folders: Folders<'a>,
    /// The number of each name that a target has gained, by the target's node and the name's nodes.
    /// Names that reach the same nodes share one, so links that lead in circles come to an end.
    numbers: HashMap<(usize, Vec<(usize, bool)>), usize>,
    /// How many times a target has gained nodes, and that count as of each target's last gain.
    gains: usize,
    last_gain: HashMap<&'a [u8], usize>,
}

impl Automaton {
    pub(super) fn add_links(&mut self, header: &Header) {
        let homes = header.other_homes.iter().map(|it| (&header.home, it));
        let binds = (header.bind_mounts.iter()).flat_map(|(a, b)| [(a, b), (b, a)]);
        let views = Vec::from_iter(homes.chain(binds));
        let mut links = Linker::default();
        // For each link, how many times a target had gained nodes when it was last added.
        let mut added_at = vec![None; header.links.len()];
        // One link's name may lie behind another: /home, then ~/.config, then ~/.config/fish.
        for _ in 0..MOST_HOPS {
            let gains = links.gains;
            for &(name, target) in &views {
                self.add_link(name, target, false, &mut links);
            }
            for ((name, target), added_at) in header.links.iter().zip(&mut added_at) {
                let above = memchr::memchr_iter(b'/', name).map(|end| &name[..end.max(1)]);
                let mut gains = (above.chain([&**name])).filter_map(|it| links.last_gain.get(it));
                if added_at.is_none_or(|added_at| gains.any(|&gain| gain > added_at)) {
                    *added_at = Some(links.gains);
                    // No command can make a link at the top of `/`, so its two names are one.
                    self.add_link(name, target, components(name).count() == 2, &mut links);
                }
            }
            if links.gains == gains {
                break;
            }
        }
    }

    /// With `is_same_name`, an `except` on the link's name excuses the target too.
    fn add_link<'a>(
        &mut self,
        name: &'a [u8],
        target: &'a [u8],
        is_same_name: bool,
        links: &mut Linker<'a>,
    ) {
        let reached = self.reached_by(name, &mut links.folders);
        let own = self.reached_by(target, &mut links.folders);
        for one_name in reached.chunk_by(|a, b| a.name == b.name) {
            let Some(mut nodes) = gained(one_name, &own) else {
                continue;
            };
            let end = self.add_path(target);
            if !is_same_name {
                let key = Vec::from_iter(nodes.iter().map(|it| (it.node, it.selects)));
                let next = links.numbers.len() + 1;
                let number = *links.numbers.entry((end, key)).or_insert(next);
                nodes.iter_mut().for_each(|it| it.name = number);
            }
            nodes.retain(|it| !self.nodes[end].linked.contains(it));
            if !nodes.is_empty() {
                self.nodes[end].linked.extend(nodes);
                links.gains += 1;
                links.last_gain.insert(target, links.gains);
                links.folders = Folders::default();
            }
        }
    }

    /// The place that a file at `own` gains from a link to it at `link`, if that adds anything.
    pub(crate) fn through_link(&mut self, link: Place, own: Place) -> Option<Place> {
        let nodes = gained(&self.meaning(link).nodes, &self.meaning(own).nodes)?;
        Some(self.intern(nodes))
    }

    fn reached_by<'a>(&self, path: &'a [u8], folders: &mut Folders<'a>) -> Rc<[Reached]> {
        let mut ends = memchr::memrchr_iter(b'/', path);
        let known = ends.find_map(|end| Some((end + 1, folders.get(&path[..end])?.clone())));
        let known = known.filter(|(start, _)| *start < path.len());
        let (mut start, mut nodes) =
            known.unwrap_or_else(|| (0, self.close(vec![Reached::ROOT]).into()));
        for name in components(&path[start..]) {
            nodes = self.close(self.advance(&nodes, name)).into();
            start += name.len() + 1;
            if path.get(start - 1) == Some(&b'/') {
                folders.insert(&path[..start - 1], nodes.clone());
            }
        }
        nodes
    }
}

/// The nodes of a link's name, for its target. Those that the target's `own` name reaches anyway do not
/// select, so a link from outside into the workspace does not make its files outside ones.
fn gained(nodes: &[Reached], own: &[Reached]) -> Option<Vec<Reached>> {
    let selects = |it: &Reached| it.selects && !own.contains(&Reached::ROOT.at(it.node));
    let gained = nodes.iter().map(|it| Reached {
        selects: selects(it),
        ..*it
    });
    nodes.iter().any(selects).then(|| gained.collect())
}
