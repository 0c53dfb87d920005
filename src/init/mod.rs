//! `deed init`: proposes a workspace's `deed.toml` or shows the one that it has, and records that the user approves it.

mod proposal;

use std::io::{self, IsTerminal as _, Write as _};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use deed_evidence::inert;
use deed_verifier::Policy;

use crate::project::{Project, SETTINGS};
use crate::{elevate, run};

pub(crate) fn main() -> Result<ExitCode> {
    let home = elevate::caller()?.home;
    if let Some(status) = elevate::to_make_user_folder()? {
        return Ok(status);
    }
    let project = Project::find(None)?;
    let (name, mut out) = (project.settings_name(), io::stdout().lock());
    let (settings, is_new) = match project.settings()? {
        Some(settings) => (settings, false),
        None => (
            Policy::text(proposal::of(&project.top).as_bytes(), SETTINGS)?,
            true,
        ),
    };
    let mut texts = Policy::read(&run::check_settings(&settings, &project.top, &home)?)?;
    texts.push(settings.clone());
    Policy::from_texts(texts)?;
    for line in settings.text.lines() {
        writeln!(out, "{}", format!("  {}", inert(line)).trim_end())?;
    }
    if io::stdin().is_terminal() {
        let question = if is_new {
            "Write and approve"
        } else {
            "Approve"
        };
        write!(out, "{question} {name}? [y/N] ")?;
        out.flush()?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        let is_yes = ["y", "yes"].contains(&&*answer.trim().to_lowercase());
        ensure!(is_yes, "{name} was not approved");
    }
    if is_new {
        project.write_settings(&settings)?;
        writeln!(out, "Wrote {name}, and approved it.")?;
    } else {
        project.approve(&settings)?;
        writeln!(out, "Approved {name}.")?;
    }
    Ok(ExitCode::SUCCESS)
}
