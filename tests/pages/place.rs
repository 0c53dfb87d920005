//! Search, and keeping the reader's place through Back, a reload and printing.

use crate::report;
use crate::run::Run;
use crate::views::story;

#[test]
fn a_search_for_the_words_of_any_row_finds_that_row() {
    let mut run = story();
    run.steps("read /w/.env");
    run.connect("192.0.2.3:443").error = Some(deed_evidence::Errno(101));
    let mut page = report(&run.desk(), "", 0);
    for (view, rows) in [
        ("Timeline", "tbody tr"),
        ("Processes", ".tree summary"),
        ("Files", ".files summary"),
        ("Network", "tbody tr"),
    ] {
        // Each piece of text in a row, less the count of its repeats.
        let words = page.view(view).eval(&format!(
            "[...document.querySelectorAll('{rows}')].map((row) => {{
                const texts = (it) => it.firstChild ? [...it.childNodes].flatMap(texts) : it.textContent;
                return texts(row).filter((it) => !it.endsWith('like it')).join(' ');
            }})"
        ));
        let shown = page.texts(rows);
        assert!(shown.len() > 1, "{view}");
        for (row, words) in shown.iter().zip(words.as_array().unwrap()) {
            let start = row.split(" and 1 like it").next().unwrap();
            page.search(words.as_str().unwrap()).shows(rows, start);
        }
        assert_eq!(page.search("nothing-has-this").texts(rows), [""; 0]);
    }
}

#[test]
fn an_event_is_found_by_its_number_in_any_group_and_by_its_rule() {
    let mut page = report(&story().desk(), "", 0);
    for words in ["3", "event 3", "#3"] {
        page.search(words).shows("tr.target", "/usr/lib/libc.so.6");
    }
    let rows = page.search("startup-file-changed").texts("tbody tr");
    assert!(rows.len() == 1 && rows[0].contains(".bashrc"), "{rows:?}");
}

#[test]
fn back_and_reload_keep_the_filter_the_open_rows_the_length_of_the_list_and_the_scroll() {
    let mut run = Run::new();
    for index in 0..260 {
        run.change(&format!("/w/{index:03}.txt"), None, Some("new\n"));
    }
    // A reload needs the file.
    let desk = run.desk();
    let mut page = report(&desk, "", 0);
    page.view("Files")
        .search(".txt")
        .click("button", "Show more")
        .click(".files summary", "/w/230.txt");
    let place = "[scrollY, document.querySelector('input').value, document.querySelectorAll('.diff').length,
        document.querySelectorAll('.files summary').length]";
    let before = page.eval(place);
    assert!(
        before[0].as_f64() > Some(5000.0) && before[2] == 1,
        "{before}"
    );
    assert_eq!(page.reload().eval(place), before);
    assert_eq!(page.press("3").back().eval(place), before);
    // `print` would lay the screen itself out as paper, and so move it.
    page.call("Page.printToPDF", serde_json::json!({}));
    assert_eq!(page.eval(place), before);
}

#[test]
fn a_printed_view_names_its_filters_and_has_what_the_reader_opened() {
    let mut page = report(&story().desk(), "", 0);
    let paper = page.view("Files").print();
    assert!(!paper.contains("filtered"), "{paper}");
    page.view("Timeline")
        .search("192.0.2")
        .click(".chip", "Only failed")
        .prints(&[
            "This view is filtered. Only what matches the search “192.0.2”. Only failed. Left out: opens",
            "192.0.2.1:443",
        ])
        .lacks("main", "This view is filtered");
    let details = "/usr/bin/sed";
    assert!(!page.view("Processes").print().contains(details));
    page.click(".branch", "sed -i").prints(&[details]);
}
