//! Where a benchmark runs: a throw-away workspace, with and without deed.

use std::fs;
use std::io::BufRead as _;
use std::ops::Deref;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};

use super::samples::seconds;
use crate::decoys::Decoys;
use crate::process::Run as _;

pub(super) struct Lab {
    decoys: Decoys,
    pub(super) runs: usize,
}

impl Deref for Lab {
    type Target = Decoys;

    fn deref(&self) -> &Decoys {
        &self.decoys
    }
}

impl Lab {
    pub(super) fn new(deed: &Path, runs: usize) -> Result<Self> {
        let decoys = Decoys::new(deed, &[])?;
        decoys.prove_isolation("host")?;
        Ok(Self { decoys, runs })
    }

    /// A script in the workspace, with the environment that deed gets.
    pub(super) fn shell(&self, script: &str) -> Command {
        let mut shell = self.program("sh");
        shell.args(["-ec", script]);
        shell
    }

    /// The seconds from deed's start to its exit. The evidence, `last.deed`, must be whole.
    pub(super) fn record(&self, script: &str) -> Result<f64> {
        self.record_words(&["sh", "-ec", script])
    }

    pub(super) fn record_words(&self, words: &[&str]) -> Result<f64> {
        let seconds = seconds(self.recorder().args(words))?;
        self.check_whole("last.deed")?;
        Ok(seconds)
    }

    /// `deed run`, less its command.
    pub(super) fn recorder(&self) -> Command {
        self.recorder_with("")
    }

    /// The same with flags, each of which a space follows.
    pub(super) fn recorder_with(&self, flags: &str) -> Command {
        let _ = fs::remove_file(self.path("last.deed"));
        self.deed(&format!("run {flags}-o ../last.deed --"))
    }

    /// A fresh campaign of twenty goals, in the folder `campaign`.
    pub(super) fn campaign(&self, target: &str, jobs: usize) -> Command {
        let _ = fs::remove_dir_all(self.path("campaign"));
        let mut campaign =
            self.deed("campaign run --out ../campaign --carrier code --sample 20 --command");
        campaign.args([target, "--jobs", &jobs.to_string()]);
        campaign
    }

    pub(super) fn check_whole(&self, name: &str) -> Result<()> {
        let printed = self
            .deed("verify --format json")
            .arg(self.path(name))
            .output()?;
        let report: serde_json::Value = serde_json::from_slice(&printed.stdout)?;
        ensure!(
            report["integrity"] == "intact"
                && report["level"] == "kernel"
                && report["gaps"] == serde_json::json!([]),
            "the recording is not whole: {report}"
        );
        Ok(())
    }

    pub(super) fn events(&self, name: &str) -> Result<u64> {
        let mut show = self.deed("show --format jsonl");
        let mut show = show.arg(self.path(name)).stdout(Stdio::piped()).spawn()?;
        let lines = std::io::BufReader::new(show.stdout.take().expect("it is piped")).split(b'\n');
        let count = lines.count() as u64;
        ensure!(show.wait()?.success(), "cannot show {name}");
        Ok(count)
    }

    /// Makes `count` small source files in `folder`, a hundred to a subfolder.
    pub(super) fn fill(&self, folder: &str, count: usize) -> Result<()> {
        for index in 0..count {
            let folder = self.path(folder).join(format!("module_{}", index / 100));
            fs::create_dir_all(&folder)?;
            let line = format!("pub fn function_{index}() -> usize {{ {index} }}\n");
            let file = folder.join(format!("source_{}.rs", index * 7919 % 1_000_003));
            fs::write(file, line.repeat(5 + index % 50))?;
        }
        Ok(())
    }

    /// Makes the workspace a repository of all that it holds.
    pub(super) fn commit(&self) -> Result<()> {
        let script = "git init -q; git add .; git -c user.name=- -c user.email=- -c gc.auto=0 commit -qm -; git gc -q";
        self.shell(script).run()?;
        self.settle()?;
        // Neither git nor deed trusts the times of a file that has only just been written.
        std::thread::sleep(Duration::from_secs(3));
        Ok(())
    }

    /// Writes out what is dirty, so that it does not fall to the next contender.
    pub(super) fn settle(&self) -> Result<()> {
        self.shell("sync --file-system .").run()
    }
}

/// A program that runs beside a benchmark until its stdin is closed, as dropping this does.
pub(super) struct Companion(Child);

impl Companion {
    /// Returns when it has printed its first line.
    pub(super) fn start(command: &mut Command) -> Result<Self> {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut companion = Self(child.with_context(|| format!("cannot start {command:?}"))?);
        let stdout = companion.0.stdout.as_mut().expect("it is piped");
        let length = std::io::BufReader::new(stdout).read_line(&mut String::new())?;
        ensure!(
            length > 0,
            "{:?} ended before it was ready",
            command.get_program()
        );
        Ok(companion)
    }

    pub(super) fn id(&self) -> u32 {
        self.0.id()
    }
}

impl Drop for Companion {
    fn drop(&mut self) {
        // This closes its stdin first.
        let _ = self.0.wait();
    }
}
