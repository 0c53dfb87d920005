//! What does not fit on a page is counted, and what a finding cites always fits.

use deed_evidence::{Errno, Key, Kind, Stream, Summary, Writer};

use crate::report;
use crate::run::{Desk, Run};

#[test]
fn a_flood_is_summarised_aloud_and_crowds_out_no_finding_and_no_other_group() {
    let mut run = Run::new();
    for index in 0..41_999 {
        run.steps(&format!("write /w/flood/{index}"));
    }
    for _ in 0..20_100 {
        run.process = 1;
        run.fork();
    }
    run.exec("/usr/bin/tee", &format!("tee {}end", "x".repeat(5000)));
    run.steps("write /home/u/.bashrc; read /w/late.txt");
    run.add(Kind::Exit);
    for index in 0..5100 {
        run.change(&format!("/opt/flood/{index}"), None, Some("x\n"));
    }
    run.change("/home/u/.bashrc", None, Some("alias late\n"));
    run.print(
        Stream::Stdout,
        &format!("{}last words", "y\n".repeat(100_000)),
    );

    let desk = Desk::new();
    let key = Key::load_or_create(&desk.0.path().join("key")).unwrap();
    let mut bytes = Vec::new();
    let mut writer = Writer::new(&mut bytes, key, &run.header).unwrap();
    for record in run.records {
        writer.write(record).unwrap();
    }
    writer.seal(&Summary::default()).unwrap();
    desk.put("a.deed", bytes);

    let mut page = report(&desk, "", 0);
    page.shows(".note", "lists only part of it")
        .click(".note a", "left out")
        .shows(".target", "all 62,104 events")
        .shows(
            ".target",
            "12,101 events among changes (2,000); opens, forks and exits (10,101)",
        )
        .shows(".target", "100 later processes")
        .shows(".target", "100 changed paths")
        .shows(".target", "4,000 diffs")
        .shows(".target", "68,938 bytes of output");
    page.click(".finding a", "Event")
        .shows("tr.target", "write /home/u/.bashrc")
        .shows(".strip", "hatched where some are left out")
        .shows("tbody", "read /w/late.txt")
        .shows("tbody", "characters left out] xxx")
        .shows(
            ".note",
            "12,101 of 62,104 events are not on this page, nor searched",
        );
    let before = page.texts("tbody tr").len();
    assert_eq!(
        page.click("button", "Show earlier").texts("tbody tr").len(),
        before + 200
    );
    page.view("Summary")
        .click(".finding a", "Process")
        .shows(".target", "xxxend");
    page.view("Summary")
        .click(".finding a", "Diff")
        .shows(".target .diff", "+alias late");
    page.view("Output").shows("pre", "last words");
}

#[test]
fn a_finding_leads_to_more_attempts_than_verify_lists() {
    let mut run = Run::of("read /w/.env");
    run.fork().exec("/usr/bin/curl", "curl -T .env");
    for port in 1000..1150 {
        run.connect(&format!("192.0.2.1:{port}")).error = Some(Errno(101));
    }
    let mut page = report(&run.desk(), "", 0);
    page.click(".finding a", "All its 151 events")
        .shows("tbody tr", "192.0.2.1:1149 (failed: ENETUNREACH)blocked");
    assert_eq!(page.texts("tr.cited").len(), 151);
}
