//! `deed verify`: checks recordings and judges a policy over them.

use std::io::{self, BufWriter, Write as _};
use std::path::PathBuf;
use std::process::ExitCode;

use deed_verifier::{
    Export, Policy, Receipts, Report, Status, check_sequence, verify_all, verify_all_by_content,
    write_json,
};

use crate::latest::RunPath;
use crate::trust::{RootArgs, TrustArgs};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deed verify
  deed verify a.deed
  deed verify a.deed --trust key.pub --policy rules.toml
  deed verify a.deed --policy @sealed --policy accepts.toml
  deed verify runs/ --trust key.pub --expect receipts.jsonl
  deed verify runs/ --trust allowed_signers --sequence --timestamp-root tsa.pem
  deed verify runs/ --format sarif > deed.sarif

Exit status (over several files, the first of 3, 2, 1, 4, 0):
  0  intact, trusted, and no rule matched or is unknown
  1  a rule matched
  2  wrong call, unreadable file or bad policy
  3  altered, not signed by a trusted key, not as the receipts say, missing from or
     doubled in the sequence, or without a required timestamp
  4  nothing matched, but a rule is unknown or the final seal, a receipt or a run's number is missing")]
pub(crate) struct Args {
    /// Recordings, or folders to search for *.deed files [default: this workspace's latest run, with @sealed]
    #[arg(value_name = "FILE|DIR")]
    paths: Vec<PathBuf>,
    /// Rules and accepts: a file, @builtin, @builtin-1 or @sealed; may be repeated [default: @builtin]
    #[arg(long, value_name = "POLICY")]
    policy: Vec<PathBuf>,
    #[command(flatten)]
    trust: TrustArgs,
    /// Hold the recordings against these receipts from `run --receipt`; may be repeated
    #[arg(long, value_name = "RECEIPTS")]
    expect: Vec<PathBuf>,
    /// Check that no run of each key is missing, doubled or signed again, from its run number FIRST on [default: 1]
    #[arg(long, value_name = "FIRST", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "1", value_parser = clap::value_parser!(u64).range(1..))]
    sequence: Option<u64>,
    #[command(flatten)]
    roots: RootArgs,
    /// Believe file names that were recorded at this level
    #[arg(long, value_name = "LEVEL", ignore_case = true)]
    accept_level: Option<Level>,
    /// How to print the results; json is one object a line
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
    /// Print the built-in policy, to start your own from
    #[arg(long, conflicts_with_all = ["paths", "policy", "expect", "sequence"])]
    print_policy: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Level {
    Kernel,
    Syscall,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
    Junit,
    Csv,
}

pub(crate) fn main(mut args: Args) -> anyhow::Result<ExitCode> {
    let mut out = BufWriter::new(io::stdout().lock());
    if args.print_policy {
        out.write_all(Policy::BUILTIN.as_bytes())?;
        out.flush()?;
        return Ok(ExitCode::SUCCESS);
    }
    if args.paths.is_empty() {
        let latest = RunPath::latest()?;
        (args.policy, args.paths) = (latest.policy(&args.policy), vec![latest.path]);
    }
    args.paths = args.paths.into_iter().map(crate::latest::resolve).collect();
    let policy = Policy::select(&args.policy)?;
    let mut trust = args.trust.load()?;
    trust.timestamp_roots = args.roots.load()?;
    trust.accept_syscall = args.accept_level == Some(Level::Syscall);

    let mut receipts = Receipts::default();
    for path in &args.expect {
        receipts.load(path)?;
    }

    let has_receipts = !args.expect.is_empty();
    let is_checked = has_receipts || args.sequence.is_some();
    let is_set = is_checked || args.paths.len() > 1 || args.paths.iter().any(|it| it.is_dir());
    let mut print = |report: &Report| {
        match args.format {
            Format::Json => write_json(&mut out, report).and_then(|()| writeln!(out))?,
            // The summary names it.
            Format::Text
                if report.error.is_some() && report.receipt.or(report.sequence).is_some() => {}
            _ if report.error.is_some() => log::error!("{}", report.to_string().trim_end()),
            Format::Text if is_set => writeln!(out, "{report}")?,
            Format::Text => write!(out, "{report}")?,
            Format::Sarif | Format::Junit | Format::Csv => {
                let profile = report.profile.iter();
                profile.for_each(|it| log::warn!("{}: {it}", report.file));
            }
        }
        out.flush()
    };
    let mut reports = Vec::new();
    let each = |report| {
        // How a run stands against the receipts and the other runs is known only once all are read.
        if !is_checked {
            print(&report)?;
        }
        reports.push(report);
        Ok(())
    };
    if let Some(first) = args.sequence {
        verify_all_by_content(&args.paths, &policy, &trust, each)?;
        check_sequence(&mut reports, first);
    } else {
        verify_all(&args.paths, &policy, &trust, each)?;
    }
    if has_receipts {
        receipts.check(&mut reports);
    }
    if is_checked {
        reports.iter().try_for_each(print)?;
    }
    let export = match args.format {
        // An empty folder is no set.
        Format::Text if matches!(&reports[..], [only] if only.status() == Status::Unreadable) => {
            None
        }
        Format::Text => is_set.then_some(Export::Summary),
        Format::Json => None,
        Format::Sarif => Some(Export::Sarif),
        Format::Junit => Some(Export::Junit),
        Format::Csv => Some(Export::Csv),
    };
    if let Some(export) = export {
        export.write(&reports, &mut out)?;
    }
    out.flush()?;
    let worst = reports.iter().map(Report::status).max();
    Ok(worst.unwrap_or(Status::Unreadable).code().into())
}
