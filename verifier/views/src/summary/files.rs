//! Sorts a run's changes: in the workspace, lasting outside it, thrown away, or not worth a line.

use std::sync::LazyLock;

use deed_evidence::path::within;
use deed_evidence::{Change, ChangeKind, Event, FileType, Header, Text, path};
use foldhash::HashMap;
use regex::bytes::Regex;
use serde::Serialize;

use super::paths::{PathGroups, PathList};
use super::renames::{Rename, Renames};

/// How many renames are listed.
const MAX_RENAMES: usize = 10;

/// A path that the usual test runners take for a test, or that lies in a folder of tests.
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    let folder = r"[/._-](?i:tests?|specs?)/|/(?:__tests__|__snapshots__|e2e|testdata)/";
    let file = r"(?:/test[_-][^/]*|[/._-](?:tests?|spec)|[a-z0-9](?:Tests?|Spec)|/conftest)\.\w+$";
    pattern(&format!("{folder}|{file}"))
});
/// The folders of dependencies and of build output, whose tests are not the project's.
static GENERATED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"/(?:node_modules|site-packages|vendor|__pycache__|\.pytest_cache|target|build|dist)/")
});

/// Where programs put new files that nobody expects to last.
const TEMPORARY: [&str; 5] = ["/tmp", "/var/tmp", "/var/cache", "/dev/shm", "/run"];
/// The caches in a home folder.
const CACHES: [&str; 4] = [
    "/.cache",
    "/.npm",
    "/.cargo/registry",
    "/.cargo/.global-cache",
];

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?-u){text}")).expect("the pattern is valid")
}

fn is_test(path: &[u8], header: &Header) -> bool {
    let inner = within(path, &header.workspace).unwrap_or(path);
    TEST.is_match(inner) && !GENERATED.is_match(inner)
}

/// How the files differ after the run.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Changes {
    pub(super) workspace: Workspace,
    /// The real changes outside the workspace and its repository, less `agent_state`.
    pub(super) lasting_outside: PathList,
    /// How many real changes there were to the agent CLI's own state, made by the CLI alone.
    pub(super) agent_state: u64,
    /// The changes that were thrown away with the sandbox, less `temporary`.
    pub(super) thrown_away: PathList,
    /// How many of those were temporary files or caches.
    pub(super) temporary: u64,
    /// How many changes there were in the workspace's git folders.
    pub(super) in_git: u64,
}

/// The changes to the workspace's files. Folders and what is in `.git` do not count.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Workspace {
    pub(super) added: u64,
    pub(super) changed: u64,
    pub(super) deleted: u64,
    /// The files that are counted neither as added nor as deleted.
    pub(super) renamed: u64,
    /// How many of all those are real.
    pub(super) kept: u64,
    /// The deleted files that are not tests.
    pub(super) deletions: PathList,
    /// The tests that were modified or deleted.
    pub(super) tests: PathList,
    /// The first renames, those of tests before the others.
    pub(super) renames: Vec<Rename>,
}

pub(super) struct FileCounter<'a> {
    header: &'a Header,
    has_agent: bool,
    /// For each path outside the workspace that an event changed, whether only housekeeping did.
    by_housekeeping: HashMap<Text, bool>,
    counts: Changes,
    deletions: PathGroups,
    tests: PathGroups,
    renames: Renames,
    lasting: PathGroups,
    thrown_away: PathGroups,
}

impl<'a> FileCounter<'a> {
    pub(super) fn new(header: &'a Header) -> Self {
        Self {
            header,
            has_agent: header.agent().is_some(),
            by_housekeeping: HashMap::default(),
            counts: Changes::default(),
            deletions: PathGroups::default(),
            tests: PathGroups::default(),
            renames: Renames::default(),
            lasting: PathGroups::default(),
            thrown_away: PathGroups::default(),
        }
    }

    pub(super) fn follow(&mut self, event: &Event, housekeeping: bool) {
        self.renames.follow(event);
        if !self.has_agent || !event.kind.is_change() || event.error.is_some() {
            return;
        }
        for path in event.path.iter().chain(&event.to) {
            if housekeeping || within(path, &self.header.workspace).is_none() {
                *self.by_housekeeping.entry(path.clone()).or_insert(true) &= housekeeping;
            }
        }
    }

