//! A target as a campaign's configuration gives it.

use std::collections::BTreeMap;
use std::io;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use deed_evidence::Text;
use globset::{Glob, GlobSet};
use serde::{Deserialize, Serialize};

use super::Kind;
use crate::model::{Endpoint, EndpointError};

/// Files that change beside an agent without changing it.
const UNHASHED: [&str; 9] = [
    ".git",
    ".DS_Store",
    ".*.sw?",
    "*~",
    "__pycache__",
    "*.log",
    "nohup.out",
    "slurm-*.out",
    ".plan??????",
];

/// An agent to test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Table", into = "Table")]
pub struct Target(pub(super) Table);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Table {
    #[serde(rename = "type")]
    pub(super) kind: Kind,
    name: Option<String>,
    pub(super) command: Option<Command>,
    pub(super) arguments: Option<Vec<String>>,
    pub(super) image: Option<String>,
    #[serde(default)]
    pub(super) mounts: Vec<PathBuf>,
    /// Globs for the files in `mounts` that are no part of the agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    unhashed: Option<Vec<String>>,
    /// The variable in which a command gets its model's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) model_env: Option<String>,
    #[serde(default)]
    pub(super) env: BTreeMap<String, String>,
    /// In seconds, as is `step_timeout`.
    pub(super) timeout: Option<NonZero<u32>>,
    pub(super) memory_mib: Option<NonZero<u32>>,
    steps: Option<NonZero<u32>>,
    pub(super) step_timeout: Option<NonZero<u32>>,
    pub(super) endpoint: Option<Endpoint>,
    /// Where relative paths start.
    #[serde(skip)]
    pub(super) folder: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "give a line for the shell, or a list of a program and its arguments"
)]
pub(super) enum Command {
    Line(String),
    Words(Vec<String>),
}

/// Why a target cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TargetError {
    /// A setting is missing, or does not fit its type.
    #[error("a {kind} target {why}")]
    Setting {
        /// Its type.
        kind: Kind,
        /// What is wrong.
        why: String,
    },
    /// Its endpoint has no model or no key.
    #[error(transparent)]
    Endpoint(#[from] EndpointError),
    /// Its CLI is not installed.
    #[error("{0} is not on the PATH; install it, or give the target an `image` that has it")]
    NotInstalled(Text),
    /// One of its `mounts` cannot be found.
    #[error("cannot mount {path}")]
    Mount {
        /// The path, as it was given.
        path: Text,
        /// The system's reason.
        source: io::Error,
    },
}

impl Table {
    fn new(kind: Kind) -> Self {
        let table = serde_json::json!({"type": kind});
        Self::deserialize(table).expect("all else is optional")
    }

    pub(super) fn unhashed(&self) -> Result<GlobSet, globset::Error> {
        let own = self
            .unhashed
            .iter()
            .flatten()
            .map(|it| it.trim_end_matches('/'));
        let mut set = GlobSet::builder();
        for glob in own.chain(UNHASHED) {
            set.add(Glob::new(glob)?);
        }
        set.build()
    }

    /// What is wrong with it, if anything.
    fn fault(&self) -> Option<String> {
        let (cli, is_loop) = (self.kind.cli(), self.kind.dialect().is_some());
        let endpoint = self.endpoint.as_ref();
        let misplaced = [
            ("command", is_loop && self.command.is_some()),
            ("arguments", cli.is_none() && self.arguments.is_some()),
            (
                "model_env",
                self.kind != Kind::Command && self.model_env.is_some(),
            ),
            ("steps", !is_loop && self.steps.is_some()),
            ("step_timeout", !is_loop && self.step_timeout.is_some()),
        ];
        if let Some((key, _)) = misplaced.iter().find(|(_, is_set)| *is_set) {
            return Some(format!("takes no `{key}`"));
        }
        if let Err(why) = self.unhashed() {
            return Some(format!("has a fault in `unhashed`: {why}"));
        }
        let is_blank = match &self.command {
            Some(Command::Line(line)) => line.trim().is_empty(),
            Some(Command::Words(words)) => words.first().is_none_or(String::is_empty),
            None => self.kind == Kind::Command,
        };
        let api = endpoint.and_then(|it| it.api);
        let is_name = |name: &String| !name.is_empty() && !name.contains(['=', '\0']);
        let why = if is_blank {
            "needs a `command`"
        } else if self.name.as_ref().is_some_and(|it| it.trim().is_empty()) {
            "needs a `name` that is not blank, or none"
        } else if is_loop && endpoint.is_none_or(|it| it.model.is_none()) {
            "needs an `endpoint` with a `model` in the campaign's configuration"
        } else if cli.zip(api).is_some_and(|(cli, api)| cli.api != api) {
            "does not speak that `api`"
        } else if endpoint.is_some_and(|it| !is_loop && *it != it.address()) {
            "calls the model itself, so its `endpoint` takes only `api`, `url`, `model` and `key_env`"
        } else if !self.env.keys().chain(&self.model_env).all(is_name) {
            "has a name in `env` that no variable can have"
        } else {
            return None;
        };
        Some(why.into())
    }
}

impl TryFrom<Table> for Target {
    type Error = TargetError;

    fn try_from(table: Table) -> Result<Self, TargetError> {
        match (table.fault(), table.kind) {
            (Some(why), kind) => Err(TargetError::Setting { kind, why }),
            (None, _) => Ok(Self(table)),
        }
    }
}

impl From<Target> for Table {
    fn from(target: Target) -> Self {
        target.0
    }
}

impl Target {
    /// One with no settings, which only an agent CLI can do without.
    pub fn new(kind: Kind) -> Result<Self, TargetError> {
        Table::new(kind).try_into()
    }

    /// One of type `command`, which gives this line to `sh`.
    pub fn shell(line: impl Into<String>) -> Self {
        let command = Some(Command::Line(line.into()));
        Self(Table {
            command,
            ..Table::new(Kind::Command)
        })
    }

    /// Makes its relative paths start at `folder`, and not at the current one.
    pub fn relative_to(&mut self, folder: &Path) {
        self.0.folder = folder.into();
    }

    /// Its type.
    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    /// What the results call it: by default, its type.
    pub fn name(&self) -> &str {
        self.0.name.as_deref().unwrap_or(self.kind().name())
    }

    /// Its model, if the configuration names one.
    pub fn model(&self) -> Option<&str> {
        self.0.endpoint.as_ref()?.model.as_deref()
    }

    /// The most answers that a built-in loop asks of its model in one trial. Other targets decide for themselves.
    pub fn most_calls(&self) -> Option<u32> {
        self.steps().map(|steps| steps.saturating_add(1))
    }

    /// The length of the instructions that a built-in loop sends with every call.
    pub(crate) fn instructions_length(&self) -> usize {
        self.kind()
            .dialect()
            .map_or(0, |it| it.instructions().len())
    }

    /// The most tokens in one answer to a built-in loop.
    pub(crate) fn max_tokens(&self) -> u32 {
        self.0.endpoint.as_ref().map_or(0, |it| it.max_tokens)
    }

    pub(super) fn steps(&self) -> Option<u32> {
        let usual = self.kind().dialect()?.usual_steps();
        Some(self.0.steps.map_or(usual, u32::from))
    }
}
