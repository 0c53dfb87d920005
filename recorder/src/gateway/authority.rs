//! The certificate authority of one run, and the files that make the sandbox's programs trust it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read as _;
use std::path::{Path, PathBuf};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject as _;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use tokio_rustls::rustls::{self, ServerConfig};

use super::protocol::Identity;
use crate::{Caller, StagedFile};

/// Not in /dev/shm, which a CLI's own sandbox replaces.
const FOLDER: &str = "/etc/deed-certificates";
const LARGEST_BUNDLE: u64 = 16 << 20;
/// Where the distributions keep their roots.
const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// What the file that a variable names is to a program.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    /// It adds to the program's own roots.
    Adds,
    /// It replaces them.
    Replaces,
    /// It replaces them, and outranks a variable that deed sets. So it matters only if the caller has set it.
    Outranks,
}

const VARIABLES: [(&str, Use); 7] = [
    ("NODE_EXTRA_CA_CERTS", Use::Adds),
    ("CODEX_CA_CERTIFICATE", Use::Adds),
    ("SSL_CERT_FILE", Use::Replaces),
    ("REQUESTS_CA_BUNDLE", Use::Replaces),
    ("CURL_CA_BUNDLE", Use::Outranks),
    ("AWS_CA_BUNDLE", Use::Outranks),
    ("DENO_CERT", Use::Outranks),
];

/// An authority that has signed its one certificate. Its key is gone by then, so it can vouch for no other host.
pub(super) struct Authority {
    certificate: CertificateDer<'static>,
    caller: Caller,
}

impl Authority {
    /// Makes one, with the certificate and key that the gateway shows for `hosts`.
    pub(super) fn new(
        hosts: Vec<String>,
        caller: &Caller,
    ) -> Result<(Self, Identity), rcgen::Error> {
        let (certificate, identity) = certify("deed: the authority of one run", hosts)?;
        let caller = caller.clone();
        Ok((
            Self {
                certificate,
                caller,
            },
            identity,
        ))
    }

    /// Points each variable at a file with the roots that it meant before, and this authority.
    /// `container` is the pid of the image's first process, if the run has an image.
    pub(super) fn install(
        &self,
        variables: &mut Vec<(OsString, OsString)>,
        container: Option<u32>,
    ) -> Vec<StagedFile> {
        let image = container.and_then(|pid| File::open(format!("/proc/{pid}/root")).ok());
        let find = |path: &Path| {
            let inside = image.as_ref().and_then(|root| in_image(root, path));
            inside.unwrap_or_else(|| on_host(&self.caller, path))
        };
        let mut bundles = SYSTEM_BUNDLES.iter().map(|it| find(it.as_ref()));
        let system = bundles.find(|it| !it.is_empty()).unwrap_or_default();
        let before = BTreeMap::from_iter(variables.iter().cloned());
        let named = |name: &str| before.get(OsStr::new(name)).filter(|it| !it.is_empty());
        let mut files = Vec::<(PathBuf, Vec<_>)>::new();
        for (name, usage) in VARIABLES {
            // Each of these two falls back on another variable.
            let path = named(name).or_else(|| match name {
                "CODEX_CA_CERTIFICATE" => named("SSL_CERT_FILE"),
                "REQUESTS_CA_BUNDLE" => named("CURL_CA_BUNDLE"),
                _ => None,
            });
            let mut roots = match (path, usage) {
                (Some(path), _) => find(path.as_ref()),
                (None, Use::Replaces) => system.clone(),
                (None, _) => Vec::new(),
            };
            if roots.is_empty() && usage != Use::Adds {
                continue;
            }
            roots.push(self.certificate.clone());
            let same = files.iter().position(|(_, it)| *it == roots);
            let index = same.unwrap_or_else(|| {
                files.push((
                    format!("{FOLDER}/{}.crt", name.to_lowercase()).into(),
                    roots,
                ));
                files.len() - 1
            });
            variables.retain(|(it, _)| it != name);
            variables.push((name.into(), files[index].0.clone().into()));
        }
        let stage = |(path, roots): (_, Vec<_>)| {
            StagedFile::file(path, String::from_iter(roots.iter().map(pem)), 0o644)
        };
        files.into_iter().map(stage).collect()
    }
}

