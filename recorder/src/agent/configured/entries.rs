//! Turns the value of one key in an agent CLI's settings into entries of the header.

use std::path::PathBuf;
use std::sync::LazyLock;

use deed_evidence::path::join;
use deed_evidence::{Configured, ConfiguredKind, Text};
use regex::{Captures, Regex};
use serde_json::Value;

use super::{Source, Survey};
use crate::survey::{as_path, scripts};

/// `${NAME}`, `${NAME:-DEFAULT}` or `$NAME`.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\$\{(\w+)(?::-((?u:[^}])*))?\}|\$(\w+)").expect("the pattern is valid")
});

impl Survey<'_> {
    /// `value` is a command, a table with a `command` or `url`, or a table of either by name.
    pub(super) fn entries(
        &mut self,
        kind: ConfiguredKind,
        key: &str,
        value: &Value,
        source: &Source,
    ) {
        let mut blank = Configured::default();
        (blank.kind, blank.name, blank.source) = (kind, key.into(), source.name.clone());
        if let Some((name, folder)) = &source.plugin {
            (blank.plugin, blank.code) =
                (Some(name.as_str().into()), vec![folder.as_path().into()]);
        }
        match value {
            Value::Object(table) if !is_entry(value) => {
                for (name, value) in table {
                    blank.name = name.as_str().into();
                    self.below(&blank, value, source);
                }
            }
            _ if value.is_string() || value[0].is_string() => {
                self.entry(blank, &serde_json::json!({ "command": value }), source);
            }
            _ => self.below(&blank, value, source),
        }
    }

    fn below(&mut self, blank: &Configured, value: &Value, source: &Source) {
        match value {
            _ if is_entry(value) => self.entry(blank.clone(), value, source),
            Value::Object(table) => table.values().for_each(|it| self.below(blank, it, source)),
            Value::Array(list) => list.iter().for_each(|it| self.below(blank, it, source)),
            _ => {}
        }
    }

    fn entry(&mut self, mut entry: Configured, table: &Value, source: &Source) {
        let (command, arguments) = (&table["command"], &table["args"]);
        let is_server =
            [ConfiguredKind::McpServer, ConfiguredKind::LspServer].contains(&entry.kind);
        let mut words = Vec::new();
        if let Some(script) = command
            .as_str()
            .filter(|_| !is_server && arguments.is_null())
        {
            entry.script = Some(script.into());
            let used = source.variables.iter().filter(|it| script.contains(it.0));
            entry.variables = used.map(|it| (it.0.clone(), Text::from(&**it.1))).collect();
            let script = script.replace("$(git rev-parse --show-toplevel)", "$PWD");
            let split = shlex::split(&script).unwrap_or_default();
            words.extend(split.iter().map(|it| self.expand(it, source, true)));
        } else {
            let given = strings(command).chain(strings(arguments));
            words.extend(given.map(|it| self.expand(it, source, false)));
            entry.argv = words.iter().map(|it| it.as_str().into()).collect();
        }
        let url = table["url"]
            .as_str()
            .map(|it| self.expand(it, source, false));
        let url = url.and_then(|it| it.parse::<hyper::Uri>().ok());
        entry.host = url.and_then(|it| it.host().map(Into::into));

        let base = source.plugin.as_ref().map_or(self.cwd(), |it| &it.1);
        let folder: PathBuf = match table["cwd"].as_str() {
            Some(folder) => base.join(self.expand(folder, source, false)),
            None => self.cwd().into(),
        };
        for word in &words {
            let path = scripts::expand(
                word.trim_end_matches(';'),
                &folder,
                as_path(&self.header.home),
            );
            if scripts::is_script(&path) {
                // A symbolic link on the way can be led elsewhere, and the file behind it can be changed.
                let spelt = join(b"/", path.as_os_str().as_encoded_bytes());
                entry.code.push(spelt.into());
                let named = || Some(scripts::resolve(path.parent()?)?.join(path.file_name()?));
                let paths = named().into_iter().chain(scripts::resolve(&path));
                entry.code.extend(paths.map(|it| Text::from(&*it)));
            }
        }
        entry.code.dedup();
        self.found.push(entry);
    }

    /// Fills in variables as the CLI does, or as a shell does, which needs no braces.
    fn expand(&self, word: &str, source: &Source, as_shell: bool) -> String {
        let value = |found: &Captures<'_>| {
            let name = found.get(1).or(found.get(3).filter(|_| as_shell))?.as_str();
            let own = source.variables.get(name).map(|it| it.as_os_str());
            let inherited = self.environment.iter().find(|it| it.0 == name);
            let value = own
                .or(inherited.map(|it| &*it.1))
                .and_then(|it| it.to_str());
            let value = value.filter(|_| name != "PWD" || !as_shell);
            value
                .or(found.get(2).map(|it| it.as_str()))
                .map(String::from)
        };
        let replace = |found: &Captures<'_>| value(found).unwrap_or_else(|| found[0].into());
        VARIABLE.replace_all(word, replace).into()
    }
}

fn is_entry(value: &Value) -> bool {
    value["command"].is_string() || value["command"][0].is_string() || value["url"].is_string()
}

/// A string, or those in a list.
pub(super) fn strings(value: &Value) -> impl Iterator<Item = &str> {
    let list = value.as_array().into_iter().flatten();
    list.chain([value]).filter_map(Value::as_str)
}
