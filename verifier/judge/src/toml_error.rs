//! Explains an error in any TOML file that a user typed: a policy, a goal or a campaign's settings.

use deed_evidence::text_file::line_at;

/// The byte of `text` at which `error` lies, and a message of one line with the likely fix.
/// `advice` ends the message if no other fix is likely.
pub fn explain_toml_error(text: &str, error: &toml::de::Error, advice: &str) -> (usize, String) {
    let offset = error.span().map_or(0, |span| span.start);
    let line = text.lines().nth(line_at(text, offset) - 1);
    let message = error.message().replace('\n', "; ");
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
