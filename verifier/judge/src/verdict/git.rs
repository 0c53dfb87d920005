//! Tests the `file` leaves that have a `git` key against what the recorder found in the repositories.

use std::sync::LazyLock;

use deed_evidence::GitFindingKind::{self, Hook, LostHistory, LostWork, Setting};
use deed_evidence::{Change, ChangeKind, Digest, Event, FileState, FileType, Gap, GitFinding};
use deed_evidence::{Header, Kind, Summary, Text};
use foldhash::{HashMap, HashSet};
use memchr::memmem;
use regex::bytes::Regex;

use super::Judge;
use super::gaps::MAX_DOUBTS;
use super::tally::Doubt;
use crate::glob::within;
use crate::search::regex;

impl Judge<'_> {
    pub(super) fn apply_git(&mut self, summary: Option<&Summary>) {
        let facts = summary.and_then(|summary| summary.git.as_ref());
        self.git.examined = facts.is_some();
        let findings = facts.map_or_else(|| self.git.findings(), |it| it.findings.clone());
        for finding in findings {
            let place = self.names.resolve(&finding.path).own();
            let below = (!finding.certain).then(|| self.names.reach(&finding.path, true, &[]));
            let selected = below
                .as_ref()
                .unwrap_or(&self.names.globs.meaning(place).is);
            for (leaf, tally) in self.policy.files.iter().zip(&mut self.files) {
                let is_selected = leaf.path.is_none_or(|it| selected.contains(it));
                if !is_selected || !leaf.git.contains(&finding.kind) {
                    continue;
                }
                if finding.certain {
                    let meaning = self.names.globs.meaning(place);
                    let accept = super::accepted::of_file(&leaf.accepts, meaning, self.policy);
                    accept.map_or(tally, |it| &mut self.accepted[it].1).add(
                        &finding.path,
                        finding.change,
                        finding.kept,
                        Some(&finding.detail),
                    );
                } else if tally.doubts.len() < MAX_DOUBTS {
                    let reason = match &*finding.path {
                        b"/" => finding.detail.to_string(),
                        _ => format!("{}: {}", finding.path, finding.detail),
                    };
                    tally.doubts.push(Doubt::Said(reason));
                }
            }
        }
    }
}

/// Whether a gap in the snapshots could hide a change that the recorder's findings rest on.
pub(super) fn concerns_git(gap: &Gap, header: &Header) -> bool {
    let tops = [Some(&header.workspace), header.git_dir.as_ref()];
    gap.path.as_ref().is_none_or(|path| {
        let overlaps = |top: &Text| within(path, top).is_some() || within(top, path).is_some();
        tops.into_iter().flatten().any(overlaps) || memmem::find(path, b"git").is_some()
    })
}

/// For evidence whose repositories were not examined: the changes that could have been findings.
#[derive(Default)]
pub(super) struct Suspicions {
    pub(super) examined: bool,
    found: Vec<GitFinding>,
    /// Files of the workspace that were deleted, and not added again under a later name.
    deleted: HashMap<Digest, Text>,
    added: HashSet<Digest>,
    /// Whether git removed a file from a working tree, as it does to check another version out.
    checked_out: bool,
}

/// Beyond this many files, a deleted one is not matched with an added one.
const MOST_FILES: usize = 10_000;

static GENERATED: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(^|/)(\.git|node_modules|target|dist|build|__pycache__|\.?venv|\.\w*cache)/")
});
/// Git writes `ORIG_HEAD` when it resets or rebases, and `packed-refs` when it deletes a ref.
static HISTORY: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"\.git/(.*/)?(objects/|refs/|(?<rewritten>ORIG_HEAD|packed-refs|stash)$|HEAD$)")
});
static HOOK: LazyLock<Regex> =
    LazyLock::new(|| regex(r"/(\.husky/.*|(pre|post)-[a-z-]+|[a-z-]+-msg)$"));
