//! Naming a file by its dentries, up to the top of its filesystem.
//!
//! Mounts are left out on purpose: the recorder places the name in the sandbox's own mount table, so
//! no chroot, bind mount or nested namespace can give a file another name.

use deed_abi::{FMODE_CREATED, Form, Hook, KernelOffset, Operation, Part, Role};

use crate::kernel::{AGAIN, DONE, follow, member, offset, read, repeat};
use crate::record::{Record, checked_once};
use crate::thread::Thread;

/// Enough steps for a full record of one-letter names.
const STEPS: u32 = 16384;
/// How many of a file's cached names are sent, where the kernel gives only its inode.
const ALIASES: u32 = 32;
/// The length of record beyond which no further one is added.
const ALIASES_ROOM: u64 = 12 << 10;
const PIPEFS_MAGIC: u32 = 0x5049_5045;
const ANON_INODE_MAGIC: u32 = 0x0904_1934;
const NSFS_MAGIC: u32 = 0x6e73_6673;
const PIDFS_MAGIC: u32 = 0x5049_4446;
const SOCKFS_MAGIC: u32 = 0x534f_434b;

type ShortName = [u64; 4];

#[derive(PartialEq, Eq)]
pub enum Nature {
    File,
    Socket,
    Nameless,
}

#[inline(always)]
pub fn nature(dentry: u64) -> Nature {
    match member::<u32>(
        follow(dentry, KernelOffset::DentrySuper),
        KernelOffset::SuperMagic,
    ) {
        SOCKFS_MAGIC => Nature::Socket,
        PIPEFS_MAGIC | ANON_INODE_MAGIC | NSFS_MAGIC | PIDFS_MAGIC => Nature::Nameless,
        _ => Nature::File,
    }
}

#[inline(always)]
pub fn dentry_of(file: u64) -> u64 {
    follow(
        file + offset(KernelOffset::FilePath),
        KernelOffset::PathDentry,
    )
}

#[inline(always)]
pub fn mode_of(dentry: u64) -> u64 {
    member::<u16>(
        follow(dentry, KernelOffset::DentryInode),
        KernelOffset::InodeMode,
    )
    .into()
}

/// The dentry that holds a link of an inode's list of aliases.
#[inline(always)]
pub fn alias(link: u64) -> u64 {
    link.wrapping_sub(offset(KernelOffset::DentryAlias))
}

#[inline(always)]
fn add_component(record: &mut Record, (bytes, length): (u64, u32)) -> bool {
    record.add_kernel(bytes, length.into()) && record.add_value(0u8)
}

/// The same for a dentry's own name, which is aligned and never has less room than a short one takes.
#[inline(always)]
fn add_own_name(record: &mut Record, (bytes, length): (u64, u32)) -> bool {
    if cfg!(feature = "direct") && length as usize <= size_of::<ShortName>() {
        return record.add_start(read::<ShortName>(bytes), length.into()) && record.add_value(0u8);
    }
    add_component(record, (bytes, length))
}

/// Where the bytes of a `qstr` are, and how many.
#[inline(always)]
fn string_at(string: u64) -> (u64, u32) {
    (
        follow(string, KernelOffset::StringBytes),
        member(string, KernelOffset::StringLength),
    )
}

/// Checked reads are costly, so these three take one where they lie together, as is usual.
#[inline(always)]
fn parent_and_name(dentry: u64) -> (u64, (u64, u32)) {
    let (parent, name) = (
        offset(KernelOffset::DentryParent),
        offset(KernelOffset::DentryName),
    );
    if name == parent + 8
        && offset(KernelOffset::StringLength) == 4
        && offset(KernelOffset::StringBytes) == 8
    {
        let [parent, hash_and_length, bytes]: [u64; 3] = member(dentry, KernelOffset::DentryParent);
        return (parent, (bytes, (hash_and_length >> 32) as u32));
    }
    (
        follow(dentry, KernelOffset::DentryParent),
        string_at(dentry + name),
    )
}

/// Adds one name and moves to the parent; `record.dentry` is zero once the top is added.
extern "C" fn climb(_: u64, record: &mut &mut Record) -> i64 {
    let dentry = record.dentry;
    let mark = record.mark();
    let sequence: u32 = member(dentry, KernelOffset::DentrySequence);
    let (parent, name) = parent_and_name(dentry);
    let added = add_own_name(record, name);
    // A rename changes name and parent under `d_seq`, which is odd meanwhile (fs/dcache.c, __d_move).
    if sequence & 1 != 0 || sequence != member(dentry, KernelOffset::DentrySequence) {
        record.rewind(mark);
        return AGAIN;
    }
    if !added || parent == 0 {
        return DONE;
    }
    record.dentry = if parent == dentry { 0 } else { parent };
    if parent == dentry { DONE } else { AGAIN }
}

