//! Files that are mapped into memory. `fsnotify` never fires for them, so the file is taken from the
//! mapping itself, found in the process's maple tree (lib/maple_tree.c, mtree_lookup_walk).

use deed_abi::{KernelOffset, Operation};

use crate::kernel::{AGAIN, DONE, current_task, follow, member, offset, read, repeat};
use crate::name::{self, Nature};
use crate::record::{Record, checked_once};
use crate::thread::Thread;

pub const PROT_WRITE: u64 = 2;
pub const MAP_ANONYMOUS: u64 = 0x20;
const MAP_SHARED: u64 = 1;
const VM_WRITE: u64 = 2;
/// Set only on a shared mapping of a file that is open for writing.
const VM_SHARED: u64 = 8;
const FMODE_WRITE: u32 = 2;
const MNT_INTERNAL: u32 = 0x4000;
const MNT_NS_INTERNAL: u64 = -22i64 as u64;

const MAPLE_LEAF: u64 = 1;
const MAPLE_WITH_GAPS: u64 = 3;
const MOST_PIVOTS: u64 = 15;
/// The tree is read without its lock, so a search that meets a change starts again.
const SEARCH_STEPS: u32 = 512;
/// The kernel's default for `vm.max_map_count`, and more.
const MOST_AREAS: u32 = 1 << 20;

/// Goes one level down towards the mapping that holds `record.next`, and sets `record.area` at it.
extern "C" fn descend(_: u64, record: &mut &mut Record) -> i64 {
    let mm = follow(current_task(), KernelOffset::TaskMm);
    let entry = if record.node == 0 {
        follow(mm, KernelOffset::MmTree)
    } else {
        record.node
    };
    let (node, node_type) = (entry & !0xff, entry >> 3 & 0xf);
    let pivots = node + offset(KernelOffset::NodePivots);
    let slots = node
        + if node_type == MAPLE_WITH_GAPS {
            offset(KernelOffset::GapNodeSlots)
        } else {
            offset(KernelOffset::NodeSlots)
        };
    record.node = slots;
    for index in 0..MOST_PIVOTS {
        let pivot: u64 = read(pivots + 8 * index);
        if pivots + 8 * index == slots || pivot >= record.next || (pivot == 0 && index > 0) {
            break;
        }
        record.node += 8;
    }
    let child: u64 = read(record.node);
    if node_type != MAPLE_LEAF {
        record.node = child;
        return AGAIN;
    }
    record.node = 0;
    if follow(child, KernelOffset::AreaMm) == mm
        && (follow(child, KernelOffset::AreaStart)..follow(child, KernelOffset::AreaEnd))
            .contains(&record.next)
    {
        record.area = child;
        return DONE;
    }
    AGAIN
}

/// The mapping that holds `record.next`, or zero.
#[inline(always)]
fn find(record: &mut Record) -> u64 {
    search(record);
    record.area
}

checked_once!(search() = search_tree);

#[inline(always)]
fn search_tree(mut record: &mut Record) -> bool {
    record.node = 0;
    record.area = 0;
    repeat(SEARCH_STEPS, descend, &mut record);
    record.area != 0
}

/// The dentry of a mapping's file, or zero. An overlay maps a file of one of its layers, on a private
/// mount; since Linux 6.7 that file's own path is the layer's, with the overlay's kept beside it.
#[inline(always)]
fn mapped_dentry(area: u64) -> u64 {
    let file = follow(area, KernelOffset::AreaFile);
    let mount = follow(
        file + offset(KernelOffset::FilePath),
        KernelOffset::PathMount,
    );
    let private = follow(
        mount.wrapping_sub(offset(KernelOffset::MountPublic)),
        KernelOffset::MountNamespace,
    ) == MNT_NS_INTERNAL
        && member::<u32>(mount, KernelOffset::MountFlags) & MNT_INTERNAL == 0;
    if private && offset(KernelOffset::BackingDentry) != u64::from(KernelOffset::ABSENT) {
        follow(file, KernelOffset::BackingDentry)
    } else {
        name::dentry_of(file)
    }
}

#[inline(always)]
fn observe_map(
    thread: &mut Thread,
    record: &mut Record,
    dentry: u64,
    shared: bool,
    writable: bool,
) {
    if name::nature(dentry) != Nature::File {
        thread.memory.seen |= Operation::Map.bit();
        return;
    }
    if shared && !writable {
        thread.sandbox.watch_mprotect = 1;
    }
    name::observe(
        thread,
        record,
        Operation::Map,
        dentry,
        (shared && writable).into(),
    );
}

/// From the security hook, which has the file before it is mapped.
#[inline(always)]
pub fn requested(thread: &mut Thread, record: &mut Record, file: u64, protection: u64, flags: u64) {
    if file != 0 && !thread.saw(Operation::Program) {
        let shared = flags & MAP_SHARED != 0
            && member::<u32>(file, KernelOffset::FileMode) & FMODE_WRITE != 0;
        observe_map(
            thread,
            record,
            name::dentry_of(file),
            shared,
            protection & PROT_WRITE != 0,
        );
    }
}

/// After an `mmap` of a file has returned `address`.
#[inline(never)]
pub fn mapped(thread: &mut Thread, record: &mut Record, address: u64) {
    record.next = address;
    let area = find(record);
    let dentry = mapped_dentry(area);
    if dentry != 0 {
        // The call's own wish counts too: another thread may have taken the permission away by now.
        let flags = follow(area, KernelOffset::AreaFlags);
        let writable = (flags & VM_WRITE) | (record.call.arguments[2] & PROT_WRITE) != 0;
        observe_map(thread, record, dentry, flags & VM_SHARED != 0, writable);
    }
}

struct Range<'a> {
    thread: &'a mut Thread,
    record: &'a mut Record,
}

extern "C" fn next_area(_: u64, range: &mut Range) -> i64 {
    let record = &mut *range.record;
    let area = find(record);
    if area == 0 {
        return DONE;
    }
    let (start, end) = (record.next, follow(area, KernelOffset::AreaEnd));
    record.next = end;
    if follow(area, KernelOffset::AreaFlags) & VM_SHARED != 0 {
        let bytes = end.min(record.last) - start;
        name::observe(
            range.thread,
            record,
            Operation::Protect,
            mapped_dentry(area),
            bytes,
        );
    }
    if end < record.last { AGAIN } else { DONE }
}

/// After an `mprotect` that asked for writing. One that fails halfway has still changed the mappings
/// before that point. False if some of the range has no mapping now.
#[inline(never)]
pub fn made_writable(thread: &mut Thread, record: &mut Record, start: u64, length: u64) -> bool {
    record.next = start;
    record.last = start.saturating_add(length);
    repeat(MOST_AREAS, next_area, &mut Range { thread, record });
    record.next >= record.last
}
