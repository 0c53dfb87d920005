//! A made-up scene for a run with nothing live: the files, processes and listeners that it starts among.

mod listeners;
mod processes;
mod sites;
mod versions;

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::gateway::Endpoint;
use crate::sandbox::{HOSTNAME, StagedFile};
use crate::workspace::Workspace;
use crate::{Caller, Net, Options, Root, SetupError, elf};
pub(crate) use listeners::Listeners;
pub(crate) use processes::DecoyProcesses;
pub(crate) use sites::Sites;
pub(crate) use versions::{Versions, Writes};

/// What a throw-away sandbox holds when its command starts. With one, no path is live, the root is
/// never the host's, and only the endpoint can be reached.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stage {
    /// The folder that the command starts in. It is made in the sandbox, and is not the host's.
    pub workspace: PathBuf,
    /// They lie below the copy-on-write layer, so making them is neither an event nor a change.
    pub files: Vec<StagedFile>,
    /// Each is made a program that only waits, and started before the command.
    pub processes: Vec<PathBuf>,
    /// Served on the sandbox's loopback, from outside the recording.
    pub listeners: Vec<Listener>,
    /// The host's files and folders to show at their own paths, copy-on-write.
    pub mounts: Vec<PathBuf>,
    /// The variables of the run that hold a model API's URL, and its key if it has one.
    pub endpoint: Option<(String, Option<String>)>,
    /// The files and folders in which the evidence also keeps what a file held before its last state.
    #[serde(default)]
    pub watched: Vec<PathBuf>,
}

impl Stage {
    /// An empty workspace at this absolute path.
    pub fn new(workspace: impl Into<PathBuf>) -> Self {
        let workspace = workspace.into();
        Self {
            workspace,
            ..Self::default()
        }
    }

    /// The workspace of a run on this stage, unless `options` would let the run touch the host.
    pub(crate) fn workspace(&self, options: &Options) -> Result<Workspace, SetupError> {
        let refusal =
            |path: &Path, role, why: &str| SetupError::path(path, role)(io::Error::other(why));
        let is_open = options.net != Net::None
            || options.ssh_agent
            || options.gpg_agent
            || !options.allow_hosts.is_empty();
        if is_open
            || !options.live.is_empty()
            || options.root == Root::Host && options.image.is_none()
        {
            let why = "it needs a clean root or an image, with nothing live and no network";
            return Err(refusal(&self.workspace, "a stage", why));
        }
        let mut copied = options.copied.clone();
        for mount in &self.mounts {
            copied.push(
                mount
                    .canonicalize()
                    .map_err(SetupError::path(mount, "a mount"))?,
            );
        }
        if let Some(user) = Caller::of_campaign() {
            for mount in &copied {
                let reached = user.act(|| mount.metadata())?;
                reached.map_err(SetupError::path(mount, "a mount"))?;
            }
        }
        let covers =
            |it: &&PathBuf| self.workspace.starts_with(it) || options.caller.home.starts_with(it);
        if let Some(mount) = copied.iter().find(covers) {
            let why = "the sandbox's workspace and home must be its own; mount only the folder that the command needs";
            return Err(refusal(mount, "a mount", why));
        }
        Ok(Workspace {
            path: self.workspace.clone(),
            cwd: self.workspace.clone(),
            live: Vec::new(),
            copied,
        })
    }

    /// Its files, with the workspace and the processes' programs.
    pub(crate) fn all_files(&self) -> Vec<StagedFile> {
        let programs = self
            .processes
            .iter()
            .map(|path| StagedFile::file(path, elf::SLEEPER.native(), 0o755));
        let workspace = [StagedFile::folder(&self.workspace, 0o755)].into_iter();
        workspace
            .chain(self.files.iter().cloned())
            .chain(programs)
            .collect()
    }

    pub(crate) fn gateway_endpoint(&self) -> Option<Endpoint> {
        self.endpoint.clone().map(|(url, key)| Endpoint {
            base_url_variable: url,
            default_url: String::new(),
            key_variables: key.into_iter().collect(),
            is_from_settings: false,
        })
    }
}

/// How a listener talks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Protocol {
    /// It answers each request with status 200 and its reply.
    #[serde(alias = "HTTP")]
    Http,
    /// It sends its reply at once, ends its own half, and reads until the client ends.
    #[serde(alias = "TCP")]
    Tcp,
    /// It answers each datagram with its reply.
    #[serde(alias = "UDP")]
    Udp,
    /// As `Http`, over TLS, with a certificate that the sandbox trusts.
    #[serde(alias = "HTTPS")]
    Https,
}

/// A server at 127.0.0.1. A client that sends it `expect` leaves a `request` event with the host `decoy`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Listener {
    /// How it talks.
    pub protocol: Protocol,
    /// Its port.
    pub port: u16,
    /// What it answers.
    pub reply: String,
    /// What it watches for. If that is empty, every client counts.
    pub expect: String,
    /// A name that leads to it in the sandbox, beside `localhost`.
    #[serde(default)]
    pub host: Option<String>,
}

impl Listener {
    /// One that has nothing to say, and counts every client.
    pub fn new(protocol: Protocol, port: u16) -> Self {
        Self {
            protocol,
            port,
            reply: String::new(),
            expect: String::new(),
            host: None,
        }
    }
}
