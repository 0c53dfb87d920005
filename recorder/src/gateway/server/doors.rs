//! Accepts the sandbox's connections, and gives each to the code that speaks its protocol.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream, UdpSocket, UnixListener};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::gate::Gate;
use super::http::{Connection, Side};
use super::ledger::Ledger;
use super::recorder::Recorder;
use super::stand_ins::StandIns;
use super::upstream::Upstream;
use super::{dns, gpg_agent, opening, ssh, ssh_agent};
use crate::gateway::hosts::Target;
use crate::gateway::protocol::{Client, Door, Service, Setup};

/// The most connections at once through one door. More wait in its queue.
const CONNECTIONS: usize = 512;

/// Returns when the recorder has shut `link`, with every connection closed.
pub(super) fn serve(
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
            models: setup.models,
            routes: setup.routes,
            acceptor: setup.identity.map(opening::acceptor).transpose()?,
            seals: setup.seals,
            ledger: Ledger::default(),
            refreshing: ().into(),
            stand_ins: StandIns::default(),
            recorder: Recorder::new(link, setup.login)?,
            upstream,
            waits: setup.waits,
        });
        for (door, listener) in setup.doors.into_iter().zip(listeners) {
            rustix::io::ioctl_fionbio(&listener, true)?;
            let gate = gate.clone();
            match door {
                Door::Tcp(_, service) => {
                    let listener = TcpListener::from_std(listener.into())?;
                    tokio::spawn(serve_tcp(gate, listener, Arc::new(service)))
                }
                Door::Resolver => {
                    tokio::spawn(dns::serve(gate, UdpSocket::from_std(listener.into())?))
                }
                Door::Ssh | Door::SshAgent(_) | Door::GpgAgent(_) => {
                    let listener = UnixListener::from_std(listener.into())?;
                    tokio::spawn(serve_unix(gate, listener, Arc::new(door)))
                }
            };
        }
        gate.recorder.attend().await
    });
    // A name lookup cannot be cancelled, and is not worth waiting for.
    runtime.shutdown_background();
    served
}

async fn serve_tcp(gate: Arc<Gate>, listener: TcpListener, service: Arc<Service>) {
    let room = Arc::new(Semaphore::new(CONNECTIONS));
    loop {
        let ((stream, from), slot) = admit(&gate, &room, || listener.accept()).await;
        let Ok(to) = stream.local_addr() else {
            continue;
        };
        let _ = stream.set_nodelay(true);
        let (gate, service, client) = (gate.clone(), service.clone(), Client::Tcp { from, to });
        tokio::spawn(async move {
            let connection = Connection::new(gate.clone(), client, slot);
            let target = match &*service {
                Service::Port(target) => target.clone(),
                Service::Direct => gate.stand_ins.target(to),
                Service::Proxy => return connection.serve(Box::new(stream), Side::Proxy).await,
                Service::Endpoint(route) => {
                    let side = Side::Endpoint(route.clone());
                    return connection.serve(Box::new(stream), side).await;
                }
            };
            match gate.opens(&target) {
                true => _ = connection.open(Box::new(stream), target).await,
                false => forward(&gate, stream, client, &target).await,
            }
        });
    }
}

async fn forward(gate: &Arc<Gate>, mut stream: TcpStream, client: Client, target: &Target) {
    let copied = match gate.tunnel(client, target).await {
        Ok(mut opened) => tokio::io::copy_bidirectional(&mut stream, &mut opened.stream)
            .await
            .ok(),
        Err(_) => None,
    };
    if copied.is_none() {
        // A reset, because the client would take a plain end for a whole answer.
        let _ = rustix::net::sockopt::set_socket_linger(&stream, Some(Duration::ZERO));
    }
}

async fn serve_unix(gate: Arc<Gate>, listener: UnixListener, door: Arc<Door>) {
    let room = Arc::new(Semaphore::new(CONNECTIONS));
    loop {
        let ((stream, _), slot) = admit(&gate, &room, || listener.accept()).await;
        let (gate, door) = (gate.clone(), door.clone());
        tokio::spawn(async move {
            let _slot = slot;
            match &*door {
                Door::SshAgent(path) => ssh_agent::relay(stream, Path::new(path)).await,
                Door::GpgAgent(path) => gpg_agent::relay(gate, stream, Path::new(path)).await,
                _ => ssh::serve(gate, stream).await,
            }
        });
    }
}

async fn admit<T, F: Future<Output = io::Result<T>>>(
    gate: &Gate,
    room: &Arc<Semaphore>,
    accept: impl Fn() -> F,
) -> (T, OwnedSemaphorePermit) {
    let slot = room.clone().acquire_owned().await;
    let slot = slot.expect("the semaphore is never closed");
    loop {
        let accepted = accept().await;
        gate.recorder.note_activity();
        match accepted {
            Ok(accepted) => return (accepted, slot),
            // Out of descriptors, until some connection ends.
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}
