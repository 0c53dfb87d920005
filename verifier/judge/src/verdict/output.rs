//! Searches the command's output as it streams by, so that a match may span any number of pieces.

use deed_evidence::Stream;

use super::tally::Doubt;
use crate::Verdict::{self, Matched, NotMatched, Unknown};
use crate::policy::OutputLeaf;
use crate::search::Scan;

/// The search of one leaf. Streams are searched apart: one does not continue another's text.
#[derive(Clone, Default)]
pub(super) struct Search {
    streams: [Option<Scan>; 4],
    given_up: bool,
    pub(super) found: bool,
    pub(super) doubts: Vec<Doubt>,
}

impl Search {
    /// Searches the next piece of a stream, or with `None` of the `output` events.
    pub(super) fn feed(&mut self, leaf: &OutputLeaf, stream: Option<Stream>, data: &[u8]) {
        let index = match stream {
            Some(Stream::Stdout) => 0,
            Some(Stream::Stderr) => 1,
            Some(Stream::Terminal { .. }) => 2,
            None => 3,
        };
        if !self.found && !self.given_up {
            let found = self.advance(leaf, index, data);
            self.note(found.map(Verdict::from));
        }
    }

    pub(super) fn end(&mut self, leaf: &OutputLeaf) {
        for scan in std::mem::take(&mut self.streams).into_iter().flatten() {
            if !self.found && !self.given_up {
                self.note(scan.end(leaf));
            }
        }
    }

    fn note(&mut self, verdict: Option<Verdict>) {
        let doubt = match verdict {
            Some(Matched) => return self.found = true,
            Some(NotMatched) => return,
            Some(Unknown) => "a secret was masked in the output where the rule could match",
            None => "the regex is too complex to search the output with",
        };
        self.given_up = verdict.is_none();
        self.doubts.push(Doubt::Said(doubt.into()));
    }

    fn advance(&mut self, leaf: &OutputLeaf, index: usize, data: &[u8]) -> Option<bool> {
        let scan = match &mut self.streams[index] {
            Some(scan) => scan,
            unseen => unseen.insert(Scan::new(leaf)?),
        };
        scan.feed(leaf, data)?;
        Some(scan.has_matched())
    }
}
