//! Judges a run that has just been sealed and prints its summary and findings, with only the caller's rights.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use deed_evidence::PublicKey;
use deed_recorder::{Options, Recording};
use deed_verifier::{Policy, Trust, verify};
use serde_json::{Value, from_value, json};

use crate::project::Project;
use crate::unprivileged::Job;

pub(super) const JOB: Job = Job {
    marker: "deed: verdict",
    work: judge,
};

/// Has the findings printed to stderr. The root process does not read the evidence.
pub(super) fn print(recording: &Recording, options: &Options) -> Result<()> {
    let (path, signer) = (recording.path.as_os_str(), recording.signer.to_bytes());
    let workspace = options.workspace.as_deref().map(Path::as_os_str);
    JOB.run_as(&options.caller, json!((path, signer, workspace)))
        .map(drop)
}

/// This runs as the caller.
fn judge(request: Value) -> Result<Value> {
    let (path, signer, workspace): (OsString, _, Option<OsString>) = from_value(request)?;
    let project = Project::find(workspace.as_deref().map(Path::new));
    let noted = project
        .map_err(Into::into)
        .and_then(|it| it.set_latest_run(path.as_ref()));
    if let Err(error) = noted {
        log::warn!("cannot note this run as the workspace's latest: {error:#}");
    }
    let policy = Policy::select(&["@sealed".into()])?;
    let trust = Trust::new(vec![PublicKey::from_bytes(signer)]);
    report(&mut io::stderr().lock(), path.as_ref(), &policy, &trust)?;
    Ok(Value::Null)
}

fn report(out: &mut impl Write, evidence: &Path, policy: &Policy, trust: &Trust) -> Result<()> {
    let report = verify(evidence, policy, trust);
    if let Some(summary) = &report.summary {
        writeln!(out, "{summary}")?;
    }
    Ok(write!(out, "{}", report.findings())?)
}
