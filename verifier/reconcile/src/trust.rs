//! Whom and what a verdict relies on.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use deed_agents::Profile;
use deed_evidence::{Header, KeyError, PublicKey};

use crate::ProfileError;

/// The keys whose evidence is believed, and whether names from system calls are.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trust {
    /// The trusted signers.
    pub keys: Vec<PublicKey>,
    /// Whether a mount at level `syscall` is taken at its word, and not as a gap.
    pub accept_syscall: bool,
    /// The texts of the agent profiles that count where a recording has sealed them.
    #[doc(hidden)]
    pub profiles: Vec<String>,
    /// What the trusted signers are called, where their file says.
    pub names: HashMap<PublicKey, String>,
    /// Root certificates of timestamp authorities, in DER. With any, a verdict requires timestamps.
    pub timestamp_roots: Vec<Vec<u8>>,
}

impl Trust {
    /// Trusts these keys.
    pub fn new(keys: Vec<PublicKey>) -> Self {
        Self {
            keys,
            accept_syscall: false,
            profiles: Vec::new(),
            names: HashMap::new(),
            timestamp_roots: Vec::new(),
        }
    }

    /// Lets the agent profile in this file excuse housekeeping, in a run that has sealed the same profile.
    pub fn add_profile(&mut self, file: &Path) -> Result<(), ProfileError> {
        self.profiles.push(crate::profile_file::read(file)?);
        Ok(())
    }

    /// A recording's header, marked if its profile is one of those that were added.
    #[doc(hidden)]
    pub fn applied_to(&self, header: &Header) -> Header {
        let mut header = header.clone();
        header.trusts_profile = header.profile.as_ref().is_some_and(|sealed| {
            self.profiles
                .iter()
                .any(|it| Profile::is_same(it, &sealed.text))
        });
        header
    }

    /// Trusts the keys in these files, or with no files this machine's own key, if it has one.
    pub fn load(files: &[PathBuf]) -> Result<Self, KeyError> {
        let own = deed_evidence::home().join("key.pub");
        let own = (files.is_empty() && own.try_exists().unwrap_or(true)).then_some(&own);
        let mut trust = Self::new(Vec::new());
        for file in files.iter().chain(own) {
            for (key, name) in PublicKey::load_named(file)? {
                if let Some(name) = name {
                    trust.names.entry(key.clone()).or_insert(name);
                }
                trust.keys.push(key);
            }
        }
        Ok(trust)
    }
}
