//! The run's cgroups: the v2 one that probes match, and v1 ones where the limits live there.
//!
//! Each is a child of the recorder's own cgroup, so every limit on the caller binds the command too.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use super::controllers;
use super::error::{Context, Result, SandboxError};
use super::hierarchy::{CgroupLayout, Controller};
use super::lease::{self, Cgroups, Lease};
use super::spec::SandboxSpec;

/// The most processes and threads that a sandbox has at once, unless the spec says otherwise.
pub(crate) const DEFAULT_PIDS: u64 = 4096;

/// The kernel refuses a higher limit, and has no more pids than this.
const PID_MAX_LIMIT: u64 = 1 << 22;

/// The run's cgroups. Dropping it removes them.
#[derive(Debug)]
pub(crate) struct Cgroup {
    id: u64,
    folder: File,
    freezer: Freezer,
    stopper: Stopper,
    memory: Option<PathBuf>,
    pids: Option<PathBuf>,
    pub(super) lease: Lease,
}

impl Cgroup {
    pub(super) fn create(spec: &SandboxSpec) -> Result<Self> {
        let layout = CgroupLayout::find()?;
        check_is_domain(&layout.own)?;
        let name = controllers::run_cgroup(&spec.run_id);
        let v2 = layout.own.join(&name);
        let folder_for = |controller, flag, is_asked_for| match layout.parent(controller) {
            None if is_asked_for => Err(SandboxError::NoController(flag)),
            parent => Ok(parent.map(|it| it.join(&name))),
        };
        let memory = folder_for(&layout.memory, "memory", spec.memory.is_some())?;
        let memory = memory.filter(|_| spec.memory.is_some());
        let mut pids = folder_for(&layout.pids, "pids", spec.pids.is_some())?;
        // A v2 controller means moving the caller's processes. The default limit is not worth that
        // where a resource limit can do the same, which is for any user but root.
        if spec.pids.is_none() && spec.uid != 0 && layout.pids == Controller::V2 {
            pids = None;
        }

        let mut v1: Vec<_> = pids.iter().chain(&memory).cloned().collect();
        v1.retain(|folder| *folder != v2);
        v1.dedup();
        lease::sweep();
        let lease = Lease::take(Cgroups { v2: v2.clone(), v1 })?;
        for folder in lease.cgroups.all() {
            fs::create_dir(folder).to_path("create the cgroup", folder)?;
        }
        // Probes match this cgroup's id alone, so a process in a child of it would go unseen.
        set(&v2, "cgroup.max.descendants", 0)?;

        let enable = |folder: &Option<PathBuf>, name| match folder {
            Some(folder) if *folder == v2 => controllers::enable(&layout.v2, &v2, name),
            Some(_) => Ok(()),
            None => Err(SandboxError::NoController(name)),
        };
        if memory.is_some() {
            enable(&memory, "memory")?;
        }
        if let Err(error) = enable(&pids, "pids") {
            if spec.pids.is_some() {
                return Err(error);
            }
            if spec.uid == 0 {
                log::warn!("the number of processes is not limited: {error}");
            }
            pids = None;
        }
        if let Some(folder) = &pids {
            let limit = spec.pids.unwrap_or(DEFAULT_PIDS);
            set(folder, "pids.max", limit.min(PID_MAX_LIMIT))?;
        }
        if let Some((folder, bytes)) = memory.as_ref().zip(spec.memory) {
            limit_memory(folder, bytes, *folder == v2)?;
        }

        let control = |name| {
            let path = v2.join(name);
            let file = File::options().write(true).open(&path);
            file.to_path("open", path)
        };
        let folder = File::open(&v2).to_path("open", &v2)?;
        Ok(Self {
            id: folder.metadata().to_path("examine", &v2)?.ino(),
            folder,
            freezer: Freezer(Arc::new((control("cgroup.freeze")?, Mutex::default()))),
            stopper: Stopper(Arc::new((control("cgroup.kill")?, AtomicBool::new(false)))),
            memory,
            pids,
            lease,
        })
    }

    /// What `bpf_get_current_cgroup_id` gives in the sandbox.
    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    /// Its folder in the v2 hierarchy.
    pub(crate) fn path(&self) -> &Path {
        &self.lease.cgroups.v2
    }

