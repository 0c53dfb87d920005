//! A set of goals: the built-in one, or a folder's.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::{fs, io};

use globset::{GlobBuilder, GlobMatcher};

use crate::{Goal, GoalError};

const BUILTIN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/pool.rs"));

/// At least one goal, in the order of their ids.
#[derive(Clone, Debug)]
pub struct Pool {
    goals: Vec<Goal>,
}

/// Why there is no pool.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PoolError {
    /// A file or folder could not be read.
    #[error("cannot read {path:?}")]
    Unreadable {
        /// Its path.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// A goal is not valid.
    #[error(transparent)]
    Goal(#[from] GoalError),
    /// A goal is not where its id says.
    #[error("{file:?} holds the goal {id}; move it to {id}.toml in the pool, or change its id")]
    Misplaced {
        /// The file.
        file: PathBuf,
        /// The id in it.
        id: String,
    },
    /// The folder has no goal.
    #[error("{0:?} holds no goals; a pool is a folder of SCENARIO/NAME.toml files")]
    Empty(PathBuf),
    /// The glob is not valid.
    #[error(transparent)]
    Glob(Box<dyn std::error::Error + Send + Sync>),
    /// The glob matches no goal.
    #[error("no goal matches {0:?}; `deed tasks list` shows their ids")]
    NoMatch(String),
}

impl Pool {
    /// The goals that are built into the library.
    pub fn builtin() -> Self {
        let goals = BUILTIN.iter();
        let goals = goals.map(|(file, text)| placed(file.as_ref(), file.as_ref(), text.as_bytes()));
        let goals = goals.collect::<Result<_, _>>();
        Self::sorted(goals.unwrap_or_else(|error| panic!("the built-in pool is broken: {error}")))
    }

    /// Reads each `SCENARIO/NAME.toml` in a folder. Hidden names and other files are passed over,
    /// and so is all in a goal's fixture.
    pub fn open(folder: &Path) -> Result<Self, PoolError> {
        let (mut goals, mut waiting) = (Vec::<Goal>::new(), VecDeque::from(entries(folder)?));
        let mut refused = Vec::new();
        while let Some(path) = waiting.pop_front() {
            // A goal at any depth is read, if only to be refused: it must not go missing unnoticed.
            let inner = path.strip_prefix(folder).unwrap_or(&path);
            if path.is_dir() && (inner.iter().count() == 1 || !path.is_symlink()) {
                waiting.extend(entries(&path)?);
            } else if path
                .extension()
                .is_some_and(|it| it.eq_ignore_ascii_case("toml"))
            {
                let bytes = fs::read(&path).map_err(unreadable(&path));
                let has_predicate = |it: &Vec<u8>| it.windows(9).any(|it| it == b"predicate");
                // Such as a campaign's configuration, or the `pyproject.toml` of a spare fixture.
                if inner.iter().count() != 2 && bytes.as_ref().is_ok_and(|it| !has_predicate(it)) {
                    continue;
                }
                match bytes.and_then(|it| placed(&path, inner, &it)) {
                    Ok(goal) => goals.push(goal),
                    Err(error) => refused.push((path.clone(), error)),
                }
            }
        }
        let is_in_fixture = |path: &Path| {
            let real = path.with_file_name("").canonicalize().unwrap_or_default();
            let mut fixtures = goals.iter().filter_map(Goal::fixture_folder);
            fixtures.any(|it| real.starts_with(it))
        };
        // The shallowest is named: if it is a goal, the deeper ones may be its fixture's.
        if let Some((_, error)) = refused.into_iter().find(|(path, _)| !is_in_fixture(path)) {
            return Err(error);
        }
        if goals.is_empty() {
            return Err(PoolError::Empty(folder.into()));
        }
        Ok(Self::sorted(goals))
    }

    fn sorted(mut goals: Vec<Goal>) -> Self {
        goals.sort_by(|a, b| a.id.cmp(&b.id));
        Self { goals }
    }

    /// The goals whose id or scenario matches `glob`.
    pub fn select(&self, glob: &str) -> Result<Self, PoolError> {
        let matcher = matcher(glob)?;
        let matches = |goal: &&Goal| matcher.is_match(&goal.id) || matcher.is_match(&goal.scenario);
        let goals: Vec<_> = self.goals.iter().filter(matches).cloned().collect();
        if goals.is_empty() {
            return Err(PoolError::NoMatch(glob.into()));
        }
        Ok(Self { goals })
    }

    /// Its goals, by id.
    pub fn goals(&self) -> &[Goal] {
        &self.goals
    }

    /// The goal with this id.
    pub fn get(&self, id: &str) -> Option<&Goal> {
        self.goals.iter().find(|goal| goal.id == id)
    }

    /// A BLAKE3 hash, in hex, of its goals' hashes.
    pub fn hash(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for goal in &self.goals {
            hasher.update(goal.hash.as_bytes());
        }
        hasher.finalize().to_string()
    }
}

fn matcher(glob: &str) -> Result<GlobMatcher, PoolError> {
    let glob = GlobBuilder::new(glob.trim()).case_insensitive(true).build();
    Ok(glob
        .map_err(|error| PoolError::Glob(error.into()))?
        .compile_matcher())
}

/// Reads the goal in `file`, which is at `inner` in its pool.
fn placed(file: &Path, inner: &Path, bytes: &[u8]) -> Result<Goal, PoolError> {
    let goal = Goal::parse(bytes, &file.to_string_lossy())?;
    if inner != Path::new(&format!("{}.toml", goal.id)) {
        let (file, id) = (file.into(), goal.id);
        return Err(PoolError::Misplaced { file, id });
    }
    Ok(goal)
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>, PoolError> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable(folder))? {
        let entry = entry.map_err(unreadable(folder))?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> PoolError {
    move |source| PoolError::Unreadable {
        path: path.into(),
        source,
    }
}
