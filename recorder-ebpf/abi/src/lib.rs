//! What the probes and the recorder agree on: the records in the ring, and the tables that the
//! recorder gives the probes. It serves those two alone and changes with them.
#![no_std]

mod deprecated;
mod layout;
mod record;
mod security;
mod shape;

pub use deprecated::*;
pub use layout::{KernelOffset, Lookup};
pub use record::{CallBody, Form, Head, Hook, Operation, Part, Role, SocketAddress};
pub use security::SecurityHook;
pub use shape::{Class, NO_ARGUMENT, Operand, Payload, RESULT, SYSCALLS, Shape, When};

/// The probes' state for one sandbox, kept under its cgroup's id.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Sandbox {
    /// Its cgroup's id.
    pub id: u64,
    /// Which of the rings takes its records.
    pub ring: u32,
    /// The recorder is woken when the ring holds more bytes than this.
    pub wake_above: u32,
    /// How many events the probes saw and could not deliver.
    pub lost: u64,
    /// How many more bytes of output are copied, for all its threads together.
    pub output_room: i64,
    /// How deep the sandbox's pid namespace is nested: as deep as its first process's. 0 until that is seen.
    pub pid_level: u32,
    /// Set once some shared file mapping could be made writable by `mprotect`.
    pub watch_mprotect: u16,
    /// Set at the first `exec`. What the command's process does before that is deed's own work.
    pub begun: u16,
}

/// How many bytes are copied of what one thread writes to its stdout and stderr.
pub const THREAD_OUTPUT_BYTES: u64 = 64 << 10;

/// In a file's `f_mode`: the `open` made the file.
pub const FMODE_CREATED: u32 = 1 << 20;

/// Each processor starts its search for a free scratch record this far after the previous processor.
pub const RECORDS_PER_PROCESSOR: u32 = 8;

/// Stands for the type and for the function in a call of `bpf_rdonly_cast`, whose ids differ between kernels.
pub const CAST_MARK: i32 = 0x0dee_dca5;
/// How much may be read through one such call: the registers that begin `pt_regs`, whatever they hold.
pub const CAST_BYTES: usize = 64;
