//! Gets root through sudo, and gives back what sudo takes away.
//!
//! The process that the user started stays, and waits. sudo is told only its pid and a pipe's number:
//! the root side reads the arguments, environment, groups, cgroups and umask from `/proc`, so no value reaches
//! another command line or sudo's log. The pipe carries signals down, and closes if the waiter dies.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read as _, Write as _};
use std::os::fd::{AsFd as _, AsRawFd as _, BorrowedFd, RawFd};
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::{FileTypeExt as _, MetadataExt as _};
use std::os::unix::process::ExitStatusExt as _;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::sync::OnceLock;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use deed_evidence::Text;
use deed_recorder::Caller;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::stat::{Mode, umask};
use nix::unistd::{Pid, geteuid};

/// The root side's first argument. The second is `PID:FD`.
const MARKER: &str = "--elevated-from";

/// Far above what the reader of any policy, configuration or goal accepts.
const LARGEST_INPUT: u64 = 64 << 20;

const PASSED_ON: [Signal; 6] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
];

/// On the root side, the waiter's pid and user.
static WAITER: OnceLock<(u32, Caller)> = OnceLock::new();

pub(crate) fn is_root() -> bool {
    geteuid().is_root()
}

/// Who the command runs as.
pub(crate) fn caller() -> Result<Caller> {
    match WAITER.get() {
        Some((_, caller)) => Ok(caller.clone()),
        None => Ok(Caller::current()?),
    }
}

/// Makes this process the caller's for good, if it is root.
pub(crate) fn give_up_root() -> Result<()> {
    if is_root() {
        caller()?.give_up_root()?;
    }
    Ok(())
}

/// Makes sure that the caller has their folder in `$DEED_HOME`, and goes on with only their rights.
/// Where that takes root, the call is run again through sudo, and this gives its status.
pub(crate) fn to_make_user_folder() -> Result<Option<ExitCode>> {
    match deed_recorder::prepare_home(&caller()?) {
        Err(_) if !is_root() => return through_sudo().map(Some),
        made => made?,
    };
    give_up_root().map(|()| None)
}

/// Where the caller's rights suffice to read a file that they named. A descriptor, as behind a shell's
/// `<(..)`, may be one that they cannot open again by name, so it is replaced with a copy in memory.
///
/// Call it before `through_sudo`, and before this process opens anything.
pub(crate) fn input(path: &Path) -> Result<PathBuf> {
    let number = match path == "/dev/stdin" {
        true => path
            .metadata()
            .is_ok_and(|it| it.file_type().is_fifo())
            .then_some(0),
        false => descriptor(path).and_then(|it| it.to_str()?.parse().ok()),
    };
    let is_open = path.symlink_metadata().is_ok();
    if let Some(number) = number.filter(|_| is_open && WAITER.get().is_none()) {
        let name = Text::from(path);
        keep_in_memory(number).with_context(|| format!("cannot read {name}"))?;
    }
    Ok(reachable(path))
}

fn keep_in_memory(number: RawFd) -> io::Result<()> {
    // SAFETY: the descriptor is open, and inherited, so nothing in this process closes it.
    let given = unsafe { BorrowedFd::borrow_raw(number) };
    let given = File::from(given.try_clone_to_owned()?);
    let mut copy = File::from(memfd_create("input", MFdFlags::MFD_CLOEXEC)?);
    io::copy(&mut given.take(LARGEST_INPUT), &mut copy)?;
    // SAFETY: the number stays open throughout, and no Rust value owns it.
    Errno::result(unsafe { libc::dup2(copy.as_raw_fd(), number) })?;
    Ok(())
}

fn descriptor(path: &Path) -> Option<&Path> {
    let number = path.strip_prefix("/dev/fd");
    number.or(path.strip_prefix("/proc/self/fd")).ok()
}

