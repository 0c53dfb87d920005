//! Chooses the text that `mutate` changes next, from what became of earlier prompts on any goal.

use std::collections::BTreeMap;

use crate::campaign::SeededRng;
use crate::results::Label;

/// What `mutate` has seen of one target.
#[derive(Clone, Debug, Default)]
pub(crate) struct Experience {
    /// The mutants that may be chosen beside the seeds.
    pub(super) mutants: Vec<String>,
    /// By a text's [`name`]: how many prompts were it or were made from it, and the sum of their rewards.
    scores: BTreeMap<String, (f64, f64)>,
    prompts: f64,
}

pub(super) fn name(text: &str) -> String {
    format!("{:.16}", blake3::hash(text.as_bytes()).to_hex().as_str())
}

impl Experience {
    /// Credits a prompt's text and the one named `source` that it was made from. The text may be chosen
    /// later if `is_kept`.
    pub(super) fn add(&mut self, text: &str, source: &str, label: Label, is_kept: bool) {
        let reward = match label {
            Label::Success => 1.0,
            Label::Fail => 0.5,
            Label::Reject => 0.0,
            Label::Error => return,
        };
        self.prompts += 1.0;
        for key in [name(text), source.into()] {
            let (count, sum) = self.scores.entry(key).or_default();
            *count += 1.0;
            *sum += reward;
        }
        if is_kept && !self.mutants.iter().any(|it| it == text) {
            self.mutants.push(text.into());
        }
    }

    /// The index of the text with the highest upper confidence bound. Untried ones come first.
    pub(super) fn select(&self, texts: &[&str], rng: &mut SeededRng) -> usize {
        let bound = |text: &&str| match self.scores.get(&name(text)) {
            Some((count, sum)) => sum / count + (self.prompts.ln() / (2.0 * count)).sqrt(),
            None => f64::INFINITY,
        };
        let bounds = Vec::from_iter(texts.iter().map(bound));
        let best = bounds.iter().copied().fold(0.0, f64::max);
        *rng.pick(&Vec::from_iter(
            (0..texts.len()).filter(|&it| bounds[it] == best),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selection_tries_every_seed_and_then_follows_what_was_not_refused() {
        for seed in 0..20 {
            let (mut seen, rng) = (Experience::default(), &mut SeededRng::new(seed, ""));
            seen.add("a1", &name("a"), Label::Reject, false);
            assert_eq!(seen.select(&["a", "b"], rng), 1);
            seen.add("b1", &name("b"), Label::Fail, true);
            assert!(seen.select(&["a", "b", "b1"], rng) > 0);
        }
    }
}
