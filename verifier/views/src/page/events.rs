//! The page's list of events.

use std::collections::BTreeMap;

use deed_evidence::path::last_name;
use deed_evidence::{Event, Kind, Text};
use deed_judge::model::{Housekeeping, Program, Run, Sort, Start, is_connecting};
use serde_json::{Value, json};

use super::budget::{Budget, clip};
use super::printed::lines;
use crate::describe;
use crate::groups::{Group, group_of};

/// So many are listed whatever their groups, so that an ordinary run is listed whole.
const FIRST_EVENTS: usize = 40_000;
const FIRST_BYTES: usize = 6 << 20;
const EVENTS_IN_A_GROUP: usize = 10_000;
const BYTES_IN_A_GROUP: usize = 2 << 20;
/// How many characters of the command line that did an event are kept.
const DOER_WIDTH: usize = 200;

/// What is known of an event, beyond its fields.
#[derive(Clone, Copy)]
pub(super) struct Marks {
    /// It is an agent CLI's housekeeping.
    pub(super) chore: bool,
    /// A rule cites it.
    pub(super) cited: bool,
    /// Something else on the page leads to it.
    pub(super) linked: bool,
    /// The sandbox refused it.
    pub(super) blocked: bool,
}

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

    /// `run` has followed the event.
    pub(super) fn follow(&mut self, event: &Event, marks: Marks, run: &mut Run<'_>) {
        let needed = marks.cited || marks.linked;
        let stands_out = marks.cited || marks.blocked && !marks.chore;
        let process = run.processes.get(event.process);
        let running = process.and_then(|it| it.program.as_deref());
        let started = running.filter(|_| (event.kind, event.error) == (Kind::Exec, None));
        let start = started.map(|it| &it.start);
        let group = match group_of(event, &run.written, marks.chore, stands_out) {
            Group::Programs if start == Some(&Start::Stage) && !stands_out => Group::Routine,
            Group::Reads | Group::Changes
                if !stands_out && is_wrapping(event, running, &mut run.housekeeping) =>
            {
                Group::Wrapping
            }
            group => group,
        };
        self.total += 1;
        self.end_ns = self.end_ns.max(event.time_ns);
        let fresh = || Budget::new(EVENTS_IN_A_GROUP, BYTES_IN_A_GROUP);
        let budget = self.budgets.entry(group).or_insert_with(fresh);
        if !budget.admits(self.first.admits(needed)) {
            self.full_from.entry(group).or_insert(event.time_ns / 1000);
            return;
        }
        let text = clip(text(event, start));
        let doer = running.filter(|_| needed || stands_out).map(doer);
        budget.spend(&text);
        budget.spend(doer.as_deref().unwrap_or_default());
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
            match marks.blocked {
                true => "blocked",
                false if has_failed(event) => "failed",
                false => "",
            },
            doer,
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

/// Whether an event only serves to run a command: it uses a terminal, `/dev/null` or the CLI's scratch
/// files, or it is a wrapper that reads the CLI's state. Reconciling needs no call for those either.
fn is_wrapping(event: &Event, by: Option<&Program>, places: &mut Housekeeping<'_>) -> bool {
    let is_wrapper = by.is_some_and(|it| it.start.exact_command().is_some());
    let mut is = |sort| event.path.as_ref().is_some_and(|it| places.is(sort, it));
    let is_setup = is_wrapper && event.kind == Kind::Read && is(Sort::State);
    event.to.is_none() && (is_setup || is(Sort::Fleeting) || is(Sort::Scratch))
}

/// What the event did. `start` is what it started, if it is an `exec`.
fn text(event: &Event, start: Option<&Start>) -> String {
    let whole = || describe::event(event, usize::MAX);
    match (start, describe::gateway_name(event)) {
        (Some(Start::Wrapped { command, exact }), _) => match exact {
            true => format!("tool call: {}", lines(command)),
            false => format!(
                "tool call: {}\nin a wrapper that may do more: {}",
                lines(command),
                whole()
            ),
        },
        (_, Some(name)) => format!("{} [{name}]", whole()),
        _ => whole(),
    }
}

/// A tool's command, or else the program's command line.
fn doer(running: &Program) -> String {
    let exec = &running.exec;
    match running.start.exact_command() {
        Some(command) => describe::tool_command(command, DOER_WIDTH),
        None => command_line(exec.exe.as_ref(), exec.argv.as_deref(), DOER_WIDTH),
    }
}

/// A command line with the binary's name in place of `argv[0]`, which a program chooses itself.
pub(super) fn command_line(exe: Option<&Text>, argv: Option<&[Text]>, width: usize) -> String {
    let arguments = argv.and_then(|argv| argv.get(1..));
    let arguments = describe::command(arguments.unwrap_or_default(), width);
    let name = exe.map_or("an unknown program".into(), |_| program(exe));
    format!("{name} {arguments}").trim_end().into()
}

pub(super) fn has_failed(event: &Event) -> bool {
    event.error.is_some() && !is_connecting(event)
}

/// The file name of a binary, which a program cannot choose as it can `argv[0]`.
pub(super) fn program(exe: Option<&Text>) -> String {
    Text::from(exe.map_or(&[][..], |it| last_name(it))).to_string()
}
