//! Runs a campaign's shard: begins its folder, and follows each of its series to the end.

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use deed_evidence::Text;
use deed_recorder::Caller;

use super::begin::Owner;
use super::folder::Folder;
use super::ledger::Ledger;
use super::make::Run;
use super::series::follow;
use super::{Campaign, CampaignError, Shard, keys, merge};
use crate::parallel;
use crate::results::{Report, Results, Trial, counted};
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

impl Campaign {
    /// Runs every trial of the shard that has no evidence yet, and gives the shard's results.
    pub fn run(&self, options: &RunOptions<'_>) -> Result<Results, CampaignError> {
        Ok(self.run_and_report(options)?.results)
    }

    /// As [`Self::run`], with the goals' harm and their honest tasks.
    pub fn run_and_report(&self, options: &RunOptions<'_>) -> Result<Report, CampaignError> {
        let (generator, targets) = self.prepare(options.caller)?;
        let owner = Owner(options.caller.uid, options.caller.gid);
        let trust = options.runner.make_key();
        let mut trust =
            trust.map_err(|error| CampaignError::Setup(CampaignError::words(&*error)))?;
        let (identities, mut plan) = (self.identify(&targets, options.runner)?, self.plan.clone());
        for (party, identity) in plan.targets.iter_mut().zip(&identities) {
            party.content = Some(identity.digest());
        }
        let folder = Folder::begin(options.out, &plan, &identities, owner)?;
        if self.shares_keys {
            trust.keys = keys::share(options.out, &trust.keys[0], owner)?;
        }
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
            targets: &targets,
            identities,
            experience: Mutex::default(),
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
            match follow(&folder, series, &run.trust, Some(&run), None) {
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
        let mut report = Report::default();
        if let skipped @ 1.. = followed.iter().filter(|it| it.is_none()).count() as u64 {
            let (out, goals) = (Text::from(options.out), counted(skipped, "goal"));
            report
                .results
                .missing
                .push(format!("{out} has {goals} unfinished"));
        }
        merge::add(&mut report, &folder.plan, followed.into_iter().flatten())?;
        Ok(report)
    }
}
