//! Freezes the sandbox while the ring or the queue is too full.
//!
//! It has a thread of its own, above the one that copies. That one can be kept waiting by an ordinary
//! thread that holds a lock and gets no processor, and freezing itself waits for a lock on all cgroups.

use std::num::NonZero;
use std::os::fd::BorrowedFd;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};

use super::drain::{Barrier, POLL_MS, Wakers};
use crate::sandbox::Freezer;

const FREEZE_ABOVE: usize = 16 << 20;
const THAW_BELOW: usize = 4 << 20;
/// The kernel maps the whole page that holds this many bytes, whatever its size.
const POSITION_BYTES: NonZero<usize> = NonZero::new(size_of::<u64>()).unwrap();

/// One of the ring's first two pages, which begin with how much has been read and how much written.
struct Position(NonNull<AtomicU64>);

// SAFETY: it is only ever read, and atomically.
unsafe impl Send for Position {}

impl Position {
    fn map(ring: BorrowedFd, page: usize) -> nix::Result<Self> {
        let offset = (page * rustix::param::page_size()) as i64;
        // SAFETY: a new mapping, at an address of the kernel's choice.
        let start = unsafe {
            mmap(
                None,
                POSITION_BYTES,
                ProtFlags::PROT_READ,
                MapFlags::MAP_SHARED,
                ring,
                offset,
            )
        }?;
        Ok(Self(start.cast()))
    }

    fn get(&self) -> u64 {
        // SAFETY: the page is mapped until this is dropped, and a relaxed load writes nothing.
        unsafe { self.0.as_ref() }.load(Ordering::Relaxed)
    }
}

impl Drop for Position {
    fn drop(&mut self) {
        // SAFETY: no reference to the page outlives `get`.
        let _ = unsafe { munmap(self.0.cast(), POSITION_BYTES.get()) };
    }
}

pub(super) struct Backpressure {
    read: Position,
    written: Position,
    ring_bytes: u64,
    wakers: Wakers,
    barrier: Barrier,
    freezer: Freezer,
}

impl Backpressure {
    pub(super) fn new(
        ring: BorrowedFd,
        ring_bytes: usize,
        barrier: &Barrier,
        freezer: Freezer,
    ) -> nix::Result<Self> {
        Ok(Self {
            read: Position::map(ring, 0)?,
            written: Position::map(ring, 1)?,
            ring_bytes: ring_bytes as u64,
            wakers: Wakers::new(ring, barrier)?,
            barrier: barrier.clone(),
            freezer,
        })
    }

    /// Runs until [`Barrier::end`] is called. Returns how often it froze the sandbox.
    pub(super) fn run(self, queued: impl Fn() -> usize) -> u64 {
        let (mut freezes, mut frozen) = (0, false);
        while !self.barrier.has_ended() {
            let read = self.read.get();
            let held = self.written.get().saturating_sub(read);
            if !frozen && (queued() > FREEZE_ABOVE || held > self.ring_bytes / 3) {
                frozen = self.freezer.freeze().is_ok();
                freezes += u64::from(frozen);
            } else if frozen && queued() < THAW_BELOW && held <= self.ring_bytes / 8 {
                frozen = self.freezer.thaw().is_err();
            }
            // Each record in a filling ring would wake it, and keep the copying from its processor.
            if frozen || held > self.ring_bytes / 16 {
                std::thread::sleep(Duration::from_millis(1));
            }
            if !frozen {
                let is_idle = self.written.get() == read && queued() == 0;
                self.wakers.wait((!is_idle).then_some(POLL_MS));
            }
        }
        if frozen {
            let _ = self.freezer.thaw();
        }
        freezes
    }
}
