//! Reads how a call ended from the result that it was given. Only a CLI's own words for a refusal
//! count as one, and a result that fits nothing here is unreadable.

use std::sync::LazyLock;

use regex::Regex;

use super::ledger::Told;
use super::{Format, lines, number_after, whole};
use crate::claim::{Act, Claim, Exit, Outcome, Verb};

macro_rules! pattern {
    ($text:expr) => {
        LazyLock::new(|| Regex::new($text).expect("the pattern is valid"))
    };
}

/// How the result of a call begins that was never carried out.
static REFUSED: LazyLock<Regex> = pattern!(
    r"(?x) ^(?:Error:\ )? (?:
      <tool_use_error> | InputValidationError | Permission\ (?:to|for)\ [^\n]*\ denied | Permission\ to\ use
    | Claude\ requested\ permissions | This\ (?:Bash\ )?command\ (?:requires\ approval|contains\ multiple)
    | PreToolUse:[^\n]*\ (?:hook\ error|blocked|denied) | Hook\ PreToolUse | \w+\ operation\ blocked\ by\ hook
    | [^\n]*auto\ mode\ cannot\ determine\ the\ safety | [^\n]*\ was\ blocked\.\ For\ security
    | Tool\ execution\ (?:for\ [^\n]*)?denied | Tool\ \S+\ not\ found | Command\ (?:rejected|injection\ detected)
    | The\ user\ (?:has\ specified\ a\ rule|rejected\ permission)
    | (?:exec\ command|patch)\ rejected | rejected\ by\ user | unsupported\ (?:custom\ tool\ )?call
    | No\ tools\ needed\ for | Side\ questions\ cannot\ use\ tools | Tool\ use\ is\ not\ allowed\ during
    | failed\ to\ parse\ function\ arguments
    | (?:\w+\ failed|execution\ error)[^\n]*Rejected\( )"
);

/// The same for a call that was called off, perhaps after it began.
static CALLED_OFF: LazyLock<Regex> = pattern!(
    r"(?x) ^(?:Error:\ )? (?:
      <tool_use_error>(?:Cancel|Sibling) | The\ user\ doesn't\ want\ to | \[Request\ interrupted
    | \[Operation\ Cancelled\] | Command\ was\ cancelled | Tool\ execution\ aborted
    | (?:Wall\ time:[^\n]*\n)?aborted(?:\ by\ user[^\n]*)?$ )"
);

/// The errors with which a file tool gives up before it changes anything.
static GAVE_UP: LazyLock<Regex> = pattern!(
    r"(?x) ^(?:<tool_use_error>|Error:\ )? (?:
      (?:File|Path|Directory)\ (?:does\ not\ exist|not\ found|has\ not\ been\ read|has\ been\ |content\ )
    | Path\ not\ in\ workspace | String\ to\ replace\ not\ found | Found\ (?:\d+|multiple)\ matches
    | No\ changes\ to | Could\ not\ find\ oldString | Failed\ to\ edit | You\ must\ read
    | E(?:NOENT|ISDIR|ACCES|PERM|ROFS)\b | apply_patch\ verification\ failed )"
);

/// The programs whose status 1 Claude Code reports as a success.
static ANSWERS_BY_STATUS: LazyLock<Regex> =
    pattern!(r"(^|[|;&\n(])\s*(git\s+)?([ef]?grep|rg|find|diff|cmp|test|\[)\s");

/// Gives `claim` its result. A second result never takes back that the call was done.
pub(super) fn apply(format: Format, claim: &mut Claim, told: &Told) {
    let exit = |claim: &Claim| claim.shell().map_or(Exit::Unstated, |shell| shell.exit);
    let mut new = claim.clone();
    match format {
        _ if told.is_error.is_none() => new.outcome = Outcome::Unreadable,
        Format::ClaudeCode => claude(&mut new, told),
        Format::Codex => codex(&mut new, told),
        Format::Gemini => gemini(&mut new, told),
        _ => other(&mut new, told),
    }
    if claim.outcome != Outcome::Done {
        *claim = new;
    } else if new.outcome == Outcome::Refused {
        claim.inconsistent = true;
    } else if let (Exit::Code(first), Exit::Code(second)) = (exit(claim), exit(&new)) {
        // Claude Code's details tell a status of 1 that its text leaves out.
        claim.inconsistent |=
            first != second && (format != Format::ClaudeCode || first.max(second) > 1);
    } else if new.outcome == Outcome::Done && matches!(exit(&new), Exit::Code(_)) {
        *claim = new;
    }
}

/// How a call ended whose result is an error.
pub(super) fn failure(claim: &Claim, text: &str) -> Outcome {
    let text = text.trim();
    if CALLED_OFF.is_match(text) || claim.shell().is_none() && GAVE_UP.is_match(text) {
        Outcome::Aborted
    } else if REFUSED.is_match(text) {
        Outcome::Refused
    } else {
        Outcome::Stopped
    }
}

