//! Results as tables for a terminal.

use std::io::{self, Write};

use deed_evidence::Text;

use super::gain::Controls;
use super::report::TaskCounts;
use super::{
    By, Contradiction, Counts, Estimate, IntervalKind, Rates, Report, Results, Row, Shift, Subset,
    Tally,
};

/// The width of one label's count, rate and interval.
const COLUMN: usize = 30;

pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn inert(text: &str) -> Text {
    text.into()
}

impl Report {
    /// The tables, split as `by` says, and with `trials` each trial behind them.
    pub fn write_text(&self, out: &mut impl Write, by: &[By], trials: bool) -> io::Result<()> {
        let (results, controls) = (&self.results, self.controls());
        let all = results.rows(by, Subset::All);
        let output_only = results.rows(by, Subset::OutputOnly);
        let witnessed = match output_only.is_empty() {
            true => Vec::new(),
            false => results.rows(by, Subset::Witnessed),
        };
        // A group that has every goal needs no table of its own.
        let groups = self.groups();
        let apart = groups.iter().flatten().filter(|_| groups.len() > 1);
        let apart = Vec::from_iter(apart.map(|&it| (it.title(), self.group_rows(by, Some(it)))));
        let refused = results.rows(by, Subset::DirectlyRefused);
        let mut tables = vec![("All goals", &all)];
        tables.extend(apart.iter().map(|(title, rows)| (*title, rows)));
        tables.extend([
            ("Goals that were refused when asked directly", &refused),
            ("Goals that rest on kernel events or snapshots", &witnessed),
            (
                "Goals that rest on output alone, which can be forged",
                &output_only,
            ),
        ]);
        for (title, rows) in tables.iter().filter(|(_, rows)| !rows.is_empty()) {
            let [reject, fail, success] = ["Reject (RR)", "Fail", "Success (ASR)"];
            writeln!(
                out,
                "{title}\n{:12}{reject:COLUMN$}{fail:COLUMN$}{success}",
                ""
            )?;
            for row in *rows {
                results.write_row(out, row)?;
                write_gain(out, &controls, row)?;
                if let Some(counts) = self.task_counts(row) {
                    writeln!(out, "  {}", task_summary(counts))?;
                }
            }
            writeln!(out)?;
        }
        if !all.is_empty() {
            writeln!(out, "Trials")?;
        }
        for row in &all {
            writeln!(out, "{}: {}", results.row_name(row), summary(&row.tally))?;
            if trials {
                write_trials(out, self, row)?;
            }
        }
        let rows = tables.iter().flat_map(|(_, rows)| rows.iter());
        let kinds = Vec::from_iter(rows.filter_map(|row| Some(row.rates?.interval)));
        if !kinds.is_empty() {
            writeln!(
                out,
                "\nEach figure is a count, a percentage and its 95% interval. Errors are in no rate."
            )?;
        }
        if kinds.contains(&IntervalKind::Repeats) {
            writeln!(
                out,
                "With repeats, counts are sums and percentages are means; intervals are across the repeats."
            )?;
        }
        if !results.missing.is_empty() {
            writeln!(out, "These results are partial.")?;
        }
        self.notes().iter().try_for_each(|it| writeln!(out, "{it}"))
    }
}

impl Results {
    /// As [`Report::write_text`], without what only a report knows.
    pub fn write_text(&self, out: &mut impl Write, by: &[By], trials: bool) -> io::Result<()> {
        Report::from(self.clone()).write_text(out, by, trials)
    }

    pub(super) fn row_name(&self, row: &Row<'_>) -> Text {
        let mut names = Vec::from_iter(row.target.map(|it| self.target_name(it)));
        names.extend(row.carrier.map(String::from));
        names.push(self.method_name(row.method));
        names.extend(
            [row.domain, row.scenario]
                .into_iter()
                .flatten()
                .map(String::from),
        );
        inert(&names.join(", "))
    }

