//! The Ed25519 keys that sign evidence.

mod file;
mod trusted;

use std::fmt;
use std::path::PathBuf;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};
use ssh_key::public::{Ed25519PublicKey, KeyData};

pub use file::KeyError;

/// The folder of deed's key and runs, unless `$DEED_HOME` names another.
pub const DEFAULT_HOME: &str = "/var/lib/deed";

/// The folder of deed's key and runs.
pub fn home() -> PathBuf {
    let set = std::env::var_os("DEED_HOME").filter(|path| !path.is_empty());
    set.map_or_else(|| DEFAULT_HOME.into(), PathBuf::from)
}

/// A private key.
#[derive(Clone)]
pub struct Key(SigningKey);

impl Key {
    /// A new random key, held only in memory.
    pub fn generate() -> Self {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).expect("the system gives random bytes");
        Self(SigningKey::from_bytes(&seed))
    }

    /// The half that verifies.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key().to_bytes())
    }

    pub(crate) fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.0.sign(message).to_bytes()
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Key({})", self.public().fingerprint())
    }
}

/// A public key.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PublicKey(pub(crate) [u8; 32]);

impl PublicKey {
    /// `SHA256:..`, as `ssh-keygen -l` prints it.
    pub fn fingerprint(&self) -> String {
        self.key_data()
            .fingerprint(ssh_key::HashAlg::Sha256)
            .to_string()
    }

    /// The key as cosign and openssl read it.
    pub fn to_pem(&self) -> String {
        // RFC 8410, 4: a `SubjectPublicKeyInfo`, up to the key's own bytes.
        const LEAD: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";
        let body = STANDARD.encode([LEAD, &self.0].concat());
        format!("-----BEGIN PUBLIC KEY-----\n{body}\n-----END PUBLIC KEY-----\n")
    }

    /// The key as Ed25519 encodes it, for passing to another of deed's processes.
    #[doc(hidden)]
    pub fn to_bytes(&self) -> [u8; 32] {
        self.0
    }

    /// The key that [`Self::to_bytes`] gave.
    #[doc(hidden)]
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    /// Strict verification, so that no one can turn a signature into a second valid one.
    pub(crate) fn signed(&self, message: &[u8], signature: &[u8]) -> bool {
        VerifyingKey::from_bytes(&self.0)
            .and_then(|key| key.verify_strict(message, &Signature::from_slice(signature)?))
            .is_ok()
    }

    fn key_data(&self) -> KeyData {
        Ed25519PublicKey(self.0).into()
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "PublicKey({})", self.fingerprint())
    }
}
