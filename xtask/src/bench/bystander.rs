//! What the probes cost a process that is not recorded.

use std::process::Stdio;

use anyhow::Result;

use super::Line;
use super::lab::{Companion, Lab};
use super::samples::{interleave, seconds};

const DD: &str = "exec dd if=/dev/zero of=/dev/null bs=1 count=1000000";
/// Runs its arguments until stdin closes. It is ready when twenty trials have signed their first events.
const CAMPAIGN: &str = r#"
    "$0" "$@" >/dev/null &
    until [ "$(find ../campaign -name '*.part' -size +0 2>/dev/null | wc -l)" -ge 20 ]; do kill -0 $!; sleep 0.1; done
    sleep 1; echo ready; read -r _ || :
    kill -KILL $!; sleep 2"#;

pub(super) fn dd(lab: &Lab) -> Result<Vec<Line>> {
    let dd = || seconds(&mut lab.shell(DD));
    let beside_run = || {
        let mut run = lab.recorder();
        let _run = Companion::start(
            run.args(["sh", "-c", "echo ready; cat"])
                .stderr(Stdio::null()),
        )?;
        dd()
    };
    let beside_trials = || {
        let campaign = lab.campaign("exec sleep 3600", 20);
        let mut shell = lab.shell(CAMPAIGN);
        shell.arg(campaign.get_program()).args(campaign.get_args());
        let _campaign = Companion::start(&mut shell)?;
        dd()
    };
    let [alone, run, trials] = interleave(lab.runs, [&dd, &beside_run, &beside_trials])?;
    let peer = ("no recording", &alone);
    Ok(vec![
        Line::at_most("`dd bs=1` beside a sandbox", &run, peer, 1.45),
        Line::at_most("`dd bs=1` beside 20 trials", &trials, peer, 1.45),
    ])
}
