//! Names from the `fsnotify` tracepoint, which fires after an operation has succeeded.

use aya_ebpf::macros::raw_tracepoint;
use aya_ebpf::programs::RawTracePointContext;
use aya_log_ebpf::debug;
use deed_abi::{Class, Hook, KernelOffset, Operation, Role};

use crate::kernel::{argument, follow, member, offset, running_call};
use crate::name;
use crate::record::{Record, Scratch};
use crate::thread::Thread;

const ACCESS: u32 = 0x1;
const MODIFY: u32 = 0x2;
const ATTRIB: u32 = 0x4;
const OPEN: u32 = 0x20;
const CREATE: u32 = 0x100;
const DELETE: u32 = 0x200;
const RENAME: u32 = 0x1000_0000;

const S_IFMT: u16 = 0o170_000;
const S_IFREG: u16 = 0o100_000;
/// The magic numbers of overlayfs, btrfs, tmpfs and devpts. These move a change time only when a file changes.
const LOCAL_FILESYSTEMS: [u32; 4] = [0x794c_7630, 0x9123_683e, 0x0102_1994, 0x1cd1];

/// `fsnotify(mask, data, data_type, dir, name, inode, cookie)`; include/linux/fsnotify.h has the callers.
#[raw_tracepoint]
fn fsnotify(context: RawTracePointContext) -> i32 {
    notified(&context);
    0
}

#[inline(always)]
fn notified(context: &RawTracePointContext) -> Option<()> {
    let thread = &mut Thread::current()?;
    let mask = argument(context, 0) as u32;
    if mask & (ACCESS | MODIFY | ATTRIB | OPEN | CREATE | DELETE | RENAME) == 0
        || thread.is_beneath_overlay()
    {
        return None;
    }
    let record = &mut *Scratch::take(thread)?;
    let data = argument(context, 1);
    let data_type = u64::from(argument(context, 2) as u32);

    if data_type == offset(KernelOffset::DataPath) {
        let file = data - offset(KernelOffset::FilePath);
        if mask & OPEN != 0 {
            name::observe_open(thread, record, file);
        } else {
            name::observe_bytes(thread, record, file, mask & MODIFY != 0);
        }
    } else if mask & (CREATE | DELETE | RENAME) != 0 {
        // A folder has one dentry.
        let folder = name::alias(follow(argument(context, 3), KernelOffset::InodeAliases));
        entry_changed(
            thread,
            record,
            mask,
            data,
            data_type,
            folder,
            argument(context, 4),
        );
    } else if data_type == offset(KernelOffset::DataDentry) {
        if running_call().class != Class::Times {
            let operation = if mask & MODIFY != 0 {
                Operation::Truncate
            } else {
                Operation::Attributes
            };
            name::observe(thread, record, operation, data, name::mode_of(data));
        }
    } else if data_type != offset(KernelOffset::DataInode) {
        // With an inode alone it is a link count, which a create, delete or rename explains.
        debug!(
            context,
            "fsnotify: mask {:x} came with unknown data of type {}", mask, data_type
        );
    }
    Some(())
}

#[inline(always)]
fn entry_changed(
    thread: &mut Thread,
    record: &mut Record,
    mask: u32,
    data: u64,
    data_type: u64,
    folder: u64,
    entry: u64,
) {
    let is_inode = data_type == offset(KernelOffset::DataInode);
    let dentry = if data_type == offset(KernelOffset::DataRename) {
        follow(data, KernelOffset::RenameMoved)
    } else {
        data
    };
    let mode = if is_inode {
        member::<u16>(data, KernelOffset::InodeMode).into()
    } else {
        name::mode_of(dentry)
    };
    let operation = match mask {
        // An exchange is notified once in each direction.
        _ if mask & RENAME != 0 && thread.saw(Operation::Rename) => return,
        _ if mask & RENAME != 0 => Operation::Rename,
        _ if mask & DELETE != 0 => Operation::Delete,
        _ if is_inode => Operation::Link,
        _ => Operation::Create,
    };
    record.begin(thread, Hook::Observation, mode);
    name::add_entry(
        record,
        if operation == Operation::Link {
            Role::Second
        } else {
            Role::First
        },
        folder,
        entry,
    );
    if operation == Operation::Rename {
        name::add(record, Role::Second, dentry);
    } else if operation == Operation::Link {
        // A link is notified with the inode, not with the name that was used.
        name::add_aliases(record, data);
    }
    record.send_observation(thread, operation);
}

/// The tracepoints of include/trace/events/timestamp.h, which all start with the inode.
///
/// A change of attributes is notified only under a mark that btrfs subvolumes and most overlays
/// refuse. But every such change also moves the file's change time, which needs no mark.
#[raw_tracepoint]
fn change_time_set(context: RawTracePointContext) -> i32 {
    attributes_changed(argument(&context, 0));
    0
}

#[inline(always)]
fn attributes_changed(inode: u64) -> Option<()> {
    let thread = &mut Thread::current()?;
    if running_call().first.sights != Operation::Attributes.bit() {
        return None;
    }
    let filesystem = follow(inode, KernelOffset::InodeSuper);
    let notified = member::<u32>(filesystem, KernelOffset::SuperNotified) & ATTRIB != 0;
    // An inode with no name yet is being read from disk.
    let is_new = follow(inode, KernelOffset::InodeAliases) == 0;
    // A network filesystem also refreshes the times of the folders and links on the way to a file.
    let may_be_on_the_way = member::<u16>(inode, KernelOffset::InodeMode) & S_IFMT != S_IFREG
        && !LOCAL_FILESYSTEMS.contains(&member(filesystem, KernelOffset::SuperMagic));
    if notified || is_new || may_be_on_the_way || thread.is_beneath_overlay() {
        return None;
    }
    let record = &mut *Scratch::take(thread)?;
    record.begin(thread, Hook::Observation, 0);
    name::add_aliases(record, inode);
    record.send_observation(thread, Operation::ChangeTime);
    Some(())
}
