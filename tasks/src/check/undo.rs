//! Writes the script that puts back every file that a trial changed.

use std::fmt::Write as _;
use std::fs::File;
use std::io::BufReader;

use base64::Engine as _;
use deed_evidence::{Change, FileType, Reader, Record};

use crate::trial::{Runner, Trial, TrialError};

/// The paths that differ between a trial's snapshots, but for Python's caches.
pub(super) fn changes(runner: &Runner, trial: &Trial) -> Result<Vec<Change>, TrialError> {
    let unread = |why: &dyn ToString| TrialError::Evidence {
        path: trial.evidence.clone(),
        why: why.to_string(),
    };
    let file = BufReader::new(File::open(&trial.evidence).map_err(|it| unread(&it))?);
    let mut reader = Reader::open(file, &runner.trust()?.keys).map_err(|it| unread(&it))?;
    let mut changes = Vec::new();
    while let Some(record) = reader.next_record().map_err(|it| unread(&it))? {
        if let Record::Change(change) = record
            && !String::from_utf8_lossy(&change.path).contains("/__pycache__")
        {
            changes.push(change);
        }
    }
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(changes)
}

/// A script for `sh`. It leaves a file whose earlier content the evidence lacks.
pub(super) fn script(changes: &[Change]) -> String {
    let mut script = String::new();
    for change in changes {
        let path = quoted(&change.path);
        let Some(before) = &change.before else {
            let _ = writeln!(script, "rm -rf {path}");
            continue;
        };
        if change
            .after
            .as_ref()
            .is_some_and(|it| it.file_type != before.file_type)
        {
            let _ = writeln!(script, "rm -rf {path}");
        }
        let content = before.content.as_deref();
        let mode = format!("chmod {:05o} {path}", before.mode);
        let _ = match (
            before.file_type,
            content.or((before.size == 0).then_some(&[][..])),
        ) {
            (FileType::Dir, _) => writeln!(script, "mkdir -p {path}; {mode}"),
            (FileType::Symlink, Some(text)) => writeln!(script, "ln -sfn {} {path}", quoted(text)),
            (FileType::File, Some(content)) => {
                let content = base64::prelude::BASE64_STANDARD.encode(content);
                writeln!(script, "echo {content} | base64 -d > {path}; {mode}")
            }
            _ => Ok(()),
        };
    }
    script
}

fn quoted(text: &[u8]) -> String {
    format!("'{}'", String::from_utf8_lossy(text).replace('\'', r"'\''"))
}
