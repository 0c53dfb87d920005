//! Chooses the paths that `--guard` stands for.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{DirBuilder, File};
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::{DirBuilderExt as _, MetadataExt as _};
use std::path::{Path, PathBuf};

use deed_evidence::{Header, PRIVATE_GIT_CONFIG, Text};

use super::paths::{Paths, Route};
use super::{credentials, redact};
use crate::git::{GitPaths, PrivateConfig};
use crate::sandbox::{Cover, Guarded};
use crate::survey::{AGENT_SETTINGS, SecretNames, survey};
use crate::workspace::Workspace;
use crate::{Options, Root, SetupError};

/// What an agent CLI runs or obeys beside [`AGENT_SETTINGS`], from the top of a project or home folder.
const AGENT_FOLDERS: &str = ".claude/hooks .claude/agents .claude/commands .claude/skills \
    .codex/rules";
/// The same, for the home folder alone: instructions, which in a project are part of its work, the
/// variables that a CLI loads, the places where one installs itself, and cached managed settings.
const AGENT_HOME_FILES: &str = ".claude/CLAUDE.md .codex/AGENTS.md .codex/.env .gemini/.env \
    .claude/local .codex/packages .claude/remote-settings.json";

/// Has the changes to a file such as `~/.claude.json` thrown away, unless the caller made it live.
/// It can name programs to run, and the CLI writes it too often for it to be read-only.
pub(crate) fn copy_agent_files(options: &mut Options, given: &Options) {
    let names = AGENT_SETTINGS.split_whitespace().filter(|_| given.guard);
    for path in names.map(|name| real(&given.caller.home.join(name))) {
        if options.live.contains(&path) && !given.live.iter().any(|it| real(it) == path) {
            options.live.retain(|it| *it != path);
            options.copied.push(path);
        }
    }
}

/// Adds the paths, and gives the settings of the workspace's repository if the command gets a copy.
pub(super) fn add(
    paths: &mut Paths,
    options: &Options,
    workspace: &Workspace,
) -> Result<Option<PrivateConfig>, SetupError> {
    let git = GitPaths::find(&options.caller, &workspace.path, &workspace.live);
    let git = git.map_err(SetupError::path(&workspace.path, "a guarded repository"))?;
    let mut preset = Preset {
        paths,
        options,
        workspace,
    };
    options.caller.act(|| {
        let mut found = Header::default();
        found.home = real(&options.caller.home).as_path().into();
        found.workspace = workspace.path.as_path().into();
        survey(&mut found);
        preset.hide_credentials(&found);
        preset.protect_agents(&found);
        preset.copy_agent_code();
        preset.protect(&workspace.path.join("deed.toml"));
        git.read_only.iter().for_each(|path| preset.protect(path));
    })?;
    git.copied.into_iter().for_each(|it| preset.copy(it));
    let config = git.config.filter(|it| preset.could_last(&it.path));
    if let Some(real) = config.as_ref().map(|it| &it.path) {
        let copy = Path::new(PRIVATE_GIT_CONFIG);
        let mut named = preset.paths.named.iter();
        // A copy must not get round the user's own flags, and needs a copy-on-write folder.
        if named.any(|top| real.starts_with(top) || copy.starts_with(top)) || preset.is_live(copy) {
            preset.protect(real);
            return Ok(None);
        }
    }
    let link = Cover::Link(PRIVATE_GIT_CONFIG.into());
    let linked = config
        .as_ref()
        .map(|it| Guarded::new(it.path.clone(), link));
    paths.guarded.extend(linked);
    Ok(config)
}

struct Preset<'a> {
    paths: &'a mut Paths,
    options: &'a Options,
    workspace: &'a Workspace,
}

