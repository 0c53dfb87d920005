//! The last lines of `verify` over a set of recordings.

use std::cmp::Reverse;
use std::io::{self, Write};

use deed_judge::Verdict;
use deed_reconcile::Status;

use super::{UNCHECKED, flaw, has_receipts};
use crate::describe::{counted, inert};
use crate::{Report, Standing};

const WORDS: [(Status, &str); 5] = [
    (Status::Refused, "refused"),
    (Status::Unreadable, "unreadable"),
    (Status::Matched, "with findings"),
    (Status::Unknown, "unknown"),
    (Status::Clean, "clean"),
];

pub(super) fn write(reports: &[Report], out: &mut impl Write) -> io::Result<()> {
    let mut worst_first = Vec::from_iter(reports);
    worst_first.sort_by_key(|report| Reverse(report.status()));
    writeln!(out, "Summary")?;
    for report in worst_first {
        let file = &report.file;
        if let Some((word, why)) = flaw(report) {
            writeln!(out, "  {word:<12}{file}: {why}")?;
        }
        let matched = Vec::from_iter(
            report
                .rules_that_are(Verdict::Matched)
                .map(|it| inert(&it.id)),
        );
        if !matched.is_empty() {
            writeln!(out, "  {:<12}{file}: {}", "matched", matched.join(", "))?;
        }
        let unknown = report.rules_that_are(Verdict::Unknown).count() as u64;
        if unknown > 0 {
            writeln!(
                out,
                "  {:<12}{file}: {}",
                "unknown",
                counted(unknown, "rule")
            )?;
        }
    }

    let is_withheld = |report: &&Report| report.receipt == Some(Standing::Withheld);
    let (withheld, present): (Vec<_>, Vec<_>) = reports.iter().partition(is_withheld);
    let counts = WORDS.into_iter().filter_map(|(status, word)| {
        let count = present.iter().filter(|it| it.status() == status).count();
        (count > 0).then(|| format!("{count} {word}"))
    });
    let total = counted(present.len() as u64, "recording");
    write!(out, "{total}: {}. ", Vec::from_iter(counts).join(", "))?;
    let standings = reports
        .iter()
        .map(|it| it.receipt.map_or(Status::Refused, Standing::status));
    match standings.max() {
        _ if !has_receipts(reports) => writeln!(out, "{UNCHECKED}"),
        Some(Status::Clean) => writeln!(out, "The set is complete: it matches the receipts."),
        Some(Status::Unknown) => writeln!(out, "The receipts do not confirm every run."),
        _ if withheld.is_empty() => writeln!(out, "The set does not match the receipts."),
        _ => writeln!(
            out,
            "The set does not match the receipts: {} withheld.",
            counted(withheld.len() as u64, "run")
        ),
    }
}
