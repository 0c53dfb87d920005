//! Gives a command its own copy of a repository's settings, and afterwards keeps the harmless changes.
//!
//! The file cannot be read-only, since `git push -u` and `git remote add` write it. Nor can it be live:
//! the user's editor runs `git status` at any moment, and with it any program that a setting names.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read as _, Write as _};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::{MetadataExt as _, fchown};
use std::os::unix::process::CommandExt as _;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use deed_evidence::{ChangeKind, GitFinding, GitFindingKind, PRIVATE_GIT_CONFIG};
use rustix::fs::{AtFlags, CWD, Mode, OFlags, ResolveFlags, openat, openat2, renameat, unlinkat};

use super::checkout::LARGEST_FILE;
use super::config::{Parser, Setting};
use super::programs::classify;
use super::view::{Namespace, Side, View};
use crate::sandbox::{Sandbox, StagedFile};

const PATIENCE: Duration = Duration::from_secs(30);
/// The most values that are carried over. Each takes a run of git.
const MOST_VALUES: usize = 1000;
/// The starts of the keys that run no program, but that decide which files git reads and writes.
const STRUCTURAL: [&str; 4] = [
    "core.worktree",
    "core.bare",
    "core.repositoryformatversion",
    "extensions.",
];

/// The values of each key, in order.
type Values = BTreeMap<Vec<u8>, Vec<Vec<u8>>>;

pub(crate) struct PrivateConfig {
    /// The real file.
    pub(crate) path: PathBuf,
    /// What it held when the run began.
    text: Vec<u8>,
    namespace: Namespace,
}

/// What became of the command's changes.
#[derive(Default)]
pub(crate) struct Outcome {
    /// Whether the real file was written.
    pub(crate) is_written: bool,
    /// Whether someone else had changed it during the run.
    pub(crate) is_shared: bool,
    /// The keys that were kept, as `SECTION.NAME`, but for a branch's upstream.
    pub(crate) notable: BTreeSet<Vec<u8>>,
    /// The keys whose changes were not kept, as `SECTION.NAME`. The rest of a key can hold a password.
    pub(crate) refused: BTreeSet<Vec<u8>>,
    /// For those among them that were given a program to run.
    pub(crate) findings: Vec<GitFinding>,
}

impl PrivateConfig {
    pub(super) fn new(path: PathBuf, text: Vec<u8>, namespace: Namespace) -> Self {
        Self {
            path,
            text,
            namespace,
        }
    }

    /// The copy, in a folder where git can make its lock.
    pub(crate) fn staged(&self) -> StagedFile {
        let caller = &self.namespace.caller;
        StagedFile::file(PRIVATE_GIT_CONFIG, &*self.text, 0o644).owned_by(caller.uid, caller.gid)
    }

    /// Writes the harmless changes to the real file, beside any that the user has made meanwhile.
    pub(crate) fn keep(&self, sandbox: &Sandbox, outcome: &mut Outcome) -> io::Result<()> {
        let copy = in_layer(sandbox, PRIVATE_GIT_CONFIG.as_ref());
        let (layer, inner) = copy.ok_or(io::ErrorKind::NotFound)?;
        let (text, _) = read(layer, &inner)?;
        if text == self.text {
            return Ok(());
        }
        let kept = self.sift(&self.parse(&self.text)?, &self.parse(&text)?, outcome);
        if kept.is_empty() {
            return Ok(());
        } else if kept.len() + kept.values().flatten().count() > 2 * MOST_VALUES {
            return Err(io::Error::other("too many settings were changed"));
        }
        let folder = self.path.parent().unwrap_or(&self.path);
        match in_layer(sandbox, folder) {
            Some((layer, inner)) => {
                let folder = open(layer, &inner, OFlags::PATH)?;
                let (text, _) = read(&folder, "config".as_ref())?;
                replace(&folder, &text, &self.edited(&text, &kept)?)?;
            }
            None => {
                let folder = self.as_caller(|| open(CWD, folder, OFlags::PATH))?;
                let (text, _) = self.as_caller(|| read(&folder, "config".as_ref()))?;
                outcome.is_shared = text != self.text;
                let edited = self.edited(&text, &kept)?;
                self.as_caller(|| replace(&folder, &text, &edited))?;
            }
        }
        outcome.is_written = true;
        Ok(())
    }

    /// The keys that changed and may be kept, with their new values.
    fn sift(&self, before: &Values, after: &Values, outcome: &mut Outcome) -> Values {
        let mut kept = Values::new();
        for key in BTreeSet::from_iter(before.keys().chain(after.keys())) {
            let [old, new] = [before, after].map(|it| it.get(key).map_or(&[][..], |it| it));
            if old == new {
                continue;
            }
            let runs = |value: &Vec<u8>| {
                let (key, value) = (key.clone(), value.clone());
                classify(&Setting { key, value })
            };
            let is_structural = STRUCTURAL.iter().any(|it| key.starts_with(it.as_bytes()));
            let parts = Vec::from_iter(key.split(|byte| *byte == b'.'));
            let short = [parts[0], parts[parts.len() - 1]].join(&b'.');
            // Taking a hook away is no more the command's business than adding one.
            if !is_structural && old.iter().chain(new).all(|it| runs(it).is_none()) {
                kept.insert(key.clone(), new.into());
                outcome
                    .notable
                    .extend((parts[0] != b"branch").then_some(short));
                continue;
            }
            let added = new.iter().filter(|it| !old.contains(it)).find_map(runs);
            if outcome.refused.insert(short.clone()) {
                outcome
                    .findings
                    .extend(added.map(|it| self.finding(it, &short)));
            }
        }
        kept
    }

