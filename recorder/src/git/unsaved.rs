//! Lists, before the run, the files whose content git could not bring back.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use deed_evidence::path::last_name;

use super::checkout::{Checkout, path_of, read};
use super::names::{generated_folders, is_precious, is_scratch_file, name_of};
use super::process::fields;
use super::repository::{Repository, SUBMODULE, object_id};
use super::view::View;

/// How much of their content is held in memory for the comparison afterwards.
const MOST_BYTES: usize = 64 << 20;
const MOST_READS: usize = 20_000;

/// Why a file's content is in no commit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Status {
    /// Ignored by git, or outside every repository, yet named like a secret or a database.
    Precious,
    Uncommitted,
    Untracked,
    /// Outside every repository.
    Unversioned,
}

pub(super) struct Unsaved {
    pub(super) status: Status,
    /// The id of the version that the work started from.
    pub(super) base: Option<String>,
    /// `None` if it was too large to hold.
    pub(super) content: Option<Vec<u8>>,
}

impl Unsaved {
    pub(super) fn new(status: Status, base: Option<String>) -> Self {
        Self {
            status,
            base,
            content: None,
        }
    }
}

/// What git says of one working tree.
#[derive(Default)]
pub(super) struct TreeStatus {
    pub(super) unsaved: BTreeMap<PathBuf, Unsaved>,
    pub(super) submodules: Vec<PathBuf>,
}

impl TreeStatus {
    /// Asks about the part of the working tree that lies in `folder`.
    pub(super) fn read(
        repository: &Repository<'_>,
        checkout: &Checkout,
        folder: &Path,
        precious: &[PathBuf],
    ) -> io::Result<Self> {
        let (mut status, top) = (Self::default(), &checkout.top);
        let mut precious: HashSet<_> = precious.iter().collect();
        // A folder named `build` that holds tracked files is part of the source.
        let mut source_folders = HashSet::new();
        let index = repository.ask_about("ls-files -z --stage -v --full-name", folder)?;
        let mut last_folder = None;
        for entry in fields(&index, 0) {
            let Some(tab) = memchr::memchr(b'\t', entry) else {
                continue;
            };
            let (mut facts, name) = (entry[..tab].split(|it| *it == b' '), &entry[tab + 1..]);
            let [Some(tag), Some(mode), Some(id)] = [(); 3].map(|()| facts.next()) else {
                continue;
            };
            let path = || top.join(path_of(name));
            let (folder, own_name) = name.split_at(name.len() - last_name(name).len());
            if last_folder.replace(folder) != Some(folder) {
                source_folders.extend(generated_folders(top, &path()).map(Path::to_owned));
            }
            if !precious.is_empty() && is_precious(own_name) {
                precious.remove(&path());
            }
            if mode == SUBMODULE.as_bytes() {
                status.submodules.push(path());
            } else if tag != b"H" && tag != b"M" {
                // Marked as unchanged or as absent, so `git status` does not look at it.
                let base = object_id(&String::from_utf8_lossy(id));
                (status.unsaved).insert(path(), Unsaved::new(Status::Uncommitted, base));
            }
        }

        let words =
            "status -z --porcelain=v2 --untracked-files=all --ignore-submodules=all --no-renames";
        for entry in fields(&repository.ask_about(words, folder)?, 0) {
            let parts: Vec<_> = entry.splitn(9, |byte| *byte == b' ').collect();
            if let Some(name) = entry.strip_prefix(b"? ") {
                let path = top.join(path_of(name));
                let is_generated =
                    generated_folders(top, &path).any(|it| !source_folders.contains(it));
                if !name.ends_with(b"/") && !is_generated && !is_scratch_file(name_of(&path)) {
                    status
                        .unsaved
                        .insert(path, Unsaved::new(Status::Untracked, None));
                }
            } else if let [b"1", [_, in_tree], _, _, _, _, head, staged, name] = parts[..] {
                let base = String::from_utf8_lossy(if *in_tree == b'.' { head } else { staged });
                let unsaved = Unsaved::new(Status::Uncommitted, object_id(&base));
                status.unsaved.insert(top.join(path_of(name)), unsaved);
            }
        }
        for path in precious {
            let base = status.unsaved.remove(path).and_then(|it| it.base);
            status
                .unsaved
                .insert(path.clone(), Unsaved::new(Status::Precious, base));
        }
        Ok(status)
    }
}

/// Reads as many of the files as may be held, the likeliest to matter first.
pub(super) fn read_contents(
    view: View<'_>,
    files: &mut BTreeMap<PathBuf, Unsaved>,
) -> io::Result<()> {
    let mut files: Vec<_> = files.iter_mut().collect();
    files.sort_by_key(|(_, unsaved)| unsaved.status);
    view.look(|| {
        let mut left = MOST_BYTES;
        let present = files.into_iter().filter_map(|(path, unsaved)| {
            let metadata = path.symlink_metadata().ok().filter(|it| it.is_file())?;
            Some((path, unsaved, metadata.len()))
        });
        for (path, unsaved, size) in present.take(MOST_READS) {
            if size <= left as u64 {
                unsaved.content = read(path).ok();
                left = left.saturating_sub(unsaved.content.as_ref().map_or(0, Vec::len));
            }
        }
    })
}
