//! Holds a set of recordings against the receipts that their runs left with the auditor.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use deed_evidence::text_file::{self, read_with_line_limit};
use deed_evidence::{Digest, Receipt, ReceiptStage, Text};
use deed_reconcile::Status;

use crate::describe::{counted, inert};
use crate::{Report, Standing};

/// The longest line, and the longest receipt. A real one has a few hundred bytes.
const MOST_MIB: u64 = 1;

/// The runs that an auditor was told of.
#[derive(Debug, Default)]
pub struct Receipts {
    runs: BTreeMap<String, Expected>,
    /// For each file that has a forged receipt, the line of the first.
    forged: BTreeMap<Text, usize>,
}

#[derive(Debug, Default)]
struct Expected {
    /// The receipts file that first named the run.
    file: Text,
    started: Option<String>,
    seals: Vec<Digest>,
    /// Whether it has two start receipts that differ.
    started_twice: bool,
    /// The start digest and the key's fingerprint in its signed receipts.
    signed_starts: Vec<(Digest, String)>,
    /// Whether its start and its end have a signed receipt.
    signed: [bool; 2],
}

/// Why a receipts file is refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReceiptsError {
    /// The file could not be read.
    #[error("cannot read the receipts {file}")]
    Unreadable {
        /// The file.
        file: Text,
        /// The system's reason.
        source: io::Error,
    },
    /// It holds something that is no receipt.
    #[error("{file}:{line}: {message}")]
    Invalid {
        /// The file.
        file: Text,
        /// The line of the fault, from 1.
        line: usize,
        /// The fault.
        message: String,
    },
}

/// Why a run is [`Standing::Unconfirmed`].
pub(crate) const UNCONFIRMED: &str = "the run lacks a signed receipt for its start or its end, so it could have been picked or signed again afterwards";

impl Receipts {
    /// Adds the receipts in a file. A line that is there twice counts once.
    pub fn load(&mut self, path: &Path) -> Result<(), ReceiptsError> {
        let file = Text::from(path);
        let invalid = |line, message: String| ReceiptsError::Invalid {
            file: file.clone(),
            line,
            message: inert(&message[..message.floor_char_boundary(200)]),
        };
        let bytes =
            read_with_line_limit(path, MOST_MIB).map_err(|source| ReceiptsError::Unreadable {
                file: file.clone(),
                source,
            })?;
        let text = text_file::decode(&bytes).map_err(|(line, message)| invalid(line, message))?;
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let window = &rest[..rest.floor_char_boundary((MOST_MIB << 20) as usize)];
            let mut values = serde_json::Deserializer::from_str(window).into_iter();
            let Some(value) = values.next() else { break };
            let start = text.len() - rest.len();
            let receipt =
                value.map_err(|error| match error.is_eof() && window.len() < rest.len() {
                    true => format!("this receipt is longer than the limit of {MOST_MIB} MiB"),
                    false if error.is_eof() => {
                        "this is not JSON: it is cut short; leave it out to check the rest".into()
                    }
                    false => format!("this is not JSON: {error}"),
                });
            let line = || text_file::line_at(&text, start);
            let receipt = receipt.and_then(parse).map_err(|it| invalid(line(), it))?;
            rest = rest[values.byte_offset()..].trim_start();
            if receipt.is_forged() {
                self.forged.entry(file.clone()).or_insert_with(line);
                continue;
            }
            let run = self
                .runs
                .entry(receipt.run_id.clone())
                .or_insert_with(|| Expected {
                    file: file.clone(),
                    ..Expected::default()
                });
            run.add(receipt);
        }
        Ok(())
    }

    /// Gives each trusted report its standing, and takes the verdicts from those that do not hold.
    /// Adds a report for each withheld run, whose `file` is the receipts file.
    pub fn check(&self, reports: &mut Vec<Report>) {
        let mut copies = BTreeMap::<String, Vec<(Text, Option<Digest>)>>::new();
        for report in reports.iter() {
            if let Some(id) = &report.run_id {
                let copy = (report.file.clone(), report.seal);
                copies.entry(id.clone()).or_default().push(copy);
            }
        }
        for report in reports.iter_mut() {
            let Some(id) = &report.run_id else { continue };
            let others = copies[id].iter().map(|(file, _)| file);
            let others: BTreeSet<_> = others.filter(|file| **file != report.file).collect();
            let (standing, why) = match self.runs.get(id) {
                None => (Standing::Extra, "has no receipt".into()),
                Some(run) => run.standing(report, copies[id].len(), others.first().copied()),
            };
            if standing.status() == Status::Refused {
                let why = format!("run {} {why}", inert(id));
                report.refuse(why);
            }
            report.receipt = Some(standing);
        }
        let withheld = self.runs.iter().filter(|(id, _)| !copies.contains_key(*id));
        reports.extend(withheld.map(|(id, run)| {
            let when = run.started.as_ref().map(|it| format!(", started {it},"));
            let run_name = inert(format!("{id}{}", when.unwrap_or_default()));
            Report {
                file: run.file.clone(),
                run_id: Some(id.clone()),
                started: run.started.clone(),
                receipt: Some(Standing::Withheld),
                error: Some(format!(
                    "run {run_name} has a receipt, but no trusted recording of it is here"
                )),
                ..Report::default()
            }
        }));
        reports.extend(self.forged.iter().map(|(file, line)| Report {
            file: file.clone(),
            receipt: Some(Standing::Forged),
            error: Some(format!(
                "the receipt on line {line} was altered: its signature does not hold"
            )),
            ..Report::default()
        }));
    }
}

