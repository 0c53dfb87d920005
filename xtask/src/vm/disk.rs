//! Builds a guest's root: Debian's packages, unpacked, and the tests, each at the path that it has here.

use std::fs;
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::archive::Archive;
use crate::arch::Arch;
use crate::process::{Run as _, cache, checkout, command};

/// The release of Debian that the guests run.
pub(super) const DEBIAN: &str = "bookworm";

/// The packages whose programs the tests call.
const PACKAGES: &str = "base-files bash btrfs-progs bubblewrap coreutils curl dash diffutils dosfstools dpkg \
    e2fsprogs findutils git grep gzip iproute2 kmod libc-bin mawk mount nodejs procps python3 sed tar \
    util-linux xfsprogs";
const SYSTEMD_PACKAGES: &str =
    "dbus-user-session docker.io apparmor libnss-myhostname libnss-systemd sudo systemd";

/// Enough to record on, and for the filesystems that tests make in files.
const SIZE: u64 = 8 << 30;

/// A folder that will be the guest's `/`. Its files are hard links where they can be, so none may be changed.
pub(super) struct Disk(tempfile::TempDir);

impl Disk {
    pub(super) fn new(arch: Arch, systemd: bool) -> Result<Self> {
        let disk = Self(tempfile::tempdir_in(cache("roots")?)?);
        let mut wanted = Vec::from_iter(PACKAGES.split_whitespace());
        if systemd {
            wanted.extend(SYSTEMD_PACKAGES.split(' '));
        }
        let archive = Archive::open(DEBIAN, arch)?;
        disk.add_trees(&archive.unpack(&archive.with_dependencies(&wanted)?)?)?;
        disk.copy(&checkout().join("xtask/guest"), "/guest".as_ref())?;
        fs::set_permissions(&disk.0, fs::Permissions::from_mode(0o755))?;
        Ok(disk)
    }

    pub(super) fn add_trees(&self, trees: &[PathBuf]) -> Result<()> {
        link_trees(trees, self.0.path())
    }

    /// Where the guest's `path` is now. The folders above it are made.
    pub(super) fn place(&self, path: &Path) -> Result<PathBuf> {
        let place = self.0.path().join(path.strip_prefix("/")?);
        place.parent().map_or(Ok(()), fs::create_dir_all)?;
        Ok(place)
    }

    /// Copies a file or a folder of this machine's.
    pub(super) fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        let (from, to) = (from.canonicalize()?, self.place(to)?);
        let copy = |how: &str| {
            let mut copy = command("cp");
            copy.args([how, "--no-target-directory"]).args([&from, &to]);
            copy
        };
        // The cache may be on another filesystem.
        if !copy("-alf").works() {
            copy("-af").run()?;
        }
        Ok(())
    }

    pub(super) fn write_ext4(&self, image: &Path) -> Result<()> {
        fs::File::create(image)?.set_len(SIZE)?;
        command("/sbin/mkfs.ext4")
            .args("-q -O ^has_journal,^metadata_csum -E lazy_itable_init=0 -d".split(' '))
            .args([self.0.path(), image])
            .run()
    }

    pub(super) fn write_btrfs(&self, image: &Path) -> Result<()> {
        fs::File::create(image)?.set_len(SIZE)?;
        command("/sbin/mkfs.btrfs")
            .args("--quiet --metadata single --rootdir".split(' '))
            .args([self.0.path(), image])
            .read(0)
            .map(drop)
    }
}

/// Merges `trees`, which are in the cache, into the folder `top`.
pub(super) fn link_trees(trees: &[PathBuf], top: &Path) -> Result<()> {
    // cp refuses to overwrite what the same call has made, so each tree has a call of its own.
    let link = |tree: &PathBuf| command("cp").arg("-alfT").args([tree, top]).run();
    trees.iter().try_for_each(link)
}
