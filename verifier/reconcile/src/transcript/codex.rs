//! Reads Codex's records: those of `exec --json`, and those under `~/.codex/sessions`.
//!
//! A session's file tells a call twice: as the model made it, and as an item once it has ended. A call
//! that was refused, or stopped by Codex's own sandbox, has no item.

use std::sync::LazyLock;
use std::time::SystemTime;

use foldhash::HashMap;
use regex::Regex;
use serde_json::Value;

use super::{number_after, patch, text, time, whole};
use crate::claim::{Act, Claim, Exit, FileAct, Outcome, Verb, last_name, script};

/// Tools that act on the conversation alone, or on a command that has its own call.
const TALK: &str = "close_agent create_goal followup_task get_goal interrupt_agent list_agent_models \
    list_agents request_user_input request_user_input_async resume_agent send_input send_message \
    spawn_agent tool_search update_goal update_plan wait wait_agent write_stdin";

/// A command or a patch that the JavaScript of an `exec` call spells out.
static SCRIPTED: LazyLock<Regex> = LazyLock::new(|| {
    let call = r#"tools\.(?:(exec_command)\(\s*\{\s*"?cmd"?\s*:|apply_patch\()\s*("(?:[^"\\]|\\.)*")\s*[,})]"#;
    Regex::new(call).expect("the pattern is valid")
});

pub(super) fn writes(record: &Value) -> bool {
    match record["type"].as_str() {
        Some("session_meta" | "turn_context" | "response_item" | "event_msg") => {
            record["payload"].is_object()
        }
        Some(kind) => matches!(
            kind,
            "thread.started" | "turn.started" | "item.started" | "item.completed"
        ),
        None => false,
    }
}

#[derive(Default)]
pub(super) struct Reader {
    claims: Vec<Claim>,
    /// The claim of each call's id.
    calls: HashMap<String, usize>,
    /// The calls that an `exec` call spells out, for as long as no item has told of them.
    scripted: Vec<Claim>,
    /// What has been read. A subagent's file may begin with its parent's records.
    seen: foldhash::HashSet<String>,
}

impl Reader {
    pub(super) fn record(&mut self, record: &Value) {
        let (payload, time) = (&record["payload"], time(record));
        let kind = payload["type"].as_str().or(record["type"].as_str());
        let kind = kind.unwrap_or_default();
        let is_call = kind.ends_with("_call") || kind.ends_with("_call_output");
        if (is_call || kind == "item_completed") && !self.seen.insert(payload.to_string()) {
            return;
        }
        match kind {
            // The ids of items on stdout begin anew.
            "thread.started" => self.calls.clear(),
            "item.started" | "item.completed" => self.item(&record["item"], time),
            "item_completed" => self.item(&payload["item"], time),
            "function_call" | "custom_tool_call" => self.call(payload, time),
            "function_call_output" | "custom_tool_call_output" => self.result(payload),
            _ => {}
        }
    }

    pub(super) fn finish(mut self) -> Vec<Claim> {
        self.claims.append(&mut self.scripted);
        self.claims
    }

    fn add(&mut self, claim: Claim) -> usize {
        self.calls.insert(claim.id.clone(), self.claims.len());
        self.claims.push(claim);
        self.claims.len() - 1
    }

    fn call(&mut self, call: &Value, time: Option<SystemTime>) {
        let [id, tool, input] =
            ["call_id", "name", "input"].map(|key| call[key].as_str().unwrap_or_default());
        let arguments = call["arguments"]
            .as_str()
            .and_then(|it| serde_json::from_str(it).ok());
        let arguments: Value = arguments.unwrap_or_default();
        let act = match tool {
            "exec" => return self.script(id, input, time),
            "exec_command" => arguments["cmd"].as_str().map(command),
            "shell" | "shell_command" => match &arguments["command"] {
                Value::String(text) => Some(command(text)),
                argv => unwrapped(argv).map(|text| command(&text)),
            },
            "apply_patch" => Some(Act::Files(patch::asked(
                arguments["input"].as_str().unwrap_or(input),
            ))),
            "view_image" => arguments["path"]
                .as_str()
                .map(|path| Act::file(path, Verb::Read)),
            _ if TALK.split(' ').any(|name| name == tool) => return,
            _ => None,
        };
        self.add(Claim::new(id, tool, act.unwrap_or(Act::Opaque), time));
    }

    fn script(&mut self, id: &str, source: &str, time: Option<SystemTime>) {
        for found in SCRIPTED.captures_iter(source) {
            if let Ok(literal) = serde_json::from_str::<String>(&found[2]) {
                self.scripted.push(match found.get(1) {
                    Some(tool) => Claim::new(id, tool.as_str(), command(&literal), time),
                    None => Claim::new(id, "apply_patch", Act::Files(patch::asked(&literal)), time),
                });
            }
        }
    }

