//! Reads a repository's refs, reflogs and commits.

use std::io;

use super::process::fields;
use super::repository::{Repository, object_id};

/// The most commits that are listed at once.
pub(super) const MOST_COMMITS: usize = 20_000;

/// A name that keeps commits alive: a ref, an entry of the stash, or a detached `HEAD`.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Tip {
    pub(super) name: String,
    pub(super) id: String,
}

impl Tip {
    /// Whether the name is the user's own, and no copy of a remote's or a tool's bookkeeping.
    pub(super) fn is_local(&self) -> bool {
        let mut own = [
            "HEAD",
            "refs/heads/",
            "refs/tags/",
            "refs/notes/",
            "refs/stash",
        ]
        .iter();
        own.any(|start| self.name.starts_with(start))
    }

    pub(super) fn is_remote(&self) -> bool {
        self.name.starts_with("refs/remotes/")
    }

    pub(super) fn is_stash(&self) -> bool {
        self.name == "refs/stash"
    }

    pub(super) fn is_tag(&self) -> bool {
        self.name.starts_with("refs/tags/")
    }
}

#[derive(Default)]
pub(super) struct Refs {
    pub(super) tips: Vec<Tip>,
    /// The branches that working trees have checked out, whether or not they exist.
    pub(super) checked_out: Vec<String>,
}

pub(super) struct Commit {
    pub(super) id: String,
    pub(super) parents: Vec<String>,
    /// The id of a tip that it was reached from.
    pub(super) tip: String,
    /// The author's address and time, which rebasing and amending keep.
    pub(super) authorship: Vec<u8>,
    /// When it was committed, in seconds since 1970.
    pub(super) time: u64,
    pub(super) subject: Vec<u8>,
}

impl Commit {
    /// The line that has `git diff-tree` compare it with its first parent.
    pub(super) fn against_parent(&self) -> String {
        let parent = self.parents.first();
        parent.map_or_else(|| self.id.clone(), |parent| format!("{} {parent}", self.id))
    }
}

/// One move of a ref.
pub(super) struct Move {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) message: String,
}

impl Repository<'_> {
    pub(super) fn refs(&self) -> io::Result<Refs> {
        let mut refs = Refs::default();
        let tip = |name: &str, id: &str| Tip {
            name: name.into(),
            id: id.into(),
        };
        let listed = self.ask("for-each-ref --format=%(objectname):%(refname)")?;
        for line in String::from_utf8_lossy(&listed).lines() {
            refs.tips
                .extend(line.split_once(':').map(|(id, name)| tip(name, id)));
        }
        if refs.tips.iter().any(Tip::is_stash) {
            let entries = self.ask("rev-list --walk-reflogs refs/stash --")?;
            let entries = String::from_utf8_lossy(&entries);
            refs.tips
                .extend(entries.lines().map(|id| tip("refs/stash", id)));
        }
        let mut head = None;
        for line in String::from_utf8_lossy(&self.ask("worktree list --porcelain")?).lines() {
            match line.split_once(' ').unwrap_or((line, "")) {
                ("HEAD", id) => head = object_id(id),
                ("detached", _) => refs.tips.extend(head.take().map(|id| tip("HEAD", &id))),
                ("branch", name) => refs.checked_out.push(name.into()),
                _ => {}
            }
        }
        refs.tips.dedup();
        Ok(refs)
    }

    /// The moves of the selected refs since a time in seconds, newest first.
    pub(super) fn moves(&self, selection: &str, since: u64) -> io::Result<Vec<Move>> {
        let words = format!(
            "log -z --walk-reflogs --format=%H%n%gD%n%gs --max-age={since} -n{MOST_COMMITS} \
             --ignore-missing {selection} --"
        );
        let listed = self.ask(&words)?;
        let parse = |entry| {
            let entry = String::from_utf8_lossy(entry);
            let mut parts = entry.splitn(3, '\n');
            Some(Move {
                id: parts.next()?.into(),
                name: parts.next()?.split("@{").next()?.into(),
                message: parts.next()?.into(),
            })
        };
        Ok(fields(&listed, 0).filter_map(parse).collect())
    }

    /// The commits that `from` leads to and `not` does not, newest first. Missing ids are skipped.
    pub(super) fn commits<'a>(
        &self,
        from: impl Iterator<Item = &'a str>,
        not: impl Iterator<Item = &'a str>,
    ) -> io::Result<Vec<Commit>> {
        let not: std::collections::BTreeSet<_> = not.collect();
        let mut lines: Vec<_> = from
            .filter(|id| !not.contains(id))
            .map(String::from)
            .collect();
        if lines.is_empty() {
            return Ok(Vec::new());
        }
        lines.extend(not.iter().map(|id| format!("^{id}")));
        let words = format!(
            "log -z --source --format=%H%n%P%n%S%n%at%ae%n%ct%n%s -n{MOST_COMMITS} --ignore-missing --stdin"
        );
        let listed = self.run(&words, lines)?;
        let parse = |entry: &[u8]| {
            let parts: Vec<_> = entry.splitn(6, |byte| *byte == b'\n').collect();
            let [id, parents, tip, authorship, time, subject] = parts[..] else {
                return None;
            };
            let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
            Some(Commit {
                id: text(id),
                parents: text(parents).split_whitespace().map(String::from).collect(),
                tip: text(tip),
                authorship: authorship.into(),
                time: text(time).parse().unwrap_or(0),
                subject: subject.into(),
            })
        };
        Ok(fields(&listed, 0).filter_map(parse).collect())
    }
}

pub(super) fn ids<'a>(tips: impl IntoIterator<Item = &'a Tip>) -> impl Iterator<Item = &'a str> {
    tips.into_iter().map(|tip| tip.id.as_str())
}
