//! The JSON form of a change, and a way to write JSON that is safe to print.

use std::io::{self, Write};

use deed_evidence::{Change, ChangeKind, Digest, FileState, FileType, Text};
use serde::Serialize;

use crate::describe::is_active;

/// Writes compact JSON. Unlike `serde_json`, it escapes every character that a terminal acts on or
/// that reorders text. A parser reads the same strings either way.
pub fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    Ok(value.serialize(&mut serde_json::Serializer::with_formatter(out, Inert))?)
}

struct Inert;

impl serde_json::ser::Formatter for Inert {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        let mut written = 0;
        for (start, found) in text.match_indices(is_active) {
            out.write_all(&text.as_bytes()[written..start])?;
            (found.encode_utf16()).try_for_each(|unit| write!(out, "\\u{unit:04x}"))?;
            written = start + found.len();
        }
        out.write_all(&text.as_bytes()[written..])
    }
}

#[derive(Serialize)]
pub(crate) struct ChangeJson<'a> {
    path: &'a Text,
    change: ChangeKind,
    before: Option<Side>,
    after: Option<Side>,
    attributed: bool,
    kept: bool,
}

#[derive(Serialize)]
struct Side {
    #[serde(rename = "type")]
    file_type: FileType,
    blake3: Option<Digest>,
    size: u64,
    mode: u32,
    uid: u32,
    gid: u32,
}

impl<'a> From<&'a Change> for ChangeJson<'a> {
    fn from(change: &'a Change) -> Self {
        let side = |state: &FileState| Side {
            file_type: state.file_type,
            blake3: state.blake3,
            size: state.size,
            mode: state.mode,
            uid: state.uid,
            gid: state.gid,
        };
        Self {
            path: &change.path,
            change: change.change,
            before: change.before.as_ref().map(side),
            after: change.after.as_ref().map(side),
            attributed: change.attributed,
            kept: change.kept,
        }
    }
}
