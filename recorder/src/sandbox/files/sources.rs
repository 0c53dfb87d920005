//! Takes hold of the host's pieces, and finds out whether their owners can be shifted.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::image::Stack;
use super::mountinfo::visible_mounts;
use super::view::{self, Piece};
use super::{attach, clean};
use crate::sandbox::channel::raw_path;
use crate::sandbox::error::{Context, Result};
use crate::sandbox::spec::{Root, SandboxSpec};
use crate::sandbox::{ids, sys};

/// How long filesystems that are not local get to show that they are not hung.
const PATIENCE: Duration = Duration::from_secs(1);

/// A mount of the host that the sandbox does not show.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LeftOut {
    #[serde(with = "raw_path")]
    pub(crate) path: PathBuf,
    pub(crate) why: String,
}

/// A piece, and a bind mount of it.
pub(super) struct Source {
    pub(super) piece: Piece,
    pub(super) mount: OwnedFd,
    pub(super) idmapped: bool,
}

/// What the sandbox's files are made from.
pub(in crate::sandbox) struct Sources {
    /// Parents first.
    pub(super) all: Vec<Source>,
    pub(super) image: Option<Stack>,
    pub(super) left_out: Vec<LeftOut>,
    pub(super) id_shift: u32,
}

impl Sources {
    pub(in crate::sandbox) fn open(
        spec: &SandboxSpec,
        shifted: BorrowedFd,
        image: Option<Stack>,
    ) -> Result<Self> {
        let system = match spec.root {
            Root::Host => vec!["/".into()],
            Root::Clean => clean::system_folders(),
            Root::Image => Vec::new(),
        };
        let mut left_out = Vec::new();
        let pieces = view::pieces(spec, &system, &visible_mounts()?)?;
        let mut all = Vec::new();
        for piece in responsive(pieces, &mut left_out) {
            let mount = attach::bind(&piece.path).to_path("bind", &piece.path);
            if let Some(mount) = keep(&piece, mount, &mut left_out)? {
                let idmapped =
                    ids::can_shift(spec) && sys::set_mount(&mount, 0, Some(shifted)).is_ok();
                all.push(Source {
                    piece,
                    mount,
                    idmapped,
                });
            }
        }
        let can_shift = ids::can_shift(spec)
            && all.iter().all(|it| it.idmapped || !it.piece.owned)
            && image.as_ref().is_none_or(|it| it.shift(shifted));
        for source in all.iter_mut().filter(|it| it.idmapped && !can_shift) {
            // An idmapping cannot be taken off a mount.
            let path = &source.piece.path;
            source.mount = attach::bind(path).to_path("bind", path)?;
            source.idmapped = false;
        }
        let id_shift = if can_shift { ids::SHIFT } else { 0 };
        Ok(Self {
            all,
            image,
            left_out,
            id_shift,
        })
    }

    pub(in crate::sandbox) fn id_shift(&self) -> u32 {
        self.id_shift
    }
}

/// Turns a failure with a piece that the run can do without into a note.
pub(super) fn keep<T>(
    piece: &Piece,
    made: Result<T>,
    left_out: &mut Vec<LeftOut>,
) -> Result<Option<T>> {
    match made {
        Err(error) if !piece.needed => {
            let (path, why) = (piece.path.clone(), error.to_string());
            left_out.push(LeftOut { path, why });
            Ok(None)
        }
        made => made.map(Some),
    }
}

/// Leaves out the pieces whose server does not answer. Each is asked from a thread that may never return.
fn responsive(pieces: Vec<Piece>, left_out: &mut Vec<LeftOut>) -> Vec<Piece> {
    let is_remote = |piece: &Piece| !piece.needed && !piece.mount.is_local();
    let ask = |piece: &Piece| {
        let (answer, answered) = mpsc::channel();
        let path = piece.path.clone();
        std::thread::spawn(move || {
            let _ = answer.send(rustix::fs::statfs(&path).map(drop));
        });
        answered
    };
    let answers: Vec<_> = pieces
        .iter()
        .map(|it| is_remote(it).then(|| ask(it)))
        .collect();
    let deadline = Instant::now() + PATIENCE;
    let mut kept = Vec::new();
    for (piece, answer) in pieces.into_iter().zip(answers) {
        let left = deadline.saturating_duration_since(Instant::now());
        // The way to a mount leads through those above it.
        let why = if left_out.iter().any(|it| piece.path.starts_with(&it.path)) && !piece.needed {
            "it is below a mount that does not answer".to_owned()
        } else {
            match answer.map(|answer| answer.recv_timeout(left)) {
                Some(Err(_)) => "it does not answer".to_owned(),
                Some(Ok(Err(error))) => error.to_string(),
                _ => {
                    kept.push(piece);
                    continue;
                }
            }
        };
        left_out.push(LeftOut {
            path: piece.path,
            why,
        });
    }
    kept
}
