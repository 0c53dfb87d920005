//! Finds the paths that the host's mount table makes one file or folder.

use std::path::{Path, PathBuf};

use deed_evidence::Text;

use super::is_kernel_path;
use crate::sandbox::MountEntry;

/// Each mount point, with every other path at which the top of that mount can be reached. `mounts` come
/// parents first. A pair counts if the sandbox has any of it, that is, if it meets one of the trees `shown`.
pub(super) fn pairs(mounts: &[MountEntry], shown: &[PathBuf]) -> Vec<(Text, Text)> {
    let is_shown = |path: &Path| {
        let meets = |top: &PathBuf| path.starts_with(top) || top.starts_with(path);
        shown.iter().any(meets)
    };
    let stored = || mounts.iter().filter(|it| !is_kernel_path(&it.path));
    let mut pairs = Vec::new();
    for inner in stored() {
        for outer in stored().filter(|outer| outer.device == inner.device) {
            // Two mounts of one folder would give the same pair twice.
            let is_new = outer.root != inner.root || outer.path < inner.path;
            let (true, Ok(rest)) = (is_new, inner.root.strip_prefix(&outer.root)) else {
                continue;
            };
            let other: PathBuf = outer.path.iter().chain(rest).collect();
            let holder = mounts.iter().rfind(|it| other.starts_with(&it.path));
            let is_uncovered = holder.is_some_and(|it| it.path == outer.path);
            if is_uncovered && (is_shown(&other) || is_shown(&inner.path)) {
                pairs.push((inner.path.as_path().into(), other.as_path().into()));
            }
        }
    }
    pairs
}
