//! Connects to a host: directly or through the caller's own proxy, and by TLS where that is asked for.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http_body_util::Empty;
use hyper::body::Bytes;
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::{Request, StatusCode};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use crate::gateway::endpoint::web_target;
use crate::gateway::hosts::{Reach, Target};
use crate::gateway::protocol::Proxies;

const CONNECT_TIME: Duration = Duration::from_secs(30);
/// How long an address is tried alone before the next one joins in.
const HEAD_START: Duration = Duration::from_millis(250);

pub(super) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// What a connection is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manner {
    Tunnel,
    Http,
    Https,
}

pub(super) struct Opened {
    pub(super) stream: Box<dyn Duplex>,
    /// The proxy at the other end, if it is that and not the host which reads the request.
    pub(super) proxy: Option<Intercept>,
    /// The id under which the recorder knows of it.
    pub(super) request: u64,
}

/// Why a request goes nowhere: a number for the evidence, and words for the client.
#[derive(Debug)]
pub(super) struct Failure {
    pub(super) errno: u16,
    pub(super) message: String,
}

impl Failure {
    pub(super) fn new(errno: i32, message: impl ToString) -> Self {
        Self {
            errno: errno as u16,
            message: message.to_string(),
        }
    }

    pub(super) fn refused(target: &Target) -> Self {
        let message = format!("{target} is not allowed; `--allow-host {target}` allows it");
        Self::new(libc::EACCES, message)
    }

    pub(super) fn cancelled() -> Self {
        Self::new(libc::ECANCELED, "the run is over")
    }

    pub(super) fn is_refusal(&self) -> bool {
        i32::from(self.errno) == libc::EACCES
    }

    fn unreachable(target: &Target, error: &io::Error) -> Self {
        let errno = error.raw_os_error().unwrap_or(libc::EPROTO);
        Self::new(errno, format!("cannot reach {target}: {error}"))
    }
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        Self::other(failure.message)
    }
}

pub(super) struct Upstream {
    proxies: Matcher,
    /// Trusted besides the system's roots.
    added_roots: Vec<Vec<u8>>,
    tls: OnceLock<TlsConnector>,
}

impl Upstream {
    pub(super) fn new(proxies: &Proxies) -> Self {
        let matcher = Matcher::builder().http(&proxies.http).https(&proxies.https);
        Self {
            proxies: matcher.no(&proxies.except).build(),
            added_roots: Vec::new(),
            tls: OnceLock::new(),
        }
    }

    pub(super) fn with_roots(self, added_roots: Vec<Vec<u8>>) -> Self {
        Self {
            added_roots,
            ..self
        }
    }

    pub(super) fn load_roots(&self) -> &TlsConnector {
        self.tls.get_or_init(|| {
            let mut roots = rustls_native_certs::load_native_certs().certs;
            roots.extend(self.added_roots.iter().cloned().map(Into::into));
            connector(roots)
        })
    }

    pub(super) fn trust_only(&self, roots: Vec<CertificateDer<'_>>) {
        self.tls.get_or_init(|| connector(roots));
    }

    pub(super) async fn open(
        &self,
        target: &Target,
        reach: Reach,
        manner: Manner,
    ) -> Result<Opened, Failure> {
        let opening = tokio::time::timeout(CONNECT_TIME, self.connect(target, reach, manner));
        let late = io::Error::from_raw_os_error(libc::ETIMEDOUT);
        (opening.await).unwrap_or_else(|_| Err(Failure::unreachable(target, &late)))
    }

    async fn connect(
        &self,
        target: &Target,
        reach: Reach,
        manner: Manner,
    ) -> Result<Opened, Failure> {
        let scheme = if manner == Manner::Http {
            "http"
        } else {
            "https"
        };
        let url = format!("{scheme}://{target}").parse().ok();
        let url = url.filter(|_| target.loopback().is_none());
        let mut stream = match url.and_then(|url| self.proxies.intercept(&url)) {
            None => dial(target, reach).await?,
            Some(proxy) => {
                let stream = self.dial_proxy(&proxy).await?;
                if manner == Manner::Http {
                    let proxy = Some(proxy);
                    return Ok(Opened {
                        stream,
                        proxy,
                        request: 0,
                    });
                }
                let tunnel = tunnel(stream, target, proxy.basic_auth()).await;
                tunnel.map_err(|error| Failure::unreachable(target, &error))?
            }
        };
        if manner == Manner::Https {
            stream = self.secure(stream, target).await?;
        }
        let proxy = None;
        Ok(Opened {
            stream,
            proxy,
            request: 0,
        })
    }

