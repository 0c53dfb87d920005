//! Numbered runs, `verify --sequence`, and signed receipts.

use std::fs;

use deed_evidence::{Digest, Key, Receipt, Sequence};
use serde_json::{Value, json};

use crate::outside::{FIXTURE, named, read_back};
use crate::run::{Desk, Run};

fn key(desk: &Desk) -> Key {
    Key::load_or_create(&desk.0.path().join("key")).unwrap()
}

/// Puts a run in `runs/NAME.deed`, and gives its seal.
fn put(desk: &Desk, name: &str, run: &Run) -> Option<Digest> {
    desk.put(&format!("runs/{name}.deed"), run.bytes(desk));
    let done = desk.deed(&format!("verify runs/{name}.deed --format json"));
    serde_json::from_value(done.json()["seal"].take()).unwrap()
}

/// Runs 1 to 4, of which each was sealed before the next began.
fn chain() -> (Desk, Vec<Run>) {
    let (desk, mut runs, mut next) = (Desk::new(), Vec::new(), Sequence::default());
    for number in 1..=4 {
        let mut run = named(&format!("r{number}"), Run::new());
        next.number = number;
        run.header.sequence = Some(next.clone());
        next.sealed = vec![(number, put(&desk, &number.to_string(), &run).unwrap())];
        next.previous = Some(run.header.start_digest(&key(&desk).public()));
        runs.push(run);
    }
    (desk, runs)
}

/// The status, and the file and standing of all that is not confirmed.
fn faults(desk: &Desk, flags: &str) -> (i32, Value) {
    let done = desk.deed(&format!("verify runs {flags} --format json"));
    let reports = done.out.lines().map(|line| line.parse::<Value>().unwrap());
    let reports = reports.filter(|it| it["sequence"] != "confirmed");
    let faults = reports.map(|it| json!([it["file"], it["sequence"]]));
    (done.code, faults.collect())
}

fn remove(desk: &Desk, name: &str) {
    fs::remove_file(desk.0.path().join(format!("runs/{name}.deed"))).unwrap();
}

#[test]
fn a_missing_run_is_named_in_every_format() {
    let (desk, mut runs) = chain();
    let out = desk.deed("verify runs --sequence").out;
    let last = "4 clean. The sequence is unbroken from run 1 to 4. A run after the last one here may have been withheld.\n";
    assert!(out.ends_with(last), "{out}");
    let expected = json!([["run 40", "missing"]]);
    assert_eq!(faults(&desk, "--sequence=40"), (3, expected));
    // Run 5 is withheld, which takes no place in the sequence from those that are here.
    let withheld = Receipt::start(&named("r5", Run::new()).header);
    desk.put("r", json!(withheld).to_string());
    let out = desk.deed("verify runs --sequence --expect r").out;
    assert!(out.contains("unbroken from run 1 to 4."), "{out}");
    remove(&desk, "1");
    let expected = json!([["run 1", "missing"]]);
    assert_eq!(faults(&desk, "--sequence"), (3, expected));
    assert_eq!(faults(&desk, "--sequence=2"), (0, json!([])));
    assert_eq!(desk.deed("verify runs").code, 0);
    remove(&desk, "3");
    let out = desk.deed("verify runs --sequence=2").out;
    assert!(
        out.contains("  missing     run 3: the key SHA256:"),
        "{out}"
    );
    assert!(out.contains("2 recordings: 2 clean. The sequence is broken."));
    for format in ["sarif", "junit", "csv"] {
        let (code, found) = read_back(&desk, "verify runs --sequence=2", format);
        assert!(code == 3 && found.to_string().contains("run 3"), "{found}");
    }
    // A later first number hides no hole among the runs that are here, or before a key reaches it.
    let expected = json!([["run 3", "missing"]]);
    assert_eq!(faults(&desk, "--sequence=4"), (3, expected));
    remove(&desk, "2");
    let expected = json!([["runs 1 to 3", "missing"], ["run 40", "missing"]]);
    assert_eq!(faults(&desk, "--sequence=40"), (3, expected));
    runs[0].header.sequence.as_mut().unwrap().number = u64::MAX;
    put(&desk, "far", &runs[0]);
    let expected = json!([[format!("runs 5 to {}", u64::MAX - 1), "missing"]]);
    assert_eq!(faults(&desk, "--sequence=4"), (3, expected));
}

#[test]
fn a_run_that_is_doubled_signed_again_replaced_or_cut_is_named() {
    let (desk, mut runs) = chain();
    let second = &mut runs[1];
    let original = second.bytes(&desk);
    let only = |standing| (3, json!([["runs/2.deed", standing]]));
    // The same records under a new salt have another seal.
    desk.put("runs/2.deed", original);
    assert_eq!(faults(&desk, "--sequence"), only("re_signed"));
    second.summary = None;
    put(&desk, "2", second);
    assert_eq!(faults(&desk, "--sequence"), only("cut_short"));
    second.header.run_id = "another".into();
    put(&desk, "2", second);
    assert_eq!(faults(&desk, "--sequence"), only("re_signed"));

    let (desk, mut runs) = chain();
    let last = &mut runs[3];
    let both = (
        3,
        json!([["runs/4.deed", "doubled"], ["runs/x.deed", "doubled"]]),
    );
    last.header.run_id = "another".into();
    put(&desk, "x", last);
    assert_eq!(faults(&desk, "--sequence"), both);
    last.header.run_id = "r4".into();
    last.header.sequence.as_mut().unwrap().number = 5;
    put(&desk, "x", last);
    assert_eq!(faults(&desk, "--sequence"), both);
}

