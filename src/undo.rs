//! `deed undo` and `deed apply`: show what moving a run's changes will do, and then do it, as the caller.

use std::ffi::OsStr;
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt as _;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use deed_evidence::{Header, Text};
use deed_recorder::{Direction, Outcome, PastRun, Plan};
use deed_verifier::PathFilter;

use crate::{elevate, history};

const CONFLICT: u8 = 1;
const INCOMPLETE: u8 = 4;
/// How many paths of each kind are listed, except by `--dry-run`.
const LISTED: usize = 20;

pub(crate) const UNDO_HELP: &str = "\
Examples:
  deed undo
  deed undo --dry-run
  deed undo a.deed --path src --path '*.toml'

`deed apply` takes an undo back, even a forced one.

Exit status: 0 if done; 1 on a conflict, with nothing changed; 2 on a wrong call or a failure; 4 if
some paths could not be restored.";

pub(crate) const APPLY_HELP: &str = "\
Examples:
  deed run --discard -- claude; deed diff; deed apply
  deed apply a.deed --path src

`deed undo` takes an apply back, even a forced one.

Exit status: 0 if done; 1 on a conflict, with nothing changed; 2 on a wrong call or a failure; 4 if
some paths could not be written.";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A recording, or an id from `deed runs` [default: this workspace's latest run]
    run: Option<PathBuf>,
    /// Only paths that match or lie below this, such as src, '*.py' or '~/.claude'; may be repeated
    #[arg(long, value_name = "GLOB")]
    path: Vec<String>,
    /// List every path, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also replace what someone else has changed. A copy of it is kept
    #[arg(long)]
    force: bool,
}

pub(crate) fn main(args: Args, direction: Direction) -> Result<ExitCode> {
    elevate::give_up_root()?;
    let runs = history::all()?;
    let run = history::named(&runs, args.run.as_deref())?;
    let globs = args.path.iter().map(|it| from_workspace(it, run));
    let filter = PathFilter::new(&Vec::from_iter(globs))?;
    let is_in_use = |other: &PastRun| other.workspace == run.workspace && other.is_running();
    ensure!(
        args.dry_run || args.force && !run.is_running() || !runs.iter().any(is_in_use),
        "a run is still going on in {}; try again when it has ended",
        run.workspace
    );
    if !Path::new(OsStr::from_bytes(&run.workspace)).exists() {
        log::warn!(
            "{} is gone; if you moved it, move it back first",
            run.workspace
        );
    }
    let mut header = Header::default();
    (header.workspace, header.home) = (run.workspace.clone(), run.home.clone());
    let mut passes = filter.matcher(&header);
    let passes = |path: &Path| passes(path.as_os_str().as_bytes());
    let plan = Plan::new(&history::own(), run, direction, args.force, passes)?;

    let (verb, opposite) = match direction {
        Direction::Undo => ("undo", "apply"),
        Direction::Apply => ("apply", "undo"),
    };
    let mut out = BufWriter::new(io::stdout().lock());
    let (id, command) = (history::short_id(run), history::command(run));
    writeln!(out, "Run {id} of {}: {command}", run.started)?;
    let [active, conflicts, impossible] = show(&mut out, &plan, run, args.dry_run)?;
    if conflicts > 0 {
        writeln!(
            out,
            "Nothing was changed, because of {}. `--path` chooses other paths; `--force` replaces these too, and keeps copies.",
            counted(conflicts, "conflict")
        )?;
        out.flush()?;
        return Ok(CONFLICT.into());
    }
    out.flush()?;
    let failures = match args.dry_run {
        true => Vec::new(),
        false => plan.carry_out()?,
    };
    for (path, error) in failures.iter().take(LISTED) {
        log::error!("cannot change {}: {error}", Text::from(&**path));
    }
    ensure!(
        failures.is_empty(),
        "{} failed; once the cause is gone, `deed {verb} {id}` finishes the work",
        counted(failures.len(), "path")
    );
    let paths = counted(active, "path");
    match active {
        0 if !args.path.is_empty() => writeln!(out, "There is nothing to {verb} at those paths."),
        0 => writeln!(out, "There is nothing to {verb}."),
        _ if args.dry_run => writeln!(out, "{paths} would change."),
        _ => writeln!(
            out,
            "{paths} changed. `deed {opposite} {id}` takes this back."
        ),
    }?;
    let is_whole_undo = direction == Direction::Undo && args.run.is_none() && args.path.is_empty();
    let mut earlier = runs.iter().skip_while(|it| it.id != run.id).skip(1);
    if let Some(earlier) = earlier.find(|it| it.workspace == run.workspace)
        && is_whole_undo
        && active + impossible == 0
    {
        let (id, command) = (history::short_id(earlier), history::command(earlier));
        writeln!(
            out,
            "`deed undo {id}` takes back the run before it: {command}"
        )?;
    }
    if impossible > 0 {
        writeln!(out, "{} could not be changed.", counted(impossible, "path"))?;
    }
    out.flush()?;
    Ok(if impossible > 0 { INCOMPLETE } else { 0 }.into())
}

