//! A run from the command's start to the seal.

use std::fs::File;
use std::os::unix::process::ExitStatusExt;

use deed_evidence::{Digest, Key, Summary, Writer};

use super::error::Error;
use super::facts::Facts;
use super::memory::Memory;
use super::own_files::OwnFiles;
use super::services::Services;
use super::setup::{Setup, now};
use crate::capture::{Capture, Losses};
use crate::gateway::{GatewayError, RunLog as _};
use crate::git::{self, Survey};
use crate::journal::{Journal, ServiceLog};
use crate::masking::{Masking, mask_again};
use crate::sandbox::{Outcome, Sandbox};
use crate::stage::{Versions, Writes};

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
        let hard_links = std::mem::take(&mut self.facts.hard_links);
        let journal = Journal::new(
            writer,
            masking,
            sandbox.stopper(),
            &setup.workspace.live,
            hard_links,
        );
        let git = &self.facts.git;
        let watched = watch(sandbox, self.capture, self.services, &journal, git, content);
        memory.end();
        let (mut writer, mut masking, attribution) = journal.finish();
        writer.checkpoint().map_err(&unwritten)?;
        let (outcome, losses) = watched?;

        let mut summary = summarize(&outcome, &losses);
        let write = |record| masking.write(record, &mut writer);
        let gathered = self
            .facts
            .after(sandbox, &attribution, &mut summary, memory, write);
        gathered.map_err(&unwritten)?;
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
    journal: &Journal,
    git: &Survey,
    keep_output: bool,
) -> Result<(Outcome, Losses), Error> {
    let Services {
        gateway,
        listeners,
        mut decoys,
        watched,
    } = services;
    let versions = (!watched.is_empty()).then(|| Versions::watch(watched, sandbox.layers()));
    let versions = versions.transpose().map_err(GatewayError::Start)?;
    let mut writes = Writes::default();
    let barrier = capture.barrier();
    let log = ServiceLog { journal, barrier };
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
    let (outcome, losses) = journal.signing(|| {
        capture.record(
            |events| {
                journal.events(
                    events
                        .map(|event| decoys.name(event))
                        .inspect(|event| writes.observe(watched, event))
                        .inspect(|event| git.event(event)),
                )
            },
            || match gateway {
                Some(gateway) => gateway.record(&log, run),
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
