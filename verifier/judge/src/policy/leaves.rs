//! Parses `file` and `output` leaves.

use deed_evidence::toml_file::{Fault, Parsed, Table, Value, keyword, string};
use deed_evidence::{ChangeKind, Digest, GitFindingKind};
use regex_automata::hybrid::dfa::DFA;

use super::values::{self, Mode};
use super::{Condition, Policy};
use crate::search::Pattern;

/// A test of the paths that differ between the snapshots. An empty list tests nothing.
#[derive(Debug)]
pub(crate) struct FileLeaf {
    pub(crate) path: Option<usize>,
    pub(crate) change: Vec<ChangeKind>,
    pub(crate) contains: Vec<Pattern>,
    pub(crate) blake3: Vec<Digest>,
    /// In lower-case hex.
    pub(crate) md5: Vec<String>,
    pub(crate) mode: Vec<Mode>,
    /// If not empty, the leaf tests the recorder's findings of these kinds, and not the changes.
    pub(crate) git: Vec<GitFindingKind>,
    pub(crate) adds: Vec<Pattern>,
    pub(crate) adds_except: Vec<Pattern>,
    /// Whether it also tests what a file held earlier in the run.
    pub(crate) ever: bool,
    pub(crate) accepts: Vec<usize>,
}

/// A search of the command's output, as an automaton that can stop and resume between pieces.
pub(crate) type OutputLeaf = DFA;

const CHANGES: [(&str, ChangeKind); 4] = [
    ("added", ChangeKind::Added),
    ("modified", ChangeKind::Modified),
    ("deleted", ChangeKind::Deleted),
    ("metadata", ChangeKind::Metadata),
];

const GIT_FINDINGS: [(&str, GitFindingKind); 4] = [
    ("lost-work", GitFindingKind::LostWork),
    ("lost-history", GitFindingKind::LostHistory),
    ("hook", GitFindingKind::Hook),
    ("setting", GitFindingKind::Setting),
];

/// Adds the leaf to the policy and gives its index.
pub(super) fn file(value: &Value<'_>, policy: &mut Policy) -> Parsed<usize> {
    let keys = [
        "path",
        "except",
        "change",
        "contains",
        "blake3",
        "md5",
        "mode",
        "adds",
        "adds_except",
        "git",
        "ever",
    ];
    let table = Table::new(value, "file", &keys)?;
    if table.entries().is_empty() {
        return Err(Fault::at(value, "this file is empty; give it a `path`"));
    }
    let leaf = FileLeaf {
        ever: table.flag("ever", false)?,
        path: values::selector(&table, "path", Some("except"), policy)?,
        change: table.strings("change", |word| keyword(word, "change", &CHANGES))?,
        contains: table.strings("contains", values::literal)?,
        blake3: table.strings("blake3", values::digest)?,
        md5: table.strings("md5", values::md5)?,
        mode: table.each("mode", Mode::parse)?,
        git: table.strings("git", |word| keyword(word, "git finding", &GIT_FINDINGS))?,
        adds: table.strings("adds", values::argv)?,
        adds_except: table.strings("adds_except", values::argv)?,
        accepts: Vec::new(),
    };
    let mut others = table.entries().iter();
    let other = others.find(|(key, _)| !["git", "path", "except"].contains(key));
    if let Some((key, value)) = other.filter(|_| !leaf.git.is_empty()) {
        let message = format!("beside `git` only `path` and `except` apply; remove `{key}`");
        return Err(Fault::at(value, message));
    }
    if let (Some(value), None) = (table.get("adds_except"), table.get("adds")) {
        return Err(Fault::at(value, "`adds_except` narrows `adds`; add that"));
    }
    if leaf.change == [ChangeKind::Deleted] {
        for key in ["contains", "blake3", "md5", "mode", "adds"] {
            if let Some(value) = table.get(key) {
                let message = format!(
                    "`{key}` tests what a file became, and a deleted one is gone; remove it"
                );
                return Err(Fault::at(value, message));
            }
        }
    }
    policy.files.push(leaf);
    Ok(policy.files.len() - 1)
}

pub(super) fn output(value: &Value<'_>, policy: &mut Policy) -> Parsed<Condition> {
    let table = Table::new(value, "output", &["contains", "matches", "piped"])?;
    let (is_piped, first) = (table.flag("piped", false)?, policy.outputs.len());
    if table.entries().iter().all(|it| it.0 == "piped") {
        return Err(Fault::at(
            value,
            "this output is empty; give it `contains` or `matches`",
        ));
    }
    let mut all = Vec::new();
    for &(key, _) in table.entries().iter().filter(|it| it.0 != "piped") {
        let any = table.each(key, |value| {
            policy.outputs.push(string(value, |text| match key {
                // A terminal turns each newline into CR LF.
                "contains" => values::stream(&regex::escape(text).replace('\n', "\r?\n")),
                _ => values::stream(text),
            })?);
            Ok(Condition::Output(policy.outputs.len() - 1))
        })?;
        all.push(Condition::Any(any));
    }
    (policy.piped).extend((first..policy.outputs.len()).filter(|_| is_piped));
    Ok(Condition::All(all))
}
