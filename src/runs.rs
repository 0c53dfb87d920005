//! `deed runs`: lists the user's runs, and prunes old ones.

use std::io::{self, BufWriter, Write as _};
use std::os::unix::fs::MetadataExt as _;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context as _, Result};
use deed_evidence::{Text, inert};
use deed_recorder::{Caller, History, PastRun};
use deed_verifier::{Policy, Trust, verify};
use nix::unistd::{AccessFlags, access};
use serde_json::json;

use crate::elevate;
use crate::history::{self, Here};
use crate::undo::counted;
use crate::view::TextOrJson;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deed runs
  deed runs --all --format json
  deed runs --all --prune 30d

The verdict is the one given as the run ended. Other commands take an id in place of a recording.")]
pub(crate) struct Args {
    /// The runs of every workspace, not only this one
    #[arg(long)]
    all: bool,
    /// How to print; json is one object a line
    #[arg(long, default_value = "text", ignore_case = true)]
    format: TextOrJson,
    /// Remove the runs that ended over this long ago (12h, 30d, 0), with their copies and their evidence
    /// in $DEED_HOME/runs. Evidence that -o put elsewhere stays
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    prune: Option<Duration>,
    /// List what --prune would remove, and remove nothing
    #[arg(long, requires = "prune")]
    dry_run: bool,
}

pub(crate) fn main(args: Args) -> Result<ExitCode> {
    let caller = elevate::caller()?;
    let list = History::of(caller.uid);
    let here = (!args.all).then(Here::find).transpose()?;
    let is_due = |run: &PastRun, age| {
        !run.is_running() && run.last_active().elapsed().unwrap_or_default() >= age
    };
    let rows = caller.act(|| {
        adopt_unlisted(&list, caller.uid);
        let mut runs = list
            .runs()
            .context("cannot read your list of runs in $DEED_HOME")?;
        runs.retain(|run| here.as_ref().is_none_or(|it| it.has(run)));
        runs.retain(|run| args.prune.is_none_or(|age| is_due(run, age)));
        let lines = Vec::from_iter(
            runs.iter()
                .map(|run| line(run, list.has_copies(&run.id), args.format)),
        );
        anyhow::Ok((runs, lines))
    });
    let (runs, lines) = rows??;
    let is_pruning = args.prune.is_some() && !args.dry_run && !runs.is_empty();
    if is_pruning && let Some(status) = prune(&caller, &list, &runs)? {
        return Ok(status);
    }

    let mut out = BufWriter::new(io::stdout().lock());
    for line in lines {
        writeln!(out, "{line}")?;
    }
    let count = counted(runs.len(), "run");
    match (args.prune, here) {
        _ if args.format == TextOrJson::Json => {}
        (Some(_), _) if args.dry_run => writeln!(out, "{count} would be removed.")?,
        (Some(_), _) => writeln!(out, "{count} removed.")?,
        _ if !runs.is_empty() => {}
        (None, Some(here)) => writeln!(
            out,
            "No run has been recorded in {}; --all lists every workspace.",
            here.workspace
        )?,
        (None, None) => writeln!(out, "No run has been recorded.")?,
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// Lists the user's runs in `$DEED_HOME/runs` that an earlier release recorded, so that they can be pruned too.
fn adopt_unlisted(list: &History, uid: u32) {
    let names = deed_evidence::home()
        .canonicalize()
        .and_then(|it| it.join("runs").read_dir());
    let (Ok(names), Ok(trust)) = (names, Trust::load(&[])) else {
        return;
    };
    for path in names.flatten().map(|it| it.path()) {
        let name = path
            .file_name()
            .and_then(|it| it.to_str()?.strip_suffix(".deed")?.rsplit_once('-'));
        if let Some((_, id)) = name
            && !list.has(id)
            && path
                .symlink_metadata()
                .is_ok_and(|it| it.is_file() && it.uid() == uid)
            && let Some(header) = history::header(&path, &trust).filter(|it| it.run_id == id)
            && list.adopt(&header, &path).is_ok()
        {
            let policy = Policy::from_texts(header.policies).unwrap_or_else(|_| Policy::builtin());
            let report = verify(&path, &policy, &trust);
            let _ = list.set_verdict(id, history::verdict(report.status()));
        }
    }
}

fn line(run: &PastRun, has_copies: bool, format: TextOrJson) -> String {
    let open = || {
        if run.is_running() {
            "running"
        } else {
            "incomplete"
        }
        .into()
    };
    let verdict = run.verdict().unwrap_or_else(open);
    if format == TextOrJson::Json {
        let object = json!({
            "run_id": run.id,
            "started": run.started,
            "workspace": run.workspace,
            "command": run.command,
            "verdict": verdict,
            "undoable": has_copies,
            "file": Text::from(run.evidence()),
        });
        return object.to_string();
    }
    let (id, command) = (history::short_id(run), history::command(run));
    let (started, verdict) = (inert(&run.started), inert(verdict));
    let note = if has_copies { "" } else { "  (no undo)" };
    format!(
        "{id}  {started}  {verdict:<10}  {}  {command}{note}",
        run.workspace
    )
}

/// Where removing evidence takes root, the call is run again through sudo, and this gives its status.
fn prune(caller: &Caller, list: &History, runs: &[PastRun]) -> Result<Option<ExitCode>> {
    let folder = deed_evidence::home().canonicalize()?.join("runs");
    let owner = |path: &Path| path.symlink_metadata().ok().map(|it| it.uid());
    // The list is the user's to write, so it may name only their own files there.
    let is_own = |path: &&Path| path.parent() == Some(&folder) && owner(path) == Some(caller.uid);
    let files = Vec::from_iter(runs.iter().map(PastRun::evidence).filter(is_own));
    if !files.is_empty() && !elevate::is_root() && access(&folder, AccessFlags::W_OK).is_err() {
        return elevate::through_sudo().map(Some);
    }
    for file in files {
        let remove = || std::fs::remove_file(file);
        let removed = if owner(&folder) == Some(0) {
            remove()
        } else {
            caller.act(remove)?
        };
        removed.with_context(|| format!("cannot remove {}", Text::from(file)))?;
    }
    let forgotten = caller.act(|| deed_recorder::forget_runs(list, runs))?;
    forgotten
        .context("cannot remove the runs' copies")
        .map(|()| None)
}
