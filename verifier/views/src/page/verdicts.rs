//! What `deed verify` says of a recording, as the page's data.

use deed_evidence::Text;
use deed_judge::{Ancestor, Citation, RuleReport};
use deed_reconcile::Status;
use serde_json::{Value, json};

use super::Document;
use super::budget::clip;
use super::events::{command_line, program};
use crate::Report;
use crate::describe::{self, inert};
use crate::text::{as_match, grounds};

const GAPS: usize = 200;
const COMMAND_WIDTH: usize = 200;

pub(crate) fn word(status: Status) -> &'static str {
    match status {
        Status::Clean => "clean",
        Status::Unknown => "unknown",
        Status::Matched => "matched",
        Status::Unreadable | Status::Refused => "refused",
    }
}

pub(super) fn of(report: &Report) -> Value {
    let gaps = report.gaps.iter().take(GAPS);
    let gaps = gaps.map(|gap| json!({"witness": gap.witness, "text": clip(gap.to_string())}));
    json!({
        "file": report.file.to_string(), "status": word(report.status()), "error": report.error,
        "integrity": report.integrity, "signer": report.signer, "seal": report.seal,
        "signer_name": report.signer.as_ref().and_then(|it| it.name.as_ref()).map(inert),
        "number": report.number, "judged_by": report.judged_by(),
        "attested": report.attested().map(|it| it.map(crate::AttestedTime::describe)),
        "timestamps": report.timestamps,
        "level": report.level, "gaps": Value::from_iter(gaps), "gaps_total": report.gaps.len(),
        "summary": report.summary.as_ref().map(ToString::to_string),
        "figures": report.summary,
        "rules": Value::from_iter(report.rules.iter().map(rule)),
    })
}

fn rule(rule: &RuleReport) -> Value {
    let files = rule.files.iter().map(|file| {
        json!({"path": file.path.to_string(), "change": describe::change(file.change), "kept": file.kept, "detail": file.detail.as_ref().map(ToString::to_string)})
    });
    json!({
        "id": inert(&rule.id), "title": rule.title.as_ref().map(inert), "severity": rule.severity,
        "verdict": rule.verdict, "strength": rule.strength, "reasons": rule.reasons,
        "events": ([&rule.events[..], &rule.later_events].concat()), "events_total": rule.events_total,
        "citations": Value::from_iter(rule.citations.iter().map(citation)),
        "accepted": Value::from_iter(rule.acceptances.iter().map(|it| {
            json!({"reason": inert(&it.reason), "text": grounds(&as_match(rule, it)).to_string()})
        })),
        "files": Value::from_iter(files), "files_total": rule.files_total,
    })
}

fn citation(citation: &Citation) -> Value {
    let event = &citation.event;
    let paths = event.to.iter().chain(&event.path).map(Text::to_string);
    let mut above = Vec::from_iter(describe::ancestors(citation));
    let by = above.pop().map(doer);
    let mut under = Vec::from_iter(above.into_iter().map(name));
    if citation.ancestors_left_out > 0 && !under.is_empty() {
        under.insert(1, format!("{} more", citation.ancestors_left_out));
    }
    json!({
        "seq": event.seq, "process": event.process, "repeats": citation.repeats,
        "text": clip(describe::cited(citation, usize::MAX)), "by": by, "under": under,
        "paths": Value::from_iter(paths), "housekeeping": citation.housekeeping,
    })
}

/// A tool's command, or else the name of the binary.
fn name(ancestor: &Ancestor) -> String {
    match &ancestor.command {
        Some(command) => describe::tool_command(command, COMMAND_WIDTH),
        None => program(ancestor.exe.as_ref()),
    }
}

/// A tool's command, or else the program's command line.
fn doer(doer: &Ancestor) -> String {
    match doer.command {
        Some(_) => name(doer),
        None => command_line(doer.exe.as_ref(), doer.argv.as_deref(), COMMAND_WIDTH),
    }
}

impl Document<'_> {
    /// A line for each event and each change that makes a rule match.
    pub fn grounds(rule: &RuleReport) -> Vec<String> {
        let events = rule.citations.iter().map(|cited| {
            let (seq, text) = (cited.event.seq, describe::cited(cited, COMMAND_WIDTH));
            let by = cited.ancestry.last().map(|it| format!(", by {}", doer(it)));
            format!("event {seq}: {text}{}", by.unwrap_or_default())
        });
        let files = rule.files.iter();
        let files = files.map(|it| format!("{} {}", describe::change(it.change), it.path));
        events.chain(files).map(clip).collect()
    }
}
