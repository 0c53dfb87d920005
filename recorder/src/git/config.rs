//! Reads the files of settings that git would read, and has git itself parse each one.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::checkout::{Checkout, path_of, read};
use super::process::fields;
use super::view::View;
use crate::Caller;

/// The most files that one checkout's includes may lead to.
const MOST_FILES: usize = 200;

/// One setting. Git gives the first and last parts of the key in lower case.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Setting {
    pub(super) key: Vec<u8>,
    pub(super) value: Vec<u8>,
}

impl Setting {
    pub(super) fn is_include(&self) -> bool {
        let key = &self.key;
        key == b"include.path" || key.starts_with(b"includeif.") && key.ends_with(b".path")
    }

    /// The value as a path: `~/` is the home folder, and a relative path starts at `base`.
    pub(super) fn path(&self, base: &Path, caller: &Caller) -> PathBuf {
        let path = path_of(&self.value);
        match (path.strip_prefix("~"), path.strip_prefix("%(prefix)")) {
            (Ok(rest), _) => caller.home.join(rest),
            (_, Ok(rest)) => Path::new("/usr").join(rest),
            _ => base.join(path),
        }
    }
}

/// The settings in a file, or why they could not be read.
pub(super) type Parsed = Result<Arc<[Setting]>, String>;

#[derive(Clone)]
pub(super) struct ConfigFile {
    /// The name that git would open.
    pub(super) named: PathBuf,
    /// The same with links resolved.
    pub(super) real: PathBuf,
    pub(super) settings: Parsed,
}

/// All the files that apply in one place, in git's order. Conditional includes count as met.
#[derive(Clone, Default)]
pub(super) struct Config {
    pub(super) files: Vec<ConfigFile>,
}

impl Config {
    pub(super) fn settings(&self) -> impl Iterator<Item = &Setting> + Clone {
        let parsed = self
            .files
            .iter()
            .filter_map(|file| file.settings.as_deref().ok());
        parsed.flatten()
    }

    pub(super) fn all(&self, key: &str) -> impl Iterator<Item = &Setting> {
        self.settings().filter(move |it| it.key == key.as_bytes())
    }
}

/// Remembers what it has parsed, since most files are the same in every view and after the run.
#[derive(Default)]
pub(super) struct Parser(HashMap<blake3::Hash, Arc<[Setting]>>);

impl Parser {
    pub(super) fn parse(&mut self, view: View<'_>, text: &[u8]) -> Parsed {
        let hash = blake3::hash(text);
        if let Some(known) = self.0.get(&hash) {
            return Ok(known.clone());
        }
        // Git skips a byte order mark in a file, but not on its standard input.
        let file = view
            .namespace
            .scratch_folder(&[("config", super::view::Entry::File(text))]);
        let file = file.map_err(|error| error.to_string())?.join("config");
        let words = ["config", "-z", "--list", "--no-includes", "--file"].map(OsStr::new);
        let listed = view.git(&[], &[&words[..], &[file.as_os_str()]].concat(), b"");
        let listed = listed.map_err(|error| match super::process::is_refusal(&error) {
            true => "git cannot parse it".into(),
            false => error.to_string(),
        })?;
        let setting = |entry: &[u8]| {
            let mut parts = entry.splitn(2, |byte| *byte == b'\n');
            Setting {
                key: parts.next().unwrap_or_default().into(),
                value: parts.next().unwrap_or(b"true").into(),
            }
        };
        let settings: Arc<[_]> = fields(&listed, 0).map(setting).collect();
        self.0.insert(hash, settings.clone());
        Ok(settings)
    }

    /// The system's and the user's settings.
    pub(super) fn global(&mut self, view: View<'_>) -> io::Result<Config> {
        let caller = &view.namespace.caller;
        let mut files = vec![
            PathBuf::from("/etc/gitconfig"),
            "/usr/local/etc/gitconfig".into(),
            settings_home(caller).join("git/config"),
            caller.home.join(".config/git/config"),
            caller.home.join(".gitconfig"),
        ];
        let named = ["GIT_CONFIG_SYSTEM", "GIT_CONFIG_GLOBAL"].map(|it| variable(caller, it));
        files.extend(named.into_iter().flatten());
        self.extend(view, Config::default(), files)
    }

    /// `global`, and then the checkout's own settings.
    pub(super) fn local(
        &mut self,
        view: View<'_>,
        global: &Config,
        checkout: &Checkout,
    ) -> io::Result<Config> {
        let files = vec![
            checkout.common.join("config"),
            checkout.git_dir.join("config.worktree"),
        ];
        self.extend(view, global.clone(), files)
    }

    /// Adds `files` and what they include.
    pub(super) fn extend(
        &mut self,
        view: View<'_>,
        mut config: Config,
        mut files: Vec<PathBuf>,
    ) -> io::Result<Config> {
        files.reverse();
        while let Some(named) = files.pop() {
            let found = view.look(|| named.canonicalize().map(|real| (read(&real), real)))?;
            let (text, real) = match found {
                Ok(found) => found,
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    (Err(error), named.clone())
                }
                Err(_) => continue,
            };
            if real == Path::new("/dev/null") || config.files.iter().any(|it| it.real == real) {
                continue;
            }
            if config.files.len() == MOST_FILES {
                return Err(io::Error::other("its settings include too many files"));
            }
            let text = text.map_err(|error| error.to_string());
            let settings = text.and_then(|text| self.parse(view, &text));
            let folder = named.parent().unwrap_or(&named);
            let includes = settings.as_deref().unwrap_or_default().iter().rev();
            let includes = includes.filter(|it| it.is_include());
            files.extend(includes.map(|it| it.path(folder, &view.namespace.caller)));
            config.files.push(ConfigFile {
                named,
                real,
                settings,
            });
        }
        Ok(config)
    }
}

pub(super) fn settings_home(caller: &Caller) -> PathBuf {
    variable(caller, "XDG_CONFIG_HOME").unwrap_or_else(|| caller.home.join(".config"))
}

fn variable(caller: &Caller, name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(caller.environment.get(OsStr::new(name))?);
    path.is_absolute().then_some(path)
}
