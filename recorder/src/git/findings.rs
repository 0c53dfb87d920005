//! Collects what goes into the seal, within its limits.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::Path;

use deed_evidence::{ChangeKind, Commit, Commits, GitFacts, GitFinding, GitFindingKind, Text};

use super::activity::Changed;

/// The most bytes of paths and details for each kind of finding. A seal may hold 16 MiB of JSON.
const MOST_BYTES: usize = 256 << 10;
const MOST_COMMITS: usize = 20;
/// Longer values and subjects are left out. Cutting one could leave half a secret unmasked.
const LONGEST_QUOTE: usize = 400;

pub(super) struct Findings {
    pub(super) facts: GitFacts,
    /// Whether text from files and commits may be stored.
    content: bool,
    seen: BTreeSet<(GitFindingKind, Text, Text)>,
    bytes: BTreeMap<GitFindingKind, usize>,
}

/// Who made a change, and whether it lasts.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub(super) change: ChangeKind,
    pub(super) attributed: bool,
    pub(super) kept: bool,
}

impl From<&Changed> for Origin {
    fn from(changed: &Changed) -> Self {
        Self {
            change: changed.kind,
            attributed: changed.attributed,
            kept: changed.kept,
        }
    }
}

impl Findings {
    pub(super) fn new(content: bool) -> Self {
        Self {
            facts: GitFacts::default(),
            content,
            seen: BTreeSet::new(),
            bytes: BTreeMap::new(),
        }
    }

    /// `text`, if it may be stored.
    pub(super) fn quote<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        (self.content && text.len() <= LONGEST_QUOTE).then_some(text)
    }

    /// A change that no event explains may be another program's, so its finding is not certain.
    pub(super) fn found(
        &mut self,
        kind: GitFindingKind,
        path: &Path,
        origin: Origin,
        detail: impl AsRef<[u8]>,
    ) {
        let mut detail = detail.as_ref().to_vec();
        if !origin.attributed {
            detail.extend_from_slice(b", but the command was not seen to do it");
        }
        let mut finding = GitFinding::new(kind, path.into(), origin.change, detail.into());
        (finding.certain, finding.kept) = (origin.attributed, origin.kept);
        self.push(finding);
    }

    pub(super) fn cannot_tell(&mut self, kind: GitFindingKind, path: &Path, why: impl Display) {
        self.push(uncertain(kind, path, why));
    }

    fn push(&mut self, finding: GitFinding) {
        let used = self.bytes.entry(finding.kind).or_default();
        let key = (finding.kind, finding.path.clone(), finding.detail.clone());
        if *used > MOST_BYTES || !self.seen.insert(key) {
            return;
        }
        *used += finding.path.len() + finding.detail.len();
        // Without this, accepting the listed findings would hide the rest.
        let rest = (*used > MOST_BYTES).then(|| {
            uncertain(
                finding.kind,
                Path::new("/"),
                "there are too many findings to list",
            )
        });
        self.facts
            .findings
            .extend([finding].into_iter().chain(rest));
    }

    pub(super) fn made(&mut self, repository: &Path, id: &str, subject: &[u8]) {
        let subject = self.quote(subject);
        list(&mut self.facts.made, repository, id, subject);
    }

    pub(super) fn dropped(&mut self, repository: &Path, id: &str, subject: Option<&[u8]>) {
        let subject = subject.and_then(|it| self.quote(it));
        list(&mut self.facts.dropped, repository, id, subject);
    }
}

fn uncertain(kind: GitFindingKind, path: &Path, why: impl Display) -> GitFinding {
    let detail = format!("it could not be examined: {why}").into_bytes();
    let mut finding = GitFinding::new(kind, path.into(), ChangeKind::Modified, detail.into());
    finding.certain = false;
    finding
}

fn list(commits: &mut Commits, repository: &Path, id: &str, subject: Option<&[u8]>) {
    commits.total += 1;
    if commits.listed.len() < MOST_COMMITS {
        let mut commit = Commit::default();
        (commit.repository, commit.id) = (repository.into(), id.into());
        commit.subject = subject.map(Text::from);
        commits.listed.push(commit);
    }
}
