//! Fetches the newest of Debian's kernels in a series. Nothing is installed.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context as _, Result};

use super::archive::Archive;
use super::disk::{DEBIAN, link_trees};
use crate::arch::Arch;
use crate::process::{Run as _, cache, command};

/// The suite that has Linux 7.
const BACKPORTS: &str = "trixie-backports";

pub(super) struct Kernel {
    /// As `uname -r` gives it.
    pub(super) release: String,
    /// Its files, as they lie in a root.
    pub(super) top: PathBuf,
}

impl Kernel {
    /// The cloud flavour has NVMe and ext4 built in, so it needs no initramfs.
    pub(super) fn fetch(series: &str, arch: Arch) -> Result<Self> {
        // From Linux 7 on, a kernel comes in three packages.
        let (suite, parts): (_, &[_]) = match series {
            "7" => (BACKPORTS, &["binary", "base", "modules"]),
            _ => (DEBIAN, &["image"]),
        };
        let archive = Archive::open(suite, arch)?;
        let (start, end) = (
            format!("linux-{}-", parts[0]),
            format!("-cloud-{}", arch.debian_name()),
        );
        let names = archive.names(&format!("{start}{series}."))?;
        let releases = names.iter().filter_map(|name| name.strip_prefix(&start));
        let release = releases
            .filter(|release| release.ends_with(&end))
            .max_by_key(|release| numbers(release))
            .with_context(|| format!("Debian's {suite} has no Linux {series}"))?;

        let kernels = cache("kernels")?;
        let top = kernels.join(release);
        if !top.exists() {
            let packages =
                Vec::from_iter(parts.iter().map(|part| format!("linux-{part}-{release}")));
            let scratch = tempfile::tempdir_in(&kernels)?;
            link_trees(&archive.unpack(&packages)?, scratch.path())?;
            command("/sbin/depmod")
                .arg("-b")
                .arg(scratch.path())
                .arg(release)
                .run()?;
            fs::rename(scratch, &top)?;
        }
        Ok(Self {
            release: release.into(),
            top,
        })
    }

    pub(super) fn image(&self) -> PathBuf {
        let with_modules = self
            .top
            .join(format!("usr/lib/modules/{}/vmlinuz", self.release));
        if with_modules.exists() {
            return with_modules;
        }
        self.top.join(format!("boot/vmlinuz-{}", self.release))
    }
}

/// The numbers in a name, by which versions sort.
fn numbers(name: &str) -> Vec<u32> {
    let words = name.split(|it: char| !it.is_ascii_digit());
    words.filter_map(|word| word.parse().ok()).collect()
}
