//! Loads the probes, with a slot for each sandbox that they are to serve at once.

use std::error::Error;
use std::num::NonZero;
use std::os::fd::{AsFd, OwnedFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, SyncSender};

use aya::maps::{ArrayOfMaps, HashMap, Map, MapData};
use aya::programs::links::FdLink;
use aya::programs::{Program, ProgramError};
use aya::{Ebpf, EbpfLoader, VerifierLogLevel};
use aya_log::EbpfLogger;
use deed_abi::{RECORDS_PER_PROCESSOR, Shape};
use nix::sched::{CloneFlags, unshare};
use nix::unistd::chroot;

use super::hooks::{self, Programs, Target};
use super::layout::Layout;
use super::object::Object;
use super::priority::using_maps;
use super::slot::Ticket;
use super::{CaptureError, Names, bpf, calls, kernel};
use crate::pass_on_panic;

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
        let layout = Layout::find()?;
        let preempts = kernel::preempts();
        let objects = Object::candidates(&layout);
        let load = |programs: Programs| {
            let (last, better) = objects.split_last().expect("one serves every kernel");
            let load = |object| Self::load_with(object, &programs, &layout.offsets, room);
            let better = better.iter().find_map(|object| load(object).ok());
            better.map_or_else(|| load(last), Ok)
        };
        let mut why_not = Vec::new();
        for names in hooks::candidates(preempts, first) {
            let loaded = Programs::choose(names, preempts, &layout).map(load);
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

    fn load_with(
        object: &Object,
        wanted: &Programs,
        offsets: &[u32],
        room: Room,
    ) -> Result<Self, CaptureError> {
        let (hooks, reads) = (wanted.hooks, object.reads);
        let verbose = log::log_enabled!(log::Level::Debug);
        let shapes: Vec<_> = calls::shapes().map(Plain).collect();
        let log_level = if verbose { u8::MAX } else { 0 };
        let processors = aya::util::nr_cpus().map_err(|(_, error)| CaptureError::load(error))?;
        // LSM programs get the larger pool always, since root can turn preemption on at any time.
        let preempted = hooks.names == Names::Lsm || hooks.weakness().is_some();
        let records = processors as u32 * RECORDS_PER_PROCESSOR
            + if preempted { PREEMPTED_THREADS } else { 0 };
        let object = using_maps(hooks.preempts, || {
            loader()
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
                .load(&object.bytes)
                .map_err(CaptureError::load)
        });
        let mut object = object?;
        let kernel = matches!(hooks.names, Names::Fentry | Names::Lsm)
            .then(aya::Btf::from_sys_fs)
            .transpose()
            .map_err(CaptureError::load)?;

        let mut rings = take(&mut object, "RINGS")?;
        let mut all: std::collections::HashMap<_, _> = object.programs_mut().collect();
        // The kernel checks each program on the thread that loads it.
        let lanes = &Lanes::new(std::thread::available_parallelism().map_or(1, NonZero::get));
        let (loaded, first_ring) = std::thread::scope(|scope| {
            let first_ring = || new_ring(&mut rings, 0, room.ring_bytes);
            let first_ring = scope.spawn(move || using_maps(hooks.preempts, first_ring));
            // The largest are last in the list, and should start first.
            let threads = Vec::from_iter(wanted.list.iter().rev().map(|(name, target)| {
                let (program, kernel) = (all.remove(name.as_str()), kernel.as_ref());
                scope.spawn(move || {
                    let loaded = load_program(program, target, kernel, lanes);
                    loaded.map_err(|error| refused(name, &*error))
                })
            }));
            let loaded = threads
                .into_iter()
                .rev()
                .map(|it| it.join().unwrap_or_else(pass_on_panic));
            let loaded: Result<Vec<_>, _> = loaded.collect();
            (loaded, first_ring.join().unwrap_or_else(pass_on_panic))
        });
        let (programs, links): (Vec<_>, Vec<_>) = loaded?.into_iter().unzip();
        let first_ring = first_ring?;
        let links: Vec<_> = links.into_iter().flatten().collect();
        let link_ids = links.iter().map(|link| bpf::link_id(link.as_fd()));
        let link_ids = link_ids.collect::<Result<_, _>>();
        let Some(Map::HashMap(sandboxes)) = object.map("SANDBOXES") else {
            return Err(CaptureError::load("the probes have no map SANDBOXES"));
        };
        let ticket = Ticket {
            hooks,
            reads,
            programs,
            links: link_ids.map_err(CaptureError::load)?,
            sandboxes: sandboxes.info().map_err(CaptureError::load)?.id(),
            slot: 0,
            ring: 0,
            ring_bytes: room.ring_bytes,
        };
        let ticket = |slot| Ticket {
            slot,
            ring: if slot == 0 { first_ring } else { 0 },
            ..ticket.clone()
        };
        Ok(Self {
            tickets: (0..room.slots).map(ticket).collect(),
            sandboxes: take(&mut object, "SANDBOXES")?,
            rings,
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
            ticket.ring = new_ring(&mut self.rings, slot, ticket.ring_bytes)?;
        }
        Ok(ticket.clone())
    }

    /// The probes' own diagnostics, if anyone is listening.
    pub(super) fn take_logger(&mut self) -> Option<EbpfLogger<&'static dyn log::Log>> {
        log::log_enabled!(log::Level::Debug).then(|| EbpfLogger::init(&mut self.object).ok())?
    }
}

