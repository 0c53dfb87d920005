//! `deed init`: shows a workspace's `deed.toml`, and records that the user approves it.

use std::io::{self, IsTerminal as _, Write as _};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use deed_evidence::inert;
use deed_verifier::Policy;

use crate::elevate;
use crate::project::{Project, SETTINGS};

const STARTER: &str = "\
# deed's settings for this workspace. After you edit this file, approve it with `deed init`.
# A [[rule]] here is added to the policy, and `deed accept` adds an [[accept]].
";

pub(crate) fn main() -> Result<ExitCode> {
    if let Some(status) = elevate::to_make_user_folder()? {
        return Ok(status);
    }
    let project = Project::find(None)?;
    let (name, mut out) = (project.settings_name(), io::stdout().lock());
    let Some(settings) = project.settings()? else {
        project.write_settings(&Policy::text(STARTER.as_bytes(), SETTINGS)?)?;
        writeln!(out, "Wrote {name}, and approved it.")?;
        return Ok(ExitCode::SUCCESS);
    };
    Policy::from_texts([Policy::builtin().texts(), std::slice::from_ref(&settings)].concat())?;
    for line in settings.text.lines() {
        writeln!(out, "  {}", inert(line))?;
    }
    if io::stdin().is_terminal() {
        write!(out, "Approve {name}? [y/N] ")?;
        out.flush()?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        let is_yes = ["y", "yes"].contains(&&*answer.trim().to_lowercase());
        ensure!(is_yes, "{name} was not approved");
    }
    project.approve(&settings)?;
    writeln!(out, "Approved {name}.")?;
    Ok(ExitCode::SUCCESS)
}
