//! Speaks HTTP with the sandbox: as a proxy, or in the place of a model endpoint.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::service::service_fn;
use hyper::upgrade::{self, OnUpgrade};
use hyper::{Method, Request, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use tokio::io::AsyncWriteExt as _;
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;

use super::gate::Gate;
use super::inspect::{Body, Inspector, unsearched};
use super::upstream::{Duplex, Failure, Manner, Opened};
use crate::gateway::endpoint::{Route, web_target};
use crate::gateway::hosts::{Reach, Target};
use crate::gateway::protocol::{Client, Service};

/// The most bytes in the head of a request.
const HEAD_BYTES: usize = 64 << 10;
/// These speak of one connection, not of the request.
const HOP_HEADERS: [&str; 5] = [
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "upgrade",
];

type Response = hyper::Response<Either<Incoming, Full<Bytes>>>;

struct Connection {
    gate: Arc<Gate>,
    client: Client,
    /// Held for as long as the connection, or the tunnel that it became, lasts.
    _slot: OwnedSemaphorePermit,
}

pub(super) async fn serve(
    gate: Arc<Gate>,
    service: Arc<Service>,
    stream: TcpStream,
    client: Client,
    _slot: OwnedSemaphorePermit,
) {
    let connection = Arc::new(Connection {
        gate,
        client,
        _slot,
    });
    let answer = service_fn(|request: Request<Incoming>| {
        let (connection, service) = (connection.clone(), service.clone());
        async move {
            let response = match &*service {
                Service::Endpoint(route) => connection.call(route, request).await,
                _ if request.method() == Method::CONNECT => connection.tunnel(request).await,
                _ => connection.proxy(request).await,
            };
            Ok::<_, Infallible>(response.unwrap_or_else(|failure| explain(&failure)))
        }
    });
    // An error here is the client's, and has been answered or cannot be.
    let _ = hyper::server::conn::http1::Builder::new()
        .half_close(true)
        .preserve_header_case(true)
        .auto_date_header(false)
        .max_header_size(HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), answer)
        .with_upgrades()
        .await;
}

impl Connection {
    async fn tunnel(self: Arc<Self>, request: Request<Incoming>) -> Result<Response, Failure> {
        let (host, port) = (request.uri().host(), request.uri().port_u16());
        let (host, port) = host.zip(port).ok_or_else(no_target)?;
        let opened = self
            .gate
            .tunnel(self.client, &Target::new(host, port))
            .await?;
        tokio::spawn(self.splice(upgrade::on(request), opened.stream, None));
        Ok(Response::new(Either::Right(Full::default())))
    }

    async fn proxy(self: Arc<Self>, request: Request<Incoming>) -> Result<Response, Failure> {
        let (target, tls) = web_target(request.uri()).ok_or_else(no_target)?;
        let opening = self.gate.open_unread(self.client, &target, manner(tls));
        let opened = opening.await?;
        // Not the client's own `Host`, which could name another site at the same address.
        let authority = target.to_string();
        let usual = authority.strip_suffix(if tls { ":443" } else { ":80" });
        let request = request.map(unsearched);
        self.exchange(request, usual.unwrap_or(&authority), opened, None)
            .await
    }

    async fn call(
        self: Arc<Self>,
        route: &Route,
        mut request: Request<Incoming>,
    ) -> Result<Response, Failure> {
        // The answer to a TRACE would hold the real key.
        let plain =
            !["TRACE", "TRACK", "CONNECT"].contains(&&*request.method().as_str().to_uppercase());
        let reach = (plain && route.covers(request.uri().path())).then_some(Reach::Any);
        let opened = self
            .gate
            .open(self.client, &route.target, reach, manner(route.tls))
            .await;
        if reach.is_none() {
            let message = format!("only API calls below {}/ are forwarded", route.base);
            return Err(Failure::new(libc::EACCES, message));
        }
        let opened = opened?;
        let inspector = || Inspector::new(self.gate.clone(), self.client, route.target.clone());
        // Without its extensions, a WebSocket is not compressed.
        request
            .headers_mut()
            .remove(header::SEC_WEBSOCKET_EXTENSIONS);
        let mut request = inspector().request(request).await?;
        route.swap_keys(request.headers_mut());
        let for_websocket = Some(inspector());
        self.exchange(request, &route.authority, opened, for_websocket)
            .await
    }

