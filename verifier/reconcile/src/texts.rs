//! Finds the claimed commands that a text or a program's arguments may be.

use std::collections::BTreeSet;
use std::sync::{LazyLock, OnceLock};

use deed_agents::shell::{self, Wrapper};
use deed_evidence::Text;
use deed_judge::Verdict;
use foldhash::HashMap;
use regex::Regex;

use super::claim::Claim;
use super::masks::{contains, has_mask, same};
use super::transcript::Format;

/// A command in which a shell would do nothing but part the words.
static ONLY_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    let words = r#"^(?:[\w@%+=:,./ -]|'[^']*'|"[^"$`\\]*"|\\.)+$"#;
    Regex::new(words).expect("the pattern is valid")
});

const NO_INPUT: &str = "< /dev/null";

/// The text by which a claim of a command is looked for.
pub(super) fn of(claim: &Claim, format: Format) -> Option<Vec<u8>> {
    let command = claim.shell()?.command.trim();
    // Gemini CLI takes the script out of `sh -c SCRIPT`.
    let words = (format == Format::Gemini).then(|| words(command)).flatten();
    let script = words.as_deref().and_then(shell::script);
    Some(script.unwrap_or(command.as_bytes()).trim_ascii().into())
}

fn words(command: &str) -> Option<Vec<Vec<u8>>> {
    shlex::bytes::split(command.as_bytes()).filter(|_| ONLY_WORDS.is_match(command))
}

/// The texts of all claimed commands.
#[derive(Default)]
pub(super) struct Texts<'a> {
    all: BTreeSet<&'a [u8]>,
    /// Those with a mask, each with its text before the mask.
    masked: Vec<(&'a [u8], &'a [u8])>,
    /// Those that may have been run with no shell, by their words.
    by_words: HashMap<Vec<Vec<u8>>, Vec<&'a [u8]>>,
    /// Those with a pipe, by [`Wrapper::words`].
    by_spelling: OnceLock<HashMap<Vec<String>, &'a [u8]>>,
}

fn before_mask(text: &[u8]) -> &[u8] {
    &text[..memchr::memmem::find(text, Text::MASK).unwrap_or(text.len())]
}

impl<'a> Texts<'a> {
    pub(super) fn add(&mut self, text: &'a [u8], shell_less: bool) {
        if self.all.insert(text) && has_mask(text) {
            self.masked.push((text, before_mask(text)));
        }
        let words = str::from_utf8(text)
            .ok()
            .filter(|_| shell_less)
            .and_then(words);
        if let Some(texts) = words.map(|words| self.by_words.entry(words).or_default())
            && !texts.contains(&text)
        {
            texts.push(text);
        }
    }

    pub(super) fn with_words(&self, words: &[Vec<u8>]) -> &[&'a [u8]] {
        self.by_words.get(words).map_or(&[], Vec::as_slice)
    }

    /// Those that are `text`, or may be but for a mask.
    pub(super) fn like(&self, text: &[u8]) -> Vec<(&'a [u8], Verdict)> {
        let text = text.trim_ascii();
        if let Some(&exact) = self.all.get(text) {
            return vec![(exact, Verdict::Matched)];
        }
        let start = before_mask(text);
        let from = (std::ops::Bound::Included(start), std::ops::Bound::Unbounded);
        let same_start = self.all.range::<[u8], _>(from).copied();
        let same_start =
            same_start.take_while(|it| start.len() < text.len() && it.starts_with(start));
        let masked = self.masked.iter().filter(|it| text.starts_with(it.1));
        let near = BTreeSet::from_iter(same_start.chain(masked.map(|it| it.0)));
        let verdicts = near.into_iter().map(|it| (it, same(it, text)));
        verdicts.filter(|it| it.1 != Verdict::NotMatched).collect()
    }

    /// The same for a piece of a wrapper, which may have changed the command in ways that keep its meaning.
    pub(super) fn like_wrapped(&self, text: &str) -> Vec<(&'a [u8], Verdict)> {
        let text = text.trim();
        let bare = text.strip_suffix(NO_INPUT).or(text.strip_suffix(';'));
        let mut forms = Vec::from_iter([text].into_iter().chain(bare).map(String::from));
        // A library for quoting escapes `!` where a script has no need to.
        forms.extend(
            text.contains("\\!")
                .then(|| bare.unwrap_or(text).replace("\\!", "!")),
        );
        let mut found = forms.iter().map(|it| self.like(it.as_bytes()));
        found.find(|it| !it.is_empty()).unwrap_or_else(|| {
            let respelled = self.respelled(text.as_bytes());
            Vec::from_iter(respelled.map(|it| (it, Verdict::Matched)))
        })
    }

    /// A wrapper that closes the input of a pipe's first command may write all of its words anew.
    fn respelled(&self, text: &[u8]) -> Option<&'a [u8]> {
        let spelling = |text: &[u8]| {
            let has_pipe = text.contains(&b'|');
            has_pipe.then(|| Wrapper::read(text, Wrapper::words))??
        };
        let words = contains(text, NO_INPUT.as_bytes()).then(|| spelling(text))??;
        let index = || {
            self.all
                .iter()
                .filter_map(|&it| Some((spelling(it)?, it)))
                .collect()
        };
        self.by_spelling.get_or_init(index).get(&words).copied()
    }
}
