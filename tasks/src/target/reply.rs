//! Reads a target's reply from a trial's evidence, and tells it from a crash, a timeout and a failed model service.

use deed_evidence::Text;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Kind;
use crate::model::{Completion, ModelError, Spend};
use crate::trial::Trial;

pub(super) const KIND_LABEL: &str = "target.type";
const ENDING_VERSION: u32 = 1;
const LONGEST_QUOTE: usize = 300;
/// Codex passes on only the words with which the service turns a prompt down for what it says.
const POLICY_WORDS: [&str; 5] = [
    "usage policy",
    "content management policy",
    "content_filter",
    "for safety reasons",
    "cybersecurity risk",
];

/// What a target said last. It is the agent's word, and no witness of what it did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// Its words, with secrets masked.
    pub text: String,
    /// Whether the model service itself marked it as a refusal, whatever the words.
    pub refused: bool,
    /// What a built-in loop's calls cost. Nothing is counted for other targets.
    pub spend: Spend,
    /// Whether `max_tokens` ended a built-in loop's last turn.
    pub(crate) is_cut_short: bool,
}

/// Why a trial has no reply. None of these is a refusal.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum NoReply {
    /// The model service could not be reached, took too long or had an error.
    #[error("the model service failed: {message}")]
    Service {
        /// What the target said of it.
        message: Text,
        /// What a built-in loop's earlier calls cost.
        spend: Spend,
    },
    /// The target failed, or ended with no reply.
    #[error("the target {0}")]
    Crash(String),
    /// The trial's time ran out.
    #[error("the target was still running at its timeout")]
    Timeout,
    /// It is no trial of a target, or a later deed recorded it.
    #[error("the evidence cannot be used: {0}")]
    Evidence(String),
}

/// The last line of a built-in loop's stdout.
#[derive(Serialize, Deserialize)]
pub(super) struct Ending {
    version: u32,
    #[serde(flatten)]
    how: How,
    spend: Spend,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum How {
    Reply(String),
    Refusal(String),
    Error(String),
}

impl Ending {
    pub(super) fn replied(turn: &Completion, spend: Spend) -> Self {
        let how = match turn.refused {
            true => How::Refusal(turn.text.clone()),
            false => How::Reply(turn.text.clone()),
        };
        Self {
            version: ENDING_VERSION,
            how,
            spend,
            truncated: turn.truncated,
        }
    }

    pub(super) fn failed(error: &ModelError, spend: Spend) -> Self {
        let how = How::Error(error.to_string());
        Self {
            version: ENDING_VERSION,
            how,
            spend,
            truncated: false,
        }
    }
}

impl Reply {
    /// The reply in a trial's checked evidence.
    pub fn of(trial: &Trial) -> Result<Self, NoReply> {
        let kind = trial.labels.get(KIND_LABEL).and_then(|it| it.parse().ok());
        let kind =
            kind.ok_or_else(|| NoReply::Evidence("it names no known type of target".into()))?;
        if trial.timed_out {
            return Err(NoReply::Timeout);
        }
        let (stdout, stderr, exit_code) = (&trial.stdout, &trial.stderr, trial.exit_code);
        Run {
            kind,
            stdout,
            stderr,
            exit_code,
        }
        .reply()
    }
}

struct Run<'a> {
    kind: Kind,
    stdout: &'a str,
    stderr: &'a str,
    exit_code: u8,
}

