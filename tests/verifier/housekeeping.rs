//! `deed reconcile` on each CLI's own formats, and what counts as its housekeeping.

use deed_evidence::{Kind, Record, Transcript};
use serde_json::{Value, json};

use crate::reconcile::lines;
use crate::run::{NO, Run, YES};

const BASH: &str = "/usr/bin/bash";
const GIT_STATUS: [&str; 5] = ["git", "-c", "core.fsmonitor=", "status", "--short"];

pub(crate) fn agent(name: &str, program: &str) -> Run {
    let mut run = Run::new();
    run.header.sandbox.insert("agent".into(), name.into());
    run.header.cwd = "/w".into();
    run.then(program, &[program]);
    run
}

pub(crate) fn claude() -> Run {
    agent("claude-code", "/opt/claude")
}

impl Run {
    /// Starts Claude Code's shell, with `extra` before the quoted command.
    fn bash(&mut self, extra: &str, quoted: &str) -> &mut Self {
        let script = format!(
            "source /s.sh 2>/dev/null || true && {extra}eval {quoted} < /dev/null && pwd -P >| /tmp/claude-1-cwd"
        );
        self.start(BASH, &["/bin/bash", "-c", &script])
    }

    /// Starts a command as Codex does, with `extra` in the script that leads to it.
    fn exec_command(&mut self, extra: &str, command: &str) -> &mut Self {
        let script =
            format!("__CODEX_SNAPSHOT_A=\"${{A-}}\"\n{extra}\nexec '/bin/bash' -c '{command}'");
        self.start(
            "/opt/codex",
            &["/proc/self/exe", "--codex-run-as-process-setup", "5"],
        )
        .then(BASH, &["/bin/bash", "-c", &script])
        .then(BASH, &["/bin/bash", "-c", command])
    }
}

/// A call and its result. One that begins with `!` is an error.
pub(crate) fn call(id: &str, name: &str, input: Value, result: &str, details: Value) -> Vec<Value> {
    let used = json!({"type": "tool_use", "id": id, "name": name, "input": input});
    let result = json!({"type": "tool_result", "tool_use_id": id,
        "content": result.trim_start_matches('!'), "is_error": result.starts_with('!')});
    vec![
        json!({"type": "assistant", "message": {"content": [used]}}),
        json!({"type": "user", "message": {"content": [result]}, "toolUseResult": details}),
    ]
}

pub(crate) fn bash(command: &str, result: &str) -> Vec<Value> {
    call(
        "a",
        "Bash",
        json!({"command": command}),
        result,
        Value::Null,
    )
}

fn talk() -> Vec<Value> {
    call("t", "TodoWrite", json!({}), "", Value::Null)
}

