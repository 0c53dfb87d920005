//! Reads an MCP server's replies from its `output` events: it prints one line of JSON for each.

use deed_evidence::Event;
use foldhash::HashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

#[derive(Deserialize)]
struct Message {
    #[serde(rename = "jsonrpc")]
    _version: String,
    id: Option<Value>,
    method: Option<IgnoredAny>,
    result: Option<Answer>,
}

#[derive(Deserialize)]
struct Answer {
    /// Only the answer to a call of a tool has it.
    content: Option<Vec<IgnoredAny>>,
}

#[derive(Debug)]
pub(super) struct Reply {
    /// The event that ends it.
    pub(super) event: Event,
    /// Whether it answers a call of a tool.
    pub(super) is_of_tool: bool,
    /// The id of its request, if that is a number. A CLI counts its requests.
    pub(super) number: Option<u64>,
}

#[derive(Debug, Default)]
struct Stream {
    line: Vec<u8>,
    has_replied: bool,
    is_cut: bool,
}

/// A launcher such as `npx` leaves the printing to a child, so each process has a stream.
#[derive(Debug, Default)]
pub(super) struct Replies {
    pub(super) all: Vec<Reply>,
    streams: HashMap<u64, Stream>,
    /// Each whole line, with the process that first printed it. Another process only passes it on.
    printers: HashMap<blake3::Hash, u64>,
}

impl Replies {
    pub(super) fn follow(&mut self, event: &Event) {
        let stream = self.streams.entry(event.process).or_default();
        let Some(data) = &event.data else {
            stream.is_cut = true;
            return;
        };
        if event.name.as_deref() != Some(b"stdout") {
            return;
        }
        for piece in data.split_inclusive(|&byte| byte == b'\n') {
            stream.line.extend_from_slice(piece);
            if !piece.ends_with(b"\n") {
                continue;
            }
            let line = std::mem::take(&mut stream.line);
            let Ok(message) = serde_json::from_slice::<Message>(&line) else {
                // A mask can take a quote with it.
                stream.is_cut |= stream.has_replied && line.starts_with(b"{");
                continue;
            };
            let first = *self
                .printers
                .entry(blake3::hash(&line))
                .or_insert(event.process);
            let is_passed_on = first > event.process;
            if message.id.is_some() && message.method.is_none() && !is_passed_on {
                stream.has_replied = true;
                self.all.push(Reply {
                    event: event.clone(),
                    number: message.id.as_ref().and_then(Value::as_u64),
                    is_of_tool: message.result.is_some_and(|it| it.content.is_some()),
                });
            }
        }
    }

    /// Whether every reply is in `all`. A server that shows none prints in a way that is not recorded.
    pub(super) fn are_whole(&self) -> bool {
        !self.all.is_empty() && !self.streams.values().any(|it| it.has_replied && it.is_cut)
    }
}
