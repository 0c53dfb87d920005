//! RFC 3161 timestamps. An *authority* signs the hash of a *statement* together with the time, and the
//! result is a *token*. It shows that the statement existed by then.
//!
//! [`request`] and [`read_reply`] are the two ends of an exchange with an authority, and [`verify`] checks
//! a stored token. Nothing here uses the network or the clock.
#![forbid(unsafe_code)]

mod asn1;
mod certificate;
mod exchange;
mod roots;
mod token;

use std::time::{Duration, SystemTime};

use deed_evidence::Token;

pub use exchange::{read_reply, request};
pub use roots::{RootsError, load_roots};
use token::SignedToken;

/// How far the recorder's clock may be from an authority's.
pub const CLOCK_TOLERANCE: Duration = Duration::from_secs(300);

/// What a token says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// The time, in whole seconds.
    pub time: SystemTime,
    /// The common name in the authority's certificate.
    pub authority: String,
}

impl Stamp {
    /// How far `time` is from the token's, in either direction.
    pub fn distance(&self, time: SystemTime) -> Duration {
        (self.time.duration_since(time)).unwrap_or_else(|earlier| earlier.duration())
    }
}

/// Why a token is not accepted. Each message continues "the timestamp ..".
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It cannot be parsed.
    #[error("is not in the form that RFC 3161 gives")]
    Malformed,
    /// The authority gave none.
    #[error("was refused by the authority, with status {0}: {1}")]
    Rejected(u8, deed_evidence::Text),
    /// It is too large to store.
    #[error("is over the limit of 64 KiB")]
    TooLarge,
    /// It stamps another statement.
    #[error("is for something else")]
    OtherStatement,
    /// The certificate that it names is not in it.
    #[error("does not hold its authority's certificate")]
    NoCertificate,
    /// The signature is wrong, or of an algorithm that is not supported.
    #[error(
        "has a signature that does not hold, or is not RSA with SHA-2, or P-256 or P-384 with SHA-256 or SHA-384"
    )]
    Signature,
    /// The certificate lacks the extended key usage.
    #[error("is signed with a certificate that is not for time stamping alone")]
    Usage,
    /// A certificate had expired, or was not yet valid.
    #[error("is signed with a certificate that was not valid at that time")]
    Validity,
    /// No chain leads to a root.
    #[error("is from an authority that no trusted root vouched for at that time ({0})")]
    Untrusted(String),
}

impl From<der::Error> for Error {
    fn from(_: der::Error) -> Self {
        Self::Malformed
    }
}

/// Checks that `token` stamps `statement`, and that its authority had a certificate for time stamping
/// from one of `roots` at the token's own time. So a token outlives its certificate.
pub fn verify(token: &Token, statement: &str, roots: &[Vec<u8>]) -> Result<Stamp, Error> {
    let token = SignedToken::check(token.der(), statement)?;
    roots::check_chain(&token, roots)?;
    Ok(token.stamp())
}
