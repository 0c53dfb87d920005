//! Runs a command in a sandbox and records it from the kernel.

mod agent;
mod caller;
mod capture;
mod delivery;
mod destination;
mod docker;
mod doctor;
mod elf;
mod environment;
mod gateway;
mod git;
mod guard;
mod header;
mod history;
mod home;
#[cfg(test)]
mod import_tests;
mod journal;
mod lender;
mod masking;
mod mounts;
mod name_service;
mod names;
mod news;
mod numbering;
mod options;
mod pnpm;
mod publish;
mod receipts;
mod record;
mod sandbox;
mod snapshot;
mod stage;
mod stop_on;
mod survey;
mod undo;
mod workspace;

pub use agent::Agent;
pub use caller::Caller;
pub use capture::{Loan, SharedProbes};
pub use doctor::{Check, Health, examine};
#[doc(hidden)]
pub use gateway::post_bytes;
pub use gateway::{AllowedHost, Answer, BadHost, post};
#[doc(hidden)]
pub use history::{History, PastRun};
#[doc(hidden)]
pub use home::prepare_home;
#[doc(hidden)]
pub use lender::{Lender, LentRecorder};
#[doc(hidden)]
pub use options::Authority;
pub use options::{Net, Options, Root, SetupError};
pub use publish::PublishedPort;
pub use record::{Error, Recording, record};
#[doc(hidden)]
pub use record::{Loading, record_with};
#[doc(hidden)]
pub use sandbox::{StagedFile, join_cgroups};
#[doc(hidden)]
pub use stage::{Listener, Protocol, Stage};
#[doc(hidden)]
pub use stop_on::{Follower, LiveJudge, Verdicts};
#[doc(hidden)]
pub use undo::{DEFAULT_UNDO_LIMIT, Direction, Outcome, Plan, UndoError, forget_runs};
#[doc(hidden)]
pub use workspace::default_workspace;

/// The `log` target of the messages, at level `Info`, that tell how a long wait is going.
pub const PROGRESS: &str = "deed::progress";

/// Becomes a sandbox's helper and never returns, if this process was started as one.
///
/// A program that records calls this first in `main`: the recorder has threads and so cannot fork,
/// and starts its helpers by running its own program again.
pub fn enter_sandbox_if_asked() {
    gateway::serve_if_asked();
    lender::lend_if_asked();
    sandbox::keep_if_asked();
}

/// Goes on with a panic that was caught, or that ended another thread.
fn pass_on_panic<T>(panic: Box<dyn std::any::Any + Send>) -> T {
    std::panic::resume_unwind(panic)
}
