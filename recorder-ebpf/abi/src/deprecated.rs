//! Names that the first release exported, for programs that still use them.
#![expect(non_upper_case_globals, reason = "these stand in for variants")]

use crate::layout::KernelOffset;
use crate::record::Hook;

#[doc(hidden)]
pub use crate::{layout::KernelOffset as Fact, record::Operation as Sight};

/// How many scratch records the first release's tracepoints had.
#[deprecated(note = "programs no longer have slots of their own")]
pub const TRACEPOINT_SLOTS: u32 = 7;
/// How many scratch records all its programs had.
#[deprecated(note = "programs no longer have slots of their own")]
pub const ALL_SLOTS: u32 = 24;

impl Hook {
    /// The earlier name of [`Self::Observation`].
    #[deprecated(note = "renamed to Observation")]
    pub const Witness: Self = Self::Observation;
}

impl KernelOffset {
    /// The earlier name of [`Self::X86Status`].
    #[deprecated(note = "renamed to X86Status")]
    pub const TaskStatus: Self = Self::X86Status;
}
