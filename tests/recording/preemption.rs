//! Nothing is lost when the kernel takes the processor from a thread that is inside a probe.
//! `DEED_TEST_RUNS` says how often each test records.

use std::collections::BTreeMap;
use std::process::Child;

use deed_evidence::{Kind, Source};
use deed_recorder::SharedProbes;

use crate::site::{self, Site};
use crate::workload::WORKLOAD;

const PROCESSES: u64 = 4;
const ROUNDS: u64 = 60;
/// As in the workload: every this many rounds, a process also starts, signals and reaps a child.
const ROUNDS_PER_CHILD: u64 = 20;

/// A process outside the sandbox, which passes through the same probes.
struct Neighbour(Child);

impl Drop for Neighbour {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Each of two neighbours opens and writes a file, and then sleeps for `pause_us`.
fn nothing_is_lost(pause_us: u32) {
    let runs = std::env::var("DEED_TEST_RUNS").map_or(1, |runs| runs.parse().unwrap());
    assert!(runs > 0);
    let site = Site::new();
    let start_neighbour = |()| {
        let mut neighbour = site.command(&WORKLOAD);
        neighbour.args(["neighbour", &pause_us.to_string()]);
        Neighbour(neighbour.current_dir(site.path("outside")).spawn().unwrap())
    };

    let (rounds, children) = (PROCESSES * ROUNDS, PROCESSES * ROUNDS / ROUNDS_PER_CHILD);
    let expected = BTreeMap::from(
        [
            (Kind::Create, rounds),
            (Kind::Open, rounds),
            (Kind::Write, rounds),
            (Kind::Read, rounds),
            (Kind::Chmod, rounds),
            (Kind::Rename, rounds),
            (Kind::Unlink, rounds),
            (Kind::Send, rounds),
            (Kind::Output, 2),
            (Kind::Signal, children),
            (Kind::Fork, PROCESSES + children),
            (Kind::Exec, 1 + children),
            (Kind::Exit, 1 + PROCESSES + children),
        ]
        .map(|(kind, count)| (kind.to_string(), count)),
    );
    let probes = SharedProbes::default();
    for run in 1..=runs {
        let name = format!("{run}.deed");
        let mut deed = site.command("deed");
        deed.args([
            "run",
            "-o",
            &format!("../{name}"),
            "--",
            &WORKLOAD,
            "contend",
        ]);
        deed.args([PROCESSES, ROUNDS].map(|number| number.to_string()));
        // Loading probes is most of a run in an emulated machine, so later runs share one set.
        let _loan = (run > 1).then(|| probes.lend(&mut deed).unwrap());
        // The neighbours run only beside the workload, since they slow an emulated machine a lot.
        let (mut running, _) = site::start(deed);
        let neighbours = [(); 2].map(start_neighbour);
        drop(running.child.stdin.take());
        assert_eq!(running.line(), "done");
        for mut neighbour in neighbours {
            assert_eq!(neighbour.0.try_wait().unwrap(), None, "a neighbour ended");
        }
        assert_eq!(running.wait(), Some(0));

        let mut recorded = BTreeMap::new();
        let summary = site.each_event(&name, |event| {
            assert_eq!((&event.gap, event.error), (&None, None), "run {run}");
            assert!(
                event.source == Source::Kernel || event.kind == Kind::Output,
                "{event:?}"
            );
            *recorded.entry(event.kind.to_string()).or_default() += event.count;
        });
        assert_eq!(recorded, expected, "run {run}");
        assert_eq!((summary.lost, summary.missed), (0, 0), "run {run}");
        println!("run {run}: all {} events", recorded.values().sum::<u64>());
    }
}

#[test]
fn nothing_is_lost_beside_neighbours_that_wake_often() {
    nothing_is_lost(700);
}

#[test]
fn nothing_is_lost_beside_neighbours_that_are_busy() {
    nothing_is_lost(0);
}
