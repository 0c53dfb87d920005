//! Lists the links that the first snapshots of the live trees came across.

use std::path::PathBuf;

use deed_evidence::FileType;

use super::Snapshots;
use super::walk::{Identity, Trail};

#[derive(Default)]
pub(crate) struct Links {
    pub(crate) symbolic: Vec<PathBuf>,
    pub(crate) hard: Vec<HardLink>,
}

/// One name of a regular file that has several.
pub(crate) struct HardLink {
    pub(crate) path: PathBuf,
    pub(crate) identity: Identity,
    /// How many names the file has, here or elsewhere.
    pub(crate) count: u64,
    /// Its permission bits.
    pub(crate) mode: u32,
}

impl Snapshots {
    pub(crate) fn links(&self) -> Links {
        let mut links = Links::default();
        for tree in &self.live {
            let mut trail = Trail::new(&tree.path);
            let mut linked = tree.before.linked.iter().peekable();
            for (index, (position, entry)) in tree.before.iter().enumerate() {
                trail.step(position.depth, position.name);
                if let Some(&(_, identity, count)) = linked.next_if(|it| it.0 == index) {
                    links.hard.push(HardLink {
                        path: trail.path().into(),
                        identity,
                        count,
                        mode: entry.mode & 0o7777,
                    });
                } else if entry.file_type() == FileType::Symlink {
                    links.symbolic.push(trail.path().into());
                }
            }
        }
        links
    }
}
