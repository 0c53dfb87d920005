//! Works out from a run's options what the gateway serves, and points the command's variables at it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::addresses::{
    ADDRESS, DIRECT_PORT, GPG_HOME, PROXY_PORT, SOCKET_FOLDER, SSH_AGENT_SOCKET, SSH_SOCKET,
};
use super::endpoint::{Key, Route};
use super::error::GatewayError;
use super::gnupg::{self, Gnupg};
use super::hosts::Allowed;
use super::name_files::name_files;
use super::protocol::{Door, Proxies, Service, Setup};
use super::reports::OwnCredentials;
use crate::environment::Environment;
use crate::{Net, Options, Root, StagedFile};

/// The last four outrank those tools' own configuration files, which may name the host's proxy.
const PROXY_VARIABLES: [&str; 8] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "http_proxy",
    "https_proxy",
    "npm_config_proxy",
    "npm_config_https_proxy",
    "CARGO_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
];
const NO_PROXY_VARIABLES: [&str; 3] = ["NO_PROXY", "no_proxy", "npm_config_noproxy"];
/// These would lead past the gateway, to a proxy that the sandbox cannot reach.
const DROPPED_VARIABLES: [&str; 3] = ["ALL_PROXY", "PIP_PROXY", "YARN_HTTP_PROXY"];
/// A shorter key, such as `dummy`, is an ordinary word wherever else it stands.
const SHORTEST_SOUGHT_KEY: usize = 12;

/// A gateway that is yet to start.
pub(crate) struct GatewaySpec {
    pub(super) setup: Setup,
    /// The caller's variables that say which certificates to trust.
    pub(super) trust: Vec<(&'static str, OsString)>,
    pub(super) gnupg: Option<Gnupg>,
    /// `None` without an endpoint.
    pub(super) own_credentials: Option<OwnCredentials>,
    /// What the sandbox needs in its own files to find the gateway.
    pub(crate) files: Vec<StagedFile>,
}

impl GatewaySpec {
    /// `None` if the run needs no gateway. Otherwise `environment` is changed to use it.
    pub(crate) fn new(
        options: &Options,
        environment: &mut Environment,
    ) -> Result<Option<Self>, GatewayError> {
        let flagged = options.ssh_agent || options.gpg_agent || !options.allow_hosts.is_empty();
        match options.net {
            Net::Host if flagged => return Err(GatewayError::HostNetwork),
            Net::None if flagged || !options.endpoints.is_empty() => {}
            _ => return Ok(None),
        }
        let caller = &options.caller;
        let trust = ["SSL_CERT_FILE", "SSL_CERT_DIR"].into_iter();
        let trust = trust.filter_map(|name| Some((name, callers(options, name)?.into())));
        let model_hosts = Allowed {
            hosts: options.model_hosts.clone(),
            ssh: false,
        };
        let mut spec = Self {
            trust: trust.collect(),
            gnupg: None,
            own_credentials: None,
            files: Vec::new(),
            setup: Setup {
                allowed: Allowed {
                    hosts: options.allow_hosts.clone(),
                    ssh: options.ssh_agent,
                },
                models: Vec::from_iter(model_hosts.targets()),
                doors: Vec::new(),
                proxies: Proxies::of(caller),
                uid: caller.uid,
                gid: caller.gid,
                groups: caller.groups.clone(),
            },
        };
        let variables = &mut environment.variables;
        spec.add_proxy(variables);
        // A stage can reach no SSH server, and the variable would name deed to its command.
        if options.stage.is_none() {
            spec.add_ssh(options, variables)?;
        }
        spec.add_gpg(options, variables)?;
        spec.add_resolver(options);
        spec.add_loopback_ports();
        spec.add_endpoints(options, variables)?;
        spec.put_stand_ins(variables.values_mut());
        let withheld = &mut environment.withheld;
        withheld.retain(|name| !variables.contains_key(name));
        Ok(Some(spec))
    }

    /// Swaps each real key in these texts for its stand-in.
    pub(crate) fn put_stand_ins<'a>(&self, texts: impl IntoIterator<Item = &'a mut OsString>) {
        for text in texts {
            *text = self.without_keys(text);
        }
    }

