//! Runs other programs, from the top of the checkout.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context as _, Result, ensure};

pub(crate) fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask is inside the checkout")
}

/// Cargo's target folder, wherever it is configured to be: this program is its `debug/xtask`.
pub(crate) fn target() -> Result<PathBuf> {
    let program = env::current_exe()?;
    Ok(program
        .ancestors()
        .nth(2)
        .context("xtask is not in a target folder")?
        .into())
}

/// A folder for downloads and tools, which other checkouts share.
pub(crate) fn cache(name: &str) -> Result<PathBuf> {
    let set = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    let top = set.or_else(|| Some(env::home_dir()?.join(".cache")));
    let folder = top
        .context("set HOME or XDG_CACHE_HOME")?
        .join("deed")
        .join(name);
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(checkout());
    command
}

/// Cargo, with arguments that hold no spaces.
pub(crate) fn cargo(arguments: &str) -> Command {
    let mut cargo = command(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args(arguments.split(' '));
    // These describe xtask. ring's build script watches them, and would run again after any plain `cargo build`.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    cargo
}

/// Runs a build of cargo's, and returns the programs that it made, by their targets' names.
pub(crate) fn executables(
    cargo: &mut Command,
    rustc_flags: &[&str],
) -> Result<BTreeMap<String, PathBuf>> {
    let mut programs = BTreeMap::new();
    cargo.args(["--message-format=json-render-diagnostics", "--"]);
    for line in cargo.args(rustc_flags).read(0)?.lines() {
        let message: serde_json::Value = serde_json::from_str(line)?;
        let (name, path) = (&message["target"]["name"], &message["executable"]);
        if let Some((name, path)) = name.as_str().zip(path.as_str()) {
            programs.insert(name.into(), path.into());
        }
    }
    Ok(programs)
}

pub(crate) fn is_root() -> bool {
    fs::metadata("/proc/self").is_ok_and(|process| process.uid() == 0)
}

/// `env`, run as root. Its arguments are variables to set, then a command.
pub(crate) fn root_env() -> Command {
    if is_root() {
        return Command::new("env");
    }
    let mut sudo = Command::new("sudo");
    sudo.args(["--", "env"]);
    sudo
}

/// Ways to run a command whose errors name it.
pub(crate) trait Run {
    /// Runs it, and fails if it does.
    fn run(&mut self) -> Result<()>;
    /// Returns its stdout, and fails unless it exits with `status`.
    fn read(&mut self, status: i32) -> Result<String>;
    /// Whether it exists and succeeds. It prints nothing.
    fn works(&mut self) -> bool;
    /// Makes it look in `folder` first for the search path `variable`.
    fn search_first(&mut self, variable: &str, folder: &Path) -> &mut Self;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        self.stdout(Stdio::inherit()).read(0).map(drop)
    }

    fn read(&mut self, status: i32) -> Result<String> {
        let words = [self.get_program()].into_iter().chain(self.get_args());
        let line = words
            .map(OsStr::to_string_lossy)
            .collect::<Vec<_>>()
            .join(" ");
        let output = self
            .stderr(Stdio::inherit())
            .output()
            .with_context(|| format!("cannot start `{line}`"))?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        ensure!(
            output.status.code() == Some(status),
            "`{line}` ended with {}, not {status}\n{stdout}",
            output.status
        );
        Ok(stdout.into())
    }

    fn works(&mut self) -> bool {
        self.output().is_ok_and(|output| output.status.success())
    }

    fn search_first(&mut self, variable: &str, folder: &Path) -> &mut Self {
        let mut folders = folder.as_os_str().to_owned();
        if let Some(rest) = env::var_os(variable).filter(|rest| !rest.is_empty()) {
            folders.extend([":".as_ref(), rest.as_os_str()]);
        }
        self.env(variable, folders)
    }
}
