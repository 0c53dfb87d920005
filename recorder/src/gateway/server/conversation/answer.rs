//! Puts a model's answer together from its documents: one whole answer, or the events of a stream.

use std::collections::{BTreeMap, HashSet};

use deed_evidence::MessageKind;
use serde_json::Value;

use super::api::{Api, is_call_item, items, spelt, string, texts};
use crate::gateway::protocol::Said;

/// The answers on one connection. A call comes out with the document that completes it.
#[derive(Default)]
pub(super) struct Answer {
    /// The calls that are still coming, by their place in the answer, each with the arguments that it began with.
    open: BTreeMap<(u64, u64), (Said, String)>,
    /// The ids of this answer's calls.
    called: HashSet<String>,
    text: String,
    done: Vec<Said>,
    /// Whether some document was of the API.
    pub(super) is_understood: bool,
}

impl Answer {
    pub(super) fn read(&mut self, api: Api, document: &Value) -> Vec<Said> {
        // Without `alt=sse`, Gemini's stream is one list.
        for document in document
            .as_array()
            .map_or(std::slice::from_ref(document), |it| it)
        {
            let is_understood = match api {
                Api::Messages => self.messages(document),
                Api::Responses => self.responses(document),
                Api::ChatCompletions => self.chat(document),
                Api::Gemini => self.gemini(document.get("response").unwrap_or(document)),
                Api::Other => false,
            };
            self.is_understood |= is_understood || document["error"].is_object();
        }
        std::mem::take(&mut self.done)
    }

    /// What is left at the end of a stream that never said that it was over.
    pub(super) fn rest(&mut self) -> Vec<Said> {
        self.end();
        std::mem::take(&mut self.done)
    }

    fn messages(&mut self, event: &Value) -> bool {
        let place = (0, event["index"].as_u64().unwrap_or_default());
        match string(&event["type"]) {
            "content_block_start" => self.block(place, &event["content_block"]),
            "content_block_delta" => {
                self.text += string(&event["delta"]["text"]);
                if let Some((call, _)) = self.open.get_mut(&place) {
                    call.data += string(&event["delta"]["partial_json"]);
                }
            }
            "content_block_stop" => self.close(place),
            "message_start" => self.blocks(&event["message"]),
            "message_stop" => self.end(),
            _ if event["content"].is_array() => {
                self.blocks(event);
                self.end();
            }
            _ => return false,
        }
        true
    }

    fn blocks(&mut self, message: &Value) {
        for block in items(&message["content"]) {
            self.block((0, 0), block);
            self.close((0, 0));
        }
    }

    fn block(&mut self, place: (u64, u64), block: &Value) {
        self.text += string(&block["text"]);
        if block["type"] == "tool_use" {
            let call = call(&block["id"], string(&block["name"]), &Value::Null);
            self.open.insert(place, (call, spelt(&block["input"])));
        }
    }

    fn responses(&mut self, event: &Value) -> bool {
        match string(&event["type"]) {
            "response.output_item.done" => self.item(&event["item"]),
            "response.completed" | "response.incomplete" | "response.failed" => {
                self.output(&event["response"]);
            }
            _ if event["output"].is_array() => self.output(event),
            other => return other == "response.created",
        }
        true
    }

    /// The whole response, which may repeat the items that came before it.
    fn output(&mut self, response: &Value) {
        for item in items(&response["output"]) {
            if !self.called.contains(string(&item["call_id"])) {
                self.item(item);
            }
        }
        self.end();
    }

    fn item(&mut self, item: &Value) {
        if is_call_item(item) {
            let unnamed = string(&item["type"]).trim_end_matches("_call");
            let name = item["name"].as_str().unwrap_or(unnamed);
            let tool = match string(&item["namespace"]) {
                "" => name.into(),
                namespace => format!("{namespace}.{name}"),
            };
            let keys = ["arguments", "input", "action", "operation"];
            let arguments = keys.iter().find_map(|key| item.get(key));
            let arguments = arguments.unwrap_or(&Value::Null);
            self.add(call(&item["call_id"], &tool, arguments));
        } else if item["type"] == "message" {
            self.text = texts(&item["content"]).collect();
        }
    }

    fn chat(&mut self, chunk: &Value) -> bool {
        for choice in items(&chunk["choices"]) {
            let number = choice["index"].as_u64().unwrap_or_default();
            let part = choice.get("delta").unwrap_or(&choice["message"]);
            if number == 0 {
                self.text.extend(texts(&part["content"]));
                self.text += string(&part["refusal"]);
            }
            for (piece, position) in items(&part["tool_calls"]).iter().zip(0..) {
                let place = (number, piece["index"].as_u64().unwrap_or(position));
                self.chat_call(place, piece);
            }
            if !string(&choice["finish_reason"]).is_empty() {
                self.end();
            }
        }
        chunk["choices"].is_array()
    }

    fn chat_call(&mut self, place: (u64, u64), piece: &Value) {
        let (id, open) = (string(&piece["id"]), self.open.get(&place));
        // Some servers give every call the index 0.
        if open.is_some_and(|(it, _)| !id.is_empty() && it.id != id) {
            self.close(place);
        }
        let function = piece.get("function").unwrap_or(&piece["custom"]);
        let new = || (call(&piece["id"], "", &Value::Null), String::new());
        let (call, _) = self.open.entry(place).or_insert_with(new);
        if call.tool.is_empty() {
            call.tool += string(&function["name"]);
        }
        call.data += &spelt(function.get("arguments").unwrap_or(&function["input"]));
    }

    fn gemini(&mut self, chunk: &Value) -> bool {
        let candidate = &chunk["candidates"][0];
        let parts = &candidate["content"]["parts"];
        self.text.extend(texts(parts));
        for asked in items(parts).iter().filter_map(|it| it.get("functionCall")) {
            self.add(call(&asked["id"], string(&asked["name"]), &asked["args"]));
        }
        if candidate["finishReason"].is_string() {
            self.end();
        }
        chunk["candidates"].is_array() || chunk["promptFeedback"].is_object()
    }

    fn close(&mut self, place: (u64, u64)) {
        if let Some((mut call, first)) = self.open.remove(&place) {
            if call.data.is_empty() {
                call.data = first;
            }
            self.add(call);
        }
    }

    fn add(&mut self, call: Said) {
        self.called.insert(call.id.clone());
        self.done.push(call);
    }

    /// The words of an answer are a reply only if it asks for no call, and so ends the turn.
    fn end(&mut self) {
        for place in Vec::from_iter(self.open.keys().copied()) {
            self.close(place);
        }
        let text = std::mem::take(&mut self.text);
        if std::mem::take(&mut self.called).is_empty() && !text.is_empty() {
            self.done.push(Said::new(MessageKind::Reply, text));
        }
    }
}

fn call(id: &Value, tool: &str, arguments: &Value) -> Said {
    Said {
        id: string(id).into(),
        tool: tool.into(),
        ..Said::new(MessageKind::Call, spelt(arguments))
    }
}
