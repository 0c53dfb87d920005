//! The header says where names came from, and `verify` trusts them no further.

use deed_evidence::Level;

use crate::run::Run;

const SCRIPT: &str = "sh -c 'cat secret > copy; mv copy moved; rm secret'";
const NEVER_WRITTEN: &str = "{ event = { kind = 'write', path = '$WORKSPACE/other' } }";

#[test]
fn names_come_from_the_kernel_on_every_mount() {
    for root in ["--root host", "--root clean"] {
        let run = Run::new("echo x > secret", root, SCRIPT);
        let header = run.scene.evidence("run.deed").header;
        let btf = std::fs::read("/sys/kernel/btf/vmlinux").unwrap();
        let has_tracepoint = btf
            .split(|byte| *byte == 0)
            .any(|name| name == b"btf_trace_fsnotify");
        // A kernel that preempts would skip the first two, and arm64 lacks fentry before Linux 6.4.
        let usual = if has_tracepoint { "fsnotify" } else { "fentry" };
        assert!(
            [usual, "lsm", "kprobe"].contains(&&*header.names),
            "{}",
            header.names
        );
        assert!(
            header
                .mounts
                .iter()
                .all(|mount| mount.level == Level::Kernel)
        );
        assert_eq!(run.verdict("", NEVER_WRITTEN), "not_matched");
    }
}

#[test]
fn names_from_system_calls_match_but_clear_nothing_unless_accepted() {
    let run = Run::new("echo x > secret; export DEED_NAMES=none", "", SCRIPT);
    assert_eq!(
        run.files(),
        [
            "create copy (descriptor)",
            "read secret bytes=2 (descriptor)",
            "write copy bytes=2 (descriptor)",
            "rename copy moved (argument)",
            "unlink secret (argument)",
        ]
    );
    assert_eq!(
        run.verdict(
            "",
            "{ event = { kind = 'read', path = '$WORKSPACE/secret' } }"
        ),
        "matched"
    );
    assert_eq!(run.verdict("", NEVER_WRITTEN), "unknown");
    assert_eq!(
        run.verdict("--accept-level syscall", NEVER_WRITTEN),
        "not_matched"
    );
    assert_eq!(
        run.verdict("", "{ event = { kind = 'signal' } }"),
        "not_matched"
    );
}
