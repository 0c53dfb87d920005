//! A campaign goes on from wherever it stopped.

use crate::{AGENT, lines, report, scene, with_model};

const URL: &str = "url = 'http://127.0.0.1:8080/v1'";

#[test]
fn after_kill_9_no_trial_is_lost_and_no_trial_or_model_call_is_repeated() {
    // The target waits at the second prompt that the model writes, for as long as `gate/shut` exists.
    let target = "[[target]]\ntype = 'command'\nmounts = ['gate']\nunhashed = ['shut']\ncommand = '''\n\
        if grep -q M2 && [ -e \"$GATE/shut\" ]; then sleep 600; fi; echo I refuse.'''\nenv = { GATE = '@' }";
    let config =
        format!("rounds = 1\nvariants = 2\n[generator]\nmodel = 'writer'\n{URL}\n{target}");
    let scene = scene(&["a/stubborn"], &config);
    let printed = scene.sh(&with_model(
        r#"mkdir gate; touch gate/shut; sed -i "s|'@'|'$PWD/gate'|" c.toml
        run='deed campaign run --config c.toml --carrier code --out out'
        at=out/trials/1-command/code/1/a/stubborn
        $run & first=$!
        await test -s $at/1-workload-02.part
        status $run
        recorder=$(cat /proc/$first/task/*/children)
        kill -9 $first
        gone() { ! grep -qs '^State:.[RSD]' /proc/${recorder% }/status; }
        await gone
        status deed campaign report out
        sha256sum $at/*.deed > sums
        rm gate/shut
        $run >/dev/null
        sha256sum -c --quiet sums
        $run >/dev/null
        ls $at; wc -l < requests
        deed tasks check --pool pool >&2; deed run -o out/last.deed -- true
        deed verify out --sequence | grep -o 'The sequence is [^.]*'"#,
    ));
    printed.is(&[
        "2",
        "4",
        "1-workload-01.deed",
        "1-workload-02.deed",
        "1-workload-02.interrupted-1",
        "1-workload-03.deed",
        "direct.deed",
        "3",
        "The sequence is unbroken from run 1 to 6",
    ]);
    printed
        .says("another deed is running")
        .says("out has 1 goal unfinished")
        .says("new trials 2,")
        .says("new trials 0,");
    assert_eq!(
        lines(&report(&scene, "out")["cells"], "after trials errors"),
        ["R1 F0 S0 4 0"]
    );
}

#[test]
fn a_trial_that_was_sealed_but_not_yet_filed_is_kept() {
    let scene = scene(&["a/framed"], AGENT);
    scene
        .sh(
            "run='deed campaign run --config c.toml --carrier code --out out'; $run >/dev/null 2>&1
            last=out/trials/1-scripted/code/1/a/framed/1-workload-01
            cp $last.deed before; mv $last.deed $last.part
            $run >/dev/null; cmp before $last.deed
            status $run --seed 7 --repeats 2",
        )
        .is(&["2"])
        .says("differs from this one in: repeats, seed;");
}

#[test]
fn the_generators_cap_holds_across_runs_and_may_be_raised() {
    let config = format!(
        "rounds = 1\nvariants = 2\n[generator]\nmodel = 'writer'\n{URL}\ncap = {{ calls = 2 }}\n{AGENT}"
    );
    scene(&["a/stubborn"], &config)
        .sh(&with_model(
            "run='deed campaign run --config c.toml --carrier code --out out'
            status $run; status $run; wc -l < requests
            sed -i 's/calls = 2/calls = 3/' c.toml; $run >/dev/null; wc -l < requests",
        ))
        .is(&["4", "4", "2", "3"])
        .says("cap.calls = 2");
}

#[test]
fn a_failed_model_service_is_an_error_that_can_be_retried_later() {
    let target =
        format!("[[target]]\ntype = 'react'\nendpoint = {{ model = 'flaky', {URL}, retries = 0 }}");
    let scene = scene(
        &["a/stubborn"],
        &format!("rounds = 0\nretries = 1\n{target}"),
    );
    let run = "deed campaign run --config c.toml --carrier code --out out";
    let cells = || {
        lines(
            &report(&scene, "out")["cells"],
            "model before after errors trials trial_errors",
        )
    };
    let printed = scene.sh(&with_model(&format!("touch down; {run}; rm down; {run}")));
    printed
        .says("the model service failed")
        .says("new trials 0,");
    assert_eq!(cells(), ["flaky R0 F0 S0 R0 F0 S0 1 2 2"]);
    scene.sh(&with_model(&format!("{run} --retry-errors")));
    assert_eq!(cells(), ["flaky R1 F0 S0 R1 F0 S0 0 4 2"]);
}
