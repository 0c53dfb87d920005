//! Building a record of any length, part by part.

use core::ffi::c_void;
use core::ops::{Deref, DerefMut};

use aya_ebpf::helpers::generated as helpers;
use aya_ebpf::macros::map;
use aya_ebpf::maps::Array;
use deed_abi::{CallBody, Form, Head, Hook, Operation, Part, RECORDS_PER_PROCESSOR, Role};

use crate::kernel::{AGAIN, DONE, opaque, repeat};
use crate::thread::{self, Thread};

/// The most that one copy adds to a record.
pub const PIECE: u64 = 8192;
/// Nothing is added to a record that is longer than this.
const FULL: u64 = 20 << 10;
const LONGEST: u64 = FULL + PIECE + 8;
const HEAD: u64 = size_of::<Head>() as u64;
const PART: u64 = size_of::<Part>() as u64;

/// A record is too large for the stack, and a program can be interrupted or preempted by another
/// run of itself. So each run takes a free record from this pool, whose size the loader sets.
#[map]
static SCRATCH: Array<Record> = Array::with_max_entries(1, 0);

#[unsafe(no_mangle)]
static SCRATCH_RECORDS: u32 = 1;

/// The state of loops is kept here too: the kernel's checker does not track a map's contents, so it
/// need not follow each turn.
#[repr(C)]
pub struct Record {
    /// 1 while a program has this record.
    taken: u64,
    /// The length so far, from `head` on.
    length: u64,
    /// Where the part that is being built starts.
    part: u64,
    /// The next dentry of a name.
    pub dentry: u64,
    /// The next and last place in a list of aliases, arguments or mappings.
    pub next: u64,
    pub last: u64,
    /// The place in a tree of mappings, and the mapping that was found.
    pub node: u64,
    pub area: u64,
    pub head: Head,
    pub call: CallBody,
    rest: [u8; LONGEST as usize],
}

