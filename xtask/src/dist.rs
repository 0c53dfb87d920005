//! `cargo xtask dist`: builds a static deed for each architecture, and packs it as a tarball and as a .deb.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result, ensure};

use crate::arch::Arch;
use crate::process::{Run as _, checkout, command, executables, target};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Cargo's arguments for [`link_statically`].
pub(crate) const BUILD: &str = "rustc --locked --package deed --bin deed";

/// Each shell, and where under `/usr/share` it looks for deed's completions.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "bash-completion/completions/deed"),
    ("fish", "fish/vendor_completions.d/deed.fish"),
    ("zsh", "zsh/vendor-completions/_deed"),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this architecture
    #[arg(long)]
    arch: Option<Arch>,
    /// Pack an unoptimised deed, which builds faster
    #[arg(long)]
    dev: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let folder = target()?.join("dist");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir(&folder)?;
    for arch in args.arch.map_or(Arch::ALL.into(), |arch| vec![arch]) {
        build(arch, args.dev, &folder)?;
    }
    let sums = command("sh")
        .args(["-c", "sha256sum deed*"])
        .current_dir(&folder)
        .read(0)?;
    fs::write(folder.join("SHA256SUMS"), &sums)?;
    eprint!("xtask: {} holds\n{sums}", folder.display());
    Ok(())
}

/// Writes the tarball and the .deb of `arch` in `folder`, and returns the path of the .deb.
pub(crate) fn build(arch: Arch, dev: bool, folder: &Path) -> Result<PathBuf> {
    let program =
        |arch: Arch| link_statically(arch.cargo(BUILD)?.args((!dev).then_some("--release")));
    pack(arch, &program(arch)?, &program(Arch::HOST)?, folder)
}

/// Only the last step differs from an ordinary build, so the two share their libraries.
pub(crate) fn link_statically(cargo: &mut Command) -> Result<PathBuf> {
    let flags = ["-Ctarget-feature=+crt-static", "-Cstrip=symbols"];
    let deed = executables(cargo, &flags)?.remove("deed");
    deed.context("cargo built no deed")
}

/// `native` is a deed that runs on this machine. It writes the completions and the manual.
pub(crate) fn pack(arch: Arch, program: &Path, native: &Path, folder: &Path) -> Result<PathBuf> {
    let headers = command("readelf")
        .args(["--program-headers", "--dynamic"])
        .arg(program)
        .read(0)?;
    let is_static = !headers.contains("INTERP") && !headers.contains("NEEDED");
    ensure!(is_static, "{} is not static", program.display());

    let scratch = tempfile::tempdir_in(folder)?;
    let top = scratch.path();
    let put = |name: &str, content: &[u8]| {
        let path = top.join(name);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, content)
    };
    put("usr/bin/deed", &fs::read(program)?)?;
    for (shell, name) in COMPLETIONS {
        let script = command(native).args(["completions", shell]).read(0)?;
        put(&format!("usr/share/{name}"), script.as_bytes())?;
    }
    let manual = top.join("usr/share/man/man1");
    command(native).arg("man-pages").arg(&manual).run()?;
    command("gzip")
        .args(["-9", "--no-name", "--recursive"])
        .arg(manual)
        .run()?;
    for name in ["README.md", "LICENSE-APACHE", "LICENSE-MIT"] {
        put(
            &format!("usr/share/doc/deed/{name}"),
            &fs::read(checkout().join(name))?,
        )?;
    }
    let kibibytes = program.metadata()?.len() / 1024;
    put("DEBIAN/control", control(arch, kibibytes).as_bytes())?;
    command("chmod")
        .args(["-R", "u=rwX,go=rX"])
        .arg(top)
        .run()?;
    command("chmod")
        .arg("755")
        .arg(top.join("usr/bin/deed"))
        .run()?;

    let name = format!("deed-{VERSION}-{}-linux", arch.name());
    command("tar")
        .args([
            "--create",
            "--gzip",
            "--owner=0",
            "--group=0",
            "--sort=name",
        ])
        .args([&format!("--transform=s/^usr/{name}/"), "--file"])
        .args([&folder.join(format!("{name}.tar.gz")), Path::new("usr")])
        .current_dir(top)
        .run()?;
    let package = folder.join(format!("deed_{VERSION}_{}.deb", arch.debian_name()));
    command("dpkg-deb")
        .args(["--root-owner-group", "-Zgzip", "-z6", "--build"])
        .args([top, &package])
        .read(0)?;
    Ok(package)
}

fn control(arch: Arch, kibibytes: u64) -> String {
    let arch = arch.debian_name();
    format!(
        "\
Package: deed
Version: {VERSION}
Architecture: {arch}
Maintainer: The deed project
Installed-Size: {kibibytes}
Recommends: sudo
Section: devel
Priority: optional
Description: record what a coding agent really did, from the kernel
 deed runs a command in a sandbox, seals what the kernel saw as tamper-evident
 evidence, and judges rules over it offline.
"
    )
}
