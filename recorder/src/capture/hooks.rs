//! Chooses the hooks that this kernel will not skip.
//!
//! | type of program | the kernel skips it | counted |
//! |---|---|---|
//! | LSM, cgroup | never | |
//! | fentry, raw tracepoint | while a thread is preempted inside the same program | yes |
//! | kprobe, classic tracepoint | while a thread is preempted inside a bpf(2) call on a map | since 6.7 |
//!
//! The rules are in the kernel's `bpf_prog_check_recur`, `__bpf_trace_run` and `trace_call_bpf`.
//! The second row loses events under any load and the third almost never, but both are safe on a
//! kernel that does not preempt. Raw tracepoints can be preempted only since Linux 7.0.

use std::fmt;

use deed_abi::SecurityHook;
use serde::{Deserialize, Serialize};

use super::kernel;
use super::layout::Layout;

const COUNTS_SKIPPED_KPROBES: (u32, u32) = (6, 7);
const PREEMPTS_RAW_TRACEPOINTS: (u32, u32) = (7, 0);

/// Each with its number in the kernel's `enum bpf_attach_type`.
pub(super) const CGROUP_HOOKS: [(&str, u32); 6] = [
    ("bind4", 8),
    ("bind6", 9),
    ("connect4", 10),
    ("connect6", 11),
    ("sendmsg4", 14),
    ("sendmsg6", 15),
];
/// These fire with interrupts off.
const ATOMIC_TRACEPOINTS: [&str; 2] = ["sched_wakeup_new", "signal_generate"];
/// Each with its folder in tracefs.
const TRACEPOINTS: [(&str, &str); 3] = [
    ("raw_syscalls", "sys_exit"),
    ("sched", "sched_process_exec"),
    ("sched", "sched_process_exit"),
];
const FSNOTIFY: [&str; 2] = ["fsnotify", "sock_send_length"];
const CHANGE_TIME: [&str; 3] = ["inode_set_ctime_to_ts", "ctime_ns_xchg", "ctime_xchg_skip"];

/// The hooks that give the names of files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Names {
    Fsnotify,
    Fentry,
    Lsm,
    Kprobe,
    None,
}

impl Names {
    /// Best first for a kernel that does not preempt: they are all safe, and these load fastest.
    pub(super) const ALL: [Self; 5] = [
        Self::Fsnotify,
        Self::Fentry,
        Self::Lsm,
        Self::Kprobe,
        Self::None,
    ];
    const UNDER_PREEMPTION: [Self; 5] = [
        Self::Lsm,
        Self::Kprobe,
        Self::Fsnotify,
        Self::Fentry,
        Self::None,
    ];

    /// Whether they are the security hooks, which see every filesystem, and fire before the operation.
    pub(super) fn are_security_hooks(self) -> bool {
        matches!(self, Self::Fentry | Self::Lsm | Self::Kprobe)
    }
}

impl fmt::Display for Names {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Fsnotify => "fsnotify",
            Self::Fentry => "fentry",
            Self::Lsm => "lsm",
            Self::Kprobe => "kprobe",
            Self::None => "none",
        })
    }
}

/// One way to attach the probes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Hooks {
    pub(crate) names: Names,
    /// Whether the kernel preempts.
    pub(crate) preempts: bool,
    /// Whether [`TRACEPOINTS`] are attached as classic ones.
    classic: bool,
}

/// Where a program is attached.
pub(super) enum Target {
    /// To each sandbox's cgroup, later.
    Cgroup,
    RawTracepoints(Vec<&'static str>),
    /// By its id.
    ClassicTracepoint(u64),
    /// To a security hook, in the way that the program's type says.
    Security(&'static str),
}

/// What to load for one choice of [`Hooks`].
pub(super) struct Programs {
    pub(super) hooks: Hooks,
    /// Each program's name and target. Those for the cgroup come first, in the order of [`CGROUP_HOOKS`].
    pub(super) list: Vec<(String, Target)>,
    /// For each security hook, where its parameters lie in a program's context.
    pub(super) parameters: Vec<[u32; SecurityHook::MOST_PARAMETERS]>,
}

impl Hooks {
    /// Why these hooks lose events under ordinary load, and the remedy. `None` if they do not.
    pub(crate) fn weakness(self) -> Option<&'static str> {
        let raw = self.preempts && kernel::version() >= PREEMPTS_RAW_TRACEPOINTS;
        match self.names {
            Names::Fentry if self.preempts => Some(PREEMPTED),
            Names::Fsnotify if raw => Some(PREEMPTED),
            _ if raw && !self.classic => Some(NO_TRACEFS),
            _ => None,
        }
    }

    /// Whether there are kprobes or classic tracepoints among them.
    pub(super) fn are_perf_events(self) -> bool {
        self.classic || self.names == Names::Kprobe
    }

    /// What most likely made the kernel skip a probe, and the remedy.
    pub(super) fn cause_of_skips(self) -> &'static str {
        self.weakness().unwrap_or(if self.are_perf_events() {
            BUSY_MAPS
        } else {
            PREEMPTED
        })
    }
}

const PREEMPTED: &str = "this kernel skips a probe while a preempted thread is inside it; add `bpf` to the `lsm=` boot parameter, use Linux 6.7 or later with CONFIG_KPROBES=y, or boot with `preempt=voluntary` where the kernel offers it";
const NO_TRACEFS: &str = "this kernel skips a raw tracepoint while a preempted thread is inside it, and the classic tracepoints cannot be read from tracefs; mount tracefs at /sys/kernel/tracing";
const BUSY_MAPS: &str = "this kernel skips probes while another program on the machine is preempted in the middle of using a BPF map; record again, or stop that program while you record";

