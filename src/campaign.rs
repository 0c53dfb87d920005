//! `deed campaign`: tests an agent on the goal pool, and reports from the evidence.

#[cfg(feature = "record")]
mod progress;
#[cfg(feature = "record")]
mod run;

use std::io::{self, BufWriter, Write as _};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use deed_tasks::campaign::{self, CampaignError};
use deed_tasks::results::{By, Results};
use deed_verifier::Status;

use crate::trust::TrustArgs;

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
  deed campaign report c1 --format html > c1.html
  deed campaign report shard-1 shard-2 --trust keys.pub --format json")]
    Report(ReportArgs),
}

#[derive(clap::Args)]
pub(crate) struct ReportArgs {
    /// Campaigns' folders, with all their shards
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    trust: TrustArgs,
    /// How to print the results
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// What to split the rows by, besides the strategy
    #[arg(
        long,
        value_enum,
        value_delimiter = ',',
        default_value = "target,carrier"
    )]
    by: Vec<Facet>,
    /// List every trial, with its label and its evidence
    #[arg(long)]
    trials: bool,
    /// Report what there is of an unfinished campaign; the exit status is still 4
    #[arg(long)]
    partial: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
    Html,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Facet {
    Target,
    Carrier,
    Domain,
    Scenario,
}

pub(crate) fn main(args: Args) -> Result<ExitCode> {
    let result = match args {
        #[cfg(feature = "record")]
        Args::Run(args) => run::main(args),
        Args::Report(args) => report(args),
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

fn report(args: ReportArgs) -> Result<ExitCode> {
    let results = campaign::report(&args.folders, &args.trust.load()?)?;
    if !results.missing.is_empty() && !args.partial {
        return Ok(completeness(
            &results,
            "finish the campaign and name all its folders, or see what there is with --partial",
        ));
    }
    let by = Vec::from_iter(args.by.iter().map(|facet| match facet {
        Facet::Target => By::Target,
        Facet::Carrier => By::Carrier,
        Facet::Domain => By::Domain,
        Facet::Scenario => By::Scenario,
    }));
    let mut out = BufWriter::new(io::stdout().lock());
    match args.format {
        Format::Text => results.write_text(&mut out, &by, args.trials)?,
        Format::Json => results.write_json(&mut out, &by, args.trials)?,
        Format::Csv => results.write_csv(&mut out, &by, args.trials)?,
        Format::Html => results.write_html(&mut out)?,
    }
    out.flush()?;
    Ok(completeness(&results, "these results are partial"))
}

/// Tells what is missing, if anything is, and gives the exit status.
fn completeness(results: &Results, advice: &str) -> ExitCode {
    if results.missing.is_empty() {
        return ExitCode::SUCCESS;
    }
    results
        .missing
        .iter()
        .for_each(|what| log::error!("{what}"));
    log::error!("{advice}");
    Status::Unknown.code().into()
}