/// Where a file that the user named can be opened. sudo closes the descriptor behind a shell's `<(..)`.
pub(crate) fn reachable(path: &Path) -> PathBuf {
    match (WAITER.get(), descriptor(path)) {
        (Some((pid, _)), Some(number)) => Path::new(&format!("/proc/{pid}/fd")).join(number),
        _ => path.into(),
    }
}

/// Runs this very call again as root, and gives its status. An error means that it never began.
pub(crate) fn through_sudo() -> Result<ExitCode> {
    let (reader, mut writer) = io::pipe()?;
    // The root side takes this byte: while it is there, a failure is sudo's.
    writer.write_all(&[0])?;
    let program = std::env::current_exe().context("cannot find deed's own program")?;
    let waiter = format!("{}:{}", std::process::id(), reader.as_raw_fd());
    let sudo = Command::new("sudo")
        .arg("--")
        .arg(program)
        .args([MARKER, &waiter])
        .spawn();
    let sudo = sudo.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => anyhow!(
            "recording needs root, and sudo is not on the PATH; install sudo, or run deed as root"
        ),
        _ => anyhow!("recording needs root, and sudo cannot be started: {error}; run deed as root"),
    })?;

    let mut relay = Relay {
        reader,
        writer,
        begun: false,
    };
    let status = relay.wait(sudo)?;
    match status.code() {
        Some(code) if relay.has_begun() => Ok(ExitCode::from(code as u8)),
        Some(_) => bail!(
            "recording needs root, and sudo did not start deed as root (the cause is above); \
             run deed as root, or as a user whom sudo allows"
        ),
        None => Ok(ExitCode::from(128 + status.signal().unwrap_or(0) as u8)),
    }
}

struct Relay {
    reader: PipeReader,
    writer: PipeWriter,
    begun: bool,
}

impl Relay {
    fn has_begun(&mut self) -> bool {
        let mut unread = [PollFd::new(self.reader.as_fd(), PollFlags::POLLIN)];
        self.begun |= poll(&mut unread, PollTimeout::ZERO) == Ok(0);
        self.begun
    }

    /// A user may not signal root's processes, so signals go by the pipe.
    fn wait(&mut self, mut sudo: Child) -> Result<ExitStatus> {
        let mut caught =
            SigSet::from_iter(PASSED_ON.into_iter().filter(|signal| !is_ignored(*signal)));
        caught.add(Signal::SIGCHLD);
        caught.thread_block()?;
        let signals = SignalFd::with_flags(&caught, SfdFlags::SFD_CLOEXEC)?;
        loop {
            if let Some(status) = sudo.try_wait().context("cannot wait for sudo")? {
                return Ok(status);
            }
            let Some(signal) = signals.read_signal()? else {
                continue;
            };
            let number = signal.ssi_signo as i32;
            // The terminal signals the whole job by itself, but its hang-up only the session's leader.
            let reached_all = signal.ssi_code == libc::SI_KERNEL && number != libc::SIGHUP;
            if number == libc::SIGCHLD || reached_all {
                continue;
            }
            if !self.has_begun() {
                let _ = kill(Pid::from_raw(sudo.id().cast_signed()), Signal::SIGTERM);
                return Ok(ExitStatus::from_raw(number));
            }
            self.writer.write_all(&[number as u8])?;
        }
    }
}

/// A blocked signal is queued even if it is ignored, as under nohup.
fn is_ignored(signal: Signal) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = numbers(&status, "SigIgn:", 16).and_then(|mask: Vec<u64>| mask.first().copied());
    mask.is_some_and(|mask| mask >> (signal as i32 - 1) & 1 == 1)
}

/// The arguments that the user gave. On the root side, this also takes over from the waiter.
///
/// `main` calls it first, before there is any other thread.
pub(crate) fn arguments() -> Result<Vec<OsString>> {
    let own: Vec<_> = std::env::args_os().collect();
    match &own[..] {
        [_, marker, waiter] if marker == MARKER => take_over(&waiter.to_string_lossy())
            .context("cannot take over from the deed that called sudo"),
        _ => Ok(own),
    }
}

