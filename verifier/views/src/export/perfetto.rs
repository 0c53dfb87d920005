//! Events in Chrome's JSON trace format, which Perfetto opens: a track for each process, a slice
//! for each program that it ran, and a mark for each event.

use std::collections::BTreeMap;
use std::io::{self, Write};

use deed_evidence::{Event, Gap, Header, Kind};
use serde_json::{Value, json};

use crate::{describe, write_json};

/// The track of events that have no process. Perfetto keeps 0 for the kernel's idle task.
const NO_PROCESS: u64 = i32::MAX as u64;
const NAME_WIDTH: usize = 80;
const DETAIL_WIDTH: usize = 4096;

/// Times are whole microseconds: with fractions, rounding makes neighbouring slices overlap.
#[derive(Default)]
pub(crate) struct Trace {
    running: BTreeMap<u64, Program>,
    latest: u64,
}

#[derive(Clone)]
struct Program {
    name: String,
    command: String,
    pid: u32,
    parent: Option<u64>,
    since: u64,
}

impl Trace {
    pub(crate) fn begin(header: &Header, out: &mut impl Write) -> io::Result<Self> {
        let run = json!({
            "run_id": describe::inert(&header.run_id),
            "started": describe::inert(&header.started),
            "command": describe::command(&header.command, DETAIL_WIDTH),
        });
        write!(out, r#"{{"displayTimeUnit":"ms","otherData":"#)?;
        write_json(out, &run)?;
        writeln!(out, r#","traceEvents":["#)?;
        write_json(
            out,
            &track_name(NO_PROCESS, "deed: gaps, and events of no process"),
        )?;
        Ok(Self::default())
    }

    /// Follows processes. Give it every event, also those that are not marked.
    pub(crate) fn follow(&mut self, event: &Event, out: &mut impl Write) -> io::Result<()> {
        let now = event.time_ns / 1000;
        self.latest = self.latest.max(now);
        match (event.kind, event.error, event.target) {
            (Kind::Fork, None, Some(child)) => {
                let parent = self.running.get(&event.process);
                let program = Program {
                    name: parent.map_or("an unknown program".into(), |it| it.name.clone()),
                    command: parent.map(|it| it.command.clone()).unwrap_or_default(),
                    pid: event.target_pid.unwrap_or(0).cast_unsigned(),
                    parent: Some(event.process),
                    since: now,
                };
                self.running.insert(child, program);
            }
            (Kind::Exec, None, _) => {
                let before = self.running.remove(&event.process);
                let slice = |before| write_slice(out, event.process, before, now);
                before.as_ref().map(slice).transpose()?;
                let argv = event.argv.as_deref().unwrap_or(event.path.as_slice());
                let program = Program {
                    name: describe::command(argv, NAME_WIDTH),
                    command: describe::event(event, DETAIL_WIDTH),
                    pid: event.pid,
                    parent: before.as_ref().and_then(|it| it.parent),
                    since: before.map_or(now, |it| it.since.max(now)),
                };
                self.running.insert(event.process, program);
            }
            (Kind::Exit, ..) => {
                if let Some(program) = self.running.remove(&event.process) {
                    write_last(out, event.process, &program, now)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub(crate) fn mark(&self, event: &Event, chore: bool, out: &mut impl Write) -> io::Result<()> {
        if let Some(gap) = &event.gap {
            return self.write_gap(gap, out);
        }
        let track = if event.process == 0 {
            NO_PROCESS
        } else {
            event.process
        };
        let mark = json!({
            "ph": "i", "s": "t", "pid": track, "tid": track, "ts": event.time_ns / 1000,
            "cat": event.kind,
            "name": describe::deed(event, NAME_WIDTH),
            "args": {
                "seq": event.seq,
                "what": describe::event(event, DETAIL_WIDTH),
                "source": event.source,
                "housekeeping": chore,
            },
        });
        write_next(out, &mark)
    }

    pub(crate) fn end(self, implied: &[Gap], out: &mut impl Write) -> io::Result<()> {
        for gap in implied {
            self.write_gap(gap, out)?;
        }
        for (&process, program) in &self.running {
            write_last(out, process, program, self.latest)?;
        }
        writeln!(out, "\n]}}")
    }

    fn write_gap(&self, gap: &Gap, out: &mut impl Write) -> io::Result<()> {
        let mark = json!({
            "ph": "i", "s": "t", "pid": NO_PROCESS, "tid": NO_PROCESS, "ts": self.latest,
            "cat": "gap", "name": format!("GAP: {gap}"),
        });
        write_next(out, &mark)
    }
}

/// A process is named after the last program that it ran.
fn write_last(out: &mut impl Write, process: u64, program: &Program, end: u64) -> io::Result<()> {
    write_slice(out, process, program, end)?;
    let name = format!("{} (pid {})", program.name, program.pid);
    write_next(out, &track_name(process, &name))
}

fn write_slice(out: &mut impl Write, process: u64, program: &Program, end: u64) -> io::Result<()> {
    let slice = json!({
        "ph": "X", "pid": process, "tid": process, "ts": program.since, "dur": end.saturating_sub(program.since),
        "cat": "program", "name": program.name,
        "args": {"command": program.command, "pid": program.pid, "parent": program.parent},
    });
    write_next(out, &slice)
}

fn track_name(track: u64, name: &str) -> Value {
    json!({"ph": "M", "name": "process_name", "pid": track, "tid": track, "args": {"name": name}})
}

fn write_next(out: &mut impl Write, entry: &Value) -> io::Result<()> {
    writeln!(out, ",")?;
    write_json(out, entry)
}
