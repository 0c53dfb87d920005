//! Names from the security hooks. These run before the operation, so the call's result says
//! whether it happened.

use core::ffi::c_void;

use deed_abi::{Hook, KernelOffset, Operation, Role, SecurityHook};

use crate::kernel::{follow, member, read};
use crate::name::{self, Nature};
use crate::record::{Record, Scratch};
use crate::thread::Thread;
use crate::{mapping, socket};

const MAY_WRITE: u64 = 2;
const ATTR_MODE: u32 = 1;
const ATTR_OWNER: u32 = 2 | 4;
const ATTR_SIZE: u32 = 8;
const S_IFDIR: u64 = 0o040_000;
const S_IFLNK: u64 = 0o120_000;
const S_IFREG: u64 = 0o100_000;

/// For each hook, where its parameters lie in a program's context. The loader fills this in.
#[unsafe(no_mangle)]
static PARAMETERS: [[u32; SecurityHook::MOST_PARAMETERS]; SecurityHook::ALL.len()] =
    [[0; SecurityHook::MOST_PARAMETERS]; SecurityHook::ALL.len()];

/// One of the parameters that [`SecurityHook::ALL`] lists. A kprobe leaves junk above a narrow one.
#[inline(always)]
fn parameter(context: *mut c_void, hook: SecurityHook, index: usize) -> u64 {
    // SAFETY: the reference is valid. The read is volatile because the loader rewrites the table.
    let offset = unsafe { core::ptr::read_volatile(&PARAMETERS[hook as usize][index]) };
    read(context as u64 + u64::from(offset))
}

/// Declares a program of one type for a hook, such as `lsm_file_open`. Zero allows the operation.
macro_rules! program {
    ($section:literal, $hook:ident) => {
        const _: () = {
            #[unsafe(link_section = $section)]
            #[unsafe(export_name = concat!($section, "_", stringify!($hook)))]
            extern "C" fn program(context: *mut c_void) -> i32 {
                $hook(context);
                0
            }
        };
    };
}

/// Declares a handler for each hook, and the three types of program that can call it.
macro_rules! hooks {
    (|$thread:ident, $record:ident, $argument:ident| $($hook:ident => $body:expr,)*) => {$(
        #[inline(never)]
        fn $hook(context: *mut c_void) {
            if let Some($thread) = &mut Thread::current()
                && !$thread.is_beneath_overlay()
                && let Some($record) = &mut Scratch::take($thread)
            {
                let $argument = |index| parameter(context, SecurityHook::$hook, index);
                $body;
            }
        }
        program!("fentry", $hook);
        program!("lsm", $hook);
        program!("kprobe", $hook);
    )*};
}

hooks! { |thread, record, at|
    file_open => opened(thread, record, at(0)),
    file_permission => used(thread, record, at(0), at(1) & MAY_WRITE != 0),
    mmap_file => mapping::requested(thread, record, at(0), at(1), at(2)),
    inode_create => making(thread, record, at(0), at(1) & 0o7777 | S_IFREG),
    inode_mknod => making(thread, record, at(0), at(1) & 0xffff),
    inode_mkdir => making(thread, record, at(0), at(1) & 0o7777 | S_IFDIR),
    inode_symlink => making(thread, record, at(0), 0o777 | S_IFLNK),
    inode_unlink => name::observe(thread, record, Operation::Delete, at(0), 0),
    inode_rmdir => name::observe(thread, record, Operation::Delete, at(0), S_IFDIR),
    inode_link => two_names(thread, record, Operation::Link, at(0), at(1)),
    inode_rename => two_names(thread, record, Operation::Rename, at(0), at(1)),
    inode_setattr => attributes_set(thread, record, at(0), at(1)),
    inode_setxattr => name::observe(thread, record, Operation::Attributes, at(0), 0),
    inode_removexattr => name::observe(thread, record, Operation::Attributes, at(0), 0),
    inode_set_acl => name::observe(thread, record, Operation::Attributes, at(0), 0),
    inode_remove_acl => name::observe(thread, record, Operation::Attributes, at(0), 0),
    socket_sendmsg => socket::observe_send(thread, record, follow(at(0), KernelOffset::SocketSock)),
}

#[inline(always)]
fn opened(thread: &mut Thread, record: &mut Record, file: u64) {
    if name::nature(name::dentry_of(file)) == Nature::File {
        name::observe_open(thread, record, file);
    } else {
        thread.memory.seen |= Operation::Open.bit();
    }
}

/// `mode` is only what was asked for: a filesystem with access control lists applies the umask itself.
#[inline(always)]
fn making(thread: &mut Thread, record: &mut Record, dentry: u64, mode: u64) {
    thread.memory.made = dentry;
    name::observe(thread, record, Operation::Create, dentry, mode);
}

#[inline(always)]
fn used(thread: &mut Thread, record: &mut Record, file: u64, written: bool) {
    match name::nature(name::dentry_of(file)) {
        Nature::File => name::observe_bytes(thread, record, file, written),
        // Before Linux 6.5, `sendfile` and `splice` reach a socket without `sendmsg`.
        Nature::Socket if written => socket::observe_send(thread, record, socket::of_file(file)),
        _ => {
            thread.memory.seen |= if written {
                Operation::Write.bit()
            } else {
                Operation::Read.bit()
            }
        }
    }
}

#[inline(always)]
fn two_names(thread: &mut Thread, record: &mut Record, operation: Operation, old: u64, new: u64) {
    record.begin(thread, Hook::Observation, name::mode_of(old));
    name::add(record, Role::First, old);
    name::add(record, Role::Second, new);
    record.send_observation(thread, operation);
}

#[inline(always)]
fn attributes_set(thread: &mut Thread, record: &mut Record, dentry: u64, change: u64) {
    let valid: u32 = member(change, KernelOffset::ChangeValid);
    if valid & (ATTR_SIZE | ATTR_MODE | ATTR_OWNER) != 0 && name::nature(dentry) == Nature::File {
        let operation = if valid & ATTR_SIZE != 0 {
            Operation::Truncate
        } else {
            Operation::Attributes
        };
        name::observe(
            thread,
            record,
            operation,
            dentry,
            member::<u16>(change, KernelOffset::ChangeMode).into(),
        );
    }
}
