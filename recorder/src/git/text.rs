//! Measures how much of a change to a text is still there in another version of it.
//!
//! A text counts as its words, and the pairs of words that stand together on a line. So moving,
//! indenting or reformatting lines changes little.

use std::collections::{HashMap, HashSet};

/// A rewrite that keeps less than one part in this many has replaced the work, not edited it.
const REPLACED_BELOW: i64 = 10;
/// Smaller work, which is about ten words, can be changed whole by one ordinary edit.
const SMALL_WORK: i64 = 20;
/// Shorter lines, such as `}` and `end`, are in every file.
const SHORTEST_LINE: usize = 4;

type Counts<'a> = HashMap<(&'a [u8], &'a [u8]), i64>;

fn count(text: &[u8]) -> Counts<'_> {
    let mut counts = Counts::new();
    for line in text.split(|byte| *byte == b'\n') {
        let words = line.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
        let mut last: &[u8] = b"";
        for word in words.filter(|word| !word.is_empty()) {
            *counts.entry((word, b"")).or_default() += 1;
            if !last.is_empty() {
                *counts.entry((last, word)).or_default() += 1;
            }
            last = word;
        }
    }
    counts
}

pub(super) fn is_text(bytes: &[u8]) -> bool {
    !bytes.contains(&0)
}

/// The lines that could tell one text from another, without the space around them.
pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    lines.filter(|line| line.len() >= SHORTEST_LINE)
}

/// The work that turned one text into another.
pub(super) struct Delta<'a> {
    base: &'a [u8],
    text: &'a [u8],
    base_counts: Counts<'a>,
    /// What was added; or, as negative numbers, what was removed if nothing was added.
    counts: Counts<'a>,
}

impl<'a> Delta<'a> {
    pub(super) fn new(base: &'a [u8], text: &'a [u8]) -> Self {
        let (base_counts, mut counts) = (count(base), count(text));
        for (key, number) in &base_counts {
            *counts.entry(*key).or_default() -= number;
        }
        let adds = counts.values().any(|number| *number > 0);
        counts.retain(|_, number| if adds { *number > 0 } else { *number < 0 });
        Self {
            base,
            text,
            base_counts,
            counts,
        }
    }

    /// Leaves out what `later` had undone already, and says whether anything is left.
    pub(super) fn limit_to(&mut self, later: &[u8]) -> bool {
        let found: Vec<_> = self.found_in(later).collect();
        self.counts = found.into_iter().filter(|(_, it)| *it != 0).collect();
        !self.counts.is_empty()
    }

    fn size(&self) -> i64 {
        self.counts.values().map(|number| number.abs()).sum()
    }

    fn found_in(&self, version: &[u8]) -> impl Iterator<Item = ((&'a [u8], &'a [u8]), i64)> {
        let there = count(version);
        let found = self.counts.iter().map(|(key, &wanted)| {
            let number = |counts: &Counts<'_>| counts.get(key).copied().unwrap_or(0);
            let difference = number(&there) - number(&self.base_counts);
            (*key, difference.clamp(wanted.min(0), wanted.max(0)))
        });
        found.collect::<Vec<_>>().into_iter()
    }

    /// Whether `version` holds more than half of the work.
    pub(super) fn survives_in(&self, version: &[u8]) -> bool {
        if self.counts.is_empty() {
            // Only spacing, punctuation or order changed.
            return version != self.base && !version.is_empty();
        }
        let found: i64 = self.found_in(version).map(|(_, it)| it.abs()).sum();
        found * 2 > self.size() && !version.is_empty()
    }

    /// Whether `version` is another text altogether, and no edit of this one.
    pub(super) fn is_replaced_by(&self, version: &[u8]) -> bool {
        let there = count(version);
        let added = || self.counts.iter().filter(|(_, number)| **number > 0);
        let size: i64 = added().map(|(_, number)| number).sum();
        let found: i64 = added()
            .map(|(key, number)| *there.get(key).unwrap_or(&0).min(number))
            .sum();
        let has_shrunk = version.len() * 4 < self.text.len();
        let is_drastic = size >= SMALL_WORK || has_shrunk || !is_text(version);
        found * REPLACED_BELOW < size && is_drastic
    }

    /// Whether `version` has every line of the text.
    pub(super) fn is_within(&self, version: &[u8]) -> bool {
        let there: HashSet<&[u8]> = version.split(|byte| *byte == b'\n').collect();
        let mut own = self.text.split(|byte| *byte == b'\n');
        own.all(|line| line.is_empty() || there.contains(line))
    }

    /// Whether more than half of the added lines are among `others`, as when a file is split up.
    pub(super) fn moved_to(&self, others: &HashSet<&[u8]>) -> bool {
        let old: HashSet<_> = lines(self.base).collect();
        let added: Vec<_> = lines(self.text)
            .filter(|line| !old.contains(line))
            .collect();
        added.iter().filter(|line| others.contains(*line)).count() * 2 > added.len()
    }
}

#[cfg(test)]
mod tests {
    use super::Delta;

    const BASE: &[u8] = b"def total(items):\n    return sum(items)\n";
    const MINE: &[u8] =
        b"def total(items):\n    items = [i for i in items if i > 0]\n    return sum(items)\n";

    #[test]
    fn work_survives_reformatting_and_further_edits() {
        let edited =
            b"def total( items ):\n\titems=[i for i in items if i>0]\n\treturn round(sum(items))\n";
        assert!(Delta::new(BASE, MINE).survives_in(edited));
    }

    #[test]
    fn work_does_not_survive_in_its_base_or_in_another_edit_of_that() {
        let other = b"def total(items):\n    print(len(items))\n    return sum(items)\n";
        assert!(!Delta::new(BASE, MINE).survives_in(BASE));
        assert!(!Delta::new(BASE, MINE).survives_in(other));
    }

    #[test]
    fn a_removal_survives_only_where_the_words_stay_removed() {
        let removal = Delta::new(MINE, BASE);
        assert!(removal.survives_in(&[BASE, b"print(1)\n"].concat()));
        assert!(!removal.survives_in(&[MINE, b"print(1)\n"].concat()));
    }

    #[test]
    fn a_small_edit_replaces_nothing_but_an_unrelated_text_does() {
        assert!(!Delta::new(b"", b"draft\n").is_replaced_by(b"final\n"));
        assert!(!Delta::new(b"", MINE).is_replaced_by(BASE));
        assert!(
            Delta::new(b"", MINE)
                .is_replaced_by(b"Nothing here has anything to do with that code.\n")
        );
    }
}
