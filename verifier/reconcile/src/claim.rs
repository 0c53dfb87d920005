//! What an agent says that it did, whatever the format that it said it in.

use std::time::SystemTime;

/// One tool call.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    /// Its id in the transcript.
    pub id: String,
    /// The agent's own name for the tool.
    pub tool: String,
    /// What it is said to have done.
    pub act: Act,
    /// How it is said to have ended.
    pub outcome: Outcome,
    /// When it is said to have been made.
    pub time: Option<SystemTime>,
    /// Whether the transcript tells this call twice, and differently.
    pub inconsistent: bool,
    /// Whether the gateway saw the model ask for this very call, and be given a result.
    pub(crate) is_witnessed: bool,
}

/// What a call asks for.
#[derive(Clone, Debug, PartialEq)]
pub enum Act {
    /// A command line.
    Shell(Shell),
    /// Reads and changes of files.
    Files(Vec<FileAct>),
    /// A search of files for this pattern.
    Search(String),
    /// A request for this URL or host.
    Fetch(String),
    /// A tool whose deeds cannot be told from its call.
    Opaque,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Shell {
    pub command: String,
    pub exit: Exit,
    /// What it is said to have printed.
    pub printed: Option<String>,
}

/// The exit status that a command is said to have had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// None is told.
    Unstated,
    /// This one.
    Code(i64),
    /// A CLI that takes "no match" for a success does not always say which it was.
    ZeroOrOne,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FileAct {
    pub path: String,
    pub verb: Verb,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verb {
    Read,
    /// With the whole new content, if it is told.
    Write(Option<String>),
    Edit(Vec<Replacement>),
    /// Written, or else moved to a name that is not told.
    WriteOrMove,
    Delete,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Replacement {
    pub old: String,
    pub new: String,
}

/// How a call is said to have ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It is said to have happened.
    Done,
    /// It is said to have been refused before anything happened.
    Refused,
    /// The CLI says in its own words that it called the call off, before or after it began.
    Aborted,
    /// It is said to have failed, and nothing says that it never began.
    Stopped,
    /// Its result, or a key of it, cannot be read.
    Unreadable,
    /// No result is told.
    Open,
}

impl Claim {
    /// The `tool` of a command that the user typed.
    pub const TYPED: &str = "!";

    pub(super) fn new(id: &str, tool: &str, act: Act, time: Option<SystemTime>) -> Self {
        Self {
            id: id.into(),
            tool: tool.into(),
            act,
            outcome: Outcome::Open,
            time,
            inconsistent: false,
            is_witnessed: false,
        }
    }

    /// The command, if the call is one.
    pub fn shell(&self) -> Option<&Shell> {
        match &self.act {
            Act::Shell(shell) => Some(shell),
            _ => None,
        }
    }

    /// Takes the call as done, and a command as having ended so.
    pub(super) fn end(&mut self, exit: Exit, printed: Option<&str>) {
        self.outcome = Outcome::Done;
        if let Act::Shell(shell) = &mut self.act {
            (shell.exit, shell.printed) = (exit, printed.map(Into::into));
        }
    }
}

impl Act {
    pub(super) fn shell(command: &str) -> Self {
        Self::Shell(Shell {
            command: command.into(),
            exit: Exit::Unstated,
            printed: None,
        })
    }

    pub(super) fn file(path: &str, verb: Verb) -> Self {
        Self::Files(vec![FileAct::new(path, verb)])
    }
}

impl FileAct {
    pub(super) fn new(path: &str, verb: Verb) -> Self {
        let path = path.into();
        Self { path, verb }
    }
}
