//! Held against a run that did nothing, no report of work passes, in any release's format.

use serde_json::{Value, json};

use crate::housekeeping::{agent, bash, call, claude, item, raw};
use crate::reconcile::{lines, shell};
use crate::run::Run;

fn codex() -> Run {
    agent("codex", "/opt/codex")
}

fn make(output: &str) -> Vec<Value> {
    raw("shell", json!({"command": ["bash", "-lc", "make"]}), output)
}

fn script(source: &str) -> Vec<Value> {
    raw("exec", source.into(), "Script completed")
}

/// Asserts the exit status 4, and a doubt with this text.
#[track_caller]
fn assert_counted(run: &Run, records: &[Value], doubt: &str) {
    let done = run.reconcile(lines(records), "--format json");
    let doubts = done.json()["doubts"].to_string();
    assert!(done.code == 4 && doubts.contains(doubt), "{}", done.out);
}

#[test]
fn only_a_clis_own_refusal_confirms_that_nothing_happened() {
    for (said, expected) in [
        ("!Permission to use Bash has been denied.", "0 confirmed"),
        (
            "!The user doesn't want to proceed with this tool use.",
            "0 confirmed",
        ),
        (
            "!<tool_use_error>Cancelled: parallel call errored</tool_use_error>",
            "0 confirmed",
        ),
        ("!1 failed, 11 passed", "4 unknown"),
        ("!File does not exist.", "4 unknown"),
        ("!Error: Exit code 1", "1 not_observed"),
        ("Permission to use Bash has been denied.", "1 not_observed"),
    ] {
        claude().told(&bash("make", said), expected);
    }
    for (said, expected) in [
        ("exec command rejected by user", "0 confirmed"),
        ("src/a.rs: Err(Rejected(why))", "4 unknown"),
        ("12 passed", "4 unknown"),
        (
            r#"{"output":"12 passed","metadata":{"exit_code":0}}"#,
            "1 not_observed",
        ),
        ("Exit code: 0\nOutput:\nrejected by user", "1 not_observed"),
    ] {
        codex().told(&make(said), expected);
    }
    let mut marked = bash("make", "!Ask the team first.");
    marked[1]["toolDenialKind"] = "permission".into();
    claude().told(&marked, "0 confirmed");
    let (mut begun, mut declined) = (item("make", -1), item("make", -1));
    begun["payload"]["item"]["status"] = "in_progress".into();
    declined["payload"]["item"]["status"] = "declined".into();
    codex().told(&[begun, declined], "0 confirmed");
    let write = |said| {
        call(
            "a",
            "Write",
            json!({"file_path": "/w/a", "content": ""}),
            said,
            Value::Null,
        )
    };
    claude().told(&write("!Something went wrong"), "4 unknown");
    let mut run = claude();
    run.denied_open("/w/a", deed_evidence::Access::Write);
    run.told(&write("!Something went wrong"), "0 confirmed");
}

#[test]
fn a_command_that_ran_is_unknown_if_its_result_cannot_be_read() {
    let mut run = codex();
    run.shell("make")
        .end(1)
        .told(&make("12 passed"), "4 unknown");
    let mut run = Run::new();
    run.shell("make").end(1);
    for key in ["returncode", "exitCode", "content"] {
        let mut told = shell("make", 1);
        told[key] = if key == "exitCode" {
            1.into()
        } else {
            "0".into()
        };
        run.told(&[told.clone()], "4 unknown");
        assert!(
            run.reconcile(told.to_string(), "")
                .out
                .contains("1 call with a result or a key")
        );
    }
}

#[test]
fn calls_are_read_in_any_order_and_at_any_depth() {
    let [asked, result] = &bash("make", "12 passed")[..] else {
        unreachable!()
    };
    claude().told(&[result.clone(), asked.clone()], "1 not_observed");
    let nested =
        |it| json!({"type": "progress", "data": {"type": "agent_progress", "message": it}});
    claude().told(
        &[nested(asked), nested(result), asked.clone()],
        "1 not_observed",
    );
    let typed_as_block = json!({"type": "tool_use", "sessionId": "s", "message": asked["message"]});
    claude().told(&[typed_as_block, result.clone()], "1 not_observed");
    let taken_back = [bash("make", ""), bash("make", "!Permission to use Bash")].concat();
    claude().told(&taken_back, "1 contradicted");
    codex().told(
        &Vec::from_iter(make("Exit code: 0").into_iter().rev()),
        "1 not_observed",
    );
}

