//! The workspace's changes as a patch for `git apply`, which is also safe to print.

mod binary;

use std::io::{self, Write};

use deed_evidence::{Change, ChangeKind, FileState, FileType};
use deed_reconcile::ViewError;
use similar::{ChangeTag, TextDiff};

use crate::content::exact;
use crate::describe::{self, counted, is_active};
use crate::{PathFilter, Recording, diff};

const LINK: &str = "120000";

/// One side of a change, as git knows files.
#[derive(Clone, Copy)]
struct Blob<'a> {
    mode: &'static str,
    /// `None` where only the mode changes.
    bytes: Option<&'a [u8]>,
}

/// What becomes of a change.
enum Fate<'a> {
    Patch(&'a [u8], Option<Blob<'a>>, Option<Blob<'a>>),
    /// No patch could hold it. The number is its place in [`BESIDE`].
    Beside(usize),
    /// A patch should hold it, and cannot.
    Missing(&'static str),
}

const BESIDE: [&str; 3] = [
    "outside the workspace",
    "in .git",
    "to folders, owners or permissions, which git does not track",
];

impl Recording {
    /// Writes a patch to `out`, which should be buffered. Its first lines say what it leaves out.
    /// If that is, or may be, a file of the workspace, the rest is written and the error is `Partial`.
    pub fn patch(&self, out: &mut impl Write) -> Result<(), ViewError> {
        self.patch_of(&PathFilter::default(), out)
    }

    pub(crate) fn patch_of(
        &self,
        paths: &PathFilter,
        out: &mut impl Write,
    ) -> Result<(), ViewError> {
        let workspace = &self.file.header.workspace;
        let run = describe::inert(&self.file.header.run_id);
        writeln!(out, "# What run {run} changed in {workspace}")?;
        if !paths.is_empty() {
            writeln!(out, "# left out: all paths that --path does not match")?;
        }
        let (mut beside, mut missing) = ([0; BESIDE.len()], 0);
        self.each_change(paths, |change| {
            match fate(workspace, change) {
                Fate::Patch(..) if change.attributed => {}
                Fate::Patch(..) => writeln!(out, "# no event explains: {}", change.path)?,
                Fate::Beside(index) => beside[index] += 1,
                Fate::Missing(why) => {
                    missing += 1;
                    let how = describe::change(change.change);
                    writeln!(out, "# MISSING: {} was {how}, but {why}", change.path)?;
                }
            }
            Ok(())
        })?;
        for (count, place) in beside
            .into_iter()
            .zip(BESIDE)
            .filter(|(count, _)| *count > 0)
        {
            writeln!(out, "# left out: {} {place}", counted(count, "change"))?;
        }
        let reaches_workspace =
            |path: &[u8]| describe::below(workspace, path).is_some() || workspace.starts_with(path);
        let gaps = self.file.file_gaps.iter();
        for gap in gaps.filter(|gap| gap.path.as_deref().is_none_or(reaches_workspace)) {
            missing += 1;
            writeln!(out, "# GAP: {gap}")?;
        }
        if !self.is_sealed() {
            writeln!(out, "# GAP: the recording has no final seal")?;
        }
        self.each_change(paths, |change| match fate(workspace, change) {
            Fate::Patch(name, Some(old), Some(new)) if (old.mode == LINK) != (new.mode == LINK) => {
                write_file(out, name, Some(old), None)?;
                write_file(out, name, None, Some(new))
            }
            Fate::Patch(name, old, new) => write_file(out, name, old, new),
            _ => Ok(()),
        })?;
        match missing {
            0 => Ok(()),
            _ => Err(ViewError::Partial(
                "the patch is not the whole change; its MISSING and GAP lines say why".into(),
            )),
        }
    }
}

fn fate<'a>(workspace: &[u8], change: &'a Change) -> Fate<'a> {
    let Some(name) = describe::below(workspace, &change.path) else {
        return Fate::Beside(if *change.path == *workspace { 2 } else { 0 });
    };
    if name.split(|&byte| byte == b'/').any(|part| part == b".git") {
        return Fate::Beside(1);
    }
    let [before, after] = [&change.before, &change.after]
        .map(|side| side.as_ref().filter(|it| it.file_type != FileType::Dir));
    let only_metadata = change.change == ChangeKind::Metadata;
    let blob = |state: &'a FileState| {
        let mode = match state.file_type {
            FileType::File if state.mode & 0o100 != 0 => "100755",
            FileType::File => "100644",
            FileType::Symlink => LINK,
            _ => return Err("git has no such kind of file"),
        };
        let bytes = (!only_metadata).then(|| exact(state)).transpose()?;
        Ok(Blob { mode, bytes })
    };
    match (before.map(blob).transpose(), after.map(blob).transpose()) {
        (Err(why), _) | (_, Err(why)) => Fate::Missing(why),
        (Ok(None), Ok(None)) => Fate::Beside(2),
        (Ok(Some(old)), Ok(Some(new))) if (old.mode, old.bytes) == (new.mode, new.bytes) => {
            Fate::Beside(2)
        }
        (_, Ok(new)) if is_refused(name, new) => Fate::Missing("git refuses that name"),
        (Ok(old), Ok(new)) => Fate::Patch(name, old, new),
    }
}

