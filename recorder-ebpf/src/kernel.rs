//! Reading kernel and user memory. An address is a plain number, and a failed read gives zero.

use core::ffi::c_void;
use core::mem::MaybeUninit;

use aya_ebpf::EbpfContext;
use aya_ebpf::helpers::generated as helpers;
use aya_ebpf::programs::RawTracePointContext;
use bytemuck::Pod;
use deed_abi::{CallBody, KernelOffset, SYSCALLS, Shape};

#[unsafe(no_mangle)]
static OFFSETS: [u32; KernelOffset::LOOKUPS.len()] = [0; KernelOffset::LOOKUPS.len()];

#[unsafe(no_mangle)]
static SHAPES: [Shape; SYSCALLS] = [Shape::NONE; SYSCALLS];

/// Where `pt_regs` keeps a call's number and arguments on x86-64. ptrace exposes this layout, so it is fixed.
const ORIG_AX: u64 = 120;
const R10: u64 = 56;
/// In `thread_info.status`: the running call came through the 32-bit entry.
const TS_COMPAT: u32 = 2;
const X32_SYSCALL_BIT: u32 = 0x4000_0000;
/// In `thread_info.flags` on arm64: the program is a 32-bit one.
const TIF_32BIT: u32 = 1 << 22;

/// An offset or constant of the running kernel.
#[inline(always)]
pub fn offset(which: KernelOffset) -> u64 {
    // SAFETY: the reference is valid. The read is volatile because the loader rewrites the table.
    u64::from(unsafe { core::ptr::read_volatile(&OFFSETS[which as usize]) })
}

#[inline(always)]
pub fn shape(number: u64) -> &'static Shape {
    // The loader rewrites the table, so the compiler must not see which one this is.
    let table = core::hint::black_box(&SHAPES);
    &table[opaque(number) as usize % SYSCALLS]
}

/// Hides a value's origin, so that the compiler keeps the bounds check that the kernel wants to see.
#[inline(always)]
pub fn opaque(value: u64) -> u64 {
    core::hint::black_box(value)
}

/// Gives `address` a type, so that the kernel allows plain loads from it and makes one that faults give zero.
/// The loader turns these two instructions into a call of `bpf_rdonly_cast`, which costs nothing at run time.
#[cfg(feature = "direct")]
#[inline(always)]
pub fn read<T: Pod>(address: u64) -> T {
    const { assert!(size_of::<T>() <= deed_abi::CAST_BYTES) };
    let typed: *const T;
    // SAFETY: the call changes only r0 to r5, and the kernel guards each load through its result.
    unsafe {
        core::arch::asm!(
            "r2 = {mark}",
            "call {mark}",
            mark = const deed_abi::CAST_MARK,
            inout("r1") address => _,
            out("r0") typed,
            out("r2") _, out("r3") _, out("r4") _, out("r5") _,
            options(nomem, nostack),
        );
        typed.read_volatile()
    }
}

#[cfg(not(feature = "direct"))]
#[inline(always)]
pub fn read<T: Pod>(address: u64) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: the helper checks the address, and fills `value` with zeros if it cannot be read.
    unsafe {
        helpers::bpf_probe_read_kernel(
            value.as_mut_ptr().cast(),
            size_of::<T>() as u32,
            address as *const c_void,
        );
        value.assume_init()
    }
}

#[inline(always)]
pub fn read_user<T: Pod>(address: u64) -> Option<T> {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: as in `read`.
    unsafe {
        let failed = helpers::bpf_probe_read_user(
            value.as_mut_ptr().cast(),
            size_of::<T>() as u32,
            address as *const c_void,
        );
        (failed == 0).then(|| value.assume_init())
    }
}

/// A member of the structure at `object`.
#[inline(always)]
pub fn member<T: Pod>(object: u64, which: KernelOffset) -> T {
    read(object.wrapping_add(offset(which)))
}

/// A member that is a pointer.
#[inline(always)]
pub fn follow(object: u64, which: KernelOffset) -> u64 {
    member(object, which)
}

/// A tracepoint's argument.
#[inline(always)]
pub fn argument(context: &RawTracePointContext, index: usize) -> u64 {
    // SAFETY: the kernel attaches no program that reads beyond its tracepoint's arguments.
    unsafe { context.as_ptr().cast::<u64>().add(index).read_volatile() }
}

/// The table of offsets is constant once loaded, so the kernel drops the other architecture's code.
#[inline(always)]
fn is_arm64() -> bool {
    offset(KernelOffset::Arm64CallNumber) != u64::from(KernelOffset::ABSENT)
}

/// The registers that the current thread had when it entered the kernel.
#[inline(always)]
pub fn user_registers() -> u64 {
    // SAFETY: the second helper is given the task that the first returns.
    unsafe { helpers::bpf_task_pt_regs(helpers::bpf_get_current_task_btf()) as u64 }
}

/// The arguments of the call whose registers are given.
#[inline(always)]
pub fn call_arguments(registers: u64) -> [u64; 6] {
    if is_arm64() {
        // The result has replaced the first argument in x0.
        let [_, x1, x2, x3, x4, x5]: [u64; 6] = read(registers);
        let x0 = follow(registers, KernelOffset::Arm64FirstArgument);
        return [x0, x1, x2, x3, x4, x5];
    }
    let [r10, r9, r8, _, _, dx, si, di]: [u64; 8] = read(registers + R10);
    [di, si, dx, r10, r8, r9]
}

#[inline(always)]
pub fn current_task() -> u64 {
    // SAFETY: the helper has no preconditions.
    unsafe { helpers::bpf_get_current_task() }
}

/// The number of the call whose registers are given, as an index into the table of shapes.
#[inline(always)]
pub fn call_number(registers: u64) -> u64 {
    let task = current_task();
    let (number, foreign) = if is_arm64() {
        let flags: u32 = member(task, KernelOffset::ThreadFlags);
        let number = member(registers, KernelOffset::Arm64CallNumber);
        (number, flags & TIF_32BIT != 0)
    } else {
        // The kernel, too, looks only at the low 32 bits.
        let number: u32 = read(registers + ORIG_AX);
        let x32 = number as i32 > 0 && number & X32_SYSCALL_BIT != 0;
        let status: u32 = member(task, KernelOffset::X86Status);
        (number, x32 || status & TS_COMPAT != 0)
    };
    if foreign {
        CallBody::FOREIGN
    } else {
        u64::from(number).min(CallBody::NONE)
    }
}

/// The shape of the call that is running.
#[inline(always)]
pub fn running_call() -> &'static Shape {
    shape(call_number(user_registers()))
}

/// What a program on a classic tracepoint returns, so that other users of the event still get it.
pub const PASS_ON: u32 = 1;

/// What a step of [`repeat`] returns.
pub const AGAIN: i64 = 0;
pub const DONE: i64 = 1;

/// Calls `step` up to `limit` times. The kernel checks the step once, not once a turn.
#[inline(always)]
pub fn repeat<S>(limit: u32, step: extern "C" fn(u64, &mut S) -> i64, state: &mut S) {
    // SAFETY: the helper passes `state` to `step`, and keeps neither.
    unsafe {
        helpers::bpf_loop(
            limit,
            step as *mut c_void,
            core::ptr::from_mut(state).cast(),
            0,
        )
    };
}