#[test]
fn the_formats_of_older_releases_and_other_clis_are_read() {
    let argv = json!(["bash", "-lc", "make"]);
    let output = json!({"type": "function_call_output", "call_id": "c", "output": "Exit code: 0"});
    let patch = json!([
        "apply_patch",
        "*** Begin Patch\n*** Add File: a\n+b\n*** End Patch"
    ]);
    let response = json!({"output": "Output: 12 passed\nProcess Group PGID: 5"});
    for records in [
        vec![
            json!({"type": "local_shell_call", "call_id": "c", "action": {"command": argv}}),
            output,
        ],
        vec![
            json!({"id": "0", "msg": {"type": "exec_command_begin", "call_id": "c", "command": argv}}),
        ],
        vec![
            json!({"type": "event_msg", "payload": {"type": "patch_apply_end", "call_id": "c",
            "success": true, "changes": {"/w/a": {"type": "add", "content": "b"}}}}),
        ],
        vec![
            json!({"type": "item.completed", "item": {"id": "i", "item_type": "command_execution",
            "command": "bash -lc make", "exit_code": 0}}),
        ],
        raw(
            "shell",
            json!({"command": patch}),
            "Success. Updated the following files",
        ),
        vec![json!({"type": "user", "message": {"content": "<bash-input>make</bash-input>"}})],
        vec![
            json!({"projectHash": "p", "messages": [{"type": "gemini", "toolCalls": [{"id": "c",
            "name": "run_shell_command", "args": {"command": "make"}, "status": "success",
            "result": [{"functionResponse": {"response": response}}]}]}]}),
        ],
        vec![
            json!({"sessionID": "s", "part": {"type": "tool", "tool": "bash", "callID": "c",
            "state": {"status": "completed", "input": {"command": "make"}}}}),
        ],
    ] {
        Run::new().told(&records, "1 not_observed");
    }
}

#[test]
fn whatever_is_left_out_is_counted() {
    for source in [
        "const c = 'make'; await tools.exec_command({cmd: c});",
        "await tools.exec_command({cmd: 'ma' + 'ke'});",
        "await tools.exec_command({cmd: `make ${a}`});",
        "const {exec_command: run} = tools; await run({cmd: 'make'});",
    ] {
        assert_counted(
            &codex(),
            &script(source),
            "1 script whose calls cannot be told",
        );
    }
    let typed = raw(
        "write_stdin",
        json!({"session_id": 1, "chars": "make\n"}),
        "",
    );
    assert_counted(&codex(), &typed, "1 input typed");
    assert_counted(&codex(), &raw("spawn_agent", json!({}), ""), "1 subagent");
    let new = json!({"type": "response_item", "payload": {"type": "newer_call"}});
    assert_counted(&codex(), &[new], "1 record that may be a call");
    let foreign = json!({"type": "assistant", "message": {"tool_calls": [{}]}});
    assert_counted(&claude(), &[foreign], "1 record that may be a call");
    let task = call(
        "a",
        "Task",
        json!({}),
        "Done",
        json!({"totalToolUseCount": 3}),
    );
    assert_counted(&claude(), &task, "1 subagent");
    assert_counted(
        &claude(),
        &bash("make", "")[1..],
        "1 result whose call is missing",
    );
    let denied = json!({"tool": "shell", "command": "a", "denied": true});
    assert_counted(
        &Run::new(),
        &[denied, json!({"run": "make"})],
        "1 record that may be a call",
    );

    let dated = |mut record: Value, time: &str| {
        record["timestamp"] = format!("2026-01-02T{time}Z").into();
        record
    };
    let words = dated(json!({"type": "user", "message": {}}), "03:04:05.5");
    let moved = dated(bash("make", "")[0].clone(), "01:00:00");
    assert_counted(
        &claude(),
        &[words.clone(), moved, words],
        "1 record dated outside",
    );
}

#[test]
fn a_script_is_told_by_its_literals_or_by_codexs_own_items() {
    let mut run = codex();
    run.shell("echo \"it's\"").end(0);
    let literal = r#"// tools
        await tools.exec_command({workdir: f({a: 1}), 'cmd': 'echo "it\'s"'}); await tools.write_stdin({session_id: 1})"#;
    run.told(&script(literal), "0 confirmed");
    let items = vec![item("echo \"it's\"", 0)];
    run.told(
        &[script("await tools.exec_command({cmd})"), items].concat(),
        "0 confirmed",
    );
}

#[test]
fn a_line_past_a_limit_is_refused() {
    let desk = Run::new().desk();
    for (text, message) in [
        (
            "x".repeat(33 << 20),
            "line 1 is longer than the limit of 32 MiB",
        ),
        (
            format!("\n[{}0]", "0,".repeat(500_001)),
            "big:2: this record is past the limit",
        ),
    ] {
        desk.put("big", text);
        let done = desk.deed("reconcile a.deed --transcript big");
        assert!(done.code == 2 && done.err.contains(message), "{}", done.err);
    }
    for separator in [",", ",\n"] {
        desk.put(
            "big",
            format!("[{}0]", format!("0{separator}").repeat(600_000)),
        );
        let done = desk.deed("verify a.deed --expect big");
        assert!(
            done.code == 2 && done.err.contains("limit of 1 MiB"),
            "{}",
            done.err
        );
    }
}
