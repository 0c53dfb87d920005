//! Decides where the evidence is written, so that it overwrites nothing and the command cannot touch it.

use std::cell::Cell;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use deed_evidence::Text;
use rustix::fs::{Access, AtFlags, CWD, accessat};

use crate::delivery::{DeliveryError, deliver};
use crate::{Caller, SetupError};

const ROLE: &str = "the evidence file";

/// A new, empty evidence file. Dropping it removes the file, unless [`Self::keep`] was called.
pub(crate) struct Destination {
    pub(crate) file: File,
    /// Where the file is while the command runs.
    pub(crate) path: PathBuf,
    /// Where it goes afterwards, if it was asked for in a live folder.
    target: Option<PathBuf>,
    /// `-o` as it was given.
    asked: Option<PathBuf>,
    kept: Cell<bool>,
}

/// Makes `$DEED_HOME/runs` and gives the canonical `$DEED_HOME`. In a place of the caller's own, it is theirs.
pub(crate) fn prepare_home(caller: &Caller) -> Result<PathBuf, SetupError> {
    let home = deed_evidence::home();
    let runs = home.join("runs");
    let made = caller
        .act(|| make_folders(&runs))?
        .or_else(|_| make_folders(&runs));
    made.and_then(|()| home.canonicalize())
        .map_err(SetupError::path(&home, "DEED_HOME"))
}

/// Whatever the umask, the caller must be able to reach their evidence and the public key.
fn make_folders(path: &Path) -> io::Result<()> {
    let missing = path
        .ancestors()
        .take_while(|it| !it.as_os_str().is_empty() && !it.is_dir());
    for folder in missing.collect::<Vec<_>>().into_iter().rev() {
        match fs::create_dir(folder) {
            Err(_) if folder.is_dir() => {}
            made => {
                made.and_then(|()| fs::set_permissions(folder, Permissions::from_mode(0o755)))?
            }
        }
    }
    Ok(())
}

impl Destination {
    /// `started` is the run's time in RFC 3339; `home` comes from [`prepare_home`].
    pub(crate) fn create(
        output: Option<&Path>,
        caller: &Caller,
        home: &Path,
        live: &[PathBuf],
        started: &str,
        run_id: &str,
    ) -> Result<Self, SetupError> {
        let target = output
            .map(|output| caller.act(|| vacant(output))?)
            .transpose()?;
        let is_live = |path: &Path| live.iter().any(|live| path.starts_with(live));
        let (file, path, target) = match target {
            Some(target) if !is_live(&target) => {
                (caller.act(|| create_new(&target))??, target, None)
            }
            target => {
                let time = started.replace(['-', ':'], "");
                let path = home.join(format!("runs/{time}-{run_id}.deed"));
                (create_new(&path)?, path, target)
            }
        };
        let destination = Self {
            file,
            path,
            target,
            asked: output.map(Path::to_owned),
            kept: Cell::new(false),
        };
        // A filesystem without owners or modes refuses these; what counts is checked next.
        let _ = fchown(&destination.file, Some(caller.uid), Some(caller.gid));
        let _ = destination
            .file
            .set_permissions(Permissions::from_mode(0o600));
        if output.is_none()
            && caller
                .act(|| may(&destination.path, Access::READ_OK))?
                .is_err()
        {
            let why = "you could not read the evidence there; open that folder up, or give -o";
            return Err(SetupError::path(home, "DEED_HOME")(io::Error::other(why)));
        }
        Ok(destination)
    }

    /// Call it as the command starts: from then on, even a part of the evidence is worth having.
    pub(crate) fn keep(&self) {
        self.kept.set(true);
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
        if !self.kept.get() {
            let _ = fs::remove_file(&self.path);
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

fn create_new(path: &Path) -> Result<File, SetupError> {
    let file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(path);
    file.map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => SetupError::Exists(path.into()),
        _ => SetupError::path(path, ROLE)(error),
    })
}
