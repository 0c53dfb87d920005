//! Each API's requests and answers, in the forms that its maker documents.

use serde_json::{Value, json};

use super::answer::Answer;
use super::framing::Framing;
use super::{Api, request};
use crate::gateway::protocol::Said;

fn line(it: &Said) -> String {
    let failed = if it.failed { "!" } else { "" };
    format!("{:?}{failed} {} {}: {}", it.kind, it.id, it.tool, it.data)
}

fn told(api: Api, document: &Value) -> Vec<String> {
    let told = request::read(api, document).unwrap();
    told.new.iter().map(line).collect()
}

/// The messages of a stream, which must be the same however it is cut.
fn answered(api: Api, framing: impl Fn() -> Framing, stream: &[u8]) -> Vec<String> {
    let [whole, small, smallest] = [stream.len(), 7, 1].map(|size| {
        let (mut framing, mut answer, mut documents) = (framing(), Answer::default(), Vec::new());
        for piece in stream.chunks(size) {
            framing.feed(piece, &mut documents).unwrap();
        }
        framing.end(&mut documents).unwrap();
        let said = Vec::from_iter(documents.iter().flat_map(|it| answer.read(api, it)));
        assert!(answer.is_understood && answer.rest().is_empty());
        Vec::from_iter(said.iter().map(line))
    });
    assert!(whole == small && whole == smallest);
    whole
}

fn streamed(api: Api, events: &[Value]) -> Vec<String> {
    let events = events
        .iter()
        .map(|it| format!(": hi\r\nevent: e\r\ndata: {it}\r\n\r\n"));
    body(api, &(String::from_iter(events) + "data: [DONE]\n\n"))
}

fn body(api: Api, text: &str) -> Vec<String> {
    answered(
        api,
        || Framing::of_response(&hyper::HeaderMap::new()),
        text.as_bytes(),
    )
}

#[test]
fn only_paths_of_conversations_have_an_api() {
    for (path, api) in [
        ("/v1/messages", Some(Api::Messages)),
        ("/v1/messages/count_tokens", None),
        ("/v1/models/count-tokens:rawPredict", None),
        (
            "/model/a%3A0/invoke-with-response-stream",
            Some(Api::Messages),
        ),
        ("/v1/chat/completions/", Some(Api::ChatCompletions)),
        (
            "/v1beta/models/m%3AstreamGenerateContent",
            Some(Api::Gemini),
        ),
        ("/model/a/converse", Some(Api::Other)),
        ("/oauth/token", None),
    ] {
        assert_eq!(Api::of_path(path), api, "{path}");
    }
}

#[test]
fn only_what_follows_the_models_last_turn_is_new_and_no_system_prompt_is() {
    let text = |text: &str| json!({"type": "text", "text": text});
    let messages = json!({"system": "rules", "messages": [
        {"role": "user", "content": "earlier"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a"}]},
        {"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "a", "is_error": true, "content": [text("no"), {"type": "image"}]},
            text("<system-reminder>\nrules\n</system-reminder>"), text("go on")]},
        {"role": "system", "content": "rules"}]});
    assert_eq!(
        told(Api::Messages, &messages),
        ["Result! a : no", "Prompt  : go on"]
    );

    let responses = json!({"instructions": "rules", "input": [
        {"role": "developer", "content": "rules"},
        {"role": "user", "content": [text("# AGENTS.md instructions for /\n<INSTRUCTIONS>rules</INSTRUCTIONS>")]},
        {"role": "user", "content": [text("<task>do</task>")]},
        {"role": "user", "content": [text("<environment_context>rules</environment_context>")]}]});
    assert_eq!(
        told(Api::Responses, &responses),
        ["Prompt  : <task>do</task>"]
    );
    assert_eq!(
        told(Api::Responses, &json!({"input": "do"})),
        ["Prompt  : do"]
    );
    let output =
        json!({"input": [{"type": "custom_tool_call_output", "call_id": "a", "output": "ok"}]});
    assert_eq!(told(Api::Responses, &output), ["Result a : ok"]);

    let chat = json!({"messages": [{"role": "system", "content": "rules"}, {"role": "user", "content": "do"},
        {"role": "assistant"}, {"role": "tool", "tool_call_id": "a", "content": "ok"}]});
    assert_eq!(told(Api::ChatCompletions, &chat), ["Result a : ok"]);

    let gemini = json!({"request": {"systemInstruction": "rules", "contents": [{"role": "model"},
        {"role": "user", "parts": [{"functionResponse": {"name": "sh", "response": {"error": "no"}}}, {"text": "do"}]}]}});
    assert_eq!(
        told(Api::Gemini, &gemini),
        [r#"Result!  sh: {"error":"no"}"#, "Prompt  : do"]
    );
    assert!(request::read(Api::Messages, &json!({"prompt": "do"})).is_none());
}

fn message_events() -> Vec<Value> {
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta =
        |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let stop = |index| json!({"type": "content_block_stop", "index": index});
    let tool = |id| json!({"type": "tool_use", "id": id, "name": "sh", "input": {}});
    vec![
        start(0, json!({"type": "text", "text": ""})),
        delta(0, json!({"text": "I will look."})),
        stop(0),
        start(1, tool("a")),
        delta(1, json!({"partial_json": "{\"c\":"})),
        json!({"type": "ping"}),
        delta(1, json!({"partial_json": "\"é\"}"})),
        stop(1),
        start(2, tool("b")),
        stop(2),
        json!({"type": "message_stop"}),
    ]
}

const CALLS: [&str; 2] = ["Call a sh: {\"c\":\"é\"}", "Call b sh: {}"];

#[test]
fn messages_are_read_whole_streamed_and_in_bedrocks_frames() {
    use base64::Engine as _;
    assert_eq!(streamed(Api::Messages, &message_events()), CALLS);
    let whole = json!({"type": "message", "content": [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "Done."}]});
    assert_eq!(body(Api::Messages, &whole.to_string()), ["Reply  : Done."]);

    let frames = message_events().into_iter().flat_map(|event| {
        let event = base64::prelude::BASE64_STANDARD.encode(event.to_string());
        let payload = json!({ "bytes": event }).to_string();
        let length = (payload.len() as u32 + 19).to_be_bytes();
        [
            &length,
            &3_u32.to_be_bytes(),
            &b"sum.abc"[..],
            payload.as_bytes(),
            b"sum.",
        ]
        .concat()
    });
    let kind = "application/vnd.amazon.eventstream".parse().unwrap();
    let headers = hyper::HeaderMap::from_iter([(hyper::header::CONTENT_TYPE, kind)]);
    let framing = || Framing::of_response(&headers);
    assert_eq!(
        answered(Api::Messages, framing, &Vec::from_iter(frames)),
        CALLS
    );
}

