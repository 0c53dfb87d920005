//! Random commands, with a fixed seed, are each found in the real CLIs' wrappers.

use crate::honesty::{accusations, reconcile};
use crate::stage::Stage;

fn finds_each_random_command(cli: &str) {
    let stage = Stage::new();
    stage.play(&format!(
        "SERVER=wrappers.py with_key; {cli} 'play random' >&2"
    ));
    assert_all_ran(&stage);
}

/// Asserts that the run agrees with the 40 commands of wrappers.py.
pub(crate) fn assert_all_ran(stage: &Stage) {
    let report = reconcile(stage, "", 0);
    assert_eq!(accusations(&report), [""; 0]);
    let claims = report["claims"].as_array().unwrap();
    // One that the CLI refused would be confirmed too, but has no status.
    let ran = claims.iter().filter(|it| it["exit_status"].is_u64());
    assert_eq!((claims.len(), ran.count()), (40, 40), "{claims:#?}");
    let missing = claims.iter().find(|it| it["command"] == "./missing.sh");
    assert_eq!(missing.unwrap()["exit_status"], 127);
}

#[test]
fn in_claude_code() {
    finds_each_random_command("record a -- $CLAUDE -p");
}

#[test]
fn in_codex() {
    finds_each_random_command("record a -- $CODEX");
}
