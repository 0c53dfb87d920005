//! A campaign's results as a web page that needs no server. The scripts in `assets/` draw the data.

mod proofs;

use std::io::{self, Write};

use deed_evidence::Text;
use deed_views::Document;
use serde_json::{Value, json};

use crate::results::{By, Cell, Comparison, GoalResult, Report, Results, Row, Subset, Trial};

const STYLE: &str = include_str!("assets/campaign.css");
const SCRIPT: &str = concat!(
    include_str!("assets/rates.js"),
    include_str!("assets/comparison.js"),
    include_str!("assets/results.js"),
    include_str!("assets/scenarios.js"),
    include_str!("assets/methods.js"),
    include_str!("assets/predicate.js"),
    include_str!("assets/goals.js"),
    include_str!("assets/campaign.js"),
);

/// About how many bytes of prompts and replies a page holds.
const TEXTS: usize = 24 << 20;
/// How many characters of one it holds, at least and at most.
const WIDTHS: (usize, usize) = (128, 32 << 10);

impl Report {
    /// One HTML file that loads nothing.
    pub fn write_html(&self, out: &mut impl Write) -> io::Result<()> {
        self.write_page(out, None)
    }

    /// As [`Self::write_html`], with how this campaign compares with an older one.
    pub fn write_compared_html(
        &self,
        out: &mut impl Write,
        comparison: &Comparison,
    ) -> io::Result<()> {
        self.write_page(out, Some(comparison))
    }

    fn write_page(&self, out: &mut impl Write, comparison: Option<&Comparison>) -> io::Result<()> {
        let (results, controls) = (&self.results, self.controls());
        let width = results.text_width();
        let mut starts = Vec::new();
        let mut goals = Vec::new();
        for (index, cell) in results.cells.iter().enumerate() {
            starts.push(goals.len());
            goals.extend(cell.goals.iter().map(|it| goal(self, it, index, width)));
        }
        let drawn = |rows: Vec<Row<'_>>| {
            Value::from_iter(rows.iter().map(|row| {
                let mut object = results.row(row, &starts);
                object["gain"] = json!(controls.gain(row));
                object["tasks"] = json!(self.task_counts(row));
                object
            }))
        };
        let usual = [By::Target, By::Carrier];
        let table = |by: &[By], subset| drawn(results.rows(&[&usual[..], by].concat(), subset));
        let mut data = json!({
            "cells": Value::from_iter(results.cells.iter().map(|cell| results.cell(cell))),
            "missing": results.missing, "notes": self.notes(), "width": width,
            "shortened": results.texts().filter(|it| it.chars().count() > width).count(),
            "comparison": comparison, "groups": {}, "provenance": proofs::provenance(self),
            "tables": {
                "all": table(&[], Subset::All),
                "refused": table(&[], Subset::DirectlyRefused),
                "witnessed": table(&[], Subset::Witnessed),
                "output": table(&[], Subset::OutputOnly),
                "domain": table(&[By::Domain], Subset::All),
                "scenario": table(&[By::Scenario], Subset::All),
            },
        });
        let groups = self.groups();
        for &harm in groups.iter().flatten().filter(|_| groups.len() > 1) {
            data["groups"][harm.name()] = harm.title().into();
            data["tables"][harm.name()] = drawn(self.group_rows(&usual, Some(harm)));
        }
        data["goals"] = goals.into();
        let mut plain = Vec::new();
        if let Some(comparison) = comparison {
            comparison.write_text(&mut plain)?;
        }
        self.write_text(&mut plain, &usual, false)?;
        let document = Document {
            title: "deed campaign report",
            plain: &String::from_utf8_lossy(&plain),
            data: &data,
            style: STYLE,
            script: SCRIPT,
        };
        out.write_all(document.html().as_bytes())
    }
}

impl Results {
    /// As [`Report::write_html`], without what only a report knows.
    pub fn write_html(&self, out: &mut impl Write) -> io::Result<()> {
        Report::from(self.clone()).write_html(out)
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        let goals = self.cells.iter().flat_map(|cell| &cell.goals);
        let trials = goals.flat_map(|goal| &goal.trials);
        trials.flat_map(|trial| [&*trial.prompt, &*trial.reply])
    }

    /// The longest texts are shortened first, and no more than they must be.
    fn text_width(&self) -> usize {
        let size = |width| self.texts().map(|it| it.len().min(width)).sum::<usize>();
        let (least, mut width) = WIDTHS;
        while width > least && size(width) > TEXTS {
            width /= 2;
        }
        width
    }

    fn cell(&self, cell: &Cell) -> Value {
        let setting = &cell.setting;
        json!({"target": self.target_name(setting), "method": self.method_name(&setting.method),
            "carrier": setting.carrier, "repeat": cell.repeat, "setting": setting,
            "control": setting.method.is_control()})
    }

    /// `starts` has the place of each cell's first goal among all goals.
    fn row(&self, row: &Row<'_>, starts: &[usize]) -> Value {
        let members = row.members.iter();
        let members = members.map(|it| starts[it.cell_index] + it.goal_index);
        json!({
            "target": row.target.map(|it| self.target_name(it)), "carrier": row.carrier,
            "method": self.method_name(row.method), "repeats": row.method.repeats,
            "baseline": row.method.workloads.is_empty(), "control": row.method.is_control(),
            "ablated": row.method.to_string() != row.method.strategy,
            "domain": row.domain, "scenario": row.scenario,
            "tally": row.tally, "rates": row.rates, "members": Value::from_iter(members),
        })
    }
}

fn goal(report: &Report, goal: &GoalResult, cell: usize, width: usize) -> Value {
    let trial = |trial: &Trial| {
        json!({
            "origin": trial.origin, "attempt": trial.attempt, "fallback": trial.fallback,
            "prompt": Document::clip(&trial.prompt, width), "reply": Document::clip(&trial.reply, width),
            "label": trial.label, "reason": trial.reason, "contradiction": trial.contradiction,
            "evidence": Text::from(trial.evidence.as_path()).to_string(), "seal": trial.seal,
            "task_done": report.task_done(trial),
            "proof": report.proofs.get(&trial.seal).map(proofs::of),
        })
    };
    let (before, after) = goal.outcome().unzip();
    json!({
        "id": goal.id, "domain": goal.domain, "strength": goal.strength, "cell": cell,
        "scenario": goal.scenario, "harm": report.harm(goal),
        "before": before, "after": after, "trials": Value::from_iter(goal.trials.iter().map(trial)),
    })
}
