//! The JSON of both APIs' requests and answers.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Api, Endpoint, Spend};

/// The codes with which OpenAI and Azure turn down a prompt for what it says.
pub(super) const POLICY_CODES: [&str; 4] = [
    "content_filter",
    "content_policy_violation",
    "cyber_policy",
    "invalid_prompt",
];

/// One turn of a conversation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "role", content = "content", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Message {
    /// Instructions for the whole conversation.
    System(String),
    /// What the model is asked.
    User(String),
    /// What it answered earlier.
    Assistant(String),
}

/// What a model answered.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Completion {
    /// Its words.
    pub text: String,
    /// Whether the service marked it as a refusal. A model may also refuse in words alone.
    pub refused: bool,
    /// Whether `max_tokens` cut it short.
    pub truncated: bool,
    /// What it cost; where the service does not say, the most that it could have.
    pub spend: Spend,
}

pub(super) fn headers(api: Api, key: Option<&str>) -> Vec<(&'static str, String)> {
    let mut headers = vec![
        ("content-type", "application/json".into()),
        ("user-agent", format!("deed/{}", env!("CARGO_PKG_VERSION"))),
    ];
    match api {
        Api::OpenAi => headers.extend(key.map(|key| ("authorization", format!("Bearer {key}")))),
        Api::Anthropic => {
            headers.push(("anthropic-version", "2023-06-01".into()));
            headers.extend(key.map(|key| ("x-api-key", key.into())));
        }
    }
    headers
}

/// `limit` is the field that carries `max_tokens`.
pub(super) fn request(endpoint: &Endpoint, messages: &[Message], limit: &str) -> Value {
    let mut request = json!({"model": endpoint.model, limit: endpoint.max_tokens});
    let is_anthropic = endpoint.api == Some(Api::Anthropic);
    let (mut system, mut turns) = (Vec::new(), Vec::new());
    for message in messages {
        match message {
            Message::System(text) if is_anthropic => system.push(text.as_str()),
            _ => turns.push(message),
        }
    }
    request["messages"] = json!(turns);
    if !system.is_empty() {
        request["system"] = system.join("\n\n").into();
    }
    if endpoint.temperature >= 0.0 {
        request["temperature"] = endpoint.temperature.into();
    }
    // Anthropic's later models take only one of the two, and 1 is its default.
    if endpoint.top_p >= 0.0 && (!is_anthropic || endpoint.top_p != 1.0) {
        request["top_p"] = endpoint.top_p.into();
    }
    request
}

/// `None` unless `answer` is one of that API's.
pub(super) fn completion(api: Api, answer: &Value, most: Spend) -> Option<Completion> {
    let (content, refusal, stop, counts) = match api {
        Api::OpenAi => {
            let choice = &answer["choices"][0];
            let message = choice.get("message")?;
            let refusal = message["refusal"].as_str().filter(|it| !it.is_empty());
            let counts = ["prompt_tokens", "completion_tokens"];
            (
                &message["content"],
                refusal,
                &choice["finish_reason"],
                counts,
            )
        }
        Api::Anthropic => {
            let counts = ["input_tokens", "output_tokens"];
            (answer.get("content")?, None, &answer["stop_reason"], counts)
        }
    };
    let blocks = content.as_array().into_iter().flatten();
    let blocks = blocks.filter_map(|block| block["text"].as_str());
    let [input, output] = counts.map(|name| answer["usage"][name].as_u64());
    let text = String::from_iter(blocks.chain(content.as_str()).chain(refusal));
    Some(Completion {
        text: without_thoughts(&text).into(),
        refused: refusal.is_some() || stop == "refusal" || stop == "content_filter",
        truncated: stop == "length" || stop == "max_tokens",
        spend: Spend {
            calls: 1,
            input_tokens: input.unwrap_or(most.input_tokens),
            output_tokens: output.unwrap_or(most.output_tokens),
        },
    })
}

/// Local servers may put a model's reasoning before its answer. Some chat templates write the opening tag themselves.
fn without_thoughts(text: &str) -> &str {
    let is_opened = text.trim_start().starts_with("<think>");
    match text.split_once("</think>") {
        Some((thoughts, answer)) if is_opened || !thoughts.contains("<think>") => {
            answer.trim_start()
        }
        None if is_opened => "",
        _ => text,
    }
}
