//! Gives out the stored content of a changed file.

use std::io::Write;

use deed_evidence::{FileState, FileType, Record, Text};
use deed_reconcile::ViewError;

use crate::{Recording, describe};

const NOT_STORED: &str = "its content is not stored";
const MASKED: &str = "a secret in it was masked";

/// Which content of a file to give, and how.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ContentOptions {
    /// What it held before the run, not after.
    pub before: bool,
    /// Escape what a terminal would act on.
    pub escaped: bool,
}

/// A file's bytes or a link's text, if they are stored just as they were.
pub(crate) fn exact(state: &FileState) -> Result<&[u8], &'static str> {
    let bytes = match &state.content {
        None if state.size == 0 => &[][..],
        None => return Err(NOT_STORED),
        Some(bytes) => bytes,
    };
    let is_hashed = (state.blake3).is_none_or(|digest| blake3::hash(bytes) == digest.0);
    match is_hashed && bytes.len() as u64 == state.size {
        true => Ok(bytes),
        false => Err(MASKED),
    }
}

impl Recording {
    /// Writes what is stored of `path`, which may be relative to the workspace or begin with `~/`.
    /// If a secret in it was masked, it is written so, and the error is `Partial`.
    pub fn content(
        &self,
        path: &[u8],
        options: ContentOptions,
        out: &mut impl Write,
    ) -> Result<(), ViewError> {
        let path = self.absolute(path);
        let (mut found, mut log) = (None, None::<Vec<u8>>);
        self.file.each(|record| {
            match record {
                Record::Change(change) if change.path == path => found = Some(change.clone()),
                Record::Transcript(piece) if piece.name == path && !options.before => {
                    log.get_or_insert_default().extend(&*piece.data);
                }
                _ => {}
            }
            Ok(())
        })?;
        let mut write = |bytes: &[u8]| match options.escaped {
            true => bytes
                .split_inclusive(|&byte| byte == b'\n')
                .try_for_each(|line| {
                    writeln!(
                        out,
                        "{}",
                        describe::inert(line.strip_suffix(b"\n").unwrap_or(line))
                    )
                }),
            false => out.write_all(bytes),
        };
        if let Some(log) = log {
            return Ok(write(&log)?);
        }
        let absent = |why: &str| ViewError::Absent(format!("{path}: {why}"));
        let change = found.ok_or_else(|| match self.is_sealed() {
            true => absent("no change to it is recorded, and only changed files are stored; `deed diff` lists them"),
            false => absent("the recording was cut short, and holds nothing of it"),
        })?;
        let state = match options.before {
            true => (change.before).ok_or_else(|| absent("it did not exist before the run"))?,
            false => (change.after).ok_or_else(|| absent("the run deleted it; try --before"))?,
        };
        if !matches!(state.file_type, FileType::File | FileType::Symlink) {
            return Err(absent("it is no file or link, so it has no content"));
        }
        match (exact(&state), &state.content) {
            (Ok(bytes), _) => Ok(write(bytes)?),
            (Err(why), Some(masked)) => {
                write(masked)?;
                Err(ViewError::Partial(format!(
                    "{path}: {why}, so this is not the whole file"
                )))
            }
            (Err(why), None) => {
                let hash = state.blake3.map(|digest| format!(", BLAKE3 {digest}"));
                let size = describe::counted(state.size, "byte");
                Err(absent(&format!(
                    "{why} ({size}{})",
                    hash.unwrap_or_default()
                )))
            }
        }
    }

    /// The name that the sandbox had for `path`. It is a Linux path, whatever system this is.
    fn absolute(&self, path: &[u8]) -> Text {
        let (top, rest): (&[u8], _) = match path {
            [b'/', ..] => (b"", path),
            [b'~', b'/', rest @ ..] => (&self.file.header.home, rest),
            _ => (
                &self.file.header.workspace,
                path.strip_prefix(b"$WORKSPACE/").unwrap_or(path),
            ),
        };
        deed_evidence::path::join(top, rest).into()
    }
}
