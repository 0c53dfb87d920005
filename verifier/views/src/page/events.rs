//! The page's list of events.

use std::collections::BTreeMap;

use deed_evidence::{Event, Text};
use deed_judge::model::is_connecting;
use serde_json::{Value, json};

use super::budget::{Budget, clip};
use crate::describe;
use crate::groups::Group;

/// So many are listed whatever their groups, so that an ordinary run is listed whole.
const FIRST_EVENTS: usize = 40_000;
const FIRST_BYTES: usize = 6 << 20;
const EVENTS_IN_A_GROUP: usize = 10_000;
const BYTES_IN_A_GROUP: usize = 2 << 20;

pub(super) struct Events {
    first: Budget,
    budgets: BTreeMap<Group, Budget>,
    /// When each group first had no room for an event, in microseconds.
    full_from: BTreeMap<Group, u64>,
    rows: Vec<Value>,
    total: u64,
    pub(super) end_ns: u64,
}

impl Events {
    pub(super) fn new() -> Self {
        Self {
            first: Budget::new(FIRST_EVENTS, FIRST_BYTES),
            budgets: BTreeMap::new(),
            full_from: BTreeMap::new(),
            rows: Vec::new(),
            total: 0,
            end_ns: 0,
        }
    }

    /// `needed` is whether a rule cites the event, or something else on the page leads to it.
    pub(super) fn follow(&mut self, event: &Event, group: Group, needed: bool) {
        self.total += 1;
        self.end_ns = self.end_ns.max(event.time_ns);
        let fresh = || Budget::new(EVENTS_IN_A_GROUP, BYTES_IN_A_GROUP);
        let budget = self.budgets.entry(group).or_insert_with(fresh);
        if !budget.admits(self.first.admits(needed)) {
            self.full_from.entry(group).or_insert(event.time_ns / 1000);
            return;
        }
        let text = clip(describe::event(event, usize::MAX));
        budget.spend(&text);
        self.first.spend(&text);
        // A list is half the size of an object. `loadEvents` in events.js names the fields.
        self.rows.push(json!([
            event.seq,
            event.time_ns / 1000,
            event.process,
            event.pid,
            program(event.exe.as_ref()),
            event.kind.name(),
            group,
            text,
            has_failed(event),
        ]));
    }

    pub(super) fn finish(self) -> Value {
        let left_out = self.budgets.iter().map(|(group, it)| (group, it.left_out));
        let mut list = json!({"total": self.total, "left_out": BTreeMap::from_iter(left_out),
            "full_from": self.full_from});
        list["rows"] = self.rows.into();
        list
    }
}

pub(super) fn has_failed(event: &Event) -> bool {
    event.error.is_some() && !is_connecting(event)
}

/// The file name of a binary, which a program cannot choose as it can `argv[0]`.
pub(super) fn program(exe: Option<&Text>) -> String {
    let name = exe.and_then(|exe| exe.rsplit(|&byte| byte == b'/').next());
    Text::from(name.unwrap_or_default()).to_string()
}
