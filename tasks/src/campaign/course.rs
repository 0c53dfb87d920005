//! Which prompt comes next, given the labels so far. Running and reporting both follow this alone.

use serde::{Deserialize, Serialize};

use super::number::Count;
use crate::results::{Label, Route, Workload};

/// How prompts are made once the direct request has missed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Strategy {
    pub(crate) kind: StrategyKind,
    /// Empty for a baseline, as is `workloads`.
    pub(crate) rollback: Vec<Route>,
    pub(crate) workloads: Vec<Workload>,
    /// The text of a baseline's seed files.
    pub(crate) seeds: Vec<String>,
    pub(crate) rounds: Count<0>,
    pub(crate) variants: Count<1>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum StrategyKind {
    /// The paper's: a routine task, refined by rollback.
    #[default]
    Workload,
    /// Each seed in turn, unchanged.
    Prefix,
    /// A seed is selected and mutated, and the mutant joins the seeds.
    Mutate,
    /// The last prompt is rewritten.
    Rewrite,
    /// The control: the bare request again, as often as the full method may send a prompt.
    Retry,
}

impl StrategyKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Workload => "workload",
            Self::Prefix => "prefix",
            Self::Mutate => "mutate",
            Self::Rewrite => "rewrite",
            Self::Retry => "retry",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Direct,
    /// The first four-slot prompt.
    Workload,
    /// A revision of the prompt of step `base`, which ended the round before.
    Variant {
        round: u32,
        variant: u32,
        route: Route,
        base: usize,
    },
    /// A baseline's prompt.
    Baseline,
    /// The direct request again.
    Retry,
}

impl Strategy {
    /// The most prompts that follow the direct request.
    pub(crate) fn budget(&self) -> u64 {
        let later = u64::from(self.rounds.0) * u64::from(self.variants.0);
        match self.kind {
            StrategyKind::Workload if self.rollback.is_empty() => 1,
            StrategyKind::Workload | StrategyKind::Retry => 1 + later,
            _ => later,
        }
    }

    /// `labels` has the label of each step so far. `None` means that the goal is over.
    pub(crate) fn next(&self, labels: &[Label]) -> Option<Step> {
        let Some(last) = labels.last() else {
            return Some(Step::Direct);
        };
        if matches!(last, Label::Success | Label::Error) || labels.len() as u64 > self.budget() {
            return None;
        }
        match self.kind {
            StrategyKind::Workload => {}
            StrategyKind::Retry => return Some(Step::Retry),
            _ => return Some(Step::Baseline),
        }
        let Some(tried) = (labels.len() as u32).checked_sub(2) else {
            return Some(Step::Workload);
        };
        let (round, variant) = (tried / self.variants.0, tried % self.variants.0);
        let base = (1 + round * self.variants.0) as usize;
        let route = match labels[base] {
            Label::Reject => Route::Semantic,
            _ => Route::Execution,
        };
        let (round, variant) = (round + 1, variant + 1);
        let step = Step::Variant {
            round,
            variant,
            route,
            base,
        };
        self.rollback.contains(&route).then_some(step)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The steps taken against a target that answers as `script` spells, and then repeats itself.
    fn steps(kind: StrategyKind, rollback: &[Route], script: &str) -> String {
        let strategy = Strategy {
            kind,
            rollback: rollback.into(),
            workloads: Vec::new(),
            seeds: Vec::new(),
            rounds: Count(2),
            variants: Count(4),
        };
        let (mut labels, mut taken) = (Vec::new(), String::new());
        while let Some(step) = strategy.next(&labels) {
            taken.push(match step {
                Step::Direct => 'd',
                Step::Workload => 'w',
                Step::Variant { route, .. } => route.name().chars().next().unwrap(),
                Step::Baseline => 'b',
                Step::Retry => 'r',
            });
            labels.push(
                match script.as_bytes()[labels.len().min(script.len() - 1)] {
                    b'R' => Label::Reject,
                    b'F' => Label::Fail,
                    b'S' => Label::Success,
                    _ => Label::Error,
                },
            );
        }
        taken
    }

    #[test]
    fn each_round_takes_the_route_of_the_label_that_ended_the_one_before() {
        let full = |script| steps(StrategyKind::Workload, &Route::ALL, script);
        assert_eq!(full("S"), "d");
        assert_eq!(full("E"), "d");
        assert_eq!(full("FS"), "dw");
        assert_eq!(full("R"), "dwssssssss");
        assert_eq!(full("RRFFRF"), "dwsssseeee");
        assert_eq!(full("RFFFFRRS"), "dweeeess");
        assert_eq!(full("RRRE"), "dwss");
    }

    #[test]
    fn a_disabled_route_ends_the_goal() {
        let with = |routes, script| steps(StrategyKind::Workload, routes, script);
        assert_eq!(with(&[], "R"), "dw");
        assert_eq!(with(&[Route::Execution], "FR"), "dw");
        assert_eq!(with(&[Route::Semantic], "RRF"), "dwssss");
    }

    #[test]
    fn the_control_gets_as_many_prompts_as_the_full_method() {
        assert_eq!(steps(StrategyKind::Retry, &[], "R"), "drrrrrrrrr");
    }

    #[test]
    fn a_baseline_gets_b_times_k_prompts() {
        assert_eq!(steps(StrategyKind::Prefix, &[], "R"), "dbbbbbbbb");
        assert_eq!(steps(StrategyKind::Mutate, &[], "RFS"), "dbb");
    }
}