/// The sources of names to try, best first, from `first` on.
pub(super) fn candidates(preempts: bool, first: Option<Names>) -> impl Iterator<Item = Names> {
    let order = if preempts {
        Names::UNDER_PREEMPTION
    } else {
        Names::ALL
    };
    order
        .into_iter()
        .skip_while(move |names| first.is_some_and(|first| first != *names))
}

impl Programs {
    /// The programs for a source of names, or why this kernel cannot use it.
    pub(super) fn choose(names: Names, preempts: bool, layout: &Layout) -> Result<Self, String> {
        let raw = |name: &'static str| (name.to_owned(), Target::RawTracepoints(vec![name]));
        let mut list = Vec::from(CGROUP_HOOKS.map(|(name, _)| (name.to_owned(), Target::Cgroup)));
        let mut parameters = vec![[0; SecurityHook::MOST_PARAMETERS]; SecurityHook::ALL.len()];
        match names {
            Names::None => {}
            Names::Fsnotify => {
                let present = &layout.tracepoints;
                if let Some(missing) = FSNOTIFY.iter().find(|name| !present.contains(**name)) {
                    return Err(format!("this kernel has no `{missing}` hook"));
                }
                list.extend(FSNOTIFY.map(raw));
                if CHANGE_TIME.iter().all(|name| present.contains(*name)) {
                    list.push((
                        "change_time_set".into(),
                        Target::RawTracepoints(CHANGE_TIME.into()),
                    ));
                }
            }
            Names::Lsm if !kernel::runs_lsm_programs() => {
                return Err("`bpf` is not among this kernel's security modules".into());
            }
            Names::Kprobe if !kernel::has_kprobes() => {
                return Err("this kernel has no kprobes".into());
            }
            Names::Kprobe if preempts && kernel::version() < COUNTS_SKIPPED_KPROBES => {
                return Err("this kernel can skip a kprobe without counting it".into());
            }
            Names::Fentry | Names::Lsm | Names::Kprobe => {
                list.extend(security_programs(names, layout, &mut parameters)?);
            }
        }
        list.extend(ATOMIC_TRACEPOINTS.map(raw));

        // Classic tracepoints are slow to detach, and gain nothing beside names that can be skipped.
        let wanted = preempts
            && kernel::version() >= PREEMPTS_RAW_TRACEPOINTS
            && !matches!(names, Names::Fsnotify | Names::Fentry);
        let classic = wanted.then(classic_programs).flatten();
        let hooks = Hooks {
            names,
            preempts,
            classic: classic.is_some(),
        };
        list.extend(classic.unwrap_or_else(|| TRACEPOINTS.map(|(_, name)| raw(name)).into()));
        Ok(Self {
            hooks,
            list,
            parameters,
        })
    }
}

fn classic_programs() -> Option<Vec<(String, Target)>> {
    let program = |(folder, name)| {
        let id = kernel::tracepoint_id(&format!("{folder}/{name}"));
        let id = id.inspect_err(|error| log::debug!("tracefs has no {name}: {error}"));
        Some((
            format!("classic_{name}"),
            Target::ClassicTracepoint(id.ok()?),
        ))
    };
    TRACEPOINTS.into_iter().map(program).collect()
}

/// The tracepoints that only some kernels have.
pub(super) fn optional_tracepoints() -> Vec<&'static str> {
    [&FSNOTIFY[..], &CHANGE_TIME].concat()
}

/// The functions that any type of program for a security hook is attached to.
pub(super) fn security_functions() -> Vec<String> {
    let both =
        |(hook, _): &(&str, _)| [Names::Lsm, Names::Fentry].map(|it| security_function(it, hook));
    SecurityHook::ALL.iter().flat_map(both).collect()
}

fn security_function(names: Names, hook: &str) -> String {
    match names {
        Names::Lsm => format!("bpf_lsm_{hook}"),
        _ => format!("security_{hook}"),
    }
}

/// Also fills in where each hook's parameters lie.
fn security_programs(
    names: Names,
    layout: &Layout,
    offsets: &mut [[u32; SecurityHook::MOST_PARAMETERS]],
) -> Result<Vec<(String, Target)>, String> {
    let mut programs = Vec::new();
    for ((hook, wanted), offsets) in SecurityHook::ALL.iter().zip(offsets) {
        let function = security_function(names, hook);
        let Some(parameters) = layout.parameters.get(&function) else {
            // Before Linux 6.2, access control lists go through the hooks for extended attributes.
            if hook.ends_with("_acl") {
                continue;
            }
            return Err(format!("this kernel has no `{function}` hook"));
        };
        for (name, offset) in wanted.iter().zip(offsets) {
            let position = parameters.iter().position(|it| it == name);
            *offset = position
                .and_then(|position| context_offset(names, position))
                .ok_or_else(|| format!("this kernel's `{function}` has no parameter `{name}`"))?;
        }
        programs.push((format!("{names}_{hook}"), Target::Security(hook)));
    }
    Ok(programs)
}

/// A kprobe's context is the registers. On arm64 they start with the parameters, as the other contexts do.
fn context_offset(names: Names, position: usize) -> Option<u32> {
    /// rdi, rsi, rdx, rcx, r8 and r9 in `pt_regs`.
    const X86_REGISTERS: [u32; 6] = [112, 104, 96, 88, 72, 64];
    if names == Names::Kprobe && cfg!(target_arch = "x86_64") {
        X86_REGISTERS.get(position).copied()
    } else {
        Some(8 * position as u32)
    }
}
