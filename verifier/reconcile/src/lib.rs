//! Holds what an agent said that it did against what the evidence shows.
//!
//! The evidence is read twice. The first pass finds the programs that ran, and each claimed command is
//! paired with one. The second pass gives each event to the command that caused it. Any other event
//! must belong to a file tool or be housekeeping; otherwise it is reported as unclaimed.
#![forbid(unsafe_code)]

mod candidates;
mod checked;
mod claim;
mod commands;
mod configured;
mod content;
mod deeds;
mod excuses;
mod files;
mod finding;
mod gaps;
mod masks;
mod on_behalf;
mod paths;
mod printed;
mod profile_file;
mod programs;
mod reconciled;
mod requests;
mod status;
mod texts;
mod touches;
mod transcript;
mod trust;
mod witness;
mod wrappers;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use deed_agents::Profile;
use deed_evidence::{Kind, Record, Text, Transcript};
use deed_judge::model::{Gaps, Kinds, Run, Written};
use foldhash::HashMap;

pub use self::checked::{CheckedFile, ViewError, explain_refusal};
use self::claim::Verb;
pub use self::claim::{Act, Claim, Exit, Outcome};
use self::commands::Pairing;
pub use self::configured::Listed;
use self::configured::{Calls, Setups, Starts, doubt_rewritten};
pub use self::deeds::Unclaimed;
use self::deeds::{Deeds, is_deed};
use self::files::Files;
pub use self::finding::{End, Finding, Standing};
use self::on_behalf::OnBehalf;
use self::paths::Paths;
use self::printed::{Printed, UNCHECKED};
pub use self::profile_file::{ProfileError, SealedProfile};
use self::programs::Programs;
pub use self::reconciled::Reconciled;
pub use self::status::{Integrity, Status};
use self::touches::Touches;
use self::transcript::{Claims, Format};
pub use self::trust::Trust;
pub use self::witness::{Conversation, Difference};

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
struct FirstPass<'a> {
    programs: Programs,
    gaps: Gaps,
    paths: Paths<'a>,
    setups: Setups,
}

