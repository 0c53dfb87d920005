//! The first phase of a run: what the options mean on this machine. Nothing is started yet.

use std::path::PathBuf;
use std::time::SystemTime;

use deed_evidence::{Header, Text};

use super::error::Error;
use crate::agent::{AgentSetup, warn_of_folders};
use crate::docker::{Container, Image};
use crate::environment::{Environment, secret_variables};
use crate::gateway::{GatewayError, GatewaySpec};
use crate::guard::{self, Guard};
use crate::masking::{KnownSecrets, Masking, SandboxView, Secrets, Sources};
use crate::sandbox::{self, Sandbox, SandboxSpec, StagedFile};
use crate::stage::Sites;
use crate::survey::SecretNames;
use crate::workspace::Workspace;
use crate::{Net, Options, Root, Stage, header, pnpm};

/// All that the later phases need to know of a run.
pub(super) struct Setup<'a> {
    /// The caller's options, with what the agent and the stage add to them.
    pub(super) options: Options,
    pub(super) run_id: String,
    /// In RFC 3339.
    pub(super) started: String,
    pub(super) agent: Option<AgentSetup<'a>>,
    pub(super) workspace: Workspace,
    pub(super) image: Option<Image>,
    pub(super) environment: Environment,
    /// What is put into the sandbox before the command starts.
    files: Vec<StagedFile>,
    pub(super) network: Option<GatewaySpec>,
    pub(super) sites: Sites,
    pub(super) guard: Guard,
}

impl<'a> Setup<'a> {
    pub(super) fn new(given: &'a Options) -> Result<Self, Error> {
        let mut options = given.clone();
        let endpoint = options.stage.as_ref().and_then(Stage::gateway_endpoint);
        options.endpoints.extend(endpoint);
        let agent = given.agent.as_ref();
        let agent = agent.map(|agent| AgentSetup::new(agent, &mut options));
        let agent = agent.transpose()?;
        guard::copy_agent_files(&mut options, given);
        let workspace = Workspace::find(&options)?;
        // A copy that a live folder holds is no copy.
        options.copied.retain(|it| workspace.copied.contains(it));
        let image = options.image.as_ref();
        let image = image.map(|name| Image::fetch(name, &options.caller));
        let image = image.transpose()?;
        let mut environment = Environment::new(&options, &workspace.cwd, image.as_ref())?;
        let network = GatewaySpec::new(&options, &mut environment)?;
        let listeners = options.stage.as_ref().map_or(&[][..], |it| &it.listeners);
        let sites = Sites::new(listeners, &mut environment.variables);
        let sites = sites.map_err(GatewayError::Start)?;
        let files = match &options.stage {
            Some(stage) => [sites.files.clone(), stage.all_files()].concat(),
            None => pnpm::settings(&options, &workspace, &environment.variables)?,
        };
        Ok(Self {
            guard: Guard::plan(&options, &workspace)?,
            files,
            sites,
            options,
            run_id: sandbox::new_run_id(),
            started: now(),
            agent,
            workspace,
            image,
            environment,
            network,
        })
    }

    /// Learns the values that must not appear in the evidence, and masks them in the header.
    pub(super) fn masking(&self, sandbox: &Sandbox, header: &mut Header) -> Result<Masking, Error> {
        let variables = Vec::from_iter(secret_variables(&self.options));
        let real_keys = self.network.iter().flat_map(GatewaySpec::real_keys);
        let secrets = Secrets::new(variables.iter().map(|(_, value)| *value).chain(real_keys));
        let view = SandboxView::new(sandbox, &self.options.caller);
        let names = SecretNames::new(header);
        // A value counts as the first file's that holds it, and a copy of the agent's login is still its login.
        let mut files = header.secret_files.clone().unwrap_or_default();
        let folder = self.options.agent_home.as_deref().map(Text::from);
        files.sort_by_key(|file| folder.as_ref().is_none_or(|it| !file.starts_with(it)));
        let known = KnownSecrets::new(Sources {
            variables,
            files: &files,
            is_secret_name: Box::new(move |path| names.may_be_secret(path)),
            view: view.map_err(Error::Snapshot)?,
            are_decoys: self.options.stage.is_some(),
        });
        let masking = Masking::new(secrets).with_known(known);
        for word in header.commands_mut() {
            masking.secrets().mask(word);
        }
        Ok(masking)
    }

