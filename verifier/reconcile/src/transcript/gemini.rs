//! Reads Gemini CLI's records: those under `~/.gemini/tmp`, and those of `--output-format stream-json`.

use serde_json::Value;

use super::ledger::{Ledger, LeftOut, Told};
use super::tools::Meaning;
use super::{Format, looks_like_call, text, time};

pub(super) fn writes(record: &Value) -> bool {
    record["projectHash"].is_string()
        || record["type"] == "gemini"
        || record["type"] == "init" && record["session_id"].is_string()
        || record["tool_id"].is_string() && record["type"].is_string()
}

#[derive(Default)]
pub(super) struct Reader {
    /// How many subagents were started, and how many have a transcript here.
    subagents: [u64; 2],
}

impl Reader {
    pub(super) fn record(&mut self, record: &Value, ledger: &mut Ledger) {
        let string = |key| record[key].as_str().unwrap_or_default();
        self.subagents[1] += u64::from(record["kind"] == "subagent");
        match string("type") {
            "tool_use" => self.call(["tool_id", "tool_name", "parameters"], record, ledger),
            "tool_result" => {
                let told = Told {
                    text: text(record["error"].get("message").unwrap_or(&record["output"])),
                    is_error: is_error(record),
                    details: "stdout".into(),
                };
                ledger.result(Format::Gemini, string("tool_id"), told);
            }
            _ => self.search(record, ledger),
        }
    }

    /// A message is written again with each change, and older releases keep all in one object.
    fn search(&mut self, value: &Value, ledger: &mut Ledger) {
        let Some(calls) = value["toolCalls"].as_array() else {
            let inner = value.as_object().into_iter().flat_map(|it| it.values());
            let mut inner = inner.chain(value.as_array().into_iter().flatten());
            return match value["type"].as_str() {
                // The results are told again in the next message.
                Some("user") => {}
                Some(_) => {
                    ledger.leave_out(LeftOut::UnknownRecord, inner.any(looks_like_call).into())
                }
                None => inner.for_each(|it| self.search(it, ledger)),
            };
        };
        for call in calls {
            self.call(["id", "name", "args"], call, ledger);
            let parts = call["result"].as_array().into_iter().flatten();
            let response = parts
                .map(|it| &it["functionResponse"]["response"])
                .find(|it| it.is_object());
            if response.is_some() || is_error(call).is_some() {
                let mut told = response.map(told).unwrap_or_default();
                told.is_error = told.is_error.max(is_error(call));
                ledger.result(
                    Format::Gemini,
                    call["id"].as_str().unwrap_or_default(),
                    told,
                );
            }
        }
    }

    fn call(&mut self, [id, tool, input]: [&str; 3], call: &Value, ledger: &mut Ledger) {
        let names = [id, tool].map(|key| call[key].as_str().unwrap_or_default());
        let meaning = ledger.call(Format::Gemini, names, &call[input], time(call));
        self.subagents[0] += u64::from(matches!(meaning, Some(Meaning::Subagent)));
    }

    pub(super) fn finish(self, ledger: &mut Ledger) {
        ledger.leave_out(
            LeftOut::Subagent,
            self.subagents[0].saturating_sub(self.subagents[1]),
        );
    }
}

fn is_error(call: &Value) -> Option<bool> {
    match call["status"].as_str()? {
        "success" => Some(false),
        "error" | "cancelled" => Some(true),
        _ => None,
    }
}

/// The `response` of a `functionResponse`.
pub(super) fn told(response: &Value) -> Told {
    let error = response.get("error");
    Told {
        text: text(error.unwrap_or(&response["output"])),
        is_error: Some(error.is_some()),
        details: Value::Null,
    }
}
