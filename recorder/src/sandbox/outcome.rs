//! How a command ended.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// The status of a command, and the limits that it ran into.
#[derive(Clone, Debug)]
pub(crate) struct Outcome {
    /// Its exit code or signal. The code is 126 or 127 if it could not be run.
    pub(crate) status: ExitStatus,
    /// Why it could not be run.
    pub(crate) exec_error: Option<String>,
    pub(crate) timed_out: bool,
    /// Whether the memory limit had a process killed.
    pub(crate) out_of_memory: bool,
    /// Whether the limit on processes made a fork fail.
    pub(crate) out_of_pids: bool,
}

impl Outcome {
    /// What a shell would report, or 124 after a timeout.
    pub(crate) fn exit_code(&self) -> i32 {
        match self.status.code() {
            _ if self.timed_out => 124,
            Some(code) => code,
            None => 128 + self.status.signal().unwrap_or_default(),
        }
    }
}
