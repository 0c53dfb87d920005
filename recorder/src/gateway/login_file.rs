//! The file in which an agent CLI stores its login. The sandbox gets a copy with stand-ins, and the
//! recorder writes each refreshed login to the real one.

use std::fs::File;
use std::io::{self, Read as _, Write as _};
use std::os::unix::fs::FileExt as _;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use deed_evidence::{Text, text_file};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use serde_json::Value;

use super::endpoint::Key;
use super::login::{Grant, Login, Tokens, replace};
use crate::Caller;

const LARGEST_FILE: u64 = 1 << 20;

#[derive(Clone)]
pub(super) struct LoginFile {
    /// Canonical.
    pub(super) path: PathBuf,
    layout: deed_agents::Login,
    caller: Caller,
    /// What it held when it was last read or written.
    document: Value,
    /// Where the file is kept whole while it is written.
    spare_folder: PathBuf,
}

impl LoginFile {
    /// `None` if the CLI has stored no login.
    pub(super) fn open(
        layout: &deed_agents::Login,
        state: &Path,
        caller: &Caller,
    ) -> io::Result<Option<Self>> {
        let found = caller.act(|| {
            let path = state.join(&layout.file).canonicalize()?;
            io::Result::Ok((read(&open(&path, OFlags::RDONLY)?)?, path))
        });
        match found.map_err(io::Error::other)? {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
            Ok((document, path)) => Ok(Some(Self {
                path,
                layout: layout.clone(),
                caller: caller.clone(),
                document,
                spare_folder: deed_evidence::home().join(format!("users/{}", caller.uid)),
            })),
        }
    }

    pub(super) fn tokens(&self) -> Tokens {
        let token = |place| self.text(Some(place)).unwrap_or_default().to_owned();
        Tokens {
            access: token(&self.layout.access_token),
            refresh: token(&self.layout.refresh_token),
        }
    }

    /// An API key that is stored in place of tokens, or beside them.
    pub(super) fn key(&self) -> Option<&str> {
        self.text(self.layout.key.as_ref())
    }

    fn text(&self, place: Option<&String>) -> Option<&str> {
        let text = self.document.pointer(place?)?.as_str();
        text.filter(|it| !it.is_empty())
    }

    /// The file as the sandbox has it.
    pub(super) fn with_stand_ins(&self, login: &Login, key: Option<&Key>) -> Vec<u8> {
        let (mut document, layout) = (self.document.clone(), &self.layout);
        if let Some(all) = document.as_object_mut() {
            all.retain(|name, _| layout.kept.contains(name));
        }
        let places = [&layout.access_token, &layout.refresh_token].into_iter();
        for real in (places.chain(&layout.id_token)).filter_map(|it| self.text(Some(it))) {
            replace(&mut document, real, &login.stand_in(real));
        }
        if let Some(key) = key {
            replace(&mut document, &key.real, &key.stand_in);
        }
        format!("{document:#}\n").into()
    }

    /// The new tokens, if a CLI outside has refreshed the login since it was last read.
    pub(super) fn changed(&mut self) -> Option<Tokens> {
        let before = self.tokens();
        let reading = || read(&open(&self.path, OFlags::RDONLY)?);
        self.document = self.caller.act(reading).ok()?.ok()?;
        Some(self.tokens()).filter(|it| *it != before)
    }

    /// Writes a refreshed login to the real file, with the caller's rights.
    pub(super) fn store(&mut self, grant: &Grant) {
        let written = self.caller.act(|| self.write(grant));
        match written.map_err(io::Error::other).flatten() {
            Ok(document) => self.document = document,
            Err(error) => log::warn!(
                "cannot store the refreshed login in {}: {error}; you may have to log in again",
                Text::from(self.path.as_path())
            ),
        }
    }

    /// It writes in place: to rename another file over this one would take the sandbox's cover off it.
    fn write(&self, grant: &Grant) -> io::Result<Value> {
        let file = open(&self.path, OFlags::RDWR)?;
        let mut document = read(&file)?;
        self.update(&mut document, grant);
        let text = format!("{document:#}\n");
        let mut spare = tempfile::Builder::new();
        let spare = spare.prefix("login-").tempfile_in(&self.spare_folder);
        let spare = spare.and_then(|mut spare| {
            spare.write_all(text.as_bytes())?;
            spare.as_file().sync_all().map(|()| spare)
        });
        // The old content is still valid JSON with spaces after it, and so is the new.
        let (old, new) = (file.metadata()?.len(), text.len() as u64);
        let spaces = |count| vec![b' '; count as usize];
        let padded = [text.as_bytes(), &spaces(old.saturating_sub(new))].concat();
        let written = (file.write_all_at(&spaces(new.saturating_sub(old)), old))
            .and_then(|()| file.write_all_at(&padded, 0))
            .and_then(|()| file.set_len(new))
            .and_then(|()| file.sync_all());
        match (written, spare) {
            (Err(error), Ok(spare)) => {
                let kept = Text::from(spare.keep()?.1.as_path());
                Err(io::Error::other(format!("{error}; it is in {kept}")))
            }
            (written, _) => written.map(|()| document),
        }
    }

    fn update(&self, document: &mut Value, grant: &Grant) {
        let (layout, now) = (&self.layout, SystemTime::now());
        let lifetime = grant.expires_in.map(Duration::from_secs);
        let expiry = lifetime.and_then(|it| now.checked_add(it)?.duration_since(UNIX_EPOCH).ok());
        let text = |text: &str| Some(Value::from(text));
        let time = humantime::format_rfc3339_seconds(now).to_string();
        let values = [
            (Some(&layout.access_token), text(&grant.tokens.access)),
            (Some(&layout.refresh_token), text(&grant.tokens.refresh)),
            (
                layout.id_token.as_ref(),
                grant.id_token.as_deref().and_then(text),
            ),
            (
                layout.expires_at_ms.as_ref(),
                expiry.map(|it| (it.as_millis() as u64).into()),
            ),
            (layout.refreshed_at.as_ref(), text(&time)),
        ];
        for (place, value) in values {
            if let Some((old, new)) = place.and_then(|it| document.pointer_mut(it)).zip(value) {
                *old = new;
            }
        }
    }
}

/// The command can change the folders around the file, so no link is followed.
fn open(path: &Path, access: OFlags) -> io::Result<File> {
    let flags = access | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?.into())
}

fn read(file: &File) -> io::Result<Value> {
    let mut bytes = Vec::new();
    file.take(LARGEST_FILE).read_to_end(&mut bytes)?;
    let document = serde_json::from_str(&text_file::decode_lossy(&bytes).0);
    document.map_err(|_| io::Error::other("it is not JSON"))
}
