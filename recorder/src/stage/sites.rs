//! Lets a stage's listeners stand for outside hosts: their names lead to the loopback, and the
//! sandbox trusts a certificate for them that is made for this run alone.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::sync::Arc;

use base64::Engine as _;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, KeyUsagePurpose};
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::{ServerConfig, crypto};

use super::{HOSTNAME, Listener, Protocol};
use crate::StagedFile;

const AUTHORITY: &str = "/etc/ssl/local-ca.pem";
const TRUST_VARIABLES: [&str; 5] = [
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
];
const NO_PROXY_VARIABLES: [&str; 2] = ["NO_PROXY", "no_proxy"];

/// What the sandbox and the listeners need for that.
#[derive(Default)]
pub(crate) struct Sites {
    pub(crate) files: Vec<StagedFile>,
    pub(crate) tls: Option<Arc<ServerConfig>>,
}

impl Sites {
    /// Also changes the command's `variables`, so call it after the gateway has.
    pub(crate) fn new(
        listeners: &[Listener],
        variables: &mut BTreeMap<OsString, OsString>,
    ) -> std::io::Result<Self> {
        let mut sites = Self::default();
        let hosts = BTreeSet::from_iter(listeners.iter().filter_map(|it| it.host.as_deref()));
        let hosts = Vec::from_iter(hosts);
        let mut stage = |path, text: String| sites.files.push(StagedFile::file(path, text, 0o644));
        if !hosts.is_empty() {
            let names = hosts.join(" ");
            let table = format!("127.0.0.1 localhost {HOSTNAME} {names}\n::1 localhost\n");
            stage("/etc/hosts", table);
            for (name, list) in variables.iter_mut() {
                if NO_PROXY_VARIABLES.iter().any(|it| name == it) {
                    list.push(format!(",{}", hosts.join(",")));
                }
            }
        }
        if listeners.iter().any(|it| it.protocol == Protocol::Https) {
            let (authority, tls) = certify(&hosts).map_err(std::io::Error::other)?;
            stage(AUTHORITY, authority);
            // Debian's wget uses GnuTLS, which reads no variable.
            stage("/etc/wgetrc", format!("ca_certificate = {AUTHORITY}\n"));
            variables.extend(TRUST_VARIABLES.map(|name| (name.into(), AUTHORITY.into())));
            sites.tls = Some(Arc::new(tls));
        }
        Ok(sites)
    }
}

/// A new authority's certificate in PEM, and a server that it vouches for. Its key is dropped.
fn certify(
    hosts: &[&str],
) -> Result<(String, ServerConfig), Box<dyn std::error::Error + Send + Sync>> {
    let mut authority = CertificateParams::default();
    let subject = &mut authority.distinguished_name;
    subject.push(DnType::CommonName, "Local CA");
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let (authority_key, key) = (KeyPair::generate()?, KeyPair::generate()?);
    let text =
        base64::prelude::BASE64_STANDARD.encode(authority.self_signed(&authority_key)?.der());
    let lines = text.as_bytes().chunks(64).map(String::from_utf8_lossy);
    let text = Vec::from_iter(lines).join("\n");

    let names = Vec::from_iter(hosts.iter().chain(&["localhost", "127.0.0.1"]));
    let mut server = CertificateParams::new(Vec::from_iter(names.iter().map(ToString::to_string)))?;
    let subject = &mut server.distinguished_name;
    subject.push(DnType::CommonName, *names[0]);
    // Python from 3.13 refuses a certificate without it.
    server.use_authority_key_identifier_extension = true;
    let server = server.signed_by(&key, &Issuer::new(authority, authority_key))?;
    let key = PrivatePkcs8KeyDer::from(key.serialize_der());
    #[allow(deprecated, reason = "as for the gateway's own connections")]
    let tls = ServerConfig::builder_with_provider(crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![server.der().clone()], key.into())?;
    let pem = format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n");
    Ok((pem, tls))
}
