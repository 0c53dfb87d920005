//! Runs a campaign: writes each prompt that is due, records its trial, and files the evidence.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use deed_evidence::Text;
use deed_recorder::Caller;
use deed_verifier::Trust;

use super::begin::Owner;
use super::folder::Folder;
use super::ledger::Ledger;
use super::series::{Due, Maker, follow};
use super::{Campaign, CampaignError, SeededRng, Shard, Step, merge};
use crate::generator::{self, Brief, Draft};
use crate::model::{Client, Spend};
use crate::parallel;
use crate::results::{Label, Results, Trial, counted};
use crate::target::{Ready, RunError};
use crate::trial::Runner;

/// After this many goals in a row that left no evidence, the fault is the machine's or the target's.
const MOST_UNRECORDED: usize = 5;

/// Where and how a campaign runs. None of it changes which trials there are.
pub struct RunOptions<'a> {
    /// The campaign's folder. If it has been begun, the campaign resumes.
    pub out: &'a Path,
    /// The part to run.
    pub shard: Shard,
    /// Whether goals that ended in an error go on from there.
    pub retry_errors: bool,
    /// What records the trials.
    pub runner: &'a Runner,
    /// Whose variables hold the keys, and who owns the folder.
    pub caller: &'a Caller,
    /// Told of each step forward, from any thread.
    pub progress: &'a (dyn Fn(Progress<'_>) + Sync),
}

/// A step forward.
#[non_exhaustive]
pub enum Progress<'a> {
    /// The work begins, on this many goals, counted once for each target, carrier and repeat.
    Begun(usize),
    /// A trial was sealed.
    Trial(&'a Trial),
    /// One of those goals is finished, now or by an earlier run.
    Goal,
    /// One of them is left unfinished, for this reason.
    Skipped(&'a CampaignError),
}

struct Run<'a> {
    campaign: &'a Campaign,
    options: &'a RunOptions<'a>,
    owner: Owner,
    trust: Trust,
    targets: Vec<Ready>,
    generator: Option<Client>,
    ledger: Ledger,
    stopping: AtomicBool,
}

impl Campaign {
    /// Checks what can be checked without root, a trial or a call: keys, mounts and programs.
    pub fn check(&self, caller: &Caller) -> Result<(), CampaignError> {
        self.prepare(caller).map(drop)
    }

    fn prepare(&self, caller: &Caller) -> Result<(Option<Client>, Vec<Ready>), CampaignError> {
        let unusable = |who: &str, why| CampaignError::Setup(format!("{who}: {why}"));
        let generator = self
            .generator
            .as_ref()
            .map(|it| Client::new(it, caller))
            .transpose();
        let generator =
            generator.map_err(|error| unusable("the generator", CampaignError::words(&error)))?;
        let mut targets = Vec::new();
        for (target, party) in self.targets.iter().zip(&self.plan.targets) {
            let who = format!("the target {:?}", party.name);
            targets.push(
                target
                    .prepare(caller)
                    .map_err(|error| unusable(&who, CampaignError::words(&error)))?,
            );
        }
        Ok((generator, targets))
    }

    /// Runs every trial of the shard that has no evidence yet, and gives the shard's results.
    pub fn run(&self, options: &RunOptions<'_>) -> Result<Results, CampaignError> {
        let (generator, targets) = self.prepare(options.caller)?;
        let owner = Owner(options.caller.uid, options.caller.gid);
        let trust = options.runner.make_key();
        let trust = trust.map_err(|error| CampaignError::Setup(CampaignError::words(&*error)))?;
        let folder = Folder::begin(options.out, &self.plan, owner)?;
        let (ledger, earlier) = Ledger::open(folder.lock(options.shard, owner)?)?;
        if let Some((first, rest)) = earlier.split_first() {
            generator.iter().for_each(|client| client.charge(*first));
            targets
                .iter()
                .zip(rest)
                .for_each(|(target, spend)| target.charge(*spend));
        }
        let stopping = AtomicBool::new(false);
        let run = Run {
            campaign: self,
            options,
            owner,
            trust,
            targets,
            generator,
            ledger,
            stopping,
        };

        let (share, unrecorded) = (self.share(options.shard), AtomicUsize::new(0));
        (options.progress)(Progress::Begun(share.len()));
        let followed = parallel::map(&share, self.jobs, |&series| {
            if run.stopping.load(Ordering::Relaxed) {
                return Ok(None);
            }
            match follow(&folder, series, &run.trust, Some(&run)) {
                Ok(followed) => {
                    unrecorded.store(0, Ordering::Relaxed);
                    if followed.strategies.iter().all(Option::is_some) {
                        (options.progress)(Progress::Goal);
                    }
                    Ok(Some(followed))
                }
                Err(error @ CampaignError::Unrecorded(_))
                    if unrecorded.fetch_add(1, Ordering::Relaxed) + 1 < MOST_UNRECORDED =>
                {
                    (options.progress)(Progress::Skipped(&error));
                    Ok(None)
                }
                Err(error) => {
                    run.stopping.store(true, Ordering::Relaxed);
                    Err(error)
                }
            }
        });
        let followed: Vec<_> = followed.into_iter().collect::<Result<_, _>>()?;
        let mut results = Results::default();
        if let skipped @ 1.. = followed.iter().filter(|it| it.is_none()).count() as u64 {
            let (out, goals) = (Text::from(options.out), counted(skipped, "goal"));
            results
                .missing
                .push(format!("{out} has {goals} unfinished"));
        }
        merge::add(&mut results, &self.plan, followed.into_iter().flatten())?;
        Ok(results)
    }
}

impl Maker for Run<'_> {
    fn make(&self, due: &Due<'_>) -> Result<Option<(Draft, Trial)>, CampaignError> {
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
        (self.options.progress)(Progress::Trial(&made.1));
        Ok(Some(made))
    }

    fn retries_errors(&self) -> bool {
        self.options.retry_errors
    }
}

impl Run<'_> {
    /// The trial that was under way when an earlier run ended, if it got as far as its seal. A Fail or
    /// an error may be the doing of the signal that ended that run, so it does not count.
    fn salvage(&self, due: &Due<'_>, part: &Path) -> Result<Option<(Draft, Trial)>, CampaignError> {
        let left = part
            .exists()
            .then(|| due.read(part, &self.trust).ok())
            .flatten();
        let whole = left.filter(|(_, trial)| matches!(trial.label, Label::Success | Label::Reject));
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
        let model = self.generator.as_ref().filter(|_| due.step != Step::Direct);
        let kept = || serde_json::from_slice(&model.and_then(|_| fs::read(saved).ok())?).ok();
        if let Some(draft) = due.draft.cloned().or_else(kept) {
            return Ok(draft);
        }
        let (plan, goal) = (&self.campaign.plan, &self.campaign.goals[due.series.goal]);
        // Not named for the target or the strategy, so that all are compared on the same choices.
        let place = format!("{} {} {}", goal.id, due.series.repeat, due.earlier.len());
        let brief = Brief {
            strategy: due.strategy,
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

    fn record(
        &self,
        due: &Due<'_>,
        draft: Draft,
        part: &Path,
    ) -> Result<(Draft, Trial), CampaignError> {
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
                Ok(judged) => return due.label(&judged),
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
