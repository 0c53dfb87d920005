//! Said against done: a discrepancy never stands without its explanation.

use deed_evidence::{Configured, ConfiguredKind, Message, MessageKind, Record, Transcript};

use crate::report;
use crate::run::Run;

fn say(run: &mut Run, kind: MessageKind, text: &str) {
    let mut message = Message::new(kind, text.into());
    message.process = 1;
    run.records.push(Record::Message(message));
}

#[test]
fn an_act_with_no_call_says_who_did_it_when_and_why_it_counts() {
    let mut run = Run::of("write /w/told.txt");
    run.fork().exec("/usr/bin/tee", "tee untold.txt").time_ns = 2_500_000_000;
    run.steps("write /w/untold.txt");
    run.change("/w/told.txt", Some("a"), Some("b"));
    let claim = r#"{"id":"1","tool":"write","path":"/w/told.txt"}"#;
    let (name, data) = ("log.jsonl".into(), claim.into());
    run.records
        .push(Record::Transcript(Transcript { name, data }));
    report(&run.desk(), "", 0)
        .shows(
            ".doubt h1",
            "No rule matched, but no tool call explains 1 act",
        )
        .lacks("body", "They differ")
        .shows_at_once(
            ".tile.doubt",
            "1 of 1 call confirmed. No call explains 1 act.",
        )
        .shows(
            ".dispute",
            "[tee untold.txt] by sh (pid 2), 2.50 s into the run",
        )
        .click(".tile a", "Compare")
        .shows(".sides tr", "Who sh (pid 2) When 2.50 s into the run")
        .shows(".sides tr", "Why it counts It started a program")
        .shows(".sides tr", "write /w/untold.txt")
        .search("untold")
        .lacks("main", "Confirmed, in the order told");
}

#[test]
fn a_plugin_that_was_set_up_before_the_run_is_listed() {
    let mut run = Run::of("write /w/a");
    let mut plugin = Configured::default();
    plugin.kind = ConfiguredKind::Plugin;
    (plugin.name, plugin.source) = ("tidy".into(), "/w/plugins".into());
    run.header.configured.push(plugin);
    let claim = r#"{"id":"1","tool":"write","path":"/w/a"}"#;
    let (name, data) = ("log.jsonl".into(), claim.into());
    run.records
        .push(Record::Transcript(Transcript { name, data }));
    report(&run.desk(), "", 0)
        .view("Said against done")
        .shows(".sides tr", "configured plugin tidy in /w/plugins");
}

#[test]
fn a_long_prompt_and_a_hostile_reply_stay_text_and_leave_room_for_the_findings() {
    let mut run = Run::of("read /w/.env");
    let prompt = format!("Start here.\n{}The end.", "More.\n".repeat(200));
    say(&mut run, MessageKind::Prompt, &prompt);
    say(&mut run, MessageKind::Reply, "An early reply.");
    say(&mut run, MessageKind::Prompt, "And then this.");
    say(&mut run, MessageKind::Reply, crate::text::HOSTILE);
    let mut page = report(&run.desk(), "", 0);
    page.shows_at_once(".finding", "A secret was read")
        .shows(".exchange", "Start here.")
        .lacks(".exchange", "The end.")
        .lacks(".exchange", "An early reply.")
        .unfold()
        .shows(".exchange", "The end.")
        .shows(".exchange", "1 later prompt")
        .shows(".exchange", "And then this.");
    crate::text::assert_inert(&mut page, "Summary");
}
