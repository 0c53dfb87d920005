//! Empties the kernel's ring into a queue, and slows the sandbox down rather than lose a record.
//!
//! Busy writers starve an ordinary reader, so this thread is real-time and does nothing but copy.
//! If it or the decoding falls behind all the same, [`Backpressure`] freezes the sandbox until it has caught up.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aya::maps::{MapData, RingBuf};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags};
use nix::sys::eventfd::{EfdFlags, EventFd};

use super::backpressure::Backpressure;
use super::priority::{self, Priority};
use crate::pass_on_panic;
use crate::sandbox::Freezer;

/// The longest that a record waits in the ring. Each look takes a processor from the sandbox.
pub(super) const POLL_MS: u8 = 20;
const BATCH_BYTES: usize = 256 << 10;
/// With room for the longest record.
const BUFFER_BYTES: usize = BATCH_BYTES + (32 << 10);
/// Above this the ring is left to fill, and the kernel counts what it loses. Memory stays bounded.
const QUEUE_BYTES: usize = 64 << 20;

/// Lets another thread put an event after all that has happened in the sandbox so far.
#[derive(Clone)]
pub(crate) struct Barrier {
    arrivals: Sender<Sender<()>>,
    ended: Arc<AtomicBool>,
    bell: Arc<EventFd>,
}

impl Barrier {
    /// Returns when the sink has had all that is in the ring now, or will get nothing more.
    pub(crate) fn wait(&self) {
        let (waiter, dropped) = mpsc::channel();
        let _ = self.arrivals.send(waiter);
        let _ = self.bell.write(1);
        let _ = dropped.recv();
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended.load(Ordering::Acquire)
    }

    /// Says that the ring will get nothing more.
    pub(super) fn end(&self) {
        self.ended.store(true, Ordering::Release);
        let _ = self.bell.write(1);
    }
}

/// What ends a thread's sleep: a record in an empty ring, the ring beginning to fill, and the barrier's bell.
pub(super) struct Wakers(Epoll);

impl Wakers {
    const RING: u64 = 0;
    const BELL: u64 = 1;

    pub(super) fn new(ring: BorrowedFd, barrier: &Barrier) -> nix::Result<Self> {
        let wakers = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        // The ring is readable while it holds anything, so only an edge tells that it is filling.
        let edge = |which| EpollEvent::new(EpollFlags::EPOLLIN | EpollFlags::EPOLLET, which);
        wakers.add(ring, edge(Self::RING))?;
        wakers.add(&barrier.bell, edge(Self::BELL))?;
        Ok(Self(wakers))
    }

    /// Sleeps for at most so many milliseconds, or without a limit. Says whether the bell rang.
    pub(super) fn wait(&self, milliseconds: Option<u8>) -> bool {
        let mut events = [EpollEvent::empty(); 2];
        let count = self.0.wait(&mut events, milliseconds).unwrap_or(0);
        events[..count].iter().any(|it| it.data() == Self::BELL)
    }
}

/// The memory that batches take.
#[derive(Default)]
struct Stock {
    queued: AtomicUsize,
    /// Buffers go round, since getting one from the system can mean waiting for a thread that is not running.
    spare: Mutex<Vec<Vec<u8>>>,
}

impl Stock {
    fn queued(&self) -> usize {
        self.queued.load(Ordering::Relaxed)
    }

    fn buffer(&self) -> Vec<u8> {
        let spare = self.spare.try_lock().ok().and_then(|mut spare| spare.pop());
        spare.unwrap_or_else(|| Vec::with_capacity(BUFFER_BYTES))
    }
}

/// Records from the ring, each after its length. It counts as queued until it is dropped.
pub(super) struct Batch {
    bytes: Vec<u8>,
    stock: Arc<Stock>,
    /// Dropping these lets those at the [`Barrier`] go on.
    waiters: Vec<Sender<()>>,
}

impl Batch {
    pub(super) fn records(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(move || {
            let (length, after) = rest.split_first_chunk()?;
            let (record, after) = after.split_at(u32::from_ne_bytes(*length) as usize);
            rest = after;
            Some(record)
        })
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        let mut bytes = std::mem::take(&mut self.bytes);
        self.stock
            .queued
            .fetch_sub(bytes.capacity(), Ordering::Relaxed);
        if bytes.capacity() >= BUFFER_BYTES
            && let Ok(mut spare) = self.stock.spare.lock()
        {
            bytes.clear();
            spare.push(bytes);
        }
    }
}

