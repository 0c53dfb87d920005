//! Turns the tool calls of a model's API into claims, with no transcript.

use std::time::SystemTime;

use serde_json::Value;

use super::ledger::{Ledger, LeftOut, Told};
use super::tools::Meaning;
use super::{Claims, Format, codex, gemini, lines};

/// One call that a model asked for.
pub(crate) struct Call {
    pub(crate) id: String,
    /// `NAME`, or `NAMESPACE.NAME`.
    pub(crate) tool: String,
    /// A JSON object, or a string for a tool that takes free text.
    pub(crate) input: Value,
    pub(crate) time: Option<SystemTime>,
    /// The first counts. A script may print more later.
    pub(crate) results: Vec<CallResult>,
}

/// What the model was told of a call.
pub(crate) struct CallResult {
    pub(crate) text: String,
    pub(crate) is_error: bool,
    /// Whether `text` is only the beginning.
    pub(crate) is_cut: bool,
}

/// The claims in `calls`. `agent` is the name of the run's profile, if it has one.
pub(crate) fn from_calls(agent: Option<&str>, calls: &[Call]) -> Claims {
    let known = [
        Format::ClaudeCode,
        Format::Codex,
        Format::Gemini,
        Format::Opencode,
    ];
    let format = known.into_iter().find(|it| Some(it.name()) == agent);
    let format = format.unwrap_or(Format::Calls);
    let (mut ledger, mut codex) = (Ledger::default(), codex::Reader::default());
    for Call {
        id,
        tool,
        input,
        time,
        results,
    } in calls
    {
        let result = results.first();
        // Codex's own tools are known with no profile too.
        let is_codex = format == Format::Codex
            || format == Format::Calls
                && (tool == "exec_command" || tool == "exec" && input.is_string());
        let (namespace, name) = tool.rsplit_once('.').unwrap_or(("", tool));
        if is_codex {
            codex.call(
                [id, &codex::tool_name(namespace, name)],
                input,
                *time,
                &mut ledger,
            );
            result
                .iter()
                .for_each(|it| codex.result(id, it.text.clone(), &mut ledger));
            continue;
        }
        if let Some(Meaning::Script(_)) = ledger.call(format, [id, tool], input, *time) {
            ledger.leave_out(LeftOut::Script, 1);
        }
        let Some(CallResult { text, is_error, .. }) = result else {
            continue;
        };
        let response = lines::embedded(text).filter(|_| format == Format::Gemini);
        let as_it_is = || Told {
            text: text.clone(),
            is_error: Some(*is_error),
            details: Value::Null,
        };
        ledger.result(
            format,
            id,
            response.as_ref().map_or_else(as_it_is, gemini::told),
        );
    }
    codex.finish(&mut ledger, true);
    ledger.finish(format)
}
