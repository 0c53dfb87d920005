//! Whom and what a verdict relies on.

use std::path::PathBuf;

use deed_evidence::{KeyError, PublicKey};

/// The keys whose evidence is believed, and whether names from system calls are.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trust {
    /// The trusted signers.
    pub keys: Vec<PublicKey>,
    /// Whether a mount at level `syscall` is taken at its word, and not as a gap.
    pub accept_syscall: bool,
}

impl Trust {
    /// Trusts these keys.
    pub fn new(keys: Vec<PublicKey>) -> Self {
        Self {
            keys,
            accept_syscall: false,
        }
    }

    /// Trusts the keys in these files, or with no files this machine's own key, if it has one.
    pub fn load(files: &[PathBuf]) -> Result<Self, KeyError> {
        let own = deed_evidence::home().join("key.pub");
        let own = (files.is_empty() && own.try_exists().unwrap_or(true)).then_some(&own);
        let keys = files.iter().chain(own).map(|file| PublicKey::load(file));
        Ok(Self::new(keys.collect::<Result<Vec<_>, _>>()?.concat()))
    }
}
