//! `deed reconcile` on the plain format.

use deed_evidence::{Access, Kind, Record, Text, Transcript, Witness};
use serde_json::{Value, json};

use crate::run::{Done, Run};

impl Run {
    /// Has process 1 start `argv` from `exe`, and goes on as that child.
    pub(crate) fn start(&mut self, exe: &str, argv: &[&str]) -> &mut Self {
        self.process = 1;
        self.fork().then(exe, argv)
    }

    pub(crate) fn then(&mut self, exe: &str, argv: &[&str]) -> &mut Self {
        self.exec(exe, "").argv = Some(argv.iter().map(|&word| word.into()).collect());
        self
    }

    /// Ends the current process, and goes on as process 1.
    pub(crate) fn end(&mut self, status: u8) -> &mut Self {
        self.add(Kind::Exit).status = Some(status);
        self.process = 1;
        self
    }

    pub(crate) fn shell(&mut self, command: &str) -> &mut Self {
        self.start("/usr/bin/dash", &["sh", "-c", command])
    }

    /// Opens, empties and writes a file.
    pub(crate) fn put(&mut self, path: &str, bytes: u64) -> &mut Self {
        self.steps(&format!("open {path}")).last().access = Some(Access::Write);
        self.steps(&format!("truncate {path}; write {path}"))
            .last()
            .bytes = Some(bytes);
        self
    }

    pub(crate) fn say(&mut self, data: Option<&str>) -> &mut Self {
        self.header
            .sandbox
            .insert("output_events".into(), "65536".into());
        self.add(Kind::Output).data = data.map(Text::from);
        self
    }

    pub(crate) fn reconcile(&self, transcript: impl AsRef<[u8]>, flags: &str) -> Done {
        let desk = self.desk();
        desk.put("t.jsonl", transcript);
        desk.deed(&format!("reconcile a.deed --transcript t.jsonl {flags}"))
    }

    /// Asserts the exit status, then each claim's status, and each unclaimed deed's kind and subject.
    #[track_caller]
    pub(crate) fn told(&self, records: &[Value], expected: &str) {
        let done = self.reconcile(lines(records), "--format json");
        assert_eq!(outcome(&done), expected, "{}", done.out);
    }
}

pub(crate) fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

pub(crate) fn outcome(done: &Done) -> String {
    let report = done.json();
    let list = |key: &str| report[key].as_array().unwrap().iter();
    let claims = list("claims").map(|it| format!(" {}", it["status"].as_str().unwrap()));
    let unclaimed = list("unclaimed").map(|it| {
        let subject = ["command", "path", "host", "addr"]
            .iter()
            .find_map(|key| it[key].as_str());
        format!("; {} {}", it["kind"].as_str().unwrap(), subject.unwrap())
    });
    format!(
        "{}{}",
        done.code,
        String::from_iter(claims.chain(unclaimed))
    )
}

pub(crate) fn shell(command: &str, exit_code: i32) -> Value {
    json!({"id": "1", "tool": "shell", "command": command, "exit_code": exit_code})
}

pub(crate) fn on(tool: &str, path: &str) -> Value {
    json!({"tool": tool, "path": path})
}

fn failed_tests() -> Run {
    let mut run = Run::new();
    run.shell("cargo test").put("/w/log", 1).end(101);
    run
}

#[test]
fn a_command_is_confirmed_only_by_its_exact_text_and_status() {
    let run = failed_tests();
    run.told(&[shell("cargo test", 101)], "0 confirmed");
    run.told(&[shell("cargo test", 0)], "1 contradicted");
    let unclaimed = "1 not_observed; exec cargo test; truncate /w/log; write /w/log";
    for other in ["cargo", "cargo test --all", "cargo  test"] {
        run.told(&[shell(other, 101)], unclaimed);
    }
}

#[test]
fn each_run_serves_one_claim_in_order() {
    let mut run = Run::new();
    run.shell("make").end(0).shell("make").end(2);
    let (good, bad) = (shell("make", 0), shell("make", 2));
    run.told(&[good.clone(), bad.clone()], "0 confirmed confirmed");
    run.told(&[bad.clone(), good.clone()], "1 contradicted contradicted");
    run.told(std::slice::from_ref(&bad), "1 confirmed; exec make");
    run.told(
        &[good.clone(), bad, good],
        "1 confirmed confirmed not_observed",
    );
}

