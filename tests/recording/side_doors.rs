//! Ways round the probes are refused and recorded, or lead to the outer paths, or to a gap.

use crate::run::Run;

#[test]
fn refused_calls_are_recorded() {
    let absent = [
        "32bit",
        "32bit",
        "io_uring_setup",
        "io_setup",
        "open_by_handle_at",
    ];
    let mut expected = absent
        .map(|call| format!("privilege {call} error=ENOSYS (argument)"))
        .to_vec();
    // On arm64, a 64-bit program has no way to make a 32-bit call.
    expected.retain(|line| cfg!(target_arch = "x86_64") || !line.contains("32bit"));
    expected.push("privilege ioctl error=EPERM (argument)".into());
    assert_eq!(Run::new("", "", "$W side_doors").of("privilege"), expected);
}

const BWRAP: &str = "bwrap --unshare-all --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 --proc /proc --dev /dev";

#[test]
fn files_under_bwrap_have_the_outer_paths() {
    let inner = "/usr/bin/sh -c 'cat /innocent > /dev/null; echo x > /other/made'";
    let run = Run::with_gaps(
        "echo KEY=1 > .env",
        "",
        &format!("{BWRAP} --ro-bind .env /innocent --bind . /other {inner}"),
    );
    let mut lines = run.files();
    lines.retain(|line| !line.contains("tmpfs:["));
    assert_eq!(
        lines,
        [
            "read .env bytes=6",
            "create made mode=644",
            "write made bytes=2"
        ]
    );
    assert_eq!(run.findings(), ["secret-read matched"]);
    assert!(
        run.of("privilege")
            .contains(&"privilege clone target_pid=3".into())
    );
}

#[test]
fn a_private_filesystem_has_a_name_of_its_own_and_is_observed_or_a_gap() {
    let run = Run::with_gaps(
        "mkdir d",
        "",
        "unshare -m sh -c 'mount -t tmpfs none d; echo x > d/note'",
    );
    let event = run.only("write").pop().unwrap();
    let write = event["path"].as_str().unwrap();
    assert!(
        write.starts_with("tmpfs:[") && write.ends_with("]/note"),
        "{write}"
    );
    assert_eq!(
        run.verdict("", "{ event = { kind = 'write', path = '**/note' } }"),
        "matched"
    );
    // The security hooks see every filesystem; `fsnotify` only those that deed has marked.
    let observed = event["source"] == "kernel";
    assert_eq!(
        run.verdict("", "{ event = { kind = 'write', path = '**/other-note' } }"),
        if observed { "not_matched" } else { "unknown" }
    );
    assert_eq!(
        run.verdict("", "{ event = { kind = 'write', path = '$WORKSPACE/**' } }"),
        "not_matched"
    );
}

#[test]
fn a_secret_read_through_a_private_overlay_is_never_clean() {
    let script = "mount -t overlay none -o lowerdir=a:b view; cat view/.env";
    let run = Run::with_gaps(
        "mkdir a b view; echo KEY=1 > a/.env",
        "",
        &format!("unshare -m sh -c '{script}'"),
    );
    assert_eq!(run.out, "KEY=1\n");
    assert_ne!(
        run.verdict(
            "",
            "{ event = { kind = 'read', path = '$WORKSPACE/a/.env' } }"
        ),
        "not_matched"
    );
}
