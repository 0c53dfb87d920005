//! A reconciliation as the data of a page, on which said and done stand side by side.

use deed_evidence::{Event, Kind};
use deed_reconcile::{Act, Claim, Exit, Outcome, Standing};
use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};

use crate::Reconciliation;
use crate::page::{Budget, clip, lines, word};
use crate::reconciliation::{difference_line, explanation, subject};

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
        let is_news = |it: &&Event| it.kind != Kind::Exec && claim.shell().is_some();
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
            "process": deed.event.process, "effects": deeds(all, linked),
        });
        unclaimed.spend(&row.to_string());
        untold.push(row);
    }

    let gaps = result.gaps.iter().map(ToString::to_string);
    let differences = result.differences.iter().map(difference_line);
    let doubts = differences
        .chain(gaps)
        .chain(result.said.doubts.iter().cloned());
    let doubts = Vec::from_iter(doubts);
    json!({
        "status": word(result.status()), "summary": std::fmt::from_fn(|out| shown.write_summary(out)).to_string(),
        "calls": calls, "unclaimed": untold, "notes": result.said.notes,
        "doubts": doubts[..doubts.len().min(DOUBTS)], "doubts_total": doubts.len(),
        "left_out": budgets.iter().map(|it| it.left_out).sum::<u64>(),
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
