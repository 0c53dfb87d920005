//! The gateway's own process: gives up its privileges, and then serves each door.

mod agent;
pub(super) mod direct;
mod http;
mod recorder;
mod ssh;
mod upstream;

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{Gid, Uid, setgroups, setresgid, setresuid};
use rustix::process::{self, DumpableBehavior};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs};
use tokio::net::{TcpListener, TcpStream, UnixListener};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::MARKER;
use super::hosts::{Allowed, Reach, Target};
use super::protocol::{Client, Door, Service, Setup};
use crate::sandbox::{Channel, raise_open_files};
use recorder::Recorder;
use upstream::{Failure, Manner, Opened, Upstream};

/// The most connections at once through one door. More wait in its queue.
const CONNECTIONS: usize = 512;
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
/// agent, which answers only its own user, is to be reached.
fn confine(setup: &Setup) -> io::Result<Upstream> {
    let upstream = Upstream::new(&setup.proxies);
    let (uid, gid, groups) = match setup.uid {
        0 => {
            // Root's certificates may be for root's eyes only.
            upstream.load_roots();
            (if setup.allowed.ssh { 0 } else { NOBODY }, NOBODY, &[][..])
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

/// Returns when the recorder has shut `link`, with every connection closed.
fn serve(
    setup: Setup,
    upstream: Upstream,
    listeners: Vec<OwnedFd>,
    link: UnixStream,
) -> io::Result<()> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().max_blocking_threads(16).build()?;
    let served = runtime.block_on(async {
        let gate = Arc::new(Gate {
            allowed: setup.allowed,
            recorder: Recorder::new(link)?,
            upstream,
        });
        for (door, listener) in setup.doors.into_iter().zip(listeners) {
            rustix::io::ioctl_fionbio(&listener, true)?;
            let gate = gate.clone();
            match door {
                Door::Tcp(_, service) => {
                    let listener = TcpListener::from_std(listener.into())?;
                    tokio::spawn(gate.serve_tcp(listener, Arc::new(service)))
                }
                Door::Ssh => {
                    tokio::spawn(gate.serve_unix(UnixListener::from_std(listener.into())?, None))
                }
                Door::Agent(path) => {
                    let listener = UnixListener::from_std(listener.into())?;
                    tokio::spawn(gate.serve_unix(listener, Some(path.into())))
                }
            };
        }
        gate.recorder.attend().await
    });
    // A name lookup cannot be cancelled, and is not worth waiting for.
    runtime.shutdown_background();
    served
}

/// Serves on sockets that a test has made, with the test's own privileges.
#[cfg(test)]
pub(super) fn serve_here(setup: Setup, listeners: Vec<OwnedFd>, link: UnixStream, root: &[u8]) {
    let upstream = Upstream::new(&setup.proxies);
    upstream.trust_only(vec![root.to_vec().into()]);
    let _ = serve(setup, upstream, listeners, link);
}

/// What every connection passes.
struct Gate {
    allowed: Allowed,
    recorder: Recorder,
    upstream: Upstream,
}

impl Gate {
    /// The one way out: records the request, and connects if `reach` allows it.
    async fn open(
        self: &Arc<Self>,
        client: Client,
        target: &Target,
        reach: Option<Reach>,
        manner: Manner,
    ) -> Result<Opened, Failure> {
        let (gate, target) = (self.clone(), target.clone());
        // A task of its own runs to the end even if the client hangs up.
        let opening = tokio::spawn(async move {
            let (id, noted) = gate.recorder.asked(client, &target).await;
            let opened = match reach {
                None => Err(Failure::refused(&target)),
                Some(_) if !noted => Err(Failure::cancelled()),
                Some(reach) => gate.upstream.open(&target, reach, manner).await,
            };
            let errno = opened.as_ref().err().map(|failure| failure.errno);
            match gate.recorder.settled(id, errno).await {
                true => opened,
                false => Err(Failure::cancelled()),
            }
        });
        opening.await.unwrap_or_else(|_| Err(Failure::cancelled()))
    }

    async fn tunnel(self: &Arc<Self>, client: Client, target: &Target) -> Result<Opened, Failure> {
        let reach = self.allowed.reach(target);
        self.open(client, target, reach, Manner::Tunnel).await
    }

    async fn serve_tcp(self: Arc<Self>, listener: TcpListener, service: Arc<Service>) {
        let room = Arc::new(Semaphore::new(CONNECTIONS));
        loop {
            let ((stream, from), place) = self.admit(&room, || listener.accept()).await;
            let Ok(to) = stream.local_addr() else {
                continue;
            };
            let _ = stream.set_nodelay(true);
            let (gate, service, client) = (self.clone(), service.clone(), Client::Tcp { from, to });
            tokio::spawn(async move {
                match &*service {
                    Service::Port(target) => gate.forward(stream, client, target).await,
                    _ => http::serve(gate, service, stream, client, place).await,
                }
            });
        }
    }

    async fn forward(self: Arc<Self>, mut stream: TcpStream, client: Client, target: &Target) {
        if let Ok(mut opened) = self.tunnel(client, target).await {
            let _ = tokio::io::copy_bidirectional(&mut stream, &mut opened.stream).await;
        }
    }

    async fn serve_unix(self: Arc<Self>, listener: UnixListener, agent: Option<Arc<OsStr>>) {
        let room = Arc::new(Semaphore::new(CONNECTIONS));
        loop {
            let ((stream, _), place) = self.admit(&room, || listener.accept()).await;
            let (gate, agent) = (self.clone(), agent.clone());
            tokio::spawn(async move {
                let _place = place;
                match agent {
                    Some(path) => agent::relay(stream, path.as_ref().as_ref()).await,
                    None => ssh::serve(gate, stream).await,
                }
            });
        }
    }

    async fn admit<T, F: Future<Output = io::Result<T>>>(
        &self,
        room: &Arc<Semaphore>,
        accept: impl Fn() -> F,
    ) -> (T, OwnedSemaphorePermit) {
        let place = room.clone().acquire_owned().await;
        let place = place.expect("the semaphore is never closed");
        loop {
            let accepted = accept().await;
            self.recorder.note_activity();
            match accepted {
                Ok(accepted) => return (accepted, place),
                // Out of descriptors, until some connection ends.
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    }
}
