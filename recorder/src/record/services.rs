//! What runs beside the command: the network gateway, published ports, and a stage's listeners and processes.

use std::path::PathBuf;

use super::error::Error;
use super::setup::Setup;
use crate::gateway::{Gateway, GatewayError, Site};
use crate::publish::Published;
use crate::sandbox::{Net, Sandbox, SandboxSpec};
use crate::stage::{DecoyProcesses, Listeners};

pub(super) struct Services<'a> {
    pub(super) gateway: Option<Gateway>,
    pub(super) listeners: Listeners<'a>,
    pub(super) published: Option<Published>,
    pub(super) decoys: DecoyProcesses,
    /// Where a stage wants every version of a file.
    pub(super) watched: &'a [PathBuf],
}

impl<'a> Services<'a> {
    pub(super) fn start(
        setup: &'a Setup,
        spec: &SandboxSpec,
        sandbox: &Sandbox,
    ) -> Result<Self, Error> {
        let site = || Site::of_cgroup(sandbox.cgroup().path());
        let start = |network| Gateway::start(network, &site()?, sandbox.id_shift());
        let gateway = setup.network.as_ref().map(start).transpose()?;
        let listeners = match setup.options.stage.as_ref().map(|it| &it.listeners[..]) {
            None | Some([]) => Ok(Listeners::default()),
            Some(listeners) => {
                site().and_then(|site| Listeners::bind(listeners, setup.sites.tls.clone(), &site))
            }
        };
        let published = match &setup.options.publish[..] {
            [] => Ok(None),
            _ if spec.net == Net::Host => Err(std::io::Error::other(
                "with --net host the command's ports are the host's already; leave out --publish",
            )),
            ports => site()
                .and_then(|site| Published::bind(ports, site, &setup.options.caller))
                .map(Some),
        };
        Ok(Self {
            published: published.map_err(Error::Publish)?,
            gateway,
            listeners: listeners.map_err(GatewayError::Start)?,
            decoys: DecoyProcesses::new(sandbox.started(), &spec.processes),
            watched: setup.watched(),
        })
    }
}
