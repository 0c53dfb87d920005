//! The run's cgroups: the v2 one that probes match, and v1 ones where the limits live there.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, io};

use super::error::{Context, Result, SandboxError};
use super::files::{MountEntry, visible_mounts};
use super::lease::{self, Cgroups, Lease};
use super::spec::SandboxSpec;

/// The most processes and threads that a sandbox has at once, unless the spec says otherwise.
pub(crate) const DEFAULT_PIDS: u64 = 4096;

/// The kernel refuses a higher limit, and has no more pids than this.
const PID_MAX_LIMIT: u64 = 1 << 22;

/// Where a controller is to be had.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Controller {
    V2,
    /// In a v1 hierarchy, in which this is the folder of the recorder's own cgroup.
    V1(PathBuf),
    Missing,
}

impl fmt::Display for Controller {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::V2 => f.write_str("cgroup v2"),
            Self::V1(folder) => write!(f, "cgroup v1, under {}", folder.display()),
            Self::Missing => f.write_str("not available"),
        }
    }
}

/// This machine's cgroup hierarchies.
#[derive(Clone, Debug)]
pub(crate) struct CgroupLayout {
    /// Where cgroup v2 is mounted.
    pub(crate) v2: PathBuf,
    pub(crate) memory: Controller,
    pub(crate) pids: Controller,
}

impl CgroupLayout {
    /// Looks, and changes nothing.
    pub(crate) fn find() -> Result<Self> {
        let mounts = visible_mounts()?;
        let v2 = mounts.iter().filter(|mount| mount.fstype == "cgroup2");
        let v2 = v2.min_by_key(|mount| (mount.read_only, mount.root.components().count()));
        let v2 = v2.ok_or(SandboxError::NoCgroup2)?.path.clone();
        let in_v2 = fs::read_to_string(v2.join("cgroup.controllers")).unwrap_or_default();
        let own = fs::read("/proc/self/cgroup").to("read /proc/self/cgroup")?;
        let find = |name| {
            if in_v2.split_whitespace().any(|it| it == name) {
                return Controller::V2;
            }
            own_v1_folder(&mounts, &own, name).map_or(Controller::Missing, Controller::V1)
        };
        Ok(Self {
            memory: find("memory"),
            pids: find("pids"),
            v2,
        })
    }

    fn folder(&self, controller: &Controller, name: &str) -> Option<PathBuf> {
        match controller {
            Controller::V2 => Some(self.v2.join(name)),
            Controller::V1(parent) => Some(parent.join(name)),
            Controller::Missing => None,
        }
    }

    fn enable(&self, controller: &Controller, name: &str) -> Result<()> {
        let path = self.v2.join("cgroup.subtree_control");
        if *controller != Controller::V2 {
            return Ok(());
        }
        fs::write(&path, format!("+{name}")).to_path(&format!("enable {name} in"), path)
    }
}

fn own_v1_folder(mounts: &[MountEntry], own: &[u8], name: &str) -> Option<PathBuf> {
    let names = |list: &[u8]| list.split(|&b| b == b',').any(|it| it == name.as_bytes());
    let own = own.split(|&b| b == b'\n').find_map(|line| {
        let mut fields = line.splitn(3, |&b| b == b':');
        names(fields.nth(1)?).then(|| fields.next())?
    })?;
    let own = Path::new(OsStr::from_bytes(own));
    mounts
        .iter()
        .filter(|mount| mount.fstype == "cgroup" && names(mount.options.as_bytes()))
        .find_map(|mount| Some(mount.path.join(own.strip_prefix(&mount.root).ok()?)))
}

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
        let name = format!("deed-{}", spec.run_id);
        let v2 = layout.v2.join(&name);
        let mut pids = layout.folder(&layout.pids, &name);
        let memory = spec.memory.map(|_| layout.folder(&layout.memory, &name));
        let memory = memory.map(|it| it.ok_or(SandboxError::NoController("memory")));
        let memory = memory.transpose()?;
        if memory.is_some() {
            layout.enable(&layout.memory, "memory")?;
        }
        let enabled = match pids {
            Some(_) => layout.enable(&layout.pids, "pids"),
            None => Err(SandboxError::NoController("pids")),
        };
        match enabled {
            Err(error) if spec.pids.is_some() => return Err(error),
            Err(error) => {
                log::warn!("the number of processes is not limited: {error}");
                pids = None;
            }
            Ok(()) => {}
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
