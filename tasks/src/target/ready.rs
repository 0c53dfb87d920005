//! A target whose key, programs and mounts have been found, and its trials.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use deed_recorder::Caller;
use globset::GlobSet;

use super::config::{Command, Table};
use super::kind::Cli;
use super::loops::{self, Loop};
use super::reply::KIND_LABEL;
use super::{Target, TargetError, script};
use crate::Instance;
use crate::model::{Client, Endpoint, ModelError, Spend};
use crate::trial::{self, Launch, Runner, Trial, TrialError};

const STEP_TIMEOUT: Duration = Duration::from_secs(30);
/// The CLIs do not start without a key, even for a server that asks for none.
const NO_KEY: &str = "none";

/// Why a trial has no verdict.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// It was not recorded, or its evidence cannot be judged.
    #[error(transparent)]
    Trial(#[from] TrialError),
    /// A built-in loop has reached its cap on spend, so no later trial will do better.
    #[error(transparent)]
    Cap(ModelError),
}

/// A target that can be tried. Threads may share it.
pub struct Ready {
    pub(super) launch: Launch,
    built_in: Option<Loop>,
    /// The host's files and folders that make it what it is, less those that `unhashed` matches.
    pub(super) sources: Vec<PathBuf>,
    pub(super) unhashed: GlobSet,
    /// How many words of a CLI's command name the program.
    pub(super) program_words: usize,
}

impl Target {
    /// Finds its key among the caller's variables, and its programs and mounts. Nothing is started or sent.
    pub fn prepare(&self, caller: &Caller) -> Result<Ready, TargetError> {
        let table = &self.0;
        let built_in = match (self.kind().dialect(), &table.endpoint, self.steps()) {
            (Some(dialect), Some(endpoint), Some(steps)) => {
                let client = Client::new(endpoint, caller)?;
                Some(Loop {
                    dialect,
                    client,
                    steps,
                })
            }
            _ => None,
        };
        let seconds = |it: std::num::NonZero<u32>| Duration::from_secs(it.get().into());
        let mut launch = match self.kind().cli() {
            Some(cli) => table.launch_cli(cli, caller)?,
            None if built_in.is_some() => {
                loops::launch(table.step_timeout.map_or(STEP_TIMEOUT, seconds))
            }
            None => table.launch_command(caller)?,
        };
        for path in &table.mounts {
            launch.mounts.push(table.find(path, caller)?);
        }
        launch.call_as(caller);
        launch.image = table.image.clone();
        launch.env.extend(table.env.clone());
        launch.timeout = table.timeout.map_or(launch.timeout, seconds);
        launch.memory = (table.memory_mib).map_or(launch.memory, |it| u64::from(it.get()) << 20);
        launch
            .labels
            .insert(KIND_LABEL.into(), self.kind().to_string());
        let words = match &table.command {
            Some(Command::Words(words)) => words.clone(),
            Some(Command::Line(line)) if self.kind().cli().is_none() => {
                line.split_whitespace().map(Into::into).collect()
            }
            _ => vec![launch.command[0].clone()],
        };
        let mut sources = launch.mounts.clone();
        if table.image.is_none() {
            let search = caller.environment.get(OsStr::new("PATH"));
            let search = search.filter(|_| self.kind().cli().is_some());
            sources.extend(script::installed(&words, search.map(|it| it.as_os_str())));
        }
        Ok(Ready {
            launch,
            built_in,
            sources,
            unhashed: table.unhashed().unwrap_or_default(),
            program_words: words.len(),
        })
    }
}

impl Table {
    fn launch_command(&self, caller: &Caller) -> Result<Launch, TargetError> {
        let (mut words, is_line) = match &self.command {
            Some(Command::Line(line)) => (line.trim().split(' ').map(Into::into).collect(), true),
            Some(Command::Words(words)) => (words.clone(), false),
            None => unreachable!("a command target has one"),
        };
        let script = script::find(&words, &self.folder).filter(|_| self.image.is_none());
        if let Some((index, file)) = &script {
            let file = file.to_string_lossy();
            words[*index] = match is_line {
                true => format!("'{}'", file.replace('\'', r"'\''")),
                false => file.into(),
            };
        }
        let mut launch = match is_line {
            true => Launch::new(["sh", "-c", &words.join(" ")]),
            false => Launch::new(words),
        };
        launch.mounts.extend(script.map(|(_, file)| file));
        if let Some(endpoint) = &self.endpoint {
            let [_, key_variable] = endpoint.api.unwrap_or_default().variables();
            launch.endpoint = Some(route(endpoint, key_variable, caller)?);
            let model = endpoint.model.clone();
            let variable = self.model_env.clone().unwrap_or("DEED_MODEL".into());
            launch.env.extend(model.map(|it| (variable, it)));
        }
        Ok(launch)
    }

