//! `cargo xtask test`: builds the tests as the caller, installs what the chosen ones need, and runs them.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt as _;
use std::path::Path;
use std::process::Command;

use anyhow::{Context as _, Result};

use crate::packages;
use crate::process::{Run as _, cargo, checkout, root_env, target};

/// How the names of the variables that reach a test begin. They pass on sudo's command line, which
/// is public and logged, so none may hold a secret.
const KEPT: &[&str] = &[
    "CARGO_HOME",
    "CARGO_MANIFEST_",
    "CARGO_BIN_EXE_",
    "DEED_TEST_",
    "PROPTEST_",
    "RUST_",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
];
/// The same, by whole name.
const KEPT_NAMES: &[&str] = &[
    "CARGO",
    "CI",
    "HOME",
    "LANG",
    "LD_LIBRARY_PATH",
    "PATH",
    "TERM",
    "TMPDIR",
];

/// How the `suite::name` of the tests begin that need no root, Docker, browser or agent CLI.
const UNPRIVILEGED: &[&str] = &[
    "deed::",
    "deed_",
    "exports::",
    "fixture::",
    "format::",
    "keygen::",
    "logic::",
    "verifier::",
    "xtask::",
];
/// The tests among those that need root all the same.
const PRIVILEGED: &[&str] = &[
    "deed_recorder::snapshot::tests::",
    "exports::action::",
    "exports::receipts::recorded::",
    "exports::sequence::recorded::",
    "exports::timestamps::recorded::",
];

pub(crate) fn run(unprivileged: bool, filter: &[String]) -> Result<()> {
    let runner = format!(
        "target.'cfg(unix)'.runner = [{:?}, 'run-tests', {}'--']",
        env::current_exe()?,
        if unprivileged {
            "'--unprivileged', "
        } else {
            ""
        }
    );
    let picks_crate = filter
        .iter()
        .any(|word| word.starts_with("-p") || word.starts_with("--package"));
    let mut cargo = cargo("test --locked --no-fail-fast --config");
    cargo.arg(runner);
    if !unprivileged {
        // Ask for the password now, not after the build.
        root_env()
            .arg("true")
            .run()
            .context("the tests load probes, which needs root or sudo; try --unprivileged")?;
        // The load tests record millions of events, and the guests of `vm` take the same programs.
        optimise(&mut cargo);
    }
    cargo
        .args((!picks_crate).then_some("--workspace"))
        .args(filter)
        .search_first("PATH", &target()?.join("venv/bin"))
        .run()
}

/// Makes a `cargo test` build deed as it is released.
pub(crate) fn optimise(cargo: &mut Command) {
    let wrapper = checkout().join("xtask/rustc-for-tests.sh");
    cargo.arg("--release").env("RUSTC_WRAPPER", wrapper);
}

/// Installs what the chosen tests of one test program need, and becomes that program.
pub(crate) fn exec(unprivileged: bool, command: &[OsString]) -> Result<()> {
    let (program, arguments) = command.split_first().context("cargo named no program")?;
    let mut tests = list(program.as_ref(), arguments)?;
    let mut skips = Vec::new();
    if unprivileged {
        let begins = |test: &str, starts: &[&str]| starts.iter().any(|it| test.starts_with(it));
        let stays = |test: &String| begins(test, UNPRIVILEGED) && !begins(test, PRIVILEGED);
        let others: Vec<_> = tests.extract_if(.., |test| !stays(test)).collect();
        if tests.is_empty() && !others.is_empty() {
            eprintln!(
                "xtask: {} tests are left out, as they need root",
                others.len()
            );
            return Ok(());
        }
        let names = others.iter().filter_map(|test| test.split_once("::"));
        skips.extend(names.map(|(_, name)| format!("--skip={name}")));
    }
    let docker = packages::install_for(&tests, !unprivileged && !tests.is_empty())?;

    let is_kept =
        |name: &str| KEPT_NAMES.contains(&name) || KEPT.iter().any(|start| name.starts_with(start));
    let kept = env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_kept));
    let kept = kept.chain(docker.map(|folder| ("DEED_TEST_DOCKER".into(), folder.into())));
    let mut env = if unprivileged {
        Command::new("env")
    } else {
        root_env()
    };
    // `-i` drops `SUDO_*`, from which deed would take the tests for another user's.
    // A background job ignores SIGINT, and deed would rightly hand that on to the tests' commands.
    env.args(["-i", "--default-signal"])
        .args(kept.map(|(name, value)| [name, value].join("=".as_ref())));
    Err(env.args(command).args(skips).exec()).context("cannot start a test program")
}

/// The `suite::name` of each test that `arguments` choose. Examples in comments need nothing, and are not listed.
fn list(program: &Path, arguments: &[OsString]) -> Result<Vec<String>> {
    // Cargo builds a suite as `deps/SUITE-HASH`.
    let name = program.file_name().and_then(OsStr::to_str);
    let suite = name.and_then(|name| name.rsplit_once('-'));
    let Some((suite, _)) =
        suite.filter(|_| program.parent().is_some_and(|it| it.ends_with("deps")))
    else {
        return Ok(Vec::new());
    };
    let arguments = arguments.iter().filter(|word| *word != "--list");
    let listing = Command::new(program)
        .arg("--list")
        .args(arguments)
        .read(0)?;
    let names = listing.lines().filter_map(|it| it.strip_suffix(": test"));
    Ok(names.map(|name| format!("{suite}::{name}")).collect())
}
