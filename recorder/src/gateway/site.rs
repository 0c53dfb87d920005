//! Makes the gateway's sockets inside a sandbox that has yet to run its command.

use std::fs::{self, File};
use std::io;
use std::net::{TcpListener, UdpSocket};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use rustix::net::{AddressFamily, SocketFlags, SocketType, netlink};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::addresses::{
    ADDRESS, GPG_AGENT_SOCKET, GPG_HOME, RESOLVER_PORT, SOCKET_FOLDER, SSH_AGENT_SOCKET, SSH_SOCKET,
};
use super::clients::{self, Finder};
use super::protocol::{Door, Service, Setup};
use super::steering;
use crate::pass_on_panic;

/// The parts of a sandbox that a gateway attaches to.
pub(crate) struct Site {
    /// Its network namespace, with the loopback up.
    network: OwnedFd,
    /// Its [`SOCKET_FOLDER`].
    sockets: OwnedFd,
    cgroup: PathBuf,
    depth: usize,
}

/// What [`Site::open`] made.
pub(super) struct Sockets {
    /// One for each door, in order.
    pub(super) listeners: Vec<OwnedFd>,
    pub(super) finder: Finder,
    /// Direct connections reach the gateway while these are open.
    pub(super) steering: Option<[OwnedFd; 2]>,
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

    /// Makes the sandbox's GnuPG home. `owner` is the command's user and group, as the host numbers them.
    pub(super) fn make_gpg_home(
        &self,
        files: &[(&str, Vec<u8>)],
        (uid, gid): (u32, u32),
    ) -> io::Result<()> {
        let home = self.path(GPG_HOME);
        fs::create_dir(&home)?;
        fs::set_permissions(&home, PermissionsExt::from_mode(0o700))?;
        for (name, content) in files {
            fs::write(home.join(name), content)?;
            chown(home.join(name), Some(uid), Some(gid))?;
        }
        chown(home, Some(uid), Some(gid))
    }

    pub(super) fn open(&self, setup: &Setup) -> io::Result<Sockets> {
        self.within(|| {
            let listeners = setup.doors.iter().map(|door| self.listen(door));
            let listeners = listeners.collect::<io::Result<Vec<_>>>()?;
            let mut doors = setup.doors.iter().zip(&listeners);
            let direct = doors.find(|(door, _)| matches!(door, Door::Tcp(_, Service::Direct)));
            let steering = direct.and_then(|(_, listener)| {
                let steered = self.steer(setup, listener);
                let warn = |error: &io::Error| {
                    log::warn!("programs that ignore HTTPS_PROXY will reach no host: cannot attach an sk_lookup program: {error}");
                };
                steered.inspect_err(warn).ok()
            });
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
            Ok(Sockets {
                listeners,
                finder,
                steering,
            })
        })
    }

    fn steer(&self, setup: &Setup, listener: &OwnedFd) -> io::Result<[OwnedFd; 2]> {
        let addresses = setup.allowed.addresses();
        let steering = steering::steer(self.network.as_fd(), listener.as_fd(), &addresses)?;
        // With no address but 127.0.0.1, glibc answers no look-up for IPv4 that has AI_ADDRCONFIG set.
        steering::add_address(ADDRESS)?;
        addresses.into_iter().try_for_each(steering::add_address)?;
        Ok(steering)
    }

    fn listen(&self, door: &Door) -> io::Result<OwnedFd> {
        let path = self.path(match door {
            Door::Tcp(address, _) => return Ok(TcpListener::bind(address)?.into()),
            Door::Resolver => return Ok(UdpSocket::bind((ADDRESS, RESOLVER_PORT))?.into()),
            Door::Ssh => SSH_SOCKET,
            Door::SshAgent(_) => SSH_AGENT_SOCKET,
            Door::GpgAgent(_) => GPG_AGENT_SOCKET,
        });
        let listener = UnixListener::bind(&path)?;
        fs::set_permissions(path, PermissionsExt::from_mode(0o666))?;
        Ok(listener.into())
    }

    fn path(&self, name: &str) -> PathBuf {
        format!("/proc/self/fd/{}/{name}", self.sockets.as_raw_fd()).into()
    }
}
