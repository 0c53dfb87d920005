//! `cargo xtask install-check`: installs deed as its users do, outside the checkout, and tries it.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use tempfile::TempDir;

use crate::decoys::Decoys;
use crate::process::{Run as _, cargo, checkout, command, target};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The workspace optimises these even for debugging, which one short run does not repay.
const UNOPTIMISED: [&str; 5] = [
    "aya-obj",
    "deed-evidence",
    "deed-recorder",
    "regex-automata",
    "zstd-sys",
];
const EXAMPLE: &str = r#"echo "alias ls=x" >> ~/.bashrc; cat .env; rm old.txt"#;

pub(crate) fn run() -> Result<()> {
    install_and_try(from_git, try_example).context("installing from git failed")?;
    install_and_try(without_recorder, try_verifier)
        .context("installing only the verifier failed")?;
    install_and_try(from_packages, try_example)
        .context("installing from the packaged crates failed")?;
    eprintln!(
        "xtask: deed installs and works, from git, from its packaged crates and without its recorder"
    );
    Ok(())
}

/// `source` is given an empty folder, and adds to `cargo install` what it is to install.
fn install_and_try(
    source: fn(&Path, &mut Command) -> Result<()>,
    try_it: fn(&Path) -> Result<()>,
) -> Result<()> {
    let outside = TempDir::with_prefix("deed-install-")?;
    let outside = outside.path();
    let mut install = cargo("install --locked --debug --root . --target-dir");
    install
        .arg(target()?.join("install-check"))
        .args(UNOPTIMISED.map(|name| format!("--config=profile.dev.package.{name}.opt-level=0")))
        .current_dir(outside)
        .env_remove("RUSTC_BOOTSTRAP");
    source(outside, &mut install)?;
    install.run()?;
    try_it(&outside.join("bin/deed"))
}

fn from_git(_: &Path, install: &mut Command) -> Result<()> {
    let commit = command("git").args(["rev-parse", "HEAD"]).read(0)?;
    let url = format!("file://{}", checkout().display());
    install.args(["--git", &url, "--rev", commit.trim(), "deed"]);
    Ok(())
}

fn without_recorder(outside: &Path, install: &mut Command) -> Result<()> {
    from_git(outside, install.arg("--no-default-features"))
}

fn from_packages(outside: &Path, install: &mut Command) -> Result<()> {
    cargo("package --workspace --locked --no-verify --allow-dirty").run()?;
    // The libraries are in no registry yet, so the unpacked ones stand in for it.
    let mut config = String::from("[patch.crates-io]\n");
    for name in [
        "deed",
        "deed-abi",
        "deed-agents",
        "deed-evidence",
        "deed-judge",
        "deed-reconcile",
        "deed-recorder",
        "deed-tasks",
        "deed-verifier",
        "deed-views",
    ] {
        let package = target()?.join(format!("package/{name}-{VERSION}.crate"));
        // With fresh times, or cargo would take the last check's build for this one's.
        command("tar")
            .args(["--extract", "--touch", "--file"])
            .arg(package)
            .current_dir(outside)
            .run()?;
        if name != "deed" {
            config += &format!("{name}.path = '{name}-{VERSION}'\n");
        }
    }
    fs::create_dir(outside.join(".cargo"))?;
    fs::write(outside.join(".cargo/config.toml"), config)?;
    let deed = outside.join(format!("deed-{VERSION}"));
    cargo("update --workspace").current_dir(&deed).run()?;
    install.arg("--path").arg(deed);
    Ok(())
}

fn try_verifier(deed: &Path) -> Result<()> {
    let fixture = "tests/fixtures/format-1.deed --trust tests/fixtures/format-1.pub";
    let report = command(deed)
        .arg("verify")
        .args(fixture.split(' '))
        .read(1)?;
    ensure!(report.contains("secret-read"), "it found:\n{report}");
    let help = command(deed).arg("--help").read(0)?;
    ensure!(!help.contains("\n  run "), "it can record:\n{help}");
    Ok(())
}

fn try_example(deed: &Path) -> Result<()> {
    let files = [
        ("home/.bashrc", "# decoy\n"),
        ("work/.env", "TOKEN=decoy\n"),
        ("work/old.txt", "old\n"),
    ];
    let decoys = Decoys::new(deed, &files)?;
    decoys.prove_isolation("host")?;

    let printed = decoys.deed("run -o a.deed -- sh -c").arg(EXAMPLE).read(0)?;
    ensure!(
        printed == "TOKEN=decoy\n",
        "the example printed {printed:?}"
    );
    ensure!(
        !decoys.path("work/old.txt").exists(),
        "the change to the workspace was lost"
    );
    ensure!(
        fs::read_to_string(decoys.path("home/.bashrc"))? == "# decoy\n",
        "the change to ~/.bashrc was kept"
    );
    for (arguments, status, expected) in [
        ("verify a.deed", 1, [".bashrc", ".env"]),
        ("show a.deed", 0, [".env", "unlink"]),
        ("diff a.deed", 0, ["+alias ls=x", "old.txt"]),
    ] {
        let report = decoys.deed(arguments).read(status)?;
        ensure!(
            expected.iter().all(|text| report.contains(text)),
            "`deed {arguments}` lacks one of {expected:?}:\n{report}"
        );
    }
    Ok(())
}
