//! The system calls that the command is refused. A refusal is an errno, so the probes see the attempt.

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, sock_filter};

use super::guard::calls::{CALLS, CHANGING, Shape};

/// This architecture's `AUDIT_ARCH_*`. A 32-bit program's calls come with another.
const NATIVE: u32 = if IS_X86 { 0xc000_003e } else { 0xc000_00b7 };
/// Marks the calls of x86-64's x32 interface. aarch64 has no call with so high a number.
const X32_SYSCALL_BIT: u32 = 0x4000_0000;
/// libc does not name these on both architectures.
const SYS_IO_PGETEVENTS: i64 = if IS_X86 { 333 } else { 292 };
const SYS_KEXEC_FILE_LOAD: i64 = if IS_X86 { 320 } else { 294 };
/// The other architecture is aarch64.
const IS_X86: bool = cfg!(target_arch = "x86_64");

/// Offsets in `struct seccomp_data`. Those of arguments name the low half, which is all that the
/// kernel looks at in the calls below.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const FIRST: u32 = 16;
const SECOND: u32 = 24;

/// Ways round the probes. Programs take ENOSYS as their cue to use the ordinary calls.
const ABSENT: &[i64] = &[
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_io_setup,
    libc::SYS_io_destroy,
    libc::SYS_io_submit,
    libc::SYS_io_cancel,
    libc::SYS_io_getevents,
    SYS_IO_PGETEVENTS,
    libc::SYS_open_by_handle_at,
];

/// Calls that reach what no namespace divides, or that let a caller stall the kernel in mid-call.
const FORBIDDEN: &[i64] = &[
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_fanotify_init,
    libc::SYS_kexec_load,
    SYS_KEXEC_FILE_LOAD,
    libc::SYS_init_module,
    libc::SYS_finit_module,
    libc::SYS_delete_module,
    libc::SYS_acct,
    libc::SYS_swapon,
    libc::SYS_swapoff,
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_syslog,
];

/// Requests that type into a terminal, or that move or compare a file's bytes with no read or write.
const FORBIDDEN_IOCTLS: [u32; 10] = [
    libc::TIOCSTI as u32,
    libc::TIOCLINUX as u32,
    0xc018_9436, // FIDEDUPERANGE
    0xc028_660f, // EXT4_IOC_MOVE_EXT
    0xc0c0_586d, // XFS_IOC_SWAPEXT
    0x4028_5881, // XFS_IOC_EXCHANGE_RANGE
    0x4058_5883, // XFS_IOC_COMMIT_RANGE
    0xc020_f509, // F2FS_IOC_MOVE_RANGE
    0x5000_9401, // BTRFS_IOC_SNAP_CREATE
    0x5000_9417, // BTRFS_IOC_SNAP_CREATE_V2
];

/// The filter. `host_root` says that the command's uid is the host's 0, which owns the cgroup files:
/// it could mount and write them from a cgroup namespace.
pub(super) fn filter(host_root: bool) -> Vec<sock_filter> {
    let mut program = vec![
        load(ARCH),
        jump(BPF_JEQ, NATIVE, 1, 0),
        refuse(libc::ENOSYS),
        load(NUMBER),
        jump(BPF_JGE, X32_SYSCALL_BIT, 0, 1),
        refuse(libc::ENOSYS),
    ];
    let mut calls = vec![(ABSENT, libc::ENOSYS), (FORBIDDEN, libc::EPERM)];
    let mut arguments = vec![(libc::SYS_socket, FIRST, BPF_JEQ, libc::AF_VSOCK as u32)];
    arguments.extend(FORBIDDEN_IOCTLS.map(|request| (libc::SYS_ioctl, SECOND, BPF_JEQ, request)));
    if host_root {
        // A filter cannot read clone3's flags; C libraries fall back on clone.
        calls.push((&[libc::SYS_clone3], libc::ENOSYS));
        for call in [libc::SYS_clone, libc::SYS_unshare] {
            arguments.push((call, FIRST, BPF_JSET, libc::CLONE_NEWCGROUP as u32));
        }
    }
    for (calls, errno) in calls {
        for &call in calls {
            program.extend([jump(BPF_JEQ, call as u32, 0, 1), refuse(errno)]);
        }
    }
    for (call, argument, test, value) in arguments {
        program.extend([
            jump(BPF_JEQ, call as u32, 0, 4),
            load(argument),
            jump(test, value, 0, 1),
            refuse(libc::EPERM),
            load(NUMBER),
        ]);
    }
    program.push(instruction(BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0));
    program
}

/// A second filter, which has the calls that change a name wait for the guard. With `reads`, every
/// `open` waits. The first filter's refusals, of other architectures too, take precedence.
pub(super) fn guard_filter(reads: bool) -> Vec<sock_filter> {
    let wait = instruction(BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0, 0);
    let allow = instruction(BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0);
    let mut program = vec![load(NUMBER)];
    for &(call, shape) in CALLS {
        match shape {
            Shape::Open((_, path)) if !reads => program.extend([
                jump(BPF_JEQ, call as u32, 0, 4),
                load(SECOND + 8 * path as u32),
                jump(BPF_JSET, CHANGING as u32, 0, 1),
                wait,
                allow,
            ]),
            _ => program.extend([jump(BPF_JEQ, call as u32, 0, 1), wait]),
        }
    }
    program.push(allow);
    program
}

fn load(offset: u32) -> sock_filter {
    instruction(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0)
}

/// Skips `yes` instructions if the test holds, else `no`.
fn jump(test: u32, value: u32, yes: u8, no: u8) -> sock_filter {
    instruction(BPF_JMP | test, value, yes, no)
}

fn refuse(errno: i32) -> sock_filter {
    instruction(BPF_RET, libc::SECCOMP_RET_ERRNO | errno as u32, 0, 0)
}

fn instruction(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    let code = code as u16;
    sock_filter { code, jt, jf, k }
}
