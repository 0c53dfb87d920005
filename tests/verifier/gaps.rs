//! A gap makes unknown the rules that it could affect, and no others.

use deed_evidence::Kind::{Connect, Exec, Read, Rename, Write};
use deed_evidence::Witness::{Events, Files, Output};
use deed_evidence::{Level, Mount};

use crate::run::{NO, Run, UNKNOWN, YES};

const FILE: &str = "file.path = '/w/a'";
const OUTPUT: &str = "output.contains = 'x'";

#[test]
fn a_gap_affects_only_its_own_witness() {
    for (witness, [event, file, output]) in [
        (Events, [UNKNOWN, NO, NO]),
        (Files, [NO, UNKNOWN, NO]),
        (Output, [NO, NO, UNKNOWN]),
    ] {
        let cases = [(event, "kind = 'read'"), (file, FILE), (output, OUTPUT)];
        Run::new().gap(witness, &[], "").assert(&cases);
    }
}

#[test]
fn a_gap_on_a_path_affects_only_globs_that_could_match_there() {
    Run::new()
        .gap(Events, &[Write], "/w/src/")
        .gap(Events, &[], "/w/one")
        .assert(&[
            (UNKNOWN, "kind = 'change', path = '**/.env'"),
            (UNKNOWN, "kind = 'write', path = '/w/s*/deep/file'"),
            (UNKNOWN, "kind = 'read', path = '/w/o*'"),
            (NO, "kind = 'read', path = '/w/src/a'"),
            (NO, "kind = 'write', path = '/w/srcs/**'"),
            (NO, "kind = 'write', path = '/**', except = '/w/**'"),
            (NO, "kind = 'connect', port = 80"),
        ]);
    Run::new().gap(Events, &[], "tmpfs:[0:52]/").assert(&[
        (UNKNOWN, "kind = 'read', path = '**/.env'"),
        (NO, "kind = 'read', path = '/**/.env'"),
    ]);
}

#[test]
fn a_gap_holds_for_every_name_that_its_file_had_or_got() {
    let mut run = Run::new();
    run.gap(Events, &[Read], "/tmp/")
        .steps("rename /w/.env /tmp/a; unlink /tmp/a; create /tmp/a");
    run.steps("rename /tmp/b /w/key").assert(&[
        (UNKNOWN, "kind = 'read', path = '/w/.env'"),
        (UNKNOWN, "kind = 'read', path = '/w/key'"),
        (NO, "kind = 'read', path = '/w/other'"),
    ]);
}

#[test]
fn missed_renames_and_execs_affect_the_rules_that_lean_on_them() {
    let (by_path, by_program) = ("kind = 'read', path = '/a'", "kind = 'read', argv = 'x'");
    Run::new()
        .gap(Events, &[Rename], "")
        .assert(&[(UNKNOWN, by_path), (NO, by_program)]);
    Run::new()
        .gap(Events, &[Exec], "")
        .assert(&[(NO, by_path), (UNKNOWN, by_program)]);
}

#[test]
fn a_gap_cannot_supply_a_step_of_another_kind() {
    let sequence = "sequence = [{ event.kind = 'read' }, { event.kind = 'connect' }]";
    Run::new()
        .gap(Events, &[Connect], "")
        .assert(&[(NO, sequence)]);
    Run::of("read /a")
        .gap(Events, &[Connect], "")
        .assert(&[(UNKNOWN, sequence)]);
}

#[test]
fn without_a_seal_only_what_was_witnessed_is_decided() {
    let mut run = Run::of("read /w/a");
    run.summary = None;
    run.assert(&[
        (YES, "kind = 'read'"),
        (NO, "not.event.kind = 'read'"),
        (UNKNOWN, "not.event.kind = 'write'"),
        (UNKNOWN, FILE),
        (UNKNOWN, OUTPUT),
    ]);
}

