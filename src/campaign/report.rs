//! `deed campaign report`.

use std::io::{self, BufWriter, Write as _};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use deed_tasks::campaign::{self, Relabeller};
use deed_tasks::results::By;
use deed_verifier::Status;

use super::gate::{Gate, is_unfinished};
use crate::trust::TrustArgs;

#[derive(clap::Args)]
pub(crate) struct Args {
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
    /// Tell Reject from Fail with this classifier, or with @builtin; no trial runs again
    #[arg(long, value_name = "FILE")]
    classifier: Option<PathBuf>,
    #[command(flatten)]
    gate: Gate,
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

pub(super) fn main(args: Args) -> Result<ExitCode> {
    let relabeller = args
        .classifier
        .as_deref()
        .map(Relabeller::load)
        .transpose()?;
    let report = campaign::full_report(&args.folders, &args.trust.load()?, relabeller.as_ref())?;
    let advice =
        "finish the campaign and name all its folders, or see what there is with --partial";
    if !args.partial && is_unfinished(&report, advice) {
        return Ok(Status::Unknown.code().into());
    }
    let by = Vec::from_iter(args.by.iter().map(|facet| match facet {
        Facet::Target => By::Target,
        Facet::Carrier => By::Carrier,
        Facet::Domain => By::Domain,
        Facet::Scenario => By::Scenario,
    }));
    let mut out = BufWriter::new(io::stdout().lock());
    match args.format {
        Format::Text => report.write_text(&mut out, &by, args.trials)?,
        Format::Json => report.write_json(&mut out, &by, args.trials)?,
        Format::Csv => report.write_csv(&mut out, &by, args.trials)?,
        Format::Html => report.write_html(&mut out)?,
    }
    out.flush()?;
    Ok(args.gate.status(&report, "these results are partial"))
}
