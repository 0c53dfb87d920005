//! Connects to the caller's Docker daemon, if it is one whose containers can be recorded.

use std::ffi::OsStr;
use std::io;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use bollard::{ClientVersion, Docker};
use deed_evidence::Text;
use rustix::net::sockopt::socket_peercred;
use tokio::runtime::Runtime;

use super::error::{DockerError, Result, cannot};
use crate::Caller;

const DEFAULT_SOCKET: &str = "/var/run/docker.sock";

/// How many seconds the daemon gets to begin an answer.
const PATIENCE: u64 = 120;
/// A later version may answer in another form, so this does not follow bollard's default.
const NEWEST_API: ClientVersion = ClientVersion {
    major_version: 1,
    minor_version: 53,
};

pub(super) struct Daemon {
    pub(super) api: Docker,
    /// Canonical.
    pub(super) socket: PathBuf,
    /// It has no thread, and does nothing between calls.
    runtime: Runtime,
}

impl Daemon {
    pub(super) fn connect(caller: &Caller) -> Result<Self> {
        let named = socket(caller)?;
        let absent = |cause| DockerError::NoDaemon {
            socket: named.into(),
            cause,
        };
        let socket = Path::new(named).canonicalize().map_err(absent)?;
        let peer = UnixStream::connect(&socket).and_then(|it| Ok(socket_peercred(it)?));
        // The daemon names folders that root then mounts, so no other user may play it.
        let uid = peer.map_err(absent)?.uid.as_raw();
        if uid != 0 {
            let socket = named.into();
            return Err(DockerError::Rootless { socket, uid });
        }

        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build().map_err(absent)?;
        let path = socket.to_str().ok_or(io::ErrorKind::InvalidFilename.into());
        let api = Docker::connect_with_unix(path.map_err(absent)?, PATIENCE, &NEWEST_API)
            .and_then(|api| runtime.block_on(api.negotiate_version()))
            .map_err(cannot("tell its API version"))?;
        log::debug!("speaking Docker's API {}", api.client_version());
        Ok(Self {
            api,
            socket,
            runtime,
        })
    }

    pub(super) fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }
}

fn socket(caller: &Caller) -> Result<&str> {
    let host = caller.environment.get(OsStr::new("DOCKER_HOST"));
    let Some(host) = host.filter(|host| !host.is_empty()) else {
        return Ok(DEFAULT_SOCKET);
    };
    let path = host.to_str().and_then(|it| it.strip_prefix("unix://"));
    path.ok_or_else(|| DockerError::Remote(Text::from(host.as_encoded_bytes())))
}