#[test]
fn each_key_has_its_own_sequence_and_a_run_with_no_number_is_never_clean() {
    let ((desk, runs), other) = (chain(), Desk::new());
    desk.put("runs/theirs.deed", runs[0].bytes(&other));
    desk.put(
        "theirs.pub",
        fs::read(other.0.path().join("key.pub")).unwrap(),
    );
    let flags = "--sequence --trust key.pub --trust theirs.pub";
    assert_eq!(faults(&desk, flags), (0, json!([])));
    put(&desk, "old", &Run::new());
    let expected = json!([["runs/old.deed", "unnumbered"]]);
    assert_eq!(faults(&desk, flags), (4, expected));
    let done = desk.deed(&format!(
        "verify {FIXTURE}.deed --trust {FIXTURE}.pub --sequence"
    ));
    assert!(done.code == 1 && done.out.contains("unnumbered"));
}

#[test]
fn a_receipt_that_is_altered_unsigned_or_of_a_second_start_confirms_nothing() {
    let (desk, runs) = chain();
    let (run, key) = (&runs[0], key(&desk));
    let seal = put(&desk, "1", run).unwrap();
    let mut second = run.header.clone();
    second.sequence.as_mut().unwrap().number = 9;
    let start = Receipt::start(&run.header);
    let end = Receipt::end(&run.header, run.summary.as_ref().unwrap(), seal);
    let line = |receipt: &Receipt| json!(receipt).to_string() + "\n";
    let both = |header, key| [&start, &end].map(|it| line(&it.clone().signed(header, key)));
    let ([signed_start, signed_end], stranger) = (both(&run.header, &key), Key::generate());
    let signed = both(&run.header, &key).concat();
    let later = |line: &str| line.replace("03:04:05", "03:04:06");
    for (receipts, code, expected) in [
        (signed.repeat(2), 0, "confirmed"),
        (line(&start) + &signed_end, 4, "unconfirmed"),
        (signed_start.clone() + &line(&end), 4, "unconfirmed"),
        (
            signed.clone() + &later(&signed_start),
            3,
            "confirmed forged",
        ),
        (signed.clone() + &later(&line(&start)), 3, "doubled"),
        (signed.clone() + &both(&second, &key)[0], 3, "doubled"),
        (both(&second, &key).concat(), 3, "re_signed"),
        (both(&run.header, &stranger).concat(), 3, "re_signed"),
    ] {
        desk.put("r", receipts);
        let done = desk.deed("verify runs/1.deed --expect r --format json");
        let reports = done.out.lines().map(|line| line.parse::<Value>().unwrap());
        let found = Vec::from_iter(reports.map(|it| it["receipt"].as_str().unwrap().to_owned()));
        assert_eq!((done.code, &*found.join(" ")), (code, expected));
    }
}

#[cfg(feature = "record")]
mod recorded {
    #[test]
    fn runs_that_overlap_are_killed_or_never_start_leave_an_unbroken_sequence() {
        let script = r#"
        mkdir $T/runs; last() { status deed verify $T/runs --sequence | tail -n 2 | sed 's/ A run after.*//'; }
        deed run -o $T/runs/killed.deed -- sh -c ': > began; sleep 600' & killed=$!
        await test -e began
        for name in a b c; do mkdir $name; (cd $name; deed run -o $T/runs/$name.deed -- true) & others="$others $!"; done
        for pid in $others; do wait $pid; done
        kill -9 $killed; wait || true
        status deed run -o $T/runs/no.deed --receipt /dev/full -- true
        deed keygen -o $T/other >&2; deed run --key $T/other -o $T/other.deed -- true
        deed verify $T/other.deed --trust $T/other.pub | grep -o 'number .*'
        deed run -o $T/runs/z.deed -- true; last
        truncate -s -1 $T/runs/b.deed; deed verify $T/runs --sequence | grep -c 'cut short .*b.deed'
        rm $T/runs/killed.deed; deed verify $T/runs --sequence | grep -o 'missing  *run 1'
        for it in $T/state/sequence-*.json; do echo '{' > $it; done; status deed run -- true
    "#;
        crate::scene::Scene::new()
            .sh(script)
            .says("run numbers: it is damaged")
            .is(&[
                "125",
                "number 1",
                "5 recordings: 1 unknown, 4 clean. The sequence is unbroken from run 1 to 5.",
                "4",
                "1",
                "missing     run 1",
                "125",
            ]);
    }
}
