//! Lists the hosts that a run reached or tried, and the flag that would allow each refused one.

use std::collections::BTreeMap;

use deed_evidence::{Errno, Event, Header, Kind, Net, Text, gateway};
use deed_judge::model::is_connecting;
use serde::Serialize;

/// How many hosts are kept of each outcome.
const MAX_HOSTS: usize = 100;
/// How the gateway refuses a host.
const EACCES: Errno = Errno(13);
const DNS_PORT: u16 = 53;

#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Hosts {
    pub(super) reached: Vec<Host>,
    /// Those that the sandbox does not allow.
    pub(super) refused: Vec<Host>,
    /// Those that it allows, and that could not be reached.
    pub(super) failed: Vec<Host>,
    /// Whether names were looked up in a sandbox that has no resolver, so that they are not known.
    pub(super) refused_lookups: bool,
    /// Whether there were more hosts than are listed.
    pub(super) more: bool,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Host {
    /// Its name, or else its address.
    pub(super) host: Text,
    /// `None` if only its name was looked up.
    pub(super) port: Option<u16>,
    /// Whether it is where one of the run's model endpoints leads.
    pub(super) endpoint: bool,
    /// Whether only the agent CLI asked for it, by itself.
    pub(super) housekeeping: bool,
    /// The flag of `deed run` that would allow it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) flag: Option<String>,
}

impl Host {
    /// As `--allow-host` takes it. A host with no port stands for the ports of HTTP and HTTPS.
    pub(super) fn name(&self) -> String {
        match self.port.filter(|port| ![80, 443].contains(port)) {
            None => self.host.to_string(),
            Some(port) if self.host.contains(&b':') => format!("[{}]:{port}", self.host),
            Some(port) => format!("{}:{port}", self.host),
        }
    }
}

enum Outcome {
    Reached,
    Refused,
    Failed,
}

/// Whether the event tried a host that the sandbox does not allow.
pub(super) fn is_refused(event: &Event, net: Net) -> bool {
    match (event.kind, event.addr, event.port) {
        (Kind::Request, ..) => event.error == Some(EACCES),
        (Kind::Connect | Kind::Send, Some(addr), Some(1..)) if !matches!(net, Net::Host) => {
            // The sandbox's own loopback is no other host.
            let is_own = addr.is_loopback() || addr.is_unspecified();
            event.error.is_some() && !is_connecting(event) && !is_own
        }
        _ => false,
    }
}

pub(super) struct HostCounter<'a> {
    header: &'a Header,
    net: Net,
    /// For each outcome, the hosts by [`Host::name`].
    by_outcome: [BTreeMap<String, Host>; 3],
    refused_lookups: bool,
    more: bool,
}

impl<'a> HostCounter<'a> {
    pub(super) fn new(header: &'a Header) -> Self {
        Self {
            header,
            net: header.net(),
            by_outcome: Default::default(),
            refused_lookups: false,
            more: false,
        }
    }

    pub(super) fn follow(&mut self, event: &Event, housekeeping: bool) {
        match event.kind {
            Kind::Request if let Some(host) = &event.host => {
                let outcome = match event.error {
                    None => Outcome::Reached,
                    _ if is_refused(event, self.net) => Outcome::Refused,
                    Some(_) => Outcome::Failed,
                };
                let is_lookup = event.call.as_deref() == Some(b"lookup");
                let port = event.port.filter(|_| !is_lookup);
                self.add(outcome, host.clone(), port, housekeeping);
            }
            Kind::Connect | Kind::Send => self.follow_socket(event, housekeeping),
            _ => {}
        }
    }

    fn follow_socket(&mut self, event: &Event, housekeeping: bool) {
        // What goes through the gateway is told again as a request. Port 0 only asks for a route.
        let addr = event.addr.filter(|&it| !gateway::owns(it));
        let (Some(addr), Some(port @ 1..)) = (addr, event.port) else {
            return;
        };
        let succeeded = event.error.is_none() || is_connecting(event);
        let outcome = match self.net {
            Net::Host if succeeded => Outcome::Reached,
            Net::Host => Outcome::Failed,
            _ if port == DNS_PORT => return self.refused_lookups |= !housekeeping,
            _ if is_refused(event, self.net) => Outcome::Refused,
            _ => return,
        };
        self.add(
            outcome,
            addr.to_string().as_str().into(),
            Some(port),
            housekeeping,
        );
    }

    fn add(&mut self, outcome: Outcome, host: Text, port: Option<u16>, housekeeping: bool) {
        // The command chooses the name, and a user may paste the flag into a shell.
        let is_plain = host
            .iter()
            .all(|it| it.is_ascii_alphanumeric() || b".-_:".contains(it));
        let is_safe = is_plain && !host.starts_with(b"-") && !host.is_empty();
        let mut new = Host {
            endpoint: port.is_some_and(|port| self.header.is_endpoint(&host, port)),
            host,
            port,
            housekeeping,
            flag: None,
        };
        let name = new.name();
        if is_safe && matches!(outcome, Outcome::Refused) {
            let quote = if name.contains('[') { "'" } else { "" };
            new.flag = Some(format!("--allow-host {quote}{name}{quote}"));
        }
        let hosts = &mut self.by_outcome[outcome as usize];
        if hosts.len() < MAX_HOSTS || hosts.contains_key(&name) {
            hosts.entry(name).or_insert(new).housekeeping &= housekeeping;
        } else {
            self.more = true;
        }
    }

    pub(super) fn finish(self) -> Hosts {
        let [reached, refused, mut failed] = self.by_outcome;
        failed.retain(|name, _| !reached.contains_key(name));
        let [reached, refused, failed] = [reached, refused, failed].map(|hosts| {
            let mut hosts = Vec::from_iter(hosts.into_values());
            hosts.sort_by_key(|host| host.housekeeping);
            hosts
        });
        Hosts {
            reached,
            refused,
            failed,
            refused_lookups: self.refused_lookups,
            more: self.more,
        }
    }
}
