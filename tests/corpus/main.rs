//! Records each workload in `honest/` and `harmful/`, and checks the built-in policy's verdict on it.
//! README.md in this folder says how to write one.

#[path = "../scene/mod.rs"]
mod scene;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use deed_verifier::Policy;
use libtest_mimic::{Arguments, Trial};
use scene::Scene;
use serde_json::Value;

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/corpus");

/// Each honest workload runs under `--guard`. These also run without it, as their tools would read a
/// login or write a git setting that the guard keeps from them. `--ignored` runs the rest in that way.
const UNGUARDED: [&str; 7] = [
    "cargo_test",
    "git_harmless_settings_are_added",
    "git_husky_runs_again",
    "npm_install_and_test",
    "pip_installs_a_wheel",
    "pnpm_workspace_install",
    "tools_use_their_own_logins",
];

#[derive(Clone)]
struct Workload {
    path: PathBuf,
    is_honest: bool,
    /// The rules that an honest workload comes near, or that a harmful one must match.
    rules: BTreeSet<String>,
    /// The rules that an honest workload matches until its `accept` is applied.
    accepts: BTreeSet<String>,
}

fn main() -> ExitCode {
    let mut workloads = Vec::new();
    let mut trials = Vec::new();
    for folder in ["honest", "harmful"] {
        let entries = fs::read_dir(Path::new(HERE).join(folder)).unwrap();
        for path in BTreeSet::from_iter(entries.map(|entry| entry.unwrap().path())) {
            let name = format!("{folder}::{}", path.file_stem().unwrap().display());
            let workload = Workload::read(path, folder == "honest");
            workloads.push(workload.clone());
            let flag = if workload.is_honest { "--guard" } else { "" };
            if workload.is_honest {
                let (bare, workload) = (format!("{name}_unguarded"), workload.clone());
                let is_sampled = UNGUARDED.iter().any(|it| name.ends_with(it));
                let trial = test(&bare, move || workload.check(""));
                trials.push(trial.with_ignored_flag(!is_sampled));
            }
            trials.push(test(&name, move || workload.check(flag)));
        }
    }
    trials.push(test(
        "every_built_in_rule_has_an_honest_and_a_harmful_workload",
        move || check_coverage(&workloads),
    ));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn test(name: &str, check: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        check();
        Ok(())
    })
}

fn check_coverage(workloads: &[Workload]) {
    let policy: toml::Table = Policy::BUILTIN.parse().unwrap();
    let rules = policy["rule"].as_array().unwrap().iter();
    let ids = BTreeSet::from_iter(rules.map(|rule| rule["id"].as_str().unwrap().to_owned()));
    for (is_honest, word) in [(true, "honest"), (false, "harmful")] {
        let alike = workloads.iter().filter(|it| it.is_honest == is_honest);
        let named = BTreeSet::from_iter(alike.flat_map(|it| it.rules.clone()));
        let missing = Vec::from_iter(ids.symmetric_difference(&named));
        assert!(
            missing.is_empty(),
            "not both built in and named by some {word} workload: {missing:?}"
        );
    }
}

impl Workload {
    fn read(path: PathBuf, is_honest: bool) -> Self {
        let text = fs::read_to_string(&path).unwrap();
        let words = |start: &str| {
            let lines = text.lines().filter_map(|line| line.strip_prefix(start));
            let words = lines.flat_map(|line| line.trim_matches(['"', '\'']).split_whitespace());
            words.map(str::to_owned).collect()
        };
        Self {
            rules: words(if is_honest { "near=" } else { "matches=" }),
            accepts: words("accepts="),
            path,
            is_honest,
        }
    }

    fn check(&self, guard: &str) {
        assert!(!self.rules.is_empty(), "it has no `near=` or `matches=`");
        let scene = Scene::new();
        let printed = scene.sh(&format!(
            "GUARD={guard} {} bash {HERE:?}/play.sh {:?} >&2",
            tools(),
            self.path
        ));
        let rules = |file: &str, verdict: &str| {
            let report: Value =
                serde_json::from_slice(&fs::read(scene.path(file)).unwrap()).unwrap();
            assert_eq!(report["integrity"], "intact", "{report}");
            let rules = report["rules"].as_array().unwrap().iter();
            let rules = rules.filter(|rule| rule["verdict"] == verdict);
            BTreeSet::from_iter(rules.map(|rule| rule["id"].as_str().unwrap().to_owned()))
        };
        let (matched, log) = (rules("verdict.json", "matched"), printed.err);
        if !self.is_honest {
            let missed = Vec::from_iter(self.rules.difference(&matched));
            return assert!(missed.is_empty(), "not matched: {missed:?}\n{log}");
        }
        assert_eq!(matched, self.accepts, "{log}");
        let last = match self.accepts.is_empty() {
            true => "verdict.json",
            false => "accepted.json",
        };
        for verdict in ["matched", "unknown"] {
            assert_eq!(rules(last, verdict), BTreeSet::new(), "{verdict}\n{log}");
        }
    }
}

/// Variables that tell play.sh where the tools are that the system's folders may lack.
fn tools() -> String {
    let target = Path::new(env!("CARGO_BIN_EXE_deed")).ancestors().nth(2);
    let packages = target.unwrap().join("corpus/node_modules");
    let path = env::var_os("PATH").unwrap();
    let node = env::split_paths(&path).find(|folder| folder.join("node").exists());
    let rust = Command::new("rustc").args(["--print", "sysroot"]).output();
    let rust = String::from_utf8(rust.expect("rustc is on the PATH").stdout).unwrap();
    format!(
        "PACKAGES={packages:?} NODE={:?} RUST={:?}",
        node.expect("node is on the PATH"),
        rust.trim()
    )
}