    pub(crate) fn freezer(&self) -> Freezer {
        self.freezer.clone()
    }

    /// The limit that the command must put on itself, because no controller counts its processes.
    pub(super) fn process_rlimit(&self) -> Option<u64> {
        self.pids.is_none().then_some(DEFAULT_PIDS)
    }

    pub(super) fn stopper(&self) -> &Stopper {
        &self.stopper
    }

    pub(super) fn wait_until_empty(&self) {
        while counted(Some(&self.lease.cgroups.v2), "cgroup.events", "populated ") {
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
    }

    pub(super) fn out_of_memory(&self) -> bool {
        ["memory.events", "memory.oom_control"]
            .iter()
            .any(|file| counted(self.memory.as_deref(), file, "oom_kill "))
    }

    pub(super) fn out_of_pids(&self) -> bool {
        counted(self.pids.as_deref(), "pids.events", "max ")
    }
}

/// The v2 folder, for attaching cgroup probes.
impl AsFd for Cgroup {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.folder.as_fd()
    }
}

/// Below a threaded cgroup, a new one can hold no process. The root cgroup has no type.
fn check_is_domain(folder: &Path) -> Result<()> {
    match fs::read_to_string(folder.join("cgroup.type")) {
        Ok(kind) if kind.trim() != "domain" => Err(SandboxError::Threaded(folder.into())),
        _ => Ok(()),
    }
}

fn set(folder: &Path, name: &str, value: u64) -> Result<()> {
    let path = folder.join(name);
    fs::write(&path, value.to_string()).to_path(&format!("write {value} to"), path)
}

fn limit_memory(folder: &Path, bytes: u64, v2: bool) -> Result<()> {
    let (limit, swap, swap_bytes) = if v2 {
        ("memory.max", "memory.swap.max", 0)
    } else {
        (
            "memory.limit_in_bytes",
            "memory.memsw.limit_in_bytes",
            bytes,
        )
    };
    set(folder, limit, bytes)?;
    // The file is missing where the kernel does not account for swap.
    if folder.join(swap).exists() {
        set(folder, swap, swap_bytes)?;
    }
    Ok(())
}

fn counted(folder: Option<&Path>, file: &str, key: &str) -> bool {
    let text = folder.and_then(|folder| fs::read_to_string(folder.join(file)).ok());
    let text = text.unwrap_or_default();
    let mut counts = text.lines().filter_map(|line| line.strip_prefix(key));
    counts.any(|count| count != "0")
}

/// Pauses every process in the sandbox, from any thread.
#[derive(Clone, Debug)]
pub(crate) struct Freezer(Arc<(File, Mutex<Reasons>)>);

/// The sandbox stays frozen while either holds.
#[derive(Debug, Default)]
struct Reasons {
    asked: bool,
    suspended: bool,
}

impl Freezer {
    pub(crate) fn freeze(&self) -> io::Result<()> {
        self.update(|reasons| reasons.asked = true)
    }

    pub(crate) fn thaw(&self) -> io::Result<()> {
        self.update(|reasons| reasons.asked = false)
    }

    /// Nothing may run while the recorder is stopped, or its events would be lost.
    pub(super) fn set_suspended(&self, suspended: bool) -> io::Result<()> {
        self.update(|reasons| reasons.suspended = suspended)
    }

    fn update(&self, change: impl FnOnce(&mut Reasons)) -> io::Result<()> {
        let (file, reasons) = &*self.0;
        let mut reasons = reasons.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut reasons);
        let frozen = reasons.asked || reasons.suspended;
        file.write_all_at(if frozen { b"1" } else { b"0" }, 0)
    }
}

/// Kills every process in the sandbox, frozen or not, from any thread.
#[derive(Clone, Debug)]
pub(crate) struct Stopper(Arc<(File, AtomicBool)>);

impl Stopper {
    pub(crate) fn stop(&self) {
        self.0.1.store(true, Ordering::Relaxed);
        // Fails only once the cgroup is gone, and its processes with it.
        let _ = self.0.0.write_all_at(b"1", 0);
    }

    pub(super) fn was_used(&self) -> bool {
        self.0.1.load(Ordering::Relaxed)
    }
}
