//! Finds the model servers that an agent CLI's settings and arguments name.

use std::ffi::{OsStr, OsString};
use std::io::Read as _;
use std::path::{Path, PathBuf};

use deed_evidence::{Text, inert, text_file};
use rustix::fs::{Mode, OFlags};
use serde_json::{Map, Value};

use crate::Options;
use crate::gateway::{Endpoint, given};

const LARGEST_FILE: u64 = 4 << 20;
/// The table of a CLI's settings that holds variables.
const VARIABLES: &str = "env";
const ROOTS: &str = "NODE_EXTRA_CA_CERTS";

/// The settings that are the user's own: variables, files and arguments. Call it with the caller's rights.
pub(super) fn users_settings(
    api: &deed_agents::Endpoint,
    state: &Path,
    options: &Options,
) -> Value {
    let mut settings = Value::Null;
    let names = api
        .servers
        .iter()
        .filter_map(|it| it.url.strip_prefix("env."));
    for name in names.filter(|name| *name != api.url_variable) {
        if let Some(value) = given(options, name).and_then(OsStr::to_str) {
            settings[VARIABLES][name] = value.into();
        }
    }
    let files = api.settings.iter().map(|it| read(&state.join(it)));
    for more in files.chain(in_arguments(api, state, options)) {
        merge(&mut settings, more);
    }
    settings
}

/// The variable with further roots, if only the settings give it. The gateway must trust those too.
pub(super) fn roots(settings: &Value, options: &Options) -> Option<(OsString, Option<OsString>)> {
    let path = settings[VARIABLES][ROOTS].as_str()?;
    (given(options, ROOTS).is_none()).then(|| (ROOTS.into(), Some(path.into())))
}

/// The servers, each with the variables that may hold its key. Call it with the caller's rights.
///
/// A project's settings may be a stranger's, so a server that they name counts only if it is an allowed host.
pub(super) fn named(
    api: &deed_agents::Endpoint,
    mut settings: Value,
    options: &Options,
) -> Vec<Endpoint> {
    let mut servers = in_settings(api, &settings);

    let here = std::env::current_dir().unwrap_or_default();
    let top = here.ancestors().find(|it| it.join(".git").exists());
    for folder in top.into_iter().chain([&*here]) {
        for file in &api.project_settings {
            merge(&mut settings, read(&folder.join(file)));
        }
    }
    for server in in_settings(api, &settings) {
        if servers.contains(&server) {
            continue;
        }
        match server.unallowed_host(&options.allow_hosts) {
            None => servers.push(server),
            Some(host) => log::warn!(
                "the project's settings name the model server {0}; `--allow-host {0}` lets the agent use it, with your key",
                inert(host)
            ),
        }
    }
    servers
}

fn in_settings(api: &deed_agents::Endpoint, settings: &Value) -> Vec<Endpoint> {
    let mut found = Vec::new();
    for server in &api.servers {
        let (tables, key) = server.url.rsplit_once('.').unwrap_or(("", &server.url));
        let mut places = vec![("", settings)];
        for step in tables.split_terminator('.') {
            let below = places.iter().filter_map(|it| it.1.as_object()).flatten();
            let below = below.filter(|(name, _)| step == "*" || step == *name);
            places = below.map(|(name, it)| (name.as_str(), it)).collect();
        }
        let chooser = server.chosen_by.as_ref();
        places.retain(|(name, _)| chooser.is_none_or(|key| has(settings, key, name)));
        for (_, table) in places {
            let Some(url) = table[key].as_str().filter(|it| !it.is_empty()) else {
                continue;
            };
            let key_variables = match &server.key_variable {
                Some(key) => Vec::from_iter(table[key].as_str().map(String::from)),
                None if server.usual_keys => api.key_variables.clone(),
                None => Vec::new(),
            };
            let endpoint = Endpoint {
                base_url_variable: format!("the agent's setting {}", Text::from(key)),
                default_url: url.into(),
                key_variables,
                is_from_settings: true,
            };
            match endpoint.is_usable() {
                true => found.push(endpoint),
                false => log::warn!(
                    "{} is no http:// or https:// URL without a login or query, so it gets no route",
                    endpoint.base_url_variable
                ),
            }
        }
    }
    found
}

/// Whether some table in the settings gives `key` this value.
fn has(settings: &Value, key: &str, value: &str) -> bool {
    let mut below = settings.as_object().into_iter().flat_map(Map::values);
    settings[key] == value || below.any(|it| has(it, key, value))
}

/// The settings that the command's options give, in order.
fn in_arguments(api: &deed_agents::Endpoint, state: &Path, options: &Options) -> Vec<Value> {
    let words = options
        .command
        .iter()
        .map(|it| it.to_str().unwrap_or_default());
    let (mut words, mut found) = (words.take_while(|it| *it != "--"), Vec::new());
    while let Some(word) = words.next() {
        let (option, value) = word
            .split_once('=')
            .map_or((word, None), |(a, b)| (a, Some(b)));
        let Some(form) = api.settings_options.get(option) else {
            continue;
        };
        let value = value.or_else(|| words.next()).unwrap_or_default();
        found.push(match (form.as_str(), value.split_once('=')) {
            ("KEY=VALUE", None) => Value::Null,
            // A value that is no TOML is a string.
            ("KEY=VALUE", Some((key, text))) => toml::from_str(value)
                .or_else(|_| toml::from_str(&format!("{key}={}", Value::from(text.trim()))))
                .unwrap_or_default(),
            ("FILE", _) => {
                serde_json::from_str(value).unwrap_or_else(|_| read(&PathBuf::from(value)))
            }
            (file, _) => read(&state.join(file.replace("{}", value))),
        });
    }
    found
}

/// A file that cannot be read names no server; the CLI will say what is wrong with it.
fn read(path: &Path) -> Value {
    let flags = OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = rustix::fs::open(path, flags, Mode::empty()).map(std::fs::File::from);
    let mut bytes = Vec::new();
    if let Some(file) = file
        .ok()
        .filter(|it| it.metadata().is_ok_and(|it| it.is_file()))
    {
        let _ = file.take(LARGEST_FILE).read_to_end(&mut bytes);
    }
    let text = text_file::decode_lossy(&bytes).0;
    match path.extension().is_some_and(|it| it == "toml") {
        true => toml::from_str(&text).unwrap_or_default(),
        false => serde_json::from_str(&text).unwrap_or_default(),
    }
}

fn merge(settings: &mut Value, more: Value) {
    match (settings, more) {
        (Value::Object(old), Value::Object(new)) => {
            for (name, value) in new {
                merge(old.entry(name).or_insert(Value::Null), value);
            }
        }
        (_, Value::Null) => {}
        (settings, more) => *settings = more,
    }
}
