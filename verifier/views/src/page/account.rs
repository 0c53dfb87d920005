//! A reconciliation as the data of a page, on which said and done stand side by side.

use deed_evidence::{Event, Kind};
use deed_reconcile::{Act, Claim, Exit, Listed, Outcome, Standing};
use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};

use crate::page::{Budget, clip, lines, word};
use crate::reconciliation::{explanation, subject};
use crate::{Reconciliation, configured};

/// Of confirmed calls, of other calls and of unclaimed deeds, each.
const ROWS: usize = 2000;
const BYTES: usize = 2 << 20;
/// How many deeds stand in one row.
const DEEDS: usize = 8;
const DOUBTS: usize = 200;

/// Adds the events that the data leads to to `linked`.
pub(super) fn of(shown: &Reconciliation, linked: &mut HashSet<u64>) -> Value {
    let result = &shown.0;
    let mut budgets = [(); 3].map(|()| Budget::new(ROWS, BYTES));
    let [confirmed, others, unclaimed] = &mut budgets;
    let mut calls = Vec::new();
    for (claim, finding) in result.claims() {
        let budget = match finding.standing {
            Standing::Confirmed => &mut *confirmed,
            _ => &mut *others,
        };
        if !budget.admits(false) {
            continue;
        }
        let grounds = &finding.events[..finding.events.len().min(DEEDS)];
        linked.extend(grounds);
        let has_news = claim.shell().is_some() || finding.has_server;
        let is_news = |it: &&Event| it.kind != Kind::Exec && has_news;
        let effects = finding.effects.iter().filter(is_news);
        let call = json!({
            "id": text(&claim.id), "tool": text(&claim.tool), "result": told(claim),
            "subject": subject(&claim.act).map(|(_, about)| text(about)),
            "printed": claim.shell().and_then(|it| it.printed.as_deref()).map(text),
            "status": finding.standing, "reason": explanation(finding), "events": grounds,
            "process": finding.processes.first(), "effects": deeds(effects, linked),
        });
        budget.spend(&call.to_string());
        calls.push(call);
    }

    let mut below = HashMap::<_, Vec<_>>::default();
    for deed in &result.unclaimed {
        below.entry(deed.under).or_default().push(deed);
    }
    let mut untold = Vec::new();
    for deed in below.get(&None).into_iter().flatten() {
        if !unclaimed.admits(false) {
            continue;
        }
        let parts = below.get(&Some(deed.event.seq)).into_iter().flatten();
        let all = std::iter::once(deed).chain(parts).map(|it| &it.event);
        let row = json!({
            "command": deed.command.as_ref().map(|it| clip(lines(it))), "certain": deed.certain,
            "reply": deed.event.data.as_ref().map(|it| clip(lines(it.trim_ascii()))),
            "process": deed.event.process, "effects": deeds(all, linked),
        });
        unclaimed.spend(&row.to_string());
        untold.push(row);
    }

    let differences = result.differences.iter().filter(|_| others.admits(false));
    let differences = Value::from_iter(differences.map(|it| {
        let about = subject(&it.claim.act).map(|(_, about)| text(about));
        json!({"tool": text(&it.claim.tool), "subject": about, "reason": it.reason})
    }));
    let used = result.configured.iter().filter(|it| it.is_used());
    let set_up = Value::from_iter(used.map(|it| setup(it, linked)));
    let gaps = result.gaps.iter().map(ToString::to_string);
    let doubts = Vec::from_iter(gaps.chain(result.said.doubts.iter().cloned()));
    let count = |standing| {
        let findings = result.findings.iter();
        findings.filter(|it| it.standing == standing).count()
    };
    json!({
        "status": word(result.status()),
        "totals": {
            "calls": result.findings.len(), "confirmed": count(Standing::Confirmed),
            "contradicted": count(Standing::Contradicted), "unknown": count(Standing::Unknown),
            "not_observed": count(Standing::NotObserved), "differences": result.differences.len(),
            "unclaimed": below.get(&None).map_or(0, Vec::len),
        },
        "calls": calls, "unclaimed": untold, "differences": differences, "configured": set_up,
        "notes": result.said.notes,
        "doubts": doubts[..doubts.len().min(DOUBTS)], "doubts_total": doubts.len(),
        "left_out": budgets.iter().map(|it| it.left_out).sum::<u64>(),
    })
}

/// A hook, a server or a plugin, with what it did.
fn setup(listed: &Listed, linked: &mut HashSet<u64>) -> Value {
    let effects = listed.effects.iter().filter(|it| it.kind != Kind::Exec);
    json!({
        "title": configured::title(listed), "origin": configured::origin(listed),
        "starts": listed.starts.len(), "edited": listed.edited.as_ref().map(ToString::to_string),
        "effects": deeds(effects, linked),
    })
}

fn text(said: &str) -> String {
    clip(lines(said.as_bytes()))
}

/// How the transcript says that a call ended.
fn told(claim: &Claim) -> String {
    match (&claim.act, claim.outcome) {
        (_, Outcome::Refused) => "refused".into(),
        (Act::Shell(shell), _) if let Exit::Code(code) = shell.exit => {
            format!("exit status {code}")
        }
        (_, Outcome::Done) => "done".into(),
        (_, Outcome::Unreadable) => "a result that cannot be read".into(),
        (_, Outcome::Stopped | Outcome::Aborted) => "failed or stopped".into(),
        (_, Outcome::Open) => "no result told".into(),
    }
}

fn deeds<'a>(events: impl Iterator<Item = &'a Event>, linked: &mut HashSet<u64>) -> Value {
    let events = Vec::from_iter(events);
    let listed = Vec::from_iter(events.iter().take(DEEDS).map(|event| event.seq));
    linked.extend(&listed);
    json!({"events": listed, "total": events.len()})
}
