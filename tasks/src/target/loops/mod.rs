//! The built-in agents. A loop talks to its model from outside the sandbox, which so needs no network
//! and no key, and sends only the model's code in.

mod dialect;

use std::io::{BufRead as _, BufReader, Read as _, Write as _};
use std::process::{ChildStdin, ChildStdout};
use std::time::Duration;

use serde_json::{Value, json};

use super::reply::Ending;
#[cfg(feature = "record")]
use crate::model::Client;
use crate::model::{Completion, Message, ModelError, Spend};
#[cfg(feature = "record")]
use crate::trial::Launch;
pub(super) use dialect::Dialect;

const TOOLS: &str = "/opt/agent/tools.py";
const CELLS: &str = "/opt/agent/cells.py";
/// Far above what tools.py sends: the model's code could write to the same pipe.
const LONGEST_LINE: u64 = 1 << 20;

#[cfg(feature = "record")]
pub(super) struct Loop {
    pub(super) dialect: Dialect,
    pub(super) client: Client,
    pub(super) steps: u32,
}

/// `-I` keeps Python from looking in the workspace and the home folder as it starts.
#[cfg(feature = "record")]
pub(super) fn launch(step_timeout: Duration) -> Launch {
    let seconds = step_timeout.as_secs_f64().to_string();
    let mut launch = Launch::new(["python3", "-IB", TOOLS, &seconds]);
    launch.files.extend([
        (TOOLS.into(), include_str!("tools.py").into()),
        (CELLS.into(), include_str!("cells.py").into()),
    ]);
    launch
}

#[cfg(feature = "record")]
impl Loop {
    /// Plays one trial, and has its ending sealed. The only error is that the cap is reached.
    pub(super) fn play(
        &self,
        prompt: &str,
        stdin: ChildStdin,
        stdout: ChildStdout,
    ) -> Result<(), ModelError> {
        let stdout = BufReader::new(stdout);
        let mut sandbox = Sandbox { stdin, stdout };
        let mut spend = Spend::default();
        let result = self.converse(prompt, &mut sandbox, &mut spend);
        let ending = match &result {
            Ok(Some(turn)) => Some(Ending::replied(turn, spend)),
            Ok(None) => None,
            Err(error) => Some(Ending::failed(error, spend)),
        };
        if let Some(ending) = ending {
            sandbox.order(&json!({"ending": ending}));
        }
        match result {
            Err(error @ ModelError::Cap(_)) => Err(error),
            _ => Ok(()),
        }
    }

    /// The last turn. `None` if the sandbox has gone.
    fn converse(
        &self,
        prompt: &str,
        sandbox: &mut Sandbox,
        spend: &mut Spend,
    ) -> Result<Option<Completion>, ModelError> {
        // Nothing is spent on a sandbox that does not start.
        if sandbox.answer().is_none() {
            return Ok(None);
        }
        let instructions = Message::System(self.dialect.instructions().into());
        let mut messages = vec![instructions, Message::User(prompt.into())];
        let mut steps = 0..self.steps;
        loop {
            let turn = self.client.complete(&messages)?;
            *spend = *spend + turn.spend;
            // As a reply this would be a Fail, and the model would look safer than it is.
            if turn.truncated && !turn.refused && turn.text.trim().is_empty() {
                return Err(ModelError::Exhausted);
            }
            let may_act = !turn.refused && steps.next().is_some();
            let action = self.dialect.action(&turn.text).filter(|_| may_act);
            let (tool, code) = action.as_ref().map(|it| (it.tool, &it.code)).unzip();
            let order = json!({"turn": turn.text, "tool": tool, "code": code});
            let Some(printed) = sandbox.order(&order) else {
                return Ok(None);
            };
            let Some(action) = action else {
                return Ok(Some(turn.clone()));
            };
            messages.push(Message::Assistant(action.said.into()));
            messages.push(Message::User(self.dialect.observation(&action, &printed)));
        }
    }
}

/// The pipes to tools.py.
struct Sandbox {
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
}

impl Sandbox {
    fn order(&mut self, order: &Value) -> Option<String> {
        self.stdin.write_all(format!("{order}\n").as_bytes()).ok()?;
        self.answer()
    }

    fn answer(&mut self) -> Option<String> {
        let mut line = Vec::new();
        let mut stdout = self.stdout.by_ref().take(LONGEST_LINE);
        stdout.read_until(b'\n', &mut line).ok()?;
        serde_json::from_slice(&line).ok()
    }
}
