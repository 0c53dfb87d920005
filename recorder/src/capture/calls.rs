//! The system calls that are recorded: for each, where its operands are and what it means.

use std::sync::LazyLock;

use deed_abi::{
    CallBody, Class, NO_ARGUMENT, Operand, Operation, Payload, RESULT, SYSCALLS, Shape, When,
};
use deed_evidence::Kind;

/// Those that `libc` lacks.
#[expect(non_upper_case_globals, reason = "named as libc names the rest")]
mod numbers {
    pub(super) use libc::*;

    pub(super) const SYS_io_pgetevents: i64 = if cfg!(target_arch = "x86_64") {
        333
    } else {
        292
    };
    #[cfg(target_arch = "aarch64")]
    pub(super) const SYS_renameat: i64 = 38;
    #[cfg(target_arch = "aarch64")]
    pub(super) const SYS_sendfile: i64 = 71;
    #[cfg(target_arch = "aarch64")]
    pub(super) const SYS_kexec_file_load: i64 = 294;
    pub(super) const SYS_fchmodat2: i64 = 452;
    pub(super) const SYS_setxattrat: i64 = 463;
    pub(super) const SYS_removexattrat: i64 = 466;
    pub(super) const SYS_open_tree_attr: i64 = 467;
    pub(super) const SYS_32bit: i64 = deed_abi::CallBody::FOREIGN as i64;
}

/// What a call does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// It is recorded only through its observations.
    Other,
    /// It reads the first operand, writes the second, or both, and returns the number of bytes.
    Move,
    /// It alters the bytes of the second operand, and gives no count.
    Allocate,
    Map,
    /// It is a way round the probes, which the sandbox refuses.
    SideDoor,
    /// It makes one event of this kind.
    Is(Kind),
}

/// One system call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Call {
    pub(super) name: &'static str,
    pub(super) action: Action,
    pub(super) shape: Shape,
    /// The argument that has its flags, mode, id or signal.
    pub(super) detail: u8,
    /// The argument that has another process's number.
    pub(super) pid: u8,
}

const OTHER: Call = Call {
    name: "",
    action: Action::Other,
    shape: Shape::NONE,
    detail: NO_ARGUMENT,
    pid: NO_ARGUMENT,
};

static CALLS: LazyLock<Vec<Call>> = LazyLock::new(table);

pub(super) fn of(body: &CallBody) -> &'static Call {
    CALLS.get(body.number as usize).unwrap_or(&OTHER)
}

/// The table that the probes take.
pub(super) fn shapes() -> impl Iterator<Item = Shape> {
    CALLS.iter().map(|call| call.shape)
}

fn descriptor(index: u8) -> Operand {
    at(index, NO_ARGUMENT)
}

fn path(index: u8) -> Operand {
    at(NO_ARGUMENT, index)
}

fn at(descriptor: u8, path: u8) -> Operand {
    Operand {
        descriptor,
        path,
        ..Operand::NONE
    }
}

/// An operand that is looked up only if none of these operations has named it.
fn unless(operations: &[Operation], operand: Operand) -> Operand {
    Operand {
        sights: operations
            .iter()
            .fold(0, |set, operation| set | operation.bit()),
        ..operand
    }
}

impl Call {
    fn new(action: Action, when: When) -> Self {
        Self {
            action,
            shape: Shape {
                when,
                ..Shape::NONE
            },
            ..OTHER
        }
    }

    fn first(mut self, operand: Operand) -> Self {
        self.shape.first = operand;
        self
    }

    fn second(mut self, operand: Operand) -> Self {
        self.shape.second = operand;
        self
    }

    fn class(mut self, class: Class) -> Self {
        self.shape.class = class;
        self
    }

    fn memory(mut self, class: Class, index: u8) -> Self {
        self.shape.memory = index;
        self.class(class)
    }

    fn detail(self, detail: u8) -> Self {
        Self { detail, ..self }
    }

    fn pid(self, pid: u8) -> Self {
        Self { pid, ..self }
    }

    fn from(self, index: u8) -> Self {
        self.first(unless(&[Operation::Read], descriptor(index)))
    }

    fn to(mut self, index: u8, payload: Payload) -> Self {
        self.shape.payload = payload;
        let operand = unless(
            &[Operation::Write, Operation::Send, Operation::Address],
            descriptor(index),
        );
        self.second(Operand {
            socket: true,
            ..operand
        })
    }
}

