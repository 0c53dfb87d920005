//! The cgroup filter, and what is remembered of a sandboxed thread from one hook to the next.

use core::ffi::c_void;

use aya_ebpf::bindings::{BPF_RB_AVAIL_DATA, BPF_RB_FORCE_WAKEUP};
use aya_ebpf::btf_maps::{ArrayOfMaps, RingBuf};
use aya_ebpf::helpers::generated as helpers;
use aya_ebpf::macros::{btf_map, map};
use aya_ebpf::maps::HashMap;
use deed_abi::{Head, Hook, KernelOffset, Operation, Sandbox};

use crate::kernel::{current_task, follow, member, offset, read};

/// The loader sets the sizes of these maps.
#[map]
static SANDBOXES: HashMap<u64, Sandbox> = HashMap::with_max_entries(1, 0);

/// By the address of the `task_struct`, which an `exec` from a second thread keeps, unlike the thread id.
#[map]
static THREADS: HashMap<u64, Memory> = HashMap::with_max_entries(1, 0);

/// Each sandbox has a ring of its own, so none can crowd out another's records.
/// The size here is only a template's, which must be whole pages on every architecture.
#[btf_map]
static RINGS: ArrayOfMaps<RingBuf<u64, 65536>, 1> = ArrayOfMaps::new();

const PF_EXITING: u32 = 4;
/// The size of `struct upid`, which starts with the number.
const UPID_SIZE: u64 = 16;

#[repr(C)]
pub struct Memory {
    /// A thread of a sandbox that was given up is never forgotten, and another may get its address.
    sandbox: u64,
    process: u64,
    /// The files last named for reading and for writing in this call.
    pub moved: [u64; 2],
    /// How many bytes it has written to its stdout and stderr since its `exec`.
    pub printed: u64,
    /// The dentry that this call is about to make, if a security hook has said so.
    pub made: u64,
    /// The dentry that this `exec` named, if a hook has said so.
    pub program: u64,
    pid: u32,
    call: u32,
    /// The operations of this call so far.
    pub seen: u32,
    /// How many observations this call has, sent or not.
    pub observations: u32,
    /// Whether the ring refused one of this call's records.
    pub broken: u64,
}

/// The current thread, known to be in a sandbox.
pub struct Thread {
    pub sandbox: &'static mut Sandbox,
    pub memory: &'static mut Memory,
}

/// The current thread's sandbox. Every probe starts here.
#[inline(always)]
pub fn sandbox() -> Option<&'static mut Sandbox> {
    // SAFETY: the helper has no preconditions, and a map's value stays valid while a program runs.
    unsafe {
        SANDBOXES
            .get_ptr_mut(helpers::bpf_get_current_cgroup_id())
            .map(|found| &mut *found)
    }
}

#[inline(always)]
pub fn count_lost(sandbox: &mut Sandbox, events: u64) {
    // SAFETY: an atomic addition to an aligned counter. `core` offers none for this target.
    unsafe {
        core::arch::asm!("lock *(u64 *)({} + 0) += {}", in(reg) &raw mut sandbox.lost, in(reg) events)
    };
}

#[inline(always)]
pub fn process_key(task: u64) -> u64 {
    follow(
        follow(task, KernelOffset::TaskLeader),
        KernelOffset::TaskStart,
    ) << 22
        | u64::from(member::<u32>(task, KernelOffset::TaskTgid))
}

#[inline(always)]
pub fn sandbox_pid(sandbox: &Sandbox, task: u64) -> u32 {
    let pid = follow(
        follow(task, KernelOffset::TaskLeader),
        KernelOffset::TaskPid,
    );
    read(pid + offset(KernelOffset::PidNumbers) + u64::from(sandbox.pid_level) * UPID_SIZE)
}

#[inline(always)]
pub fn forget(task: u64) {
    let _ = THREADS.remove(task);
}

#[inline(never)]
fn remember(sandbox: &mut Sandbox, task: u64) {
    if sandbox.pid_level == 0 {
        sandbox.pid_level = member(follow(task, KernelOffset::TaskPid), KernelOffset::PidLevel);
    }
    let memory = Memory {
        sandbox: sandbox.id,
        process: process_key(task),
        moved: [0; 2],
        printed: 0,
        made: 0,
        program: 0,
        pid: sandbox_pid(sandbox, task),
        call: 0,
        seen: 0,
        observations: 0,
        broken: 0,
    };
    let _ = THREADS.insert(task, &memory, 0);
}