pub(super) struct Drain {
    ring: RingBuf<MapData>,
    ring_bytes: usize,
    wakers: Wakers,
    backpressure: Option<Backpressure>,
    stock: Arc<Stock>,
    buffer: Vec<u8>,
    pub(super) barrier: Barrier,
    arrivals: Option<Receiver<Sender<()>>>,
}

impl Drain {
    pub(super) fn new(
        ring: RingBuf<MapData>,
        ring_bytes: usize,
        freezer: Freezer,
    ) -> nix::Result<Self> {
        let (sender, arrivals) = mpsc::channel();
        let barrier = Barrier {
            arrivals: sender,
            ended: Arc::default(),
            bell: EventFd::from_flags(EfdFlags::EFD_CLOEXEC)?.into(),
        };
        Ok(Self {
            wakers: Wakers::new(ring.as_fd(), &barrier)?,
            backpressure: Some(Backpressure::new(
                ring.as_fd(),
                ring_bytes,
                &barrier,
                freezer,
            )?),
            barrier,
            arrivals: Some(arrivals),
            ring,
            ring_bytes,
            stock: Arc::default(),
            buffer: Vec::with_capacity(BUFFER_BYTES),
        })
    }

    /// Runs until [`Barrier::end`] is called and the ring is empty. Returns how often the sandbox was frozen.
    pub(super) fn run(&mut self, queue: Sender<Batch>) -> u64 {
        priority::raise(Priority::Drain);
        let (backpressure, stock) = (self.backpressure.take(), self.stock.clone());
        let freezes = std::thread::spawn(move || {
            priority::raise(Priority::Backpressure);
            backpressure.map_or(0, |backpressure| backpressure.run(|| stock.queued()))
        });
        self.copy(queue);
        freezes.join().unwrap_or_else(pass_on_panic)
    }

    fn copy(&mut self, queue: Sender<Batch>) {
        let arrivals = self.arrivals.take();
        let (mut waiters, mut since_arrival) = (Vec::new(), 0);
        loop {
            let last = self.barrier.has_ended();
            if waiters.is_empty() {
                waiters.extend(arrivals.iter().flat_map(Receiver::try_iter));
                since_arrival = 0;
            }
            let mut batch = self.take_batch();
            let size = batch.bytes.len();
            since_arrival += size;
            // A record that is still being written hides those behind it, but keeps the ring readable.
            if !waiters.is_empty() && (since_arrival >= self.ring_bytes || !self.is_readable()) {
                batch.waiters = std::mem::take(&mut waiters);
            }
            // Whoever arrived while those waited has rung the bell already.
            let has_served = !batch.waiters.is_empty();
            if (size > 0 || has_served) && queue.send(batch).is_err() {
                break;
            }
            while self.stock.queued() > QUEUE_BYTES {
                std::thread::sleep(Duration::from_millis(1));
            }
            let emptied = size < BATCH_BYTES;
            if emptied && last {
                break;
            } else if emptied && !waiters.is_empty() {
                self.wakers.wait(Some(1));
            } else if emptied && !has_served {
                self.rest();
            }
        }
    }

    /// Sleeps until the ring holds something, and then lets more gather.
    fn rest(&self) {
        if !self.wakers.wait(None) {
            self.wakers.wait(Some(POLL_MS));
        }
    }

    fn take_batch(&mut self) -> Batch {
        self.buffer.clear();
        while self.buffer.len() < BATCH_BYTES
            && let Some(record) = self.ring.next()
        {
            self.buffer
                .extend_from_slice(&(record.len() as u32).to_ne_bytes());
            self.buffer.extend_from_slice(&record);
        }
        let bytes = if self.buffer.len() < BATCH_BYTES / 4 {
            self.buffer.to_vec()
        } else {
            std::mem::replace(&mut self.buffer, self.stock.buffer())
        };
        self.stock
            .queued
            .fetch_add(bytes.capacity(), Ordering::Relaxed);
        Batch {
            bytes,
            stock: self.stock.clone(),
            waiters: Vec::new(),
        }
    }

    fn is_readable(&self) -> bool {
        let ring = PollFd::new(self.ring.as_fd(), PollFlags::POLLIN);
        poll(&mut [ring], 0u8) != Ok(0)
    }
}
