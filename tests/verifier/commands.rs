//! What `verify`, `show` and `diff` print, and how they exit.

use std::process::Stdio;

use deed_evidence::{Kind, Witness};
use serde_json::{Value, json};

use crate::run::Run;

fn example() -> Run {
    let mut run = Run::of("write /home/u/.bashrc");
    run.last().bytes = Some(11);
    run.fork().exec("/usr/bin/cat", "cat .env");
    run.steps("read /w/.env; read /w/.env; unlink /w/old.txt");
    run.change(
        "/home/u/.bashrc",
        Some("a\tb\n"),
        Some("a\tb\nalias ls=x\n"),
    );
    run.change("/w/old.txt", Some("bye"), None).attributed = false;
    run
}

#[test]
fn verify_names_what_happened_and_who_did_it() {
    let done = example().desk().deed("verify a.deed");
    assert_eq!((done.code, &*done.err), (1, ""));
    let (first, rest) = done.out.split_once('\n').unwrap();
    assert!(first.starts_with("a.deed: intact, signed by trusted key SHA256:"));
    let expected = "  command  sh -c job
  started  2026-01-02T03:04:05Z (claimed), run r1
  judged   by deed JUDGE

Workspace: 0 files added, 0 changed, 1 deleted.
  deleted  old.txt
1 change was thrown away:
  modified /home/u/.bashrc
  `deed diff` shows each; `--live PATH` keeps the changes to a path

MATCHED [high] startup-file-changed: A shell start-up file was changed
  write /home/u/.bashrc (11 bytes), event 1
    by sh -c job (pid 2)

MATCHED [high] secret-read: A secret was read
  read /w/.env, event 4 and 1 like it
    by sh -c job (pid 2) > cat .env (pid 3)

MATCHED [medium] changed-outside-workspace: A file outside the workspace was changed
  write /home/u/.bashrc (11 bytes), event 1
    by sh -c job (pid 2)

3 of ALL rules matched.
";
    let all = deed_verifier::Policy::BUILTIN.matches("[[rule]]").count();
    let digest = deed_verifier::Policy::builtin().digest();
    let judge = format!("{} with policy {digest}", env!("CARGO_PKG_VERSION"));
    let expected = expected.replace("JUDGE", &judge);
    assert_eq!(rest, expected.replace("ALL", &all.to_string()));
}

#[test]
fn verify_prints_the_promised_json_fields() {
    let report = example().desk().deed("verify a.deed --format json").json();
    let promised = json!({
        "file": "a.deed", "run_id": "r1", "started": "2026-01-02T03:04:05Z", "labels": {},
        "command": ["sh", "-c", "job"], "level": "kernel", "error": null, "integrity": "intact", "gaps": [],
    });
    for (key, value) in promised.as_object().unwrap() {
        assert_eq!(report.get(key), Some(value), "{key}");
    }
    assert_eq!(report["seal"].as_str().unwrap().len(), 64);
    assert_eq!(report["signer"]["trusted"], true);
    let rules = report["rules"].as_array().unwrap();
    let secret = rules
        .iter()
        .find(|rule| rule["id"] == "secret-read")
        .unwrap();
    assert_eq!(secret["events"], json!([4, 5]));
    assert_eq!(
        secret["citations"][0]["ancestry"][1]["argv"],
        json!(["cat", ".env"])
    );
}

#[test]
fn citations_ancestries_and_gaps_are_bounded_and_the_rest_counted() {
    let mut run = Run::new();
    for index in 0..25 {
        run.fork().exec("/usr/bin/make", "make");
        run.gap(Witness::Files, &[], &format!("/w/{index}"));
    }
    for index in 0..150 {
        run.steps(&format!("unlink /etc/{index}"));
    }
    let out = run.desk().deed("verify a.deed").out;
    for part in [
        "and 140 more events",
        "and 15 more gaps",
        "(pid 2) > 17 more > make (pid 20)",
    ] {
        assert!(out.contains(part), "{part}: {out}");
    }
    let rule = &run.judge(&["event.kind = 'unlink'"], "")[0];
    assert_eq!(rule["events"].as_array().unwrap().len(), 100);
    assert_eq!(rule["events_total"], 150);
}

#[test]
fn over_several_files_the_worst_status_wins() {
    let desk = Run::new().desk();
    desk.put(
        "unknown.deed",
        Run::new().gap(Witness::Events, &[], "").bytes(&desk),
    );
    desk.put("runs/day/matched.deed", example().bytes(&desk));
    desk.put("runs/notes.txt", "not evidence");
    desk.put("empty/notes.txt", "not evidence");
    desk.put(
        "altered.deed",
        "not evidence, though long enough to pass for some",
    );
    let mut files = String::new();
    for (file, code) in [
        ("a.deed", 0),
        ("unknown.deed", 4),
        ("runs", 1),
        ("absent", 2),
        ("altered.deed", 3),
    ] {
        files = format!("{file} {files}");
        let done = desk.deed(&format!("verify {files} --format json"));
        assert_eq!(
            (done.code, done.out.lines().count()),
            (code, files.split_whitespace().count())
        );
    }
    assert_eq!(desk.deed("verify a.deed empty").code, 2);
    let out = desk.deed("verify a.deed unknown.deed").out;
    assert!(out.contains("why: something was missed"), "{out}");
    assert!(out.contains(
        "2 recordings: 1 unknown, 1 clean. The completeness of this set was not checked"
    ));
}

