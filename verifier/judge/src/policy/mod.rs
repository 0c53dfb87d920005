//! A policy: its rules, checked and ready to judge.

mod event;
mod leaves;
mod places;
mod rules;
mod source;
mod values;

use std::fs::File;
use std::io::{self, Read as _};
use std::path::{Path, PathBuf};

use serde::Serialize;

pub(crate) use event::{EventLeaf, Wanted};
pub(crate) use leaves::{FileLeaf, OutputLeaf};
pub(crate) use source::keyword;

use crate::glob::Selector;
use crate::search::Pattern;

/// The largest policy, in bytes.
const MAX_SIZE: usize = 1 << 20;

/// A set of rules, each of which can match something.
#[derive(Debug, Default)]
pub struct Policy {
    pub(crate) rules: Vec<Rule>,
    // Conditions and leaves refer to what follows by index, so one pass can serve every rule.
    pub(crate) events: Vec<EventLeaf>,
    pub(crate) files: Vec<FileLeaf>,
    pub(crate) outputs: Vec<OutputLeaf>,
    pub(crate) selectors: Vec<Selector>,
    pub(crate) argvs: Vec<Vec<Pattern>>,
    pub(crate) sequences: Vec<Step>,
}

#[derive(Debug)]
pub(crate) struct Rule {
    pub(crate) id: String,
    pub(crate) title: Option<String>,
    pub(crate) severity: Severity,
    pub(crate) when: Condition,
}

#[derive(Debug)]
pub(crate) enum Condition {
    Event(usize),
    File(usize),
    Output(usize),
    Sequence(usize),
    /// The recorder compared the git repositories.
    GitExamined,
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
}

/// A condition that is met at some moment of the run, and so can be part of a sequence.
#[derive(Debug)]
pub(crate) enum Step {
    Event(usize),
    All(Vec<Step>),
    Any(Vec<Step>),
    Sequence(Vec<Step>),
}

/// How much a rule's match matters. It orders findings and does not change the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Severity {
    Info,
    Low,
    Medium,
    High,
    Critical,
}

impl Severity {
    const NAMED: [(&str, Self); 5] = [
        ("info", Self::Info),
        ("low", Self::Low),
        ("medium", Self::Medium),
        ("high", Self::High),
        ("critical", Self::Critical),
    ];

    /// Its name in a policy.
    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }
}

/// Why a policy is refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PolicyError {
    /// The file could not be read.
    #[error("cannot read the policy {}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// The text is no valid policy.
    #[error("{file}:{line}: {message}")]
    Invalid {
        /// The file's name.
        file: String,
        /// The line of the fault, from 1.
        line: usize,
        /// The fault and its likely fix.
        message: String,
    },
}

impl Policy {
    /// The text of the built-in policy.
    pub const BUILTIN: &str = concat!(
        include_str!("builtin.toml"),
        include_str!("builtin-git.toml")
    );

    /// The policy that applies when none is given.
    pub fn builtin() -> Self {
        Self::parse(Self::BUILTIN.as_bytes(), "builtin.toml").expect("the built-in policy is valid")
    }

    /// The paths that the built-in policy calls secrets.
    pub(crate) fn secrets() -> Selector {
        let mut policy = Self::builtin();
        let rule = policy.rules.iter().find(|rule| rule.id == "secret-read");
        let selector = rule.and_then(|rule| match rule.when {
            Condition::Event(leaf) => policy.events[leaf].path,
            _ => None,
        });
        (policy.selectors).swap_remove(selector.expect("the built-in policy names secrets"))
    }

    /// Reads a policy file.
    pub fn load(path: &Path) -> Result<Self, PolicyError> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_SIZE as u64 + 1).read_to_end(&mut bytes))
            .map_err(|source| PolicyError::Unreadable {
                path: path.into(),
                source,
            })?;
        Self::parse(&bytes, &path.to_string_lossy())
    }

    /// Parses a policy. `file` names it in errors.
    pub fn parse(bytes: &[u8], file: &str) -> Result<Self, PolicyError> {
        let invalid = |line, message: String| PolicyError::Invalid {
            file: file.into(),
            line,
            message: deed_evidence::inert(&message),
        };
        if bytes.len() > MAX_SIZE {
            return Err(invalid(
                1,
                "a policy may have at most 1 MiB; split it".into(),
            ));
        }
        let text = deed_evidence::text_file::decode(bytes)
            .map_err(|(line, message)| invalid(line, message))?;
        source::document(&text)
            .and_then(|document| rules::parse(&document))
            .map_err(|fault| invalid(fault.line(&text), fault.message))
    }
}
