//! Works out which servers are the model's, which keys each gets, and how the sandbox reaches them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;

use deed_agents::Profile;

use super::addresses::{ADDRESS, PROXY_PORT};
use super::authority::{Authority, added_roots};
use super::credentials::OwnCredentials;
use super::endpoint::{Endpoint, Key, Route};
use super::error::GatewayError;
use super::hosts::{Allowed, Target};
use super::login::Login;
use super::login_file::LoginFile;
use super::protocol::{Door, Service};
use super::spec::{GatewaySpec, given};
use crate::Options;

/// In a run with no profile, an allowed host is a model's if it is one of these, or if a profile's variable names it.
const KNOWN_HOSTS: [&str; 8] = [
    "api.anthropic.com",
    "api.openai.com",
    "*.openai.azure.com",
    "openrouter.ai",
    "generativelanguage.googleapis.com",
    "cloudcode-pa.googleapis.com",
    "*aiplatform.googleapis.com",
    "bedrock-runtime*.amazonaws.com",
];

impl GatewaySpec {
    pub(super) fn add_models(
        &mut self,
        options: &Options,
        variables: &mut BTreeMap<OsString, OsString>,
    ) -> Result<(), GatewayError> {
        if options.agent.is_some() || !options.endpoints.is_empty() {
            self.own_credentials = Some(OwnCredentials {
                state: options.agent_state.clone(),
                ..OwnCredentials::default()
            });
        }
        for (endpoint, port) in options.endpoints.iter().zip(PROXY_PORT + 1..) {
            self.add_endpoint(endpoint, port, options, variables)?;
        }
        self.add_allowed_models(options);
        self.add_login(options)?;
        let setup = &mut self.setup;
        setup.seals = options.content && !setup.models.is_empty();
        if setup.models.is_empty() {
            return Ok(());
        }
        setup.added_roots = added_roots(&options.caller, |name| given(options, name));
        // A stage reaches its endpoint by the gateway's own port alone.
        if options.open_tls && options.stage.is_none() {
            let hosts = setup.models.iter().map(|it| it.host.clone()).collect();
            let (authority, identity) = Authority::new(hosts, &options.caller)?;
            (self.authority, setup.identity) = (Some(authority), Some(identity));
        }
        Ok(())
    }

    fn add_endpoint(
        &mut self,
        endpoint: &Endpoint,
        port: u16,
        options: &Options,
        variables: &mut BTreeMap<OsString, OsString>,
    ) -> Result<(), GatewayError> {
        let variable = &endpoint.base_url_variable;
        let named = given(options, variable).filter(|_| !endpoint.is_from_settings);
        let url = named.map_or(Some(&*endpoint.default_url), OsStr::to_str);
        let route = url.and_then(Route::new);
        let mut route = route.ok_or_else(|| GatewayError::BaseUrl(variable.clone()))?;
        for name in &endpoint.key_variables {
            let own = self.own_credentials.get_or_insert_default();
            own.variables.push(name.clone());
            let Some(real) = given(options, name) else {
                continue;
            };
            let real = real.to_str().map(str::trim);
            let real = real.filter(|it| it.bytes().all(|byte| matches!(byte, b' '..=b'~')));
            let key = self.key(real.ok_or_else(|| GatewayError::Key(name.clone()))?);
            variables.insert(name.into(), key.stand_in.clone().into());
            route.keys.push(key);
        }
        self.setup.models.push(route.target.clone());
        self.endpoints.push(route.target.clone());
        if options.stage.is_none() {
            self.setup.routes.push(route.clone());
        }

        let is_cli = (options.agent.as_ref()).is_some_and(|it| it.is_started_by(&options.command));
        let is_default =
            Route::new(&endpoint.default_url).is_some_and(|it| it.target == route.target);
        // In the sandbox, 0.0.0.0 is the sandbox.
        let is_reachable = (options.open_tls || !route.tls) && route.target.host != "0.0.0.0";
        if options.stage.is_none() && is_reachable && (is_cli || is_default) {
            self.setup.allowed.endpoints.push(route.target);
            if !endpoint.is_from_settings && (named.is_some() || !is_cli) {
                variables.insert(variable.into(), url.unwrap_or_default().into());
            }
        } else if endpoint.is_from_settings {
            log::warn!(
                "the agent's settings name {}, which gets no key from the gateway unless it opens TLS",
                route.target
            );
        } else {
            let address = SocketAddr::from((ADDRESS, port));
            let inside = format!("http://{address}{}", route.base);
            variables.insert(variable.into(), inside.into());
            let door = Door::Tcp(address, Service::Endpoint(route));
            self.setup.doors.push(door);
        }
        Ok(())
    }

    /// A key has one stand-in, however many servers take it.
    pub(super) fn key(&mut self, real: &str) -> Key {
        if let Some(known) = self.keys.iter().find(|it| it.real == real) {
            return known.clone();
        }
        let own = self.own_credentials.get_or_insert_default();
        own.keys.push(real.into());
        self.keys.push(Key::new(real));
        self.keys[self.keys.len() - 1].clone()
    }

    /// The servers that the caller has allowed, and that are known to be a model's.
    fn add_allowed_models(&mut self, options: &Options) {
        let (mut patterns, mut named) = (KNOWN_HOSTS.to_vec(), Vec::new());
        if let Some(agent) = &options.agent {
            patterns = Vec::from_iter(agent.api().cloud_hosts.iter().map(String::as_str));
        } else {
            let variables = Profile::all()
                .iter()
                .map(|it| &it.run.endpoint.url_variable);
            let urls = variables.filter_map(|name| given(options, name)?.to_str());
            named.extend(urls.filter_map(Route::new).map(|it| it.target));
        }
        let fits = |target: &Target, pattern: &str| match pattern.split_once('*') {
            Some((start, end)) => target.host.starts_with(start) && target.host.ends_with(end),
            None => target.host == pattern,
        };
        let is_model = |target: &Target| {
            target.port == 443 && patterns.iter().any(|it| fits(target, it))
                || named.iter().any(|it| it.is_same_server(target))
        };
        let found = Vec::from_iter(self.setup.allowed.targets().filter(is_model));
        if options.agent.is_some() {
            self.endpoints.extend(found.iter().cloned());
        }
        self.setup.models.extend(found);
    }

    /// Under `--guard`, keeps the agent's stored login outside.
    fn add_login(&mut self, options: &Options) -> Result<(), GatewayError> {
        let api = options.agent.as_ref().map(|it| it.api());
        let (Some(api), Some(state), true) = (api, &options.agent_home, options.guard) else {
            return Ok(());
        };
        self.add_stored_key(api, state, options);
        let Some(layout) = &api.login else {
            return Ok(());
        };
        let file = LoginFile::open(layout, state, &options.caller);
        let unusable =
            |error| GatewayError::Login(state.join(&layout.file).as_path().into(), error);
        let Some(file) = file.map_err(unusable)? else {
            return Ok(());
        };
        if !options.open_tls {
            log::warn!(
                "the agent's stored login is in the sandbox, as the gateway leaves TLS unopened"
            );
            return Ok(());
        }
        let hosts = Allowed {
            hosts: options.model_hosts.clone(),
            ..Allowed::default()
        };
        let issuers = layout.token_urls.iter().filter_map(|it| Route::new(it));
        let login = Login::new(file.tokens(), hosts.targets().collect(), issuers.collect());
        let key = file.key().map(|real| self.add_key_for_all(real, api));
        let content = file.with_stand_ins(&login, key.as_ref());
        (self.setup.login, self.login_file) = (Some(login), Some((file, content)));
        Ok(())
    }
}
