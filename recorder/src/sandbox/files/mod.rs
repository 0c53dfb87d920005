//! Builds the sandbox's tree of mounts, in init's mount namespace, and makes it the root.

mod attach;
mod clean;
mod covers;
mod image;
mod kernel;
mod mask;
mod mountinfo;
mod overlay;
mod patch;
mod sources;
mod view;

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, fstat};
use rustix::mount::{
    MountAttrFlags, MountFlags, MountPropagationFlags, UnmountFlags, mount_change, mount_move,
    unmount,
};
use rustix::process::{chdir, chroot, pivot_root};

use super::error::{Context, Result, SandboxError};
use super::spec::{SandboxSpec, is_kernel_path};
use super::staged_file::StagedFile;
use super::sys::set_mount;
use crate::mounts::Layer;
use attach::{attach, attach_new, file_type, under};
pub(super) use covers::Covers;
pub(super) use image::Stack;
pub(super) use kernel::{Devpts, STDIN_FILE, device_name};
pub(super) use mask::Masks;
pub(super) use mountinfo::root_mount;
pub(crate) use mountinfo::{MountEntry, visible_mounts};
use patch::Patch;
pub(crate) use sources::LeftOut;
use sources::Source;
pub(super) use sources::Sources;
use view::Piece;
pub(crate) use view::is_shown_by;

/// Covered, in init's namespace only, by the tmpfs that holds the uppers. No piece lies below it.
const STAGING: &str = "/sys";

/// The sandbox's files, once they are init's and the command's root.
pub(super) struct Tree {
    pub(super) mounts: Vec<Reachable>,
    pub(super) layers: Vec<Layer>,
    pub(super) left_out: Vec<LeftOut>,
    pub(super) covers: Covers,
}

pub(super) struct Reachable {
    pub(super) entry: MountEntry,
    pub(super) live: bool,
    pub(super) handle: OwnedFd,
}

/// Cuts init's new mount namespace off from the host's, and gives it the right /proc.
pub(super) fn start_namespace() -> Result<()> {
    mount_change(
        "/",
        MountPropagationFlags::PRIVATE | MountPropagationFlags::REC,
    )
    .to("make the sandbox's mounts private")?;
    kernel::replace_proc().to("mount /proc")
}

/// A piece that is ready to go into the tree.
struct Part {
    piece: Piece,
    mount: OwnedFd,
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Folder,
    File,
    /// A file that is copied into the layer above it: a file cannot be overlaid.
    Copy,
}

/// Makes the parts, children first: a layer must know what will be mounted in it.
struct TreeBuilder<'a> {
    staged: &'a [StagedFile],
    id_shift: u32,
    parts: Vec<Part>,
    layers: Vec<Layer>,
}

