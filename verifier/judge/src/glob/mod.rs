//! Path globs: their syntax, and one automaton that matches all of a policy's globs at once.

mod automaton;
pub(crate) mod secrets;
mod shape;
mod syntax;

use deed_evidence::Header;
pub(crate) use deed_evidence::path::{components, last_name, parents, within};

pub(crate) use automaton::{Automaton, Meaning, Place};
pub(crate) use shape::{Searched, Shape};
pub(crate) use syntax::{Glob, name_pattern};

/// The paths that match one of `path` and none of `except`.
#[derive(Debug)]
pub(crate) struct Selector {
    pub(crate) path: Vec<Glob>,
    pub(crate) except: Vec<Glob>,
}

/// Globs that a user gave, outside a policy.
#[derive(Debug)]
pub struct Globs(Selector);

impl Globs {
    /// Parses globs as a policy spells them. The error says what is wrong, and the likely fix.
    pub fn parse(texts: &[impl AsRef<str>]) -> Result<Self, String> {
        let globs = texts.iter().map(|text| Glob::parse(text.as_ref()));
        Ok(Self(Selector {
            path: globs.collect::<Result<Vec<_>, _>>()?.concat(),
            except: Vec::new(),
        }))
    }

    /// A test of whether a path of the run that `header` begins matches one of them.
    pub fn matcher(&self, header: &Header) -> impl FnMut(&[u8]) -> bool + use<> {
        let mut globs = Automaton::new(std::slice::from_ref(&self.0), header);
        move |path| {
            let place = globs.place_of(path);
            globs.meaning(place).is.contains(0)
        }
    }
}
