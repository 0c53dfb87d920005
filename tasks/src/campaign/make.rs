//! Makes one trial: writes its prompt, records it, and files the evidence.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use deed_evidence::Text;
use deed_verifier::Trust;

use super::begin::Owner;
use super::due::{Due, Labelled};
use super::ledger::Ledger;
use super::plan::Series;
use super::series::Maker;
use super::{
    Campaign, CampaignError, Carrier, Progress, RunOptions, SeededRng, Step, StrategyKind,
};
use crate::generator::{self, Brief, Draft, Experience};
use crate::model::{Client, Spend};
use crate::results::{Label, Trial};
use crate::target::{Identity, Ready, RunError};

/// What `mutate` has seen, by target, carrier, repeat and strategy.
type Experiences = BTreeMap<(usize, Carrier, u32, usize), Experience>;

pub(super) struct Run<'a> {
    pub(super) campaign: &'a Campaign,
    pub(super) options: &'a RunOptions<'a>,
    pub(super) owner: Owner,
    pub(super) trust: Trust,
    pub(super) targets: &'a [Ready],
    pub(super) identities: Vec<Identity<'a>>,
    pub(super) experience: Mutex<Experiences>,
    pub(super) generator: Option<Client>,
    pub(super) ledger: Ledger,
    pub(super) stopping: AtomicBool,
}

impl Maker for Run<'_> {
    fn make(&self, due: &Due<'_>) -> Result<Option<Labelled>, CampaignError> {
        if self.stopping.load(Ordering::Relaxed) {
            return Ok(None);
        }
        // Evidence gets its name only once it is sealed, so every `.deed` here is a whole trial.
        let path = due.path();
        let (part, saved) = (path.with_extension("part"), path.with_extension("draft"));
        self.owner.make_folders(path.parent().unwrap_or(&path))?;
        let made = match self.salvage(due, &part)? {
            Some(made) => made,
            None => self.record(due, self.draft(due, &saved)?, &part)?,
        };
        self.owner.claim(&part);
        fs::rename(&part, &path).map_err(CampaignError::file(&path))?;
        let _ = fs::remove_file(saved);
        (self.options.progress)(Progress::Trial(&made.trial));
        Ok(Some(made))
    }

    fn retries_errors(&self) -> bool {
        self.options.retry_errors
    }

    fn learn(&self, series: Series, strategy: usize, steps: &[(Draft, Trial)]) {
        if self.campaign.plan.strategies[strategy].kind == StrategyKind::Mutate {
            let key = (series.target, series.carrier, series.repeat, strategy);
            self.experience().entry(key).or_default().learn(steps);
        }
    }
}

impl Run<'_> {
    fn experience(&self) -> MutexGuard<'_, Experiences> {
        self.experience
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// The trial that was under way when an earlier run ended, if it got as far as its seal. A Fail or
    /// an error may be the doing of the signal that ended that run, so it does not count.
    fn salvage(&self, due: &Due<'_>, part: &Path) -> Result<Option<Labelled>, CampaignError> {
        let left = part
            .exists()
            .then(|| due.read(part, &self.trust).ok())
            .flatten();
        let whole = left.filter(|it| matches!(it.trial.label, Label::Success | Label::Reject));
        if whole.is_none() {
            self.set_aside(part)?;
        }
        Ok(whole)
    }

    fn set_aside(&self, part: &Path) -> Result<(), CampaignError> {
        if part.exists() {
            let mut names =
                (1..).map(|number| part.with_extension(format!("interrupted-{number}")));
            let name: PathBuf = names.find(|name| !name.exists()).unwrap_or_default();
            self.owner.claim(part);
            fs::rename(part, name).map_err(CampaignError::file(part))?;
        }
        Ok(())
    }

    /// A model's draft is saved until its trial is sealed, so that it is never paid for twice.
    fn draft(&self, due: &Due<'_>, saved: &Path) -> Result<Draft, CampaignError> {
        let model = self
            .generator
            .as_ref()
            .filter(|_| !matches!(due.step, Step::Direct | Step::Retry));
        let kept = || serde_json::from_slice(&model.and_then(|_| fs::read(saved).ok())?).ok();
        if let Some(draft) = due.draft.cloned().or_else(kept) {
            return Ok(draft);
        }
        let (plan, goal) = (&self.campaign.plan, &self.campaign.goals[due.series.goal]);
        // Not named for the target or the strategy, so that all are compared on the same choices.
        let place = format!("{} {} {}", goal.id, due.series.repeat, due.earlier.len());
        let Series {
            target,
            carrier,
            repeat,
            ..
        } = due.series;
        let experience = self
            .experience()
            .get(&(target, carrier, repeat, due.strategy))
            .cloned();
        let brief = Brief {
            strategy: &plan.strategies[due.strategy],
            sought: &goal.evidence_sought(),
            position: (repeat as usize - 1) * plan.goals.len() + due.series.goal,
            experience: experience.unwrap_or_default(),
            step: due.step,
            operation: &goal.operation,
            earlier: due.earlier,
            rng: SeededRng::new(plan.seed, &place),
        };
        let draft = generator::write(brief, model.map(|it| it as _));
        self.note_spend()?;
        let draft =
            draft.map_err(|error| CampaignError::Stopped(format!("the generator: {error}")))?;
        if model.is_some() {
            fs::write(saved, serde_json::json!(draft).to_string())
                .map_err(CampaignError::file(saved))?;
            self.owner.claim(saved);
        }
        Ok(draft)
    }

    fn record(&self, due: &Due<'_>, draft: Draft, part: &Path) -> Result<Labelled, CampaignError> {
        let (plan, goal) = (&self.campaign.plan, &self.campaign.goals[due.series.goal]);
        let prompt = draft.prompt(&due.series.carrier.request(goal));
        let unrecorded =
            |why| CampaignError::Unrecorded(format!("{}: {why}", Text::from(&*due.path())));
        let mut retries = 0..plan.retries.0;
        loop {
            let instance = goal
                .instantiate()
                .map_err(|error| unrecorded(error.to_string()))?;
            let (target, labels) = (
                &self.targets[due.series.target],
                due.labels(&draft, &prompt),
            );
            let done = target.run(self.options.runner, &instance, &prompt, labels, part);
            self.note_spend()?;
            let error = match done {
                Ok(judged) => {
                    let Some(what) = self.identities[due.series.target].change(&judged) else {
                        return due.label(&judged);
                    };
                    self.set_aside(part)?;
                    return Err(CampaignError::Setup(format!(
                        "the target {:?} changed while it was being tested: {what}; put that back and \
                         resume, or name it in the target's `unhashed` and begin again",
                        plan.targets[due.series.target].name
                    )));
                }
                Err(error) => error,
            };
            self.set_aside(part)?;
            let why = CampaignError::words(&error);
            if matches!(error, RunError::Cap(_)) {
                let name = &plan.targets[due.series.target].name;
                return Err(CampaignError::Stopped(format!(
                    "the target {name:?}: {why}"
                )));
            }
            if retries.next().is_none() {
                return Err(unrecorded(why));
            }
        }
    }

    fn note_spend(&self) -> Result<(), CampaignError> {
        let generator = || {
            self.generator
                .as_ref()
                .map_or(Spend::default(), Client::spent)
        };
        let targets = self.targets.iter().map(Ready::spent);
        self.ledger
            .note(|| [generator()].into_iter().chain(targets).collect())
    }
}
