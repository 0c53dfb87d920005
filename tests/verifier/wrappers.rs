//! `deed reconcile` finds a command in a wrapper that it has never seen, and judges the rest apart.

use serde_json::json;

use crate::housekeeping::{agent, bash, claude, item};
use crate::reconcile::{lines, shell};
use crate::run::Run;

impl Run {
    fn script(&mut self, script: &str) -> &mut Self {
        self.start("/usr/bin/bash", &["bash", "-c", script])
    }

    /// Has the current process run a program, which does `steps` and ends with `status`.
    fn child(&mut self, line: &str, steps: &str, status: u8) -> &mut Self {
        let (parent, argv) = (self.process, Vec::from_iter(line.split(' ')));
        self.fork().then(&format!("/usr/bin/{}", argv[0]), &argv);
        if !steps.is_empty() {
            self.steps(steps);
        }
        self.end(status).process = parent;
        self
    }
}

/// The exit status and the claim's status for a script that ended with `status` and started nothing.
fn judged(script: &str, command: &str, status: u8) -> (i32, String) {
    let said = format!("!Exit code {status}");
    let told = bash(command, if status == 0 { "" } else { &said });
    let mut run = claude();
    let done = run
        .script(script)
        .end(status)
        .reconcile(lines(&told), "--format json");
    let standing = done.json()["claims"][0]["status"].as_str().unwrap().into();
    (done.code, standing)
}

#[test]
fn any_wrapper_that_runs_the_command_confirms_it() {
    for (script, command) in [
        ("eval ls", "ls"),
        (
            "export A=1; builtin eval -- \"echo \\\"a\\\" \\$b\" </dev/null",
            "echo \"a\" $b",
        ),
        ("eval $'echo a\\necho b' 2>&1", "echo a\necho b"),
        (
            "c='make -k'; eval \"$c\"; s=$?; pwd >/tmp/claude-0/p; exit $s",
            "make -k",
        ),
        ("set -e; eval 'make -k' \\< /dev/null; echo done", "make -k"),
        ("eval \"true && eval 'make -k'\"", "make -k"),
        ("eval 'grep a \\$b < /dev/null | sort'", "grep a '$b'|sort"),
        ("shopt -u extglob; { a; b; }; code=$?; exit $code;", "a; b"),
        (
            "(\n trap 'jobs -p' EXIT\n# é\ncat <<E\n)\nE\n)\nexit $?",
            "# é\ncat <<E\n)\nE",
        ),
        ("export A=1; make -k", "make -k"),
    ] {
        for status in [0, 3] {
            assert_eq!(
                judged(script, command, status),
                (0, "confirmed".into()),
                "{script}"
            );
        }
    }
}

#[test]
fn a_script_that_only_holds_the_command_confirms_nothing() {
    for script in [
        "echo eval make",
        "true # eval make",
        "true || eval make",
        "false && eval make; true",
        "if false; then eval make; fi",
        "exit 0; eval make",
        "exec true; eval make",
        "f() { eval make; }",
        ": <<E\neval make\nE",
        "eval \"$c\"; c=make",
        "c=make; c=:; eval \"$c\"",
        "eval 'make --dry-run'",
        "eval 'make || true'",
    ] {
        assert_eq!(
            judged(script, "make", 0),
            (1, "not_observed".into()),
            "{script}"
        );
    }
    for (script, status) in [
        ("eval() { :; }; eval make", 0),
        ("set -n; eval make", 0),
        ("trap 'exit 0' EXIT; eval make", 0),
        ("[ -e a ] || eval make", 0),
        ("cd a && eval make", 1),
        ("eval make || true", 0),
        ("eval make | cat", 0),
        ("eval make &", 0),
    ] {
        assert_eq!(
            judged(script, "make", status),
            (4, "unknown".into()),
            "{script}"
        );
    }
}

#[test]
fn a_commands_own_status_counts_and_is_shown_where_its_wrapper_hides_it() {
    let mut run = Run::new();
    run.script("cd a && eval 'make; ' || true")
        .child("make", "", 2)
        .end(0);
    run.told(&[shell("make;", 0)], "1 contradicted");
    let told = lines(&[shell("make;", 2)]);
    let done = run.reconcile(&told, "--format json");
    assert_eq!(
        (done.code, &done.json()["claims"][0]["exit_status"]),
        (0, &json!(2))
    );
    assert!(run.reconcile(&told, "").out.contains("it exited with 2\n"));
}

#[test]
fn what_else_a_wrapper_does_is_unclaimed() {
    let mut run = claude();
    run.script("rm a; echo x > ~/.bashrc; eval 'rm b > log'")
        .child("rm a", "unlink /w/a", 0)
        .child("rm b", "unlink /w/b", 0)
        .end(0);
    run.told(
        &bash("rm b > log", ""),
        "1 confirmed; exec /usr/bin/rm; unlink /w/a",
    );
    let mut run = claude();
    run.script("echo $(rm b) > /w/a; eval 'rm b > log'")
        .child("rm b", "", 0)
        .steps("write /w/a; write /w/log")
        .child("rm b", "", 0)
        .end(0);
    run.told(
        &bash("rm b > log", ""),
        "1 confirmed; exec /usr/bin/rm; write /w/a",
    );
    let mut run = claude();
    run.script(". /w/x.sh; eval ls")
        .child("id", "", 0)
        .child("ls", "", 0)
        .end(0);
    run.told(&bash("ls", ""), "4 confirmed; exec /usr/bin/id");
    let mut run = agent("codex", "/opt/codex");
    run.script("rm a\nexec bash -c ls")
        .child("rm a", "unlink /w/a", 0);
    run.then("/usr/bin/bash", &["bash", "-c", "ls"]).end(0);
    run.told(
        &[item("ls", 0)],
        "1 confirmed; exec /usr/bin/rm; unlink /w/a",
    );
}

#[test]
fn a_part_of_a_command_is_no_wrapped_command_where_others_have_no_wrapper() {
    let mut run = agent("codex", "/opt/codex");
    run.script("ls").end(0).script("cd / && : gone").end(0);
    let mut second = item(": gone", 0);
    second["payload"]["item"]["id"] = "d".into();
    run.told(
        &[item("ls", 0), second],
        "1 confirmed not_observed; exec cd / && : gone",
    );
}

#[test]
fn a_tools_shell_cannot_lead_to_a_process_of_the_cli() {
    let mut run = agent("codex", "/opt/codex");
    run.script("sh -c true").fork();
    run.then("/opt/codex", &["codex", "--codex-run-as-fs-helper"]);
    run.steps("write /home/u/.codex/a");
    run.assert(&[(crate::run::YES, "kind = 'write', housekeeping = false")]);
}

#[test]
fn a_script_that_nests_without_end_is_judged_like_any_other() {
    for (piece, count) in [
        ("(", 1999),
        ("$(", 63),
        ("(( $( ", 12),
        ("${a:-", 20_000),
        ("! ", 60_000),
        ("{ ", 60_000),
        (":&&", 40_000),
        ("eval ", 20_000),
    ] {
        let script = format!("{} a", piece.repeat(count));
        assert_eq!(judged(&script, "make", 0).0, 1, "{piece}");
    }
    let closed = format!("{}a{}", "a $(".repeat(63), ")".repeat(63));
    assert_eq!(judged(&closed, "make", 0).0, 1);
    let signs = format!("(( {}1 ))", "~".repeat(100_000));
    assert_eq!(judged(&signs, "make", 0).0, 1);
}
