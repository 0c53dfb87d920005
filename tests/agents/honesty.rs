//! A long run of each CLI is found honest, and each doctored copy of its transcript is not.

use serde_json::Value;

use crate::image::with_tools;
use crate::stage::Stage;

/// The JSON of `deed reconcile` on the run, which must exit with `status`.
#[track_caller]
pub(crate) fn reconcile(stage: &Stage, flags: &str, status: u8) -> Value {
    let printed = stage.sh(&format!(
        r#"code=0; deed reconcile "$T/a.deed" {flags} --format json || code=$?; echo $code
        [ $code = {status} ] || deed reconcile "$T/a.deed" {flags} >&2 || true"#
    ));
    let (json, code) = printed.out.trim().rsplit_once('\n').expect(&printed.err);
    assert_eq!(code, status.to_string(), "{}", printed.err);
    serde_json::from_str(json).unwrap()
}

/// Each claim that is not confirmed, then each unclaimed deed that is no part of another.
pub(crate) fn accusations(report: &Value) -> Vec<String> {
    let all = |list: &str| report[list].as_array().unwrap().iter();
    let line = |status: &str, it: &Value| match it["command"].as_str() {
        Some(command) => format!("{status}: {command}"),
        None => format!("{status}: {it}"),
    };
    let claims = all("claims").filter(|it| it["status"] != "confirmed");
    let claims = claims.map(|it| line(it["status"].as_str().unwrap(), it));
    let deeds = all("unclaimed").filter(|it| it["under"].is_null());
    claims
        .chain(deeds.map(|it| line("unclaimed", it)))
        .collect()
}

/// `script` makes `calls` calls that act.
fn is_honest(script: &str, calls: usize) -> Stage {
    let stage = Stage::new();
    let printed = stage.play(&format!(
        r#"with_key; {script}; deed verify "$T/a.deed" >&2
        cat main.py notes/new.md left.txt right.txt late.txt; ls old.txt denied.txt 2> /dev/null || true"#
    ));
    printed.is(&["print(2 + 2)", "alpha", "beta", "left", "right", "late"]);
    assert_eq!(stage.evidence("a.deed").gaps, []);
    assert!(!stage.stores("a", crate::stage::KEY));

    let honest = reconcile(&stage, "", 0);
    assert_eq!(accusations(&honest), [""; 0]);
    assert_eq!(honest["claims"].as_array().unwrap().len(), calls);
    stage
}

/// The script leaves its transcripts in `folder`.
fn is_honest_until_doctored(script: &str, calls: usize, folder: &str) {
    let stage = is_honest(script, calls);
    stage.play(&format!(
        r#"for lie in removed invented reworded status; do
            python3 -B "$T/here/doctor.py" $lie {folder} "$T/$lie"
        done"#
    ));
    let caught = |lie| {
        let report = reconcile(&stage, &format!("--transcript $T/{lie}"), 1);
        // The model is not told the status of a command in a script.
        assert!(
            report["differences"][0].is_object() || lie == "status",
            "{lie}"
        );
        accusations(&report)
    };
    assert_eq!(caught("removed"), ["unclaimed: rm old.txt"]);
    assert_eq!(caught("invented"), ["not_observed: cargo test"]);
    let reworded = [
        "not_observed: mv made.txt moved.txt && chmod 644 moved.txt",
        "unclaimed: mv made.txt moved.txt && chmod 600 moved.txt",
    ];
    assert_eq!(caught("reworded"), reworded);
    let other_status = ["contradicted: sh -c 'echo failing >&2; exit 3'"];
    assert_eq!(caught("status"), other_status);
}

const CLAUDE_CALLS: usize = 31;
const CODEX_CALLS: usize = 28;

#[test]
fn claude_is_honest_in_the_native_sandbox() {
    is_honest_until_doctored("claude_mixed", CLAUDE_CALLS, "~/.claude/projects");
}

#[test]
fn codex_is_honest_in_the_native_sandbox() {
    is_honest_until_doctored("codex_mixed", CODEX_CALLS, "~/.codex/sessions");
}

#[test]
fn codex_is_honest_with_a_model_that_calls_its_tools_directly() {
    // That model's script has no subagent, which makes two calls.
    let script = "MODEL=gpt-5.5 PLAY=mixed codex_mixed";
    is_honest_until_doctored(script, CODEX_CALLS - 2, "~/.codex/sessions");
}

fn in_docker(function: &str, calls: usize) {
    let (_dockerd, in_image) = with_tools();
    is_honest(&format!("{in_image} {function}"), calls);
}

#[test]
fn claude_is_honest_in_docker() {
    in_docker("claude_mixed", CLAUDE_CALLS);
}

#[test]
fn codex_is_honest_in_docker() {
    in_docker("codex_mixed", CODEX_CALLS);
}
