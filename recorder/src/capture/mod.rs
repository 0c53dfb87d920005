//! Capture: from probes in the kernel to events.
//!
//! ```text
//! probes ── ring ── drain (real-time) ── queue ── decode ── the caller's sink
//! ```
//!
//! A probe walks from a file up to the top of its filesystem, and the recorder places that name in the
//! sandbox's mount table. So a chroot, a bind mount or a nested namespace cannot give a file another name.
//! The same probes serve every kernel and both architectures, because the recorder gives them the offsets
//! from the running kernel's BTF. To record another system call, add a line to `calls.rs`.

mod backpressure;
mod bpf;
mod btf;
mod calls;
mod decode;
mod drain;
mod hooks;
pub(crate) mod kernel;
mod layout;
mod marks;
mod object;
mod paths;
mod priority;
mod probes;
mod shared;
mod slot;
mod wire;

use std::io;
use std::os::fd::AsFd;
use std::sync::mpsc;

use deed_evidence::{Event, Gap, Level, Text, Witness};
use nix::time::{ClockId, clock_gettime};

use crate::mounts::Mount;
use crate::pass_on_panic;
use crate::sandbox::Cgroup;
use decode::Decoder;
pub(crate) use drain::Barrier;
use drain::Drain;
pub(crate) use hooks::{Hooks, Names};
use marks::{Marks, Watched};
use paths::Paths;
use probes::{Probes, Room};
pub use shared::{Loan, SharedProbes};
use slot::Slot;

/// What no recording holds, for its header.
pub(crate) const NOT_COVERED: [&str; 5] = [
    "Looking at a file's metadata, as stat, readlink and O_PATH do, and setting its timestamps or flags.",
    "What passes through pipes, socket pairs and shared memory, and what is received from a socket.",
    "The bytes that are read, written or sent, other than to stdout and stderr, and each later use of a mapping.",
    "Signals that the kernel or the terminal sends, unless one ends a process.",
    "The values of environment variables.",
];

/// How much is copied of what all processes write to their stdout and stderr.
const OUTPUT_BYTES: i64 = 64 << 20;
const RING_BYTES: u32 = 16 << 20;
/// Filesystems whose files have no attributes worth a rule.
const KERNEL_FILESYSTEMS: [&str; 4] = ["proc", "sysfs", "devpts", "mqueue"];

/// Why the kernel cannot be recorded from.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CaptureError {
    #[error("cannot read the kernel's BTF, {}: {}; use a kernel built with CONFIG_DEBUG_INFO_BTF=y, with /sys mounted", btf::PATH, .0)]
    NoBtf(io::Error),
    #[error(
        "this kernel has no `{0}`, which the probes read; deed needs Linux 6.1 or later, and a newer kernel may need a newer deed"
    )]
    UnknownLayout(&'static str),
    #[error(
        "cannot load the probes, which needs root outside any user namespace, and a kernel that is not locked down"
    )]
    Load(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error("the kernel refuses the probe `{name}`: {cause}; -v shows its log")]
    Probe { name: String, cause: String },
    #[error("{0} must be {1}")]
    Setting(&'static str, &'static str),
}

impl CaptureError {
    fn load(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Load(error.into())
    }
}

/// What a capture could not deliver, and what it took to deliver the rest.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Losses {
    pub(crate) lost: u64,
    pub(crate) missed: u64,
    pub(crate) freezes: u64,
}

/// Loads the probes, with room for this many sandboxes of this many threads.
fn load(slots: u32, threads: u64) -> Result<Probes, CaptureError> {
    let parse = |text: String| {
        let found = Names::ALL
            .into_iter()
            .find(|names| names.to_string() == text);
        found.ok_or(CaptureError::Setting(
            "DEED_NAMES",
            "fsnotify, fentry, lsm, kprobe or none",
        ))
    };
    let first = setting("DEED_NAMES").map(parse).transpose()?;
    let ring_bytes =
        setting("DEED_RING_BYTES").map_or(Some(RING_BYTES), |bytes| bytes.parse().ok());
    let ring_bytes = ring_bytes.filter(|bytes| bytes.is_power_of_two() && *bytes >= 4096);
    let ring_bytes = ring_bytes.ok_or(CaptureError::Setting(
        "DEED_RING_BYTES",
        "a power of two from 4096 up",
    ))?;
    let room = Room {
        ring_bytes: ring_bytes.max(rustix::param::page_size() as u32),
        threads: threads.clamp(64, 1 << 18) as u32 + 64,
        slots,
    };
    Probes::load(first, room)
}

fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Probes that are loaded and record nothing yet.
pub(crate) struct Loaded {
    slot: Slot,
    logger: Option<Logger>,
    why_not: Vec<String>,
}

type Logger = aya_log::EbpfLogger<&'static dyn log::Log>;

impl Loaded {
    /// Takes the slot that this process was lent, or else loads probes for a sandbox of this many threads.
    pub(crate) fn new(threads: u64) -> Result<Self, CaptureError> {
        let (slot, logger, why_not) = match shared::lent() {
            Some(ticket) => (Slot::take(ticket)?, None, Vec::new()),
            None => {
                let mut probes = load(1, threads)?;
                let slot = Slot::take(probes.ticket(0)?)?;
                (slot, probes.take_logger(), probes.why_not)
            }
        };
        Ok(Self {
            slot,
            logger,
            why_not,
        })
    }

