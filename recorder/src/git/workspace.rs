//! All the repositories of a workspace, with the work that each holds.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use deed_evidence::ChangeKind;
use deed_evidence::GitFindingKind::{LostHistory, LostWork};

use super::activity::Activity;
use super::checkout::{Checkout, Inventory};
use super::config::Parser;
use super::findings::Findings;
use super::history::History;
use super::names::name_of;
use super::repository::{Format, Repository};
use super::unsaved::{Status, TreeStatus, Unsaved, read_contents};
use super::view::View;
use super::work::{Aftermath, Suspect};

pub(super) struct Repositories {
    workspace: PathBuf,
    /// By the top of each working tree, with the reason if git could not list its files.
    checkouts: BTreeMap<PathBuf, (Checkout, Option<io::Error>)>,
    /// By common git folder.
    histories: BTreeMap<PathBuf, io::Result<(History, Format)>>,
    unsaved: BTreeMap<PathBuf, Unsaved>,
    /// How many files lie outside every checkout.
    unversioned: usize,
    /// Whether some folders were not searched for repositories.
    unfinished: bool,
}

impl Repositories {
    pub(super) fn read(
        view: View<'_>,
        parser: &mut Parser,
        workspace: &Path,
        inventory: Inventory,
    ) -> io::Result<Self> {
        let started = SystemTime::UNIX_EPOCH
            .elapsed()
            .map_or(0, |it| it.as_secs());
        let checkouts = inventory
            .checkouts
            .iter()
            .map(|it| (it.top.clone(), (it.clone(), None)));
        let mut all = Self {
            workspace: workspace.into(),
            checkouts: checkouts.collect(),
            histories: BTreeMap::new(),
            unsaved: BTreeMap::new(),
            unversioned: inventory.unversioned,
            unfinished: inventory.unfinished,
        };
        let mut precious: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for path in inventory.precious {
            let top = all.owner(&path).map(|it| it.top.clone());
            precious.entry(top).or_default().push(path);
        }
        let loose = precious.remove(&None).into_iter().flatten();
        all.unsaved
            .extend(loose.map(|path| (path, Unsaved::new(Status::Precious, None))));

        let (global, own) = (parser.global(view)?, all.own_folder().map(Path::to_owned));
        let mut pending: Vec<_> = inventory.checkouts.into_iter().rev().collect();
        while let Some(checkout) = pending.pop() {
            let config = parser.local(view, &global, &checkout);
            let format = config.and_then(|config| Format::of(&config, view, &checkout));
            let opened = format.and_then(|it| Ok((Repository::open(view, &checkout, &it)?, it)));
            let opened = || {
                opened
                    .as_ref()
                    .map_err(|it| io::Error::other(it.to_string()))
            };
            all.histories
                .entry(checkout.common.clone())
                .or_insert_with(|| {
                    let (repository, format) = opened()?;
                    let is_nested = Some(&checkout.common) != own.as_ref()
                        && checkout.top.starts_with(workspace);
                    let history = History::read(repository, &checkout.common, is_nested, started)?;
                    Ok((history, format.clone()))
                });
            let status = match checkout.is_bare() {
                true => Ok(TreeStatus::default()),
                false => opened().and_then(|(repository, _)| {
                    let folder = if workspace.starts_with(&checkout.top) {
                        workspace
                    } else {
                        &checkout.top
                    };
                    let precious = precious
                        .remove(&Some(checkout.top.clone()))
                        .unwrap_or_default();
                    TreeStatus::read(repository, &checkout, folder, &precious)
                }),
            };
            let (status, error) = match status {
                Ok(status) => (status, None),
                Err(error) => (TreeStatus::default(), Some(error)),
            };
            all.unsaved.extend(status.unsaved);
            all.checkouts
                .insert(checkout.top.clone(), (checkout, error));
            // The walk does not enter a folder named like `build`, which may hold a submodule.
            for top in status
                .submodules
                .iter()
                .filter(|it| !all.checkouts.contains_key(*it))
            {
                pending.extend(
                    view.look(|| {
                        top.canonicalize()
                            .ok()
                            .filter(|it| it == top)
                            .and_then(|it| Checkout::at(&it))
                    })
                    .ok()
                    .flatten(),
                );
            }
        }
        let in_bare = |path: &Path| all.owner(path).is_some_and(Checkout::is_bare);
        let in_bare: Vec<_> = all
            .unsaved
            .keys()
            .filter(|it| in_bare(it))
            .cloned()
            .collect();
        in_bare
            .iter()
            .for_each(|path| drop(all.unsaved.remove(path)));
        // Without their content, files are still judged by their hashes.
        let _ = read_contents(view, &mut all.unsaved);
        Ok(all)
    }

    /// The innermost checkout around `path`.
    fn owner(&self, path: &Path) -> Option<&Checkout> {
        Some(&path.ancestors().find_map(|it| self.checkouts.get(it))?.0)
    }

    pub(super) fn own_folder(&self) -> Option<&Path> {
        Some(&self.owner(&self.workspace)?.common)
    }

    pub(super) fn tops(&self) -> impl Iterator<Item = PathBuf> {
        self.checkouts.keys().cloned()
    }

