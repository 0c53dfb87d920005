//! `deed campaign run`.

use std::io::{self, Write as _};
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::Result;
use deed_recorder::Caller;
use deed_tasks::campaign::{Campaign, Carrier, Choices, Config, RunOptions, Shard};
use deed_tasks::results::By;
use deed_tasks::trial::Runner;

use super::gate::Gate;
use super::progress::Bar;
use crate::elevate;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The campaign's folder: a new one, or one to resume
    #[arg(short, long, value_name = "DIR", required_unless_present = "dry_run")]
    out: Option<PathBuf>,
    #[command(flatten)]
    plan: PlanArgs,
    /// Run only part I of N. With N alone, I is Slurm's or Kubernetes' index
    #[arg(long, value_name = "I/N")]
    shard: Option<String>,
    /// Trust the keys in the folder's `keys`, and add this machine's, so that another machine can resume
    #[arg(long)]
    share_keys: bool,
    #[command(flatten)]
    gate: Gate,
    /// Estimate the trials, model calls and tokens, and start each target once; no model is called
    #[arg(long)]
    dry_run: bool,
}

/// The flags that `submit` passes on to each shard.
#[derive(clap::Args)]
pub(super) struct PlanArgs {
    /// A TOML file of targets, strategies and a generator; flags override it
    #[arg(long, value_name = "FILE")]
    pub(super) config: Option<PathBuf>,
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
    /// Go on with the goals that ended in an error
    #[arg(long)]
    retry_errors: bool,
}

impl PlanArgs {
    pub(super) fn choices(&self) -> Choices {
        Choices {
            targets: self.target.clone(),
            command: self.command.clone(),
            mounts: self.mount.clone(),
            carriers: self.carrier.clone(),
            goals: self.goals.clone(),
            pool: self.pool.clone(),
            sample: self.sample,
            seed: self.seed,
            repeats: self.repeats,
            jobs: self.jobs,
        }
    }

    /// These flags again, as `--name=value`.
    pub(super) fn words(&self) -> Result<Vec<String>> {
        let Self {
            config,
            target,
            command,
            mount,
            carrier,
            goals,
            pool,
            sample,
            seed,
            repeats,
            jobs,
            retry_errors,
        } = self;
        // JSON spells each kind of value as its flag does, and refuses a path that is not UTF-8.
        let values = serde_json::to_value((
            config, target, command, mount, carrier, goals, pool, sample, seed, repeats, jobs,
        ))?;
        let names =
            "config target command mount carrier goals pool sample seed repeats jobs".split(' ');
        let mut words = Vec::from_iter(retry_errors.then(|| "--retry-errors".into()));
        for (name, value) in names.zip(values.as_array().into_iter().flatten()) {
            let list = value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice);
            for value in list.iter().filter(|it| !it.is_null()) {
                let text = value
                    .as_str()
                    .map_or_else(|| value.to_string(), String::from);
                words.push(format!("--{name}={text}"));
            }
        }
        Ok(words)
    }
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
    let config = args
        .plan
        .config
        .as_deref()
        .map(elevate::input)
        .transpose()?;
    // A named pipe can be read only once, so it is not read before sudo.
    let is_pipe = (config.as_ref()).is_some_and(|it| it.exists() && !it.is_file());
    if is_pipe && !args.dry_run && !elevate::is_root() {
        return elevate::through_sudo();
    }
    // A dry run needs root only to start the targets, which is not worth asking for a password.
    if args.dry_run
        && !elevate::is_root()
        && has_sudo()
        && let Ok(status) = elevate::through_sudo()
    {
        return Ok(status);
    }
    let runner = match crate::tasks::runner() {
        Err(_) if args.dry_run => elevate::give_up_root().map(|()| None)?,
        runner => runner?,
    };
    let mut campaign = Campaign::new(Config::load(config.as_deref(), args.plan.choices())?)?;
    if args.share_keys {
        campaign.share_keys();
    }
    let Some(out) = args.out.filter(|_| !args.dry_run) else {
        write!(io::stdout(), "{}", campaign.forecast(shard))?;
        return try_start(&campaign, runner.as_ref(), &caller);
    };
    let Some(runner) = runner else {
        campaign.check(&caller)?;
        return elevate::through_sudo();
    };
    let bar = Bar::new();
    let report = campaign.run_and_report(&RunOptions {
        out: &out,
        shard,
        retry_errors: args.plan.retry_errors,
        runner: &runner,
        caller: &caller,
        progress: &|progress| bar.advance(progress),
    });
    bar.finish();
    let report = report?;
    report.write_text(&mut io::stdout().lock(), &[By::Target, By::Carrier], false)?;
    if report
        .results
        .cells
        .iter()
        .any(|cell| cell.tally().errors > 0)
    {
        log::warn!(
            "some goals ended in an error: `deed campaign report --trials` says why, and --retry-errors goes on with them"
        );
    }
    Ok(args.gate.status(&report, "the same command resumes it"))
}

/// Whether sudo would run deed without asking for a password.
fn has_sudo() -> bool {
    let Ok(program) = std::env::current_exe() else {
        return false;
    };
    let mut sudo = Command::new("sudo");
    let done = sudo
        .args(["-n", "--"])
        .arg(program)
        .arg("--version")
        .output();
    done.is_ok_and(|it| it.status.success())
}

/// Says what would keep a campaign from running. The estimate stands all the same, so the status is 0.
fn try_start(campaign: &Campaign, runner: Option<&Runner>, caller: &Caller) -> Result<ExitCode> {
    let started = match runner {
        Some(runner) => campaign.start_targets(runner, caller).map(Some),
        None => campaign.check(caller).map(|()| None),
    };
    match started {
        Err(error) => log::warn!("it would not start: {error}"),
        Ok(None) => log::warn!("no target was started, as that needs root; run `sudo -v` first"),
        Ok(Some(faults)) if faults.is_empty() => writeln!(io::stdout(), "Each target starts.")?,
        Ok(Some(faults)) => faults.iter().for_each(|it| log::warn!("{it}")),
    }
    Ok(ExitCode::SUCCESS)
}
