//! What the recorder and the gateway say to each other.

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr};

use serde::{Deserialize, Serialize};

use super::endpoint::Route;
use super::hosts::{Allowed, Target};

/// The gateway's whole command line.
pub(super) const MARKER: &str = "deed: gateway";

/// The recorder's first message. A listening socket follows for each door, and the gateway answers
/// with a `Result<(), String>`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Setup {
    pub(super) allowed: Allowed,
    /// The hosts and ports at which a model may answer.
    pub(super) models: Vec<Target>,
    pub(super) doors: Vec<Door>,
    pub(super) proxies: Proxies,
    pub(super) uid: u32,
    pub(super) gid: u32,
    pub(super) groups: Vec<u32>,
}

/// A socket that the gateway listens on in the sandbox.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Door {
    Tcp(SocketAddr, Service),
    /// Answers DNS queries.
    Resolver,
    /// Takes `ssh -W`.
    Ssh,
    /// Leads to the caller's SSH agent, at this path.
    SshAgent(OsString),
    /// Leads to the restricted socket of the caller's gpg-agent, at this path.
    GpgAgent(OsString),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Service {
    Proxy,
    Endpoint(Route),
    /// Leads to one port of the host's loopback, for which clients use no proxy.
    Port(Target),
    /// Takes the connections to the addresses that stand in for allowed names.
    Direct,
}

/// The caller's own proxy settings.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Proxies {
    pub(super) http: String,
    pub(super) https: String,
    pub(super) except: String,
}

impl Proxies {
    pub(super) fn of(caller: &crate::Caller) -> Self {
        let text = |name: &str| {
            let names = [name.to_lowercase(), name.into()].map(std::ffi::OsString::from);
            let mut values = names.iter().filter_map(|name| caller.environment.get(name));
            let value = values.find(|value| !value.is_empty());
            value.map_or_else(String::new, |value| value.to_string_lossy().into())
        };
        Self {
            http: text("HTTP_PROXY"),
            https: text("HTTPS_PROXY"),
            except: text("NO_PROXY"),
        }
    }
}

/// The sandbox's end of a connection.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Client {
    Tcp {
        from: SocketAddr,
        to: SocketAddr,
    },
    /// A client of the resolver.
    Udp {
        from: SocketAddr,
    },
    /// By its pid on the host.
    Process(u32),
}

/// A secret to search for in requests to the model.
#[derive(Serialize, Deserialize)]
pub(super) struct Sought {
    /// The recorder's number for it.
    pub(super) index: usize,
    pub(super) text: Vec<u8>,
    /// Whether it is the CLI's own, and so belongs to the model's host if a client logs in with it.
    pub(super) may_be_login: bool,
}

/// From the gateway, as a line of JSON. Once it is recorded, the recorder answers with a line that
/// lists each [`Sought`] that is new. It shuts its side when the sandbox is empty.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Report {
    /// Before even the name is looked up.
    Asked {
        id: u64,
        client: Client,
        target: Target,
    },
    /// Before a byte is forwarded.
    Settled { id: u64, errno: Option<u16> },
    /// Before forwarding bytes that came by a pipe, where the kernel sees no `send`.
    Sending {
        client: Client,
        target: Target,
        bytes: u64,
    },
    /// Before the sandbox is told that this address stands in for this host.
    Named { address: Ipv4Addr, host: String },
    /// Before the sandbox is told that there is no such name.
    LookupRefused { client: Client, host: String },
    /// Before gpg-agent is asked to sign with the key that has this keygrip.
    Signing { client: Client, key: String },
    /// Before the bytes that complete a secret go to the model.
    SecretSent {
        client: Client,
        target: Target,
        index: usize,
    },
    /// Before bytes go to a model without being searched.
    ModelTrafficUnread,
    /// Asks for the secrets in all that the sandbox has read so far.
    CatchUp,
    /// The last one: all that the sandbox asked for has been reported.
    Finished,
}
