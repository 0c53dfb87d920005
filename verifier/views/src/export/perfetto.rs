//! Events in Chrome's JSON trace format, which Perfetto opens: a track for each process, a slice
//! for each program that it ran, and a mark for each event.

use std::io::{self, Write};

use deed_evidence::{Event, Gap, Header, Kind};
use deed_judge::model::{Process, Processes};
use serde_json::{Value, json};

use crate::{describe, write_json};

/// The track of events that have no process. Perfetto keeps 0 for the kernel's idle task.
const NO_PROCESS: u64 = i32::MAX as u64;
const NAME_WIDTH: usize = 80;
const DETAIL_WIDTH: usize = 4096;

/// Times are whole microseconds: with fractions, rounding makes neighbouring slices overlap.
#[derive(Default)]
pub(crate) struct Trace {
    latest: u64,
}

impl Trace {
    pub(crate) fn begin(header: &Header, out: &mut impl Write) -> io::Result<Self> {
        let mut run = json!({
            "run_id": describe::inert(&header.run_id),
            "started": describe::inert(&header.started),
            "command": describe::command(&header.command, DETAIL_WIDTH),
        });
        if let Some(profile) = deed_reconcile::SealedProfile::of(header) {
            run["profile"] = profile.to_string().into();
        }
        write!(out, r#"{{"displayTimeUnit":"ms","otherData":"#)?;
        write_json(out, &run)?;
        writeln!(out, r#","traceEvents":["#)?;
        write_json(
            out,
            &track_name(NO_PROCESS, "deed: gaps, and events of no process"),
        )?;
        Ok(Self::default())
    }

    /// Ends the slice of a program that `event` ends. Give it every event, also those that are not
    /// marked, with the tree as it is before the event.
    pub(crate) fn before(
        &mut self,
        event: &Event,
        processes: &Processes,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let (id, now) = (event.process, event.time_ns / 1000);
        self.latest = self.latest.max(now);
        let process = processes.get(id).filter(|it| has_track(it));
        match (event.kind, event.error, process) {
            (Kind::Exec, None, Some(process)) => write_slice(out, id, process, now),
            (Kind::Exit, _, Some(process)) => write_last(out, id, process, now),
            _ => Ok(()),
        }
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

    pub(crate) fn end(
        self,
        implied: &[Gap],
        processes: &Processes,
        out: &mut impl Write,
    ) -> io::Result<()> {
        for gap in implied {
            self.write_gap(gap, out)?;
        }
        let mut running = Vec::from_iter(processes.running().filter(|it| has_track(it.1)));
        running.sort_by_key(|it| it.0);
        for (id, process) in running {
            write_last(out, id, process, self.latest)?;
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

/// Whether a process is running, and its fork or an `exec` of it was seen.
fn has_track(process: &Process) -> bool {
    process.exit.is_none() && (process.parent.is_some() || process.last_exec.is_some())
}

/// The `exec` of the program that a process runs, if it was seen.
fn exec(process: &Process) -> Option<&Event> {
    let exec = &process.program.as_ref()?.exec;
    (exec.path.is_some() || exec.argv.is_some()).then_some(exec)
}

fn name(process: &Process) -> String {
    exec(process).map_or("an unknown program".into(), |exec| {
        let argv = exec.argv.as_deref().unwrap_or(exec.path.as_slice());
        describe::command(argv, NAME_WIDTH)
    })
}

/// A process is named after the last program that it ran.
fn write_last(out: &mut impl Write, id: u64, process: &Process, end: u64) -> io::Result<()> {
    write_slice(out, id, process, end)?;
    let name = format!("{} (pid {})", name(process), process.pid);
    write_next(out, &track_name(id, &name))
}

fn write_slice(out: &mut impl Write, id: u64, process: &Process, end: u64) -> io::Result<()> {
    let exec = exec(process);
    let since = process.started_ns.max(exec.map_or(0, |it| it.time_ns)) / 1000;
    let command = exec.map(|exec| describe::event(exec, DETAIL_WIDTH));
    let slice = json!({
        "ph": "X", "pid": id, "tid": id, "ts": since, "dur": end.saturating_sub(since),
        "cat": "program", "name": name(process),
        "args": {"command": command.unwrap_or_default(), "pid": process.pid, "parent": process.parent},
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
