//! Plays a recording back. Nothing is run, and no recorded byte is passed on: the output goes to an
//! emulated terminal, and only its cells are drawn.

mod frame;
mod player;

use std::io::{self, Write};
use std::time::Duration;

use deed_evidence::{Event, Kind, Record, Stream, Text};
use deed_judge::model::Run;
use deed_reconcile::ViewError;

pub use self::frame::Look;
pub use self::player::Player;
use crate::groups::{Group, group_of};
use crate::{Filter, Recording, describe};

const EVENT_WIDTH: usize = 200;

/// A run's output and events, in the order of their times.
#[derive(Debug)]
pub struct Tape {
    entries: Vec<Entry>,
    command: String,
    /// What the recording lacks, in a few words and then gap by gap.
    warning: Option<String>,
    gaps: String,
    /// The first terminal that the run printed to, in rows and columns.
    terminal_size: Option<(u16, u16)>,
}

#[derive(Debug)]
struct Entry {
    time: Duration,
    item: Item,
}

#[derive(Debug)]
enum Item {
    Output(Stream, Text),
    Event {
        line: Box<str>,
        kind: Kind,
        /// Whether it is shown only on request.
        folded: bool,
    },
}

impl Recording {
    /// Reads all the output, and the events that pass `filter`, into memory.
    pub fn tape(&self, filter: &Filter) -> Result<Tape, ViewError> {
        let (mut entries, mut output) = (Vec::new(), Vec::new());
        let (mut passes, mut terminal_size) = (filter.test(&self.file.header), None);
        let mut run = Run::complete(&self.file.header, None);
        self.file.each(|record| {
            match record {
                Record::Output(piece) => {
                    terminal_size = terminal_size.or(size_of_terminal(piece.stream));
                    let item = Item::Output(piece.stream, piece.data.clone());
                    append(&mut output, piece.time_ns, item);
                }
                Record::Event(event) => {
                    let chore = run.follow(event);
                    let group = group_of(event, &run.written, chore, false);
                    if passes(event) {
                        let deed = describe::deed(event, EVENT_WIDTH);
                        let item = Item::Event {
                            line: format!("{:>4} {deed}", event.pid).into(),
                            kind: event.kind,
                            folded: filter.is_empty() && is_routine(event, group),
                        };
                        append(&mut entries, event.time_ns, item);
                    }
                }
                _ => {}
            }
            Ok(())
        })?;
        entries.append(&mut output);
        entries.sort_by_key(|entry| entry.time);
        let gaps = [&run.gaps[..], &self.implied_gaps(&run.gaps)].concat();
        let warnings = [
            (!self.is_sealed()).then(|| "INCOMPLETE".into()),
            (!gaps.is_empty()).then(|| describe::counted(gaps.len() as u64, "gap")),
            (!self.file.header.content).then(|| "no output stored".into()),
        ];
        let warnings = Vec::from_iter(warnings.into_iter().flatten());
        Ok(Tape {
            entries,
            command: describe::command(&self.file.header.command, EVENT_WIDTH),
            warning: (!warnings.is_empty()).then(|| warnings.join(", ")),
            gaps: describe::gaps(&gaps),
            terminal_size,
        })
    }
}

/// Recorded times do not strictly rise, and the recorded order is the true one.
fn append(entries: &mut Vec<Entry>, time_ns: u64, item: Item) {
    let latest = entries.last().map_or(Duration::ZERO, |entry| entry.time);
    let time = Duration::from_nanos(time_ns).max(latest);
    entries.push(Entry { time, item });
}

fn size_of_terminal(stream: Stream) -> Option<(u16, u16)> {
    match stream {
        Stream::Terminal { columns, rows } if columns > 0 && rows > 0 => Some((rows, columns)),
        _ => None,
    }
}

/// Beyond what the page folds: the terminal's own traffic, which the other pane shows.
fn is_routine(event: &Event, group: Group) -> bool {
    let path = event.path.as_deref().unwrap_or_default();
    let is_terminal = describe::below(b"/dev/pts", path).is_some();
    match group {
        Group::Routine => event.kind != Kind::Exit || event.status == Some(0),
        Group::Output | Group::Missing | Group::Libraries | Group::Housekeeping => true,
        Group::Reads => is_terminal,
        Group::Changes => event.kind == Kind::Write && (is_terminal || path == b"/dev/null"),
        _ => false,
    }
}

impl Tape {
    /// Writes it all at once as plain lines, for a pipe or a file. `|` marks output, and `*` events.
    pub fn print(&self, unfolded: bool, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "replay of {}", self.command)?;
        let mut hidden = 0;
        for Entry { time, item } in &self.entries {
            let time = time.as_secs_f64();
            match item {
                Item::Event { folded: true, .. } if !unfolded => hidden += 1,
                Item::Event { line, .. } => writeln!(out, "{time:9.3} * {line}")?,
                Item::Output(_, data) => {
                    for line in data.split_inclusive(|&byte| byte == b'\n') {
                        let text = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n"));
                        writeln!(
                            out,
                            "{time:9.3} | {}",
                            describe::inert(text.unwrap_or(line))
                        )?;
                    }
                }
            }
        }
        if hidden > 0 {
            let events = describe::counted(hidden, "routine event");
            writeln!(out, "{events} folded away; --all shows them")?;
        }
        match &self.warning {
            Some(warning) => write!(out, "This is not the whole run: {warning}\n{}", self.gaps),
            None => Ok(()),
        }
    }
}