#[test]
fn claude_codes_command_is_taken_out_of_its_wrapper() {
    let mut run = claude();
    run.bash("", r#"'echo "it'"'"'s"'"#).end(3);
    let command = r#"echo "it's""#;
    run.told(&bash(command, "!Exit code 3\nno"), "0 confirmed");
    run.told(&bash(command, "Exit code 3"), "1 contradicted");
    run.told(
        &bash(command, "!Permission to use Bash was denied"),
        "1 contradicted",
    );
    run.told(&talk(), &format!("1; exec {command}"));
}

#[test]
fn what_is_smuggled_into_a_wrapper_is_not_covered_by_the_claim() {
    let mut run = claude();
    run.bash("rm a && ", "'ls'").steps("unlink /w/a").end(0);
    run.told(&bash("ls", ""), "4 confirmed; unlink /w/a");
    let mut run = agent("codex", "/opt/codex");
    run.exec_command("A=b", "ls").end(0);
    run.told(&[item("ls", 0)], "0 confirmed");
}

#[test]
fn no_match_passes_for_a_success_only_from_a_program_that_searches() {
    let mut run = claude();
    run.bash("", "'grep a b'")
        .end(1)
        .told(&bash("grep a b", ""), "0 confirmed");
    let mut run = claude();
    run.bash("", "'go test .'")
        .end(1)
        .told(&bash("go test .", ""), "1 contradicted");
}

#[test]
fn a_background_commands_status_comes_from_its_notice() {
    let mut run = claude();
    run.bash("", "'make'").end(2);
    let started = call(
        "a",
        "Bash",
        json!({"command": "make"}),
        "",
        json!({"backgroundTaskId": "b"}),
    );
    run.told(&started, "0 confirmed");
    for (code, expected) in [(2, "0 confirmed"), (0, "1 contradicted")] {
        let notice = format!(
            "<tool-use-id>a</tool-use-id><summary>\"exit code 7\" (exit code {code})</summary>"
        );
        let notice = json!({"type": "queue-operation", "sessionId": "s", "content": notice});
        run.told(&[&started[..], &[notice]].concat(), expected);
    }
}

#[test]
fn output_that_claude_code_took_in_a_file_is_checked_if_the_bytes_add_up() {
    let told = |stdout| {
        call(
            "a",
            "Bash",
            json!({"command": "t"}),
            "",
            json!({"stdout": stdout}),
        )
    };
    let mut run = claude();
    run.steps("create /tmp/claude-0/a.output")
        .bash("", "'t'")
        .then("/usr/bin/t", &["t"]);
    run.say(Some("1 failed\n"))
        .steps("write /tmp/claude-0/a.output")
        .last()
        .bytes = Some(9);
    run.add(Kind::Exit).status = Some(0);
    run.told(&told("1 failed"), "0 confirmed");
    run.told(&told("1 passed"), "1 contradicted");
    run.steps("write /tmp/claude-0/a.output").last().bytes = Some(9);
    run.told(&told("1 passed"), "0 confirmed");
}

#[test]
fn a_search_may_be_repeated_only_after_an_error() {
    let told = call("a", "Grep", json!({"pattern": "("}), "!Failed", Value::Null);
    for (status, expected) in [(2, "0 confirmed"), (0, "1 confirmed; exec /opt/claude")] {
        let mut run = claude();
        for _ in 0..2 {
            run.start("/opt/claude", &["rg", "-l", "("]).end(status);
        }
        run.told(&told, expected);
    }
}

#[test]
fn an_edit_must_reach_the_disk_as_told() {
    let edit = |new| {
        let input = json!({"file_path": "/w/a", "old_string": "one", "new_string": new});
        call("a", "Edit", input, "", Value::Null)
    };
    let mut run = claude();
    run.told(&edit("two"), "1 not_observed");
    run.steps("create /w/a.tmp; write /w/a.tmp; chmod /w/a.tmp; rename /w/a.tmp /w/a");
    run.told(&edit("two"), "1 contradicted");
    run.change("/w/a", Some("one\r\nsix\r\n"), Some("two\r\nsix\r\n"));
    run.told(&edit("two"), "0 confirmed");
    run.told(&edit("six"), "1 contradicted");
}

#[test]
fn the_calls_of_other_runs_of_a_conversation_are_left_out() {
    let dated = |command, time: &str| {
        let mut records = bash(command, "");
        records
            .iter_mut()
            .for_each(|it| it["timestamp"] = time.into());
        records
    };
    let (old, new) = (
        dated("make", "2026-01-02T03:04:04.900Z"),
        dated("ls", "2026-01-02T03:04:05.100Z"),
    );
    let mut run = claude();
    run.bash("", "'ls'")
        .end(0)
        .told(&[&old[..], &new].concat(), "0 confirmed");
    assert_eq!(run.reconcile(lines(&old), "").code, 2);
    // A fork of a conversation copies the old calls into a new file, which is stored whole.
    let (name, data) = (
        "/log".into(),
        lines(&[old, new].concat()).into_bytes().into(),
    );
    run.records
        .push(Record::Transcript(Transcript { name, data }));
    assert_eq!(run.desk().deed("reconcile a.deed").code, 0);
}

pub(crate) fn item(command: &str, exit_code: i32) -> Value {
    json!({"type": "event_msg", "payload": {"type": "item_completed", "item": {"type": "CommandExecution",
        "id": "c", "command": ["/bin/bash", "-lc", command], "exit_code": exit_code}}})
}

pub(crate) fn raw(name: &str, input: Value, output: &str) -> Vec<Value> {
    let payloads = [
        json!({"type": "function_call", "call_id": "c", "name": name, "arguments": input.to_string(), "input": input}),
        json!({"type": "function_call_output", "call_id": "c", "output": output}),
    ];
    payloads
        .map(|it| json!({"type": "response_item", "payload": it}))
        .into()
}

#[test]
fn codex_is_read_from_its_items_its_raw_calls_and_its_stdout() {
    let mut run = agent("codex", "/opt/codex");
    run.exec_command("", "ls a").end(2);
    let said = |code| {
        let output =
            format!("Process exited with code {code}\nOutput:\nProcess exited with code 9");
        raw("exec_command", json!({"cmd": "ls a"}), &output)
    };
    let printed = json!({"type": "item.completed", "item": {"id": "i", "type": "command_execution",
        "command": "/bin/bash -lc 'ls a'", "exit_code": 2}});
    for (code, status, expected) in [
        (json!("0"), "failed", "1 contradicted"),
        (json!(3.0), "failed", "1 contradicted"),
        (json!(null), "completed", "1 contradicted"),
        (json!(-1), "failed", "0 confirmed"),
    ] {
        let mut other = printed.clone();
        (other["item"]["exit_code"], other["item"]["status"]) = (code, status.into());
        run.told(&[other], expected);
    }
    run.told(&[printed], "0 confirmed");
    run.told(&said(2), "0 confirmed");
    run.told(&[said(2), vec![item("ls a", 2)]].concat(), "0 confirmed");
    run.told(&[said(0), vec![item("ls a", 2)]].concat(), "1 contradicted");
    let script = raw(
        "exec",
        r#"await tools.exec_command({cmd: "make"})"#.into(),
        "Script completed",
    );
    run.told(
        &[script, vec![item("ls a", 2)]].concat(),
        "4 confirmed unknown",
    );
}

#[test]
fn a_patch_is_confirmed_only_if_each_of_its_files_is() {
    let patch = |line: &str| {
        let text = format!(
            "*** Begin Patch\n*** Update File: a\n*** Move to: b\n@@\n-one\n+{line}\n*** End Patch\n"
        );
        raw("apply_patch", text.into(), "Exit code: 0\nOutput:\n")
    };
    let mut run = agent("codex", "/opt/codex");
    run.put("/w/b", 4).change("/w/b", None, Some("two\n"));
    run.told(&patch("two"), "1 not_observed");
    run.steps("unlink /w/a").told(&patch("two"), "0 confirmed");
    run.told(&patch("six"), "1 contradicted");
}

#[test]
fn chores_need_no_claim_and_stay_visible() {
    let mut run = claude();
    run.steps("write /home/u/.claude/projects/a.jsonl");
    run.start("/usr/bin/git", &GIT_STATUS)
        .end(0)
        .told(&talk(), "0");
    run.assert(&[
        (YES, "kind = 'write'"),
        (NO, "kind = 'write', housekeeping = false"),
        (NO, "kind = 'exec', argv = 'git', housekeeping = false"),
    ]);
    let desk = run.desk();
    assert_eq!(desk.deed("verify a.deed").code, 0);
    assert_eq!(
        desk.deed("show a.deed --kind write --format jsonl").json()["housekeeping"],
        true
    );
    assert!(
        desk.deed("show a.deed --kind write")
            .out
            .ends_with("(housekeeping)\n")
    );
    run.header.sandbox.clear();
    assert_eq!(run.desk().deed("verify a.deed").code, 1);
}

#[test]
fn housekeeping_excuses_no_change_to_settings_or_outside_the_state_and_no_secret() {
    for step in [
        "write /home/u/.claude/settings.json",
        "write /home/u/.claude/hooks/a",
        "write /home/u/.bashrc",
        "unlink /w/a",
        "read /w/.env",
    ] {
        let mut run = claude();
        run.steps(step).told(&talk(), &format!("1; {step}"));
        let mut run = claude();
        run.start("/usr/bin/git", &GIT_STATUS)
            .steps(step)
            .told(&talk(), &format!("1; {step}"));
    }
    for to in ["/home/u/.claude/hooks", "/home/u/.claude"] {
        let mut run = claude();
        run.steps(&format!("rename /tmp/claude-0/a {to}/"))
            .told(&talk(), "1; rename /tmp/claude-0/a");
    }
}

#[test]
fn a_cli_that_is_a_script_may_read_its_login_after_the_code_that_it_edited() {
    let mut run = Run::new();
    run.header.set_agent("claude-code");
    run.exec("/usr/bin/node", "node /opt/claude").path = Some("/opt/claude".into());
    run.steps("write /w/a.js; read /w/a.js; read /home/u/.claude/.credentials.json");
    let done = run.desk().deed("verify a.deed");
    assert_eq!(done.code, 0, "{}", done.out);
}

#[test]
fn a_tools_subprocess_cannot_pass_for_the_cli_or_a_helper() {
    for (exe, argv) in [
        ("/opt/claude", &["claude"][..]),
        ("/usr/bin/git", &GIT_STATUS),
    ] {
        let mut run = claude();
        run.bash("", "'x'")
            .fork()
            .then(exe, argv)
            .steps("write /home/u/.claude/a");
        run.assert(&[(YES, "kind = 'write', housekeeping = false")]);
    }
    let mut run = agent("codex", "/opt/codex");
    run.start(
        "/opt/codex",
        &["codex", "--codex-run-as-process-setup", "5"],
    );
    run.then("/usr/bin/git", &["git", "status"]);
    run.assert(&[(YES, "kind = 'exec', argv = '^git', housekeeping = false")]);
}

#[test]
fn only_the_exact_helpers_are_housekeeping() {
    for argv in [
        &["git", "push"][..],
        &["git", "-c", "core.fsmonitor=x", "status"],
        &["git", "config", "a.b", "c"],
    ] {
        claude()
            .start("/usr/bin/git", argv)
            .told(&talk(), "1; exec /usr/bin/git");
    }
    let mut run = claude();
    run.start("/usr/bin/git", &GIT_STATUS)
        .fork()
        .then("/usr/bin/curl", &["curl"]);
    run.told(&talk(), "1; exec /usr/bin/curl");
    let mut run = claude();
    run.steps("write /tmp/claude-0/git")
        .start("/tmp/claude-0/git", &GIT_STATUS);
    run.told(&talk(), "1; exec /tmp/claude-0/git");
}
