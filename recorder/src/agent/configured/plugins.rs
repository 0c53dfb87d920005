//! Finds the folders of an agent CLI's plugins, and the settings in them.

use std::path::Path;

use deed_evidence::{Configured, ConfiguredKind};
use serde_json::Value;

use super::entries::strings;
use super::{Source, Survey, document, matching, real};

impl Survey<'_> {
    /// `table` has a key `NAME@MARKET` for each plugin.
    pub(super) fn enabled_plugins(&mut self, table: &Value, source: &Source) {
        for (id, choice) in table.as_object().into_iter().flatten() {
            let is_enabled = *choice != false && choice["enabled"] != false;
            let Some((name, market)) = id.split_once('@').filter(|_| is_enabled) else {
                continue;
            };
            let cache = self.state.join(&self.layout.plugins.cache);
            let mut folders = matching(&cache.join(market).join(name).join("*"));
            let (place, listing) = self.listing(name, market).unwrap_or_default();
            // The plugins of a market in a folder are run where they are.
            folders.extend(
                listing["source"]
                    .as_str()
                    .map(|it| Path::new(&place).join(it)),
            );
            self.add_plugin(name, source);
            for folder in folders {
                self.plugin(name, market, &real(&folder), &listing, source);
            }
        }
    }

    /// A plugin that is given by its folder.
    pub(super) fn plugin_at(&mut self, folder: &Path, source: &Source) {
        let mut manifests = self.layout.plugins.manifests.iter();
        let name = manifests.find_map(|it| {
            document(&folder.join(it))["name"]
                .as_str()
                .map(String::from)
        });
        let name = name.or_else(|| Some(folder.file_name()?.to_str()?.into()));
        if let Some(name) = name.filter(|_| folder.is_dir()) {
            self.add_plugin(&name, source);
            self.plugin(&name, "inline", folder, &Value::Null, source);
        }
    }

    /// The market's folder, and what its list says of the plugin.
    fn listing(&self, name: &str, market: &str) -> Option<(String, Value)> {
        let (markets, list) = self.layout.plugins.markets.as_ref()?;
        let markets = document(&self.state.join(markets));
        let place = markets[market]["installLocation"].as_str()?;
        let list = document(&Path::new(place).join(list));
        let listing = list["plugins"]
            .as_array()?
            .iter()
            .find(|it| it["name"] == name)?;
        Some((place.into(), listing.clone()))
    }

    fn plugin(
        &mut self,
        name: &str,
        market: &str,
        folder: &Path,
        listing: &Value,
        source: &Source,
    ) {
        let (layout, mut source) = (self.layout, source.clone());
        source.plugin = Some((name.into(), folder.into()));
        let roots = layout.plugins.variables.iter();
        source
            .variables
            .extend(roots.map(|it| (it.clone(), folder.into())));
        for (variable, data) in &layout.plugins.data_variables {
            let own = self.state.join(data).join(format!("{name}-{market}"));
            source.variables.insert(variable.clone(), own);
        }

        let defaults = layout.plugins.files.iter();
        let mut files = Vec::from_iter(defaults.map(|(file, key)| (real(&folder.join(file)), key)));
        let manifests = layout.plugins.manifests.iter().map(|it| folder.join(it));
        let manifests = manifests.map(|it| (document(&it), it));
        for (manifest, path) in manifests.chain([(listing.clone(), folder.into())]) {
            source.name = path.as_path().into();
            for key in layout.plugins.files.values() {
                let value = &manifest[key];
                files.extend(strings(value).map(|file| (real(&folder.join(file)), key)));
                let tables = value.as_array().into_iter().flatten().chain([value]);
                for table in tables.filter(|it| it.is_object()) {
                    self.part(key, table, &source);
                }
            }
        }
        files.sort();
        files.dedup();
        for (file, key) in files {
            source.name = file.as_path().into();
            self.part(key, &document(&file), &source);
        }
    }

    /// A plugin may give the value of `key` alone, or under that key.
    fn part(&mut self, key: &str, value: &Value, source: &Source) {
        let kind = self.layout.keys.get(key).copied().unwrap_or_default();
        self.entries(kind, key, value.get(key).unwrap_or(value), source);
    }

    fn add_plugin(&mut self, name: &str, source: &Source) {
        let mut entry = Configured::default();
        (entry.kind, entry.name) = (ConfiguredKind::Plugin, name.into());
        entry.source = source.name.clone();
        self.found.push(entry);
    }
}
