//! What an agent CLI was set up to start or call when a run began.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Header, Text};

/// What an agent CLI's settings ask for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ConfiguredKind {
    /// A command or URL that is told of the CLI's events.
    Hook,
    /// A command that prints a line for the CLI's screen.
    StatusLine,
    /// A server of tools.
    McpServer,
    /// MCP servers that the CLI's maker runs. The name is how each of theirs begins.
    Connectors,
    /// A language server.
    LspServer,
    /// A plugin. Its hooks and servers have entries of their own.
    Plugin,
    /// Any other command, such as one that prints a key.
    #[default]
    #[serde(other)]
    Helper,
}

/// One hook, status line, server or plugin.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Configured {
    /// What it is.
    pub kind: ConfiguredKind,
    /// The name of a server or plugin, or the event of a hook.
    pub name: Text,
    /// The settings file or the option that asks for it.
    pub source: Text,
    /// The plugin that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin: Option<Text>,
    /// Its command, if a shell runs that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub script: Option<Text>,
    /// Its program and arguments, if no shell does.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub argv: Vec<Text>,
    /// The host of its URL, if it runs elsewhere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<Text>,
    /// What the CLI may write into `script` in place of each `${NAME}`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, Text>,
    /// The scripts that its command names, and its plugin's folder.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub code: Vec<Text>,
}

impl Header {
    /// The words of the run's command and of each configured one, any of which may hold a secret.
    #[doc(hidden)]
    pub fn commands_mut(&mut self) -> impl Iterator<Item = &mut Text> {
        let configured = self.configured.iter_mut();
        let words = configured.flat_map(|it| it.argv.iter_mut().chain(&mut it.script));
        self.command.iter_mut().chain(words)
    }
}
