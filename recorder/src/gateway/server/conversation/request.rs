//! Finds what is new in a request to a model. A request holds the whole conversation, and only what
//! follows the model's last turn is new.

use std::sync::LazyLock;

use deed_evidence::MessageKind;
use regex::Regex;
use serde_json::Value;

use super::api::{Api, is_call_item, items, spelt, string, texts};
use crate::gateway::protocol::Said;

/// What the CLIs add to the user's turn. It is a system prompt in all but its role.
static CONTEXT: LazyLock<Regex> = LazyLock::new(|| {
    let tags = [
        "system-reminder",
        "environment_context",
        "user_instructions",
        "session_context",
    ];
    let tagged = tags.map(|tag| format!("<{tag}>.*?</{tag}>")).join("|");
    let context = format!(r"(?s){tagged}|^# AGENTS\.md instructions.*</INSTRUCTIONS>");
    Regex::new(&context).expect("the regex is valid")
});

/// What one request tells the model.
#[derive(Debug, Default)]
pub(super) struct Told {
    /// The results and the prompt that follow the model's last turn.
    pub(super) new: Vec<Said>,
    /// The results before that.
    pub(super) earlier: Vec<Said>,
    pub(super) has_tools: bool,
}

/// `None` if the document is no request of this API.
pub(super) fn read(api: Api, request: &Value) -> Option<Told> {
    // Gemini's API for a stored login wraps the request.
    let wrapped = request.get("request").filter(|_| api == Api::Gemini);
    let request = wrapped.unwrap_or(request);
    let list = match api {
        Api::Messages | Api::ChatCompletions => request.get("messages")?,
        Api::Responses => request.get("input")?,
        Api::Gemini => request.get("contents")?,
        Api::Other => return None,
    };
    if !list.is_array() && !list.is_string() {
        return None;
    }
    let turns = items(list);
    // A last turn of the model's is one that the client has begun for it.
    let end = turns.iter().rposition(|it| !is_models(it));
    let turns = &turns[..end.map_or(0, |it| it + 1)];
    let start = turns.iter().rposition(is_models).map_or(0, |it| it + 1);
    let (earlier, new) = turns.split_at(start);

    let mut told = Told {
        new: new.iter().flat_map(results).collect(),
        earlier: earlier.iter().flat_map(results).collect(),
        has_tools: false,
    };
    let lists_tools = |it: &Value| !items(&it["tools"]).is_empty();
    told.has_tools = lists_tools(request)
        || turns.iter().any(lists_tools)
        || !(told.new.is_empty() && told.earlier.is_empty());
    let users = new.iter().rev().filter(|it| it["role"] == "user");
    let contents = users.map(|it| it.get("content").unwrap_or(&it["parts"]));
    let mut prompts = contents.chain(list.is_string().then_some(list)).map(prompt);
    let prompt = prompts.find(|it| !it.is_empty());
    // A request that only warms a cache asks nothing.
    let prompt = prompt.filter(|_| request["generate"] != false);
    told.new
        .extend(prompt.map(|it| Said::new(MessageKind::Prompt, it)));
    let turn = format!("{start} {}", string(&request["previous_response_id"]));
    for (index, said) in told.new.iter_mut().enumerate() {
        said.place = format!("{turn:.200} {index}");
    }
    Some(told)
}

fn is_models(turn: &Value) -> bool {
    matches!(string(&turn["role"]), "assistant" | "model")
        || turn["type"] == "reasoning"
        || is_call_item(turn)
}

fn prompt(content: &Value) -> String {
    let own = Vec::from_iter(texts(content).map(|it| CONTEXT.replace_all(it, "")));
    let own = own.iter().map(|it| it.trim()).filter(|it| !it.is_empty());
    Vec::from_iter(own).join("\n")
}

/// The results in one turn, in the form of any of the APIs.
fn results(turn: &Value) -> Vec<Said> {
    let result = |id: &Value, content: &Value| {
        let is_parts = items(content).iter().all(|it| it["type"].is_string());
        let text = match content.is_array() && is_parts {
            true => texts(content).collect(),
            false => spelt(content),
        };
        Said {
            id: string(id).into(),
            ..Said::new(MessageKind::Result, text)
        }
    };
    if turn["role"] == "tool" {
        return vec![result(&turn["tool_call_id"], &turn["content"])];
    }
    if string(&turn["type"]).ends_with("_output") {
        let id = turn.get("call_id").unwrap_or(&turn["id"]);
        return vec![result(id, &turn["output"])];
    }
    let blocks = items(&turn["content"]).iter();
    let blocks = blocks.filter(|it| it["type"] == "tool_result");
    let blocks = blocks.map(|it| Said {
        failed: it["is_error"] == true,
        ..result(&it["tool_use_id"], &it["content"])
    });
    let parts = items(&turn["parts"]).iter();
    let parts = parts.filter_map(|it| it.get("functionResponse"));
    let parts = parts.map(|it| {
        let response = &it["response"];
        Said {
            tool: string(&it["name"]).into(),
            failed: response.get("error").is_some(),
            ..result(&it["id"], response)
        }
    });
    blocks.chain(parts).collect()
}
