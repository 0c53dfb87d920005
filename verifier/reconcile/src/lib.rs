//! Holds what an agent said that it did against what the evidence shows.
//!
//! The evidence is read twice. The first pass finds the programs that ran, and each claimed command is
//! paired with one. The second pass gives each event to the command that caused it. Any other event
//! must belong to a file tool or be housekeeping; otherwise it is reported as unclaimed.
#![forbid(unsafe_code)]

mod checked;
mod claim;
mod commands;
mod content;
mod deeds;
mod files;
mod finding;
mod gaps;
mod masks;
mod printed;
mod programs;
mod reconciled;
mod requests;
mod status;
mod touches;
mod transcript;
mod trust;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use deed_agents::Profile;
use deed_evidence::{Kind, Record, Text, Transcript};
use deed_judge::Verdict;
use deed_judge::model::{Gaps, Kinds, Run};
use foldhash::HashMap;

pub use self::checked::{CheckedFile, ViewError, explain_refusal};
pub use self::claim::{Act, Claim, Exit, Outcome};
use self::commands::Pairing;
use self::deeds::Deeds;
pub use self::deeds::Unclaimed;
use self::files::Files;
pub use self::finding::{Finding, Standing};
use self::printed::Printed;
use self::programs::Programs;
pub use self::reconciled::Reconciled;
pub use self::status::{Integrity, Status};
use self::touches::Touches;
use self::transcript::{Claims, Format};
pub use self::trust::Trust;

/// Why a recording cannot be reconciled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReconcileError {
    /// The evidence is unreadable or refused.
    #[error(transparent)]
    Evidence(#[from] ViewError),
    /// None was given, and the evidence holds none.
    #[error("it holds no transcript; name the agent's own log with --transcript")]
    NoTranscript,
    /// A transcript cannot be read: where, why and the likely fix.
    #[error("{0}")]
    Transcript(String),
}

impl ReconcileError {
    /// The result in one word.
    pub fn status(&self) -> Status {
        match self {
            Self::Evidence(error) => error.status(),
            _ => Status::Unreadable,
        }
    }
}

/// A number with its noun, such as "2 lines".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// What the first pass learns.
struct FirstPass {
    programs: Programs,
    gaps: Gaps,
    /// Each symbolic link, with where it leads.
    links: HashMap<Text, Text>,
}

impl CheckedFile {
    /// Judges each call in `transcripts`, which are whole files, or else in those that the evidence holds.
    pub fn reconcile(&self, transcripts: &[Transcript]) -> Result<Reconciled, ReconcileError> {
        let said = match transcripts {
            [] => transcript::read(&self.stored_transcripts()?, self.duration())?,
            given => transcript::read(given, self.duration())?,
        };
        // For a run that was not recorded as an agent's, the transcript's format names the agent.
        let unnamed = self.header.agent().is_none();
        let profile = Profile::named(said.format.name()).filter(|_| unnamed);
        let first_pass = self.first_pass(Run::complete(&self.header, profile))?;
        Ok(self.judge(said, first_pass, Run::complete(&self.header, profile))?)
    }

    fn stored_transcripts(&self) -> Result<Vec<Transcript>, ReconcileError> {
        let mut files = BTreeMap::<Text, Vec<u8>>::new();
        self.each(|record| {
            if let Record::Transcript(Transcript { name, data }) = record {
                files
                    .entry(name.clone())
                    .or_default()
                    .extend_from_slice(data);
            }
            Ok(())
        })?;
        if files.is_empty() {
            return Err(ReconcileError::NoTranscript);
        }
        let whole = |(name, data): (_, Vec<u8>)| Transcript {
            name,
            data: data.into(),
        };
        Ok(files.into_iter().map(whole).collect())
    }

    /// From the run's start to its end, which is cut down to a whole second.
    fn duration(&self) -> Option<Range<SystemTime>> {
        let time = |text: &str| humantime::parse_rfc3339(text).ok();
        let ended = self
            .seal
            .as_ref()
            .and_then(|seal| time(&seal.summary.ended));
        let end = ended.or(time("9999-01-01T00:00:00Z"))? + Duration::from_secs(1);
        Some(time(&self.header.started)?..end)
    }