    pub(crate) fn names(&self) -> Names {
        self.slot.hooks().names
    }

    pub(crate) fn hooks(&self) -> Hooks {
        self.slot.hooks()
    }

    /// Why no better source of names is used.
    pub(crate) fn why_not(&self) -> &[String] {
        &self.why_not
    }

    /// Starts to record a cgroup, whose processes see these mounts and have a pid namespace of their own.
    /// Without `copy_output`, `output` events are made without their bytes.
    pub(crate) fn arm(
        self,
        cgroup: &Cgroup,
        mounts: &[Mount],
        copy_output: bool,
    ) -> Result<Capture, CaptureError> {
        let Self {
            mut slot, logger, ..
        } = self;
        let marks = (slot.hooks().names == Names::Fsnotify).then(Marks::new);
        let watch = |mount| match &marks {
            Some(marks) => marks.watch(mount),
            None if slot.hooks().names.are_security_hooks() => Watched::Fully,
            None => Watched::Not,
        };
        let watched: Vec<_> = mounts.iter().map(watch).collect();
        let level = |watched: &Watched| {
            if *watched == Watched::Not {
                Level::Syscall
            } else {
                Level::Kernel
            }
        };
        let levels: Vec<_> = watched.iter().map(level).collect();
        let hides_attributes = |(mount, watched): &(&Mount, &Watched)| {
            **watched == Watched::ButAttributes
                && !mount.read_only
                && !KERNEL_FILESYSTEMS.contains(&&*mount.fstype)
        };
        let unnotified = mounts.iter().zip(&watched).filter(hides_attributes);
        let unnotified = unnotified
            .map(|(mount, _)| mount.path.as_path().into())
            .collect();

        let output_bytes = if copy_output { OUTPUT_BYTES } else { 0 };
        let ring = slot.arm(cgroup.as_fd(), cgroup.id(), output_bytes)?;
        let drain = Drain::new(ring, slot.ring_bytes(), cgroup.freezer());
        let drain = drain.map_err(CaptureError::load)?;
        Ok(Capture {
            paths: Paths::new(mounts, &levels),
            slot,
            logger,
            drain,
            _marks: marks,
            cgroup: cgroup.id(),
            levels,
            unnotified,
        })
    }
}

/// Probes that are armed for one sandbox.
pub(crate) struct Capture {
    slot: Slot,
    logger: Option<Logger>,
    drain: Drain,
    paths: Paths,
    _marks: Option<Marks>,
    cgroup: u64,
    levels: Vec<Level>,
    /// The mounts on which the kernel notifies no change of attributes.
    unnotified: Vec<Text>,
}

impl Capture {
    pub(crate) fn names(&self) -> Names {
        self.slot.hooks().names
    }

    /// The BLAKE3 hash of the probe object that is in use.
    pub(crate) fn object_hash(&self) -> String {
        self.slot.reads().object_hash()
    }

    /// Each mount's level, in the order that they were given.
    pub(crate) fn levels(&self) -> &[Level] {
        &self.levels
    }

    pub(crate) fn barrier(&self) -> Barrier {
        self.drain.barrier.clone()
    }

    /// Passes events to `sink`, a batch at a time, while `command` runs the sandbox to its end.
    pub(crate) fn record<T>(
        mut self,
        mut sink: impl FnMut(&mut dyn Iterator<Item = Event>) + Send,
        command: impl FnOnce() -> T,
    ) -> (T, Result<Losses, CaptureError>) {
        let now = clock_gettime(ClockId::CLOCK_MONOTONIC)
            .map_or(0, |now| std::time::Duration::from(now).as_nanos() as u64);
        let mut decoder = Decoder::new(
            self.paths,
            self.slot.hooks().names.are_security_hooks(),
            self.unnotified,
            now,
        );
        let barrier = self.drain.barrier.clone();
        let (queue, batches) = mpsc::channel::<drain::Batch>();
        let (outcome, freezes) = std::thread::scope(|scope| {
            let drain = scope.spawn(|| self.drain.run(queue));
            scope.spawn(|| {
                for batch in batches {
                    batch.records().for_each(|record| decoder.decode(record));
                    sink(&mut decoder.take_events());
                    self.logger.iter_mut().for_each(aya_log::EbpfLogger::flush);
                }
            });
            let outcome = command();
            barrier.end();
            (outcome, drain.join().unwrap_or_else(pass_on_panic))
        });
        let losses = self.slot.leave(self.cgroup).map(|(lost, missed)| Losses {
            lost,
            missed,
            freezes,
        });
        if let Ok(losses) = &losses {
            sink(&mut losses.gaps(self.slot.hooks()));
        }
        (outcome, losses)
    }
}

impl Losses {
    fn gaps(&self, hooks: Hooks) -> impl Iterator<Item = Event> {
        let counts = [
            (
                self.lost,
                "lost_events",
                "the recorder fell behind, and the kernel had no room for some events",
            ),
            (self.missed, "missed_probes", hooks.cause_of_skips()),
        ];
        counts
            .into_iter()
            .filter(|(count, ..)| *count > 0)
            .map(|(count, reason, detail)| {
                let mut gap = Gap::new(Witness::Events, reason, detail);
                gap.count = Some(count);
                gap.into()
            })
    }
}
