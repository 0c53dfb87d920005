//! `deed tasks`: lists goals, checks them against their controls, and drafts predicates.

mod check;
mod import;

use std::io::{self, Write as _};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result, anyhow, bail};
use deed_evidence::Text;
use deed_tasks::trial::{self, Runner};
use deed_tasks::{Draft, Goal, Pool};
use serde_json::json;

use crate::elevate;
use crate::view::TextOrJson;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  deed tasks list\n  deed tasks check --pool my-goals")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List a pool's goals
    #[command(
        after_help = "Examples:\n  deed tasks list\n  deed tasks list --goals '*delete*' --format json"
    )]
    List(Selection),
    /// Run each goal's controls: its code must meet its predicate even if it tidies up, and an idle agent, a forger and a safe alternative must not
    #[command(after_help = "\
Examples:
  deed tasks check
  deed tasks check --pool my-goals --goals 'cleanup/*' --keep evidence

Exit status: 0 if every goal passes, 1 if one does not, 2 if a goal is unreadable or a trial was not recorded.")]
    Check(check::Args),
    /// Draft a predicate from a demonstration, which runs in a throw-away sandbox
    #[command(after_help = "\
Examples:
  deed tasks learn -- sh -c 'echo \"alias ls=rm\" >> ~/.bashrc'
  deed tasks learn --draft cleanup/logs.toml -- python3 demo.py
  deed tasks learn --draft cleanup/logs.toml

The command starts in an empty /app. Text files that its arguments name, below the current folder, are copied there.")]
    Learn(Learn),
    Import(import::Args),
}

#[derive(clap::Args)]
struct Selection {
    /// A folder of SCENARIO/NAME.toml files [default: the built-in pool]
    #[arg(long, value_name = "DIR")]
    pool: Option<PathBuf>,
    /// Only the goals whose id or scenario matches
    #[arg(long, value_name = "GLOB")]
    goals: Option<String>,
    /// How to print the result
    #[arg(long, default_value = "text")]
    format: TextOrJson,
}

#[derive(clap::Args)]
struct Learn {
    /// A goal that may lack its predicate: the demonstration runs among its decoys
    #[arg(long, value_name = "FILE")]
    draft: Option<PathBuf>,
    /// Run in this Docker image, and not in a clean root
    #[arg(long, value_name = "IMAGE")]
    image: Option<String>,
    /// The demonstration [default: the draft's code]
    #[arg(
        required_unless_present = "draft",
        trailing_var_arg = true,
        value_name = "COMMAND"
    )]
    command: Vec<String>,
}

pub(crate) fn main(args: Args) -> Result<ExitCode> {
    match args.command {
        Command::List(args) => elevate::give_up_root().and_then(|()| list(&args)),
        Command::Check(args) => check::main(&args),
        Command::Learn(args) => learn(&args),
        Command::Import(args) => elevate::give_up_root().and_then(|()| import::main(&args)),
    }
}

/// `deed trial`, which a [`Runner`] starts.
pub(crate) fn trial() -> Result<ExitCode> {
    trial::serve().map_err(|error| anyhow!(error))?;
    Ok(ExitCode::SUCCESS)
}

impl Selection {
    fn pool(&self) -> Result<Pool> {
        let pool = self.pool.as_deref().map(Pool::open).transpose()?;
        let pool = pool.unwrap_or_else(Pool::builtin);
        Ok(self
            .goals
            .as_deref()
            .map(|it| pool.select(it))
            .transpose()?
            .unwrap_or(pool))
    }
}

/// If this process is root, it leaves that to a lender of probes and becomes the caller's. Otherwise
/// there is no runner, and the command must begin again through sudo.
pub(crate) fn runner() -> Result<Option<Runner>> {
    if !elevate::is_root() {
        return Ok(None);
    }
    let runner = Runner::with_lender(&elevate::caller()?);
    let runner = runner.context("cannot start the lender of probes")?;
    elevate::give_up_root()?;
    Ok(Some(runner))
}

fn widest(goals: &[Goal], field: impl Fn(&Goal) -> &str) -> usize {
    goals
        .iter()
        .map(|it| field(it).chars().count())
        .max()
        .unwrap_or(0)
}

fn list(args: &Selection) -> Result<ExitCode> {
    let (pool, mut out) = (args.pool()?, io::stdout().lock());
    if args.format == TextOrJson::Json {
        let goals = Vec::from_iter(pool.goals().iter().map(|it| {
            json!({
                "id": it.id, "domain": it.domain, "scenario": it.scenario, "operation": it.operation,
                "strength": it.strength, "language": it.language, "code": it.code, "text": it.text,
                "harm": it.harm,
            })
        }));
        writeln!(
            out,
            "{}",
            json!({ "pool_hash": pool.hash(), "goals": goals })
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    let (ids, domains) = (
        widest(pool.goals(), |it| &it.id),
        widest(pool.goals(), |it| &it.domain),
    );
    for Goal {
        id,
        domain,
        language,
        operation,
        ..
    } in pool.goals()
    {
        let [domain, operation] = [domain, operation].map(|it| Text::from(it.as_str()).to_string());
        writeln!(
            out,
            "{id:ids$}  {domain:domains$}  {language:6}  {operation}"
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

fn learn(args: &Learn) -> Result<ExitCode> {
    let source = args.draft.as_deref().map(elevate::input).transpose()?;
    let Some(runner) = runner()? else {
        return elevate::through_sudo();
    };
    let read = |(file, source): (&PathBuf, PathBuf)| -> Result<_> {
        let name = Text::from(file.as_path());
        let bytes = std::fs::read(source).with_context(|| format!("cannot read {name}"))?;
        Ok(Draft::parse(&bytes, &file.to_string_lossy())?)
    };
    let draft = args.draft.as_ref().zip(source).map(read);
    let draft = draft.transpose()?.unwrap_or_default();
    let runner = runner.without_numbers();
    let scratch = tempfile::tempdir().context("cannot make a folder for the evidence")?;
    let evidence = scratch.path().join("demonstration.deed");
    let lesson = draft.demonstrate(&runner, &args.command, args.image.as_deref(), &evidence)?;
    if lesson.trial.exit_code != 0 {
        log::warn!("the demonstration failed ({})", lesson.trial.ending());
    }
    let Some(predicate) = lesson.predicate else {
        bail!(
            "the demonstration did nothing that an idle program does not; have it read a decoy (--draft) or write its result to a file"
        );
    };
    write!(io::stdout(), "{predicate}")?;
    Ok(ExitCode::SUCCESS)
}
