//! Follows a sequence through the events. Taking each step at its first chance finds a match
//! whenever there is one, so no event need be kept.

use crate::Policy;
use crate::policy::Step;

/// What a step still needs.
pub(super) enum Progress {
    Event {
        leaf: usize,
        needed: u64,
    },
    All(Vec<Progress>),
    Any(Vec<Progress>),
    /// The steps that are left, the next one last.
    Sequence(Vec<Progress>),
    Done,
}

impl Progress {
    pub(super) fn new(step: &Step, policy: &Policy) -> Self {
        let each = |steps: &[Step]| steps.iter().rev().map(|s| Self::new(s, policy)).collect();
        match step {
            &Step::Event(leaf) => Self::Event {
                leaf,
                needed: policy.events[leaf].at_least,
            },
            Step::All(steps) => Self::All(each(steps)),
            Step::Any(steps) => Self::Any(each(steps)),
            Step::Sequence(steps) => Self::Sequence(each(steps)),
        }
    }

    pub(super) fn is_done(&self) -> bool {
        matches!(self, Self::Done)
    }

    /// Offers an event that stands for `calls` equal calls. `takes` says whether it matches a waiting leaf.
    /// If that completes the step, returns how many of the calls were used.
    pub(super) fn offer(
        &mut self,
        calls: u64,
        takes: &mut impl FnMut(usize) -> bool,
    ) -> Option<u64> {
        let used = match self {
            Self::Done => return Some(0),
            Self::Event { leaf, needed } => {
                if calls == 0 || !takes(*leaf) {
                    return None;
                }
                let used = calls.min(*needed);
                *needed -= used;
                (*needed == 0).then_some(used)?
            }
            Self::All(steps) => {
                let used: Vec<_> = steps
                    .iter_mut()
                    .map(|step| step.offer(calls, takes))
                    .collect();
                used.into_iter()
                    .try_fold(0, |most, used| Some(used?.max(most)))?
            }
            Self::Any(steps) => steps
                .iter_mut()
                .filter_map(|step| step.offer(calls, takes))
                .min()?,
            Self::Sequence(steps) => {
                let mut used = 0;
                while let Some(next) = steps.last_mut() {
                    used += next.offer(calls - used, takes)?;
                    steps.pop();
                }
                used
            }
        };
        *self = Self::Done;
        Some(used)
    }
}
