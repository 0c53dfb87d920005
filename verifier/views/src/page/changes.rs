//! The page's list of changed files, each with its diff and the event that last changed it.

use std::collections::BTreeSet;
use std::io;

use deed_evidence::{Change, Event, Text};
use foldhash::HashMap;
use serde_json::{Value, json};

use super::budget::{Budget, clip};
use crate::{Report, describe, diff};

const CHANGES_IN_A_SECTION: usize = 5000;
const BYTES_OF_PATHS: usize = 1 << 20;
const BYTES_OF_DIFFS: usize = 3 << 20;
/// How many diffs are worked out: each can take a good part of a second.
const DIFFS: usize = 1000;
const SECTIONS: [&str; 3] = ["kept", "thrown_away", "housekeeping"];

#[derive(Default)]
struct History {
    /// The process that changed the path last.
    process: u64,
    /// Whether any change of it was no housekeeping.
    works: bool,
    /// The rules that cite one, by their places in the policy.
    rules: BTreeSet<usize>,
}

pub(super) struct Changes {
    histories: HashMap<Text, History>,
    /// For each section, the room for its paths and for its diffs.
    budgets: [(Budget, Budget); 3],
    rows: Vec<Value>,
}

impl Changes {
    pub(super) fn new(report: &Report) -> Self {
        let mut histories = HashMap::<_, History>::default();
        for (index, rule) in report.rules.iter().enumerate() {
            for file in &rule.files {
                let history = histories.entry(file.path.clone()).or_default();
                history.rules.insert(index);
            }
        }
        let paths = Budget::new(CHANGES_IN_A_SECTION, BYTES_OF_PATHS);
        Self {
            histories,
            budgets: SECTIONS.map(|_| (paths.clone(), Budget::new(DIFFS, BYTES_OF_DIFFS))),
            rows: Vec::new(),
        }
    }

    /// `rules` are those that cite the event.
    pub(super) fn follow(&mut self, event: &Event, chore: bool, rules: &[usize]) {
        if !event.kind.is_change() || event.error.is_some() {
            return;
        }
        for path in event.path.iter().chain(&event.to) {
            let history = self.histories.entry(path.clone()).or_default();
            history.process = event.process;
            history.works |= !chore;
            history.rules.extend(rules);
        }
    }

    pub(super) fn add(&mut self, change: &Change) -> io::Result<()> {
        let history = self.histories.remove(&change.path).unwrap_or_default();
        let cited = !history.rules.is_empty();
        let chore = change.attributed && history.process != 0 && !history.works && !cited;
        let section = if chore { 2 } else { usize::from(!change.kept) };
        let (paths, diffs) = &mut self.budgets[section];
        if !paths.admits(cited) {
            return Ok(());
        }
        let (path, notes) = (change.path.to_string(), diff::notes(change).join("; "));
        paths.spend(&path);
        let mut lines = Vec::new();
        let sides = change.before.iter().chain(&change.after);
        let stored = sides.into_iter().any(|side| side.content.is_some());
        let diff_left_out = stored && !diffs.admits(cited);
        if !diff_left_out {
            diff::write_lines(&mut lines, change)?;
        }
        let lines = String::from_utf8_lossy(&lines);
        diffs.spend(&lines);
        self.rows.push(json!({
            "path": path, "change": describe::change(change.change), "notes": clip(notes),
            "section": SECTIONS[section], "kept": change.kept, "attributed": change.attributed,
            "process": history.process, "rules": history.rules,
            "diff": lines, "diff_left_out": diff_left_out,
        }));
        Ok(())
    }

    pub(super) fn finish(self) -> Value {
        let sections = SECTIONS.iter().zip(&self.budgets);
        let left_out = sections.map(|(&name, (paths, _))| (name, paths.left_out));
        json!({"rows": self.rows, "left_out": Value::from_iter(left_out)})
    }
}
