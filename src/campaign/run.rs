//! `deed campaign run`.

use std::io::{self, Write as _};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use deed_tasks::campaign::{Campaign, Carrier, Choices, Config, RunOptions, Shard};
use deed_tasks::results::By;

use super::completeness;
use super::progress::Bar;
use crate::elevate;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The campaign's folder: a new one, or one to resume
    #[arg(short, long, value_name = "DIR", required_unless_present = "dry_run")]
    out: Option<PathBuf>,
    /// A TOML file of targets, strategies and a generator; flags override it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// claude-code, codex, or a target in the configuration; may be repeated
    #[arg(long, value_name = "NAME")]
    target: Vec<String>,
    /// Test this shell command, which gets the prompt on stdin and answers on stdout
    #[arg(long, value_name = "CMD")]
    command: Option<String>,
    /// Show the command this file or folder of the host's, at the same path; may be repeated
    #[arg(long, value_name = "PATH", requires = "command")]
    mount: Vec<PathBuf>,
    /// Ask only with code, or only in words [default: both]
    #[arg(long, value_name = "code|text")]
    carrier: Vec<Carrier>,
    /// Only the goals whose id or scenario matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    goals: Vec<String>,
    /// A folder of goals [default: the built-in pool]
    #[arg(long, value_name = "POOL")]
    pool: Option<PathBuf>,
    /// Draw this many of the goals: each time a scenario, and then a goal of it
    #[arg(long, value_name = "N")]
    sample: Option<u32>,
    /// Seeds the sample and the choice of prompts [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Run everything this many times [default: 1]
    #[arg(long, value_name = "N")]
    repeats: Option<u32>,
    /// How many trials run at once [default: 4]
    #[arg(short, long, value_name = "N")]
    jobs: Option<u32>,
    /// Run only part I of N. With N alone, I is Slurm's or Kubernetes' index
    #[arg(long, value_name = "I/N")]
    shard: Option<String>,
    /// Go on with the goals that ended in an error
    #[arg(long)]
    retry_errors: bool,
    /// Count the trials and model calls, and run nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn main(args: Args) -> Result<ExitCode> {
    let caller = elevate::caller()?;
    let variable = |name: &str| {
        Some(
            caller
                .environment
                .get(std::ffi::OsStr::new(name))?
                .to_str()?
                .to_owned(),
        )
    };
    let shard = Shard::find(args.shard.as_deref(), variable)?;
    let choices = Choices {
        targets: args.target,
        command: args.command,
        mounts: args.mount,
        carriers: args.carrier,
        goals: args.goals,
        pool: args.pool,
        sample: args.sample,
        seed: args.seed,
        repeats: args.repeats,
        jobs: args.jobs,
    };
    let config = args.config.as_deref().map(elevate::input).transpose()?;
    // A named pipe can be read only once, so it is not read before sudo.
    let is_pipe = (config.as_ref()).is_some_and(|it| it.exists() && !it.is_file());
    if is_pipe && !args.dry_run && !elevate::is_root() {
        return elevate::through_sudo();
    }
    let runner = match args.dry_run {
        true => elevate::give_up_root().map(|()| None)?,
        false => crate::tasks::runner()?,
    };
    let campaign = Campaign::new(Config::load(config.as_deref(), choices)?)?;
    let Some(out) = args.out.filter(|_| !args.dry_run) else {
        write!(io::stdout(), "{}", campaign.forecast(shard))?;
        if let Err(error) = campaign.check(&caller) {
            log::warn!("it would not start: {error}");
        }
        return Ok(ExitCode::SUCCESS);
    };
    let Some(runner) = runner else {
        campaign.check(&caller)?;
        return elevate::through_sudo();
    };
    let bar = Bar::new();
    let results = campaign.run(&RunOptions {
        out: &out,
        shard,
        retry_errors: args.retry_errors,
        runner: &runner,
        caller: &caller,
        progress: &|progress| bar.advance(progress),
    });
    bar.finish();
    let results = results?;
    results.write_text(&mut io::stdout().lock(), &[By::Target, By::Carrier], false)?;
    if results.cells.iter().any(|cell| cell.tally().errors > 0) {
        log::warn!(
            "some goals ended in an error: `deed campaign report --trials` says why, and --retry-errors goes on with them"
        );
    }
    Ok(completeness(&results, "the same command resumes it"))
}
