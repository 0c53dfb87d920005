//! A request of deed's own, sent as the gateway would send it: through the caller's proxy, under the caller's roots.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::time::Duration;

use http_body_util::{BodyExt as _, Full, Limited};
use hyper::body::Bytes;
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper::{Request, Uri};
use hyper_util::rt::TokioIo;

use super::upstream::{Manner, Upstream};
use crate::Caller;
use crate::gateway::endpoint::web_target;
use crate::gateway::hosts::Reach;
use crate::gateway::protocol::Proxies;

const LONGEST_BODY: usize = 16 << 20;

/// What a server answered.
#[derive(Debug)]
#[non_exhaustive]
pub struct Answer {
    /// The HTTP status.
    pub status: u16,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// All of the body.
    pub body: Vec<u8>,
}

/// Posts `body` and waits for the whole answer. Redirects are not followed.
pub fn post(
    caller: &Caller,
    url: &str,
    headers: &[(&str, String)],
    body: String,
    timeout: Duration,
) -> io::Result<Answer> {
    post_bytes(caller, url, headers, body.into(), timeout)
}

/// Like [`post`], for a body that is not text.
pub fn post_bytes(
    caller: &Caller,
    url: &str,
    headers: &[(&str, String)],
    body: Vec<u8>,
    timeout: Duration,
) -> io::Result<Answer> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().build()?;
    let exchange = exchange(caller, url, headers, body);
    let answer = runtime.block_on(async { tokio::time::timeout(timeout, exchange).await });
    // A look-up of the name may still be waiting.
    runtime.shutdown_background();
    answer.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()))
}

async fn exchange(
    caller: &Caller,
    url: &str,
    headers: &[(&str, String)],
    body: Vec<u8>,
) -> io::Result<Answer> {
    let whole: Uri = url.parse().map_err(io::Error::other)?;
    let (target, tls) = web_target(&whole).ok_or(io::ErrorKind::InvalidInput)?;
    let upstream = Upstream::new(&Proxies::of(caller));
    let path = |name| caller.environment.get(OsStr::new(name)).map(Path::new);
    let [file, folder] = ["SSL_CERT_FILE", "SSL_CERT_DIR"].map(path);
    if file.or(folder).is_some() {
        upstream.trust_only(rustls_native_certs::load_certs_from_paths(file, folder).certs);
    }
    let manner = if tls { Manner::Https } else { Manner::Http };
    let opened = upstream.open(&target, Reach::Any, manner).await?;

    let mut request = match &opened.proxy {
        Some(_) => Request::post(url),
        None => Request::post(whole.query().map_or(whole.path().into(), |query| {
            format!("{}?{query}", whole.path())
        })),
    };
    if let Some(login) = opened.proxy.as_ref().and_then(|it| it.basic_auth()) {
        request = request.header(PROXY_AUTHORIZATION, login);
    }
    request = request.header(HOST, whole.authority().map_or("", |it| it.as_str()));
    for (name, value) in headers {
        request = request.header(*name, value);
    }
    let request = request.body(Full::<Bytes>::from(body));

    let handshake = hyper::client::conn::http1::handshake(TokioIo::new(opened.stream)).await;
    let (mut sender, connection) = handshake.map_err(io::Error::other)?;
    tokio::spawn(connection);
    let sent = sender.send_request(request.map_err(io::Error::other)?);
    let (head, body) = sent.await.map_err(io::Error::other)?.into_parts();
    let body = Limited::new(body, LONGEST_BODY).collect().await;
    let headers = head.headers.iter();
    let headers =
        headers.filter_map(|(name, it)| Some((name.to_string(), it.to_str().ok()?.into())));
    Ok(Answer {
        status: head.status.as_u16(),
        headers: headers.collect(),
        body: body.map_err(io::Error::other)?.to_bytes().into(),
    })
}
