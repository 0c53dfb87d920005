//! What a run did, as its records show it. [`Run`] takes each event and keeps the state for others to read.

mod gaps;
mod housekeeping;
pub(crate) mod names;
mod pipes;
mod processes;
mod unaltered;
mod written;

use deed_agents::Profile;
use deed_evidence::{Event, Header, Kind};

pub use deed_agents::{Sort, Start};
pub use deed_evidence::kinds::{Kinds, is_connecting};
pub use gaps::{Gaps, hidden_kinds};
pub use housekeeping::Housekeeping;
pub use names::Names;
pub(crate) use processes::Matches;
pub use processes::{Process, Processes, Program};
pub use written::Written;

/// The state of a run after the events that it has been given.
pub struct Run<'a> {
    /// The process tree.
    pub processes: Processes,
    /// What the run wrote. It is empty for a run with no agent, unless [`Run::complete`] made this.
    pub written: Written,
    /// The gaps among the events.
    pub gaps: Gaps,
    /// What the agent CLI does by itself.
    pub housekeeping: Housekeeping<'a>,
    pub(crate) follows_writes: bool,
    pipes: pipes::Pipes,
}

impl<'a> Run<'a> {
    /// Follows the run that `header` begins. It keeps only what is needed to recognise housekeeping.
    pub fn new(header: &'a Header) -> Self {
        let profile = Profile::of(header);
        Self {
            processes: Processes::default(),
            follows_writes: profile.is_some(),
            ..Self::complete(header, profile)
        }
    }

    /// Follows a run of the agent `profile`, or else of the one that it was recorded as, and
    /// remembers every process and every write.
    pub fn complete(header: &'a Header, profile: Option<&'static Profile>) -> Self {
        let profile = profile.or_else(|| Profile::of(header));
        Self {
            processes: Processes::keeping_all(),
            written: Written::default(),
            gaps: Gaps::default(),
            housekeeping: Housekeeping::new(profile, header),
            follows_writes: true,
            pipes: pipes::Pipes::default(),
        }
    }

    /// Takes the next event, and says whether it is housekeeping.
    pub fn follow(&mut self, event: &Event) -> bool {
        self.follow_with(event, |_| Matches::default())
    }

    /// Like `follow`, but also calls `test` on each program that starts, and keeps the result with it.
    pub(crate) fn follow_with(
        &mut self,
        event: &Event,
        test: impl FnOnce(&Event) -> Matches,
    ) -> bool {
        if event.kind == Kind::Gap {
            self.gaps.add(event.gap.as_deref());
            return false;
        }
        let classify = |role| self.housekeeping.classify(role, event, &self.written);
        let role = self.processes.follow(event, test, classify);
        if self.follows_writes {
            self.written.follow(event);
        }
        event.process != 0 && self.housekeeping.covers(role, event)
    }

    /// Follows where each process's code comes from, which only some rules need. Call it after `follow`.
    /// It says whether the event pipes a download into an interpreter.
    pub(crate) fn follow_code(&mut self, event: &Event) -> bool {
        if let Some(process) = self.processes.get_mut(event.process) {
            unaltered::follow(process, event, &self.written);
        }
        self.pipes.follow(event, &mut self.processes)
    }
}
