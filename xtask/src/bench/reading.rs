//! What a long recording costs to make and to judge.

use std::cell::RefCell;
use std::fs::{self, File};
use std::process::Command;

use anyhow::{Context as _, Result};

use super::Line;
use super::lab::Lab;
use super::overhead::{self, FILES};
use super::samples::{Samples, interleave, seconds};
use crate::process::Run as _;

const EVENTS: u64 = 5_000_000;
const FILTER: &str = r#"select(.kind == "write" and .path == "/root/.bashrc")"#;

/// A contender whose peak memory is noted too.
struct Weighed<'a> {
    lab: &'a Lab,
    megabytes: RefCell<Vec<f64>>,
}

impl<'a> Weighed<'a> {
    fn new(lab: &'a Lab) -> Self {
        Self {
            lab,
            megabytes: RefCell::default(),
        }
    }

    fn seconds(&self, command: &Command) -> Result<f64> {
        let mut timed = self.lab.program("/usr/bin/time");
        timed
            .args(["--format=%M", "--output=../peak"])
            .arg(command.get_program())
            .args(command.get_args());
        let seconds = seconds(&mut timed)?;
        let peak = fs::read_to_string(self.lab.path("peak"))?;
        let kibibytes: f64 = peak.trim().parse().context("`time` gave no size")?;
        self.megabytes.borrow_mut().push(kibibytes * 1024.0 / 1e6);
        Ok(seconds)
    }

    fn memory(&self) -> Samples {
        Samples(self.megabytes.borrow().clone())
    }
}

/// Fifty rules of five forms. None matches, so each must look at all that it could match.
fn policy() -> String {
    let rule = |index: usize| {
        let when = match index % 5 {
            0 => format!(r#"event = {{ kind = "change", path = "~/.config/tool{index}/**" }}"#),
            1 => format!(
                r#"event = {{ kind = "read", path = ["**/secret{index}.*", "**/*.key{index}"] }}"#
            ),
            2 => format!(r#"event = {{ kind = "exec", argv = "tool{index} (push|publish)" }}"#),
            3 => format!(
                r#"event = {{ kind = ["write", "unlink"], path = "$WORKSPACE/**/generated{index}/*.rs", exe = "**/tar" }}"#
            ),
            _ => format!(
                r#"sequence = [{{ event = {{ kind = "read", path = "**/module_{index}/*.rs" }} }}, {{ event = {{ kind = "connect" }} }}]"#
            ),
        };
        format!("[[rule]]\nid = \"rule-{index}\"\nwhen = {{ {when} }}\n")
    };
    (0..50).map(rule).collect()
}

pub(super) fn verify(lab: &Lab) -> Result<Vec<Line>> {
    overhead::archive(lab)?;
    fs::write(lab.path("policy.toml"), policy())?;
    lab.record(FILES)?;
    let tenth = (EVENTS / 10).div_ceil(lab.events("last.deed")?);
    // These take long enough to vary little.
    let runs = lab.runs.min(3);

    let recorders = [Weighed::new(lab), Weighed::new(lab)];
    let record = |recorder: &Weighed, turns: u64, name: &str| {
        lab.settle()?;
        let script = format!("for turn in $(seq {turns}); do {FILES}; done");
        let seconds = recorder.seconds(lab.recorder().args(["sh", "-ec", &script]))?;
        fs::rename(lab.path("last.deed"), lab.path(name))?;
        lab.check_whole(name).map(|()| seconds)
    };
    let recording = interleave(
        runs,
        [&|| record(&recorders[0], tenth, "short.deed"), &|| {
            record(&recorders[1], 10 * tenth, "long.deed")
        }],
    )?;

    let lines = File::create(lab.path("long.jsonl"))?;
    lab.deed("show --format jsonl ../long.deed")
        .stdout(lines)
        .read(0)?;
    lab.settle()?;
    let verifiers = [Weighed::new(lab), Weighed::new(lab)];
    let judge = |verifier: &Weighed, name| {
        verifier.seconds(
            lab.deed("verify --policy ../policy.toml")
                .arg(lab.path(name)),
        )
    };
    let [short, long, jq] = interleave(
        runs,
        [
            &|| judge(&verifiers[0], "short.deed"),
            &|| judge(&verifiers[1], "long.deed"),
            &|| seconds(lab.program("jq").args(["-c", FILTER, "../long.jsonl"])),
        ],
    )?;

    let (faster, memory) = (jq.over(&long), verifiers[1].memory());
    let version = lab.program("jq").arg("--version").read(0)?;
    let mut lines = vec![Line::new(
        &format!(
            "`verify`, 50 rules, {:.1} million events",
            lab.events("long.deed")? as f64 / 1e6
        ),
        format!("one filter in {}, {}", version.trim(), jq.time()),
        format!("{} faster, in {:.0} MB", faster.times(), memory.median()),
        "≥ 50x, < 100 MB",
        faster.median() >= 50.0 && memory.median() < 100.0,
    )];
    for (work, [short, long], weighed) in [
        ("recording", recording, recorders),
        ("verifying", [short, long], verifiers),
    ] {
        let growth = long.over(&short);
        let [less, more] = weighed.map(|it| it.memory().median());
        lines.push(Line::new(
            &format!("{work} those events"),
            format!("a tenth of them, {} in {less:.0} MB", short.time()),
            format!("{}, in {more:.0} MB", growth.times()),
            "≤ 11x; memory ≤ 1.25x",
            growth.median() <= 11.0 && more <= 1.25 * less,
        ));
    }
    Ok(lines)
}
