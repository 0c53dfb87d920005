//! Starts the gateway's process, and ends it.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};

use super::clients::Finder;
use super::credentials::OwnCredentials;
use super::error::GatewayError;
use super::login_file::LoginFile;
use super::protocol::MARKER;
use super::reports::{self, RunLog};
use super::site::Site;
use super::spec::GatewaySpec;
use crate::sandbox::{Channel, helper};

/// A running gateway. It forwards nothing except while [`Self::record`] runs. Dropping it ends it.
pub(crate) struct Gateway {
    process: Child,
    link: UnixStream,
    finder: Finder,
    own_credentials: Option<OwnCredentials>,
    login_file: Option<LoginFile>,
    _steering: Option<[OwnedFd; 2]>,
}

impl Gateway {
    /// The gateway dies with the thread that calls this. The sandbox's ids are the host's less `id_shift`.
    pub(crate) fn start(
        spec: &GatewaySpec,
        site: &Site,
        id_shift: u32,
    ) -> Result<Self, GatewayError> {
        let setup = &spec.setup;
        if let Some(gnupg) = &spec.gnupg {
            site.make_gpg_home(&gnupg.home, (setup.uid + id_shift, setup.gid + id_shift))?;
        }
        let sockets = site.open(setup)?;
        let (link, theirs) = UnixStream::pair()?;
        let channel = Channel::from(OwnedFd::from(link.try_clone()?));
        let process = helper(MARKER)
            .envs(spec.trust.iter().cloned())
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .spawn()?;
        let gateway = Self {
            process,
            link,
            finder: sockets.finder,
            own_credentials: spec.own_credentials.clone(),
            login_file: spec.login_file.as_ref().map(|it| it.0.clone()),
            _steering: sockets.steering,
        };
        let ready = channel.send(setup).and_then(|()| {
            let mut listeners = sockets.listeners.iter();
            listeners.try_for_each(|fd| channel.send_fd(fd))?;
            channel.receive::<Result<(), String>>()
        });
        ready.map_err(io::Error::other)?.map_err(io::Error::other)?;
        Ok(gateway)
    }

    /// Serves the sandbox while `command` runs it to its end.
    pub(crate) fn record<T>(self, log: &impl RunLog, command: impl FnOnce() -> T) -> T {
        let holders = |client| self.finder.holders(client);
        reports::record(
            &self.link,
            holders,
            log,
            self.own_credentials.as_ref(),
            self.login_file.clone(),
            command,
        )
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
