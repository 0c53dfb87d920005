//! Reads what Codex itself reports of a call: an item, or in older releases an event.

use deed_agents::shell::last_name;
use serde_json::Value;

use super::results::codex_exit;
use super::{looks_like_call, patch, tools, whole};
use crate::claim::{Act, Claim, Exit, FileAct, Outcome, Verb};

pub(super) struct Item<'a> {
    pub(super) id: &'a str,
    pub(super) tool: String,
    /// `Opaque` also for an event that ends a call without telling it again.
    pub(super) act: Act,
    record: &'a Value,
}

fn kind(record: &Value) -> String {
    tools::bare(
        record["type"]
            .as_str()
            .or(record["item_type"].as_str())
            .unwrap_or_default(),
    )
}

pub(super) fn is_event(kind: &str) -> bool {
    let subject = kind.strip_suffix("_begin").or(kind.strip_suffix("_end"));
    matches!(
        subject,
        Some("exec_command" | "patch_apply" | "mcp_tool_call")
    )
}

/// Whether a record that is no [`Item`] may still tell of something that was done.
pub(super) fn may_act(record: &Value) -> bool {
    let kind = kind(record);
    let is_talk = kind.starts_with("collab") || kind.starts_with("websearch");
    !is_talk && !is_interaction(record) && looks_like_call(record)
}

/// Polling a running command is told as that command again.
fn is_interaction(record: &Value) -> bool {
    record["source"] == "unified_exec_interaction"
}

impl<'a> Item<'a> {
    pub(super) fn read(record: &'a Value) -> Option<Self> {
        let (tool, act) = match &*kind(record) {
            _ if is_interaction(record) => return None,
            "commandexecution" | "execcommandbegin" | "execcommandend" => {
                let is_typed = record["source"] == "user_shell";
                let act = command(&record["command"]).map_or(Act::Opaque, |it| Act::shell(&it));
                (
                    if is_typed {
                        Claim::TYPED
                    } else {
                        "exec_command"
                    }
                    .into(),
                    act,
                )
            }
            "filechange" | "patchapplybegin" | "patchapplyend" => {
                let files = Some(patch::reported(&record["changes"])).filter(|it| !it.is_empty());
                ("apply_patch".into(), files.map_or(Act::Opaque, Act::Files))
            }
            "mcptoolcall" | "mcptoolcallbegin" | "mcptoolcallend" => {
                let call = record.get("invocation").unwrap_or(record);
                let [server, tool] =
                    ["server", "tool"].map(|it| call[it].as_str().unwrap_or_default());
                (format!("mcp__{server}__{tool}"), Act::Opaque)
            }
            _ => return None,
        };
        let id = record["call_id"].as_str().or(record["id"].as_str());
        Some(Self {
            id: id.unwrap_or_default(),
            tool,
            act,
            record,
        })
    }

    /// Adds this to what `claim` already says of the call.
    pub(super) fn apply(self, claim: &mut Claim) {
        let (record, code) = (self.record, whole(&self.record["exit_code"]));
        let status = record["status"].as_str().unwrap_or_default();
        let ended = match code.map_or(Exit::Unstated, codex_exit) {
            // Any other status makes an item `failed`.
            Exit::Unstated if status == "completed" => Exit::Code(0),
            ended => ended,
        };
        let has_begun = status == "in_progress" || kind(record).ends_with("begin");
        let told = claim.shell().map_or(Exit::Unstated, |shell| shell.exit);
        claim.inconsistent |= told != Exit::Unstated && told != ended && !has_begun;
        if self.act != Act::Opaque && !(has_begun && claim.outcome == Outcome::Done) {
            claim.inconsistent |= claim.act != Act::Opaque && !agree(&claim.act, &self.act);
            claim.act = self.act;
        }
        let (is_command, was_done) = (claim.shell().is_some(), claim.outcome == Outcome::Done);
        // A command counts as done from its start, so only a status shows that it ended.
        let had_ended = was_done && (!is_command || told != Exit::Unstated);
        let has_failed = status == "failed" || record["success"] == false;
        match status {
            "declined" if had_ended => claim.inconsistent = true,
            "declined" => claim.outcome = Outcome::Refused,
            _ if has_begun && (was_done || !is_command) => {}
            _ if has_failed && code.is_none() && had_ended => {}
            _ if has_failed && !is_command => claim.outcome = Outcome::Aborted,
            _ if has_failed && code.is_none() => claim.outcome = Outcome::Stopped,
            _ if code.is_none() && !record["exit_code"].is_null() => {
                claim.outcome = Outcome::Unreadable
            }
            _ => claim.end(ended, record["aggregated_output"].as_str()),
        }
    }
}

/// The script in an item's command: a list of arguments, or those joined for a shell.
fn command(command: &Value) -> Option<String> {
    tools::joined(&match command {
        Value::String(line) => shlex::split(line)?,
        list => serde_json::from_value(list.clone()).ok()?,
    })
}

/// What two tellings of one call have in common. A patch has relative paths, and its report whole ones.
pub(crate) fn key(tool: &str, act: &Act) -> String {
    match act {
        Act::Shell(shell) => shell.command.clone(),
        Act::Files(files) => {
            let mut names = Vec::from_iter(files.iter().map(|it| last_name(it.path.as_bytes())));
            names.sort_unstable();
            names.dedup();
            format!("\0{}", String::from_utf8_lossy(&names.join(&b'/')))
        }
        _ => format!("\0\0{}", tools::bare(tool)),
    }
}

/// Whether two tellings are of one call. A patch has other context than its report.
fn agree(first: &Act, second: &Act) -> bool {
    let differ = |a: &FileAct, b: &FileAct| {
        b.path.ends_with(&format!("/{}", a.path))
            && matches!((&a.verb, &b.verb), (Verb::Write(Some(a)), Verb::Write(Some(b))) if !a.lines().eq(b.lines()))
    };
    key("", first) == key("", second)
        && !matches!((first, second), (Act::Files(a), Act::Files(b)) if a.len() == 1 && differ(&a[0], &b[0]))
}
