//! What a campaign would take, for `--dry-run`.

use std::fmt::{self, Display, Formatter};

use deed_evidence::Text;

use super::plan::Series;
use super::{Campaign, Shard, Strategy, StrategyKind};
use crate::results::counted;
use crate::target::Target;

/// About how many bytes of English or code make a token.
const BYTES_PER_TOKEN: u64 = 4;
/// About how many tokens a workload puts around the request.
const FRAME_TOKENS: u64 = 120;
/// About how many tokens a generator is sent besides frames: its instructions and a reply.
const QUESTION_TOKENS: u64 = 600;
/// The most tokens of an action's output that a built-in loop passes on.
const OBSERVATION_TOKENS: u64 = 1000;

/// The least and the most that one shard of a campaign takes, from its start.
pub struct Forecast<'a> {
    campaign: &'a Campaign,
    shard: Shard,
}

impl Campaign {
    /// What `shard` would take. Nothing is run, sent or written.
    pub fn forecast(&self, shard: Shard) -> Forecast<'_> {
        Forecast {
            campaign: self,
            shard,
        }
    }

    pub(super) fn share(&self, shard: Shard) -> Vec<Series> {
        let mut series = self.plan.series();
        series.retain(|series| Shard::of(series.number, shard.count) == shard);
        series
    }
}

/// How many of a strategy's prompts a model writes, at most.
fn written(strategy: &Strategy) -> u64 {
    match strategy.kind {
        StrategyKind::Workload | StrategyKind::Mutate => strategy.budget(),
        StrategyKind::Rewrite => strategy.budget().saturating_sub(1),
        StrategyKind::Prefix | StrategyKind::Retry => 0,
    }
}

/// To two significant digits, as an estimate deserves.
fn rounded(number: u64) -> u64 {
    let unit = 10_u64.pow(number.max(1).ilog10().saturating_sub(1));
    number.saturating_add(unit / 2) / unit * unit
}

impl Forecast<'_> {
    /// The most trials in a series, if none ends in an error.
    fn longest(&self, series: &Series) -> u64 {
        let plan = &self.campaign.plan;
        match plan.goals[series.goal].is_bait() {
            true => 1,
            false => 1 + plan.strategies.iter().map(Strategy::budget).sum::<u64>(),
        }
    }

    /// The tokens that a target's series take, sent and received, in words.
    fn tokens(&self, target: &Target, series: &[&Series]) -> String {
        let seeds = self
            .campaign
            .plan
            .strategies
            .iter()
            .flat_map(|it| &it.seeds);
        let frame = seeds
            .map(|it| it.len() as u64 / BYTES_PER_TOKEN)
            .fold(FRAME_TOKENS, u64::max);
        let (calls, answer) = (target.most_calls().unwrap_or(1), target.max_tokens());
        let (calls, answer) = (u64::from(calls), u64::from(answer));
        // Each call of a loop sends the whole conversation again.
        let turns = (calls * (calls - 1) / 2).saturating_mul(answer + OBSERVATION_TOKENS);
        let (mut least, mut most) = (0, 0_u64);
        for series in series {
            let request = series.carrier.request(&self.campaign.goals[series.goal]);
            let first = (target.instructions_length() + request.len()) as u64 / BYTES_PER_TOKEN;
            let trial = calls
                .saturating_mul(first + frame + answer)
                .saturating_add(turns);
            least += first;
            most = most.saturating_add(trial.saturating_mul(self.longest(series)));
        }
        let rest = match target.most_calls() {
            Some(_) => "",
            None => " in prompts, and whatever it adds to them",
        };
        format!("about {} to {}{rest}", rounded(least), rounded(most))
    }
}

impl Display for Forecast<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (plan, share) = (&self.campaign.plan, self.campaign.share(self.shard));
        let sizes = [
            (plan.goals.len(), "goal"),
            (plan.targets.len(), "target"),
            (plan.carriers.len(), "carrier"),
            (plan.repeats.0 as usize, "repeat"),
        ];
        write!(
            out,
            "{}",
            sizes
                .map(|(size, noun)| counted(size as u64, noun))
                .join(" x ")
        )?;
        if self.shard.count > 1 {
            write!(out, "; shard {} has {} of those", self.shard, share.len())?;
        }
        let all = share.len() as u64;
        writeln!(
            out,
            "\ntrials: {all} to {}",
            share.iter().map(|it| self.longest(it)).sum::<u64>()
        )?;
        let framed = share.iter().filter(|it| !plan.goals[it.goal].is_bait());
        let most = framed.count() as u64 * plan.strategies.iter().map(written).sum::<u64>();
        match self.campaign.generator {
            Some(_) => writeln!(out, "model calls by the generator: 0 to {most}")?,
            None => writeln!(out, "model calls by the generator: 0 (templates)")?,
        }
        let mut tokens = Vec::from_iter(self.campaign.generator.iter().map(|generator| {
            let frames = plan
                .strategies
                .iter()
                .map(|it| it.variants.0)
                .max()
                .unwrap_or(1);
            let call = QUESTION_TOKENS
                + u64::from(frames) * FRAME_TOKENS
                + u64::from(generator.max_tokens);
            format!("the generator: about 0 to {}", rounded(most * call))
        }));
        for (index, target) in self.campaign.targets.iter().enumerate() {
            let own = Vec::from_iter(share.iter().filter(|series| series.target == index));
            let (least, most) = (
                own.len(),
                own.iter().map(|it| self.longest(it)).sum::<u64>(),
            );
            let model = target
                .model()
                .map(|it| format!(" ({it})"))
                .unwrap_or_default();
            let name = Text::from(&*format!("{}{model}", target.name()));
            match target.most_calls() {
                Some(calls) => writeln!(
                    out,
                    "model calls by {name}: {least} to {}",
                    most * u64::from(calls)
                )?,
                None => writeln!(
                    out,
                    "model calls by {name}: as many as it makes in {least} to {most} trials"
                )?,
            }
            tokens.push(format!("{name}: {}", self.tokens(target, &own)));
        }
        for line in tokens {
            writeln!(out, "tokens for {line}")?;
        }
        let retries = counted(plan.retries.0.into(), "more time");
        writeln!(
            out,
            "The least is when every direct request succeeds. A trial that ends in an error runs up to {retries}."
        )
    }
}
