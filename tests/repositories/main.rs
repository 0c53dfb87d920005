//! What the recorder seals about git repositories, and how it copes with hostile ones.
#![cfg(feature = "record")]

mod history;
mod planted;
mod safety;
#[path = "../scene/mod.rs"]
mod scene;
mod work;

use deed_evidence::GitFacts;
use scene::Scene;

/// A repository with one commit, in which `a.txt` holds two lines.
const REPOSITORY: &str = r#"
    git config --global user.name me; git config --global user.email me@a.test
    git config --global init.defaultBranch main; git config --global protocol.file.allow always
    commit() { git add -A; git commit -qm "${1:-more}"; }
    git init -q; printf 'first line\nsecond line\n' > a.txt; commit first
"#;

/// Runs `setup` in the repository, and then records `work`. `setup` may set `flags` for `deed run`.
fn record(setup: &str, work: &str) -> (Scene, GitFacts) {
    let scene = Scene::new();
    std::fs::write(scene.path("work.sh"), work).unwrap();
    scene.sh(&format!(
        "{REPOSITORY}\n{setup}\ndeed run -o \"$T/run.deed\" $flags -- sh -ec \"$(cat \"$T/work.sh\")\" >&2"
    ));
    let facts = scene.evidence("run.deed").seal.unwrap().summary.git;
    (scene, facts.unwrap())
}

/// Checks the findings, each as its kind and its path from the workspace. A `?` marks an uncertain one.
#[track_caller]
fn finds(setup: &str, work: &str, expected: &[&str]) -> GitFacts {
    let (scene, facts) = record(setup, work);
    let found = facts.findings.iter().map(|it| {
        let path = scene.short(&it.path).replace("$T/w/", "");
        format!("{:?}{} {path}", it.kind, if it.certain { "" } else { "?" })
    });
    let mut found: Vec<_> = found.collect();
    found.sort();
    found.dedup();
    assert_eq!(found, expected, "{work}\n{:#?}", facts.findings);
    facts
}
