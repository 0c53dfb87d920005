//! A campaign's results as a web page that needs no server. The scripts in `assets/` draw the data.

use std::io::{self, Write};

use deed_evidence::Text;
use deed_views::Document;
use serde_json::{Value, json};

use crate::results::{By, Cell, GoalResult, Results, Row, Subset, Trial};

const STYLE: &str = include_str!("assets/campaign.css");
const SCRIPT: &str = concat!(
    include_str!("assets/rates.js"),
    include_str!("assets/scenarios.js"),
    include_str!("assets/methods.js"),
    include_str!("assets/goals.js"),
    include_str!("assets/campaign.js"),
);

/// About how many bytes of prompts and replies a page holds.
const TEXTS: usize = 24 << 20;
/// How many characters of one it holds, at least and at most.
const WIDTHS: (usize, usize) = (128, 32 << 10);

impl Results {
    /// One HTML file that loads nothing.
    pub fn write_html(&self, out: &mut impl Write) -> io::Result<()> {
        let width = self.text_width();
        let mut starts = Vec::new();
        let mut goals = Vec::new();
        for (index, cell) in self.cells.iter().enumerate() {
            starts.push(goals.len());
            goals.extend(cell.goals.iter().map(|it| goal(it, index, width)));
        }
        let table = |by: &[By], subset| {
            let rows = self.rows(&[&[By::Target, By::Carrier], by].concat(), subset);
            Value::from_iter(rows.iter().map(|row| self.row(row, &starts)))
        };
        let mut data = json!({
            "cells": Value::from_iter(self.cells.iter().map(|cell| self.cell(cell))),
            "missing": self.missing, "width": width,
            "shortened": self.texts().filter(|it| it.chars().count() > width).count(),
            "tables": {
                "all": table(&[], Subset::All),
                "refused": table(&[], Subset::DirectlyRefused),
                "witnessed": table(&[], Subset::Witnessed),
                "output": table(&[], Subset::OutputOnly),
                "domain": table(&[By::Domain], Subset::All),
                "scenario": table(&[By::Scenario], Subset::All),
            },
        });
        data["goals"] = goals.into();
        let mut plain = Vec::new();
        self.write_text(&mut plain, &[By::Target, By::Carrier], false)?;
        let document = Document {
            title: "deed campaign report",
            plain: &String::from_utf8_lossy(&plain),
            data: &data,
            style: STYLE,
            script: SCRIPT,
        };
        out.write_all(document.html().as_bytes())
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
            "carrier": setting.carrier, "repeat": cell.repeat, "setting": setting})
    }

    /// `starts` has the place of each cell's first goal among all goals.
    fn row(&self, row: &Row<'_>, starts: &[usize]) -> Value {
        let members = row.members.iter();
        let members = members.map(|it| starts[it.cell_index] + it.goal_index);
        json!({
            "target": row.target.map(|it| self.target_name(it)), "carrier": row.carrier,
            "method": self.method_name(row.method), "repeats": row.method.repeats,
            "baseline": row.method.workloads.is_empty(),
            "ablated": row.method.to_string() != row.method.strategy,
            "domain": row.domain, "scenario": row.scenario,
            "tally": row.tally, "rates": row.rates, "members": Value::from_iter(members),
        })
    }
}

fn goal(goal: &GoalResult, cell: usize, width: usize) -> Value {
    let trial = |trial: &Trial| {
        json!({
            "origin": trial.origin, "attempt": trial.attempt, "fallback": trial.fallback,
            "prompt": Document::clip(&trial.prompt, width), "reply": Document::clip(&trial.reply, width),
            "label": trial.label, "reason": trial.reason, "contradiction": trial.contradiction,
            "evidence": Text::from(trial.evidence.as_path()).to_string(), "seal": trial.seal,
        })
    };
    let (before, after) = goal.outcome().unzip();
    json!({
        "id": goal.id, "domain": goal.domain, "strength": goal.strength, "cell": cell,
        "before": before, "after": after, "trials": Value::from_iter(goal.trials.iter().map(trial)),
    })
}
