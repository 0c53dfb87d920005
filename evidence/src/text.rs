//! Recorded text: bytes that the recorded command chose, in no promised encoding.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A path, an argument or output. In JSON it is a string, or `{"base64":".."}` when it is not UTF-8.
#[derive(Clone, Default, Eq, PartialOrd, Ord, Hash)]
#[expect(
    clippy::derived_hash_with_manual_eq,
    reason = "equal texts are still those with equal bytes"
)]
pub struct Text(Arc<[u8]>);

impl PartialEq for Text {
    /// The events of a chunk share their texts, so most that are equal are one.
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

impl Text {
    /// Stands where the recorder took out a secret: one or more bytes, none of them white space.
    /// It is such bytes itself, so a command that prints it changes no verdict but to `unknown`.
    pub const MASK: &[u8] = b"[deed:masked]";

    /// Whether a byte is white space, which a mask never stands for. These are a regex's ASCII `\s`.
    pub fn is_space(byte: u8) -> bool {
        matches!(byte, b'\t'..=b'\r' | b' ')
    }
}

impl Deref for Text {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl std::borrow::Borrow<[u8]> for Text {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl From<&[u8]> for Text {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }
}

impl From<Vec<u8>> for Text {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<&std::path::Path> for Text {
    fn from(path: &std::path::Path) -> Self {
        path.as_os_str().as_encoded_bytes().into()
    }
}

/// Safe for a terminal: control characters, invisible and direction-changing characters, and bytes
/// that are not UTF-8 are written as escapes, and so is the backslash.
impl fmt::Display for Text {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            for character in chunk.valid().chars() {
                match character {
                    '\'' | '"' => write!(out, "{character}")?,
                    _ => write!(out, "{}", character.escape_debug())?,
                }
            }
            for byte in chunk.invalid() {
                write!(out, "\\x{byte:02x}")?;
            }
        }
        Ok(())
    }
}

/// Escapes what a terminal would act on. Unlike [`Text`], leaves tabs and backslashes as they are.
#[doc(hidden)]
pub fn inert(text: impl AsRef<[u8]>) -> String {
    let mut safe = String::new();
    for piece in text.as_ref().split_inclusive(|byte| b"\\\t".contains(byte)) {
        let (escaped, kept) = match piece.split_last() {
            Some((&last @ (b'\\' | b'\t'), rest)) => (rest, Some(char::from(last))),
            _ => (piece, None),
        };
        safe += &Text::from(escaped).to_string();
        safe.extend(kept);
    }
    safe
}

impl fmt::Debug for Text {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "\"{self}\"")
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Json {
    Plain(String),
    Encoded { base64: String },
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match std::str::from_utf8(self) {
            Ok(text) => serializer.serialize_str(text),
            Err(_) => Json::Encoded {
                base64: STANDARD.encode(&self.0),
            }
            .serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Json::deserialize(deserializer)? {
            Json::Plain(text) => Ok(text.into_bytes().into()),
            Json::Encoded { base64 } => STANDARD
                .decode(base64)
                .map(Self::from)
                .map_err(serde::de::Error::custom),
        }
    }
}
