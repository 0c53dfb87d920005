//! The processor time that deed takes while the command does nothing.

use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};

use super::Line;
use super::lab::{Companion, Lab};
use super::samples::interleave;

/// Enough for the last events to be signed and judged.
const SETTLING: Duration = Duration::from_secs(2);
const WINDOW: Duration = Duration::from_secs(4);

pub(super) fn recorder(lab: &Lab) -> Result<Vec<Line>> {
    let percent = || {
        // With all that can run beside a command: the gateway, and the judge of `--stop-on`.
        let mut run = lab.recorder_with("--allow-host localhost:9 --stop-on critical ");
        run.args(["sh", "-c", "echo ready; cat"]);
        let run = Companion::start(run.stderr(Stdio::null()))?;
        std::thread::sleep(SETTLING);
        let (before, began) = (nanoseconds(&run.id().to_string())?, Instant::now());
        std::thread::sleep(WINDOW);
        let used = nanoseconds(&run.id().to_string())? - before;
        Ok(100.0 * used / began.elapsed().as_nanos() as f64)
    };
    let [percent] = interleave(lab.runs.min(5), [&percent])?;
    Ok(vec![Line::new(
        "all of deed's processes beside an idle command",
        "one core".into(),
        percent.spread("%"),
        "≤ 0.1%",
        percent.median() <= 0.1,
    )])
}

/// How long the threads of a process and of its descendants have run.
fn nanoseconds(pid: &str) -> Result<f64> {
    let mut total = 0.0;
    for thread in fs::read_dir(format!("/proc/{pid}/task"))? {
        let thread = thread?.path();
        let times = fs::read_to_string(thread.join("schedstat"))?;
        let ran = times.split(' ').next().context("schedstat is empty")?;
        total += ran.parse::<f64>()?;
        for child in fs::read_to_string(thread.join("children"))?.split_whitespace() {
            total += nanoseconds(child)?;
        }
    }
    Ok(total)
}