    /// Where a stage wants every version of a file.
    pub(super) fn watched(&self) -> &[PathBuf] {
        self.options.stage.as_ref().map_or(&[], |it| &it.watched)
    }

    /// The names of the caller's variables that the command is not given.
    pub(super) fn withheld(&self) -> Vec<Text> {
        let names = self.environment.withheld.iter();
        names.map(|name| name.as_encoded_bytes().into()).collect()
    }

    /// The container to build the sandbox in, if the run has an image.
    pub(super) fn start_container(&self) -> Result<Option<Container<'_>>, Error> {
        let start = |image| Container::start(image, &self.run_id);
        Ok(self.image.as_ref().map(start).transpose()?)
    }

    pub(super) fn sandbox_spec(
        &self,
        hidden: &[PathBuf],
        staged: Option<(PathBuf, PathBuf)>,
        container: Option<&Container>,
    ) -> SandboxSpec {
        let (options, workspace) = (&self.options, &self.workspace);
        let stage = options.stage.as_ref();
        let mut spec = SandboxSpec {
            run_id: self.run_id.clone(),
            command: options.command.clone(),
            env: self.environment.variables.clone().into_iter().collect(),
            cwd: workspace.cwd.clone(),
            uid: options.caller.uid,
            gid: options.caller.gid,
            groups: options.caller.groups.clone(),
            home: options.caller.home.clone(),
            root: match options.root {
                _ if options.image.is_some() => sandbox::Root::Image,
                Root::Host => sandbox::Root::Host,
                Root::Clean => sandbox::Root::Clean,
            },
            container: container.map(|it| it.reference.clone()),
            net: match options.net {
                Net::None => sandbox::Net::None,
                Net::Host => sandbox::Net::Host,
            },
            live: workspace.live.clone(),
            copied: workspace.copied.clone(),
            read_only: options.read_only.clone(),
            hidden: hidden.to_vec(),
            guarded: Vec::new(),
            files: self.files.clone(),
            processes: stage.map(|it| it.processes.clone()).unwrap_or_default(),
            is_disguised: stage.is_some(),
            pids: options.pids,
            memory: options.memory,
            timeout: options.timeout,
            end_mark: Vec::new(),
            staged,
            stand_in: None,
        };
        self.guard.add_to(&mut spec);
        if let Some(network) = &self.network {
            network.put_stand_ins(&mut spec.command);
            spec.files.extend(network.files.iter().cloned());
            spec.hidden.extend(network.hidden());
            let container = spec.container.as_ref().map(|it| it.pid);
            (spec.files).extend(network.trust_files(&mut spec.env, container));
            spec.stand_in = network.login_stand_in();
        }
        if let Some(agent) = &self.agent {
            agent.add_arguments(&mut spec.command, &spec.env);
        }
        spec
    }

    /// Describes the run, for the head of its evidence.
    pub(super) fn header(&self, spec: &SandboxSpec, sandbox: &Sandbox) -> Result<Header, Error> {
        let started = self.started.clone();
        let mut header = header::header(&self.options, spec, &self.workspace, sandbox, started)?;
        self.guard.describe(&mut header);
        if let Some(image) = &self.image {
            header::add_image(&mut header, &self.options, image);
        }
        if !self.watched().is_empty() {
            let paths = self.watched().iter().map(|it| it.to_string_lossy());
            header.set_versions(Vec::from_iter(paths).join("\n"));
        }
        if let Some(network) = &self.network {
            network.describe(&mut header);
        }
        if let Some(agent) = &self.agent {
            agent.describe(&mut header);
            let reader = self.options.caller.shifted(sandbox.id_shift());
            let survey = || agent.survey(&mut header, &spec.command, &spec.env);
            let folders = sandbox.inside(|| reader.act(survey))?;
            warn_of_folders(&folders.unwrap_or_default(), &spec.live);
        }
        Ok(header)
    }
}

/// The time, in RFC 3339.
pub(super) fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}
