//! Takes a run's changes back, or makes a discarded run's changes real.
//!
//! Before the command starts, `keep` copies the live files into the user's `store`. When it ends,
//! `keep` lists each changed path with its two states. Later, `plan` holds those against the disk, and
//! `restore` moves each path from one state to the other. It first copies what it will replace, and
//! makes that the state it came from. So `undo` and `apply` each take the other back exactly.

mod changes;
mod choose;
mod copies;
mod disk;
mod folders;
mod git;
mod keep;
mod killed;
mod links;
mod locate;
mod login;
mod plan;
mod prune;
mod restore;
mod session;
mod step;
mod store;
mod table;

pub use changes::Direction;
pub(crate) use keep::Keeping;
pub use plan::Plan;
pub use prune::forget_runs;
pub use session::UndoError;
pub use step::Outcome;
pub use store::DEFAULT_UNDO_LIMIT;
