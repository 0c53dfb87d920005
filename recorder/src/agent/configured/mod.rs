//! Reads an agent CLI's settings before the run, for the hooks, status lines, servers and plugins
//! that they set up. It must be called in the sandbox's view, with the caller's rights.

mod entries;
mod plugins;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use deed_agents::Configuration;
use deed_evidence::{Configured, ConfiguredKind, Header, Text, text_file};
use serde_json::Value;

use super::{AgentSetup, arguments, folders};
use crate::survey::{LARGEST_SETTINGS, as_path, read};

/// The most bytes of JSON that the entries may take in the header.
const MOST_BYTES: usize = 1 << 20;

/// Where settings came from.
#[derive(Clone, Default)]
struct Source {
    /// A file, or an option.
    name: Text,
    /// The plugin's name and folder.
    plugin: Option<(String, PathBuf)>,
    /// Those that the CLI sets for these settings.
    variables: BTreeMap<String, PathBuf>,
}

struct Survey<'a> {
    layout: &'a Configuration,
    /// The state's folder.
    state: &'a Path,
    header: &'a Header,
    environment: &'a [(OsString, OsString)],
    found: Vec<Configured>,
    /// The folders that the settings add to the workspace.
    folders: Vec<PathBuf>,
}

impl AgentSetup<'_> {
    /// Fills in the header's `configured`, and adds the scripts that they name to `agent_scripts`.
    /// Returns the further folders that the settings give the CLI to work in.
    pub(crate) fn survey(
        &self,
        header: &mut Header,
        command: &[OsString],
        environment: &[(OsString, OsString)],
    ) -> Vec<PathBuf> {
        let (needs, state) = (&self.agent.needs, &self.place.folder);
        let mut survey = Survey {
            layout: &needs.configuration,
            state,
            header,
            environment,
            found: Vec::new(),
            folders: Vec::new(),
        };
        let beside = match self.place.moved {
            true => state,
            false => as_path(&header.home),
        };
        survey.files(needs.state.files.keys().map(|it| beside.join(it)));
        survey.options(command);
        survey.connectors();
        let Survey { found, folders, .. } = survey;

        let mut bytes = 0;
        for entry in found {
            bytes += serde_json::to_vec(&entry).map_or(0, |it| it.len());
            if bytes > MOST_BYTES {
                let source = entry.source;
                log::warn!("{source} sets up too much to seal; the rest will count as unclaimed");
                break;
            }
            let scripts = entry.code.iter().filter(|it| !as_path(it).is_dir());
            header.agent_scripts.extend(scripts.cloned());
            header.configured.push(entry);
        }
        header.agent_scripts.sort();
        header.agent_scripts.dedup();
        folders
    }
}

/// Names each of the settings' `folders` that is not live. A repository can supply settings, so they
/// cannot make a folder live.
pub(crate) fn warn_of_folders(folders: &[PathBuf], live: &[PathBuf]) {
    let is_live = |folder: &PathBuf| live.iter().any(|it| folder.starts_with(it));
    for folder in folders.iter().filter(|it| !is_live(it)) {
        folders::warn(folder, "only its settings name that folder");
    }
}

impl Survey<'_> {
    fn cwd(&self) -> &Path {
        as_path(&self.header.cwd)
    }

    fn source(&self, name: Text) -> Source {
        let variables = self.layout.project_variables.iter();
        Source {
            name,
            plugin: None,
            variables: variables
                .map(|it| (it.clone(), self.cwd().into()))
                .collect(),
        }
    }

    fn files(&mut self, state_files: impl Iterator<Item = PathBuf>) {
        let own = self.layout.files.iter();
        let own = own.flat_map(|it| matching(&self.state.join(it)));
        let projects = self.cwd().ancestors().flat_map(|folder| {
            let names = self.layout.project_files.iter();
            names.map(|name| folder.join(name))
        });
        let all = state_files.chain(own).chain(projects);
        let mut files = Vec::from_iter(all.flat_map(|it| it.canonicalize()));
        files.sort();
        files.dedup();
        files.iter().for_each(|file| self.file(file));
    }

    fn file(&mut self, path: &Path) {
        let (settings, source) = (document(path), self.source(path.into()));
        self.settings(&settings, &source);
        for (folder, own) in settings["projects"].as_object().into_iter().flatten() {
            if self.cwd().starts_with(folder) {
                self.settings(own, &source);
            }
        }
    }

    fn options(&mut self, command: &[OsString]) {
        let layout = self.layout;
        for option in &layout.options {
            for value in arguments::values(command, option, true) {
                match parse(&value.to_string_lossy()) {
                    Some(settings) => {
                        self.settings(&settings, &self.source(option.as_str().into()))
                    }
                    None => self.file(&real(&self.cwd().join(value))),
                }
            }
        }
        for option in &layout.plugins.options {
            for folder in arguments::values(command, option, true) {
                let source = self.source(option.as_str().into());
                self.plugin_at(&real(&self.cwd().join(folder)), &source);
            }
        }
    }

    fn connectors(&mut self) {
        for (name, host) in &self.layout.connectors {
            let mut entry = Configured::default();
            (entry.kind, entry.name) = (ConfiguredKind::Connectors, name.as_str().into());
            (entry.source, entry.host) = ("the login".into(), Some(host.as_str().into()));
            self.found.push(entry);
        }
    }

    fn settings(&mut self, settings: &Value, source: &Source) {
        let layout = self.layout;
        for (key, &kind) in &layout.keys {
            match kind {
                ConfiguredKind::Plugin => self.enabled_plugins(&settings[key], source),
                _ => self.entries(kind, key, &settings[key], source),
            }
        }
        for key in &layout.folder_keys {
            let list = key.split('.').fold(settings, |table, name| &table[name]);
            let names = list.as_array().into_iter().flatten();
            for name in names.filter_map(Value::as_str) {
                let folder = match name.strip_prefix("~/") {
                    Some(rest) => as_path(&self.header.home).join(rest),
                    None => self.cwd().join(name),
                };
                self.folders.extend(folder.canonicalize());
            }
        }
    }
}

/// What a settings file holds, or null. The CLI itself complains of one that is broken.
fn document(path: &Path) -> Value {
    let bytes = read(path, LARGEST_SETTINGS).unwrap_or_default();
    parse(&text_file::decode_lossy(&bytes).0).unwrap_or_default()
}

fn parse(text: &str) -> Option<Value> {
    (serde_json::from_str(text).ok()).or_else(|| toml::from_str(text).ok())
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or(path.into())
}

/// The path itself, or the paths that it stands for if its last name begins with `*`.
fn matching(path: &Path) -> Vec<PathBuf> {
    let name = path.file_name().and_then(|it| it.to_str());
    let Some((end, folder)) = name.and_then(|it| it.strip_prefix('*')).zip(path.parent()) else {
        return vec![path.into()];
    };
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let entries = entries.filter(|it| it.file_name().to_string_lossy().ends_with(end));
    let mut paths = Vec::from_iter(entries.map(|it| it.path()));
    paths.sort();
    paths
}
