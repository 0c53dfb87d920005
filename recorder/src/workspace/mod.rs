//! Decides where the command starts and which of its changes are real.

mod git;

use std::io;
use std::path::{Path, PathBuf};

use deed_evidence::Text;

use crate::{Options, SetupError};
use git::Elsewhere;

/// All paths are canonical.
pub(crate) struct Workspace {
    pub(crate) path: PathBuf,
    /// The current folder if the workspace or a live folder holds it, or else the workspace.
    pub(crate) cwd: PathBuf,
    pub(crate) live: Vec<PathBuf>,
    /// Shown copy-on-write, whatever the root.
    pub(crate) copied: Vec<PathBuf>,
}

/// The workspace of a run that this process would start here: the git top level, or else this folder.
pub fn default_workspace() -> io::Result<PathBuf> {
    let current = std::env::current_dir()?;
    let uid = rustix::process::getuid().as_raw();
    Ok(git::top_level(&current, uid).unwrap_or(&current).into())
}

impl Workspace {
    /// Looks with the caller's rights, so that nothing is shown that they could not reach.
    pub(crate) fn find(options: &Options) -> Result<Self, SetupError> {
        options.caller.act(|| match &options.stage {
            Some(stage) => stage.workspace(options),
            None => Self::find_as_caller(options),
        })?
    }

    fn find_as_caller(options: &Options) -> Result<Self, SetupError> {
        let here = Path::new(".");
        let (path, current) = match &options.workspace {
            Some(given) => (folder(given, "the workspace")?, here.canonicalize().ok()),
            None => {
                let current = folder(
                    &std::env::current_dir().unwrap_or(here.into()),
                    "the current folder",
                )?;
                let top = git::top_level(&current, options.caller.uid).unwrap_or(&current);
                (top.into(), Some(current))
            }
        };
        let mut live = options
            .live
            .iter()
            .map(|path| live_path(path))
            .collect::<Result<Vec<_>, _>>()?;
        if options.discard && live.contains(&path) {
            let why = "it is the workspace, whose changes --discard throws away; give only one of the two";
            return Err(refusal(&path, "a live path", why));
        }

        let mut own = vec![path.clone()];
        match git::history(&path) {
            Some(Elsewhere::Confirmed(history)) if !history.starts_with(&path) => own.push(history),
            Some(Elsewhere::Unconfirmed(history))
                if !options.discard
                    && !live.iter().chain(&own).any(|it| history.starts_with(it)) =>
            {
                log::warn!(
                    "the workspace's .git leads to {}, which does not name this workspace in return, so \
                     commits will be thrown away; if that is its repository, give it to --live",
                    Text::from(history.as_path())
                );
            }
            _ => {}
        }
        let mut copied = Vec::new();
        if options.discard {
            copied.extend(
                own.into_iter()
                    .filter(|it| it.parent().is_some() && !live.contains(it)),
            );
        } else {
            check_reach(&path, options)?;
            live.extend(own);
        }
        live.sort();
        live.dedup();
        // Below a live folder, a copy would hide what is real.
        let is_apart = |it: &&PathBuf| !live.iter().any(|live| it.starts_with(live));
        copied.extend(options.copied.iter().filter(is_apart).cloned());
        copied.extend(options.thrown_away.iter().cloned());

        let shown =
            |current: &PathBuf| live.iter().chain([&path]).any(|it| current.starts_with(it));
        let cwd = current.filter(shown).unwrap_or_else(|| path.clone());
        Ok(Self {
            path,
            cwd,
            live,
            copied,
        })
    }
}

/// Guards against a live workspace that holds far more than a project.
fn check_reach(path: &Path, options: &Options) -> Result<(), SetupError> {
    if path.parent().is_none() {
        let why = "every change would be real; start in a project's folder, or give --workspace or --discard";
        return Err(refusal(path, "the workspace", why));
    }
    if options.workspace.is_none() && options.caller.home.starts_with(path) {
        log::warn!(
            "the workspace is {}, which holds your home folder: changes to ~/.bashrc, ~/.ssh and the \
             rest will be real; start in a project's folder, or give --workspace or --discard",
            Text::from(path)
        );
    }
    Ok(())
}

fn refusal(path: &Path, role: &'static str, why: &str) -> SetupError {
    SetupError::path(path, role)(io::Error::other(why))
}

fn folder(path: &Path, role: &'static str) -> Result<PathBuf, SetupError> {
    match path.canonicalize().map_err(SetupError::path(path, role))? {
        real if real.is_dir() => Ok(real),
        _ => Err(refusal(path, role, "it is not a folder")),
    }
}

fn live_path(path: &Path) -> Result<PathBuf, SetupError> {
    let role = "a live path";
    match path.canonicalize() {
        Ok(real) if real.is_dir() || real.is_file() => Ok(real),
        Ok(_) => Err(refusal(path, role, "it is neither a file nor a folder")),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err(refusal(path, role, "it does not exist; make it first"))
        }
        Err(error) => Err(SetupError::path(path, role)(error)),
    }
}
