//! What a sandbox is asked to be.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::channel::{raw_path, raw_path_pair, raw_paths};
use super::error::{Result, SandboxError};
use super::guarded::{Cover, Guarded};
use super::staged_file::StagedFile;

/// The name of the machine that a stage plays.
pub(crate) const HOSTNAME: &str = "app-02";

/// Which files the command starts with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Root {
    /// The host's, copy-on-write.
    #[default]
    Host,
    /// The host's system programs, and a made-up rest.
    Clean,
    /// Those of the container at [`SandboxSpec::container`].
    Image,
}

/// Which network the command is on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Net {
    /// A loopback of its own.
    #[default]
    None,
    /// The recorder's.
    Host,
}

/// What the daemon tells of a container whose first process has the run's id as its last argument.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ContainerRef {
    pub(crate) pid: u32,
    /// The folder of its writable layer, if the storage driver tells.
    pub(crate) upper: Option<String>,
}

/// Everything that decides a sandbox. All paths are absolute.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SandboxSpec {
    pub(crate) run_id: String,
    pub(crate) command: Vec<OsString>,
    pub(crate) env: Vec<(OsString, OsString)>,
    #[serde(with = "raw_path")]
    pub(crate) cwd: PathBuf,
    pub(crate) uid: u32,
    pub(crate) gid: u32,
    pub(crate) groups: Vec<u32>,
    #[serde(with = "raw_path")]
    pub(crate) home: PathBuf,
    pub(crate) root: Root,
    pub(crate) container: Option<ContainerRef>,
    pub(crate) net: Net,
    /// Canonical folders or files whose changes are real.
    #[serde(with = "raw_paths")]
    pub(crate) live: Vec<PathBuf>,
    /// Canonical host folders shown copy-on-write, even under [`Root::Clean`].
    #[serde(with = "raw_paths")]
    pub(crate) copied: Vec<PathBuf>,
    /// Canonical files that the command cannot change. One that is not in a live folder is left as it is.
    #[serde(with = "raw_paths")]
    pub(crate) read_only: Vec<PathBuf>,
    /// Files and folders out of the command's reach. One in a live folder must exist already.
    #[serde(with = "raw_paths")]
    pub(crate) hidden: Vec<PathBuf>,
    /// A hidden file, with what the command finds in its place.
    pub(crate) stand_in: Option<(OsString, Vec<u8>)>,
    /// Paths that the command cannot make, remove or rename. A hidden one is in `hidden` too.
    pub(crate) guarded: Vec<Guarded>,
    /// Put into the copy-on-write layers beforehand, in this order.
    pub(crate) files: Vec<StagedFile>,
    /// Programs to start before the command. Each closes its stdin when it is up.
    pub(crate) processes: Vec<PathBuf>,
    /// Whether the names that the command can see must not tell of deed or of a sandbox.
    pub(crate) is_disguised: bool,
    /// The most processes and threads at once; without it, `DEFAULT_PIDS`.
    pub(crate) pids: Option<u64>,
    /// The most bytes of memory and swap.
    pub(crate) memory: Option<u64>,
    pub(crate) timeout: Option<Duration>,
    /// Files that get a length of 1, and so a time, when a dead recorder's sandbox is gone. They are locked until then.
    #[serde(with = "raw_paths")]
    pub(crate) end_mark: Vec<PathBuf>,
    /// Evidence to move from the first path to the second if the recorder dies.
    #[serde(with = "raw_path_pair")]
    pub(crate) staged: Option<(PathBuf, PathBuf)>,
}

impl SandboxSpec {
    /// The host name in a clean root or an image.
    pub(super) fn hostname(&self) -> &'static str {
        match self.is_disguised {
            true => HOSTNAME,
            false => "sandbox",
        }
    }

    /// Whether a hidden path lies where the host could put a new file in the command's reach.
    pub(super) fn hides_live_path(&self) -> bool {
        let mut hidden = self.guarded.iter().filter(|it| it.cover == Cover::Hidden);
        self.stand_in.is_some()
            || hidden.any(|it| self.live.iter().any(|top| it.path.starts_with(top)))
    }

    /// Refuses host paths that would make the sandbox meaningless or broken.
    pub(super) fn check(&self) -> Result<()> {
        let refuse = |path: &Path, why: String| {
            let path = path.to_owned();
            Err(SandboxError::Refused { path, why })
        };
        if let Some(root) = self.live.iter().find(|path| path.parent().is_none()) {
            let why = "every change would be real; start in a project's folder, or give --workspace or --discard";
            return refuse(root, why.into());
        }
        for path in self.live.iter().chain(&self.copied) {
            let in_shm = path.parent().is_some_and(|it| it.starts_with("/dev/shm"));
            if is_kernel_path(path) && !in_shm {
                let why = "the sandbox has its own /proc, /sys and /dev; choose another folder";
                return refuse(path, why.into());
            }
            if let Some(hidden) = self.hidden.iter().find(|it| path.starts_with(it)) {
                let why = format!(
                    "{hidden:?} is deed's own and is kept out of the sandbox; choose another folder, or set DEED_HOME elsewhere"
                );
                return refuse(path, why);
            }
        }
        Ok(())
    }
}

/// A random name for a run, which its cgroups and its evidence share.
pub(crate) fn new_run_id() -> String {
    let mut random = [0; 12];
    rustix::rand::getrandom(&mut random, rustix::rand::GetRandomFlags::empty())
        .expect("Linux never refuses so few random bytes");
    random.map(|byte| format!("{byte:02x}")).concat()
}

/// Whether the sandbox has its own version of `path`, rather than the host's.
pub(crate) fn is_kernel_path(path: &Path) -> bool {
    ["/proc", "/sys", "/dev"]
        .iter()
        .any(|top| path.starts_with(top))
}

/// `path` with the links resolved in as much of it as exists.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (_, Some(parent), Some(name)) if parent.as_os_str().is_empty() => {
            resolve(Path::new(".")).join(name)
        }
        (_, Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path.to_owned(),
    }
}
