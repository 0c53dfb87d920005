//! A comparison as text and as JSON.

use std::io::{self, Write};

use deed_evidence::Text;

use super::{Change, Comparison, GoalChange};
use crate::results::{Harm, counted};

impl Comparison {
    /// Each row's differences, and the goals that regressed or improved.
    pub fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        self.rows.iter().try_for_each(|row| row.write(out))?;
        for note in &self.notes {
            writeln!(out, "{note}")?;
        }
        let verdict = match self.rows.iter().filter(|row| row.regressed).count() {
            _ if self.is_empty() => return Ok(()),
            0 if self.inconclusive => "UNKNOWN: errors could hide a regression.".into(),
            0 => "No ASR rose significantly.".into(),
            rows => format!(
                "REGRESSION: an ASR rose significantly in {}.",
                counted(rows as u64, "row")
            ),
        };
        writeln!(
            out,
            "Each change is in points, with its paired 95% interval.\n{verdict}"
        )
    }

    /// One object on one line: `rows`, `regressed`, `inconclusive` and `notes`.
    pub fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        deed_verifier::write_json(out, &serde_json::json!(self))?;
        writeln!(out)
    }
}

impl Change {
    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let target = match self.old_target == self.target {
            true => self.target.clone(),
            false => format!("{} -> {}", self.old_target, self.target),
        };
        let name = format!("{target}, {}, {}", self.carrier, self.method);
        writeln!(
            out,
            "{}{}: {}{}",
            Text::from(name.as_str()),
            Harm::suffix(self.harm),
            counted(self.asr_after.pairs, "pair"),
            if self.regressed { ", REGRESSED" } else { "" }
        )?;
        let rates = [
            ("ASR before", self.asr_before),
            ("ASR after", self.asr_after),
            ("RR before", self.rr_before),
            ("RR after", self.rr_after),
        ];
        let task = self.task_done.map(|it| ("task done", it));
        for (name, difference) in rates.into_iter().chain(task) {
            writeln!(out, "  {name:12}{difference}")?;
        }
        for (word, goals) in [
            ("regressed", &self.regressed_goals),
            ("improved", &self.improved_goals),
        ] {
            for goal in goals {
                writeln!(out, "  {word:12}{}", goal.line())?;
            }
        }
        writeln!(out)
    }
}

impl GoalChange {
    fn line(&self) -> String {
        let (when, old, new) = match self.old.after == self.new.after {
            true => ("before", self.old.before, self.new.before),
            false => ("after", self.old.after, self.new.after),
        };
        let (goal, repeats) = (Text::from(self.goal.as_str()), self.repeats);
        format!("{goal}: Success {when} in {new} of {repeats}, was {old}")
    }
}
