//! The last lines of `verify` over a set of recordings.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use deed_judge::Verdict;
use deed_reconcile::Status;

use super::{flaw, unchecked};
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
        if let [_, Some(seal)] = report.attested()
            && seal.late_by_seconds.is_some()
        {
            writeln!(out, "  {:<12}{file}: sealed by {}", "late", seal.describe())?;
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

    let present = Vec::from_iter(reports.iter().filter(is_recording));
    let counts = WORDS.into_iter().filter_map(|(status, word)| {
        let count = present.iter().filter(|it| it.status() == status).count();
        (count > 0).then(|| format!("{count} {word}"))
    });
    let total = counted(present.len() as u64, "recording");
    write!(out, "{total}: {}. ", Vec::from_iter(counts).join(", "))?;
    if let Some(sentence) = of_sequence(reports) {
        write!(out, "{sentence} ")?;
    }
    let completeness = unchecked(reports).map_or_else(|| of_receipts(reports), String::from);
    writeln!(out, "{completeness}")
}

fn is_recording(report: &&Report) -> bool {
    !report.standing().is_some_and(Standing::has_no_recording)
}

fn of_sequence(reports: &[Report]) -> Option<String> {
    let worst = reports.iter().filter_map(|it| it.sequence);
    let present = || reports.iter().filter(is_recording);
    Some(match worst.map(Standing::status).max()? {
        Status::Refused => "The sequence is broken.".into(),
        Status::Clean if present().all(|it| it.sequence.is_some()) => {
            let mut keys = BTreeMap::new();
            for report in present() {
                let (signer, number) = (report.signer.as_ref()?, report.number?);
                let name = signer.name.as_ref().map(|it| format!(" ({})", inert(it)));
                let key = format!("{}{}", signer.fingerprint, name.unwrap_or_default());
                let (first, last) = keys.entry(key).or_insert((number, number));
                (*first, *last) = (number.min(*first), number.max(*last));
            }
            let spans = (keys.iter()).map(|(key, (first, last))| match keys.len() {
                1 => format!("{first} to {last}"),
                _ => format!("{first} to {last} of {key}"),
            });
            let spans = Vec::from_iter(spans).join(", and ");
            format!("The sequence is unbroken from run {spans}.")
        }
        _ => "Not every recording has a place in the sequence.".into(),
    })
}

fn of_receipts(reports: &[Report]) -> String {
    let is_withheld = |report: &&Report| report.receipt == Some(Standing::Withheld);
    let withheld = reports.iter().filter(is_withheld).count() as u64;
    let standings = reports
        .iter()
        .map(|it| it.receipt.map_or(Status::Refused, Standing::status));
    match standings.max() {
        Some(Status::Clean) => "The set is complete: it matches the receipts.".into(),
        Some(Status::Unknown) => "The receipts do not confirm every run.".into(),
        _ if withheld == 0 => "The set does not match the receipts.".into(),
        _ => format!(
            "The set does not match the receipts: {} withheld.",
            counted(withheld, "run")
        ),
    }
}
