//! What the recorder and the sandbox's init say to each other.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::channel::raw_path;
use super::files::{LeftOut, MountEntry};
use super::inherited::Inherited;
use super::lease::Cgroups;
use super::spec::SandboxSpec;
use super::stdio::Wiring;

/// The keeper's first message. The lease, init's channel and the descriptors of `wiring` follow it.
#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub(super) spec: SandboxSpec,
    pub(super) inherited: Inherited,
    pub(super) cgroups: Cgroups,
    /// The `RLIMIT_NPROC` for the command, if no cgroup limits its processes.
    pub(super) process_rlimit: Option<u64>,
    pub(super) wiring: Wiring,
}

/// Init's answer. There follow a descriptor for each mount, three for each layer, the terminal's
/// master if there is one, and the file on stdin if `stdin_file` is set.
#[derive(Serialize, Deserialize)]
pub(super) struct Built {
    pub(super) id_shift: u32,
    /// Each with whether it is live.
    pub(super) mounts: Vec<(MountEntry, bool)>,
    pub(super) layers: Vec<LayerPath>,
    pub(super) left_out: Vec<LeftOut>,
    pub(super) stdin_file: bool,
    /// The pids of the spec's `processes`.
    pub(super) started: Vec<i32>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct LayerPath(#[serde(with = "raw_path")] pub(super) PathBuf);

/// From the recorder, once the sandbox is built.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    Start,
    Signal(i32, Target),
}

/// Whom a signal is for.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Target {
    Command,
    /// Those whom a terminal would signal.
    Foreground,
    Everyone,
}

/// From init, while the command runs.
#[derive(Serialize, Deserialize)]
pub(super) enum News {
    Stopped,
    /// No process is left.
    Ended {
        /// The command's, as `waitpid` gives it.
        status: i32,
        exec_error: Option<String>,
    },
}
