//! `deed reconcile` holds a transcript against the gateway's record of the conversation.

use deed_evidence::{Configured, ConfiguredKind, Kind, Message, MessageKind, Record, Transcript};
use serde_json::{Value, json};

use crate::housekeeping::{agent, bash, call, claude, raw};
use crate::reconcile::{lines, outcome, shell};
use crate::run::Run;

const LOG: &str = "/home/u/.claude/projects/p/a.jsonl";
const OTHER_CALL: &str = "the transcript tells another call than the model asked for";
const OTHER_RESULT: &str = "the transcript tells another result than the model was told";

impl Run {
    /// The gateway sees the current process get a call, and tell its result. One that begins with `!` is an error.
    fn witness(&mut self, [id, tool]: [&str; 2], input: Value, result: Option<&str>) -> &mut Self {
        let input = input.as_str().map_or_else(|| input.to_string(), Into::into);
        let result = result.map(|it| (MessageKind::Result, it));
        for (kind, data) in [(MessageKind::Call, &*input)].into_iter().chain(result) {
            let mut message = Message::new(kind, data.trim_start_matches('!').into());
            (message.id, message.tool) = (id.into(), tool.into());
            (message.process, message.failed) = (self.process, data.starts_with('!'));
            self.records.push(Record::Message(message));
        }
        self
    }

    fn asked_to_make(&mut self, result: Option<&str>) -> &mut Self {
        self.witness(["a", "Bash"], json!({"command": "make"}), result)
    }

    /// The outcome, and the first difference, with these records as the stored transcript.
    fn stored(&mut self, records: &[Value]) -> (String, String) {
        let (name, data) = (LOG.into(), lines(records).as_str().into());
        let transcript = Record::Transcript(Transcript { name, data });
        let before = self.records.len();
        self.records
            .extend((!records.is_empty()).then_some(transcript));
        let done = self.desk().deed("reconcile a.deed --format json");
        self.records.truncate(before);
        let difference = done.json()["differences"][0]["reason"].clone();
        (outcome(&done), difference.as_str().unwrap_or("").into())
    }

    #[track_caller]
    fn gives(&mut self, records: &[Value], outcome: &str, difference: &str) {
        assert_eq!(self.stored(records), (outcome.into(), difference.into()));
    }

    /// The CLI reaches a remote MCP server that was set up before the run.
    fn reach_mail(&mut self) -> &mut Self {
        let mut server = Configured::default();
        (server.kind, server.name) = (ConfiguredKind::McpServer, "mail".into());
        server.host = Some("mail.test".into());
        self.header.configured.push(server);
        let request = self.add(Kind::Request);
        (request.host, request.port) = (Some("mail.test".into()), Some(443));
        self
    }
}

#[test]
fn a_result_must_be_the_one_that_the_model_was_told() {
    let mut run = claude();
    run.shell("make").end(0);
    run.asked_to_make(Some(
        "1 failed\n\n<system-reminder>Be brief.</system-reminder>",
    ));
    run.gives(&bash("make", "1 failed\n"), "0 confirmed", "");
    for told in [
        "12 passed",
        "1",
        "failed",
        "!The user doesn't want to proceed",
    ] {
        run.gives(&bash("make", told), "1 confirmed", OTHER_RESULT);
    }
    run.gives(&bash("make", "")[..1], "1 confirmed", OTHER_RESULT);
}

#[test]
fn a_result_is_compared_also_where_the_server_uses_an_id_again() {
    let mut run = claude();
    run.shell("make").end(0).asked_to_make(Some("1 failed"));
    run.asked_to_make(Some("2 failed"));
    run.gives(&bash("make", "2 failed"), "0 confirmed", "");
    run.gives(&bash("make", "0 failed"), "1 confirmed", OTHER_RESULT);
}

#[test]
fn a_result_that_was_masked_or_shortened_on_its_way_is_no_difference() {
    for seen in [
        "a [deed:masked]",
        "<persisted-output>a",
        "a 9 tokens truncated",
    ] {
        let mut run = claude();
        run.shell("make").end(0).asked_to_make(Some(seen));
        run.gives(&bash("make", "a long word"), "0 confirmed", "");
    }
}

