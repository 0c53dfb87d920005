//! A workspace's `deed.toml`, and what deed remembers of the workspace for this user.
//!
//! An agent or a cloned repository can write `deed.toml`. So it is obeyed only at the hash that the
//! user approved, which is kept in `$DEED_HOME`, where no sandbox can reach it.

use std::fs::{self, File};
use std::io::{self, Read as _, Write as _};
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, ensure};
use deed_evidence::{PolicyText, Text};
use deed_verifier::Policy;
use tempfile::Builder;

pub(crate) const SETTINGS: &str = "deed.toml";
const APPROVED: &str = "approved";
/// More than a policy may have, so that the parser is the one to refuse.
const MOST_BYTES: u64 = 2 << 20;

/// One workspace, as the user of this process knows it.
pub(crate) struct Project {
    pub(crate) top: PathBuf,
    pub(crate) settings_path: PathBuf,
    /// The folder in `$DEED_HOME` that holds the approved hash.
    state: PathBuf,
}

impl Project {
    /// The workspace that `deed run` would use here, unless `given` names another.
    pub(crate) fn find(given: Option<&Path>) -> io::Result<Self> {
        let top = given.map_or_else(deed_recorder::default_workspace, Path::canonicalize)?;
        if !top.is_dir() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        let name = blake3::hash(top.as_os_str().as_bytes());
        Ok(Self {
            settings_path: top.join(SETTINGS),
            state: deed_evidence::home().join(format!("users/{}/{name}", nix::unistd::getuid())),
            top,
        })
    }

    pub(crate) fn settings_name(&self) -> Text {
        self.settings_path.as_path().into()
    }

    /// The text of `deed.toml`, approved or not, if there is one.
    pub(crate) fn settings(&self) -> Result<Option<PolicyText>> {
        let unreadable = || format!("cannot read {}", self.settings_name());
        let about = match self.settings_path.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            about => about.with_context(unreadable)?,
        };
        // A link could lead anywhere, and a pipe would never end.
        ensure!(about.is_file(), "{}: it is not a plain file", unreadable());
        let mut bytes = Vec::new();
        File::open(&self.settings_path)
            .and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes))
            .with_context(unreadable)?;
        Ok(Some(Policy::text(&bytes, SETTINGS)?))
    }

    /// The text of `deed.toml`, if there is one. Any other text than the approved one is an error.
    pub(crate) fn approved_settings(&self) -> Result<Option<PolicyText>> {
        let name = self.settings_name();
        let Some(settings) = self.settings()? else {
            if self.state.join(APPROVED).exists() {
                let approval = Text::from(&*self.state.join(APPROVED));
                log::warn!(
                    "{name}, which you approved, is gone; its flags, rules and accepts do not apply. If you meant that, remove {approval}"
                );
            }
            return Ok(None);
        };
        self.check_approved(&settings).map(|()| Some(settings))
    }

    pub(crate) fn check_approved(&self, settings: &PolicyText) -> Result<()> {
        let name = self.settings_name();
        let why = match self.recall(APPROVED)? {
            Some(hash) if hash == digest(settings) => return Ok(()),
            Some(_) => "has changed since you approved it",
            None => "has not been approved",
        };
        Err(anyhow!(
            "{name} {why}; read it, and run `deed init` to approve it"
        ))
    }

    pub(crate) fn approve(&self, settings: &PolicyText) -> Result<()> {
        self.remember(APPROVED, &digest(settings))
    }

    /// Replaces `deed.toml`, and approves the new text.
    pub(crate) fn write_settings(&self, settings: &PolicyText) -> Result<()> {
        replace(&self.settings_path, settings.text.as_bytes())
            .with_context(|| format!("cannot write {}", self.settings_name()))?;
        self.approve(settings)
    }

    fn recall(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let path = self.state.join(name);
        match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => (read.map(Some)).with_context(|| format!("cannot read {}", Text::from(&*path))),
        }
    }

    fn remember(&self, name: &str, value: &[u8]) -> Result<()> {
        let path = self.state.join(name);
        fs::create_dir_all(&self.state)
            .and_then(|()| replace(&path, value))
            .with_context(|| format!("cannot write {}", Text::from(&*path)))
    }
}

/// Line ends do not count, as git may convert them.
fn digest(settings: &PolicyText) -> Vec<u8> {
    let hash = blake3::hash(settings.text.replace("\r\n", "\n").as_bytes());
    hash.to_string().into()
}

/// Leaves either the old file or the new one, whatever happens.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = path.metadata().map(|it| it.permissions());
    let mut file = Builder::new()
        .permissions(old.unwrap_or(fs::Permissions::from_mode(0o666)))
        .tempfile_in(path.with_file_name("."))?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
