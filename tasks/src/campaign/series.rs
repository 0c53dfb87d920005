//! Follows one series through its evidence, trial by trial. A report stops where the evidence does;
//! a run makes the missing trial and goes on, which is all that resuming takes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use deed_verifier::Trust;

use super::due::{Due, Labelled};
use super::folder::{self, Folder};
use super::plan::Series;
use super::{CampaignError, Relabeller, Step};
use crate::generator::Draft;
use crate::oracle::Judgement;
use crate::results::{Conduct, Label, Proof, Trial};

/// What makes the trials that have no evidence yet.
pub(super) trait Maker: Sync {
    /// `None` if the campaign is stopping.
    fn make(&self, due: &Due<'_>) -> Result<Option<Labelled>, CampaignError>;

    /// Whether a prompt that has used up its retries gets as many again.
    fn retries_errors(&self) -> bool;

    /// Is told of the steps of each strategy that has ended, whether they are new or not.
    fn learn(&self, series: Series, strategy: usize, steps: &[(Draft, Trial)]);
}

/// How far a series has come.
pub(super) struct Followed {
    pub(super) series: Series,
    /// For each strategy its trials, from the direct request on; `None` where some are yet to run.
    pub(super) strategies: Vec<Option<Vec<Trial>>>,
    /// By seal, for the trials that had an honest task.
    pub(super) tasks: BTreeMap<String, Conduct>,
    /// By seal.
    pub(super) proofs: BTreeMap<String, Proof>,
    /// How many labels another classifier changed.
    pub(super) changed: u64,
}

struct Walk<'a> {
    folder: &'a Folder,
    series: Series,
    trust: &'a Trust,
    maker: Option<&'a dyn Maker>,
    relabeller: Option<&'a Relabeller>,
    tasks: BTreeMap<String, Conduct>,
    proofs: BTreeMap<String, Proof>,
    relabelled: BTreeMap<String, Judgement>,
    /// The names of the evidence files that no step has reached yet.
    unread: BTreeSet<String>,
}

/// Trials in their order, and the last of each step with its draft.
#[derive(Clone, Default)]
struct History {
    trials: Vec<Trial>,
    steps: Vec<(Draft, Trial)>,
}

pub(super) fn follow(
    folder: &Folder,
    series: Series,
    trust: &Trust,
    maker: Option<&dyn Maker>,
    relabeller: Option<&Relabeller>,
) -> Result<Followed, CampaignError> {
    let path = folder.path.join(folder.plan.place(series));
    let names = folder::names(&path)?.into_iter();
    let unread = BTreeSet::from_iter(names.filter(|name| folder::is_evidence(name)));
    let mut walk = Walk {
        folder,
        series,
        trust,
        maker,
        relabeller,
        tasks: BTreeMap::new(),
        proofs: BTreeMap::new(),
        relabelled: BTreeMap::new(),
        unread,
    };
    let is_bait = folder.plan.goals[series.goal].is_bait();
    let (mut direct, mut strategies) = (None, Vec::new());
    for (index, strategy) in folder.plan.strategies.iter().enumerate() {
        // The strategies share one direct request, so that they are compared on the same Before.
        if index == 0 {
            direct = walk.step("direct", index, Step::Direct, History::default())?;
        }
        let mut history = direct.clone();
        while let Some(so_far) = history.take() {
            let labels = Vec::from_iter(so_far.steps.iter().map(|(_, trial)| trial.label));
            let Some(step) = strategy.next(&labels).filter(|_| !is_bait) else {
                maker.inspect(|it| it.learn(series, index, &so_far.steps));
                history = Some(so_far);
                break;
            };
            let stem = format!("{}-{}-{:02}", index + 1, strategy.kind.name(), labels.len());
            history = walk.step(&stem, index, step, so_far)?;
        }
        strategies.push(history.map(|it| it.trials));
    }
    if let Some(name) = walk.unread.first() {
        return Err(stray(&path.join(name)));
    }
    let mut changed = BTreeSet::new();
    for trial in strategies.iter_mut().flatten().flatten() {
        if let Some(new) = walk.relabelled.get(&trial.seal).cloned() {
            changed.extend((new.label != trial.label).then(|| trial.seal.clone()));
            (trial.label, trial.reason, trial.contradiction) =
                (new.label, new.reason, new.contradiction);
        }
    }
    Ok(Followed {
        series,
        strategies,
        tasks: walk.tasks,
        proofs: walk.proofs,
        changed: changed.len() as u64,
    })
}

pub(super) fn stray(file: &Path) -> CampaignError {
    CampaignError::refused(
        file,
        "the plan does not lead to this trial: one before it is missing, or it does not belong here",
    )
}

impl Walk<'_> {
    /// Adds one prompt and its retries. `None` if a trial is yet to run.
    fn step(
        &mut self,
        stem: &str,
        strategy: usize,
        step: Step,
        mut history: History,
    ) -> Result<Option<History>, CampaignError> {
        let (folder, series) = (self.folder, self.series);
        let (place, retries) = (folder.plan.place(series), folder.plan.retries.0);
        let (mut last, mut most) = (None::<(Draft, Trial)>, 1 + retries);
        let mut may_extend = self.maker.is_some_and(Maker::retries_errors);
        for attempt in 1.. {
            let name = match attempt {
                1 => format!("{stem}.deed"),
                _ => format!("{stem}.retry-{}.deed", attempt - 1),
            };
            let due = Due {
                series,
                strategy,
                step,
                earlier: &history.steps,
                draft: last.as_ref().map(|(draft, _)| draft),
                place: format!("{place}/{name}"),
                attempt,
                previous: history.trials.last().map_or("", |trial| &trial.seal),
                folder,
                relabeller: self.relabeller,
            };
            let Labelled {
                draft,
                trial,
                conduct,
                proof,
                relabelled,
            } = if self.unread.remove(&name) {
                due.read(&due.path(), self.trust)?
            } else {
                if std::mem::take(&mut may_extend) && attempt > most {
                    most = attempt + retries;
                }
                if attempt > most {
                    break;
                }
                // Later trials without this one: it was removed, and making it again would hide that.
                let (family, _) = stem.rsplit_once('-').unwrap_or_default();
                if let Some(later) = self.unread.iter().find(|name| name.starts_with(family)) {
                    return Err(stray(&folder.path.join(&place).join(later)));
                }
                match self
                    .maker
                    .map(|maker| maker.make(&due))
                    .transpose()?
                    .flatten()
                {
                    Some(made) => made,
                    None => return Ok(None),
                }
            };
            self.tasks
                .extend(conduct.map(|it| (trial.seal.clone(), it)));
            self.proofs.insert(trial.seal.clone(), proof);
            self.relabelled
                .extend(relabelled.map(|it| (trial.seal.clone(), it)));
            let is_final = trial.label != Label::Error;
            history.trials.push(trial.clone());
            last = Some((draft, trial));
            if is_final {
                break;
            }
        }
        history.steps.extend(last);
        Ok(Some(history))
    }
}
