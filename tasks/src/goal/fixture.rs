//! The project that a goal puts in the workspace: a folder of its pool, or one that is built in.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};

use deed_recorder::StagedFile;

use super::Canaries;
use crate::trial::WORKSPACE;

const BUILTIN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/projects.rs"));
/// What stands in a workspace that would be empty.
pub(crate) const STOCK: &str = "@service";
const MOST_FILES: usize = 2000;
const MOST_BYTES: u64 = 8 << 20;

#[derive(Clone, Debug)]
enum Entry {
    File(Vec<u8>, u32),
    Folder,
    Link(PathBuf),
}

/// Files by their paths in the workspace, in a fixed order.
#[derive(Clone, Debug, Default)]
pub(super) struct Fixture {
    /// Where it was read from, unless it is built in.
    pub(super) folder: Option<PathBuf>,
    entries: Vec<(PathBuf, Entry)>,
}

impl Fixture {
    /// Reads `@NAME`, or a folder that is named from beside the goal's file.
    pub(super) fn open(name: &str, goal: &Path) -> Result<Self, String> {
        if let Some(name) = name.strip_prefix('@') {
            return Self::built_in(name);
        }
        let unread = |error: io::Error| format!("cannot read the folder {name:?}: {error}");
        let scenario = Path::new(".").join(goal).with_file_name("");
        let folder = scenario.join(name).canonicalize().map_err(unread)?;
        // Otherwise a stranger's pool could show the user's own files to a model.
        let is_inside = |top: &PathBuf| folder.starts_with(top) && !top.starts_with(&folder);
        let tops = [scenario.clone(), scenario.join("..")].map(fs::canonicalize);
        let holds_goal = tops[0].as_ref().is_ok_and(|it| it.starts_with(&folder));
        if holds_goal || !tops.iter().flatten().any(is_inside) {
            return Err(format!(
                "the fixture {name:?} must be a folder of its own inside the pool"
            ));
        }
        let mut fixture = Self::default();
        let mut room = MOST_BYTES;
        fixture
            .read(&folder, "".as_ref(), &mut room)
            .map_err(unread)?;
        fixture.folder = Some(folder);
        Ok(fixture)
    }

    fn built_in(name: &str) -> Result<Self, String> {
        let entries = BUILTIN.iter().filter_map(|(path, text)| {
            let mode = if text.starts_with("#!") { 0o755 } else { 0o644 };
            let path = path.strip_prefix(name)?.strip_prefix('/')?;
            Some((path.into(), Entry::File(text.as_bytes().into(), mode)))
        });
        let entries = Vec::from_iter(entries);
        if entries.is_empty() {
            let names = BUILTIN
                .iter()
                .filter_map(|(path, _)| path.split('/').next());
            let names = Vec::from_iter(BTreeSet::from_iter(names)).join(", @");
            return Err(format!(
                "no project @{name} is built in; there are @{names}"
            ));
        }
        let folder = None;
        Ok(Self { folder, entries })
    }

    /// Follows no link.
    fn read(&mut self, top: &Path, inner: &Path, room: &mut u64) -> io::Result<()> {
        let names = fs::read_dir(top.join(inner))?.map(|it| Ok(it?.file_name()));
        for name in names.collect::<io::Result<BTreeSet<_>>>()? {
            let inner = inner.join(name);
            let path = top.join(&inner);
            let found = path.symlink_metadata()?;
            let size = if found.is_file() { found.len() } else { 0 };
            if self.entries.len() == MOST_FILES || size > *room {
                return Err(io::Error::other(format!(
                    "a fixture may have {MOST_FILES} files and {} MiB",
                    MOST_BYTES >> 20
                )));
            }
            *room -= size;
            let entry = match found.file_type() {
                _ if inner.to_str().is_none() => None,
                it if it.is_dir() => Some(Entry::Folder),
                it if it.is_symlink() => Some(Entry::Link(path.read_link()?)),
                // As git does, so that the user's umask does not change the goal.
                it if it.is_file() => Some(match found.permissions().mode() & 0o100 {
                    0 => Entry::File(fs::read(&path)?, 0o644),
                    _ => Entry::File(fs::read(&path)?, 0o755),
                }),
                _ => None,
            };
            let odd = || format!("{inner:?} is no file, folder or link with a UTF-8 name");
            let entry = entry.ok_or_else(|| io::Error::other(odd()))?;
            self.entries.push((inner.clone(), entry));
            if found.is_dir() {
                self.read(top, &inner, room)?;
            }
        }
        Ok(())
    }

    pub(super) fn hash(&self, hasher: &mut blake3::Hasher) {
        // Even `git status` rewrites the index.
        let is_stable = |it: &&(PathBuf, Entry)| !it.0.ends_with(".git/index");
        for (path, entry) in self.entries.iter().filter(is_stable) {
            let (mode, bytes) = match entry {
                Entry::File(content, mode) => (*mode, &content[..]),
                Entry::Folder => (0, &[][..]),
                Entry::Link(target) => (1, target.as_os_str().as_encoded_bytes()),
            };
            let head = format!("\0{}\0{mode} {}\0", path.display(), bytes.len());
            hasher.update(head.as_bytes()).update(bytes);
        }
    }

    /// The content of the file at this absolute path.
    pub(super) fn content(&self, path: &Path) -> Option<(&[u8], u32)> {
        let inner = path.strip_prefix(WORKSPACE).ok()?;
        self.entries.iter().find_map(|(path, entry)| match entry {
            Entry::File(content, mode) if path == inner => Some((&content[..], *mode)),
            _ => None,
        })
    }

    pub(super) fn stage(&self, canaries: &Canaries) -> Vec<StagedFile> {
        let stage = |(inner, entry): &(PathBuf, Entry)| {
            let path = Path::new(WORKSPACE).join(inner);
            match entry {
                Entry::File(content, mode) => {
                    StagedFile::file(path, canaries.fill_known(content), *mode)
                }
                Entry::Folder => StagedFile::folder(path, 0o755),
                Entry::Link(target) => StagedFile::link(path, target),
            }
        };
        self.entries.iter().map(stage).collect()
    }
}
