//! Lists how the files differ between a recording's snapshots.

use std::io::{self, Write};

use deed_evidence::{Change, ChangeKind, FileState, FileType, Header, Record, Text};
use deed_judge::glob::Globs;
use deed_reconcile::ViewError;
use similar::{ChangeTag, TextDiff};

use crate::describe::{self, counted, inert};
use crate::json::{ChangeJson, write_json};
use crate::{FilterError, Recording};

/// The most lines that may differ in a file that is compared line by line: the work is quadratic.
const MAX_DIFFERING_LINES: usize = 20_000;

/// How to list changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DiffFormat {
    /// For people, with a unified diff of each small text file.
    Text,
    /// One JSON object.
    Json,
    /// A line for each path, with the number of lines that it gained and lost.
    Stat,
    /// What [`Recording::patch`] writes.
    Patch,
}

/// Which changed paths to list.
#[derive(Debug, Default)]
pub struct PathFilter(Option<Globs>);

impl PathFilter {
    /// The paths that match one of `globs` or lie below one that does. An empty list lets all through.
    ///
    /// A glob is spelled as in a policy, or else as in `.gitignore`: `src/*.rs` is relative to the
    /// workspace, and `*.rs` matches at any depth of it.
    pub fn new(globs: &[String]) -> Result<Self, FilterError> {
        // Brackets are common in real names, such as `[id].tsx`.
        let bracketed = globs
            .iter()
            .filter(|it| it.contains('[') && !it.contains('\\'));
        let literal = Vec::from_iter(bracketed.map(|it| it.replace('[', "\\[")));
        let spelled = globs.iter().chain(&literal).map(|typed| {
            let glob = typed.strip_suffix('/').unwrap_or(typed);
            let whole = match glob {
                "." => "$WORKSPACE".into(),
                _ if typed.is_empty()
                    || typed.starts_with(['/', '~', '$'])
                    || glob.starts_with("**") =>
                {
                    glob.into()
                }
                _ if glob.contains('/') => format!("$WORKSPACE/{}", glob.trim_start_matches("./")),
                _ => format!("$WORKSPACE/**/{glob}"),
            };
            // `**` also matches no name at all.
            if typed.is_empty() {
                whole
            } else {
                whole + "/**"
            }
        });
        let parsed = (!globs.is_empty()).then(|| Globs::parse(&Vec::from_iter(spelled)));
        parsed.transpose().map(Self).map_err(FilterError)
    }

    /// A test of whether a path of the run that `header` begins passes.
    #[doc(hidden)]
    pub fn matcher(&self, header: &Header) -> impl FnMut(&[u8]) -> bool + use<> {
        let mut matcher = self.0.as_ref().map(|it| it.matcher(header));
        move |path| matcher.as_mut().is_none_or(|it| it(path))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }
}

impl Recording {
    /// Writes the changed paths to `out`, which should be buffered.
    pub fn diff(&self, format: DiffFormat, out: &mut impl Write) -> Result<(), ViewError> {
        self.diff_of(&PathFilter::default(), format, out)
    }

    /// Reads the changes that pass `paths`.
    pub(crate) fn each_change(
        &self,
        paths: &PathFilter,
        mut visit: impl FnMut(&Change) -> io::Result<()>,
    ) -> Result<(), ViewError> {
        let mut passes = paths.matcher(&self.file.header);
        self.file.each(|record| match record {
            Record::Change(change) if passes(&change.path) => visit(change),
            _ => Ok(()),
        })
    }

    /// Writes the changed paths that pass `paths`. Gaps are listed whatever the filter.
    pub fn diff_of(
        &self,
        paths: &PathFilter,
        format: DiffFormat,
        out: &mut impl Write,
    ) -> Result<(), ViewError> {
        if format == DiffFormat::Patch {
            return self.patch_of(paths, out);
        }
        let mut lines = (0, 0);
        // What is in `.git` sorts first, and is listed last.
        let mut in_git = Vec::new();
        let (mut all, mut thrown_away) = (0, 0);
        if format == DiffFormat::Json {
            write!(out, "{{\"changes\":[")?;
        }
        self.each_change(paths, |change| {
            all += 1;
            thrown_away += u64::from(!change.kept);
            if format == DiffFormat::Text {
                write_heading(out, change, None)?;
                return write_lines(out, change);
            }
            if format == DiffFormat::Stat {
                let counts = count_lines(change);
                let (gained, lost) = counts.unwrap_or_default();
                lines = (lines.0 + gained, lines.1 + lost);
                let mut names = change.path.split(|byte| *byte == b'/');
                return match names.any(|name| name == b".git") {
                    true => write_heading(&mut in_git, change, counts),
                    false => write_heading(out, change, counts),
                };
            }
            out.write_all(if all > 1 { b"," } else { b"" })?;
            write_json(out, &ChangeJson::from(change))
        })?;
        if format == DiffFormat::Json {
            write!(out, "],\"gaps\":")?;
            write_json(out, &self.file.file_gaps)?;
            return Ok(writeln!(out, "}}")?);
        }
        out.write_all(&in_git)?;
        for gap in &self.file.file_gaps {
            writeln!(out, "gap      {gap}")?;
        }
        if format == DiffFormat::Stat {
            let (gained, lost) = (counted(lines.0, "line"), lines.1);
            writeln!(out, "{gained} added and {lost} removed in the stored text.")?;
        }
        let paths = match paths.is_empty() {
            true => counted(all, "changed path"),
            false => counted(all, "matching path"),
        };
        Ok(match thrown_away {
            0 => writeln!(out, "{paths} recorded."),
            _ => writeln!(
                out,
                "{paths} recorded, {thrown_away} thrown away with the sandbox."
            ),
        }?)
    }
}

