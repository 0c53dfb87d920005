//! Finds the repositories in a workspace, by reading their files.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read as _};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::names;

/// The largest file that is read whole: settings, a hook, or text to compare.
pub(super) const LARGEST_FILE: u64 = 4 << 20;

/// A working tree with its repository, or a bare repository. All paths are canonical.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Checkout {
    /// The top of the working tree; for a bare repository, the git folder.
    pub(super) top: PathBuf,
    /// Holds `HEAD` and the index.
    pub(super) git_dir: PathBuf,
    /// Holds objects, refs and settings. Linked worktrees share it.
    pub(super) common: PathBuf,
}

impl Checkout {
    /// The checkout whose top is `folder`.
    pub(super) fn at(folder: &Path) -> Option<Self> {
        let dot_git = folder.join(".git");
        let git_dir = follow(&dot_git, b"gitdir: ").or_else(|| dot_git.canonicalize().ok());
        let working = git_dir.and_then(|git_dir| Self::with_git_dir(folder, git_dir));
        working.or_else(|| Self::with_git_dir(folder, folder.into()))
    }

    fn with_git_dir(top: &Path, git_dir: PathBuf) -> Option<Self> {
        git_dir.join("HEAD").symlink_metadata().ok()?;
        let common = follow(&git_dir.join("commondir"), b"").unwrap_or_else(|| git_dir.clone());
        let is_whole = common.join("objects").is_dir() && common.join("refs").is_dir();
        is_whole.then(|| Self {
            top: top.into(),
            git_dir,
            common,
        })
    }

    pub(super) fn is_bare(&self) -> bool {
        self.top == self.git_dir
    }
}

/// The folder that a file such as `.git` or `commondir` names after `prefix`.
fn follow(file: &Path, prefix: &[u8]) -> Option<PathBuf> {
    let text = read(file).ok()?;
    let named = path_of(text.strip_prefix(prefix)?.trim_ascii_end());
    file.parent()?.join(named).canonicalize().ok()
}

pub(super) fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Reads a regular file. It opens no FIFO, device or file of the kernel's, since that could block.
pub(super) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let real = path.canonicalize()?;
    let metadata = real.metadata()?;
    if !metadata.is_file() || real.starts_with("/proc") || real.starts_with("/sys") {
        return Err(io::Error::new(
            ErrorKind::InvalidInput,
            "it is not a regular file",
        ));
    }
    if metadata.len() > LARGEST_FILE {
        return Err(io::Error::new(ErrorKind::FileTooLarge, "it is too large"));
    }
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let file = File::options().read(true).custom_flags(flags).open(real)?;
    let mut bytes = Vec::new();
    file.take(LARGEST_FILE).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// What a walk of the workspace found.
#[derive(Default)]
pub(super) struct Inventory {
    pub(super) checkouts: BTreeSet<Checkout>,
    /// Files that matter even if git ignores them.
    pub(super) precious: Vec<PathBuf>,
    /// How many files lie outside every checkout.
    pub(super) unversioned: usize,
    /// Whether the walk ran out of time.
    pub(super) unfinished: bool,
}

impl Inventory {
    /// Follows no link, and enters no folder that tools fill.
    pub(super) fn of(workspace: &Path, deadline: Instant) -> Self {
        let mut found = Self::default();
        let around = workspace.ancestors().find_map(Checkout::at);
        let mut folders = vec![(workspace.to_owned(), around.is_some())];
        found.checkouts.extend(around);
        while let Some((folder, mut versioned)) = folders.pop() {
            if Instant::now() > deadline {
                found.unfinished = true;
                break;
            }
            let entries = folder.read_dir().into_iter().flatten().flatten();
            let entries: Vec<_> = entries.map(|it| (it.file_name(), it.file_type())).collect();
            let has = |name| entries.iter().any(|entry| entry.0 == name);
            if (has(".git") || has("HEAD"))
                && let Some(checkout) = Checkout::at(&folder)
            {
                let is_bare = checkout.is_bare();
                versioned = true;
                found.checkouts.insert(checkout);
                if is_bare {
                    continue;
                }
            }
            for (name, file_type) in entries {
                let (path, name) = (|| folder.join(&name), name.as_bytes());
                if file_type.as_ref().is_ok_and(|it| it.is_dir()) {
                    if name != b".git" && !names::is_generated_folder(name) {
                        folders.push((path(), versioned));
                    }
                } else if file_type.is_ok_and(|it| it.is_file()) && !names::is_scratch_file(name) {
                    found.unversioned += usize::from(!versioned);
                    found.precious.extend(names::is_precious(name).then(path));
                }
            }
        }
        found
    }
}
