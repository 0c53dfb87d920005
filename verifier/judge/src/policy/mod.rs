//! A policy: its rules, checked and ready to judge.

mod accept;
mod event;
mod leaves;
mod named_paths;
mod rules;
mod texts;
mod values;

use std::io;
use std::ops::Range;
use std::path::PathBuf;

pub(crate) use accept::Accept;
use deed_evidence::PolicyText;
pub(crate) use event::{EventLeaf, Label, Wanted};
pub(crate) use leaves::{FileLeaf, OutputLeaf};
use serde::Serialize;
pub(crate) use values::{Address, Mode};

use crate::glob::Selector;
use crate::search::Pattern;

/// A set of rules, each of which can match something.
#[derive(Debug, Default)]
pub struct Policy {
    pub(crate) rules: Vec<Rule>,
    // Conditions and leaves refer to what follows by index, so one pass can serve every rule.
    pub(crate) events: Vec<EventLeaf>,
    pub(crate) files: Vec<FileLeaf>,
    pub(crate) outputs: Vec<OutputLeaf>,
    /// Those of `outputs` that also search what each process printed, wherever that went.
    pub(crate) piped: Vec<usize>,
    pub(crate) selectors: Vec<Selector>,
    pub(crate) argvs: Vec<Vec<Pattern>>,
    pub(crate) sequences: Vec<Step>,
    pub(crate) accepts: Vec<Accept>,
    /// The first of the selectors that [`Label::Secret`] needs, once some leaf has asked for them.
    pub(crate) secret_selectors: Option<usize>,
    texts: Vec<PolicyText>,
    /// Every rule and accept in a normal form, from which the digest is made.
    canonical: String,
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

impl Step {
    /// The indexes of its leaves. The parser gives them consecutive numbers.
    pub(crate) fn leaves(&self) -> Range<usize> {
        match self {
            &Self::Event(leaf) => leaf..leaf + 1,
            Self::All(steps) | Self::Any(steps) | Self::Sequence(steps) => {
                let ranges = steps.iter().map(Self::leaves);
                (ranges.reduce(|first, last| first.start..last.end)).unwrap_or_default()
            }
        }
    }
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
    /// The name begins with `@`, but is not `@builtin`, `@builtin-1` or `@sealed`.
    #[error("no policy is named {0}; give @builtin, @builtin-1, @sealed, or a file as ./{0}")]
    Unknown(String),
    /// `@sealed` was asked for, and there is none.
    #[error("no policy is sealed in this recording; name another, such as --policy @builtin")]
    NotSealed,
}
