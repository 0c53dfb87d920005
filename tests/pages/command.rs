//! `deed report` as a command: what it writes, and when it writes nothing.

use std::fs;
use std::os::unix::fs::MetadataExt as _;

use crate::run::Run;

#[test]
fn the_same_evidence_gives_the_same_private_page_wherever_it_lies() {
    let mut run = Run::of("write /opt/a; write /opt/b; read /w/.env");
    run.connect("192.0.2.1:80");
    run.change("/opt/a", None, Some("a\n"));
    let desk = run.desk();
    let read = |name| fs::read(desk.0.path().join(name)).unwrap();
    desk.put("far/away/a.deed", read("a.deed"));
    assert_eq!(desk.deed("report a.deed -o one.html").code, 0);
    assert_eq!(desk.deed("report far/away/a.deed -o two.html").code, 0);
    assert!(read("one.html") == read("two.html"));
    let printed = desk.deed("report a.deed -o -");
    assert!(printed.out.as_bytes() == read("one.html") && printed.err.is_empty());
    assert!(!desk.0.path().join("-").exists());
    let page = fs::metadata(desk.0.path().join("one.html")).unwrap();
    assert_eq!(page.mode() & 0o077, 0);
}

#[test]
fn a_wrong_call_names_its_cause_and_overwrites_nothing() {
    let desk = Run::new().desk();
    desk.put("bad.toml", "[[rule]]\nid = 3\n");
    desk.put("old.html", "old");
    std::os::unix::fs::symlink("a.deed", desk.0.path().join("link.html")).unwrap();
    for (call, words) in [
        ("a.deed -o a.deed", "a.deed is there already"),
        ("a.deed -o link.html", "link.html is there already"),
        ("a.deed -o key", "key is there already"),
        ("a.deed -o no/such.html", "cannot write no/such.html"),
        ("none.deed -o old.html", "none.deed: cannot read it"),
        ("a.deed --policy bad.toml -o old.html", "bad.toml"),
        ("a.deed --transcript bad.toml -o old.html", "bad.toml"),
    ] {
        let done = desk.deed(&format!("report {call}"));
        assert!(
            done.code == 2 && done.err.contains(words),
            "{call}: {done:?}"
        );
    }
    assert_eq!(desk.deed("verify a.deed").code, 0);
    assert_eq!(fs::read(desk.0.path().join("old.html")).unwrap(), b"old");
}
