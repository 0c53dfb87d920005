//! The native sandbox: namespaces, cgroups and mounts around one command.
//!
//! ```text
//! recorder ── keeper ── init (pid 1) ── command (pid 2)
//! host        host      new pid and     the recorded cgroup; new user, net,
//!                       mount names     ipc and uts namespaces; seccomp
//! ```

mod cgroup;
mod channel;
mod command;
mod container;
mod controllers;
mod disguise;
mod error;
mod files;
mod guard;
mod guarded;
mod hierarchy;
mod ids;
mod inherited;
mod init;
mod keeper;
mod lease;
mod outcome;
mod protocol;
mod seccomp;
mod signals;
mod spec;
mod staged_file;
mod stdio;
mod supervisor;
mod sys;

use std::time::Duration;

use deed_evidence::Stream;

use crate::mounts::{Layer, Mount};
use crate::pass_on_panic;
pub(crate) use cgroup::{Cgroup, DEFAULT_PIDS, Freezer, Stopper};
pub(crate) use channel::{Channel, receive_fd};
pub(crate) use error::SandboxError;
use error::{Context, Result};
pub(crate) use files::{LeftOut, MountEntry, is_shown_by, visible_mounts};
pub(crate) use guarded::{Cover, Guarded};
pub use hierarchy::join_cgroups;
pub(crate) use hierarchy::{CgroupLayout, Controller};
use inherited::Inherited;
pub(crate) use inherited::raise_open_files;
use keeper::Keeper;
pub(crate) use keeper::keep_if_asked;
pub(crate) use lease::{FOLDER as RUN_FOLDER, make_folder as make_run_folder};
pub(crate) use outcome::Outcome;
use protocol::{Built, Request};
use signals::Catcher;
pub(crate) use spec::{
    ContainerRef, HOSTNAME, Net, Root, SandboxSpec, is_kernel_path, new_run_id, resolve,
};
pub use staged_file::StagedFile;
use stdio::Relay;
pub(crate) use sys::helper;

/// A built sandbox. Dropping it kills what is left and removes every trace.
#[derive(Debug)]
pub(crate) struct Sandbox {
    // Fields drop in this order: init ends when its channel closes, the keeper when init has,
    // and only then can the cgroups go.
    init: Channel,
    _keeper: Keeper,
    cgroup: Cgroup,
    relay: Option<Relay>,
    mounts: Vec<Mount>,
    layers: Vec<Layer>,
    left_out: Vec<LeftOut>,
    started: Vec<i32>,
    timeout: Option<Duration>,
    catcher: Option<Catcher>,
}

impl Sandbox {
    /// Builds everything. The command's process exists, and waits for [`Self::run`] before its `execve`.
    pub(crate) fn prepare(spec: &SandboxSpec) -> Result<Self> {
        let mut spec = spec.clone();
        spec.hidden.push(lease::FOLDER.into());
        for path in spec.hidden.iter_mut().chain([&mut spec.home]) {
            *path = spec::resolve(path);
        }
        spec.check()?;
        let inherited = Inherited::get().clone();
        raise_open_files();

        let cgroup = Cgroup::create(&spec)?;
        let (mut relay, wiring, stdio) = Relay::new()?;
        let keeper = Keeper::start()?;
        let (init, theirs) = Channel::pair()?;
        let request = Request {
            spec,
            inherited,
            cgroups: cgroup.lease.cgroups.clone(),
            process_rlimit: cgroup.process_rlimit(),
            wiring,
        };
        keeper.ask(&request, &cgroup.lease, theirs, stdio)?;
        let built: Result<Built, String> = init.receive()?;
        let built = built.map_err(SandboxError::Setup)?;

        let mounts = built.mounts.into_iter().map(|(entry, live)| {
            Ok(Mount {
                path: entry.path,
                device: entry.device,
                root: entry.root,
                fstype: entry.fstype,
                live,
                read_only: entry.read_only,
                handle: init.receive_fd()?,
            })
        });
        let mounts = mounts.collect::<Result<_>>()?;
        let layers = built.layers.into_iter().map(|path| {
            Ok(Layer {
                path: path.0,
                lower: init.receive_fd()?,
                base: init.receive_fd()?,
                patch: init.receive_fd()?,
                upper: init.receive_fd()?,
                merged: init.receive_fd()?,
                id_shift: built.id_shift,
            })
        });
        let layers = layers.collect::<Result<_>>()?;
        relay.connect(&init, built.stdin_file)?;
        Ok(Self {
            init,
            _keeper: keeper,
            cgroup,
            relay: Some(relay),
            mounts,
            layers,
            left_out: built.left_out,
            started: built.started,
            timeout: request.spec.timeout,
            catcher: None,
        })
    }

    pub(crate) fn cgroup(&self) -> &Cgroup {
        &self.cgroup
    }

    /// Every mount that the command can reach, parents first.
    pub(crate) fn mounts(&self) -> &[Mount] {
        &self.mounts
    }

    /// Does `work` as root among the sandbox's files, on a thread that ends with it.
    pub(crate) fn inside<T: Send>(&self, work: impl FnOnce() -> T + Send) -> Result<T> {
        let root = &self.mounts[0].handle;
        let inside = || {
            nix::sched::unshare(nix::sched::CloneFlags::CLONE_FS)?;
            rustix::process::fchdir(root)?;
            rustix::process::chroot(".")?;
            std::io::Result::Ok(work())
        };
        std::thread::scope(|scope| scope.spawn(inside).join())
            .unwrap_or_else(pass_on_panic)
            .to("look into the sandbox")
    }

    /// What to add to a user or group id of the sandbox to get the host's.
    pub(crate) fn id_shift(&self) -> u32 {
        self.layers.first().map_or(0, |layer| layer.id_shift)
    }

    pub(crate) fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// The host's mounts that could not be shown.
    pub(crate) fn left_out(&self) -> &[LeftOut] {
        &self.left_out
    }

    /// The pids, inside, of the spec's `processes`.
    pub(crate) fn started(&self) -> &[i32] {
        &self.started
    }

    pub(crate) fn stopper(&self) -> Stopper {
        self.cgroup.stopper().clone()
    }

    /// Runs the command, once, and returns when every process is dead and the output is passed on.
    ///
    /// From here until the sandbox is dropped, INT, TERM, HUP, QUIT, USR1 and USR2 do not end the
    /// recorder. Call it from the main thread, which is the one that job control stops first.
    pub(crate) fn run(&mut self, mut on_output: impl FnMut(Stream, &[u8])) -> Result<Outcome> {
        let used = || SandboxError::Setup("a sandbox runs one command".into());
        let relay = self.relay.take().ok_or_else(used)?;
        let catcher = self.catcher.insert(Catcher::install()?);
        supervisor::Supervisor::new(&self.init, &self.cgroup, catcher, relay, self.timeout)
            .run(&mut on_output)
    }
}
