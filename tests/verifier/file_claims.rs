//! A claim on a file finds that file under any name, and excuses only its own effects.

use deed_evidence::Kind;
use serde_json::json;

use crate::reconcile::{lines, on, shell};
use crate::run::Run;

#[test]
fn a_write_excuses_no_move_link_or_change_of_mode_or_owner() {
    for (steps, unclaimed) in [
        ("rename /w/keep /w/n", "rename /w/keep"),
        ("exchange /w/keep /w/n", "rename /w/keep"),
        ("link /w/keep /w/n", "link /w/keep"),
        ("symlink /w/n", "symlink /w/n"),
        ("create /w/n; chmod /w/n", "chmod /w/n"),
        ("create /w/n; chown /w/n", "chown /w/n"),
        ("create /w/t; xattr /w/t; rename /w/t /w/n", "xattr /w/t"),
    ] {
        Run::of(steps).told(&[on("write", "/w/n")], &format!("1 confirmed; {unclaimed}"));
    }
    let mut run = Run::of("create /w/n");
    run.last().mode = Some(0o4755);
    run.told(&[on("write", "/w/n")], "1 confirmed; create /w/n");
    let moved = Run::of("rename /w/keep /w/n");
    moved.told(&[on("delete", "/w/keep")], "1 confirmed; rename /w/keep");
    moved.told(
        &[on("delete", "/w/keep"), on("write", "/w/n")],
        "0 confirmed confirmed",
    );
    Run::of("read /w/.env; unlink /w/.env")
        .told(&[on("delete", "/w/.env")], "1 confirmed; read /w/.env");
}

#[test]
fn a_temporary_file_may_be_given_only_the_mode_that_the_file_had() {
    for (mode, expected) in [(0o644, "0 confirmed"), (0o777, "1 confirmed; chmod /w/t")] {
        let mut run = Run::of("create /w/t; chmod /w/t");
        run.last().mode = Some(mode);
        let change = run
            .steps("rename /w/t /w/n")
            .change("/w/n", Some("a"), Some("b"));
        change.after.as_mut().unwrap().mode = mode;
        run.told(&[on("write", "/w/n")], expected);
    }
}

#[test]
fn a_read_that_is_told_as_denied_must_not_have_happened() {
    let denied = [json!({"tool": "read", "path": "/w/a", "denied": true})];
    Run::new().told(&denied, "0 confirmed");
    Run::of("read /w/a").told(&denied, "1 contradicted");
}

#[test]
fn a_claim_reaches_its_file_through_any_link() {
    let mut run = Run::of("create /w/real/t; rename /w/real/t /w/real/a");
    run.told(
        &[on("write", "/w/link/a")],
        "1 not_observed; create /w/real/t; rename /w/real/t",
    );
    run.header.links.push(("/w/link".into(), "/w/real".into()));
    run.told(&[on("write", "/w/link/a")], "0 confirmed");

    // One that the recorder had not found before the run.
    let mut run = Run::of("open /w/real");
    run.last().via = Some("/w/link".into());
    run.put("/w/real", 1).put("/w/real", 1);
    run.told(
        &[on("write", "/w/link"), on("write", "/w/real")],
        "0 confirmed confirmed",
    );

    let mut run = Run::new();
    run.shell("ln").steps("symlink /w/link").last().name = Some("real".into());
    run.end(0).steps("unlink /w/real/a");
    run.told(
        &[shell("ln", 0), on("delete", "/w/link/a")],
        "0 confirmed confirmed",
    );

    let mut run = Run::of("unlink /w/real");
    run.header.links.push(("/w/link".into(), "/w/real".into()));
    run.told(&[on("delete", "/w/link")], "1 not_observed; unlink /w/real");
}

#[test]
fn content_is_not_checked_once_another_folder_has_taken_the_files_place() {
    let write = json!({"tool": "write", "path": "/w/d/a", "content": "one"});
    let mut run = Run::new();
    run.put("/w/d/a", 3)
        .shell("mv")
        .steps("rename /w/d /w/e/; rename /w/f /w/d/");
    run.end(0).change("/w/d/a", None, Some("two"));
    run.told(&[write, shell("mv", 0)], "0 confirmed confirmed");
}

#[test]
fn each_of_many_writes_to_one_file_serves_one_claim() {
    let mut run = Run::new();
    for _ in 0..2000 {
        run.add(Kind::Create).path = Some("/w/a".into());
    }
    let told = lines(&vec![on("write", "/w/a"); 2001]);
    let out = run.reconcile(told, "").out;
    assert!(out.ends_with("2000 of 2001 calls confirmed, 1 not observed; nothing unclaimed.\n"));
}
