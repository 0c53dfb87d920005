//! The end of a system call: its result, and the names that no observation gave.

use aya_ebpf::EbpfContext;
use aya_ebpf::macros::{raw_tracepoint, tracepoint};
use aya_ebpf::programs::{RawTracePointContext, TracePointContext};
use deed_abi::{
    CallBody, Class, FMODE_CREATED, Form, Hook, KernelOffset, NO_ARGUMENT, Operand, Operation,
    Part, Payload, RESULT, Role, Shape, When,
};

use crate::kernel::{
    AGAIN, DONE, PASS_ON, argument, call_arguments, call_number, current_task, follow, member,
    opaque, read, read_user, repeat, shape, user_registers,
};
use crate::name::{self, Nature};
use crate::record::{Record, Scratch};
use crate::thread::{self, Thread};
use crate::{mapping, output, socket};

const EPERM: i64 = -1;
const EINTR: i64 = -4;
const EAGAIN: i64 = -11;
/// This and the numbers below it make the kernel run the call again, or fail it with `EINTR`.
const ERESTARTSYS: i64 = -512;
const AT_FDCWD: i32 = -100;
const SOCKADDR_SIZE: u64 = 128;
const MOST_ARGUMENTS: u32 = 16384;

/// `sys_exit(registers, result)`. It fires for calls that seccomp refused, too.
#[raw_tracepoint]
fn sys_exit(context: RawTracePointContext) -> i32 {
    if let Some(thread) = &mut Thread::current() {
        returned(thread, argument(&context, 0), argument(&context, 1) as i64);
        thread.end_call();
    }
    0
}

/// The same as a classic tracepoint, whose record has the result in its third word.
#[tracepoint]
fn classic_sys_exit(context: TracePointContext) -> u32 {
    if let Some(thread) = &mut Thread::current() {
        let result: i64 = read(context.as_ptr() as u64 + 16);
        returned(thread, user_registers(), result);
        thread.end_call();
    }
    PASS_ON
}

#[inline(always)]
fn returned(thread: &mut Thread, registers: u64, result: i64) -> Option<()> {
    if thread.sandbox.begun == 0 {
        thread.memory.broken = 0;
        return None;
    }
    let number = call_number(registers);
    let shape = shape(number);
    if shape.when == When::Never && thread.memory.observations == 0 {
        return None;
    }
    let record = &mut *Scratch::take(thread)?;
    let arguments = call_arguments(registers);
    let [start, length, protection, flags, ..] = arguments;
    record.call = CallBody {
        number,
        result,
        arguments,
    };

    // An observation takes the place of the call's body in the record.
    if shape.class == Class::Map {
        if flags & mapping::MAP_ANONYMOUS != 0 {
            return None;
        }
        if result >= 0 && !thread.saw(Operation::Map) {
            mapping::mapped(thread, record, result as u64);
        }
    } else if shape.class == Class::Protect
        && thread.sandbox.watch_mprotect != 0
        && protection & mapping::PROT_WRITE != 0
        && length != 0
        && !mapping::made_writable(thread, record, start, length)
        && result == 0
    {
        thread::count_lost(thread.sandbox, 1);
    }
    record.call = CallBody {
        number,
        result,
        arguments,
    };
    let descriptor = value(record, shape.second.descriptor) as u32;
    send(thread, record, shape);
    if shape.payload != Payload::None && result > 0 && matches!(descriptor, 1 | 2) {
        record.head.number = descriptor;
        output::written(thread, record, shape.payload, arguments[1], result as u64);
    }
    Some(())
}

#[inline(never)]
fn send(thread: &mut Thread, record: &mut Record, shape: &Shape) {
    let result = record.call.result;
    let observed = thread.memory.observations > 0;
    let wanted = match shape.when {
        When::Never => false,
        When::Always => true,
        When::Failed => result < 0,
        When::Denied => result == EPERM,
        When::Named => result != EAGAIN && result != EINTR && result > ERESTARTSYS,
    };
    if !wanted && !observed {
        return;
    }
    let seen = thread.memory.seen;
    record.begin(thread, Hook::Call, 0);
    let empty = record.mark();
    add_operand(record, shape, &shape.first, Role::First, seen);
    add_operand(record, shape, &shape.second, Role::Second, seen);
    if shape.memory != NO_ARGUMENT {
        add_memory(record, shape);
    }
    if thread.memory.made != 0 {
        record.head.value = name::mode_of(thread.memory.made);
    }
    if observed || shape.when != When::Named || record.mark() != empty {
        record.send(thread);
    }
}

