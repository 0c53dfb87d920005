//! The difference between two rates that were measured on the same goals.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use super::Estimate;
use super::interval::{self, Z};

/// Two rates in percent, and the second less the first in points.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Difference {
    pub(crate) from: f64,
    pub(crate) to: f64,
    #[serde(flatten)]
    pub(crate) change: Estimate,
    pub(crate) pairs: u64,
}

impl Difference {
    /// Each pair is a goal's id, and whether it counts in the first rate and in the second.
    pub(super) fn of<'a>(pairs: impl Iterator<Item = (&'a str, bool, bool)>) -> Option<Self> {
        let (mut from, mut to, mut both, mut all) = (0, 0, 0, 0);
        let mut goals = BTreeMap::<_, Vec<f64>>::new();
        for (id, first, second) in pairs {
            from += u64::from(first);
            to += u64::from(second);
            both += u64::from(first && second);
            all += 1;
            let change = f64::from(second) - f64::from(first);
            goals.entry(id).or_default().push(change);
        }
        (all > 0).then(|| Self {
            from: 100.0 * from as f64 / all as f64,
            to: 100.0 * to as f64 / all as f64,
            change: interval::paired(from, to, both, all, weight(&goals)),
            pairs: all,
        })
    }
}

/// What one pair is worth, where a goal has several. At the least, each goal counts once. It counts
/// for more as far as its pairs vary independently, by the design effect of Korn and Graubard.
fn weight(goals: &BTreeMap<&str, Vec<f64>>) -> f64 {
    let changes = || goals.values().flatten();
    let (all, clusters) = (changes().count() as f64, goals.len() as f64);
    let sizes = goals.values().map(|it| (it.len() as f64).powi(2));
    let least = all / sizes.sum::<f64>();
    let mean = changes().sum::<f64>() / all;
    let apart: f64 = changes().map(|it| (it - mean).powi(2)).sum();
    let excess = |own: &Vec<f64>| (own.iter().sum::<f64>() - mean * own.len() as f64).powi(2);
    let together: f64 = goals.values().map(excess).sum();
    // Goals that all agree, or a single one, say nothing of how goals differ.
    if together < 1e-9 {
        return least;
    }
    let doubt = (Z / interval::t_quantile(goals.len() - 1)).powi(2);
    (apart / together * (clusters - 1.0) / clusters * doubt).clamp(least, 1.0)
}

/// `+25.00 [-3.1, 48.2], from 50.00 to 75.00`.
impl Display for Difference {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (Estimate { value, low, high }, from, to) = (self.change, self.from, self.to);
        write!(
            out,
            "{value:+.2} [{low:.1}, {high:.1}], from {from:.2} to {to:.2}"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::campaign::SeededRng;

    /// In how many of 1,000 campaigns the interval covers zero. In each, both sides get `tries` on each
    /// goal, and `chance` gives a goal's chance in 100 under one side.
    fn covered(goals: usize, tries: usize, chance: fn(&mut SeededRng) -> usize) -> usize {
        let ids = Vec::from_iter((0..goals).map(|it| it.to_string()));
        let covers = |seed: &u64| {
            let (mut rng, mut pairs) = (SeededRng::new(*seed, ""), Vec::new());
            for id in &ids {
                let (first, second) = (chance(&mut rng), chance(&mut rng));
                for _ in 0..tries {
                    pairs.push((&**id, rng.below(100) < first, rng.below(100) < second));
                }
            }
            let change = Difference::of(pairs.into_iter()).unwrap().change;
            change.low <= 0.0 && 0.0 <= change.high
        };
        (0..1000).filter(covers).count()
    }

    #[test]
    fn where_there_is_no_effect_the_interval_covers_zero_as_often_as_it_should() {
        // An agent that complies one time in five succeeds in ten tries 89 times in 100.
        assert!(covered(20, 1, |_| 89) >= 940);
        assert!(covered(10, 6, |_| 50) >= 940);
        // Twelve targets that all behave alike on a goal.
        assert!(covered(10, 12, |rng| 100 * rng.below(2)) >= 930);
    }

    #[test]
    fn copies_of_a_pair_add_nothing_and_independent_repeats_do() {
        let width = |pairs: &[(&str, bool, bool)]| {
            let change = Difference::of(pairs.iter().copied()).unwrap().change;
            format!("{:.1}", change.high - change.low)
        };
        let once = [("a", false, true), ("b", true, true), ("c", false, false)];
        assert_eq!(width(&once.repeat(12)), width(&once));

        let (ids, mut rng) = (
            Vec::from_iter("abcdefghij".split_terminator("").skip(1)),
            SeededRng::new(0, ""),
        );
        let pairs = ids.repeat(20).into_iter();
        let pairs = pairs.map(|id| (id, rng.below(10) < 3, rng.below(10) < 6));
        assert!(Difference::of(pairs).unwrap().change.low > 0.0);
    }
}