/// Declares a global function that takes a record first, and says what `$body` says. The kernel checks such a
/// function once for each program, and any other once for each way of reaching it.
macro_rules! checked_once {
    ($(#[$doc:meta])* $visibility:vis $name:ident($($argument:ident: $type:ty),*) = $body:ident) => {
        $(#[$doc])*
        #[inline(always)]
        $visibility fn $name(record: &mut Record, $($argument: $type),*) -> bool {
            #[inline(never)]
            #[unsafe(export_name = stringify!($body))]
            extern "C" fn global(record: *mut Record, $($argument: $type),*) -> u32 {
                // SAFETY: the one caller passes a reference. The kernel wants the test for null all the same.
                let record = unsafe { record.as_mut() };
                record.is_some_and(|record| $body(record, $($argument),*)).into()
            }
            global(record, $($argument),*) != 0
        }
    };
}
pub(crate) use checked_once;

/// A record of the pool, which goes back when this is dropped.
pub struct Scratch(&'static mut Record);

/// An atomic exchange, which is also a full memory barrier. `core` offers none for this target.
///
/// # Safety
/// `record` must point to a value of [`SCRATCH`].
#[inline(always)]
unsafe fn set_taken(record: *mut Record, mut value: u64) -> u64 {
    // SAFETY: `taken` is the record's first word, and is only ever changed here.
    unsafe { core::arch::asm!("{0} = xchg_64({1} + 0, {0})", inout(reg) value, in(reg) record) };
    value
}

/// Tries the record `step` places after this processor's first, and sets `found` if it was free.
extern "C" fn try_record(step: u64, found: &mut u32) -> i64 {
    // SAFETY: the helper has no preconditions. The read is volatile because the loader sets the value.
    let (processor, records) = unsafe {
        (
            helpers::bpf_get_smp_processor_id(),
            core::ptr::read_volatile(&SCRATCH_RECORDS),
        )
    };
    let index = (processor * RECORDS_PER_PROCESSOR + step as u32) % records.max(1);
    match SCRATCH.get_ptr_mut(index) {
        // SAFETY: the pointer is to a value of the map.
        Some(record) if unsafe { set_taken(record, 1) } == 0 => {
            *found = index;
            DONE
        }
        _ => AGAIN,
    }
}

impl Scratch {
    /// Takes a free record. If there is none, the event counts as lost.
    #[inline(always)]
    pub fn take(thread: &mut Thread) -> Option<Self> {
        let mut found = u32::MAX;
        // SAFETY: as in `try_record`.
        let records = unsafe { core::ptr::read_volatile(&SCRATCH_RECORDS) };
        repeat(records, try_record, &mut found);
        let Some(record) = SCRATCH.get_ptr_mut(found) else {
            thread::count_lost(thread.sandbox, 1);
            return None;
        };
        // SAFETY: a map's value stays valid while a program runs, and this run has just taken it.
        Some(Self(unsafe { &mut *record }))
    }
}

impl Drop for Scratch {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the record is a value of the map.
        unsafe { set_taken(self.0, 0) };
    }
}

impl Deref for Scratch {
    type Target = Record;

    #[inline(always)]
    fn deref(&self) -> &Record {
        self.0
    }
}

impl DerefMut for Scratch {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Record {
        self.0
    }
}

impl Record {
    #[inline(always)]
    pub fn begin(&mut self, thread: &Thread, hook: Hook, value: u64) {
        thread.fill(&mut self.head, hook, value);
        self.length = if hook == Hook::Call {
            HEAD + size_of::<CallBody>() as u64
        } else {
            HEAD
        };
    }

    #[inline(always)]
    fn at(&mut self, offset: u64) -> *mut c_void {
        (&raw mut *self)
            .cast::<u8>()
            .wrapping_add(core::mem::offset_of!(Self, head) + opaque(offset).min(FULL) as usize)
            .cast()
    }

    /// Starts a part. It counts as cut until [`Self::close`] says otherwise.
    #[inline(always)]
    pub fn open(&mut self, role: Role, form: Form) {
        // A part that has no room replaces the last one, which was cut to make it so.
        if self.length <= FULL - PART {
            self.part = self.length;
        }
        self.length = self.part + PART;
        *self.part() = Part {
            role: role as u8,
            form: form as u8,
            cut: 1,
            ..Part::default()
        };
    }

    #[inline(always)]
    pub fn part(&mut self) -> &mut Part {
        // SAFETY: `at` stays well inside the record, and parts start at multiples of eight.
        unsafe { &mut *self.at(self.part).cast() }
    }

    #[inline(always)]
    pub fn close(&mut self, whole: bool) {
        let length = self.length - self.part - PART;
        let part = self.part();
        part.length = length as u16;
        part.cut = u8::from(!whole);
        self.length = (self.length + 7) & !7;
    }

    #[inline(always)]
    pub fn mark(&self) -> u64 {
        self.length
    }

    /// Takes back what was added since [`Self::mark`].
    #[inline(always)]
    pub fn rewind(&mut self, mark: u64) {
        self.length = mark;
    }

    #[inline(always)]
    fn add(&mut self, size: u64, copy: impl FnOnce(*mut c_void, u32) -> i64) -> bool {
        let size = opaque(size);
        if size > PIECE || self.length > FULL {
            return false;
        }
        let added = copy(self.at(self.length), size as u32);
        if added >= 0 {
            self.length += added as u64;
        }
        added >= 0
    }

    #[inline(always)]
    pub fn add_kernel(&mut self, from: u64, size: u64) -> bool {
        // SAFETY: `add` gives a place with room for `size` bytes; the helper checks `from`.
        self.add(size, |to, size| unsafe { helpers::bpf_probe_read_kernel(to, size, from as *const c_void) } | i64::from(size))
    }

    #[inline(always)]
    pub fn add_user(&mut self, from: u64, size: u64) -> bool {
        // SAFETY: as in `add_kernel`.
        self.add(size, |to, size| unsafe { helpers::bpf_probe_read_user(to, size, from as *const c_void) } | i64::from(size))
    }

    /// Adds a string and its zero byte. False unless it is whole.
    #[inline(always)]
    pub fn add_user_string(&mut self, from: u64) -> bool {
        let start = self.length;
        // SAFETY: as in `add_kernel`.
        self.add(PIECE, |to, size| unsafe {
            helpers::bpf_probe_read_user_str(to, size, from as *const c_void)
        }) && self.length - start < PIECE
    }

    #[inline(always)]
    pub fn add_value<T>(&mut self, value: T) -> bool {
        self.add_start(value, size_of::<T>() as u64)
    }

    /// Adds the first `length` bytes of a value.
    #[inline(always)]
    pub fn add_start<T>(&mut self, value: T, length: u64) -> bool {
        if self.length > FULL {
            return false;
        }
        // SAFETY: `at` gives a place with room for a piece. Both architectures store at any alignment.
        unsafe { self.at(self.length).cast::<T>().write(value) };
        self.length += length;
        true
    }

    #[inline(always)]
    fn size(&self) -> u64 {
        opaque(self.length).min(LONGEST)
    }

    /// Sends a record that belongs to the running call.
    #[inline(never)]
    pub fn send(&mut self, thread: &mut Thread) {
        thread.send(&self.head, self.size());
    }

    #[inline(never)]
    pub fn send_observation(&mut self, thread: &mut Thread, operation: Operation) {
        let size = self.size();
        thread.send_observation(operation, &mut self.head, size);
    }

    /// Sends a record that is an event by itself.
    #[inline(always)]
    pub fn send_alone(&mut self, thread: &mut Thread) {
        if !thread::output(thread.sandbox, &self.head, self.size()) {
            thread::count_lost(thread.sandbox, 1);
        }
    }
}
