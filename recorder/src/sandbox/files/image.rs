//! The root of an image: its layers, and on top of them the few files that a run needs.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use super::attach::{attach_new, bind, locate, under};
use super::clean;
use super::patch::{LARGEST_COPY, Patch};
use crate::sandbox::spec::{Net, SandboxSpec, is_kernel_path};
use crate::sandbox::sys::{reopen, set_mount};

/// A bind mount of each of an image's layers, topmost first, mounted nowhere yet.
pub(in crate::sandbox) struct Stack(Vec<OwnedFd>);

impl Stack {
    pub(in crate::sandbox) fn take(folders: &[PathBuf]) -> io::Result<Self> {
        let mounts = folders.iter().map(|it| bind(&it.canonicalize()?));
        mounts.collect::<io::Result<_>>().map(Self)
    }

    /// Shifts the owners of all layers, if it can. They are on one filesystem, so the first decides.
    pub(super) fn shift(&self, shifted: BorrowedFd) -> bool {
        let mut layers = self.0.iter();
        layers.all(|layer| set_mount(layer, 0, Some(shifted)).is_ok())
    }

    /// Mounts the layers read-only under `stage`, and gives their folders.
    pub(super) fn attach(&self, stage: &Path) -> io::Result<Vec<PathBuf>> {
        let flags = libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NODEV | libc::MOUNT_ATTR_NOSUID;
        let attach = |(index, layer): (usize, _)| {
            let folder = stage.join(index.to_string());
            set_mount(layer, flags, None)?;
            attach_new(layer, &folder).map(|()| folder)
        };
        self.0.iter().enumerate().map(attach).collect()
    }
}

/// The first link or file of the image at `view` that is in the way of `path`.
pub(super) fn obstacle<'a>(view: &Path, path: &'a Path, is_folder: bool) -> Option<&'a Path> {
    let mut steps: Vec<_> = path.ancestors().collect();
    steps.reverse();
    for step in steps {
        let found = under(view, step).symlink_metadata().ok()?;
        if found.is_symlink() || found.is_dir() != (is_folder || step != path) {
            return Some(step);
        }
    }
    None
}

/// Adds to `patch` what Docker gives a container, and the caller's account and home.
pub(super) fn furnish(patch: &mut Patch, view: &Path, spec: &SandboxSpec) -> io::Result<()> {
    let is_free = |path: &Path, is_folder| obstacle(view, path, is_folder).is_none();
    for (path, owner, mode) in [
        (Path::new("/tmp"), (0, 0), 0o1777),
        (&spec.home, (spec.uid, spec.gid), 0o755),
    ] {
        if is_free(path, true) && !is_kernel_path(path) && !under(view, path).exists() {
            patch.new_folder(path.strip_prefix("/").unwrap_or(path), owner, mode)?;
        }
    }

    let hostname = spec.hostname();
    let hosts = format!("127.0.0.1 localhost {hostname}\n::1 localhost\n");
    let from_host = |path| match spec.net {
        Net::Host => fs::read(path).unwrap_or_default(),
        Net::None => Vec::new(),
    };
    let (passwd, group) = clean::accounts(spec, "/bin/sh");
    let files = [
        ("etc/hostname", format!("{hostname}\n").into_bytes()),
        (
            "etc/hosts",
            [hosts.into_bytes(), from_host("/etc/hosts")].concat(),
        ),
        ("etc/resolv.conf", from_host("/etc/resolv.conf")),
        ("etc/passwd", merge(read(view, "etc/passwd"), &passwd)),
        ("etc/group", merge(read(view, "etc/group"), &group)),
    ];
    for (path, content) in files {
        // A link is left as it is.
        if is_free(Path::new(path), false) && content != read(view, path) {
            patch.new_file(Path::new(path), &content)?;
        }
    }
    Ok(())
}

/// A regular file of the image, reached through no link: one could lead to the host's files.
fn read(view: &Path, path: &str) -> Vec<u8> {
    let mut content = Vec::new();
    if let Ok(found) = locate(&view.join(path)).map(File::from)
        && found.metadata().is_ok_and(|it| it.is_file())
        && let Ok(file) = reopen(found, OFlags::RDONLY)
    {
        let _ = File::from(file)
            .take(LARGEST_COPY)
            .read_to_end(&mut content);
    }
    content
}

/// The image's table of users or groups, and after it those lines of `ours` whose id it lacks.
fn merge(mut table: Vec<u8>, ours: &str) -> Vec<u8> {
    let theirs = String::from_utf8_lossy(&table).into_owned();
    for line in ours.lines() {
        let id = line.split(':').nth(2);
        if !theirs.lines().any(|it| it.split(':').nth(2) == id) {
            if table.last().is_some_and(|last| *last != b'\n') {
                table.push(b'\n');
            }
            table.extend(line.bytes().chain(*b"\n"));
        }
    }
    table
}