/// The certificate of a new authority of this name, and a server that it vouches for. Its key is dropped.
pub(crate) fn certify(
    name: &str,
    hosts: Vec<String>,
) -> Result<(CertificateDer<'static>, Identity), rcgen::Error> {
    let (mut own, own_key) = (CertificateParams::default(), KeyPair::generate()?);
    own.distinguished_name.push(DnType::CommonName, name);
    own.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    own.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let first = hosts.first().cloned().unwrap_or_default();
    let (mut server, key) = (CertificateParams::new(hosts)?, KeyPair::generate()?);
    server.distinguished_name.push(DnType::CommonName, first);
    server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    // Python from 3.13 refuses a certificate without it.
    server.use_authority_key_identifier_extension = true;
    let signed = server.signed_by(&key, &Issuer::from_params(&own, &own_key))?;
    let identity = Identity {
        certificate: signed.der().to_vec(),
        key: key.serialize_der(),
    };
    Ok((own.self_signed(&own_key)?.der().clone(), identity))
}

impl Identity {
    /// The settings of a server that shows this certificate.
    pub(crate) fn into_server(self) -> Result<ServerConfig, rustls::Error> {
        #[allow(deprecated, reason = "as for the gateway's own connections")]
        let config = ServerConfig::builder_with_provider(ring::default_provider().into());
        let config = config
            .with_safe_default_protocol_versions()?
            .with_no_client_auth();
        let key = PrivatePkcs8KeyDer::from(self.key);
        config.with_single_cert(vec![self.certificate.into()], key.into())
    }
}

/// The roots that the caller has given the CLIs. The gateway checks the model's server in their place,
/// so it trusts these too.
pub(super) fn added_roots<'a>(
    caller: &Caller,
    variable: impl Fn(&str) -> Option<&'a OsStr>,
) -> Vec<Vec<u8>> {
    let names = VARIABLES
        .iter()
        .filter(|(name, _)| *name != "SSL_CERT_FILE");
    let paths = names.filter_map(|(name, _)| variable(name));
    let roots = paths.flat_map(|path| on_host(caller, path.as_ref()));
    roots.map(|it| it.to_vec()).collect()
}

fn on_host(caller: &Caller, path: &Path) -> Vec<CertificateDer<'static>> {
    let opened = caller.act(|| rustix::fs::open(path, READING, Mode::empty()).ok());
    let opened = opened.ok().flatten();
    opened.map_or_else(Vec::new, |it| certificates(it.into()))
}

fn in_image(root: &File, path: &Path) -> Option<Vec<CertificateDer<'static>>> {
    let inside = ResolveFlags::IN_ROOT | ResolveFlags::NO_XDEV;
    let opened = openat2(root, path, READING, Mode::empty(), inside).ok()?;
    Some(certificates(opened.into()))
}

const READING: OFlags = OFlags::NONBLOCK
    .union(OFlags::NOCTTY)
    .union(OFlags::CLOEXEC);

/// Only the certificates: the same file may hold a private key.
fn certificates(file: File) -> Vec<CertificateDer<'static>> {
    let mut bytes = Vec::new();
    if file.metadata().is_ok_and(|it| it.is_file()) {
        let _ = file.take(LARGEST_BUNDLE).read_to_end(&mut bytes);
    }
    let text = deed_evidence::text_file::decode_lossy(&bytes).0;
    CertificateDer::pem_slice_iter(text.as_bytes())
        .flatten()
        .collect()
}

pub(crate) fn pem(certificate: &CertificateDer) -> String {
    let lines = certificate.chunks(48).map(|it| BASE64_STANDARD.encode(it));
    let lines = Vec::from_iter(lines).join("\n");
    format!("-----BEGIN CERTIFICATE-----\n{lines}\n-----END CERTIFICATE-----\n")
}
