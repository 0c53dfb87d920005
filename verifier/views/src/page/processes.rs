//! The page's process tree.

use deed_evidence::{Event, Kind, Text};
use deed_judge::model::Start;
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
struct Process {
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
pub(super) struct Processes {
    all: Vec<Process>,
    index: HashMap<u64, usize>,
}

impl Processes {
    /// `start` is what the event started, if it is a successful `exec`.
    pub(super) fn follow(&mut self, event: &Event, chore: bool, cited: bool, start: &Start) {
        if event.process == 0 {
            return;
        }
        let process = self.entry(event.process, event.pid, None, event);
        process.events += 1;
        process.works |= !chore;
        process.cited |= cited;
        match (event.kind, event.error, event.target) {
            (Kind::Fork, None, Some(child)) => {
                let pid = event.target_pid.unwrap_or(0).unsigned_abs();
                self.entry(child, pid, Some(event.process), event);
            }
            (Kind::Exec, None, _) => process.exec(event, start),
            (Kind::Exit, ..) => {
                process.end_us = Some(event.time_ns / 1000);
                (process.status, process.signal) = (event.status, event.signal);
            }
            _ => {}
        }
    }

    fn entry(&mut self, id: u64, pid: u32, parent: Option<u64>, event: &Event) -> &mut Process {
        let index = *self.index.entry(id).or_insert(self.all.len());
        if index == self.all.len() {
            self.all.push(Process {
                id,
                pid,
                parent,
                program: program(event.exe.as_ref()),
                start_us: event.time_ns / 1000,
                ..Process::default()
            });
        }
        &mut self.all[index]
    }

    pub(super) fn finish(mut self) -> Value {
        for index in (0..self.all.len()).rev() {
            let Process { cited, works, .. } = self.all[index];
            if let Some(parent) = self.all[index].parent {
                let parent = &mut self.all[self.index[&parent]];
                parent.cited |= cited;
                parent.works |= works;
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

impl Process {
    fn exec(&mut self, event: &Event, start: &Start) {
        self.program = program(event.exe.as_ref());
        self.execs += 1;
        // Only a wrapper that is known to the letter does no more than the command inside it.
        if let Start::Wrapped {
            quoted,
            exact: true,
        } = start
        {
            let words = shlex::bytes::split(quoted);
            self.command = words.map(|words| clip(lines(&words.concat())));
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
