//! Makes live the further folders that an agent CLI's own options give it to work in.

use std::path::{Path, PathBuf};

use deed_evidence::Text;

use super::{Agent, arguments};
use crate::{Options, SetupError};

/// A folder that cannot be live is named in a warning.
pub(super) fn add(agent: &Agent, options: &mut Options) -> Result<(), SetupError> {
    let given = agent.needs.folder_options.iter();
    let given = given.flat_map(|(name, &many)| arguments::values(&options.command, name, many));
    let given = Vec::from_iter(given);
    let folders: Vec<PathBuf> = options.caller.act(|| {
        let current = Path::new(".").canonicalize().unwrap_or_default();
        let workspace = options.workspace.as_ref();
        let workspace = workspace.and_then(|it| it.canonicalize().ok());
        let start = workspace.filter(|it| !current.starts_with(it));
        let start = start.unwrap_or(current);
        let real = given.iter().flat_map(|it| start.join(it).canonicalize());
        real.filter(|it| it.is_dir()).collect()
    })?;
    for folder in folders {
        let why_not = if options.live.iter().any(|it| folder.starts_with(it)) {
            continue;
        } else if !agent.is_started_by(&options.command) {
            // Another program's `-C` may mean anything.
            "the command is not the CLI itself"
        } else if options.caller.home.starts_with(&folder) {
            "it holds your home folder"
        } else if options.discard {
            options.copied.push(folder.clone());
            "the run has --discard"
        } else {
            options.live.push(folder);
            continue;
        };
        warn(&folder, why_not);
    }
    Ok(())
}

pub(super) fn warn(folder: &Path, why: &str) {
    log::warn!(
        "the agent is given {}, but its changes there will be thrown away, as {why}; to keep them, give it to --live",
        Text::from(folder)
    );
}