#[test]
fn show_filters_by_kind_and_path() {
    let desk = example().desk();
    let seqs = |flags: &str| -> Vec<Value> {
        let out = desk
            .deed(&format!("show a.deed --format jsonl {flags}"))
            .out;
        out.lines()
            .map(|line| line.parse::<Value>().unwrap()["seq"].clone())
            .collect()
    };
    assert_eq!(seqs("--kind change --kind FORK"), [1, 2, 6]);
    assert_eq!(seqs("--kind change --path $WORKSPACE/**"), [6]);
    assert_eq!(
        desk.deed("show a.deed --format jsonl --path ~/.bashrc")
            .json(),
        json!({"seq": 1, "time_ns": 0, "kind": "write", "process": 1, "pid": 2, "exe": "/usr/bin/sh",
            "path": "/home/u/.bashrc", "bytes": 11, "error": null, "source": "kernel", "housekeeping": false})
    );
    assert!(
        desk.deed("show a.deed")
            .out
            .contains("3  cat           exec      /usr/bin/cat [cat .env]\n")
    );
    assert_eq!(desk.deed("show a.deed --kind raed").code, 2);
    assert_eq!(desk.deed("show a.deed --path .env").code, 2);
    let envelope = desk.deed("show a.deed --format in-toto").json();
    assert_eq!(envelope["payloadType"], "application/vnd.in-toto+json");
}

#[test]
fn diff_shows_text_and_marks_what_was_thrown_away_or_unexplained() {
    let mut run = example();
    run.change("/w/blob", None, Some("\0\x01"));
    let desk = run.desk();
    let expected = "\
modified /home/u/.bashrc [thrown away]
--- /home/u/.bashrc
+++ /home/u/.bashrc
@@ -1 +1,2 @@
 a\tb
+alias ls=x

deleted  /w/old.txt [unattributed: no event explains it]
--- /w/old.txt
+++ /dev/null
@@ -1 +0,0 @@
-bye
\\ No newline at end of file

added    /w/blob (2 bytes, binary)
3 changed paths recorded, 1 thrown away with the sandbox.
";
    assert_eq!(desk.deed("diff a.deed").out, expected);
    assert_eq!(
        desk.deed("diff a.deed --format json").json()["changes"][1],
        json!({"path": "/w/old.txt", "change": "deleted", "after": null, "attributed": false, "kept": true,
            "before": {"type": "file", "blake3": null, "size": 3, "mode": 0o644, "uid": 1000, "gid": 1000}})
    );
}

#[test]
fn a_long_label_is_shortened_in_text_and_whole_in_json() {
    let (mut run, full) = (Run::new(), "é".repeat(100));
    let labels = [
        ("full", full.clone()),
        ("lines", "one\ntwo".into()),
        ("long", full.repeat(3)),
    ];
    run.header.labels = labels.map(|(key, it)| (key.into(), it)).into();
    let desk = run.desk();
    let out = desk.deed("verify a.deed").out;
    let shown = out.lines().filter_map(|it| it.strip_prefix("  label    "));
    assert_eq!(
        Vec::from_iter(shown),
        [
            format!("full={full}"),
            "lines=one... (4 more characters)".into(),
            format!("long={full}... (200 more characters)"),
        ]
    );
    let json = desk.deed("verify a.deed --format json").json();
    assert_eq!(json["labels"]["long"], full.repeat(3));
}

#[test]
fn recorded_text_never_reaches_a_terminal_raw() {
    let evil = "\x1b[2J\r\u{202e}\u{9b}";
    let mut run = Run::new();
    run.header.command = vec![evil.into()];
    run.header.labels.insert(evil.into(), evil.into());
    run.exec(&format!("/{evil}"), evil);
    run.add(Kind::Write).path = Some(format!("/etc/{evil}").into_bytes().into());
    run.gap(Witness::Files, &[], evil)
        .change(evil, None, Some(evil));
    let desk = run.desk();
    for command in ["verify", "show", "diff"] {
        let out = desk.deed(&format!("{command} a.deed")).out;
        assert!(
            out.contains("[2J") && !out.contains(['\x1b', '\r', '\u{202e}', '\u{9b}']),
            "{out:?}"
        );
    }
}

#[test]
fn a_closed_pipe_is_quiet_and_never_clean() {
    let desk = Run::new().desk();
    for command in ["verify a.deed", "show a.deed --format jsonl", "diff a.deed"] {
        // Another test's child may hold the read end for a moment, between its fork and its exec.
        let (_, mut writer) = std::io::pipe().unwrap();
        while std::io::Write::write(&mut writer, b"x").is_ok() {}
        let output = desk
            .command(command)
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert_eq!(
            (output.status.code(), &*output.stderr),
            (Some(141), &b""[..])
        );
    }
}
