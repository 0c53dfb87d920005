//! Listens to one direction of an exchange with a model. Each piece goes on as soon as the messages
//! that it completes are recorded.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use deed_evidence::MessageKind;
use http_body_util::{BodyExt as _, StreamBody};
use hyper::body::{Body as _, Bytes, Frame, Incoming};
use hyper::header::HeaderMap;
use serde_json::Value;

use super::answer::Answer;
use super::api::Api;
use super::framing::Framing;
use super::request;
use crate::gateway::protocol::{Report, Said};
use crate::gateway::server::decode::Decoder;
use crate::gateway::server::gate::Gate;
use crate::gateway::server::inspect::Body;
use crate::gateway::server::upstream::Failure;

/// The most that all taps together hold of documents that are still coming.
const MOST_HELD: usize = 256 << 20;
/// The most calls that wait for a result.
const MOST_WAITING: usize = 10_000;

/// A request and its answer, or a WebSocket.
pub(in crate::gateway::server) struct Exchange {
    gate: Arc<Gate>,
    api: Api,
    /// The recorder's number for the request.
    request: u64,
    /// Whether the latest request offered no tools.
    is_aside: AtomicBool,
}

impl Exchange {
    pub(in crate::gateway::server) fn new(gate: Arc<Gate>, api: Api, request: u64) -> Arc<Self> {
        Arc::new(Self {
            gate,
            api,
            request,
            is_aside: false.into(),
        })
    }

    pub(in crate::gateway::server) fn request(self: &Arc<Self>, headers: &HeaderMap) -> Tap {
        self.tap(Decoder::of_body(headers), Framing::of_request(), None)
    }

    pub(in crate::gateway::server) fn response(self: &Arc<Self>, headers: &HeaderMap) -> Tap {
        let (decoder, framing) = (Decoder::of_body(headers), Framing::of_response(headers));
        self.tap(decoder, framing, Some(Answer::default()))
    }

    pub(in crate::gateway::server) fn websocket(self: &Arc<Self>, is_servers: bool) -> Tap {
        let answer = is_servers.then(Answer::default);
        self.tap(Decoder::Plain, Framing::of_websocket(is_servers), answer)
    }

    fn tap(self: &Arc<Self>, decoder: Decoder, framing: Framing, answer: Option<Answer>) -> Tap {
        Tap {
            exchange: self.clone(),
            readers: Some((decoder, framing)),
            answer,
            held: 0,
        }
    }

    /// What is new in a request; `None` if it is not understood.
    fn told(&self, document: &Value) -> Option<Vec<Said>> {
        let mut told = request::read(self.api, document)?;
        self.is_aside.store(!told.has_tools, Relaxed);
        // A client may put a result before a later turn of the model's the first time that it tells it.
        let waiting = &mut self.gate.ledger.lock().waiting;
        told.earlier.retain(|it| waiting.remove(&it.id));
        for said in &told.new {
            waiting.remove(&said.id);
        }
        told.earlier.append(&mut told.new);
        Some(told.earlier)
    }

    async fn report(&self, mut said: Said) -> Result<(), Failure> {
        said.shorten();
        said.aside = self.is_aside.load(Relaxed);
        if said.kind == MessageKind::Call && !said.id.is_empty() {
            let waiting = &mut self.gate.ledger.lock().waiting;
            waiting.extend((waiting.len() < MOST_WAITING).then(|| said.id.clone()));
        }
        let request = self.request;
        self.gate.report(Report::Said { request, said }).await
    }
}

pub(in crate::gateway::server) struct Tap {
    exchange: Arc<Exchange>,
    /// `None` once the stream is over, or has proved unreadable.
    readers: Option<(Decoder, Framing)>,
    /// `None` for what the client sends.
    answer: Option<Answer>,
    /// Its part of what the ledger counts.
    held: usize,
}

impl Tap {
    pub(in crate::gateway::server) fn body(self, body: Incoming) -> Body {
        let frames =
            futures_util::stream::try_unfold((self, body), async |(mut this, mut body)| {
                let frame = body.frame().await.transpose().map_err(io::Error::other)?;
                let data = frame.as_ref().and_then(Frame::<Bytes>::data_ref);
                // Nobody asks for more once a body has its stated length.
                let is_last = frame.is_none() || body.is_end_stream();
                this.piece(data.map_or(&[], |it| &it[..]), is_last).await?;
                Ok(frame.map(|frame| (frame, (this, body))))
            });
        StreamBody::new(frames).boxed_unsync()
    }

    /// Returns when all that these bytes complete is recorded.
    pub(in crate::gateway::server) async fn piece(
        &mut self,
        bytes: &[u8],
        is_last: bool,
    ) -> Result<(), Failure> {
        let (messages, is_read) = self.read(bytes, is_last);
        if is_last || !is_read {
            self.readers = None;
        }
        for said in messages {
            self.exchange.report(said).await?;
        }
        if is_read {
            return Ok(());
        }
        let Exchange { gate, request, .. } = &*self.exchange;
        let request = *request;
        gate.report(Report::ConversationUnread { request }).await
    }

    /// The messages that these bytes complete, and whether nothing was left unread.
    fn read(&mut self, bytes: &[u8], is_last: bool) -> (Vec<Said>, bool) {
        let (mut documents, mut messages) = (Vec::new(), Vec::new());
        let Some((decoder, framing)) = &mut self.readers else {
            return (messages, true);
        };
        let fed = decoder.decode(bytes);
        let fed = fed.and_then(|it| framing.feed(&it, &mut documents));
        let mut is_read = fed.is_ok() && (!is_last || framing.end(&mut documents).is_ok());
        let held = framing.held();
        is_read &= self.hold(held) <= MOST_HELD;
        let api = self.exchange.api;
        for document in &documents {
            match &mut self.answer {
                Some(answer) => messages.extend(answer.read(api, document)),
                None => match self.exchange.told(document) {
                    Some(told) => messages.extend(told),
                    // A WebSocket also carries messages that ask for nothing, such as one to cancel.
                    None => is_read &= !is_last && api == Api::Responses,
                },
            }
        }
        if let Some(answer) = self.answer.as_mut().filter(|_| is_last) {
            messages.extend(answer.rest());
            is_read &= answer.is_understood;
        }
        (messages, is_read)
    }

    /// Notes how much this tap holds now, and gives what all taps hold.
    fn hold(&mut self, bytes: usize) -> usize {
        let mut ledger = self.exchange.gate.ledger.lock();
        ledger.held = ledger.held - std::mem::replace(&mut self.held, bytes) + bytes;
        ledger.held
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        self.hold(0);
    }
}