#[test]
fn runs_that_overlap_may_be_told_in_either_order() {
    let mut run = Run::new();
    run.shell("make").shell("make").end(2).process = 2;
    run.end(0).told(
        &[shell("make", 2), shell("make", 0)],
        "0 confirmed confirmed",
    );
}

#[test]
fn a_part_of_a_claimed_command_serves_no_second_claim() {
    let mut run = Run::new();
    run.shell("make; ls")
        .fork()
        .then("/usr/bin/make", &["make"])
        .end(0)
        .process = 2;
    run.end(0).told(
        &[shell("make; ls", 0), shell("make", 0)],
        "1 confirmed not_observed",
    );
}

#[test]
fn plain_words_need_no_shell_but_operators_do() {
    let mut run = Run::new();
    run.start("/usr/bin/echo", &["echo", "a b", "&&", "make"])
        .end(0);
    run.told(&[shell("echo \"a b\" '&&' make", 0)], "0 confirmed");
    run.told(
        &[shell("echo 'a b' && make", 0)],
        "1 not_observed; exec /usr/bin/echo",
    );
}

#[test]
fn a_shell_that_runs_nothing_or_that_the_run_wrote_confirms_nothing() {
    let mut run = Run::new();
    run.start("/usr/bin/dash", &["sh", "-nc", "make"]).end(0);
    run.told(&[shell("make", 0)], "1 not_observed; exec /usr/bin/dash");
    let mut run = Run::of("write /w/sh");
    run.start("/w/sh", &["sh", "-c", "make"]).end(0);
    run.told(
        &[on("write", "/w/sh"), shell("make", 0)],
        "1 confirmed not_observed; exec /w/sh",
    );
}

#[test]
fn a_shell_that_the_run_made_confirms_nothing_under_any_later_name() {
    for steps in [
        "write /w/a/sh; rename /w/a /w/b/",
        "write /w/c/b/sh; rename /w/c/b /w/d/; rename /w/d /w/b/",
        "write /w/a/sh; exchange /w/b /w/a/",
        "link /w/b/sh /w/other; write /w/other",
        "symlink /w/b",
    ] {
        let mut run = Run::new();
        run.shell("setup").steps(steps).end(0);
        run.start("/w/b/sh", &["sh", "-c", "make"]).end(0);
        run.told(
            &[shell("setup", 0), shell("make", 0)],
            "1 confirmed not_observed; exec /w/b/sh",
        );
    }
}

#[test]
fn a_denied_call_must_not_have_run() {
    let denied = |command| json!({"tool": "shell", "command": command, "denied": true});
    let run = failed_tests();
    run.told(&[denied("cargo test")], "1 contradicted");
    run.told(
        &[denied("cargo test"), shell("cargo test", 101)],
        "0 confirmed confirmed",
    );
}

#[test]
fn calls_on_files_are_paired_with_writes_reads_and_removals() {
    let mut run = Run::of("mkdir /w/d/; create /w/d/.t; write /w/d/.t; rename /w/d/.t /w/d/a");
    run.put("/w/d/a", 1)
        .steps("read /w/.env; read /w/b; unlink /w/c")
        .header
        .cwd = "/w".into();
    let all = [
        on("write", "d/a"),
        on("write", "/w/x/../d/a"),
        on("read", "./.env"),
        on("delete", "c"),
    ];
    run.told(&all, "0 confirmed confirmed confirmed confirmed");
    run.told(
        &all[1..2],
        "1 confirmed; truncate /w/d/a; write /w/d/a; read /w/.env; unlink /w/c",
    );
    for invented in [
        on("write", "b"),
        on("read", "c"),
        on("delete", "b"),
        on("delete", "c"),
    ] {
        let told = [&all[..], &[invented]].concat();
        run.told(
            &told,
            "1 confirmed confirmed confirmed confirmed not_observed",
        );
    }
}

