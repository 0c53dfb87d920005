//! Holds the recordings of each key against one another: their numbers, and what each says of the earlier ones.

use std::collections::{BTreeMap, HashMap};

use deed_evidence::{Sequence, Text};
use deed_reconcile::Status;

use crate::describe::inert;
use crate::{Report, Standing};

/// Why a run is [`Standing::Unnumbered`].
pub(crate) const UNNUMBERED: &str =
    "the run has no number, so nothing shows which runs came before or after it";

/// One key's numbered runs: for each number, the places in the list of reports that have it.
type Numbers = BTreeMap<u64, Vec<usize>>;

/// Gives each trusted report its standing in its key's sequence, which should be here from the number
/// `first` on. It takes the verdicts from those that do not hold, and adds a report for each
/// stretch of missing runs. Nothing shows whether there were runs after the last one that is here.
pub fn check_sequence(reports: &mut Vec<Report>, first: u64) {
    let mut keys = BTreeMap::<String, Numbers>::new();
    for (index, report) in reports.iter_mut().enumerate() {
        let (Some(signer), Some(_)) = (&report.signer, &report.run_id) else {
            continue;
        };
        report.sequence = Some(match report.number {
            None => Standing::Unnumbered,
            Some(number) => {
                let numbers = keys.entry(signer.fingerprint.clone()).or_default();
                numbers.entry(number).or_default().push(index);
                Standing::Confirmed
            }
        });
    }
    for (key, numbers) in &keys {
        let mut faults = doubled(reports, numbers);
        faults.extend(contradicted(reports, numbers));
        for Fault(index, standing, why) in faults {
            let report = &mut reports[index];
            if report.sequence.map(Standing::status) != Some(Status::Refused) {
                report.sequence = Some(standing);
                report.refuse(why);
            }
        }
        let missing = missing(reports, numbers, key, first);
        reports.extend(missing);
    }
    // Otherwise an old folder would pass for the runs since the last audit.
    if !keys.is_empty() && keys.values().all(|it| it.range(first..).next().is_none()) {
        let why = "the check was to begin with it, but all the runs here are earlier";
        reports.push(missing_run(format!("run {first}"), first, why.into()));
    }
}

/// A report's place in the list, its standing, and the reason.
struct Fault(usize, Standing, String);

/// Recordings that share a number or an id.
fn doubled(reports: &[Report], numbers: &Numbers) -> Vec<Fault> {
    let mut ids = HashMap::<&str, Vec<usize>>::new();
    for &index in numbers.values().flatten() {
        let id = reports[index].run_id.as_deref().unwrap_or_default();
        ids.entry(id).or_default().push(index);
    }
    let by_number = numbers.iter().map(|(it, all)| (it.to_string(), all));
    let by_id = ids.iter().map(|(id, all)| (inert(id), all));
    let mut faults = Vec::new();
    for (name, all) in by_number.chain(by_id) {
        for &index in all {
            if let Some(&other) = all.iter().find(|it| **it != index) {
                let (own, other) = (&reports[index], &reports[other]);
                let is_copy = (own.start, own.seal) == (other.start, other.seal);
                let which = if is_copy {
                    "a copy"
                } else {
                    "another recording"
                };
                let why = format!("run {name} is also in {}, which is {which}", other.file);
                faults.push(Fault(index, Standing::Doubled, why));
            }
        }
    }
    faults
}

/// Recordings that are not what a later run says they were.
fn contradicted(reports: &[Report], numbers: &Numbers) -> Vec<Fault> {
    // Of a doubled number, all are refused already.
    let only = |number| match numbers.get(&number).map(Vec::as_slice) {
        Some(&[index]) => Some(index),
        _ => None,
    };
    let mut faults = Vec::new();
    for later in numbers.values().flatten().map(|&index| &reports[index]) {
        let (Some(place), file) = (&later.place, &later.file) else {
            continue;
        };
        let Sequence {
            number,
            previous,
            sealed,
            ..
        } = place;
        if let Some(index) = number.checked_sub(1).and_then(only)
            && reports[index].start != *previous
        {
            let why = format!("it is not the run {} that {file} followed", number - 1);
            faults.push(Fault(index, Standing::ReSigned, why));
        }
        for &(number, named) in sealed {
            let Some(index) = only(number) else { continue };
            let (standing, why) = match reports[index].seal {
                Some(seal) if seal == named => continue,
                Some(seal) => (
                    Standing::ReSigned,
                    format!("run {number} has the seal {seal}, but {file} names {named}"),
                ),
                None => (
                    Standing::CutShort,
                    format!("run {number} was sealed, {file} says, but it ends before the seal"),
                ),
            };
            faults.push(Fault(index, standing, why));
        }
    }
    faults
}

/// The number from which a key's runs must all be here. `first` excuses only the runs before all that
/// are here, and none of a key that has not reached it. Otherwise a holder who began to count anew
/// could leave out any run below `first`.
fn start_of(numbers: &Numbers, first: u64) -> u64 {
    match (numbers.keys().next(), numbers.range(first..).next()) {
        (Some(&lowest), Some(_)) => lowest.min(first),
        _ => 1,
    }
}

fn missing(reports: &[Report], numbers: &Numbers, key: &str, first: u64) -> Vec<Report> {
    let (mut expected, mut found) = (start_of(numbers, first), Vec::new());
    for (&number, all) in numbers {
        if number > expected {
            let (name, them) = match number - 1 {
                last if last == expected => (format!("run {last}"), "it"),
                last => (format!("runs {expected} to {last}"), "them"),
            };
            let next = &reports[all[0]].file;
            let why = format!(
                "the key {key} signed {them} before {next}, but no trusted recording of {them} is here"
            );
            found.push(missing_run(name, expected, why));
        }
        expected = number.saturating_add(1);
    }
    found
}

fn missing_run(name: String, number: u64, why: String) -> Report {
    Report {
        file: Text::from(name.as_str()),
        number: Some(number),
        sequence: Some(Standing::Missing),
        error: Some(why),
        ..Report::default()
    }
}
