//! Finds an agent CLI's own files, and makes those that are missing: only what exists can be live.

use std::fs::{DirBuilder, OpenOptions};
use std::io::{self, Write as _};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use deed_agents::State;

use crate::gateway::given;
use crate::{Options, SetupError, Stage, StagedFile};

const ROLE: &str = "the agent's state";

/// Where the state is for one run.
pub(super) struct StateFolder {
    /// Where the folder is if nothing moves it.
    pub(super) usual: PathBuf,
    /// Canonical, as the files are.
    pub(super) folder: PathBuf,
    files: Vec<PathBuf>,
    pub(super) thrown_away: Vec<PathBuf>,
    /// Whether the variable is set.
    pub(super) moved: bool,
}

/// Gives a stage a new state, which is thrown away with it.
pub(super) fn stage(state: &State, home: &Path, stage: &mut Stage) -> StateFolder {
    let folder = home.join(&state.folder);
    let files = state.files.iter();
    let files =
        files.map(|(name, content)| StagedFile::file(home.join(name), content.as_str(), 0o600));
    // First, so that the stage's own files replace these.
    stage
        .files
        .splice(..0, files.chain([StagedFile::folder(&folder, 0o700)]));
    StateFolder {
        usual: folder.clone(),
        folder,
        files: Vec::new(),
        thrown_away: Vec::new(),
        moved: false,
    }
}

/// Call it with the caller's rights.
pub(super) fn make(state: &State, options: &Options) -> Result<StateFolder, SetupError> {
    let home = &options.caller.home;
    let usual = home.join(&state.folder);
    let moved = given(options, &state.variable).map(Path::new);
    let folder = moved.unwrap_or(&usual);
    let folder = make_folder(folder, home).map_err(SetupError::path(folder, ROLE))?;
    let files = state.files.iter().filter(|_| moved.is_none());
    let files = files.map(|(name, content)| {
        let path = home.join(name);
        make_file(&path, content).map_err(SetupError::path(&path, ROLE))
    });
    let thrown_away = state.thrown_away.iter().map(|name| {
        let path = folder.join(name);
        make_folder(&path, home).map_err(SetupError::path(&path, ROLE))
    });
    Ok(StateFolder {
        thrown_away: thrown_away.collect::<Result<_, _>>()?,
        usual,
        folder,
        files: files.collect::<Result<_, _>>()?,
        moved: moved.is_some(),
    })
}

impl StateFolder {
    pub(super) fn live(&self) -> impl Iterator<Item = PathBuf> {
        self.files.iter().chain([&self.folder]).cloned()
    }
}

fn make_folder(path: &Path, home: &Path) -> io::Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    match path.canonicalize()? {
        real if home.starts_with(&real) => Err(io::Error::other(
            "it holds your whole home folder, where every change would be real; give the agent a folder of its own",
        )),
        real => Ok(real),
    }
}

fn make_file(path: &Path, content: &str) -> io::Result<PathBuf> {
    let mut new = OpenOptions::new();
    match new.write(true).create_new(true).mode(0o600).open(path) {
        Ok(mut file) => file.write_all(content.as_bytes())?,
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
        Err(error) => return Err(error),
    }
    match path.canonicalize()? {
        real if real.is_file() => Ok(real),
        _ => Err(io::Error::other("it is not a file; move it away")),
    }
}
