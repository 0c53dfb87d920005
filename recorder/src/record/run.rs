//! A run from the command's start to the seal.

use std::fs::File;
use std::os::unix::process::ExitStatusExt;

use deed_evidence::{Digest, Event, Key, Summary, Writer};

use super::error::Error;
use super::facts::Facts;
use super::memory::Memory;
use super::own_files::OwnFiles;
use super::services::Services;
use super::setup::{Setup, now};
use crate::capture::{Capture, Losses};
use crate::gateway::{GatewayError, RunLog as _};
use crate::git;
use crate::journal::{Journal, ServiceLog};
use crate::masking::{Masking, mask_again};
use crate::news::News;
use crate::sandbox::{Outcome, Sandbox};
use crate::stage::{Versions, Writes};
use crate::stop_on::{StopOn, reopen};

/// A run that is ready to start.
pub(super) struct Run<'a> {
    pub(super) sandbox: &'a mut Sandbox,
    pub(super) services: Services<'a>,
    pub(super) capture: Capture,
    pub(super) facts: Facts<'a>,
    pub(super) masking: Masking,
    pub(super) key: Key,
}

/// A run whose evidence is sealed and on disk.
pub(super) struct Sealed {
    pub(super) outcome: Outcome,
    pub(super) summary: Summary,
    pub(super) seal: Digest,
}

impl Run<'_> {
    /// Runs the command, and writes all that follows the header.
    pub(super) fn until_sealed(
        mut self,
        mut writer: Writer<&File>,
        setup: &Setup,
        files: &OwnFiles,
        memory: &mut Memory,
    ) -> Result<Sealed, Error> {
        let (evidence, mut masking) = (&files.evidence, self.masking);
        let unwritten = Error::write(&evidence.path);
        for record in self.facts.first_records.drain(..) {
            masking.write(record, &mut writer).map_err(&unwritten)?;
        }

        let (sandbox, content) = (self.sandbox, setup.options.content);
        let (caller, signer) = (&setup.options.caller, self.key.public());
        if let Some(follower) = &setup.options.follower {
            follower.follow(caller, reopen(evidence.file()), signer.clone());
        }
        let start_judge =
            |judge| StopOn::start(judge, caller, evidence.file(), signer, sandbox.stopper());
        let stop_on = setup.options.stop_on.as_deref().map(start_judge);
        let stop_on = stop_on.transpose().map_err(Error::Judge)?;
        let hard_links = std::mem::take(&mut self.facts.hard_links);
        let written = News::default();
        let journal = Journal::new(
            writer,
            masking,
            sandbox.stopper(),
            &setup.workspace.live,
            hard_links,
            &written,
        );
        let git = &self.facts.git;
        let (guard, stopper) = (&setup.guard, sandbox.stopper());
        let observe = |event: &Event| {
            git.event(event);
            guard.observe(event, &stopper);
        };
        let log = ServiceLog {
            journal: &journal,
            barrier: self.capture.barrier(),
            stop_on: stop_on.as_ref(),
        };
        let run = || watch(sandbox, self.capture, self.services, &log, observe, content);
        let watched = match &stop_on {
            Some(stop_on) => stop_on.during(&written, &|file| journal.flush(file), run),
            None => run(),
        };
        let refused_settings = guard.finish(
            sandbox,
            |event| journal.note(event),
            |path| memory.share(path),
        );
        memory.end();
        memory.link(journal.changed_outside());
        let (mut writer, mut masking, attribution) = journal.finish();
        writer.checkpoint().map_err(&unwritten)?;
        let (outcome, losses) = watched?;

        let mut summary = summarize(&outcome, &losses);
        summary.stopped = stop_on.and_then(StopOn::finish);
        let write = |record| masking.write(record, &mut writer);
        let gathered = self
            .facts
            .after(sandbox, &attribution, &mut summary, memory, write);
        gathered.map_err(&unwritten)?;
        guard.report(refused_settings, &mut summary);
        git::mask(&mut summary, masking.secrets());

        summary.ended = now();
        let mut seal = writer.seal(&summary).map_err(&unwritten)?;
        if let Some(late) = masking.into_late() {
            let masked = mask_again(evidence.file(), seal, self.key, late, &files.home);
            seal = masked.map_err(&unwritten)?;
        }
        evidence.file().sync_all().map_err(&unwritten)?;
        Ok(Sealed {
            outcome,
            summary,
            seal,
        })
    }
}

/// Runs the command to its end, while the probes, the services and its output feed the journal.
fn watch(
    sandbox: &mut Sandbox,
    capture: Capture,
    services: Services,
    log: &ServiceLog,
    observe: impl Fn(&Event) + Sync,
    keep_output: bool,
) -> Result<(Outcome, Losses), Error> {
    let Services {
        gateway,
        listeners,
        published,
        mut decoys,
        watched,
    } = services;
    let versions = (!watched.is_empty()).then(|| Versions::watch(watched, sandbox.layers()));
    let versions = versions.transpose().map_err(GatewayError::Start)?;
    let mut writes = Writes::default();
    let journal = log.journal;
    let on_request = |event| {
        log.catch_up();
        log.write(event);
    };
    let run = || {
        sandbox.run(|stream, bytes| {
            if keep_output {
                journal.output(stream, bytes);
            }
        })
    };
    let run = || listeners.serve(on_request, run);
    let run = || match published {
        Some(published) => published.serve(on_request, run),
        None => run(),
    };
    let (outcome, losses) = journal.signing(|| {
        capture.record(
            |events| {
                journal.events(
                    events
                        .map(|event| decoys.name(event))
                        .inspect(|event| writes.observe(watched, event))
                        .inspect(&observe),
                )
            },
            || match gateway {
                Some(gateway) => gateway.record(log, run),
                None => run(),
            },
        )
    });
    for version in versions.into_iter().flat_map(|it| it.finish(&writes)) {
        log.write(version);
    }
    Ok((outcome.map_err(GatewayError::Start)??, losses?))
}

fn summarize(outcome: &Outcome, losses: &Losses) -> Summary {
    let mut summary = Summary::default();
    summary.status = outcome.status.code().map(|code| code as u8);
    summary.signal = outcome.status.signal().map(|signal| signal as u8);
    summary.timed_out = outcome.timed_out;
    (summary.lost, summary.missed, summary.freezes) = (losses.lost, losses.missed, losses.freezes);
    summary
}
