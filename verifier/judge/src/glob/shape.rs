//! A simplified glob. The recorder searches such patterns for links, and lists them in the header.

use deed_evidence::{Header, Text};

use super::syntax::Segment;
use super::{Glob, components};

const ANY: &[u8] = b"*";
const BELOW: &[u8] = b"**";

/// The names of a glob up to its first `**`, with `*` for each that has a wildcard:
/// `/home/*/.ssh/id_*` gives `/home/*/.ssh/*`, and `/**/.env` gives `/**`.
pub(crate) struct Shape<'a> {
    names: Vec<&'a [u8]>,
    /// Whether a `**` follows the names.
    below: bool,
}

impl<'a> Shape<'a> {
    pub(crate) fn of(glob: &'a Glob, header: &'a Header) -> Self {
        let mut names = Vec::new();
        for segment in &glob.segments {
            match segment {
                Segment::Home => names.extend(components(&header.home)),
                Segment::Workspace => names.extend(components(&header.workspace)),
                Segment::GitDir => names.extend(components(
                    header.git_dir.as_ref().unwrap_or(&header.workspace),
                )),
                Segment::Literal(name) => names.push(name.as_bytes()),
                Segment::Wildcard(_) => names.push(ANY),
                Segment::AnyDepth => return Self { names, below: true },
            }
        }
        let below = false;
        Self { names, below }
    }

    pub(crate) fn parse(text: &'a [u8]) -> Self {
        let mut names = Vec::from_iter(components(text));
        let below = names.pop_if(|name| *name == BELOW).is_some();
        Self { names, below }
    }

    pub(crate) fn text(&self) -> Text {
        let below = self.below.then_some(BELOW);
        let names = Vec::from_iter(self.names.iter().copied().chain(below));
        names.join(&b'/').into()
    }

    /// Whether this spells out the path `folder`, or one below it.
    pub(crate) fn starts_with(&self, folder: &[u8]) -> bool {
        self.names.starts_with(&Shape::parse(folder).names)
    }

    /// Whether every path of `other` is one of this, or a folder on the way to one.
    fn covers(&self, other: &Self) -> bool {
        let mut pairs = self.names.iter().zip(&other.names);
        pairs.all(|(&own, &name)| own == ANY || own == name)
            && match other.below {
                true => self.below && self.names.len() <= other.names.len(),
                false => self.below || self.names.len() >= other.names.len(),
            }
    }

    /// Whether the two could be on one branch of the tree.
    fn meets(&self, other: &Self) -> bool {
        let mut pairs = self.names.iter().zip(&other.names);
        pairs.all(|(&own, &name)| own == ANY || name == ANY || own == name)
    }
}

/// Where the recorder looked for links.
pub(crate) struct Searched<'a> {
    searched: Vec<Shape<'a>>,
    unsearched: Vec<(&'a Text, Shape<'a>)>,
}

impl<'a> Searched<'a> {
    pub(crate) fn new(header: &'a Header) -> Self {
        let unsearched = header.unsearched.iter();
        Self {
            searched: header.searched.iter().map(|it| Shape::parse(it)).collect(),
            unsearched: unsearched.map(|it| (it, Shape::parse(it))).collect(),
        }
    }

    /// A folder that the search left out, in which `shape` names something without the help of `**`.
    pub(crate) fn left_out(&self, shape: &Shape) -> Option<&'a Text> {
        let mut folders = self.left_out_near(shape);
        let found = folders.find(|(_, folder)| folder.names.len() < shape.names.len());
        found.map(|(text, _)| *text)
    }

    /// Whether the search saw every path that fits `shape`.
    pub(crate) fn has_all(&self, shape: &Shape) -> bool {
        let mut folders = self.left_out_near(shape);
        self.searched.iter().any(|pattern| pattern.covers(shape))
            && !folders.any(|(_, folder)| shape.below || folder.names.len() < shape.names.len())
    }

    /// The unsearched folders that overlap `shape`, less those where another search covered `shape`.
    fn left_out_near<'s>(
        &'s self,
        shape: &'s Shape,
    ) -> impl Iterator<Item = &'s (&'a Text, Shape<'a>)> {
        self.unsearched.iter().filter(move |(_, folder)| {
            let spelled = folder.names.iter().take_while(|name| **name != ANY).count();
            let made_up_for = |pattern: &Shape| {
                (!pattern.below || pattern.names.len() >= spelled) && pattern.covers(shape)
            };
            folder.meets(shape) && !self.searched.iter().any(made_up_for)
        })
    }
}
