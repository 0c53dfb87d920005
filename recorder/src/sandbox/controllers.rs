//! Makes a v2 controller available to a run's cgroup, and undoes that after the last run.
//!
//! A cgroup can hand a controller down to its children only while it holds no process itself. So the
//! caller's processes wait in a child, [`CALLERS`], where every limit of their cgroup still binds them.
//! What deed has changed is noted on the cgroup itself, so any later run can undo it.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::{XattrFlags, getxattr, removexattr, setxattr};

use super::error::{Context, Result};

/// The child that holds a cgroup's processes while it hands controllers down.
pub(super) const CALLERS: &str = "deed-callers";

const CONTROLLERS: [&str; 2] = ["memory", "pids"];
const HANDED_DOWN: &str = "cgroup.subtree_control";

/// How long to go on moving processes that fork or exit while they are moved.
const PATIENCE: Duration = Duration::from_secs(5);

/// The name of a run's cgroups.
pub(super) fn run_cgroup(run_id: &str) -> String {
    format!("deed-{run_id}")
}

/// Hands the controller `name` down from `top` to `run`, which must exist already.
pub(super) fn enable(top: &Path, run: &Path, name: &str) -> Result<()> {
    let above = run.ancestors().skip(1).take_while(|it| it.starts_with(top));
    for folder in Vec::from_iter(above).into_iter().rev() {
        hand_down(folder, name).to_path(&format!("enable the {name} controller in"), folder)?;
    }
    Ok(())
}

fn hand_down(folder: &Path, name: &str) -> io::Result<()> {
    let lock = lock(folder)?;
    let handed_down = fs::read_to_string(folder.join(HANDED_DOWN))?;
    if handed_down.split_whitespace().any(|it| it == name) {
        return Ok(());
    }
    let enable = || fs::write(folder.join(HANDED_DOWN), format!("+{name}"));
    if lock.is_none() {
        // The machine's root cgroup may hold processes too, and others rely on its controllers.
        return enable();
    }
    setxattr(folder, note(name), b"1", XattrFlags::empty())?;
    // Because a child then holds a process, the kernel refuses while any is left here. With no such
    // child it would accept `pids`, and turn this cgroup into a threaded one.
    while_busy(|| move_processes(folder, &folder.join(CALLERS)).and_then(|()| enable()))
}

/// Undoes [`enable`] in each cgroup above `run` that no other run is below. `run` is gone already.
pub(super) fn restore(run: &Path) {
    for folder in run.ancestors().skip(1) {
        if let Err(error) = take_back(folder) {
            return log::warn!("cannot put the cgroup {folder:?} back as it was: {error}");
        }
    }
}

fn take_back(folder: &Path) -> io::Result<()> {
    let is_noted = |name: &&str| getxattr(folder, note(name), &mut [0_u8; 1]).is_ok();
    if !CONTROLLERS.iter().any(is_noted) {
        return Ok(());
    }
    let _lock = lock(folder)?;
    if holds_a_run(folder) {
        return Ok(());
    }
    let added = Vec::from_iter(CONTROLLERS.into_iter().filter(is_noted));
    for name in &added {
        fs::write(folder.join(HANDED_DOWN), format!("-{name}"))?;
    }
    let callers = folder.join(CALLERS);
    if callers.exists() {
        while_busy(|| move_processes(&callers, folder).and_then(|()| fs::remove_dir(&callers)))?;
    }
    for name in added {
        removexattr(folder, note(name))?;
    }
    Ok(())
}

/// The attribute which says that deed enabled a controller. Only root can set it.
fn note(name: &str) -> String {
    format!("trusted.deed.{name}")
}

/// Keeps other runs from changing this cgroup. The lock is on a file that only the cgroup's owner can
/// open, and that the machine's root cgroup lacks. Nothing is written to it.
fn lock(folder: &Path) -> io::Result<Option<File>> {
    match File::options().write(true).open(folder.join("cgroup.kill")) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        opened => opened.and_then(|file| file.lock().map(|()| Some(file))),
    }
}

fn holds_a_run(folder: &Path) -> bool {
    let is_run_id = |id: &[u8]| id.len() == 24 && id.iter().all(u8::is_ascii_hexdigit);
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut children = entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
    children.any(|child| {
        let name = child.file_name();
        let id = name.as_encoded_bytes().strip_prefix(b"deed-");
        id.is_some_and(is_run_id) || holds_a_run(&child.path())
    })
}

fn move_processes(from: &Path, to: &Path) -> io::Result<()> {
    let members = fs::read_to_string(from.join("cgroup.procs"))?;
    // A process of another pid namespace is listed as 0, which would move the writer.
    for pid in members.lines().filter(|pid| *pid != "0") {
        if !to.exists() {
            fs::create_dir(to)?;
        }
        match fs::write(to.join("cgroup.procs"), pid) {
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
            moved => moved?,
        }
    }
    Ok(())
}

fn while_busy(attempt: impl Fn() -> io::Result<()>) -> io::Result<()> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::ResourceBusy && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(2));
            }
            done => return done,
        }
    }
}
