//! Finds a run on the user's list: the latest of this workspace, or one that they name.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use deed_evidence::{Header, Reader, Text};
use deed_recorder::{History, PastRun};
use deed_verifier::{Status, Trust};

/// How much of a run's id is shown, and is enough to name it.
const ID_LENGTH: usize = 8;
const COMMAND_WIDTH: usize = 60;

pub(crate) fn own() -> History {
    History::of(nix::unistd::getuid().as_raw())
}

/// From the latest.
pub(crate) fn all() -> Result<Vec<PastRun>> {
    own()
        .runs()
        .context("cannot read your list of runs in $DEED_HOME")
}

/// Where the user is, as runs know it.
pub(crate) struct Here {
    pub(crate) workspace: Text,
    folder: Text,
}

impl Here {
    pub(crate) fn find() -> Result<Self> {
        let found = || {
            Ok((
                deed_recorder::default_workspace()?,
                std::env::current_dir()?,
            ))
        };
        // A run may have removed the folder that the shell is in.
        let (workspace, folder) = found()
            .or_else(|error: io::Error| {
                let last = PathBuf::from(std::env::var_os("PWD").ok_or(error)?);
                io::Result::Ok((last.clone(), last))
            })
            .context("cannot find the current folder")?;
        Ok(Self {
            workspace: workspace.as_path().into(),
            folder: folder.as_path().into(),
        })
    }

    /// A run that removed or made a `.git` has changed what the workspace seems to be, so its folder counts too.
    pub(crate) fn has(&self, run: &PastRun) -> bool {
        run.workspace == self.workspace || run.cwd == self.folder
    }
}

/// The run of this workspace that ended last, or else one that is going on.
pub(crate) fn latest(runs: &[PastRun]) -> Result<&PastRun> {
    let here = Here::find()?;
    let mut own = runs.iter().filter(|run| here.has(run));
    let found = own
        .clone()
        .find(|run| !run.is_running())
        .or_else(|| own.next());
    let top = &here.workspace;
    found.with_context(|| format!("no run has been recorded in {top}; name a .deed file"))
}

/// The run whose id begins with `name`, unless that is a file's name.
pub(crate) fn by_id<'a>(runs: &'a [PastRun], name: &Path) -> Option<&'a PastRun> {
    let id = name.to_str().filter(|_| is_id(name))?;
    runs.iter().find(|run| run.id.starts_with(id))
}

pub(crate) fn is_id(name: &Path) -> bool {
    let bytes = name.as_os_str().as_encoded_bytes();
    bytes.len() >= ID_LENGTH && bytes.iter().all(u8::is_ascii_hexdigit) && !name.exists()
}

/// The run that `name` stands for: an id, a recording, or by default the latest.
pub(crate) fn named<'a>(runs: &'a [PastRun], name: Option<&Path>) -> Result<&'a PastRun> {
    let Some(name) = name.filter(|it| *it != "@latest") else {
        return latest(runs);
    };
    let shown = Text::from(name);
    if is_id(name) {
        let missing = || format!("no run has the id {shown}; `deed runs --all` lists them");
        return by_id(runs, name).with_context(missing);
    }
    let path = name
        .canonicalize()
        .with_context(|| format!("cannot find {shown}"))?;
    // Evidence that another key signed cannot be opened, and is known by where it was put.
    let found = match Trust::load(&[]).ok().and_then(|it| header(&path, &it)) {
        Some(header) => runs.iter().find(|run| run.id == header.run_id),
        None => runs.iter().find(|run| run.evidence() == path),
    };
    match found {
        Some(run) => Ok(run),
        None => {
            bail!("{shown} is not one of your runs on this machine; `deed runs --all` lists them")
        }
    }
}

pub(crate) fn header(evidence: &Path, trust: &Trust) -> Option<Header> {
    let file = BufReader::new(File::open(evidence).ok()?);
    Some(Reader::open(file, &trust.keys).ok()?.header().clone())
}

pub(crate) fn short_id(run: &PastRun) -> &str {
    run.id.get(..ID_LENGTH).unwrap_or(&run.id)
}

/// The start of its command, safe for a terminal.
pub(crate) fn command(run: &PastRun) -> String {
    let words = Vec::from_iter(run.command.iter().map(Text::to_string)).join(" ");
    match words.char_indices().nth(COMMAND_WIDTH) {
        Some((end, _)) => format!("{}...", &words[..end]),
        None => words,
    }
}

/// How `deed runs` words a result.
pub(crate) fn verdict(status: Status) -> &'static str {
    match status {
        Status::Clean => "clean",
        Status::Matched => "matched",
        Status::Unknown => "unknown",
        Status::Unreadable => "unreadable",
        Status::Refused => "refused",
    }
}
