//! `cargo xtask vm`: runs the tests that depend on the machine in guests, under emulation.

mod archive;
mod boot;
mod disk;
mod kernel;
mod matrix;
mod qemu;
mod suites;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::Instant;
use std::{fs, thread};

use anyhow::{Result, ensure};

use crate::arch::Arch;
use crate::process::target;
use crate::{dist, packages};
use disk::Disk;
use kernel::Kernel;
use matrix::{GUESTS, Guest, Role};
use suites::{Boot, Suites};

const NEEDS: &[(&str, &str)] = &[
    ("test -x /sbin/depmod", "kmod"),
    ("test -x /sbin/mkfs.ext4", "e2fsprogs"),
    ("test -x /sbin/mkfs.btrfs", "btrfs-progs"),
];

/// With no option, the two guests of CI run. With options that describe a guest, the first that fits runs.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run every guest that fits, with a real CLI, and each test of preemption 20 times
    #[arg(long)]
    all: bool,
    /// The newest of Debian's kernels in this series
    #[arg(long, value_parser = ["6.1", "6.12", "7"])]
    kernel: Option<String>,
    /// The preemption mode. A guest that is not in this mode fails
    #[arg(long, value_parser = ["none", "voluntary", "full", "lazy"])]
    preempt: Option<String>,
    /// The guest's architecture
    #[arg(long)]
    arch: Option<Arch>,
    /// The guest with systemd, a user with sudo, btrfs subvolumes and Docker
    #[arg(long)]
    systemd: bool,
    /// A guest that allows no eBPF program as a security module, as Ubuntu boots
    #[arg(long)]
    no_bpf_lsm: bool,
    /// Use unoptimised programs, which build faster and run slower
    #[arg(long)]
    dev: bool,
    /// How often each test of preemption runs
    #[arg(long)]
    runs: Option<u32>,
    /// How many guests run at once
    #[arg(long, default_value_t = 2)]
    jobs: usize,
    /// Run this shell script as root, with deed on its PATH, and no tests
    #[arg(long, conflicts_with = "tests")]
    script: Option<PathBuf>,
    /// Run these tests in place of the guest's own. Each is a suite and a part of a name, such as `recording::paths::`
    tests: Vec<String>,
}

impl Args {
    fn guests(&self) -> Vec<Guest> {
        let fits = |guest: &Guest| {
            self.kernel.as_ref().is_none_or(|it| it == guest.series)
                && self.preempt.as_ref().is_none_or(|it| it == guest.preempt)
                && self.arch.is_none_or(|it| it == guest.arch)
                && (guest.has_systemd() || !self.systemd)
                && !(guest.bpf_lsm && self.no_bpf_lsm)
        };
        let mut guests = Vec::from_iter(GUESTS.iter().copied().filter(fits));
        match (self.all, guests.len() == GUESTS.len()) {
            (true, _) => {}
            (false, true) => guests.retain(|guest| guest.role == Role::Ci),
            (false, false) => guests.truncate(1),
        }
        guests
    }

    fn tests(&self, guest: Guest) -> Vec<&str> {
        if self.tests.is_empty() && self.script.is_none() {
            return guest.tests(self.all);
        }
        self.tests.iter().map(String::as_str).collect()
    }
}

/// A guest that is ready to start.
struct Job {
    name: String,
    release: String,
    boots: Vec<Command>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let guests = args.guests();
    ensure!(
        !guests.is_empty(),
        "no guest fits; xtask/src/vm/matrix.rs lists them"
    );
    packages::install_needs(NEEDS)?;
    let logs = target()?.join("vm");
    fs::create_dir_all(&logs)?;
    let images = tempfile::tempdir_in(&logs)?;

    let mut jobs = Vec::new();
    for arch in Arch::ALL {
        for systemd in [false, true] {
            let shares_disk = |guest: &&Guest| guest.arch == arch && guest.has_systemd() == systemd;
            let group = Vec::from_iter(guests.iter().filter(shares_disk).copied());
            if !group.is_empty() {
                jobs.extend(prepare(args, &group, images.path(), &logs)?);
            }
        }
    }

