//! Lists the files from which git would take a program to run in the workspace's repositories.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::fs::{Access, AtFlags, CWD, accessat};

use super::checkout::{Checkout, Inventory, read};
use super::config::{Config, Parser};
use super::hooks::{self, HookSource};
use super::private_config::PrivateConfig;
use super::process::find_git;
use super::view::{Namespace, Side, View};
use crate::Caller;

const PATIENCE: Duration = Duration::from_secs(30);
/// The most repositories that are guarded. Each takes a few mounts, and a run of git at the start.
const MOST_REPOSITORIES: usize = 100;

/// What `--guard` does for git.
#[derive(Default)]
pub(crate) struct GitPaths {
    /// Hooks, and the files that say where hooks and settings are. Some do not exist.
    pub(crate) read_only: Vec<PathBuf>,
    /// Folders of hooks that a tool writes again at each install. Their changes are thrown away.
    pub(crate) copied: Vec<PathBuf>,
    /// Each repository's own settings, which ordinary commands change.
    pub(crate) configs: Vec<PrivateConfig>,
}

impl GitPaths {
    pub(crate) fn find(caller: &Caller, workspace: &Path, live: &[PathBuf]) -> io::Result<Self> {
        let namespace = Arc::new(Namespace::new(None, caller, find_git(caller, live))?);
        let view = || View {
            namespace: &namespace,
            side: Side::Host,
            deadline: Instant::now() + PATIENCE,
        };
        let mut parser = Parser::default();
        let global = parser.global(view())?;
        let mut paths = Self::default();
        paths.add_settings(&global, caller);
        view().look(|| paths.add_hooks(&HookSource::global(&global, workspace, caller)))?;
        for checkout in view().look(|| checkouts(workspace, Instant::now() + PATIENCE / 2))? {
            let config = parser.local(view(), &global, &checkout)?;
            paths.add_settings(&config, caller);
            view().look(|| paths.add_hooks(&HookSource::local(&config, &checkout, caller)))?;
            let pointers = ["commondir", "config.worktree"].map(|it| checkout.git_dir.join(it));
            paths.read_only.extend(pointers);
            let dot_git = checkout.top.join(".git");
            if view().look(|| !checkout.is_bare() && !dot_git.is_dir())? {
                paths.read_only.push(dot_git);
            }
            let path = checkout.common.join("config");
            let text = caller.act(|| is_replaceable(&path).then(|| read(&path).ok()));
            let text = text.map_err(io::Error::other)?;
            match text.flatten().filter(|_| namespace.git.is_some()) {
                _ if paths.configs.iter().any(|it| it.path == path) => {}
                Some(text) => {
                    let (index, namespace) = (paths.configs.len(), Arc::clone(&namespace));
                    paths
                        .configs
                        .push(PrivateConfig::new(path, text, index, namespace));
                }
                None => paths.read_only.push(path),
            }
        }
        let is_copied = |path: &PathBuf| paths.configs.iter().any(|it| it.path == *path);
        paths.read_only.retain(|it| !is_copied(it));
        Ok(paths)
    }

    fn add_settings(&mut self, config: &Config, caller: &Caller) {
        for file in &config.files {
            let settings = file.settings.as_deref().unwrap_or_default().iter();
            let folder = file.named.parent().unwrap_or(&file.named);
            let included = settings.filter(|it| it.is_include());
            let named = included.map(|it| it.path(folder, caller));
            self.read_only.extend(named.chain([file.named.clone()]));
        }
    }

    fn add_hooks(&mut self, places: &[HookSource]) {
        for place in places {
            match place {
                // husky's own scripts, in the folder that is copied below.
                HookSource::Tree(path) if path.ends_with("_") => {}
                HookSource::Files(folder) if folder.is_dir() => {
                    self.copied.extend(folder.canonicalize());
                }
                HookSource::Named(folder) => {
                    let names = hooks::all_names().map(|name| folder.join(name));
                    self.read_only.extend(names);
                }
                HookSource::Tree(path) | HookSource::Files(path) | HookSource::File(path) => {
                    self.read_only.push(path.clone());
                }
            }
        }
        // A hook may be a link to a script elsewhere.
        let hooks = hooks::list(places).unwrap_or_default().into_keys();
        let is_generated = |path: &PathBuf| path.parent().is_some_and(|it| it.ends_with("_"));
        self.read_only.extend(hooks.filter(|it| !is_generated(it)));
    }
}

/// The workspace's own checkout, and then its submodules and the repositories nested in it.
fn checkouts(workspace: &Path, deadline: Instant) -> Vec<Checkout> {
    let mut all = Vec::from_iter(workspace.ancestors().find_map(Checkout::at));
    let inventory = Inventory::of(workspace, deadline);
    // A bare repository may be a fixture that is itself tracked, and a linked worktree shares its hooks.
    let nested = inventory.checkouts.into_iter();
    let nested = nested.filter(|it| !it.is_bare() && it.git_dir == it.common && !all.contains(it));
    all.extend(Vec::from_iter(nested));
    // A submodule has its git folder here even if it is not checked out. Its name may have slashes.
    let mut folders = Vec::from_iter(all.iter().map(|it| it.git_dir.join("modules")));
    while let Some(folder) = folders.pop() {
        let Some(module) = Checkout::at(&folder) else {
            let entries = folder.read_dir().into_iter().flatten().flatten();
            let inner = entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
            folders.extend(inner.map(|it| it.path()));
            continue;
        };
        if !all.iter().any(|it| it.git_dir == module.git_dir) {
            folders.push(module.git_dir.join("modules"));
            all.push(module);
        }
    }
    if inventory.unfinished || all.len() > MOST_REPOSITORIES {
        log::warn!("the workspace is too large for --guard to protect every repository in it");
        all.truncate(MOST_REPOSITORIES);
    }
    all
}

/// Whether the caller's git could write the file, as deed will in its place.
fn is_replaceable(path: &Path) -> bool {
    let folder = path.with_file_name(".");
    !path.is_symlink() && accessat(CWD, folder, Access::WRITE_OK, AtFlags::EACCESS).is_ok()
}
