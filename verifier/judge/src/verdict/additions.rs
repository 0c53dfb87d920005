//! Tests what a change adds to a file, for a `file` leaf's `adds`.

use std::collections::BTreeSet;

use deed_evidence::{Change, FileState, FileType, Text};
use memchr::memmem;
use serde_json::Value;

use crate::Verdict::{self, Matched, NotMatched, Unknown};
use crate::policy::FileLeaf;
use crate::search::Pattern;

pub(super) fn adds(leaf: &FileLeaf, change: &Change) -> Verdict {
    let hash = |side: &Option<FileState>| side.as_ref()?.blake3;
    if leaf.adds.is_empty() {
        return Matched;
    } else if hash(&change.after).is_some() && hash(&change.after) == hash(&change.before) {
        return NotMatched;
    }
    let Some(after) = entries(&change.path, change.after.as_ref()) else {
        return Unknown;
    };
    // An earlier version that cannot be parsed had no effect, so all that the file now holds is new.
    let before = entries(&change.path, change.before.as_ref()).unwrap_or_default();
    let is_known = (change.before.iter()).all(|it| it.content.is_some() || it.size == 0);
    // If the entries look the same, what changed may be behind a mask.
    let is_same = after == before;
    let is_masked = |entry: &str| memmem::find(entry.as_bytes(), Text::MASK).is_some();
    let is_new = |entry: &&String| !before.contains(*entry) || is_same && is_masked(entry);
    let verdicts = after.iter().filter(is_new).map(|entry| {
        let excepted = leaf.adds_except.iter().map(|it| it.test(entry.as_bytes()));
        Pattern::any(&leaf.adds, entry.as_bytes())
            .and_then(|| !excepted.max().unwrap_or(NotMatched))
    });
    let found = verdicts.max().unwrap_or(NotMatched);
    found.min(Unknown.max((is_known && !is_same).into()))
}

/// Each setting of a JSON or TOML file as `table.key=value`, or each line of any other file.
fn entries(path: &[u8], side: Option<&FileState>) -> Option<BTreeSet<String>> {
    let mut entries = BTreeSet::new();
    let Some(side) = side.filter(|it| it.size > 0) else {
        return Some(entries);
    };
    let content = side
        .content
        .as_ref()
        .filter(|_| side.file_type == FileType::File)?;
    let text = String::from_utf8_lossy(content);
    let text = text.trim_start_matches('\u{feff}');
    let document = match path.rsplit(|&byte| byte == b'.').next() {
        Some(b"json" | b"code-workspace") => serde_json_lenient::from_str(text).ok()?,
        Some(b"toml") => toml::from_str(text).ok()?,
        _ => return Some(text.split(['\n', '\r']).map(Into::into).collect()),
    };
    flatten("", &document, &mut entries);
    Some(entries)
}

fn flatten(key: &str, value: &Value, entries: &mut BTreeSet<String>) {
    let dot = if key.is_empty() { "" } else { "." };
    match value {
        Value::Object(table) => {
            (table.iter()).for_each(|(name, it)| flatten(&format!("{key}{dot}{name}"), it, entries))
        }
        Value::Array(list) => list.iter().for_each(|it| flatten(key, it, entries)),
        Value::String(text) => _ = entries.insert(format!("{key}={text}")),
        other => _ = entries.insert(format!("{key}={other}")),
    }
}
