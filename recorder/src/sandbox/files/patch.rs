//! An extra lower layer with the sandbox's own changes to a piece: whiteouts, mount points, and copies
//! of files that the host bind-mounts. Being below the upper layer, they are no change of the command's.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{
    AtFlags, CWD, FileType, Mode, OFlags, Timespec, Timestamps, XattrFlags, lgetxattr, llistxattr,
    lsetxattr, mknodat, utimensat,
};

use super::attach::under;
use crate::sandbox::staged_file::Form;
use crate::sandbox::{ids, sys};

/// The largest bind-mounted file that is copied. Such files are a container's /etc/hosts and the like.
pub(super) const LARGEST_COPY: u64 = 16 << 20;

pub(super) struct Patch {
    top: PathBuf,
    /// The piece's files, if there are any.
    base: Option<PathBuf>,
    /// Where the piece is on the host.
    host: PathBuf,
    id_shift: u32,
    /// What was made, with what it stands for.
    made: Vec<(PathBuf, Option<(PathBuf, Metadata)>)>,
}

impl Patch {
    pub(super) fn new(top: PathBuf, base: Option<PathBuf>, host: PathBuf, id_shift: u32) -> Self {
        let made = Vec::new();
        Self {
            top,
            base,
            host,
            id_shift,
            made,
        }
    }

    fn in_base(&self, path: &Path) -> Option<(PathBuf, Metadata)> {
        examine(under(self.base.as_ref()?, path))
    }

    fn has(&self, path: &Path) -> bool {
        under(&self.top, path).symlink_metadata().is_ok()
    }

    /// Makes the folder `path` and those above it, each looking like the one that it will cover.
    fn folder(&mut self, path: &Path) -> io::Result<()> {
        if self.has(path) {
            return Ok(());
        }
        path.parent().map(|it| self.folder(it)).transpose()?;
        fs::create_dir(under(&self.top, path))?;
        // A made-up root shows nothing of the host, not even who owns the folders above the workspace.
        let on_host = || examine(under(&self.host, path)).filter(|_| self.base.is_some());
        let model = self
            .in_base(path)
            .or_else(on_host)
            .filter(|(_, it)| it.is_dir());
        self.made.push((under(&self.top, path), model));
        Ok(())
    }

    fn file(&mut self, path: &Path) -> io::Result<File> {
        path.parent().map(|it| self.folder(it)).transpose()?;
        File::create(under(&self.top, path))
    }

    /// Sees to it that there is a folder, or else a file, at `path` to mount something on.
    pub(super) fn mount_point(&mut self, path: &Path, is_folder: bool) -> io::Result<()> {
        if self.in_base(path).is_some() || self.has(path) {
            Ok(())
        } else if is_folder {
            self.folder(path)
        } else {
            self.file(path).map(drop)
        }
    }

    /// Puts a copy of the host's regular file `source` at `path`.
    pub(super) fn copy(&mut self, path: &Path, source: &OwnedFd) -> io::Result<()> {
        let source = File::from(sys::reopen(source, OFlags::RDONLY)?);
        io::copy(&mut (&source).take(LARGEST_COPY), &mut self.file(path)?)?;
        let model = (under(&self.host, path), source.metadata()?);
        self.made.push((under(&self.top, path), Some(model)));
        Ok(())
    }

    /// Makes a folder that the base lacks. Its owner is as the sandbox numbers it.
    pub(super) fn new_folder(
        &mut self,
        path: &Path,
        (uid, gid): (u32, u32),
        mode: u32,
    ) -> io::Result<()> {
        self.folder(path)?;
        let place = under(&self.top, path);
        self.made.retain(|(made, _)| *made != place);
        own(&place, (uid + self.id_shift, gid + self.id_shift), mode)
    }

    /// Puts a file of root's at `path`, over any that the base has.
    pub(super) fn new_file(&mut self, path: &Path, content: &[u8]) -> io::Result<()> {
        self.file(path)?.write_all(content)?;
        own(
            &under(&self.top, path),
            (self.id_shift, self.id_shift),
            0o644,
        )
    }

