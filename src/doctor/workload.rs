//! Records a small script whose events are known, in the current folder, and compares the two.

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, bail, ensure};
use deed_evidence::{Gap, Kind, PublicKey, Reader, Record, Text};
use deed_recorder::Health;
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use tempfile::TempDir;

use crate::elevate;

/// The loops run at once, so that a kernel that preempts has reason to. Some filesystems refuse `chmod`.
const SCRIPT: &str = "
    loops=
    for loop in a b c; do
        (n=0; while [ $n -lt 100 ]; do echo x > $loop$n; n=$((n + 1)); done) &
        loops=\"$loops $!\"
    done
    for loop in $loops; do wait $loop; done
    chmod 700 a0 || :
    mv a0 moved; read line < moved; rm moved";

/// How many different files in the folder each kind of event must name.
const EXPECTED: [(Kind, usize); 6] = [
    (Kind::Create, 300),
    (Kind::Write, 300),
    (Kind::Chmod, 1),
    (Kind::Rename, 1),
    (Kind::Read, 1),
    (Kind::Unlink, 1),
];

/// How the recording went. Call it before starting any thread, which would take the signals.
pub(super) fn check() -> (Health, String) {
    // A signal takes effect once the folders are removed.
    let ending = SigSet::from_iter([
        Signal::SIGHUP,
        Signal::SIGINT,
        Signal::SIGQUIT,
        Signal::SIGTERM,
    ]);
    let before = ending.thread_swap_mask(SigmaskHow::SIG_BLOCK);
    let result = record_and_compare();
    let _ = before.and_then(|mask| mask.thread_set_mask());
    result.unwrap_or_else(|error| (Health::Broken, format!("{error:#}")))
}

fn record_and_compare() -> Result<(Health, String)> {
    let workspace = std::env::current_dir().and_then(|here| folder_in(&here));
    // Nobody can work in a folder that root cannot write to.
    let workspace = workspace.or_else(|_| folder_in(&std::env::temp_dir()));
    let workspace = workspace.context("cannot make a folder to record in")?;
    let output = folder_in(&std::env::temp_dir()).context("cannot make a folder for evidence")?;
    let state = tempfile::tempdir().context("cannot make a folder for a key")?;
    let caller = elevate::caller()?;
    for folder in [&workspace, &output] {
        // This fails on filesystems that have no owners.
        let _ = std::os::unix::fs::chown(folder, Some(caller.uid), Some(caller.gid));
    }

    let evidence = output.path().join("doctor.deed");
    let run = Command::new("/proc/self/exe")
        .args([
            "run",
            "--no-undo",
            "--timeout",
            "5m",
            "--workspace",
            ".",
            "-o",
        ])
        .arg(&evidence)
        .args(["--", "/bin/sh", "-ec", SCRIPT])
        .current_dir(&workspace)
        .env("DEED_HOME", state.path())
        .stdin(Stdio::null())
        .output()
        .context("cannot start deed run")?;
    let folder = Text::from(workspace.path().parent().unwrap_or(workspace.path()));
    if !run.status.success() {
        let said = Text::from(run.stderr.trim_ascii());
        bail!("a test script in {folder} failed ({}): {said}", run.status);
    }

    let (files, gaps) = read(&evidence, &state.path().join("key.pub"), workspace.path())?;
    if let Some(gap) = gaps.first() {
        let finding = format!(
            "a test script in {folder} left a gap ({}): {}",
            gap.reason, gap.detail
        );
        return Ok((Health::Limited, finding));
    }
    for (kind, expected) in EXPECTED {
        let found = files.iter().filter(|(of, _)| *of == kind).count();
        ensure!(
            found == expected,
            "a test script in {folder} made {expected} `{kind}` events, but {found} were recorded, with no gap; \
             do not trust recordings from this machine, and report this with the output of `uname -a`"
        );
    }
    let total: usize = EXPECTED.iter().map(|(_, count)| count).sum();
    Ok((
        Health::Good,
        format!("all {total} file events of a test script in {folder} were recorded, with no gap"),
    ))
}

fn folder_in(parent: &Path) -> std::io::Result<TempDir> {
    tempfile::Builder::new()
        .prefix(".deed-doctor-")
        .tempdir_in(parent.canonicalize()?)
}

/// Each kind of event with each file that it names.
type Files = HashSet<(Kind, Text)>;

/// The files in `workspace` that events name, and the gaps.
fn read(evidence: &Path, key: &Path, workspace: &Path) -> Result<(Files, Vec<Gap>)> {
    let mut reader = Reader::open(File::open(evidence)?, &PublicKey::load(key)?)?;
    let inside = Text::from(workspace.join("").as_path());
    let (mut files, mut gaps) = (Files::new(), Vec::new());
    while let Some(record) = reader.next_record()? {
        if let Record::Event(event) = record {
            gaps.extend(event.gap.map(|gap| *gap));
            let path = event.path.filter(|path| path.starts_with(&inside));
            files.extend(path.map(|path| (event.kind, path)));
        }
    }
    ensure!(
        reader.seal().is_some(),
        "the test script's evidence has no seal"
    );
    Ok((files, gaps))
}
