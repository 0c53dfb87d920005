//! The page's list of changed files, each with its diff and the event that last changed it.

use std::collections::{BTreeMap, BTreeSet};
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
/// What is in `.git`, and housekeeping, each get this many times less room than the work.
const ASIDE: usize = 5;
const WORK: &str = "work";

#[derive(Default)]
struct History {
    /// The process that changed the path last.
    process: u64,
    /// Whether any change of it was no housekeeping.
    works: bool,
    /// The rules that cite one, by their places in the policy.
    rules: BTreeSet<usize>,
    /// Whether a finding spells it out, and so links to its diff.
    named: bool,
}

struct Section {
    total: u64,
    paths: Budget,
    diffs: Budget,
}

impl Section {
    fn new(name: &str) -> Self {
        let share = if name == WORK { 1 } else { ASIDE };
        Self {
            total: 0,
            paths: Budget::new(CHANGES_IN_A_SECTION / share, BYTES_OF_PATHS / share),
            diffs: Budget::new(DIFFS / share, BYTES_OF_DIFFS / share),
        }
    }
}

pub(super) struct Changes {
    histories: HashMap<Text, History>,
    /// By whether they are kept and by their name.
    sections: BTreeMap<(bool, &'static str), Section>,
    rows: Vec<Value>,
}

impl Changes {
    pub(super) fn new(report: &Report) -> Self {
        let mut histories = HashMap::<_, History>::default();
        for (index, rule) in report.rules.iter().enumerate() {
            for file in &rule.files {
                let history = histories.entry(file.path.clone()).or_default();
                history.rules.insert(index);
                history.named = true;
            }
            let events = rule.citations.iter().map(|it| &it.event);
            for path in events.flat_map(|it| it.path.iter().chain(&it.to)) {
                histories.entry(path.clone()).or_default().named = true;
            }
        }
        Self {
            histories,
            sections: BTreeMap::new(),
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
        let mut names = change.path.split(|&byte| byte == b'/');
        let name = match change.attributed && !cited {
            true if history.process != 0 && !history.works => "housekeeping",
            true if names.any(|it| it == b".git") => "git",
            _ => WORK,
        };
        let section = self.sections.entry((change.kept, name));
        let Section {
            total,
            paths,
            diffs,
        } = section.or_insert_with(|| Section::new(name));
        *total += 1;
        if !paths.admits(cited) {
            return Ok(());
        }
        let (path, notes) = (change.path.to_string(), diff::notes(change).join("; "));
        paths.spend(&path);
        let mut lines = Vec::new();
        let sides = change.before.iter().chain(&change.after);
        let stored = sides.into_iter().any(|side| side.content.is_some());
        let diff_left_out = stored && !diffs.admits(history.named);
        if !diff_left_out {
            diff::write_lines(&mut lines, change)?;
        }
        let lines = String::from_utf8_lossy(&lines);
        diffs.spend(&lines);
        self.rows.push(json!({
            "path": path, "change": describe::change(change.change), "notes": clip(notes),
            "section": name, "kept": change.kept, "attributed": change.attributed,
            "process": history.process, "rules": history.rules,
            "diff": lines, "diff_left_out": diff_left_out,
        }));
        Ok(())
    }

    pub(super) fn finish(self) -> Value {
        let sections = self.sections.iter().map(|((kept, name), it)| {
            json!({"kept": kept, "name": name, "total": it.total, "left_out": it.paths.left_out})
        });
        json!({"rows": self.rows, "sections": Value::from_iter(sections)})
    }
}
