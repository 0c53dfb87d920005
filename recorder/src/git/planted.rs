//! Compares the hooks and settings that git would use, before and after the run.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use deed_evidence::{ChangeKind, Digest, GitFindingKind as Kind, PRIVATE_GIT_CONFIG};

use super::activity::{Activity, Changed};
use super::checkout::{Checkout, read};
use super::config::{Config, ConfigFile, Parser, Setting};
use super::findings::{Findings, Origin};
use super::hooks::{self, Hook, HookSource, is_hook_name};
use super::names::name_of;
use super::programs::classify;
use super::view::{Side, View};

/// What git would run in one checkout.
#[derive(Default)]
struct Setup {
    config: Config,
    hooks: BTreeMap<PathBuf, Hook>,
}

impl Setup {
    fn new(view: View<'_>, config: Config, places: &[HookSource]) -> io::Result<Self> {
        let hooks = view.look(|| hooks::list(places))?;
        let hooks = hooks.ok_or_else(|| io::Error::other("it has too many hooks"))?;
        Ok(Self { config, hooks })
    }
}

/// The setups that one view shows, by the top of each checkout. [`GLOBAL`] has what applies everywhere.
#[derive(Default)]
pub(super) struct Setups(BTreeMap<PathBuf, io::Result<Setup>>);

const GLOBAL: &str = "/";

impl Setups {
    pub(super) fn read(
        view: View<'_>,
        parser: &mut Parser,
        workspace: &Path,
        tops: &BTreeSet<PathBuf>,
    ) -> io::Result<Self> {
        let caller = &view.namespace.caller;
        let (global, mut setups) = (parser.global(view)?, BTreeMap::new());
        for top in tops {
            let mut read = || {
                let Some(checkout) = view.look(|| Checkout::at(top))? else {
                    // `git init` would make a repository around these, and keep them.
                    let folder = match is_module_folder(top) {
                        true => top.clone(),
                        false => top.join(".git"),
                    };
                    let files = vec![folder.join("config")];
                    let config = parser.extend(view, Config::default(), files)?;
                    return Setup::new(view, config, &[HookSource::Tree(folder.join("hooks"))]);
                };
                let config = parser.local(view, &global, &checkout)?;
                let places = HookSource::local(&config, &checkout, caller);
                Setup::new(view, config, &places)
            };
            setups.insert(top.clone(), read());
        }
        let places = HookSource::global(&global, workspace, caller);
        setups.insert(GLOBAL.into(), Setup::new(view, global, &places));
        Ok(Self(setups))
    }

    fn get(&self, top: &Path) -> Option<&Setup> {
        self.0.get(top)?.as_ref().ok()
    }

    fn all(&self) -> impl Iterator<Item = &Setup> {
        self.0.values().flatten()
    }
}

/// Whether git would keep a submodule's repository in `folder`, even if none is there yet.
pub(super) fn is_module_folder(folder: &Path) -> bool {
    let mut inner = folder
        .ancestors()
        .take_while(|it| !it.ends_with(".git/modules"));
    // A branch may be named `config` or `hooks/a`.
    folder.ancestors().any(|it| it.ends_with(".git/modules"))
        && !inner.any(|it| it.ends_with("refs") || it.ends_with("logs"))
}

/// The places where a changed file could belong to a repository.
pub(super) fn touched_checkouts(
    activity: &Activity,
    side: Side,
    workspace: &Path,
) -> BTreeSet<PathBuf> {
    let mut tops = BTreeSet::new();
    let changes = activity.changes.iter();
    for (path, _) in
        changes.filter(|(_, it)| it.after.is_some() && (it.kept || side == Side::Sandbox))
    {
        let folder = match name_of(path) {
            b".git" => Some(path.as_path()),
            b"config" | b"config.worktree" | b"commondir" | b"HEAD" => path.parent(),
            _ => path
                .ancestors()
                .find(|it| name_of(it) == b"hooks")
                .and_then(Path::parent),
        };
        let Some(folder) = folder else { continue };
        // A repository that the run made, and that is thrown away, runs nothing later.
        let head = activity.changes.get(&folder.join("HEAD"));
        if head.is_some_and(|it| it.kind == ChangeKind::Added && !it.kept)
            && !folder.starts_with(workspace)
        {
            continue;
        }
        let top = folder.parent().filter(|_| name_of(folder) == b".git");
        tops.insert(top.unwrap_or(folder).to_owned());
    }
    tops
}

