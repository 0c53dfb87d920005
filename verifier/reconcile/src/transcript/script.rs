//! Finds the tool calls in the JavaScript that Codex's `exec` tool is given.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

/// A comment, a string, a word, or any other character.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let token = r#"(?s)//[^\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`(?:[^`\\]|\\.)*`|[\w$]+|\S"#;
    Regex::new(token).expect("the pattern is valid")
});

/// The calls of one script.
#[derive(Default)]
pub(super) struct Calls {
    /// Each tool's name, and its input. A part of the input that is no literal string is `false`.
    pub(super) spelled: Vec<(String, Value)>,
    /// How many other uses of the tools there may be.
    pub(super) untold: u64,
}

pub(super) fn calls(source: &str) -> Calls {
    let tokens = TOKEN.find_iter(source).map(|it| it.as_str());
    let tokens = Vec::from_iter(tokens.filter(|it| !it.starts_with("//") && !it.starts_with("/*")));
    let mut calls = Calls::default();
    for start in 0..tokens.len() {
        match &tokens[start..] {
            ["tools", ".", name, "(", rest @ ..] => {
                calls.spelled.push(((*name).into(), input(rest)))
            }
            ["tools" | "eval" | "Function" | "globalThis", ..] => calls.untold += 1,
            [template, ..] if template.starts_with('`') && template.contains("${") => {
                calls.untold += u64::from(template.contains("tools"));
            }
            // A quote with no end, as in a regex, may have made a string of what is code.
            ["\"" | "'" | "`", ..] => calls.untold += 1,
            _ => {}
        }
    }
    calls
}

/// The first argument of a call, whose tokens begin `tokens`.
fn input(tokens: &[&str]) -> Value {
    let value = |tokens: &[&str]| match tokens {
        [literal, "," | "}" | ")", ..] => string(literal).map_or(false.into(), Value::from),
        _ => false.into(),
    };
    let ["{", tokens @ ..] = tokens else {
        return value(tokens);
    };
    let (mut fields, mut depth, mut is_key) = (Map::new(), 0, true);
    // The limit keeps the time linear where calls are nested in calls.
    for (place, &token) in tokens.iter().enumerate().take(1000) {
        match (token, depth) {
            ("}", 0) => return fields.into(),
            ("{" | "[" | "(", _) => depth += 1,
            ("}" | "]" | ")", _) => depth -= 1,
            // `...other` may replace any key.
            (".", 0) if is_key => break,
            (_, 0) if is_key => {
                let given = tokens[place + 1..].strip_prefix(&[":"]).unwrap_or_default();
                fields.insert(string(token).unwrap_or(token.into()), value(given));
            }
            _ => {}
        }
        is_key = token == "," && depth == 0;
    }
    false.into()
}

/// The value of a string literal.
fn string(literal: &str) -> Option<String> {
    let quote = literal.chars().next().filter(|it| "\"'`".contains(*it))?;
    let inside = literal[1..].strip_suffix(quote)?;
    // It is rewritten as JSON, which has most of the same escapes.
    let (mut json, mut letters) = (String::from('"'), inside.chars().peekable());
    while let Some(letter) = letters.next() {
        match letter {
            '$' if quote == '`' && letters.peek() == Some(&'{') => return None,
            '"' => json.push_str("\\\""),
            '\0'..' ' => json.push_str(&format!("\\u{:04x}", letter as u32)),
            '\\' => match letters.next()? {
                '\n' => {}
                'x' => json.push_str("\\u00"),
                'v' | '0'..='9' => return None,
                next if "\"\\bfnrtu".contains(next) => json.extend(['\\', next]),
                next => json.push(next),
            },
            _ => json.push(letter),
        }
    }
    json.push('"');
    serde_json::from_str(&json).ok()
}