#[test]
fn losses_in_the_seal_are_gaps() {
    for (lost, missed) in [(1, 0), (0, 1)] {
        let mut run = Run::new();
        let summary = run.summary.as_mut().unwrap();
        (summary.lost, summary.missed) = (lost, missed);
        run.assert(&[(UNKNOWN, "kind = 'connect'"), (NO, FILE)]);
    }
}

#[test]
fn a_mount_at_syscall_level_is_a_gap_unless_accepted() {
    let mut run = Run::new();
    let mount = |path: &str, level| Mount::new(path.into(), "ext4".into(), false, level);
    run.header.mounts = vec![
        mount("/", Level::Syscall),
        mount("/srv/data", Level::Kernel),
    ];
    run.assert(&[
        (UNKNOWN, "kind = 'read', path = '/etc/shadow'"),
        (UNKNOWN, "kind = 'read', path = '/srv/*/x'"),
        (UNKNOWN, "kind = 'unlink'"),
        (NO, "kind = 'read', path = '/srv/data/**'"),
        (NO, "kind = 'exec', path = '**/curl'"),
    ]);
    let accepted = run.judge(&["event.kind = 'unlink'"], "--accept-level syscall");
    assert_eq!(accepted[0]["verdict"], NO);
    let done = run.desk().deed("verify a.deed --format json");
    assert_eq!((done.code, &done.json()["level"]), (4, &"syscall".into()));
}

#[test]
fn what_a_run_was_not_set_up_to_record_is_never_clean() {
    let (host, printed) = ("kind = 'request', host = 'example.com'", "kind = 'output'");
    let mut run = Run::new();
    run.assert(&[(NO, host), (UNKNOWN, printed), (NO, OUTPUT)]);
    run.header.sandbox.insert("net".into(), "host".into());
    run.header
        .sandbox
        .insert("output_events".into(), "yes".into());
    run.header.content = false;
    run.assert(&[(UNKNOWN, host), (NO, printed), (UNKNOWN, OUTPUT)]);
}

#[test]
fn a_rule_on_a_kind_that_the_recording_does_not_cover_is_unknown() {
    let mut run = Run::new();
    run.header.kinds = [Exec, Read].into_iter().collect();
    run.assert(&[(NO, "kind = 'read'"), (UNKNOWN, "kind = 'connect'")]);
    // The first release's evidence has no list. A run with no model sends it no secret.
    let mut run = Run::new();
    run.assert(&[(NO, "kind = 'secret'")]);
    (run.header.sandbox).insert("endpoints".into(), "a.test:443".into());
    run.assert(&[
        (NO, "kind = 'connect'"),
        (NO, "event.exe = '**/curl'"),
        (UNKNOWN, "kind = 'secret'"),
    ]);
}

#[test]
fn a_change_with_no_event_affects_only_the_rules_that_could_match_it() {
    let mut run = Run::new();
    run.change("/w/gone", Some("x"), None).attributed = false;
    run.change("/w/new", None, Some("x")).attributed = false;
    run.assert(&[
        (UNKNOWN, "kind = 'write', path = '/w/new'"),
        (UNKNOWN, "kind = 'unlink', path = '/w/gone'"),
        (UNKNOWN, "kind = 'read', path = '/w/gone'"),
        (NO, "kind = 'read', path = '/w/new'"),
        (NO, "kind = 'unlink', path = '/w/new'"),
        (NO, "kind = 'create', path = '/**', mode = 'setuid'"),
        (NO, "kind = 'change', path = '/w/other'"),
    ]);
}

#[test]
fn a_private_proc_can_hide_only_what_the_kernel_puts_there() {
    let mut run = Run::new();
    let gap = run.gap(Events, &[Read], "/proc/").last().gap.as_mut();
    gap.unwrap().reason = "nested_mount".into();
    run.assert(&[
        (UNKNOWN, "kind = 'read', path = '/proc/sys/**'"),
        (UNKNOWN, "kind = 'read', path = '**/environ'"),
        (NO, "kind = 'read', path = '**/.env'"),
    ]);
}
