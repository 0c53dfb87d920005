//! `deed doctor`, and what `deed run` does on a machine that cannot record.
#![cfg(feature = "record")]

mod scene;

use scene::Scene;

#[test]
fn a_machine_that_can_record_is_told_so() {
    let out = Scene::new().sh("deed doctor").out;
    assert!(
        out.contains("ok       file names  from the kernel's own objects"),
        "{out}"
    );
    assert!(out.contains("This machine can record"), "{out}");
}

#[test]
fn a_known_script_is_recorded_in_the_current_folder_and_nothing_is_left() {
    let script =
        "mkdir $T/tmp; TMPDIR=$T/tmp deed doctor | grep recording; ls -A; ls -A $T/tmp; ls $T";
    Scene::new().sh(script).is(&[
        "ok       recording   all 604 file events of a test script in $T/w were recorded, with no gap",
        "bin",
        "home",
        "tmp",
        "w",
    ]);
}

#[test]
fn a_test_script_that_fails_or_leaves_a_gap_is_not_called_well() {
    let full = "mount -t tmpfs -o nr_inodes=9 none $T/w; cd $T/w; status deed doctor; ls -A";
    let out = Scene::new().sh(full).out;
    assert!(
        out.contains("BROKEN   recording   a test script in $T/w failed"),
        "{out}"
    );
    assert!(out.ends_with("\n1\n"), "{out}");

    // With such long paths, the record of a rename does not fit this ring.
    let long = "d=$(seq -s '' 110); for n in $(seq 10); do mkdir $d; cd $d; done";
    let out = Scene::new()
        .sh(&format!("{long}; DEED_RING_BYTES=4096 deed doctor"))
        .out;
    assert!(
        out.contains("limited  recording") && out.contains("(lost_events)"),
        "{out}"
    );
}

#[test]
fn a_read_only_folder_is_no_fault_of_the_machine() {
    let out = Scene::new()
        .sh("mount -t tmpfs -o ro none $T/w; cd $T/w; deed doctor")
        .out;
    assert!(out.contains("ok       recording"), "{out}");
}

#[test]
fn a_machine_with_names_only_from_system_calls_is_told_what_that_costs() {
    let out = Scene::new().sh("DEED_NAMES=none deed doctor").out;
    assert!(
        out.contains("limited  file names") && out.contains("--accept-level syscall"),
        "{out}"
    );
}

#[test]
fn what_is_missing_is_named_and_the_command_never_starts() {
    for (damage, deed, cause) in [
        (
            "mount -t tmpfs none /sys/kernel/btf",
            "deed",
            "CONFIG_DEBUG_INFO_BTF",
        ),
        ("umount -l /sys/fs/cgroup", "deed", "cgroup2"),
        (
            "",
            "unshare --map-root-user deed",
            "root outside any user namespace",
        ),
    ] {
        let printed = Scene::new().sh(&format!(
            "{damage}\nstatus {deed} run -o a.deed -- touch started; ls"
        ));
        printed.is(&["125"]).says(cause);
        let out = Scene::new()
            .sh(&format!("{damage}\nstatus {deed} doctor"))
            .out;
        assert!(
            out.contains("BROKEN") && out.contains(cause) && out.ends_with("\n1\n"),
            "{out}"
        );
    }
}

#[test]
fn a_bad_setting_is_named() {
    for setting in ["DEED_NAMES=kprobes", "DEED_RING_BYTES=5000"] {
        let printed = Scene::new().sh(&format!("status env {setting} deed run -- true"));
        printed
            .is(&["125"])
            .says(&setting.replace('=', " must be ")[..18]);
    }
}

#[test]
fn the_probes_own_diagnostics_show_under_verbose_alone() {
    let words = "recording begins with pid 2";
    Scene::new().sh("deed run -v -- true").says(words);
    assert!(!Scene::new().sh("deed run -- true").err.contains(words));
}
