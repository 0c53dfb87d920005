//! Loads the probes, with a slot for each sandbox that they are to serve at once.

use std::error::Error;
use std::os::fd::{AsFd, OwnedFd};

use aya::maps::{ArrayOfMaps, HashMap, Map, MapData};
use aya::programs::links::FdLink;
use aya::programs::{Program, ProgramError};
use aya::{Ebpf, EbpfLoader, VerifierLogLevel};
use aya_log::EbpfLogger;
use deed_abi::{RECORDS_PER_PROCESSOR, Shape};

use super::btf::Btf;
use super::hooks::{self, Programs, Target};
use super::priority::using_maps;
use super::slot::Ticket;
use super::{CaptureError, Names, bpf, calls, kernel};
use crate::pass_on_panic;

pub(super) static OBJECT: &[u8] = aya::include_bytes_aligned!("../../probes.o");

/// How many sandboxed threads can be preempted inside probes at once. Each takes 28 KiB.
const PREEMPTED_THREADS: u32 = 512;

type AnyError = Box<dyn Error + Send + Sync>;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Plain<T>(pub(super) T);

pub(super) type Sandboxes = HashMap<MapData, u64, Plain<deed_abi::Sandbox>>;

// SAFETY: it has no padding, and is only ever written to the kernel.
unsafe impl aya::Pod for Plain<Shape> {}
// SAFETY: it has no padding, and any bytes are a value of it.
unsafe impl aya::Pod for Plain<deed_abi::Sandbox> {}

/// How much the probes' maps hold.
#[derive(Clone, Copy, Debug)]
pub(super) struct Room {
    pub(super) ring_bytes: u32,
    /// For each slot.
    pub(super) threads: u32,
    pub(super) slots: u32,
}

/// Loaded probes. They do nothing until a slot is armed, and are detached when this and every slot is dropped.
pub(super) struct Probes {
    object: Ebpf,
    _links: Vec<OwnedFd>,
    sandboxes: Sandboxes,
    rings: ArrayOfMaps<MapData>,
    /// One for each slot.
    tickets: Vec<Ticket>,
    /// Why no better source of names is used.
    pub(super) why_not: Vec<String>,
}

impl Probes {
    /// Loads the best hooks that the kernel allows. With `first`, better sources of names are not tried.
    pub(super) fn load(first: Option<Names>, room: Room) -> Result<Self, CaptureError> {
        let btf = Btf::read()?;
        let offsets = btf.offsets()?;
        let preempts = kernel::preempts();
        let mut why_not = Vec::new();
        for names in hooks::candidates(preempts, first) {
            let loaded = Programs::choose(names, preempts, &btf)
                .map(|programs| Self::load_with(&programs, &offsets, room));
            match loaded {
                Ok(Ok(probes)) => return Ok(Self { why_not, ..probes }),
                Ok(Err(CaptureError::Probe { name, cause })) if names != Names::None => {
                    why_not.push(format!("{names}: the kernel refuses `{name}` ({cause})"));
                }
                Ok(Err(error)) => return Err(error),
                Err(why) => why_not.push(format!("{names}: {why}")),
            }
        }
        Err(CaptureError::load(why_not.join("; ")))
    }

