//! Cuts a body or a WebSocket into JSON documents, as its bytes come.

use std::io;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use hyper::header::{CONTENT_TYPE, HeaderMap};
use serde_json::Value;

use crate::gateway::server::decode::Frames;

/// The most bytes of one document.
const LARGEST_DOCUMENT: usize = 32 << 20;

enum Form {
    /// A body whose first byte is still to come. Some servers give a stream no content type.
    Unknown,
    /// One document.
    Whole,
    /// Server-sent events, with the data of the one that has begun.
    Events(Vec<u8>),
    /// Bedrock's binary frames.
    Amazon,
    WebSocket(Frames),
}

pub(super) struct Framing {
    form: Form,
    /// What has come of the next document, line or frame.
    pending: Vec<u8>,
}

impl Framing {
    pub(super) fn of_request() -> Self {
        Self::new(Form::Whole)
    }

    pub(super) fn of_response(headers: &HeaderMap) -> Self {
        let kind = headers.get(CONTENT_TYPE).map(|it| it.as_bytes());
        match kind.is_some_and(|it| it.starts_with(b"application/vnd.amazon.eventstream")) {
            true => Self::new(Form::Amazon),
            false => Self::new(Form::Unknown),
        }
    }

    pub(super) fn of_websocket(is_servers: bool) -> Self {
        Self::new(Form::WebSocket(Frames::new(is_servers)))
    }

    fn new(form: Form) -> Self {
        let pending = Vec::new();
        Self { form, pending }
    }

    /// How many bytes it holds.
    pub(super) fn held(&self) -> usize {
        match &self.form {
            Form::Events(data) => data.len() + self.pending.len(),
            _ => self.pending.len(),
        }
    }

    /// Adds to `documents` those that these bytes complete. After an error, the rest cannot be read.
    pub(super) fn feed(&mut self, bytes: &[u8], documents: &mut Vec<Value>) -> io::Result<()> {
        if let Form::Unknown = self.form {
            match bytes.trim_ascii_start().first() {
                None => return Ok(()),
                Some(b'{' | b'[') => self.form = Form::Whole,
                Some(_) => self.form = Form::Events(Vec::new()),
            }
        }
        let pending = &mut self.pending;
        match &mut self.form {
            Form::Unknown | Form::Whole => pending.extend_from_slice(bytes),
            Form::Events(data) => {
                for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
                    pending.extend_from_slice(piece);
                    if piece.ends_with(b"\n") {
                        documents.extend(event_line(&std::mem::take(pending), data)?);
                    }
                }
            }
            Form::Amazon => {
                pending.extend_from_slice(bytes);
                let mut rest = &pending[..];
                while let Some(payload) = amazon_frame(&mut rest)? {
                    documents.push(amazon_event(payload)?);
                }
                pending.drain(..pending.len() - rest.len());
            }
            Form::WebSocket(frames) => {
                for message in frames.messages(bytes, pending)? {
                    documents.push(serde_json::from_slice(&message)?);
                }
            }
        }
        match self.held() > LARGEST_DOCUMENT {
            true => Err(io::ErrorKind::FileTooLarge.into()),
            false => Ok(()),
        }
    }

    /// The document that the end of a body completes.
    pub(super) fn end(&mut self, documents: &mut Vec<Value>) -> io::Result<()> {
        match self.form {
            Form::Whole => {
                documents.push(serde_json::from_slice(&std::mem::take(&mut self.pending))?);
                Ok(())
            }
            _ if self.held() == 0 => Ok(()),
            Form::Events(_) => self.feed(b"\n\n", documents),
            _ => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }
}

/// Takes one line of an event, and gives the event's document at the empty line that ends it.
fn event_line(line: &[u8], data: &mut Vec<u8>) -> io::Result<Option<Value>> {
    if let Some(more) = line.strip_prefix(b"data:") {
        data.extend_from_slice(more);
    }
    if !line.trim_ascii().is_empty() {
        return Ok(None);
    }
    match std::mem::take(data).trim_ascii() {
        b"" | b"[DONE]" => Ok(None),
        text => Ok(Some(serde_json::from_slice(text)?)),
    }
}

/// Takes a frame off `bytes` if it is whole, and gives its payload. A frame is its own length, that of
/// its headers, a checksum, the headers, the payload and another checksum.
fn amazon_frame<'a>(bytes: &mut &'a [u8]) -> io::Result<Option<&'a [u8]>> {
    let Some(&[a, b, c, d, e, f, g, h]) = bytes.first_chunk::<8>() else {
        return Ok(None);
    };
    let [length, headers] = [[a, b, c, d], [e, f, g, h]].map(|it| u32::from_be_bytes(it) as usize);
    let Some(frame) = bytes.split_off(..length) else {
        return Ok(None);
    };
    let payload = frame.get(12 + headers..length.saturating_sub(4));
    Ok(Some(payload.ok_or(io::ErrorKind::InvalidData)?))
}

/// The model's own event is in `bytes`. A frame without that is an error of Bedrock's.
fn amazon_event(payload: &[u8]) -> io::Result<Value> {
    let wrapper: Value = serde_json::from_slice(payload)?;
    let Some(event) = wrapper["bytes"].as_str() else {
        return Ok(serde_json::json!({ "error": wrapper }));
    };
    let event = BASE64_STANDARD.decode(event).map_err(io::Error::other)?;
    Ok(serde_json::from_slice(&event)?)
}