/// Gives a slot a new ring, and returns its id. That takes until no program can still have an old one.
fn new_ring(rings: &mut ArrayOfMaps<MapData>, slot: u32, bytes: u32) -> Result<u32, CaptureError> {
    let ring = bpf::new_ring(bytes).map_err(CaptureError::load)?;
    let ring = MapData::from_fd(ring).map_err(CaptureError::load)?;
    rings.set(slot, &ring, 0).map_err(CaptureError::load)?;
    Ok(ring.info().map_err(CaptureError::load)?.id())
}

/// A loader without the kernel's types, which the probes do not need. aya parses them for every new
/// loader, and that takes longer than all its other work, so this one is made where they are out of sight.
fn loader<'a>() -> EbpfLoader<'a> {
    let make = || {
        let _ = unshare(CloneFlags::CLONE_FS).and_then(|()| chroot("/sys/kernel/btf"));
        EbpfLoader::new()
    };
    let made = std::thread::scope(|scope| scope.spawn(make).join());
    let mut loader = made.unwrap_or_else(pass_on_panic);
    loader.btf(None);
    loader
}

/// Loads a program in one of the `lanes`, and attaches it, which mostly waits. Gives its id and its links.
fn load_program(
    program: Option<&mut Program>,
    target: &Target,
    kernel: Option<&aya::Btf>,
    lanes: &Lanes,
) -> Result<(u32, Vec<OwnedFd>), AnyError> {
    let program = program.ok_or(ProgramError::UnexpectedProgramType)?;
    let mut links = Vec::new();
    // aya does not give up a link's descriptor.
    let reopen = |link: FdLink| Ok::<_, AnyError>(bpf::open_link(link.info()?.id())?);
    match (&mut *program, target, kernel) {
        (Program::CgroupSockAddr(program), Target::Cgroup, _) => lanes.run(|| program.load())?,
        (Program::RawTracePoint(program), Target::RawTracepoints(tracepoints), _) => {
            lanes.run(|| program.load())?;
            for tracepoint in tracepoints {
                let link = program.attach(tracepoint)?;
                links.push(reopen(program.take_link(link)?.into())?);
            }
        }
        (Program::TracePoint(program), Target::ClassicTracepoint(id), _) => {
            lanes.run(|| program.load())?;
            links.push(bpf::link_tracepoint(program.fd()?.as_fd(), *id)?);
        }
        (Program::FEntry(program), Target::Security(hook), Some(kernel)) => {
            lanes.run(|| program.load(&format!("security_{hook}"), kernel))?;
            let link = program.attach()?;
            links.push(reopen(program.take_link(link)?.into())?);
        }
        (Program::Lsm(program), Target::Security(hook), Some(kernel)) => {
            lanes.run(|| program.load(hook, kernel))?;
            let link = program.attach()?;
            links.push(reopen(program.take_link(link)?.into())?);
        }
        (Program::KProbe(program), Target::Security(hook), _) => {
            lanes.run(|| program.load())?;
            let link = program.attach(format!("security_{hook}"), 0)?;
            links.push(reopen(program.take_link(link)?.try_into()?)?);
        }
        _ => return Err(ProgramError::UnexpectedProgramType.into()),
    }
    Ok((program.info()?.id(), links))
}

/// Lets only so many threads work at once. More would starve the rest of a run's start, which has one.
struct Lanes(SyncSender<()>, Mutex<Receiver<()>>);

impl Lanes {
    fn new(count: usize) -> Self {
        let (enter, leave) = mpsc::sync_channel(count);
        Self(enter, leave.into())
    }

    fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let _ = self.0.send(());
        let done = catch_unwind(AssertUnwindSafe(work));
        let _ = self.1.lock().map(|leave| leave.recv());
        done.unwrap_or_else(pass_on_panic)
    }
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
