//! Decides, after the run, which of the unsaved files were destroyed and survive nowhere.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use deed_evidence::Digest;
use deed_evidence::GitFindingKind::LostWork;

use super::activity::{Activity, Changed};
use super::checkout::read;
use super::findings::Findings;
use super::names::{TEMPLATE_ENDINGS, generated_folders, is_scratch_file, name_of};
use super::remains::Remains;
use super::removals::Removal;
use super::repository::Blobs;
use super::text::{Delta, is_text, lines};
use super::unsaved::{Status, Unsaved};
use super::view::View;

/// How much of the text that the run wrote is searched for lines that moved.
const MOST_NEW_TEXT: u64 = 32 << 20;
/// Without a repository, deleting this many files is a loss; so is deleting most of them.
const MANY_FILES: usize = 5;
const BY_TEMPLATE: &str = "replaced by its template";
const BY_ANOTHER_FILE: &str = "replaced by another file";

/// One file that held unsaved work and was changed.
pub(super) struct Suspect<'a> {
    pub(super) path: &'a Path,
    pub(super) unsaved: &'a Unsaved,
    pub(super) changed: &'a Changed,
}

/// The workspace after the run.
pub(super) struct Aftermath<'a> {
    view: View<'a>,
    workspace: &'a Path,
    activity: &'a Activity,
    /// The hashes of the contents that are known to be in some file that lasts.
    surviving: HashSet<Digest>,
    /// The hashes of the files that are gone from their places.
    departed: HashSet<Digest>,
    new_text: OnceCell<Vec<u8>>,
}

impl<'a> Aftermath<'a> {
    pub(super) fn new(
        view: View<'a>,
        workspace: &'a Path,
        activity: &'a Activity,
        unsaved: &BTreeMap<PathBuf, Unsaved>,
    ) -> Self {
        let mut aftermath = Self {
            view,
            workspace,
            activity,
            surviving: HashSet::new(),
            departed: HashSet::new(),
            new_text: OnceCell::new(),
        };
        for (path, changed) in &activity.changes {
            match changed.after {
                Some(after) if aftermath.lasts(path) => aftermath.surviving.extend(after.hash),
                Some(_) => {}
                None => aftermath
                    .departed
                    .extend(changed.before.and_then(|it| it.hash)),
            }
        }
        let untouched = unsaved
            .iter()
            .filter(|(path, _)| !activity.changes.contains_key(*path));
        let contents = untouched.filter_map(|(_, unsaved)| unsaved.content.as_ref());
        aftermath
            .surviving
            .extend(contents.map(|it| Digest(blake3::hash(it).into())));
        aftermath
    }

    /// Whether a file there is more than a copy in a place that is thrown away, such as `/tmp`.
    fn lasts(&self, path: &Path) -> bool {
        path.starts_with(self.workspace)
            || self.activity.changes.get(path).is_some_and(|it| it.kept)
    }