    fn without_keys(&self, text: &OsStr) -> OsString {
        let mut text = text.as_encoded_bytes().to_vec();
        for key in self.sought_keys() {
            let places: Vec<_> = memchr::memmem::find_iter(&text, &key.real).collect();
            for start in places.into_iter().rev() {
                text.splice(start..start + key.real.len(), key.stand_in.bytes());
            }
        }
        OsString::from_vec(text)
    }

    pub(crate) fn real_keys(&self) -> impl Iterator<Item = &[u8]> {
        self.sought_keys().map(|key| key.real.as_bytes())
    }

    /// The caller's files that the sandbox must not see.
    pub(crate) fn hidden(&self) -> impl Iterator<Item = PathBuf> {
        self.gnupg.iter().flat_map(|it| it.secret_keys.clone())
    }

    /// Notes in the header what the sandbox can reach.
    pub(crate) fn describe(&self, header: &mut deed_evidence::Header) {
        let allowed = &self.setup.allowed;
        let hosts: Vec<_> = allowed.hosts.iter().map(ToString::to_string).collect();
        let endpoints: Vec<_> = self.routes().map(|it| it.target.to_string()).collect();
        header.set_net(deed_evidence::Net::Gateway);
        header.set_endpoints(&endpoints);
        let settings = [
            ("allow_hosts", hosts.join(" ")),
            ("ssh_agent", if allowed.ssh { "true" } else { "" }.into()),
            (
                "gpg_agent",
                if self.gnupg.is_some() { "true" } else { "" }.into(),
            ),
        ];
        let set = settings.into_iter().filter(|(_, value)| !value.is_empty());
        (header.sandbox).extend(set.map(|(name, value)| (name.into(), value)));
    }

    fn routes(&self) -> impl Iterator<Item = &Route> {
        self.setup.doors.iter().filter_map(|door| match door {
            Door::Tcp(_, Service::Endpoint(route)) => Some(route),
            _ => None,
        })
    }

    fn sought_keys(&self) -> impl Iterator<Item = &Key> {
        let keys = self.routes().flat_map(|route| &route.keys);
        keys.filter(|key| key.real.len() >= SHORTEST_SOUGHT_KEY)
    }

    fn add_proxy(&mut self, variables: &mut BTreeMap<OsString, OsString>) {
        let address = SocketAddr::from((ADDRESS, PROXY_PORT));
        self.setup.doors.push(Door::Tcp(address, Service::Proxy));
        let ours = [
            &PROXY_VARIABLES[..],
            &NO_PROXY_VARIABLES,
            &DROPPED_VARIABLES,
        ]
        .concat();
        variables.retain(|name, _| !ours.iter().any(|it| name.eq_ignore_ascii_case(it)));
        let mut set = |name: &str, value: &str| _ = variables.insert(name.into(), value.into());
        for name in PROXY_VARIABLES {
            set(name, &format!("http://{address}"));
        }
        for name in NO_PROXY_VARIABLES {
            set(name, &format!("localhost,127.0.0.1,::1,0.0.0.0,{ADDRESS}"));
        }
        set("NODE_USE_ENV_PROXY", "1");
    }

    fn add_ssh(
        &mut self,
        options: &Options,
        variables: &mut BTreeMap<OsString, OsString>,
    ) -> Result<(), GatewayError> {
        self.setup.doors.push(Door::Ssh);
        let ssh = variables.entry("GIT_SSH_COMMAND".into()).or_default();
        if ssh.is_empty() {
            ssh.push("ssh");
        }
        ssh.push(format!(
            " -o 'ProxyCommand=ssh -F /dev/null -S {SOCKET_FOLDER}/{SSH_SOCKET} -W \"[%h]:%p\" {ADDRESS}'"
        ));
        if options.ssh_agent {
            let path = callers(options, "SSH_AUTH_SOCK").map(Path::new);
            let path = path.ok_or(GatewayError::NoAgent)?;
            if !path.metadata().is_ok_and(|it| it.file_type().is_socket()) {
                return Err(GatewayError::DeadAgent(path.into()));
            }
            self.setup.doors.push(Door::SshAgent(path.into()));
            let inside = format!("{SOCKET_FOLDER}/{SSH_AGENT_SOCKET}");
            variables.insert("SSH_AUTH_SOCK".into(), inside.into());
        }
        Ok(())
    }