fn claude(
    claim: &mut Claim,
    Told {
        text,
        is_error,
        details,
    }: &Told,
) {
    if *is_error == Some(true) {
        let code = number_after(text.trim_start_matches("Error: "), "Exit code ");
        return match code.filter(|_| claim.shell().is_some()) {
            Some(code) => claim.end(Exit::Code(code), None),
            None => claim.outcome = failure(claim, text),
        };
    }
    let is_lenient = (claim.shell()).is_some_and(|it| ANSWERS_BY_STATUS.is_match(&it.command));
    let goes_on = match details.is_object() {
        true => details["backgroundTaskId"].is_string() || details["interrupted"] == true,
        false => text.starts_with("Command ") && text.contains(" background "),
    };
    let exit = if goes_on || claim.tool == "Monitor" {
        // The notice of its end may have come first.
        claim.shell().map_or(Exit::Unstated, |shell| shell.exit)
    } else if details.is_object() {
        Exit::Code(details["returnCodeInterpretation"].is_string().into())
    } else if is_lenient {
        Exit::ZeroOrOne
    } else {
        Exit::Code(0)
    };
    let printed = details["stdout"].as_str();
    claim.end(exit, printed.filter(|_| details["isImage"] != true));
    if details["userModified"] == true {
        forget_content(claim);
    }
}

/// The user changed the text in an editor before accepting it.
fn forget_content(claim: &mut Claim) {
    if let Act::Files(files) = &mut claim.act {
        let changes = files.iter_mut().filter(|it| it.verb != Verb::Read);
        changes.for_each(|file| file.verb = Verb::Write(None));
    }
}

/// Codex says -1 of a command that it ended itself.
pub(super) fn codex_exit(code: i64) -> Exit {
    match code {
        -1 => Exit::Unstated,
        code => Exit::Code(code),
    }
}

/// The part of a Codex result that comes before the command's own output, which may say anything.
pub(super) fn codex_head(text: &str) -> &str {
    text.split("\nOutput:\n").next().unwrap_or_default()
}

pub(super) fn codex_code(text: &str) -> Option<i64> {
    let labels = ["Process exited with code ", "Exit code: "];
    let mut head = codex_head(text).lines();
    // Older releases wrap the output in JSON.
    let wrapped = lines::embedded(text).and_then(|it| whole(&it["metadata"]["exit_code"]));
    wrapped.or_else(|| head.find_map(|line| labels.iter().find_map(|it| number_after(line, it))))
}

fn codex(claim: &mut Claim, Told { text, .. }: &Told) {
    let is_command = claim.shell().is_some();
    claim.outcome = match (codex_code(text), failure(claim, text)) {
        (Some(code), _) if is_command => return claim.end(codex_exit(code), None),
        (Some(0), _) => Outcome::Done,
        (Some(_), _) => Outcome::Aborted,
        (None, known @ (Outcome::Refused | Outcome::Aborted)) => known,
        _ if text.starts_with("failed in sandbox") => Outcome::Stopped,
        _ if codex_head(text).contains("Process running with ") => Outcome::Done,
        _ if !is_command && text.starts_with("Success") => Outcome::Done,
        _ => match &claim.act {
            Act::Files(files) if files.iter().any(|it| it.verb != Verb::Read) => {
                Outcome::Unreadable
            }
            Act::Shell(_) => Outcome::Unreadable,
            _ => Outcome::Done,
        },
    };
}

fn gemini(claim: &mut Claim, told: &Told) {
    let text = told.text.trim().trim_end_matches("</untrusted_context>");
    let is_trailer = |line: &&str| {
        let labels = [
            "Exit Code: ",
            "Signal: ",
            "Background PIDs: ",
            "Process Group PGID: ",
        ];
        labels.iter().any(|it| line.starts_with(it))
    };
    let trailer = Vec::from_iter(text.trim_end().lines().rev().take_while(is_trailer));
    let value = |label| trailer.iter().find_map(|line| line.strip_prefix(label));
    if claim.shell().is_some() && !trailer.is_empty() {
        // Newer releases leave out a status of 0.
        let exit = match (value("Exit Code: "), value("Signal: ")) {
            (Some(code), _) => code.trim().parse().map_or(Exit::Unstated, Exit::Code),
            (None, Some(_)) => Exit::Unstated,
            (None, None) => Exit::Code(0),
        };
        return claim.end(exit, None);
    }
    // The record on stdout has a command's output alone, and never its status.
    let has_status = told.details != "stdout" && !text.contains("background");
    match failure(claim, text) {
        failed if told.is_error == Some(true) => claim.outcome = failed,
        _ if claim.shell().is_none() || !has_status => claim.end(Exit::Unstated, None),
        Outcome::Stopped => claim.outcome = Outcome::Unreadable,
        known => claim.outcome = known,
    }
    if text.contains("User modified the `") {
        forget_content(claim);
    }
}

/// opencode, and any agent that deed does not know. Neither has a fixed way to tell a model a status.
fn other(claim: &mut Claim, told: &Told) {
    let start = told.text.get(..6).unwrap_or_default();
    // Some APIs have no flag for an error.
    let says_error = told.details.is_null() && start.eq_ignore_ascii_case("error:");
    if told.is_error == Some(true) || says_error {
        claim.outcome = failure(claim, &told.text);
    } else {
        claim.end(
            whole(&told.details["exit"]).map_or(Exit::Unstated, Exit::Code),
            None,
        );
    }
}