impl Expected {
    fn add(&mut self, receipt: Receipt) {
        if let Some((start, key)) = receipt.start.zip(receipt.signer()) {
            self.signed[usize::from(receipt.stage != ReceiptStage::Start)] = true;
            let signed = (start, key.fingerprint());
            // Two are enough to refuse the run.
            if self.signed_starts.len() < 2 && !self.signed_starts.contains(&signed) {
                self.signed_starts.push(signed);
            }
        }
        match receipt.stage {
            ReceiptStage::Start => {
                let first = self.started.get_or_insert_with(|| receipt.time.clone());
                self.started_twice |= *first != receipt.time;
            }
            ReceiptStage::End { seal } if self.seals.contains(&seal) => {}
            ReceiptStage::End { seal } => self.seals.push(seal),
        }
    }

    fn standing(&self, report: &Report, copies: usize, other: Option<&Text>) -> (Standing, String) {
        let key = report.signer.as_ref().map(|it| &it.fingerprint);
        let names_another = |(start, signer): &(Digest, String)| {
            Some(*start) != report.start || Some(signer) != key
        };
        // A recorder that numbers runs also signs receipts, so someone took the signatures off.
        let lacks_signature = report.number.is_some() && self.signed != [true; 2];
        match (&self.seals[..], report.seal) {
            _ if self.started_twice || self.signed_starts.len() > 1 => (
                Standing::Doubled,
                "has receipts for two different starts".into(),
            ),
            ([_, _, ..], _) => {
                let seals = counted(self.seals.len() as u64, "different seal");
                (Standing::ReSigned, format!("has receipts for {seals}"))
            }
            ([named], Some(seal)) if *named != seal => (
                Standing::ReSigned,
                format!("has the seal {seal}, but its receipt names {named}"),
            ),
            _ if self.signed_starts.iter().any(names_another) => (
                Standing::ReSigned,
                "has another start or key than its receipt names".into(),
            ),
            ([_], None) => (
                Standing::CutShort,
                "was sealed, its receipt says, but this file ends before the seal".into(),
            ),
            _ if copies > 1 => (
                Standing::Doubled,
                other.map_or("is given twice".into(), |it| format!("is also in {it}")),
            ),
            ([_], _) if self.started.is_some() && !lacks_signature => {
                (Standing::Confirmed, String::new())
            }
            _ => (Standing::Unconfirmed, String::new()),
        }
    }
}

fn parse(value: serde_json::Value) -> Result<Receipt, String> {
    match value.get("deed_receipt").and_then(|it| it.as_u64()) {
        None => Err("this is no receipt; give a file that `deed run --receipt` wrote".into()),
        Some(version) if version != u64::from(Receipt::VERSION) => Err(format!(
            "this receipt is of version {version}, which this release of deed cannot read; upgrade deed"
        )),
        Some(_) => serde_json::from_value(value)
            .map_err(|error| format!("this receipt is damaged: {error}")),
    }
}
