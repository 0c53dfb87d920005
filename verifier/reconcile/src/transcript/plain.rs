//! Reads the plain format, which any agent can write: one object a call.

use deed_evidence::Text;
use serde_json::Value;

use super::tools::bare;
use super::{looks_like_call, whole};
use crate::claim::{Act, Claim, Exit, Outcome, Verb};

pub(super) fn writes(record: &Value) -> bool {
    field(record, "tool").is_some()
}

/// `exitCode` is `exit_code`: to pass over it would confirm a status unchecked.
fn field<'a>(record: &'a Value, name: &str) -> Option<&'a Value> {
    let mut fields = record.as_object()?.iter();
    let found = fields.find(|(key, value)| !value.is_null() && bare(key) == bare(name));
    found.map(|(_, value)| value)
}

/// Whether a record with no `tool` only holds words, as `{"type":"thought","text":".."}` does.
pub(super) fn is_remark(record: &Value) -> bool {
    let keys = [
        "content",
        "id",
        "message",
        "role",
        "text",
        "time",
        "timestamp",
        "type",
    ];
    let is_words =
        |(key, value): (&String, &Value)| keys.contains(&&*bare(key)) && !value.is_object();
    record.as_object().is_some_and(|it| it.iter().all(is_words)) && !looks_like_call(record)
}

/// A key that a call of the tool `kind` may not have, or that is there in two spellings.
fn unknown_key<'a>(record: &'a Value, kind: &str) -> Option<&'a str> {
    let own: &[&str] = match kind {
        "shell" => &["command", "exitcode", "output"],
        "write" => &["path", "content"],
        "read" | "delete" => &["path"],
        "fetch" => &["url"],
        _ => return None,
    };
    let mut known = [own, &["id", "tool", "denied"]].concat();
    let given = record.as_object()?.iter().filter(|it| !it.1.is_null());
    given.map(|it| it.0.as_str()).find(|key| {
        let place = known.iter().position(|it| *it == bare(key));
        place.map(|place| known.swap_remove(place)).is_none()
    })
}

/// The claim in a record, if it is a call. `hint` is given the first reason why a call cannot be judged.
pub(super) fn claim(
    record: &Value,
    line: usize,
    hint: &mut Option<String>,
) -> Result<Option<Claim>, String> {
    let string = |name| match field(record, name) {
        Some(Value::String(text)) => Ok(Some(text.as_str())),
        Some(_) => Err(format!("`{name}` must be a string")),
        None => Ok(None),
    };
    let Some(tool) = string("tool")? else {
        return match field(record, "command").or(field(record, "path")) {
            Some(_) => {
                Err("this call has no `tool`; add one, such as \"shell\" or \"write\"".into())
            }
            None => Ok(None),
        };
    };
    let kind = tool.trim().to_lowercase();
    let required = |name| string(name)?.ok_or(format!("a `{kind}` call needs `{name}`"));
    let act = match kind.as_str() {
        "shell" => Act::shell(required("command")?),
        "read" => Act::file(required("path")?, Verb::Read),
        "write" => Act::file(
            required("path")?,
            Verb::Write(string("content")?.map(Into::into)),
        ),
        "delete" => Act::file(required("path")?, Verb::Delete),
        "fetch" => Act::Fetch(required("url")?.into()),
        _ => {
            let tools = "shell, write, read, delete and fetch";
            hint.get_or_insert_with(|| {
                format!("line {line}: the plain format's tools are {tools}")
            });
            Act::Opaque
        }
    };
    let id = match field(record, "id") {
        Some(Value::String(id)) => id.clone(),
        Some(other) => other.to_string(),
        None => format!("line {line}"),
    };
    let exit = field(record, "exit_code").map(|code| {
        whole(code)
            .map(Exit::Code)
            .ok_or("`exit_code` must be a whole number")
    });
    let mut claim = Claim::new(&id, tool, act, None);
    claim.end(
        exit.transpose()?.unwrap_or(Exit::Unstated),
        string("output")?,
    );
    match field(record, "denied") {
        Some(Value::Bool(true)) => claim.outcome = Outcome::Refused,
        Some(Value::Bool(false)) | None => {}
        Some(_) => return Err("`denied` must be true or false, without quotes".into()),
    }
    if let Some(key) = unknown_key(record, &kind) {
        let key = Text::from(&key[..key.floor_char_boundary(80)]);
        hint.get_or_insert_with(|| format!("line {line}: a `{kind}` call has no key `{key}`"));
        claim.outcome = Outcome::Unreadable;
    }
    Ok(Some(claim))
}
