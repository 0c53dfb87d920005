//! The commands of bpf(2) that aya does not offer. Each request is the start of `union bpf_attr`.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

const MAP_CREATE: i32 = 0;
const PROG_ATTACH: i32 = 8;
const PROG_GET_FD_BY_ID: i32 = 13;
const OBJ_GET_INFO_BY_FD: i32 = 15;
const LINK_CREATE: i32 = 28;
const LINK_GET_FD_BY_ID: i32 = 30;
const MAP_TYPE_RINGBUF: u32 = 27;

/// # Safety
/// The kernel may write to any address that the request holds.
unsafe fn call<T>(command: i32, mut request: T) -> io::Result<i32> {
    // SAFETY: the kernel touches no more of the request than the size that it is told.
    match unsafe { libc::syscall(libc::SYS_bpf, command, &raw mut request, size_of::<T>()) } {
        ..0 => Err(io::Error::last_os_error()),
        result => Ok(result as i32),
    }
}

fn open<const N: usize>(command: i32, request: [u32; N]) -> io::Result<OwnedFd> {
    // SAFETY: these commands take no address, and give a new descriptor.
    unsafe { call(command, request).map(|descriptor| OwnedFd::from_raw_fd(descriptor)) }
}

pub(super) fn new_ring(bytes: u32) -> io::Result<OwnedFd> {
    open(MAP_CREATE, [MAP_TYPE_RINGBUF, 0, 0, bytes])
}

pub(super) fn open_program(id: u32) -> io::Result<OwnedFd> {
    open(PROG_GET_FD_BY_ID, [id])
}

pub(super) fn open_link(id: u32) -> io::Result<OwnedFd> {
    open(LINK_GET_FD_BY_ID, [id])
}

/// The program stays attached for as long as the cgroup exists.
pub(super) fn attach(program: BorrowedFd, cgroup: BorrowedFd, hook: u32) -> io::Result<()> {
    // Without it, programs that allow being overridden would no longer apply to the cgroup.
    const ALLOW_MULTI: u32 = 2;
    let request = [
        cgroup.as_raw_fd() as u32,
        program.as_raw_fd() as u32,
        hook,
        ALLOW_MULTI,
    ];
    // SAFETY: the request holds no address.
    unsafe { call(PROG_ATTACH, request).map(drop) }
}

/// Attaches a program to a classic tracepoint, on every processor, for as long as the link is open.
/// aya's own way needs tracefs to be mounted at its usual place.
pub(super) fn link_tracepoint(program: BorrowedFd, id: u64) -> io::Result<OwnedFd> {
    const PERF_TYPE_TRACEPOINT: u64 = 2;
    const PERF_FLAG_FD_CLOEXEC: u64 = 8;
    const BPF_PERF_EVENT: u32 = 41;
    // The first version of `perf_event_attr`: type and size, then config.
    let attributes: [u64; 8] = [PERF_TYPE_TRACEPOINT | 64 << 32, id, 0, 0, 0, 0, 0, 0];
    let (any_process, processor, no_group) = (-1, 0, -1);
    // SAFETY: the kernel reads the 64 bytes of `attributes`, and gives a new descriptor.
    let event = unsafe {
        match libc::syscall(
            libc::SYS_perf_event_open,
            &raw const attributes,
            any_process,
            processor,
            no_group,
            PERF_FLAG_FD_CLOEXEC,
        ) {
            ..0 => return Err(io::Error::last_os_error()),
            descriptor => OwnedFd::from_raw_fd(descriptor as i32),
        }
    };
    open(
        LINK_CREATE,
        [
            program.as_raw_fd() as u32,
            event.as_raw_fd() as u32,
            BPF_PERF_EVENT,
        ],
    )
}

pub(super) fn link_id(link: BorrowedFd) -> io::Result<u32> {
    info::<1>(link).map(|[type_and_id]| (type_and_id >> 32) as u32)
}

/// How often the kernel skipped a program: `recursion_misses` in `struct bpf_prog_info`.
pub(super) fn program_misses(program: BorrowedFd) -> io::Result<u64> {
    info::<27>(program).map(|[.., misses]| misses)
}

/// How often a kprobe was hit inside another and never reached its program: `missed` in `struct bpf_link_info`.
pub(super) fn kprobe_misses(link: BorrowedFd) -> io::Result<u64> {
    info::<7>(link).map(|[.., misses]| misses)
}

/// The first words of what the kernel tells of a program or link. Those that it lacks are zero.
fn info<const WORDS: usize>(object: BorrowedFd) -> io::Result<[u64; WORDS]> {
    #[repr(C)]
    struct Request {
        descriptor: i32,
        length: u32,
        info: *mut u64,
    }
    let mut info = [0u64; WORDS];
    let request = Request {
        descriptor: object.as_raw_fd(),
        length: size_of_val(&info) as u32,
        info: info.as_mut_ptr(),
    };
    // SAFETY: the kernel writes at most `length` bytes to `info`, whose zeros ask for no further arrays.
    unsafe { call(OBJ_GET_INFO_BY_FD, request) }?;
    Ok(info)
}
