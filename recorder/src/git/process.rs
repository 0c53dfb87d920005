//! Runs the host's git: as the caller, with an empty environment, and within limits.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read as _, Seek as _, Write as _};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{ChildStdout, Command, Stdio};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::retry_on_intr;
use rustix::process::{self, Resource, Rlimit, Signal};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};

use super::view::View;
use crate::Caller;

const MOST_OUTPUT: usize = 512 << 20;
const MOST_MEMORY: u64 = 4 << 30;
/// The most that git may write to any file, which is only its error messages.
const MOST_ERRORS: u64 = 16 << 20;

/// Finds git: the system's, or else one on the caller's `PATH` that the command cannot replace.
pub(super) fn find_git(caller: &Caller, live: &[PathBuf]) -> Option<PathBuf> {
    let path = caller.environment.get(OsStr::new("PATH"));
    let folders = ["/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from);
    let folders = folders
        .into_iter()
        .chain(path.into_iter().flat_map(std::env::split_paths));
    let is_program = |it: std::fs::Metadata| it.is_file() && it.permissions().mode() & 0o111 != 0;
    folders
        .filter(|folder| folder.is_absolute())
        .filter_map(|folder| folder.join("git").canonicalize().ok())
        .find(|git| {
            git.metadata().is_ok_and(is_program) && !live.iter().any(|it| git.starts_with(it))
        })
}

/// Whether git ran to its end and refused what it was given, as against being missing or stopped.
pub(super) fn is_refusal(error: &io::Error) -> bool {
    error.kind() == ErrorKind::InvalidData
}

impl View<'_> {
    /// Runs git and gives what it printed. It reads no settings but those that `variables` lead to.
    pub(super) fn git(
        &self,
        variables: &[(&str, PathBuf)],
        arguments: &[&OsStr],
        input: &[u8],
    ) -> io::Result<Vec<u8>> {
        self.check_time()?;
        let program = self.namespace.git.as_ref();
        let program = program.ok_or_else(|| io::Error::other("git is not installed"))?;
        let (mut stdin, mut stderr) = (memory_file()?, memory_file()?);
        stdin.write_all(input)?;
        stdin.rewind()?;
        let mut command = self.confined(program)?;
        let mut child = command
            .args(arguments)
            .envs(variables.iter().map(|(name, value)| (name, value)))
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(stderr.try_clone()?)
            .spawn()?;
        let output = self.read_in_time(child.stdout.take().expect("it is piped"));
        if output.is_err() {
            child.kill()?;
        }
        let status = child.wait()?;
        let output = output?;
        if status.success() {
            return Ok(output);
        }
        let mut errors = Vec::new();
        stderr.rewind()?;
        stderr.read_to_end(&mut errors)?;
        let errors = String::from_utf8_lossy(&errors);
        let last: String = errors
            .lines()
            .last()
            .unwrap_or("")
            .chars()
            .take(200)
            .collect();
        Err(match status.code() {
            Some(1 | 128) if !last.contains("memory") => {
                io::Error::new(ErrorKind::InvalidData, format!("git says \"{last}\""))
            }
            _ => io::Error::other(format!("git ended with {status}: {last}")),
        })
    }

    fn confined(&self, program: &Path) -> io::Result<Command> {
        let mut command = Command::new(program);
        command.env_clear().process_group(0).envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_ATTR_NOSYSTEM", "1"),
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_NO_REPLACE_OBJECTS", "1"),
            ("GIT_NO_LAZY_FETCH", "1"),
            ("GIT_LITERAL_PATHSPECS", "1"),
            // It names no repository, so git does not search for one.
            ("GIT_DIR", "/dev/null"),
            // Every command that deed uses is built into git, so it needs to find no program.
            ("GIT_EXEC_PATH", "/dev/null"),
            ("PATH", "/dev/null"),
        ]);
        let (root, (uid, gid, groups)) = (self.namespace.root.try_clone()?, self.ids());
        let confine = move || {
            process::fchdir(root.as_fd())?;
            process::chroot(c".")?;
            for (resource, most) in [
                (Resource::Data, MOST_MEMORY),
                (Resource::Fsize, MOST_ERRORS),
            ] {
                let most = Some(
                    process::getrlimit(resource)
                        .current
                        .map_or(most, |it| it.min(most)),
                );
                process::setrlimit(
                    resource,
                    Rlimit {
                        current: most,
                        maximum: most,
                    },
                )?;
            }
            set_thread_groups(&groups)?;
            set_thread_res_gid(gid, gid, gid)?;
            set_thread_res_uid(uid, uid, uid)?;
            // Last, since a change of user clears it.
            Ok(process::set_parent_process_death_signal(Some(
                Signal::KILL,
            ))?)
        };
        // SAFETY: the closure makes only system calls, and allocates nothing.
        unsafe { command.pre_exec(confine) };
        Ok(command)
    }

    fn read_in_time(&self, mut pipe: ChildStdout) -> io::Result<Vec<u8>> {
        let (mut output, mut piece) = (Vec::new(), vec![0; 64 << 10]);
        while output.len() <= MOST_OUTPUT {
            self.check_time()?;
            let left = Timespec::try_from(self.deadline.saturating_duration_since(Instant::now()));
            let mut waiting = [PollFd::new(&pipe, PollFlags::IN)];
            if retry_on_intr(|| poll(&mut waiting, left.as_ref().ok()))? == 0 {
                continue;
            }
            match pipe.read(&mut piece)? {
                0 => return Ok(output),
                length => output.extend_from_slice(&piece[..length]),
            }
        }
        Err(io::Error::other("git printed too much"))
    }
}

fn memory_file() -> io::Result<File> {
    Ok(memfd_create("git", MemfdFlags::CLOEXEC)?.into())
}

/// The pieces of git's output, each of which ends with `end`.
pub(super) fn fields(output: &[u8], end: u8) -> impl Iterator<Item = &[u8]> {
    output
        .split(move |byte| *byte == end)
        .filter(|it| !it.is_empty())
}
