//! Searches recorded text in which the recorder may have masked secrets.
//!
//! A command could hide any word by making it look like a secret. So a search tries every text that a mask
//! may stand for. The verdict is `Matched` if all match, `NotMatched` if none does, and else `Unknown`.

use std::collections::BTreeSet;

use deed_evidence::Text;
use memchr::memmem;
use regex::bytes::Regex;
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson;
use regex_automata::util::{start, syntax};

use crate::Verdict::{self, Matched, Unknown};

/// A mask that leads to more states than this leaves the search undecided.
const MOST_STATES: usize = 4096;

/// A regex over bytes, in which `␣` stands for the end of an argument.
pub(crate) fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?s-u){}", pattern.replace('␣', r"\x00"))).expect("the pattern is valid")
}

/// A regex for a text that is in memory as a whole, not streamed.
#[derive(Debug)]
pub(crate) struct Pattern {
    plain: Regex,
    /// The same, for a text with masks, where an automaton can do it.
    automaton: Option<DFA>,
}

impl Pattern {
    /// `syntax` is what `plain` was built with.
    pub(crate) fn new(plain: Regex, syntax: syntax::Config) -> Self {
        let mut builder = DFA::builder();
        builder.syntax(syntax.utf8(false));
        builder.thompson(thompson::Config::new().utf8(false));
        let automaton = builder.build(plain.as_str()).ok();
        Self { plain, automaton }
    }

    pub(crate) fn test(&self, text: &[u8]) -> Verdict {
        if memmem::find(text, Text::MASK).is_none() {
            return self.plain.is_match(text).into();
        }
        let searched = self.automaton.as_ref().and_then(|automaton| {
            let mut scan = Scan::new(automaton)?;
            scan.feed(automaton, text)?;
            scan.end(automaton)
        });
        searched.unwrap_or(Unknown)
    }

    /// The verdict of "one of these matches".
    pub(crate) fn any(patterns: &[Self], text: &[u8]) -> Verdict {
        let verdicts = patterns.iter().map(|pattern| pattern.test(text));
        verdicts.max().unwrap_or(Matched)
    }
}

/// A search that can stop and resume between pieces. Its steps give `None` if the regex is too complex.
#[derive(Clone)]
pub(crate) struct Scan {
    cache: Cache,
    /// The automaton's states for the possible texts that have not matched yet.
    states: Vec<LazyStateID>,
    /// Whether some possible text has matched.
    possible: bool,
}

impl Scan {
    pub(crate) fn new(automaton: &DFA) -> Option<Self> {
        let mut cache = automaton.create_cache();
        let start = automaton.start_state(&mut cache, &start::Config::new());
        Some(Self {
            states: vec![start.ok()?],
            cache,
            possible: false,
        })
    }

    pub(crate) fn has_matched(&self) -> bool {
        self.states.is_empty()
    }

    /// Searches the next piece. The recorder never splits a mask between two pieces.
    pub(crate) fn feed(&mut self, automaton: &DFA, piece: &[u8]) -> Option<()> {
        let mut done = 0;
        for mask in memmem::find_iter(piece, Text::MASK) {
            self.plain(automaton, &piece[done..mask])?;
            self.mask(automaton)?;
            done = mask + Text::MASK.len();
        }
        self.plain(automaton, &piece[done..])
    }

    pub(crate) fn end(mut self, automaton: &DFA) -> Option<Verdict> {
        self.step(|cache, state| automaton.next_eoi_state(cache, state).ok())?;
        Some(match (self.has_matched(), self.possible) {
            (false, true) => Unknown,
            (matched, _) => matched.into(),
        })
    }

    fn plain(&mut self, automaton: &DFA, bytes: &[u8]) -> Option<()> {
        for &byte in bytes {
            match &mut self.states[..] {
                [] => break,
                [state] => {
                    *state = automaton.next_state(&mut self.cache, *state, byte).ok()?;
                    if state.is_match() {
                        self.states.clear();
                    }
                }
                _ => self.step(|cache, state| automaton.next_state(cache, state, byte).ok())?,
            }
        }
        Some(())
    }

    fn step(
        &mut self,
        next: impl Fn(&mut Cache, LazyStateID) -> Option<LazyStateID>,
    ) -> Option<()> {
        let (clearings, alone) = (self.cache.clear_count(), self.states.len() == 1);
        for state in &mut self.states {
            *state = next(&mut self.cache, *state)?;
            // When the cache is cleared, only the newest state stays valid.
            (alone || self.cache.clear_count() == clearings).then_some(())?;
        }
        self.possible |= self.states.iter().any(LazyStateID::is_match);
        self.states.retain(|state| !state.is_match());
        self.states.sort_unstable();
        self.states.dedup();
        Some(())
    }

    /// Goes on to every state that one or more bytes, none of them white space, lead to.
    fn mask(&mut self, automaton: &DFA) -> Option<()> {
        let mut bytes = Vec::from_iter((0..=u8::MAX).filter(|byte| !Text::is_space(*byte)));
        bytes.dedup_by_key(|byte| automaton.byte_classes().get(*byte));
        let (clearings, mut reached) = (self.cache.clear_count(), BTreeSet::new());
        while let Some(state) = self.states.pop() {
            for &byte in &bytes {
                let next = automaton.next_state(&mut self.cache, state, byte).ok()?;
                (self.cache.clear_count() == clearings && reached.len() < MOST_STATES)
                    .then_some(())?;
                if next.is_match() {
                    self.possible = true;
                } else if reached.insert(next) {
                    self.states.push(next);
                }
            }
        }
        self.states.extend(reached);
        Some(())
    }
}
