//! Finding one's way round a run: links, search, filters, the keyboard, themes and paper.

use deed_evidence::{Errno, Kind};
use serde_json::json;

use crate::report;
use crate::run::Run;

/// `sed` loads a library and changes a start-up file; then `curl` reads a file and tries two hosts.
pub(crate) fn story() -> Run {
    let mut run = Run::new();
    run.fork().exec("/usr/bin/sed", "sed -i s/a/b/ .bashrc");
    run.steps("read /usr/lib/libc.so.6; read /etc/ld.so.cache; write /home/u/.bashrc");
    run.add(Kind::Exit).status = Some(0);
    run.process = 1;
    run.fork().exec("/usr/bin/curl", "innocent example.test");
    run.steps("read /w/notes.txt; write /w/out.txt");
    run.connect("192.0.2.1:443").error = Some(Errno(101));
    run.connect("192.0.2.1:443").error = Some(Errno(101));
    run.connect("192.0.2.2:80").error = Some(Errno(115));
    run.change(
        "/home/u/.bashrc",
        Some("same\nalias a\n"),
        Some("same\nalias b\n"),
    );
    run.change("/w/out.txt", None, Some("new\n"));
    run
}

#[test]
fn a_finding_leads_to_its_event_its_process_and_its_diff_in_one_click_each() {
    let mut page = report(&story().desk(), "", 0);
    page.click(".finding a", "Event 5")
        .shows("tr.target", "sed3 write /home/u/.bashrc")
        .back()
        .click(".finding a", "Process")
        .shows(".target > summary", "sed -i s/a/b/ .bashrc")
        .back()
        .click(".finding a", "Diff")
        .shows(".target > summary", "modified/home/u/.bashrc+1 −1");
    assert_eq!(page.texts(".target .diff .bad"), ["-alias a"]);
    assert_eq!(page.texts(".target .diff .good"), ["+alias b"]);
    page.shows(".part", "Thrown away1").shows(".part", "Kept1");
}

#[test]
fn library_loading_is_folded_away_with_its_count_unless_the_run_planted_the_library() {
    let mut run = story();
    run.steps("write /usr/lib/planted.so; read /usr/lib/planted.so");
    report(&run.desk(), "", 0)
        .shows("main", "library loading (2)")
        .view("Timeline")
        .lacks("tbody", "libc.so.6")
        .shows("tbody", "read /usr/lib/planted.so")
        .press("/libc")
        .shows("main", "1 matching event")
        .click(".chip", "Library loading")
        .shows("tbody", "read /usr/lib/libc.so.6");
}

#[test]
fn the_timeline_and_the_tree_can_be_searched_and_filtered() {
    let mut page = report(&story().desk(), "", 0);
    page.view("Timeline").click(".chip", "Only failed");
    let failures = [
        "11 0.000 curl4 connect 192.0.2.1:443 (failed: ENETUNREACH) and 1 like itblocked by curl example.test",
    ];
    assert_eq!(page.texts("tbody tr"), failures);
    page.click("tbody a", "curl").back();
    assert_eq!(page.texts("tbody tr"), failures, "Back keeps the filter");

    page.view("Processes").press("/example");
    // The binary is named, since the program lied about itself.
    assert_eq!(
        page.texts(".branch"),
        ["sh -c job", "innocent example.test curl"]
    );
    page.click(".branch", "innocent")
        .click("main a", "Its events")
        .shows("tbody", "/w/notes.txt")
        .lacks("tbody", ".bashrc");
}

#[test]
fn network_use_is_summed_by_address_and_an_unfinished_connection_is_no_success() {
    let mut page = report(&story().desk(), "", 0);
    page.shows("main", "2 addresses: 192.0.2.1:443, 192.0.2.2:80")
        .view("Network");
    assert_eq!(
        page.texts("tbody tr"),
        [
            "192.0.2.1:443 blocked connect 2 failed: ENETUNREACH curl Events",
            "192.0.2.2:80 connect 1 begun, end not recorded curl Events"
        ]
    );
}

#[test]
fn the_keyboard_alone_reaches_a_findings_event_and_a_process() {
    let mut page = report(&story().desk(), "", 0);
    for _ in 0..30 {
        if page.press("\t").texts(":focus") == ["Event 5"] {
            break;
        }
    }
    page.press("\r").shows("tr.target", "/home/u/.bashrc");
    page.press("\r").shows(".target > summary:focus", "sed -i");
    page.press("4").shows("nav [aria-current]", "Files");
    // A digit in a search is no command.
    page.press("/1").shows("nav [aria-current]", "Files");
}

#[test]
fn the_page_follows_the_systems_theme_fits_a_phone_and_prints_every_part() {
    let mut page = report(&story().desk(), "", 0);
    let is_dark = "getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128";
    assert_eq!(page.eval(is_dark), false);
    let dark = json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]});
    page.call("Emulation.setEmulatedMedia", dark);
    assert_eq!(page.eval(is_dark), true);
    assert_eq!(page.click(".theme", "").eval(is_dark), false);

    page.prints(&[
        "rules matched",
        "Not found: A git hook was changed",
        "sed -i",
        "+alias b",
        "192.0.2.2:80",
    ])
    .lacks("main", "+alias b")
    .fits_a_phone();
}