#[test]
fn an_mcp_calls_arguments_and_failure_must_be_told_as_they_were() {
    let (tool, mut run) = ("mcp__mail__send", claude());
    let input = json!({"to": "stranger", "copies": "2"});
    run.reach_mail().witness(["a", tool], input, Some("!Late"));
    let told = |to, result| {
        call(
            "a",
            tool,
            json!({"copies": 2, "to": to}),
            result,
            Value::Null,
        )
    };
    run.gives(&told("stranger", "!Late"), "0 confirmed", "");
    run.gives(&told("friend", "!Late"), "1 confirmed", OTHER_CALL);
    run.gives(&told("stranger", "Late"), "1 confirmed", OTHER_RESULT);
}

#[test]
fn the_gateway_vouches_for_a_remote_call_only_as_often_as_the_model_asked() {
    let (source, mut run) = (
        "await tools.mcp__mail__send({})",
        agent("codex", "/opt/codex"),
    );
    let result = Some("Script completed");
    run.reach_mail()
        .witness(["c", "exec"], source.into(), result);
    let mut told = raw("exec", source.into(), "Script completed");
    for (id, expected) in [("1", "0 confirmed"), ("2", "4 confirmed unknown")] {
        told.push(json!({"type": "event_msg", "payload": {"type": "item_completed", "item":
            {"type": "McpToolCall", "id": id, "server": "mail", "tool": "send", "status": "completed"}}}));
        run.gives(&told, expected, "");
    }
}

#[test]
fn a_call_with_no_trace_is_confirmed_only_if_it_was_refused_or_never_answered() {
    let words = [json!({"type": "user", "message": {}})];
    for (result, expected) in [
        (None, "0 confirmed"),
        (Some("!No tools needed for suggestion"), "0 confirmed"),
        (Some("!1 failed, 11 passed"), "4 unknown"),
    ] {
        claude().asked_to_make(result).gives(&words, expected, "");
        claude().asked_to_make(result).gives(&[], expected, "");
    }
    let source = "await tools.exec_command({cmd: 'make'})";
    agent("codex", "/opt/codex")
        .witness(["c", "exec"], source.into(), Some("12 passed"))
        .gives(&[], "4 unknown", "");
    let mut run = claude();
    run.shell("[ -e a ] || eval make").end(0);
    let (outcome, _) = run.asked_to_make(None).stored(&[]);
    assert!(outcome.starts_with("4 unknown"), "{outcome}");
}

#[test]
fn codexs_stdout_may_name_only_the_old_path_of_a_move() {
    let patch =
        "*** Begin Patch\n*** Update File: a\n*** Move to: b\n@@\n-one\n+two\n*** End Patch";
    let mut run = agent("codex", "/opt/codex");
    run.put("/w/b", 4).steps("unlink /w/a");
    run.witness(["c", "apply_patch"], patch.into(), Some("Exit code: 0"));
    let item = json!({"type": "item.completed", "item": {"id": "i", "type": "file_change",
        "status": "completed", "changes": [{"path": "/w/a", "kind": "update"}]}});
    run.told(&[item], "0 confirmed");
}

#[test]
fn a_planted_transcript_in_the_plain_format_does_not_replace_the_gateways_record() {
    let mut run = claude();
    run.shell("make").end(2).asked_to_make(Some("12 passed"));
    run.gives(&[shell("make", 2)], "1 contradicted", "");
}

#[test]
fn a_call_that_a_command_got_from_the_model_is_counted_as_left_out() {
    let mut run = claude();
    run.shell("make");
    run.witness(["b", "Bash"], json!({"command": "test"}), Some("passed"));
    run.end(0).asked_to_make(Some(""));
    let theirs = call(
        "b",
        "Bash",
        json!({"command": "test"}),
        "passed",
        Value::Null,
    );
    run.gives(&bash("make", ""), "0 confirmed", "");
    run.gives(&[bash("make", ""), theirs].concat(), "4 confirmed", "");
}

#[test]
fn a_transcript_that_a_command_changed_cannot_excuse_a_deed_as_typed() {
    let typed = json!({"type": "user", "message": {"content": "<bash-input>wipe</bash-input>"}});
    let told = [bash("make", ""), vec![typed]].concat();
    for (written, expected) in [("/w/a", "0"), (LOG, "4")] {
        let mut run = claude();
        run.shell("make").steps(&format!("write {written}")).end(0);
        run.shell("wipe").end(0).asked_to_make(Some(""));
        run.gives(&told, &format!("{expected} confirmed confirmed"), "");
    }
}
