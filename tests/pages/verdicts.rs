//! The first screen never looks cleaner than `deed verify`.

use deed_evidence::{Level, Mount, Record, Transcript, Witness};
use serde_json::json;

use crate::report;
use crate::run::{Desk, Run};

#[test]
fn the_first_screen_gives_signer_integrity_gaps_and_findings_by_severity() {
    let desk = Run::of("write /opt/x; write /home/u/.ssh/authorized_keys; read /w/.env").desk();
    let verified = desk.deed("verify a.deed --format json").json();
    let mut page = report(&desk, "", 0);
    page.shows("h1", &crate::built_in_matched(3))
        .shows(
            ".tile.good",
            verified["signer"]["fingerprint"].as_str().unwrap(),
        )
        .shows(".tile.good", "Intact and sealed")
        .shows(".tile.good", "Gaps None")
        .shows("footer", verified["seal"].as_str().unwrap());
    assert_eq!(
        page.texts(".finding .badge"),
        ["critical", "high", "medium"]
    );
    assert_eq!(
        page.texts(".finding h3")[0],
        "Who may log in by SSH was changed"
    );
    page.shows_at_once(".finding", "Who may log in by SSH was changed");
}

#[test]
fn a_clean_run_is_called_clean_unless_the_agents_account_differs() {
    let mut run = Run::of("read /w/a");
    report(&run.desk(), "", 0)
        .shows(
            ".good h1",
            &format!("Clean: {}", crate::built_in_matched(0)),
        )
        .shows(".tile.plain", "Not compared");

    let claim = r#"{"id":"1","tool":"shell","command":"cargo test","exit_code":0}"#;
    let (name, data) = ("log.jsonl".into(), claim.into());
    run.records
        .push(Record::Transcript(Transcript { name, data }));
    let mut page = report(&run.desk(), "", 0);
    page.shows(".doubt h1", "said and done differ")
        .shows_at_once(
            ".tile.bad",
            "They differ 0 of 1 call confirmed. 1 call left no trace.",
        )
        .shows(".dispute", "cargo test")
        .click(".tile.bad a", "Compare")
        .shows(".sides tr", "not observed cargo test shell · exit status 0");
}

#[test]
fn a_gap_or_a_missing_seal_is_never_shown_as_clean() {
    let mut lossy = Run::of("read /w/a");
    lossy.gap(Witness::Events, &[], "");
    let mut cut = Run::of("read /w/a");
    cut.summary = None;
    for (run, code, words) in [(lossy, 0, "1 gap"), (cut, 4, "Cut short")] {
        let desk = run.desk();
        let verified = desk.deed("verify a.deed --format json").json();
        let rules = verified["rules"].as_array().unwrap().iter();
        let unknown = rules.filter(|rule| rule["verdict"] == "unknown").count();
        let mut page = report(&desk, "", code);
        page.shows(".doubt h1", "Not shown to be clean")
            .shows(".tile.doubt", words)
            .shows(
                "section li",
                verified["gaps"][0]["detail"].as_str().unwrap(),
            )
            .shows("section li", "Ran at least 1 process")
            .lacks("body", "Clean");
        if run.summary.is_none() {
            page.shows("section li", "Which paths it changed is not known")
                .shows("h1", "The recording was cut short");
            for view in ["Files", "Network", "Output"] {
                page.view(view).shows(".empty", "was cut short");
            }
            page.view("Said against done")
                .shows(".note", "was cut short")
                .view("Summary");
        }
        assert_eq!(page.texts(".finding .badge"), vec!["unknown"; unknown]);
        for view in ["Processes", "Timeline", "Network"] {
            page.view(view)
                .shows(".note.doubt", "may not be all")
                .shows("header .doubt", "Not shown to be clean");
        }
    }
}

#[test]
fn names_that_were_taken_on_trust_are_said_to_be() {
    let mut run = Run::of("read /w/a");
    run.header.mounts = vec![Mount::new("/".into(), "ext4".into(), false, Level::Syscall)];
    let desk = run.desk();
    report(&desk, "", 0).shows(".doubt h1", "Not shown to be clean");
    report(&desk, "--accept-level syscall", 0)
        .shows("h1", "Clean")
        .shows(".tile.doubt", "taken on trust");
}

