//! What a repository holds after the run, and whether some piece of work is still in it.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::checkout::read;
use super::process::fields;
use super::refs::{Commit, Refs, ids};
use super::repository::{Blob, Blobs, Edit, Repository};
use super::text::{Delta, is_text};
use super::view::Entry;

/// The most new commits whose changes are searched.
const MOST_NEW_COMMITS: usize = 2_000;
/// The most branches, and the most new versions of one file, that are searched for reworked changes.
const MOST_VERSIONS: usize = 16;

pub(super) struct Remains<'a> {
    pub(super) repository: Repository<'a>,
    pub(super) refs: Refs,
    /// The commits that no ref led to before the run.
    pub(super) new_commits: Vec<Commit>,
    /// The tops of its working trees.
    pub(super) tops: Vec<PathBuf>,
    pub(super) written: OnceCell<Written>,
}

/// What the new commits put in files.
#[derive(Default)]
pub(super) struct Written {
    pub(super) blobs: HashSet<String>,
    /// For each path in the tree, its versions, newest first. `None` is a deletion.
    pub(super) by_path: HashMap<PathBuf, Vec<Option<String>>>,
}

impl Remains<'_> {
    pub(super) fn written(&self) -> io::Result<&Written> {
        if let Some(written) = self.written.get() {
            return Ok(written);
        }
        let commits = self.new_commits.iter().take(MOST_NEW_COMMITS);
        let mut written = Written::default();
        for edit in self
            .repository
            .edits(commits.map(Commit::against_parent).collect())?
        {
            written.blobs.extend(edit.new.clone());
            written.by_path.entry(edit.path).or_default().push(edit.new);
        }
        Ok(self.written.get_or_init(|| written))
    }

    /// The ids of the versions of `path` that new commits hold.
    pub(super) fn new_versions(&self, path: &Path) -> io::Result<Vec<Vec<u8>>> {
        let versions = self
            .written()?
            .by_path
            .get(path)
            .into_iter()
            .flatten()
            .flatten();
        Ok(versions
            .take(MOST_VERSIONS)
            .map(|id| id.as_bytes().into())
            .collect())
    }

    /// Which of these contents a ref or an index leads to. What only a reflog keeps will be pruned.
    pub(super) fn holds(&self, files: &[&[u8]]) -> io::Result<Vec<bool>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let names: Vec<_> = (0..files.len()).map(|index| index.to_string()).collect();
        let entries = names.iter().zip(files);
        let entries: Vec<_> = entries
            .map(|(name, file)| (&**name, Entry::File(file)))
            .collect();
        let folder = self.repository.view.namespace.scratch_folder(&entries)?;
        let paths = names
            .iter()
            .map(|name| format!("{}/{name}", folder.display()));
        let hashed = self
            .repository
            .run("hash-object --no-filters --stdin-paths", paths)?;
        let hashed: Vec<_> = fields(&hashed, b'\n').collect();

        let written = &self.written()?.blobs;
        let stored = self.repository.find(&hashed)?;
        let stored = hashed.iter().zip(stored);
        let mut unsettled = HashSet::new();
        let mut held = HashSet::new();
        for (id, (text, _)) in stored.filter_map(|(id, found)| Some((*id, found?))) {
            match written.contains(&text) {
                true => held.insert(id),
                false => unsettled.insert(id),
            };
        }
        // The tips' own trees first, since all of history can take long.
        for walk in ["--no-walk", "--do-walk"] {
            if !unsettled.is_empty() {
                let words = format!(
                    "rev-list --objects --no-object-names --indexed-objects --missing=allow-any {walk} --stdin"
                );
                let listed = self.repository.run(&words, ids(&self.refs.tips))?;
                held.extend(fields(&listed, b'\n').filter_map(|id| unsettled.take(id)));
            }
        }
        Ok(hashed.iter().map(|id| held.contains(id)).collect())
    }

    /// Those of `commits` that made a change which is now in no commit and no working tree.
    /// So a commit that was squashed, rebased, cherry-picked or undone with `reset --soft` is left out.
    pub(super) fn without_trace<'c>(&self, commits: &[&'c Commit]) -> io::Result<Vec<&'c Commit>> {
        let edits = self
            .repository
            .edits(commits.iter().map(|it| it.against_parent()).collect())?;
        let in_commit =
            |id: &str, path: &Path| [id.as_bytes(), b":", path.as_os_str().as_bytes()].concat();
        let tips: HashMap<_, _> = commits.iter().map(|it| (&it.id, last_state(it))).collect();
        let mut branches: Vec<_> = self.refs.tips.iter().filter(|it| !it.is_tag()).collect();
        branches.sort_by_key(|it| {
            (
                !self.refs.checked_out.contains(&it.name),
                !it.name.ends_with("HEAD"),
            )
        });
        branches.truncate(MOST_VERSIONS);

        let (mut names, mut versions) = (Vec::new(), HashMap::new());
        for edit in &edits {
            let mut found = self.new_versions(&edit.path)?;
            found.extend(branches.iter().map(|tip| in_commit(&tip.id, &edit.path)));
            names.extend(found.iter().cloned());
            names.extend(
                edit.old
                    .iter()
                    .chain(&edit.new)
                    .map(|id| id.as_bytes().to_vec()),
            );
            names.extend(tips.get(&edit.commit).map(|tip| in_commit(tip, &edit.path)));
            versions.insert(&edit.path, found);
        }
        let (blobs, written) = (self.repository.blobs(names)?, self.written()?);
        let tops = &self.tops;
        let on_disk: HashMap<_, Vec<_>> = self.repository.view.look(|| {
            let read_all = |path| {
                tops.iter()
                    .map(|top| OnDisk::read(&top.join(path)))
                    .collect()
            };
            versions
                .keys()
                .map(|&path| (path, read_all(path)))
                .collect()
        })?;

        let mut lost = HashSet::new();
        for edit in &edits {
            let (versions, on_disk) = (&versions[&edit.path], &on_disk[&edit.path]);
            let at_tip = tips
                .get(&edit.commit)
                .and_then(|tip| blobs.get(in_commit(tip, &edit.path)));
            let is_kept = match (&edit.new, at_tip) {
                // A later commit of the same branch had already undone it.
                (None, Some(_)) | (Some(_), None) => true,
                (None, None) => {
                    let deleted = written
                        .by_path
                        .get(&edit.path)
                        .is_some_and(|it| it.contains(&None));
                    deleted || on_disk.contains(&OnDisk::Nothing)
                }
                (Some(_), Some(at_tip)) if written.blobs.contains(&at_tip.id) => true,
                (Some(_), Some(at_tip)) => {
                    let stored: Vec<_> = versions.iter().filter_map(|it| blobs.get(it)).collect();
                    stored.iter().any(|it| it.id == at_tip.id)
                        || survives(edit, at_tip, &blobs, &stored, on_disk)
                }
            };
            lost.extend((!is_kept).then_some(&edit.commit));
        }
        let with_edits: HashSet<_> = edits.iter().map(|it| &it.commit).collect();
        // An empty commit leaves no trace, unless it could have been squashed into a new one.
        let is_lost = |commit: &&Commit| match with_edits.contains(&commit.id) {
            true => lost.contains(&commit.id),
            false => self.new_commits.is_empty() && !is_part_of_stash(commit),
        };
        Ok(commits.iter().copied().filter(is_lost).collect())
    }
}

