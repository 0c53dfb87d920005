//! Finds this machine's cgroup hierarchies, and a process's own cgroups in them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::{fmt, fs, io};

use super::controllers::CALLERS;
use super::error::{Context, Result, SandboxError};
use super::files::{MountEntry, visible_mounts};

const OWN_TABLE: &str = "/proc/self/cgroup";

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
    /// The folder of the recorder's own v2 cgroup.
    pub(super) own: PathBuf,
    pub(crate) memory: Controller,
    pub(crate) pids: Controller,
}

impl CgroupLayout {
    /// Looks, and changes nothing.
    pub(crate) fn find() -> Result<Self> {
        let mounts = visible_mounts()?;
        let v2 = v2_mount(&mounts).ok_or(SandboxError::NoCgroup2)?;
        let table = fs::read(OWN_TABLE).to_path("read", OWN_TABLE)?;
        let own = memberships(&table).find(|(names, _)| names.is_empty());
        let own = own.and_then(|(_, path)| v2_folder(v2, path));
        let own = own.ok_or_else(|| SandboxError::OutsideCgroups(v2.path.clone()))?;

        let in_v2 = fs::read_to_string(v2.path.join("cgroup.controllers")).unwrap_or_default();
        let find = |name: &str| {
            if in_v2.split_whitespace().any(|it| it == name) {
                return Controller::V2;
            }
            let own = memberships(&table).find(|(names, _)| lists(names, name));
            let folder = own.and_then(|(_, path)| v1_folder(&mounts, name, path));
            folder.map_or(Controller::Missing, Controller::V1)
        };
        Ok(Self {
            memory: find("memory"),
            pids: find("pids"),
            v2: v2.path.clone(),
            own,
        })
    }

    /// The cgroup below which a run's cgroup for this controller goes.
    pub(super) fn parent<'a>(&'a self, controller: &'a Controller) -> Option<&'a Path> {
        match controller {
            Controller::V2 => Some(&self.own),
            Controller::V1(own) => Some(own),
            Controller::Missing => None,
        }
    }
}

/// Moves this process into the cgroups that `table`, a process's `/proc/PID/cgroup`, lists.
pub fn join_cgroups(table: &[u8]) -> io::Result<()> {
    let own = fs::read(OWN_TABLE)?;
    for (names, path) in memberships(table).filter(|it| memberships(&own).all(|own| own != *it)) {
        let mounts = visible_mounts().map_err(io::Error::other)?;
        let folder = match names.split(',').next() {
            None | Some("") => v2_mount(&mounts).and_then(|it| v2_folder(it, path)),
            Some(name) => v1_folder(&mounts, name, path),
        };
        let Some(folder) = folder else { continue };
        let join = |folder: &Path| fs::write(folder.join("cgroup.procs"), "0");
        join(&folder).or_else(|error| join(&folder.join(CALLERS)).map_err(|_| error))?;
    }
    Ok(())
}

/// Each line's controllers, which are none for v2, and its cgroup.
fn memberships(table: &[u8]) -> impl Iterator<Item = (&str, &Path)> {
    table.split(|&b| b == b'\n').filter_map(|line| {
        let mut fields = line.splitn(3, |&b| b == b':');
        let names = str::from_utf8(fields.nth(1)?).ok()?;
        Some((names, Path::new(OsStr::from_bytes(fields.next()?))))
    })
}

fn lists(names: &str, name: &str) -> bool {
    names.split(',').any(|it| it == name)
}

fn v2_mount(mounts: &[MountEntry]) -> Option<&MountEntry> {
    let v2 = mounts.iter().filter(|mount| mount.fstype == "cgroup2");
    v2.min_by_key(|mount| (mount.read_only, mount.root.components().count()))
}

/// A process that another run has moved aside still counts as a member of the cgroup that it was in.
fn v2_folder(mount: &MountEntry, cgroup: &Path) -> Option<PathBuf> {
    let mut folder = folder_of(mount, cgroup)?;
    if folder.ends_with(CALLERS) {
        folder.pop();
    }
    Some(folder)
}

fn v1_folder(mounts: &[MountEntry], name: &str, cgroup: &Path) -> Option<PathBuf> {
    let is_it = |mount: &&MountEntry| mount.fstype == "cgroup" && lists(&mount.options, name);
    let mut mounts = mounts.iter().filter(is_it);
    mounts.find_map(|mount| folder_of(mount, cgroup))
}

fn folder_of(mount: &MountEntry, cgroup: &Path) -> Option<PathBuf> {
    let below = |top: &Path, path: &Path| top.components().chain(path.components()).collect();
    if let Ok(path) = cgroup.strip_prefix(&mount.root) {
        return Some(below(&mount.path, path));
    }
    // A mount from outside this cgroup namespace gives its top as `/../..`, without the names on the
    // way down. Of the cgroups at that depth, ours is the one that lists this process.
    let mut tops = vec![mount.path.clone()];
    for _ in (mount.root.components()).filter(|it| *it == Component::ParentDir) {
        let entries = tops.iter().flat_map(fs::read_dir).flatten().flatten();
        tops = entries.map(|entry| entry.path()).collect();
    }
    let (path, pid) = (cgroup.strip_prefix("/").ok()?, std::process::id());
    let mut folders = tops.iter().map(|top| below(top, path));
    folders.find(|folder: &PathBuf| {
        let members = fs::read_to_string(folder.join("cgroup.procs")).unwrap_or_default();
        members.lines().any(|it| it.parse() == Ok(pid))
    })
}