#[test]
fn altered_or_untrusted_evidence_replaces_the_page_with_one_that_holds_nothing_of_it() {
    let run = Run::of("read /w/telltale/.env; read /w/b");
    let (desk, stranger) = (run.desk(), Desk::new());
    let mut altered = run.bytes(&desk);
    let last = altered.len() - 1;
    altered[last] ^= 1;
    for (bytes, words) in [
        (altered, "Altered"),
        (run.bytes(&stranger), "Not a trusted key"),
    ] {
        desk.put("a.html", "an earlier page");
        desk.put("a.deed", bytes);
        let mut page = report(&desk, "", 3);
        page.shows(".bad h1", "no verdicts")
            .shows(".tile.bad", words);
        assert!(page.texts(".good, nav, .finding").is_empty());
        let html = std::fs::read_to_string(desk.0.path().join("a.html")).unwrap();
        assert!(!html.contains("telltale") && !html.contains("secret-read"));
    }
}

#[test]
fn rules_of_ones_own_are_shown_with_what_they_rest_on() {
    let mut run = Run::of("write /w/a");
    run.change("/w/a", None, Some("token\n"));
    run.print(deed_evidence::Stream::Stdout, "all passed\n");
    let desk = run.desk();
    desk.put(
        "mine.toml",
        "[[rule]]\nid = 'state'\nwhen = { file = { path = '/w/a', contains = 'token' } }\n\
         [[rule]]\nid = 'talk'\nwhen = { output = { contains = 'passed' } }\n\
         [[rule]]\nid = 'idle'\nwhen = { not = { event = { kind = 'exec', argv = 'cargo' } } }\n",
    );
    report(&desk, "--policy mine.toml", 0)
        .shows(".lead", "Judged by mine.toml")
        .shows(".finding", "talk This rests on the command's output alone")
        .shows(".finding", "idle What the rule expects did not happen")
        .click(".finding a", "Diff")
        .shows(".target .diff", "+token");
}

#[test]
fn without_scripts_the_page_says_what_verify_says() {
    let desk = Run::of("read /w/.env").desk();
    let mut page = report(&desk, "", 0);
    page.call(
        "Emulation.setScriptExecutionDisabled",
        json!({"value": true}),
    );
    page.load(&desk.0.path().join("a.html"));
    let verified = desk.deed("verify a.deed").out;
    page.shows(
        "body",
        &Vec::from_iter(verified.split_whitespace()).join(" "),
    );
}

#[test]
fn a_finding_says_if_its_change_was_thrown_away_and_one_that_lasted_comes_first() {
    let mut run = Run::of("write /home/u/.bashrc; write /etc/crontab");
    run.change("/etc/crontab", Some("a"), Some("b")).kept = true;
    run.change("/home/u/.bashrc", Some("a"), Some("b"));
    let mut page = report(&run.desk(), "", 0);
    let findings = [
        "high A scheduled job was changed",
        "high A shell start-up file was changed thrown away",
        "medium A file outside the workspace was changed",
    ];
    assert_eq!(page.texts(".worst p"), findings);
    page.shows(".ground", "write /home/u/.bashrc thrown away")
        .lacks(".ground", "/etc/crontab thrown away");
}

#[test]
fn a_seal_that_was_stamped_late_is_on_the_first_screen() {
    let desk = Run::new().desk();
    let mut page = report(&desk, "", 0);
    // Real tokens are tested with `verify`. This gives the page what they would have.
    let path = desk.0.path().join("a.html");
    let html = std::fs::read_to_string(&path).unwrap();
    let late = r#"{"state":"attested","seal":{"late_by_seconds":314}}"#;
    let html = html.replace(r#"{"state":"claimed"}"#, late);
    let html = html.replace(r#""attested":[null,null]"#, r#""attested":["noon","dusk"]"#);
    std::fs::write(&path, html).unwrap();
    page.lacks("main", "stamped late")
        .reload()
        .shows_at_once(".note.doubt", "stamped late, at dusk")
        .shows(".tile.doubt", "Started noon. Sealed by dusk.");
}
