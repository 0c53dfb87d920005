//! Reads Codex's records: those of `exec --json`, and those under `~/.codex/sessions`.
//!
//! A session's file tells a call twice: as the model made it, and as an item or an event once it has
//! ended. A call that was refused, or stopped by Codex's own sandbox, has no item.

use std::time::SystemTime;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::items::{self, Item};
use super::ledger::{Ledger, LeftOut, Told};
use super::results::{codex_code, codex_exit, codex_head};
use super::tools::{self, Meaning};
use super::{Format, between, lines, looks_like_call, number_after, script, text, time};
use crate::claim::{Act, Claim, Exit, Outcome};

pub(super) fn writes(record: &Value) -> bool {
    match record["type"].as_str() {
        Some("session_meta" | "turn_context" | "response_item" | "event_msg" | "compacted") => {
            record["payload"].is_object()
        }
        Some("thread.started" | "turn.started" | "item.started" | "item.completed") => true,
        // The first releases put no envelope around a record.
        Some("function_call" | "function_call_output" | "local_shell_call") => {
            record["call_id"].is_string()
        }
        Some(_) => false,
        None => record["record_type"] == "state" || record["msg"]["type"].is_string(),
    }
}

#[derive(Default)]
pub(super) struct Reader {
    /// The calls that scripts spell out. One is taken out when an item tells of it.
    scripted: Vec<Option<Claim>>,
    /// The places in `scripted` by each script's id, and by [`items::key`].
    by_script: HashMap<String, Vec<usize>>,
    by_key: HashMap<String, Vec<usize>>,
    /// For each script with calls that it does not spell out, how many of those no item has told.
    untold: Vec<u64>,
    /// The claim of each running command, by its session's number. Then the same by the id of a call that polls it.
    sessions: HashMap<i64, usize>,
    polls: HashMap<String, usize>,
    /// The commands that the user typed, as the model is told of them.
    typed: Vec<Claim>,
    /// How many subagents were started, and how many have a transcript here.
    subagents: [u64; 2],
    /// What has been read. A subagent's file may begin with its parent's records.
    seen: HashSet<blake3::Hash>,
}

impl Reader {
    pub(super) fn record(&mut self, record: &Value, ledger: &mut Ledger) {
        let inner = ["payload", "msg"].iter().find_map(|key| record.get(key));
        let (payload, time) = (inner.unwrap_or(record), time(record));
        let kind = payload["type"].as_str().or(record["type"].as_str());
        let kind = kind.unwrap_or_default();
        let id = payload["call_id"].as_str().or(payload["id"].as_str());
        if (id.is_some() || kind == "item_completed" && payload["item"]["id"].is_string())
            && !self
                .seen
                .insert(blake3::hash(payload.to_string().as_bytes()))
        {
            return;
        }
        let id = id.unwrap_or_default();
        match kind {
            // The ids of items on stdout begin anew.
            "thread.started" => ledger.forget_ids(),
            "session_meta" => {
                self.subagents[1] += u64::from(!payload["source"]["subagent"].is_null())
            }
            "item.started" | "item.updated" | "item.completed" | "item_completed" => {
                let item = &payload["item"];
                let is_spawn = kind == "item.completed" && item["tool"] == "spawn_agent";
                self.subagents[0] += u64::from(is_spawn);
                self.item(item, time, ledger);
            }
            "function_call" | "custom_tool_call" => {
                let [space, name] =
                    ["namespace", "name"].map(|it| payload[it].as_str().unwrap_or_default());
                let arguments = payload.get("arguments").unwrap_or(&payload["input"]);
                let parsed = arguments.as_str().and_then(lines::embedded);
                let input = parsed
                    .as_ref()
                    .or(payload.get("input"))
                    .unwrap_or(arguments);
                self.call([id, &tool_name(space, name)], input, time, ledger);
            }
            "local_shell_call" => self.call([id, "local_shell"], &payload["action"], time, ledger),
            "function_call_output" | "custom_tool_call_output" | "local_shell_call_output" => {
                let output = &payload["output"];
                let said = match output.get("content") {
                    None if output.is_object() => output.to_string(),
                    content => text(content.unwrap_or(output)),
                };
                self.result(id, said, ledger);
            }
            "message" if payload["role"] == "user" => {
                self.typed.extend(typed(&text(&payload["content"]), time))
            }
            // The model's maker carries these out, or they repeat other records.
            "web_search_call"
            | "tool_search_call"
            | "image_generation_call"
            | "compacted"
            | "turn_context"
            | "item_started"
            | "exec_approval_request" => {}
            _ if items::is_event(kind) => self.item(payload, time, ledger),
            _ => {
                let is_known = record["type"] == "event_msg"
                    || record["type"] != "response_item" && inner.is_some();
                ledger.leave_out(
                    LeftOut::UnknownRecord,
                    (!is_known && looks_like_call(payload)).into(),
                );
            }
        }
    }

    pub(super) fn call(
        &mut self,
        names: [&str; 2],
        input: &Value,
        time: Option<SystemTime>,
        ledger: &mut Ledger,
    ) {
        match ledger.call(Format::Codex, names, input, time) {
            Some(Meaning::Script(source)) => self.script(names[0], &source, time, ledger),
            Some(Meaning::Subagent) => self.subagents[0] += 1,
            _ => {
                let session = input["session_id"]
                    .as_i64()
                    .and_then(|it| self.sessions.get(&it));
                self.polls
                    .extend(session.map(|&place| (names[0].into(), place)));
            }
        }
    }

