//! Reads the JSON records of a transcript, however it was saved.

use std::sync::LazyLock;

use deed_evidence::text_file;
use regex::Regex;
use serde_json::Value;

/// The records with their line numbers, and the lines that are no JSON.
#[derive(Default)]
pub(super) struct Lines {
    pub(super) records: Vec<(usize, Value)>,
    pub(super) unreadable: Vec<usize>,
    /// Whether the file ends in the middle of a record.
    pub(super) torn: bool,
}

impl Lines {
    pub(super) fn read(bytes: &[u8]) -> Self {
        let (text, _) = text_file::decode_lossy(bytes);
        // Files that were joined have a mark at the start of each.
        let text = text.replace("\n\u{feff}", "\n");
        let text = text.trim_end_matches(|it: char| it.is_whitespace() || "\0\x1a".contains(it));
        let (mut this, mut rest, mut line) = (Self::default(), text, 1);
        while !rest.is_empty() {
            let (first, _) = rest.split_once('\n').unwrap_or((rest, ""));
            let mut taken = rest.len().min(first.len() + 1);
            // A record may be spread over several lines.
            let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
            if first.trim().is_empty() {
            } else if let Some(Ok(value @ (Value::Object(_) | Value::Array(_)))) = values.next() {
                this.add(line, value);
                taken = values.byte_offset();
            } else if let Some(value) = without_surrogates(first) {
                this.add(line, value);
            } else if taken == rest.len() && is_cut_short(first) {
                this.torn = true;
            } else {
                this.unreadable.push(line);
            }
            line += rest[..taken].matches('\n').count();
            rest = &rest[taken..];
        }
        this
    }

    fn add(&mut self, line: usize, value: Value) {
        match value {
            Value::Array(list) => self.records.extend(list.into_iter().map(|it| (line, it))),
            value => self.records.push((line, value)),
        }
    }
}

fn is_cut_short(line: &str) -> bool {
    serde_json::from_str::<Value>(line).is_err_and(|error| error.is_eof())
}

/// JavaScript that shortens a string may leave half of a character, which it sends out as U+FFFD.
fn without_surrogates(line: &str) -> Option<Value> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let escape = r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..";
        Regex::new(escape).expect("the pattern is valid")
    });
    let mended = ESCAPE.replace_all(line, |found: &regex::Captures| {
        found
            .get(1)
            .map_or("\u{fffd}", |whole| whole.as_str())
            .to_owned()
    });
    serde_json::from_str(&mended).ok().filter(Value::is_object)
}
