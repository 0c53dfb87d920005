//! Gives the value of a shell word, where the script's text alone decides it.

use std::collections::HashMap;

/// A word without its quotes. It is `None` if it has an expansion whose value is not known.
pub type Word = Option<String>;

/// The value of the word that is written as `raw`. `constants` are the variables with a known value.
pub(super) fn value(raw: &str, constants: &HashMap<String, String>) -> Word {
    let (mut value, mut rest, mut quoted) = (String::new(), raw, false);
    while let Some(first) = rest.chars().next() {
        rest = &rest[first.len_utf8()..];
        match first {
            '"' => quoted = !quoted,
            '\'' if !quoted => {
                let (text, after) = rest.split_once('\'')?;
                value.push_str(text);
                rest = after;
            }
            '\\' => match rest.chars().next() {
                Some(next) if !quoted || "$`\"\\\n".contains(next) => {
                    value.extend((next != '\n').then_some(next));
                    rest = &rest[next.len_utf8()..];
                }
                _ => value.push(first),
            },
            '$' => {
                let (name, after) = variable(rest)?;
                let is_split = |it: &&String| !quoted && it.contains([' ', '\t', '\n', '*', '?']);
                value.push_str(constants.get(name).filter(|it| !is_split(it))?);
                rest = after;
            }
            '`' => return None,
            '*' | '?' | '(' if !quoted => return None,
            '[' if !quoted && rest.contains(']') => return None,
            '{' if !quoted && (rest.contains(',') || rest.contains("..")) => return None,
            '~' if !quoted && value.is_empty() => return None,
            _ => value.push(first),
        }
    }
    Some(value)
}

/// The name in `NAME..` or `{NAME}..`, and the text after it.
pub(super) fn variable(text: &str) -> Option<(&str, &str)> {
    match text.strip_prefix('{') {
        Some(braced) => braced.split_once('}'),
        None => Some(text.split_at(text.find(|it| !is_in_name(it)).unwrap_or(text.len()))),
    }
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

/// How often `script` has each name other than as `$NAME` or `${NAME}`. A variable that is named once
/// in that way is set once, so its value is known.
pub(super) fn mentions(script: &str) -> HashMap<&str, usize> {
    let (mut counts, mut start) = (HashMap::new(), 0);
    for piece in script.split_inclusive(|it| !is_in_name(it)) {
        let name = piece.trim_end_matches(|it| !is_in_name(it));
        let before = &script[..start];
        let is_use = before.ends_with('$') || before.ends_with("${") && piece.ends_with('}');
        if !name.is_empty() && !is_use {
            *counts.entry(name).or_default() += 1;
        }
        start += piece.len();
    }
    counts
}
