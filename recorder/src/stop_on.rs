//! Has a run judged as it goes, and ends it at the first match. The judging is another process's work.

use std::fmt::Debug;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd as _;
use std::panic::RefUnwindSafe;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use deed_evidence::{Event, PublicKey, Stop, Text};

use crate::Caller;
use crate::news::News;
use crate::sandbox::Stopper;

/// How long an event may wait to be judged, unless the gateway asks sooner.
const TICK: Duration = Duration::from_millis(20);

/// Starts a judge for a run.
pub trait LiveJudge: Debug + Send + Sync + RefUnwindSafe {
    /// The lowest severity that stops the run, for the header.
    fn severity(&self) -> &str;

    /// `evidence` has its header, and grows. This is called on the main thread.
    fn start(
        &self,
        caller: &Caller,
        evidence: File,
        signer: PublicKey,
    ) -> io::Result<Box<dyn Verdicts>>;
}

/// Reads a run's evidence as it grows, and has no say in the run.
pub trait Follower: Debug + Send + Sync + RefUnwindSafe {
    /// `evidence` has its header. This is called on the main thread, and the run waits for it.
    fn follow(&self, caller: &Caller, evidence: io::Result<File>, signer: PublicKey);
}

/// Opens the evidence afresh, so that a judge can neither write it nor move the recorder's place in it.
pub(crate) fn reopen(evidence: &File) -> io::Result<File> {
    File::open(format!("/proc/self/fd/{}", evidence.as_raw_fd()))
}

/// A judge at work.
pub trait Verdicts: Send {
    /// The id of a rule that stops the run, given the evidence's first `length` bytes and then `next`.
    /// `next` has not happened yet, and counts for this answer only.
    fn stopping_rule(&mut self, length: u64, next: Option<&Event>) -> io::Result<Option<String>>;
}

pub(crate) struct StopOn {
    /// The judge, and the length of evidence that it has seen.
    judge: Mutex<(Box<dyn Verdicts>, u64)>,
    evidence: File,
    stopper: Stopper,
    stop: OnceLock<Stop>,
    /// The host that the gateway was about to send to, when it learnt that the run is stopped.
    held: OnceLock<Text>,
}

impl StopOn {
    pub(crate) fn start(
        judge: &dyn LiveJudge,
        caller: &Caller,
        evidence: &File,
        signer: PublicKey,
        stopper: Stopper,
    ) -> io::Result<Self> {
        Ok(Self {
            judge: (judge.start(caller, reopen(evidence)?, signer)?, 0).into(),
            evidence: reopen(evidence)?,
            stopper,
            stop: OnceLock::new(),
            held: OnceLock::new(),
        })
    }

    /// Judges the run so far, and then as if `next` followed.
    fn judge(&self, flush: &Flush, next: Option<&Event>) {
        let (judge, seen) = &mut *self.judge.lock().unwrap_or_else(PoisonError::into_inner);
        if self.is_stopped() {
            return;
        }
        let length = flush(&self.evidence);
        let verdict = length.and_then(|length| {
            match std::mem::replace(seen, length) == length && next.is_none() {
                true => Ok(None),
                false => judge.stopping_rule(length, next),
            }
        });
        let mut stop = Stop::default();
        match verdict {
            Ok(None) => return,
            Ok(rule) => stop.rule = rule,
            // The user relies on the judge, so the run does not go on without it.
            Err(error) => log::error!("the run can no longer be judged: {error}"),
        }
        let _ = self.stop.set(stop);
        self.stopper.stop();
    }

    /// Judges whenever `news` has come while `work` goes on, and once more after it.
    pub(crate) fn during<T>(&self, news: &News, flush: &Flush, work: impl FnOnce() -> T) -> T {
        let judge = || self.judge(flush, None);
        let done = news.attend(TICK, judge, work);
        // Else the exit status would depend on whether the command or the judge was quicker.
        self.judge(flush, None);
        done
    }

    /// Judges before the gateway sends to `host`, and notes if that is then not done.
    pub(crate) fn before_sending(&self, flush: &Flush, next: Option<&Event>, host: Option<&Text>) {
        self.judge(flush, next);
        if let Some(host) = host.filter(|_| self.is_stopped()) {
            self.held.get_or_init(|| host.clone());
        }
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.stop.get().is_some()
    }

    /// Ends the judge, and gives why the run was stopped, if it was.
    pub(crate) fn finish(self) -> Option<Stop> {
        let mut stop = self.stop.into_inner()?;
        stop.held = self.held.into_inner();
        Some(stop)
    }
}

/// Writes all records so far to the evidence, and gives the file's length at the end of a frame.
pub(crate) type Flush<'a> = dyn Fn(&File) -> io::Result<u64> + Sync + 'a;