    fn add_gpg(
        &mut self,
        options: &Options,
        variables: &mut BTreeMap<OsString, OsString>,
    ) -> Result<(), GatewayError> {
        if options.gpg_agent {
            let gnupg = self.gnupg.insert(Gnupg::of(&options.caller)?);
            self.setup
                .doors
                .push(Door::GpgAgent(gnupg.socket.clone().into()));
            variables.insert(
                "GNUPGHOME".into(),
                format!("{SOCKET_FOLDER}/{GPG_HOME}").into(),
            );
            let block = gnupg::socket_folder_block(&options.caller);
            self.files.extend(block.filter(|_| has_hosts_root(options)));
        }
        Ok(())
    }

    /// For programs that ignore the proxy variables.
    fn add_resolver(&mut self, options: &Options) {
        if !self.setup.allowed.hosts.is_empty() {
            let direct = Door::Tcp((ADDRESS, DIRECT_PORT).into(), Service::Direct);
            self.setup.doors.extend([Door::Resolver, direct]);
            self.files
                .extend(name_files(&self.setup.allowed, has_hosts_root(options)));
        }
    }

    fn add_loopback_ports(&mut self) {
        let mut taken = BTreeSet::new();
        for target in self.setup.allowed.targets() {
            let address = target.loopback().map(|it| (it, target.port).into());
            if let Some(address) = address.filter(|address| taken.insert(*address)) {
                let door = Door::Tcp(address, Service::Port(target));
                self.setup.doors.push(door);
            }
        }
    }

    fn add_endpoints(
        &mut self,
        options: &Options,
        variables: &mut BTreeMap<OsString, OsString>,
    ) -> Result<(), GatewayError> {
        for (endpoint, port) in options.endpoints.iter().zip(PROXY_PORT + 1..) {
            let variable = &endpoint.base_url_variable;
            let url = given(options, variable).map_or(Some(&*endpoint.default_url), OsStr::to_str);
            let route = url.and_then(Route::new);
            let mut route = route.ok_or_else(|| GatewayError::BaseUrl(variable.clone()))?;
            self.setup.models.push(route.target.clone());
            let own = self.own_credentials.get_or_insert_default();
            own.variables.extend(endpoint.key_variables.iter().cloned());
            own.state.clone_from(&options.agent_state);
            for name in &endpoint.key_variables {
                let Some(real) = given(options, name) else {
                    continue;
                };
                let real = real.to_str().map(str::trim);
                let real = real.filter(|it| it.bytes().all(|byte| matches!(byte, b' '..=b'~')));
                let key = Key::new(real.ok_or_else(|| GatewayError::Key(name.clone()))?);
                variables.insert(name.into(), key.stand_in.clone().into());
                own.keys.push(key.real.clone());
                route.keys.push(key);
            }
            let address = SocketAddr::from((ADDRESS, port));
            let inside = format!("http://{address}{}", route.base);
            variables.insert(variable.into(), inside.into());
            let door = Door::Tcp(address, Service::Endpoint(route));
            self.setup.doors.push(door);
        }
        Ok(())
    }
}

fn has_hosts_root(options: &Options) -> bool {
    options.root == Root::Host && options.image.is_none()
}

fn callers<'a>(options: &'a Options, name: &str) -> Option<&'a OsStr> {
    let value = options.caller.environment.get(OsStr::new(name))?;
    (!value.is_empty()).then_some(value)
}

/// A variable as `--env` sets it, or else as the caller has it.
pub(crate) fn given<'a>(options: &'a Options, name: &str) -> Option<&'a OsStr> {
    match options.env.iter().rfind(|(set, _)| set == name) {
        Some((_, Some(value))) => (!value.is_empty()).then_some(value),
        _ => callers(options, name),
    }
}
