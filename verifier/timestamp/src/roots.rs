//! The certificates that an auditor trusts, and the chain from an authority to one of them.

use std::fs::File;
use std::io::{self, Read as _};
use std::path::Path;
use std::time::UNIX_EPOCH;

use deed_evidence::{Text, text_file};
use rustls_pki_types::pem::PemObject as _;
use rustls_pki_types::{CertificateDer, UnixTime};
use webpki::{ALL_VERIFICATION_ALGS, EndEntityCert, KeyUsage, anchor_from_trusted_cert};

use crate::Error;
use crate::certificate::{Certificate, TIME_STAMPING};
use crate::token::SignedToken;

const MAX_FILE_BYTES: u64 = 4 << 20;

/// Why a file of root certificates cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RootsError {
    /// The file could not be read.
    #[error("cannot read the timestamp root {0}")]
    Unreadable(Text, #[source] io::Error),
    /// It holds something else.
    #[error("{0}: {1}; give the authority's root certificate, in PEM")]
    Unusable(Text, &'static str),
}

/// The certificates in a PEM file, or the one in a DER file, each as DER.
pub fn load_roots(path: &Path) -> Result<Vec<Vec<u8>>, RootsError> {
    let unusable = |why| RootsError::Unusable(path.into(), why);
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| RootsError::Unreadable(path.into(), error))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(unusable("this is over 4 MiB"));
    }
    if Certificate::parse(&bytes).is_ok() {
        return Ok(vec![bytes]);
    }
    // Pasted text may be indented, and joined files may have a byte order mark on any line.
    let (text, _) = text_file::decode_lossy(&bytes);
    let text = text.replace('\u{feff}', "");
    let text = Vec::from_iter(text.lines().map(str::trim)).join("\n");
    let roots = CertificateDer::pem_slice_iter(text.as_bytes()).map(|der| {
        let der = der.ok().filter(|der| Certificate::parse(der).is_ok());
        der.map(|der| der.to_vec())
    });
    match roots.collect::<Option<Vec<_>>>() {
        None => Err(unusable("a certificate in this file is damaged")),
        Some(roots) if roots.is_empty() => Err(unusable("there is no certificate in this file")),
        Some(roots) => Ok(roots),
    }
}

pub(crate) fn check_chain(token: &SignedToken<'_>, roots: &[Vec<u8>]) -> Result<(), Error> {
    // The auditor may trust the authority's own certificate.
    if roots.iter().any(|root| root == token.signer.der) {
        return Ok(());
    }
    // `webpki` does not look at the dates of a root.
    let was_valid =
        |der: &&Vec<u8>| Certificate::parse(der).is_ok_and(|it| it.validity.contains(&token.time));
    let roots = roots.iter().filter(was_valid);
    let roots = Vec::from_iter(roots.map(|der| CertificateDer::from(&der[..])));
    let anchors = roots.iter().map(anchor_from_trusted_cert);
    let anchors = Vec::from_iter(anchors.filter_map(Result::ok));
    let others = token.certificates.iter().copied();
    let others = Vec::from_iter(others.map(CertificateDer::from));
    let time = token.time.duration_since(UNIX_EPOCH).unwrap_or_default();

    let signer = CertificateDer::from(token.signer.der);
    let signer = EndEntityCert::try_from(&signer).map_err(|_| Error::Malformed)?;
    let path = signer.verify_for_usage(
        ALL_VERIFICATION_ALGS,
        &anchors,
        &others,
        UnixTime::since_unix_epoch(time),
        // An intermediate need not list purposes. The signer's own were checked with the signature.
        KeyUsage::required_if_present(TIME_STAMPING.as_bytes()),
        None,
        None,
    );
    path.map(drop).map_err(|error| match error {
        webpki::Error::CertExpired { .. } | webpki::Error::CertNotValidYet { .. } => {
            Error::Validity
        }
        other => Error::Untrusted(other.to_string()),
    })
}