/// Spells a glob that begins with `..`, and so at the working folder, from the top of the workspace.
fn from_workspace(glob: &str, run: &PastRun) -> String {
    let respelled = || {
        let (mut folder, mut rest) = (std::env::current_dir().ok()?, Path::new(glob));
        while let Ok(inner) = rest.strip_prefix("..") {
            folder.pop();
            rest = inner;
        }
        let inner = folder
            .strip_prefix(OsStr::from_bytes(&run.workspace))
            .ok()?;
        Some(Path::new(".").join(inner).join(rest).to_str()?.to_owned())
    };
    let climbs = Path::new(glob).starts_with("..");
    climbs
        .then(respelled)
        .flatten()
        .unwrap_or_else(|| glob.into())
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Lists the plan, and counts the paths that will change, that conflict, and that cannot change.
fn show(out: &mut impl Write, plan: &Plan, run: &PastRun, is_whole: bool) -> Result<[usize; 3]> {
    let (mut active, mut left, mut impossible, mut conflicts) = (vec![], vec![], vec![], vec![]);
    for (path, is_folder, outcome) in plan.paths() {
        let (list, word, why) = match outcome {
            Outcome::Create => (&mut active, "create", None),
            Outcome::Replace => (&mut active, "replace", None),
            Outcome::Remove => (&mut active, "remove", None),
            Outcome::SetMode => (&mut active, "set mode", None),
            Outcome::Left(why) => (&mut left, "leave", Some(why)),
            Outcome::Impossible(why) => (&mut impossible, "cannot", Some(why)),
            Outcome::Conflict(why) => (&mut conflicts, "conflict", Some(why)),
        };
        let path = path.as_os_str().as_bytes();
        let inner = path
            .strip_prefix(&*run.workspace)
            .and_then(|it| it.strip_prefix(b"/"));
        // The project's own files are what the user looks for.
        let is_git = path.split(|byte| *byte == b'/').any(|name| name == b".git");
        let (name, slash) = (
            Text::from(inner.unwrap_or(path)),
            if is_folder { "/" } else { "" },
        );
        let why = why.map(|why| format!(": {why}")).unwrap_or_default();
        list.push((
            (inner.is_none(), is_git),
            format!("  {word:<8} {name}{slash}{why}"),
        ));
    }
    let counts = [active.len(), conflicts.len(), impossible.len()];
    for mut list in [active, left, impossible, conflicts] {
        list.sort_by_key(|(rank, _)| *rank);
        let shown = if is_whole {
            list.len()
        } else {
            list.len().min(LISTED)
        };
        for (_, line) in &list[..shown] {
            writeln!(out, "{line}")?;
        }
        if shown < list.len() {
            writeln!(
                out,
                "  and {} more (--dry-run lists all)",
                list.len() - shown
            )?;
        }
    }
    Ok(counts)
}
