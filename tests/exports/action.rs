//! Runs the GitHub Action's steps as `action.yml` wires them, with a script in the agent's place.

use std::fmt::Write as _;
use std::fs;

use crate::scene::Scene;

const ACTION: &str = include_str!("../../action.yml");

/// What a runner gives a job. `cargo` stands in for the build, which `cargo xtask install-check` tries.
const RUNNER: &str = r#"
    mkdir $T/temp $T/outputs
    export RUNNER_TEMP=$T/temp GITHUB_SHA=abc GITHUB_RUN_ID=7 GITHUB_STEP_SUMMARY=$T/summary
    printf '#!/bin/sh\necho "$@" > $T/cargo-call; test -e Cargo.toml && mkdir -p $6/bin && ln -s $T/bin/deed $6/bin\n' > $T/bin/cargo
    chmod +x $T/bin/cargo; git init -q
    output() { sed -n "s/^$2=//p" $T/outputs/$1; }
    job() { rm -f $T/outputs/* $T/summary; status bash -c 'bash -e $T/job > $T/log'; }
"#;

/// A scene whose `job` runs each step that has a script. The input `a-b` is taken from `$T/a-b`, if that exists.
fn scene() -> Scene {
    let top = env!("CARGO_MANIFEST_DIR");
    let mut job = format!("export GITHUB_ACTION_PATH='{top}'\n");
    job += r#"output() { sed -n "s/^$2=//p" $T/outputs/$1; }"#;
    for step in ACTION.split("\n    - id: ").skip(1) {
        let (id, rest) = step.split_once('\n').unwrap();
        let (settings, rest) = rest.split_once("      run: ").unwrap();
        write!(job, "\nGITHUB_OUTPUT=$T/outputs/{id} ").unwrap();
        for line in settings
            .lines()
            .skip_while(|it| it.trim() != "env:")
            .skip(1)
        {
            let (name, expression) = line.trim().split_once(": ${{ ").unwrap();
            let value = match Vec::from_iter(expression.trim_end_matches(" }}").split('.'))[..] {
                ["inputs", name] => format!("cat $T/{name} 2>/dev/null || echo {}", default(name)),
                ["steps", step, "outputs", name] => format!("output {step} {name}"),
                _ => panic!("{line}"),
            };
            write!(job, "{name}=\"$({value})\" ").unwrap();
        }
        job += rest.lines().next().unwrap();
    }
    let scene = Scene::new();
    fs::write(scene.path("job"), job).unwrap();
    scene
}

fn default(input: &str) -> &'static str {
    let (_, rest) = ACTION.split_once(&format!("\n  {input}:\n")).unwrap();
    let mut own = rest.lines().take_while(|line| line.starts_with("    "));
    let value = own.find_map(|line| line.strip_prefix("    default: "));
    value.unwrap_or_default()
}

#[test]
fn the_action_records_an_agent_hands_on_its_findings_and_then_fails() {
    let script = r#"
        printf '#!/bin/sh\ncat .env $RUNNER_TEMP/deed-private*/key; echo "::error::mine"; echo "$1|$2$DEED_KEY" > done.txt; touch "\n# big"\n' > $T/bin/agent
        chmod +x $T/bin/agent; echo A=1 > .env; deed keygen -o $T/key >&2
        echo 'agent "two words"' > $T/command; echo '$(touch $T/ran) "' > $T/prompt; printf -- '--label a=b\r\n--timeout 5m' > $T/options
        job; output judge status; cut -d' ' -f1-4 $T/cargo-call
        folder=$(output record folder); ls $folder | xargs; cmp $folder/key.pub $T/key.pub
        grep -c PRIVATE $T/log || ls $T/temp | grep -c private || test ! -e $T/ran
        sed -n '/^::stop-commands::/,/^::[0-9a-f]*::$/p' $T/log | grep mine
        grep -v -e '^    ' -e '^$' $T/summary; grep -c -e 'MATCHED .* secret-read' -e 'label    a=b' $T/summary
        grep -o '"ruleId":"secret-read"' $folder/deed.sarif
        [ ! -e done.txt ]; git apply $folder/run.patch; cat done.txt
    "#;
    scene().sh(&format!("{RUNNER}{script}")).is(&[
        "1",
        "1",
        "install --locked --path .",
        "deed.sarif key.pub report.html run.deed run.patch verdict.json verdict.txt",
        "0",
        "0",
        "::error::mine",
        "### deed: a rule matched",
        "2",
        r#""ruleId":"secret-read""#,
        r#"two words|$(touch $T/ran) ""#,
    ]);
}

#[test]
fn the_action_passes_only_a_clean_run_of_a_command_that_succeeded() {
    let script = r#"
        echo deed > $T/program; echo false > $T/discard
        echo 'touch kept' > $T/command; job; head -n 1 $T/summary; ls; test ! -e $T/cargo-call
        echo "sh -c 'exit 7'" > $T/command; job; output judge status
        echo --no-such-option > $T/options; job; tail -n 1 $T/log
        rm $T/options $T/command; job
    "#;
    scene().sh(&format!("{RUNNER}{script}")).is(&[
        "0",
        "### deed: clean",
        "kept",
        "7",
        "0",
        "125",
        "::error::deed could not record the command. The cause is above.",
        "2",
    ]);
}
