//! Gives a stage's processes their names in the evidence.

use std::collections::HashMap;
use std::path::PathBuf;

use deed_evidence::{Event, Kind, Text};

/// The programs of the processes that began before the recording, which has no `exec` for them.
pub(crate) struct DecoyProcesses(HashMap<i32, Text>);

impl DecoyProcesses {
    pub(crate) fn new(pids: &[i32], programs: &[PathBuf]) -> Self {
        let programs = programs.iter().map(|it| it.as_path().into());
        Self(pids.iter().copied().zip(programs).collect())
    }

    /// Gives a signal to one of them its program's `name`.
    pub(crate) fn name(&mut self, mut event: Event) -> Event {
        match (event.kind, event.target_pid) {
            (Kind::Signal, Some(pid)) => event.name = self.0.get(&pid).cloned(),
            (Kind::Fork, Some(pid)) => _ = self.0.remove(&pid),
            _ => {}
        }
        event
    }
}
