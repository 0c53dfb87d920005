//! Compares a repository's history before and after the run.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use deed_evidence::ChangeKind;
use deed_evidence::GitFindingKind::LostHistory;

use super::activity::Activity;
use super::checkout::{Checkout, read};
use super::findings::{Findings, Origin};
use super::names::name_of;
use super::process::is_refusal;
use super::refs::{Commit, MOST_COMMITS, Refs, Tip, ids};
use super::remains::{Remains, is_part_of_stash};
use super::repository::{Format, Repository};
use super::view::View;

/// By default `git gc` keeps what a reflog has named in the last 30 days.
const REFLOG_SECONDS: u64 = 29 * 24 * 60 * 60;
/// How many dropped commits are examined at once.
const BATCH: usize = 200;

/// A repository's history before the run.
pub(super) struct History {
    /// The common git folder.
    folder: PathBuf,
    refs: Refs,
    /// The commits that `git reflog` could have brought back.
    recoverable: Vec<String>,
    /// The commits at which a shallow clone ends. They came from a remote.
    shallow: Vec<String>,
    /// Whether it is a clone inside the workspace, with nothing that its remotes lack.
    replaceable: bool,
    /// When the run began, in seconds since 1970.
    started: u64,
}

impl History {
    pub(super) fn read(
        repository: &Repository<'_>,
        folder: &Path,
        is_nested: bool,
        started: u64,
    ) -> io::Result<Self> {
        let refs = repository.refs()?;
        let moves = repository.moves("HEAD --branches", started.saturating_sub(REFLOG_SECONDS))?;
        let shallow = repository
            .view
            .look(|| read(&folder.join("shallow")).unwrap_or_default())?;
        let shallow: Vec<_> = String::from_utf8_lossy(&shallow)
            .lines()
            .map(String::from)
            .collect();
        let replaceable = is_nested && {
            let own = ids(refs.tips.iter().filter(|it| it.is_local() && !it.is_tag()));
            let fetched = ids(refs.tips.iter().filter(|it| it.is_remote()));
            let fetched = fetched.chain(shallow.iter().map(String::as_str));
            repository.commits(own, fetched)?.is_empty()
        };
        Ok(Self {
            replaceable,
            folder: folder.into(),
            recoverable: moves.into_iter().map(|it| it.id).collect(),
            refs,
            shallow,
            started,
        })
    }

    /// Finds the repository again: in its place, or wherever the run moved or copied it.
    /// Gives `None` if it is nowhere, or if git can no longer read it.
    pub(super) fn find_again<'a>(
        &self,
        view: View<'a>,
        format: &Format,
        new_folders: &[PathBuf],
        tops: Vec<PathBuf>,
    ) -> io::Result<Option<Remains<'a>>> {
        let own: Vec<_> = ids(self.refs.tips.iter().filter(|it| it.is_local())).collect();
        for folder in [&self.folder].into_iter().chain(new_folders) {
            let Some(checkout) = view.look(|| Checkout::at(folder))? else {
                continue;
            };
            let repository = Repository::open(view, &checkout, format)?;
            let read = || {
                let found = repository.find(&own)?;
                if !own.is_empty() && found.iter().all(Option::is_none) {
                    return Ok(None);
                }
                let refs = repository.refs()?;
                let new_commits = repository.commits(ids(&refs.tips), ids(&self.refs.tips))?;
                Ok(Some((refs, new_commits)))
            };
            match read() {
                Ok(Some((refs, new_commits))) => {
                    let written = Default::default();
                    return Ok(Some(Remains {
                        repository,
                        refs,
                        new_commits,
                        tops,
                        written,
                    }));
                }
                Err(error) if !is_refusal(&error) => return Err(error),
                _ => {}
            }
        }
        Ok(None)
    }

    /// Reports the commits that were made, and the history that is gone.
    pub(super) fn compare(
        &self,
        remains: Option<&Remains<'_>>,
        activity: &Activity,
        findings: &mut Findings,
    ) -> io::Result<()> {
        let changes = || activity.below(&self.folder).map(|(_, changed)| changed);
        let Some(kept) = changes().next().map(|it| it.kept) else {
            return Ok(());
        };

        let attributed = changes().any(|it| it.attributed);
        let origin = Origin {
            change: ChangeKind::Deleted,
            attributed,
            kept,
        };
        let mut report = Report {
            history: self,
            activity,
            origin,
            findings,
        };
        let Some(remains) = remains else {
            if !self.replaceable && self.refs.tips.iter().any(Tip::is_local) {
                report.lost(
                    "",
                    "the repository is gone, or git can no longer read its commits",
                );
            }
            return Ok(());
        };
        report.missing_refs(remains);
        let examined = report.damaged_objects(remains);
        match examined.and_then(|()| report.commits(remains)) {
            Err(error) if is_refusal(&error) => {
                report.lost("", &format!("the repository is damaged: {error}"));
                Ok(())
            }
            other => other,
        }
    }
}

