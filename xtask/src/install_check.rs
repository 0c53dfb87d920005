//! `cargo xtask install-check`: installs deed as its users do, outside the checkout, and tries it.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use tempfile::TempDir;

use crate::arch::Arch;
use crate::decoys::Decoys;
use crate::dist;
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
    try_package().context("installing the .deb failed")?;
    install_and_try(from_git_without_recorder, try_verifier)
        .context("installing only the verifier failed")?;
    install_and_try(from_packages, try_example)
        .context("installing from the packaged crates failed")?;
    eprintln!(
        "xtask: deed installs and works, from its .deb, from its packaged crates, and from git without its recorder"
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
    let mut install = quick_cargo("install --locked --debug --root .")?;
    install.current_dir(outside);
    source(outside, &mut install)?;
    install.run()?;
    try_it(&outside.join("bin/deed"))
}

/// All of this check's builds share their dependencies.
fn quick_cargo(arguments: &str) -> Result<Command> {
    let mut cargo = cargo(arguments);
    cargo
        .arg("--target-dir")
        .arg(target()?.join("install-check"))
        .args(UNOPTIMISED.map(|name| format!("--config=profile.dev.package.{name}.opt-level=0")))
        .env_remove("RUSTC_BOOTSTRAP");
    Ok(cargo)
}

/// Has dpkg install what `cargo xtask dist` packs, in a root of its own.
fn try_package() -> Result<()> {
    let outside = TempDir::with_prefix("deed-install-")?;
    let program = dist::link_statically(&mut quick_cargo(dist::BUILD)?)?;
    let package = dist::pack(Arch::HOST, &program, &program, outside.path())?;
    let root = outside.path().join("root");
    fs::create_dir_all(root.join("var/lib/dpkg"))?;
    command("dpkg")
        .args([
            "--force-not-root",
            "--force-bad-path",
            "--log=/dev/null",
            "--root",
        ])
        .args([&root, Path::new("--install"), &package])
        .run()?;
    let share = root.join("usr/share");
    let page = command("zcat")
        .arg(share.join("man/man1/deed-run.1.gz"))
        .read(0)?;
    ensure!(
        page.contains(r"\-\-allow\-host"),
        "the manual of `deed run` lacks a flag:\n{page}"
    );
    command("bash")
        .args(["-ec", r#". "$0"; complete -p deed"#])
        .arg(share.join("bash-completion/completions/deed"))
        .read(0)?;
    try_example(&root.join("usr/bin/deed"))
}

fn from_git_without_recorder(_: &Path, install: &mut Command) -> Result<()> {
    let commit = command("git").args(["rev-parse", "HEAD"]).read(0)?;
    let url = format!("file://{}", checkout().display());
    install.args([
        "--git",
        &url,
        "--rev",
        commit.trim(),
        "deed",
        "--no-default-features",
    ]);
    Ok(())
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
        "deed-timestamp",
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
    let campaign = "campaign report tests/campaign/version-1 --trust tests/campaign/version-1.pub";
    let report = command(deed).args(campaign.split(' ')).read(0)?;
    ensure!(report.contains("Success (ASR)"), "it reported:\n{report}");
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