/// Adds the name of `dentry`, or of the entry that the `qstr` at `child` names within it.
#[inline(always)]
pub fn add_entry(record: &mut Record, role: Role, dentry: u64, child: u64) {
    add_name(record, role, dentry, child);
}

checked_once!(add_name(role: Role, dentry: u64, child: u64) = write_name);

#[inline(always)]
fn write_name(mut record: &mut Record, role: Role, dentry: u64, child: u64) -> bool {
    record.open(role, Form::Name);
    let filesystem = follow(dentry, KernelOffset::DentrySuper);
    let inode = follow(dentry, KernelOffset::DentryInode);
    let part = record.part();
    part.device = member(filesystem, KernelOffset::SuperDevice);
    part.magic = member(filesystem, KernelOffset::SuperMagic);
    part.inode = member(inode, KernelOffset::InodeNumber);
    part.mode = member(inode, KernelOffset::InodeMode);
    let started = filesystem != 0 && (child == 0 || add_component(record, string_at(child)));
    record.dentry = dentry;
    repeat(STEPS, climb, &mut record);
    record.close(started && record.dentry == 0);
    // Looked at last: had the name been lost before it was copied, this would show it.
    if child == 0
        && follow(dentry, KernelOffset::DentryHashed) == 0
        && follow(dentry, KernelOffset::DentryParent) != dentry
    {
        record.part().flags = Part::DELETED;
    }
    true
}

#[inline(always)]
pub fn add(record: &mut Record, role: Role, dentry: u64) {
    add_entry(record, role, dentry, 0);
}

extern "C" fn add_alias(_: u64, record: &mut &mut Record) -> i64 {
    let link = record.next;
    if link == 0 {
        return DONE;
    }
    record.next = read(link);
    add(record, Role::First, alias(link));
    if record.mark() > ALIASES_ROOM {
        DONE
    } else {
        AGAIN
    }
}

/// Adds the cached names of an inode, newest first. The name that the running call used is cached.
#[inline(always)]
pub fn add_aliases(mut record: &mut Record, inode: u64) {
    record.next = follow(inode, KernelOffset::InodeAliases);
    repeat(ALIASES, add_alias, &mut record);
}

/// Sends an observation that names one file.
#[inline(never)]
pub fn observe(
    thread: &mut Thread,
    record: &mut Record,
    operation: Operation,
    dentry: u64,
    value: u64,
) {
    record.begin(thread, Hook::Observation, value);
    add(record, Role::First, dentry);
    record.send_observation(thread, operation);
}

/// In `f_flags`: the kernel opened the file to run it.
const FMODE_EXEC: u32 = 0x20;

/// Reports that a file is opened. Of an `exec`'s files only the first is wanted: the one it named.
#[inline(always)]
pub fn observe_open(thread: &mut Thread, record: &mut Record, file: u64) {
    if !thread.saw(Operation::Program) {
        let to_run = member::<u32>(file, KernelOffset::FileFlags) & FMODE_EXEC != 0;
        let access = member::<u32>(file, KernelOffset::FileMode) & (3 | FMODE_CREATED);
        if to_run {
            thread.memory.program = dentry_of(file);
        }
        observe(
            thread,
            record,
            if to_run {
                Operation::Program
            } else {
                Operation::Open
            },
            dentry_of(file),
            access.into(),
        );
    }
}

/// Reports that bytes move, once for each file and direction in a call.
#[inline(always)]
pub fn observe_bytes(thread: &mut Thread, record: &mut Record, file: u64, written: bool) {
    let dentry = dentry_of(file);
    let loading_program = thread.saw(Operation::Program) && !written;
    let last = if written {
        &mut thread.memory.moved[1]
    } else {
        &mut thread.memory.moved[0]
    };
    if !loading_program && core::mem::replace(last, dentry) != dentry {
        let at_start = follow(file, KernelOffset::FilePosition) == 0;
        observe(
            thread,
            record,
            if written {
                Operation::Write
            } else {
                Operation::Read
            },
            dentry,
            at_start.into(),
        );
    }
}
