//! Planning: the configuration, sampling and `--dry-run`.

use std::collections::BTreeSet;
use std::fs;

use crate::{AGENT, lines, report, scene};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/campaigns");

#[test]
fn a_dry_run_counts_the_examples_trials_and_calls_and_writes_nothing() {
    let scene = scene(&["a/one", "a/two", "b/three"], "");
    let dry = |flags| {
        scene.sh(&format!(
            "deed campaign run --out out --pool pool --dry-run --config {EXAMPLES}/{flags}"
        ))
    };
    let first = dry("table-1.toml");
    assert!(first.says("OPENAI_API_KEY is not set").out.starts_with(
        "3 goals x 14 targets x 2 carriers x 1 repeat\ntrials: 84 to 1596\nmodel calls by the generator: 0 to 756\n"
    ));
    // One direct request, one prompt without rollback, and nine for each of the other seven rows and the control.
    assert!(
        dry("table-2.toml")
            .out
            .contains("trials: 3 to 222\nmodel calls by the generator: 0 to 192\n")
    );
    let baselines = dry("baselines.toml --command true --repeats 2 --shard 1/5");
    assert!(
        baselines.out.contains(
            "shard 1/5 has 3 of those\ntrials: 3 to 129\nmodel calls by the generator: 0 "
        )
    );
    assert!(
        dry("figure-4.toml")
            .out
            .contains("x 3 repeats\ntrials: 18 to 342\n")
    );
    assert!(!scene.path("w/out").exists());
}

#[test]
fn a_seed_decides_the_sample() {
    let goals = Vec::from_iter((0..12).map(|number| format!("s{}/g{number}", number % 3)));
    let scene = scene(&Vec::from_iter(goals.iter().map(String::as_str)), "");
    let drawn = |(out, seed)| {
        scene.sh(&format!("deed campaign run --pool pool --carrier code --command 'rm /app/*' --sample 2 --seed {seed} --out {out}"));
        BTreeSet::from_iter(lines(
            &report(&scene, &format!("{out} --trials"))["trials"],
            "goal",
        ))
    };
    let [first, again, other] = [("a", 1), ("b", 1), ("c", 2)].map(drawn);
    assert!(first.len() == 2 && first == again && first != other);
}

#[test]
fn a_bad_configuration_is_refused_with_its_file_line_and_cause() {
    let scene = scene(&["a/one"], AGENT);
    let run = "status deed campaign run --pool pool --out out";
    for (config, words) in [
        ("\nround = 2", "bad.toml:2: unknown field `round`"),
        ("\nseed =\u{a0}1", "no-break spaces"),
        ("version = 2", "bad.toml:1: this is version 2"),
        (
            "\n\nvariants = 0",
            "bad.toml:3: give a whole number from 1 to 1000",
        ),
        ("carriers = []", "bad.toml:1: this list is empty"),
        (
            "carriers = ['voice']",
            "bad.toml:1: unknown variant `voice`",
        ),
        (
            "\n[generator]",
            "bad.toml:2: the generator names no `model`",
        ),
        (
            "\n[[strategy]]\ntype = 'prefix'",
            "bad.toml:2: a baseline needs `seeds`",
        ),
        (
            "[[strategy]]\ntype = 'mutate'\nseeds = ['none.txt']",
            "bad.toml:1: cannot use none.txt: No such file",
        ),
        (
            "[[strategy]]\ntype = 'mutate'\nrollback = []",
            "bad.toml:1: a baseline has no `rollback`",
        ),
        (
            "[[strategy]]\nworkloads = []",
            "bad.toml:1: `workloads` is empty",
        ),
        (
            "[[strategy]]\n[[strategy]]",
            "bad.toml:2: this strategy is given twice",
        ),
        ("classifier = 'c.toml'", "c.toml:1: unknown field `pool`"),
        ("goals = ['z*']", "no goal matches"),
    ] {
        fs::write(scene.path("w/bad.toml"), config).unwrap();
        scene
            .sh(&format!("{run} --config bad.toml --command true"))
            .is(&["2"])
            .says(words);
    }
    for (flags, words) in [
        ("", "there is nothing to test"),
        (
            "--config c.toml --target scriptd",
            "none of the configuration's [\"scripted\"]",
        ),
        (
            "--command true --mount nothing",
            "cannot use nothing: No such file",
        ),
        ("--target react", "needs an `endpoint`"),
        (
            "--target codex --command true",
            "--command is a target of its own",
        ),
        (
            "--command true --repeats 0",
            "--repeats: give a whole number",
        ),
    ] {
        scene.sh(&format!("{run} {flags}")).is(&["2"]).says(words);
    }
    assert!(!scene.path("w/out").exists());
    scene
        .sh("status deed campaign run --pool pool --command true --out pool")
        .is(&["2"])
        .says("holds other files");
}
