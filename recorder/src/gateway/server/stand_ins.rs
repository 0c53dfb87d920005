//! The address that each allowed name has inside the sandbox.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::gateway::addresses;
use crate::gateway::hosts::Target;

#[derive(Default)]
pub(super) struct StandIns(Mutex<Table>);

#[derive(Default)]
struct Table {
    addresses: HashMap<String, Ipv4Addr>,
    names: HashMap<IpAddr, String>,
}

impl StandIns {
    /// The name's address, and whether it was assigned just now. `None` if none is left.
    pub(super) fn assign(&self, name: &str) -> Option<(Ipv4Addr, bool)> {
        let mut table = self.table();
        if let Some(address) = table.addresses.get(name) {
            return Some((*address, false));
        }
        let address = addresses::stand_in(table.addresses.len())?;
        table.addresses.insert(name.into(), address);
        table.names.insert(address.into(), name.into());
        Some((address, true))
    }

    /// Where a connection to this address is meant to go. An address with no name means itself.
    pub(super) fn target(&self, to: SocketAddr) -> Target {
        let name = self.table().names.get(&to.ip()).cloned();
        Target::new(&name.unwrap_or_else(|| to.ip().to_string()), to.port())
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