    fn result(&mut self, result: &Value) {
        let (id, said) = (
            result["call_id"].as_str().unwrap_or_default(),
            text(&result["output"]),
        );
        for claim in self.scripted.iter_mut().filter(|claim| claim.id == id) {
            if said.starts_with("Script failed") || said.contains("apply_patch verification failed")
            {
                claim.outcome = Outcome::Stopped;
            }
        }
        let Some(claim) = self.calls.get(id).map(|&index| &mut self.claims[index]) else {
            return;
        };
        // The command's own output follows this line, and may say anything.
        let head = said.split("\nOutput:\n").next().unwrap_or_default();
        let labels = ["Process exited with code ", "Exit code: "];
        let code = head
            .lines()
            .find_map(|line| labels.iter().find_map(|it| number_after(line, it)));
        match (claim.outcome, claim.shell().map(|shell| shell.exit), code) {
            (Outcome::Open, Some(_), Some(code)) => claim.end(exit(code), None),
            (Outcome::Open, None, Some(0)) => claim.outcome = Outcome::Done,
            (Outcome::Open, ..) => {
                claim.outcome = if head.contains("Process running with ")
                    || claim.tool == "view_image" && said.is_empty()
                {
                    Outcome::Done
                } else if head.contains("Rejected(") || head.contains(" verification failed") {
                    Outcome::Refused
                } else {
                    Outcome::Stopped
                };
            }
            (_, Some(told @ Exit::Code(_)), Some(code)) => claim.inconsistent |= told != exit(code),
            _ => {}
        }
    }

    fn item(&mut self, item: &Value, time: Option<SystemTime>) {
        let (tool, act) = match item["type"].as_str() {
            Some("CommandExecution" | "command_execution") => (
                "exec_command",
                unwrapped(&item["command"]).map_or(Act::Opaque, |it| Act::shell(&it)),
            ),
            Some("FileChange" | "file_change") => {
                ("apply_patch", Act::Files(patch::reported(&item["changes"])))
            }
            Some("McpToolCall" | "mcp_tool_call") => {
                (item["tool"].as_str().unwrap_or("mcp"), Act::Opaque)
            }
            _ => return,
        };
        // Typing into a running command is told as that command again.
        if item["source"] == "unified_exec_interaction" {
            return;
        }
        if let Some(index) = self.scripted.iter().rposition(|it| agree(&it.act, &act)) {
            self.scripted.remove(index);
        }
        let id = item["id"].as_str().unwrap_or_default();
        let index = match self.calls.get(id) {
            Some(&index) => index,
            None => self.add(Claim::new(id, tool, act.clone(), time)),
        };
        let claim = &mut self.claims[index];
        let code = whole(&item["exit_code"]);
        let ended = match code.map_or(Exit::Unstated, exit) {
            // Any other status makes an item `failed`.
            Exit::Unstated if item["status"] == "completed" => Exit::Code(0),
            ended => ended,
        };
        let told = claim.shell().map_or(Exit::Unstated, |shell| shell.exit);
        claim.inconsistent |= !agree(&claim.act, &act) || told != Exit::Unstated && told != ended;
        claim.act = act;
        match item["status"].as_str() {
            Some("declined") => claim.outcome = Outcome::Refused,
            Some("in_progress") if claim.shell().is_none() => {}
            Some("failed") if code.is_none() => claim.outcome = Outcome::Stopped,
            _ => claim.end(ended, item["aggregated_output"].as_str()),
        }
    }
}

/// Codex says -1 of a command that it ended itself.
fn exit(code: i64) -> Exit {
    if code == -1 {
        Exit::Unstated
    } else {
        Exit::Code(code)
    }
}

/// Codex applies a patch itself when a command is nothing but a call of `apply_patch`.
fn command(text: &str) -> Act {
    static PATCH: LazyLock<Regex> = LazyLock::new(|| {
        let whole = r#"(?s)^\s*(?:cd \S+ && )?apply_?patch\s*<<\s*['"]?\w+['"]?\n(\*\*\* Begin Patch\n.*\n\*\*\* End Patch)\s+\w+\s*$"#;
        Regex::new(whole).expect("the pattern is valid")
    });
    PATCH
        .captures(text)
        .map_or_else(|| Act::shell(text), |it| Act::Files(patch::asked(&it[1])))
}

/// The script in an item's command: a list of arguments, or those joined for a shell.
fn unwrapped(command: &Value) -> Option<String> {
    let argv: Vec<String> = match command {
        Value::String(line) => shlex::split(line)?,
        list => serde_json::from_value(list.clone()).ok()?,
    };
    let bytes = Vec::from_iter(argv.iter().map(String::as_bytes));
    match script(&bytes) {
        Some(script) => Some(String::from_utf8_lossy(script).into()),
        None => shlex::try_join(argv.iter().map(String::as_str)).ok(),
    }
}

/// Whether two tellings are of one call. A patch has relative paths, and other context than its report.
fn agree(first: &Act, second: &Act) -> bool {
    let key = |files: &[FileAct]| {
        let mut names = Vec::from_iter(
            files
                .iter()
                .map(|it| last_name(it.path.as_bytes()).to_vec()),
        );
        names.sort();
        names.dedup();
        names
    };
    let differ = |a: &FileAct, b: &FileAct| {
        b.path.ends_with(&format!("/{}", a.path))
            && matches!((&a.verb, &b.verb), (Verb::Write(Some(a)), Verb::Write(Some(b))) if !a.lines().eq(b.lines()))
    };
    match (first, second) {
        (Act::Shell(first), Act::Shell(second)) => first.command == second.command,
        (Act::Files(first), Act::Files(second)) => {
            key(first) == key(second)
                && (first.len() > 1 || !first.iter().zip(second).any(|(a, b)| differ(a, b)))
        }
        _ => first == second,
    }
}
