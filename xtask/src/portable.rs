//! `cargo xtask portable`: checks that deed without its recorder is fit for macOS and Windows.

use anyhow::{Result, ensure};

use crate::process::{Run as _, cargo, command, target};
use crate::toolchain::Toolchain;

const TARGETS: [&str; 2] = ["aarch64-apple-darwin", "x86_64-pc-windows-msvc"];
const VERIFIER_ONLY: &str = "--locked --package deed --no-default-features";
const FOR_RECORDING: [&str; 6] = [
    "aya",
    "bollard",
    "deed-recorder",
    "linux-raw-sys",
    "nix",
    "tokio",
];

/// Type-checks it for each system. Nothing is linked, as that needs the system's own tools.
pub(crate) fn run() -> Result<()> {
    check_dependencies()?;
    let mut check = cargo(&format!("check {VERIFIER_ONLY} -Zbuild-std"));
    for target in TARGETS {
        check.args(["--target", target]);
        // This stands in for the build scripts of zstd and ring, which would compile C for that system.
        for library in ["zstd", "ring_core_0_17_14_"] {
            let no_c = format!("target.{target}.{library}.rustc-link-lib=[]");
            check.args(["--config", &no_c]);
        }
    }
    // And this keeps BLAKE3's from doing so.
    check.env("CARGO_FEATURE_PURE", "1");
    Toolchain::fetch()?.lend_library(&mut check).run()
}

/// The quick part, which compiles only build.rs.
pub(crate) fn check_dependencies() -> Result<()> {
    for target in TARGETS {
        // Even with the `record` feature, so that build.rs is the first to object.
        let tree =
            format!("tree --locked --package deed --edges no-dev --prefix none --target {target}");
        for line in cargo(&tree).read(0)?.lines() {
            let name = line.split(' ').next().unwrap_or(line);
            ensure!(
                !FOR_RECORDING.contains(&name),
                "deed cannot record on {target}, so it must not need {name} there"
            );
        }
    }
    check_refusal()
}

/// With the recorder, a build for another system must stop with advice.
fn check_refusal() -> Result<()> {
    let script = target()?.join("build-script");
    command("rustc")
        .args(["--edition=2024", "build.rs", "-o"])
        .arg(&script)
        .run()?;
    for (system, arch, refused) in [
        ("macos", "aarch64", true),
        ("linux", "riscv64", true),
        ("linux", "aarch64", false),
    ] {
        let target = [
            ("OS", system),
            ("ARCH", arch),
            ("POINTER_WIDTH", "64"),
            ("ENDIAN", "little"),
        ];
        let printed = command(&script)
            .envs(target.map(|(part, value)| (format!("CARGO_CFG_TARGET_{part}"), value)))
            .env("CARGO_FEATURE_RECORD", "1")
            .read(0)?;
        let advises = |line: &str| {
            line.starts_with("cargo::error=") && line.contains("--no-default-features")
        };
        ensure!(
            printed.lines().any(advises) == refused,
            "for {system} on {arch}, build.rs printed:\n{printed}"
        );
    }
    Ok(())
}
