//! A call that has returned, with its observations, and the events that are about neither files nor sockets.

use deed_abi::{Head, NO_ARGUMENT, Operation, Role};
use deed_evidence::{Errno, Event, Kind, Source, Text};

use super::operand::{self, Object, Observation};
use super::{Decoder, split_arguments};
use crate::capture::calls::{self, Action, Call};
use crate::capture::paths::Paths;
use crate::capture::wire::{Piece, Record};

/// From here up, an error number asks the kernel to run the call again, and never reaches a program.
const ERESTARTSYS: i64 = 512;
const ERESTART_RESTARTBLOCK: i64 = 516;
const MAX_ERRNO: i64 = 4095;

pub(super) struct Returned<'a> {
    pub(super) head: Head,
    pub(super) call: &'static Call,
    pub(super) arguments: [u64; 6],
    pub(super) result: i64,
    pub(super) error: Option<Errno>,
    pub(super) observations: &'a [Observation],
    /// The operands that no observation named.
    pub(super) first: Option<(Object, Source)>,
    pub(super) second: Option<(Object, Source)>,
    /// Whether the second operand's argument has `..` after a name.
    pub(super) climbs: bool,
    pub(super) extra: Option<Piece<'a>>,
}

impl<'a> Returned<'a> {
    pub(super) fn new(record: &Record<'a>, observations: &'a [Observation], paths: &Paths) -> Self {
        let error = match record.call.result.saturating_neg() {
            ERESTARTSYS..=ERESTART_RESTARTBLOCK => Some(Errno(libc::EINTR as u16)),
            number @ 1..=MAX_ERRNO => Some(Errno(number as u16)),
            _ => None,
        };
        Self {
            head: record.head,
            call: calls::of(&record.call),
            arguments: record.call.arguments,
            result: record.call.result,
            error,
            observations,
            first: operand::looked_up(record, Role::First, paths),
            second: operand::looked_up(record, Role::Second, paths),
            climbs: super::via::climbs(record),
            extra: record.extra(),
        }
    }

    /// The call's flags, mode, id or signal.
    pub(super) fn detail(&self) -> Option<u64> {
        self.argument(self.call.detail)
    }

    pub(super) fn argument(&self, index: u8) -> Option<u64> {
        self.arguments.get(usize::from(index)).copied()
    }

    pub(super) fn text(&self) -> Option<Text> {
        Some(self.extra?.string()?.into())
    }

    pub(super) fn failed_with(&self, numbers: &[i32]) -> bool {
        self.error
            .is_some_and(|error| numbers.contains(&error.0.into()))
    }

    pub(super) fn observed(
        &self,
        operation: Operation,
    ) -> impl Iterator<Item = &'a Observation> + use<'a> {
        self.observations
            .iter()
            .filter(move |observation| observation.operation == operation)
    }

    /// An event with the call's result.
    pub(super) fn event(&self, kind: Kind, source: Source) -> Event {
        let mut event = Event::new(kind);
        (event.error, event.source) = (self.error, source);
        event
    }

    fn named_event(&self, kind: Kind) -> Event {
        let mut event = self.event(kind, Source::Argument);
        event.call = Some(self.call.name.into());
        event
    }

    fn first_path(&self) -> Option<Text> {
        self.first.as_ref()?.0.file()?.path.clone()
    }
}

/// An id argument, where -1 leaves the id as it is.
pub(super) fn id(argument: Option<u64>) -> Option<u32> {
    argument.map(|id| id as u32).filter(|id| *id != u32::MAX)
}

impl Decoder {
    pub(super) fn returned(&mut self, returned: &Returned) {
        self.files(returned);
        self.sockets(returned);
        let event = match returned.call.action {
            Action::Is(Kind::Exec) => failed_exec(returned),
            // A C library tries `clone3` first, and may be told that there is none.
            Action::Is(Kind::Fork)
                if returned.error.is_some()
                    && !returned.failed_with(&[libc::ENOSYS, libc::EINTR]) =>
            {
                Some(returned.event(Kind::Fork, Source::Kernel))
            }
            Action::Is(Kind::Signal) => self.signals(returned),
            Action::Is(Kind::Ptrace) => self.ptrace(returned),
            Action::Is(Kind::Privilege) => privilege(returned),
            Action::Is(Kind::Mount) => Some(self.mount(returned)),
            Action::SideDoor => {
                if returned.error.is_none() {
                    self.gaps.side_door();
                }
                Some(returned.named_event(Kind::Privilege))
            }
            _ => None,
        };
        if let Some(event) = event {
            self.emit(&returned.head, event);
        }
    }

    /// One event for each process that got the signal, or one for the call if none did.
    fn signals(&mut self, returned: &Returned) -> Option<Event> {
        let signal = returned.detail().map(|signal| signal as u8);
        let mut event = returned.event(Kind::Signal, Source::Argument);
        event.signal = signal;
        let mut targets = returned
            .observed(Operation::Signal)
            .filter(|observation| Some(observation.head.signal as u8) == signal)
            .peekable();
        if targets.peek().is_none() {
            return Some(self.with_target(returned, event));
        }
        for Observation { head, .. } in targets {
            let mut event = event.clone();
            event.source = Source::Kernel;
            event.target = Some(self.processes.with_key(head.value, head.number).id);
            event.target_pid = Some(head.number as i32);
            self.emit(&returned.head, event);
        }
        None
    }

    /// Of `ptrace` itself, only the requests that begin a trace are events.
    fn ptrace(&mut self, returned: &Returned) -> Option<Event> {
        let event = returned.named_event(Kind::Ptrace);
        match returned.detail().map(|request| request as _) {
            Some(libc::PTRACE_TRACEME) => Some(event),
            None | Some(libc::PTRACE_ATTACH | libc::PTRACE_SEIZE) => {
                Some(self.with_target(returned, event))
            }
            Some(_) => None,
        }
    }

    fn with_target(&self, returned: &Returned, mut event: Event) -> Event {
        event.target_pid = returned.argument(returned.call.pid).map(|pid| pid as i32);
        event.target = event
            .target_pid
            .and_then(|pid| self.processes.id_of_pid(pid));
        event
    }

    fn mount(&mut self, returned: &Returned) -> Event {
        let mut event = returned.named_event(Kind::Mount);
        self.has_mounted |= returned.error.is_none();
        (event.path, event.name) = (returned.first_path(), returned.text());
        if returned.error.is_none() && event.name.as_deref() == Some(b"overlay") {
            self.gaps.nested_overlay();
        }
        event
    }
}

fn failed_exec(returned: &Returned) -> Option<Event> {
    let mut event = returned.event(Kind::Exec, Source::Argument);
    event.path = returned.first_path();
    if let Some(program) = returned.observed(Operation::Program).next() {
        (event.path, event.source) = (program.file().path.clone(), Source::Kernel);
    }
    event.argv = returned
        .extra
        .map_or(Some(&[][..]), |list| list.whole())
        .map(split_arguments);
    returned.error.map(|_| event)
}

fn privilege(returned: &Returned) -> Option<Event> {
    let mut event = returned.named_event(Kind::Privilege);
    if returned.call.detail != NO_ARGUMENT {
        let set = if returned.call.name.ends_with("uid") {
            &mut event.uid
        } else {
            &mut event.gid
        };
        *set = id(returned.detail());
    }
    // Some calls are events only when denied, and come here otherwise because they had an observation.
    (returned.call.shape.when == deed_abi::When::Always || returned.failed_with(&[libc::EPERM]))
        .then_some(event)
}
