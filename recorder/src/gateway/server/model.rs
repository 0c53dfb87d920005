//! Forwards one request to a model's server: searches it, listens to it, and swaps its stand-ins.

use std::io;
use std::sync::Arc;

use hyper::body::{Body as _, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::upgrade::{self, OnUpgrade};
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt as _, AsyncWrite, AsyncWriteExt as _};

use super::conversation::{Api, Exchange, Tap};
use super::destination::{Destination, echoes};
use super::gate::Gate;
use super::http::{Connection, Response, manner, send};
use super::inspect::{Inspector, unsearched};
use super::refresh;
use super::upstream::{Duplex, Failure};

impl Connection {
    pub(super) async fn call(
        self: Arc<Self>,
        mut to: Destination<'_>,
        mut request: Request<Incoming>,
    ) -> Result<Response, Failure> {
        let (gate, base) = (&self.gate, to.routes.first().copied().map(|it| &it.base));
        to.narrow(&request);
        let opened = gate.open(self.client, to.target, to.reach, manner(to.tls));
        let opened = match (opened.await, base) {
            (Err(_), Some(base)) if to.reach.is_none() => {
                let message = format!("only API calls below {base}/ are forwarded");
                return Err(Failure::new(libc::EACCES, message));
            }
            (opened, _) => opened?,
        };

        let api = Api::of_path(request.uri().path());
        let exchange = api.filter(|_| gate.seals);
        let exchange = exchange.map(|api| Exchange::new(gate.clone(), api, opened.request));
        let is_post = request.method() == Method::POST;
        let has_login = !echoes(&request) && (!to.routes.is_empty() || takes_login(gate, &to));
        let inner = upgrade::on(&mut request);
        keep_readable(request.headers_mut());
        let tap = exchange.as_ref().filter(|_| is_post);
        let tap = tap.map(|it| it.request(request.headers()));
        let request = request.map(|body| match tap {
            Some(tap) if !body.is_end_stream() => tap.body(body),
            _ => unsearched(body),
        });
        let inspector = || Inspector::new(gate.clone(), self.client, to.target.clone());
        let mut request = inspector().request(request, api.is_some()).await?;
        for route in &to.routes {
            route.swap_keys(request.headers_mut());
        }
        let authority = match to.routes.first() {
            Some(route) => route.authority.clone(),
            None => to.target.authority(to.tls),
        };
        if let Some(login) = gate.recorder.login().as_ref().filter(|_| has_login) {
            login.swap(request.headers_mut());
        }
        if is_post && refresh::is_asked(gate, &to, request.uri().path()) {
            return refresh::forward(gate.clone(), request, authority, opened).await;
        }

        let (response, outer) = send(request, &authority, opened).await?;
        if let Some(outer) = outer {
            let inspector = inspector();
            tokio::spawn(self.clone().websocket(inner, outer, inspector, exchange));
            return Ok(response.map(unsearched));
        }
        let tap = exchange.filter(|_| is_post && response.status().is_success());
        let tap = tap.map(|it| it.response(response.headers()));
        Ok(response.map(|body| match tap {
            Some(tap) if !body.is_end_stream() => tap.body(body),
            _ => unsearched(body),
        }))
    }

    async fn websocket(
        self: Arc<Self>,
        inner: OnUpgrade,
        outer: Box<dyn Duplex>,
        inspector: Inspector,
        exchange: Option<Arc<Exchange>>,
    ) -> io::Result<()> {
        let inner = TokioIo::new(inner.await.map_err(io::Error::other)?);
        let (from_client, to_client) = tokio::io::split(inner);
        let (from_server, to_server) = tokio::io::split(outer);
        let tap = |is_servers| exchange.as_ref().map(|it| it.websocket(is_servers));
        let there = relay(from_client, to_server, Some(inspector), tap(false));
        let back = relay(from_server, to_client, None, tap(true));
        tokio::try_join!(there, back).map(drop)
    }
}

/// Copies one direction of a WebSocket.
async fn relay(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mut inspector: Option<Inspector>,
    mut tap: Option<Tap>,
) -> io::Result<()> {
    let mut buffer = vec![0; 256 << 10];
    while let length @ 1.. = from.read(&mut buffer).await? {
        if let Some(inspector) = &mut inspector {
            inspector.piece(&buffer[..length]).await?;
        }
        if let Some(tap) = &mut tap {
            tap.piece(&buffer[..length], false).await?;
        }
        to.write_all(&buffer[..length]).await?;
        to.flush().await?;
    }
    to.shutdown().await
}

/// Whether the server is one of those that the stored login is for.
fn takes_login(gate: &Gate, to: &Destination) -> bool {
    let login = gate.recorder.login();
    to.tls
        && login
            .as_ref()
            .is_some_and(|it| it.hosts.contains(to.target))
}

/// Takes back the client's offers of compression that the gateway cannot undo.
fn keep_readable(headers: &mut HeaderMap) {
    headers.remove(header::SEC_WEBSOCKET_EXTENSIONS);
    let Some(value) = headers.get_mut(header::ACCEPT_ENCODING) else {
        return;
    };
    let is_readable = |offer: &&str| {
        let coding = offer.split(';').next().unwrap_or_default().trim();
        ["gzip", "deflate", "zstd", "identity"].contains(&coding)
    };
    let offers = value.to_str().unwrap_or_default().split(',');
    let kept = Vec::from_iter(offers.filter(is_readable)).join(",");
    let kept = HeaderValue::try_from(kept.trim()).ok();
    let kept = kept.filter(|it| !it.is_empty());
    *value = kept.unwrap_or(HeaderValue::from_static("identity"));
}
