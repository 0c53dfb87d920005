//! One set of probes for the runs of many processes. Each set slows every system call on the machine.

use std::fmt;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::probes::Probes;
use super::slot::Ticket;
use super::{CaptureError, load, setting};
use crate::{Error, sandbox};

/// Holds the probe object's hash and a [`Ticket`], as JSON.
const VARIABLE: &str = "DEED_LENT_PROBES";

/// How many runs one set serves at a time.
const SLOTS: u32 = 32;

/// Probes that are loaded when first needed, and lent to child processes that record.
#[derive(Default)]
pub struct SharedProbes(Mutex<Sets>);

#[derive(Default)]
struct Sets {
    loaded: Vec<Probes>,
    /// Each is a set's index and a slot in it. The last used comes first, so few rings are ever made.
    free: Vec<(usize, u32)>,
}

/// A child's use of the probes. Keep it until the child has ended.
#[must_use]
pub struct Loan<'a> {
    lender: &'a SharedProbes,
    place: (usize, u32),
}

impl SharedProbes {
    /// Has the program of `command` make its one recording with these probes. It needs root.
    pub fn lend(&self, command: &mut Command) -> Result<Loan<'_>, Error> {
        let mut sets = self.lock();
        if sets.free.is_empty() {
            let set = sets.loaded.len();
            sets.loaded.push(load(SLOTS, sandbox::DEFAULT_PIDS)?);
            sets.free.extend((0..SLOTS).map(|slot| (set, slot)));
        }
        let place = sets.free.pop().expect("a set has slots");
        let ticket = sets.loaded[place.0].ticket(place.1)?;
        let lent = serde_json::to_string(&(ticket.reads.object_hash(), ticket));
        command.env(VARIABLE, lent.map_err(CaptureError::load)?);
        Ok(Loan {
            lender: self,
            place,
        })
    }

    fn lock(&self) -> MutexGuard<'_, Sets> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for SharedProbes {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("SharedProbes").finish_non_exhaustive()
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.lender.lock().free.push(self.place);
    }
}

/// What this process's parent has lent it, unless that is another release of deed, with other probes.
pub(super) fn lent() -> Option<Ticket> {
    let (hash, ticket): (String, Ticket) = serde_json::from_str(&setting(VARIABLE)?).ok()?;
    (hash == ticket.reads.object_hash()).then_some(ticket)
}
