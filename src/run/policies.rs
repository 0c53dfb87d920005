//! Reads and checks a run's policy and its workspace's `deed.toml` before the command starts, with only the caller's rights.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use deed_recorder::Options;
use deed_verifier::Policy;
use serde_json::{Value, from_value, json};

use crate::project::Project;
use crate::unprivileged::Job;

pub(super) const JOB: Job = Job {
    marker: "deed: policy",
    work: read,
};

/// Gives `options` the checked texts of the policy, and the paths that its rules name.
/// The root process parses no policy.
pub(super) fn load(names: Vec<PathBuf>, options: &mut Options) -> Result<()> {
    let names = Vec::from_iter(names.into_iter().map(OsString::from));
    let workspace = options.workspace.as_deref().map(Path::as_os_str);
    let answer = JOB.run_as(&options.caller, json!((names, workspace)))?;
    let settings: Option<OsString>;
    (options.policies, options.places, settings) = from_value(answer)?;
    options.read_only.extend(settings.map(PathBuf::from));
    Ok(())
}

/// This runs as the caller.
fn read(request: Value) -> Result<Value> {
    let (names, workspace): (Vec<OsString>, Option<OsString>) = from_value(request)?;
    let names = Vec::from_iter(names.iter().map(PathBuf::from));
    let mut texts = Policy::read(&names)?;
    // The recorder says what is wrong with a workspace that cannot be found.
    let project = Project::find(workspace.as_deref().map(Path::new)).ok();
    // A file that the user names is their policy, whatever it is called.
    let is_named = |path: &Path| {
        names
            .iter()
            .any(|it| it.canonicalize().is_ok_and(|it| it == path))
    };
    let mut settings_path = None;
    if let Some(project) = project.filter(|it| !is_named(&it.settings_path))
        && let Some(settings) = project.approved_settings()?
    {
        texts.push(settings);
        settings_path = Some(project.settings_path.into_os_string());
    }
    let policy = Policy::from_texts(texts)?;
    ensure!(
        !policy.needs_sealed(),
        "a new run has no @sealed policy yet; name its files, or @builtin"
    );
    let mut places = policy.places();
    // The built-in policy is what `deed verify` uses unless it is told otherwise.
    if !names.is_empty() {
        places.extend(Policy::builtin().places());
    }
    Ok(json!((policy.texts(), places, settings_path)))
}
