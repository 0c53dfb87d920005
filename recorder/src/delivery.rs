//! Moves evidence into a folder that the command could change, following no link and overwriting nothing.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use deed_evidence::Text;
use rustix::fs::{self, AtFlags, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

/// The evidence is whole, but not where it was asked for.
#[derive(Debug, thiserror::Error)]
#[error("cannot put the evidence at {target}, so it is at {left_at}")]
pub(crate) struct DeliveryError {
    pub(crate) left_at: Text,
    pub(crate) target: Text,
    pub(crate) source: io::Error,
}

/// Something that stood in the evidence's way, and its new name. Tell the user.
pub(crate) struct SetAside {
    from: PathBuf,
    to: PathBuf,
}

impl fmt::Display for SetAside {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = [&self.from, &self.to].map(|path| Text::from(path.as_path()));
        write!(
            out,
            "what appeared at {from} during the run was in the evidence's way, and is now at {to}"
        )
    }
}

/// Moves the file `from` to `to`, which was canonical and free when the run began.
pub(crate) fn deliver(from: &Path, to: &Path) -> Result<Vec<SetAside>, DeliveryError> {
    try_deliver(from, to).map_err(|source| DeliveryError {
        left_at: from.into(),
        target: to.into(),
        source,
    })
}

/// Delivers for a recorder that was killed, unless it got that far, and tells whoever still listens.
pub(crate) fn deliver_abandoned(from: &Path, to: &Path) {
    let notes = match from.exists().then(|| deliver(from, to)) {
        None => return,
        Some(Ok(set_aside)) => set_aside.iter().map(SetAside::to_string).collect(),
        Some(Err(error)) => vec![format!("{error}: {}", error.source)],
    };
    for note in notes {
        let _ = writeln!(io::stderr(), "deed: warning: {note}");
    }
}

fn try_deliver(from: &Path, to: &Path) -> io::Result<Vec<SetAside>> {
    let (Some(parent), Some(name)) = (to.parent(), to.file_name()) else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let evidence = File::from(fs::open(from, flags, Mode::empty())?);
    let about = evidence.metadata()?;
    let mut folder = Folder {
        handle: fs::open("/", FOLDER, Mode::empty())?,
        path: "/".into(),
        owner: (about.uid(), about.gid()),
        set_aside: Vec::new(),
    };
    for name in parent.iter().skip(1) {
        folder.descend(name)?;
    }

    // It takes its name only when it is whole.
    let arriving = unguessable(OsStr::new(".deed"), "part")?;
    let linked = fs::linkat(fs::CWD, from, &folder.handle, &arriving, AtFlags::empty());
    let arrived = linked.or_else(|_| folder.copy_in(evidence, &arriving));
    if let Err(error) = arrived.and_then(|()| folder.claim(&arriving, name)) {
        let _ = fs::unlinkat(&folder.handle, &arriving, AtFlags::empty());
        return Err(error);
    }
    // The first name goes only once the second would survive a crash.
    if fs::fsync(&folder.handle).is_ok() {
        let _ = std::fs::remove_file(from);
    }
    Ok(folder.set_aside)
}

const FOLDER: OFlags = OFlags::DIRECTORY
    .union(OFlags::NOFOLLOW)
    .union(OFlags::CLOEXEC);

struct Folder {
    handle: OwnedFd,
    path: PathBuf,
    /// Whose the evidence is, and so whatever is made for it.
    owner: (u32, u32),
    set_aside: Vec<SetAside>,
}

impl Folder {
    /// Enters a folder, making it anew if the command removed or replaced it.
    fn descend(&mut self, name: &OsStr) -> io::Result<()> {
        self.handle = match fs::openat(&self.handle, name, FOLDER, Mode::empty()) {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => {
                self.clear(name)?;
                fs::mkdirat(&self.handle, name, Mode::from_raw_mode(0o755))?;
                let made = fs::openat(&self.handle, name, FOLDER, Mode::empty())?;
                self.give_away(&made);
                made
            }
            opened => opened?,
        };
        self.path.push(name);
        Ok(())
    }

    fn copy_in(&self, mut evidence: File, name: &OsStr) -> io::Result<()> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let copy = fs::openat(&self.handle, name, flags, Mode::from_raw_mode(0o600))?;
        self.give_away(&copy);
        let mut copy = File::from(copy);
        io::copy(&mut evidence, &mut copy)?;
        copy.sync_all()
    }

    fn give_away(&self, file: &OwnedFd) {
        // A filesystem without owners refuses, and needs none.
        let _ = fchown(file, Some(self.owner.0), Some(self.owner.1));
    }

    fn claim(&mut self, arriving: &OsStr, name: &OsStr) -> io::Result<()> {
        self.clear(name)?;
        Ok(self.rename(arriving, name)?)
    }

    /// Frees a name, keeping what had it.
    fn clear(&mut self, name: &OsStr) -> io::Result<()> {
        let aside = unguessable(name, "set-aside")?;
        match self.rename(name, &aside) {
            Err(Errno::NOENT) => return Ok(()),
            renamed => renamed?,
        }
        let (from, to) = (self.path.join(name), self.path.join(aside));
        self.set_aside.push(SetAside { from, to });
        Ok(())
    }

    fn rename(&self, from: &OsStr, to: &OsStr) -> Result<(), Errno> {
        match fs::renameat_with(&self.handle, from, &self.handle, to, RenameFlags::NOREPLACE) {
            // NFS takes no flags. The name was free a moment ago.
            Err(Errno::INVAL) => fs::renameat(&self.handle, from, &self.handle, to),
            result => result,
        }
    }
}

/// A name that starts like `name`, and that the command cannot have taken beforehand.
fn unguessable(name: &OsStr, ending: &str) -> io::Result<OsString> {
    let mut random = [0; 6];
    rustix::rand::getrandom(&mut random, rustix::rand::GetRandomFlags::empty())?;
    let random = random.map(|byte| format!("{byte:02x}")).concat();
    let name = name.to_string_lossy();
    Ok(format!(
        "{}.{random}.{ending}",
        &name[..name.floor_char_boundary(200)]
    )
    .into())
}
