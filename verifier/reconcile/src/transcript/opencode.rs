//! Reads opencode's records: those of `opencode run --format json`, and of `opencode export`.

use serde_json::{Value, json};

use super::ledger::{Ledger, LeftOut, Told};
use super::tools::Meaning;
use super::{Format, looks_like_call, text};

pub(super) fn writes(record: &Value) -> bool {
    record["sessionID"].is_string() || record["info"].is_object() && record["messages"].is_array()
}

pub(super) fn record(record: &Value, ledger: &mut Ledger) {
    let messages = record["messages"].as_array().into_iter().flatten();
    let parts = messages.filter_map(|it| it["parts"].as_array()).flatten();
    let own = record["messages"]
        .is_null()
        .then(|| record.get("part").unwrap_or(record));
    for part in parts.chain(own) {
        match part["type"] == "tool" {
            true => call(part, ledger),
            false => ledger.leave_out(LeftOut::UnknownRecord, looks_like_call(part).into()),
        }
    }
}

fn call(part: &Value, ledger: &mut Ledger) {
    let names = ["callID", "tool"].map(|key| part[key].as_str().unwrap_or_default());
    let state = &part["state"];
    // A subagent has a session of its own.
    if let Some(Meaning::Subagent) = ledger.call(Format::Opencode, names, &state["input"], None) {
        ledger.leave_out(LeftOut::Subagent, 1);
    }
    let is_error = match state["status"].as_str() {
        Some("pending" | "running") => return,
        Some("completed") => Some(false),
        Some("error") => Some(true),
        _ => None,
    };
    let told = Told {
        text: text(state.get("error").unwrap_or(&state["output"])),
        is_error,
        details: json!({"exit": state["metadata"]["exit"]}),
    };
    ledger.result(Format::Opencode, names[0], told);
}