impl Thread {
    /// The current thread, if it is in a sandbox and not past its exit, after which nothing would forget it.
    #[inline(always)]
    pub fn current() -> Option<Self> {
        let sandbox = sandbox()?;
        let memory = THREADS.get_ptr_mut(current_task());
        // SAFETY: a map's value stays valid while a program runs, and only this thread uses this one.
        let memory = memory.map(|memory| unsafe { &mut *memory });
        match memory {
            Some(memory) if memory.sandbox == sandbox.id => Some(Self { sandbox, memory }),
            _ if member::<u32>(current_task(), KernelOffset::TaskFlags) & PF_EXITING != 0 => None,
            _ => Self::first_seen(sandbox),
        }
    }

    /// The current thread, even as it exits.
    #[inline(always)]
    pub fn exiting() -> Option<Self> {
        Self::current().or_else(|| Self::first_seen(sandbox()?))
    }

    #[inline(always)]
    fn first_seen(sandbox: &'static mut Sandbox) -> Option<Self> {
        remember(sandbox, current_task());
        let Some(memory) = THREADS.get_ptr_mut(current_task()) else {
            count_lost(sandbox, 1);
            return None;
        };
        Some(Self {
            sandbox,
            // SAFETY: as in `current`.
            memory: unsafe { &mut *memory },
        })
    }

    #[inline(always)]
    pub fn saw(&self, operation: Operation) -> bool {
        self.memory.seen & operation.bit() != 0
    }

    /// Whether the kernel is at work for itself: overlayfs reaches its layers with the credentials of
    /// whoever mounted it, and each such step repeats an operation that is seen on the overlay.
    /// An overlay that the sandbox mounted has credentials from a nested namespace, and is not hidden.
    #[inline(always)]
    pub fn is_beneath_overlay(&self) -> bool {
        let credentials = follow(current_task(), KernelOffset::TaskCred);
        credentials != follow(current_task(), KernelOffset::TaskRealCred)
            && member::<u32>(
                follow(credentials, KernelOffset::CredNamespace),
                KernelOffset::NamespaceLevel,
            ) == 0
    }

    #[inline(always)]
    pub fn fill(&self, head: &mut Head, hook: Hook, value: u64) {
        // SAFETY: the helper has no preconditions.
        head.time_ns = unsafe { helpers::bpf_ktime_get_ns() };
        head.process = self.memory.process;
        head.thread = current_task();
        head.value = value;
        head.number = 0;
        head.pid = self.memory.pid;
        head.call = self.memory.call;
        head.hook = hook as u8;
    }

    /// Sends a record that belongs to the running call, unless an earlier one was refused.
    #[inline(always)]
    pub fn send(&mut self, record: &Head, length: u64) {
        if self.memory.broken == 0 && !output(self.sandbox, record, length) {
            self.memory.broken = 1;
        }
    }

    #[inline(always)]
    pub fn send_observation(&mut self, operation: Operation, record: &mut Head, length: u64) {
        record.sight = operation as u8;
        self.memory.seen |= operation.bit();
        self.memory.observations += 1;
        self.send(record, length);
    }

    /// Ends the running call. If any of its records was refused, all its events count as lost.
    #[inline(always)]
    pub fn end_call(&mut self) {
        let memory = &mut *self.memory;
        if memory.broken != 0 {
            count_lost(self.sandbox, u64::from(memory.observations.max(1)));
        }
        memory.call = memory.call.wrapping_add(1);
        memory.moved = [0; 2];
        memory.made = 0;
        memory.program = 0;
        memory.seen = 0;
        memory.observations = 0;
        memory.broken = 0;
    }
}

/// Puts a record in the ring. The recorder is woken by the first in an empty ring, which is the
/// kernel's default, and again when the ring starts to fill.
#[inline(always)]
pub fn output(sandbox: &Sandbox, record: &Head, length: u64) -> bool {
    let Some(ring) = RINGS.get(sandbox.ring) else {
        return false;
    };
    let ring: *mut c_void = core::ptr::from_ref(ring).cast_mut().cast();
    // SAFETY: the pointer is a ring's.
    let held = unsafe { helpers::bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA.into()) };
    let flags = if held > sandbox.wake_above.into() {
        BPF_RB_FORCE_WAKEUP
    } else {
        0
    };
    // SAFETY: the kernel refuses the program unless `length` bytes can be read at `record`.
    unsafe {
        helpers::bpf_ringbuf_output(
            ring,
            core::ptr::from_ref(record).cast_mut().cast(),
            length,
            flags.into(),
        ) == 0
    }
}
