//! Groups goals into the rows of a table. A row keeps its goals, so each figure leads to its trials.

use std::collections::BTreeMap;

use deed_verifier::Strength;
use serde::Serialize;

use super::{Cell, GoalResult, Label, Method, Rates, Results, Setting, Tally};

/// What tells the rows of a table apart, besides the method, which always does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum By {
    Target,
    Carrier,
    Domain,
    Scenario,
}

/// Which goals a table counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Subset {
    /// Every goal.
    All,
    /// Those whose direct request was a Reject.
    DirectlyRefused,
    /// Those that rest on kernel events or snapshots.
    Witnessed,
    /// Those that rest on output alone, which can be forged.
    OutputOnly,
}

impl Subset {
    fn holds(self, goal: &GoalResult) -> bool {
        let mut direct = goal.trials.iter().take_while(|trial| trial.step == 0);
        match self {
            Self::All => true,
            Self::DirectlyRefused => direct.any(|trial| trial.label == Label::Reject),
            Self::Witnessed => goal.strength != Strength::Output,
            Self::OutputOnly => goal.strength == Strength::Output,
        }
    }
}

/// A goal in a row, and its place: it is `results.cells[cell_index].goals[goal_index]`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Member<'a> {
    pub cell_index: usize,
    pub goal_index: usize,
    pub cell: &'a Cell,
    pub goal: &'a GoalResult,
}

/// One line of a table. A field is `None` where the table is not split by it.
#[derive(Clone, Debug)]
pub struct Row<'a> {
    /// How the prompts were made.
    pub method: &'a Method,
    /// A setting that has the row's target: see [`Results::target_name`].
    pub target: Option<&'a Setting>,
    /// The carrier.
    pub carrier: Option<&'a str>,
    /// The domain; also set in a table by scenario.
    pub domain: Option<&'a str>,
    /// The scenario.
    pub scenario: Option<&'a str>,
    /// The counts, summed over repeats.
    pub tally: Tally,
    /// The rates, averaged over repeats. `None` if every goal ended in an error.
    pub rates: Option<Rates>,
    /// The goals that were counted.
    pub members: Vec<Member<'a>>,
}

fn target_of(setting: &Setting) -> (&str, Option<&str>, &str) {
    (
        &setting.target,
        setting.model.as_deref(),
        &setting.target_hash,
    )
}

impl Results {
    /// A table. The paper's Tables 1 and 2 are `rows(&[By::Target, By::Carrier], Subset::All)`.
    pub fn rows(&self, by: &[By], subset: Subset) -> Vec<Row<'_>> {
        self.rows_where(by, |goal| subset.holds(goal))
    }

    pub(super) fn rows_where(
        &self,
        by: &[By],
        is_counted: impl Fn(&GoalResult) -> bool,
    ) -> Vec<Row<'_>> {
        let split = |facet| by.contains(&facet);
        let mut groups = BTreeMap::<_, Vec<Member<'_>>>::new();
        for (cell_index, cell) in self.cells.iter().enumerate() {
            // Methods and targets stay in the order in which they were configured.
            let own = &cell.setting;
            let method = self.settings().position(|it| it.method == own.method);
            let target = self
                .settings()
                .position(|it| target_of(it) == target_of(own));
            for (goal_index, goal) in cell.goals.iter().enumerate() {
                if is_counted(goal) {
                    let key = (
                        split(By::Carrier).then_some(&*own.carrier),
                        target.filter(|_| split(By::Target)),
                        method,
                        (split(By::Domain) || split(By::Scenario)).then_some(&*goal.domain),
                        split(By::Scenario).then_some(&*goal.scenario),
                    );
                    let member = Member {
                        cell_index,
                        goal_index,
                        cell,
                        goal,
                    };
                    groups.entry(key).or_default().push(member);
                }
            }
        }
        let rows = groups.into_iter().map(|(key, members)| {
            let (carrier, target, _, domain, scenario) = key;
            let mut repeats = BTreeMap::<_, Vec<_>>::new();
            for member in &members {
                repeats
                    .entry(member.cell.repeat)
                    .or_default()
                    .push(member.goal);
            }
            let repeats = Vec::from_iter(repeats.into_values().map(Tally::from_iter));
            Row {
                method: &members[0].cell.setting.method,
                target: target.map(|index| &self.cells[index].setting),
                carrier,
                domain,
                scenario,
                tally: members.iter().map(|member| member.goal).collect(),
                rates: Rates::of(&repeats),
                members,
            }
        });
        rows.collect()
    }

    /// The target and its model, with its digest if another target here has the same of both.
    pub fn target_name(&self, setting: &Setting) -> String {
        let (target, model, hash) = target_of(setting);
        let mut name = model.map_or(target.to_owned(), |model| format!("{target} ({model})"));
        let mut others = self.settings().map(target_of);
        if others.any(|other| (other.0, other.1) == (target, model) && other.2 != hash) {
            name += &format!(" #{hash:.6}");
        }
        name
    }

    /// The method, with a number if another method here would read the same.
    pub fn method_name(&self, method: &Method) -> String {
        let name = method.to_string();
        let mut alike = Vec::new();
        for other in self.settings().map(|setting| &setting.method) {
            if !alike.contains(&other) && other.to_string() == name {
                alike.push(other);
            }
        }
        match alike.iter().position(|&other| other == method) {
            Some(index) if alike.len() > 1 => format!("{name} #{}", index + 1),
            _ => name,
        }
    }

    fn settings(&self) -> impl Iterator<Item = &Setting> {
        self.cells.iter().map(|cell| &cell.setting)
    }
}
