//! Under load nothing is lost, and what is lost all the same is counted.
#![cfg(feature = "record")]

mod scene;
mod site;
mod workload;

use std::process::Stdio;
use std::sync::{Mutex, MutexGuard, PoisonError};

use deed_evidence::Kind;
use nix::sys::signal::Signal;
use site::{Site, eventually, outcome, stdout};
use workload::WORKLOAD;

/// Each of these tests needs the whole machine.
fn alone() -> MutexGuard<'static, ()> {
    static MACHINE: Mutex<()> = Mutex::new(());
    MACHINE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Eight processes write 250,000 times each, to files in a folder whose path is this long.
fn flood(path_length: usize) {
    let _alone = alone();
    let site = Site::new();
    let script = format!("exec {} flood 8 250000 {path_length}", *WORKLOAD);
    #[expect(
        clippy::zombie_processes,
        reason = "wait4 reaps it, and tells its peak memory"
    )]
    let deed = site.deed(&["-o", "../run.deed"], &script).spawn().unwrap();
    // SAFETY: zeros are a `rusage`, and both pointers outlive the call.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (-1, std::mem::zeroed());
        libc::wait4(deed.id().cast_signed(), &raw mut status, 0, &raw mut usage);
        (status, usage)
    };
    assert_eq!(status, 0);

    let mut writes = 0;
    let summary = site.each_event("run.deed", |event| {
        assert_eq!(event.gap, None);
        if event.kind == Kind::Write {
            assert!(event.path.unwrap().len() >= path_length && event.count == 1);
            writes += 1;
        }
    });
    println!(
        "{} freezes, {} KiB at most",
        summary.freezes, usage.ru_maxrss
    );
    assert_eq!((writes, summary.lost, summary.missed), (2_000_000, 0, 0));
    // With long paths the writers outrun the one thread that decodes.
    assert!(summary.freezes > 0 || path_length == 0);
    assert!(usage.ru_maxrss * 1024 < 150_000_000);
}

#[test]
fn two_million_writes_from_eight_sessions_are_all_recorded() {
    flood(0);
}

#[test]
fn two_million_writes_with_paths_of_4_kb_are_all_recorded() {
    flood(4000);
}

/// Checks that a burst's events are each either recorded or counted, and that no rule is cleared.
fn accounted_for(site: &Site, rounds: u64) {
    let (mut recorded, mut gaps) = (0, Vec::new());
    let summary = site.each_event("run.deed", |event| match event.gap {
        Some(gap) => gaps.push((gap.reason, gap.count)),
        None => recorded += event.count,
    });
    assert!(summary.lost > 0 && summary.missed == 0);
    assert_eq!(recorded + summary.lost, 2 * rounds + 4);
    assert!(gaps.contains(&("lost_events".into(), Some(summary.lost))));
    assert_eq!(
        outcome(site.command("deed").args(["verify", "../run.deed"])).0,
        4
    );
}

fn burst(site: &Site, rounds: u64) -> std::process::Command {
    let mut deed = site.command("deed");
    deed.args([
        "run",
        "-o",
        "../run.deed",
        "--",
        &WORKLOAD,
        "burst",
        &rounds.to_string(),
    ]);
    deed
}

#[test]
fn with_the_recorder_stopped_recorded_and_lost_add_up() {
    let _alone = alone();
    let site = Site::new();
    let (mut running, _) = site::start(burst(&site, 60_000));
    running.signal(Signal::SIGSTOP);
    drop(running.child.stdin.take());
    eventually("the burst ends", || site.path("w/done").exists());
    running.signal(Signal::SIGCONT);
    assert_eq!(running.wait(), Some(0));
    accounted_for(&site, 60_000);
}

#[test]
fn with_a_tiny_ring_recorded_and_lost_add_up() {
    let _alone = alone();
    let site = Site::new();
    // The exec can never fit, with this argument. A read of /dev/null would be one more event.
    stdout(
        burst(&site, 20_000)
            .arg("x".repeat(5000))
            .env("DEED_RING_BYTES", "4096")
            .stdin(Stdio::piped()),
    );
    accounted_for(&site, 20_000);
}

#[test]
fn twenty_runs_at_once_see_neither_each_other_nor_the_host() {
    let _alone = alone();
    let site = Site::new();
    let runs: Vec<_> = (0..20)
        .map(|number| {
            std::fs::create_dir(site.path(&format!("w/{number}"))).unwrap();
            let mut deed = site.command("deed");
            deed.args([
                "run",
                "-o",
                &format!("../../{number}.deed"),
                "--",
                &WORKLOAD,
                "burst",
                "100",
            ]);
            deed.current_dir(site.path(&format!("w/{number}")))
                .stderr(Stdio::null());
            site::start(deed).0
        })
        .collect();
    // All twenty are armed now.
    stdout(
        site.command(&WORKLOAD)
            .args(["burst", "100"])
            .current_dir(site.path("outside")),
    );
    let released = runs.into_iter().map(|mut running| {
        drop(running.child.stdin.take());
        running
    });
    for (number, mut running) in released.collect::<Vec<_>>().into_iter().enumerate() {
        assert_eq!(running.wait(), Some(0));
        let mut lines = Vec::new();
        site.each_event(&format!("{number}.deed"), |event| {
            lines.push(site.short(format!("{} {}", event.kind, event.path.unwrap_or_default())));
        });
        let mut expected = vec![format!("exec {}", *WORKLOAD), "output ".into()];
        expected.extend(
            ["create", "unlink"]
                .repeat(100)
                .iter()
                .map(|kind| format!("{kind} $T/w/{number}/f")),
        );
        expected.extend([format!("mkdir $T/w/{number}/done"), "exit ".into()]);
        assert_eq!(lines, expected);
    }
}
