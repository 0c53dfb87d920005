//! Lets a stage's listeners stand for outside hosts: their names lead to the loopback, and the
//! sandbox trusts a certificate for them that is made for this run alone.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::sync::Arc;

use tokio_rustls::rustls::ServerConfig;

use super::{HOSTNAME, Listener, Protocol};
use crate::StagedFile;
use crate::gateway::{certify, pem};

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
            let names = hosts.iter().chain(&["localhost", "127.0.0.1"]);
            let certified = certify("Local CA", names.map(ToString::to_string).collect());
            let (authority, server) = certified.map_err(std::io::Error::other)?;
            let tls = server.into_server().map_err(std::io::Error::other)?;
            stage(AUTHORITY, pem(&authority));
            // Debian's wget uses GnuTLS, which reads no variable.
            stage("/etc/wgetrc", format!("ca_certificate = {AUTHORITY}\n"));
            variables.extend(TRUST_VARIABLES.map(|name| (name.into(), AUTHORITY.into())));
            sites.tls = Some(Arc::new(tls));
        }
        Ok(sites)
    }
}
