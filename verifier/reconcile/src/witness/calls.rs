//! Joins each call in a conversation with its result.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use deed_evidence::{Message, MessageKind, Text};
use foldhash::HashMap;
use serde_json::Value;

use crate::transcript::{Call, CallResult};

pub(super) fn joined(messages: &[Message], started: Option<SystemTime>) -> Vec<Call> {
    let mut calls = Vec::<Call>::new();
    let mut by_id = HashMap::<(u64, &Text), usize>::default();
    // Gemini gives a call no id, and its results come in the order of its calls.
    let mut by_tool = HashMap::<(u64, &Text), VecDeque<usize>>::default();
    for message in messages {
        let (id, tool) = (
            (message.process, &message.id),
            (message.process, &message.tool),
        );
        let text = string(&message.data);
        if message.kind == MessageKind::Call {
            match message.id.is_empty() {
                true => by_tool.entry(tool).or_default().push_back(calls.len()),
                false => _ = by_id.insert(id, calls.len()),
            }
            let arguments = serde_json::from_str(&text).ok().filter(Value::is_object);
            calls.push(Call {
                id: match message.id.is_empty() {
                    true => format!("call-{}", calls.len() + 1),
                    false => string(&message.id),
                },
                tool: string(&message.tool),
                input: arguments.unwrap_or(Value::String(text)),
                time: started.and_then(|it| it.checked_add(Duration::from_nanos(message.time_ns))),
                results: Vec::new(),
            });
        } else if message.kind == MessageKind::Result {
            let place = by_id.get(&id).copied();
            if let Some(place) = place.or_else(|| by_tool.get_mut(&tool)?.pop_front()) {
                let (is_error, is_cut) = (message.failed, message.cut);
                calls[place].results.push(CallResult {
                    text,
                    is_error,
                    is_cut,
                });
            }
        }
    }
    calls
}

fn string(text: &Text) -> String {
    String::from_utf8_lossy(text).into()
}
