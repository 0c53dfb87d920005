//! Starts the gateway's process: takes its sockets from the recorder, and gives up its privileges.

use std::io;
use std::os::fd::AsFd;

use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{Gid, Uid, setgroups, setresgid, setresuid};
use rustix::process::{self, DumpableBehavior};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs};

use super::doors::serve;
use super::upstream::Upstream;
use crate::gateway::protocol::{Door, MARKER, Setup};
use crate::sandbox::{Channel, raise_open_files};

const NOBODY: u32 = 65534;

/// Becomes the gateway and never returns, if this process was started as one.
pub(crate) fn serve_if_asked() {
    if !std::env::args_os().eq([MARKER]) {
        return;
    }
    let served = main();
    if let Err(error) = &served {
        eprintln!("deed: the network gateway stopped: {error}");
    }
    std::process::exit(served.map_or(125, |()| 0));
}

fn main() -> io::Result<()> {
    process::setsid()?;
    let _ = rustix::thread::set_name(c"deed-gateway");
    // A service manager sends these to every process; the recorder acts on them.
    SigSet::from_iter([Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP]).thread_block()?;
    raise_open_files();

    let link = io::stdin().as_fd().try_clone_to_owned()?;
    let channel = Channel::from(link.try_clone()?);
    let setup: Setup = channel.receive().map_err(io::Error::other)?;
    let listeners = setup.doors.iter().map(|_| channel.receive_fd());
    let listeners = listeners
        .collect::<Result<_, _>>()
        .map_err(io::Error::other)?;
    let upstream = confine(&setup);
    let ready = upstream.as_ref().map(drop).map_err(ToString::to_string);
    channel.send(&ready).map_err(io::Error::other)?;
    upstream.map_or(Ok(()), |it| serve(setup, it, listeners, link.into()))
}

/// Becomes the caller, whose firewall rules then apply; or nobody in place of root, unless root's SSH
/// or GnuPG agent, which answers only its own user, is to be reached.
fn confine(setup: &Setup) -> io::Result<Upstream> {
    let upstream = Upstream::new(&setup.proxies).with_roots(setup.added_roots.clone());
    let (uid, gid, groups) = match setup.uid {
        0 => {
            // Root's certificates may be for root's eyes only.
            upstream.load_roots();
            let is_agent = |door| matches!(door, &Door::SshAgent(_) | &Door::GpgAgent(_));
            (
                if setup.doors.iter().any(is_agent) {
                    0
                } else {
                    NOBODY
                },
                NOBODY,
                &[][..],
            )
        }
        uid => (uid, setup.gid, &setup.groups[..]),
    };
    let (uid, gid) = (Uid::from_raw(uid), Gid::from_raw(gid));
    setgroups(&Vec::from_iter(groups.iter().copied().map(Gid::from_raw)))?;
    setresgid(gid, gid, gid)?;
    setresuid(uid, uid, uid)?;
    let none = CapabilitySets {
        effective: CapabilitySet::empty(),
        permitted: CapabilitySet::empty(),
        inheritable: CapabilitySet::empty(),
    };
    set_capabilities(None, none)?;
    set_no_new_privs(true)?;
    // A change of user resets both of these.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    process::set_parent_process_death_signal(Some(process::Signal::KILL))?;
    Ok(upstream)
}

/// Serves on sockets that a test has made, with the test's own privileges.
#[cfg(test)]
pub(in crate::gateway) fn serve_here(
    setup: Setup,
    listeners: Vec<std::os::fd::OwnedFd>,
    link: std::os::unix::net::UnixStream,
    root: &[u8],
) {
    let upstream = Upstream::new(&setup.proxies);
    upstream.trust_only(vec![root.to_vec().into()]);
    let _ = serve(setup, upstream, listeners, link);
}
