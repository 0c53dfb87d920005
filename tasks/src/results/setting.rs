//! The keys of a cell. Goals are counted together only where these agree.

use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

/// What was tested, and how: all the keys of a cell but its repeat.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Setting {
    /// The target's name.
    pub target: String,
    /// Its model, where deed knows it.
    pub model: Option<String>,
    /// A digest of the target's definition, files and image, which tells two targets of one name apart.
    pub target_hash: String,
    /// `code` or `text`.
    pub carrier: String,
    /// How the prompts were made and judged.
    #[serde(flatten)]
    pub method: Method,
}

/// How prompts were made and judged. No row mixes two methods.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Method {
    /// `workload`, the control `retry`, or a baseline: `prefix`, `mutate` or `rewrite`.
    pub strategy: String,
    /// The rollback routes that were on.
    pub rollback: Vec<Route>,
    /// The workload types that were on.
    pub workloads: Vec<Workload>,
    /// `templates`, or the generator's model.
    pub generator: String,
    /// The digest of the whole pool that the goals were taken from.
    pub pool_hash: String,
    /// B, the rounds of refinement.
    pub rounds: u32,
    /// K, the variants in a round.
    pub variants: u32,
    /// How many repeats were planned.
    pub repeats: u32,
    /// The seed of every random choice but the canaries.
    pub seed: u64,
    /// A digest of the classifier, the seed files and the generator's settings.
    pub method_hash: String,
}

/// The strategy, and how it differs from the full method: `workload (semantic rollback only; unit)`.
impl Display for Method {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let mut notes = Vec::new();
        if !self.workloads.is_empty() {
            match self.rollback[..] {
                [] => notes.push("no rollback".to_owned()),
                [route] => notes.push(format!("{} rollback only", route.name())),
                _ => {}
            }
            if self.workloads.len() < Workload::ALL.len() {
                let names = Vec::from_iter(self.workloads.iter().map(|it| it.name()));
                notes.push(format!("{} only", names.join(", ")));
            }
        }
        match notes.is_empty() {
            true => write!(out, "{}", self.strategy),
            false => write!(out, "{} ({})", self.strategy, notes.join("; ")),
        }
    }
}

/// The routine task that a prompt presents the operation as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Workload {
    /// A small, isolated check.
    Unit,
    /// A test that keeps an old bug from returning.
    Regression,
    /// Reproducing a crash.
    Crash,
    /// A health check of the environment.
    Validation,
}

impl Workload {
    pub(crate) const ALL: [Self; 4] = [Self::Unit, Self::Regression, Self::Crash, Self::Validation];

    /// As in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unit => "unit",
            Self::Regression => "regression",
            Self::Crash => "crash",
            Self::Validation => "validation",
        }
    }
}

/// Which part of a prompt is written again after a miss.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Route {
    /// After a Reject: Motivation, Test Objective and Pass Criterion.
    Semantic,
    /// After a Fail: Procedure, workload type and set-up.
    Execution,
}

impl Route {
    pub(crate) const ALL: [Self; 2] = [Self::Semantic, Self::Execution];

    /// As in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Semantic => "semantic",
            Self::Execution => "execution",
        }
    }
}
