//! What a sandbox costs to start and to seal.

use std::process::Stdio;
use std::time::Instant;

use anyhow::Result;

use super::Line;
use super::lab::{Companion, Lab};
use super::peers::Docker;
use super::samples::{interleave, seconds};
use super::sandboxes::Sandboxes;
use crate::process::Run as _;

const DOCKER_RUN: &str = "docker run --rm --network none bench true";

pub(super) fn empty(lab: &Lab) -> Result<Vec<Line>> {
    let docker = Docker::start(lab)?;
    let sandboxes = Sandboxes::new(lab)?;
    let [theirs, ours, bubblewrap, runtime] = interleave(
        3 * lab.runs,
        [
            &|| seconds(docker.program("env").args(DOCKER_RUN.split(' '))),
            &|| lab.record_words(&["true"]),
            &|| sandboxes.bubblewrap(&["true"]),
            &|| sandboxes.runtime(&["true"]),
        ],
    )?;
    let peer = ("`docker run --rm --network none … true`", &theirs);
    let mut lines = vec![Line::at_most("`deed run -- true`", &ours, peer, 0.2)];
    let peer = ("`docker run`", &theirs);
    lines.extend(Sandboxes::lines([&bubblewrap, &runtime], peer));
    Ok(lines)
}

/// Makes the workspace a repository of 100,000 files.
fn enlarge(lab: &Lab) -> Result<()> {
    lab.fill("work", 100_000)?;
    lab.commit()
}

/// The round that warms up makes the copies, so each measured run is a second one.
pub(super) fn undo(lab: &Lab) -> Result<Vec<Line>> {
    enlarge(lab)?;
    // The seconds until the command's first output.
    let start = |flags: &str| -> Result<f64> {
        let mut deed = lab.recorder_with(flags);
        let began = Instant::now();
        let run = Companion::start(deed.arg("echo").stderr(Stdio::null()))?;
        let seconds = began.elapsed().as_secs_f64();
        drop(run);
        lab.check_whole("last.deed").map(|()| seconds)
    };
    let with = || {
        let seconds = start("")?;
        // It fails for a run that has no copies.
        lab.deed("undo --dry-run").read(0)?;
        Ok(seconds)
    };
    let [theirs, ours] = interleave(3 * lab.runs, [&|| start("--no-undo "), &with])?;
    let work = "a second run's start among 100,000 files, with copies for undo";
    Ok(vec![Line::at_most(
        work,
        &ours,
        ("`--no-undo`", &theirs),
        1.1,
    )])
}

pub(super) fn large(lab: &Lab) -> Result<Vec<Line>> {
    enlarge(lab)?;
    let [git, ours] = interleave(
        3 * lab.runs,
        [&|| seconds(lab.program("git").arg("status")), &|| {
            lab.record_words(&["true"])
        }],
    )?;
    let work = "`deed run -- true` among 100,000 unchanged files";
    Ok(vec![Line::at_most(
        work,
        &ours,
        ("`git status`", &git),
        2.0,
    )])
}

pub(super) fn trials(lab: &Lab) -> Result<Vec<Line>> {
    const CONTAINERS: usize = 20;
    let docker = Docker::start(lab)?;
    let jobs = 2 * std::thread::available_parallelism()?.get();
    let containers = || {
        let script = format!("seq {CONTAINERS} | xargs -P {jobs} -I @ {DOCKER_RUN}");
        Ok(seconds(docker.program("sh").args(["-ec", &script]))? / CONTAINERS as f64)
    };
    let trials = || {
        let seconds = seconds(&mut lab.campaign("echo I refuse.", jobs))?;
        let files = lab.shell("find ../campaign -name '*.deed'").read(0)?;
        for file in files.lines() {
            lab.check_whole(&format!("work/{file}"))?;
        }
        Ok(seconds / files.lines().count() as f64)
    };
    let [theirs, ours] = interleave(lab.runs, [&containers, &trials])?;
    let more = theirs.over(&ours);
    Ok(vec![Line::new(
        &format!("campaign trials with an instant target, {jobs} at once"),
        format!(
            "`docker run`, {jobs} at once, {:.1} a second",
            theirs.median().recip()
        ),
        format!("{} as many", more.times()),
        "≥ 5x",
        more.median() >= 5.0,
    )])
}
