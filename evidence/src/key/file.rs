//! Key files, in OpenSSH's formats.

use std::fs::{self, File};
use std::io::{self, Read as _, Write as _};
use std::path::{Path, PathBuf};

use ed25519_dalek::SigningKey;
use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey};

use super::{Key, PublicKey, trusted};

const COMMENT: &str = "deed";
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Why a key file cannot be used or made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum KeyError {
    /// The file could not be read or written.
    #[error("cannot {action} {}", path.display())]
    Io {
        /// What was tried.
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// A new key would replace this file.
    #[error("{} already exists, and a key is never overwritten; move it away or choose another path", path.display())]
    Exists {
        /// The file.
        path: PathBuf,
    },
    /// The file does not hold the sort of key that is needed.
    #[error("{}: {problem}", path.display())]
    Unusable {
        /// The file.
        path: PathBuf,
        /// What is wrong, and what to do.
        problem: String,
    },
}

impl Key {
    /// Reads an OpenSSH Ed25519 private key that has no passphrase.
    pub fn load(path: &Path) -> Result<Self, KeyError> {
        parse_private(&read(path)?).map_err(|problem| unusable(path, problem))
    }

    /// Makes a key at `path`, for its owner alone, and the public key at `path.pub`, for everyone.
    /// Missing folders are made. Neither file is ever overwritten, or seen half written.
    pub fn create(path: &Path) -> Result<Self, KeyError> {
        let taken = [public_path(path), path.into()]
            .into_iter()
            .rfind(|path| path.symlink_metadata().is_ok());
        if let Some(path) = taken {
            return Err(KeyError::Exists { path });
        }
        let key = Self::generate();
        let mut private = PrivateKey::from(Ed25519Keypair::from(&key.0));
        private.set_comment(COMMENT);
        let text = private
            .to_openssh(LineEnding::LF)
            .expect("an Ed25519 key can be encoded");
        make_folder(folder_of(path))?;
        write_new(path, &text, 0o600)?;
        key.publish(path)?;
        Ok(key)
    }

    /// Reads the key at `path`, making it first if there is none. Racing callers all get the same key.
    pub fn load_or_create(path: &Path) -> Result<Self, KeyError> {
        match Self::create(path) {
            Err(KeyError::Exists { .. }) if path.symlink_metadata().is_ok() => {
                let key = Self::load(path)?;
                // Its maker may not have got this far yet, or may have died.
                if !public_path(path).exists() {
                    key.publish(path)?;
                }
                Ok(key)
            }
            made => made,
        }
    }

    fn publish(&self, private_path: &Path) -> Result<(), KeyError> {
        let public = ssh_key::PublicKey::new(self.public().key_data(), COMMENT);
        let line = public.to_openssh().expect("an Ed25519 key can be encoded") + "\n";
        match write_new(&public_path(private_path), &line, 0o644) {
            // A racing caller published the same key.
            Err(KeyError::Exists { .. }) => Ok(()),
            result => result,
        }
    }
}

impl PublicKey {
    /// Reads every key of an OpenSSH public key file: one or more, a line each, and `#` comments.
    pub fn load(path: &Path) -> Result<Vec<Self>, KeyError> {
        let named = Self::load_named(path)?;
        Ok(named.into_iter().map(|(key, _)| key).collect())
    }

    /// Like [`Self::load`], with each key's comment. In an `allowed_signers` file, the principals are the name.
    pub fn load_named(path: &Path) -> Result<Vec<(Self, Option<String>)>, KeyError> {
        trusted::parse(&read(path)?).map_err(|problem| unusable(path, problem))
    }
}

fn parse_private(text: &str) -> Result<Key, &'static str> {
    if trusted::parse(text).is_ok() {
        return Err(
            "this is a public key; signing needs the private key, usually the same name without .pub",
        );
    }
    let wrong =
        "this is not an Ed25519 private key in OpenSSH's format; make one with `deed keygen`";
    let key = PrivateKey::from_openssh(text.trim()).map_err(|_| wrong)?;
    if !key.algorithm().is_ed25519() {
        return Err(wrong);
    }
    let pair = key.key_data().ed25519().ok_or(
        "this key is encrypted with a passphrase; remove that with `ssh-keygen -p`, or make a key with `deed keygen`",
    )?;
    Ok(Key(SigningKey::from(&pair.private)))
}

fn read(path: &Path) -> Result<String, KeyError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(failed("read the key", path))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(unusable(
            path,
            "this is over 1 MiB, so it is not a key file",
        ));
    }
    Ok(crate::text_file::decode_lossy(&bytes).0)
}

fn write_new(path: &Path, text: &str, mode: u32) -> Result<(), KeyError> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder_of(path))?;
        file.write_all(text.as_bytes())?;
        set_mode(file.as_file(), mode)?;
        file.as_file().sync_all()?;
        file.persist_noclobber(path)
            .map(drop)
            .map_err(|failure| failure.error)
    };
    write().map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => KeyError::Exists { path: path.into() },
        // The error's own text would name the temporary file.
        kind @ io::ErrorKind::PermissionDenied => failed("write the key", path)(kind.into()),
        _ => failed("write the key", path)(error),
    })
}

/// Whatever the umask, everyone must be able to reach the public key.
fn make_folder(folder: &Path) -> Result<(), KeyError> {
    if folder.exists() || folder == folder_of(folder) {
        return Ok(());
    }
    make_folder(folder_of(folder))?;
    match fs::create_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        Ok(()) if cfg!(unix) => File::open(folder).and_then(|made| set_mode(&made, 0o755)),
        result => result,
    }
    .map_err(failed("make the folder", folder))
}

#[cfg(unix)]
fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode))
}

#[cfg(not(unix))]
fn set_mode(_: &File, _: u32) -> io::Result<()> {
    Ok(())
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

fn public_path(private: &Path) -> PathBuf {
    private.with_added_extension("pub")
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> KeyError {
    move |source| KeyError::Io {
        action,
        path: path.into(),
        source,
    }
}

fn unusable(path: &Path, problem: impl Into<String>) -> KeyError {
    KeyError::Unusable {
        path: path.into(),
        problem: problem.into(),
    }
}
