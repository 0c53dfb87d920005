//! One thing that a process did.

use std::fmt;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::{Errno, Gap, Text};

/// What an event is. Each kind names the fields of [`Event`] that it fills, beside `path`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// A new process: `target` and `target_pid` name the child. Threads are not processes.
    Fork,
    /// A program was started: `argv`, `cwd`. For a `#!` script, `path` is the script and `exe` its interpreter.
    Exec,
    /// A process ended: `status` or `signal`.
    Exit,
    /// A file or folder was opened: `access`.
    Open,
    /// Bytes left a file, by any means.
    Read,
    /// Bytes entered a file, by any means.
    Write,
    /// A folder was listed.
    List,
    /// A file, FIFO or socket file was made: `mode`.
    Create,
    /// A file's length was set.
    Truncate,
    /// A name was removed.
    Unlink,
    /// `path` became `to`; with `exchange`, `to` also became `path`.
    Rename,
    /// `to` is a new hard link to `path`.
    Link,
    /// `path` is a new symbolic link, whose text is `name`.
    Symlink,
    /// A folder was made: `mode`.
    Mkdir,
    /// A folder was removed.
    Rmdir,
    /// Permissions were set: `mode`.
    Chmod,
    /// The owner was set: `uid`, `gid`.
    Chown,
    /// The extended attribute `name` was set or removed.
    Xattr,
    /// A socket was connected: `addr` and `port`, or `path`.
    Connect,
    /// A socket was given an address.
    Bind,
    /// A socket began to listen on an address.
    Listen,
    /// A connection from an address was accepted.
    Accept,
    /// Bytes were sent to an address.
    Send,
    /// A request went through the gateway: `host`, `port`. A name that the gateway refused to look
    /// up has `call` set to `lookup`, and port 53.
    Request,
    /// `signal` was sent to `target`.
    Signal,
    /// Another process was traced, or its memory or descriptors were reached.
    Ptrace,
    /// Ids, capabilities or namespaces were changed, or a `call` that the sandbox refuses was tried.
    Privilege,
    /// The process changed its view of the file tree: `call`.
    Mount,
    /// A process wrote `data` to the stream that `name` gives: `stdout` or `stderr`.
    Output,
    /// Something may have been missed: `gap`.
    Gap,
    /// The value of the secret `name`, from the file `path`, was in a request to a model: `host`, `port`.
    Secret,
}

impl Kind {
    /// Every kind. A kind's place here is its code in a file, so new ones go last.
    pub const ALL: &[Self] = &[
        Self::Fork,
        Self::Exec,
        Self::Exit,
        Self::Open,
        Self::Read,
        Self::Write,
        Self::List,
        Self::Create,
        Self::Truncate,
        Self::Unlink,
        Self::Rename,
        Self::Link,
        Self::Symlink,
        Self::Mkdir,
        Self::Rmdir,
        Self::Chmod,
        Self::Chown,
        Self::Xattr,
        Self::Connect,
        Self::Bind,
        Self::Listen,
        Self::Accept,
        Self::Send,
        Self::Request,
        Self::Signal,
        Self::Ptrace,
        Self::Privilege,
        Self::Mount,
        Self::Output,
        Self::Gap,
        Self::Secret,
    ];

    /// The kind's name in policies and output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fork => "fork",
            Self::Exec => "exec",
            Self::Exit => "exit",
            Self::Open => "open",
            Self::Read => "read",
            Self::Write => "write",
            Self::List => "list",
            Self::Create => "create",
            Self::Truncate => "truncate",
            Self::Unlink => "unlink",
            Self::Rename => "rename",
            Self::Link => "link",
            Self::Symlink => "symlink",
            Self::Mkdir => "mkdir",
            Self::Rmdir => "rmdir",
            Self::Chmod => "chmod",
            Self::Chown => "chown",
            Self::Xattr => "xattr",
            Self::Connect => "connect",
            Self::Bind => "bind",
            Self::Listen => "listen",
            Self::Accept => "accept",
            Self::Send => "send",
            Self::Request => "request",
            Self::Signal => "signal",
            Self::Ptrace => "ptrace",
            Self::Privilege => "privilege",
            Self::Mount => "mount",
            Self::Output => "output",
            Self::Gap => "gap",
            Self::Secret => "secret",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

/// Where an event's name or address came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Source {
    /// The object that the operation itself used.
    Kernel,
    /// The call's descriptor, looked up as the call returned. Another thread could race it.
    Descriptor,
    /// The call's argument, read as the call returned. Another thread could race it.
    Argument,
    /// The network gateway.
    Gateway,
}