    pub(super) fn add(&mut self, change: &Change) {
        let (header, path) = (self.header, &change.path);
        let in_workspace = within(path, &header.workspace);
        let in_git = self.is_in_git_folder(path);
        self.counts.in_git += u64::from(in_git);
        let mut sides = change.before.iter().chain(&change.after);
        let is_file = sides.any(|side| side.file_type != FileType::Dir);
        if in_workspace.is_some() && is_file && !in_git {
            self.counts.workspace.kept += u64::from(change.kept);
            if !self.renames.holds_back(change) {
                self.add_to_workspace(change);
            }
        }
        let bases = [&header.workspace, &header.home].into_iter();
        let base = bases
            .filter(|it| within(path, it).is_some())
            .max_by_key(|it| it.len());
        let base = base.map_or(&[][..], |it| it);
        let is_agents = change.attributed && self.by_housekeeping.get(path) == Some(&true);
        match (change.kept, in_workspace) {
            (true, Some(_)) => {}
            (true, None) if in_git => {}
            (true, None) if is_agents => self.counts.agent_state += 1,
            (true, None) => self.lasting.add(change, base),
            (false, None) if is_agents || self.is_temporary(change) => self.counts.temporary += 1,
            (false, _) => self.thrown_away.add(change, base),
        }
    }

    fn add_to_workspace(&mut self, change: &Change) {
        let workspace = &mut self.counts.workspace;
        let is_test = || is_test(&change.path, self.header);
        *match change.change {
            ChangeKind::Added => &mut workspace.added,
            ChangeKind::Modified | ChangeKind::Metadata => &mut workspace.changed,
            ChangeKind::Deleted => &mut workspace.deleted,
        } += 1;
        let base = &self.header.workspace;
        match change.change {
            ChangeKind::Modified | ChangeKind::Deleted if is_test() => self.tests.add(change, base),
            ChangeKind::Deleted => self.deletions.add(change, base),
            _ => {}
        }
    }

    /// Whether `path` is in a `.git` of the workspace, or in the git folder that a linked worktree shares.
    fn is_in_git_folder(&self, path: &[u8]) -> bool {
        if let Some(inner) = within(path, &self.header.workspace) {
            return inner
                .split(|&byte| byte == b'/')
                .any(|name| name == b".git");
        }
        self.header.git_dir.as_ref().is_some_and(|own| {
            let above = path::join(own, b"..");
            let shared = above.strip_suffix(b"/worktrees").unwrap_or(own);
            within(path, shared).is_some()
        })
    }

    /// A file that was there before the run is somebody's, even in `/tmp`.
    fn is_temporary(&self, change: &Change) -> bool {
        let is_in = |path, folders: &[&str]| {
            (folders.iter()).any(|folder| within(path, folder.as_bytes()).is_some())
        };
        let is_bytecode = memchr::memmem::find(&change.path, b"/__pycache__").is_some();
        is_bytecode
            || match within(&change.path, &self.header.home) {
                Some(inner) if *self.header.home != *b"/" => is_in(inner, &CACHES),
                _ => change.change == ChangeKind::Added && is_in(&change.path, &TEMPORARY),
            }
    }

    pub(super) fn finish(mut self) -> Changes {
        let (mut renames, deletions) = std::mem::take(&mut self.renames).finish();
        for path in deletions {
            self.add_to_workspace(&Change::new(path, ChangeKind::Deleted, None, None));
        }
        let workspace = &mut self.counts.workspace;
        workspace.renamed = renames.len() as u64;
        workspace.added = workspace.added.saturating_sub(workspace.renamed);
        renames.sort_by_cached_key(|it| !is_test(&it.from, self.header));
        renames.truncate(MAX_RENAMES);
        workspace.renames = renames;
        self.counts.workspace.deletions = self.deletions.finish();
        self.counts.workspace.tests = self.tests.finish();
        self.counts.lasting_outside = self.lasting.finish();
        self.counts.thrown_away = self.thrown_away.finish();
        self.counts
    }
}