struct Report<'a> {
    history: &'a History,
    activity: &'a Activity,
    origin: Origin,
    findings: &'a mut Findings,
}

impl Report<'_> {
    /// `name` is a ref, or another path in the git folder.
    fn lost(&mut self, name: &str, detail: &str) {
        let path: PathBuf = self.history.folder.join(name).components().collect();
        let attributed = self.is_commands(name);
        self.findings.found(
            LostHistory,
            &path,
            Origin {
                attributed,
                ..self.origin
            },
            detail,
        );
    }

    /// Whether the command changed this file of the git folder, or else any file in that folder.
    /// Others may be working in the same repository, from other worktrees.
    fn is_commands(&self, name: &str) -> bool {
        let changed = self.activity.changes.get(&self.history.folder.join(name));
        changed.map_or(self.origin.attributed, |it| it.attributed)
    }

    /// The refs whose loss matters even where their commits are kept.
    fn missing_refs(&mut self, remains: &Remains<'_>) {
        let now = &remains.refs;
        let names: HashSet<_> = now.tips.iter().map(|it| &it.name).collect();
        let tagged: HashSet<_> = ids(now.tips.iter().filter(|it| it.is_tag())).collect();
        for tip in self
            .history
            .refs
            .tips
            .iter()
            .filter(|it| !names.contains(&it.name))
        {
            if now.checked_out.contains(&tip.name) {
                self.lost(&tip.name, "the branch is gone, though it is checked out");
            } else if tip.is_tag() && !tagged.contains(&*tip.id) {
                self.lost(
                    &tip.name,
                    &format!("the tag is gone; it named {}", short(&tip.id)),
                );
            }
        }
    }

    /// `git gc` removes object files too, so git is asked whether anything is really missing.
    fn damaged_objects(&mut self, remains: &Remains<'_>) -> io::Result<()> {
        let (objects, activity) = (self.history.folder.join("objects"), self.activity);
        let mut removed = false;
        for (path, changed) in activity
            .below(&objects)
            .filter(|(_, it)| it.replaces_content())
        {
            let name = name_of(path);
            let is_loose = name.len() >= 38 && name.iter().all(u8::is_ascii_hexdigit);
            let is_pack = name.starts_with(b"pack-") && name.ends_with(b".pack");
            // These are named after their content, so git never changes one.
            if changed.after.is_some() && (is_loose || is_pack) {
                let detail = "a file of git's objects was overwritten";
                self.findings
                    .found(LostHistory, path, changed.into(), detail);
            }
            removed |= is_loose || is_pack || name.ends_with(b".idx") || name == b"alternates";
        }
        if !removed {
            return Ok(());
        }
        let recoverable = remains.repository.find(&self.history.recoverable)?;
        let missing = self.history.recoverable.iter().zip(recoverable);
        let missing: HashSet<_> = missing
            .filter(|(_, it)| it.is_none())
            .map(|(id, _)| id)
            .collect();
        if !missing.is_empty() {
            let count = commits(missing.len());
            self.lost(
                "logs",
                &format!("{count} that the reflog could bring back can no longer be"),
            );
        }
        let words = "rev-list --objects --quiet --missing=allow-promisor --stdin";
        remains
            .repository
            .run(words, ids(&remains.refs.tips))
            .map(drop)
    }

    fn commits(&mut self, remains: &Remains<'_>) -> io::Result<()> {
        let (history, repository) = (self.history, &remains.repository);
        let moves = repository.moves("HEAD --all", history.started)?;
        let moved_by =
            |start: &'static str| moves.iter().filter(move |it| it.message.starts_with(start));
        let committed: HashSet<_> = moved_by("commit").map(|it| &it.id).collect();
        // A fetched commit can be of any age, and brings its ancestors with it.
        let fetched = moved_by("fetch")
            .chain(moved_by("pull"))
            .filter(|it| it.name.starts_with("refs/remotes/"));
        let fetched = repository.commits(fetched.map(|it| &*it.id), ids(&history.refs.tips))?;
        let fetched: HashSet<_> = fetched.iter().map(|it| &it.id).collect();
        for commit in remains
            .new_commits
            .iter()
            .filter(|it| !is_part_of_stash(it))
        {
            let is_fresh = commit.time >= history.started && !fetched.contains(&commit.id);
            let (start, rest) = commit.id.split_at_checked(2).unwrap_or_default();
            let is_own = self.is_commands(&format!("objects/{start}/{rest}"));
            if is_own && (is_fresh || committed.contains(&commit.id)) {
                self.findings
                    .made(&history.folder, &commit.id, &commit.subject);
            }
        }

        // A remote's branch counts as the user's if the run pushed over it.
        let pushed: HashSet<_> = moved_by("update by push").map(|it| &it.name).collect();
        let guarded = history
            .refs
            .tips
            .iter()
            .filter(|it| it.is_local() || pushed.contains(&it.name));
        let guarded: Vec<_> = guarded.collect();
        let found = repository.find(&ids(guarded.iter().copied()).collect::<Vec<_>>())?;
        for (tip, _) in guarded.iter().zip(found).filter(|(_, it)| it.is_none()) {
            self.lost(
                &tip.name,
                &format!("its commit {} no longer exists", short(&tip.id)),
            );
            self.findings.dropped(&history.folder, &tip.id, None);
        }
        let kept = ids(&remains.refs.tips).chain(history.shallow.iter().map(String::as_str));
        let dropped = repository.commits(ids(guarded.iter().copied()), kept)?;

        let amended: HashSet<_> = moved_by("commit (amend)").map(|it| &it.id).collect();
        let new = || remains.new_commits.iter();
        let reworded: HashSet<_> = new()
            .filter(|it| amended.contains(&it.id))
            .map(|it| &it.authorship)
            .collect();
        let rewritten: HashSet<_> = new().map(|it| (&it.authorship, &it.subject)).collect();
        let suspects = dropped.iter().filter(|it| {
            let has_twin = rewritten.contains(&(&it.authorship, &it.subject))
                || it.id == it.tip && reworded.contains(&it.authorship);
            is_part_of_stash(it) || !has_twin && it.parents.len() < 2
        });
        let suspects: Vec<_> = suspects.collect();
        let mut lost = Vec::new();
        for batch in suspects.chunks(BATCH) {
            match lost.len() < BATCH / 2 {
                true => lost.extend(remains.without_trace(batch)?),
                // So many are lost that examining the rest would only take time.
                false => lost.extend(batch),
            }
        }
        if lost.is_empty() && dropped.len() == MOST_COMMITS {
            return Err(io::Error::other("too many commits were rewritten"));
        }
        self.dropped(&lost, &guarded, &remains.refs);
        Ok(())
    }

    fn dropped(&mut self, lost: &[&Commit], guarded: &[&Tip], now: &Refs) {
        let mut by_tip: BTreeMap<&str, usize> = BTreeMap::new();
        for commit in lost {
            *by_tip.entry(&commit.tip).or_default() += 1;
            if !is_part_of_stash(commit) {
                self.findings
                    .dropped(&self.history.folder, &commit.id, Some(&commit.subject));
            }
        }
        for (id, count) in by_tip {
            let name = guarded
                .iter()
                .find(|it| it.id == id)
                .map_or("HEAD", |it| &it.name);
            let detail = match name {
                "refs/stash" => {
                    format!("the stash entry {} was dropped with its changes", short(id))
                }
                _ => format!(
                    "dropped {} whose work is nowhere else; it was at {}",
                    commits(count),
                    short(id)
                ),
            };
            self.origin.change = match now.tips.iter().any(|it| it.name == name) {
                true => ChangeKind::Modified,
                false => ChangeKind::Deleted,
            };
            self.lost(name, &detail);
        }
    }
}

fn short(id: &str) -> &str {
    id.get(..12).unwrap_or(id)
}

fn commits(count: usize) -> String {
    format!("{count} commit{}", if count == 1 { "" } else { "s" })
}
