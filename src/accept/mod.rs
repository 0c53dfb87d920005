//! `deed accept`: adds `[[accept]]` tables to `deed.toml` for what a rule found in a run.

mod draft;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, Write as _};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context as _, Result, bail, ensure};
use deed_evidence::{Header, Reader, Text, inert};
use deed_verifier::{Policy, RuleReport, Trust, Verdict, verify};

use crate::elevate;
use crate::latest::{RunPath, resolve};
use crate::project::{Project, SETTINGS};
use crate::trust::TrustArgs;

/// Beyond this, nobody reads what they accept.
const MOST_TABLES: usize = 20;

#[derive(clap::Args)]
#[command(
    override_usage = "deed accept [RUN] RULE --reason TEXT",
    after_help = "\
Examples:
  deed accept secret-read --reason \"the tests load it\"
  deed accept a.deed ci-config-changed --reason \"this project is a set of workflows\"

It accepts each path and program that the rule found, in later runs in this workspace.
An accepted event is still listed, with its reason, but is no match."
)]
pub(crate) struct Args {
    /// The rule's id, after the recording [default: this workspace's latest run]
    #[arg(value_name = "[RUN] RULE", required = true, num_args = 1..=2)]
    names: Vec<OsString>,
    /// Why this is harmless, for whoever audits the runs
    #[arg(long, value_name = "TEXT")]
    reason: String,
    #[command(flatten)]
    trust: TrustArgs,
}

pub(crate) fn main(mut args: Args) -> Result<ExitCode> {
    ensure!(
        !args.reason.trim().is_empty(),
        "--reason is empty; say why this is harmless"
    );
    if let Some(status) = elevate::to_make_user_folder()? {
        return Ok(status);
    }
    let id = args.names.pop().unwrap_or_default();
    let (id, project, trust) = (
        id.to_string_lossy(),
        Project::find(None)?,
        args.trust.load()?,
    );
    let run = args.names.pop().map(|name| resolve(name.into()));
    let run = run.map_or_else(|| RunPath::latest().map(|it| it.path), Ok)?;
    let header = read_header(&run, &trust).with_context(|| Text::from(&*run).to_string())?;

    let settings = project.approved_settings()?;
    let mut settings = settings.map_or_else(|| Policy::text(b"", SETTINGS), Ok)?;
    let mut others = header.policies.clone();
    others.retain(|it| it.name != SETTINGS);
    if others.is_empty() {
        others = Policy::builtin().texts().into();
    }

    // A report cites only some matches, so judge again until none is left.
    let mut tables = Vec::new();
    loop {
        let policy = Policy::from_texts([&others[..], std::slice::from_ref(&settings)].concat())?;
        let rule = judge(&run, &policy, &trust, &id)?;
        let mut new = draft::tables(&rule, &header, &args.reason);
        new.retain(|it| !tables.contains(it));
        if new.is_empty() {
            ensure!(
                rule.verdict != Verdict::Matched,
                "what `{}` found has no path, host or program to accept it by; change the rule instead",
                inert(&*id)
            );
            break;
        }
        settings.text.extend(new.iter().map(|it| format!("\n{it}")));
        tables.extend(new);
        ensure!(
            tables.len() <= MOST_TABLES,
            "`{}` found over {MOST_TABLES} different things; write an [[accept]] with a glob in {SETTINGS}, and run `deed init`",
            inert(&*id)
        );
    }
    ensure!(
        !tables.is_empty(),
        "there is nothing to accept: `{}` found nothing in {} that is not accepted already",
        inert(&*id),
        Text::from(&*run)
    );
    settings.text = settings.text.trim_start_matches('\n').into();
    project.write_settings(&settings)?;

    let mut out = io::stdout().lock();
    for line in tables.join("\n").lines() {
        writeln!(out, "{}", inert(line))?;
    }
    let (name, run) = (project.settings_name(), Text::from(&*run));
    let policies = String::from_iter(
        others
            .iter()
            .map(|it| format!(" --policy {}", inert(&*it.name))),
    );
    writeln!(
        out,
        "\nAdded to {name}, for later runs. To judge this run with it:\n  deed verify {run}{policies} --policy {name}"
    )?;
    Ok(ExitCode::SUCCESS)
}

fn read_header(run: &Path, trust: &Trust) -> Result<Header> {
    let reader = Reader::open(BufReader::new(File::open(run)?), &trust.keys)?;
    Ok(reader.header().clone())
}

fn judge(run: &Path, policy: &Policy, trust: &Trust, id: &str) -> Result<RuleReport> {
    let report = verify(run, policy, trust);
    if let Some(error) = &report.error {
        bail!("{}: {error}", report.file);
    }
    let rule = report.rules.iter().find(|rule| rule.id == id);
    rule.cloned().with_context(|| {
        let matched = report
            .rules
            .iter()
            .filter(|it| it.verdict == Verdict::Matched);
        let matched = Vec::from_iter(matched.map(|it| inert(&*it.id))).join(", ");
        let matched = if matched.is_empty() { "none" } else { &matched };
        format!(
            "there is no rule `{}`; those that matched are: {matched}",
            inert(id)
        )
    })
}
