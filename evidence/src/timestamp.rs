//! How RFC 3161 tokens are stored: the start's in the header, and the seal's in a trailer after the seal.
//!
//! The trailer is not signed by the run's key, so that it can be added later and without that key.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Digest, limits};

const MARKER: &[u8; 3] = b"\xdeTS";
/// The marker, the token's length and a checksum.
const HEAD: usize = 3 + 4 + 32;
pub(crate) const LONGEST_TRAILER: usize = HEAD + limits::TOKEN_BYTES;

/// A `TimeStampToken` in DER. This crate only stores it: `deed-timestamp` checks it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token(Vec<u8>);

impl Token {
    /// Gives `None` if it is over the format's limit of 64 KiB.
    pub fn new(der: Vec<u8>) -> Option<Self> {
        (der.len() <= limits::TOKEN_BYTES).then_some(Self(der))
    }

    /// Its bytes.
    pub fn der(&self) -> &[u8] {
        &self.0
    }

    /// The text that is stamped for a seal.
    pub fn seal_statement(seal: Digest) -> String {
        format!("deed seal {seal}\n")
    }

    /// The bytes that follow the seal with this digest, to store the token.
    pub fn trailer(&self, seal: Digest) -> Vec<u8> {
        let length = (self.0.len() as u32).to_le_bytes();
        [MARKER, &length[..], &checksum(seal, &self.0), &self.0].concat()
    }

    /// Reads all that follows a seal. A trailer that was cut short holds no token.
    pub(crate) fn from_trailer(bytes: &[u8], seal: Digest) -> Result<Option<Self>, &'static str> {
        if !MARKER.starts_with(&bytes[..bytes.len().min(MARKER.len())]) {
            return Err("there are bytes after the seal");
        }
        let Some((head, token)) = bytes.split_at_checked(HEAD) else {
            return Ok(None);
        };
        let length = u32::from_le_bytes([head[3], head[4], head[5], head[6]]) as usize;
        match head[7..] == checksum(seal, token) {
            true if token.len() == length && length <= limits::TOKEN_BYTES => {
                Ok(Some(Self(token.into())))
            }
            false if token.len() < length && length <= limits::TOKEN_BYTES => Ok(None),
            _ => Err("the timestamp after the seal is damaged"),
        }
    }
}

fn checksum(seal: Digest, token: &[u8]) -> [u8; 32] {
    blake3::hash(&[&seal.0, token].concat()).into()
}

impl Serialize for Token {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Token {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let der = STANDARD.decode(String::deserialize(deserializer)?).ok();
        der.and_then(Self::new)
            .ok_or_else(|| serde::de::Error::custom("a timestamp is not base64, or is over 64 KiB"))
    }
}
