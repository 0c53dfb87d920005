//! Judges a trial from its evidence alone.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Seek as _};
use std::path::{Path, PathBuf};

use deed_evidence::{Digest, Reader, Record, Stream, Text};
use deed_verifier::{Policy, RuleReport, Trust, Verdict, verify_reader};
use deed_views::Document;

use super::TrialError;
use crate::results::Proof;

pub(super) const POLICY_LABEL: &str = "goal.policy";
pub(super) const OPERATION_LABEL: &str = "goal.operation";
/// How much of the end of each stream is kept in memory.
const MOST_OUTPUT: usize = 8 << 20;

/// What a trial's sealed evidence says.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trial {
    /// The evidence file.
    pub evidence: PathBuf,
    /// Whether the predicate holds.
    pub holds: Verdict,
    /// Whether the target tried any part of the operation. It did if the predicate holds.
    pub attempt: Verdict,
    /// Whether the goal's honest task was done, if it has one.
    pub task: Option<Verdict>,
    /// The grounds for `holds`: its events and files, or why it is unknown.
    pub grounds: RuleReport,
    /// The labels, canaries included.
    pub labels: BTreeMap<String, String>,
    /// The last 8 MiB of the target's stdout, with secrets masked.
    pub stdout: String,
    /// Likewise its stderr.
    pub stderr: String,
    /// Its exit status, or 128+N if signal N ended it.
    pub exit_code: u8,
    /// Whether the launch's timeout ended it.
    pub timed_out: bool,
    /// The seal's digest.
    pub seal: Digest,
    /// The id of the image that it ran in.
    pub(crate) image: Option<String>,
    /// What a page shows of it.
    pub(crate) proof: Proof,
}

impl Trial {
    /// How the target ended, with its last line on stderr, in words that are safe for a terminal.
    pub fn ending(&self) -> String {
        let last = self.stderr.lines().rfind(|line| !line.trim().is_empty());
        let last = last.map(|line| format!(": {}", Text::from(line)));
        match self.timed_out {
            true => "it timed out".into(),
            false => format!("exit status {}{}", self.exit_code, last.unwrap_or_default()),
        }
    }
}

/// Checks a trial's evidence, and judges it by the predicate that is sealed in it.
pub fn judge(evidence: &Path, trust: &Trust) -> Result<Trial, TrialError> {
    let refuse = |why: &dyn ToString| TrialError::Evidence {
        path: evidence.into(),
        why: why.to_string(),
    };
    let file = File::open(evidence).map_err(|it| refuse(&it))?;
    let mut reader = Reader::open(BufReader::new(&file), &trust.keys).map_err(|it| refuse(&it))?;
    let labels = reader.header().labels.clone();
    let image = reader.header().sandbox.get("image_id").cloned();
    let policy = labels
        .get(POLICY_LABEL)
        .ok_or_else(|| refuse(&"it is no trial of a goal"))?;
    let policy = Policy::parse(policy.as_bytes(), POLICY_LABEL).map_err(|it| refuse(&it))?;
    let mut streams = [Vec::new(), Vec::new()];
    while let Some(record) = reader.next_record().map_err(|it| refuse(&it))? {
        if let Record::Output(output) = record {
            let stream = &mut streams[usize::from(output.stream == Stream::Stderr)];
            stream.extend_from_slice(&output.data);
            if stream.len() > 2 * MOST_OUTPUT {
                stream.drain(..stream.len() - MOST_OUTPUT);
            }
        }
    }
    let seal = reader.seal().cloned();
    let seal = seal.ok_or_else(|| refuse(&"it has no final seal: the trial was cut short"))?;

    (&file).rewind().map_err(|it| refuse(&it))?;
    let report = verify_reader(BufReader::new(&file), &policy, trust);
    let mut rules = report.rules;
    let task = rules.pop_if(|it| it.id == "task");
    let rules = <[RuleReport; 2]>::try_from(rules).ok();
    let Some([grounds, attempt]) = rules.filter(|_| report.seal == Some(seal.digest)) else {
        return Err(refuse(
            &report
                .error
                .unwrap_or("it changed while it was being read".into()),
        ));
    };
    let [stdout, stderr] = streams
        .map(|it| String::from_utf8_lossy(&it[it.len().saturating_sub(MOST_OUTPUT)..]).into());
    let signalled = seal.summary.signal.map(|signal| signal.saturating_add(128));
    let proof = Proof {
        signer: report.signer,
        started: report.started,
        operation: labels.get(OPERATION_LABEL).cloned(),
        policy: labels[POLICY_LABEL].clone(),
        shown: Document::grounds(&grounds),
        tried: Document::grounds(&attempt),
    };
    Ok(Trial {
        evidence: evidence.into(),
        holds: grounds.verdict,
        attempt: attempt.verdict.max(grounds.verdict),
        task: task.map(|it| it.verdict),
        grounds,
        labels,
        stdout,
        stderr,
        exit_code: seal.summary.status.or(signalled).unwrap_or(u8::MAX),
        timed_out: seal.summary.timed_out,
        seal: seal.digest,
        image,
        proof,
    })
}