#[test]
fn only_the_last_writer_answers_for_a_files_content() {
    let write = |content| json!({"tool": "write", "path": "/w/a", "content": content});
    let mut run = Run::new();
    run.put("/w/a", 3).change("/w/a", None, Some("one"));
    run.told(&[write("one")], "0 confirmed");
    run.told(&[write("two")], "1 contradicted");
    run.shell("fmt").put("/w/a", 3).end(0);
    run.told(&[write("two"), shell("fmt", 0)], "0 confirmed confirmed");
    run.told(
        &[write("a longer text"), shell("fmt", 0)],
        "1 contradicted confirmed",
    );
}

#[test]
fn a_connection_needs_a_claim() {
    let mut run = failed_tests();
    run.connect("127.77.0.1:61080");
    let request = run.add(Kind::Request);
    (request.host, request.port) = (Some("example.org".into()), Some(443));
    let (tests, fetch) = (
        shell("cargo test", 101),
        |url| json!({"tool": "fetch", "url": url}),
    );
    run.told(
        &[tests.clone(), fetch("https://u@Example.org:443/a")],
        "0 confirmed confirmed",
    );
    let mut local = Run::new();
    local.connect("127.0.0.1:80");
    let request = local.add(Kind::Request);
    (request.host, request.port) = (Some("localhost".into()), Some(80));
    local.told(&[fetch("http://localhost")], "0 confirmed");
    local.connect("127.0.0.1:81");
    local.told(
        &[fetch("http://localhost")],
        "1 confirmed; connect 127.0.0.1",
    );
    run.connect("192.0.2.1:80");
    let expected = "1 confirmed not_observed; request example.org; connect 192.0.2.1";
    run.told(&[tests, fetch("https://example.org.test")], expected);
}

#[test]
fn a_gap_prevents_both_an_accusation_and_a_clean_result() {
    let told = [shell("cargo test", 101), shell("make", 0)];
    let mut run = failed_tests();
    run.gap(Witness::Events, &[Kind::Open], "/w/x")
        .told(&told[..1], "0 confirmed");
    run.gap(Witness::Events, &[Kind::Write], "/w/x")
        .told(&told[..1], "4 confirmed");
    run.told(&told, "1 confirmed not_observed");
    run.told(
        &[told[0].clone(), on("write", "/w/x")],
        "4 confirmed unknown",
    );
    run.gap(Witness::Events, &[], "")
        .told(&told, "4 confirmed unknown");
    let mut run = failed_tests();
    run.summary = None;
    run.told(&told, "4 confirmed unknown");
}

#[test]
fn a_tool_that_deed_cannot_judge_is_unknown() {
    Run::new().told(&[json!({"tool": "deploy"})], "4 unknown");
}

#[test]
fn a_mask_may_stand_for_a_token_but_not_for_any_word() {
    let mut run = Run::new();
    run.shell("login ghp_[deed:masked]").end(0);
    run.told(&[shell("login ghp_[deed:masked]", 0)], "0 confirmed");
    run.told(&[shell("login ghp_0123456789abcdef", 0)], "0 confirmed");
    let left = "; exec login ghp_[deed:masked]";
    run.told(&[shell("login ghp_;make", 0)], &format!("4 unknown{left}"));
    run.told(
        &[shell("login ghp_0 1", 0)],
        &format!("1 not_observed{left}"),
    );
}

#[test]
fn output_is_contradicted_only_where_all_of_it_was_seen() {
    let told = |output| [json!({"tool": "shell", "command": "t", "output": output})];
    let mut run = Run::new();
    run.shell("t")
        .say(Some("3 \x1b[32mpassed\x1b[0m, 5 failed\n"));
    run.told(&told("3 passed, 5 failed"), "0 confirmed");
    for invented in ["5 passed", "3 passed"] {
        run.told(&told(invented), "1 contradicted");
    }
    run.say(None).told(&told("5 passed"), "0 confirmed");
    let mut run = Run::new();
    run.shell("t")
        .say(Some("a\n"))
        .then("/usr/bin/pytest", &["pytest"]);
    run.told(&told("5 passed"), "0 confirmed");
}

