//! Forks, execs, exits and signals.

use aya_ebpf::EbpfContext;
use aya_ebpf::macros::{raw_tracepoint, tracepoint};
use aya_ebpf::programs::{RawTracePointContext, TracePointContext};
use aya_log_ebpf::debug;
use deed_abi::{CallBody, Class, Form, Hook, KernelOffset, Operation, Role};

use crate::kernel::{
    AGAIN, DONE, PASS_ON, argument, current_task, follow, member, repeat, running_call,
};
use crate::name;
use crate::record::{PIECE, Record, Scratch};
use crate::thread::{self, Thread};

const SIGNAL_GROUP_EXIT: u32 = 4;
/// Enough for the kernel's limit of 6 MiB of arguments.
const ARGUMENT_PIECES: u32 = 1024;

/// Declares programs that run for sandboxed threads.
macro_rules! programs {
    ($(#[$kind:ident] $name:ident($context:ident: $type:ty) -> $result:expr, $thread:expr => $handler:ident($($more:expr),*);)*) => {$(
        #[$kind]
        fn $name($context: $type) -> u32 {
            if let Some(thread) = &mut $thread
                && let Some(record) = &mut Scratch::take(thread)
            {
                $handler(&$context, thread, record, $($more),*);
            }
            $result
        }
    )*};
}

// The first two fire with interrupts off, so no kernel preempts them and they need no classic form.
programs! {
    #[raw_tracepoint] sched_wakeup_new(context: RawTracePointContext) -> 0,
        Thread::current() => forked();
    #[raw_tracepoint] signal_generate(context: RawTracePointContext) -> 0,
        Thread::current() => signalled();
    #[raw_tracepoint] sched_process_exec(context: RawTracePointContext) -> 0,
        Thread::current() => executed(argument(&context, 2));
    #[tracepoint] classic_sched_process_exec(context: TracePointContext) -> PASS_ON,
        Thread::current() => executed(0);
    #[raw_tracepoint] sched_process_exit(context: RawTracePointContext) -> 0,
        Thread::exiting() => exited();
    #[tracepoint] classic_sched_process_exit(context: TracePointContext) -> PASS_ON,
        Thread::exiting() => exited();
}

/// `sched_wakeup_new(child)`, in the parent, before the child first runs.
#[inline(always)]
fn forked(context: &RawTracePointContext, thread: &mut Thread, record: &mut Record) {
    let (parent, child) = (current_task(), argument(context, 0));
    // If an exit was missed, the address may still stand for an earlier thread.
    thread::forget(child);
    if follow(child, KernelOffset::TaskLeader) != child {
        return;
    }
    let users = |task| {
        follow(
            follow(task, KernelOffset::TaskCred),
            KernelOffset::CredNamespace,
        )
    };
    let apart = follow(child, KernelOffset::TaskNamespaces)
        != follow(parent, KernelOffset::TaskNamespaces)
        || users(child) != users(parent);
    record.begin(
        thread,
        if apart { Hook::ForkApart } else { Hook::Fork },
        thread::process_key(child),
    );
    record.head.number = thread::sandbox_pid(thread.sandbox, child);
    record.send_alone(thread);
}

struct Arguments<'a> {
    thread: &'a mut Thread,
    record: &'a mut Record,
}

extern "C" fn send_arguments(_: u64, Arguments { thread, record }: &mut Arguments) -> i64 {
    let size = (record.last - record.next).min(PIECE);
    record.begin(thread, Hook::Arguments, 0);
    record.open(Role::Extra, Form::Memory);
    let whole = record.add_user(record.next, size);
    record.close(whole);
    record.send(thread);
    if !whole {
        return DONE;
    }
    record.next += size;
    if record.next < record.last {
        AGAIN
    } else {
        DONE
    }
}

/// `sched_process_exec(task, old_pid, program)`: the arguments are on the new stack, and no instruction has run.
/// `program` is zero on a classic tracepoint, which is not given it.
#[inline(always)]
fn executed(context: &impl EbpfContext, thread: &mut Thread, record: &mut Record, program: u64) {
    let task = current_task();
    let mm = follow(task, KernelOffset::TaskMm);
    record.next = follow(mm, KernelOffset::MmArgumentsStart);
    record.last = follow(mm, KernelOffset::MmArgumentsEnd);
    repeat(
        ARGUMENT_PIECES,
        send_arguments,
        &mut Arguments { thread, record },
    );
    if record.next != record.last {
        debug!(
            context,
            "exec: {} bytes of arguments could not be read",
            record.last - record.next
        );
        thread.memory.broken = 1;
    }

    let running = name::dentry_of(follow(mm, KernelOffset::MmProgram));
    let script = if program == 0 {
        // The security hooks, which go with classic tracepoints, see the named file on any filesystem.
        thread.memory.program != 0 && thread.memory.program != running
    } else {
        follow(program, KernelOffset::ProgramName)
            != follow(program, KernelOffset::ProgramInterpreter)
    };
    record.begin(thread, Hook::Exec, script.into());
    name::add(record, Role::First, running);
    name::add(
        record,
        Role::Second,
        follow(follow(task, KernelOffset::TaskFs), KernelOffset::FsCwd),
    );
    record.send(thread);
    thread.end_call();
    thread.memory.printed = 0;
    if core::mem::replace(&mut thread.sandbox.begun, 1) == 0 {
        debug!(
            context,
            "recording begins with pid {}, in a pid namespace of level {}",
            record.head.pid,
            thread.sandbox.pid_level
        );
    }
}

/// `sched_process_exit(task)`, once for each thread.
#[inline(always)]
fn exited(_: &impl EbpfContext, thread: &mut Thread, record: &mut Record) {
    if thread.memory.observations > 0 {
        record.begin(thread, Hook::Call, 0);
        record.call = CallBody {
            number: CallBody::NONE,
            ..CallBody::default()
        };
        record.send(thread);
        thread.end_call();
    }
    let task = current_task();
    let group = follow(task, KernelOffset::TaskSignal);
    if thread.sandbox.begun != 0 && member::<u32>(group, KernelOffset::SignalLive) == 0 {
        let together = member::<u32>(group, KernelOffset::SignalFlags) & SIGNAL_GROUP_EXIT != 0;
        let status: u32 = if together {
            member(group, KernelOffset::SignalExitCode)
        } else {
            member(task, KernelOffset::TaskExitCode)
        };
        record.begin(thread, Hook::Exit, status.into());
        record.send_alone(thread);
    }
    thread::forget(task);
}

/// `signal_generate(signal, info, target, ..)`. It also fires in interrupts, for timers, on whichever
/// thread is running, so only a signal within the sandbox during a call that sends one is taken.
#[inline(always)]
fn signalled(context: &RawTracePointContext, thread: &mut Thread, record: &mut Record) {
    let target = argument(context, 2);
    let cgroup = |task| {
        follow(
            follow(task, KernelOffset::TaskCgroups),
            KernelOffset::CgroupsUnified,
        )
    };
    if running_call().class == Class::Signal && cgroup(target) == cgroup(current_task()) {
        record.begin(thread, Hook::Observation, thread::process_key(target));
        record.head.number = thread::sandbox_pid(thread.sandbox, target);
        record.head.signal = argument(context, 0) as u16;
        record.send_observation(thread, Operation::Signal);
    }
}