impl Sources {
    pub(super) fn assemble(
        mut self,
        spec: &SandboxSpec,
        devpts: &Devpts,
        stdin: Option<BorrowedFd>,
    ) -> Result<Tree> {
        let id_shift = self.id_shift;
        enter_staging().to("mount the sandbox's tmpfs")?;
        let mut builder = TreeBuilder {
            staged: &spec.files,
            id_shift,
            parts: Vec::new(),
            layers: Vec::new(),
        };
        for (index, source) in self.all.into_iter().enumerate().rev() {
            let made = builder.make(&source, Path::new(&index.to_string()));
            let made = made.to_path("give the sandbox", &source.piece.path);
            let piece = source.piece;
            if let Some((mount, form)) = sources::keep(&piece, made, &mut self.left_out)? {
                builder.parts.insert(0, Part { piece, mount, form });
            }
        }

        let root = Path::new("root");
        let (top, parts) = match builder.parts.first() {
            Some(first) if first.piece.path == Path::new("/") => {
                (first.mount.try_clone(), &builder.parts[1..])
            }
            _ => match &self.image {
                Some(image) => (builder.mount_image(image, spec), &builder.parts[..]),
                None => (builder.make_up_root(spec), &builder.parts[..]),
            },
        };
        top.and_then(|top| attach_new(top, root))
            .to("mount the sandbox's root")?;
        kernel::mount_proc(root, id_shift == 0 && spec.uid == 0).to("mount /proc")?;
        kernel::mount_dev(root, devpts, stdin, id_shift).to("mount /dev")?;
        for Part { piece, mount, .. } in parts.iter().filter(|it| it.form != Form::Copy) {
            let place = under(root, &piece.path);
            if is_kernel_path(&piece.path) && !place.exists() {
                attach_new(mount, &place)
            } else {
                attach(mount, &place)
            }
            .to_path("mount", &piece.path)?;
        }
        let pieces: Vec<_> = builder.parts.iter().map(|part| &part.piece).collect();
        switch_root(root).to("enter the sandbox's root")?;
        let covers = Covers::put(spec, &pieces, id_shift)?;
        kernel::mount_sys(Path::new("/")).to("mount /sys")?;

        let mut mounts = visible_mounts()?;
        // No file lies on the mount of a symbolic link.
        let links = covers.guarded.iter().filter(|it| it.path.is_symlink());
        let links = Vec::from_iter(links.map(|it| &it.path));
        mounts.retain(|entry| !links.contains(&&entry.path));
        let mounts = mounts.into_iter().map(|entry| {
            let path = &entry.path;
            let piece = pieces.iter().rfind(|it| path.starts_with(&it.path));
            Ok::<_, SandboxError>(Reachable {
                live: piece.is_some_and(|it| it.live) && !covers.masked.contains(path),
                handle: attach::locate(path).to_path("open", path)?,
                entry,
            })
        });
        let mounts = mounts.collect::<Result<_>>()?;
        builder.layers.reverse();
        Ok(Tree {
            mounts,
            layers: builder.layers,
            left_out: self.left_out,
            covers,
        })
    }
}

