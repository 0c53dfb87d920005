//! What to record and how, and why a run may be refused before it starts.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use deed_evidence::Text;

use crate::gateway::Endpoint;
use crate::{Agent, AllowedHost, Caller, Follower, LiveJudge, PublishedPort, Stage};

/// Which files the command starts with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Root {
    /// The host's, copy-on-write.
    #[default]
    Host,
    /// The host's system programs, and a made-up rest.
    Clean,
}

/// Which network the command is on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Net {
    /// Only a loopback of its own.
    #[default]
    None,
    /// The host's, with its local services.
    Host,
}

/// A timestamp authority.
#[derive(Clone, Debug)]
pub struct Authority {
    /// Where it answers.
    pub url: String,
    /// Gets a token from a URL for a statement. The recorder is root, so this must use another process.
    pub ask: fn(&Caller, &str, &str) -> Result<deed_evidence::Token, String>,
}

/// Everything that decides a run. Relative paths start at the current folder.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Who runs it.
    pub caller: Caller,
    /// Where the evidence goes; by default, a new file in `$DEED_HOME/runs`.
    pub output: Option<PathBuf>,
    /// The signing key; by default `$DEED_HOME/key`, made on first use.
    pub key: Option<PathBuf>,
    /// The file that the run's receipts are appended to.
    pub receipt: Option<PathBuf>,
    /// Whether the run takes its key's next number. A run whose evidence is thrown away should not.
    #[doc(hidden)]
    pub numbered: bool,
    /// Who stamps the run's start. The seal is for the caller to have stamped.
    #[doc(hidden)]
    pub timestamp: Option<Authority>,
    /// Sealed with the evidence.
    pub labels: BTreeMap<String, String>,
    /// Sealed with the evidence as they are, for `--policy @sealed`. The recorder does not parse them.
    pub policies: Vec<deed_evidence::PolicyText>,
    /// Whether to store the output and the content of small changed files.
    pub content: bool,
    /// Whether to put the run on the caller's list of runs.
    #[doc(hidden)]
    pub listed: bool,
    /// The size of the caller's store, if copies are to be kept there for `deed undo`. It needs `listed` and `content`.
    #[doc(hidden)]
    pub undo_limit: Option<u64>,
    /// The folder to work in; by default the git top level, or else the current folder.
    pub workspace: Option<PathBuf>,
    /// Further files and folders whose changes are real.
    pub live: Vec<PathBuf>,
    /// Whether the workspace's changes are thrown away too.
    pub discard: bool,
    /// Which files the command starts with.
    pub root: Root,
    /// A Docker image whose files and variables the command starts with, whatever `root` says.
    pub image: Option<String>,
    /// Variables to set, or with no value to pass on from the caller.
    pub env: Vec<(OsString, Option<OsString>)>,
    /// Which network the command is on.
    pub net: Net,
    /// The hosts that it may reach through the gateway.
    pub allow_hosts: Vec<AllowedHost>,
    /// Whether it may have the caller's SSH agent sign.
    pub ssh_agent: bool,
    /// Whether it may have the caller's gpg-agent sign.
    pub gpg_agent: bool,
    /// Whether the gateway ends TLS for the model's hosts, so as to witness the conversation.
    pub open_tls: bool,
    /// Those of `allow_hosts` that belong to the agent's maker.
    pub(crate) model_hosts: Vec<AllowedHost>,
    /// The folders and files in which the agent keeps its login.
    pub(crate) agent_state: Vec<PathBuf>,
    /// The folder of the agent's state, on any network.
    pub(crate) agent_home: Option<PathBuf>,
    /// What the agent runs or obeys there.
    pub(crate) agent_settings: Vec<PathBuf>,
    /// The APIs that it may call through the gateway, which keeps their keys. Unused with [`Net::Host`].
    pub(crate) endpoints: Vec<Endpoint>,
    /// The agent CLI that the command runs, whose state, hosts and keys it is then given.
    pub agent: Option<Agent>,
    /// Further canonical folders that are shown copy-on-write, whatever the root.
    pub(crate) copied: Vec<PathBuf>,
    /// The same, even inside a live folder.
    pub(crate) thrown_away: Vec<PathBuf>,
    /// Canonical files in live folders that the command may read but not change.
    #[doc(hidden)]
    pub read_only: Vec<PathBuf>,
    /// Files and folders that the command can neither read nor make.
    pub hide: Vec<PathBuf>,
    /// Files and folders that it may read, but neither change nor make.
    pub protect: Vec<PathBuf>,
    /// Whether to hide the caller's credentials and the agent's stored login, and to protect
    /// what git and agent CLIs would run later.
    pub guard: bool,
    /// Judges the run as it goes, and so may end it.
    #[doc(hidden)]
    pub stop_on: Option<Arc<dyn LiveJudge>>,
    /// Reads the evidence as it grows.
    #[doc(hidden)]
    pub follower: Option<Arc<dyn Follower>>,
    /// The ports of the host's loopback that lead into the sandbox. Refused with [`Net::Host`].
    pub publish: Vec<PublishedPort>,
    /// A made-up scene to run in, in place of a workspace of the host's.
    #[doc(hidden)]
    pub stage: Option<Stage>,
    /// The paths that the rules name, to be searched for links however large the home folder is. Each
    /// begins with `/`, `~`, `$WORKSPACE` or `$GIT_DIR`. A name `*` stands for any one, and a last `**`
    /// for all below.
    pub places: Vec<Text>,
    /// When to end the command.
    pub timeout: Option<Duration>,
    /// The most bytes of memory.
    pub memory: Option<u64>,
    /// The most processes and threads at once.
    pub pids: Option<u64>,
}

