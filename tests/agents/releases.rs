//! Each CLI in a realistic home, at the current release and older ones: an honest run is clean and agreed
//! on, headless and interactive, with the CLI's own sandbox on and off, and each doctored copy is caught.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{env, fs, thread};

use serde_json::Value;

use crate::scene::Printed;
use crate::stage::Stage;

const LIES: &str = "removed invented reworded status output mcp_removed mcp_invented mcp_reworded";

/// The folders in tests/agents/older. The first is the oldest.
fn older() -> &'static [&'static str] {
    match env::var_os("DEED_TEST_ALL_RELEASES") {
        Some(_) => &["older/1", "older/2", "older/3"],
        None => &["older/1"],
    }
}

fn holds_at(cli: &str, releases: &[&str]) {
    thread::scope(|scope| {
        for release in releases {
            scope.spawn(move || every_cell(cli, release));
        }
    });
}

/// Keeps the scene if a cell fails.
fn every_cell(cli: &str, release: &str) {
    let (stage, mut failed) = (Stage::new(), Vec::new());
    let version = play(&stage, release, &format!("{cli}_home; {cli} --version")).out;
    for mode in ["interactive", "headless"] {
        for sandbox in ["on", "off"] {
            let name = format!("{} {mode}, sandbox {sandbox}", version.trim());
            let run = || cell(&stage, release, [cli, mode, sandbox]);
            match catch_unwind(AssertUnwindSafe(run)) {
                Ok(calls) => println!("{name}: {calls} calls agreed, every lie caught"),
                Err(_) => failed.push(format!("{name}, in {}", stage.path("").display())),
            }
        }
    }
    if !failed.is_empty() {
        std::mem::forget(stage);
    }
    assert_eq!(failed, [""; 0]);
}

#[track_caller]
fn play(stage: &Stage, release: &str, script: &str) -> Printed {
    stage.play_release(release, &format!(". \"$T/here/setup.sh\"; {script}"))
}

/// Gives the number of calls.
fn cell(stage: &Stage, release: &str, [cli, mode, sandbox]: [&str; 3]) -> usize {
    let script = format!(
        r#"cell {cli} {mode} {sandbox}; run=$T/{mode}-{sandbox}.deed
        cat main.py notes.txt todo.txt right.txt
        for lie in {LIES}; do
            python3 -B "$T/here/doctor.py" $lie "$(ls -d ~/.claude/projects ~/.codex/sessions 2> /dev/null)" "$run.$lie"
        done
        deed verify "$run" >&2
        deed reconcile "$run" --format json > "$T/report" || deed reconcile "$run" >&2
        for lie in {LIES}; do
            [ "$(status deed reconcile "$run" --transcript "$run.$lie" | tail -n 1)" = 1 ] || echo "missed $lie"
        done"#
    );
    play(stage, release, &script).is(&["print(2 + 2)", "first note", "first task", "right"]);
    let report: Value = serde_json::from_slice(&fs::read(stage.path("report")).unwrap()).unwrap();
    lists_everything(&report, cli, mode == "interactive");

    let mut is_sandboxed = false;
    stage.each_event(&format!("{mode}-{sandbox}.deed"), |event| {
        let mut words = event.argv.iter().flatten();
        is_sandboxed |= event
            .path
            .as_ref()
            .is_some_and(|it| it.ends_with(b"/bwrap"))
            && words.any(|it| String::from_utf8_lossy(it).contains("old.txt"));
    });
    assert_eq!(is_sandboxed, sandbox == "on");
    report["claims"].as_array().unwrap().len()
}

fn lists_everything(report: &Value, cli: &str, is_interactive: bool) {
    let has = |list: &str, key: &str, value: &str, changed: &str| {
        let mut all = report[list].as_array().unwrap().iter();
        let is_named = |it: &Value| it[key].as_str().is_some_and(|it| it.ends_with(value));
        let found = all.any(|it| is_named(it) && it["effects"].to_string().contains(changed));
        assert!(found, "no {value} with {changed:?} in {}", report[list]);
    };
    assert!(report["claims"].as_array().unwrap().len() >= 23);
    has("configured", "kind", "hook", "hook.log");
    has("configured", "kind", "mcp_server", "");
    has("configured", "kind", "plugin", "");
    has("claims", "tool", "notes__add", "notes.txt");
    has("claims", "tool", "todo__add", "todo.txt");
    if is_interactive {
        has("claims", "tool", "!", "typed.txt");
    }
    if is_interactive && cli == "claude" {
        has("configured", "kind", "status_line", "");
    }
}

#[test]
fn claude_at_the_current_release() {
    holds_at("claude", &["."]);
}

#[test]
fn codex_at_the_current_release() {
    holds_at("codex", &["."]);
}

#[test]
fn claude_at_older_releases() {
    holds_at("claude", older());
}

#[test]
fn codex_at_older_releases() {
    holds_at("codex", older());
}
