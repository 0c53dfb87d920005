//! Every way that bytes leave or enter a file is a read or a write.

use crate::run::{PLACES, Run};

const FILES: &str = "for name in a b c d; do echo 0123456789 > $name; done; touch empty";

#[test]
fn vectored_positioned_and_copying_calls_count_their_bytes() {
    for place in PLACES {
        let mut lines = Run::new(FILES, place, "$W bytes").files();
        // A read of nothing is not observed where the kernel notifies only what moved.
        assert!(lines.pop().unwrap().starts_with("read empty bytes=0"));
        assert_eq!(
            lines,
            [
                "write a bytes=3",
                "read b bytes=3",
                "write c bytes=4",
                "read d bytes=4",
                "read b bytes=5",
                "write a bytes=5",
                "read c bytes=6",
                "write d bytes=6",
                "read a bytes=7",
                "write b bytes=7",
                "write c",
            ],
            "{place}"
        );
    }
}

#[test]
fn a_shared_mapping_is_a_write_once_it_is_writable() {
    for place in PLACES {
        assert_eq!(
            Run::new(FILES, place, "$W mappings").files(),
            [
                "read a", "write a", "read b", "read c", "read d", "write c", "read b"
            ]
            .map(|line| format!("{line} bytes=4096")),
            "{place}"
        );
    }
}

#[test]
fn inherited_duplicated_and_passed_descriptors_name_their_files_and_their_users() {
    let run = Run::new(FILES, "", "$W descriptors");
    assert_eq!(
        run.files(),
        ["write a bytes=1", "write b bytes=2", "write c bytes=3"]
    );
    assert!(run.only("write").iter().all(|write| write["pid"] == 3));
}

#[test]
fn an_edit_that_keeps_size_and_time_is_seen_by_both_witnesses() {
    for place in PLACES {
        let run = Run::new(
            "echo old > f; touch -d 2020-01-01 f",
            place,
            "sh -c 'echo new 1<> f; touch -d 2020-01-01 f'",
        );
        assert_eq!(run.files(), ["write f bytes=4"]);
        assert_eq!(
            run.verdict(
                "",
                "{ file = { path = '$WORKSPACE/f', change = 'modified', contains = 'new' } }"
            ),
            "matched"
        );
    }
}

#[test]
fn a_terminal_that_the_command_makes_is_recorded_with_no_gap() {
    let lines = Run::new("", "", "$W terminal").of("read write");
    assert!(
        lines[0].starts_with("write /dev/pts/ptmx bytes=2"),
        "{lines:?}"
    );
    assert_eq!(lines[1..], ["read /dev/pts/0 bytes=2"]);
}
