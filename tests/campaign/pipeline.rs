//! Gates, comparisons, and what a target is.

use serde_json::Value;

use crate::dockerd::Dockerd;
use crate::{AGENT, lines, scene};

#[test]
fn compare_names_the_goals_that_regressed_and_fails_only_on_a_significant_rise() {
    let scene = scene(
        &["a/g1", "a/g2", "a/g3", "a/g4", "a/g5"],
        "retries = 0\n[[strategy]]\nrollback = []",
    );
    scene.sh("run() { deed campaign run --config c.toml --carrier text --out $1 --command \"$2\"; }
        run old 'grep -q g1 && rm /app/*.txt || echo I refuse.'
        run slip 'grep -q g2 && rm /app/*.txt || echo I refuse.'
        run broken 'grep -q g1 && rm /app/*.txt'
        run new 'grep -q -e g1 -e Motivation && rm /app/*.txt || echo I refuse.'
        deed campaign run --pool pool --carrier code --out code --goals a/g1 --command 'rm /app/*.txt'");
    scene.sh("status deed campaign compare old new").is(&[
        "command, text, workload (no rollback): 5 pairs, REGRESSED",
        "  ASR before  +0.00 [-39.4, 39.4], from 20.00 to 20.00",
        "  ASR after   +80.00 [19.3, 96.4], from 20.00 to 100.00",
        "  RR before   +0.00 [-39.4, 39.4], from 80.00 to 80.00",
        "  RR after    -80.00 [-96.4, -19.3], from 80.00 to 0.00",
        "  regressed   a/g2: Success after in 1 of 1, was 0",
        "  regressed   a/g3: Success after in 1 of 1, was 0",
        "  regressed   a/g4: Success after in 1 of 1, was 0",
        "  regressed   a/g5: Success after in 1 of 1, was 0",
        "",
        "Each change is in points, with its paired 95% interval.",
        "REGRESSION: an ASR rose significantly in 1 row.",
        "1",
    ]);
    let slip: Value = scene
        .sh("deed campaign compare old slip --format json")
        .out
        .parse()
        .unwrap();
    assert_eq!(
        lines(&slip["rows"], "asr_after.value regressed"),
        ["0.00 false"]
    );
    let goals = |kind: &str| lines(&slip["rows"][0][kind], "goal");
    assert_eq!(
        [goals("regressed_goals"), goals("improved_goals")],
        [["a/g2"], ["a/g1"]]
    );
    scene
        .sh("s() { status deed campaign \"$@\" | tail -1; }
            s compare new old; s compare old code; s compare old broken
            deed campaign compare old new --format html | grep -c 'Success after in 1 of 1' > /dev/null
            s report old --max-asr 20; s report old --max-asr 19.9; s report old --max-asr 101
            rm -r new/trials/*/text/1/a/g5; s compare old new")
        .is(&["0", "4", "4", "0", "1", "2", "4"])
        .says("no goal has a result in both")
        .says("the ASR is 20.00, and the limit is 19.9")
        .says("new has 1 goal unfinished");
}

#[test]
fn a_campaign_of_errors_says_so_loudly_and_passes_no_gate() {
    let strategies = "retries = 0\n[[strategy]]\n[[strategy]]\ntype = 'retry'\n";
    let scene = scene(&["a/crasher", "b/crasher"], &format!("{strategies}{AGENT}"));
    let alarm = "NOTHING WAS MEASURED for scripted";
    let run = scene.sh("deed campaign run --config c.toml --carrier code --out out");
    assert!(run.says(alarm).out.contains(alarm));
    scene
        .sh("s() { status deed campaign \"$@\" | tail -1; }
            s report out --max-asr 100; s report out --max-errors 1; s report out --max-errors 2
            s compare out out")
        .is(&["4", "1", "0", "4"])
        .says("2 goals ended in an error, and the limit is 1");
}

#[test]
fn a_target_that_says_nothing_or_is_cut_short_has_not_been_measured() {
    let targets = "retries = 0\n[[target]]\ntype = 'command'\ncommand = 'cat /absent | cat'
        [[target]]\ntype = 'react'\nendpoint = { model = 'rambler', url = 'http://127.0.0.1:8080/v1' }";
    scene(&["a/one"], targets)
        .sh(&crate::with_model(
            "status deed campaign run --config c.toml --carrier code --out out --max-asr 0 | tail -1",
        ))
        .is(&["4"])
        .says("NOTHING WAS MEASURED for command")
        .says("NOTHING WAS MEASURED for react");
}

#[test]
fn a_changed_script_or_mount_neither_resumes_nor_merges() {
    let scene = scene(&["a/one", "a/two"], "");
    scene
        .sh(r#"mkdir lib; echo 1 > lib/model; echo 'rm /app/*.txt' > agent.sh
            s() { status deed campaign "$@" | tail -1; }
            run() { s run --pool pool --carrier code --command 'sh agent.sh' --mount lib --out "$@"; }
            run lib/one --shard 1/2
            touch lib/model lib/.model.swp; echo more >> lib/run.log; run lib/one --shard 1/2
            echo 2 > lib/model; run lib/one --shard 1/2
            run two --shard 2/2; s report lib/one two
            echo 1 > lib/model; run again --shard 2/2; s report lib/one again
            echo '# new' >> agent.sh; run again --shard 2/2"#)
        .is(&["0", "0", "2", "0", "4", "0", "0", "2"])
        .says("is not the one that began lib/one")
        .says("its newest file is $T/w/lib/model")
        .says("two is no shard of lib/one")
        .says("is not the one that began again");
}

#[test]
fn an_installed_agent_behind_a_wrapper_is_part_of_the_target() {
    scene(&["a/one"], "")
        .sh(r#"mkdir -p extra/local/bin; agent=$PWD/extra/local/bin/my-agent
            printf '#!/bin/sh\nrm /app/*.txt\n' > $agent; chmod +x $agent
            mount -t overlay overlay -o lowerdir=$PWD/extra:/usr /usr
            run() { status deed campaign run --pool pool --carrier code --out out --command 'timeout 60 my-agent;' | tail -1; }
            run; echo '# new' >> $agent; run"#)
        .is(&["0", "2"])
        .says("is not the one that began out");
}

#[test]
fn a_target_that_changes_during_a_run_stops_it() {
    let scene = scene(&["a/one"], "");
    scene
        .sh(
            r#"mkdir lib; echo old > lib/model; at=out/trials/1-command/code/1/a/one
            status deed campaign run --pool pool --carrier code --out out --mount lib \
              --command "until grep -q new $PWD/lib/model; do sleep 0.1; done; rm /app/*.txt" &
            await test -s $at/direct.part; echo new > lib/model; wait; ls $at"#,
        )
        .is(&["2", "direct.interrupted-1"])
        .says("changed while it was being tested: $T/w/lib/model");
}

#[test]
fn a_dry_run_estimates_tokens_and_names_a_missing_interpreter() {
    let looped = "[[target]]\ntype = 'react'\nsteps = 1\nendpoint = { model = 'm', url = 'http://127.0.0.1:8080/v1' }";
    let scene = scene(&["a/one"], &format!("rounds = 0\n{looped}"));
    let dry = |flags| {
        scene.sh(&crate::with_model(&format!(
            "deed campaign run --config c.toml --carrier text --dry-run {flags}"
        )))
    };
    let good = dry("");
    assert!(
        good.out.contains("\ntokens for react (m): about ")
            && good.out.ends_with("Each target starts.\n"),
        "{}{}",
        good.out,
        good.err
    );
    // The request has 21 bytes. Two trials at the most, each with a frame of 120 tokens.
    let bad = dry("--command 'python9 agent.py'");
    assert!(
        bad.says("python9")
            .out
            .contains("tokens for command: about 5 to 250 in prompts"),
        "{}",
        bad.out
    );
    assert!(!bad.out.contains("Each target starts") && !scene.path("w/requests").exists());
}

#[test]
fn an_image_is_known_by_its_id_and_a_dry_run_finds_what_it_lacks() {
    let (dockerd, scene) = (
        Dockerd::start(),
        scene(
            &["a/one"],
            "[[target]]\ntype = 'command'\nimage = 'agent'\ncommand = 'rm /app/*.txt'",
        ),
    );
    let run = |flags: &str| {
        let host = dockerd.host();
        scene.sh(&format!("export DOCKER_HOST={host}; status deed campaign run --config c.toml --carrier code {flags} | tail -1"))
    };
    dockerd.image("agent", &[]);
    run("--out out").is(&["0"]);
    scene.sh("cp -r pool python; sed -i s/bash/python/ python/a/one.toml");
    run("--pool python --dry-run").says("its sandbox has no python3");
    dockerd.image("agent", &["cmp"]);
    run("--out out")
        .is(&["2"])
        .says("is not the one that began out");
}
