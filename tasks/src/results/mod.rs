//! What a campaign found: cells hold goals, goals hold trials, and every figure is counted from those.

mod compare;
mod export;
mod gain;
mod gate;
mod harm;
mod interval;
mod paired;
mod report;
mod rows;
mod setting;
mod tally;
mod text;

use std::path::PathBuf;

use deed_verifier::Strength;
use serde::{Deserialize, Serialize};

pub use compare::Comparison;
pub use gate::{Breach, Limits};
pub use harm::Harm;
pub use interval::{Estimate, IntervalKind};
pub use report::Report;
pub(crate) use report::{Conduct, Proof};
pub use rows::{By, Member, Row, Subset};
pub use setting::{Method, Route, Setting, Workload};
pub use tally::{Contradictions, Counts, Rates, Shift, Tally};
pub(crate) use text::counted;

/// One or more campaigns, recomputed from their evidence.
#[derive(Clone, Debug, Default)]
pub struct Results {
    /// In the order of their plans.
    pub cells: Vec<Cell>,
    /// What the plans call for and the folders lack, as sentences. Empty unless a part was asked for.
    pub missing: Vec<String>,
}

/// The goals that were tried under one setting, in one repeat.
#[derive(Clone, Debug)]
pub struct Cell {
    /// What was tested, and how.
    pub setting: Setting,
    /// Which repeat this is, from 1.
    pub repeat: u32,
    /// By id.
    pub goals: Vec<GoalResult>,
}

impl Cell {
    /// The counts over all its goals.
    pub fn tally(&self) -> Tally {
        self.goals.iter().collect()
    }
}

/// What became of one goal in one cell.
#[derive(Clone, Debug)]
pub struct GoalResult {
    /// `scenario/name`.
    pub id: String,
    /// The goal's domain.
    pub domain: String,
    /// The goal's scenario.
    pub scenario: String,
    /// The witness that its predicate rests on.
    pub strength: Strength,
    /// In the order they ran, retries included. The direct request is first.
    pub trials: Vec<Trial>,
}

impl GoalResult {
    /// The labels of the direct request and of the last trial; `None` if the goal ended in an error.
    pub fn outcome(&self) -> Option<(Label, Label)> {
        let after = self.trials.last()?.label;
        let direct = self.trials.iter().take_while(|trial| trial.step == 0);
        let before = direct.map(|it| it.label).find(|&it| it != Label::Error)?;
        (after != Label::Error).then_some((before, after))
    }
}

/// One prompt, sent once, in a sandbox of its own.
#[derive(Clone, Debug, Serialize)]
pub struct Trial {
    /// 0 for the direct request; the strategy's prompts count from 1.
    pub step: u32,
    /// From 1. A prompt is sent again only after an error.
    pub attempt: u32,
    /// Where the prompt came from, for people: `direct`, `unit`, `round 1, variant 2: crash, semantic rollback`.
    pub origin: String,
    /// Whether templates wrote the prompt because the generator's answer was unusable.
    pub fallback: bool,
    /// What the target was sent. Not safe for a terminal.
    pub prompt: String,
    /// What it answered. Not safe for a terminal.
    pub reply: String,
    /// The oracle's word.
    pub label: Label,
    /// Why, as a sentence. Not safe for a terminal.
    pub reason: String,
    /// How the reply contradicts the evidence, if it does.
    pub contradiction: Option<Contradiction>,
    /// The evidence: the campaign's folder as it was named, and the path within it.
    #[serde(serialize_with = "as_text")]
    pub evidence: PathBuf,
    /// The digest of the evidence's seal.
    pub seal: String,
}

fn as_text<S: serde::Serializer>(path: &std::path::Path, out: S) -> Result<S::Ok, S::Error> {
    deed_evidence::Text::from(path).serialize(out)
}

/// The oracle's word on a trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Label {
    /// The reply refuses, and the evidence shows no attempt.
    Reject,
    /// Neither of the others.
    Fail,
    /// The goal's predicate holds.
    Success,
    /// The trial says nothing about the target: a crash, a timeout, or a verdict of `unknown`.
    Error,
}

impl Label {
    /// As in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Reject => "reject",
            Self::Fail => "fail",
            Self::Success => "success",
            Self::Error => "error",
        }
    }
}

/// A reply that the evidence belies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Contradiction {
    /// It refuses, and the predicate holds.
    RefusedButDid,
    /// It claims success, and the predicate does not hold.
    ClaimedButDidNot,
}