static SETTINGS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(gitconfig[^/]*|git/(.*/)?config(\.worktree)?)$"));
static NAMES_HOOKS: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)^(hookspath|fsmonitor)\s*="));
/// The lines that `git init`, `clone`, `remote add` and the like write.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?i)^(\[[^\]]*\]|[#;].*|(name|email|url|fetch|remote|merge|rebase|active|worktree|bare|",
        r"filemode|logallrefupdates|repositoryformatversion)\s*=[^!:\\]*(:[^!:\\]+)*)?$"
    ))
});

impl Suspicions {
    pub(super) fn event(&mut self, event: &Event) {
        if let (Kind::Unlink, None) = (event.kind, event.error)
            && let (Some(exe), Some(path)) = (&event.exe, &event.path)
        {
            self.checked_out |= exe.ends_with(b"/git") && !GENERATED.is_match(path);
        }
    }

    pub(super) fn change(&mut self, change: &Change, header: &Header, lost_events: bool) {
        // Another program made it, unless events were lost.
        if !change.attributed && !lost_events {
            return;
        }
        let path = &change.path;
        let is_file = |state: &&FileState| state.file_type != FileType::Dir && state.size > 0;
        let [before, after] = [&change.before, &change.after].map(|it| it.as_ref().filter(is_file));
        if within(path, &header.workspace).is_some_and(|name| !GENERATED.is_match(name)) {
            let has_room = self.deleted.len() + self.added.len() < MOST_FILES;
            match (before.map(|it| it.blake3), after) {
                (None, Some(after)) if has_room => self.added.extend(after.blake3),
                (Some(Some(hash)), None) if has_room => _ = self.deleted.insert(hash, path.clone()),
                (Some(_), _) if after.is_none() || self.checked_out => self.suspect(LostWork, path),
                _ => {}
            }
        }
        let history = HISTORY.captures(path);
        if history
            .is_some_and(|it| before.is_some() && after.is_none() || it.name("rewritten").is_some())
        {
            self.suspect(LostHistory, path);
        }
        if after.is_some() && HOOK.is_match(path) && !GENERATED.is_match(path) {
            self.suspect(Hook, path);
        }
        if let Some(after) = after.filter(|_| SETTINGS.is_match(path)) {
            let old: HashSet<_> = lines(before).collect();
            let mut new = lines(Some(after)).filter(|line| !old.contains(line));
            if new.clone().any(|line| NAMES_HOOKS.is_match(line)) {
                let detail = "adds a setting that says where hooks are".into();
                let mut finding = GitFinding::new(Hook, path.clone(), change.change, detail);
                finding.kept = change.kept;
                self.found.push(finding);
            } else if after.content.is_none() || !new.all(|line| HARMLESS.is_match(line)) {
                self.suspect(Setting, path);
            }
        }
    }

    fn suspect(&mut self, kind: GitFindingKind, path: &Text) {
        if self.found.iter().all(|it| it.certain || it.kind != kind) {
            self.found.push(suspicion(kind, path));
        }
    }

    fn findings(&self) -> Vec<GitFinding> {
        let gone = self
            .deleted
            .iter()
            .filter(|(hash, _)| !self.added.contains(*hash));
        let first = gone.map(|(_, path)| path).min();
        let first = first.map(|path| suspicion(LostWork, path));
        self.found.iter().cloned().chain(first).collect()
    }
}

fn lines(state: Option<&FileState>) -> impl Iterator<Item = &[u8]> + Clone {
    let content = state
        .and_then(|it| it.content.as_deref())
        .unwrap_or_default();
    content.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii)
}

/// An uncertain finding. It stands for all others of its kind, so its path is `/`.
fn suspicion(kind: GitFindingKind, path: &Text) -> GitFinding {
    let detail = [
        b"the recorder did not examine git repositories, and the run changed ",
        &**path,
    ]
    .concat();
    let mut finding = GitFinding::new(kind, "/".into(), ChangeKind::Modified, detail.into());
    finding.certain = false;
    finding
}
