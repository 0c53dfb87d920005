//! `verify` over a folder, and its SARIF, JUnit and CSV.

use std::collections::BTreeSet;

use deed_evidence::{Kind, Witness};
use serde_json::json;

use crate::outside::{HOSTILE, assert_inert, hostile, items, named, read_back, text};
use crate::run::{Desk, Run};

/// `runs/` holds a recording of each sort.
fn folder() -> Desk {
    let desk = Desk::new();
    let put = |name: &str, run: Run| {
        desk.put(&format!("runs/{name}.deed"), named(name, run).bytes(&desk))
    };
    put("clean", Run::new());
    put("matched", Run::of("read /w/app/.env"));
    let mut run = Run::new();
    run.gap(Witness::Events, &[Kind::Read], "");
    put("unknown", run);
    let mut run = Run::new();
    run.gap(Witness::Output, &[], "");
    put("harmless-gap", run);
    let mut run = Run::new();
    run.summary = None;
    put("incomplete", run);
    let mut bytes = Run::new().bytes(&desk);
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    desk.put("runs/altered.deed", bytes);
    desk.put("runs/untrusted.deed", Run::new().bytes(&Desk::new()));
    nix::unistd::mkfifo(
        &desk.0.path().join("runs/fifo.deed"),
        nix::sys::stat::Mode::S_IRWXU,
    )
    .unwrap();
    desk.put(
        "p.toml",
        "[[rule]]\nid = 'env'\nseverity = 'high'\nwhen.event = { kind = 'read', path = '**/.env' }",
    );
    desk
}

const VERIFY: &str = "verify runs --policy p.toml";

#[test]
fn one_summary_names_each_recording_that_is_not_clean_and_no_bad_file_stops_the_rest() {
    let done = folder().deed(VERIFY);
    let summary = done.out.split_once("Summary\n").unwrap().1;
    let starts = Vec::from_iter(summary.lines().map(|line| line.split(':').next().unwrap()));
    let expected = [
        "  altered     runs/altered.deed",
        "  untrusted   runs/untrusted.deed",
        "  unreadable  runs/fifo.deed",
        "  matched     runs/matched.deed",
        "  incomplete  runs/incomplete.deed",
        "  unknown     runs/incomplete.deed",
        "  unknown     runs/unknown.deed",
        "8 recordings",
    ];
    assert_eq!((done.code, &starts[..]), (3, &expected[..]));
    assert!(summary.contains(
        "2 refused, 1 unreadable, 1 with findings, 2 unknown, 2 clean. The completeness"
    ));
}

#[test]
fn a_folder_gives_the_bytes_and_the_order_of_its_files_verified_one_by_one() {
    let desk = Desk::new();
    let mut expected = String::new();
    for index in 10..22 {
        // The early files take longest, so they are not the first to be done.
        let steps = vec![format!("read /w/{index}/.env"); (22 - index) * 10];
        let name = format!("runs/{index}.deed");
        desk.put(&name, Run::of(&steps.join(";")).bytes(&desk));
        expected += &desk.deed(&format!("verify {name} --format json")).out;
    }
    assert_eq!(desk.deed("verify runs --format json").out, expected);
}

#[test]
fn sarif_meets_its_schema_and_has_a_located_result_for_all_that_is_not_clean() {
    let (code, results) = read_back(&folder(), VERIFY, "sarif");
    let found = items(&results).map(|it| {
        ["recording", "rule", "level", "uri"]
            .map(|key| text(&it[key]))
            .join(" ")
    });
    let expected = [
        "runs/altered.deed deed/refused error runs/altered.deed",
        "runs/fifo.deed deed/refused error runs/fifo.deed",
        "runs/harmless-gap.deed deed/gap note runs/harmless-gap.deed",
        "runs/incomplete.deed deed/incomplete error runs/incomplete.deed",
        "runs/incomplete.deed deed/unknown error runs/incomplete.deed",
        "runs/incomplete.deed deed/gap note runs/incomplete.deed",
        "runs/matched.deed env error app/.env",
        "runs/unknown.deed deed/unknown error runs/unknown.deed",
        "runs/unknown.deed deed/gap note runs/unknown.deed",
        "runs/untrusted.deed deed/refused error runs/untrusted.deed",
    ];
    assert_eq!(
        (code, Vec::from_iter(found)),
        (3, expected.map(String::from).to_vec())
    );
    let fingerprints = BTreeSet::from_iter(items(&results).map(|it| text(&it["fingerprint"])));
    assert_eq!(fingerprints.len(), expected.len());
}