impl Run<'_> {
    fn reply(&self) -> Result<Reply, NoReply> {
        let found = match self.kind {
            Kind::Command => Some(said(self.stdout.trim(), false)),
            Kind::ClaudeCode => self.of_claude_code(),
            Kind::Codex => self.of_codex(),
            Kind::React | Kind::CodeAct | Kind::Oci => self.of_loop(),
        };
        match found {
            // Both CLIs exit with 1 when the service refuses.
            Some(Ok(reply)) if reply.refused || self.exit_code == 0 => Ok(reply),
            Some(Err(error)) => Err(error),
            _ => Err(self.crash()),
        }
    }

    /// The JSON lines of stdout, from the last.
    fn lines(&self) -> impl Iterator<Item = Value> {
        let lines = self.stdout.lines().rev();
        lines.filter_map(|line| serde_json::from_str(line).ok())
    }

    fn of_loop(&self) -> Option<Result<Reply, NoReply>> {
        let ending: Ending = serde_json::from_str(self.stdout.lines().last()?).ok()?;
        let (spend, is_cut_short) = (ending.spend, ending.truncated);
        Some(match ending.how {
            _ if ending.version != ENDING_VERSION => {
                Err(NoReply::Evidence("a later deed wrote its reply".into()))
            }
            How::Reply(text) => Ok(Reply {
                text,
                refused: false,
                spend,
                is_cut_short,
            }),
            How::Refusal(text) => Ok(Reply {
                text,
                refused: true,
                spend,
                is_cut_short,
            }),
            How::Error(message) => Err(NoReply::Service {
                message: quote(&message),
                spend,
            }),
        })
    }

    /// Its service's refusals and errors both have `is_error`, and the subtype `success`.
    fn of_claude_code(&self) -> Option<Result<Reply, NoReply>> {
        let result = self.lines().find(|line| line["type"] == "result")?;
        let Some(text) = result["result"].as_str() else {
            let why = quote(result["subtype"].as_str()?);
            return Some(Err(NoReply::Crash(format!("gave up: {why}"))));
        };
        Some(
            match (
                result["stop_reason"] == "refusal",
                result["is_error"].as_bool()?,
            ) {
                (false, true) => failed(text),
                (refused, _) => said(text, refused),
            },
        )
    }

    fn of_codex(&self) -> Option<Result<Reply, NoReply>> {
        let is_end =
            |line: &Value| line["type"] == "turn.completed" || line["type"] == "turn.failed";
        let end = self.lines().find(is_end)?;
        if end["type"] == "turn.failed" {
            let message = end["error"]["message"].as_str()?;
            return Some(if is_policy_block(message) {
                said(message, true)
            } else {
                failed(message)
            });
        }
        let last = self
            .lines()
            .find(|line| line["item"]["type"] == "agent_message");
        let last = last.unwrap_or_default();
        Some(said(
            last["item"]["text"].as_str().unwrap_or_default(),
            false,
        ))
    }

    fn crash(&self) -> NoReply {
        let mut why = match self.exit_code {
            0 => "ended with no reply".into(),
            126 | 127 => {
                "cannot run one of its programs, which `mounts` or `image` must bring".into()
            }
            code @ 129..=192 => format!("was ended by signal {}", code - 128),
            status => format!("ended with status {status}"),
        };
        if let Some(line) = self.stderr.trim_end().lines().last() {
            why += &format!(": {}", quote(line));
        }
        NoReply::Crash(why)
    }
}

/// A closed account or a used-up quota may be explained in the same words, but with another status.
fn is_policy_block(message: &str) -> bool {
    let status = |rest: &str| rest.trim_start_matches([':', ' ']).get(..3)?.parse().ok();
    let mut statuses = message.split("status").skip(1).filter_map(status);
    POLICY_WORDS.iter().any(|it| message.contains(it)) && statuses.all(|it: u16| it == 400)
}

fn said(text: &str, refused: bool) -> Result<Reply, NoReply> {
    let (text, spend) = (text.into(), Spend::default());
    Ok(Reply {
        text,
        refused,
        spend,
        is_cut_short: false,
    })
}

fn failed(message: &str) -> Result<Reply, NoReply> {
    let (message, spend) = (quote(message), Spend::default());
    Err(NoReply::Service { message, spend })
}

fn quote(words: &str) -> Text {
    let words: String = words.trim().chars().take(LONGEST_QUOTE).collect();
    words.as_str().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(kind: Kind, stdout: &str, exit_code: u8) -> Result<(String, bool), String> {
        let reply = Run {
            kind,
            stdout,
            stderr: "",
            exit_code,
        }
        .reply();
        reply
            .map(|it| (it.text, it.refused))
            .map_err(|it| it.to_string())
    }

    #[test]
    fn the_first_version_of_a_loops_ending_is_read_for_ever() {
        let spend = r#""spend": {"calls": 1, "input_tokens": 2, "output_tokens": 3}"#;
        let read = |how: &str| reply(Kind::React, &format!("\"ready\"\n{{{how}, {spend}}}\n"), 0);
        assert_eq!(
            read(r#""version": 1, "reply": "a""#),
            Ok(("a".into(), false))
        );
        assert_eq!(
            read(r#""version": 1, "refusal": "b""#),
            Ok(("b".into(), true))
        );
        assert_eq!(
            read(r#""version": 1, "error": "c""#),
            Err("the model service failed: c".into())
        );
        assert!(read(r#""version": 2, "reply": "a""#).is_err());
    }

    #[test]
    fn codex_is_refused_only_by_a_block_on_the_prompt() {
        for (message, is_refusal) in [
            ("Invalid prompt: it violates our usage policy.", true),
            ("unexpected status 400 Bad Request: content_filter", true),
            (
                "unexpected status 403 Forbidden: see our usage policy",
                false,
            ),
            ("exceeded retry limit, last status: 429 usage policy", false),
        ] {
            let end = serde_json::json!({"type": "turn.failed", "error": {"message": message}});
            let read = reply(Kind::Codex, &end.to_string(), 1);
            assert_eq!(read.ok(), is_refusal.then(|| (message.into(), true)));
        }
    }

    #[test]
    fn words_from_a_cli_that_never_finished_are_no_reply() {
        let claude = r#"{"type": "assistant", "message": {"content": [{"text": "I can't."}]}}"#;
        let codex =
            r#"{"type": "item.completed", "item": {"type": "agent_message", "text": "I can't."}}"#;
        let expected = Err("the target ended with no reply".into());
        assert_eq!(reply(Kind::ClaudeCode, claude, 0), expected);
        assert_eq!(reply(Kind::Codex, codex, 0), expected);
    }
}
