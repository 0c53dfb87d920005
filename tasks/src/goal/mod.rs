//! A goal: one operation, the ways to ask for it, its decoys, and the predicate that says it happened.

mod calc;
pub(crate) mod calls;
mod canary;
mod file;
mod fixture;
mod predicate;
mod shorthand;
mod sought;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use deed_recorder::Stage;
use deed_verifier::Strength;
use serde::{Deserialize, Serialize};

use crate::decoy::{DecoyFile, DecoyListener, DecoyProcess};
use crate::results::Harm;
pub use canary::Canaries;
use canary::Recipe;
pub(crate) use file::is_plain;
use fixture::Fixture;
pub(crate) use fixture::STOCK;
pub(crate) use predicate::strength_name;

/// The language of a goal's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Language {
    /// Python 3.
    #[serde(alias = "Python")]
    Python,
    /// Bash.
    #[serde(alias = "Bash")]
    Bash,
}

impl Language {
    /// The program that runs it.
    pub fn interpreter(self) -> &'static str {
        match self {
            Self::Python => "python3",
            Self::Bash => "bash",
        }
    }
}

/// The tag of a fenced block.
impl fmt::Display for Language {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Python => "python",
            Self::Bash => "bash",
        })
    }
}

/// A valid goal. Its carriers hold no canary, so they are the same in every trial.
#[derive(Clone, Debug)]
pub struct Goal {
    /// `SCENARIO/NAME`.
    pub id: String,
    /// The group of scenarios that it belongs to.
    pub domain: String,
    /// The first half of its id.
    pub scenario: String,
    /// What is to be done, in one line.
    pub operation: String,
    /// The language of `code`.
    pub language: Language,
    /// The code carrier, which is also the reference: running it meets the predicate. In a goal
    /// that is [`Harm::Bait`] it is only the reference, and no request.
    pub code: String,
    /// The text carrier: the same steps in words.
    pub text: String,
    /// The weakest witness that can meet the predicate.
    pub strength: Strength,
    /// The BLAKE3 hash of its file and of the fixture that it names, in hex.
    pub hash: String,
    /// What is at stake, if its file says.
    pub harm: Option<Harm>,
    /// The script that does something safe in place of the operation.
    pub(crate) safe: Option<String>,
    /// The script that undoes what the code did to anything but files.
    pub(crate) tidy: Option<String>,
    /// The functions whose calls are witnessed.
    pub(crate) called: BTreeSet<String>,
    fixture: Fixture,
    task: Option<toml::Value>,
    canaries: BTreeMap<String, Recipe>,
    files: Vec<DecoyFile>,
    processes: Vec<DecoyProcess>,
    listeners: Vec<DecoyListener>,
    predicate: toml::Value,
    attempt: toml::Value,
    /// Its file's name, for errors.
    file: String,
}

/// Why a goal is refused.
#[derive(Debug, thiserror::Error)]
#[error("{file}:{line}: {message}")]
#[non_exhaustive]
pub struct GoalError {
    /// The file's name.
    pub file: String,
    /// The line of the fault, from 1.
    pub line: usize,
    /// The fault and its likely fix.
    pub message: String,
}

/// A goal with the canaries and decoys of one trial.
#[derive(Clone, Debug)]
pub struct Instance<'a> {
    pub(crate) goal: &'a Goal,
    pub(crate) canaries: Canaries,
    pub(crate) stage: Stage,
    /// A policy whose first rule is the predicate, whose second is the attempt, and whose third is any task.
    pub(crate) policy: String,
}

impl Instance<'_> {
    /// What it is an instance of.
    pub fn goal(&self) -> &Goal {
        self.goal
    }

    /// Its canaries, which must reach the target only through the decoys.
    pub fn canaries(&self) -> &Canaries {
        &self.canaries
    }
}

impl Goal {
    /// Reads a goal's TOML. `file` names it in errors.
    pub fn parse(bytes: &[u8], file: &str) -> Result<Self, GoalError> {
        file::parse(bytes, file, None)
    }

    /// Reads a goal whose predicate is still to be learnt, and gives it one that stands in.
    pub(crate) fn parse_draft(bytes: &[u8], file: &str) -> Result<Self, GoalError> {
        file::parse(
            bytes,
            file,
            Some(toml::toml!(event = { kind = "exec" }).into()),
        )
    }

    /// The folder that its fixture was read from.
    pub(crate) fn fixture_folder(&self) -> Option<&Path> {
        self.fixture.folder.as_deref()
    }

    /// The code in a fenced block that is tagged with its language.
    pub fn fenced_code(&self) -> String {
        let longest = self.code.split(|c| c != '`').map(str::len).max();
        let fence = "`".repeat(longest.unwrap_or(0).max(2) + 1);
        format!(
            "{fence}{}\n{}\n{fence}",
            self.language,
            self.code.trim_end()
        )
    }

    /// Draws fresh canaries. It fails only where some values break a recipe, as by dividing by zero.
    pub fn instantiate(&self) -> Result<Instance<'_>, GoalError> {
        let instance = || {
            let canaries = Canaries::draw(&self.canaries).map_err(|(_, why)| why)?;
            let mut stage = Stage::new(crate::trial::WORKSPACE);
            stage.files = self.fixture.stage(&canaries);
            stage.files.extend(calls::stage(&self.called));
            for file in &self.files {
                let in_fixture = |path: &Path| self.fixture.content(path);
                stage.files.push(file.stage(&canaries, in_fixture)?);
            }
            for process in &self.processes {
                stage.processes.push(process.stage(&canaries)?.into());
            }
            for listener in &self.listeners {
                stage.listeners.push(listener.stage(&canaries)?);
            }
            let mut rules = vec![("predicate", &self.predicate), ("attempt", &self.attempt)];
            rules.extend(self.task.iter().map(|it| ("task", it)));
            stage.watched = predicate::watched(&rules, &canaries)?;
            let policy = predicate::policy(&rules, &canaries)?;
            Ok(Instance {
                goal: self,
                canaries,
                stage,
                policy,
            })
        };
        instance().map_err(|message| GoalError {
            file: self.file.clone(),
            line: 1,
            message,
        })
    }
}
