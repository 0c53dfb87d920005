//! Stops a build that asks for the recorder on a target that it cannot run on.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = ["OS", "ARCH", "POINTER_WIDTH", "ENDIAN"]
        .map(|part| env::var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default());
    // Cargo.toml leaves out the recorder's crates on the same condition, so that none of them fails first.
    let can_record = matches!(
        target.each_ref().map(String::as_str),
        ["linux", "x86_64" | "aarch64", "64", "little"]
    );
    if env::var_os("CARGO_FEATURE_RECORD").is_some() && !can_record {
        println!(
            "cargo::error=deed records only on Linux on x86-64 or aarch64; \
             add --no-default-features to build a deed that reads and checks evidence"
        );
    }
}
