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
use super::authority::Authority;
use super::credentials::OwnCredentials;
use super::endpoint::Key;
use super::error::GatewayError;
use super::gnupg::{self, Gnupg};
use super::hosts::{Allowed, Target};
use super::login_file::LoginFile;
use super::name_files::name_files;
use super::protocol::{Door, Proxies, Service, Setup};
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
    /// The servers that the header names as the model's endpoints.
    pub(super) endpoints: Vec<Target>,
    pub(super) keys: Vec<Key>,
    /// `None` if no TLS is opened.
    pub(super) authority: Option<Authority>,
    /// The login that stays outside, with what the sandbox finds in its file.
    pub(super) login_file: Option<(LoginFile, Vec<u8>)>,
    /// The backups of a file in which the sandbox finds a key's stand-in.
    pub(super) key_backups: Vec<PathBuf>,
    /// `None` without an agent or an endpoint.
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
            ..Allowed::default()
        };
        let mut spec = Self {
            trust: trust.collect(),
            gnupg: None,
            endpoints: Vec::new(),
            keys: Vec::new(),
            authority: None,
            login_file: None,
            key_backups: Vec::new(),
            own_credentials: None,
            files: Vec::new(),
            setup: Setup {
                allowed: Allowed {
                    hosts: options.allow_hosts.clone(),
                    ssh: options.ssh_agent,
                    endpoints: Vec::new(),
                },
                models: Vec::from_iter(model_hosts.targets()),
                proxies: Proxies::of(caller),
                waits: options.stop_on.is_some(),
                uid: caller.uid,
                gid: caller.gid,
                groups: caller.groups.clone(),
                ..Setup::default()
            },
        };
        let variables = &mut environment.variables;
        spec.add_proxy(variables);
        // A stage can reach no SSH server, and the variable would name deed to its command.
        if options.stage.is_none() {
            spec.add_ssh(options, variables)?;
        }
        spec.add_gpg(options, variables)?;
        spec.add_models(options, variables)?;
        spec.add_resolver(options);
        spec.add_loopback_ports();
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
        let logins = self.setup.login.iter().map(|it| &it.tokens);
        let tokens = logins.flat_map(|it| [&it.access, &it.refresh]);
        let keys = self.sought_keys().map(|key| &key.real);
        keys.chain(tokens).map(String::as_bytes)
    }

    /// The files that make the sandbox trust the run's authority, with `variables` changed to name them.
    /// `container` is the pid of the image's first process, if the run has an image.
    pub(crate) fn trust_files(
        &self,
        variables: &mut Vec<(OsString, OsString)>,
        container: Option<u32>,
    ) -> Vec<StagedFile> {
        let authority = self.authority.as_ref();
        authority.map_or_else(Vec::new, |it| it.install(variables, container))
    }

    /// The path of the login that stays outside, and what the sandbox finds there.
    pub(crate) fn login_stand_in(&self) -> Option<(OsString, Vec<u8>)> {
        let (file, content) = self.login_file.as_ref()?;
        Some((file.path.clone().into(), content.clone()))
    }

    /// The caller's files that the sandbox must not see.
    pub(crate) fn hidden(&self) -> impl Iterator<Item = PathBuf> {
        let login = self.login_file.iter().map(|it| it.0.path.clone());
        let login = login.chain(self.key_backups.iter().cloned());
        login.chain(self.gnupg.iter().flat_map(|it| it.secret_keys.clone()))
    }

    /// Notes in the header what the sandbox can reach.
    pub(crate) fn describe(&self, header: &mut deed_evidence::Header) {
        let allowed = &self.setup.allowed;
        let hosts: Vec<_> = allowed.hosts.iter().map(ToString::to_string).collect();
        let names =
            |all: &[Target]| Vec::from_iter(BTreeSet::from_iter(all.iter().map(Target::to_string)));
        header.set_net(deed_evidence::Net::Gateway);
        header.set_endpoints(&names(&self.endpoints));
        if self.setup.seals {
            header.set_witnessed(&names(&self.setup.models));
        }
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

    fn sought_keys(&self) -> impl Iterator<Item = &Key> {
        let keys = self.keys.iter();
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
        let allowed = &self.setup.allowed;
        for target in allowed.targets().chain(allowed.endpoints.iter().cloned()) {
            let address = target.loopback().map(|it| (it, target.port).into());
            if let Some(address) = address.filter(|address| taken.insert(*address)) {
                let door = Door::Tcp(address, Service::Port(target));
                self.setup.doors.push(door);
            }
        }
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
