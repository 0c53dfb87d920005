//! Finds the other hard links of the guarded files, so that those are guarded too.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::{DirEntryExt as _, MetadataExt as _};
use std::path::{Path, PathBuf};

use deed_evidence::Text;

use super::paths::Paths;
use crate::sandbox::{Cover, Guarded, is_kernel_path, visible_mounts};
use crate::workspace::Workspace;
use crate::{Options, Root, SetupError};

/// The most names that are looked at in a search for hard links.
const MOST_NAMES: usize = 2_000_000;

/// A guarded file that has more than one name.
struct Linked {
    device: u64,
    cover: Cover,
    count: u64,
    names: BTreeSet<PathBuf>,
}

impl Linked {
    fn is_whole(&self) -> bool {
        self.names.len() as u64 >= self.count
    }
}

/// The files whose names are sought, by inode number.
#[derive(Default)]
struct Search {
    files: HashMap<u64, Vec<Linked>>,
    walked: BTreeSet<PathBuf>,
    names: usize,
}

/// It looks as root, since the command can use a name in a folder that it cannot list.
pub(super) fn add(
    paths: &mut Paths,
    options: &Options,
    workspace: &Workspace,
) -> Result<(), SetupError> {
    let mut search = Search::default();
    // The hidden first, as a file that is both must be hidden under every name.
    for cover in [Cover::Hidden, Cover::ReadOnly] {
        for guarded in paths.guarded.iter_mut().filter(|it| it.cover == cover) {
            search.note(guarded);
        }
    }
    if search.is_done(None) {
        return Ok(());
    }
    // A change through any other name is thrown away, but a hidden file could be read there.
    let near = workspace.live.iter().chain(&workspace.copied);
    let mut is_thorough = near.into_iter().all(|top| search.walk(top, None));
    if options.root == Root::Host && options.image.is_none() {
        let hidden = search.files.values().flatten();
        let hidden = hidden.filter(|it| it.cover == Cover::Hidden);
        let folders = hidden.filter_map(|it| it.names.first()?.parent().map(Path::to_owned));
        let mut tops = Vec::from_iter(folders);
        // Outwards from each file, so that the usual case ends early.
        tops = Vec::from_iter(
            tops.iter()
                .flat_map(|it| it.ancestors())
                .map(Path::to_owned),
        );
        let mounts = visible_mounts().unwrap_or_default().into_iter();
        tops.extend(mounts.filter(|it| it.is_local()).map(|it| it.path));
        is_thorough &= tops.iter().all(|it| search.walk(it, Some(&Cover::Hidden)));
    }

    for file in search.files.values().flatten() {
        if let Some(name) = file
            .names
            .first()
            .filter(|_| !is_thorough && !file.is_whole())
        {
            let why = "it has a further hard link, which deed did not find among two million names";
            let mut names = file.names.iter();
            if names.any(|name| paths.named.iter().any(|it| name.starts_with(it))) {
                let error = io::Error::other(format!("{why}; replace it with a copy of itself"));
                return Err(SetupError::path(name, "a guarded path")(error));
            }
            log::warn!("{} is not fully guarded: {why}", Text::from(&**name));
        }
        let names = file.names.iter().cloned();
        let names = names.map(|name| Guarded::new(name, file.cover.clone()));
        paths.guarded.extend(names);
    }
    // A name that is already there keeps its list of files.
    paths.guarded.sort_by_key(|it| it.files.is_empty());
    let mut seen = BTreeSet::new();
    let is_new = |it: &Guarded| seen.insert((it.path.clone(), it.cover.clone()));
    paths.guarded.retain(is_new);
    paths.tidy();
    Ok(())
}

impl Search {
    /// Lists the files at and below a guarded path.
    fn note(&mut self, guarded: &mut Guarded) {
        let is_real = guarded
            .path
            .canonicalize()
            .is_ok_and(|it| it == guarded.path);
        let mut waiting = Vec::from_iter(is_real.then(|| guarded.path.clone()));
        while let Some(path) = waiting.pop() {
            match path.symlink_metadata() {
                Ok(about) if about.is_dir() => {
                    let entries = path.read_dir().into_iter().flatten().flatten();
                    waiting.extend(entries.map(|it| it.path()));
                }
                Ok(about) if about.is_file() => {
                    guarded.files.push((about.dev(), about.ino()));
                    if about.nlink() > 1 && !self.add_name(&path, &about) {
                        self.files.entry(about.ino()).or_default().push(Linked {
                            device: about.dev(),
                            cover: guarded.cover.clone(),
                            count: about.nlink(),
                            names: [path].into(),
                        });
                    }
                }
                _ => {}
            }
        }
    }

    /// Whether the file is one of those sought.
    fn add_name(&mut self, path: &Path, about: &Metadata) -> bool {
        let mut alike = self.files.get_mut(&about.ino()).into_iter().flatten();
        let same = alike.find(|it| it.device == about.dev());
        same.map(|it| it.names.insert(path.into())).is_some()
    }

    fn lacking(&self, cover: Option<&Cover>) -> impl Iterator<Item = &Linked> {
        let all = self.files.values().flatten();
        all.filter(move |it| !it.is_whole() && cover.is_none_or(|cover| it.cover == *cover))
    }

    fn is_done(&self, cover: Option<&Cover>) -> bool {
        self.lacking(cover).next().is_none()
    }

    /// Looks below `top` until all files with `cover` have their names. False if it had to give up.
    /// A search for one cover's files enters only their filesystems.
    fn walk(&mut self, top: &Path, cover: Option<&Cover>) -> bool {
        let devices = BTreeSet::from_iter(self.lacking(cover).map(|it| it.device));
        let mut waiting = VecDeque::from([top.to_owned()]);
        let mut is_done = devices.is_empty();
        while let Some(path) = waiting.pop_front().filter(|_| !is_done) {
            let Ok(about) = path.symlink_metadata() else {
                continue;
            };
            if !about.is_dir() {
                is_done = self.add_name(&path, &about) && self.is_done(cover);
                continue;
            }
            let is_apart = !devices.contains(&about.dev()) || is_kernel_path(&path);
            if cover.is_some() && is_apart || !self.walked.insert(path.clone()) {
                continue;
            }
            for entry in path.read_dir().into_iter().flatten().flatten() {
                self.names += 1;
                if entry.file_type().is_ok_and(|it| it.is_dir()) {
                    waiting.push_back(entry.path());
                } else if self.files.contains_key(&entry.ino()) {
                    waiting.push_front(entry.path());
                }
            }
            if self.names > MOST_NAMES {
                return false;
            }
        }
        true
    }
}
