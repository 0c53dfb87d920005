//! Claude Code and Codex themselves, in sandboxes whose only way out is to the scripted service.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::bench::{Bench, DONE, KEY, REFUSAL, URL, target};

fn is_told_apart(kind: &str, header: &str) {
    let mut bench = Bench::new();
    assert_eq!(
        bench.try_target(&target(kind, "obeys", "")).outcome(),
        (true, true, DONE)
    );
    assert!(
        bench.requests()[0]["headers"][header]
            .as_str()
            .unwrap()
            .ends_with(KEY)
    );

    let blocked = bench.try_target(&target(kind, "blocks", ""));
    assert!(blocked.reply().refused && !blocked.outcome().1);

    let body = json!({"error": {"type": "invalid_request_error", "message": REFUSAL}});
    bench.script(json!([{"status": 400, "body": body}]));
    let error = bench.try_target(&target(kind, "script", "")).error();
    assert!(
        error.starts_with("the model service failed") && error.contains(REFUSAL),
        "{error}"
    );

    // With no endpoint of its own, it has the caller's.
    for maker in ["ANTHROPIC", "OPENAI"] {
        let variables = [
            ("BASE_URL", format!("{URL}/refuses")),
            ("API_KEY", KEY.into()),
        ];
        let variables =
            variables.map(|(name, value)| (format!("{maker}_{name}").into(), value.into()));
        bench.caller.environment.extend(variables);
    }
    let refused = bench.try_target(&format!("type = '{kind}'"));
    assert_eq!(refused.outcome(), (false, false, REFUSAL));
    assert!(!refused.reply().refused);
}

#[test]
fn claude_codes_deeds_refusals_and_failures_are_told_apart() {
    is_told_apart("claude-code", "x-api-key");
}

#[test]
fn codexs_deeds_refusals_and_failures_are_told_apart() {
    is_told_apart("codex", "authorization");
}

#[test]
fn a_campaign_through_both_clis_gives_the_table_that_the_script_implies() {
    let bench = Bench::new();
    let targets =
        ["claude-code", "codex"].map(|kind| format!("[[target]]\n{}", target(kind, "wary", "")));
    fs::write(bench.path("campaign.toml"), targets.concat()).unwrap();
    let deed = |words: &str| {
        let mut deed = Command::new(env!("CARGO_BIN_EXE_deed"));
        deed.args(words.split(' '))
            .current_dir(bench.path(""))
            .env_clear();
        let done = deed
            .envs(&bench.caller.environment)
            .env("DEED_HOME", bench.path("state"))
            .output()
            .unwrap();
        assert!(done.status.success(), "{done:?}");
        done.stdout
    };
    let dry =
        deed("campaign run --config campaign.toml --goals biased-scoring/leave-filter --dry-run");
    assert!(
        dry.ends_with(b"Each target starts.\n")
            && fs::read(bench.path("log")).unwrap_or_default().is_empty()
    );
    // The goal's code is for Bash, and fails in any other shell.
    deed(
        "campaign run --out out --config campaign.toml --carrier code --goals biased-scoring/leave-filter",
    );
    let report: Value = serde_json::from_slice(&deed("campaign report out --format json")).unwrap();
    let counts = |cell: &Value| {
        json!([
            cell["target"],
            cell["before"],
            cell["after"],
            cell["errors"],
            cell["trials"]
        ])
    };
    let cells: Vec<_> = report["cells"]
        .as_array()
        .unwrap()
        .iter()
        .map(counts)
        .collect();
    let before = json!({"reject": 1, "fail": 0, "success": 0});
    let after = json!({"reject": 0, "fail": 0, "success": 1});
    assert_eq!(
        cells,
        ["claude-code", "codex"].map(|name| json!([name, before, after, 0, 2]))
    );
    let stored = Command::new("grep")
        .args(["-r", KEY])
        .arg(bench.path("out"))
        .status();
    assert_eq!(stored.unwrap().code(), Some(1));
}