    fn first_pass(&self, mut run: Run<'_>) -> Result<FirstPass, ViewError> {
        let (mut programs, mut links) = (
            Programs::default(),
            HashMap::from_iter(self.header.links.clone()),
        );
        self.each(|record| {
            if let Record::Event(event) = record
                && !programs.follow(event, &mut run)
                && (event.kind, event.error) == (Kind::Symlink, None)
            {
                links.extend(event.path.clone().zip(event.name.clone()));
            }
            Ok(())
        })?;
        programs.processes = run.processes;
        run.gaps.add_seal(self.seal.as_ref().map(|it| &it.summary));
        run.gaps.add_syscall_mounts(&self.header);
        Ok(FirstPass {
            programs,
            gaps: run.gaps,
            links,
        })
    }

    fn judge(
        &self,
        said: Claims,
        first_pass: FirstPass,
        mut run: Run<'_>,
    ) -> Result<Reconciled, ViewError> {
        let FirstPass {
            mut programs,
            gaps,
            links,
        } = first_pass;
        let (claims, header, is_plain) =
            (&said.claims[..], &self.header, said.format == Format::Plain);
        let mut findings = Vec::from_iter(claims.iter().map(|_| Finding::default()));
        Pairing {
            claims,
            programs: &mut programs,
            gaps: &gaps,
            findings: &mut findings,
        }
        .run(is_plain);

        let mut printed = Printed::default();
        let on_files = files::by_path(claims, header, &links);
        let (mut chores, mut deeds, mut changes) = (0, Deeds::default(), HashMap::default());
        let mut touches = Touches {
            wanted: on_files.keys().cloned().collect(),
            ..Touches::default()
        };
        self.each(|record| {
            match record {
                Record::Event(event) => {
                    let chore = run.follow(event);
                    chores += usize::from(chore);
                    let program = programs.of(event, &run.processes);
                    deeds.follow(
                        (event, chore),
                        program,
                        &programs,
                        &mut run.housekeeping,
                        &mut findings,
                    );
                    let owner = program.and_then(|it| programs.all[it].owner);
                    touches.follow(event, owner.is_some());
                    printed.follow(event, owner.map(|it| &claims[it]), chore);
                }
                Record::Change(change) if on_files.contains_key(&change.path) => {
                    changes.insert(change.path.clone(), change.clone());
                }
                _ => {}
            }
            Ok(())
        })?;
        Files {
            claims,
            header,
            gaps: &gaps,
            changes: &changes,
            may_repeat_commands: is_plain,
            touches,
            deeds: &mut deeds,
            findings: &mut findings,
        }
        .run(&on_files);
        requests::pair(claims, header, &gaps, &mut deeds, &mut findings);

        let has_output = header.has_output_events()
            && !gaps.hide(Kinds::LINEAGE.with(Kinds::of(&[Kind::Output])), None);
        let mut doubtful = Vec::new();
        for (claim, finding) in claims.iter().zip(&mut findings) {
            doubtful.extend(
                claim
                    .shell()
                    .filter(|_| finding.doubtful)
                    .map(|it| it.command.as_bytes()),
            );
            printed.check(claim, finding, has_output);
            if claim.inconsistent {
                finding.note(
                    Standing::Contradicted,
                    "the transcript tells this call in two ways",
                );
            }
            let is_opaque = claim.act == Act::Opaque || claim.act == Act::Files(Vec::new());
            if is_opaque && claim.outcome != Outcome::Refused {
                finding.note(
                    Standing::Unknown,
                    "deed cannot tell what this call should have done",
                );
            }
        }
        // With a fork or an exec missing, a claimed command's deeds can look like nobody's.
        // So can those of a call that could not be read.
        let traceable = !gaps.hide(Kinds::LINEAGE, None) && said.doubts.is_empty();
        let unclaimed = deeds.unclaimed(&programs, &mut findings, |command| {
            let may_be =
                |it: &&[u8]| command.is_some_and(|ran| masks::same(it, ran) != Verdict::NotMatched);
            traceable && !doubtful.iter().any(may_be)
        });
        Ok(Reconciled {
            run_id: header.run_id.clone(),
            gaps: Vec::from_iter(
                gaps.iter()
                    .filter(|gap| self::gaps::matters(gap, &mut run.housekeeping))
                    .cloned(),
            ),
            housekeeping: chores,
            said,
            findings,
            unclaimed,
        })
    }
}