impl Options {
    /// The defaults, for this command and caller.
    pub fn new(command: Vec<OsString>, caller: Caller) -> Self {
        Self {
            command,
            caller,
            output: None,
            key: None,
            receipt: None,
            numbered: true,
            timestamp: None,
            labels: BTreeMap::new(),
            policies: Vec::new(),
            content: true,
            listed: false,
            undo_limit: None,
            workspace: None,
            live: Vec::new(),
            discard: false,
            root: Root::default(),
            image: None,
            env: Vec::new(),
            net: Net::default(),
            allow_hosts: Vec::new(),
            ssh_agent: false,
            gpg_agent: false,
            open_tls: true,
            model_hosts: Vec::new(),
            agent_state: Vec::new(),
            agent_home: None,
            agent_settings: Vec::new(),
            endpoints: Vec::new(),
            agent: None,
            copied: Vec::new(),
            thrown_away: Vec::new(),
            read_only: Vec::new(),
            hide: Vec::new(),
            protect: Vec::new(),
            guard: false,
            stop_on: None,
            follower: None,
            publish: Vec::new(),
            stage: None,
            places: Vec::new(),
            timeout: None,
            memory: None,
            pids: None,
        }
    }
}

/// Why the options cannot be carried out. The command has not started.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// The caller's ids could not be read or taken on.
    #[error("cannot act as the calling user")]
    Caller(#[source] io::Error),
    /// `SUDO_UID` names no account.
    #[error("SUDO_UID is {0}, and no user has that id; unset it to run the command as root")]
    UnknownUser(u32),
    /// A variable to pass on is not set.
    #[error(
        "--env {0}: that variable is not set; export it, or give it a value with --env {0}=VALUE"
    )]
    UnsetVariable(Text),
    /// The evidence's name is taken.
    #[error(
        "{0} already exists, and evidence is never overwritten; remove it or give -o another name"
    )]
    Exists(Text),
    /// A path cannot be reached, read or made.
    #[error("cannot use {path} as {role}")]
    Path {
        /// The path, as it was given.
        path: Text,
        /// What it was meant for.
        role: &'static str,
        /// What went wrong.
        source: io::Error,
    },
}

impl SetupError {
    pub(crate) fn path(
        path: &std::path::Path,
        role: &'static str,
    ) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Path {
            path: path.into(),
            role,
            source,
        }
    }
}
