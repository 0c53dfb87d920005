//! The model APIs, and the parts of their JSON that requests and answers share.

use serde_json::Value;

/// The model APIs that can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::gateway::server) enum Api {
    /// Anthropic's, also as Bedrock and Vertex serve it.
    Messages,
    Responses,
    ChatCompletions,
    Gemini,
    /// One that holds a conversation in some other form.
    Other,
}

/// How the path of each API ends.
const ENDINGS: [(&str, Api); 14] = [
    ("/messages", Api::Messages),
    ("/invoke", Api::Messages),
    ("/invoke-with-response-stream", Api::Messages),
    (":rawpredict", Api::Messages),
    (":streamrawpredict", Api::Messages),
    ("/responses", Api::Responses),
    ("/chat/completions", Api::ChatCompletions),
    (":generatecontent", Api::Gemini),
    (":streamgeneratecontent", Api::Gemini),
    ("/completions", Api::Other),
    ("/complete", Api::Other),
    ("/converse", Api::Other),
    ("/converse-stream", Api::Other),
    ("/api/chat", Api::Other),
];

impl Api {
    /// `None` for a path that holds no conversation, such as that of a login or of a count of tokens.
    pub(in crate::gateway::server) fn of_path(path: &str) -> Option<Self> {
        let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
        let path = path.trim_end_matches('/').to_ascii_lowercase();
        let found = ENDINGS.iter().find(|(end, _)| path.ends_with(end))?;
        (!path.contains("/count-tokens:")).then_some(found.1)
    }
}

/// The items of a list, and none of anything else.
pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The texts in a string or in a list of parts. A model's thoughts are left out.
pub(super) fn texts(content: &Value) -> impl Iterator<Item = &str> {
    let parts = items(content).iter().filter(|it| it["thought"] != true);
    let parts = parts.filter_map(|it| it["text"].as_str().or(it["refusal"].as_str()));
    content.as_str().into_iter().chain(parts)
}

/// A string as it is, and any other value as JSON.
pub(super) fn spelt(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Whether an item of the Responses API is a call that the client must carry out.
pub(super) fn is_call_item(item: &Value) -> bool {
    string(&item["type"]).ends_with("_call") && item["call_id"].is_string()
}
