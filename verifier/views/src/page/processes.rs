//! The page's rows for the process tree.

use deed_evidence::{Event, Kind, Text};
use deed_judge::model::{Processes, Start};
use foldhash::HashMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::budget::{Budget, clip};
use super::events::program;
use super::printed::lines;
use crate::describe;

const PROCESSES: usize = 20_000;
const BYTES: usize = 4 << 20;
/// How many of the programs that one process ran in turn are kept: the first ones, and the last.
const PROGRAMS: usize = 8;

#[derive(Default, Serialize)]
struct Row {
    id: u64,
    pid: u32,
    parent: Option<u64>,
    /// The file name of its last binary.
    program: String,
    /// The tool's command that an agent CLI wrapped for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
    /// Each program's path and arguments.
    ran: Vec<(String, String)>,
    execs: u64,
    start_us: u64,
    end_us: Option<u64>,
    status: Option<u8>,
    signal: Option<u8>,
    events: u64,
    /// Whether any of its events is no housekeeping.
    works: bool,
    #[serde(skip)]
    cited: bool,
}

/// In the order of their first events, so a parent stands before its children.
#[derive(Default)]
pub(super) struct ProcessRows {
    all: Vec<Row>,
    index: HashMap<u64, usize>,
}

impl ProcessRows {
    /// `tree` has followed the event.
    pub(super) fn follow(&mut self, event: &Event, chore: bool, cited: bool, tree: &Processes) {
        if event.process == 0 {
            return;
        }
        let row = self.row(event.process, event);
        row.events += 1;
        row.works |= !chore;
        row.cited |= cited;
        let program = || tree.get(event.process)?.program.as_ref();
        match (event.kind, event.error, event.target) {
            (Kind::Fork, None, Some(child)) => _ = self.row(child, event),
            (Kind::Exec, None, _) if let Some(program) = program() => {
                row.exec(event, &program.start)
            }
            _ => {}
        }
    }

    fn row(&mut self, id: u64, event: &Event) -> &mut Row {
        let index = *self.index.entry(id).or_insert(self.all.len());
        if index == self.all.len() {
            self.all.push(Row {
                id,
                program: program(event.exe.as_ref()),
                ..Row::default()
            });
        }
        &mut self.all[index]
    }

    pub(super) fn finish(mut self, tree: &Processes) -> Value {
        for index in (0..self.all.len()).rev() {
            let row = &mut self.all[index];
            let Some(process) = tree.get(row.id) else {
                continue;
            };
            (row.pid, row.start_us) = (process.pid, process.started_ns / 1000);
            if let Some(exit) = &process.exit {
                row.end_us = Some(exit.time_ns / 1000);
                (row.status, row.signal) = (exit.status, exit.signal);
            }
            // The page could not draw a child that came before its parent.
            let above = process.parent.and_then(|id| self.index.get(&id));
            if let Some(&above) = above.filter(|&&above| above < index) {
                row.parent = process.parent;
                let Row { cited, works, .. } = *row;
                self.all[above].cited |= cited;
                self.all[above].works |= works;
            }
        }
        let (total, mut budget) = (self.all.len(), Budget::new(PROCESSES, BYTES));
        self.all.retain(|process| {
            let texts = process.ran.iter().flat_map(|(path, line)| [path, line]);
            let listed = budget.admits(process.cited);
            texts
                .chain(&process.command)
                .for_each(|it| budget.spend(it));
            listed
        });
        json!({"total": total, "left_out": budget.left_out, "rows": self.all})
    }
}

impl Row {
    fn exec(&mut self, event: &Event, start: &Start) {
        self.program = program(event.exe.as_ref());
        self.execs += 1;
        if let Some(command) = start.exact_command() {
            self.command = Some(clip(lines(command)));
        }
        let path = event.path.as_ref().map(Text::to_string);
        let line = (event.argv.as_ref()).map(|argv| describe::command(argv, usize::MAX));
        self.ran.truncate(PROGRAMS - 1);
        self.ran.push((
            clip(path.unwrap_or_else(|| "(an unknown program)".into())),
            clip(line.unwrap_or_else(|| "(unknown arguments)".into())),
        ));
    }
}
