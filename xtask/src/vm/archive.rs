//! Debian's packages of any suite and architecture, through an apt configuration of our own.
//! It names the servers that this machine's apt uses, and changes nothing outside the cache.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context as _, Result};

use crate::arch::Arch;
use crate::debs::with_fresh_lists;
use crate::process::{Run as _, cache, command};

/// How long the lists of packages are used before they are fetched again.
const FRESH_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// Unpacks the package `$1` in the current folder, with `/usr` merged and without its manuals.
/// Python's modules are compiled here, as that is slow under emulation.
const UNPACK: &str = r#"
    for it in bin sbin lib lib64; do mkdir -p usr/$it; ln -s usr/$it; done
    dpkg-deb --fsys-tarfile "$1" | tar --extract --keep-directory-symlink --no-same-owner \
        --exclude=./usr/share/{doc,info,locale,man}
    for it in usr/lib/python3.*/; do
        [ ! -d "$it" ] || /usr/bin/python3 -m compileall -qq -s "$PWD" -p / "$PWD/$it" || true
    done"#;

/// One suite of one architecture. Other checkouts wait until it is dropped.
pub(super) struct Archive {
    folder: PathBuf,
    _lock: fs::File,
}

impl Archive {
    pub(super) fn open(suite: &str, arch: Arch) -> Result<Self> {
        let arch = arch.debian_name();
        let folder = cache(&format!("apt/{suite}-{arch}"))?;
        let lock = fs::File::create(folder.join("lock"))?;
        lock.lock()?;
        let archive = Self {
            folder,
            _lock: lock,
        };
        let stamp = archive.folder.join("updated");
        let age = stamp.metadata().and_then(|it| it.modified());
        if !age.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < FRESH_FOR)) {
            eprintln!("xtask: fetching the list of Debian's {suite} packages for {arch}");
            archive.configure(suite, arch)?;
            archive
                .apt("apt-get")
                .args(["update", "--error-on=any"])
                .run()?;
            fs::write(stamp, suite)?;
        }
        Ok(archive)
    }

    fn configure(&self, suite: &str, arch: &str) -> Result<()> {
        let mut sources = source("Debian", suite)?;
        if !suite.ends_with("-backports") {
            sources += &source("Debian-Security", &format!("{suite}-security"))?;
        }
        fs::write(self.folder.join("sources.list"), sources)?;
        fs::write(self.folder.join("status"), "")?;
        for name in ["lists/partial", "archives/partial", "none", "unpacked"] {
            fs::create_dir_all(self.folder.join(name))?;
        }
        let top = self.folder.display();
        let settings = format!(
            r#"Dir::Etc {{ SourceList "{top}/sources.list"; SourceParts "{top}/none"; PreferencesParts "{top}/none"; }};
            Dir::State {{ Lists "{top}/lists"; Status "{top}/status"; extended_states "{top}/states"; }};
            Dir::Cache "{top}" {{ pkgcache "pkgcache.bin"; srcpkgcache ""; }};
            #clear APT::Architectures;
            APT {{ Architecture "{arch}"; Architectures {{ "{arch}"; }}; Install-Recommends "false"; }};
            APT::Sandbox::User "root"; Acquire::GzipIndexes "false"; quiet "2";
            #clear APT::Update;
            "#
        );
        Ok(fs::write(self.folder.join("apt.conf"), settings)?)
    }

    fn apt(&self, program: &str) -> Command {
        let mut apt = command(program);
        apt.arg("--config-file").arg(self.folder.join("apt.conf"));
        apt
    }

    /// The names of the packages that begin with `start`.
    pub(super) fn names(&self, start: &str) -> Result<Vec<String>> {
        let names = self.apt("apt-cache").args(["pkgnames", start]).read(0)?;
        Ok(names.lines().map(String::from).collect())
    }

    /// `packages`, and all that they depend on.
    pub(super) fn with_dependencies(&self, packages: &[&str]) -> Result<Vec<String>> {
        let plan = self
            .apt("apt-get")
            .args(["install", "--simulate"])
            .args(packages)
            .read(0)?;
        let names = plan
            .lines()
            .filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
        Ok(names.map(String::from).collect())
    }

    /// A folder of files for each package. No maintainer script runs, so no emulator is needed.
    pub(super) fn unpack(&self, packages: &[String]) -> Result<Vec<PathBuf>> {
        // With nothing downloaded in the current folder, apt lists every file.
        let listing = (self
            .apt("apt-get")
            .args(["download", "--print-uris"])
            .args(packages))
        .current_dir(self.folder.join("none"))
        .read(0)?;
        let files = Vec::from_iter(listing.lines().filter_map(|line| line.split(' ').nth(1)));
        let top = |file: &&str| self.folder.join("unpacked").join(file);
        let missing = Vec::from_iter(files.iter().filter(|file| !top(file).exists()));
        if !missing.is_empty() {
            eprintln!("xtask: fetching {} of Debian's packages", missing.len());
            let scratch = tempfile::tempdir_in(&self.folder)?;
            let names = missing.iter().filter_map(|file| file.split('_').next());
            (self.apt("apt-get").arg("download").args(names))
                .current_dir(&scratch)
                .run()?;
            for file in missing {
                unpack_one(&scratch.path().join(file), &top(file))?;
            }
        }
        Ok(files.iter().map(top).collect())
    }
}

fn unpack_one(package: &Path, top: &Path) -> Result<()> {
    let files = package.with_extension("files");
    fs::create_dir(&files)?;
    command("bash")
        .args(["-o", "pipefail", "-ec", UNPACK, "unpack"])
        .arg(package)
        .current_dir(&files)
        .run()?;
    Ok(fs::rename(files, top)?)
}

/// A line of sources.list for `suite`, on the server that this machine takes `label` from.
fn source(label: &str, suite: &str) -> Result<String> {
    with_fresh_lists(|| {
        let servers = command("apt-get")
            .args(["indextargets", "--format", "$(REPO_URI)"])
            .arg(format!("Label: {label}"))
            .read(0)?;
        let server = servers.lines().next().with_context(|| {
            format!("apt has no source labelled {label}; the guests are built on Debian 12")
        })?;
        Ok(format!("deb [target=Packages] {server} {suite} main\n"))
    })
}
