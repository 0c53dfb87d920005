//! Finds the process behind a connection to the gateway: the one that holds its socket now, and that
//! the kernel saw connect.

use std::collections::HashMap;
use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use deed_evidence::{Errno, Event, Kind, Text};
use rustix::net::{RecvFlags, SendFlags};

use super::addresses::{ADDRESS, RESOLVER_PORT};
use super::protocol::Client;

/// Who may have made a connection.
#[derive(Default)]
pub(crate) struct Holders {
    /// The pids, inside the sandbox, of the processes that hold the client's socket.
    pids: Vec<u32>,
    /// Where it connected to.
    to: Option<SocketAddr>,
}

impl Holders {
    /// Whether the socket is still held. Who made a closed one is only a guess.
    pub(super) fn is_held(&self) -> bool {
        !self.pids.is_empty()
    }
}

#[derive(Clone, PartialEq)]
struct Connector {
    pid: u32,
    process: u64,
    exe: Option<Text>,
}

/// What the kernel's events say about the sandbox's connections.
#[derive(Default)]
pub(crate) struct Connectors {
    /// The processes that have connected a socket or asked the resolver, by their pid in the sandbox.
    by_pid: HashMap<u32, Connector>,
    /// The host that each stand-in address stands for.
    hosts: HashMap<IpAddr, Text>,
    /// How many connections to each stand-in have no request yet, and who made them if one process did.
    unreported: HashMap<SocketAddr, (usize, Option<Connector>)>,
}

impl Connectors {
    pub(crate) fn name(&mut self, address: IpAddr, host: &str) {
        self.hosts.insert(address, host.into());
    }

    /// Also gives an event about a stand-in address its host.
    pub(crate) fn observe(&mut self, event: &mut Event) {
        match event.kind {
            Kind::Connect | Kind::Send => self.observe_socket(event),
            Kind::Exec if event.error.is_none() => {
                if let Some(connector) = self.by_pid.get_mut(&event.pid) {
                    connector.exe.clone_from(&event.exe);
                }
            }
            // Not at its exit: a process may end between its request and the record of that.
            Kind::Fork => {
                _ = event
                    .target_pid
                    .map(|pid| self.by_pid.remove(&(pid as u32)))
            }
            _ => {}
        }
    }

    fn observe_socket(&mut self, event: &mut Event) {
        event.host = event.addr.and_then(|it| self.hosts.get(&it).cloned());
        let to = event.addr.zip(event.port).map(SocketAddr::from);
        if event.kind == Kind::Send && to != Some((ADDRESS, RESOLVER_PORT).into()) {
            return;
        }
        let connector = Connector {
            pid: event.pid,
            process: event.process,
            exe: event.exe.clone(),
        };
        let has_begun = event
            .error
            .is_none_or(|it| it == Errno(libc::EINPROGRESS as u16));
        if let Some(to) = to.filter(|_| has_begun && event.host.is_some()) {
            let (count, only) = self.unreported.entry(to).or_default();
            *only = Some(connector.clone()).filter(|it| *count == 0 || only.as_ref() == Some(it));
            *count += 1;
        }
        self.by_pid.insert(event.pid, connector);
    }

    /// Puts the event down to the one connector that holds the socket, or if that is closed, to the one
    /// that has connected to its address. Otherwise a rule about the process stays undecided.
    pub(crate) fn attribute(&mut self, event: &mut Event, holders: &Holders) {
        self.identify(event, holders);
        if let Some((count, _)) = holders.to.and_then(|to| self.unreported.get_mut(&to)) {
            *count = count.saturating_sub(1);
        }
    }

    /// The same for an event that is not recorded, and so uses up no connection.
    pub(crate) fn identify(&self, event: &mut Event, holders: &Holders) {
        let unreported = holders.to.and_then(|to| self.unreported.get(&to));
        let unreported = unreported.filter(|(count, _)| *count > 0 && holders.pids.is_empty());
        let only = unreported.and_then(|(_, only)| only.as_ref());
        let holding = holders.pids.iter().filter_map(|pid| self.by_pid.get(pid));
        if let [it] = Vec::from_iter(holding.chain(only))[..] {
            (event.pid, event.process, event.exe) = (it.pid, it.process, it.exe.clone());
        }
    }
}