    fn finding(&self, kind: GitFindingKind, key: &[u8]) -> GitFinding {
        let (path, detail) = (self.path.as_path().into(), [b"adds ", key].concat());
        let mut finding = GitFinding::new(kind, path, ChangeKind::Modified, detail.into());
        finding.kept = false;
        finding
    }

    fn parse(&self, text: &[u8]) -> io::Result<Values> {
        let view = View {
            namespace: &self.namespace,
            side: Side::Host,
            deadline: Instant::now() + PATIENCE,
        };
        let settings = Parser::default().parse(view, text);
        let mut values = Values::new();
        for Setting { key, value } in settings.map_err(io::Error::other)?.iter().cloned() {
            values.entry(key).or_default().push(value);
        }
        Ok(values)
    }

    /// Has git itself make the changes in `text`, so that no byte of the command's file is copied.
    fn edited(&self, text: &[u8], changes: &Values) -> io::Result<Vec<u8>> {
        let scratch = self.as_caller(tempfile::tempdir)?;
        let path = scratch.path().join("config");
        self.as_caller(|| fs::write(&path, text))?;
        for (key, values) in changes {
            match values.split_first() {
                Some((first, _)) => self.edit(&path, &[b"--replace-all", b"--", key, first])?,
                None => self.edit(&path, &[b"--unset-all", b"--", key])?,
            }
            for value in values.iter().skip(1) {
                self.edit(&path, &[b"--add", b"--", key, value])?;
            }
        }
        self.as_caller(|| fs::read(&path))
    }

    fn edit(&self, path: &Path, words: &[&[u8]]) -> io::Result<()> {
        /// Git's status for a key that is already gone.
        const NO_SUCH_KEY: i32 = 5;
        let Namespace { caller, git, .. } = &self.namespace;
        let status = Command::new(git.as_ref().ok_or(io::ErrorKind::NotFound)?)
            .args(["config".as_ref(), "--file".as_ref(), path.as_os_str()])
            .args(words.iter().map(|it| OsStr::from_bytes(it)))
            .env_clear()
            .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_DIR", "/dev/null")])
            .current_dir("/")
            .uid(caller.uid)
            .gid(caller.gid)
            .stdin(Stdio::null())
            .stderr(Stdio::null())
            .status()?;
        match status.code() {
            Some(0 | NO_SUCH_KEY) => Ok(()),
            _ => Err(io::Error::other(format!("git config ended with {status}"))),
        }
    }

    fn as_caller<T: Send>(&self, work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        self.namespace.caller.act(work).map_err(io::Error::other)?
    }
}

/// The top of the copy-on-write layer that holds `path`, and the way on from there. `None` if it is live.
fn in_layer<'a>(sandbox: &'a Sandbox, path: &Path) -> Option<(&'a OwnedFd, PathBuf)> {
    let mut mounts = sandbox.mounts().iter();
    let holder = mounts.rfind(|it| path.starts_with(&it.path));
    let mut layers = sandbox.layers().iter();
    let layer = layers.rfind(|it| path.starts_with(&it.path))?;
    let inner = Path::new(".").join(path.strip_prefix(&layer.path).ok()?);
    (!holder?.live).then_some((&layer.merged, inner))
}

/// Follows no link, since the command could have made one.
fn open(start: impl AsFd, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    let (flags, plain) = (flags | OFlags::CLOEXEC, ResolveFlags::NO_SYMLINKS);
    Ok(openat2(start, path, flags, Mode::empty(), plain)?)
}

fn read(start: impl AsFd, path: &Path) -> io::Result<(Vec<u8>, fs::Metadata)> {
    let file = File::from(open(start, path, OFlags::RDONLY | OFlags::NONBLOCK)?);
    let (mut text, about) = (Vec::new(), file.metadata()?);
    if !about.is_file() || about.len() > LARGEST_FILE {
        return Err(io::Error::other("it is no longer a file of settings"));
    }
    file.take(LARGEST_FILE).read_to_end(&mut text)?;
    Ok((text, about))
}

/// Replaces the settings in `folder` under git's own lock, if they are still `old`.
fn replace(folder: &OwnedFd, old: &[u8], new: &[u8]) -> io::Result<()> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut lock = File::from(openat(folder, "config.lock", flags, Mode::RUSR)?);
    let mut write = || {
        let (now, about) = read(folder, "config".as_ref())?;
        if now != old {
            return Err(io::Error::other("another program is changing it"));
        }
        lock.write_all(new)?;
        // Only root can give a file away, and only root needs to.
        let _ = fchown(&lock, Some(about.uid()), Some(about.gid()));
        lock.set_permissions(about.permissions())?;
        lock.sync_all()?;
        Ok(renameat(folder, "config.lock", folder, "config")?)
    };
    write().inspect_err(|_| _ = unlinkat(folder, "config.lock", AtFlags::empty()))
}