    fn script(&mut self, id: &str, source: &str, time: Option<SystemTime>, ledger: &mut Ledger) {
        let script::Calls {
            spelled,
            mut untold,
        } = script::calls(source);
        for (tool, input) in spelled {
            match tools::meaning(Format::Codex, &tool, &input) {
                Meaning::Talk => {}
                Meaning::Subagent => self.subagents[0] += 1,
                Meaning::TypedInput => ledger.leave_out(LeftOut::TypedInput, 1),
                Meaning::Act(act) if act != Act::Opaque || tool.starts_with("mcp_") => {
                    let place = self.scripted.len();
                    self.by_script.entry(id.into()).or_default().push(place);
                    self.by_key
                        .entry(items::key(&tool, &act))
                        .or_default()
                        .push(place);
                    self.scripted.push(Some(Claim::new(id, &tool, act, time)));
                }
                _ => untold += 1,
            }
        }
        self.untold.extend((untold > 0).then_some(untold));
    }

    pub(super) fn result(&mut self, id: &str, text: String, ledger: &mut Ledger) {
        let places = self.by_script.get(id).into_iter().flatten().copied();
        let open = Vec::from_iter(places.filter(|&it| self.scripted[it].is_some()));
        // An error stops a script, so it speaks for one call only.
        if let [place] = open[..]
            && let Some(claim) = &mut self.scripted[place]
            && text.starts_with("Script failed")
        {
            let is_patch = claim.shell().is_none();
            claim.outcome = match text.contains("Rejected(")
                || is_patch && text.contains(" verification failed")
            {
                true => Outcome::Aborted,
                false => Outcome::Stopped,
            };
        }
        let mut head = codex_head(&text).lines();
        let session = head.find_map(|it| number_after(it, "Process running with session ID "));
        self.sessions.extend(session.zip(ledger.place(id)));
        if let (Some(&place), Some(code)) = (self.polls.get(id), codex_code(&text))
            && ledger.claims[place]
                .shell()
                .is_some_and(|it| it.exit == Exit::Unstated)
        {
            ledger.claims[place].end(codex_exit(code), None);
        }
        let is_error = Some(false);
        ledger.result(
            Format::Codex,
            id,
            Told {
                text,
                is_error,
                ..Told::default()
            },
        );
    }

    fn item(&mut self, record: &Value, time: Option<SystemTime>, ledger: &mut Ledger) {
        let Some(item) = Item::read(record) else {
            return ledger.leave_out(LeftOut::UnknownRecord, items::may_act(record).into());
        };
        let place = ledger.place(item.id).filter(|_| !item.id.is_empty());
        let place = place.unwrap_or_else(|| {
            let spelled = self.by_key.get_mut(&items::key(&item.tool, &item.act));
            let mut act = item.act.clone();
            if let Some(call) = spelled
                .and_then(Vec::pop)
                .and_then(|it| self.scripted[it].take())
            {
                act = call.act;
            } else if let Some(count) = self.untold.last_mut().filter(|_| item.tool != Claim::TYPED)
            {
                *count -= 1;
                self.untold.pop_if(|count| *count == 0);
            }
            ledger.add(item.id, &item.tool, act, time)
        });
        item.apply(&mut ledger.claims[place]);
    }

    /// With `has_subagents`, the calls of subagents are among those read, whatever files there were.
    pub(super) fn finish(self, ledger: &mut Ledger, has_subagents: bool) {
        ledger.leave_out(LeftOut::Script, self.untold.len() as u64);
        let missing = self.subagents[0].saturating_sub(self.subagents[1]);
        ledger.leave_out(LeftOut::Subagent, if has_subagents { 0 } else { missing });
        ledger.claims.extend(self.scripted.into_iter().flatten());
        let key = |claim: &Claim| items::key(&claim.tool, &claim.act).trim().to_owned();
        let mut told = HashMap::<String, isize>::default();
        for claim in ledger.claims.iter().filter(|it| it.tool == Claim::TYPED) {
            *told.entry(key(claim)).or_default() += 1;
        }
        ledger.claims.extend(self.typed.into_iter().filter(|claim| {
            let items = told.entry(key(claim)).or_default();
            *items -= 1;
            *items < 0
        }));
    }
}

/// A tool's name. One of an MCP server becomes `mcp__SERVER__TOOL`, as for Claude Code.
pub(super) fn tool_name(namespace: &str, name: &str) -> String {
    match namespace.starts_with("mcp_") {
        true => format!(
            "{}__{}",
            namespace.trim_end_matches('_'),
            name.trim_start_matches('_')
        ),
        false => name.into(),
    }
}

/// The command in a message that tells the model of one that the user typed.
fn typed(message: &str, time: Option<SystemTime>) -> Option<Claim> {
    let inside = message.strip_prefix("<user_shell_command>")?;
    let act = between(inside, "command").map_or(Act::Opaque, |it| Act::shell(it.trim()));
    let mut claim = Claim::new("", Claim::TYPED, act, time);
    let code = between(inside, "result").and_then(codex_code);
    claim.end(code.map_or(Exit::Unstated, codex_exit), None);
    Some(claim)
}
