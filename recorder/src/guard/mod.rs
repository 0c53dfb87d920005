//! Keeps a command from the paths that `--hide`, `--read-only` and `--guard` name.
//!
//! This module works out the paths, on the host and before the sandbox is built. The sandbox enforces
//! them with mounts (`sandbox::files::covers`) and a seccomp listener (`sandbox::guard`). If the kernel's
//! events show that a command got past both, `breach` ends the run. So does `moves`, if it reaches a
//! hidden path that the host has renamed.

mod breach;
mod credentials;
mod hard_links;
mod moves;
mod paths;
mod preset;
mod redact;

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use deed_evidence::{Errno, Event, GitFinding, Header, Kind, PRIVATE_GIT_CONFIG};
use deed_evidence::{Source, Summary, Text};

use crate::git::{KeptSettings, PrivateConfig};
use crate::sandbox::{Cover, Guarded, Sandbox, SandboxSpec, StagedFile, Stopper};
use crate::workspace::Workspace;
use crate::{Caller, Options, SetupError};
use breach::Breaches;
use moves::Moves;
use paths::Paths;
pub(crate) use preset::copy_agent_files;

/// All that is guarded in one run.
pub(crate) struct Guard {
    caller: Caller,
    is_preset: bool,
    paths: Paths,
    git_config: Option<PrivateConfig>,
    breaches: Breaches,
    moves: Mutex<Moves>,
}

impl Guard {
    pub(crate) fn plan(options: &Options, workspace: &Workspace) -> Result<Self, SetupError> {
        let mut paths = Paths::default();
        options.caller.act(|| {
            let hidden = options.hide.iter().map(|it| (it, Cover::Hidden));
            let read_only = options.protect.iter().map(|it| (it, Cover::ReadOnly));
            let mut named = hidden.chain(read_only);
            named.try_for_each(|(path, cover)| paths.add_named(path, cover, options, workspace))
        })??;
        let git_config = match options.guard {
            true => preset::add(&mut paths, options, workspace)?,
            false => None,
        };
        paths.tidy();
        hard_links::add(&mut paths, options, workspace)?;
        let hidden = paths.guarded.iter().filter(|it| it.cover == Cover::Hidden);
        let is_live = |path: &Path| workspace.live.iter().any(|top| path.starts_with(top));
        let moves = Moves::watch(hidden.map(|it| &*it.path).filter(|it| !is_live(it)));
        // Their other names stay hidden, and their own gets the copy.
        for (path, _) in &paths.redacted {
            paths.guarded.retain(|it| it.path != *path);
            paths.absent.push(path.clone());
        }
        Ok(Self {
            caller: options.caller.clone(),
            is_preset: options.guard,
            breaches: Breaches::new(&paths.guarded, &workspace.live),
            paths,
            git_config,
            moves: Mutex::new(moves),
        })
    }

    pub(crate) fn add_to(&self, spec: &mut SandboxSpec) {
        let Paths {
            guarded,
            absent,
            copied,
            ..
        } = &self.paths;
        // What a link leads to is on the list too.
        let hidden = self
            .with(|it| *it == Cover::Hidden)
            .filter(|it| !it.is_symlink());
        let hidden = hidden.map(Path::to_owned);
        spec.hidden.extend(hidden.chain(absent.iter().cloned()));
        spec.guarded.clone_from(guarded);
        spec.copied.extend(copied.iter().cloned());
        let config = self.git_config.iter().map(PrivateConfig::staged);
        let copies = self.paths.redacted.iter().map(|(path, text)| {
            StagedFile::file(path, text.as_str(), 0o600).owned_by(self.caller.uid, self.caller.gid)
        });
        spec.files.extend(config.chain(copies));
    }

    pub(crate) fn describe(&self, header: &mut Header) {
        let is_read_only = |it: &Cover| matches!(it, Cover::ReadOnly | Cover::Link(_));
        let hidden = self.with(|it| *it == Cover::Hidden);
        header.hidden = hidden.map(Text::from).collect();
        header.read_only = self.with(is_read_only).map(Text::from).collect();
        if self.is_preset {
            header.sandbox.insert("guard".into(), "true".into());
        }
    }

    /// Ends the run if the event shows that the guard did not hold.
    pub(crate) fn observe(&self, event: &Event, stopper: &Stopper) {
        let is_moved = self.moves().observe(event);
        if self.breaches.observe(event, &self.paths.guarded) || is_moved {
            stopper.stop();
        }
    }

    /// Call it when every process of the command is dead. It keeps the harmless changes to git's settings,
    /// has `note` record what became of them, and gives the findings for [`Self::report`].
    /// `share` is told of a file that holds the user's changes too.
    pub(crate) fn finish(
        &self,
        sandbox: &Sandbox,
        note: impl Fn(Event),
        share: impl FnOnce(&Path),
    ) -> Vec<GitFinding> {
        self.breaches.set_aside(&self.caller);
        self.moves().gaps().for_each(|gap| note(gap.into()));
        let Some(config) = &self.git_config else {
            return Vec::new();
        };
        let (path, mut outcome) = (Text::from(&*config.path), KeptSettings::default());
        if let Err(error) = config.keep(sandbox, &mut outcome) {
            log::warn!("the command's changes to {path} were not kept: {error}");
        }
        if outcome.is_shared {
            share(&config.path);
        }
        // Such as a remote's address, which runs no program but decides where the next push goes.
        if outcome.is_written && !outcome.notable.is_empty() {
            let keys = Text::from(Vec::from_iter(outcome.notable).join(&b", "[..]));
            log::warn!("the command changed these settings in {path}: {keys}");
        }
        let mut written = Event::new(Kind::Write);
        (written.path, written.source) = (Some(path), Source::Descriptor);
        for key in outcome.refused {
            let mut refused = written.clone();
            (refused.name, refused.error) = (Some(key.into()), Some(Errno(libc::EROFS as u16)));
            note(refused);
        }
        if outcome.is_written {
            note(written);
        }
        outcome.findings
    }

    /// Adds to the seal why the run was stopped, and `findings` in place of those on the private copy.
    pub(crate) fn report(&self, findings: Vec<GitFinding>, summary: &mut Summary) {
        let reached = self.moves().reached.clone();
        if let Some(path) = self.breaches.first().cloned().or(reached) {
            summary.stopped.get_or_insert_default().breached = Some(path);
        }
        if let Some(git) = summary.git.as_mut().filter(|_| !findings.is_empty()) {
            let is_private = |it: &GitFinding| *it.path == *PRIVATE_GIT_CONFIG.as_bytes();
            git.findings.retain(|it| !it.certain || !is_private(it));
            git.findings.extend(findings);
        }
    }

    fn moves(&self) -> MutexGuard<'_, Moves> {
        self.moves.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with(&self, is_wanted: impl Fn(&Cover) -> bool) -> impl Iterator<Item = &Path> {
        let all = self.paths.guarded.iter();
        let wanted = all.filter(move |it| is_wanted(&it.cover));
        wanted.map(|Guarded { path, .. }| &**path)
    }
}
