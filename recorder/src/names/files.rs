//! Reads the sandbox's files for the search. A fresh overlay is slow to look up a name, so a folder
//! that it shows just as its base has it is read from that base, whose names the kernel has cached.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd as _, BorrowedFd};
use std::os::unix::ffi::{OsStrExt as _, OsStringExt as _};
use std::path::{Component, Path, PathBuf};

use foldhash::HashMap;
use rustix::fs::{
    AtFlags, CWD, Dir, FileType, Mode, OFlags, fstat, openat, readlinkat, stat, statat,
};
use rustix::io::Errno;

use crate::mounts::{INODE_BITS, Layer};

/// A file's type and inode number. A link is not followed.
pub(super) type About = (FileType, u64);

/// All paths are absolute, and have no link above their last name.
#[derive(Default)]
pub(super) struct Files<'a> {
    layers: &'a [Layer],
    /// Every mount point, parents first.
    mounts: Vec<&'a Path>,
    /// For each folder that was met, the layer whose base alone gives all that is below it.
    plain: HashMap<OsString, Option<&'a Layer>>,
}

impl<'a> Files<'a> {
    pub(super) fn new(layers: &'a [Layer], mounts: Vec<&'a Path>) -> Self {
        Self {
            layers,
            mounts,
            plain: HashMap::default(),
        }
    }

    pub(super) fn read_link(&mut self, path: &Path) -> Option<PathBuf> {
        let (top, path) = self.place(path.parent()?, path);
        let text = readlinkat(top, path, Vec::new()).ok()?;
        Some(OsString::from_vec(text.into_bytes()).into())
    }

    pub(super) fn about(&mut self, path: &Path) -> Option<About> {
        let (top, path) = self.place(path.parent().unwrap_or(path), path);
        about(top, path).ok()
    }

    pub(super) fn is_folder(&mut self, path: &Path) -> bool {
        self.about(path).is_some_and(|it| it.0.is_dir())
    }

    /// At most so many of a folder's entries. One that cannot be listed has none.
    pub(super) fn list(&mut self, folder: &Path, most: usize) -> Vec<(OsString, About)> {
        let (top, inner) = self.place(folder, folder);
        entries(top, inner).take(most).collect()
    }

    /// Where to ask for `path`, which is `folder` or a name in it.
    fn place<'p>(&mut self, folder: &Path, path: &'p Path) -> (BorrowedFd<'a>, &'p Path) {
        let layer = (self.plain_layer(folder)).filter(|_| path.file_name().is_some());
        match layer.map(|it| (it.base.as_fd(), path.strip_prefix(&it.path))) {
            Some((base, Ok(inner))) if inner == "" => (base, Path::new(".")),
            Some((base, Ok(inner))) => (base, inner),
            _ => (CWD, path),
        }
    }

    fn plain_layer(&mut self, folder: &Path) -> Option<&'a Layer> {
        if let Some(known) = self.plain.get(folder.as_os_str()) {
            return *known;
        }
        let found = (folder.components().all(|it| it != Component::ParentDir))
            .then(|| (self.plain_layer(folder.parent()?)).or_else(|| self.examine(folder)))
            .flatten();
        self.plain.insert(folder.into(), found);
        found
    }

    /// The layer that holds `folder`, if nothing is mounted in the folder and only the base adds to it.
    fn examine(&self, folder: &Path) -> Option<&'a Layer> {
        let holder = self.mounts.iter().rfind(|it| folder.starts_with(it))?;
        let layer = self.layers.iter().find(|it| it.path == **holder)?;
        if (self.mounts.iter()).any(|it| it != holder && it.starts_with(folder)) {
            return None;
        }
        let inner = folder.strip_prefix(holder).ok()?;
        let mut above = [layer.upper.as_fd(), layer.patch.as_fd()].into_iter();
        let is_plain = if inner == "" {
            // Another mount may cover the layer.
            stat(folder).ok()?.st_dev == fstat(&layer.merged).ok()?.st_dev
                && above.all(|top| entries(top, Path::new(".")).next().is_none())
        } else {
            // A folder above may be hidden, or replaced by another.
            let shown = about(CWD, folder).ok().filter(|it| it.0.is_dir())?;
            about(layer.base.as_fd(), inner) == Ok(shown)
                && above.all(|top| about(top, inner) == Err(Errno::NOENT))
        };
        is_plain.then_some(layer)
    }
}

fn entries(top: BorrowedFd, folder: &Path) -> impl Iterator<Item = (OsString, About)> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let entries = openat(top, folder, flags, Mode::empty()).and_then(Dir::new);
    let entries = entries.into_iter().flatten().map_while(Result::ok);
    entries.filter_map(move |entry| {
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        let about = match entry.file_type() {
            _ if name == "." || name == ".." => return None,
            FileType::Unknown => about(top, &folder.join(name)).ok()?,
            known => (known, entry.ino()),
        };
        Some((name.into(), about))
    })
}

fn about(top: BorrowedFd, path: &Path) -> Result<About, Errno> {
    let stat = statat(top, path, AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT)?;
    Ok((
        FileType::from_raw_mode(stat.st_mode),
        stat.st_ino & INODE_BITS,
    ))
}
