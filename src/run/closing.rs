//! Judges a run that has just been sealed and prints the findings, with only the caller's rights.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::Path;

use anyhow::Result;
use deed_evidence::{PublicKey, Reader, Record, Text};
use deed_recorder::{Caller, Recording};
use deed_verifier::{Policy, Trust, verify};
use serde_json::{Value, from_value, json};

use super::discarded::Discarded;
use super::policies::Source;
use crate::unprivileged::Job;

pub(super) const JOB: Job = Job {
    marker: "deed: verdict",
    work: judge,
};

/// Has the findings printed to stderr. The root process does not read the evidence.
pub(super) fn print(recording: &Recording, policy: Option<Source>, caller: &Caller) -> Result<()> {
    let (path, signer) = (recording.path.as_os_str(), recording.signer.to_bytes());
    JOB.run_as(caller, json!((path, signer, policy))).map(drop)
}

/// This runs as the caller.
fn judge(request: Value) -> Result<Value> {
    let (path, signer, policy): (OsString, _, Option<Source>) = from_value(request)?;
    let policy = policy.map(|(name, bytes)| Policy::parse(&bytes, &name));
    let policy = policy.transpose()?.unwrap_or_else(Policy::builtin);
    let trust = Trust::new(vec![PublicKey::from_bytes(signer)]);
    report(&mut io::stderr().lock(), path.as_ref(), &policy, &trust)?;
    Ok(Value::Null)
}

fn report(out: &mut impl Write, evidence: &Path, policy: &Policy, trust: &Trust) -> Result<()> {
    let (report, discarded) = std::thread::scope(|scope| {
        let discarded = scope.spawn(|| read_discarded(evidence, trust));
        (verify(evidence, policy, trust), discarded.join())
    });
    write!(out, "{}", report.findings())?;
    let discarded = discarded.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    Ok(discarded.print(out, &Text::from(evidence))?)
}

fn read_discarded(evidence: &Path, trust: &Trust) -> Result<Discarded> {
    let file = BufReader::new(File::open(evidence)?);
    let mut reader = Reader::open(file, &trust.keys)?;
    let mut discarded = Discarded::new(reader.header());
    while let Some(record) = reader.next_record()? {
        match record {
            Record::Change(change) if !change.kept => discarded.add(&change),
            _ => {}
        }
    }
    Ok(discarded)
}