impl CheckedFile {
    /// Judges each call in `transcripts`, which are whole files, or else in those that the evidence holds.
    /// Where the gateway saw a call otherwise, that is a difference, and its record outranks a stored transcript.
    pub fn reconcile(&self, transcripts: &[Transcript]) -> Result<Reconciled, ReconcileError> {
        let read = |files: &[Transcript]| transcript::read(files, self.duration());
        let mut stored = Vec::new();
        let told = match transcripts {
            [] => self.stored_transcripts().and_then(|files| {
                stored.extend(files.iter().map(|it| it.name.clone()));
                read(&files)
            }),
            given => read(given),
        };
        let (conversation, is_given) = (self.conversation()?, !transcripts.is_empty());
        let (said, witnessed) = witness::claims(&conversation, told, is_given, &self.header)?;
        // For a run that was not recorded as an agent's, the transcript's format names the agent.
        let by_format =
            Profile::named(said.format.name()).filter(|_| self.header.agent().is_none());
        let profile = Profile::of(&self.header).or(by_format);
        let mut reconciled = self.judge(said, &stored, profile)?;
        witnessed.add_to(&mut reconciled);
        reconciled.conversation = conversation;
        Ok(reconciled)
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

    fn first_pass<'a>(
        &self,
        claims: &'a [Claim],
        mut run: Run<'_>,
    ) -> Result<FirstPass<'a>, ViewError> {
        let (mut programs, mut paths) = (Programs::default(), Paths::new(claims, &self.header));
        let mut starts = Starts::new(&self.header);
        self.each(|record| {
            if let Record::Event(event) = record {
                let chore = programs.follow(event, &mut run);
                starts.follow(
                    (event, chore),
                    programs.of(event, &run.processes),
                    &programs,
                );
                paths.follow(event);
            }
            Ok(())
        })?;
        programs.finish(run.processes);
        run.gaps.add_seal(self.seal.as_ref().map(|it| &it.summary));
        run.gaps.add_syscall_mounts(&self.header);
        Ok(FirstPass {
            setups: starts.finish(&mut programs),
            programs,
            gaps: run.gaps,
            paths,
        })
    }

    /// `stored` are the paths of the transcripts, if those are the evidence's own.
    fn judge(
        &self,
        mut said: Claims,
        stored: &[Text],
        profile: Option<&'static Profile>,
    ) -> Result<Reconciled, ViewError> {
        let (claims, header) = (&said.claims[..], &self.header);
        let FirstPass {
            mut programs,
            gaps,
            paths,
            mut setups,
        } = self.first_pass(claims, Run::complete(header, profile))?;
        let mut run = Run::complete(header, profile);
        let mut findings = Vec::from_iter(claims.iter().map(|_| Finding::default()));
        Pairing {
            claims,
            format: said.format,
            rules: profile.map(|it| &it.housekeeping),
            programs: &mut programs,
            gaps: &gaps,
            findings: &mut findings,
        }
        .run(&mut run.housekeeping);

        let (mut printed, mut on_behalf) = (Printed::default(), OnBehalf::default());
        let wanted = paths.wanted();
        let (mut chores, mut deeds, mut changes) = (0, Deeds::new(header), HashMap::default());
        let (mut touches, mut by_others) = (Touches::new(wanted.clone()), Written::default());
        self.each(|record| {
            match record {
                Record::Event(event) => {
                    let chore = run.follow(event);
                    chores += usize::from(chore);
                    if !chore && !stored.is_empty() {
                        by_others.follow(event);
                    }
                    let program = programs.of(event, &run.processes);
                    let needs_claim = || !chore && is_deed(event, &mut run.housekeeping);
                    let is_listed = setups.follow(event, program, &programs, needs_claim);
                    let owner = deeds.follow(
                        (event, chore || is_listed),
                        program,
                        &programs,
                        &mut run.housekeeping,
                        &mut findings,
                    );
                    on_behalf.follow(
                        (event, chore),
                        (program, owner),
                        &programs,
                        claims,
                        &mut deeds,
                    );
                    touches.follow(event, owner.is_some() || is_listed);
                    printed.follow(event, owner.map(|it| &claims[it]), chore);
                }
                Record::Change(change) if wanted.contains(&change.path) => {
                    changes.insert(change.path.clone(), change.clone());
                }
                _ => {}
            }
            Ok(())
        })?;
        let on_files = paths.assign(&touches);
        Files {
            claims,
            header,
            gaps: &gaps,
            changes: &changes,
            written: &run.written,
            is_plain: said.format == Format::Plain,
            touches,
            deeds: &mut deeds,
            findings: &mut findings,
        }
        .run(&on_files);
        requests::pair(claims, header, &gaps, &mut deeds, &mut findings);
        let mut calls = Calls {
            claims,
            are_all_read: said.doubts.is_empty(),
            gaps: &gaps,
            findings: &mut findings,
            unclaimed: Vec::new(),
        };
        let configured = calls.run(setups);
        let unasked = calls.unclaimed;

        let has_output = header.has_output_events()
            && !gaps.hide(Kinds::LINEAGE.with(Kinds::of(&[Kind::Output])), None);
        for (claim, finding) in claims.iter().zip(&mut findings) {
            printed.check(claim, finding, has_output);
            finding.note_faults_of(claim);
        }
        let unchecked = findings
            .iter()
            .filter(|it| it.reason.as_deref() == Some(UNCHECKED));
        let unchecked = unchecked.count() as u64;
        said.notes.extend((unchecked > 0).then(|| {
            let calls = counted(unchecked, "call");
            format!("the output of {calls} is unchecked, as not all that was printed is recorded")
        }));
        // With a fork or an exec missing, a claimed command's deeds can look like nobody's.
        // So can those of a call that could not be read.
        let may_miss_claims = gaps.hide(Kinds::LINEAGE, None) || !said.doubts.is_empty();
        let mut unclaimed = deeds.unclaimed(&programs, &mut findings, may_miss_claims);
        unclaimed.extend(unasked);
        doubt_rewritten(&configured, claims, &mut findings, &mut unclaimed);
        said.doubts
            .extend(configured.iter().filter_map(Listed::doubt));
        // The gateway does not see every call. One that the user typed could have been forged.
        let is_edited = |path: &&Text| {
            let mut verbs = on_files.get(*path).into_iter().flatten();
            by_others.contains(path) || verbs.any(|it| *it.1 != Verb::Read)
        };
        let edited = stored
            .iter()
            .filter(|_| profile.is_some())
            .filter(is_edited);
        let doubt =
            |path| format!("{path} was changed by the agent's own work, so it may be forged");
        said.doubts.extend(edited.map(doubt));
        Ok(Reconciled {
            run_id: header.run_id.clone(),
            profile: SealedProfile::of(header),
            gaps: Vec::from_iter(
                gaps.iter()
                    .filter(|gap| self::gaps::matters(gap, &mut run.housekeeping))
                    .cloned(),
            ),
            housekeeping: chores,
            differences: Vec::new(),
            conversation: Conversation::default(),
            said,
            findings,
            unclaimed,
            configured,
        })
    }
}
