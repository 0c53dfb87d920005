//! What an agent CLI needs in order to work in a sandbox, as its profile lists it.

mod arguments;
mod configured;
mod folders;
mod install;
mod servers;
mod state;
mod transcript;

use std::ffi::OsString;
use std::path::Path;
use std::str::FromStr;

use deed_agents::{Needs, Profile};
use deed_evidence::{Header, PolicyText};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use crate::gateway::{Endpoint, given};
use crate::{AllowedHost, Net, Options, Root, SetupError};
pub(crate) use configured::warn_of_folders;
use state::StateFolder;
pub(crate) use transcript::Transcripts;

/// An agent CLI: the `[run]` table of its profile.
#[derive(Clone, Debug)]
pub struct Agent {
    name: String,
    needs: Needs,
    /// Those of `needs`, parsed.
    hosts: Vec<AllowedHost>,
    /// Its whole profile, if that is not built in.
    file: Option<PolicyText>,
}

impl<'de> Deserialize<'de> for Agent {
    fn deserialize<D: Deserializer<'de>>(table: D) -> Result<Self, D::Error> {
        Self::new("", table)
    }
}

impl Agent {
    /// Reads the `[run]` table of the profile `name`.
    pub fn new<'de, D: Deserializer<'de>>(name: &str, table: D) -> Result<Self, D::Error> {
        Self::with(name, Needs::deserialize(table)?).map_err(D::Error::custom)
    }

    /// The same for a profile that is not built in. Its `text` is sealed under the name of its file.
    pub fn from_file<'de, D: Deserializer<'de>>(
        name: &str,
        text: String,
        table: D,
    ) -> Result<Self, D::Error> {
        // No release takes this for the name of a built-in profile.
        let agent = Self::new(&format!("file:{name}"), table)?;
        let file = Some(PolicyText {
            name: name.into(),
            text,
        });
        Ok(Self { file, ..agent })
    }

    /// The names of the built-in profiles.
    pub fn names() -> impl Iterator<Item = &'static str> {
        Profile::all().iter().map(|profile| profile.name)
    }

    /// The agent of the built-in profile `name`.
    pub fn named(name: &str) -> Option<Self> {
        let agent = Self::with(name, Profile::named(name)?.run.clone());
        Some(agent.expect("a built-in profile names valid hosts"))
    }

    fn with(name: &str, needs: Needs) -> Result<Self, <AllowedHost as FromStr>::Err> {
        let hosts = needs.hosts.iter().map(|host| host.parse());
        Ok(Self {
            name: name.into(),
            hosts: hosts.collect::<Result<_, _>>()?,
            needs,
            file: None,
        })
    }

    pub(crate) fn api(&self) -> &deed_agents::Endpoint {
        &self.needs.endpoint
    }

    /// The files that the CLI takes settings from, as its profile spells them.
    pub(crate) fn configuration_files(&self) -> impl Iterator<Item = &str> {
        self.needs
            .configuration
            .files
            .iter()
            .filter_map(|it| it.to_str())
    }

    pub(crate) fn state(&self) -> &deed_agents::State {
        &self.needs.state
    }

    /// Whether `command` starts this CLI, by the name of its program.
    pub fn is_started_by(&self, command: &[OsString]) -> bool {
        let name = command.first().and_then(|it| Path::new(it).file_name());
        name.is_some_and(|name| self.needs.commands.iter().any(|it| name == it.as_str()))
    }
}

/// An agent whose state is in place for one run.
pub(crate) struct AgentSetup<'a> {
    agent: &'a Agent,
    place: StateFolder,
    /// Whether it is to be given its endpoint's arguments.
    is_pointed: bool,
}

impl<'a> AgentSetup<'a> {
    /// Makes the state that is missing, and adds to `options` all that the agent needs.
    pub(crate) fn new(agent: &'a Agent, options: &mut Options) -> Result<Self, SetupError> {
        let place = match &mut options.stage {
            Some(stage) => state::stage(&agent.needs.state, &options.caller.home, stage),
            None => {
                let place = options
                    .caller
                    .act(|| state::make(&agent.needs.state, options))??;
                options.live.extend(place.live());
                options.thrown_away.clone_from(&place.thrown_away);
                folders::add(agent, options)?;
                place
            }
        };
        let settings = agent.needs.state.settings.iter();
        options.agent_settings = settings.map(|it| place.folder.join(it)).collect();
        options.agent_home = Some(place.folder.clone());
        if place.moved {
            let folder = place.folder.clone().into();
            options
                .env
                .push(((&agent.needs.state.variable).into(), Some(folder)));
        }
        for (name, value) in &agent.needs.environment {
            let value = given(options, name).unwrap_or(value.as_ref()).to_owned();
            options.env.push((name.into(), Some(value)));
        }
        if options.root == Root::Clean {
            install::show(options)?;
        }

        let api = &agent.needs.endpoint;
        let is_set = |name: &String| given(options, name).is_some();
        // With neither, the CLI uses its stored login, which it may send only to its maker's own URL.
        let has_endpoint = is_set(&api.url_variable) || api.key_variables.iter().any(is_set);
        let is_pointed = api.arguments_if.iter().any(is_set);
        let has_own_tls = api.unopened_if.iter().any(is_set);
        options.open_tls &= !has_own_tls;
        if options.guard && options.net == Net::Host && api.login.is_some() {
            log::warn!(
                "--net host has no gateway, so a login that the agent has stored is in the sandbox"
            );
        }
        if options.net != Net::Host && options.stage.is_none() {
            options.allow_hosts.extend(agent.hosts.iter().cloned());
            options.model_hosts.clone_from(&agent.hosts);
            options.agent_state.extend(place.live());
            options.endpoints.extend(has_endpoint.then(|| Endpoint {
                base_url_variable: api.url_variable.clone(),
                default_url: api.default_url.clone(),
                key_variables: api.key_variables.clone(),
                is_from_settings: false,
            }));
            let read = || {
                let settings = servers::users_settings(api, &place.folder, options);
                (
                    servers::roots(&settings, options),
                    servers::named(api, settings, options),
                )
            };
            let (roots, named) = options.caller.act(read)?;
            options.env.extend(roots);
            options.endpoints.extend(named);
        }
        Ok(Self {
            agent,
            place,
            is_pointed,
        })
    }

    /// Adds the profile's arguments, with the URL that `variables` hold for a CLI that does not look there.
    pub(crate) fn add_arguments(
        &self,
        command: &mut Vec<OsString>,
        variables: &[(OsString, OsString)],
    ) {
        if !self.agent.is_started_by(command) {
            return;
        }
        let api = &self.agent.needs.endpoint;
        let mut words = self.agent.needs.arguments.clone();
        let url = variables
            .iter()
            .find(|(name, _)| *name == *api.url_variable);
        let url = url.and_then(|(_, url)| url.to_str());
        if let Some(url) = url.filter(|_| self.is_pointed) {
            words.extend(api.arguments.iter().map(|word| word.replace("{url}", url)));
        }
        command.splice(1..1, words.into_iter().map(Into::into));
    }

    pub(crate) fn describe(&self, header: &mut Header) {
        header.set_agent(&self.agent.name);
        header.profile.clone_from(&self.agent.file);
        // Rules name the state by its usual path, and must hold wherever it is.
        let [usual, real] = [&self.place.usual, &self.place.folder];
        let link = (usual.as_path().into(), real.as_path().into());
        if usual != real && !header.links.contains(&link) {
            header.links.push(link);
        }
    }
}
