//! What a run did, as its records show it.

mod gaps;
mod housekeeping;
mod kinds;
pub(crate) mod names;
pub(crate) mod processes;

pub use gaps::{Gaps, hidden_kinds};
pub use housekeeping::{Housekeeping, Places, Sort, Start};
pub use kinds::{Kinds, is_connecting};