    /// Puts something of `owner`'s at `path`, over what is there. Call it last: the other methods follow links.
    pub(super) fn stage(&mut self, path: &Path, form: &Form, owner: (u32, u32)) -> io::Result<()> {
        if !path
            .components()
            .all(|it| matches!(it, Component::Normal(_)))
        {
            return Err(io::Error::other("its path is not plain"));
        }
        let is_folder = matches!(form, Form::Folder { .. });
        let folders: Vec<_> = path.ancestors().skip(usize::from(!is_folder)).collect();
        // From the top down, so that no link is followed: it could lead to the host's files.
        for folder in folders.into_iter().rev() {
            match examine(under(&self.top, folder)).or_else(|| self.in_base(folder)) {
                Some((_, found)) if found.is_dir() => self.folder(folder)?,
                Some(_) => {
                    let why = format!(
                        "{:?} is a link or a file; name the real folder",
                        self.host.join(folder)
                    );
                    return Err(io::Error::other(why));
                }
                None => self.new_folder(folder, owner, 0o755)?,
            }
        }
        let place = under(&self.top, path);
        let (uid, gid) = (owner.0 + self.id_shift, owner.1 + self.id_shift);
        if !is_folder && self.has(path) {
            fs::remove_file(&place)?;
        }
        self.made.retain(|(made, _)| *made != place);
        match form {
            Form::Folder { mode } => own(&place, (uid, gid), *mode),
            Form::File { content, mode } => {
                File::create_new(&place)?.write_all(content)?;
                own(&place, (uid, gid), *mode)
            }
            Form::Link(target) => {
                symlink(target, &place)?;
                lchown(&place, Some(uid), Some(gid))
            }
        }
    }

    /// Makes `path` absent, even if the host makes it, or the folders above it, only later.
    pub(super) fn hide(&mut self, path: &Path) -> io::Result<()> {
        let is_folder = |it: &Path| {
            self.in_base(it).is_some_and(|(_, it)| it.is_dir()) || under(&self.top, it).is_dir()
        };
        let Some(parent) = path.parent() else {
            return Ok(());
        };
        if !is_folder(parent) {
            let is_there = self.in_base(parent).is_some();
            return if is_there { Ok(()) } else { self.hide(parent) };
        }
        if self.has(path) {
            return Ok(());
        }
        self.folder(parent)?;
        Ok(mknodat(
            CWD,
            under(&self.top, path),
            FileType::CharacterDevice,
            Mode::empty(),
            0,
        )?)
    }

    /// The layer's folder, unless it is not needed.
    pub(super) fn finish(self) -> io::Result<Option<PathBuf>> {
        for (path, model) in &self.made {
            match model {
                Some((model, metadata)) => imitate(path, model, metadata, self.id_shift)?,
                None => own(path, (self.id_shift, self.id_shift), 0o755)?,
            }
        }
        Ok(self.top.exists().then_some(self.top))
    }
}

fn examine(path: PathBuf) -> Option<(PathBuf, Metadata)> {
    let metadata = path.symlink_metadata().ok()?;
    Some((path, metadata))
}

/// Sets the owner, as the host numbers it, and the mode.
pub(super) fn own(path: &Path, (uid, gid): (u32, u32), mode: u32) -> io::Result<()> {
    lchown(path, Some(uid), Some(gid))?;
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Gives `path` the owner, mode, extended attributes and times of `model`: overlayfs shows those of a
/// folder's topmost layer.
pub(super) fn imitate(
    path: &Path,
    model: &Path,
    metadata: &Metadata,
    id_shift: u32,
) -> io::Result<()> {
    // An id that was read through an idmapped mount is shifted already.
    let shifted = |id| {
        if id < ids::SHIFTED_IDS {
            id + id_shift
        } else {
            id
        }
    };
    own(
        path,
        (shifted(metadata.uid()), shifted(metadata.gid())),
        metadata.mode(),
    )?;
    let (mut names, mut value) = (vec![0; 4096], vec![0; 64 << 10]);
    let length = llistxattr(model, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|&b| b == 0) {
        if !name.starts_with(b"trusted.")
            && let Ok(length) = lgetxattr(model, name, &mut value[..])
        {
            // Older kernels have no user attributes on tmpfs.
            let _ = lsetxattr(path, name, &value[..length], XattrFlags::empty());
        }
    }
    let time = |tv_sec, tv_nsec| Timespec { tv_sec, tv_nsec };
    let times = Timestamps {
        last_access: time(metadata.atime(), metadata.atime_nsec()),
        last_modification: time(metadata.mtime(), metadata.mtime_nsec()),
    };
    Ok(utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}
