//! Searches what a client sends to a model for secrets. Each piece goes on as soon as it has been
//! searched, and what was found in it is recorded.

use std::io;
use std::sync::Arc;

use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt as _, Full, StreamBody};
use hyper::Request;
use hyper::body::{Body as _, Bytes, Frame, Incoming};
use hyper::header::HeaderMap;

use super::decode::{Decoder, Frames};
use super::gate::Gate;
use super::search::Search;
use super::upstream::Failure;
use crate::gateway::endpoint::AUTH_HEADERS;
use crate::gateway::hosts::Target;
use crate::gateway::protocol::{Client, Report};

pub(super) type Body = UnsyncBoxBody<Bytes, io::Error>;

/// The search through one request, and the WebSocket that it may become.
pub(super) struct Inspector {
    gate: Arc<Gate>,
    client: Client,
    target: Target,
    /// `None` once the stream has proved unreadable.
    decoder: Option<Decoder>,
    search: Search,
    /// Whether the bytes are for the model to read, and not for its server.
    is_conversation: bool,
}

impl Inspector {
    pub(super) fn new(gate: Arc<Gate>, client: Client, target: Target) -> Self {
        Self {
            gate,
            client,
            target,
            decoder: Some(Decoder::WebSocket(Frames::default())),
            search: Search::default(),
            is_conversation: true,
        }
    }

    /// Searches the request's head now, and its body as that is forwarded.
    pub(super) async fn request(
        mut self,
        request: Request<Body>,
        is_conversation: bool,
    ) -> Result<Request<Body>, Failure> {
        let headers = request.headers();
        for value in AUTH_HEADERS.iter().flat_map(|name| headers.get_all(*name)) {
            self.gate.recorder.sought().note_login(value.as_bytes());
        }
        let start = format!("{} {}\n", request.method(), request.uri());
        let mut searched = headers.clone();
        // A signed request to AWS names the key that signed it, wherever the caller keeps that.
        if self.target.host.ends_with(".amazonaws.com") {
            searched.remove("authorization");
            searched.remove("x-amz-security-token");
        }
        self.is_conversation = false;
        self.search(&[start.as_bytes(), &lines(&searched)].concat())
            .await?;
        // The body is searched afresh, as more counts there.
        (self.search, self.is_conversation) = (Search::default(), is_conversation);
        self.decoder = Some(Decoder::of_body(headers));
        Ok(request.map(|body| self.body(body)))
    }

    fn body(self, body: Body) -> Body {
        if body.is_end_stream() {
            return body;
        }
        let frames =
            futures_util::stream::try_unfold((self, body), async |(mut this, mut body)| {
                let frame = body.frame().await.transpose()?;
                let Some(frame): Option<Frame<Bytes>> = frame else {
                    return Ok(None);
                };
                if let Some(data) = frame.data_ref() {
                    this.piece(data).await?;
                }
                if let Some(trailers) = frame.trailers_ref() {
                    this.search(&lines(trailers)).await?;
                }
                Ok(Some((frame, (this, body))))
            });
        StreamBody::new(frames).boxed_unsync()
    }

    /// Returns when the piece may be forwarded.
    pub(super) async fn piece(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        match self.decoder.as_mut().map(|decoder| decoder.decode(bytes)) {
            None => Ok(()),
            Some(Ok(decoded)) => {
                // The client may have read another secret since its last piece.
                self.gate.report(Report::CatchUp).await?;
                self.search(&decoded).await
            }
            Some(Err(_)) => {
                self.decoder = None;
                self.gate.report(Report::ModelTrafficUnread).await
            }
        }
    }

    async fn search(&mut self, text: &[u8]) -> Result<(), Failure> {
        let found = (self.search).feed(text, &self.gate.recorder.sought(), self.is_conversation);
        for index in found {
            let (client, target) = (self.client, self.target.clone());
            let report = Report::SecretSent {
                client,
                target,
                index,
            };
            self.gate.report(report).await?;
        }
        Ok(())
    }
}

pub(super) fn unsearched(body: Incoming) -> Body {
    body.map_err(io::Error::other).boxed_unsync()
}

pub(super) fn whole(bytes: Bytes) -> Body {
    Full::new(bytes)
        .map_err(|never| match never {})
        .boxed_unsync()
}

fn lines(headers: &HeaderMap) -> Vec<u8> {
    let parts = headers.iter();
    let parts =
        parts.flat_map(|(name, value)| [name.as_ref(), &b": "[..], value.as_bytes(), b"\n"]);
    Vec::from_iter(parts).concat()
}
