//! Lets programs on the host reach a port of the sandbox, by the host's loopback only.

use std::fmt;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::num::NonZeroU16;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use deed_evidence::{Errno, Event, Kind, Source};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use crate::gateway::Site;
use crate::{Caller, pass_on_panic};

const LOOPBACK: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::LOCALHOST),
    IpAddr::V6(Ipv6Addr::LOCALHOST),
];
/// The most connections at once to one port. More wait in its queue.
const CONNECTIONS: usize = 256;

/// A port of the host's loopback, and the port in the sandbox that it leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublishedPort {
    host: u16,
    inside: u16,
}

/// Reads `PORT`, or `HOST_PORT:PORT` as Docker does.
impl FromStr for PublishedPort {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (host, inside) = text.split_once(':').unwrap_or((text, text));
        let port = |text: &str| text.parse().map(NonZeroU16::get).ok();
        let ports = port(host).zip(port(inside));
        ports.map(|(host, inside)| Self { host, inside }).ok_or(
            "write PORT or HOST_PORT:PORT, from 1 to 65535; the address is always the host's loopback",
        )
    }
}

impl fmt::Display for PublishedPort {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.host, self.inside)
    }
}

/// The host's listening sockets.
pub(crate) struct Published {
    listeners: Vec<(std::net::TcpListener, u16)>,
    site: Site,
    caller: Caller,
}

impl Published {
    /// It binds with the caller's rights, which decide whether a low port may be taken.
    pub(crate) fn bind(ports: &[PublishedPort], site: Site, caller: &Caller) -> io::Result<Self> {
        let mut listeners = Vec::new();
        for (port, address) in ports.iter().flat_map(|it| LOOPBACK.map(|ip| (it, ip))) {
            let address = SocketAddr::new(address, port.host);
            let bound = caller.act(|| std::net::TcpListener::bind(address));
            match bound.map_err(io::Error::other)? {
                Ok(listener) => {
                    listener.set_nonblocking(true)?;
                    listeners.push((listener, port.inside));
                }
                // A host may have no IPv6. But if the port is taken there, a browser would go astray.
                Err(error) if address.is_ipv6() && error.kind() != ErrorKind::AddrInUse => {}
                Err(error) => {
                    return Err(io::Error::other(format!(
                        "cannot listen on {address}: {error}; choose another port with --publish HOST_PORT:{}",
                        port.inside
                    )));
                }
            }
        }
        Ok(Self {
            listeners,
            site,
            caller: caller.clone(),
        })
    }

    /// Passes connections on while `command` runs. `write` records each before a byte of it is passed.
    pub(crate) fn serve<T>(self, write: impl Fn(Event) + Sync, command: impl FnOnce() -> T) -> T {
        let (running, ended) = oneshot::channel::<()>();
        let Self {
            listeners,
            site,
            caller,
        } = self;
        // The listeners stay the host's. The sockets that the thread makes are the sandbox's.
        let relay = || caller.act(|| relay(listeners, &write, ended));
        let relay = || site.within(|| relay().map_err(io::Error::other)?);
        std::thread::scope(|scope| {
            let relay = scope.spawn(relay);
            let outcome = command();
            drop(running);
            if let Err(error) = relay.join().unwrap_or_else(pass_on_panic) {
                log::warn!("the published ports were not served: {error}");
            }
            outcome
        })
    }
}

/// A connection from the host, and what became of the one into the sandbox.
struct Arrival {
    outer: TcpStream,
    from: SocketAddr,
    port: u16,
    inner: io::Result<TcpStream>,
    slot: OwnedSemaphorePermit,
}

fn relay(
    listeners: Vec<(std::net::TcpListener, u16)>,
    write: &impl Fn(Event),
    mut ended: oneshot::Receiver<()>,
) -> io::Result<()> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().build()?.block_on(async {
        let (arrivals, mut arrived) = mpsc::unbounded_channel();
        for (listener, port) in listeners {
            let listener = TcpListener::from_std(listener)?;
            tokio::spawn(accept(listener, port, arrivals.clone()));
        }
        loop {
            let arrival = tokio::select! {
                Some(arrival) = arrived.recv() => arrival,
                _ = &mut ended => return Ok(()),
            };
            write(arrival.event());
            tokio::spawn(arrival.splice());
        }
    })
}

async fn accept(listener: TcpListener, port: u16, arrivals: mpsc::UnboundedSender<Arrival>) {
    let room = Arc::new(Semaphore::new(CONNECTIONS));
    while let Ok(slot) = room.clone().acquire_owned().await {
        let Ok((outer, from)) = listener.accept().await else {
            // Descriptors have run out, or the client has left.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        // A dev server that binds `localhost` may have either address.
        let inner = match TcpStream::connect((LOOPBACK[0], port)).await {
            Err(error) => (TcpStream::connect((LOOPBACK[1], port)).await).or(Err(error)),
            connected => connected,
        };
        let _ = arrivals.send(Arrival {
            outer,
            from,
            port,
            inner,
            slot,
        });
    }
}

impl Arrival {
    fn event(&self) -> Event {
        let mut event = Event::new(Kind::Accept);
        (event.source, event.call) = (Source::Gateway, Some("publish".into()));
        (event.addr, event.port) = (Some(self.from.ip()), Some(self.port));
        let errno = |error: &io::Error| error.raw_os_error().unwrap_or(libc::EIO) as u16;
        event.error = self.inner.as_ref().err().map(errno).map(Errno);
        event
    }

    async fn splice(self) -> io::Result<()> {
        let (mut outer, mut inner, _slot) = (self.outer, self.inner?, self.slot);
        outer.set_nodelay(true)?;
        inner.set_nodelay(true)?;
        tokio::io::copy_bidirectional(&mut outer, &mut inner).await?;
        Ok(())
    }
}