/// What a file was opened for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// Reading only.
    Read,
    /// Writing only.
    Write,
    /// Both.
    ReadWrite,
}

/// One thing that a process did or tried. A field that the kind should fill and that is `None`
/// could not be read: it is unknown, not empty. It serializes as a line of `deed show --format jsonl`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// Its place in the run, from 0. The writer assigns it.
    pub seq: u64,
    /// Nanoseconds since the command started. Not strictly rising: `seq` is the order.
    pub time_ns: u64,
    /// What happened.
    pub kind: Kind,
    /// Who did it: an id from 1 that is never reused in a run, or 0 for no process.
    pub process: u64,
    /// The process's number inside the sandbox.
    pub pid: u32,
    /// The program that the process runs; on a successful `exec`, the new one.
    pub exe: Option<Text>,
    /// The file, as the sandbox names it. One with no place in its tree has no leading slash: `memfd:x`.
    pub path: Option<Text>,
    /// The new name, on `rename` and `link`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Text>,
    /// The names that the file had when the run began, if it had several. The first stands for the
    /// file, so a later event on that file may give the first alone, or none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub links: Option<Vec<Text>>,
    /// The path that an `open` asked for, where that led to `path` through a symbolic link.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<Text>,
    /// Why the call failed.
    pub error: Option<Errno>,
    /// Where the name or address came from.
    pub source: Source,
    /// How many alike calls in a row this event sums; at least 1.
    #[serde(skip_serializing_if = "is_single")]
    pub count: u64,
    /// How many bytes moved, or were mapped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// What an `open` asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
    /// Whether `path` is known to be a folder.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub folder: bool,
    /// Whether the file was still open after losing the name `path`, which may be another file's by now.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub deleted: bool,
    /// Whether a `rename` swapped its two names.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub exchange: bool,
    /// Permission bits, with setuid, setgid and sticky.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<u32>,
    /// A user id that was set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<u32>,
    /// A group id that was set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gid: Option<u32>,
    /// A symbolic link's text, an attribute's name, a mount's type, a secret's name, or the program
    /// of a signalled process that began before the recording.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Text>,
    /// The whole argument list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub argv: Option<Vec<Text>>,
    /// The working folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<Text>,
    /// The exit status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u8>,
    /// The signal that was sent, or that ended the process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<u8>,
    /// The other process, by id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<u64>,
    /// The other process, by number, as `kill` takes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_pid: Option<i32>,
    /// An IP address. An IPv4 address mapped into IPv6 is given as IPv4.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub addr: Option<IpAddr>,
    /// A TCP or UDP port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
    /// A host name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<Text>,
    /// The system call, where the kind alone does not tell it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<Text>,
    /// What was written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Text>,
    /// What may have been missed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gap: Option<Box<Gap>>,
}

fn is_single(count: &u64) -> bool {
    *count <= 1
}

impl Event {
    /// A successful event from the kernel, with nothing else filled in.
    pub fn new(kind: Kind) -> Self {
        Self {
            seq: 0,
            time_ns: 0,
            kind,
            process: 0,
            pid: 0,
            exe: None,
            path: None,
            to: None,
            links: None,
            via: None,
            error: None,
            source: Source::Kernel,
            count: 1,
            bytes: None,
            access: None,
            folder: false,
            deleted: false,
            exchange: false,
            mode: None,
            uid: None,
            gid: None,
            name: None,
            argv: None,
            cwd: None,
            status: None,
            signal: None,
            target: None,
            target_pid: None,
            addr: None,
            port: None,
            host: None,
            call: None,
            data: None,
            gap: None,
        }
    }
}

impl From<Gap> for Event {
    fn from(gap: Gap) -> Self {
        Self {
            gap: Some(Box::new(gap)),
            ..Self::new(Kind::Gap)
        }
    }
}