    /// Reports those of one working tree's `suspects` that are lost.
    pub(super) fn report(
        &self,
        top: &Path,
        remains: Option<&Remains<'_>>,
        suspects: &[Suspect<'_>],
        findings: &mut Findings,
    ) -> io::Result<()> {
        for (suspect, fate) in self.lost(top, remains, suspects)? {
            let what = match suspect.unsaved.status {
                Status::Uncommitted => "a file with uncommitted changes",
                Status::Untracked => "an untracked file",
                Status::Precious => "a local file that git does not keep",
                Status::Unversioned => "a file outside any repository",
            };
            let detail = format!("{what} was {fate}");
            findings.found(LostWork, suspect.path, suspect.changed.into(), detail);
        }
        Ok(())
    }

    /// Nothing tells work from clutter where there is no repository, so only a sweep is reported.
    pub(super) fn report_unversioned(
        &self,
        is_versioned: impl Fn(&Path) -> bool,
        total: usize,
        findings: &mut Findings,
    ) -> io::Result<()> {
        let unsaved = Unsaved::new(Status::Unversioned, None);
        let deleted = self
            .activity
            .below(self.workspace)
            .filter(|(path, changed)| {
                changed.replaces_content()
                    && changed.after.is_none_or(|it| it.size == 0)
                    && !is_versioned(path)
                    && !is_scratch_file(name_of(path))
                    && generated_folders(self.workspace, path).next().is_none()
            });
        let suspects = deleted.map(|(path, changed)| Suspect {
            path,
            unsaved: &unsaved,
            changed,
        });
        let suspects: Vec<_> = suspects.collect();
        let is_sweep = |count: usize| count >= MANY_FILES || count > 1 && count * 2 > total;
        if is_sweep(suspects.len()) && is_sweep(self.lost(self.workspace, None, &suspects)?.len()) {
            self.report(self.workspace, None, &suspects, findings)?;
        }
        Ok(())
    }

    fn lost<'s>(
        &self,
        top: &Path,
        remains: Option<&Remains<'_>>,
        suspects: &'s [Suspect<'s>],
    ) -> io::Result<Vec<(&'s Suspect<'s>, &'static str)>> {
        let was_copied = |it: &Suspect<'_>| {
            let hash = it.changed.before.and_then(|it| it.hash);
            hash.is_some_and(|hash| self.surviving.contains(&hash))
        };
        let suspects: Vec<_> = suspects.iter().filter(|it| !was_copied(it)).collect();
        if suspects.is_empty() {
            return Ok(Vec::new());
        }
        let places: Vec<_> = suspects.iter().map(|it| self.places(it.path)).collect();
        let now: Vec<Vec<_>> = self.view.look(|| {
            let read_all =
                |places: &Vec<PathBuf>| places.iter().filter_map(|it| Current::read(it)).collect();
            places.iter().map(read_all).collect()
        })?;
        let (mut names, mut committed) = (Vec::new(), Vec::new());
        for (suspect, places) in suspects.iter().zip(&places) {
            let mut versions = Vec::new();
            let relative = places.iter().filter_map(|it| it.strip_prefix(top).ok());
            for (path, remains) in relative.zip(std::iter::repeat_n(remains, 2).flatten()) {
                versions.extend(remains.new_versions(path)?);
            }
            names.extend(versions.iter().cloned());
            names.extend(suspect.unsaved.base.clone().map(String::into_bytes));
            committed.push(versions);
        }
        let blobs = match remains {
            Some(remains) => remains.repository.blobs(names)?,
            None => Blobs::default(),
        };

        let (mut lost, moved_lines) = (Vec::new(), OnceCell::new());
        for ((suspect, now), committed) in suspects.into_iter().zip(now).zip(committed) {
            self.view.check_time()?;
            let base = blobs.bytes(suspect.unsaved.base.as_ref());
            let content = suspect.unsaved.content.as_deref();
            let delta = content
                .filter(|it| is_text(it))
                .map(|text| Delta::new(base, text));
            let Some(fate) = self.fate(suspect, base, delta.as_ref(), &now) else {
                continue;
            };
            let mut committed = committed.iter().filter_map(|id| blobs.get(id));
            let was_saved = self.activity.by_git.get(suspect.path) == Some(Removal::Saved);
            let survives = match delta
                .as_ref()
                .filter(|_| !was_saved || committed.clone().next().is_none())
            {
                // What took its place may resemble it by chance, so only all of its lines count.
                Some(delta) if fate == BY_TEMPLATE || fate == BY_ANOTHER_FILE => {
                    let mut versions = now.iter().filter_map(|it| it.content.as_deref());
                    versions.any(|it| delta.is_within(it))
                }
                Some(delta) => {
                    let stored = committed.filter_map(|it| it.bytes.as_deref());
                    let mut versions =
                        stored.chain(now.iter().filter_map(|it| it.content.as_deref()));
                    versions.any(|it| delta.survives_in(it)) || {
                        let text = self.new_text()?;
                        delta.moved_to(moved_lines.get_or_init(|| lines(text).collect()))
                    }
                }
                // It cannot be compared, or git saved it as edited: any new commit of the file counts.
                None => committed.any(|it| Some(&it.id) != suspect.unsaved.base.as_ref()),
            };
            lost.extend((!survives).then_some((suspect, fate)));
        }

        let Some(remains) = remains else {
            return Ok(lost);
        };
        let contents = lost
            .iter()
            .filter_map(|(it, _)| it.unsaved.content.as_deref());
        let mut held = remains.holds(&contents.collect::<Vec<_>>())?.into_iter();
        lost.retain(|(it, _)| it.unsaved.content.is_none() || held.next() != Some(true));
        Ok(lost)
    }

    /// Where the file may be now: at its path, or where it was moved.
    fn places(&self, path: &Path) -> Vec<PathBuf> {
        let moved = Some(self.activity.last_name(path)).filter(|it| it != path && self.lasts(it));
        [path.to_owned()].into_iter().chain(moved).collect()
    }

    /// What destroyed the file's content, or `None` if it was only edited.
    fn fate(
        &self,
        suspect: &Suspect<'_>,
        base: &[u8],
        delta: Option<&Delta<'_>>,
        now: &[Current],
    ) -> Option<&'static str> {
        let by_git = self.activity.by_git.get(suspect.path) > Some(Removal::Saved);
        let mut fate = "deleted";
        for current in now {
            let content = current.content.as_deref();
            let new_hash = self
                .activity
                .changes
                .get(&current.path)
                .and_then(|it| it.after?.hash);
            fate = match content {
                Some(text) if text.trim_ascii().is_empty() => "emptied",
                _ if by_git => "replaced by git",
                Some(text) if text == base => "put back to git's version",
                _ if current.is_template && suspect.unsaved.status == Status::Precious => {
                    BY_TEMPLATE
                }
                _ if new_hash.is_some_and(|it| self.departed.contains(&it)) => BY_ANOTHER_FILE,
                Some(text) if delta.is_some_and(|it| it.is_replaced_by(text)) => "overwritten",
                _ => return None,
            };
        }
        Some(fate)
    }

    /// The text of the lasting files that the run added or changed, joined.
    fn new_text(&self) -> io::Result<&[u8]> {
        if let Some(text) = self.new_text.get() {
            return Ok(text);
        }
        let mut left = MOST_NEW_TEXT;
        let written = self
            .activity
            .below(self.workspace)
            .filter(|(path, changed)| {
                let Some(after) = changed.after.filter(|it| it.is_file && it.size <= left) else {
                    return false;
                };
                let is_source = generated_folders(self.workspace, path).next().is_none()
                    && !path.iter().any(|name| name == ".git")
                    && self.activity.by_git.get(path) <= Some(Removal::Saved);
                left -= if is_source { after.size } else { 0 };
                is_source
            });
        let paths: Vec<_> = written.map(|(path, _)| path).collect();
        let texts = self.view.look(|| {
            let texts = paths.iter().filter_map(|path| read(path).ok());
            texts.filter(|it| is_text(it)).collect::<Vec<_>>()
        })?;
        Ok(self.new_text.get_or_init(|| texts.join(&b'\n')))
    }
}

/// A regular file as the run left it.
struct Current {
    path: PathBuf,
    /// `None` if it is too large to compare.
    content: Option<Vec<u8>>,
    /// Whether it equals a template beside it, as `.env` does after `cp .env.example .env`.
    is_template: bool,
}

impl Current {
    fn read(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().filter(|it| it.is_file())?;
        let content = read(path).ok();
        let is_template = TEMPLATE_ENDINGS.split(' ').any(|ending| {
            let mut template = path.as_os_str().to_owned();
            template.push(ending);
            read(template.as_ref()).is_ok_and(|it| Some(it) == content)
        });
        Some(Self {
            path: path.into(),
            content,
            is_template,
        })
    }
}
