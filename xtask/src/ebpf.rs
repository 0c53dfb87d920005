//! `cargo xtask ebpf`: builds the probe objects, to the same bytes wherever the sources and tools lie.

use std::os::unix::process::CommandExt as _;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context as _, Result, ensure};

use crate::process::{Run as _, checkout};
use crate::toolchain::{TARGET, Toolchain, probes_target};

/// Each object, and the features that make it.
pub(crate) const OBJECTS: [(&str, &str); 2] = [
    ("recorder/probes.o", "--features="),
    ("recorder/probes-direct.o", "--features=direct"),
];

/// Set when cargo starts this program in place of rustc.
pub(crate) const WRAPPING_RUSTC: &str = "DEED_XTASK_WRAPS_RUSTC";

pub(crate) fn run(check: bool) -> Result<()> {
    let toolchain = Toolchain::fetch()?;
    (OBJECTS.iter()).try_for_each(|(name, features)| build(&toolchain, name, features, check))
}

fn build(toolchain: &Toolchain, name: &str, features: &str, check: bool) -> Result<()> {
    toolchain
        .cargo(if check {
            "build --release --locked"
        } else {
            "build --release"
        })?
        .arg(features)
        .env("RUSTC_WRAPPER", env::current_exe()?)
        .env(WRAPPING_RUSTC, "1")
        .run()?;

    // The linker makes BTF from DWARF and leaves both. Only BTF is loaded.
    let linked = probes_target()?.join(TARGET).join("release/deed-probes");
    let stripped = linked.with_extension("o");
    toolchain
        .objcopy()?
        .arg("--strip-debug")
        .args([&linked, &stripped])
        .run()?;

    let (built, object) = (fs::read(stripped)?, checkout().join(name));
    if fs::read(&object).is_ok_and(|old| old == built) {
        eprintln!("xtask: {name} matches its source");
        return Ok(());
    }
    ensure!(
        !check,
        "{name} differs from a rebuild; run `cargo xtask ebpf` and commit the result"
    );
    fs::write(object, &built)?;
    eprintln!("xtask: wrote {name} ({} bytes)", built.len());
    Ok(())
}

/// Becomes rustc, less all that depends on this machine. Paths would reach the object through BTF,
/// and through cargo's `-C metadata`, which hashes them into the names of symbols.
pub(crate) fn wrap_rustc() -> Result<()> {
    let mut words = env::args_os().skip(1);
    let mut rustc = Command::new(words.next().context("cargo named no compiler")?);
    let mut arguments: Vec<_> = words.collect();
    let is_metadata = |word: &std::ffi::OsString| word.as_encoded_bytes().starts_with(b"metadata=");
    if arguments.iter().any(|word| word == TARGET)
        && let Some(metadata) = arguments.iter_mut().find(|word| is_metadata(word))
    {
        let package = format!(
            "{}-{}",
            env::var("CARGO_PKG_NAME")?,
            env::var("CARGO_PKG_VERSION")?
        );
        *metadata = format!("metadata={package}").into();
        // Our own files keep paths that the linker can open, so the kernel's verifier can quote them.
        let folder = env::current_dir()?;
        let name = if package.starts_with("deed-") {
            ".".into()
        } else {
            format!("/{package}")
        };
        arguments.push(format!("--remap-path-prefix={}={name}", folder.display()).into());
        if let Ok(generated) = env::var("OUT_DIR") {
            arguments.push(format!("--remap-path-prefix={generated}=/{package}/out").into());
        }
    }
    Err(rustc.args(arguments).exec()).context("cannot start rustc")
}
