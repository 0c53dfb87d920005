//! The request that is sent to an authority, and its reply.

use deed_evidence::Token;
use der::asn1::{Any, Null};
use der::{Encode as _, Tag};
use ring::digest::{self, digest};

use crate::asn1::Value;
use crate::token::{SHA256, SignedToken};
use crate::{Error, Stamp};

/// A `TimeStampReq` that asks for the authority's certificate too. It has no nonce, since no two
/// statements are alike.
pub fn request(statement: &str) -> Vec<u8> {
    let sequence = |parts: &[Vec<u8>]| Any::new(Tag::Sequence, parts.concat())?.to_der();
    let encode = || {
        let algorithm = sequence(&[SHA256.to_der()?, Null.to_der()?])?;
        let hash = digest(&digest::SHA256, statement.as_bytes());
        let hash = Any::new(Tag::OctetString, hash.as_ref())?.to_der()?;
        let imprint = sequence(&[algorithm, hash])?;
        sequence(&[1_u8.to_der()?, imprint, true.to_der()?])
    };
    encode().expect("a request has a small, fixed length")
}

/// The token in a `TimeStampResp`. It is checked as [`crate::verify`] will check it, but for its chain.
pub fn read_reply(reply: &[u8], statement: &str) -> Result<(Token, Stamp), Error> {
    let parts = Value::parse(reply)?.items()?;
    let status = parts.first().ok_or(Error::Malformed)?.items()?;
    match (status.first().map(|code| code.content()), parts.get(1)) {
        // Granted, as asked or with changes.
        (Some([0 | 1]), Some(token)) => {
            let stored = Token::new(token.whole.into()).ok_or(Error::TooLarge)?;
            Ok((stored, SignedToken::check(token.whole, statement)?.stamp()))
        }
        (Some(&[code @ 2..=5]), _) => {
            let text = status.get(1).and_then(|texts| texts.first().ok());
            let text = text.map_or(&b"it gave no reason"[..], |[text]| text.content());
            Err(Error::Rejected(code, text[..text.len().min(200)].into()))
        }
        _ => Err(Error::Malformed),
    }
}
