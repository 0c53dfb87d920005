//! Turns the bytes of a file that a user gave into text, and explains errors in that text.

/// The text, with `\n` ending each line, and whether some bytes had to be replaced by U+FFFD.
/// A file is UTF-8, unless its byte order mark says UTF-16.
pub fn decode_lossy(bytes: &[u8]) -> (String, bool) {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = text.trim_start_matches('\u{feff}');
    (text.replace("\r\n", "\n").replace('\r', "\n"), malformed)
}

/// The text, or the first line that is not text and a message for it.
pub fn decode(bytes: &[u8]) -> Result<String, (usize, String)> {
    match decode_lossy(bytes) {
        (text, false) => Ok(text),
        (text, true) => Err((
            line_at(&text, text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0)),
            "this is not UTF-8 text; save the file as UTF-8".into(),
        )),
    }
}

/// The line, from 1, that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&it| it == b'\n').count()
}

/// Explains an error of the TOML parser in any file that a user typed. Gives the byte at which it lies,
/// and a message of one line with the likely fix. `advice` ends it if no other fix is likely.
pub fn explain_toml_error(
    text: &str,
    span: Option<std::ops::Range<usize>>,
    message: &str,
    advice: &str,
) -> (usize, String) {
    let offset = span.map_or(0, |span| span.start);
    let line = text.lines().nth(line_at(text, offset) - 1);
    let message = message.replace('\n', "; ");
    let message = message.replace("expected i64", "expected a whole number");
    let quotes = "; put regexes and globs in 'single quotes'";
    let fix = line
        .and_then(paste_hint)
        .or(message.contains("escape").then_some(quotes));
    (offset, message + fix.unwrap_or(advice))
}

/// What to mend in a line of bad TOML that was pasted from a page, as the end of a message.
pub fn paste_hint(line: &str) -> Option<&'static str> {
    if line.starts_with("```") {
        Some("; remove this Markdown fence")
    } else if line.contains('\u{a0}') {
        Some("; replace this line's no-break spaces with plain ones")
    } else {
        (line.contains(['“', '”', '‘']))
            .then_some("; replace this line's curly quotes with straight ones")
    }
}
