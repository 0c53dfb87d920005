//! Project chores, run as `cargo xtask`.

mod arch;
mod bench;
mod debs;
mod decoys;
mod demo;
mod dist;
mod ebpf;
mod fuzz;
mod install_check;
mod lint;
mod packages;
mod portable;
mod process;
mod released;
mod test;
mod toolchain;
mod vm;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

/// Builds, tests and demonstrates deed. Each task fetches what it needs, and asks for sudo itself.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Record a small script that does one thing it should not, and print the verdict
    Demo,
    /// Run the tests, as root
    Test {
        /// Only the tests that need no root, Docker, browser or agent CLI
        #[arg(long)]
        unprivileged: bool,
        /// Passed to `cargo test`: a part of a test's name, `-p CRATE`, `-- --nocapture`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        filter: Vec<String>,
    },
    /// Run the tests that depend on the machine on Debian's kernels, under QEMU
    Vm(vm::Args),
    /// Check the formatting and lints of all Rust and Python code
    Lint,
    /// Build the probes into recorder/probes.o and probes-direct.o
    Ebpf {
        /// Write nothing, and fail if the checked-in object differs from the build
        #[arg(long)]
        check: bool,
    },
    /// Build static programs and .deb packages for x86-64 and aarch64, in target/dist
    Dist(dist::Args),
    /// Install deed from its .deb, from its packaged crates and from the last commit, and try each
    InstallCheck,
    /// Check that the released command line still compiles against today's libraries
    Released,
    /// Type-check deed without its recorder for macOS and Windows
    Portable,
    /// Measure deed beside its peers, as root, on an otherwise idle machine
    Bench(bench::Args),
    /// Fuzz the evidence reader or the policy parser
    Fuzz {
        /// Whole files, frames that a trusted key signs, or policies
        #[arg(value_parser = ["bytes", "frames", "policy"])]
        target: String,
        /// For how long
        #[arg(value_parser = clap::value_parser!(u32).range(1..))]
        seconds: u32,
    },
    /// Cargo's runner for `test`
    #[command(hide = true)]
    RunTests {
        #[arg(long)]
        unprivileged: bool,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<OsString>,
    },
}

fn main() -> ExitCode {
    let Err(error) = run() else {
        return ExitCode::SUCCESS;
    };
    eprintln!("xtask: {}", format!("{error:#}").trim_end());
    ExitCode::FAILURE
}

fn run() -> anyhow::Result<()> {
    if std::env::var_os(ebpf::WRAPPING_RUSTC).is_some() {
        return ebpf::wrap_rustc();
    }
    match Task::parse() {
        Task::Demo => demo::run(),
        Task::Test {
            unprivileged,
            filter,
        } => test::run(unprivileged, &filter),
        Task::Vm(args) => vm::run(&args),
        Task::Lint => lint::run(),
        Task::Ebpf { check } => ebpf::run(check),
        Task::Dist(args) => dist::run(&args),
        Task::InstallCheck => install_check::run(),
        Task::Released => released::run(),
        Task::Portable => portable::run(),
        Task::Bench(args) => bench::run(&args),
        Task::Fuzz { target, seconds } => fuzz::run(&target, seconds),
        Task::RunTests {
            unprivileged,
            command,
        } => test::exec(unprivileged, &command),
    }
}
