//! Compares texts in which the recorder may have masked secrets.

use deed_evidence::Text;
use deed_judge::Verdict::{self, Matched, NotMatched, Unknown};
use regex::bytes::RegexBuilder;

pub(super) fn has_mask(text: &[u8]) -> bool {
    contains(text, Text::MASK)
}

pub(super) fn contains(text: &[u8], part: &[u8]) -> bool {
    memchr::memmem::find(text, part).is_some()
}

/// Whether two texts are the same, but for secrets. A mask that would have to stand for anything but
/// a token leaves that unknown, since a command can dress any word as a secret.
pub(super) fn same(first: &[u8], second: &[u8]) -> Verdict {
    if first == second {
        return Matched;
    }
    let one_way = |masked: &[u8], whole| match has_mask(masked) {
        true if fits(masked, whole, r"(?:[\w.~+/=-]{12,}|\[deed:masked\])") => Matched,
        true if fits(masked, whole, r"\S+") => Unknown,
        _ => NotMatched,
    };
    one_way(first, second).max(one_way(second, first))
}

fn fits(masked: &[u8], whole: &[u8], secret: &str) -> bool {
    let [masked, mask, whole] = [masked, Text::MASK, whole].map(String::from_utf8_lossy);
    let pieces = Vec::from_iter(masked.split(&*mask).map(regex::escape));
    if !whole.starts_with(masked.split(&*mask).next().unwrap_or_default()) {
        return false;
    }
    let pattern = format!("^{}$", pieces.join(&format!("(?-u:{secret})")));
    let regex = RegexBuilder::new(&pattern).size_limit(1 << 28).build();
    regex.is_ok_and(|regex| regex.is_match(whole.as_bytes()))
}