pub(super) struct Finder {
    /// A `NETLINK_SOCK_DIAG` socket of the sandbox's network, if the kernel has those.
    pub(super) diagnostics: Option<OwnedFd>,
    /// The sandbox's cgroup.
    pub(super) cgroup: PathBuf,
    /// How many pid namespaces down the sandbox's is. A container's lies between.
    pub(super) depth: usize,
}

impl Finder {
    pub(super) fn holders(&self, client: Client) -> Holders {
        let holding = |inode: Option<u32>| {
            let link = inode.map(|it| format!("socket:[{it}]"));
            let mut pids = members(&self.cgroup);
            pids.retain(|pid| link.as_ref().is_some_and(|link| holds(*pid, link)));
            pids
        };
        let resolver = (ADDRESS, RESOLVER_PORT).into();
        let (pids, to) = match client {
            Client::Process(pid) => (vec![pid], None),
            Client::Tcp { from, to } => {
                (holding(self.inode(libc::IPPROTO_TCP, from, to)), Some(to))
            }
            // For UDP, the kernel takes the two addresses the other way round.
            Client::Udp { from } => (holding(self.inode(libc::IPPROTO_UDP, resolver, from)), None),
        };
        let inside = |pid| numbers(pid)?.get(self.depth).copied();
        let pids = pids.into_iter().filter_map(inside).collect();
        Holders { pids, to }
    }

    /// Asks for one socket by its addresses, as sock_diag(7) describes; /proc/net/tcp would walk the
    /// whole machine's hash table.
    fn inode(&self, protocol: i32, from: SocketAddr, to: SocketAddr) -> Option<u32> {
        const SOCK_DIAG_BY_FAMILY: u16 = 20;
        const REQUEST_BYTES: u32 = 72;
        const STATE: usize = 17;
        const LISTENING: u8 = 10;
        const INODE: std::ops::Range<usize> = 84..88;
        let family = if from.is_ipv4() {
            libc::AF_INET
        } else {
            libc::AF_INET6
        };
        let padded = |address: SocketAddr| match address.ip() {
            IpAddr::V4(address) => (u128::from(address.to_bits()) << 96).to_be_bytes(),
            IpAddr::V6(address) => address.octets(),
        };
        let (sequence_and_port, any_state, any_device, any_cookie) =
            ([0; 8], [!0; 4], [0; 4], [!0; 8]);
        let request = [
            &REQUEST_BYTES.to_ne_bytes()[..],
            &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
            &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
            &sequence_and_port,
            &[family as u8, protocol as u8, 0, 0],
            &any_state,
            &from.port().to_be_bytes(),
            &to.port().to_be_bytes(),
            &padded(from),
            &padded(to),
            &any_device,
            &any_cookie,
        ];
        let socket = self.diagnostics.as_ref()?;
        rustix::net::send(socket, &request.concat(), SendFlags::empty()).ok()?;
        let mut reply = [0; 512];
        rustix::net::recv(socket, &mut reply, RecvFlags::DONTWAIT).ok()?;
        let inode = u32::from_ne_bytes(reply[INODE].try_into().ok()?);
        // Where the connection is gone, the kernel falls back on whatever listens on its port.
        let found = reply[4..6] == SOCK_DIAG_BY_FAMILY.to_ne_bytes() && reply[STATE] != LISTENING;
        (found && inode != 0).then_some(inode)
    }
}

/// The host's pids of the processes in a cgroup and in those below it.
pub(super) fn members(cgroup: &Path) -> Vec<u32> {
    let listed = fs::read_to_string(cgroup.join("cgroup.procs")).unwrap_or_default();
    let entries = fs::read_dir(cgroup).into_iter().flatten().flatten();
    let below = entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir()));
    let own = listed.lines().filter_map(|pid| pid.parse().ok());
    own.chain(below.flat_map(|entry| members(&entry.path())))
        .collect()
}

fn holds(pid: u32, link: &str) -> bool {
    let fds = fs::read_dir(format!("/proc/{pid}/fd"));
    let mut fds = fds.into_iter().flatten().flatten();
    fds.any(|fd| fd.path().read_link().is_ok_and(|it| it.as_os_str() == link))
}

/// A process's numbers, from this pid namespace inwards.
pub(super) fn numbers(pid: u32) -> Option<Vec<u32>> {
    // The process's name is in there, and need not be UTF-8.
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let numbers = status.lines().find_map(|it| it.strip_prefix("NSpid:"))?;
    numbers
        .split_whitespace()
        .map(|it| it.parse().ok())
        .collect()
}
