//! How the sandbox's users and groups map to the host's.

use std::fs::{self, File};
use std::os::fd::OwnedFd;

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::Pid;

use super::error::{Context, Result};
use super::spec::SandboxSpec;
use super::sys;

/// The sandbox's id 0 on the host: above every range that user databases and container tools hand out.
pub(super) const SHIFT: u32 = 0x8000_0000;

/// How many ids a shifted map has.
pub(super) const SHIFTED_IDS: u32 = 0x7fff_0000;

/// An id in neither map: no capability inside the sandbox opens what it owns.
pub(super) const UNMAPPED: u32 = u32::MAX - 1;

/// Whether the caller's ids fit in a shifted map.
pub(super) fn can_shift(spec: &SandboxSpec) -> bool {
    let mut ids = spec.groups.iter().chain([&spec.uid, &spec.gid]);
    ids.all(|&id| id < SHIFTED_IDS)
}

/// Gives `pid`'s new user namespace the map that starts at `shift`, which is [`SHIFT`] or 0.
pub(super) fn write_maps(pid: Pid, shift: u32) -> Result<()> {
    let count = if shift == 0 { UNMAPPED } else { SHIFTED_IDS };
    for file in ["uid_map", "gid_map"] {
        fs::write(format!("/proc/{pid}/{file}"), format!("0 {shift} {count}"))
            .to("map the sandbox's users")?;
    }
    Ok(())
}

/// An empty user namespace with the shifted map, for idmapping mounts. The command's own cannot
/// serve: its map is written once, and depends on whether the mounts could be idmapped.
pub(super) fn shifted_namespace() -> Result<OwnedFd> {
    let (reader, writer) = std::io::pipe().to("make a pipe")?;
    let mut writer = Some(writer);
    let holder = sys::spawn(libc::CLONE_NEWUSER, None, || {
        // Waits in a way that also ends if the parent dies.
        drop(writer.take());
        let _ = rustix::io::read(&reader, &mut [0]);
        0
    });
    let holder = holder.to("create a user namespace (see sysctl user.max_user_namespaces)")?;
    let namespace = write_maps(holder, SHIFT)
        .and_then(|()| File::open(format!("/proc/{holder}/ns/user")).to("open a user namespace"));
    let _ = kill(holder, Signal::SIGKILL);
    let _ = waitpid(holder, None);
    Ok(namespace?.into())
}
