//! One sandbox's use of loaded probes: it arms them for a cgroup, and reads their counts of what was lost.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use aya::maps::{Map, MapData, MapError, RingBuf};
use serde::{Deserialize, Serialize};

use super::hooks::{CGROUP_HOOKS, Hooks};
use super::object::Reads;
use super::priority::using_maps;
use super::probes::{Plain, Sandboxes};
use super::{CaptureError, Names, bpf};

/// The kernel's ids of all that a slot needs, which hold in any process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Ticket {
    pub(super) hooks: Hooks,
    pub(super) reads: Reads,
    /// Those for the cgroup come first, in the order of [`CGROUP_HOOKS`].
    pub(super) programs: Vec<u32>,
    pub(super) links: Vec<u32>,
    pub(super) sandboxes: u32,
    pub(super) slot: u32,
    pub(super) ring: u32,
    pub(super) ring_bytes: u32,
}

pub(super) struct Slot {
    ticket: Ticket,
    programs: Vec<OwnedFd>,
    /// These keep the probes attached, whatever becomes of the process that loaded them.
    links: Vec<OwnedFd>,
    sandboxes: Sandboxes,
    ring: Option<RingBuf<MapData>>,
    missed_before: u64,
}

impl Slot {
    pub(super) fn take(ticket: Ticket) -> Result<Self, CaptureError> {
        let open_all = |ids: &[u32], open: fn(u32) -> io::Result<OwnedFd>| {
            let all: io::Result<_> = ids.iter().copied().map(open).collect();
            all.map_err(CaptureError::load)
        };
        Ok(Self {
            links: open_all(&ticket.links, bpf::open_link)?,
            programs: open_all(&ticket.programs, bpf::open_program)?,
            sandboxes: open_map(ticket.sandboxes)?,
            ring: Some(open_map(ticket.ring)?),
            missed_before: 0,
            ticket,
        })
    }

    pub(super) fn hooks(&self) -> Hooks {
        self.ticket.hooks
    }

    pub(super) fn reads(&self) -> Reads {
        self.ticket.reads
    }

    pub(super) fn ring_bytes(&self) -> usize {
        self.ticket.ring_bytes as usize
    }

    /// Starts to record the processes of a cgroup, and gives the ring that their records go to.
    pub(super) fn arm(
        &mut self,
        cgroup: BorrowedFd,
        id: u64,
        output_bytes: i64,
    ) -> Result<RingBuf<MapData>, CaptureError> {
        let ring = self.ring.take().and_then(|mut ring| {
            let is_empty = ring.next().is_none();
            is_empty.then_some(ring)
        });
        let ring = ring.ok_or_else(|| CaptureError::load("another run is using these probes"))?;
        for (program, (_, hook)) in self.programs.iter().zip(CGROUP_HOOKS) {
            bpf::attach(program.as_fd(), cgroup, hook).map_err(CaptureError::load)?;
        }
        self.missed_before = self.missed()?;
        let sandbox = deed_abi::Sandbox {
            id,
            ring: self.ticket.slot,
            wake_above: self.ticket.ring_bytes / 16,
            output_room: output_bytes,
            ..Default::default()
        };
        using_maps(self.hooks().preempts, || {
            self.sandboxes.insert(id, Plain(sandbox), 0)
        })
        .map_err(CaptureError::load)?;
        Ok(ring)
    }

    /// Frees the slot, once the cgroup and the ring are empty. Gives how many events the probes could
    /// not deliver, and how often the kernel skipped one of them; it does not say for which process.
    pub(super) fn leave(&mut self, id: u64) -> Result<(u64, u64), CaptureError> {
        let sandbox = using_maps(self.hooks().preempts, || {
            let sandbox = self.sandboxes.get(&id, 0)?;
            self.sandboxes.remove(&id).map(|()| sandbox)
        });
        let lost = sandbox.map_err(CaptureError::load)?.0.lost;
        Ok((lost, self.missed()? - self.missed_before))
    }

    fn missed(&self) -> Result<u64, CaptureError> {
        let programs = self
            .programs
            .iter()
            .map(|it| bpf::program_misses(it.as_fd()));
        let kprobes = self
            .links
            .iter()
            .filter(|_| self.hooks().names == Names::Kprobe);
        let counts = programs.chain(kprobes.map(|it| bpf::kprobe_misses(it.as_fd())));
        counts.sum::<io::Result<_>>().map_err(CaptureError::load)
    }
}

impl Drop for Slot {
    /// Detaching a kprobe or a classic tracepoint waits for grace periods, which can pass together
    /// and while the run is sealed.
    fn drop(&mut self) {
        if self.hooks().are_perf_events() {
            for link in self.links.drain(..) {
                let _ = std::thread::Builder::new().spawn(|| drop(link));
            }
        }
    }
}

fn open_map<M: TryFrom<Map, Error = MapError>>(id: u32) -> Result<M, CaptureError> {
    let map = MapData::from_id(id).and_then(Map::from_map_data);
    map.and_then(M::try_from).map_err(CaptureError::load)
}
