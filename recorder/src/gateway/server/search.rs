//! Finds the values of secrets in bytes that come in pieces, plain or in a common encoding.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use regex::bytes::{Captures, Regex};

use crate::gateway::protocol::Sought;
use crate::masking::encoded_forms;

/// How much of the earlier pieces is searched again with each new one. The longest value fits, even
/// with every byte escaped twice.
const OVERLAP: usize = 16 << 10;

static JSON_ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:\\u[[:xdigit:]]{4})+|\\["'\\/bfnrt]"#).expect("the regex is valid")
});

/// The secrets that the recorder has told the gateway of.
#[derive(Default)]
pub(super) struct SoughtValues {
    values: Vec<Sought>,
    /// Finds every form of every value, and gives for each form the place of its value in `values`.
    forms: Option<(AhoCorasick, Vec<usize>)>,
    /// Those that a client has logged in to the model with.
    logins: BTreeSet<usize>,
}

impl SoughtValues {
    pub(super) fn extend(&mut self, more: Vec<Sought>) {
        if more.is_empty() {
            return;
        }
        self.values.extend(more);
        let forms = self.values.iter().enumerate().flat_map(|(index, it)| {
            let in_a_form = it.text.iter().map(|&b| if b == b' ' { b'+' } else { b });
            let plain = [it.text.clone(), in_a_form.collect()];
            let forms = plain.into_iter().chain(encoded_forms(&it.text));
            forms.map(move |form| (form, index))
        });
        let (forms, places): (Vec<_>, _) = forms.unzip();
        let automaton = AhoCorasick::new(forms).expect("the recorder limits the values");
        self.forms = Some((automaton, places));
    }

    /// Takes note of the CLI's own login in the value of an authorization header. It belongs to the
    /// model's host, so it is found no more.
    pub(super) fn note_login(&mut self, header: &[u8]) {
        let found = self.find(header).into_iter();
        let logins = found.filter(|&index| self.values[index].may_be_login);
        self.logins.extend(Vec::from_iter(logins));
    }

    fn find(&self, text: &[u8]) -> BTreeSet<usize> {
        let Some((automaton, places)) = &self.forms else {
            return BTreeSet::new();
        };
        // A tool's output is a string in the request's JSON, and is often JSON itself.
        let once = unescape_json(text);
        let twice = unescape_json(&once);
        let unquoted = Cow::from(percent_encoding::percent_decode(&twice));
        // base64 is printed in lines, and hex in groups.
        let mut joined = unquoted.to_vec();
        joined.retain(|byte| !byte.is_ascii_whitespace());
        let mut texts = vec![text, &once, &twice, &unquoted, &joined];
        texts.dedup_by_key(|text| text.len());
        let found = texts
            .iter()
            .flat_map(|it| automaton.find_overlapping_iter(it));
        let found = found.map(|it| places[it.pattern()]);
        found.filter(|it| !self.logins.contains(it)).collect()
    }
}

fn unescape_json(text: &[u8]) -> Cow<'_, [u8]> {
    JSON_ESCAPE.replace_all(text, |escape: &Captures| match &escape[0] {
        br"\'" => b"'".to_vec(),
        escape => {
            let string = serde_json::from_slice::<String>(&[b"\"", escape, b"\""].concat());
            string.map_or_else(|_| escape.to_vec(), String::into_bytes)
        }
    })
}

/// A search through one stream of bytes.
#[derive(Default)]
pub(super) struct Search {
    window: Vec<u8>,
    found: BTreeSet<usize>,
}

impl Search {
    /// The recorder's indexes of the values that are in the stream with this piece, and were not before.
    /// The CLI's stored login counts only in a conversation.
    pub(super) fn feed(
        &mut self,
        piece: &[u8],
        values: &SoughtValues,
        is_conversation: bool,
    ) -> Vec<usize> {
        self.window.extend_from_slice(piece);
        let found = values.find(&self.window).into_iter();
        self.window
            .drain(..self.window.len().saturating_sub(OVERLAP));
        let found = found.filter(|it| is_conversation || !values.values[*it].is_stored_login);
        let new = found.filter(|place| self.found.insert(*place));
        new.map(|place| values.values[place].index).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUE: &str = "pä\"ss <w/rd>%41 😀7?";

    fn is_found(text: &str, size: usize) -> bool {
        let (mut values, mut search) = (SoughtValues::default(), Search::default());
        values.extend(vec![Sought {
            index: 0,
            text: VALUE.into(),
            may_be_login: false,
            is_stored_login: false,
        }]);
        let mut pieces = text.as_bytes().chunks(size);
        pieces.any(|piece| search.feed(piece, &values, true) == [0])
    }

    /// Python's library encodes the value.
    #[test]
    fn a_value_is_found_in_each_encoding_however_the_stream_is_cut() {
        let script = r#"
import base64, json, sys, urllib.parse as url
v = sys.argv[1]; b = v.encode()
forms = [v, json.dumps(v), repr(v + "'"), url.quote(v), url.quote_plus(v), b.hex(), b.hex(" ").upper()]
for lead in range(54, 57):
    forms += [e(b"x" * lead + b + b"!").decode() for e in (base64.encodebytes, base64.urlsafe_b64encode)]
forms.append(url.quote(base64.b64encode(b)))
for form in forms: print(json.dumps({"text": form}).replace("/", "\\/"))"#;
        let mut python = std::process::Command::new("python3");
        let printed = python.args(["-Xutf8", "-c", script, VALUE]).output();
        let printed = String::from_utf8(printed.unwrap().stdout).unwrap();
        assert_eq!(printed.lines().count(), 14);
        for text in printed.lines() {
            assert!(
                [1, 7, 999].iter().all(|size| is_found(text, *size)),
                "{text}"
            );
        }
        assert!(!is_found(&VALUE.replace('7', "8"), 999));
    }
}