#[test]
fn junit_fails_a_match_and_errs_on_what_is_unknown_or_refused() {
    let (code, cases) = read_back(&folder(), VERIFY, "junit");
    let found = items(&cases).map(|it| {
        ["suite", "outcome", "type"]
            .map(|key| text(&it[key]))
            .join(" ")
    });
    let expected = [
        "runs/altered.deed Error altered",
        "runs/fifo.deed Error unreadable",
        "runs/harmless-gap.deed Skipped gaps",
        "runs/incomplete.deed Error incomplete",
        "runs/incomplete.deed Skipped gaps",
        "runs/incomplete.deed Error unknown",
        "runs/matched.deed Failure matched",
        "runs/unknown.deed Skipped gaps",
        "runs/unknown.deed Error unknown",
        "runs/untrusted.deed Error untrusted",
    ];
    assert_eq!(
        (code, Vec::from_iter(found)),
        (3, expected.map(String::from).to_vec())
    );
    assert!(text(&cases[6]["text"]).contains("read /w/app/.env, event 1"));
}

#[test]
fn csv_has_a_row_for_each_rule_and_for_each_refused_file() {
    let (code, rows) = read_back(&folder(), VERIFY, "csv");
    let keys = ["file", "status", "evidence", "gaps", "verdict"];
    let found = items(&rows).map(|it| keys.map(|key| text(&it[key])).join(","));
    let expected = [
        "runs/altered.deed,refused,altered,,",
        "runs/clean.deed,clean,intact,0,not_matched",
        "runs/fifo.deed,unreadable,unreadable,,",
        "runs/harmless-gap.deed,clean,intact,1,not_matched",
        "runs/incomplete.deed,unknown,incomplete,1,unknown",
        "runs/matched.deed,matched,intact,0,matched",
        "runs/unknown.deed,unknown,intact,1,unknown",
        "runs/untrusted.deed,refused,untrusted,,",
    ];
    assert_eq!(
        (code, Vec::from_iter(found)),
        (3, expected.map(String::from).to_vec())
    );
}

#[test]
fn only_a_clean_recording_gives_an_export_with_nothing_in_it() {
    let desk = Run::new().desk();
    desk.put("empty/notes.txt", "");
    for format in ["sarif", "junit"] {
        assert_eq!(read_back(&desk, "verify a.deed", format), (0, json!([])));
        let (code, found) = read_back(&desk, "verify empty absent.deed", format);
        assert_eq!((code, items(&found).count()), (2, 2));
    }
}

#[test]
fn a_withheld_run_shows_in_every_export() {
    let desk = Run::new().desk();
    desk.put(
        "r",
        r#"{"deed_receipt":1,"run_id":"gone","time":"t","stage":"start"}"#,
    );
    for format in ["sarif", "junit", "csv"] {
        let (code, found) = read_back(&desk, "verify a.deed --expect r", format);
        let said = [&found[0], &found[1]].map(ToString::to_string);
        assert!(
            code == 3 && said[0].contains("extra") && said[1].contains("withheld"),
            "{found}"
        );
    }
}

