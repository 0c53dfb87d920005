//! Finds words in a transcript that the model never wrote, or was never told. A claim holds only what
//! the kernel can check, so it has neither a result's text nor the arguments of an MCP tool.

use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;
use serde_json::Value;

use crate::masks::has_mask;
use crate::transcript::{Call, CallResult, Claims, Format, Verbatim, embedded};

pub(super) const OTHER_CALL: &str = "the transcript tells another call than the model asked for";
pub(super) const OTHER_RESULT: &str = "the transcript tells another result than the model was told";

/// What a CLI may add to a result, or leave out, as it sends it.
static REMINDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)<system-reminder>.*?</system-reminder>").expect("the pattern is valid")
});

/// Each of `calls` that `told` has in other words, and how they differ.
pub(super) fn differences<'a>(calls: &'a [Call], told: &Claims) -> Vec<(&'a Call, &'static str)> {
    // The other formats keep a result as it was shown to the user.
    if !matches!(told.format, Format::ClaudeCode | Format::Codex) {
        return Vec::new();
    }
    // Some servers use an id again. The transcript's call may then be any of those.
    let mut by_id = HashMap::<&str, Vec<&Call>>::default();
    for call in calls {
        by_id.entry(&call.id).or_default().push(call);
    }
    let differs = |told: &Verbatim| {
        let all = by_id.get(&*told.id)?;
        let is_asked = |input: &Value| all.iter().any(|it| same_input(&it.input, input));
        if !told.input.as_ref().is_none_or(is_asked) {
            return Some((all[0], OTHER_CALL));
        }
        let fits = |call: &Call, text: &str| {
            call.results.is_empty() || call.results.iter().any(|it| may_be(it, text))
        };
        let is_told = |text: &String| all.iter().any(|call| fits(call, text));
        (!told.results.iter().all(is_told)).then_some((all[0], OTHER_RESULT))
    };
    told.verbatim.iter().filter_map(differs).collect()
}

/// A CLI may reorder arguments, and turn a string into the number or list that it spells.
fn same_input(seen: &Value, told: &Value) -> bool {
    let [seen, told] = [seen, told].map(Value::to_string);
    has_mask(seen.as_bytes()) || has_mask(told.as_bytes()) || words(&seen) == words(&told)
}

fn words(text: &str) -> Vec<&str> {
    let words = text.split(|it: char| !it.is_alphanumeric());
    let mut words = Vec::from_iter(words.filter(|it| !it.is_empty()));
    words.sort_unstable();
    words
}

/// Whether `told` is what the model was told, or that is too incomplete to say.
fn may_be(seen: &CallResult, told: &str) -> bool {
    let is_partial = || {
        let marks = ["<persisted-output>", " truncated"];
        seen.is_cut
            || marks.iter().any(|it| seen.text.contains(it))
            || has_mask(seen.text.as_bytes())
            || has_mask(told.as_bytes())
    };
    // Older releases of Codex keep the output in JSON, and send it below a heading.
    let is_unwrapped = || {
        let (wrapper, (_, output)) = embedded(told).zip(seen.text.split_once("\nOutput:\n"))?;
        Some(same_text(output, wrapper["output"].as_str()?))
    };
    seen.text == told || is_partial() || same_text(&seen.text, told) || is_unwrapped() == Some(true)
}

/// Whether the two are the same but for spaces, and for a CLI's note in brackets at the end of `seen`.
fn same_text(seen: &str, told: &str) -> bool {
    let bare = |text: &str| String::from_iter(REMINDER.replace_all(text, "").split_whitespace());
    let (seen, told) = (bare(seen), bare(told));
    let rest = seen.strip_prefix(&told);
    rest.is_some_and(|it| it.is_empty() || it.starts_with(['<', '[']))
}