    fn load_with(wanted: &Programs, offsets: &[u32], room: Room) -> Result<Self, CaptureError> {
        let hooks = wanted.hooks;
        let verbose = log::log_enabled!(log::Level::Debug);
        let shapes: Vec<_> = calls::shapes().map(Plain).collect();
        let log_level = if verbose { u8::MAX } else { 0 };
        let processors = aya::util::nr_cpus().map_err(|(_, error)| CaptureError::load(error))?;
        // LSM programs get the larger pool always, since root can turn preemption on at any time.
        let preempted = hooks.names == Names::Lsm || hooks.weakness().is_some();
        let records = processors as u32 * RECORDS_PER_PROCESSOR
            + if preempted { PREEMPTED_THREADS } else { 0 };
        let object = using_maps(hooks.preempts, || {
            EbpfLoader::new()
                .btf(None)
                .verifier_log_level(VerifierLogLevel::DEBUG)
                .override_global("OFFSETS", offsets, true)
                .override_global("PARAMETERS", wanted.parameters.as_flattened(), true)
                .override_global("SHAPES", &shapes[..], true)
                .override_global("SCRATCH_RECORDS", &records, true)
                .override_global("AYA_LOG_LEVEL", &log_level, true)
                .map_max_entries("SANDBOXES", room.slots)
                .map_max_entries("RINGS", room.slots)
                .map_max_entries("THREADS", room.threads.saturating_mul(room.slots))
                .map_max_entries("SCRATCH", records)
                .load(OBJECT)
                .map_err(CaptureError::load)
        });
        let mut object = object?;
        let kernel = matches!(hooks.names, Names::Fentry | Names::Lsm)
            .then(aya::Btf::from_sys_fs)
            .transpose()
            .map_err(CaptureError::load)?;

        let mut all: std::collections::HashMap<_, _> = object.programs_mut().collect();
        // The kernel checks each program on the thread that loads it.
        let loaded: Vec<_> = std::thread::scope(|scope| {
            let threads = Vec::from_iter(wanted.list.iter().map(|(name, target)| {
                let (program, kernel) = (all.remove(name.as_str()), kernel.as_ref());
                scope.spawn(move || {
                    load_program(program, target, kernel).map_err(|error| refused(name, &*error))
                })
            }));
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(pass_on_panic))
                .collect::<Result<_, _>>()
        })?;
        let (programs, links): (Vec<_>, Vec<_>) = loaded.into_iter().unzip();
        let links: Vec<_> = links.into_iter().flatten().collect();
        let link_ids = links.iter().map(|link| bpf::link_id(link.as_fd()));
        let link_ids = link_ids.collect::<Result<_, _>>();
        let Some(Map::HashMap(sandboxes)) = object.map("SANDBOXES") else {
            return Err(CaptureError::load("the probes have no map SANDBOXES"));
        };
        let ticket = Ticket {
            hooks,
            programs,
            links: link_ids.map_err(CaptureError::load)?,
            sandboxes: sandboxes.info().map_err(CaptureError::load)?.id(),
            slot: 0,
            ring: 0,
            ring_bytes: room.ring_bytes,
        };
        let ticket = |slot| Ticket {
            slot,
            ..ticket.clone()
        };
        Ok(Self {
            tickets: (0..room.slots).map(ticket).collect(),
            sandboxes: take(&mut object, "SANDBOXES")?,
            rings: take(&mut object, "RINGS")?,
            object,
            _links: links,
            why_not: Vec::new(),
        })
    }

    /// Readies a slot that nobody holds. If its last holder died, its sandbox is given up, and the
    /// ring with whatever that left in it.
    pub(super) fn ticket(&mut self, slot: u32) -> Result<Ticket, CaptureError> {
        using_maps(self.tickets[slot as usize].hooks.preempts, || {
            self.clear(slot)
        })
    }

    fn clear(&mut self, slot: u32) -> Result<Ticket, CaptureError> {
        let ticket = &mut self.tickets[slot as usize];
        // The other slots' entries come and go meanwhile, so one may be seen twice or be gone.
        let mut entries = self.sandboxes.iter().flatten();
        let abandoned = entries.find(|(_, sandbox)| sandbox.0.ring == slot);
        if let Some((id, _)) = abandoned {
            self.sandboxes.remove(&id).map_err(CaptureError::load)?;
        }
        if abandoned.is_some() || ticket.ring == 0 {
            let ring = bpf::new_ring(ticket.ring_bytes).map_err(CaptureError::load)?;
            let ring = MapData::from_fd(ring).map_err(CaptureError::load)?;
            // This returns only when no program still has the old one.
            self.rings.set(slot, &ring, 0).map_err(CaptureError::load)?;
            ticket.ring = ring.info().map_err(CaptureError::load)?.id();
        }
        Ok(ticket.clone())
    }

    /// The probes' own diagnostics, if anyone is listening.
    pub(super) fn take_logger(&mut self) -> Option<EbpfLogger<&'static dyn log::Log>> {
        log::log_enabled!(log::Level::Debug).then(|| EbpfLogger::init(&mut self.object).ok())?
    }
}

/// Loads and attaches a program. Gives its id and its links.
fn load_program(
    program: Option<&mut Program>,
    target: &Target,
    kernel: Option<&aya::Btf>,
) -> Result<(u32, Vec<OwnedFd>), AnyError> {
    let program = program.ok_or(ProgramError::UnexpectedProgramType)?;
    let mut links = Vec::new();
    // aya does not give up a link's descriptor.
    let reopen = |link: FdLink| Ok::<_, AnyError>(bpf::open_link(link.info()?.id())?);
    match (&mut *program, target, kernel) {
        (Program::CgroupSockAddr(program), Target::Cgroup, _) => program.load()?,
        (Program::RawTracePoint(program), Target::RawTracepoints(tracepoints), _) => {
            program.load()?;
            for tracepoint in tracepoints {
                let link = program.attach(tracepoint)?;
                links.push(reopen(program.take_link(link)?.into())?);
            }
        }
        (Program::TracePoint(program), Target::ClassicTracepoint(id), _) => {
            program.load()?;
            links.push(bpf::link_tracepoint(program.fd()?.as_fd(), *id)?);
        }
        (Program::FEntry(program), Target::Security(hook), Some(kernel)) => {
            program.load(&format!("security_{hook}"), kernel)?;
            let link = program.attach()?;
            links.push(reopen(program.take_link(link)?.into())?);
        }
        (Program::Lsm(program), Target::Security(hook), Some(kernel)) => {
            program.load(hook, kernel)?;
            let link = program.attach()?;
            links.push(reopen(program.take_link(link)?.into())?);
        }
        (Program::KProbe(program), Target::Security(hook), _) => {
            program.load()?;
            let link = program.attach(format!("security_{hook}"), 0)?;
            links.push(reopen(program.take_link(link)?.try_into()?)?);
        }
        _ => return Err(ProgramError::UnexpectedProgramType.into()),
    }
    Ok((program.info()?.id(), links))
}

fn take<M: TryFrom<aya::maps::Map, Error = aya::maps::MapError>>(
    object: &mut Ebpf,
    name: &str,
) -> Result<M, CaptureError> {
    let map = object
        .take_map(name)
        .ok_or_else(|| CaptureError::load(format!("the probes have no map {name}")))?;
    map.try_into().map_err(CaptureError::load)
}

/// The error keeps the system's own words for the failure. The checker's log goes to the debug log.
fn refused(name: &str, error: &dyn Error) -> CaptureError {
    log::debug!("{name}: {error}");
    CaptureError::Probe {
        name: name.into(),
        cause: error.source().unwrap_or(error).to_string(),
    }
}