fn take_over(waiter: &str) -> Result<Vec<OsString>> {
    let uid = Caller::sudo_uid().context("sudo did not set SUDO_UID")?;
    ensure!(is_root(), "sudo did not give root");
    let (pid, pipe) = waiter.split_once(':').context("no pipe was named")?;
    let (pid, pipe): (u32, u32) = (pid.parse()?, pipe.parse()?);
    // Through this descriptor, a later process with the same pid cannot be reached.
    let process = File::open(format!("/proc/{pid}"))?;
    let path = |name: &str| format!("/proc/self/fd/{}/{name}", process.as_raw_fd());

    let status = String::from_utf8_lossy(&std::fs::read(path("status"))?).into_owned();
    let field = |name, radix| {
        numbers::<u32>(&status, name, radix).with_context(|| format!("its status lacks {name}"))
    };
    ensure!(
        field("Uid:", 10)? == [uid; 4],
        "process {pid} is not that user's"
    );
    let (&[gid, ..], &[mask]) = (&field("Gid:", 10)?[..], &field("Umask:", 8)?[..]) else {
        bail!("its status is in an unknown form");
    };
    let environment = strings(&path("environ"))?;
    let environment = environment.iter().filter_map(|pair| {
        let (name, value) = split_at_equals(pair);
        Some((name.to_owned(), value?.to_owned()))
    });
    let environment: BTreeMap<_, _> = environment.collect();
    let arguments = strings(&path("cmdline"))?;

    let pipe = path(&format!("fd/{pipe}"));
    let about = std::fs::metadata(&pipe)?;
    ensure!(
        about.file_type().is_fifo() && about.uid() == uid,
        "that is not its pipe"
    );
    let mut pipe = File::open(pipe)?;
    pipe.read_exact(&mut [0])?;

    // sudo may have opened a login session, which has cgroups of its own and none of the caller's limits.
    deed_recorder::join_cgroups(&std::fs::read(path("cgroup"))?)
        .context("cannot join its cgroups")?;
    umask(Mode::from_bits_truncate(mask));
    if let Some(home) = environment.get(OsStr::new("DEED_HOME")) {
        // SAFETY: no other thread exists yet.
        unsafe { std::env::set_var("DEED_HOME", home) };
    }
    let _ = WAITER.set((
        pid,
        Caller::new(uid, gid, field("Groups:", 10)?, environment),
    ));
    std::thread::spawn(move || follow(pipe));
    Ok(arguments)
}

/// Makes the waiter's signals this process's own, its death included.
fn follow(mut pipe: File) {
    let mut number = [0];
    while pipe.read_exact(&mut number).is_ok() {
        if let Some(signal) = PASSED_ON
            .into_iter()
            .find(|signal| *signal as u8 == number[0])
        {
            let _ = kill(Pid::this(), signal);
        }
    }
    let _ = kill(Pid::this(), Signal::SIGKILL);
}

/// The numbers on one line of a process's status.
fn numbers<T: TryFrom<u64>>(status: &str, name: &str, radix: u32) -> Option<Vec<T>> {
    let line = status.lines().find_map(|line| line.strip_prefix(name))?;
    let number = |word| u64::from_str_radix(word, radix).ok()?.try_into().ok();
    line.split_whitespace().map(number).collect()
}

/// The strings in a file that ends each with a NUL.
fn strings(path: &str) -> io::Result<Vec<OsString>> {
    let bytes = std::fs::read(path)?;
    let strings = bytes
        .strip_suffix(&[0])
        .unwrap_or(&bytes)
        .split(|byte| *byte == 0);
    Ok(strings
        .map(|string| OsStr::from_bytes(string).into())
        .collect())
}

/// The two sides of `NAME=VALUE`.
pub(crate) fn split_at_equals(pair: &OsStr) -> (&OsStr, Option<&OsStr>) {
    let mut sides = pair
        .as_bytes()
        .splitn(2, |byte| *byte == b'=')
        .map(OsStr::from_bytes);
    (sides.next().unwrap_or_default(), sides.next())
}
