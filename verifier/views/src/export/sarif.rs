//! Results as SARIF 2.1.0. Whatever keeps a recording from being clean is a result with a location,
//! since code scanning services show nothing else.

use std::io::{self, Write};

use deed_judge::{RuleReport, Severity, Verdict};
use deed_reconcile::Status;
use serde_json::{Value, json};

use super::{flaw, provenance, unchecked};
use crate::describe::{self, counted, inert};
use crate::text::grounds;
use crate::{Report, write_json};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// A rule of deed's own or of the policy.
#[derive(Clone, Copy, PartialEq)]
struct Rule<'a> {
    id: &'a str,
    title: &'a str,
    severity: Severity,
}

const REFUSED: Rule = Rule {
    id: "deed/refused",
    title: "Evidence is altered, untrusted, unreadable, unattested, or not as its receipts or the other runs say",
    severity: Severity::Critical,
};
const INCOMPLETE: Rule = Rule {
    id: "deed/incomplete",
    title: "A recording lacks its seal, a receipt or a number",
    severity: Severity::High,
};
const UNKNOWN: Rule = Rule {
    id: "deed/unknown",
    title: "The evidence cannot tell whether a rule matched",
    severity: Severity::High,
};
const GAP: Rule = Rule {
    id: "deed/gap",
    title: "A recording may have missed something",
    severity: Severity::Info,
};

impl<'a> From<&'a RuleReport> for Rule<'a> {
    fn from(rule: &'a RuleReport) -> Self {
        Self {
            id: &rule.id,
            title: rule.title.as_ref().unwrap_or(&rule.id),
            severity: rule.severity,
        }
    }
}

pub(super) fn write(reports: &[Report], out: &mut impl Write) -> io::Result<()> {
    // With `@sealed`, each recording may have rules of its own.
    let mut ids = std::collections::HashSet::new();
    let policy = reports.iter().flat_map(|it| &it.rules);
    let policy = policy.filter(|it| ids.insert(&it.id)).map(Rule::from);
    let rules = Vec::from_iter(policy.chain([REFUSED, INCOMPLETE, UNKNOWN, GAP]));
    let results = reports.iter().flat_map(|report| results(report, &rules));
    let status = reports.iter().map(Report::status).max();
    let status = status.unwrap_or(Status::Unreadable);
    let notes = unchecked(reports).map(|text| json!({"level": "note", "message": {"text": text}}));
    let log = json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "deed",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(rules.iter().map(descriptor)),
            }},
            // A service may drop the results of a run that was not successful, and with them the refusal.
            "invocations": [{
                "executionSuccessful": true,
                "exitCode": status.code(),
                "toolExecutionNotifications": Vec::from_iter(notes),
            }],
            "results": Vec::from_iter(results),
            // A clean recording has no result to carry these.
            "properties": {"recordings": Vec::from_iter(reports.iter().map(recording))},
        }],
    });
    write_json(out, &log)?;
    writeln!(out)
}

fn recording(report: &Report) -> Value {
    let file = report.file.to_string();
    let mut facts = json!({"recording": file, "run_id": report.run_id, "seal": report.seal});
    for (name, value) in provenance(report) {
        facts[name] = json!(value);
    }
    facts
}

fn descriptor(rule: &Rule<'_>) -> Value {
    // GitHub ranks security alerts by this score.
    let score = match rule.severity {
        Severity::Critical => "9.5",
        Severity::High => "8.0",
        Severity::Medium => "5.5",
        Severity::Low => "2.0",
        Severity::Info => "0.1",
    };
    let title = json!({"text": plain(rule.title)});
    json!({
        "id": rule.id,
        "shortDescription": title,
        "fullDescription": title,
        "help": {"text": "Run `deed verify` or `deed report` on the recording that the result names."},
        "defaultConfiguration": {"level": level(rule.severity)},
        "properties": {"tags": ["security"], "security-severity": score},
    })
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Critical | Severity::High => "error",
        Severity::Medium => "warning",
        Severity::Low | Severity::Info => "note",
    }
}

