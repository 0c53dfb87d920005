//! What all the listeners to a run's conversation share.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Default)]
pub(super) struct Ledger(Mutex<Shared>);

#[derive(Default)]
pub(super) struct Shared {
    /// The ids of the calls that have had no result yet.
    pub(super) waiting: HashSet<String>,
    /// The bytes held of documents that are still coming.
    pub(super) held: usize,
}

impl Ledger {
    pub(super) fn lock(&self) -> MutexGuard<'_, Shared> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
