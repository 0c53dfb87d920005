//! Judges a run that has just been sealed and prints its summary and findings, with only the caller's rights.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use deed_evidence::{PublicKey, Reader};
use deed_recorder::{Options, Recording};
use deed_verifier::{Policy, Trust, verify};
use serde_json::{Value, from_value, json};

use crate::history;
use crate::unprivileged::Job;

pub(super) const JOB: Job = Job {
    marker: "deed: verdict",
    work: judge,
};

/// Has the findings printed to stderr. The root process does not read the evidence.
pub(super) fn print(recording: &Recording, options: &Options) -> Result<()> {
    let (path, signer) = (recording.path.as_os_str(), recording.signer.to_bytes());
    JOB.run_as(&options.caller, json!((path, signer))).map(drop)
}

/// This runs as the caller.
fn judge(request: Value) -> Result<Value> {
    let (path, signer): (OsString, _) = from_value(request)?;
    let policy = Policy::select(&["@sealed".into()])?;
    let mut trust = Trust::new(vec![PublicKey::from_bytes(signer)]);
    // The caller has just given the run's profile, if it has one.
    let reader = Reader::open(std::fs::File::open(&path)?, &trust.keys)?;
    trust
        .profiles
        .extend(reader.header().profile.iter().map(|it| it.text.clone()));
    report(&mut io::stderr().lock(), path.as_ref(), &policy, &trust)?;
    Ok(Value::Null)
}

fn report(out: &mut impl Write, evidence: &Path, policy: &Policy, trust: &Trust) -> Result<()> {
    let report = verify(evidence, policy, trust);
    if let Some(id) = &report.run_id {
        // The recorder has said so if the run could not be listed.
        let _ = history::own().set_verdict(id, history::verdict(report.status()));
    }
    if let Some(judge) = report.judged_by() {
        writeln!(out, "deed: judged by {judge}")?;
    }
    if let Some(summary) = &report.summary {
        writeln!(out, "{summary}")?;
    }
    Ok(write!(out, "{}", report.findings())?)
}
