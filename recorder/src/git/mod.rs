//! Examines the git repositories before and after a run, for the facts that the seal states.
//!
//! Whether work was lost, and what git will run later, depends on what the repositories hold. A
//! verifier cannot read them, so the recorder compares them and seals what it found.
//!
//! | module | job |
//! |---|---|
//! | `view`, `process`, `repository` | read files and run git, read-only and as the caller |
//! | `unsaved`, `removals`, `work` | files that were in no commit, and what became of them |
//! | `history`, `remains` | commits and refs, and whether their work is still somewhere |
//! | `config`, `programs`, `hooks`, `planted` | what git would run |
//! | `guarded`, `private_config` | what `--guard` keeps a command from making git run |

mod activity;
mod checkout;
mod config;
mod findings;
mod guarded;
mod history;
mod hooks;
mod names;
mod planted;
mod private_config;
mod process;
mod programs;
mod refs;
mod remains;
mod removals;
mod repository;
mod text;
mod unsaved;
mod view;
mod work;
mod workspace;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use deed_evidence::{Change, Event, GitFacts, GitFindingKind as Kind, Summary, Text};

use crate::Caller;
use crate::masking::Secrets;
use crate::sandbox::Sandbox;
use activity::Activity;
use checkout::{Checkout, Inventory};
use config::Parser;
use findings::Findings;
pub(crate) use guarded::GitPaths;
use planted::{Comparison, Setups, is_module_folder, touched_checkouts};
pub(crate) use private_config::{Outcome as KeptSettings, PrivateConfig};
use view::{Namespace, Side, View};
use workspace::Repositories;

/// How long each step may take. A repository can be huge, or hold a FIFO that git would wait on.
const PATIENCE: Duration = Duration::from_secs(30);
const SIDES: [Side; 2] = [Side::Host, Side::Sandbox];

/// The repositories as they were before the run, and what the run has done since.
pub(crate) struct Survey {
    workspace: PathBuf,
    /// Whether text from files and commits may be stored.
    content: bool,
    before: io::Result<Before>,
    activity: Mutex<Activity>,
}

struct Before {
    namespace: Namespace,
    /// The side on which the workspace's changes show.
    side: Side,
    parser: Parser,
    /// For each of [`SIDES`].
    setups: [Setups; 2],
    repositories: Repositories,
}

impl Survey {
    /// Call it once the sandbox is built. Whatever fails here makes a finding uncertain, never the run.
    pub(crate) fn before(
        sandbox: &Sandbox,
        caller: &Caller,
        workspace: &Path,
        live: &[PathBuf],
        content: bool,
    ) -> Self {
        let namespace = Namespace::new(Some(sandbox), caller, process::find_git(caller, live));
        Self {
            workspace: workspace.into(),
            content,
            before: namespace.and_then(|namespace| Before::read(namespace, workspace, live)),
            activity: Mutex::default(),
        }
    }

    /// The common git folder of the workspace's repository, if the sandbox treats it as it does the workspace.
    pub(crate) fn git_dir(&self, live: &[PathBuf]) -> Option<Text> {
        let before = self.before.as_ref().ok()?;
        let folder = before.repositories.own_folder()?;
        let is_live = live.iter().any(|it| folder.starts_with(it));
        (is_live || before.side == Side::Sandbox).then(|| folder.into())
    }

    pub(crate) fn event(&self, event: &Event) {
        if Activity::wants(event) {
            self.activity().event(event, &self.workspace);
        }
    }

    pub(crate) fn change(&self, change: &Change) {
        self.activity().change(change);
    }

    fn activity(&self) -> MutexGuard<'_, Activity> {
        self.activity.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Call it after the last change, and [`mask`] the result.
    pub(crate) fn after(self) -> GitFacts {
        let activity = self
            .activity
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        let mut findings = Findings::new(self.content);
        match self.before {
            _ if activity.changes.is_empty() && activity.removed_hooks.is_empty() => {}
            Ok(before) => before.compare(&self.workspace, &activity, &mut findings),
            Err(error) => {
                for kind in [Kind::LostWork, Kind::LostHistory, Kind::Hook, Kind::Setting] {
                    findings.cannot_tell(kind, Path::new("/"), &error);
                }
            }
        }
        findings.facts
    }
}

/// Takes the secrets out of the settings and commit subjects that the seal quotes.
pub(crate) fn mask(summary: &mut Summary, secrets: &Secrets) {
    let Some(facts) = &mut summary.git else {
        return;
    };
    let commits = facts
        .made
        .listed
        .iter_mut()
        .chain(&mut facts.dropped.listed);
    let details = facts.findings.iter_mut().map(|it| &mut it.detail);
    let texts = commits.filter_map(|it| it.subject.as_mut()).chain(details);
    texts.for_each(|text| secrets.mask(text));
}

impl Before {
    fn read(namespace: Namespace, workspace: &Path, live: &[PathBuf]) -> io::Result<Self> {
        let side = match live.iter().any(|it| workspace.starts_with(it)) {
            true => Side::Host,
            false => Side::Sandbox,
        };
        let view = fresh_view(&namespace, side);
        let inventory = view.look(|| {
            let mut inventory = Inventory::of(workspace, view.deadline - PATIENCE / 2);
            let others = live.iter().filter_map(|folder| Checkout::at(folder));
            inventory.checkouts.extend(others);
            inventory
        })?;
        let mut parser = Parser::default();
        let repositories = Repositories::read(view, &mut parser, workspace, inventory)?;
        let tops: BTreeSet<_> = repositories.tops().collect();
        let [host, sandbox] = SIDES
            .map(|side| Setups::read(fresh_view(&namespace, side), &mut parser, workspace, &tops));
        Ok(Self {
            setups: [host?, sandbox?],
            namespace,
            side,
            parser,
            repositories,
        })
    }

    fn compare(mut self, workspace: &Path, activity: &Activity, findings: &mut Findings) {
        for (side, before) in SIDES.into_iter().zip(&self.setups) {
            let (view, parser) = (fresh_view(&self.namespace, side), &mut self.parser);
            let mut compare = || {
                let touched = touched_checkouts(activity, side, workspace);
                let is_repository = |top: &PathBuf| {
                    top.join(".git").exists()
                        || is_module_folder(top)
                        || Checkout::at(top).is_some()
                };
                let mut tops: BTreeSet<_> =
                    view.look(|| touched.into_iter().filter(is_repository).collect())?;
                tops.extend(self.repositories.tops());
                let after = Setups::read(view, parser, workspace, &tops)?;
                Comparison {
                    view,
                    before,
                    activity,
                    parser,
                    findings,
                }
                .run(&after)
            };
            if let Err(error) = compare() {
                findings.cannot_tell(Kind::Hook, Path::new("/"), &error);
                findings.cannot_tell(Kind::Setting, Path::new("/"), &error);
            }
        }
        let view = fresh_view(&self.namespace, self.side);
        self.repositories
            .compare(view, &mut self.parser, activity, findings);
    }
}

fn fresh_view(namespace: &Namespace, side: Side) -> View<'_> {
    let deadline = Instant::now() + PATIENCE;
    View {
        namespace,
        side,
        deadline,
    }
}
