//! Reads Claude Code's records: those of `--output-format stream-json`, and those under `~/.claude/projects`.

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::ledger::{Ledger, LeftOut, Told};
use super::tools::Meaning;
use super::{Format, between, looks_like_call, number_after, text, time};
use crate::claim::{Act, Claim, Exit, Outcome};

pub(super) fn writes(record: &Value) -> bool {
    let kind = record["type"].as_str();
    record["sessionId"].is_string() && kind.is_some()
        || record["session_id"].is_string()
            && matches!(kind, Some("system" | "result" | "stream_event"))
        || record["message"].is_object() && matches!(kind, Some("assistant" | "user"))
        || record["data"].is_object() && kind == Some("progress")
}

#[derive(Default)]
pub(super) struct Reader {
    /// Each call that starts a subagent, with the number of calls that its result says were made.
    subagents: HashMap<String, Option<u64>>,
    /// Whether any record is a subagent's, and how many calls those have.
    subagent_calls: Option<u64>,
    /// The calls that were streamed in pieces. A whole record should follow each.
    begun: HashSet<String>,
    called: HashSet<String>,
    typed: HashSet<String>,
}

impl Reader {
    pub(super) fn record(&mut self, record: &Value, ledger: &mut Ledger) {
        if record["type"] == "stream_event" {
            let block = &record["event"]["content_block"];
            let id = block["id"].as_str().filter(|_| block["type"] == "tool_use");
            return self.begun.extend(id.map(String::from));
        }
        let is_subagent = record["isSidechain"] == true
            || record["parent_tool_use_id"].is_string()
            || record["data"]["type"] == "agent_progress";
        let before = self.called.len();
        let found = self.search(record, record, ledger);
        if is_subagent {
            *self.subagent_calls.get_or_insert(0) += (self.called.len() - before) as u64;
        }
        let unread = if writes(record) {
            &record["message"]
        } else {
            record
        };
        ledger.leave_out(
            LeftOut::UnknownRecord,
            (!found && looks_like_call(unread)).into(),
        );
        for denial in record["permission_denials"]
            .as_array()
            .into_iter()
            .flatten()
        {
            let claim = denial["tool_use_id"]
                .as_str()
                .and_then(|id| ledger.claim(id));
            if let Some(claim) = claim.filter(|it| it.outcome == Outcome::Stopped) {
                claim.outcome = Outcome::Refused;
            }
        }
        let content = text(&record["message"]["content"]);
        if record["subtype"] == "task_notification" {
            background_end(
                ledger,
                record["tool_use_id"].as_str(),
                record["summary"].as_str(),
            );
        } else if let (Some("queue-operation"), Some(notice)) =
            (record["type"].as_str(), record["content"].as_str())
        {
            background_end(
                ledger,
                between(notice, "tool-use-id"),
                between(notice, "summary"),
            );
        } else if record["type"] == "user"
            && content.starts_with("<bash-input>")
            && let Some(command) = between(&content, "bash-input")
        {
            let id = record["uuid"].as_str().unwrap_or_default();
            if id.is_empty() || self.typed.insert(id.into()) {
                let place = ledger.add(id, Claim::TYPED, Act::shell(command), time(record));
                ledger.claims[place].end(Exit::Unstated, None);
            }
        }
    }

    /// Takes each call and result in `value`, however deep: a subagent's lie inside a progress record.
    /// `record` is the innermost record around it. Says whether there was any.
    fn search(&mut self, value: &Value, record: &Value, ledger: &mut Ledger) -> bool {
        let mut found = false;
        match (value, value["type"].as_str()) {
            // Some programs give a whole record the type of the block in it.
            (_, Some("tool_use" | "tool_result")) if value["message"].is_object() => {
                return self.search(&value["message"], value, ledger);
            }
            // The model's maker carries this out.
            (_, Some("server_tool_use")) => {}
            (_, Some("tool_use" | "mcp_tool_use")) => self.call(value, record, ledger),
            (_, Some("tool_result" | "mcp_tool_result")) => self.result(value, record, ledger),
            (Value::Array(list), _) => {
                list.iter()
                    .for_each(|it| found |= self.search(it, record, ledger));
                return found;
            }
            (Value::Object(fields), _) => {
                let record = if value["message"]["content"].is_array() {
                    value
                } else {
                    record
                };
                // These hold a tool's own data, which may be anything.
                let is_data =
                    |key: &str| matches!(key, "toolUseResult" | "tool_use_result" | "attachment");
                for (_, inner) in fields.iter().filter(|it| !is_data(it.0)) {
                    found |= self.search(inner, record, ledger);
                }
                return found;
            }
            _ => return false,
        }
        true
    }

    fn call(&mut self, block: &Value, record: &Value, ledger: &mut Ledger) {
        let [id, tool] = ["id", "name"].map(|key| block[key].as_str().unwrap_or_default());
        let tool = match block["server_name"].as_str() {
            Some(server) => format!("mcp__{server}__{tool}"),
            None => tool.into(),
        };
        self.called.insert(id.into());
        let meaning = ledger.call(
            Format::ClaudeCode,
            [id, &tool],
            &block["input"],
            time(record),
        );
        if let Some(Meaning::Subagent) = meaning {
            self.subagents.insert(id.into(), None);
        }
    }

    fn result(&mut self, block: &Value, record: &Value, ledger: &mut Ledger) {
        let id = block["tool_use_id"].as_str().unwrap_or_default();
        let details = record.get("toolUseResult");
        let details = details.unwrap_or(&record["tool_use_result"]);
        let is_error = block["is_error"].as_bool();
        let is_error = is_error.or(block["is_error"].is_null().then_some(false));
        let text = text(&block["content"]);
        if let Some(calls) = self.subagents.get_mut(id) {
            let never_began = is_error == Some(true) && text.starts_with("<tool_use_error>");
            *calls = (details["totalToolUseCount"].as_u64()).or(never_began.then_some(0));
        }
        let content = &block["content"];
        let is_readable = content.is_string() || content.is_array() || content.is_null();
        let told = Told {
            text,
            is_error: is_error.filter(|_| is_readable),
            details: details.clone(),
        };
        ledger.result(Format::ClaudeCode, id, told);
        // Newer releases mark a call that the user or a rule stopped, whatever its text.
        let claim = ledger.claim(id).filter(|it| it.outcome == Outcome::Stopped);
        if let Some(claim) = claim.filter(|_| record["toolDenialKind"].is_string()) {
            claim.outcome = Outcome::Aborted;
        }
    }

    pub(super) fn finish(self, ledger: &mut Ledger) {
        let unfinished = self.begun.difference(&self.called).count();
        ledger.leave_out(LeftOut::UnknownRecord, unfinished as u64);
        let told =
            (self.subagents.values().flatten()).fold(0, |sum: u64, &it| sum.saturating_add(it));
        if self.subagent_calls.is_none_or(|seen| seen < told) {
            let working = self.subagents.values().filter(|it| **it != Some(0));
            ledger.leave_out(LeftOut::Subagent, working.count() as u64);
        }
    }
}

fn background_end(ledger: &mut Ledger, id: Option<&str>, summary: Option<&str>) {
    // The call's description comes first, in quotes.
    let ending = summary.and_then(|summary| summary.rsplit('"').next());
    let code = ending.and_then(|it| number_after(&it[it.find("exit code ")?..], "exit code "));
    if let (Some(claim), Some(code)) = (id.and_then(|id| ledger.claim(id)), code) {
        claim.end(Exit::Code(code), None);
    }
}
