//! Makes events of the probes' records: it joins each call to its observations, and knows the processes.

mod call;
mod files;
mod gaps;
mod operand;
mod overtaken;
mod processes;
mod sockets;
mod via;

use deed_abi::{Head, Hook, Operation, Role};
use deed_evidence::{Event, Kind, Source, Text};
use foldhash::HashMap;

use super::paths::Paths;
use super::wire::Record;
use call::Returned;
use gaps::Gaps;
use operand::{Object, Observation};
use overtaken::Recent;
use processes::Processes;

/// What has been sent so far of a thread's running call.
#[derive(Default)]
struct Running {
    call: (u64, u32),
    observations: Vec<Observation>,
    arguments: Vec<u8>,
}

pub(super) struct Decoder {
    paths: Paths,
    processes: Processes,
    gaps: Gaps,
    recent: Recent,
    /// Whether the command has changed its own view of the file tree.
    has_mounted: bool,
    running: HashMap<u64, Running>,
    /// Whether observations of files come before the operation, so that it may yet fail.
    observed_early: bool,
    /// The monotonic clock when the recording began.
    origin_ns: u64,
    /// Events that are ready. The last may yet be added to.
    events: Vec<Event>,
}

impl Decoder {
    pub(super) fn new(
        paths: Paths,
        observed_early: bool,
        unnotified: Vec<Text>,
        origin_ns: u64,
    ) -> Self {
        Self {
            paths,
            processes: Processes::default(),
            gaps: Gaps::new(unnotified),
            recent: Recent::default(),
            has_mounted: false,
            running: HashMap::default(),
            observed_early,
            origin_ns,
            events: Vec::new(),
        }
    }

    pub(super) fn take_events(&mut self) -> impl Iterator<Item = Event> {
        let time_ns = self.events.last().map_or(0, |event| event.time_ns);
        self.events.extend(self.gaps.take_new(time_ns));
        self.events.drain(..)
    }

    pub(super) fn decode(&mut self, bytes: &[u8]) {
        let Some(record) = Record::parse(bytes) else {
            return self.gaps.undecoded();
        };
        let head = &record.head;
        match record.hook {
            Hook::Observation => match Observation::parse(&record, &self.paths) {
                Some(observation) => self.running(head).observations.push(observation),
                None => self.gaps.undecoded(),
            },
            Hook::Arguments => self
                .running(head)
                .arguments
                .extend(record.extra().map_or(&[][..], |piece| piece.bytes)),
            Hook::Call => {
                let observations = self.end_call(head).observations;
                self.returned(&Returned::new(&record, &observations, &self.paths));
            }
            Hook::Output => self.printed(&record),
            Hook::Exec => self.executed(&record),
            Hook::Fork | Hook::ForkApart => self.forked(head, record.hook == Hook::ForkApart),
            Hook::Exit => self.exited(head),
        }
    }

    /// The observations of an earlier call are dropped: its end was lost, and the kernel counted them.
    fn running(&mut self, head: &Head) -> &mut Running {
        let running = self.running.entry(head.thread).or_default();
        if running.call != (head.process, head.call) {
            *running = Running {
                call: (head.process, head.call),
                ..Running::default()
            };
        }
        running
    }

    fn end_call(&mut self, head: &Head) -> Running {
        let running = self.running.remove(&head.thread);
        running
            .filter(|running| running.call == (head.process, head.call))
            .unwrap_or_default()
    }

    fn executed(&mut self, record: &Record) {
        let running = self.end_call(&record.head);
        let path = |role| {
            record
                .pieces(role)
                .next()
                .and_then(|name| self.paths.file(&name).path)
        };
        let (program, cwd) = (path(Role::First), path(Role::Second));
        let named = running
            .observations
            .iter()
            .find(|observation| observation.operation == Operation::Program);
        let script = match named.and_then(|observation| observation.first.first()) {
            Some(Object::File(file)) if record.head.value == 1 => Some(file.path.clone()),
            _ => None,
        };
        let mut event = Event::new(Kind::Exec);
        event.path = script.unwrap_or_else(|| program.clone());
        event.argv = Some(split_arguments(&running.arguments));
        event.cwd = cwd;
        self.processes.of(&record.head).exe = program;
        self.emit(&record.head, event);
    }

    /// Without `data`, the bytes were not copied; after the bound, later ones are not told of at all.
    fn printed(&mut self, record: &Record) {
        let mut event = Event::new(Kind::Output);
        event.source = Source::Argument;
        event.name = Some(
            if record.head.number == 1 {
                "stdout"
            } else {
                "stderr"
            }
            .into(),
        );
        event.bytes = Some(record.head.value);
        event.data = record
            .extra()
            .and_then(|piece| piece.whole())
            .map(Text::from);
        self.emit(&record.head, event);
    }

    fn forked(&mut self, head: &Head, apart: bool) {
        let mut event = Event::new(Kind::Fork);
        event.target = Some(self.processes.fork(head));
        event.target_pid = Some(head.number as i32);
        let (target, target_pid) = (event.target, event.target_pid);
        self.emit(head, event);
        if apart {
            let mut event = Event::new(Kind::Privilege);
            (event.target, event.target_pid, event.call) =
                (target, target_pid, Some("clone".into()));
            self.emit(head, event);
        }
    }

    fn exited(&mut self, head: &Head) {
        // Two threads that end together can each find that it is the last.
        if !self.processes.has_ended(head) {
            let mut event = Event::new(Kind::Exit);
            match head.value as u8 & 0x7f {
                0 => event.status = Some((head.value >> 8) as u8),
                signal => event.signal = Some(signal),
            }
            self.emit(head, event);
            self.processes.end(head);
        }
    }

    /// Adds an event of the process that `head` names. One that repeats the last is summed into it;
    /// nothing is summed across another event, so every order that a rule could ask about is kept.
    fn emit(&mut self, head: &Head, mut event: Event) {
        let process = self.processes.of(head);
        (event.process, event.pid, event.exe) = (process.id, head.pid, process.exe.clone());
        event.time_ns = head.time_ns.saturating_sub(self.origin_ns);
        match self.events.last_mut() {
            Some(last) if repeats(last, &event) => {
                last.count += event.count;
                last.bytes = last
                    .bytes
                    .zip(event.bytes)
                    .map(|(so_far, more)| so_far.saturating_add(more));
            }
            _ => self.events.push(event),
        }
    }
}

fn repeats(last: &Event, event: &Event) -> bool {
    let alike = |it: &Event| {
        (
            it.kind,
            it.process,
            it.error,
            it.source,
            it.deleted,
            it.addr,
            it.port,
            it.bytes.is_some(),
        )
    };
    matches!(
        event.kind,
        Kind::Read | Kind::Write | Kind::List | Kind::Send
    ) && alike(last) == alike(event)
        && last.path == event.path
}

/// Each argument ends with a zero byte.
fn split_arguments(bytes: &[u8]) -> Vec<Text> {
    bytes
        .split_inclusive(|byte| *byte == 0)
        .map(|word| word.strip_suffix(&[0]).unwrap_or(word).into())
        .collect()
}
