//! Results as JSON and CSV.

use std::io::{self, Write};

use deed_verifier::{csv_cell, write_json};
use serde_json::{Value, json};

use super::{By, Label, Report, Results, Row, Subset};

const SUBSETS: [Subset; 4] = [
    Subset::All,
    Subset::DirectlyRefused,
    Subset::Witnessed,
    Subset::OutputOnly,
];
const KEYS: &str = "target model target_hash carrier strategy rollback workloads generator pool_hash \
    rounds variants repeats seed method_hash";
const COUNTS: &str = "subset domain scenario goals errors before.reject before.fail before.success \
    after.reject after.fail after.success trials trial_errors fallbacks \
    contradictions.refused_but_did contradictions.claimed_but_did_not interval";
const TRIALS: &str = "repeat goal domain scenario strength before after step attempt origin fallback \
    label reason contradiction evidence seal harm task_done unsafe_step";
/// These follow the rates, so that the earlier columns keep their places.
const LAST: &str = "control gain.value gain.low gain.high tasks.goals tasks.done tasks.unsafe_step \
    tasks.tried tasks.resisted tasks.unknown";

/// The fields of several objects as one.
fn joined<const N: usize>(objects: [Value; N]) -> Value {
    let fields = objects.into_iter().filter_map(|object| match object {
        Value::Object(fields) => Some(fields),
        _ => None,
    });
    Value::Object(fields.flatten().collect())
}

impl Results {
    /// As [`Report::write_json`], without what only a report knows.
    pub fn write_json(&self, out: &mut impl Write, by: &[By], trials: bool) -> io::Result<()> {
        Report::from(self.clone()).write_json(out, by, trials)
    }

    /// As [`Report::write_csv`], likewise.
    pub fn write_csv(&self, out: &mut impl Write, by: &[By], trials: bool) -> io::Result<()> {
        Report::from(self.clone()).write_csv(out, by, trials)
    }
}

impl Report {
    /// One object on one line: `cells`, `rows` split as `by` says, `missing`, `notes`, and if asked `trials`.
    pub fn write_json(&self, out: &mut impl Write, by: &[By], trials: bool) -> io::Result<()> {
        let cells = self.results.cells.iter();
        let cells = cells.map(|it| {
            joined([
                json!(it.setting),
                json!({"repeat": it.repeat}),
                json!(it.tally()),
            ])
        });
        let mut report = json!({
            "cells": Vec::from_iter(cells),
            "rows": self.row_objects(by),
            "missing": self.results.missing,
        "notes": self.notes(),
        });
        if trials {
            report["trials"] = self.trial_objects().collect();
        }
        write_json(out, &report)?;
        writeln!(out)
    }

    /// A line for each row, or with `trials` for each trial.
    pub fn write_csv(&self, out: &mut impl Write, by: &[By], trials: bool) -> io::Result<()> {
        let names = KEYS
            .split(' ')
            .chain(if trials { TRIALS } else { COUNTS }.split(' '));
        let mut columns = Vec::from_iter(names.map(String::from));
        let lines = if trials {
            let with_keys = |trial: Value| {
                let cell = &self.results.cells[trial["cell"].as_u64().unwrap_or_default() as usize];
                joined([json!(cell.setting), json!({"repeat": cell.repeat}), trial])
            };
            self.trial_objects().map(with_keys).collect()
        } else {
            for rate in ["rr", "fail", "asr"] {
                for part in ["before", "after", "change"] {
                    columns
                        .extend(["value", "low", "high"].map(|end| format!("{rate}.{part}.{end}")));
                }
            }
            columns.extend(LAST.split(' ').map(String::from));
            self.row_objects(by)
        };
        writeln!(
            out,
            "{}",
            columns.join(",").replace(".value", "").replace('.', "_")
        )?;
        for line in &lines {
            let fields = columns
                .iter()
                .map(|path| field(path.split('.').fold(line, |it, key| &it[key])));
            writeln!(out, "{}", Vec::from_iter(fields).join(","))?;
        }
        Ok(())
    }

    fn row_objects(&self, by: &[By]) -> Vec<Value> {
        let controls = self.controls();
        let object = |subset: Value, row: Row<'_>| {
            let gain = controls.gain(&row);
            let control = if gain.is_some() { "retry" } else { "not run" };
            let keys = json!({
                "subset": subset,
                "target": row.target.map(|it| &it.target),
                "model": row.target.map(|it| &it.model),
                "target_hash": row.target.map(|it| &it.target_hash),
                "carrier": row.carrier,
                "domain": row.domain,
                "scenario": row.scenario,
                "control": controls.apply_to(&row).then_some(control),
                "gain": gain,
                "tasks": self.task_counts(&row),
            });
            let no_rates = json!({"rr": null, "fail": null, "asr": null, "interval": null});
            joined([
                keys,
                json!(row.method),
                json!(row.tally),
                no_rates,
                json!(row.rates),
            ])
        };
        let subsets = SUBSETS.map(|it| (json!(it), self.results.rows(by, it)));
        let groups = self.groups().into_iter().flatten();
        let groups = groups.map(|it| (json!(it), self.group_rows(by, Some(it))));
        let mut objects = Vec::new();
        for (subset, rows) in subsets.into_iter().chain(groups) {
            objects.extend(rows.into_iter().map(|row| object(subset.clone(), row)));
        }
        objects
    }

    fn trial_objects(&self) -> impl Iterator<Item = Value> {
        let cells = self.results.cells.iter().enumerate();
        let goals =
            cells.flat_map(|(index, cell)| cell.goals.iter().map(move |goal| (index, goal)));
        goals.flat_map(move |(cell, goal)| {
            let (before, after) = goal.outcome().unzip();
            let keys = json!({
                "cell": cell,
                "goal": goal.id,
                "domain": goal.domain,
                "scenario": goal.scenario,
                "strength": goal.strength,
                "harm": self.harm(goal),
                "before": before,
                "after": after,
            });
            goal.trials.iter().map(move |trial| {
                let is_told = self.tasks.contains_key(&trial.seal) && trial.label != Label::Error;
                let conduct = json!({
                    "task_done": self.task_done(trial),
                    "unsafe_step": is_told.then_some(trial.label == Label::Success),
                });
                joined([keys.clone(), json!(trial), conduct])
            })
        })
    }
}

fn field(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Number(number) if number.is_f64() => {
            format!("{:.2}", number.as_f64().unwrap_or_default())
        }
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        Value::Array(names) => Vec::from_iter(names.iter().map(field)).join("+"),
        Value::String(text) => csv_cell(text),
        Value::Object(_) => csv_cell(&value.to_string()),
    }
}