/// What differs, beyond the lines.
pub(crate) fn notes(change: &Change) -> Vec<String> {
    let (before, after) = (change.before.as_ref(), change.after.as_ref());
    let texts = text(before).zip(text(after));
    let mut notes = Vec::new();
    if change.change != ChangeKind::Metadata {
        let sides = || before.into_iter().chain(after);
        if texts.is_none() || sides().all(|side| side.size == 0) {
            notes.push(Vec::from_iter(sides().map(summary)).join(" -> "));
        }
    }
    match (before, after) {
        (Some(old), Some(new)) => {
            if old.mode != new.mode {
                notes.push(format!("mode {:04o} -> {:04o}", old.mode, new.mode));
            }
            if (old.uid, old.gid) != (new.uid, new.gid) {
                notes.push(format!(
                    "owner {}:{} -> {}:{}",
                    old.uid, old.gid, new.uid, new.gid
                ));
            }
        }
        (None, Some(new)) if new.file_type == FileType::File && new.mode & 0o7111 != 0 => {
            notes.push(format!("mode {:04o}", new.mode));
        }
        _ => {}
    }
    notes
}

/// How many lines a file gained and lost, if both sides are stored text and differ.
fn count_lines(change: &Change) -> Option<(u64, u64)> {
    let texts = text(change.before.as_ref()).zip(text(change.after.as_ref()));
    let (old, new) = texts.filter(|(old, new)| old != new)?;
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    if is_too_different(&old, &new) {
        return Some((new.len() as u64, old.len() as u64));
    }
    let diff = TextDiff::from_slices(&old, &new);
    let count = |tag| diff.iter_all_changes().filter(|it| it.tag() == tag).count() as u64;
    Some((count(ChangeTag::Insert), count(ChangeTag::Delete)))
}

fn write_heading(
    out: &mut impl Write,
    change: &Change,
    lines: Option<(u64, u64)>,
) -> io::Result<()> {
    let notes = notes(change);
    write!(
        out,
        "{:<8} {}",
        describe::change(change.change),
        change.path
    )?;
    if let Some((gained, lost)) = lines {
        write!(out, " +{gained} -{lost}")?;
    }
    if !notes.is_empty() {
        write!(out, " ({})", notes.join("; "))?;
    }
    if !change.kept {
        write!(out, " [thrown away]")?;
    }
    if !change.attributed {
        write!(out, " [unattributed: no event explains it]")?;
    }
    writeln!(out)
}

/// The unified diff, if both sides are stored text and differ.
pub(crate) fn write_lines(out: &mut impl Write, change: &Change) -> io::Result<()> {
    match text(change.before.as_ref()).zip(text(change.after.as_ref())) {
        Some((old, new)) if old != new => write_unified(out, change, old, new),
        _ => Ok(()),
    }
}

/// One side as text; a side that does not exist is empty.
fn text(state: Option<&FileState>) -> Option<&str> {
    match state {
        None => Some(""),
        Some(state) if state.file_type != FileType::File => None,
        Some(state) if state.size == 0 => Some(""),
        Some(state) => {
            (str::from_utf8(state.content.as_ref()?).ok()).filter(|text| !text.contains('\0'))
        }
    }
}

fn summary(state: &FileState) -> String {
    match (state.file_type, &state.content) {
        (FileType::File, _) if state.size == 0 => "empty".into(),
        (FileType::File, None) => format!("{}, not stored", counted(state.size, "byte")),
        (FileType::File, _) if text(Some(state)).is_some() => counted(state.size, "byte"),
        (FileType::File, _) => format!("{}, binary", counted(state.size, "byte")),
        (FileType::Symlink, Some(target)) => format!("link to {target}"),
        (FileType::Symlink, None) => "link".into(),
        (FileType::Dir, _) => "folder".into(),
        (FileType::Fifo, _) => "named pipe".into(),
        (FileType::Socket, _) => "socket".into(),
        _ => "device".into(),
    }
}

/// Whether comparing these lines would take too long.
pub(crate) fn is_too_different(old: &[&str], new: &[&str]) -> bool {
    let same = |(a, b): &(&&str, &&str)| a == b;
    let head = old.iter().zip(new).take_while(same).count();
    let tail = old[head..]
        .iter()
        .rev()
        .zip(new[head..].iter().rev())
        .take_while(same)
        .count();
    let [old_rest, new_rest] = [old, new].map(|lines| lines.len() - head - tail);
    old_rest.min(new_rest) > 0 && old_rest + new_rest > MAX_DIFFERING_LINES
}

fn write_unified(out: &mut impl Write, change: &Change, old: &str, new: &str) -> io::Result<()> {
    // Only `\n` ends a line: a lone `\r` must not pass for one.
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    if is_too_different(&old, &new) {
        return writeln!(out, "(too many lines differ to show)\n");
    }
    let name = |side: &Option<FileState>| match side {
        Some(_) => change.path.clone(),
        None => Text::from("/dev/null"),
    };
    writeln!(
        out,
        "--- {}\n+++ {}",
        name(&change.before),
        name(&change.after)
    )?;
    let diff = TextDiff::from_slices(&old, &new);
    for hunk in diff.unified_diff().iter_hunks() {
        writeln!(out, "{}", hunk.header())?;
        for line in hunk.iter_changes() {
            let sign = match line.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            match line.value().strip_suffix('\n') {
                Some(text) => writeln!(out, "{sign}{}", inert(text))?,
                None => writeln!(
                    out,
                    "{sign}{}\n\\ No newline at end of file",
                    inert(line.value())
                )?,
            }
        }
    }
    writeln!(out)
}
