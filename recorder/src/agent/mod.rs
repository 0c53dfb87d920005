//! What an agent CLI needs in order to work in a sandbox, as its profile lists it.

mod install;
mod state;
mod transcript;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use deed_evidence::Header;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use crate::gateway::{Endpoint, given};
use crate::{AllowedHost, Net, Options, Root, SetupError};
use state::{State, StateFolder};
pub(crate) use transcript::Transcripts;

/// An agent CLI: the `[run]` table of its profile.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    #[serde(skip)]
    name: String,
    commands: Vec<String>,
    /// Put before the caller's own, if the command is one of `commands`.
    #[serde(default)]
    arguments: Vec<String>,
    #[serde(deserialize_with = "hosts")]
    hosts: Vec<AllowedHost>,
    /// Each is set unless the caller has set it.
    #[serde(default)]
    environment: BTreeMap<String, String>,
    state: State,
    endpoint: Api,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Api {
    url_variable: String,
    default_url: String,
    key_variables: Vec<String>,
    /// For a CLI that does not read `url_variable`; `{url}` stands for its value.
    #[serde(default)]
    arguments: Vec<String>,
    /// The arguments are added only if the caller has set one of these.
    #[serde(default)]
    arguments_if: Vec<String>,
}

impl Agent {
    /// Reads the `[run]` table of the profile `name`.
    pub fn new<'de, D: Deserializer<'de>>(name: &str, table: D) -> Result<Self, D::Error> {
        let name = name.into();
        Deserialize::deserialize(table).map(|agent| Self { name, ..agent })
    }

    /// Whether `command` starts this CLI, by the name of its program.
    pub fn is_started_by(&self, command: &[OsString]) -> bool {
        let name = command.first().and_then(|it| Path::new(it).file_name());
        name.is_some_and(|name| self.commands.iter().any(|it| name == it.as_str()))
    }
}

fn hosts<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<AllowedHost>, D::Error> {
    let parse = |host: &String| host.parse().map_err(D::Error::custom);
    Vec::deserialize(list)?.iter().map(parse).collect()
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
            Some(stage) => agent.state.stage(&options.caller.home, stage),
            None => {
                let place = options.caller.act(|| agent.state.make(options))??;
                options.live.extend(place.live());
                place
            }
        };
        if place.moved {
            let folder = place.folder.clone().into();
            options
                .env
                .push(((&agent.state.variable).into(), Some(folder)));
        }
        for (name, value) in &agent.environment {
            let value = given(options, name).unwrap_or(value.as_ref()).to_owned();
            options.env.push((name.into(), Some(value)));
        }
        if options.root == Root::Clean {
            install::show(options)?;
        }

        let api = &agent.endpoint;
        let is_set = |name: &String| given(options, name).is_some();
        // With neither, the CLI uses its stored login, which it may send only to its maker's own URL.
        let has_endpoint = is_set(&api.url_variable) || api.key_variables.iter().any(is_set);
        let is_pointed = api.arguments_if.iter().any(is_set);
        if options.net != Net::Host && options.stage.is_none() {
            options.allow_hosts.extend(agent.hosts.iter().cloned());
            options.model_hosts.clone_from(&agent.hosts);
            options.agent_state.extend(place.live());
            options.endpoints.extend(has_endpoint.then(|| Endpoint {
                base_url_variable: api.url_variable.clone(),
                default_url: api.default_url.clone(),
                key_variables: api.key_variables.clone(),
            }));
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
        let api = &self.agent.endpoint;
        let mut words = self.agent.arguments.clone();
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
        let name = self.agent.name.clone();
        header.sandbox.insert("agent".into(), name);
        // Rules name the state by its usual path, and must hold wherever it is.
        let [usual, real] = [&self.place.usual, &self.place.folder];
        let link = (usual.as_path().into(), real.as_path().into());
        if usual != real && !header.links.contains(&link) {
            header.links.push(link);
        }
    }
}
