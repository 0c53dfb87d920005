//! Checks all of a token but whom it is from: a CMS `SignedData` (RFC 5652) around a `TSTInfo` (RFC 3161).

use std::time::SystemTime;

use der::asn1::ObjectIdentifier;
use der::{Encode as _, Tag};
use ring::digest::{self, Algorithm, digest};
use rustls_pki_types::CertificateDer;
use webpki::{ALL_VERIFICATION_ALGS, EndEntityCert};

use crate::asn1::{Value, lookup, oid};
use crate::certificate::Certificate;
use crate::{Error, Stamp};

const SIGNED_DATA: ObjectIdentifier = oid("1.2.840.113549.1.7.2");
const TST_INFO: ObjectIdentifier = oid("1.2.840.113549.1.9.16.1.4");
const CONTENT_TYPE: ObjectIdentifier = oid("1.2.840.113549.1.9.3");
const MESSAGE_DIGEST: ObjectIdentifier = oid("1.2.840.113549.1.9.4");
const SIGNING_CERTIFICATE: ObjectIdentifier = oid("1.2.840.113549.1.9.16.2.12");
const SIGNING_CERTIFICATE_V2: ObjectIdentifier = oid("1.2.840.113549.1.9.16.2.47");
pub(crate) const SHA256: ObjectIdentifier = oid("2.16.840.1.101.3.4.2.1");
const SHA384: ObjectIdentifier = oid("2.16.840.1.101.3.4.2.2");
const SHA512: ObjectIdentifier = oid("2.16.840.1.101.3.4.2.3");

/// A token for the right statement, whose signature holds under the certificate that it names.
pub(crate) struct SignedToken<'a> {
    pub(crate) time: SystemTime,
    pub(crate) signer: Certificate<'a>,
    /// All that it holds, from which the chain is built.
    pub(crate) certificates: Vec<&'a [u8]>,
}

impl<'a> SignedToken<'a> {
    pub(crate) fn check(der: &'a [u8], statement: &str) -> Result<Self, Error> {
        let [signed_data] = content_of(Value::parse(der)?, SIGNED_DATA)?.first()?;
        let [_version, _digests, content, optional @ .., signers] = &signed_data.items()?[..]
        else {
            return Err(Error::Malformed);
        };
        let [info] = content_of(*content, TST_INFO)?.first()?;
        let time = time_of(info.content(), statement)?;

        let listed = optional.iter().find(|field| field.is_field(0));
        let mut listed = listed.ok_or(Error::NoCertificate)?.items()?;
        listed.retain(|it| it.is(Tag::Sequence));
        let certificates = Vec::from_iter(listed.iter().map(|it| it.whole));
        let [signer_info] = signers.items()?[..] else {
            return Err(Error::Malformed);
        };
        let signer = check_signature(signer_info, info.content(), &certificates)?;
        if !signer.is_for_time_stamping()? {
            return Err(Error::Usage);
        }
        if !signer.validity.contains(&time) {
            return Err(Error::Validity);
        }
        Ok(Self {
            time,
            signer,
            certificates,
        })
    }

    pub(crate) fn stamp(&self) -> Stamp {
        let name = self.signer.common_name();
        Stamp {
            time: self.time,
            authority: name.unwrap_or_else(|| "an authority with no name".into()),
        }
    }
}

/// The second half of a pair of a type and a content.
fn content_of(pair: Value<'_>, expected: ObjectIdentifier) -> Result<Value<'_>, Error> {
    let [kind, content] = pair.first()?;
    (kind.is_oid(expected).then_some(content)).ok_or(Error::Malformed)
}

/// The time in a `TSTInfo`, if that stamps `statement`.
fn time_of(info: &[u8], statement: &str) -> Result<SystemTime, Error> {
    let [version, _policy, imprint, _serial, time] = Value::parse(info)?.first()?;
    let [algorithm, hash] = imprint.first()?;
    if version.content() != [1] {
        return Err(Error::Malformed);
    }
    if hash.content() != digest(hash_named(algorithm)?, statement.as_bytes()).as_ref() {
        return Err(Error::OtherStatement);
    }
    time.time()
}

/// The signature covers a set of attributes, which give the hashes of `info` and of the signer's certificate.
fn check_signature<'a>(
    signer_info: Value<'_>,
    info: &[u8],
    certificates: &[&'a [u8]],
) -> Result<Certificate<'a>, Error> {
    let [_version, _id, hash, signed, _algorithm, signature] = signer_info.first()?;
    let attributes = signed.items()?;
    let required = |name| attribute(&attributes, name)?.ok_or(Error::Malformed);
    if !required(CONTENT_TYPE)?.is_oid(TST_INFO)
        || required(MESSAGE_DIGEST)?.content() != digest(hash_named(hash)?, info).as_ref()
    {
        return Err(Error::Signature);
    }
    let der = named_certificate(&attributes, certificates)?;
    let certificate = CertificateDer::from(der);
    let key = EndEntityCert::try_from(&certificate).map_err(|_| Error::Malformed)?;
    // The attributes are stored under the tag `[0]`, but signed as a set.
    let message = [&Tag::Set.to_der()?, &signed.whole[1..]].concat();
    // Authorities name one algorithm in several ways. None of these is weak, so any that holds will do.
    let holds = ALL_VERIFICATION_ALGS.iter().any(|algorithm| {
        key.verify_signature(*algorithm, &message, signature.content())
            .is_ok()
    });
    match holds {
        true => Certificate::parse(der),
        false => Err(Error::Signature),
    }
}

/// The first certificate that the signed attributes name (RFC 2634, 5.4 and RFC 5035).
fn named_certificate<'a>(
    attributes: &[Value<'_>],
    certificates: &[&'a [u8]],
) -> Result<&'a [u8], Error> {
    let (named, default) = match attribute(attributes, SIGNING_CERTIFICATE_V2)? {
        Some(named) => (named, &digest::SHA256),
        None => (
            attribute(attributes, SIGNING_CERTIFICATE)?.ok_or(Error::Malformed)?,
            &digest::SHA1_FOR_LEGACY_USE_ONLY,
        ),
    };
    let [list] = named.first()?;
    let [id] = list.first()?;
    let (algorithm, hash) = match id.items()?[..] {
        [algorithm, hash, ..] if algorithm.is(Tag::Sequence) => (hash_named(algorithm)?, hash),
        [hash, ..] => (default, hash),
        [] => return Err(Error::Malformed),
    };
    let is_named = |der: &&[u8]| digest(algorithm, der).as_ref() == hash.content();
    (certificates.iter().copied().find(is_named)).ok_or(Error::NoCertificate)
}

fn attribute<'a>(
    attributes: &[Value<'a>],
    name: ObjectIdentifier,
) -> Result<Option<Value<'a>>, Error> {
    match lookup(attributes, name)?.as_deref() {
        None => Ok(None),
        Some([values]) => values.first().map(|[value]| Some(value)),
        Some(_) => Err(Error::Malformed),
    }
}

fn hash_named(identifier: Value<'_>) -> Result<&'static Algorithm, Error> {
    let [name] = identifier.first()?;
    let known = [
        (SHA256, &digest::SHA256),
        (SHA384, &digest::SHA384),
        (SHA512, &digest::SHA512),
    ];
    let found = known.into_iter().find(|(oid, _)| name.is_oid(*oid));
    found.map(|(_, hash)| hash).ok_or(Error::Signature)
}
