//! Lists the files from which git would take a program to run in the workspace's repository.
//!
//! Submodules and nested repositories are left out, since a mount in one would keep it from being moved or removed.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{Access, AtFlags, CWD, accessat};

use super::checkout::{Checkout, read};
use super::config::Parser;
use super::hooks::{self, HookSource};
use super::private_config::PrivateConfig;
use super::process::find_git;
use super::view::{Namespace, Side, View};
use crate::Caller;

const PATIENCE: Duration = Duration::from_secs(30);

/// What `--guard` does for git.
#[derive(Default)]
pub(crate) struct GitPaths {
    /// Hooks, and the files that say where hooks and settings are. Some do not exist.
    pub(crate) read_only: Vec<PathBuf>,
    /// Folders of hooks that a tool writes again at each install. Their changes are thrown away.
    pub(crate) copied: Vec<PathBuf>,
    /// The repository's own settings, which ordinary commands change.
    pub(crate) config: Option<PrivateConfig>,
}

impl GitPaths {
    pub(crate) fn find(caller: &Caller, workspace: &Path, live: &[PathBuf]) -> io::Result<Self> {
        let namespace = Namespace::new(None, caller, find_git(caller, live))?;
        let view = View {
            namespace: &namespace,
            side: Side::Host,
            deadline: Instant::now() + PATIENCE,
        };
        let mut parser = Parser::default();
        let mut config = parser.global(view)?;
        let mut places = HookSource::global(&config, workspace, caller);
        let mut paths = Self::default();
        let mut own = None;
        if let Some(checkout) = view.look(|| workspace.ancestors().find_map(Checkout::at))? {
            config = parser.local(view, &config, &checkout)?;
            places.extend(HookSource::local(&config, &checkout, caller));
            let pointers = ["commondir", "config.worktree"].map(|it| checkout.git_dir.join(it));
            paths.read_only.extend(pointers);
            let dot_git = checkout.top.join(".git");
            if view.look(|| !checkout.is_bare() && !dot_git.is_dir())? {
                paths.read_only.push(dot_git);
            }
            let path = checkout.common.join("config");
            let text = caller.act(|| is_replaceable(&path).then(|| read(&path).ok()));
            let text = text.map_err(io::Error::other)?;
            match text.flatten().filter(|_| namespace.git.is_some()) {
                Some(text) => own = Some((path, text)),
                None => paths.read_only.push(path),
            }
        }
        for file in &config.files {
            let settings = file.settings.as_deref().unwrap_or_default().iter();
            let folder = file.named.parent().unwrap_or(&file.named);
            let included = settings.filter(|it| it.is_include());
            let named = included.map(|it| it.path(folder, caller));
            paths.read_only.extend(named.chain([file.named.clone()]));
        }
        view.look(|| paths.add_hooks(&places))?;
        if let Some((path, text)) = own {
            paths.read_only.retain(|it| *it != path);
            paths.config = Some(PrivateConfig::new(path, text, namespace));
        }
        Ok(paths)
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

/// Whether the caller's git could write the file, as deed will in its place.
fn is_replaceable(path: &Path) -> bool {
    let folder = path.with_file_name(".");
    !path.is_symlink() && accessat(CWD, folder, Access::WRITE_OK, AtFlags::EACCESS).is_ok()
}
