//! Where the sandbox finds the gateway.

use std::net::Ipv4Addr;

pub(super) use deed_evidence::gateway::{ADDRESS, PROXY_PORT};

/// The one listener that takes the connections to every stand-in address and port.
pub(super) const DIRECT_PORT: u16 = PROXY_PORT - 1;
pub(super) const RESOLVER_PORT: u16 = 53;

/// Every sandbox has a private, writable one, which no snapshot covers.
pub(super) const SOCKET_FOLDER: &str = "/dev/shm";
pub(super) const SSH_SOCKET: &str = ".deed-ssh";
pub(super) const SSH_AGENT_SOCKET: &str = ".deed-ssh-agent";
pub(super) const GPG_HOME: &str = ".deed-gnupg";
pub(super) const GPG_AGENT_SOCKET: &str = ".deed-gnupg/S.gpg-agent";

/// The addresses that stand in for allowed names are those that follow [`ADDRESS`] in its /16.
pub(super) fn stand_in(index: usize) -> Option<Ipv4Addr> {
    let first = ADDRESS.to_bits() + 1;
    (first..first | 0xffff).nth(index).map(Ipv4Addr::from_bits)
}
