//! `cargo xtask lint`: formatting and lints, for the workspace, the probes, the fuzzers, the pages and the Python.

use std::fs;

use anyhow::Result;

use crate::process::{Run as _, cargo, checkout, command, target};
use crate::toolchain::Toolchain;
use crate::{ebpf, packages, portable};

const DENY: [&str; 3] = ["--", "-D", "warnings"];

pub(crate) fn run() -> Result<()> {
    let python = packages::python()?;
    pages()?;
    cargo("fmt --all --check").run()?;
    cargo("clippy --locked --workspace --all-targets --test guest")
        .args(DENY)
        .run()?;
    cargo("clippy --locked --package deed --no-default-features --all-targets")
        .args(DENY)
        .run()?;
    portable::check_dependencies()?;

    cargo("fmt --check --manifest-path fuzz/Cargo.toml").run()?;
    // libFuzzer need not be compiled for a check.
    cargo("clippy --manifest-path fuzz/Cargo.toml --target-dir")
        .arg(target()?)
        .args(DENY)
        .env("CUSTOM_LIBFUZZER_PATH", "/unused/libfuzzer.a")
        .run()?;

    let toolchain = Toolchain::fetch()?;
    toolchain.cargo("fmt --check")?.run()?;
    for (_, features) in ebpf::OBJECTS {
        toolchain
            .cargo("clippy --locked --release")?
            .arg(features)
            // `ebpf` would reuse the `core` that is built here, which has this machine's paths in it.
            .env("CARGO_TARGET_DIR", target()?.join("probes-lint"))
            .args(DENY)
            .run()?;
    }

    let listing = command("git")
        .args([
            "ls-files",
            "-z",
            "--cached",
            "--others",
            "--exclude-standard",
            "*.py",
        ])
        .read(0)?;
    let files: Vec<_> = listing.split_terminator('\0').collect();
    command(python.join("ruff"))
        .args(["format", "--check"])
        .args(&files)
        .run()?;
    command(python.join("ruff"))
        .arg("check")
        .args(&files)
        .run()?;
    command(python.join("mypy"))
        .args([
            "--strict",
            "--allow-untyped-calls",
            "--implicit-reexport",
            "--ignore-missing-imports",
            "--cache-dir",
        ])
        .arg(target()?.join("mypy"))
        .args(&files)
        .run()
}

/// The scripts of a page share their names. So they are linted as one file, in which a name that
/// is undeclared or unused shows: the shared scripts, and then a block for each page.
fn pages() -> Result<()> {
    const RUN: &str = "verifier/views/src/page";
    const CAMPAIGN: &str = "tasks/src/page";
    let joined = |folder: &str, source: &str| -> Result<String> {
        let folder = checkout().join(folder);
        let source = fs::read_to_string(folder.join(source))?;
        let is_script = |it: &&str| it.starts_with("assets/") && it.ends_with(".js");
        let scripts = source.split('"').filter(is_script);
        scripts
            .map(|it| Ok(fs::read_to_string(folder.join(it))?))
            .collect()
    };
    let (shared, run) = (joined(RUN, "document.rs")?, joined(RUN, "mod.rs")?);
    let campaign = joined(CAMPAIGN, "mod.rs")?;
    let (biome, all) = (packages::biome()?, target()?.join("pages/all-scripts.js"));
    fs::write(&all, format!("{shared}{{\n{run}}}\n{{\n{campaign}}}\n"))?;

    let assets = [RUN, CAMPAIGN].map(|it| format!("{it}/assets"));
    command(&biome)
        .args(["ci", "--error-on-warnings"])
        .args(assets)
        .run()?;
    command(&biome)
        .args(["lint", "--error-on-warnings", "--config-path=."])
        .arg(all)
        .run()
}
