//! Makes `$DEED_HOME`, the folder of deed's key and runs.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, fchmod, mkdirat, open, openat};
use rustix::io::Errno;

use crate::{Caller, SetupError};

/// Makes `$DEED_HOME`, with `runs` and the caller's own `users/UID` in it, and gives its canonical path.
/// In a place of the caller's own, all of it is theirs. Elsewhere it needs root.
pub fn prepare_home(caller: &Caller) -> Result<PathBuf, SetupError> {
    let home = deed_evidence::home();
    let runs = home.join("runs");
    let made = caller
        .act(|| make_folders(&runs))?
        .or_else(|_| make_folders(&runs));
    let real = made.and_then(|()| home.canonicalize());
    let home = real.map_err(SetupError::path(&home, "DEED_HOME"))?;
    let make = || make_user_folder(&home, caller);
    let made = caller.act(make)?.or_else(|_| make());
    made.map_err(SetupError::path(&home.join("users"), "the users' folder"))?;
    Ok(home)
}

/// It follows no link, and changes no folder that is already there.
fn make_user_folder(home: &Path, caller: &Caller) -> io::Result<()> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut folder = open(home, flags, Mode::empty())?;
    let own = caller.uid.to_string();
    for (name, mode) in [("users", 0o755), (&own, 0o700)] {
        let is_new = match mkdirat(&folder, name, Mode::RWXU) {
            Err(Errno::EXIST) => false,
            made => made.map(|()| true)?,
        };
        folder = openat(&folder, name, flags, Mode::empty())?;
        // A filesystem without owners or modes refuses these, and needs neither.
        if is_new {
            let _ = fchmod(&folder, Mode::from_raw_mode(mode));
        }
        if is_new && name == own {
            let _ = fchown(&folder, Some(caller.uid), Some(caller.gid));
        }
    }
    Ok(())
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
