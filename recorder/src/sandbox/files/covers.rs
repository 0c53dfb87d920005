//! Decides which paths of the finished tree get a mount over them, and puts those mounts there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::mask::Masks;
use super::mountinfo::MountEntry;
use super::view::Piece;
use crate::sandbox::error::{Context, Result};
use crate::sandbox::guarded::{Cover, Guarded};
use crate::sandbox::spec::{SandboxSpec, resolve};

/// The covers of one sandbox.
pub(in crate::sandbox) struct Covers {
    pub(in crate::sandbox) masks: Masks,
    /// The spec's, by every name that the sandbox has for them.
    pub(in crate::sandbox) guarded: Vec<Guarded>,
    /// The path of the spec's stand-in. Its name is not guarded, but it is covered again as those are.
    pub(in crate::sandbox) stand_in: Option<Guarded>,
    /// Where a mask stands in for the host's files.
    pub(super) masked: BTreeSet<PathBuf>,
}

impl Covers {
    /// Init is in the sandbox's root, and /sys is not mounted yet.
    pub(super) fn put(spec: &SandboxSpec, pieces: &[&Piece], id_shift: u32) -> Result<Self> {
        let guarded = all_names(&spec.guarded, pieces);
        let mut wanted = BTreeSet::from_iter(guarded.iter().map(|it| (it.path.clone(), &it.cover)));
        for path in &spec.read_only {
            let is_live = piece_of(pieces, path).is_some_and(|it| it.live);
            wanted.extend(is_live.then(|| (path.clone(), &Cover::ReadOnly)));
        }
        let stand_in = spec.stand_in.as_ref().map(|(path, _)| Path::new(path));
        // In the other pieces, a whiteout hides the path.
        for piece in pieces.iter().filter(|piece| piece.live) {
            let hidden = piece.hidden.iter().map(|it| piece.path.join(it));
            let own = hidden
                .filter(|path| piece_of(pieces, path).is_some_and(|it| it.path == piece.path));
            wanted.extend(own.map(|path| match Some(&*path) == stand_in {
                true => (path, &Cover::StandIn),
                false => (path, &Cover::Hidden),
            }));
        }

        let (mut masks, mut masked) = (Masks::default(), BTreeSet::new());
        if !wanted.is_empty() {
            masks.open().to("mount the masks")?;
        }
        let stand_in = wanted.iter().find(|it| *it.1 == Cover::StandIn);
        let stand_in = stand_in.map(|it| Guarded::new(it.0.clone(), Cover::StandIn));
        if let Some((_, content)) = spec.stand_in.as_ref().filter(|_| stand_in.is_some()) {
            let owner = (spec.uid + id_shift, spec.gid + id_shift);
            masks
                .make_stand_in(content, owner)
                .to("cover the agent's login")?;
        }
        for (path, cover) in wanted {
            if masks.cover(&path, cover).to_path("guard", &path)? {
                masks.pin_above(&path).to_path("guard", &path)?;
                let is_masked = matches!(cover, Cover::Hidden | Cover::StandIn);
                masked.extend(is_masked.then_some(path));
            }
        }
        Ok(Self {
            masks,
            guarded,
            stand_in,
            masked,
        })
    }
}

fn piece_of<'a>(pieces: &[&'a Piece], path: &Path) -> Option<&'a Piece> {
    let mut all = pieces.iter().copied();
    all.rfind(|it| path.starts_with(&it.path))
}

/// Follows the sandbox's own symbolic links, which an image may have where the host has none, and adds
/// the names that the host's bind mounts give a path in a live folder.
fn all_names(given: &[Guarded], pieces: &[&Piece]) -> Vec<Guarded> {
    let mut all = BTreeSet::new();
    for guarded in given {
        let (Some(folder), Some(name)) = (guarded.path.parent(), guarded.path.file_name()) else {
            continue;
        };
        let mut path = resolve(folder).join(name);
        if path.is_symlink() && guarded.cover != Cover::None {
            all.insert(Guarded::new(path.clone(), Cover::None));
            let Ok(real) = path.canonicalize() else {
                continue;
            };
            path = real;
        }
        let mount = piece_of(pieces, &path).map(|it| &it.mount);
        let live = pieces.iter().filter(|it| it.live);
        let aliases = Vec::from_iter(live.filter_map(|it| alias(&path, mount?, it)));
        all.extend(aliases.into_iter().chain([path]).map(|path| Guarded {
            path,
            ..guarded.clone()
        }));
    }
    all.into_iter().collect()
}

/// The name in `piece` of `path`, which lies on `mount`, or of the part of it that `piece` shows.
fn alias(path: &Path, mount: &MountEntry, piece: &Piece) -> Option<PathBuf> {
    let is_below = piece.path.starts_with(path);
    if is_below || mount.device != piece.mount.device {
        return None;
    }
    let (inner, top) = (mount.inner_path(path), piece.mount.inner_path(&piece.path));
    match inner.strip_prefix(&top) {
        Ok(rest) => Some(piece.path.components().chain(rest.components()).collect()),
        Err(_) => top.starts_with(&inner).then(|| piece.path.clone()),
    }
}
