//! Where the sandbox finds the network gateway. Events name these addresses.

use std::net::{IpAddr, Ipv4Addr};

/// The address of its proxy, its resolver and its model endpoints.
pub const ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 1);
/// The proxy's port, which is above those that the kernel hands out. The endpoints have the next ones.
pub const PROXY_PORT: u16 = 61080;

/// Whether an address is the gateway's. The rest of the /16 of [`ADDRESS`] stands in for allowed hosts.
pub fn owns(address: IpAddr) -> bool {
    matches!(address, IpAddr::V4(it) if it.octets()[..2] == ADDRESS.octets()[..2])
}

/// Whether an address and a port are those of a model's endpoint.
pub fn is_endpoint(address: IpAddr, port: u16) -> bool {
    address == ADDRESS && port > PROXY_PORT
}
