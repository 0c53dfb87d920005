//! The recorder's side of the conversation: whose each message is, and whether it is new.

use std::collections::{HashMap, HashSet};

use deed_evidence::{Event, Gap, Message, MessageKind, Record, Witness};

use super::protocol::Said;

/// How much of a run's conversations is stored.
const MOST_BYTES: usize = 256 << 20;

/// All is kept by process, so that no command can keep a message of the CLI's out by sending it first.
#[derive(Default)]
pub(super) struct Minutes {
    /// The process that made each request, where that is certain.
    senders: HashMap<u64, u64>,
    /// The prompts that are stored, each with its place in the conversation. A retry sends one again.
    prompts: HashSet<(u64, blake3::Hash)>,
    /// The result that is stored for each call.
    results: HashMap<(u64, String), blake3::Hash>,
    /// The processes that have offered a model tools.
    agents: HashSet<u64>,
    /// The processes that have a gap.
    unread: HashSet<u64>,
    bytes: usize,
}

impl Minutes {
    pub(super) fn note_sender(&mut self, request: u64, process: u64) {
        self.senders.insert(request, process);
    }

    /// The record for a message, unless it has one already or needs none.
    pub(super) fn said(&mut self, request: u64, said: Said) -> Option<Record> {
        let process = self.sender(request);
        let is_talk = matches!(said.kind, MessageKind::Prompt | MessageKind::Reply);
        if !said.aside {
            self.agents.insert(process);
        } else if is_talk && self.agents.contains(&process) {
            // An agent's side questions are its maker's prompts, around copies of the conversation.
            return None;
        }
        self.bytes += said.data.len();
        if self.bytes > MOST_BYTES {
            return self.unread(request);
        }
        if !self.is_new(process, &said) {
            self.bytes -= said.data.len();
            return None;
        }
        let mut message = Message::new(said.kind, said.data.into_bytes().into());
        (message.id, message.tool) = (said.id.as_str().into(), said.tool.as_str().into());
        (message.failed, message.cut, message.aside) = (said.failed, said.cut, said.aside);
        message.process = process;
        Some(Record::Message(message))
    }

    /// The gap for a request that could not be read, unless its process has one.
    pub(super) fn unread(&mut self, request: u64) -> Option<Record> {
        let detail = "some of the conversation with the model could not be read or stored";
        let mut event = Event::from(Gap::new(
            Witness::Conversation,
            "conversation_unread",
            detail,
        ));
        event.process = self.sender(request);
        (self.unread.insert(event.process)).then_some(Record::Event(event))
    }

    fn sender(&self, request: u64) -> u64 {
        self.senders.get(&request).copied().unwrap_or_default()
    }

    fn is_new(&mut self, process: u64, said: &Said) -> bool {
        let call = (process, said.id.clone());
        match said.kind {
            // Some servers use an id again.
            MessageKind::Call => _ = self.results.remove(&call),
            MessageKind::Reply => {}
            MessageKind::Result if !said.id.is_empty() => {
                let hash = blake3::hash(said.data.as_bytes());
                return self.results.insert(call, hash) != Some(hash);
            }
            _ => {
                let hash = blake3::hash(format!("{}\n{}", said.place, said.data).as_bytes());
                return self.prompts.insert((process, hash));
            }
        }
        true
    }
}
