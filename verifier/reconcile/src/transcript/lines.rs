//! Reads the JSON records of a transcript one at a time, however it was saved.

use std::sync::LazyLock;

use deed_evidence::text_file;
use regex::Regex;
use serde_json::Value;

/// The limits of one record. A value takes up to 700 bytes of memory, so their number has one too.
const MOST_BYTES: usize = 32 << 20;
const MOST_VALUES: usize = 500_000;
/// The JSON parser's own limit.
const MOST_DEPTH: usize = 128;

/// The lines that gave no record.
#[derive(Default)]
pub(super) struct Unread {
    pub(super) lines: Vec<usize>,
    /// Whether the file ends in the middle of a record.
    pub(super) torn: bool,
}

/// Gives each record to `take`, with its line. An error has the line that it is about.
pub(super) fn read(
    bytes: &[u8],
    mut take: impl FnMut(usize, &Value) -> Result<(), String>,
) -> Result<Unread, (usize, String)> {
    let (text, _) = text_file::decode_lossy(bytes);
    let text = text.trim_end_matches(|it: char| it.is_whitespace() || "\0\x1a".contains(it));
    let (mut unread, mut rest, mut line) = (Unread::default(), text, 1);
    while !rest.is_empty() {
        // Files that were joined have a mark at the start of each.
        rest = rest.trim_start_matches(['\u{feff}', ' ', '\t']);
        let first = rest.split('\n').next().unwrap_or_default();
        let length = extent(rest).map_err(|message| (line, message))?;
        let mut taken = rest.len().min(first.len() + 1);
        match length.and_then(|length| Some((length, parse(&rest[..length])?))) {
            Some((length, value)) => {
                let list = value.as_array().map(Vec::as_slice);
                for record in list.unwrap_or(std::slice::from_ref(&value)) {
                    take(line, record).map_err(|message| (line, message))?;
                }
                taken = length;
            }
            None if first.trim().is_empty() => {}
            None if taken == rest.len() && length.is_none() && first.starts_with('{') => {
                unread.torn = true;
            }
            None => unread.lines.push(line),
        }
        line += rest[..taken].matches('\n').count();
        rest = &rest[taken..];
    }
    Ok(unread)
}

/// The length of the object or array at the start of `text`, if its brackets close. It may have several lines.
fn extent(text: &str) -> Result<Option<usize>, String> {
    let (mut depth, mut values, mut in_string) = (0, 0, false);
    let (mut bytes, mut is_one_line) = (text.bytes().enumerate(), true);
    if !text.starts_with(['{', '[']) {
        return Ok(None);
    }
    while let Some((index, byte)) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'\n', true) => break,
            (b'\n', false) => is_one_line = false,
            (b',', false) => values += 1,
            (b'{' | b'[', false) => (depth, values) = (depth + 1, values + 1),
            (b'}' | b']', false) if depth == 1 => return Ok(Some(index + 1)),
            (b'}' | b']', false) => depth -= 1,
            _ => {}
        }
        let is_too_large = index >= MOST_BYTES || values > MOST_VALUES;
        // A broken line only seems to go on into the next ones.
        if is_too_large && (is_one_line || text.starts_with('[')) {
            return Err(format!(
                "this record is past the limit of {} MiB or {MOST_VALUES} values; write one record a line",
                MOST_BYTES >> 20
            ));
        } else if is_too_large || depth > MOST_DEPTH {
            break;
        }
    }
    Ok(None)
}

/// The object or array that a string in a record holds, if it is within a record's limits.
pub(crate) fn embedded(text: &str) -> Option<Value> {
    let text = text.trim();
    extent(text).ok()?.and_then(|_| parse(text))
}

/// JavaScript that shortens a string may leave half of a character, which it sends out as U+FFFD.
fn parse(text: &str) -> Option<Value> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let escape = r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..";
        Regex::new(escape).expect("the pattern is valid")
    });
    let mend = |found: &regex::Captures| {
        let whole = found.get(1).map_or("\u{fffd}", |whole| whole.as_str());
        whole.to_owned()
    };
    let mended = |_| serde_json::from_str(&ESCAPE.replace_all(text, mend));
    serde_json::from_str(text).or_else(mended).ok()
}