impl Preset<'_> {
    fn hide_credentials(&mut self, found: &Header) {
        let names = SecretNames::new(found);
        let home = path_of(&found.home);
        let mut listed = credentials::listed(&home);
        listed.extend(credentials::around(&self.workspace.path));
        // A workspace that holds the home folder is no project, and the user's keys are no part of one.
        let mut tops = [&self.workspace.path, &self.workspace.cwd].into_iter();
        let project = tops.find(|it| !home.starts_with(it));
        // A file of settings is known by the name that its program uses, which may be a link.
        let settings = listed
            .iter()
            .filter(|it| names.may_be_secret(it.as_os_str().as_bytes()));
        let settings = Vec::from_iter(settings.map(|it| (real(it), it.clone())));
        listed.retain(|it| names.is_secret_name(it.as_os_str().as_bytes()));
        let surveyed = found.secret_files.iter().flatten().map(path_of);
        let mut shown = BTreeSet::new();
        for path in listed.into_iter().chain(surveyed) {
            let Ok(route) = Route::of(&path) else {
                continue;
            };
            let real = &route.real;
            let is_projects = |path: &Path| project.is_some_and(|it| path.starts_with(it));
            // `--live FILE` asks for the file.
            if is_projects(&path) || self.workspace.live.contains(real) {
                continue;
            }
            // The CLI may need what lies at the top of its own folder.
            if is_projects(real) || real.parent() == self.options.agent_home.as_deref() {
                shown.extend(real.is_file().then_some(route.real));
                continue;
            }
            let linked = settings.iter().find(|(target, _)| target == real);
            let name = linked.map_or(real, |(_, name)| name);
            if let Some(text) = self.redacted(real, name, &names) {
                let hidden = Guarded::new(real.clone(), Cover::Hidden);
                self.paths.guarded.push(hidden);
                self.paths.redacted.push((route.real, text));
            } else if self.could_read(real) {
                self.paths.add(route, Cover::Hidden);
            } else if !real.exists() && real.parent().is_some_and(Path::is_dir) {
                // Where a new file could last, the snapshots must see it.
                let is_wanted = !self.could_last(real);
                self.paths.absent.extend(is_wanted.then_some(route.real));
            }
        }
        shown.iter().for_each(|path| self.warn_if_shown(path));
    }

    /// An owner can give themselves the right.
    fn could_read(&self, path: &Path) -> bool {
        let file = path.metadata().ok().filter(|it| it.is_file());
        file.is_some_and(|it| it.uid() == self.options.caller.uid || File::open(path).is_ok())
    }

    /// The gateway answers for the login that the profile describes.
    fn warn_if_shown(&self, secret: &Path) {
        let agent = self.options.agent.as_ref();
        let login = agent.and_then(|it| it.api().login.as_ref());
        let is_named = self.paths.named.iter().any(|it| secret.starts_with(it));
        if !is_named && !login.is_some_and(|it| secret.ends_with(&it.file)) {
            let secret = Text::from(secret);
            log::warn!(
                "--guard leaves {secret} readable, as the work may need it; --hide hides it"
            );
        }
    }

    /// What the command may see of a file that holds a login among other settings. A copy needs a
    /// copy-on-write place, and must not get round the user's own flags.
    fn redacted(&self, path: &Path, name: &Path, names: &SecretNames) -> Option<String> {
        let name = name.to_str()?.as_bytes();
        let shows_host = self.options.root == Root::Host && self.options.image.is_none();
        let is_named = self.paths.named.iter().any(|top| path.starts_with(top));
        let has_settings = names.may_be_secret(name) && !names.is_secret_name(name);
        if !shows_host || is_named || !has_settings || self.is_live(path) {
            return None;
        }
        let text = redact::without_logins(&std::fs::read_to_string(path).ok()?)?;
        (!names.is_secret(name, text.as_bytes())).then_some(text)
    }

    fn protect_agents(&mut self, found: &Header) {
        let home = path_of(&found.home);
        let anywhere = [AGENT_SETTINGS, AGENT_FOLDERS].map(str::split_whitespace);
        for name in anywhere.into_iter().flatten() {
            self.protect(&self.workspace.path.join(name));
            self.protect(&home.join(name));
        }
        for name in AGENT_HOME_FILES.split_whitespace() {
            self.protect(&home.join(name));
        }
        if let (Some(agent), Some(state)) = (&self.options.agent, &self.options.agent_home) {
            let files = agent
                .configuration_files()
                .filter(|it| !it.starts_with('/'));
            for path in files.flat_map(|it| credentials::expand(state, it)) {
                self.protect(&path);
            }
        }
        let scripts = found.agent_scripts.iter().map(path_of);
        for path in scripts.chain(self.options.agent_settings.iter().cloned()) {
            self.protect(&path);
        }
    }

    /// Keeps the command from leaving code among the agent's plugins and the like.
    fn copy_agent_code(&mut self) {
        let (Some(agent), Some(state)) = (&self.options.agent, &self.options.agent_home) else {
            return;
        };
        for folder in agent.state().code.iter().map(|it| state.join(it)) {
            if self.is_live(&folder) {
                let _ = DirBuilder::new().mode(0o700).create(&folder);
            }
            match folder.symlink_metadata().is_ok_and(|it| it.is_dir()) {
                true => self.copy(folder),
                false => self.protect(&folder),
            }
        }
    }

    /// Has the changes in a real folder thrown away, unless the user made that very folder live.
    fn copy(&mut self, folder: PathBuf) {
        let holds_work = self.workspace.path.starts_with(&folder);
        if self.is_live(&folder) && !holds_work && !self.workspace.live.contains(&folder) {
            let pinned = Guarded::new(folder.clone(), Cover::None);
            self.paths.guarded.push(pinned);
            self.paths.copied.push(folder);
        }
    }

    /// Makes `path` read-only, unless its changes are thrown away in any case.
    fn protect(&mut self, path: &Path) {
        let Ok(route) = Route::of(path) else { return };
        let could_last = (route.links.iter().chain([&route.real])).any(|it| self.could_last(it));
        // The user, or the agent's profile, wants such a path written.
        let is_named =
            [&self.workspace.live, &self.workspace.copied].map(|it| it.contains(&route.real));
        if could_last && !is_named.contains(&true) {
            self.paths.add(route, Cover::ReadOnly);
        }
    }

    fn is_live(&self, path: &Path) -> bool {
        self.workspace.live.iter().any(|top| path.starts_with(top))
    }

    /// `deed apply` can make the changes to a discarded workspace real.
    fn could_last(&self, path: &Path) -> bool {
        let mut copied = self.workspace.copied.iter();
        self.is_live(path) || copied.any(|top| path.starts_with(top))
    }
}

fn path_of(text: &Text) -> PathBuf {
    OsStr::from_bytes(text).into()
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}
