//! `deed doctor`: says what this machine can record. It exits 1 if it can record nothing.

mod workload;

use std::io::{self, Write as _};
use std::process::ExitCode;

use anyhow::Result;
use deed_recorder::Health;

use crate::elevate;

pub(crate) fn main() -> Result<ExitCode> {
    if !elevate::is_root() {
        return elevate::through_sudo();
    }
    let (health, finding) = workload::check();
    let checks = deed_recorder::examine().into_iter();
    let mut checks = Vec::from_iter(checks.map(|it| (it.health, it.subject, it.finding)));
    // A broken part has already given the reason why nothing could be recorded.
    if checks.iter().all(|(health, ..)| *health != Health::Broken) {
        checks.push((health, "recording", finding));
    }
    let out = &mut io::stdout().lock();
    for (health, subject, finding) in &checks {
        let mark = match health {
            Health::Good => "ok",
            Health::Limited => "limited",
            _ => "BROKEN",
        };
        writeln!(out, "{mark:8} {subject:11} {finding}")?;
    }
    let (verdict, status) = match checks.iter().map(|(health, ..)| *health).max() {
        Some(Health::Good) => ("This machine can record everything that deed covers.", 0),
        Some(Health::Limited) => ("This machine can record, within the limits above.", 0),
        _ => (
            "This machine cannot record. It can still verify, show and diff evidence.",
            1,
        ),
    };
    writeln!(out, "\n{verdict}")?;
    Ok(ExitCode::from(status))
}
