//! Reads Claude Code's records: those of `--output-format stream-json`, and those under `~/.claude/projects`.

use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;
use serde_json::Value;

use super::{number_after, text, time};
use crate::claim::{Act, Claim, Exit, Outcome, Replacement, Verb};

/// Tools that act on the conversation alone. A subagent's calls are told one by one.
const TALK: &str = "Agent AskUserQuestion BashOutput CronCreate CronDelete CronList EnterPlanMode \
    ExitPlanMode KillShell ListAgents ScheduleWakeup SendMessage Skill SlashCommand StructuredOutput Task \
    TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate TodoRead TodoWrite ToolSearch WebSearch";

/// How the result of a call begins that was never carried out.
const REFUSALS: [&str; 4] = [
    "<tool_use_error>",
    "Permission to use ",
    "Claude requested permissions ",
    "This command requires approval",
];

/// The programs whose status 1 it reports as a success.
static ANSWERS_BY_STATUS: LazyLock<Regex> = LazyLock::new(|| {
    let last = r"(^|[|;&\n(])\s*(git\s+)?([ef]?grep|rg|find|diff|cmp|test|\[)\s";
    Regex::new(last).expect("the pattern is valid")
});

pub(super) fn writes(record: &Value) -> bool {
    let kind = record["type"].as_str();
    record["sessionId"].is_string() && kind.is_some()
        || record["session_id"].is_string() && matches!(kind, Some("system" | "result"))
        || record["message"].is_object() && matches!(kind, Some("assistant" | "user"))
}

#[derive(Default)]
pub(super) struct Reader {
    pub(super) claims: Vec<Claim>,
    /// The latest call of each id, with its input. A file may repeat another's records.
    calls: HashMap<String, (usize, Value)>,
}

impl Reader {
    pub(super) fn record(&mut self, record: &Value) {
        let blocks = record["message"]["content"].as_array();
        for block in blocks.into_iter().flatten() {
            match block["type"].as_str() {
                Some("tool_use") => self.call(block, record),
                Some("tool_result") => self.result(block, record),
                _ => {}
            }
        }
        if record["subtype"] == "task_notification" {
            self.background_end(record["tool_use_id"].as_str(), record["summary"].as_str());
        } else if let (Some("queue-operation"), Some(notice)) =
            (record["type"].as_str(), record["content"].as_str())
        {
            let tag = |name| {
                let (_, rest) = notice.split_once(&format!("<{name}>"))?;
                Some(rest.split_once(&format!("</{name}>"))?.0)
            };
            self.background_end(tag("tool-use-id"), tag("summary"));
        }
    }

    fn call(&mut self, block: &Value, record: &Value) {
        let [id, tool] = ["id", "name"].map(|key| block[key].as_str().unwrap_or_default());
        let input = &block["input"];
        let repeated = self.calls.get(id).is_some_and(|call| call.1 == *input);
        if !repeated && !TALK.split(' ').any(|name| name == tool) {
            self.calls
                .insert(id.into(), (self.claims.len(), input.clone()));
            let act = act(tool, input).unwrap_or(Act::Opaque);
            self.claims.push(Claim::new(id, tool, act, time(record)));
        }
    }

    fn claim(&mut self, id: Option<&str>) -> Option<&mut Claim> {
        self.claims.get_mut(self.calls.get(id?)?.0)
    }

    fn result(&mut self, block: &Value, record: &Value) {
        let Some(claim) = self.claim(block["tool_use_id"].as_str()) else {
            return;
        };
        let said = text(&block["content"]);
        let details = record
            .get("toolUseResult")
            .unwrap_or(&record["tool_use_result"]);
        if block["is_error"] == true {
            match number_after(&said, "Exit code ").filter(|_| claim.shell().is_some()) {
                Some(code) => claim.end(Exit::Code(code), None),
                None if REFUSALS.iter().any(|it| said.starts_with(it))
                    && !said.contains("ancel") =>
                {
                    claim.outcome = Outcome::Refused;
                }
                None => claim.outcome = Outcome::Stopped,
            }
            return;
        }
        let is_lenient = |claim: &Claim| {
            claim
                .shell()
                .is_some_and(|it| ANSWERS_BY_STATUS.is_match(&it.command))
        };
        let exit = if details.is_object() {
            if details["backgroundTaskId"].is_string() || details["interrupted"] == true {
                // The notice of its end may have come first.
                claim.shell().map_or(Exit::Unstated, |shell| shell.exit)
            } else {
                Exit::Code(details["returnCodeInterpretation"].is_string().into())
            }
        } else if said.starts_with("Command ") && said.contains(" background ") {
            Exit::Unstated
        } else if is_lenient(claim) {
            Exit::ZeroOrOne
        } else {
            Exit::Code(0)
        };
        claim.end(
            exit,
            details["stdout"]
                .as_str()
                .filter(|_| details["isImage"] != true),
        );
        // The user changed the text in an editor before accepting it.
        if let (Act::Files(files), true) = (&mut claim.act, details["userModified"] == true) {
            files
                .iter_mut()
                .for_each(|file| file.verb = Verb::Write(None));
        }
    }

    fn background_end(&mut self, id: Option<&str>, summary: Option<&str>) {
        // The call's description comes first, in quotes.
        let ending = summary.and_then(|summary| summary.rsplit('"').next());
        let code = ending.and_then(|it| number_after(&it[it.find("exit code ")?..], "exit code "));
        if let (Some(claim), Some(code)) = (self.claim(id), code) {
            claim.end(Exit::Code(code), None);
        }
    }
}

fn act(tool: &str, input: &Value) -> Option<Act> {
    let string = |key: &str| input[key].as_str();
    let replacement = |edit: &Value| {
        Some(Replacement {
            old: edit["old_string"].as_str()?.into(),
            new: edit["new_string"].as_str()?.into(),
        })
    };
    let verb = match tool {
        "Bash" | "Monitor" => return string("command").map(Act::shell),
        "Grep" | "Glob" => return Some(Act::Search(string("pattern")?.into())),
        "WebFetch" => return Some(Act::Fetch(string("url")?.into())),
        "NotebookEdit" => return Some(Act::file(string("notebook_path")?, Verb::Write(None))),
        "Read" => Verb::Read,
        "Write" => Verb::Write(Some(string("content")?.into())),
        "Edit" => Verb::Edit(vec![replacement(input)?]),
        "MultiEdit" => Verb::Edit(
            input["edits"]
                .as_array()?
                .iter()
                .map(replacement)
                .collect::<Option<_>>()?,
        ),
        _ => return None,
    };
    Some(Act::file(string("file_path")?, verb))
}
