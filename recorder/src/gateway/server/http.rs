//! Speaks HTTP with the sandbox: as a proxy, or in the place of a model's server.

use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::sync::Arc;

use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::service::service_fn;
use hyper::upgrade::{self, OnUpgrade};
use hyper::{Method, Request, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use tokio::sync::OwnedSemaphorePermit;

use super::destination::Destination;
use super::gate::Gate;
use super::inspect::{Body, unsearched, whole};
use super::upstream::{Duplex, Failure, Manner, Opened};
use crate::gateway::endpoint::{Route, web_target};
use crate::gateway::hosts::Target;
use crate::gateway::protocol::Client;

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

pub(super) type Response = hyper::Response<Body>;

/// What a client takes the gateway for.
pub(super) enum Side {
    Proxy,
    /// An endpoint, on a port of the gateway's own.
    Endpoint(Route),
    /// A model's server, with whether the client came by TLS.
    Model(Target, bool),
}

pub(super) struct Connection {
    pub(super) gate: Arc<Gate>,
    pub(super) client: Client,
    /// Held for as long as the connection, or the tunnel that it became, lasts.
    _slot: OwnedSemaphorePermit,
}

impl Connection {
    pub(super) fn new(gate: Arc<Gate>, client: Client, _slot: OwnedSemaphorePermit) -> Arc<Self> {
        Arc::new(Self {
            gate,
            client,
            _slot,
        })
    }

    /// The future is boxed because a tunnel to a model's server comes back here.
    pub(super) fn serve(
        self: Arc<Self>,
        stream: Box<dyn Duplex>,
        side: Side,
    ) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        let side = Arc::new(side);
        let answer = service_fn(move |request| {
            let (connection, side) = (self.clone(), side.clone());
            async move {
                let response = connection.answer(&side, request).await;
                Ok::<_, Infallible>(response.unwrap_or_else(|failure| explain(&failure)))
            }
        });
        let serving = hyper::server::conn::http1::Builder::new()
            .half_close(true)
            .preserve_header_case(true)
            .auto_date_header(false)
            .max_header_size(HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), answer)
            .with_upgrades();
        // An error here is the client's, and has been answered or cannot be.
        Box::pin(async { _ = serving.await })
    }

    async fn answer(
        self: Arc<Self>,
        side: &Side,
        request: Request<Incoming>,
    ) -> Result<Response, Failure> {
        match side {
            Side::Endpoint(route) => {
                let to = Destination {
                    target: &route.target,
                    tls: route.tls,
                    routes: vec![route],
                    reach: None,
                };
                self.call(to, request).await
            }
            Side::Model(target, tls) => self.model(target, *tls, request).await,
            Side::Proxy if request.method() == Method::CONNECT => self.tunnel(request).await,
            Side::Proxy => self.proxy(request).await,
        }
    }

    async fn model(
        self: Arc<Self>,
        target: &Target,
        tls: bool,
        request: Request<Incoming>,
    ) -> Result<Response, Failure> {
        let to = Destination {
            target,
            tls,
            routes: self.gate.routes_to(target),
            reach: self.gate.allowed.reach(target),
        };
        self.clone().call(to, request).await
    }

    async fn tunnel(self: Arc<Self>, request: Request<Incoming>) -> Result<Response, Failure> {
        let (host, port) = (request.uri().host(), request.uri().port_u16());
        let (host, port) = host.zip(port).ok_or_else(no_target)?;
        let (target, inner) = (Target::new(host, port), upgrade::on(request));
        if self.gate.opens(&target) {
            tokio::spawn(async move {
                let inner = TokioIo::new(inner.await.map_err(io::Error::other)?);
                self.open(Box::new(inner), target).await
            });
        } else {
            let opened = self.gate.tunnel(self.client, &target).await?;
            tokio::spawn(self.splice(inner, opened.stream));
        }
        Ok(Response::new(whole(Bytes::new())))
    }

    async fn proxy(self: Arc<Self>, mut request: Request<Incoming>) -> Result<Response, Failure> {
        let (target, tls) = web_target(request.uri()).ok_or_else(no_target)?;
        if self.gate.is_model(&target) {
            return self.model(&target, tls, request).await;
        }
        let opening = self.gate.open_unread(self.client, &target, manner(tls));
        let (opened, inner) = (opening.await?, upgrade::on(&mut request));
        // Not the client's own `Host`, which could name another site at the same address.
        let authority = target.authority(tls);
        let (response, outer) = send(request.map(unsearched), &authority, opened).await?;
        if let Some(outer) = outer {
            tokio::spawn(self.splice(inner, outer));
        }
        Ok(response.map(unsearched))
    }

    async fn splice(self: Arc<Self>, inner: OnUpgrade, mut outer: impl Duplex) -> io::Result<()> {
        let mut inner = TokioIo::new(inner.await.map_err(io::Error::other)?);
        let copied = tokio::io::copy_bidirectional(&mut inner, &mut outer).await;
        copied.map(drop)
    }
}

/// Passes one request on and gives its response, both as they come. A redirect is the client's to follow.
/// It also gives the server's side of the WebSocket, if the connection has become one.
pub(super) async fn send(
    mut request: Request<Body>,
    authority: &str,
    opened: Opened,
) -> Result<(hyper::Response<Incoming>, Option<Box<dyn Duplex>>), Failure> {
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

    let mut builder = hyper::client::conn::http1::Builder::new();
    let handshake = builder
        .preserve_header_case(true)
        .handshake(TokioIo::new(opened.stream));
    let (mut sender, connection) = handshake.await.map_err(broken)?;
    tokio::spawn(connection.with_upgrades());
    let mut response = sender.send_request(request).await.map_err(broken)?;
    let switched = upgrading && response.status() == StatusCode::SWITCHING_PROTOCOLS;
    drop_hop_headers(response.headers_mut(), switched);
    if !switched {
        return Ok((response, None));
    }
    let outer = upgrade::on(&mut response).await.map_err(broken)?;
    Ok((response, Some(Box::new(TokioIo::new(outer)))))
}

pub(super) fn manner(tls: bool) -> Manner {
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
    let mut response = Response::new(whole(format!("deed: {}\n", failure.message).into()));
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