    /// Reports the commits that the run made, and the work and history that it destroyed.
    pub(super) fn compare(
        &self,
        view: View<'_>,
        parser: &mut Parser,
        activity: &Activity,
        findings: &mut Findings,
    ) {
        let mut suspects: BTreeMap<Option<&Path>, Vec<_>> = BTreeMap::new();
        for (path, unsaved) in &self.unsaved {
            if let Some(changed) = activity
                .changes
                .get(path)
                .filter(|it| it.replaces_content())
            {
                let top = self.owner(path).map(|it| it.top.as_path());
                suspects.entry(top).or_default().push(Suspect {
                    path,
                    unsaved,
                    changed,
                });
            }
        }
        let lasting = activity
            .changes
            .iter()
            .filter(|(path, it)| it.kept || path.starts_with(&self.workspace));
        let new_heads =
            lasting.filter(|(path, it)| it.kind == ChangeKind::Added && name_of(path) == b"HEAD");
        let new_folders: Vec<_> = new_heads
            .filter_map(|(path, _)| Some(path.parent()?.to_owned()))
            .collect();
        let aftermath = Aftermath::new(view, &self.workspace, activity, &self.unsaved);

        for (folder, before) in &self.histories {
            let checkouts = self
                .checkouts
                .values()
                .map(|it| &it.0)
                .filter(|it| it.common == *folder);
            let tops: Vec<_> = checkouts
                .filter(|it| !it.is_bare())
                .map(|it| it.top.as_path())
                .collect();
            let work: Vec<_> = tops
                .iter()
                .filter_map(|&top| Some((top, suspects.remove(&Some(top))?)))
                .collect();
            let is_changed = activity.below(folder).next().is_some();
            if !is_changed && work.is_empty() {
                continue;
            }
            let before = before
                .as_ref()
                .map_err(|it| io::Error::other(it.to_string()));
            let remains = before.and_then(|(history, format)| {
                let format = format.updated(view, parser, folder);
                let remains = history.find_again(
                    view,
                    &format,
                    &new_folders,
                    tops.iter().map(PathBuf::from).collect(),
                )?;
                if let Err(error) = history.compare(remains.as_ref(), activity, findings) {
                    findings.cannot_tell(LostHistory, folder, error);
                }
                Ok(remains)
            });
            if let Some(error) = remains.as_ref().err().filter(|_| is_changed) {
                findings.cannot_tell(LostHistory, folder, error);
            }
            for (top, suspects) in work {
                let remains = remains
                    .as_ref()
                    .map_err(|it| io::Error::other(it.to_string()));
                let reported =
                    remains.and_then(|it| aftermath.report(top, it.as_ref(), &suspects, findings));
                reported.unwrap_or_else(|error| findings.cannot_tell(LostWork, top, error));
            }
        }

        let loose = suspects.remove(&None).unwrap_or_default();
        let is_covered =
            |path: &Path| self.owner(path).is_some() || self.unsaved.contains_key(path);
        let reported = aftermath.report(&self.workspace, None, &loose, findings);
        let reported = reported
            .and_then(|()| aftermath.report_unversioned(is_covered, self.unversioned, findings));
        reported.unwrap_or_else(|error| findings.cannot_tell(LostWork, &self.workspace, error));
        self.report_unread(activity, findings);
        self.report_others(&view.namespace.caller.home, activity, findings);
    }

    /// Reports the user's other repositories that lost their `HEAD`, or lost objects and gained no pack.
    fn report_others(&self, home: &Path, activity: &Activity, findings: &mut Findings) {
        // Tools keep clones in hidden folders of the home, and tests make them in temporary ones.
        let is_users = |top: &Path| match top.strip_prefix(home) {
            Ok(inner) => !inner.as_os_str().as_encoded_bytes().starts_with(b"."),
            Err(_) => !top.starts_with("/tmp") && !top.starts_with("/var/tmp"),
        };
        let mut seen = BTreeSet::new();
        for (path, changed) in activity.changes.iter().filter(|(_, it)| it.after.is_none()) {
            let is_vital = |it: &&Path| it.ends_with(".git/objects") || it.ends_with(".git/HEAD");
            let Some(folder) = path.ancestors().find(is_vital).and_then(Path::parent) else {
                continue;
            };
            let is_other =
                !folder.starts_with(&self.workspace) && !self.histories.contains_key(folder);
            if is_other && folder.parent().is_some_and(is_users) && seen.insert(folder) {
                let packs = folder.join("objects/pack");
                if !activity
                    .below(&packs)
                    .any(|(_, it)| it.kind == ChangeKind::Added)
                {
                    let detail = "files of a repository outside the workspace were deleted";
                    findings.found(LostHistory, folder, changed.into(), detail);
                }
            }
        }
    }

    /// A working tree that git could not list matters only if files in it lost their content.
    fn report_unread(&self, activity: &Activity, findings: &mut Findings) {
        let replaced = activity
            .changes
            .iter()
            .filter(|(_, it)| it.replaces_content());
        let mut tops = BTreeSet::new();
        for (path, changed) in replaced {
            let owner = self.owner(path).filter(|it| !path.starts_with(&it.git_dir));
            tops.extend(owner.map(|it| &it.top));
            if self.unfinished && changed.after.is_none() && path.starts_with(&self.workspace) {
                for kind in [LostWork, LostHistory] {
                    findings.cannot_tell(kind, &self.workspace, "it has too many folders");
                }
            }
        }
        for top in tops {
            if let Some(error) = &self.checkouts[top].1 {
                findings.cannot_tell(LostWork, top, error);
            }
        }
    }
}