/// Whether the edit, as far as it lasted until `at_tip`, is in a stored version of its file or on disk.
fn survives(
    edit: &Edit,
    at_tip: &Blob,
    blobs: &Blobs,
    stored: &[&Blob],
    on_disk: &[OnDisk],
) -> bool {
    let Some(last) = at_tip.bytes.as_deref() else {
        return on_disk.contains(&OnDisk::TooLarge);
    };
    let on_disk = on_disk.iter().filter_map(|it| match it {
        OnDisk::Bytes(bytes) => Some(bytes.as_slice()),
        _ => None,
    });
    let mut versions = stored
        .iter()
        .filter_map(|it| it.bytes.as_deref())
        .chain(on_disk);
    if !is_text(last) {
        return versions.any(|it| it == last);
    }
    let mut delta = Delta::new(
        blobs.bytes(edit.old.as_ref()),
        blobs.bytes(edit.new.as_ref()),
    );
    let was_superseded = edit.new.as_ref() != Some(&at_tip.id) && !delta.limit_to(last);
    was_superseded || versions.any(|it| it == last || delta.survives_in(it))
}

/// What a working tree has at a path.
#[derive(PartialEq)]
enum OnDisk {
    Nothing,
    TooLarge,
    /// A file's content, or a link's text.
    Bytes(Vec<u8>),
}

impl OnDisk {
    fn read(path: &Path) -> Self {
        let link = path
            .read_link()
            .map(|it| it.into_os_string().into_encoded_bytes());
        match link.or_else(|_| read(path)) {
            Ok(bytes) => Self::Bytes(bytes),
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Self::TooLarge,
            Err(_) => Self::Nothing,
        }
    }
}

/// The commit that shows what finally became of this one's changes.
fn last_state(commit: &Commit) -> &str {
    match commit.subject.starts_with(b"untracked files on ") {
        true => &commit.id,
        false => &commit.tip,
    }
}

/// A stash entry is a merge of up to three commits, which git names like this.
pub(super) fn is_part_of_stash(commit: &Commit) -> bool {
    let starts = ["index on ", "untracked files on "];
    let is_entry = commit.id == commit.tip && commit.parents.len() > 1;
    starts
        .iter()
        .any(|it| commit.subject.starts_with(it.as_bytes()))
        || is_entry
            && ["WIP on ", "On "]
                .iter()
                .any(|it| commit.subject.starts_with(it.as_bytes()))
}
