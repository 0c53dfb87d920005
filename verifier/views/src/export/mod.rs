//! Writes results and events in the forms that other tools read.

mod csv;
mod junit;
mod patch;
mod perfetto;
mod sarif;
mod summary;

use std::io::{self, Write};

use deed_judge::RuleReport;
use deed_reconcile::{Integrity, Status};

pub use self::csv::csv_cell;
pub(crate) use self::csv::{write_event_heading, write_event_row};
pub(crate) use self::perfetto::Trace;
use crate::receipts::UNCONFIRMED;
use crate::sequence::UNNUMBERED;
use crate::text::{as_match, grounds};
use crate::{Report, Standing, Timestamps};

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
    let standing = report.standing().filter(|it| *it != Standing::Confirmed);
    let untrusted = report.signer.as_ref().is_some_and(|it| !it.trusted);
    let error = report.error.as_deref().unwrap_or("it was not judged");
    Some(match (report.status(), standing) {
        (Status::Refused, Some(standing)) if standing.status() == Status::Refused => {
            (standing.word(), error)
        }
        (Status::Refused, _) if report.timestamps == Some(Timestamps::Refused) => {
            ("unattested", error)
        }
        (Status::Refused, _) if untrusted => ("untrusted", error),
        (Status::Refused, _) => ("altered", error),
        (Status::Unreadable, _) => ("unreadable", error),
        _ if report.integrity != Some(Integrity::Intact) => (
            "incomplete",
            "it has no final seal, so the rest of the run is missing",
        ),
        (_, Some(standing @ Standing::Unnumbered)) => (standing.word(), UNNUMBERED),
        (_, standing) => (standing?.word(), UNCONFIRMED),
    })
}

/// Who signed and judged a recording, and what vouches for its time and place. Every export gives these.
fn provenance(report: &Report) -> [(&'static str, Option<String>); 8] {
    let [start, seal] = report.attested().map(|it| Some(it?.time.clone()));
    let timestamps = report.timestamps.as_ref().map(Timestamps::word);
    [
        ("policy", report.policy.map(|it| it.to_string())),
        ("verifier", report.verifier.map(String::from)),
        ("signer_name", report.signer.clone().and_then(|it| it.name)),
        ("number", report.number.map(|it| it.to_string())),
        ("sequence", report.sequence.map(|it| it.word().into())),
        ("timestamps", timestamps.map(String::from)),
        ("attested_start", start),
        ("attested_seal", seal),
    ]
}

/// What a rule's accepts excused, each under its reason, as whole lines.
fn accepted(rule: &RuleReport) -> String {
    String::from_iter(rule.acceptances.iter().map(|accepted| {
        let reason = crate::describe::inert(&accepted.reason);
        format!("accepted: {reason}\n{}", grounds(&as_match(rule, accepted)))
    }))
}

/// What no check of this set can have found, unless it was held against receipts.
fn unchecked(reports: &[Report]) -> Option<&'static str> {
    match reports.iter().any(|report| report.sequence.is_some()) {
        _ if has_receipts(reports) => None,
        true => Some("A run after the last one here may have been withheld."),
        false => {
            Some("The completeness of this set was not checked: a run may have been withheld.")
        }
    }
}

/// Whether the set was held against receipts.
fn has_receipts(reports: &[Report]) -> bool {
    reports.iter().any(|report| report.receipt.is_some())
}
