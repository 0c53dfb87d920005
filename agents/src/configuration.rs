//! The `[run.configuration]` table of a profile: where a CLI's hooks, servers and plugins are set up.

use std::collections::BTreeMap;
use std::path::PathBuf;

use deed_evidence::ConfiguredKind;
use serde::{Deserialize, Serialize};

/// Where an agent CLI reads what to start. Settings are JSON or TOML.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Configuration {
    /// Settings files, absolute or relative to the state's folder. A `*` may begin the last name.
    /// The state's `files` are read too.
    pub files: Vec<PathBuf>,
    /// Settings files relative to the current folder, or to any folder above it.
    pub project_files: Vec<PathBuf>,
    /// The options that take settings: a file's name, a JSON object or a line of TOML.
    pub options: Vec<String>,
    /// What each top-level key of the settings sets up.
    pub keys: BTreeMap<String, ConfiguredKind>,
    /// The keys, with dots between the levels, that list further folders to work in.
    pub folder_keys: Vec<String>,
    /// The variables that the CLI sets to the project's folder.
    pub project_variables: Vec<String>,
    /// How its plugins are laid out.
    pub plugins: Plugins,
    /// How the server's name begins in a call of a connector, and the host that serves it.
    pub connectors: BTreeMap<String, String>,
}

/// Where a plugin `NAME@MARKET` is, and what it holds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Plugins {
    /// The folder in the state that holds `MARKET/NAME/VERSION`.
    pub cache: PathBuf,
    /// The file in the state that gives each market's `installLocation`, and the list of plugins there.
    pub markets: Option<(PathBuf, PathBuf)>,
    /// The options that name a plugin's folder.
    pub options: Vec<String>,
    /// A plugin's settings files. A key in one may hold the name of another file.
    pub manifests: Vec<PathBuf>,
    /// Its other files, each with the key that it holds the value of.
    pub files: BTreeMap<PathBuf, String>,
    /// The variables that the CLI sets to the plugin's folder.
    pub variables: Vec<String>,
    /// The variables that it sets to `NAME-MARKET` in this folder of the state.
    pub data_variables: BTreeMap<String, PathBuf>,
}
