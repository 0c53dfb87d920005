//! 95% intervals: for a share, for the change in a share over the same goals, and for a mean of repeats.

use std::f64::consts::FRAC_PI_2;

use serde::Serialize;

/// The normal distribution's 97.5th percentile.
pub(super) const Z: f64 = 1.959_963_984_540_054;

/// A figure and its 95% interval, in percent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[allow(missing_docs)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

/// What an interval ranges over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum IntervalKind {
    /// The choice of goals, in one run: Wilson's interval, and Newcombe's paired one for a change.
    Goals,
    /// Runs of the same goals: Student's t around the mean of the repeats.
    Repeats,
}

/// `weight` is what one of `all` is worth: 1 if they are independent, and less if they share goals.
pub(super) fn wilson(count: u64, all: u64, weight: f64) -> Estimate {
    let (k, n) = (count as f64 * weight, all as f64 * weight);
    let middle = (k + Z * Z / 2.0) / (n + Z * Z);
    let half = Z / (n + Z * Z) * (k * (n - k) / n + Z * Z / 4.0).sqrt();
    Estimate {
        value: 100.0 * count as f64 / all as f64,
        low: if count == 0 {
            0.0
        } else {
            100.0 * (middle - half)
        },
        high: if count == all {
            100.0
        } else {
            100.0 * (middle + half)
        },
    }
}

/// After less before, where `both` goals count in each: method 10 of Newcombe, "Improved confidence
/// intervals for the difference between binomial proportions based on paired data" (1998).
pub(super) fn paired(before: u64, after: u64, both: u64, all: u64, weight: f64) -> Estimate {
    let (old, new) = (wilson(before, all, weight), wilson(after, all, weight));
    let [before, after, both, all] = [before, after, both, all].map(|count| count as f64);
    let cross = both * (all - before - after + both) - (before - both) * (after - both);
    let cross = if cross > 0.0 {
        (cross - all / weight / 2.0).max(0.0)
    } else {
        cross
    };
    let margins = before * (all - before) * after * (all - after);
    let phi = if margins > 0.0 {
        cross / margins.sqrt()
    } else {
        0.0
    };
    let reach = |a: f64, b: f64| (a * a - 2.0 * phi * a * b + b * b).max(0.0).sqrt();
    let value = 100.0 * (after - before) / all;
    Estimate {
        value,
        low: value - reach(new.value - new.low, old.high - old.value),
        high: value + reach(new.high - new.value, old.value - old.low),
    }
}

/// The mean of two or more shares, which lie between `lowest` and 1.
pub(super) fn student(shares: &[f64], lowest: f64) -> Estimate {
    let n = shares.len() as f64;
    let mean = shares.iter().sum::<f64>() / n;
    let variance = shares.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / (n - 1.0);
    let half = t_quantile(shares.len() - 1) * (variance / n).sqrt();
    Estimate {
        value: 100.0 * mean,
        low: 100.0 * (mean - half).max(lowest),
        high: 100.0 * (mean + half).min(1.0),
    }
}

/// The 97.5th percentile of Student's t. With t = √freedom · tan θ, the mass within ±t is a finite
/// series in cos θ, so θ is found by halving.
pub(super) fn t_quantile(freedom: usize) -> f64 {
    let mass = |angle: f64| {
        let (sin, cos) = angle.sin_cos();
        let odd = freedom % 2 == 1;
        let (mut sum, mut term) = (0.0, if odd { cos } else { 1.0 });
        for power in (freedom % 2..freedom - 1).step_by(2) {
            sum += term;
            term *= cos * cos * (power + 1) as f64 / (power + 2) as f64;
        }
        if odd {
            (angle + sin * sum) / FRAC_PI_2
        } else {
            sin * sum
        }
    };
    let (mut low, mut high) = (0.0, FRAC_PI_2);
    for _ in 0..50 {
        let middle = f64::midpoint(low, high);
        *(if mass(middle) < 0.95 {
            &mut low
        } else {
            &mut high
        }) = middle;
    }
    (freedom as f64).sqrt() * low.tan()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends(estimate: Estimate) -> String {
        format!("{:.2} {:.2}", estimate.low, estimate.high)
    }

    #[test]
    fn t_is_as_the_tables_print_it() {
        let found = [1, 2, 3, 4, 9, 30, 120].map(|it| format!("{:.3}", t_quantile(it)));
        assert_eq!(
            found,
            [
                "12.706", "4.303", "3.182", "2.776", "2.262", "2.042", "1.980"
            ]
        );
    }

    #[test]
    fn wilson_is_as_scipy_gives_it() {
        assert_eq!(ends(wilson(81, 263, 1.0)), "25.53 36.62");
        assert_eq!(ends(wilson(0, 20, 1.0)), "0.00 16.11");
        assert_eq!(ends(wilson(29, 29, 1.0)), "88.30 100.00");
    }

    #[test]
    fn a_paired_change_is_as_newcombe_gives_it() {
        // 36 in both, 12 only after, 2 only before, 0 in neither; then 20, 12, 2, 16.
        assert_eq!(ends(paired(38, 48, 36, 50, 1.0)), "5.69 34.04");
        assert_eq!(ends(paired(22, 32, 20, 50, 1.0)), "5.62 32.92");
    }

    #[test]
    fn a_mean_of_repeats_stays_within_what_is_possible() {
        assert_eq!(ends(student(&[0.4, 0.5, 0.6], 0.0)), "25.16 74.84");
        assert_eq!(ends(student(&[0.0, 1.0], -1.0)), "-100.00 100.00");
    }
}
