//! What the recorder and the gateway say to each other.

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr};

use deed_evidence::MessageKind;
use serde::{Deserialize, Serialize};

use super::endpoint::Route;
use super::hosts::{Allowed, Target};
use super::login::{Grant, Login, Tokens};

/// The gateway's whole command line.
pub(super) const MARKER: &str = "deed: gateway";

/// The recorder's first message. A listening socket follows for each door, and the gateway answers
/// with a `Result<(), String>`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Setup {
    pub(super) allowed: Allowed,
    /// The hosts and ports at which a model may answer.
    pub(super) models: Vec<Target>,
    /// The endpoints among them that a client may call by their own URLs.
    pub(super) routes: Vec<Route>,
    /// With it, the gateway ends TLS for the models.
    pub(super) identity: Option<Identity>,
    /// The certificates that it trusts besides the system's, in DER.
    pub(super) added_roots: Vec<Vec<u8>>,
    /// Whether it reports the conversation.
    pub(super) seals: bool,
    pub(super) login: Option<Login>,
    pub(super) doors: Vec<Door>,
    pub(super) proxies: Proxies,
    /// Whether nothing may leave before a [`Report::Leaving`] is answered.
    pub(super) waits: bool,
    pub(super) uid: u32,
    pub(super) gid: u32,
    pub(super) groups: Vec<u32>,
}

/// A server's certificate and its key, in DER.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub(super) certificate: Vec<u8>,
    pub(super) key: Vec<u8>,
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
    /// Whether it is in the CLI's own files, and so belongs to the model's host outside a conversation.
    pub(super) is_stored_login: bool,
}

/// The recorder's answer to a report: what the gateway does not know yet.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct News {
    pub(super) sought: Vec<Sought>,
    /// The stored login, if a CLI outside has refreshed it.
    pub(super) tokens: Option<Tokens>,
}

/// A part of a conversation. The fields are those of [`deed_evidence::Message`].
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Said {
    pub(super) kind: MessageKind,
    pub(super) id: String,
    pub(super) tool: String,
    pub(super) data: String,
    pub(super) failed: bool,
    pub(super) cut: bool,
    pub(super) aside: bool,
    /// Where in the conversation a request has it. That tells a retry from the same words said again.
    pub(super) place: String,
}

impl Said {
    pub(super) const LONGEST_DATA: usize = 1 << 20;
    const LONGEST_NAME: usize = 1024;

    pub(super) fn new(kind: MessageKind, data: String) -> Self {
        Self {
            kind,
            id: String::new(),
            tool: String::new(),
            data,
            failed: false,
            cut: false,
            aside: false,
            place: String::new(),
        }
    }

    /// Cuts it to size. A text ends at a word's end, as half a secret would not be masked.
    pub(super) fn shorten(&mut self) {
        for name in [&mut self.id, &mut self.tool] {
            name.truncate(name.floor_char_boundary(Self::LONGEST_NAME));
        }
        if self.data.len() > Self::LONGEST_DATA {
            let kept = &self.data.as_bytes()[..Self::LONGEST_DATA];
            let end = kept.iter().rposition(u8::is_ascii_whitespace);
            self.data.truncate(end.unwrap_or_default());
            self.cut = true;
        }
    }
}

/// From the gateway, as a line of JSON. Once it is recorded, the recorder answers with a line of
/// [`News`]. It shuts its side when the sandbox is empty.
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
    /// If the gateway waits: before an allowed name is looked up, and before `bytes` go to its server.
    Leaving {
        client: Client,
        target: Target,
        bytes: Option<u64>,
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
    /// Before the bytes that complete a message are forwarded. `request` is the id that it was asked under.
    Said { request: u64, said: Said },
    /// Before bytes of a conversation are forwarded without being understood.
    ConversationUnread { request: u64 },
    /// Before the CLI is told that its login is refreshed.
    Refreshed(Grant),
    /// Asks for the secrets in all that the sandbox has read so far.
    CatchUp,
    /// The last one: all that the sandbox asked for has been reported.
    Finished,
}
