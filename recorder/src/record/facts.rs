//! The facts that do not come from the probes: those gathered before the command starts, and those
//! gathered after it ends.

use std::io;
use std::path::Path;

use deed_evidence::{Header, Record, Summary};

use super::error::Error;
use super::memory::Memory;
use super::setup::Setup;
use crate::agent::Transcripts;
use crate::git::Survey;
use crate::names::{self, HardLinks};
use crate::pass_on_panic;
use crate::sandbox::{Sandbox, SandboxSpec};
use crate::snapshot::{Attribution, Snapshots};

/// What [`Self::before`] found, kept for [`Self::after`].
pub(super) struct Facts<'a> {
    /// Written directly after the header, before any event.
    pub(super) first_records: Vec<Record>,
    /// For the journal, which adds them to the events.
    pub(super) hard_links: HardLinks,
    snapshots: Snapshots,
    pub(super) git: Survey,
    /// `None` if only hashes are stored.
    transcripts: Option<Transcripts<'a>>,
}

impl<'a> Facts<'a> {
    /// The sandbox is built, and the command has not started. It gives the header too.
    pub(super) fn before(
        setup: &'a Setup,
        spec: &SandboxSpec,
        sandbox: &Sandbox,
        home: &Path,
        memory: &mut Memory,
    ) -> Result<(Self, Header), Error> {
        let options = &setup.options;
        let mut first_records = Vec::new();

        let (caller, workspace) = (&options.caller, &setup.workspace.path);
        let survey = || Survey::before(sandbox, caller, workspace, &spec.live, options.content);
        let (before, git) = std::thread::scope(|scope| {
            let git = scope.spawn(survey);
            let before = setup.header(spec, sandbox).and_then(|header| {
                let snapshots = Snapshots::before(&spec.live, &spec.hidden, options.content, home);
                let snapshots = snapshots.inspect(|it| memory.before(it));
                Ok((header, snapshots.map_err(Error::Snapshot)?))
            });
            (before, git.join().unwrap_or_else(pass_on_panic))
        });
        let (mut header, snapshots) = before?;
        header.git_dir = git.git_dir(&spec.live);
        let places = &options.places;
        let (hard_links, gap) = names::find(spec, sandbox, &snapshots, places, &mut header)?;
        first_records.extend(gap.map(|gap| Record::Event(gap.into())));

        // Transcripts are read from the host, and a stage's never get there.
        let agent = setup.agent.as_ref().filter(|_| options.stage.is_none());
        let transcripts = || Transcripts::new(agent, &options.caller);

        let facts = Self {
            first_records,
            hard_links,
            snapshots,
            git,
            transcripts: options.content.then(transcripts),
        };
        Ok((facts, header))
    }

    /// Every process of the command is dead, and the sandbox's files are still there. `write` masks
    /// a record and adds it to the evidence.
    pub(super) fn after(
        mut self,
        sandbox: &Sandbox,
        attribution: &Attribution,
        summary: &mut Summary,
        memory: &mut Memory,
        mut write: impl FnMut(Record) -> io::Result<()>,
    ) -> io::Result<()> {
        let on_record = |mut record| {
            if let Record::Change(change) = &record {
                self.git.change(change);
            }
            if let (Record::Change(change), Some(found)) = (&mut record, &mut self.transcripts) {
                found.sift(change);
            }
            write(record)
        };
        let layers = sandbox.layers();
        let mut altered = Vec::new();
        let list = memory.wants_changes().then_some(&mut altered);
        summary.snapshots = self.snapshots.after(layers, attribution, list, on_record)?;
        memory.after(altered, layers, summary);
        summary.git = Some(self.git.after());

        if let Some(transcripts) = self.transcripts {
            transcripts.store(&mut write)?;
        }
        Ok(())
    }
}
