//! All that the recorder needs of the kernel's type information. Looking it up takes much of a run's
//! start, so it is kept in a file until the next boot.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt as _;
use std::path::Path;

use deed_abi::KernelOffset;
use serde::{Deserialize, Serialize};

use super::btf::{self, Btf};
use super::{CaptureError, hooks};
use crate::sandbox::{RUN_FOLDER, make_run_folder};

const FILE: &str = "kernel.json";

#[derive(Serialize, Deserialize)]
pub(super) struct Layout {
    /// Names the boot and the questions. A file with another is not used.
    key: String,
    /// The table that the probes take.
    pub(super) offsets: Vec<u32>,
    /// The ids of `bpf_rdonly_cast`, and of the type that the probes cast every address to.
    pub(super) cast: Option<(u32, u32)>,
    /// Those of [`hooks::optional_tracepoints`] that the kernel has.
    pub(super) tracepoints: BTreeSet<String>,
    /// The names of the parameters of those of [`hooks::security_functions`] that the kernel has.
    pub(super) parameters: BTreeMap<String, Vec<String>>,
}

impl Layout {
    pub(super) fn find() -> Result<Self, CaptureError> {
        let (tracepoints, functions) = (hooks::optional_tracepoints(), hooks::security_functions());
        let size = fs::metadata(btf::PATH).map_err(CaptureError::NoBtf)?.len();
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id");
        let asked = (KernelOffset::LOOKUPS, &tracepoints, &functions);
        let key = format!("{boot:?} {size} {} {asked:?}", env!("CARGO_PKG_VERSION"));
        let key = blake3::hash(key.as_bytes()).to_string();
        if let Some(kept) = Self::kept().filter(|it| boot.is_ok() && it.key == key) {
            return Ok(kept);
        }
        let btf = Btf::read()?;
        let layout = Self {
            key,
            offsets: btf.offsets()?,
            cast: btf.cast(),
            tracepoints: btf.tracepoints(&tracepoints),
            parameters: btf.parameters(&functions),
        };
        if let Err(error) = layout.keep() {
            log::debug!("cannot keep {FILE}: {error}");
        }
        Ok(layout)
    }

    /// Wrong offsets would give wrong events, so only a file that root alone can write is believed.
    fn kept() -> Option<Self> {
        let file = fs::File::open(Path::new(RUN_FOLDER).join(FILE)).ok()?;
        let about = file.metadata().ok()?;
        let is_roots = about.uid() == 0 && about.mode() == libc::S_IFREG | 0o600;
        serde_json::from_reader(io::BufReader::new(is_roots.then_some(file)?)).ok()
    }

    fn keep(&self) -> io::Result<()> {
        make_run_folder()?;
        let file = tempfile::NamedTempFile::new_in(RUN_FOLDER)?;
        fs::write(file.path(), serde_json::to_vec(self)?)?;
        file.persist(Path::new(RUN_FOLDER).join(FILE))?;
        Ok(())
    }
}
