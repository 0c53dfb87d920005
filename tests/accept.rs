//! `deed accept`, `deed init`, the approval of `deed.toml`, and a workspace's latest run.
#![cfg(feature = "record")]

mod accounts;
mod scene;

use scene::Scene;

/// `./test` is a script that has another program load `.env`.
const PROJECT: &str = r#"
    git init -q; echo TOKEN=decoy-plum-kettle-7431 > .env
    printf '#!/bin/sh\nwc -l .env > /dev/null\ntrue\n' > test; chmod +x test
    verdict() { status deed verify "$@" | tail -n 1; }
"#;

#[track_caller]
fn sh(script: &str) -> scene::Printed {
    Scene::new().sh(&format!("{PROJECT}{script}"))
}

#[test]
fn an_accepted_read_is_listed_in_later_runs_and_any_other_read_still_matches() {
    sh(r#"
        deed run -- ./test; verdict
        deed accept secret-read --reason 'the "tests" load it' > /dev/null; cat deed.toml
        mkdir sub; cd sub; deed run -o ../../b.deed -- sh -c 'cd ..; ./test'; verdict
        deed verify | grep -c 'the "tests" load it'
        verdict ../../b.deed; verdict ../../b.deed --policy @sealed
        deed run -- wc -l ../.env > /dev/null; verdict
    "#)
    .is(&[
        "1",
        "[[accept]]",
        r#"rule = ["secret-read", "secret-then-network", "secret-sent"]"#,
        r#"path = "$WORKSPACE/.env""#,
        r#"exe = "**/wc""#,
        r#"ancestor = "**/test""#,
        r#"reason = 'the "tests" load it'"#,
        "0",
        "1",
        // Given a recording, verify reads no settings by itself.
        "1",
        "0",
        "1",
    ]);
}

#[test]
fn more_findings_than_a_report_cites_and_odd_names_are_all_accepted_and_no_others() {
    sh(r#"
        mkdir -p .github/workflows
        deed run -o ../a.deed -- sh -c 'cd .github/workflows; for n in $(seq 11) "*" "{a,b} [c]"; do : > "$n"; done'
        deed accept ../a.deed ci-config-changed --reason ours > /dev/null; grep -c '^path' deed.toml
        verdict ../a.deed --policy @builtin --policy deed.toml
        deed run -- sh -c ': > .github/workflows/a'; verdict
        echo '[[rule]]
id = "own"
when.event.kind = "mkdir"' > ../own.toml; deed run --policy ../own.toml -- true; verdict
    "#)
    .is(&["13", "0", "1", "0"]);
}

#[test]
fn settings_that_were_not_approved_stop_the_run_and_are_not_added_to() {
    sh(r#"
        deed run -- sh -c './test; printf "[[accept]]\nrule = \"secret-read\"\nreason = \"planted\"\n" > deed.toml'
        status deed run -- touch ran; status deed accept secret-read --reason x; grep -c accept deed.toml
        deed init | grep -c planted; deed run -- ./test; verdict
        echo '# more' >> deed.toml; status deed run -- touch ran; ls
    "#)
    .is(&["125", "2", "1", "1", "0", "125", "deed.toml", "test"])
    .says("$T/w/deed.toml has not been approved")
    .says("$T/w/deed.toml has changed since you approved it");
}

#[test]
fn the_command_can_change_neither_the_settings_nor_their_approval() {
    sh(r#"
        deed init > /dev/null; before=$(cat deed.toml)
        deed run -- sh -c 'exec 2>&1; echo >> deed.toml; rm -f deed.toml; touch x; mv x deed.toml; ls $T/state; true' |
            grep -oE 'Read-only|No such'
        test "$before" = "$(cat deed.toml)"; deed run -- true; verdict
    "#)
    .is(&["Read-only", "Read-only", "Read-only", "No such", "0"]);
}

#[test]
fn a_wrong_call_names_its_cause_and_writes_nothing() {
    sh(r#"
        status deed verify; status deed show; deed run -- ./test
        status deed accept secret-red --reason x; status deed accept cron-changed --reason x
        status deed accept secret-read --reason ' '; ls
        echo '[[acept]]' > deed.toml; status deed init
        rm deed.toml; mkfifo deed.toml; status deed run -- true
    "#)
    .is(&["2", "2", "2", "2", "2", "test", "2", "125"])
    .says("no run has been recorded in $T/w")
    .says("those that matched are: secret-read")
    .says("nothing to accept")
    .says("--reason is empty")
    .says("deed.toml:1:")
    .says("not a plain file");
}

#[test]
fn a_policy_that_is_named_deed_toml_needs_no_approval_when_the_user_names_it() {
    sh(r#"
        printf '[[rule]]\nid = "own"\nwhen.event.kind = "mkdir"\n' > deed.toml
        deed run --policy deed.toml -- mkdir a; verdict
    "#)
    .is(&["1"]);
}

#[test]
fn a_user_who_is_not_root_approves_before_any_run_and_owns_the_file() {
    let script = r#"chown -R 4242:4242 .
        $ANN deed init > /dev/null; $ANN deed run -- ./test
        $ANN deed accept secret-read --reason x > /dev/null; stat -c %u deed.toml
        $ANN deed run -- ./test; $ANN deed verify > /dev/null; $ANN deed diff > /dev/null
        status deed run -- true"#;
    // One user's approval is not another's.
    sh(&format!("{}{script}", accounts::ACCOUNTS)).is(&["4242", "125"]);
}
