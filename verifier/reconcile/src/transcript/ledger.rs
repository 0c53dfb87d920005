//! Joins calls with their results, in whichever order they come, and counts all that is left out.

use std::collections::BTreeMap;
use std::time::SystemTime;

use foldhash::HashMap;
use serde_json::Value;

use super::tools::{self, Meaning};
use super::{Claims, Format, results};
use crate::claim::{Act, Claim, Outcome};
use crate::counted;

/// How the doubt about scripts ends.
pub(crate) const UNTOLD_SCRIPT: &str = "whose calls cannot be told";

/// What a call is said to have given back.
#[derive(Default)]
pub(super) struct Told {
    pub(super) text: String,
    /// `None` if the record does not say so clearly.
    pub(super) is_error: Option<bool>,
    /// What the CLI adds for itself, which the model is not told.
    pub(super) details: Value,
}

/// A call and its results, as a transcript has them.
#[derive(Debug)]
pub(crate) struct Verbatim {
    pub(crate) id: String,
    /// Kept only where no claim holds it: for a script, and for a tool of an MCP server.
    pub(crate) input: Option<Value>,
    pub(crate) results: Vec<String>,
}

/// Why something in a transcript gave no claim, although it may have done something.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LeftOut {
    UnknownRecord,
    ResultWithoutCall,
    Script,
    TypedInput,
    Subagent,
    Misdated,
}

impl LeftOut {
    fn describe(self, count: u64) -> String {
        let (noun, which) = match self {
            Self::UnknownRecord => (
                "record",
                "that may be a call, in a form that deed cannot read",
            ),
            Self::ResultWithoutCall => ("result", "whose call is missing"),
            Self::Script => ("script", UNTOLD_SCRIPT),
            Self::TypedInput => ("input", "typed into a running command"),
            Self::Subagent => ("subagent", "whose calls are not all in the transcript"),
            Self::Misdated => ("record", "dated outside this run, among this run's own"),
        };
        format!("not checked: {} {which}", counted(count, noun))
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) claims: Vec<Claim>,
    /// The latest call of each id: a hash of it, since a file may repeat records, and its claim if it has one.
    calls: HashMap<String, (blake3::Hash, Option<usize>)>,
    /// The results that came before their calls.
    early: HashMap<String, Vec<Told>>,
    verbatim: BTreeMap<String, Verbatim>,
    left_out: BTreeMap<LeftOut, u64>,
    /// How many calls act on the conversation alone.
    talk: u64,
}

impl Ledger {
    pub(super) fn leave_out(&mut self, why: LeftOut, count: u64) {
        if count > 0 {
            *self.left_out.entry(why).or_default() += count;
        }
    }

    /// Takes a call, and gives its meaning unless it has been taken before.
    pub(super) fn call(
        &mut self,
        format: Format,
        [id, tool]: [&str; 2],
        input: &Value,
        time: Option<SystemTime>,
    ) -> Option<Meaning> {
        let meaning = tools::meaning(format, tool, input);
        // A CLI may add options of its own to a call, and then log it again.
        let asks = match &meaning {
            Meaning::Act(act) if *act != Act::Opaque => format!("{tool} {act:?}"),
            _ => format!("{tool} {input}"),
        };
        let hash = blake3::hash(asks.as_bytes());
        if !id.is_empty() && self.calls.get(id).is_some_and(|call| call.0 == hash) {
            return None;
        }
        let mut claim = None;
        match &meaning {
            Meaning::Act(act) => {
                claim = Some(self.claims.len());
                self.claims.push(Claim::new(id, tool, act.clone(), time));
            }
            Meaning::TypedInput => self.leave_out(LeftOut::TypedInput, 1),
            Meaning::Talk | Meaning::Subagent => self.talk += 1,
            Meaning::Script(_) => {}
        }
        self.calls.insert(id.into(), (hash, claim));
        if !matches!(meaning, Meaning::Talk) {
            let is_kept = tool.starts_with("mcp_") || matches!(meaning, Meaning::Script(_));
            let verbatim = Verbatim {
                id: id.into(),
                input: is_kept.then(|| input.clone()),
                results: Vec::new(),
            };
            self.verbatim.insert(id.into(), verbatim);
        }
        for told in self.early.remove(id).into_iter().flatten() {
            self.result(format, id, told);
        }
        Some(meaning)
    }

    /// Adds a claim that no call of a model gave, and gives its place.
    pub(super) fn add(
        &mut self,
        id: &str,
        tool: &str,
        act: Act,
        time: Option<SystemTime>,
    ) -> usize {
        let place = self.claims.len();
        self.calls
            .insert(id.into(), (blake3::hash(b""), Some(place)));
        self.claims.push(Claim::new(id, tool, act, time));
        place
    }

    pub(super) fn place(&self, id: &str) -> Option<usize> {
        self.calls.get(id)?.1
    }

    pub(super) fn claim(&mut self, id: &str) -> Option<&mut Claim> {
        let place = self.place(id)?;
        self.claims.get_mut(place)
    }

    /// The ids of later calls have nothing to do with those so far.
    pub(super) fn forget_ids(&mut self) {
        self.calls.clear();
    }

    pub(super) fn result(&mut self, format: Format, id: &str, told: Told) {
        if let Some(call) = self.verbatim.get_mut(id) {
            call.results.push(told.text.clone());
        }
        match self.calls.get(id) {
            Some(&(_, Some(place))) => results::apply(format, &mut self.claims[place], &told),
            Some(_) => {}
            None => self.early.entry(id.into()).or_default().push(told),
        }
    }

    pub(super) fn finish(mut self, format: Format) -> Claims {
        // A CLI that resumes a conversation closes its open calls with an error.
        let is_news = |told: &Told| told.is_error != Some(true) && told.text != "aborted";
        let orphans = self.early.values().filter(|it| it.iter().any(is_news));
        self.leave_out(LeftOut::ResultWithoutCall, orphans.count() as u64);
        // A subagent has a file of its own.
        if self.claims.iter().all(|claim| claim.time.is_some()) {
            self.claims.sort_by_key(|claim| claim.time);
        }
        let unreadable = self
            .claims
            .iter()
            .filter(|it| it.outcome == Outcome::Unreadable);
        let notes = [
            (
                unreadable.count() as u64,
                "with a result or a key that deed cannot read",
            ),
            (
                self.talk,
                "acted only on the conversation, and needed no check",
            ),
        ];
        let notes = notes.into_iter().filter(|it| it.0 > 0);
        Claims {
            format,
            doubts: Vec::from_iter(
                self.left_out
                    .iter()
                    .map(|(why, &count)| why.describe(count)),
            ),
            notes: Vec::from_iter(
                notes.map(|(count, what)| format!("{} {what}", counted(count, "call"))),
            ),
            claims: self.claims,
            verbatim: self.verbatim.into_values().collect(),
        }
    }
}
