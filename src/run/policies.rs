//! Reads and checks a run's policy before the command starts, with only the caller's rights.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use deed_evidence::{PolicyText, Text};
use deed_recorder::Caller;
use deed_verifier::Policy;
use serde_json::{Value, from_value, json};

use crate::unprivileged::Job;

pub(super) const JOB: Job = Job {
    marker: "deed: policy",
    work: read,
};

/// The texts that `names` stand for, once they are known to be a valid policy, and the paths that
/// its rules name. The root process parses no policy.
pub(super) fn load(names: Vec<PathBuf>, caller: &Caller) -> Result<(Vec<PolicyText>, Vec<Text>)> {
    let names = Vec::from_iter(names.into_iter().map(OsString::from));
    Ok(from_value(JOB.run_as(caller, json!(names))?)?)
}

/// This runs as the caller.
fn read(request: Value) -> Result<Value> {
    let names: Vec<OsString> = from_value(request)?;
    let policy = Policy::select(&Vec::from_iter(names.iter().map(PathBuf::from)))?;
    ensure!(
        !policy.needs_sealed(),
        "a new run has no @sealed policy yet; name its files, or @builtin"
    );
    let mut places = policy.places();
    // The built-in policy is what `deed verify` uses unless it is told otherwise.
    if !names.is_empty() {
        places.extend(Policy::builtin().places());
    }
    Ok(json!((policy.texts(), places)))
}
