//! Turns the bytes of a file that a user gave into text.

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
