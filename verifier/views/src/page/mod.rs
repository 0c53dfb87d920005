//! One recording as a web page that needs no server.
//!
//! The verdicts are those of [`verify`]. One more pass gathers what the page lists, and the scripts
//! in `assets/` draw it.

mod account;
mod budget;
mod changes;
mod conversation;
mod document;
mod events;
mod network;
mod printed;
mod processes;
mod verdicts;

use std::io;
use std::path::Path;

use deed_evidence::{Record, Text, Transcript};
use deed_judge::Policy;
use deed_judge::model::Run;
use deed_reconcile::{ReconcileError, Status, Trust, ViewError};
use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};

pub(crate) use self::budget::{Budget, clip};
use self::changes::Changes;
pub use self::document::Document;
use self::events::{Events, Marks};
use self::network::Network;
use self::printed::Printed;
pub(crate) use self::printed::lines;
use self::processes::ProcessRows;
pub(crate) use self::verdicts::word;
use crate::summary::is_blocked;
use crate::{Recording, Report, describe, verify};

const STYLE: &str = include_str!("assets/run.css");
const SCRIPT: &str = concat!(
    include_str!("assets/headline.js"),
    include_str!("assets/happened.js"),
    include_str!("assets/trust.js"),
    include_str!("assets/summary.js"),
    include_str!("assets/findings.js"),
    include_str!("assets/processes.js"),
    include_str!("assets/events.js"),
    include_str!("assets/files.js"),
    include_str!("assets/output.js"),
    include_str!("assets/network.js"),
    include_str!("assets/account.js"),
    include_str!("assets/run.js"),
);

/// A recording for a reviewer to read in a browser.
#[derive(Debug)]
#[non_exhaustive]
pub struct Page {
    /// One HTML file that loads nothing. Of refused evidence, it says only why.
    pub html: String,
    /// The verdicts that it shows.
    pub report: Report,
}

impl Page {
    /// Judges the recording at `path` by `policy`, which the page calls `policy_name`, and holds it
    /// against `transcripts`, or else against those that it stores.
    pub fn new(
        path: &Path,
        (policy, policy_name): (&Policy, &str),
        trust: &Trust,
        transcripts: &[Transcript],
    ) -> Result<Self, ReconcileError> {
        let recording = match Recording::open(path, trust) {
            Err(error) if error.status() != Status::Refused => return Err(error.into()),
            opened => opened.ok(),
        };
        let mut report = verify(path, policy, trust);
        // The page is handed on, and the folder that the file lay in is no part of the evidence.
        report.file = Path::new(path.file_name().unwrap_or_default()).into();
        let mut data = verdicts::of(&report);
        match recording {
            _ if report.status() == Status::Refused => {}
            Some(_) if report.integrity.is_none() && policy.needs_sealed() => {
                return Err(ViewError::Absent(report.error.unwrap_or_default()).into());
            }
            Some(recording) if recording.is_subject_of(&report) => {
                let mut linked = HashSet::default();
                data["account"] = recording.account(transcripts, &mut linked)?;
                recording.survey(&report, &linked, &mut data)?;
                data["conversation"] = conversation::of(&recording.file.conversation()?);
                data["run"] = recording.facts();
                data["policy"] = policy_name.into();
                data["accept_syscall"] = trust.accept_syscall.into();
            }
            _ => {
                let error = io::Error::other("it changed while it was being read");
                return Err(ViewError::Read(error.into()).into());
            }
        }
        let warning = match report.status() {
            Status::Refused => "",
            _ => "\nThis file can hold file contents, commands and replies. Share it with care.",
        };
        let document = Document {
            title: &format!("{}: deed report", report.file),
            plain: &format!("{report}{warning}"),
            data: &data,
            style: STYLE,
            script: SCRIPT,
        };
        let html = document.html();
        Ok(Self { html, report })
    }
}

impl Recording {
    fn is_subject_of(&self, report: &Report) -> bool {
        report.run_id.as_ref() == Some(&self.file.header.run_id)
            && report.seal == self.file.seal.as_ref().map(|seal| seal.digest)
    }

    fn account(
        &self,
        transcripts: &[Transcript],
        linked: &mut HashSet<u64>,
    ) -> Result<Value, ReconcileError> {
        match self.reconcile(transcripts) {
            Ok(result) => Ok(account::of(&result, linked)),
            Err(ReconcileError::NoTranscript) => Ok(json!({"status": "absent"})),
            // The agent wrote what is stored, and must not be able to prevent a report.
            Err(ReconcileError::Transcript(why)) if transcripts.is_empty() => {
                Ok(json!({"status": "unreadable", "error": why}))
            }
            Err(error) => Err(error),
        }
    }

    /// What the header and the seal say of the run.
    fn facts(&self) -> Value {
        let header = &self.file.header;
        let live = header.mounts.iter().filter(|mount| mount.live);
        json!({
            "id": header.run_id, "started": header.started, "labels": header.labels,
            "command": clip(describe::command(&header.command, usize::MAX)),
            "workspace": header.workspace.to_string(), "uid": header.uid, "gid": header.gid,
            "live": Value::from_iter(live.map(|mount| mount.path.to_string())),
            "env": Value::from_iter(header.env.iter().map(Text::to_string)),
            "profile": self.profile().map(|it| it.to_string()),
            "sandbox": header.sandbox, "content": header.content, "kernel": header.kernel,
            "recorder": header.recorder, "not_covered": header.not_covered,
            "ending": self.file.seal.as_ref().map(|seal| &seal.summary),
        })
    }

    /// Adds the page's lists to `data`. They hold what `report` cites and the events in `linked`, whatever else is left out.
    fn survey(
        &self,
        report: &Report,
        linked: &HashSet<u64>,
        data: &mut Value,
    ) -> Result<(), ViewError> {
        let mut citers = HashMap::<u64, Vec<usize>>::default();
        for (index, rule) in report.rules.iter().enumerate() {
            let in_full = rule.citations.iter().map(|cited| &cited.event.seq);
            for &seq in rule.events.iter().chain(&rule.later_events).chain(in_full) {
                citers.entry(seq).or_default().push(index);
            }
        }
        let mut run = Run::complete(&self.file.header, None);
        let (mut events, mut processes) = (Events::new(), ProcessRows::default());
        let (mut changes, mut network) = (Changes::new(report), Network::new());
        let mut printed = Printed::default();
        self.file.each(|record| {
            match record {
                Record::Event(event) => {
                    let chore = run.follow(event);
                    let rules = citers.get(&event.seq).map_or(&[][..], Vec::as_slice);
                    let (cited, linked) = (!rules.is_empty(), linked.contains(&event.seq));
                    let blocked = is_blocked(event, &self.file.header);
                    let marks = Marks {
                        chore,
                        cited,
                        linked,
                        blocked,
                    };
                    events.follow(event, marks, &mut run);
                    processes.follow(event, chore, cited || linked, &run.processes);
                    changes.follow(event, chore, rules);
                    network.follow(event, marks, rules);
                }
                Record::Change(change) => changes.add(change)?,
                Record::Output(output) => printed.add(output),
                _ => {}
            }
            Ok(())
        })?;
        data["end_us"] = (events.end_ns / 1000).into();
        data["events"] = events.finish();
        data["processes"] = processes.finish(&run.processes);
        data["changes"] = changes.finish();
        data["network"] = network.finish();
        data["printed"] = printed.finish();
        Ok(())
    }
}
