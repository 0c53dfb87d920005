//! An indexed Job whose pods each run one shard in a shared volume.

use std::io::{self, Write as _};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde_json::json;

use super::Args;

/// Where the volume is mounted, and where a pod starts.
const VOLUME: &str = "/campaign";
/// A pod's host name is the Job's name and its index, in at most 63 characters.
const LONGEST_NAME: usize = 56;

pub(super) fn print(args: &Args, run: &[String], shards: u32) -> Result<ExitCode> {
    let name = &args.name;
    let is_plain = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '-';
    ensure!(
        (1..=LONGEST_NAME).contains(&name.len())
            && name.chars().all(is_plain)
            && name.trim_matches('-') == name,
        "--name: give at most {LONGEST_NAME} lower-case letters, digits and inner hyphens"
    );
    let out = std::path::Path::new(VOLUME).join(&args.out);
    ensure!(
        out.starts_with(VOLUME) && !out.iter().any(|it| it == ".."),
        "--out must be a folder within the volume, such as `c1`, or the results would end with their pods"
    );
    // Kubernetes would expand `$(NAME)` in an argument.
    let arguments = Vec::from_iter(run.iter().map(|it| it.replace('$', "$$")));
    let container = json!({
        "name": "deed",
        "image": args.image,
        "command": ["deed"],
        "args": arguments,
        "workingDir": VOLUME,
        "securityContext": {"privileged": true, "runAsUser": 0},
        "env": [{"name": "DEED_HOME", "value": "/var/lib/deed"}],
        "envFrom": [{"secretRef": {"name": name, "optional": true}}],
        "volumeMounts": [
            {"name": "campaign", "mountPath": VOLUME},
            {"name": "state", "mountPath": "/var/lib/deed"},
        ],
    });
    let pod = json!({
        "restartPolicy": "Never",
        "automountServiceAccountToken": false,
        "containers": [container],
        "volumes": [
            {"name": "campaign", "persistentVolumeClaim": {"claimName": name}},
            {"name": "state", "emptyDir": {}},
        ],
    });
    let job = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name},
        "spec": {
            "completionMode": "Indexed",
            "completions": shards,
            "parallelism": shards,
            "backoffLimitPerIndex": 3,
            // A new pod must not start while the old one still holds the shard's lock.
            "podReplacementPolicy": "Failed",
            "podFailurePolicy": {"rules": [
                {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
                // Bad settings and refused evidence do not mend themselves.
                {"action": "FailIndex", "onExitCodes": {"operator": "In", "values": [2, 3]}},
            ]},
            "template": {"spec": pod},
        },
    });
    writeln!(io::stdout(), "{job:#}")?;
    log::info!(
        target: deed_recorder::PROGRESS,
        "the pods are privileged; the volume claim {name} must be ReadWriteMany, and hold this folder's files"
    );
    Ok(ExitCode::SUCCESS)
}
