//! Reads the named values out of a file of secrets.
//!
//! Masking needs each value as it is written as well as what it means, and also the values in lines
//! that are commented out or that one dotenv library refuses and another takes. A parser of settings
//! gives none of these, so the line formats are read here.

use std::sync::LazyLock;

use regex::bytes::{Captures, Regex, RegexBuilder};
use serde_json::Value;

/// How the paths end of the files that hold a secret or two among many settings.
const SETTINGS_FILES: &str = ".npmrc .yarnrc .yml .xml .properties .conf .toml /rc /config";

/// One value, in one spelling.
#[derive(Debug, Default)]
pub(super) struct Entry {
    /// Empty if the format gives the value no name.
    pub(super) name: String,
    /// What is written directly before the value, from its name on.
    pub(super) lead: Vec<u8>,
    pub(super) value: Vec<u8>,
    /// Whether it is in a comment, or in a file that is mostly settings, as `.npmrc` is.
    pub(super) is_probably_plain: bool,
}

/// A line of dotenv, ini, TOML, Java properties or block YAML. A quoted value may span lines.
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"(?mx) ^[\ \t]* (?<comment>[\#;]+[\ \t]*)? (?:
            (?<lone> \w+://\S+ | [A-Za-z0-9+/]*[a-z][A-Za-z0-9+/]{15,}=* ) [\ \t\r]*$
          | (?:export[\ \t]+ | -[\ \t]+)? (?<name>[^\s=\#]+?) (?:[\ \t]*= | :[\ \t] | :\r?$ | "[\ \t]+) [\ \t]* (?:
                (?: '(?<single>[^']*)' | "(?<double>(?s:\\.|[^"\\])*)" | `(?<back>[^`]*)` ) [\ \t,;]* (?:\#.*)? \r?$
              | (?<bare>.*) )
          | (?<other>[^\s\[].*) )"#,
    )
});
static NETRC_START: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)^\s*(?:machine\s+[^\s=]|default\s+(?:login|password)\s)"));
static NETRC: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"(?:^|\s)(?<name>password|account)\s+(?:"(?<double>(?:\\.|[^"\\])*)"|(?<single>\S+))"#)
});
/// `host:port:database:user:password`
static PGPASS: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?m)^(?:(?:\\.|[^:\\\n])*:){3}(?<user>(?:\\.|[^:\\\n])*):(?<double>[^\r\n]+)")
});
/// `user:hash:..`
static SHADOW: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)^(?<user>[^:\n]*):!*(?<single>[^:\n]{13,})"));
static XML: LazyLock<Regex> =
    LazyLock::new(|| regex(r"<(?<name>[\w.-]+)>\s*(?<single>[^<]*[^<\s])\s*</"));
static KEY: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?ms)^-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?<single>.*?)-----END")
});
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| regex(r"\\."));

pub(super) fn regex(source: &str) -> Regex {
    let built = RegexBuilder::new(source).unicode(false).build();
    built.expect("the regex is valid")
}

/// `None` if the file is not text, or is JSON that does not parse.
pub(super) fn entries(path: &[u8], content: &[u8]) -> Option<Vec<Entry>> {
    let file_name = deed_evidence::path::last_name(path);
    let content = content.strip_prefix(b"\xef\xbb\xbf").unwrap_or(content);
    if content.contains(&0) {
        return None;
    }
    let grammar = match content.trim_ascii_start() {
        [b'{', ..] => {
            let mut entries = Vec::new();
            add_json("", &serde_json::from_slice(content).ok()?, &mut entries);
            return Some(entries);
        }
        [b'<', ..] if file_name.ends_with(b".xml") => &XML,
        _ if file_name.ends_with(b"pgpass") => &PGPASS,
        _ if file_name.ends_with(b"shadow") => &SHADOW,
        _ if KEY.is_match(content) && !file_name.windows(4).any(|it| it == b".env") => &KEY,
        _ if NETRC_START.is_match(content) => &NETRC,
        _ => &LINE,
    };
    let mut endings = SETTINGS_FILES.split(' ');
    let is_among_settings = endings.any(|it| path.ends_with(it.as_bytes()));
    let found = grammar.captures_iter(content);
    Some(
        found
            .flat_map(|it| spellings(content, &it, is_among_settings))
            .collect(),
    )
}

/// The value that a grammar found, as it is written and in each way that a program may read it.
fn spellings(content: &[u8], found: &Captures, is_among_settings: bool) -> Vec<Entry> {
    let groups = ["single", "double", "back", "bare", "lone", "other"];
    let Some((group, value)) = groups
        .into_iter()
        .find_map(|it| Some((it, found.name(it)?)))
    else {
        return Vec::new();
    };
    let written = value.as_bytes().trim_ascii_end();
    let before = |mark: &[u8]| {
        let end = memchr::memmem::find(written, mark).unwrap_or(written.len());
        written[..end].trim_ascii_end().to_vec()
    };
    let mut values = match group {
        // Programs undo the `\n` in a private key themselves, however it is quoted.
        _ if group == "double" || written.starts_with(b"-----") => {
            vec![written.to_vec(), unescape(written)]
        }
        // Node's dotenv ends a value at any `#`; the others only at one that follows a space.
        "bare" if written.starts_with(b"#") => vec![before(b" ")],
        "bare" => vec![before(b" #"), before(b"#")],
        _ => vec![written.to_vec()],
    };
    values.dedup();
    let (name, start) = match (found.name("name"), found.name("user")) {
        (Some(name), _) => (String::from_utf8_lossy(name.as_bytes()), name.start()),
        (_, Some(user)) => ("password".into(), user.start()),
        _ => ("".into(), value.start()),
    };
    let entry = |text| Entry {
        name: name.trim_matches(['"', '\'']).into(),
        lead: content[start..value.start()].into(),
        value: text,
        is_probably_plain: is_among_settings || found.name("comment").is_some(),
    };
    values.into_iter().map(entry).collect()
}

fn unescape(written: &[u8]) -> Vec<u8> {
    let meant = ESCAPE.replace_all(written, |escape: &Captures| match escape[0][1] {
        b'n' => [b'\n'],
        b'r' => [b'\r'],
        b't' => [b'\t'],
        other => [other],
    });
    meant.into()
}

/// A nested value is named by its path: `tokens.access_token`.
fn add_json(path: &str, value: &Value, entries: &mut Vec<Entry>) {
    match value {
        Value::Object(fields) => {
            for (key, value) in fields {
                add_json(
                    format!("{path}.{key}").trim_start_matches('.'),
                    value,
                    entries,
                );
            }
        }
        Value::Array(items) => items.iter().for_each(|it| add_json(path, it, entries)),
        Value::String(text) => {
            let key = path.rsplit('.').next().unwrap_or_default();
            entries.extend([":", ": "].map(|colon| Entry {
                name: path.into(),
                lead: format!("{key}\"{colon}\"").into(),
                value: text.as_str().into(),
                is_probably_plain: false,
            }));
        }
        _ => {}
    }
}
