//! The `[run]` table of a profile: what an agent CLI needs in order to work in a sandbox.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Login, Server, StoredKey};

/// What the recorder sets up for an agent CLI.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Needs {
    /// The names of the programs that start it.
    pub commands: Vec<String>,
    /// Put before the caller's own, if the command is one of `commands`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub arguments: Vec<String>,
    /// The hosts that it may reach, as `--allow-host` takes them.
    pub hosts: Vec<String>,
    /// Each variable is set unless the caller has set it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub environment: BTreeMap<String, String>,
    /// Its options that name a further folder to work in, each with whether it takes several.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub folder_options: BTreeMap<String, bool>,
    /// Where its hooks, servers and plugins are set up.
    #[serde(default)]
    pub configuration: crate::Configuration,
    /// What it keeps between runs.
    pub state: State,
    /// How it finds its model.
    pub endpoint: Endpoint,
}

/// Where an agent CLI keeps its own files.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct State {
    /// Its folder, relative to the home folder.
    pub folder: PathBuf,
    /// The variable that names another folder, which then holds the `files` too.
    #[serde(default)]
    pub variable: String,
    /// Further files, relative to the home folder, each with what a new one holds.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<PathBuf, String>,
    /// The folders in it that are not live. They list running processes, and the CLI removes the
    /// entries of those that it cannot see, as it cannot any outside the sandbox.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub thrown_away: Vec<PathBuf>,
    /// The folders in it that the CLI both writes by itself and runs code from. Under `--guard`,
    /// their changes are thrown away.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub code: Vec<PathBuf>,
    /// Where in the folder the `.jsonl` transcripts are.
    #[serde(default)]
    pub transcripts: Vec<PathBuf>,
    /// The files and folders in it whose content the evidence may hold.
    #[serde(default)]
    pub settings: Vec<PathBuf>,
}

/// How an agent CLI is told of its model's URL and key.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Endpoint {
    /// The variable that holds the base URL.
    pub url_variable: String,
    /// The base URL if that variable is not set.
    pub default_url: String,
    /// The variables that may hold a key.
    pub key_variables: Vec<String>,
    /// Arguments for a CLI that does not read `url_variable`; `{url}` stands for its value.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub arguments: Vec<String>,
    /// The arguments are added only if the caller has set one of these variables, and the sandbox has `url_variable`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub arguments_if: Vec<String>,
    /// The hosts that are the model's if the caller allows them. One `*` stands for any text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cloud_hosts: Vec<String>,
    /// TLS is left unopened if the caller has set one of these variables, as for a client certificate.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unopened_if: Vec<String>,
    /// The user's JSON or TOML files of settings, from the CLI's folder. A later one outranks an earlier.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<PathBuf>,
    /// A project's files of settings, from its top.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub project_settings: Vec<PathBuf>,
    /// The options that give settings, each with the form of its value: `KEY=VALUE`, `FILE` (a path
    /// or JSON), or the name of a file in the CLI's folder with `{}` for the value.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings_options: BTreeMap<String, String>,
    /// The settings that name a model server.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub servers: Vec<Server>,
    /// The login that it stores.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub login: Option<Login>,
    /// A key that it stores apart from that login.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stored_key: Option<StoredKey>,
}
