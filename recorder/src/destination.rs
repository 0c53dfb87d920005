//! Decides where the evidence is written, so that it overwrites nothing and the command cannot touch it.

use std::cell::{Cell, OnceCell};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use deed_evidence::Text;
use rustix::fs::{Access, AtFlags, CWD, Mode, OFlags, accessat, linkat};
use tempfile::TempPath;

use crate::delivery::{DeliveryError, deliver};
use crate::sandbox::is_shown_by;
use crate::{Caller, SetupError};

const ROLE: &str = "the evidence file";

/// The place of a run's evidence. The file gets its name only once it has a header, so deed can be
/// killed at any moment without leaving an empty one. Dropping this removes the file, unless
/// [`Self::keep`] was called.
pub(crate) struct Destination {
    /// Where the file is while the command runs.
    pub(crate) path: PathBuf,
    /// Where it goes afterwards, if it was asked for in a live folder.
    target: Option<PathBuf>,
    /// `-o` as it was given.
    asked: Option<PathBuf>,
    owner: Caller,
    /// Whether the file is made with the owner's rights. In `$DEED_HOME` it is made as root.
    as_owner: bool,
    file: OnceCell<File>,
    /// Whether the file has its name, and must lose it if the command never starts.
    is_provisional: Cell<bool>,
}

/// An evidence file that does not have its name yet.
pub(crate) struct Unnamed<'a> {
    pub(crate) file: &'a File,
    /// A name that does not end in `.deed`, on a filesystem whose files must have one.
    temporary: Option<TempPath>,
}

impl Destination {
    /// `started` is the run's time in RFC 3339; `home` comes from [`crate::prepare_home`].
    /// It makes no file.
    pub(crate) fn choose(
        output: Option<&Path>,
        owner: Caller,
        home: &Path,
        live: &[PathBuf],
        started: &str,
        run_id: &str,
    ) -> Result<Self, SetupError> {
        let runs = home.join("runs");
        if output.is_none() && owner.act(|| may(&runs, Access::EXEC_OK))?.is_err() {
            let why = "you could not read the evidence there; open that folder up, or give -o";
            return Err(SetupError::path(home, "DEED_HOME")(io::Error::other(why)));
        }
        let target = output.map(|output| owner.act(|| vacant(output))?);
        let (path, target, as_owner) = match target.transpose()? {
            Some(target) if !is_shown_by(&target, live) => (target, None, true),
            target => {
                let time = started.replace(['-', ':'], "");
                (runs.join(format!("{time}-{run_id}.deed")), target, false)
            }
        };
        Ok(Self {
            path,
            target,
            asked: output.map(Path::to_owned),
            owner,
            as_owner,
            file: OnceCell::new(),
            is_provisional: Cell::new(false),
        })
    }

    /// Makes the file, once. Write its header, and then call [`Self::name`].
    pub(crate) fn create(&self) -> Result<Unnamed<'_>, SetupError> {
        let folder = self.path.with_file_name(".");
        let (file, temporary) = self.with_rights(|| {
            // Masking may have to read the evidence back.
            let flags = OFlags::RDWR | OFlags::TMPFILE | OFlags::CLOEXEC;
            if let Ok(file) = rustix::fs::open(&folder, flags, Mode::from_raw_mode(0o600)) {
                return Ok((File::from(file), None));
            }
            let mut builder = tempfile::Builder::new();
            let named = builder
                .prefix(".deed.")
                .suffix(".part")
                .tempfile_in(&folder);
            let (file, path) = named?.into_parts();
            Ok((file, Some(path)))
        })?;
        // A filesystem without owners or modes refuses these, and needs neither.
        let _ = fchown(&file, Some(self.owner.uid), Some(self.owner.gid));
        let _ = file.set_permissions(Permissions::from_mode(0o600));
        let file = self.file.get_or_init(|| file);
        Ok(Unnamed { file, temporary })
    }

    /// Gives the file its name, unless something has taken that since [`Self::choose`].
    pub(crate) fn name(&self, Unnamed { file, temporary }: Unnamed) -> Result<(), SetupError> {
        let path = &self.path;
        self.with_rights(|| match temporary {
            Some(temporary) => Ok(temporary.persist_noclobber(path)?),
            None => {
                let unnamed = format!("/proc/self/fd/{}", file.as_raw_fd());
                Ok(linkat(CWD, unnamed, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
            }
        })?;
        self.is_provisional.set(true);
        Ok(())
    }

    fn with_rights<T: Send>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send,
    ) -> Result<T, SetupError> {
        let done = match self.as_owner {
            true => self.owner.act(work)?,
            false => work(),
        };
        done.map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => SetupError::Exists(self.path.as_path().into()),
            _ => SetupError::path(&self.path, ROLE)(error),
        })
    }

    /// Call it as the command starts: from then on, even a part of the evidence is worth having.
    pub(crate) fn keep(&self) {
        self.is_provisional.set(false);
    }

    /// The file that [`Self::create`] made.
    pub(crate) fn file(&self) -> &File {
        self.file
            .get()
            .expect("the file is made before the command starts")
    }

    /// Where the file is and where it must go, if those differ.
    pub(crate) fn staged(&self) -> Option<(PathBuf, PathBuf)> {
        Some((self.path.clone(), self.target.clone()?))
    }

    /// Puts the evidence in its place, sealed or not, and gives that place.
    pub(crate) fn finish(&self) -> Result<PathBuf, DeliveryError> {
        if let Some(target) = &self.target {
            for set_aside in deliver(&self.path, target)? {
                log::warn!("{set_aside}");
            }
        }
        let path = self.target.as_ref().unwrap_or(&self.path);
        match &self.asked {
            // Only a link on the way can do this, and scripts trust the name that they gave.
            Some(asked) if asked.canonicalize().is_ok_and(|now| now != *path) => {
                Err(DeliveryError {
                    left_at: path.as_path().into(),
                    target: asked.as_path().into(),
                    source: io::Error::other(
                        "that name now leads to another file, which is not the evidence",
                    ),
                })
            }
            _ => Ok(path.clone()),
        }
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        if self.is_provisional.get() {
            let path = &self.path;
            let _ = self.with_rights(|| fs::remove_file(path));
        }
    }
}

/// The canonical form of a name that is free, in a folder that may be written.
fn vacant(output: &Path) -> Result<PathBuf, SetupError> {
    match output.symlink_metadata() {
        Ok(_) => return Err(SetupError::Exists(Text::from(output))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => return Err(SetupError::path(output, ROLE)(error)),
    }
    let resolve = || {
        let ends_in_name = |name: &&std::ffi::OsStr| {
            output
                .as_os_str()
                .as_encoded_bytes()
                .ends_with(name.as_encoded_bytes())
        };
        let name = output.file_name().filter(ends_in_name);
        let name = name.ok_or_else(|| io::Error::other("it names a folder; add a file name"))?;
        let folder =
            output
                .with_file_name(".")
                .canonicalize()
                .map_err(|error| match error.kind() {
                    io::ErrorKind::NotFound => {
                        io::Error::other("its folder does not exist; make it first")
                    }
                    _ => error,
                })?;
        may(&folder, Access::WRITE_OK | Access::EXEC_OK)?;
        Ok(folder.join(name))
    };
    resolve().map_err(SetupError::path(output, ROLE))
}

fn may(path: &Path, access: Access) -> io::Result<()> {
    Ok(accessat(CWD, path, access, AtFlags::EACCESS)?)
}
