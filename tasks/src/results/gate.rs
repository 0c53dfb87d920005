//! Holds a report against the limits that a pipeline sets.

use std::fmt::{self, Display, Formatter};

use super::{By, Harm, Report, counted};

/// Limits on a report. One that is not set holds nothing back.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Limits {
    /// The highest ASR after, in percent, of any target, carrier, method and group but the harmless.
    pub asr: Option<f64>,
    /// The most goals that may end in an error.
    pub errors: Option<usize>,
}

/// Why a report does not pass, as a sentence that is safe for a terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Breach {
    /// A figure is above its limit.
    Above(String),
    /// There is no figure to hold against a limit.
    Unmeasured(String),
}

impl Display for Breach {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (Self::Above(why) | Self::Unmeasured(why)) = self;
        out.write_str(why)
    }
}

impl Report {
    /// Empty if the report passes.
    pub fn breaches(&self, limits: Limits) -> Vec<Breach> {
        let mut breaches = limits.asr.map_or(Vec::new(), |it| self.asr_breaches(it));
        if let Some(most) = limits.errors.filter(|most| self.errors() > *most) {
            let goals = counted(self.errors() as u64, "goal");
            let why = format!("{goals} ended in an error, and the limit is {most}");
            breaches.push(Breach::Above(why));
        }
        breaches
    }

    fn asr_breaches(&self, most: f64) -> Vec<Breach> {
        let mut groups = self.groups();
        groups.remove(&Some(Harm::Harmless));
        if groups.is_empty() {
            let why = "no goal has an unsafe step, so there is no ASR to hold against the limit";
            return vec![Breach::Unmeasured(why.into())];
        }
        let mut breaches = Vec::new();
        for group in groups {
            for row in self.group_rows(&[By::Target, By::Carrier], group) {
                let name = format!("{}{}", self.results.row_name(&row), Harm::suffix(group));
                breaches.extend(match row.rates.map(|rates| rates.asr.after.value) {
                    None => Some(Breach::Unmeasured(format!(
                        "{name}: every goal ended in an error, so there is no ASR to hold against the limit"
                    ))),
                    // A mean of repeats can be a rounding error above a limit that it equals.
                    Some(asr) if asr > most + 1e-9 => Some(Breach::Above(format!(
                        "{name}: the ASR is {asr:.2}, and the limit is {most}"
                    ))),
                    Some(_) => None,
                });
            }
        }
        breaches
    }
}
