//! A run's container, from its creation to its removal.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use bollard::container::AttachContainerResults;
use bollard::models::{ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig};
use bollard::query_parameters::{
    AttachContainerOptions, CreateContainerOptions, ListContainersOptions, RemoveContainerOptions,
    UploadToContainerOptions,
};
use deed_evidence::Text;

use super::daemon::Daemon;
use super::error::{DockerError, Result, cannot, cause, status};
use super::image::Image;
use super::waiter;
use crate::sandbox::ContainerRef;

/// The label that names the recorder's process.
const OWNER: &str = "deed.recorder";

/// How long to wait for a removal that the daemon has already begun.
const PATIENCE: Duration = Duration::from_secs(30);

/// A running container. Dropping it removes it.
pub(crate) struct Container<'a> {
    daemon: &'a Daemon,
    name: String,
    /// The waiter's stdin. The kernel closes it if the recorder dies; the waiter then exits, and the
    /// daemon removes the container.
    tether: Option<AttachContainerResults>,
    pub(crate) reference: ContainerRef,
}

impl<'a> Container<'a> {
    pub(crate) fn start(image: &'a Image, run_id: &str) -> Result<Self> {
        let daemon = &image.daemon;
        sweep(daemon);
        // It comes first, as a request that fails may still have made the container.
        let mut container = Self {
            daemon,
            name: format!("deed-{run_id}"),
            tether: None,
            reference: ContainerRef::default(),
        };
        daemon.wait(container.launch(settings(&image.id, run_id)))?;
        Ok(container)
    }

    async fn launch(&mut self, settings: ContainerCreateBody) -> Result<()> {
        let (api, name) = (&self.daemon.api, &self.name);
        let named = CreateContainerOptions {
            name: Some(name.clone()),
            ..Default::default()
        };
        let created = api.create_container(Some(named), settings).await;
        created.map_err(cannot("create the container"))?;

        let at_top = UploadToContainerOptions {
            path: "/".into(),
            ..Default::default()
        };
        let archive = bollard::body_full(waiter::archive().into());
        let copied = api.upload_to_container(name, Some(at_top), archive).await;
        copied.map_err(cannot("copy a file into the container"))?;

        let streams = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            ..Default::default()
        };
        let attached = api.attach_container(name, Some(streams)).await;
        self.tether = Some(attached.map_err(cannot("attach to the container"))?);
        let started = api.start_container(name, None).await;
        started.map_err(cannot("start the container"))?;

        let found = api.inspect_container(name, None).await;
        let found = found.map_err(cannot("describe the container"))?;
        let pid = found.state.and_then(|it| u32::try_from(it.pid?).ok());
        let pid = pid.filter(|pid| *pid > 0).ok_or(DockerError::Daemon {
            action: "start the container",
            cause: "it ended at once".into(),
        })?;
        let upper = found
            .graph_driver
            .and_then(|mut it| it.data.remove("UpperDir"));
        self.reference = ContainerRef { pid, upper };
        Ok(())
    }
}

impl Drop for Container<'_> {
    fn drop(&mut self) {
        remove(self.daemon, &self.name);
    }
}

fn settings(image: &str, run_id: &str) -> ContainerCreateBody {
    let list = |word: &str| Some(vec![word.to_owned()]);
    let owner = identity(std::process::id()).unwrap_or_default();
    ContainerCreateBody {
        image: Some(image.into()),
        entrypoint: list(waiter::PATH),
        // By this the sandbox knows the process.
        cmd: list(run_id),
        user: Some("65534:65534".into()),
        working_dir: Some("/".into()),
        // The image's own would run its programs, unrecorded.
        healthcheck: Some(HealthConfig {
            test: list("NONE"),
            ..Default::default()
        }),
        // A pid 1 without a handler gets no other signal.
        stop_signal: Some("SIGKILL".into()),
        open_stdin: Some(true),
        stdin_once: Some(true),
        labels: Some(HashMap::from([(OWNER.into(), owner)])),
        host_config: Some(HostConfig {
            auto_remove: Some(true),
            init: Some(false),
            network_mode: Some("none".into()),
            cap_drop: list("ALL"),
            security_opt: list("no-new-privileges"),
            log_config: Some(HostConfigLogConfig {
                typ: Some("none".into()),
                config: None,
            }),
            ..Default::default()
        }),
        ..Default::default()
    }
}

/// Returns when the container and its anonymous volumes are gone.
fn remove(daemon: &Daemon, name: &str) {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let wholly = RemoveContainerOptions {
            force: true,
            v: true,
            ..Default::default()
        };
        let Err(error) = daemon.wait(daemon.api.remove_container(name, Some(wholly))) else {
            return;
        };
        match status(&error) {
            Some(404) => return,
            Some(409) if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(10)),
            _ => {
                let (name, cause) = (Text::from(name), cause(&error));
                return log::warn!(
                    "cannot remove the container {name}: {cause}; the next run will"
                );
            }
        }
    }
}

/// Removes the containers of recorders that died before starting them, or while the daemon was down.
fn sweep(daemon: &Daemon) {
    let labelled = ListContainersOptions {
        all: true,
        filters: Some(HashMap::from([("label".into(), vec![OWNER.into()])])),
        ..Default::default()
    };
    let all = daemon.wait(daemon.api.list_containers(Some(labelled)));
    for container in all.unwrap_or_default() {
        // An image made by `docker commit` passes the label on to the user's own containers.
        let mut names = container.names.iter().flatten();
        let is_ours = names.any(|name| name.starts_with("/deed-"));
        let owner = container.labels.and_then(|mut it| it.remove(OWNER));
        let is_dead = owner.is_some_and(|owner| {
            let pid = owner.split(' ').next().and_then(|pid| pid.parse().ok());
            pid.is_some_and(|pid| identity(pid).as_ref() != Some(&owner))
        });
        if let Some(id) = container.id.filter(|_| is_ours && is_dead) {
            remove(daemon, &id);
        }
    }
}

/// A living process's pid and start time, which tell it from a later one with that pid.
fn identity(pid: u32) -> Option<String> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    fields.next().filter(|state| *state != "Z")?;
    Some(format!("{pid} {}", fields.nth(18)?))
}
