//! Under `--guard`, keeps outside an API key that an agent CLI has stored among its settings.

use std::path::{Path, PathBuf};

use deed_agents::{Endpoint, StoredKey};
use deed_evidence::{Text, text_file};
use serde_json::Value;

use super::endpoint::{Key, Route};
use super::login::replace;
use super::spec::GatewaySpec;
use crate::survey::{LARGEST_SETTINGS, read};
use crate::{Options, StagedFile};

/// A file of settings that holds a key.
struct Holder {
    /// Canonical, as the backups are.
    path: PathBuf,
    document: Value,
    key: String,
    backups: Vec<PathBuf>,
}

impl GatewaySpec {
    /// Gives the sandbox the settings with a stand-in, and none of their backups.
    pub(super) fn add_stored_key(&mut self, api: &Endpoint, state: &Path, options: &Options) {
        let Some(layout) = &api.stored_key else {
            return;
        };
        let caller = &options.caller;
        let find = || [caller.home.as_path(), state].map(|it| Holder::find(it, state, layout));
        for mut holder in caller.act(find).into_iter().flatten().flatten() {
            if !options.open_tls || !options.copied.contains(&holder.path) {
                let path = Text::from(&*holder.path);
                log::warn!("--guard cannot keep the API key in {path} out of the sandbox");
                continue;
            }
            let key = self.add_key_for_all(&holder.key, api);
            replace(&mut holder.document, &key.real, &key.stand_in);
            let copy = StagedFile::file(&holder.path, format!("{:#}\n", holder.document), 0o600);
            self.files.push(copy.owned_by(caller.uid, caller.gid));
            self.key_backups.extend(holder.backups);
        }
    }

    /// A stored key goes to whichever of its servers the CLI sends the stand-in.
    pub(super) fn add_key_for_all(&mut self, real: &str, api: &Endpoint) -> Key {
        let key = self.key(real);
        let routes = &mut self.setup.routes;
        if routes.is_empty() {
            routes.extend(Route::new(&api.default_url));
        }
        routes.iter_mut().for_each(|it| it.keys.push(key.clone()));
        key
    }
}

impl Holder {
    fn find(folder: &Path, state: &Path, layout: &StoredKey) -> Option<Self> {
        let path = folder.join(&layout.file).canonicalize().ok()?;
        let text = read(&path, LARGEST_SETTINGS)?;
        let document: Value = serde_json::from_str(&text_file::decode_lossy(&text).0).ok()?;
        let key = document.pointer(&layout.place)?.as_str()?.to_owned();
        let start = format!("{}.", layout.file);
        let folders = [folder.to_owned(), state.join(&layout.backups)];
        let entries = folders.iter().flat_map(|it| it.read_dir()).flatten();
        let backups = entries.flatten().filter(|it| {
            let name = it.file_name();
            name.as_encoded_bytes().starts_with(start.as_bytes())
        });
        let backups = backups.filter_map(|it| it.path().canonicalize().ok());
        let backups = backups.filter(|it| it.is_file() && *it != path).collect();
        (!key.is_empty()).then_some(Self {
            path,
            document,
            key,
            backups,
        })
    }
}
