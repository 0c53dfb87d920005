//! `--agent FILE`: reads and checks a profile with only the caller's rights.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context as _, Result};
use deed_evidence::Text;
use deed_recorder::{Agent, Options};
use deed_verifier::Trust;
use serde_json::{Value, from_value, json};

use crate::unprivileged::Job;

pub(super) const JOB: Job = Job {
    marker: "deed: profile",
    work: read,
};

/// Whether the value of `--agent` is a file, and not the name of a built-in profile.
pub(super) fn is_file(value: &str) -> bool {
    value != "none" && Agent::names().all(|name| name != value)
}

/// Checks the value of `--agent`.
pub(super) fn name_or_file(value: &str) -> Result<String, String> {
    if is_file(value) && !value.contains(['/', '.']) && !Path::new(value).is_file() {
        let names = Vec::from_iter(Agent::names()).join(", ");
        return Err(format!("give a profile's file, or one of: {names}, none"));
    }
    Ok(value.into())
}

/// Gives `options` the agent of the profile at `path`.
pub(super) fn load(path: &Path, options: &mut Options) -> Result<()> {
    let answer = JOB.run_as(&options.caller, json!(path.as_os_str()))?;
    let (text, table, real): (String, Value, Option<OsString>) = from_value(answer)?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let agent =
        Agent::from_file(&name, text, table).with_context(|| Text::from(path).to_string())?;
    options.agent = Some(agent);
    // The next run would obey what the command wrote there.
    options.read_only.extend(real.map(Into::into));
    Ok(())
}

/// This runs as the caller.
fn read(request: Value) -> Result<Value> {
    let path: OsString = from_value(request)?;
    let mut trust = Trust::new(Vec::new());
    trust.add_profile(path.as_ref())?;
    let text = trust.profiles.concat();
    let profile: Value = toml::from_str(&text)?;
    let real = Path::new(&path)
        .canonicalize()
        .ok()
        .filter(|it| it.is_file());
    Ok(json!((text, &profile["run"], real.map(OsString::from))))
}
