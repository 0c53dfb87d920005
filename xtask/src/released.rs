//! `cargo xtask released`: compiles the released `src/`, unchanged, against today's libraries.

use std::fs;

use anyhow::Result;

use crate::process::{Run as _, cargo, checkout, command, target};

/// The commit whose public items must keep working.
const RELEASE: &str = "0c949d1";

pub(crate) fn run() -> Result<()> {
    let folder = target()?.join("released");
    fs::create_dir_all(&folder)?;
    command("sh")
        .args(["-ec", r#"git archive "$0" src Cargo.toml | tar -xC "$1""#])
        .arg(RELEASE)
        .arg(&folder)
        .run()?;
    let manifest = fs::read_to_string(folder.join("Cargo.toml"))?;
    let lines = manifest.lines().filter(|it| !it.starts_with("members = "));
    let manifest = Vec::from_iter(lines).join("\n").replace(
        "{ path = \"",
        &format!("{{ path = \"{}/", checkout().display()),
    );
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::copy(checkout().join("Cargo.lock"), folder.join("Cargo.lock"))?;
    cargo("check --target-dir")
        .arg(target()?)
        .current_dir(folder)
        .run()?;
    eprintln!("xtask: the src/ of {RELEASE} compiles against these libraries");
    Ok(())
}
