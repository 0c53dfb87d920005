//! `deed campaign submit`: hands a campaign's shards to a cluster.

mod kubernetes;
mod slurm;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use deed_tasks::campaign::{Campaign, Config};

use super::gate::Gate;
use super::run::PlanArgs;
use crate::elevate;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("cluster").required(true))]
pub(crate) struct Args {
    /// Submit a job array of this many shards, and a job that gathers their report
    #[arg(long, value_name = "SHARDS", group = "cluster", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    slurm: Option<u32>,
    /// Print an indexed Job of this many shards; gate on its results with `deed campaign report`
    #[arg(long, value_name = "SHARDS", group = "cluster", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    #[arg(conflicts_with_all = ["max_asr", "max_errors", "wait", "sbatch"])]
    kubernetes: Option<u32>,
    /// The campaign's folder, which every node must share: a new one, or one to resume
    #[arg(short, long, value_name = "DIR")]
    out: String,
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    gate: Gate,
    /// Pass this option to sbatch, such as --sbatch=--partition=gpu; may be repeated
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    sbatch: Vec<String>,
    /// Wait for Slurm, print the report, and exit with its status
    #[arg(long)]
    wait: bool,
    /// The pods' image, which has deed and the target
    #[arg(long, default_value = "deed", conflicts_with = "slurm")]
    image: String,
    /// The name of the Job, of its volume claim and of its optional secret
    #[arg(long, default_value = "deed-campaign", conflicts_with = "slurm")]
    name: String,
    /// Print what would be submitted, and submit nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn main(args: Args) -> Result<ExitCode> {
    elevate::give_up_root()?;
    let config = args.plan.config.as_deref();
    ensure!(
        config.is_none_or(|it| it.is_file() || !it.exists()),
        "each shard reads --config, so it must be a file and not a pipe"
    );
    // A mistake is found here once, and not by every shard after its wait in the queue.
    let campaign = Campaign::new(Config::load(config, args.plan.choices())?)?;
    let mut run = Vec::from(["campaign", "run", "--share-keys"].map(String::from));
    run.push(format!("--out={}", args.out));
    run.extend(args.plan.words()?);
    // Each shard takes its index from the cluster's variable.
    let shards = args.slurm.or(args.kubernetes).unwrap_or(1);
    run.push(format!("--shard={shards}"));
    if args.kubernetes.is_some() {
        return kubernetes::print(&args, &run, shards);
    }
    if let Err(error) = campaign.check(&elevate::caller()?) {
        log::warn!("it would not start on this machine: {error}");
    }
    slurm::submit(&args, &run, shards)
}
