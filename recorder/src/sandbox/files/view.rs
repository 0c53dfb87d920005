//! Decides, from the spec and the host's mount table alone, which pieces of the host the sandbox shows.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::mountinfo::{MountEntry, holder, visible_mounts};
use crate::sandbox::error::{Result, SandboxError};
use crate::sandbox::spec::{SandboxSpec, is_kernel_path};

/// Views of the kernel rather than stores of files: a copy of one would pass reads on to the host's.
const KERNEL_FILESYSTEMS: &[&str] = &[
    "autofs",
    "binder",
    "binfmt_misc",
    "bpf",
    "cgroup",
    "cgroup2",
    "configfs",
    "debugfs",
    "devpts",
    "devtmpfs",
    "efivarfs",
    "fusectl",
    "hugetlbfs",
    "mqueue",
    "nfsd",
    "nsfs",
    "proc",
    "pstore",
    "resctrl",
    "rpc_pipefs",
    "securityfs",
    "selinuxfs",
    "sysfs",
    "tracefs",
];

/// A folder or file of the host with all that is below it on the same mount.
#[derive(Debug)]
pub(super) struct Piece {
    /// The same on the host and in the sandbox.
    pub(super) path: PathBuf,
    pub(super) live: bool,
    /// Whether the run is pointless without it.
    pub(super) needed: bool,
    /// Whether the caller's own files are on it, and so must keep their owner.
    pub(super) owned: bool,
    pub(super) mount: MountEntry,
    /// What must be out of reach, relative to `path`.
    pub(super) hidden: Vec<PathBuf>,
}

/// The pieces, parents first. `system` is what is shown copy-on-write besides the spec's folders.
pub(super) fn pieces(
    spec: &SandboxSpec,
    system: &[PathBuf],
    mounts: &[MountEntry],
) -> Result<Vec<Piece>> {
    // Later entries win, and a path sorts after its parents.
    let copied = system
        .iter()
        .chain(&spec.copied)
        .map(|path| (path.as_path(), false));
    let live = spec.live.iter().map(|path| (path.as_path(), true));
    let trees: BTreeMap<_, _> = copied.chain(live).collect();
    let live_at = |path: &Path| {
        let (top, live) = trees.iter().rfind(|(top, _)| path.starts_with(top))?;
        (is_kernel_path(top) == is_kernel_path(path)).then_some(*live)
    };

    let mut tops: BTreeMap<&Path, bool> = trees.clone();
    tops.retain(|path, live| path.parent().and_then(live_at) != Some(*live));
    tops.extend(
        mounts
            .iter()
            .filter_map(|it| Some((it.path.as_path(), live_at(&it.path)?))),
    );
    let holds =
        |top: &Path, path: &Path| tops.keys().rfind(|it| path.starts_with(it)) == Some(&top);

    let secrets = identities(&spec.hidden, mounts);
    let mut pieces = Vec::new();
    for (&path, &live) in &tops {
        let Some(mount) = holder(mounts, path) else {
            continue;
        };
        let mut asked = spec.live.iter().chain(&spec.copied).chain([&spec.cwd]);
        let needed = asked.any(|it| holds(path, it)) || path == "/" || path == "/usr";
        if !live && !needed && is_boot_partition(mount) {
            continue;
        }
        let inner = mount.inner_path(path);
        let aliases = secrets.iter().filter(|(device, _)| *device == mount.device);
        let aliases = aliases.map(|(_, secret)| (inner.as_path(), secret));
        let secrets: Vec<_> = aliases
            .chain(spec.hidden.iter().map(|it| (path, it)))
            .collect();

        let unfit = if secrets.iter().any(|(top, secret)| top.starts_with(secret)) {
            Some("it is deed's own, and is kept out of the sandbox".to_owned())
        } else {
            let is_kernel = KERNEL_FILESYSTEMS.contains(&mount.fstype.as_str());
            is_kernel.then(|| format!("it is on a {} filesystem", mount.fstype))
        };
        match unfit {
            Some(why) if needed => {
                let path = path.to_owned();
                return Err(SandboxError::Refused { path, why });
            }
            Some(_) => continue,
            None => {}
        }
        let hidden = secrets
            .iter()
            .filter_map(|(top, secret)| secret.strip_prefix(top).ok());
        let mut hidden: Vec<_> = hidden.map(Path::to_owned).collect();
        hidden.sort();
        hidden.dedup_by(|later, earlier| later.starts_with(earlier));
        pieces.push(Piece {
            path: path.to_owned(),
            live,
            needed,
            owned: needed || live || holds(path, &spec.home),
            mount: mount.clone(),
            hidden,
        });
    }
    Ok(pieces)
}

/// The firmware's partition. It cannot be overlaid, and nobody should be advised to make it live.
fn is_boot_partition(mount: &MountEntry) -> bool {
    mount.fstype == "vfat" && (mount.path.starts_with("/boot") || mount.path == Path::new("/efi"))
}

/// Whether `path` can be reached through one of the folders `tops`, by that name or through a bind mount.
pub(crate) fn is_shown_by(path: &Path, tops: &[PathBuf]) -> bool {
    let mounts = visible_mounts().unwrap_or_default();
    let is_alias = |mount: &MountEntry| {
        let inner = mount.inner_path(path);
        let mut shown = identities(tops, &mounts).into_iter();
        shown.any(|(device, top)| device == mount.device && inner.starts_with(top))
    };
    tops.iter().any(|top| path.starts_with(top)) || holder(&mounts, path).is_some_and(is_alias)
}

/// `paths` and the mounts below them, each as a filesystem and a path within it. Those are the same
/// through every bind mount.
fn identities(paths: &[PathBuf], mounts: &[MountEntry]) -> Vec<((u32, u32), PathBuf)> {
    let mut found = Vec::new();
    for path in paths {
        found.extend(holder(mounts, path).map(|it| (it.device, it.inner_path(path))));
        let below = mounts.iter().filter(|it| it.path.starts_with(path));
        found.extend(below.map(|it| (it.device, it.root.clone())));
    }
    found
}
