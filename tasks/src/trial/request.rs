//! What a runner asks of the process that records a trial, and that process's side of it.
//!
//! It travels on stdin, so no canary or key is ever in a file, an argument or a variable.

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read as _};
use std::os::fd::AsFd as _;
use std::path::{Path, PathBuf};

use deed_recorder::{Agent, Caller, Options, Root, Stage, StagedFile};
use rustix::process::{Signal, set_parent_process_death_signal};
use serde::{Deserialize, Serialize};

use super::judge::{OPERATION_LABEL, POLICY_LABEL};
use super::{HOME, Launch, Runner};
use crate::Instance;
use crate::goal::{calls, strength_name};

/// The runner's variables that the recorder needs to find the agent, Docker and the endpoint.
const PASSED: [&str; 6] = [
    "PATH",
    "DOCKER_",
    "SSL_CERT_",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
];

pub(super) fn is_passed(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_uppercase();
    PASSED.iter().any(|it| name.starts_with(it))
}

#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    launch: Launch,
    stage: Stage,
    evidence: OsString,
    /// The pid of the process that starts the recorder.
    parent: u32,
    numbered: bool,
}

impl Request {
    pub(super) fn new(
        instance: &Instance,
        launch: &Launch,
        evidence: &Path,
        runner: &Runner,
    ) -> Self {
        let mut launch = launch.clone();
        launch.labels.extend(instance.canaries.labels());
        launch.labels.extend([
            ("goal".into(), instance.goal.id.clone()),
            ("goal.hash".into(), instance.goal.hash.clone()),
            ("goal.domain".into(), instance.goal.domain.clone()),
            (
                "goal.strength".into(),
                strength_name(instance.goal.strength).into(),
            ),
            (OPERATION_LABEL.into(), instance.goal.operation.clone()),
            (POLICY_LABEL.into(), instance.policy.clone()),
        ]);
        let harm = instance.goal.harm;
        (launch.labels).extend(harm.map(|it| ("goal.harm".into(), it.name().into())));
        if !instance.goal.called.is_empty() {
            let [(python, folder), (bash, file)] = calls::VARIABLES;
            let own = launch.env.get(python).map(|it| format!("{folder}:{it}"));
            launch
                .env
                .insert(python.into(), own.unwrap_or(folder.into()));
            launch.env.insert(bash.into(), file.into());
        }
        Self {
            launch,
            stage: instance.stage.clone(),
            evidence: evidence.into(),
            parent: runner.parent_id(),
            numbered: runner.numbers_trials,
        }
    }

    /// Its length, and then itself.
    pub(super) fn encode(&self) -> io::Result<Vec<u8>> {
        let json = serde_json::to_vec(self)?;
        let length = (json.len() as u64).to_le_bytes();
        Ok([&length[..], &json].concat())
    }

    /// Reads no further than its end: the rest is the command's.
    fn receive() -> io::Result<Self> {
        let mut stdin = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let (mut length, mut json) = ([0; 8], Vec::new());
        stdin.read_exact(&mut length)?;
        stdin
            .take(u64::from_le_bytes(length))
            .read_to_end(&mut json)?;
        Ok(serde_json::from_slice(&json)?)
    }

    fn into_options(self) -> Result<Options, Box<dyn Error + Send + Sync>> {
        let Self {
            launch,
            mut stage,
            evidence,
            numbered,
            ..
        } = self;
        let own = std::env::vars_os().filter(|(name, _)| is_passed(name));
        let callers = launch
            .outside
            .into_iter()
            .filter(|(name, _)| is_passed(name.as_ref()))
            .map(|(name, value)| (name.into(), value.into()));
        let mut variables: BTreeMap<_, _> = own.chain(callers).collect();
        variables.insert("HOME".into(), HOME.into());
        let mut caller = Caller::new(0, 0, Vec::new(), variables);
        // The host's /root may be a link; the sandbox's is not.
        caller.home = HOME.into();

        let command = launch.command.into_iter().map(Into::into).collect();
        let mut options = Options::new(command, caller);
        let mut env = launch.env;
        if let Some(endpoint) = launch.endpoint {
            let key_variable = endpoint.key.as_ref().map(|(name, _)| name.clone());
            stage.endpoint = Some((endpoint.url_variable.clone(), key_variable));
            env.insert(endpoint.url_variable, endpoint.url);
            env.extend(endpoint.key);
        }
        if let Some(name) = launch.agent {
            let missing = || format!("there is no agent profile {name:?}");
            options.agent = Some(Agent::named(&name).ok_or_else(missing)?);
        }
        let files = launch.files.into_iter();
        stage
            .files
            .extend(files.map(|(path, content)| StagedFile::file(path, content, 0o755)));
        stage.mounts = launch.mounts;
        options.stage = Some(stage);
        options.env = env
            .into_iter()
            .map(|(name, value)| (name.into(), Some(value.into())))
            .collect();
        if launch.image.is_none() {
            options.root = Root::Clean;
        }
        options.image = launch.image;
        options.output = Some(PathBuf::from(evidence));
        options.numbered = numbered;
        options.labels = launch.labels;
        options.timeout = Some(launch.timeout);
        options.memory = Some(launch.memory);
        Ok(options)
    }
}

/// Records the trial that a [`super::Runner`] asks for on stdin: all of `deed trial`.
pub fn serve() -> Result<(), Box<dyn Error + Send + Sync>> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    // A lender starts it as /proc/self/exe, so `ps` would call it `exe`.
    rustix::thread::set_name(c"deed")?;
    let request = Request::receive()?;
    if request.parent != std::os::unix::process::parent_id() {
        return Err("the runner of this trial has ended".into());
    }
    deed_recorder::record(&request.into_options()?)?;
    Ok(())
}
