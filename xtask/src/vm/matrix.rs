//! The guests, and the tests that each of them runs. A test is chosen by `suite::part of its name`.

use std::fmt;

use crate::arch::Arch::{self, Aarch64, X86_64};

/// These tests run one at a time, so that each has only its own kind of neighbour.
pub(super) const PREEMPTION: &str = "recording::preemption::";

/// Every guest runs these.
const EXAMPLES: &[&str] = &["guest::example::", "guest::hooks::"];
/// A real CLI takes minutes under emulation, so it runs only with `--all`.
const REAL_CLI: &str = "agents::machines::";

/// A few minutes' worth of [`KERNEL`]: each family of probes, and the cgroups that only guests have.
const SAMPLE: &[&str] = &[
    "cgroups::the_callers_memory_limit",
    "cgroups::a_users_plain_run",
    "cgroups::in_a_container",
    "guest::filesystems::",
    "recording::calls_on_descriptors",
    "recording::forks_exits",
    "recording::loading::the_probes_read_directly",
    "recording::refused_calls",
    "recording::tcp_is",
    PREEMPTION,
];

/// What depends on the kernel's version. Every `deed run` costs a guest several seconds, so the sandbox has only a sample.
const KERNEL: &[&str] = &[
    "process::limit_on_processes",
    "process::memory_limit",
    "process::killing_deed",
    "process::no_process_or_cgroup",
    "containment::a_host_file_outside",
    "containment::the_cgroup",
    "containment::the_kernels_settings",
    "sandbox::changes_to_the_workspace",
    "sandbox::a_caller_who_is_not_root",
    "snapshots::the_same_work",
    "cgroups::the_callers_memory_limit",
    "cgroups::the_callers_cgroup_is_put_back",
    "cgroups::a_run_keeps_its_limits",
    "cgroups::a_users_plain_run",
    "cgroups::in_a_container",
    "guest::filesystems::",
    "recording::",
    PREEMPTION,
    RACES,
];

/// These tests need two processors. A second one doubles the cost of any other, so they boot apart.
pub(super) const RACES: &str = "recording::races::";

const SYSTEMD: &[&str] = &["guest::systemd::", "guest::package::"];
/// The package for aarch64 runs nowhere else.
const AARCH64: &[&str] = &["guest::package::the_package_installs"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// Runs a sample of the kernel's tests, also in CI.
    Ci,
    /// Runs that sample.
    Sample,
    /// Runs all of the kernel's tests.
    Kernel,
    /// Another preemption mode of a kernel that has run its tests.
    Mode,
    /// Has systemd as pid 1, a user with sudo, btrfs subvolumes and Docker.
    Systemd,
}

#[derive(Clone, Copy)]
pub(super) struct Guest {
    pub(super) series: &'static str,
    pub(super) preempt: &'static str,
    pub(super) arch: Arch,
    pub(super) role: Role,
    /// Whether eBPF programs may be security modules. Debian boots so, and Ubuntu does not.
    pub(super) bpf_lsm: bool,
}

/// Each kernel in every mode that Debian builds it with. On aarch64 that is one mode each.
#[rustfmt::skip]
pub(super) const GUESTS: &[Guest] = &[
    Guest::new("7",    "lazy",      X86_64,  Role::Ci),
    Guest::new("6.1",  "full",      X86_64,  Role::Ci),
    Guest::new("6.12", "full",      X86_64,  Role::Mode),
    Guest::new("6.12", "full",      X86_64,  Role::Kernel).without_bpf_lsm(),
    Guest::new("7",    "lazy",      Aarch64, Role::Sample),
    Guest::new("7",    "lazy",      X86_64,  Role::Systemd),
    Guest::new("7",    "full",      X86_64,  Role::Mode),
    Guest::new("7",    "lazy",      X86_64,  Role::Mode).without_bpf_lsm(),
    Guest::new("6.12", "voluntary", X86_64,  Role::Sample),
    Guest::new("6.12", "none",      X86_64,  Role::Mode),
    Guest::new("6.1",  "voluntary", X86_64,  Role::Mode),
    Guest::new("6.1",  "none",      X86_64,  Role::Mode),
    Guest::new("6.1",  "voluntary", Aarch64, Role::Sample),
];

impl Guest {
    const fn new(series: &'static str, preempt: &'static str, arch: Arch, role: Role) -> Self {
        Self {
            series,
            preempt,
            arch,
            role,
            bpf_lsm: true,
        }
    }

    const fn without_bpf_lsm(self) -> Self {
        Self {
            bpf_lsm: false,
            ..self
        }
    }

    /// What the kernel's command line needs to make this guest.
    pub(super) fn boot_options(self) -> String {
        let modules = if self.bpf_lsm {
            ""
        } else {
            " lsm=landlock,yama"
        };
        format!("preempt={}{modules}", self.preempt)
    }

    pub(super) fn has_systemd(self) -> bool {
        self.role == Role::Systemd
    }

    pub(super) fn tests(self, all: bool) -> Vec<&'static str> {
        let mut tests = match self.role {
            Role::Sample if self.arch == Aarch64 => [SAMPLE, EXAMPLES, AARCH64].concat(),
            Role::Ci | Role::Sample => [SAMPLE, EXAMPLES].concat(),
            Role::Kernel => [KERNEL, EXAMPLES].concat(),
            Role::Mode => [&[PREEMPTION], EXAMPLES].concat(),
            Role::Systemd => [SYSTEMD, EXAMPLES].concat(),
        };
        tests.extend(all.then_some(REAL_CLI));
        tests
    }
}

impl fmt::Display for Guest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let systemd = if self.has_systemd() { "-systemd" } else { "" };
        let modules = if self.bpf_lsm { "" } else { "-no-bpf-lsm" };
        let Self {
            series,
            preempt,
            arch,
            ..
        } = self;
        write!(out, "{series}-{preempt}-{}{systemd}{modules}", arch.name())
    }
}
