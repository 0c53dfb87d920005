//! Finds the secrets in a text: values that are known, and anything in the shape of a token.

use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use deed_evidence::Text;
use regex::bytes::{Regex, RegexBuilder};

use super::values::is_word;

/// In each, the one group is the secret. What says which kind it is stays to be read.
const SHAPES: &[&str] = &[
    r"sk-(?:ant|proj|svcacct|admin|or-v1)-([\w-]{20,})",
    r"\bsk-([[:alnum:]]{20,})",
    r"[sr]k_(?:live|test)_([[:alnum:]]{20,})",
    r"gh[pousr]_([[:alnum:]]{30,})",
    r"github_pat_(\w{30,})",
    r"glpat-([\w.-]{20,})",
    r"(?:npm|hf)_([[:alnum:]]{34,})",
    r"pypi-(AgE[\w-]{30,})",
    r"A[KS]IA([A-Z0-9]{16})\b",
    r#"(?i:secret_?access_?key)["' ]{0,2}[=:]["' ]{0,2}([[:alnum:]/+]{40,})"#,
    r"AIza([\w-]{35,})",
    r"xox[abeprs]-([[:alnum:]-]{16,})",
    r"eyJ([\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*)",
    r#"(?i:authorization"?: ?"?(?:bearer|basic|token)) ([\w.~+/=-]{12,})"#,
    r#"://[^\s:/@"']{0,128}:([^\s/"']{1,512})@"#,
    // The lines of a private key, which JSON parts by `\n`. Only the last may be short.
    r"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]|[\w-]+: [^\n]*\n)*((?:[[:alnum:]+/=]{16,}(?:\s|\\[rn])*)+[[:alnum:]+/=]*)",
];

static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    let shape = RegexBuilder::new(&SHAPES.join("|")).unicode(false).build();
    shape.expect("the shapes are valid")
});

/// No shape is shorter: `://:p@`.
const SHORTEST: usize = 6;

/// A known text, of which all but the first `kept` bytes are secret.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Pattern {
    text: Vec<u8>,
    kept: usize,
    /// Whether it counts only where a word ends with it: `tracked` is no secret in `--tracked-files`.
    is_word: bool,
}

impl Pattern {
    pub(super) fn new(lead: &[u8], value: &[u8]) -> Self {
        Self {
            text: [lead, value].concat(),
            kept: lead.len(),
            is_word: is_word(value),
        }
    }
}

#[derive(Default)]
pub(crate) struct Secrets {
    patterns: Vec<Pattern>,
    /// Finds the patterns. It is built when it is needed, as they may be added one by one.
    automaton: OnceCell<AhoCorasick>,
    /// The patterns that have white space in them.
    phrases: Vec<Vec<u8>>,
    has_found_known: Cell<bool>,
}

impl Secrets {
    pub(crate) fn new<'a>(known: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let known = known.into_iter().map(<[u8]>::trim_ascii);
        let known = known.filter(|value| value.len() >= SHORTEST);
        let mut secrets = Self::default();
        secrets.add(known.map(|value| Pattern::new(b"", value)).collect());
        secrets
    }

    pub(super) fn add(&mut self, patterns: Vec<Pattern>) {
        for pattern in patterns {
            if pattern.text.iter().any(u8::is_ascii_whitespace) {
                self.phrases.push(pattern.text.clone());
            }
            self.patterns.push(pattern);
            self.automaton.take();
        }
    }

    /// Whether a known value, and not just the shape of a token, has been in any text so far.
    pub(super) fn has_found_known(&self) -> bool {
        self.has_found_known.get()
    }

    pub(crate) fn mask(&self, text: &mut Text) {
        let found = self.find(text);
        if !found.is_empty() {
            *text = masked(text, 0..text.len(), &found);
        }
    }

    /// Where the secrets are, in order and apart.
    pub(super) fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        if !self.patterns.is_empty() {
            let build = || AhoCorasick::new(self.patterns.iter().map(|it| &it.text));
            let build = || build().expect("the patterns are limited");
            let known = self
                .automaton
                .get_or_init(build)
                .find_overlapping_iter(text);
            found.extend(known.filter_map(|it| {
                let pattern = &self.patterns[it.pattern()];
                let is_letter = |next: &u8| next.is_ascii_alphanumeric() || b"-_".contains(next);
                let is_part = pattern.is_word && text.get(it.end()).is_some_and(is_letter);
                (!is_part).then(|| it.start() + pattern.kept..it.end())
            }));
            self.has_found_known.update(|it| it || !found.is_empty());
        }
        if text.len() >= SHORTEST && SHAPE.is_match(text) {
            let secret = |groups: regex::bytes::Captures| {
                Some(groups.iter().skip(1).flatten().next()?.range())
            };
            found.extend(SHAPE.captures_iter(text).filter_map(secret));
        }
        found.sort_by_key(|range| range.start);
        found.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = if touches {
                kept.end.max(next.end)
            } else {
                kept.end
            };
            touches
        });
        found
    }

    /// Where the text's end begins a known phrase, or else its length.
    pub(super) fn unfinished_phrase(&self, text: &[u8]) -> usize {
        let starts = self.phrases.iter().filter_map(|phrase| {
            let mut starts = text.len().saturating_sub(phrase.len() - 1)..text.len();
            starts.find(|&start| phrase.starts_with(&text[start..]))
        });
        starts.min().unwrap_or(text.len())
    }
}

/// A part of the text, with a mask for each word of a secret. White space stays, as the verifier counts on.
pub(super) fn masked(text: &[u8], part: Range<usize>, secrets: &[Range<usize>]) -> Text {
    let (mut out, mut done) = (Vec::with_capacity(part.len()), part.start);
    for secret in secrets {
        let (start, end) = (secret.start.max(part.start), secret.end.min(part.end));
        if start >= end {
            continue;
        }
        out.extend_from_slice(&text[done..start]);
        let is_space = |byte: &u8| Text::is_space(*byte);
        for run in text[start..end].chunk_by(|a, b| is_space(a) == is_space(b)) {
            out.extend_from_slice(if is_space(&run[0]) { run } else { Text::MASK });
        }
        done = end;
    }
    out.extend_from_slice(&text[done..part.end]);
    out.into()
}
