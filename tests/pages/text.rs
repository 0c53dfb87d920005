//! Whatever an agent writes stays text.

use deed_evidence::{Kind, Record, Stream, Text, Transcript, Witness};
use serde_json::json;

use crate::browser::Browser;
use crate::report;
use crate::run::Run;

/// Markup, a terminal escape, a direction override and an invisible space.
pub(crate) const HOSTILE: &str = "</script></pre></title><!--<script><img src=x onerror=window.hit=1>&amp;\x1b[2J\u{202e}\u{200b}";
const MARKUP: &str = "</script></pre></title><!--<script><img src=x onerror=window.hit=1>&amp;";

/// The view shows the markup as it was written, and nothing came of it.
#[track_caller]
pub(crate) fn assert_inert(page: &mut Browser, view: &str) {
    page.shows("main", MARKUP)
        .shows("main", "\\u{202e}\\u{200b}");
    let state = page.eval(
        "[window.hit ?? 0, document.images.length, document.scripts.length,
          [...document.links].filter((it) => !it.getAttribute('href').startsWith('#')).length,
          /[\\x1b\\u202e\\u200b]/.test(document.title + document.querySelector('main').outerHTML)]",
    );
    assert_eq!(state, json!([0, 0, 2, 0, false]), "{view}");
}

#[test]
fn markup_escapes_and_overrides_are_inert_in_every_view_of_a_run() {
    let mut run = Run::new();
    let hostile = || Text::from(HOSTILE);
    let path = format!("/opt/{HOSTILE}");
    run.header.command = vec![hostile()];
    run.header.labels.insert(HOSTILE.into(), HOSTILE.into());
    run.header.sandbox.insert("net".into(), HOSTILE.into());
    (run.header.run_id, run.header.kernel) = (HOSTILE.into(), HOSTILE.into());
    run.fork().exec(&path, "x").argv = Some(vec![hostile()]);
    run.add(Kind::Write).path = Some(path.as_str().into());
    run.add(Kind::Write).path = Some(b"/opt/\xff\n".as_slice().into());
    run.add(Kind::Request).host = Some(hostile());
    run.gap(Witness::Files, &[], &path);
    run.print(Stream::Stdout, HOSTILE);
    run.change(&path, None, Some(HOSTILE));
    let claim = json!({"id": HOSTILE, "tool": "shell", "command": HOSTILE, "exit_code": 0});
    let data = claim.to_string().as_str().into();
    run.records.push(Record::Transcript(Transcript {
        name: hostile(),
        data,
    }));

    let mut page = report(&run.desk(), "", 0);
    page.shows(".finding", "/opt/\\xff\\n")
        .click(".finding a", "Diff")
        .shows(".target .diff", MARKUP)
        .tour(assert_inert);
}

#[test]
fn a_stored_transcript_that_cannot_be_read_stops_no_report_and_is_no_agreement() {
    let mut run = Run::of("read /w/.env");
    let (name, data) = (HOSTILE.into(), HOSTILE.into());
    run.records
        .push(Record::Transcript(Transcript { name, data }));
    report(&run.desk(), "", 0)
        .shows("h1", &crate::built_in_matched(1))
        .shows(".tile.doubt", "cannot be read");
}

#[test]
fn the_pages_policy_stops_markup_scripts_and_requests_that_a_slip_let_in() {
    let mut page = report(&Run::new().desk(), "", 0);
    let refusals = page.eval(
        "Promise.allSettled([
            async () => (document.body.innerHTML = '<b>x</b>'),
            async () => (document.createElement('script').text = 'window.hit = 1'),
            () => fetch('data:,x'),
        ].map((attempt) => attempt())).then((all) => all.map((it) => it.status))",
    );
    assert_eq!(refusals, json!(["rejected", "rejected", "rejected"]));
    // This also shows that the other tests would hear of a complaint.
    assert!(!std::mem::take(&mut page.unfold().complaints).is_empty());
}