fn results(report: &Report, rules: &[Rule<'_>]) -> Vec<Value> {
    let file = &report.file;
    let result = |rule: Rule<'_>, place: Option<&[u8]>, text: String| {
        // Unique to the run, so that dismissing one alert need not hide the same finding in later runs.
        // GitHub warns of a `primaryLocationLineHash` that it did not compute, so this has a name of its own.
        let identity = format!("{:?}", (file, &report.run_id, report.seal, rule.id, &text));
        let fingerprint = &blake3::hash(identity.as_bytes()).to_hex()[..16];
        json!({
            "ruleId": rule.id,
            "ruleIndex": rules.iter().position(|known| *known == rule).map_or(-1, |it| it as i64),
            "level": level(rule.severity),
            "message": {"text": plain(&text)},
            "locations": [{"physicalLocation": {
                "artifactLocation": {"uri": place.map_or_else(|| file_uri(file), percent_encoded)},
                "region": {"startLine": 1},
            }}],
            "partialFingerprints": {"deedFinding/v1": fingerprint},
            "properties": recording(report),
        })
    };
    let mut results = Vec::from_iter(flaw(report).map(|(word, why)| {
        let rule = if report.error.is_some() {
            REFUSED
        } else {
            INCOMPLETE
        };
        result(rule, None, format!("{file}: {word}: {why}"))
    }));
    for rule in report.rules_that_are(Verdict::Matched) {
        let title = Rule::from(rule).title;
        let text = format!("{title}, in {file}:\n{}", grounds(rule));
        let mut found = result(rule.into(), workspace_file(report, rule), text);
        found["properties"]["events"] = json!(rule.events);
        found["properties"]["strength"] = json!(rule.strength);
        results.push(found);
    }
    for rule in &report.rules {
        for accepted in &rule.acceptances {
            let excused = crate::text::as_match(rule, accepted);
            let text = format!("Accepted in {file}:\n{}", grounds(&excused));
            let mut found = result(rule.into(), workspace_file(report, &excused), text);
            found["level"] = json!("note");
            found["suppressions"] = json!([{"kind": "external", "justification": accepted.reason}]);
            results.push(found);
        }
    }
    for rule in report.rules_that_are(Verdict::Unknown) {
        let (id, severity) = (&rule.id, rule.severity.name());
        let text = format!(
            "Rule {id} ({severity}) is unknown, in {file}:\n{}",
            grounds(rule)
        );
        let mut found = result(UNKNOWN, None, text);
        found["properties"]["rule"] = json!(id);
        results.push(found);
    }
    if !report.gaps.is_empty() {
        let gaps = counted(report.gaps.len() as u64, "gap");
        let text = format!("{file} has {gaps}:\n{}", describe::gaps(&report.gaps));
        results.push(result(GAP, None, text));
    }
    results
}

/// The first file of the workspace that a match cites, relative to the workspace.
fn workspace_file<'a>(report: &Report, rule: &'a RuleReport) -> Option<&'a [u8]> {
    let events = rule.citations.iter().map(|cited| &cited.event);
    let paths = events.flat_map(|event| event.to.iter().chain(&event.path));
    let mut paths = paths.chain(rule.files.iter().map(|file| &file.path));
    paths.find_map(|path| describe::below(&report.workspace, path))
}

fn file_uri(file: &[u8]) -> String {
    let separator = |byte: &u8| std::path::is_separator(char::from(*byte));
    let parts = Vec::from_iter(file.split(separator).map(percent_encoded));
    match file {
        [first, ..] if separator(first) => format!("file://{}", parts.join("/")),
        [drive, b':', ..] if cfg!(windows) => {
            format!("file:///{}:/{}", char::from(*drive), parts[1..].join("/"))
        }
        _ => parts.join("/").trim_start_matches("./").into(),
    }
}

fn percent_encoded(path: &[u8]) -> String {
    let encode = |&byte: &u8| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    path.iter().map(encode).collect()
}

/// Even SARIF's plain text has links in `[]` and placeholders in `{}`, and viewers take it for Markdown.
fn plain(text: &str) -> String {
    let mut safe = String::new();
    for character in Vec::from_iter(text.lines().map(inert)).join("\n").chars() {
        match character {
            '[' | ']' => {
                // An odd run of backslashes would take the escape for itself.
                let before = safe.chars().rev().take_while(|it| *it == '\\').count();
                safe.extend((before % 2 == 1).then_some('\\'));
                safe.extend(['\\', character]);
            }
            '{' | '}' => safe.extend([character; 2]),
            '<' => safe += "\\x3c",
            _ => safe.push(character),
        }
    }
    safe
}
