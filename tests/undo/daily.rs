//! `deed runs`, the `[run]` table, and what `deed init` proposes.

use crate::{as_ann, sh};

#[test]
fn runs_are_listed_by_workspace_named_by_id_and_pruned_with_their_evidence() {
    as_ann(r#"
        $ANN mkdir one two; cd one; $ANN deed runs
        $ANN deed run -- touch a; $ANN deed run -o ../kept.deed -- sh -c 'echo x >> ~/.bashrc'; cd ../two; $ANN deed run -- true
        $ANN deed runs --all | cut -c 33-; id=$($ANN deed runs --all | tail -n 1 | cut -c -8)
        $ANN deed diff $id --stat | head -n 1; code $ANN deed verify $id; $ANN deed undo $id >&2; ls ../one
        $ANN deed runs --format json | python3 -c 'import json, sys; print(*sorted(json.load(sys.stdin)))'
        for flags in 1h '0 --dry-run' 0; do $ANN deed runs --all --prune $flags | tail -n 1; done
        find $T/state/runs $T/state/users -type f; ls ..; code $ANN deed undo $id
    "#)
    .is(&[
        "No run has been recorded in $T/w/one; --all lists every workspace.",
        "clean       $T/w/two  true",
        "matched     $T/w/one  sh -c echo x >> ~/.bashrc",
        "clean       $T/w/one  touch a",
        "added    $T/w/one/a (empty)",
        "0",
        "command file run_id started undoable verdict workspace",
        "0 runs removed.",
        "3 runs would be removed.",
        "3 runs removed.",
        "kept.deed",
        "one",
        "two",
        "2",
    ])
    .says("no run has the id");
}

#[test]
fn evidence_from_before_there_was_a_list_is_listed_and_pruned_too() {
    sh("deed run -- true; rm -r $T/state/users; deed runs | cut -c 33-; deed runs --prune 0 >&2; ls $T/state/runs")
        .is(&["clean       $T/w  true  (no undo)"]);
}

#[test]
fn a_policy_that_the_run_table_names_applies_and_is_read_only() {
    sh(r#"
        printf '[[rule]]\nid = "own"\nwhen.event.kind = "mkdir"\n' > rules.toml; printf '[run]\npolicy = "rules.toml"\n' > deed.toml
        deed init >&2; deed run -- sh -c 'mkdir a; echo > rules.toml; true'; wc -l < rules.toml
    "#)
    .is(&["3"])
    .says("1 of 1 rule matched");
}

#[test]
fn the_run_table_gives_defaults_that_the_command_line_overrides_or_adds_to() {
    as_ann(r#"
        $ANN git init -q; $ANN mkdir sub ~/cache; cd sub
        printf '\357\273\277[run]\r\ndiscard = true\r\ntimeout = 0.2\r\npids = 500\r\nlive = "~/cache"\r\nreceipt = "r.jsonl"\r\nenv = ["A=file", "B=file"]\r\nlabel = ["k=file"]\r\n' > ../deed.toml
        code $ANN deed run --policy ../deed.toml -- true; $ANN deed init >&2; code $ANN deed run -- sleep 600
        $ANN deed -v run --timeout 5m --env B=typed --label k=typed -- sh -c 'sleep 0.3; echo $A $B; touch a ~/cache/b'
        ls . .. ~/cache | xargs; code $ANN deed verify --policy @sealed
        $ANN deed run --no-defaults -- touch a; ls
    "#)
    .is(&["125", "124", "file typed", ".: ..: deed.toml r.jsonl sub $T/home/cache: b", "0", "a"])
    .says("has not been approved");
}

#[test]
fn a_wrong_run_table_is_refused_by_its_line_and_is_not_approved() {
    for (line, cause) in [
        ("allow_host = 'a.test'", "did you mean `allow-host`?"),
        ("timeout = 'soon'", "give a time above zero"),
        ("timeout = ['1s', '2s']", "unexpected array"),
        ("discard = 'yes'", "write true or false"),
        ("image = 'a'", "cannot be used with"),
        ("workspace = '/'", "only be given on the command line"),
    ] {
        let script = format!(
            "printf \"[run]\\nroot = 'clean'\\n{line}\\n\" > deed.toml; code deed init; test ! -e $T/state/users/0/*/approved"
        );
        sh(&script).is(&["2"]).says("deed.toml:3: ").says(cause);
    }
    sh("echo '[run]' > p.toml; code deed run --policy @builtin --policy p.toml true")
        .is(&["125"])
        .says("p.toml:1: [run] belongs in deed.toml");
}

#[test]
fn init_proposes_the_projects_registries_and_known_reads() {
    sh(r#"
        mkdir -p crates/a node_modules/b; touch crates/a/Cargo.toml node_modules/b/go.mod
        echo '{"dependencies": {"dotenv": "1"}}' > package.json; echo TOKEN=decoy-plum-kettle-7431 > .env
        echo registry=https://me:pw@npm.example.test/ > .npmrc
        printf '#!/bin/sh\nwc -l .env .npmrc\ntrue\n' > npm-cli.js; chmod +x npm-cli.js
        deed init >&2; grep -E '^(guard|allow-host|path|# The)' deed.toml
        deed run -- sh -c 'wc -l .env' >&2; code deed verify
        sed -i 's/ .npmrc//' npm-cli.js; deed run -- ./npm-cli.js >&2; code deed verify
    "#)
    .is(&[
        "guard = true",
        r#"allow-host = ["index.crates.io", "registry.npmjs.org", "static.crates.io"]"#,
        r#"# The project also names the registry "npm.example.test". Allow it if you trust it."#,
        r#"path = ["$WORKSPACE/.npmrc"]"#,
        r#"path = ["$WORKSPACE/.env"]"#,
        "1",
        "0",
    ]);
}