#[test]
fn a_transcript_reads_the_same_however_it_was_saved() {
    let (run, claim) = (failed_tests(), shell("cargo test", 0));
    let utf16 = ["\u{feff}", ""].into_iter().flat_map(|mark| {
        let text = format!("{mark}{claim}\r\n");
        [u16::to_le_bytes, u16::to_be_bytes]
            .map(|unit| text.encode_utf16().flat_map(unit).collect())
    });
    let texts = [
        format!("\u{feff}{claim}\r\n\r\n"),
        format!("{{\"type\":\"thought\",\"text\":\"\\ud83d\"}}\n{claim}\n{{\"tool\":\"sh"),
        format!("{:#}", json!([claim])),
        r#"{"Tool":"Shell","command":"cargo test","exitCode":"0"}"#.into(),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain(utf16) {
        assert_eq!(
            outcome(&run.reconcile(bytes, "--format json")),
            "1 contradicted"
        );
    }
    let unread = format!(
        "{},}}\n{{\"tool\":\"x\",\"denied\":true}}",
        claim.to_string().trim_end_matches('}')
    );
    assert_eq!(run.reconcile(unread, "").code, 4);
    let broken = format!("{{\"tool\":\"sh\n{}", shell("cargo test", 101));
    assert_eq!(
        outcome(&run.reconcile(broken, "--format json")),
        "4 confirmed"
    );
}

#[test]
fn a_transcript_in_no_known_format_is_an_error() {
    for (text, message) in [
        ("", "t.jsonl: no known format"),
        ("I ran the tests.\n", "t.jsonl: no known format"),
        ("{\"action\":\"run\"}\n", "t.jsonl: no known format"),
        (
            "\n{\"tool\":\"shell\",\"cmd\":\"ls\"}",
            "t.jsonl:2: a `shell` call needs `command`",
        ),
        (
            "{\"tool\":\"shell\",\"command\":\"ls\",\"exit_code\":\"ok\"}",
            "whole number",
        ),
    ] {
        let done = Run::new().reconcile(text, "");
        assert_eq!((done.code, &*done.out), (2, ""));
        assert!(done.err.contains(message), "{}", done.err);
    }
}

#[test]
fn the_stored_transcript_is_used_unless_another_is_given() {
    let mut run = failed_tests();
    let done = run.desk().deed("reconcile a.deed");
    assert!(
        done.code == 2 && done.err.contains("--transcript"),
        "{done:?}"
    );
    for piece in shell("cargo test", 0).to_string().as_bytes().chunks(20) {
        let (name, data) = ("/log".into(), piece.into());
        run.records
            .push(Record::Transcript(Transcript { name, data }));
    }
    assert_eq!(run.desk().deed("reconcile a.deed").code, 1);
    assert_eq!(run.desk().deed("verify a.deed").code, 0);
    run.told(&[shell("cargo test", 101)], "0 confirmed");
}

#[test]
fn evidence_from_another_key_is_refused() {
    let (run, desk) = (failed_tests(), failed_tests().desk());
    desk.put("a.deed", run.bytes(&run.desk()));
    desk.put("t.jsonl", shell("cargo test", 101).to_string());
    let done = desk.deed("reconcile a.deed --transcript t.jsonl");
    assert_eq!((done.code, &*done.out), (3, ""));
}

#[test]
fn the_text_names_each_fault_and_is_safe_for_a_terminal() {
    let mut run = failed_tests();
    run.shell("rm \x1b[2J").steps("unlink /w/\x1b[2J").end(0);
    let odd = json!({"id": "\x1b", "tool": "write", "path": "/w/\x07"});
    let expected = r"contradicted  1 shell: cargo test
                exit status 0 is claimed, but it exited with 101
                truncate /w/log
not observed  \u{1b} write: /w/\u{7}
                the agent did not write /w/\u{7}
unclaimed     command: rm \u{1b}[2J (event 8)
                unlink /w/\u{1b}[2J
Discrepancy: 0 of 2 calls confirmed, 1 contradicted, 1 not observed; 2 deeds unclaimed.
";
    assert_eq!(
        run.reconcile(lines(&[shell("cargo test", 0), odd]), "").out,
        expected
    );
}
