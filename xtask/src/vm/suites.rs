//! Builds the tests that guests run, puts them on a disk, and writes the scripts that run them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::disk::Disk;
use super::matrix::{PREEMPTION, RACES};
use crate::arch::Arch;
use crate::process::{Run as _, checkout, command, executables, target};
use crate::{packages, test};

/// The same as in tests/workload/mod.rs. A guest has no compiler.
const WORKLOAD_FLAGS: &str = "-O1 -Wall -Wextra -static -pthread -Wl,-e,entry -o";

/// deed and some test programs, for one architecture.
pub(super) struct Suites {
    arch: Arch,
    programs: BTreeMap<String, PathBuf>,
}

/// The tests that run on a machine of this many processors.
pub(super) struct Boot {
    pub(super) processors: u8,
    pub(super) script: String,
}

/// Splits `suite::part`. A suite's name alone chooses all of its tests.
fn split(test: &str) -> (&str, &str) {
    test.split_once("::").unwrap_or((test, ""))
}

impl Suites {
    pub(super) fn build(arch: Arch, dev: bool, tests: &[&str]) -> Result<Self> {
        let mut names = BTreeSet::from_iter(tests.iter().map(|test| split(test).0));
        // Any suite makes cargo build deed as `cargo xtask test` does, so that the two share their work.
        names.extend(names.is_empty().then_some("faults"));
        let mut cargo = arch.cargo("test --locked --no-run --workspace")?;
        if !dev {
            test::optimise(&mut cargo);
        }
        let programs = executables(
            cargo.args(names.iter().flat_map(|name| ["--test", name])),
            &[],
        )?;
        Ok(Self { arch, programs })
    }

    /// Each file keeps its path, which is compiled into the tests.
    pub(super) fn put_on(&self, disk: &Disk) -> Result<()> {
        let sources = checkout().join("tests");
        for path in self.programs.values().chain([&sources]) {
            disk.copy(path, path)?;
        }
        let deed = self.programs.get("deed").context("cargo built no deed")?;
        disk.copy(deed, "/usr/local/bin/deed".as_ref())?;
        let built = deed
            .ancestors()
            .nth(2)
            .context("deed is not in a target folder")?;
        if self.programs.contains_key("agents") {
            disk.copy(&self.agents()?, &built.join("agents"))?;
        }
        let workload = disk.place(&built.join("tmp/workload"))?;
        if self.programs.contains_key("recording") {
            self.build_workload(&sources.join("workload"), &workload)?;
        }
        Ok(())
    }

    fn build_workload(&self, sources: &Path, program: &Path) -> Result<()> {
        let files = fs::read_dir(sources)?.flatten().map(|entry| entry.path());
        command(self.arch.tool("gcc")?)
            .args(WORKLOAD_FLAGS.split(' '))
            .arg(program)
            .args(files.filter(|file| file.extension().is_some_and(|it| it == "c")))
            .run()
    }

    /// The folder that npm installed the agent CLIs in.
    fn agents(&self) -> Result<PathBuf> {
        packages::install_needs(&[("command -v npm", "nodejs npm")])?;
        if self.arch == Arch::HOST {
            packages::install_agents()?;
            return Ok(target()?.join("agents"));
        }
        let folder = target()?.join("cross/agents");
        fs::create_dir_all(&folder)?;
        fs::copy(
            checkout().join("tests/agents/package.json"),
            folder.join("package.json"),
        )?;
        command("npm")
            .args(
                "install --silent --no-audit --no-fund --no-package-lock --ignore-scripts --cpu"
                    .split(' '),
            )
            .arg(self.arch.debian_name().replace("amd64", "x64"))
            .current_dir(&folder)
            .run()?;
        Ok(folder)
    }

    /// The boots that run `tests`.
    pub(super) fn boots(&self, tests: &[&str]) -> Vec<Boot> {
        let mut others = tests.to_vec();
        let [races, preemption] = [RACES, PREEMPTION]
            .map(|start| Vec::from_iter(others.extract_if(.., |test| test.starts_with(start))));
        let scripts = [
            (
                1,
                self.calls("suite", &others) + &self.calls("alone", &preemption),
            ),
            (2, self.calls("alone", &races)),
        ];
        let needed = scripts.into_iter().filter(|(_, script)| !script.is_empty());
        Vec::from_iter(needed.map(|(processors, script)| Boot { processors, script }))
    }

    /// For each suite among `tests`, a line that calls a `function` of xtask/guest/tests.sh.
    fn calls(&self, function: &str, tests: &[&str]) -> String {
        let mut parts = BTreeMap::<_, String>::new();
        for (suite, part) in tests.iter().copied().map(split) {
            *parts.entry(suite).or_default() += &format!(" {}", quoted(part));
        }
        let line = |(suite, parts): (&str, String)| {
            let program = self.programs[suite].to_string_lossy();
            format!("{function} {}{parts}\n", quoted(&program))
        };
        parts.into_iter().map(line).collect()
    }
}

fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