#[inline(always)]
fn value(record: &Record, index: u8) -> u64 {
    match record.call.arguments.get(opaque(index.into()) as usize) {
        Some(value) => *value,
        None if index == RESULT => record.call.result as u64,
        None => 0,
    }
}

/// The open file behind a descriptor, or zero.
#[inline(always)]
fn file_of(descriptor: u32) -> u64 {
    let table = follow(
        follow(current_task(), KernelOffset::TaskFiles),
        KernelOffset::FilesTable,
    );
    if descriptor >= member(table, KernelOffset::TableSize) {
        return 0;
    }
    read(follow(table, KernelOffset::TableFiles) + 8 * u64::from(descriptor))
}

#[inline(never)]
fn add_operand(record: &mut Record, shape: &Shape, operand: &Operand, role: Role, seen: u32) {
    if seen & operand.sights != 0
        || (operand.descriptor == NO_ARGUMENT && operand.path == NO_ARGUMENT)
    {
        return;
    }
    let opened = operand.opened != NO_ARGUMENT && record.call.result >= 0;
    let index = if opened {
        operand.opened
    } else {
        operand.descriptor
    };
    let descriptor = if index == NO_ARGUMENT {
        AT_FDCWD
    } else {
        value(record, index) as i32
    };
    let path = if opened {
        0
    } else {
        value(record, operand.path)
    };
    let file = file_of(descriptor as u32);
    let dentry = name::dentry_of(file);

    if path != 0 {
        let places = follow(current_task(), KernelOffset::TaskFs);
        let start = if read_user::<u8>(path) == Some(b'/') {
            follow(places, KernelOffset::FsRoot)
        } else if descriptor == AT_FDCWD {
            follow(places, KernelOffset::FsCwd)
        } else {
            dentry
        };
        name::add(record, role, start);
        record.open(role, Form::Memory);
        let whole = record.add_user_string(path);
        record.close(whole);
        return;
    }
    match name::nature(dentry) {
        Nature::Socket if operand.socket => {
            socket::add(
                record,
                role,
                socket::of_file(file),
                shape.class == Class::OwnAddress,
            );
        }
        // A read of nothing is news only at the start of a file, which is then empty.
        Nature::File
            if file != 0
                && !(operand.sights == Operation::Read.bit()
                    && record.call.result == 0
                    && follow(file, KernelOffset::FilePosition) != 0) =>
        {
            name::add(record, role, dentry);
            if member::<u32>(file, KernelOffset::FileMode) & FMODE_CREATED != 0 {
                record.part().flags |= Part::CREATED;
            }
        }
        _ => {}
    }
}

#[inline(never)]
fn add_memory(mut record: &mut Record, shape: &Shape) {
    let pointer = value(record, shape.memory);
    let (address, size) = match shape.class {
        Class::Address | Class::OwnAddress => {
            (pointer, u64::from(value(record, shape.memory + 1) as u32))
        }
        // `msghdr` starts with the address and its length.
        Class::Message => (
            read_user(pointer).unwrap_or(0),
            read_user::<u32>(pointer + 8).unwrap_or(0).into(),
        ),
        _ => (pointer, size_of::<u64>() as u64),
    };
    if address == 0 || size == 0 {
        return;
    }
    record.open(Role::Extra, Form::Memory);
    let whole = match shape.class {
        Class::Text => record.add_user_string(address),
        Class::Exec => {
            record.next = address;
            repeat(MOST_ARGUMENTS, add_argument, &mut record);
            record.next == 0
        }
        _ => record.add_user(address, size.min(SOCKADDR_SIZE)),
    };
    record.close(whole);
}

/// Adds one argument of an `exec` that failed; `record.next` is zero after the last.
extern "C" fn add_argument(_: u64, record: &mut &mut Record) -> i64 {
    match read_user::<u64>(record.next) {
        Some(0) => record.next = 0,
        Some(string) if record.add_user_string(string) => {
            record.next += 8;
            return AGAIN;
        }
        _ => {}
    }
    DONE
}
