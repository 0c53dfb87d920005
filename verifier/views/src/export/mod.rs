//! Writes results and events in the forms that other tools read.

mod csv;
mod junit;
mod patch;
mod perfetto;
mod sarif;
mod summary;

use std::io::{self, Write};

use deed_reconcile::{Integrity, Status};

pub use self::csv::csv_cell;
pub(crate) use self::csv::{write_event_heading, write_event_row};
pub(crate) use self::perfetto::Trace;
use crate::receipts::UNCONFIRMED;
use crate::{Report, Standing};

/// A form for the results of a whole set of recordings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Export {
    /// For people: a line for each recording that is not clean, and the counts.
    Summary,
    /// SARIF 2.1.0.
    Sarif,
    /// JUnit XML.
    Junit,
    /// A row for each rule of each recording.
    Csv,
}

impl Export {
    /// Writes `reports` to `out`, which should be buffered.
    pub fn write(self, reports: &[Report], out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Summary => summary::write(reports, out),
            Self::Sarif => sarif::write(reports, out),
            Self::Junit => junit::write(reports, out),
            Self::Csv => csv::write_reports(reports, out),
        }
    }
}

/// What keeps a recording from being clean whatever its rules say: a word, and a sentence.
/// Every export goes by this, so that none can leave a cause out.
fn flaw(report: &Report) -> Option<(&'static str, &str)> {
    let standing = report.receipt.filter(|it| *it != Standing::Confirmed);
    let untrusted = report.signer.as_ref().is_some_and(|it| !it.trusted);
    let error = report.error.as_deref().unwrap_or("it was not judged");
    Some(match (report.status(), standing) {
        (Status::Refused, Some(standing)) => (standing.word(), error),
        (Status::Refused, _) if untrusted => ("untrusted", error),
        (Status::Refused, _) => ("altered", error),
        (Status::Unreadable, _) => ("unreadable", error),
        _ if report.integrity != Some(Integrity::Intact) => (
            "incomplete",
            "it has no final seal, so the rest of the run is missing",
        ),
        (_, standing) => (standing?.word(), UNCONFIRMED),
    })
}

/// Whether the set was held against receipts.
fn has_receipts(reports: &[Report]) -> bool {
    reports.iter().any(|report| report.receipt.is_some())
}

const UNCHECKED: &str =
    "The completeness of this set was not checked: a run may have been withheld.";