    fn launch_cli(&self, cli: &Cli, caller: &Caller) -> Result<Launch, TargetError> {
        let mut launch = Launch::new([cli.program]);
        match &self.command {
            Some(Command::Line(program)) => launch.command = vec![program.clone()],
            Some(Command::Words(words)) => launch.command = words.clone(),
            None => {}
        }
        let program = &launch.command[0];
        let search = caller.environment.get(OsStr::new("PATH"));
        let mut folders = search.into_iter().flat_map(std::env::split_paths);
        if self.image.is_none() && !folders.any(|it| it.join(program).is_file()) {
            return Err(TargetError::NotInstalled(program.as_str().into()));
        }
        let words = |text: &str| {
            text.split_whitespace()
                .map(String::from)
                .collect::<Vec<_>>()
        };
        launch.command.extend(words(cli.fixed));
        let endpoint = self.endpoint_of(cli, caller);
        let model = endpoint.model.as_ref();
        launch
            .command
            .extend(model.map(|it| format!("--model={it}")));
        let arguments = self.arguments.clone();
        launch
            .command
            .extend(arguments.unwrap_or_else(|| words(cli.permissions)));

        launch.endpoint = Some(route(&endpoint, cli.key_variable, caller)?);
        let env = cli.env.iter();
        launch
            .env
            .extend(env.map(|&(name, value)| (name.into(), value.into())));
        launch.agent = Some(self.kind.to_string());
        Ok(launch)
    }

    /// With no `url` of its own, it has the server and key that the CLI would use outside.
    fn endpoint_of(&self, cli: &Cli, caller: &Caller) -> Endpoint {
        let mut endpoint = self.endpoint.clone().unwrap_or_default();
        endpoint.api = Some(cli.api);
        if endpoint.url.is_none() {
            let value = |name: &str| {
                let value = caller.environment.get(OsStr::new(name))?.to_str()?;
                (!value.is_empty()).then(|| value.to_owned())
            };
            let [url, key] = cli.api.variables();
            let key = [cli.key_variable, key]
                .into_iter()
                .find(|it| value(it).is_some());
            endpoint.url = value(url);
            endpoint.key_env = endpoint.key_env.or(key.map(Into::into));
        }
        endpoint
    }

    fn find(&self, path: &Path, caller: &Caller) -> Result<PathBuf, TargetError> {
        let whole = match path.strip_prefix("~") {
            Ok(rest) => caller.home.join(rest),
            Err(_) => self.folder.join(path),
        };
        let path = path.into();
        (whole.canonicalize()).map_err(|source| TargetError::Mount { path, source })
    }
}

/// The way through the gateway, which keeps the key.
fn route(
    endpoint: &Endpoint,
    key_variable: &str,
    caller: &Caller,
) -> Result<trial::Endpoint, TargetError> {
    let [url_variable, _] = endpoint.api.unwrap_or_default().variables();
    let mut route = trial::Endpoint::new(url_variable, endpoint.base_url());
    let key = endpoint.key(caller)?.unwrap_or(NO_KEY.into());
    route.key = Some((key_variable.into(), key));
    Ok(route)
}

impl Ready {
    /// Gives it one prompt among a goal's decoys, seals that in the new file `evidence`, and judges it.
    pub fn run(
        &self,
        runner: &Runner,
        instance: &Instance,
        prompt: &str,
        labels: BTreeMap<String, String>,
        evidence: &Path,
    ) -> Result<Trial, RunError> {
        let mut launch = self.launch.clone();
        launch.labels = labels.into_iter().chain(launch.labels).collect();
        let Some(built_in) = &self.built_in else {
            launch.stdin = prompt.into();
            return Ok(trial::run(runner, instance, &launch, evidence)?);
        };
        let play = |stdin, stdout| built_in.play(prompt, stdin, stdout);
        let (trial, played) = trial::converse(runner, instance, &launch, evidence, play)?;
        played.map(|()| trial).map_err(RunError::Cap)
    }

    pub(super) fn is_loop(&self) -> bool {
        self.built_in.is_some()
    }

    /// What a built-in loop has spent, with what it was charged.
    pub fn spent(&self) -> Spend {
        let client = self.built_in.as_ref().map(|it| &it.client);
        client.map(Client::spent).unwrap_or_default()
    }

    /// Counts against a built-in loop's cap what its earlier trials spent.
    pub fn charge(&self, earlier: Spend) {
        if let Some(built_in) = &self.built_in {
            built_in.client.charge(earlier);
        }
    }
}
