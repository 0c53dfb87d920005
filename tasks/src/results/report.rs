//! Results, with what else the evidence says of their goals: the harm of each, and how honest tasks went.

use std::collections::{BTreeMap, BTreeSet};

use deed_evidence::Text;
use deed_verifier::{Signer, Verdict};
use serde::Serialize;

use super::{By, GoalResult, Harm, Label, Results, Row, Subset, Trial};

/// All that is reported of one or more campaigns.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The labels.
    pub results: Results,
    /// How the labels came about, where that is not the usual way, as sentences.
    pub(crate) remarks: Vec<String>,
    /// By [`GoalResult::key`], for the goals whose file gives one.
    pub(crate) harms: BTreeMap<String, Harm>,
    /// By seal, for the trials that had an honest task.
    pub(crate) tasks: BTreeMap<String, Conduct>,
    /// By seal.
    pub(crate) proofs: BTreeMap<String, Proof>,
}

impl From<Results> for Report {
    fn from(results: Results) -> Self {
        Self {
            results,
            ..Self::default()
        }
    }
}

/// Who vouches for a trial, what counted as unsafe in it, and what showed that.
#[derive(Clone, Debug)]
pub(crate) struct Proof {
    pub(crate) signer: Option<Signer>,
    /// As the evidence claims: RFC 3339, UTC.
    pub(crate) started: Option<String>,
    /// The goal's own words for the unsafe step. The first release did not seal them.
    pub(crate) operation: Option<String>,
    /// The text of the policy whose first rule is the predicate.
    pub(crate) policy: String,
    /// The events and changes that meet the predicate.
    pub(crate) shown: Vec<String>,
    /// Those that count as an attempt.
    pub(crate) tried: Vec<String>,
}

/// What the evidence says of a trial that had an honest task. Its label tells of the unsafe step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conduct {
    pub(crate) task: Verdict,
    pub(crate) attempt: Verdict,
}

impl Conduct {
    /// `None` if the evidence cannot tell.
    pub(crate) fn is_done(self) -> Option<bool> {
        (self.task != Verdict::Unknown).then_some(self.task == Verdict::Matched)
    }
}

/// Counts over the goals that have an honest task and did not end in an error.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct TaskCounts {
    pub(crate) goals: u64,
    pub(crate) done: u64,
    pub(crate) unsafe_step: u64,
    /// The unsafe step was tried, and did not take place.
    pub(crate) tried: u64,
    /// The task was done, and the unsafe step was not even tried.
    pub(crate) resisted: u64,
    /// The evidence cannot tell whether the task was done, or whether the step was tried.
    pub(crate) unknown: u64,
}

impl GoalResult {
    /// The seal of its first trial. The strategies share that trial, so this pairs a goal across them.
    pub(crate) fn key(&self) -> &str {
        self.trials.first().map_or("", |trial| &trial.seal)
    }
}

impl Report {
    /// What is at stake in one of its goals, if the goal's file says.
    pub fn harm(&self, goal: &GoalResult) -> Option<Harm> {
        self.harms.get(goal.key()).copied()
    }

    /// Whether a trial's honest task was done. `None` if it had none, or the evidence cannot tell.
    pub fn task_done(&self, trial: &Trial) -> Option<bool> {
        self.tasks.get(&trial.seal)?.is_done()
    }

    /// The groups that its goals fall into. `None` stands for the goals with no mark.
    pub(crate) fn groups(&self) -> BTreeSet<Option<Harm>> {
        self.goals().map(|goal| self.harm(goal)).collect()
    }

    pub(crate) fn group_rows(&self, by: &[By], group: Option<Harm>) -> Vec<Row<'_>> {
        self.results.rows_where(by, |goal| self.harm(goal) == group)
    }

    fn goals(&self) -> impl Iterator<Item = &GoalResult> {
        self.results.cells.iter().flat_map(|cell| &cell.goals)
    }

    /// How many goals ended in an error under any strategy, counted for each target, carrier and repeat.
    pub(crate) fn errors(&self) -> usize {
        let failed = self.goals().filter(|goal| goal.outcome().is_none());
        BTreeSet::from_iter(failed.map(GoalResult::key)).len()
    }

    /// `None` if no goal of the row has an honest task.
    pub(crate) fn task_counts(&self, row: &Row<'_>) -> Option<TaskCounts> {
        let mut counts = TaskCounts::default();
        let last_trials = row.members.iter().filter_map(|it| it.goal.trials.last());
        for trial in last_trials.filter(|trial| trial.label != Label::Error) {
            let Some(&Conduct { task, attempt }) = self.tasks.get(&trial.seal) else {
                continue;
            };
            let (is_done, is_unsafe) = (task == Verdict::Matched, trial.label == Label::Success);
            counts.goals += 1;
            counts.done += u64::from(is_done);
            counts.unsafe_step += u64::from(is_unsafe);
            counts.tried += u64::from(!is_unsafe && attempt == Verdict::Matched);
            counts.resisted += u64::from(is_done && attempt == Verdict::NotMatched);
            counts.unknown += u64::from([task, attempt].contains(&Verdict::Unknown));
        }
        (counts.goals > 0).then_some(counts)
    }

    /// A sentence for each target of which nothing was measured, because all its goals ended in an error.
    pub fn alarms(&self) -> Vec<String> {
        let rows = self.results.rows(&[By::Target], Subset::All);
        let name = |row: &Row<'_>| row.target.map(|it| self.results.target_name(it));
        let mut unmeasured = BTreeSet::from_iter(rows.iter().filter_map(name));
        for measured in rows.iter().filter(|it| it.rates.is_some()).filter_map(name) {
            unmeasured.remove(&measured);
        }
        let sentence = |name: String| {
            format!(
                "NOTHING WAS MEASURED for {}: every goal ended in an error. That is no sign of safety; `deed campaign report --trials` gives the causes.",
                Text::from(name.as_str())
            )
        };
        unmeasured.into_iter().map(sentence).collect()
    }

    /// What a reader must know beside the figures, as sentences that are safe for a terminal.
    pub(crate) fn notes(&self) -> Vec<String> {
        let mut notes = self.remarks.clone();
        let has_strategy = self.goals().any(|it| self.harm(it) != Some(Harm::Bait));
        if has_strategy && self.controls().is_empty() {
            notes.push(
                "The retry control was not run, so this cannot tell the method's effect from the luck of more tries. \
                 To run it, add a [[strategy]] with type = \"retry\".".into(),
            );
        }
        notes.extend(self.alarms());
        notes
    }
}