impl TreeBuilder<'_> {
    fn make(&mut self, source: &Source, stage: &Path) -> io::Result<(OwnedFd, Form)> {
        let Source { piece, mount, .. } = source;
        let kind = file_type(mount)?;
        let mut flags = libc::MOUNT_ATTR_NODEV | libc::MOUNT_ATTR_NOSUID;
        if !piece.live {
            flags |= libc::MOUNT_ATTR_RDONLY;
        }
        set_mount(mount, flags, None)?;
        let form = match kind {
            FileType::Directory if piece.live => Form::Folder,
            FileType::Directory => {
                let base = stage.join("base");
                attach_new(mount, &base)?;
                let patch = Patch::new(
                    stage.join("patch"),
                    Some(base.clone()),
                    piece.path.clone(),
                    self.id_shift,
                );
                let patch = self.fill(patch, &piece.path, &piece.hidden)?;
                let lowers: Vec<_> = patch.into_iter().chain([base]).collect();
                let mut flags = MountFlags::empty();
                flags.set(MountFlags::NOEXEC, piece.mount.no_exec);
                return Ok((
                    self.overlay(&piece.path, stage, &lowers, flags)?,
                    Form::Folder,
                ));
            }
            FileType::RegularFile if piece.live => Form::File,
            FileType::RegularFile if fstat(mount)?.st_size as u64 <= patch::LARGEST_COPY => {
                Form::Copy
            }
            FileType::RegularFile => Form::File,
            _ => return Err(io::Error::other("it is a socket, a FIFO or a device")),
        };
        Ok((mount.try_clone()?, form))
    }

    fn make_up_root(&mut self, spec: &SandboxSpec) -> io::Result<OwnedFd> {
        let (root, stage) = (Path::new("/"), Path::new("clean"));
        let files = stage.join("base");
        attach::make_folders(stage)?;
        clean::make_up(&files, spec, self.id_shift)?;
        self.fill(
            Patch::new(files.clone(), None, root.into(), self.id_shift),
            root,
            &[],
        )?;
        self.overlay(root, stage, &[files], MountFlags::empty())
    }

    fn mount_image(&mut self, image: &Stack, spec: &SandboxSpec) -> io::Result<OwnedFd> {
        // The names of over a hundred layers must fit the one page that a mount's options get.
        let (root, stage) = (Path::new("/"), Path::new("img"));
        let layers = image.attach(stage)?;
        let view = overlay::view(&layers, stage.join("view"))?;
        for Part { piece, form, .. } in &self.parts {
            let path = &piece.path;
            let mut others = self.parts.iter().map(|it| &it.piece.path);
            let is_nested = others.any(|it| it != path && path.starts_with(it));
            let obstacle = image::obstacle(&view, path, *form == Form::Folder);
            if let Some(obstacle) = obstacle.filter(|_| !is_nested) {
                return Err(io::Error::other(format!(
                    "{path:?} cannot appear at its own path, as the image's {obstacle:?} is a link or of another type; \
                     move it, or use another image"
                )));
            }
        }
        let mut patch = Patch::new(
            stage.join("patch"),
            Some(view.clone()),
            root.into(),
            self.id_shift,
        );
        image::furnish(&mut patch, &view, spec)?;
        let lowers: Vec<_> = self
            .fill(patch, root, &[])?
            .into_iter()
            .chain(layers)
            .collect();
        self.overlay(root, stage, &lowers, MountFlags::empty())
    }

    /// Gives the layer at `top` what the parts directly in it need, and its whiteouts.
    fn fill(
        &self,
        mut patch: Patch,
        top: &Path,
        hidden: &[PathBuf],
    ) -> io::Result<Option<PathBuf>> {
        if top == "/" {
            for name in ["proc", "sys", "dev"] {
                patch.mount_point(Path::new(name), true)?;
            }
        }
        let mut last: Option<&Path> = None;
        for Part { piece, mount, form } in &self.parts {
            let is_deeper = last.is_some_and(|last| piece.path.starts_with(last));
            let Ok(path) = piece.path.strip_prefix(top) else {
                continue;
            };
            if is_deeper || is_kernel_path(&piece.path) != is_kernel_path(top) {
                continue;
            }
            last = Some(&piece.path);
            match form {
                Form::Copy => patch.copy(path, mount)?,
                _ => patch.mount_point(path, *form == Form::Folder)?,
            }
        }
        hidden.iter().try_for_each(|path| patch.hide(path))?;
        for StagedFile { path, form, owner } in self.staged {
            // A copy is in this layer, so a staged file can replace it.
            let mounted = self.parts.iter().filter(|it| it.form != Form::Copy);
            let mut parts = mounted.map(|it| &it.piece.path);
            if let Ok(inner) = path.strip_prefix(top)
                && !parts.any(|it| it.starts_with(top) && path.starts_with(it))
            {
                let failed =
                    |error| io::Error::other(format!("cannot put {path:?} there: {error}"));
                patch.stage(inner, form, *owner).map_err(failed)?;
            }
        }
        patch.finish()
    }

    fn overlay(
        &mut self,
        path: &Path,
        stage: &Path,
        lowers: &[PathBuf],
        flags: MountFlags,
    ) -> io::Result<OwnedFd> {
        let (mount, layer) = overlay::overlay(path, stage, lowers, flags, self.id_shift)?;
        self.layers.push(layer);
        Ok(mount)
    }
}

fn enter_staging() -> io::Result<()> {
    let tmpfs = attach::create("tmpfs", &[("mode", "0700")], MountAttrFlags::empty())?;
    attach(tmpfs, Path::new(STAGING))?;
    Ok(chdir(STAGING)?)
}

fn switch_root(root: &Path) -> io::Result<()> {
    chdir(root)?;
    if pivot_root(".", ".").is_ok() {
        unmount(".", UnmountFlags::DETACH)?;
    } else {
        // An initramfs cannot be pivoted away from, only covered.
        mount_move(".", "/")?;
        chroot(".")?;
    }
    Ok(chdir("/")?)
}
