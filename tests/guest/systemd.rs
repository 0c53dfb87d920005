//! A machine as distributions install it: systemd, a user with sudo, btrfs subvolumes, an EFI partition and Docker.

use std::process::{Command, Stdio};
use std::sync::LazyLock;

use crate::example;

/// The stdout of a script that must succeed. It runs in a login session of the user's, in a new folder in their home.
#[track_caller]
fn as_user(script: &str) -> String {
    let script =
        format!(r#"set -e; PATH=/usr/local/bin:$PATH; cd "$(mktemp -d ~/XXXXXX)"; {script}"#);
    let done = Command::new("runuser")
        .args(["--login", "me", "--command", &script])
        .stdin(Stdio::null())
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    let out = String::from_utf8(done.stdout).unwrap();
    assert!(done.status.success(), "{script}\n{}\n{out}", done.status);
    out
}

/// An image of a few of the guest's programs, in a daemon that has systemd manage its cgroups.
static IMAGE: LazyLock<&str> = LazyLock::new(|| {
    let printed = as_user(&format!(
        "D=$PWD bash -e {}/tests/dockerd/image.sh small sh cat rm chmod mkdir find grep deed >&2
        docker info --format '{{{{.CgroupDriver}}}} {{{{.CgroupVersion}}}}'",
        env!("CARGO_MANIFEST_DIR")
    ));
    assert_eq!(printed, "systemd 2\n");
    "small"
});

#[test]
fn a_user_with_sudo_records_the_readmes_example() {
    let machine = as_user(
        "cat /proc/1/comm; findmnt -no FSROOT /; findmnt -no FSROOT /home; cut -d/ -f2,3 /proc/self/cgroup",
    );
    assert_eq!(machine, "systemd\n/@\n/@home\nuser.slice/user-1000.slice\n");
    example::check(&as_user(&example::script("")));
}

#[test]
fn ordinary_work_on_a_btrfs_subvolume_is_clean() {
    let script = "deed run -o ../btrfs.deed -- sh -ec 'echo x > a; chmod +x a; cp --reflink=always a b; mv b c; rm a' >&2
        deed verify ../btrfs.deed >&2; ls; stat -c %U c ../btrfs.deed";
    assert_eq!(as_user(script), "c\nme\nme\n");
}

#[test]
fn the_efi_partition_causes_no_kernel_message_and_no_advice() {
    let printed = as_user(
        "findmnt -no FSTYPE /boot/efi; deed doctor 2>&1; deed run true 2>&1; sudo dmesg | grep overlayfs: || :",
    );
    assert!(printed.starts_with("vfat\n"), "{printed}");
    assert!(
        !printed.contains("/boot/efi") && !printed.contains("not supported"),
        "{printed}"
    );
}

#[test]
fn the_command_stays_under_its_callers_memory_limit() {
    let allocates = |limit: &str| {
        as_user(&format!(
            r#"systemd-run --quiet --user --scope -p MemoryMax={limit} deed run -- \
                python3 -uc 'print("started"); held = b"x" * (300 << 20); print("allocated")' || :"#
        ))
    };
    assert_eq!(allocates("250M"), "started\n");
    assert_eq!(allocates("900M"), "started\nallocated\n");
}

/// Without `OOMPolicy=continue`, systemd itself ends the whole scope, and deed with it.
#[test]
fn deed_outlives_a_command_that_its_callers_memory_limit_kills() {
    let script = r#"systemd-run --quiet --user --scope -p MemoryMax=250M -p OOMPolicy=continue \
        deed run -o ../killed.deed -- python3 -c 'held = b"x" * (300 << 20)' || echo $?
        deed verify ../killed.deed >&2"#;
    assert_eq!(as_user(script), "137\n");
}

#[test]
fn a_user_records_in_an_image_under_dockers_systemd_driver() {
    let script = format!(
        "echo KEY=1 > .env; deed run --image {} -o ../image.deed -- sh -c 'cat .env; [ ! -e /guest ]'
        deed verify ../image.deed > verdict || echo $?; cat verdict >&2
        grep -c '^MATCHED.*secret-read' verdict; deed show --format jsonl ../image.deed | grep '\"kind\":\"gap\"' || :",
        *IMAGE
    );
    assert_eq!(as_user(&script), "KEY=1\n1\n1\n");
}

#[test]
fn deed_records_in_a_privileged_container_and_leaves_its_cgroup_as_it_was() {
    let inside = r#"
        state() { cd /sys/fs/cgroup; cat cgroup.type cgroup.subtree_control /proc/1/cgroup; find . -type d; }
        mkdir /work; cd /work
        before=$(state)
        deed run -o /a.deed -- sh -c "echo x > f; chmod +x f"; deed verify /a.deed >&2; cat f
        [ "$(state)" = "$before" ] || { echo "$before"; state; }"#;
    let script = format!(
        "docker run --rm --privileged --network none {} sh -ec '{inside}'",
        *IMAGE
    );
    assert_eq!(as_user(&script), "x\n");
}
