//! Reads and checks a run's policy before the command starts, with only the caller's rights.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read as _;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use deed_evidence::Text;
use deed_recorder::Caller;
use deed_verifier::Policy;
use serde_json::{Value, from_value, json};

use crate::unprivileged::Job;

pub(super) const JOB: Job = Job {
    marker: "deed: policy",
    work: read,
};

/// A policy file's name and content.
pub(super) type Source = (String, Vec<u8>);

/// The policy in `file`, once it is known to be valid, and the paths that the rules name. The root
/// process parses no policy.
pub(super) fn load(file: Option<PathBuf>, caller: &Caller) -> Result<(Option<Source>, Vec<Text>)> {
    let answer = JOB.run_as(caller, json!(file.map(OsString::from)))?;
    Ok(from_value(answer)?)
}

/// This runs as the caller.
fn read(request: Value) -> Result<Value> {
    let mut places = Policy::builtin().places();
    let Some::<OsString>(file) = from_value(request)? else {
        return Ok(json!((Value::Null, places)));
    };
    let (name, mut bytes) = (Path::new(&file).display().to_string(), Vec::new());
    // More than the parser accepts, so that it is the one to refuse.
    let read = File::open(&file).and_then(|it| it.take(2 << 20).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read the policy {name}"))?;
    places.splice(..0, Policy::parse(&bytes, &name)?.places());
    Ok(json!(((name, bytes), places)))
}
