//! The network gateway: the only way out of a sandbox that has no route.
//!
//! ```text
//! command ──> listening sockets ──> gateway ──> allowed hosts
//!             in the sandbox        │ unprivileged, on the host's network
//!                                   └─> recorder: each request, before it is forwarded
//! ```

mod clients;
mod endpoint;
mod hosts;
mod plan;
mod protocol;
mod reports;
mod server;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use deed_evidence::{Event, Text};
use rustix::net::{AddressFamily, SocketFlags, SocketType, netlink};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::pass_on_panic;
use crate::sandbox::{Channel, helper};
pub(crate) use clients::Connectors;
use clients::Finder;
pub(crate) use endpoint::Endpoint;
pub use hosts::{AllowedHost, BadHost};
pub(crate) use plan::{Plan, given};
use protocol::Door;
pub use server::direct::{Answer, post};
pub(crate) use server::serve_if_asked;

/// An address of its own lets a policy tell the gateway from the sandbox's other local services.
const ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 1);
/// Above the ports that the kernel hands out. The endpoints have the next ones.
const PROXY_PORT: u16 = 61080;
/// Every sandbox has a private, writable one, which no snapshot covers.
const SOCKET_FOLDER: &str = "/dev/shm";
const SSH_SOCKET: &str = ".deed-ssh";
const AGENT_SOCKET: &str = ".deed-ssh-agent";
/// The gateway's whole command line.
const MARKER: &str = "deed: gateway";

/// Why a run cannot have its gateway.
#[derive(Debug, thiserror::Error)]
pub(crate) enum GatewayError {
    #[error(
        "--allow-host and --ssh-agent need the gateway, which --net host bypasses; leave out one or the other"
    )]
    HostNetwork,
    #[error(
        "--ssh-agent: SSH_AUTH_SOCK is not set; start an agent, or call deed without sudo, which drops that variable"
    )]
    NoAgent,
    #[error("--ssh-agent: SSH_AUTH_SOCK is {0}, which is no socket; start an agent")]
    DeadAgent(Text),
    #[error("{0} must be an http:// or https:// URL, with no login or query in it")]
    BaseUrl(String),
    #[error("{0} holds characters that no API key has; set it to the key alone")]
    Key(String),
    #[error("cannot start the network gateway: {0}")]
    Start(#[from] io::Error),
}

/// The parts of a sandbox that a gateway attaches to.
pub(crate) struct Site {
    /// Its network namespace, with the loopback up.
    network: OwnedFd,
    /// Its [`SOCKET_FOLDER`].
    sockets: OwnedFd,
    cgroup: PathBuf,
    depth: usize,
}

impl Site {
    /// The sandbox whose first process is in this v2 cgroup, and has yet to run the command.
    pub(crate) fn of_cgroup(cgroup: &Path) -> io::Result<Self> {
        let pid = clients::members(cgroup).into_iter().next();
        let pid = pid.ok_or_else(|| io::Error::other("the sandbox has no process"))?;
        Ok(Self {
            network: File::open(format!("/proc/{pid}/ns/net"))?.into(),
            sockets: File::open(format!("/proc/{pid}/root{SOCKET_FOLDER}"))?.into(),
            cgroup: cgroup.into(),
            depth: clients::numbers(pid).map_or(1, |all| all.len() - 1),
        })
    }

    /// A socket belongs for good to the network namespace of the thread that made it.
    pub(crate) fn within<T: Send>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send,
    ) -> io::Result<T> {
        let inside = || {
            move_into_link_name_space(self.network.as_fd(), Some(LinkNameSpaceType::Network))?;
            work()
        };
        let done = std::thread::scope(|scope| scope.spawn(inside).join());
        done.unwrap_or_else(pass_on_panic)
    }

    fn open(&self, doors: &[Door]) -> io::Result<(Vec<OwnedFd>, Finder)> {
        self.within(|| {
            let listeners = doors.iter().map(|door| self.listen(door));
            let diagnostics = rustix::net::socket_with(
                AddressFamily::NETLINK,
                SocketType::DGRAM,
                SocketFlags::CLOEXEC,
                Some(netlink::SOCK_DIAG),
            );
            let finder = Finder {
                diagnostics: diagnostics.ok(),
                cgroup: self.cgroup.clone(),
                depth: self.depth,
            };
            Ok((listeners.collect::<io::Result<_>>()?, finder))
        })
    }

    fn listen(&self, door: &Door) -> io::Result<OwnedFd> {
        let name = match door {
            Door::Tcp(address, _) => return Ok(TcpListener::bind(address)?.into()),
            Door::Ssh => SSH_SOCKET,
            Door::Agent(_) => AGENT_SOCKET,
        };
        let path = format!("/proc/self/fd/{}/{name}", self.sockets.as_raw_fd());
        let listener = UnixListener::bind(&path)?;
        fs::set_permissions(path, PermissionsExt::from_mode(0o666))?;
        Ok(listener.into())
    }
}

/// A running gateway. It forwards nothing except while [`Self::record`] runs. Dropping it ends it.
pub(crate) struct Gateway {
    process: Child,
    link: UnixStream,
    finder: Finder,
}

impl Gateway {
    /// The gateway dies with the thread that calls this.
    pub(crate) fn start(plan: &Plan, site: &Site) -> Result<Self, GatewayError> {
        let (listeners, finder) = site.open(&plan.setup.doors)?;
        let (link, theirs) = UnixStream::pair()?;
        let channel = Channel::from(OwnedFd::from(link.try_clone()?));
        let process = helper(MARKER)
            .envs(plan.trust.iter().cloned())
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .spawn()?;
        let gateway = Self {
            process,
            link,
            finder,
        };
        let ready = channel.send(&plan.setup).and_then(|()| {
            listeners.iter().try_for_each(|fd| channel.send_fd(fd))?;
            channel.receive::<Result<(), String>>()
        });
        ready.map_err(io::Error::other)?.map_err(io::Error::other)?;
        Ok(gateway)
    }

    /// Serves the sandbox while `command` runs it to its end. `write` gets each event, with the
    /// sandbox's pids of the processes that held its connection. It must put the event after all that
    /// the kernel has seen so far, and say whether it could.
    pub(crate) fn record<T>(
        self,
        write: impl FnMut(Event, &[u32]) -> bool + Send,
        command: impl FnOnce() -> T,
    ) -> T {
        let holders = |client| self.finder.holders(client);
        reports::record(&self.link, holders, write, command)
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
