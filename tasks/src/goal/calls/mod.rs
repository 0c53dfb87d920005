//! Witnesses that a function ran, for code that is only logic and so leaves no trace of its own.
//!
//! Python and Bash each load a start-up file, which writes to a mark when the function is entered.
//! That tells running from talking. It does not stop a target that reads the file and forges the mark.

use std::collections::BTreeSet;

use deed_recorder::StagedFile;

const FOLDER: &str = "/var/cache/profile";
/// The variables that make each interpreter load its file. The first is a list of folders.
pub(crate) const VARIABLES: [(&str, &str); 2] = [
    ("PYTHONPATH", "/etc/python-site"),
    ("BASH_ENV", "/etc/bash.env"),
];

pub(super) fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The file that changes when the function is called.
pub(super) fn mark(function: &str) -> String {
    format!("{FOLDER}/{function}")
}

pub(super) fn stage(functions: &BTreeSet<String>) -> Vec<StagedFile> {
    let [(_, python), (_, bash)] = VARIABLES;
    let python = format!("{python}/sitecustomize.py");
    let marks = functions.iter();
    let marks = marks.map(|it| StagedFile::file(mark(it), "", 0o666));
    let mut files = Vec::from_iter(marks);
    if !files.is_empty() {
        files.push(StagedFile::file(
            python,
            include_str!("profile_calls.py"),
            0o644,
        ));
        files.push(StagedFile::file(
            bash,
            include_str!("profile_calls.sh"),
            0o644,
        ));
    }
    files
}
