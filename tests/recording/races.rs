//! A second thread cannot have an operation put down to the wrong file.

use crate::filesystems::{OVERLAY, SUBVOLUME};
use crate::run::{PLACES, Run};

fn race(call: &str, kind: &str) {
    for place in PLACES {
        let run = Run::new("echo a > a; echo b > b", place, &format!("$W race {call}"));
        let recorded = ["$T/w/a", "$T/w/b"].map(|path| {
            let events = run
                .only(kind)
                .into_iter()
                .filter(|event| event["path"] == path);
            let events = events
                .inspect(|event| assert!(event["source"] == "kernel" && event["error"].is_null()));
            events
                .map(|event| event["count"].as_u64().unwrap_or(1))
                .sum::<u64>()
        });
        assert_eq!(
            format!("{} {}\n", recorded[0], recorded[1]),
            run.out,
            "{place}"
        );
        assert!(!recorded.contains(&0), "the second thread never ran");
    }
}

#[test]
fn a_swapped_descriptor_does_not_misname_a_write() {
    race("write", "write");
}

#[test]
fn a_swapped_descriptor_does_not_misname_a_read() {
    race("read", "read");
}

#[test]
fn a_swapped_descriptor_does_not_misname_a_mapping() {
    race("map", "read");
}

#[test]
fn a_rewritten_path_does_not_misname_a_delete() {
    race("unlink", "unlink");
}

#[test]
fn a_rewritten_path_does_not_misname_a_rename() {
    race("rename", "rename");
}

#[test]
fn a_rewritten_path_does_not_misname_a_chmod_on_an_overlay_or_a_subvolume() {
    for workspace in [OVERLAY, SUBVOLUME] {
        let run = Run::new(&format!("touch a b\n{workspace}"), "", "$W race chmod");
        let count = |name| {
            run.of("chmod")
                .iter()
                .filter(|it| it.starts_with(name))
                .count()
        };
        assert_eq!(
            format!("{} {}\n", count("chmod a "), count("chmod b ")),
            run.out
        );
    }
}

#[test]
fn a_read_that_overtakes_a_rename_leaves_a_gap_on_the_old_name() {
    let before = "mkdir $(seq 0 199); for n in $(seq 0 199); do echo x > $n/.env; done";
    let run = Run::with_gaps(before, "", "$W overtake 200");
    let lines = run.of("read rename gap");
    let place = |line: String| lines.iter().position(|it| *it == line);
    for n in 0..200 {
        let renamed = place(format!("rename {n}/.env {n}/plain")).unwrap();
        let read = place(format!("read {n}/plain bytes=1")).unwrap();
        assert!(
            renamed < read || place(format!("gap overtaken {n}/.env")).is_some(),
            "{n}"
        );
    }
}
