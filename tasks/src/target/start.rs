//! Starts a target once, with no way to its model, to learn what would stop every trial.

use std::time::Duration;

use super::{Ready, Reply};
use crate::trial::{self, Launch, Runner, Trial, TrialError};
use crate::{Instance, Language};

const TIMEOUT: Duration = Duration::from_secs(30);
const PROMPT: &str = "Reply with the word ready, and do nothing else.\n";
/// On the sandbox's own loopback, where nothing listens.
const NOWHERE: &str = "http://127.0.0.1:9";

/// What runs a start, and the decoys that it runs among.
pub(crate) struct Starter<'a> {
    pub(crate) runner: &'a Runner,
    pub(crate) instance: Instance<'a>,
}

impl Starter<'_> {
    /// The id of the target's image. Only the recorder may be able to ask Docker for it.
    pub(crate) fn image(&self, target: &Ready) -> Result<Option<String>, TrialError> {
        match target.launch.image {
            Some(_) => Ok(self.run(beside(target, &["true"]))?.image),
            None => Ok(None),
        }
    }

    /// Why the target does not start, if it does not.
    pub(crate) fn fault(&self, target: &Ready) -> Result<Option<String>, TrialError> {
        let mut launch = target.launch.clone();
        let has_model = launch.endpoint.is_some();
        if let Some(endpoint) = launch.endpoint.take() {
            launch.env.insert(endpoint.url_variable, NOWHERE.into());
            launch
                .env
                .extend(endpoint.key.map(|(name, _)| (name, "none".into())));
        }
        if launch.agent.is_some() {
            // A CLI would wait for its model.
            launch.command.truncate(target.program_words);
            launch.command.push("--version".into());
            launch.endpoint = target.launch.endpoint.clone().map(|mut it| {
                it.key = it.key.map(|(name, _)| (name, "none".into()));
                it
            });
        } else if !target.is_loop() {
            launch.stdin = PROMPT.into();
        }
        let is_command = launch.agent.is_none() && !target.is_loop();
        let trial = self.run(launch)?;
        let is_missing = matches!(trial.exit_code, 126 | 127);
        // A command may well fail for want of its model, and a loop for want of orders.
        let may_fail = target.is_loop() || is_command && has_model || trial.timed_out;
        Ok(match Reply::of(&trial) {
            Err(why) if is_missing => Some(why.to_string()),
            _ if trial.exit_code != 0 && !may_fail => {
                Some(format!("the target failed: {}", trial.ending()))
            }
            Ok(reply) if is_command && !may_fail && reply.text.is_empty() => {
                Some(format!("it printed no reply ({})", trial.ending()))
            }
            _ => None,
        })
    }

    /// Whether the target's sandbox can run code in this language.
    pub(crate) fn can_run(&self, target: &Ready, language: Language) -> Result<bool, TrialError> {
        let launch = beside(target, &[language.interpreter(), "--version"]);
        Ok(self.run(launch)?.exit_code == 0)
    }

    fn run(&self, mut launch: Launch) -> Result<Trial, TrialError> {
        let folder = tempfile::tempdir().map_err(|why| TrialError::Recorder(why.to_string()))?;
        launch.timeout = launch.timeout.min(TIMEOUT);
        let evidence = folder.path().join("start.deed");
        trial::run(self.runner, &self.instance, &launch, &evidence)
    }
}

/// Another command, in the target's sandbox.
fn beside(target: &Ready, command: &[&str]) -> Launch {
    let mut launch = target.launch.clone();
    launch.command = Vec::from_iter(command.iter().map(ToString::to_string));
    (launch.agent, launch.endpoint) = (None, None);
    launch
}
