//! The made-up files of a clean root.

use std::fs;
use std::io;
use std::os::unix::fs::{lchown, symlink};
use std::path::{Path, PathBuf};

use super::attach::under;
use super::patch::own;
use crate::name_service;
use crate::sandbox::spec::{Net, SandboxSpec, is_kernel_path};

/// The host's programs and what they cannot work without. Each may be a folder, a link or a file.
const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/nix/store",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/os-release",
    "/etc/protocols",
    "/etc/services",
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/openssl.cnf",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/ca-trust/extracted",
    "/etc/ca-certificates/extracted",
    // Java and Maven reach these through links below /usr.
    "/etc/crypto-policies",
    "/etc/java",
    "/etc/java-11-openjdk",
    "/etc/java-17-openjdk",
    "/etc/java-21-openjdk",
    "/etc/java-25-openjdk",
    "/etc/maven/logging",
    "/etc/maven/m2.conf",
];

const FOLDERS: &[(&str, u32)] = &[
    ("/etc", 0o755),
    ("/home", 0o755),
    ("/mnt", 0o755),
    ("/opt", 0o755),
    ("/root", 0o700),
    ("/run", 0o755),
    ("/srv", 0o755),
    ("/tmp", 0o1777),
    ("/var/cache", 0o755),
    ("/var/lib", 0o755),
    ("/var/log", 0o755),
    ("/var/tmp", 0o1777),
];

const NOBODY: u32 = 65534;

/// The host's folders that a clean root shows, copy-on-write.
pub(super) fn system_folders() -> Vec<PathBuf> {
    let paths = SYSTEM.iter().map(PathBuf::from);
    paths.filter(|path| is_real_folder(path)).collect()
}

fn is_real_folder(path: &Path) -> bool {
    path.is_dir() && path.canonicalize().is_ok_and(|real| real == path)
}

/// Writes the root into the new folder `top`.
pub(super) fn make_up(top: &Path, spec: &SandboxSpec, id_shift: u32) -> io::Result<()> {
    let root = Skeleton {
        top,
        owner: (id_shift, id_shift),
    };
    for &(path, mode) in FOLDERS {
        own(&root.folder(Path::new(path))?, root.owner, mode)?;
    }
    root.link(Path::new("/var/run"), Path::new("../run"))?;
    root.link(Path::new("/etc/mtab"), Path::new("../proc/self/mounts"))?;
    // What lies behind a linked folder is shown, or not, where the link leads.
    let is_direct = |path: &&Path| path.parent().is_some_and(is_real_folder);
    for path in SYSTEM.iter().map(Path::new).filter(is_direct) {
        match fs::read_link(path) {
            Ok(target) if !path.is_file() => root.link(path, &target)?,
            _ if path.is_file() => root.file(path, fs::read(path)?)?,
            _ => {}
        }
    }

    // Codex runs its commands in the account's shell, and models write them for Bash.
    let has_bash = Path::new("/bin/bash").exists();
    let (passwd, group) = accounts(spec, if has_bash { "/bin/bash" } else { "/bin/sh" });
    let hostname = spec.hostname();
    let hosts = format!("127.0.0.1 localhost {hostname}\n::1 localhost\n");
    root.file("/etc/passwd", passwd)?;
    root.file("/etc/group", group)?;
    root.file("/etc/hosts", hosts)?;
    root.file("/etc/hostname", format!("{hostname}\n"))?;
    root.file(
        "/etc/nsswitch.conf",
        "passwd: files\ngroup: files\nhosts: files dns\n",
    )?;
    if spec.net == Net::Host {
        root.file(
            "/etc/resolv.conf",
            fs::read("/etc/resolv.conf").unwrap_or_default(),
        )?;
    }

    for path in [&spec.home, &spec.cwd] {
        // A home such as /bin or /dev/null is not ours to make.
        let in_system = SYSTEM.iter().any(|it| path.starts_with(it));
        if !in_system && !is_kernel_path(path) && !under(top, path).exists() {
            own(
                &root.folder(path)?,
                (spec.uid + id_shift, spec.gid + id_shift),
                0o755,
            )?;
        }
    }
    Ok(())
}

/// /etc/passwd and /etc/group: root, nobody and the caller.
pub(super) fn accounts(spec: &SandboxSpec, shell: &str) -> (String, String) {
    let mut passwd = format!(
        "root:x:0:0:root:/root:{shell}\nnobody:x:{NOBODY}:{NOBODY}:nobody:/nonexistent:/bin/false\n"
    );
    let mut group = format!("root:x:0:\nnogroup:x:{NOBODY}:\n");
    let SandboxSpec { uid, gid, home, .. } = spec;
    if ![0, NOBODY].contains(uid) {
        let user = name_service::account(*uid);
        let name = user.map_or("user".into(), |user| user.name);
        passwd += &format!("{name}:x:{uid}:{gid}::{}:{shell}\n", home.display());
    }
    let gids: std::collections::BTreeSet<_> = spec.groups.iter().chain([gid]).collect();
    for &gid in gids.into_iter().filter(|gid| ![0, NOBODY].contains(gid)) {
        let name = name_service::group_name(gid).unwrap_or(format!("group{gid}"));
        group += &format!("{name}:x:{gid}:\n");
    }
    (passwd, group)
}

struct Skeleton<'a> {
    top: &'a Path,
    owner: (u32, u32),
}

impl Skeleton<'_> {
    /// Where `path` goes, with the folders above it made.
    fn place(&self, path: &Path) -> io::Result<PathBuf> {
        path.parent().map(|it| self.folder(it)).transpose()?;
        Ok(under(self.top, path))
    }

    fn folder(&self, path: &Path) -> io::Result<PathBuf> {
        let place = self.place(path)?;
        match place.symlink_metadata() {
            Ok(found) if found.is_dir() => {}
            // Fails on a link, which could lead to the host's files.
            _ => fs::create_dir(&place).and_then(|()| own(&place, self.owner, 0o755))?,
        }
        Ok(place)
    }

    fn file(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> io::Result<()> {
        let place = self.place(path.as_ref())?;
        fs::write(&place, content)?;
        own(&place, self.owner, 0o644)
    }

    fn link(&self, path: &Path, target: &Path) -> io::Result<()> {
        let place = self.place(path)?;
        symlink(target, &place)?;
        lchown(place, Some(self.owner.0), Some(self.owner.1))
    }
}
