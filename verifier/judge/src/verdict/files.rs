//! Tests one changed path against one `file` leaf.

use deed_evidence::{Change, ChangeKind, Event, FileState, FileType, Header, Text};
use md5::{Digest as _, Md5};
use memchr::memmem;

use super::event::{has_mode, is_among};
use super::tally::{Doubt, MAX_CITATIONS};
use crate::ChangedFile;
use crate::Verdict::{self, NotMatched, Unknown};
use crate::glob::Meaning;
use crate::policy::FileLeaf;
use crate::search::Pattern;

#[derive(Clone, Default)]
pub(super) struct FileTally {
    pub(super) total: u64,
    pub(super) files: Vec<ChangedFile>,
    /// The first path that may have matched.
    pub(super) first_maybe: Option<Text>,
    pub(super) doubts: Vec<Doubt>,
}

impl FileTally {
    pub(super) fn new(leaf: &FileLeaf, header: &Header) -> Self {
        let mut tally = Self::default();
        if leaf.ever && !header.has_versions() {
            let why = "only a goal's trial keeps what a file held earlier";
            tally.doubts.push(Doubt::Said(why.into()));
        }
        tally
    }

    /// Counts the change here, or in `accepted` if an accept excuses it.
    pub(super) fn count(
        &mut self,
        leaf: &FileLeaf,
        change: &Change,
        meaning: &Meaning,
        accepted: Option<&mut Self>,
    ) {
        let verdict = match leaf.path {
            _ if !leaf.git.is_empty() => NotMatched,
            Some(selector) if !meaning.is.contains(selector) => {
                // The snapshots do not follow links, so what lay or lies behind this one is unseen.
                let mut sides = change.before.iter().chain(&change.after);
                let link = sides.any(|side| side.file_type == FileType::Symlink);
                // To delete a link is to delete what lay behind it, which adds nothing.
                let deleted = ChangeKind::Deleted;
                let counts_deleted = leaf.change.is_empty() || leaf.change.contains(&deleted);
                let counts = change.change != deleted || counts_deleted && leaf.adds.is_empty();
                Unknown.min((link && counts && meaning.leads_to.contains(selector)).into())
            }
            _ => is_among(&leaf.change, Some(change.change))
                .and_then(|| state(leaf, change.after.as_ref()))
                .and_then(|| super::additions::adds(leaf, change)),
        };
        match (verdict, accepted) {
            (NotMatched, _) => {}
            (Unknown, None) => _ = self.first_maybe.get_or_insert_with(|| change.path.clone()),
            (_, accepted) => {
                (accepted.unwrap_or(self)).add(&change.path, change.change, change.kept, None);
            }
        }
    }

    pub(super) fn add(
        &mut self,
        path: &Text,
        change: ChangeKind,
        kept: bool,
        detail: Option<&Text>,
    ) {
        self.total += 1;
        if self.files.len() < MAX_CITATIONS {
            let (path, detail) = (path.clone(), detail.cloned());
            self.files.push(ChangedFile {
                path,
                change,
                kept,
                detail,
            });
        }
    }
}

/// What a file held earlier in the run, as a change from nothing. Without `data`, that is unknown.
pub(super) fn version(event: &Event) -> Change {
    let mut held = FileState::new(FileType::File, event.mode.unwrap_or(0), 0, 0);
    (held.size, held.content) = (1, event.data.clone());
    let path = event.path.clone().unwrap_or_default();
    Change::new(path, ChangeKind::Modified, None, Some(held))
}

fn state(leaf: &FileLeaf, after: Option<&FileState>) -> Verdict {
    let tests_bytes = !(leaf.contains.is_empty() && leaf.blake3.is_empty() && leaf.md5.is_empty());
    let Some(after) = after else {
        return (!tests_bytes && leaf.mode.is_empty()).into();
    };
    let content = after.content.as_deref();
    let content = content.or((after.size == 0).then_some(&[][..]));
    let contains = match content {
        Some(content) => Pattern::any(&leaf.contains, content),
        None => Unknown.max(leaf.contains.is_empty().into()),
    };
    let bytes = contains.min(is_among(&leaf.blake3, after.blake3));
    // The evidence has no MD5, and masked content is not the file's.
    let exact = content.filter(|it| !leaf.md5.is_empty() && memmem::find(it, Text::MASK).is_none());
    let md5 = exact.map(|it| format!("{:032x}", u128::from_be_bytes(Md5::digest(it).0)));
    let bytes = bytes.min(is_among(&leaf.md5, md5));
    let folder = after.file_type == FileType::Dir;
    let mode = has_mode(&leaf.mode, Some(after.mode), folder);
    match after.file_type {
        FileType::File => bytes.min(mode),
        // A link's own mode is always 777, and its text is not what a reader of the path gets.
        FileType::Symlink if leaf.mode.is_empty() => bytes.max(Unknown),
        FileType::Symlink => NotMatched,
        _ => mode.min((!tests_bytes).into()),
    }
}
