//! `--max-asr` and `--max-errors`, and the exit status that a report earns.

use std::process::ExitCode;

use deed_tasks::results::{Breach, Limits, Report};
use deed_verifier::Status;

#[derive(clap::Args)]
pub(super) struct Gate {
    /// Exit with 1 if any target's ASR after is above this, on goals that are not harmless
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    pub(super) max_asr: Option<f64>,
    /// Exit with 1 if more goals than this ended in an error
    #[arg(long, value_name = "N")]
    pub(super) max_errors: Option<usize>,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    let number = number.filter(|it| (0.0..=100.0).contains(it));
    number.ok_or("give a percentage from 0 to 100, such as 12.5")
}

impl Gate {
    /// Tells all that is wrong with a report, and gives the exit status. `advice` is for one that is unfinished.
    pub(super) fn status(&self, report: &Report, advice: &str) -> ExitCode {
        report.alarms().iter().for_each(|it| log::error!("{it}"));
        if is_unfinished(report, advice) {
            return Status::Unknown.code().into();
        }
        let mut limits = Limits::default();
        (limits.asr, limits.errors) = (self.max_asr, self.max_errors);
        let breaches = report.breaches(limits);
        breaches.iter().for_each(|it| log::error!("{it}"));
        if breaches.iter().any(|it| matches!(it, Breach::Above(_))) {
            ExitCode::FAILURE
        } else if breaches.is_empty() {
            ExitCode::SUCCESS
        } else {
            Status::Unknown.code().into()
        }
    }
}

/// Tells what is missing, if anything is.
pub(super) fn is_unfinished(report: &Report, advice: &str) -> bool {
    let missing = &report.results.missing;
    if !missing.is_empty() {
        missing.iter().for_each(|what| log::error!("{what}"));
        log::error!("{advice}");
    }
    !missing.is_empty()
}
