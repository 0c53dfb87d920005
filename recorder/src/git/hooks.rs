//! Lists the hooks that git would run in a checkout.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::checkout::{Checkout, read};
use super::config::{Config, settings_home};
use super::names::name_of;
use crate::Caller;

/// The hooks whose names begin neither with `pre-` nor with `post-`.
const OTHER_HOOKS: &str = "applypatch-msg commit-msg prepare-commit-msg update proc-receive \
    reference-transaction push-to-checkout sendemail-validate fsmonitor-watchman";
const PRE_AND_POST_HOOKS: &str = "pre-applypatch pre-auto-gc pre-commit pre-merge-commit pre-push \
    pre-rebase pre-receive post-applypatch post-checkout post-commit post-index-change post-merge \
    post-receive post-rewrite post-update";
const MOST_HOOKS: usize = 2_000;
/// How far below a folder of hooks their helpers are looked for.
const DEEPEST: usize = 4;

/// A place that git, or the tool that its hooks call, takes programs from.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum HookSource {
    /// A folder that holds only hooks and their helpers.
    Tree(PathBuf),
    /// A folder whose own files are hooks.
    Files(PathBuf),
    /// A folder, such as `scripts`, in which only the files named like hooks count.
    Named(PathBuf),
    File(PathBuf),
}

impl HookSource {
    /// The places that apply in every checkout.
    pub(super) fn global(config: &Config, workspace: &Path, caller: &Caller) -> Vec<Self> {
        let mut places = vec![
            Self::File(settings_home(caller).join("husky/init.sh")),
            Self::File(caller.home.join(".huskyrc")),
            Self::Tree("/usr/share/git-core/templates/hooks".into()),
            // Projects keep hooks here, and turn them on when their dependencies are installed.
            Self::Files(workspace.join(".husky")),
            Self::Files(workspace.join(".githooks")),
        ];
        places.extend(Self::configured(config, workspace, caller));
        places
    }

    pub(super) fn local(config: &Config, checkout: &Checkout, caller: &Caller) -> Vec<Self> {
        let mut places = Self::configured(config, &checkout.top, caller);
        places.push(Self::Tree(checkout.common.join("hooks")));
        places
    }

    fn configured(config: &Config, top: &Path, caller: &Caller) -> Vec<Self> {
        let mut places = Vec::new();
        for setting in config.all("core.hookspath") {
            let folder: PathBuf = setting.path(top, caller).components().collect();
            let name = String::from_utf8_lossy(name_of(&folder)).to_lowercase();
            // husky points git at `.husky/_`, whose scripts run the files in the folder above.
            let above = folder.parent().filter(|_| name == "_");
            places.extend(above.map(|it| Self::Files(it.into())));
            let is_dedicated = name == "_" || name.contains("hook") || name.contains("husky");
            places.push(match is_dedicated && folder != top {
                true => Self::Tree(folder),
                false => Self::Named(folder),
            });
        }
        let templates = config.all("init.templatedir");
        places.extend(templates.map(|it| Self::Tree(it.path(top, caller).join("hooks"))));
        places
    }
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Hook {
    /// The file, with links resolved. For a link that leads nowhere, the link.
    pub(super) real: PathBuf,
    /// `None` if it could not be read.
    pub(super) hash: Option<blake3::Hash>,
    pub(super) is_executable: bool,
}

/// The hooks in `places`, each by the name that git would use. `None` if there are too many.
pub(super) fn list(places: &[HookSource]) -> Option<BTreeMap<PathBuf, Hook>> {
    let mut hooks = BTreeMap::new();
    let mut pending: Vec<_> = places.iter().map(|place| (place.clone(), 0)).collect();
    let mut seen = 0;
    while let Some((place, depth)) = pending.pop() {
        let folder = match &place {
            HookSource::Tree(folder) | HookSource::Files(folder) | HookSource::Named(folder) => {
                folder
            }
            HookSource::File(path) => {
                hooks.extend(hook(path).map(|hook| (path.clone(), hook)));
                continue;
            }
        };
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let path = entry.path();
            let name = String::from_utf8_lossy(name_of(&path)).into_owned();
            let is_inert =
                name.ends_with(".sample") || name.ends_with(".md") || name == ".gitignore";
            if is_inert || matches!(place, HookSource::Named(_)) && !is_hook_name(&name) {
                continue;
            }
            seen += 1;
            if seen > MOST_HOOKS {
                return None;
            } else if !path.is_dir() {
                pending.push((HookSource::File(path), depth));
            } else if matches!(place, HookSource::Tree(_))
                && depth < DEEPEST
                && name != "__pycache__"
            {
                pending.push((HookSource::Tree(path), depth + 1));
            }
        }
    }
    Some(hooks)
}

/// The names that git looks for.
pub(super) fn all_names() -> impl Iterator<Item = &'static str> {
    let lists = [PRE_AND_POST_HOOKS, OTHER_HOOKS].into_iter();
    lists.flat_map(str::split_ascii_whitespace)
}

pub(super) fn is_hook_name(name: &str) -> bool {
    (name.starts_with("pre-") || name.starts_with("post-")) && !name.contains('.')
        || OTHER_HOOKS.split_ascii_whitespace().any(|it| it == name)
}

fn hook(path: &Path) -> Option<Hook> {
    path.symlink_metadata().ok()?;
    let own_name = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    Some(Hook {
        real: path.canonicalize().ok().or_else(own_name)?,
        hash: read(path).ok().map(|bytes| blake3::hash(&bytes)),
        is_executable: path
            .metadata()
            .is_ok_and(|it| it.permissions().mode() & 0o111 != 0),
    })
}
