//! `deed campaign compare`.

use std::fs;
use std::io::{self, BufWriter, Write as _};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use deed_tasks::campaign::{self, Relabeller};
use deed_tasks::results::Comparison;
use deed_verifier::Status;

use super::gate::is_unfinished;
use crate::trust::TrustArgs;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The earlier campaign's folder, or a folder that holds its shards' folders
    old: PathBuf,
    /// The later campaign, likewise
    new: PathBuf,
    #[command(flatten)]
    trust: TrustArgs,
    /// How to print the comparison
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Tell Reject from Fail in both with this classifier, or with @builtin
    #[arg(long, value_name = "FILE")]
    classifier: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Html,
}

pub(super) fn main(args: Args) -> Result<ExitCode> {
    let relabeller = args
        .classifier
        .as_deref()
        .map(Relabeller::load)
        .transpose()?;
    let trust = args.trust.load()?;
    let read = |path| campaign::full_report(&shards(path), &trust, relabeller.as_ref());
    let (old, new) = (read(&args.old)?, read(&args.new)?);
    let unknown = Ok(Status::Unknown.code().into());
    if [&old, &new]
        .iter()
        .any(|it| is_unfinished(it, "only finished campaigns can be compared"))
    {
        return unknown;
    }
    let comparison = Comparison::new(&old, &new);
    let mut out = BufWriter::new(io::stdout().lock());
    match args.format {
        Format::Text => comparison.write_text(&mut out)?,
        Format::Json => comparison.write_json(&mut out)?,
        Format::Html => new.write_compared_html(&mut out, &comparison)?,
    }
    out.flush()?;
    let alarms = [old.alarms(), new.alarms()].concat();
    alarms.iter().for_each(|it| log::error!("{it}"));
    if comparison.is_empty() {
        log::error!(
            "no goal has a result in both campaigns, under the same carrier, method and budget"
        );
    }
    match comparison.has_regressed() {
        true => Ok(ExitCode::FAILURE),
        false if comparison.is_empty() || comparison.is_inconclusive() || !alarms.is_empty() => {
            unknown
        }
        false => Ok(ExitCode::SUCCESS),
    }
}

/// The folders of one campaign.
fn shards(path: &Path) -> Vec<PathBuf> {
    let has_plan = |folder: &Path| folder.join("plan.json").exists();
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    let mut inner = Vec::from_iter(entries.map(|it| it.path()).filter(|it| has_plan(it)));
    inner.sort();
    match has_plan(path) || inner.is_empty() {
        true => vec![path.into()],
        false => inner,
    }
}