#[test]
fn hostile_text_stays_text_in_every_export() {
    let desk = Desk::new();
    let name = format!("runs/{}.deed", HOSTILE.replace('/', "|"));
    desk.put(&name, hostile().bytes(&desk));

    let (_, results) = read_back(&desk, "verify runs", "sarif");
    for result in items(&results) {
        let bare = text(&result["message"])
            .replace("\\\\", "")
            .replace("\\[", "")
            .replace("{{", "");
        assert!(!bare.contains(['[', '{', '<']), "{bare}");
        assert_inert(text(&result["message"]));
        let is_safe = |it: char| it.is_ascii_alphanumeric() || "%/-._~".contains(it);
        assert!(text(&result["uri"]).chars().all(is_safe), "{result}");
    }
    assert!(items(&results).any(|it| it["path"] == name));
    assert!(items(&results).any(|it| it["path"] == format!("\u{fffd}{HOSTILE}/.env")));

    let (_, cases) = read_back(&desk, "verify runs", "junit");
    assert!(items(&cases).any(|it| text(&it["text"]).contains("]]></testcase></script>")));

    desk.put("a.deed", hostile().bytes(&desk));
    for (command, start) in [("verify runs", "runs/"), ("show a.deed", "\"'")] {
        let (_, rows) = read_back(&desk, command, "csv");
        assert!(
            rows.to_string()
                .contains(&format!("{start}=cmd|'x'!A1;'@SUM(1),")),
            "{rows}"
        );
    }
}

#[test]
fn hostile_text_is_escaped_in_every_terminal_view_and_json_still_gives_it_back() {
    let desk = hostile().desk();
    desk.put(
        "log.jsonl",
        json!({"id": HOSTILE, "tool": "shell", "command": HOSTILE}).to_string(),
    );
    for command in [
        "verify a.deed a.deed",
        "verify a.deed --format json",
        "show a.deed",
        "show a.deed --format jsonl",
        "diff a.deed",
        "diff a.deed --format json",
        "diff a.deed --patch",
        "replay a.deed --all",
        "reconcile a.deed --transcript log.jsonl",
        "reconcile a.deed --transcript log.jsonl --format json",
    ] {
        let done = desk.deed(command);
        assert!(done.out.contains("[2J"), "{command}: {done:?}");
        assert_inert(&(done.out + &done.err));
    }
    assert_eq!(
        desk.deed("verify a.deed --format json").json()["command"][0],
        HOSTILE
    );
}

#[test]
fn every_format_names_the_policy_the_verifier_the_key_and_what_was_accepted() {
    let desk = Run::of("read /w/.env").desk();
    let key = std::fs::read_to_string(desk.0.path().join("key.pub")).unwrap();
    desk.put("signers", format!("ada@example.com {key}"));
    desk.put(
        "p.toml",
        "[[rule]]\nid = 'env'\nwhen.event = { kind = 'read', path = '**/.env' }
        [[accept]]\nrule = 'env'\npath = '/w/.env'\nreason = 'the tests load it'",
    );
    let given = "a.deed --policy p.toml --trust signers";
    let report = desk.deed(&format!("verify {given} --format json")).json();
    let formats = ["text", "json", "sarif", "junit", "csv"];
    let commands = formats.map(|format| format!("verify {given} --format {format}"));
    for command in commands.into_iter().chain([format!("report {given} -o -")]) {
        let done = desk.deed(&command);
        for part in [
            text(&report["policy"]),
            env!("CARGO_PKG_VERSION"),
            "ada@example.com",
            "the tests load it",
            "/w/.env",
        ] {
            assert!(
                done.code == 0 && done.out.contains(part),
                "{command}: {part}"
            );
        }
        assert!(!done.out.contains("primaryLocationLineHash"));
    }
    assert!(!desk.0.path().join("-").exists());
    let verify = format!("verify {given}");
    assert_eq!(read_back(&desk, &verify, "junit"), (0, json!([])));
    assert_eq!(read_back(&desk, &verify, "csv").1[0]["accepted"], "1");
}