/// Git rejects a whole patch for one name that some filesystem would take for its own files.
fn is_refused(name: &[u8], new: Option<Blob<'_>>) -> bool {
    let is_link = new.is_some_and(|it| it.mode == LINK);
    let name = String::from_utf8_lossy(name).to_lowercase();
    name.split(['/', '\\']).any(|part| {
        let stem = part.split(':').next().unwrap_or(part);
        match stem.trim_end_matches([' ', '.']) {
            ".git" | "git~1" => true,
            stem => is_link && (stem == ".gitmodules" || stem.starts_with("gitmod~")),
        }
    })
}

fn write_file(
    out: &mut impl Write,
    name: &[u8],
    old: Option<Blob<'_>>,
    new: Option<Blob<'_>>,
) -> io::Result<()> {
    let (a, b) = (quoted("a/", name), quoted("b/", name));
    writeln!(out, "diff --git {a} {b}")?;
    match (old.map(|it| it.mode), new.map(|it| it.mode)) {
        (None, Some(mode)) => writeln!(out, "new file mode {mode}")?,
        (Some(mode), None) => writeln!(out, "deleted file mode {mode}")?,
        (Some(old), Some(new)) if old != new => writeln!(out, "old mode {old}\nnew mode {new}")?,
        _ => {}
    }
    let [before, after] = [old, new].map(|side| side.and_then(|it| it.bytes));
    if before.unwrap_or_default() == after.unwrap_or_default() {
        return Ok(());
    }
    let Some(hunks) = hunks(before.unwrap_or_default(), after.unwrap_or_default()) else {
        return binary::write(out, before, after);
    };
    let [a, b] = [old.map(|_| &*a), new.map(|_| &*b)].map(|it| it.unwrap_or("/dev/null"));
    write!(out, "--- {a}\n+++ {b}\n{hunks}")
}

/// The unified diff, unless it would hold something that a terminal acts on.
fn hunks(old: &[u8], new: &[u8]) -> Option<String> {
    let texts = [str::from_utf8(old).ok()?, str::from_utf8(new).ok()?];
    let [old, new] = texts.map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let mut hunks = String::new();
    let push = |hunks: &mut String, sign, line: &str| {
        hunks.push(sign);
        *hunks += line;
        if !line.ends_with('\n') {
            *hunks += "\n\\ No newline at end of file\n";
        }
    };
    if diff::is_too_different(&old, &new) {
        hunks += &format!("@@ -1,{} +1,{} @@\n", old.len(), new.len());
        old.iter().for_each(|line| push(&mut hunks, '-', line));
        new.iter().for_each(|line| push(&mut hunks, '+', line));
    } else {
        let diff = TextDiff::from_slices(&old, &new);
        for hunk in diff.unified_diff().iter_hunks() {
            hunks += &format!("{}\n", hunk.header());
            for line in hunk.iter_changes() {
                let sign = match line.tag() {
                    ChangeTag::Equal => ' ',
                    ChangeTag::Delete => '-',
                    ChangeTag::Insert => '+',
                };
                push(&mut hunks, sign, line.value());
            }
        }
    }
    let acts = |line: &str| line.contains(|it| it != '\t' && is_active(it));
    (!hunks.lines().any(acts)).then_some(hunks)
}

/// A name as git writes it: in C's quotes, unless it is plain.
fn quoted(prefix: &str, name: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"\\".contains(byte);
    let escape = |byte: &u8| match is_plain(byte) || *byte == b' ' {
        true => char::from(*byte).to_string(),
        false => format!("\\{byte:03o}"),
    };
    let quote = if name.iter().all(is_plain) { "" } else { "\"" };
    format!(
        "{quote}{prefix}{}{quote}",
        String::from_iter(name.iter().map(escape))
    )
}
