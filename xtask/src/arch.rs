//! The two architectures that deed records on, and how to build for the one that this machine is not.

use std::process::Command;

use anyhow::Result;

use crate::packages;
use crate::process::{Run as _, cargo, command, target};
use crate::toolchain::Toolchain;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Arch {
    #[value(name = "x86_64", alias = "amd64")]
    X86_64,
    #[value(alias = "arm64")]
    Aarch64,
}

impl Arch {
    pub(crate) const ALL: [Self; 2] = [Self::X86_64, Self::Aarch64];
    pub(crate) const HOST: Self = if cfg!(target_arch = "aarch64") {
        Self::Aarch64
    } else {
        Self::X86_64
    };

    /// As `uname -m` gives it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
        }
    }

    pub(crate) fn debian_name(self) -> &'static str {
        match self {
            Self::X86_64 => "amd64",
            Self::Aarch64 => "arm64",
        }
    }

    /// The name of a tool, such as `gcc`, that works on this architecture's programs.
    pub(crate) fn tool(self, name: &str) -> Result<String> {
        if self == Self::HOST {
            return Ok(name.into());
        }
        let prefix = format!("{}-linux-gnu", self.name());
        let check = format!("echo '#include <stdio.h>' | {prefix}-gcc -E -");
        let (compiler, library) = (prefix.replace('_', "-"), self.debian_name());
        let wanted = format!("gcc-{compiler} libc6-dev-{library}-cross");
        packages::install_needs(&[(&check, &wanted)])?;
        Ok(format!("{prefix}-{name}"))
    }

    /// Cargo, building for this architecture.
    pub(crate) fn cargo(self, arguments: &str) -> Result<Command> {
        let mut cargo = cargo(arguments);
        if self == Self::HOST {
            return Ok(cargo);
        }
        let triple = format!("{}-unknown-linux-gnu", self.name());
        let variable = triple.to_uppercase().replace('-', "_");
        cargo
            .args(["--target", &triple])
            .env(format!("CARGO_TARGET_{variable}_LINKER"), self.tool("gcc")?)
            // Building the standard library changes how build scripts run, which would undo the host's builds.
            .env("CARGO_TARGET_DIR", target()?.join("cross"));
        let installed = command("rustc")
            .args(["--print", "target-libdir", "--target", &triple])
            .read(0)?;
        if !std::fs::exists(installed.trim())? {
            // With `test` even for a package, which then shares its libraries with the tests.
            Toolchain::fetch()?
                .lend_library(&mut cargo)
                .arg("-Zbuild-std=std,test");
            for name in ["core", "alloc", "std"] {
                cargo.arg(format!("--config=profile.dev.package.{name}.opt-level=2"));
            }
        }
        Ok(cargo)
    }
}
