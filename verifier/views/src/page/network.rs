//! The page's table of network use: all that was done with each address, summed.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use deed_evidence::{Event, Kind, Text, gateway};
use foldhash::HashMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::budget::{Budget, clip};
use super::events::{Marks, has_failed, program};
use crate::groups::{Group, by_kind};

const ADDRESSES: usize = 5000;
const BYTES: usize = 1 << 20;
/// How many of the programs that used an address are named. One more shows that there are others.
const PROGRAMS: usize = 4;

#[derive(Default, Serialize)]
struct Use {
    address: String,
    place: &'static str,
    kind: &'static str,
    housekeeping: bool,
    calls: u64,
    failed: u64,
    /// Whether the sandbox refused any of those.
    blocked: bool,
    /// Connections that were still being made when the call returned.
    begun: u64,
    errors: BTreeSet<String>,
    bytes: u64,
    programs: BTreeSet<String>,
    rules: BTreeSet<usize>,
}

pub(super) struct Network {
    uses: Vec<Use>,
    index: HashMap<(String, Kind, bool), usize>,
    budget: Budget,
}

impl Network {
    pub(super) fn new() -> Self {
        Self {
            uses: Vec::new(),
            index: HashMap::default(),
            budget: Budget::new(ADDRESSES, BYTES),
        }
    }

    /// `rules` are those that cite the event.
    pub(super) fn follow(&mut self, event: &Event, marks: Marks, rules: &[usize]) {
        if by_kind(event) != Group::Network {
            return;
        }
        let (address, place) = address(event);
        let key = (clip(address), event.kind, marks.chore);
        if !self.index.contains_key(&key) {
            if !self.budget.admits(!rules.is_empty()) {
                return;
            }
            self.budget.spend(&key.0);
            self.index.insert(key.clone(), self.uses.len());
            self.uses.push(Use {
                address: key.0.clone(),
                place,
                kind: event.kind.name(),
                housekeeping: marks.chore,
                ..Use::default()
            });
        }
        let sum = &mut self.uses[self.index[&key]];
        sum.calls = sum.calls.saturating_add(event.count);
        sum.bytes = sum.bytes.saturating_add(event.bytes.unwrap_or(0));
        if has_failed(event) {
            sum.failed = sum.failed.saturating_add(event.count);
            sum.errors.extend(event.error.map(|it| it.to_string()));
        } else if event.error.is_some() {
            sum.begun = sum.begun.saturating_add(event.count);
        }
        if sum.programs.len() <= PROGRAMS && event.exe.is_some() {
            sum.programs.insert(program(event.exe.as_ref()));
        }
        sum.blocked |= marks.blocked;
        sum.rules.extend(rules);
    }

    pub(super) fn finish(self) -> Value {
        json!({"rows": self.uses, "left_out": self.budget.left_out, "programs_named": PROGRAMS})
    }
}

/// The address as an event's text has it, and where it leads.
fn address(event: &Event) -> (String, &'static str) {
    let place = match event.addr {
        Some(addr) if gateway::owns(addr) => "gateway",
        Some(addr) if addr.is_loopback() => "loopback",
        _ => "host",
    };
    match (&event.host, event.addr, event.port, &event.path) {
        (Some(host), _, Some(port), _) => (format!("{host}:{port}"), "host"),
        (Some(host), ..) => (host.to_string(), "host"),
        (_, Some(addr), Some(port), _) => (SocketAddr::new(addr, port).to_string(), place),
        (_, Some(addr), ..) => (addr.to_string(), place),
        (.., Some(path)) => (Text::to_string(path), "socket"),
        _ => (String::new(), "unknown"),
    }
}