    /// Passes one request on and its response back, both as they come. A redirect is the client's to follow.
    async fn exchange(
        self: Arc<Self>,
        mut request: Request<Body>,
        authority: &str,
        opened: Opened,
        for_websocket: Option<Inspector>,
    ) -> Result<Response, Failure> {
        let broken = |error| Failure::new(libc::EPROTO, format!("{authority} broke off: {error}"));
        let query = request.uri().query().map(|query| format!("?{query}"));
        let mut url = format!("{}{}", request.uri().path(), query.unwrap_or_default());
        let headers = request.headers_mut();
        let upgrading = is_websocket(headers);
        drop_hop_headers(headers, upgrading);
        let host = HeaderValue::try_from(authority).map_err(|_| no_target())?;
        headers.insert(header::HOST, host);
        if let Some(proxy) = &opened.proxy {
            url.insert_str(0, &format!("http://{authority}"));
            let login = proxy.basic_auth().cloned();
            headers.extend(login.map(|login| (header::PROXY_AUTHORIZATION, login)));
        }
        *request.uri_mut() = Uri::try_from(url).map_err(|_| no_target())?;
        let inner = upgrade::on(&mut request);

        let mut builder = hyper::client::conn::http1::Builder::new();
        let handshake = builder
            .preserve_header_case(true)
            .handshake(TokioIo::new(opened.stream));
        let (mut sender, connection) = handshake.await.map_err(broken)?;
        tokio::spawn(connection.with_upgrades());
        let mut response = sender.send_request(request).await.map_err(broken)?;
        let switched = upgrading && response.status() == StatusCode::SWITCHING_PROTOCOLS;
        drop_hop_headers(response.headers_mut(), switched);
        if switched {
            let outer = upgrade::on(&mut response).await.map_err(broken)?;
            tokio::spawn(self.splice(inner, TokioIo::new(outer), for_websocket));
        }
        Ok(response.map(Either::Left))
    }

    async fn splice(
        self: Arc<Self>,
        inner: OnUpgrade,
        mut outer: impl Duplex,
        inspector: Option<Inspector>,
    ) -> io::Result<()> {
        let mut inner = TokioIo::new(inner.await.map_err(io::Error::other)?);
        let Some(inspector) = inspector else {
            return tokio::io::copy_bidirectional(&mut inner, &mut outer)
                .await
                .map(drop);
        };
        let (from_client, mut to_client) = tokio::io::split(inner);
        let (mut from_server, to_server) = tokio::io::split(outer);
        let back = async {
            tokio::io::copy(&mut from_server, &mut to_client).await?;
            to_client.shutdown().await
        };
        tokio::try_join!(inspector.websocket(from_client, to_server), back).map(drop)
    }
}

fn manner(tls: bool) -> Manner {
    if tls { Manner::Https } else { Manner::Http }
}

/// The only upgrade that is passed on: after one to HTTP/2, requests would go by unseen.
fn is_websocket(headers: &HeaderMap) -> bool {
    let protocols = Vec::from_iter(headers.get_all(header::UPGRADE));
    matches!(protocols[..], [only] if only.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

fn drop_hop_headers(headers: &mut HeaderMap, upgrading: bool) {
    for name in HOP_HEADERS {
        if !(upgrading && matches!(name, "connection" | "upgrade")) {
            headers.remove(name);
        }
    }
}

fn no_target() -> Failure {
    let message = "this is a proxy; ask it for a whole URL, or to CONNECT to HOST:PORT";
    Failure::new(libc::EINVAL, message)
}

fn explain(failure: &Failure) -> Response {
    let body = Full::from(format!("deed: {}\n", failure.message));
    let mut response = Response::new(Either::Right(body));
    *response.status_mut() = match i32::from(failure.errno) {
        libc::EACCES => StatusCode::FORBIDDEN,
        libc::EINVAL => StatusCode::BAD_REQUEST,
        libc::ETIMEDOUT => StatusCode::GATEWAY_TIMEOUT,
        _ => StatusCode::BAD_GATEWAY,
    };
    let text = HeaderValue::from_static("text/plain; charset=utf-8");
    response.headers_mut().insert(header::CONTENT_TYPE, text);
    response
}
