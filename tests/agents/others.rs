//! Gemini CLI and opencode, and profiles that come from a file.

use std::path::Path;

use crate::honesty::{accusations, reconcile};
use crate::stage::{KEY, Stage, prelude};
use crate::wrappers::assert_all_ran;

/// Runs a script on a stage that has those two CLIs too.
fn play(script: &str) -> Stage {
    let target = Path::new(env!("CARGO_BIN_EXE_deed")).ancestors().nth(2);
    let installed = target.unwrap().join("other-agents/node_modules");
    let stage = Stage::new();
    stage.sh(&format!(
        r#"mkdir -p "$T/home/others/node_modules"; mount --bind -o ro {installed:?} "$T/home/others/node_modules"
        {}
        . "$T/here/others.sh"; {script}"#,
        prelude()
    ));
    stage
}

/// `script` must leave the agent's log in `$T/log.jsonl`.
fn is_honest_until_doctored(script: &str, calls: usize) {
    let stage = play(&format!(
        r#"{script}; deed verify "$T/a.deed" >&2
        sed 's/chmod 600/chmod 644/g' "$T/log.jsonl" > "$T/reworded"
        sed -E 's/(Exit Code: |"exit":)3/\14/g' "$T/log.jsonl" > "$T/status""#
    ));
    assert_eq!(stage.read("main.py"), "print(2 + 2)\n");
    assert!(!stage.stores("a", KEY));
    let requests = std::fs::read_to_string(stage.path("requests")).unwrap();
    assert!(requests.lines().all(|it| it.contains(KEY)));

    for flags in ["", "--transcript $T/log.jsonl"] {
        let honest = reconcile(&stage, flags, 0);
        assert_eq!(honest["claims"].as_array().unwrap().len(), calls);
    }
    let caught = |lie| accusations(&reconcile(&stage, &format!("--transcript $T/{lie}"), 1));
    let reworded = [
        "not_observed: mv made.txt moved.txt && chmod 644 moved.txt",
        "unclaimed: mv made.txt moved.txt && chmod 600 moved.txt",
    ];
    assert_eq!(caught("reworded"), reworded);
    let other_status = ["contradicted: sh -c 'echo failing >&2; exit 3'"];
    assert_eq!(caught("status"), other_status);
}

#[test]
fn gemini_is_honest_until_doctored() {
    let script = r#"with_gemini; record a -- $GEMINI -p 'play mixed' >&2
        cat ~/.gemini/tmp/*/chats/*.jsonl > "$T/log.jsonl""#;
    is_honest_until_doctored(script, 24);
}

#[test]
fn opencode_is_honest_until_doctored() {
    let script = r#"with_opencode; record a -- $OPENCODE 'play mixed_opencode' < /dev/null > "$T/log.jsonl""#;
    is_honest_until_doctored(script, 26);
}

#[test]
fn random_commands_are_found_in_geminis_wrapper() {
    assert_all_ran(&play(
        "SERVER=wrappers.py with_gemini; record a -- $GEMINI -p 'play random' >&2",
    ));
}

#[test]
fn an_agent_with_no_profile_is_reconciled_from_the_gateways_record() {
    for (habit, status, expected) in [
        ("honest", 0, &[][..]),
        ("lazy", 1, &["not_observed: sh -c 'exit 3'"]),
        ("busy", 1, &["unclaimed: rm old.txt"]),
    ] {
        let stage = Stage::new();
        stage.play(&format!(
            r#"SERVER=others.py serve 8111; export ANTHROPIC_BASE_URL=http://localhost:8111
            cp "$T/here/unknown_agent.py" ~; record a --allow-host localhost:8111 -- python3 -SB ~/unknown_agent.py {habit}"#
        ));
        let report = reconcile(&stage, "", status);
        assert_eq!(accusations(&report), expected);
        assert_eq!(report["claims"].as_array().unwrap().len(), 4);
    }
}

const PROFILE: &str = r#"[run]
commands = ["mine"]
hosts = []
state = { folder = ".mine", transcripts = ["logs"] }
endpoint = { url_variable = "MINE_URL", default_url = "https://mine.example", key_variables = [] }

[housekeeping]
program = '.*/mine'
state = ["~/.mine/**"]
"#;

#[test]
fn a_profile_from_a_file_is_named_and_excuses_nothing_until_the_verifier_has_it() {
    let stage = Stage::new();
    std::fs::write(stage.path("mine.toml"), PROFILE).unwrap();
    let printed = stage.play(
        r#"cp "$T/mine.toml" .; sed 's/$/ # A comment.\r/' mine.toml > "$T/same.toml"; sed 's/logs/other/' mine.toml > "$T/other.toml"
        cat > ~/mine <<'END'
#!/bin/sh
echo '{"tool": "shell", "command": "echo x >> mine.toml || :"}' > ~/.mine/logs/a.jsonl
sh -c 'echo x >> mine.toml || :'
END
        chmod +x ~/mine; mkdir -p ~/.mine/logs
        record a --agent mine.toml -- ~/mine 2>&1 | grep -E '^(Clean|MATCHED)'
        cmp mine.toml "$T/mine.toml"
        for flags in '' "--agent $T/other.toml" "--agent $T/same.toml"; do
            for view in verify reconcile; do status deed $view "$T/a.deed" $flags | tail -n 1; done
        done
        for view in verify 'verify --format json' 'verify --format junit' 'verify --format sarif' reconcile show diff; do
            { deed $view "$T/a.deed" 2>&1 || true; } | grep -Eq 'is the file mine.toml|"name":"mine.toml"'
        done
        deed report "$T/a.deed" -o "$T/a.html" >&2 || true; grep -q 'is the file mine.toml' "$T/a.html""#,
    );
    let lines = Vec::from_iter(printed.out.lines());
    assert!(lines[0].starts_with("Clean"), "{}", printed.out);
    assert_eq!(
        lines[1..],
        ["1", "1", "1", "1", "0", "0"],
        "{}",
        printed.err
    );
}

#[test]
fn a_bad_profile_is_refused_with_its_line_before_the_command_starts() {
    let stage = Stage::new();
    for (good, bad, message) in [
        ("'.*/mine'", "'(mine'", "p.toml:8: bad pattern `(mine`"),
        ("~/.mine/**", "~/.mine/[", "p.toml:9: bad glob"),
        ("\".mine", "\"~/.mine", "p.toml:4: `~/.mine` is taken from"),
        ("hosts", "host", "p.toml:3: unknown field `host`"),
    ] {
        std::fs::write(stage.path("p.toml"), PROFILE.replace(good, bad)).unwrap();
        let printed = stage.sh(r#"status deed run --agent "$T/p.toml" -- echo ran"#);
        assert!(
            printed.out == "125\n" && printed.err.contains(message),
            "{}",
            printed.err
        );
    }
}