    let (waiting, results) = (Mutex::new(jobs.into_iter()), Mutex::new(Vec::new()));
    let next = || waiting.lock().expect("no thread panics").next();
    thread::scope(|scope| {
        for _ in 0..args.jobs.max(1) {
            scope.spawn(|| {
                while let Some(job) = next() {
                    let result = job.run(&logs);
                    results.lock().expect("no thread panics").push(result);
                }
            });
        }
    });
    let results = results.into_inner()?;
    eprintln!("\nxtask: the guests' output is in {}", logs.display());
    for Ok(line) | Err(line) in &results {
        eprintln!("xtask: {line}");
    }
    ensure!(results.iter().all(Result::is_ok), "a guest failed");
    Ok(())
}

/// Builds the one disk that `guests` share.
fn prepare(args: &Args, guests: &[Guest], images: &Path, logs: &Path) -> Result<Vec<Job>> {
    let first = guests[0];
    let (ext4, btrfs) = (
        images.join(format!("{first}.ext4")),
        images.join(format!("{first}.btrfs")),
    );
    let disk = Disk::new(first.arch, first.has_systemd())?;
    let kernels = guests.iter().map(|it| Kernel::fetch(it.series, it.arch));
    let kernels = kernels.collect::<Result<Vec<_>>>()?;
    let tests = Vec::from_iter(guests.iter().flat_map(|guest| args.tests(*guest)));
    let suites = Suites::build(first.arch, args.dev, &tests)?;
    suites.put_on(&disk)?;
    if tests.iter().any(|test| test.starts_with("guest::package")) {
        let package = dist::build(first.arch, args.dev, images)?;
        disk.copy(&package, "/guest/deed.deb".as_ref())?;
    }
    let runs = args.runs.unwrap_or(if args.all { 20 } else { 1 });

    let mut jobs = Vec::new();
    for (guest, kernel) in guests.iter().zip(kernels) {
        disk.add_trees(std::slice::from_ref(&kernel.top))?;
        let mut planned = suites.boots(&args.tests(*guest));
        if let Some(script) = &args.script {
            disk.copy(script, "/script".as_ref())?;
            planned.push(Boot {
                processors: 1,
                script: "script /script\n".into(),
            });
        }
        let mut boots = Vec::new();
        for Boot { processors, script } in planned {
            let name = format!("/guest/{guest}-{processors}");
            let settings = format!(
                "check_preemption {}\nexport DEED_TEST_RUNS={runs}\n",
                guest.preempt
            );
            fs::write(disk.place(name.as_ref())?, settings + &script)?;
            let mut qemu = qemu::machine(
                guest.arch,
                &format!("{} TESTS={name}", guest.boot_options()),
            )?;
            qemu.args(qemu::processors(processors));
            let console = logs.join(format!("{guest}.console"));
            qemu.arg("-kernel")
                .arg(kernel.image())
                .args([
                    "-chardev",
                    &format!("file,id=console,path={}", console.display()),
                ])
                .args([
                    "-drive",
                    &format!("id=root,if=none,format=raw,file={}", ext4.display()),
                ]);
            if guest.has_systemd() {
                qemu.args([
                    "-drive",
                    &format!("if=virtio,format=raw,file={}", btrfs.display()),
                ]);
            }
            boots.push(qemu);
        }
        jobs.push(Job {
            name: guest.to_string(),
            release: kernel.release,
            boots,
        });
    }
    disk.write_ext4(&ext4)?;
    if first.has_systemd() {
        disk.write_btrfs(&btrfs)?;
    }
    Ok(jobs)
}

impl Job {
    /// Returns a line that says how it went. A failure in one boot does not stop the next.
    fn run(self, logs: &Path) -> Result<String, String> {
        let Self {
            name,
            release,
            boots,
        } = self;
        let (start, log) = (Instant::now(), logs.join(format!("{name}.log")));
        let _ = fs::remove_file(&log);
        let ends = Vec::from_iter(boots.into_iter().map(|qemu| boot::run(qemu, &name, &log)));
        let (guest, seconds) = (
            format!("{name} (Linux {release})"),
            start.elapsed().as_secs(),
        );
        match ends.into_iter().sum::<Result<usize>>() {
            Ok(count) => Ok(format!("{guest}: {count} tests passed in {seconds} s")),
            Err(error) => Err(format!("{guest}: FAILED after {seconds} s: {error:#}")),
        }
    }
}