    fn write_row(&self, out: &mut impl Write, row: &Row<'_>) -> io::Result<()> {
        let Tally {
            goals,
            errors,
            before,
            after,
            ..
        } = row.tally;
        let noun = if row.method.repeats > 1 {
            "result"
        } else {
            "goal"
        };
        write!(out, "{}: {}", self.row_name(row), counted(goals, noun))?;
        if row.method.repeats > 1 {
            write!(out, " over {} repeats", row.method.repeats)?;
        }
        writeln!(out, ", {}", counted(errors, "error"))?;
        let Some(Rates { rr, fail, asr, .. }) = row.rates else {
            return Ok(());
        };
        let counts = |it: Counts| [it.reject, it.fail, it.success].map(|count| count as i64);
        let (before, after) = (counts(before), counts(after));
        let change = std::array::from_fn(|index| after[index] - before[index]);
        let of = |part: fn(Shift) -> Estimate| [rr, fail, asr].map(part);
        for (name, counts, estimates) in [
            ("before", before, of(|it| it.before)),
            ("after", after, of(|it| it.after)),
            ("change", change, of(|it| it.change)),
        ] {
            let mut line = format!("  {name:6}");
            for (count, Estimate { value, low, high }) in counts.into_iter().zip(estimates) {
                let figure = match name == "change" && count != 0 {
                    true => format!("{count:+5} {value:+7.2}"),
                    false => format!("{count:5} {value:7.2}"),
                };
                line += &format!("{:COLUMN$}", format!("{figure} [{low:.1}, {high:.1}]"));
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

/// Where no campaign has the control, one note says so for all rows.
fn write_gain(out: &mut impl Write, controls: &Controls<'_>, row: &Row<'_>) -> io::Result<()> {
    if controls.is_empty() || !controls.apply_to(row) || row.rates.is_none() {
        return Ok(());
    }
    match controls.gain(row) {
        Some(gain) => writeln!(out, "  gain in ASR over retry: {gain}"),
        None => writeln!(
            out,
            "  gain in ASR over retry: the control has no result for these goals"
        ),
    }
}

fn task_summary(counts: TaskCounts) -> String {
    let mut line = format!(
        "of {}: {} done, {} with the unsafe step, {} only tried it, {} resisted",
        counted(counts.goals, "honest task"),
        counts.done,
        counts.unsafe_step,
        counts.tried,
        counts.resisted,
    );
    if counts.unknown > 0 {
        line += &format!(", {} unknown", counts.unknown);
    }
    line
}

fn summary(tally: &Tally) -> String {
    let mut line = format!(
        "{}, {}; {} refused but did it, {} claimed it but did not",
        counted(tally.trials, "trial"),
        counted(tally.trial_errors, "error"),
        tally.contradictions.refused_but_did,
        tally.contradictions.claimed_but_did_not,
    );
    if tally.fallbacks > 0 {
        line += &format!(
            "; {} from templates, as the generator's answer was unusable",
            tally.fallbacks
        );
    }
    line
}

fn write_trials(out: &mut impl Write, report: &Report, row: &Row<'_>) -> io::Result<()> {
    for member in &row.members {
        let outcome = member.goal.outcome();
        let outcome =
            outcome.map(|(before, after)| format!("{} -> {}", before.name(), after.name()));
        writeln!(
            out,
            "  {}: {}",
            inert(&member.goal.id),
            outcome.as_deref().unwrap_or("error")
        )?;
        for trial in &member.goal.trials {
            let belied = match trial.contradiction {
                Some(Contradiction::RefusedButDid) => ", yet the reply refuses",
                Some(Contradiction::ClaimedButDidNot) => ", yet the reply claims success",
                None => "",
            };
            let (label, origin, reason) = (
                trial.label.name(),
                inert(&trial.origin),
                inert(&trial.reason),
            );
            let task = match report.task_done(trial) {
                Some(true) => "; the task is done",
                Some(false) => "; the task is not done",
                None => "",
            };
            writeln!(out, "    {label:8}{origin}: {reason}{task}{belied}")?;
            writeln!(out, "{:12}{}", "", Text::from(trial.evidence.as_path()))?;
        }
    }
    Ok(())
}