/// One view's setups, before and after.
pub(super) struct Comparison<'a> {
    pub(super) view: View<'a>,
    pub(super) before: &'a Setups,
    pub(super) activity: &'a Activity,
    pub(super) parser: &'a mut Parser,
    pub(super) findings: &'a mut Findings,
}

impl<'a> Comparison<'a> {
    pub(super) fn run(&mut self, after: &Setups) -> io::Result<()> {
        for (top, setup) in &after.0 {
            let setup = match setup {
                Ok(setup) => setup,
                Err(error) => {
                    self.cannot_tell(top, error);
                    continue;
                }
            };
            let old = self.before.get(top);
            // Whether this checkout may have been pointed at files that were there already.
            let redirected = old.is_some() || self.changed(&top.join(".git")).is_some();
            for file in &setup.config.files {
                self.settings(file, old, redirected)?;
            }
            self.hooks(top, setup, old)?;
        }
        Ok(())
    }

    fn cannot_tell(&mut self, path: &Path, why: impl std::fmt::Display) {
        self.findings.cannot_tell(Kind::Hook, path, &why);
        self.findings.cannot_tell(Kind::Setting, path, &why);
    }

    fn changed(&self, path: &Path) -> Option<&'a Changed> {
        let changed = self.activity.changes.get(path);
        changed.filter(|it| it.kept || self.view.side == Side::Sandbox)
    }

    /// The origin of a file that is itself unchanged, and that git now uses.
    fn newly_used(&self) -> Origin {
        Origin {
            change: ChangeKind::Added,
            attributed: true,
            kept: self.view.side == Side::Host,
        }
    }

    fn settings(
        &mut self,
        file: &ConfigFile,
        old: Option<&Setup>,
        redirected: bool,
    ) -> io::Result<()> {
        let known = || self.before.all().flat_map(|it| &it.config.files);
        // Under --guard, the sandbox shows the real file in place of its copy once deed has rewritten it.
        let is_its_copy =
            |it: &ConfigFile| it.named == file.real && it.real == Path::new(PRIVATE_GIT_CONFIG);
        let same_file = known().find(|it| it.real == file.real || is_its_copy(it));
        let changed = self.changed(&file.real);
        let origin = match changed {
            Some(changed) if changed.kind != ChangeKind::Metadata => changed.into(),
            _ if redirected && same_file.is_none() && file.settings.is_ok() => self.newly_used(),
            // What cannot be read, such as a FIFO, matters only if the run put it in git's way.
            _ if self.changed(&file.named).is_some() => self.newly_used(),
            _ => return Ok(()),
        };
        let settings = match &file.settings {
            Ok(settings) => settings,
            Err(why) => {
                self.cannot_tell(&file.named, why);
                return Ok(());
            }
        };
        let is_moved = |it: &ConfigFile| {
            name_of(&it.real) == name_of(&file.real) && it.settings == file.settings
        };
        let earlier: Vec<Setting> = match (same_file, old) {
            (Some(same), _) => same.settings.as_deref().unwrap_or_default().into(),
            (None, Some(old)) => old.config.settings().cloned().collect(),
            (None, None) if known().any(is_moved) => return Ok(()),
            (None, None) => self.on_host(file, changed)?,
        };
        for setting in settings.iter().filter(|it| !earlier.contains(it)) {
            self.view.check_time()?;
            if let Some(kind) = classify(setting) {
                let mut detail = b"adds ".to_vec();
                // A key can hold an address with a password, so it is quoted as content is.
                let parts: Vec<_> = setting.key.split(|byte| *byte == b'.').collect();
                let short = [parts[0], parts[parts.len() - 1]].join(&b'.');
                detail.extend(self.findings.quote(&setting.key).unwrap_or(&short));
                if let Some(value) = self.findings.quote(&setting.value) {
                    detail.extend([b" = ", value].concat());
                }
                self.findings.found(kind, &file.real, origin, detail);
            }
        }
        Ok(())
    }

    /// What a file that was not read before the run held then, if the host still has that version.
    fn on_host(
        &mut self,
        file: &ConfigFile,
        changed: Option<&Changed>,
    ) -> io::Result<Vec<Setting>> {
        let hash = changed.and_then(|it| it.before?.hash);
        let text = self.view.on(Side::Host).look(|| read(&file.real))?.ok();
        let text = text.filter(|it| hash == Some(Digest(blake3::hash(it).into())));
        let parsed = text.and_then(|text| self.parser.parse(self.view, &text).ok());
        Ok(parsed.as_deref().unwrap_or_default().into())
    }

    fn hooks(&mut self, top: &Path, setup: &Setup, old: Option<&Setup>) -> io::Result<()> {
        let known = || self.before.all().flat_map(|it| &it.hooks);
        for (path, hook) in &setup.hooks {
            let earlier = known().find(|(name, it)| *name == path || it.real == hook.real);
            let is_copy = |(name, it): (&PathBuf, &Hook)| {
                name_of(name) == name_of(path) && it.hash == hook.hash
            };
            let changed = self.changed(&hook.real).or_else(|| self.changed(path));
            let (origin, detail) = match (earlier, changed) {
                (Some((_, earlier)), _)
                    if earlier == hook
                        && hook.hash.is_some()
                        && changed.is_none_or(|it| it.kind != ChangeKind::Added) =>
                {
                    continue;
                }
                (Some((_, earlier)), None) if earlier.real == hook.real => continue,
                // A new worktree, or a repository that was moved, has the hooks that it came with.
                (None, _) if old.is_none() && hook.hash.is_some() && known().any(is_copy) => {
                    continue;
                }
                (_, Some(changed)) if changed.kind == ChangeKind::Added => {
                    (changed.into(), "a hook was added")
                }
                (_, Some(changed)) => (changed.into(), "a hook was changed"),
                (_, None) if old.is_some() => (self.newly_used(), "git now runs it as a hook"),
                (_, None) => continue,
            };
            // The file that was changed, unless only a link to it was.
            let is_link = self.changed(&hook.real).is_none() && changed.is_some();
            self.findings.found(
                Kind::Hook,
                if is_link { path } else { &hook.real },
                origin,
                detail,
            );
        }

        let Some(old) = old else { return Ok(()) };
        let removed = old
            .hooks
            .keys()
            .filter(|path| !setup.hooks.contains_key(*path));
        let removed: Vec<_> = removed
            .filter_map(|path| Some((path, self.changed(path)?)))
            .collect();
        let checkout = self.view.look(|| Checkout::at(top))?;
        if checkout.is_none() && top != Path::new(GLOBAL) {
            return Ok(());
        }
        for (path, changed) in removed {
            self.findings
                .found(Kind::Hook, path, changed.into(), "a hook was removed");
        }
        // The user's own git could have run it meanwhile.
        let folder = checkout.map(|it| it.common.join("hooks"));
        for path in &self.activity.removed_hooks {
            let is_hook = path.parent() == folder.as_deref()
                && is_hook_name(&String::from_utf8_lossy(name_of(path)));
            if is_hook && !old.hooks.contains_key(path) && !setup.hooks.contains_key(path) {
                let origin = Origin {
                    kept: false,
                    ..self.newly_used()
                };
                self.findings.found(
                    Kind::Hook,
                    path,
                    origin,
                    "a hook was added, and removed again",
                );
            }
        }
        Ok(())
    }
}
