//! A locked file that lists a run's cgroups, so that a later run can clear away those of a dead one.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::channel::{raw_path, raw_paths};
use super::controllers;
use super::error::{Context, Result};

/// Only root can enter it, and no sandbox shows it.
pub(crate) const FOLDER: &str = "/run/deed";

pub(crate) fn make_folder() -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(FOLDER)
}

/// How long killed processes get to leave before their cgroup is left for the next run.
const PATIENCE: Duration = Duration::from_secs(5);

/// The folders of one run's cgroups.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Cgroups {
    #[serde(with = "raw_path")]
    pub(super) v2: PathBuf,
    #[serde(with = "raw_paths")]
    pub(super) v1: Vec<PathBuf>,
}

impl Cgroups {
    pub(super) fn all(&self) -> impl Iterator<Item = &PathBuf> {
        std::iter::once(&self.v2).chain(&self.v1)
    }

    fn lease_path(&self) -> PathBuf {
        Path::new(FOLDER).join(self.v2.file_name().unwrap_or_default())
    }

    /// Kills what is left, removes the cgroups, puts those above them back as they were, and then
    /// removes the lease. The caller holds the lease.
    pub(super) fn remove(&self, patience: Option<Duration>) {
        let _ = fs::write(self.v2.join("cgroup.kill"), "1");
        let deadline = Instant::now() + patience.unwrap_or(PATIENCE);
        for folder in self.all() {
            while let Err(error) = fs::remove_dir(folder) {
                match error.kind() {
                    ErrorKind::NotFound => break,
                    ErrorKind::ResourceBusy if Instant::now() < deadline => {
                        std::thread::sleep(Duration::from_millis(2));
                    }
                    _ => return log::warn!("cannot remove {folder:?}: {error}"),
                }
            }
        }
        controllers::restore(&self.v2);
        let _ = fs::remove_file(self.lease_path());
    }
}

/// The right to a run's cgroups. The lock lasts while any process has the file open.
#[derive(Debug)]
pub(super) struct Lease {
    file: File,
    pub(super) cgroups: Cgroups,
}

impl Lease {
    /// Writes down `cgroups`, which do not exist yet.
    pub(super) fn take(cgroups: Cgroups) -> Result<Self> {
        make_folder().to_path("create", FOLDER)?;
        let path = cgroups.lease_path();
        let mut file = loop {
            let file = File::create_new(&path).to_path("create", &path)?;
            file.lock().to_path("lock", &path)?;
            // Until it was locked, a sweep could take it for a dead run's.
            if is_linked(&file) {
                break file;
            }
        };
        let list = serde_json::to_vec(&cgroups).to_path("write", &path)?;
        file.write_all(&list).to_path("write", &path)?;
        Ok(Self { file, cgroups })
    }
}

impl AsFd for Lease {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.cgroups.remove(None);
    }
}

/// Clears away what dead runs left behind.
pub(super) fn sweep() {
    for entry in fs::read_dir(FOLDER).into_iter().flatten().flatten() {
        if !entry.file_name().as_encoded_bytes().starts_with(b"deed-") {
            continue;
        }
        let Ok(file) = File::open(entry.path()) else {
            continue;
        };
        if file.try_lock().is_err() || !is_linked(&file) {
            continue;
        }
        match serde_json::from_reader::<_, Cgroups>(std::io::BufReader::new(&file)) {
            Ok(cgroups) => cgroups.remove(Some(Duration::from_millis(200))),
            // Its run had made no cgroup yet.
            Err(_) => drop(fs::remove_file(entry.path())),
        }
    }
}

fn is_linked(file: &File) -> bool {
    file.metadata().is_ok_and(|it| it.nlink() > 0)
}
