//! Chooses which of a tree's files to copy when they do not all fit, and names the rest.

use std::cmp::Reverse;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use deed_evidence::Text;

use super::table::rows;
use crate::snapshot::{State, is_generated};

/// How many paths one warning names.
const NAMED: usize = 3;

/// The paths that have no copy, by the reason.
#[derive(Default)]
pub(super) struct LeftOut(Vec<(String, Vec<String>)>);

impl LeftOut {
    pub(super) fn add(&mut self, why: &str, path: &Path, size: Option<u64>) {
        let size = size.map(|it| format!(" ({})", in_units(it)));
        let name = format!("{}{}", Text::from(path), size.unwrap_or_default());
        match self.0.iter_mut().find(|(known, _)| known == why) {
            Some((_, names)) => names.push(name),
            None => self.0.push((why.into(), vec![name])),
        }
    }

    pub(super) fn count(&self) -> usize {
        self.0.iter().map(|(_, names)| names.len()).sum()
    }

    /// `consequence` begins each warning.
    pub(super) fn warn(self, consequence: &str) {
        for (why, names) in self.0 {
            let mut list = names[..names.len().min(NAMED)].join(", ");
            if names.len() > NAMED {
                list += &format!(" and {} more", names.len() - NAMED);
            }
            log::warn!("{consequence} {list}: {why}");
        }
    }
}

pub(super) fn in_units(bytes: u64) -> String {
    match bytes {
        ..0x10_0000 => format!("{} KiB", bytes.div_ceil(1 << 10)),
        0x10_0000..0x4000_0000 => format!("{} MiB", bytes >> 20),
        _ => format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30)),
    }
}

/// What one run may copy.
pub(super) struct Room {
    limit: u64,
    left: u64,
    largest_build_folder: u64,
}

impl Room {
    /// A run gets half of the store, so that it does not push out all earlier runs. Build folders
    /// change with every build, so a large one would slow every start.
    pub(super) fn before_a_run(limit: u64) -> Self {
        Self {
            largest_build_folder: limit / 20,
            ..Self::after_a_run(limit)
        }
    }

    /// For the changes that `--discard` throws away, which exist nowhere else.
    pub(super) fn after_a_run(limit: u64) -> Self {
        Self {
            limit,
            left: limit / 2,
            largest_build_folder: u64::MAX,
        }
    }

    /// For each row of the table of the tree at `top`, whether to copy it. Build folders are the
    /// first to be left out, and then the largest files.
    pub(super) fn choose(&mut self, top: &Path, table: &[u8], left_out: &mut LeftOut) -> Vec<bool> {
        let sizes = Vec::from_iter(rows::<State>(table).map(|(_, state)| state.size));
        let mut total: u128 = sizes.iter().copied().map(u128::from).sum();
        let mut wanted = vec![true; sizes.len()];
        let room = u128::from(self.left);
        if total > room.min(self.largest_build_folder.into()) {
            let limit = in_units(self.limit);
            let full = format!("a run may use half of the store's {limit} (DEED_UNDO_SIZE)");
            let large = format!(
                "a build folder may use a twentieth of the store's {limit} (DEED_UNDO_SIZE)"
            );
            for (path, range, size) in build_folders(top, table) {
                let is_large = size > self.largest_build_folder;
                if is_large || total > room && size > 0 {
                    left_out.add(if is_large { &large } else { &full }, path, Some(size));
                    total -= sizes[range.clone()]
                        .iter()
                        .copied()
                        .map(u128::from)
                        .sum::<u128>();
                    wanted[range].fill(false);
                }
            }
            if total > room {
                let mut files = Vec::from_iter(rows::<State>(table).map(|it| it.0).enumerate());
                files.retain(|(index, _)| wanted[*index]);
                files.sort_by_key(|(index, _)| sizes[*index]);
                while total > room
                    && let Some((index, path)) = files.pop()
                {
                    left_out.add(&full, path, Some(sizes[index]));
                    total -= u128::from(sizes[index]);
                    wanted[index] = false;
                }
            }
        }
        self.left -= total as u64;
        wanted
    }
}

/// The outermost folders that tools fill, with their rows and size, largest first. None is in `.git`.
fn build_folders<'a>(top: &Path, table: &'a [u8]) -> Vec<(&'a Path, Range<usize>, u64)> {
    let mut folders: Vec<(&Path, Range<usize>, u64)> = Vec::new();
    for (index, (path, state)) in rows::<State>(table).enumerate() {
        let is_in = |folder: &Path| {
            let rest = path
                .as_os_str()
                .as_bytes()
                .strip_prefix(folder.as_os_str().as_bytes());
            rest.is_some_and(|rest| rest.starts_with(b"/"))
        };
        match folders.last_mut() {
            Some((folder, range, size)) if is_in(folder) => {
                (range.end, *size) = (index + 1, size.saturating_add(state.size));
            }
            _ if state.is_dir() && path != top && is_build_folder(path) => {
                folders.push((path, index..index + 1, 0));
            }
            _ => {}
        }
    }
    folders.sort_by_key(|(.., size)| Reverse(*size));
    folders
}

fn is_build_folder(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    is_generated(name.as_bytes()) && name != "objects" && !path.iter().any(|it| it == ".git")
}