fn file(kind: Kind, operand: Operand) -> Call {
    let operation = match kind {
        Kind::Open => Operation::Open,
        Kind::List => Operation::Read,
        Kind::Truncate => Operation::Truncate,
        Kind::Unlink | Kind::Rmdir => Operation::Delete,
        Kind::Create | Kind::Mkdir | Kind::Symlink => Operation::Create,
        Kind::Rename => Operation::Rename,
        _ => Operation::Attributes,
    };
    Call::new(Action::Is(kind), When::Named).first(unless(&[operation], operand))
}

/// The second operand is the path as it was asked for, which is sent even if the call succeeds.
fn open(operand: Operand) -> Call {
    file(
        Kind::Open,
        Operand {
            opened: RESULT,
            ..operand
        },
    )
    .second(operand)
}

fn rename(old: Operand, new: Operand) -> Call {
    file(Kind::Rename, old).second(unless(&[Operation::Rename], new))
}

/// The old name is always looked up, to choose among an observation's several.
fn link(old: Operand, new: Operand) -> Call {
    Call::new(Action::Is(Kind::Link), When::Named)
        .first(old)
        .second(unless(&[Operation::Link], new))
}

fn exec(program: Operand, arguments: u8) -> Call {
    Call::new(Action::Is(Kind::Exec), When::Failed)
        .first(unless(&[Operation::Program], program))
        .memory(Class::Exec, arguments)
}

fn socket(kind: Kind, operations: &[Operation], opened: u8) -> Call {
    let operand = Operand {
        socket: true,
        opened,
        ..unless(operations, descriptor(0))
    };
    Call::new(Action::Is(kind), When::Named).first(operand)
}

