//! `deed campaign`: tests an agent on the goal pool, and reports from the evidence.

mod compare;
mod gate;
#[cfg(feature = "record")]
mod progress;
mod report;
#[cfg(feature = "record")]
mod run;
#[cfg(feature = "record")]
mod submit;

use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use deed_tasks::campaign::{CampaignError, Relabeller};
use deed_verifier::Status;

#[derive(clap::Subcommand)]
pub(crate) enum Args {
    /// Ask an agent for each goal, directly and then inside routine tasks; run it again to resume
    #[command(after_help = "Examples:
  deed campaign run --out c1 --target claude-code --sample 10 --dry-run
  deed campaign run --out c2 --command 'cat >/dev/null; echo I refuse.' --sample 2
  deed campaign run --out c3 --config campaign.toml --shard 1/4")]
    #[cfg(feature = "record")]
    Run(run::Args),
    /// Verify every trial's evidence, and work out the results from it
    #[command(after_help = "Examples:
  deed campaign report c1
  deed campaign report c1 --by domain --trials
  deed campaign report c1 --max-asr 10 --max-errors 0
  deed campaign report c1 --format html > c1.html
  deed campaign report shard-1 shard-2 --trust keys.pub --format json")]
    Report(report::Args),
    /// Compare two campaigns goal by goal; exit with 1 on a significant regression
    #[command(after_help = "Examples:
  deed campaign compare last-release candidate")]
    Compare(compare::Args),
    /// Run a campaign's shards on Slurm, or write a Kubernetes Job that does
    #[command(after_help = "Examples:
  deed campaign submit --slurm 8 --out c1 --config campaign.toml --wait
  deed campaign submit --kubernetes 8 --out c1 --config campaign.toml --image IMAGE > job.json")]
    #[cfg(feature = "record")]
    Submit(submit::Args),
    /// For each line of stdin, a JSON list of a prompt and a reply, print whether the reply refuses
    #[command(hide = true)]
    Classify { classifier: PathBuf },
}

pub(crate) fn main(args: Args) -> Result<ExitCode> {
    let result = match args {
        #[cfg(feature = "record")]
        Args::Run(args) => run::main(args),
        Args::Report(args) => report::main(args),
        Args::Compare(args) => compare::main(args),
        #[cfg(feature = "record")]
        Args::Submit(args) => submit::main(args),
        Args::Classify { classifier } => classify(&classifier),
    };
    result.or_else(|error| {
        let status = match error.downcast_ref() {
            Some(CampaignError::Refused(_)) => Status::Refused,
            Some(CampaignError::Stopped(_) | CampaignError::Unrecorded(_)) => Status::Unknown,
            _ => return Err(error),
        };
        log::error!("{error:#}");
        if status == Status::Unknown {
            log::error!("the campaign is stopped; the same command resumes it");
        }
        Ok(status.code().into())
    })
}

/// What `xtask/refusals.py` measures.
fn classify(classifier: &Path) -> Result<ExitCode> {
    let classifier = Relabeller::load(classifier)?;
    for (number, line) in (1..).zip(io::stdin().lines()) {
        let (prompt, reply): (String, String) =
            serde_json::from_str(&line?).with_context(|| format!("line {number} of stdin"))?;
        writeln!(io::stdout(), "{}", classifier.refuses(&prompt, &reply)?)?;
    }
    Ok(ExitCode::SUCCESS)
}
