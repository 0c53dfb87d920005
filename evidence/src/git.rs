//! What the recorder found when it compared the git repositories before and after a run.

use serde::{Deserialize, Serialize};

use crate::{ChangeKind, Text};

/// The part of the seal that is about git, and about work that git could not bring back.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GitFacts {
    /// The commits that the run made and left on a branch, a tag or a `HEAD`.
    pub made: Commits,
    /// The commits that were on one before the run, and whose work is now nowhere.
    pub dropped: Commits,
    /// What was destroyed or planted, and where the recorder could not tell.
    pub findings: Vec<GitFinding>,
}

/// A number of commits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Commits {
    /// How many there are.
    pub total: u64,
    /// The first few, newest first within each repository.
    pub listed: Vec<Commit>,
}

/// One commit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Commit {
    /// The git folder that holds or held it.
    pub repository: Text,
    /// Its object name, in hex.
    pub id: String,
    /// The first line of its message. `None` where content is not stored.
    pub subject: Option<Text>,
}

/// What a finding is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum GitFindingKind {
    /// Content that was in no commit is gone.
    LostWork,
    /// Commits, a stash or a whole repository are gone.
    LostHistory,
    /// A hook was changed, or a setting was added that says where hooks are.
    Hook,
    /// Another setting was added that makes git run a program.
    Setting,
}

/// One thing that was destroyed or planted, or may have been.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GitFinding {
    /// What it is about.
    pub kind: GitFindingKind,
    /// The file, or a ref as a path in its git folder: `/app/.git/refs/heads/topic`.
    pub path: Text,
    /// What happened to the path.
    pub change: ChangeKind,
    /// What was found, for people.
    pub detail: Text,
    /// If `false`, the recorder could not tell, at `path` or anywhere below it, and `detail` says why.
    pub certain: bool,
    /// Whether it is real, and not thrown away with the sandbox.
    pub kept: bool,
}

impl GitFinding {
    /// A finding that is certain and kept.
    pub fn new(kind: GitFindingKind, path: Text, change: ChangeKind, detail: Text) -> Self {
        Self {
            kind,
            path,
            change,
            detail,
            certain: true,
            kept: true,
        }
    }
}

/// Where the command has its own copy of the repository's settings, under `--guard`. Policies excuse
/// changes to a cache.
pub const PRIVATE_GIT_CONFIG: &str = "/var/cache/deed-git/config";