fn table() -> Vec<Call> {
    use Kind::*;
    let always = |kind| Call::new(Action::Is(kind), When::Always);
    let moves = Call::new(Action::Move, When::Named);
    let sends = Call::new(Action::Is(Send), When::Named);
    let signal = always(Signal).class(Class::Signal);
    let forks = Call::new(Action::Is(Fork), When::Failed);
    let text = Class::Text;

    let mut calls = vec![OTHER; SYSCALLS];
    macro_rules! calls {
        ($($($number:ident)|+ => $call:expr,)*) => {$($(
            calls[numbers::$number as usize] = Call { name: &stringify!($number)["SYS_".len()..], ..$call };
        )+)*};
    }
    calls! {
        SYS_openat => open(at(0, 1)).detail(2),
        SYS_openat2 => open(at(0, 1)).memory(Class::OpenHow, 2),
        SYS_read | SYS_pread64 | SYS_readv | SYS_preadv | SYS_preadv2 => moves.from(0),
        SYS_write | SYS_pwrite64 => moves.to(0, Payload::Buffer),
        SYS_writev | SYS_pwritev | SYS_pwritev2 => moves.to(0, Payload::Vector),
        SYS_sendfile => moves.from(1).to(0, Payload::Elsewhere),
        SYS_splice | SYS_copy_file_range => moves.from(0).to(2, Payload::Elsewhere),
        SYS_tee => Call::new(Action::Other, When::Named).to(1, Payload::Elsewhere),
        SYS_vmsplice => Call::new(Action::Other, When::Named).to(0, Payload::Vector),
        SYS_fallocate => Call::new(Action::Allocate, When::Named).to(0, Payload::None),
        SYS_mmap => Call::new(Action::Map, When::Named).first(unless(&[Operation::Map], descriptor(4))).class(Class::Map),
        SYS_mprotect | SYS_pkey_mprotect => Call::new(Action::Other, When::Named).class(Class::Protect),
        SYS_getdents64 => file(List, descriptor(0)),
        SYS_truncate => file(Truncate, path(0)),
        SYS_ftruncate => file(Truncate, descriptor(0)),
        SYS_unlinkat => file(Unlink, at(0, 1)).detail(2),
        SYS_mkdirat => file(Mkdir, at(0, 1)).detail(2),
        SYS_mknodat => file(Create, at(0, 1)).detail(2),
        SYS_symlinkat => file(Symlink, at(1, 2)).memory(text, 0),
        SYS_renameat => rename(at(0, 1), at(2, 3)),
        SYS_renameat2 => rename(at(0, 1), at(2, 3)).detail(4),
        SYS_linkat => link(at(0, 1), at(2, 3)),
        SYS_fchmod => file(Chmod, descriptor(0)).detail(1),
        SYS_fchmodat | SYS_fchmodat2 => file(Chmod, at(0, 1)).detail(2),
        SYS_fchown => file(Chown, descriptor(0)).detail(1),
        SYS_fchownat => file(Chown, at(0, 1)).detail(2),
        SYS_setxattr | SYS_lsetxattr | SYS_removexattr | SYS_lremovexattr => file(Xattr, path(0)).memory(text, 1),
        SYS_fsetxattr | SYS_fremovexattr => file(Xattr, descriptor(0)).memory(text, 1),
        SYS_setxattrat | SYS_removexattrat => file(Xattr, at(0, 1)).memory(text, 3),
        SYS_utimensat => OTHER.class(Class::Times),

        SYS_execve => exec(path(0), 1),
        SYS_execveat => exec(at(0, 1), 2),
        SYS_clone | SYS_clone3 => forks,
        SYS_kill | SYS_tkill | SYS_rt_sigqueueinfo => signal.pid(0).detail(1),
        SYS_tgkill | SYS_rt_tgsigqueueinfo => signal.pid(0).detail(2),
        SYS_pidfd_send_signal => signal.detail(1),
        SYS_ptrace => always(Ptrace).pid(1).detail(0),
        SYS_process_vm_readv | SYS_process_vm_writev => always(Ptrace).pid(0),
        SYS_pidfd_getfd => always(Ptrace),

        SYS_connect => socket(Connect, &[Operation::Connect], NO_ARGUMENT).memory(Class::Address, 1),
        SYS_bind => socket(Bind, &[Operation::Bind], NO_ARGUMENT).memory(Class::OwnAddress, 1),
        SYS_listen => socket(Listen, &[], NO_ARGUMENT).class(Class::OwnAddress),
        SYS_accept | SYS_accept4 => socket(Accept, &[], RESULT),
        SYS_sendto => sends.to(0, Payload::Buffer).memory(Class::Address, 4),
        SYS_sendmsg => sends.to(0, Payload::Message).memory(Class::Message, 1),
        SYS_sendmmsg => sends.to(0, Payload::Elsewhere).memory(Class::Message, 1),

        SYS_setuid | SYS_setgid | SYS_setfsuid | SYS_setfsgid => always(Privilege).detail(0),
        SYS_setreuid | SYS_setregid | SYS_setresuid | SYS_setresgid => always(Privilege).detail(1),
        SYS_setgroups | SYS_capset | SYS_unshare | SYS_setns | SYS_seccomp => always(Privilege),
        SYS_bpf | SYS_perf_event_open | SYS_userfaultfd | SYS_fanotify_init | SYS_kexec_load | SYS_kexec_file_load => always(Privilege),
        SYS_init_module | SYS_finit_module | SYS_delete_module | SYS_acct | SYS_swapon | SYS_swapoff | SYS_reboot => always(Privilege),
        SYS_keyctl | SYS_add_key | SYS_request_key | SYS_syslog => always(Privilege),
        SYS_socket | SYS_ioctl => Call::new(Action::Is(Privilege), When::Denied),
        SYS_io_uring_setup | SYS_io_uring_enter | SYS_io_uring_register | SYS_open_by_handle_at | SYS_32bit => Call::new(Action::SideDoor, When::Always),
        SYS_io_setup | SYS_io_destroy | SYS_io_submit | SYS_io_cancel | SYS_io_getevents | SYS_io_pgetevents => Call::new(Action::SideDoor, When::Always),

        SYS_mount => always(Mount).first(path(1)).memory(text, 2),
        SYS_umount2 | SYS_chroot | SYS_pivot_root => always(Mount).first(path(0)),
        SYS_move_mount => always(Mount).first(at(2, 3)),
        SYS_open_tree | SYS_open_tree_attr | SYS_mount_setattr | SYS_fspick => always(Mount).first(at(0, 1)),
        SYS_fsopen => always(Mount).memory(text, 0),
        SYS_fsmount => always(Mount),
    }
    // arm64 has only the newer forms of these.
    #[cfg(target_arch = "x86_64")]
    calls! {
        SYS_open => open(path(0)).detail(1),
        SYS_creat => open(path(0)),
        SYS_getdents => file(List, descriptor(0)),
        SYS_unlink => file(Unlink, path(0)),
        SYS_rmdir => file(Rmdir, path(0)),
        SYS_mkdir => file(Mkdir, path(0)).detail(1),
        SYS_mknod => file(Create, path(0)).detail(1),
        SYS_symlink => file(Symlink, path(1)).memory(text, 0),
        SYS_rename => rename(path(0), path(1)),
        SYS_link => link(path(0), path(1)),
        SYS_chmod => file(Chmod, path(0)).detail(1),
        SYS_chown | SYS_lchown => file(Chown, path(0)).detail(1),
        SYS_utime | SYS_utimes | SYS_futimesat => OTHER.class(Class::Times),
        SYS_fork | SYS_vfork => forks,
    }
    calls
}