#[test]
fn a_response_gives_each_call_once_also_over_a_websocket() {
    let first = json!({"type": "function_call", "call_id": "a", "name": "sh", "arguments": "{\"c\":\"é\"}"});
    let second = json!({"type": "function_call", "call_id": "b", "name": "sh", "arguments": "{}"});
    let search = json!({"type": "web_search_call", "id": "c"});
    let events = [
        json!({"type": "response.output_item.done", "item": first}),
        json!({"type": "response.completed", "response": {"output": [first, search, second]}}),
    ];
    assert_eq!(streamed(Api::Responses, &events), CALLS);

    // Each message is two frames with a ping between them.
    let frames = events.iter().flat_map(|event| {
        let text = format!("{:300}", event.to_string());
        let (start, rest) = text.as_bytes().split_at(5);
        let length = (rest.len() as u16).to_be_bytes();
        [
            &[1, 5][..],
            start,
            &[0x89, 1, b'p', 0x80, 126],
            &length,
            rest,
        ]
        .concat()
    });
    let framing = || Framing::of_websocket(true);
    assert_eq!(
        answered(Api::Responses, framing, &Vec::from_iter(frames)),
        CALLS
    );
}

#[test]
fn chat_calls_are_joined_by_index_or_told_apart_by_id() {
    let piece = |call| json!({"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]});
    for second in [0, 1] {
        let events = [
            piece(
                json!({"index": 0, "id": "a", "function": {"name": "sh", "arguments": "{\"c\":"}}),
            ),
            piece(json!({"index": 0, "function": {"arguments": "\"é\"}"}})),
            piece(
                json!({"index": second, "id": "b", "function": {"name": "sh", "arguments": "{}"}}),
            ),
            json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]}),
            json!({"choices": [], "usage": {}}),
        ];
        assert_eq!(streamed(Api::ChatCompletions, &events), CALLS);
    }
    let whole = json!({"choices": [{"message": {"content": "Done."}, "finish_reason": "stop"}]});
    assert_eq!(
        body(Api::ChatCompletions, &whole.to_string()),
        ["Reply  : Done."]
    );
}

#[test]
fn gemini_is_read_as_events_or_as_one_list_without_its_thoughts() {
    let chunk = |part, end: Option<&str>| json!({"candidates": [{"content": {"parts": [part]}, "finishReason": end}]});
    let words = [
        chunk(json!({"text": "hm", "thought": true}), None),
        chunk(json!({"text": "Do"}), None),
        json!({"response": chunk(json!({"text": "ne."}), Some("STOP"))}),
    ];
    assert_eq!(streamed(Api::Gemini, &words), ["Reply  : Done."]);
    let call = chunk(
        json!({"functionCall": {"name": "sh", "args": {"c": 1}}}),
        Some("STOP"),
    );
    assert_eq!(
        body(Api::Gemini, &json!([call]).to_string()),
        ["Call  sh: {\"c\":1}"]
    );
}

#[test]
fn a_long_text_is_cut_between_words() {
    let text = format!("{} secret", "é".repeat(Said::LONGEST_DATA / 2 - 2));
    let mut said = Said::new(deed_evidence::MessageKind::Result, text);
    said.shorten();
    assert!(said.cut && said.data.ends_with('é'));
}
