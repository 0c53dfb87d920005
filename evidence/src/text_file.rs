//! Turns the bytes of a file that a user gave into text.

use std::io::{self, BufRead as _, Read as _};
use std::path::Path;

/// The text, with `\n` ending each line, and whether some bytes had to be replaced by U+FFFD.
/// A file is UTF-8, unless its byte order mark or a zero in its first character says UTF-16.
pub fn decode_lossy(bytes: &[u8]) -> (String, bool) {
    let encoding = match bytes {
        [1..=0x7f, 0, ..] => encoding_rs::UTF_16LE,
        [0, 1..=0x7f, ..] => encoding_rs::UTF_16BE,
        _ => encoding_rs::UTF_8,
    };
    let (text, _, malformed) = encoding.decode(bytes);
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    match text.contains('\r') {
        true => (text.replace('\r', "\n"), malformed),
        false => (text, malformed),
    }
}

/// Reads a file, and stops with an error as soon as a line has more than `most_mib` MiB.
pub fn read_with_line_limit(path: &Path, most_mib: u64) -> io::Result<Vec<u8>> {
    let mut file = io::BufReader::new(std::fs::File::open(path)?);
    let (mut bytes, most) = (Vec::new(), most_mib << 20);
    for line in 1_u64.. {
        match (&mut file).take(most + 1).read_until(b'\n', &mut bytes)? as u64 {
            0 => break,
            length if length > most => {
                let message = format!("line {line} is longer than the limit of {most_mib} MiB");
                return Err(io::Error::new(io::ErrorKind::InvalidData, message));
            }
            _ => {}
        }
    }
    Ok(bytes)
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