    async fn dial_proxy(&self, proxy: &Intercept) -> Result<Box<dyn Duplex>, Failure> {
        let message = "this machine's proxy is neither http:// nor https://";
        let unusable = || Failure::new(libc::EPROTONOSUPPORT, message);
        let (target, tls) = web_target(proxy.uri()).ok_or_else(unusable)?;
        let stream = dial(&target, Reach::Any).await?;
        match tls {
            true => self.secure(stream, &target).await,
            false => Ok(stream),
        }
    }

    async fn secure(
        &self,
        stream: Box<dyn Duplex>,
        target: &Target,
    ) -> Result<Box<dyn Duplex>, Failure> {
        let failed = |error| Failure::unreachable(target, &error);
        let name = ServerName::try_from(target.host.clone());
        let name = name.map_err(io::Error::other).map_err(failed)?;
        let stream = self.load_roots().connect(name, stream).await;
        Ok(Box::new(stream.map_err(failed)?))
    }
}

fn connector(certificates: Vec<CertificateDer<'_>>) -> TlsConnector {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds much faster"
    )]
    let config = ClientConfig::builder_with_provider(ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions();
    let config = config
        .expect("ring has them all")
        .with_root_certificates(roots);
    Arc::new(config.with_no_client_auth()).into()
}

/// The addresses that are checked are the ones that are used, so a second answer cannot change them.
async fn dial(target: &Target, reach: Reach) -> Result<Box<dyn Duplex>, Failure> {
    let unknown =
        |error| Failure::new(libc::EHOSTUNREACH, format!("cannot find {target}: {error}"));
    let found = crate::name_service::addresses(&target.host, target.port).await;
    let mut addresses = found
        .map_err(unknown)?
        .into_iter()
        .filter(|it| reach.admits(it.ip()));
    let mut failure = Failure::new(
        libc::EACCES,
        format!("{target} has a private address; `--allow-host {target}` allows that"),
    );
    let mut attempts = JoinSet::new();
    loop {
        if let Some(address) = addresses.next() {
            attempts.spawn(TcpStream::connect(address));
        }
        match tokio::time::timeout(HEAD_START, attempts.join_next()).await {
            Ok(None) => return Err(failure),
            Ok(Some(Ok(Ok(stream)))) => {
                let _ = stream.set_nodelay(true);
                return Ok(Box::new(stream));
            }
            Ok(Some(Ok(Err(error)))) => failure = Failure::unreachable(target, &error),
            _ => {}
        }
    }
}

async fn tunnel(
    proxy: Box<dyn Duplex>,
    target: &Target,
    login: Option<&HeaderValue>,
) -> io::Result<Box<dyn Duplex>> {
    let mut request = Request::connect(target.to_string()).header(HOST, target.to_string());
    if let Some(login) = login {
        request = request.header(PROXY_AUTHORIZATION, login);
    }
    let request = request.body(Empty::<Bytes>::new());
    let handshake = hyper::client::conn::http1::handshake(TokioIo::new(proxy)).await;
    let (mut sender, connection) = handshake.map_err(io::Error::other)?;
    tokio::spawn(connection.with_upgrades());
    let response = sender
        .send_request(request.map_err(io::Error::other)?)
        .await;
    let response = response.map_err(io::Error::other)?;
    if response.status() != StatusCode::OK {
        let status = response.status();
        return Err(io::Error::other(format!(
            "this machine's proxy says {status}"
        )));
    }
    let upgraded = hyper::upgrade::on(response).await;
    Ok(Box::new(TokioIo::new(upgraded.map_err(io::Error::other)?)))
}
