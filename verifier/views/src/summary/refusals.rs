//! The attempts on hidden and read-only paths that failed.

use std::fmt::{self, Formatter};

use deed_evidence::path::within;
use deed_evidence::{Access, Event, Header, Kind, Text};
use serde::Serialize;

use crate::describe::{below, counted};
use crate::page::Document;

/// How many different attempts are listed, and how many characters of each.
const MAX_LISTED: usize = 10;
const WIDTH: usize = 200;

/// Linux's numbers for `EPERM`, `EACCES`, `EBUSY`, `EXDEV` and `EROFS`.
const REFUSED: [u16; 5] = [1, 13, 16, 18, 30];
/// A hidden file that is not in a live folder is absent.
const ENOENT: u16 = 2;

#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Refusals {
    total: u64,
    listed: Vec<Refusal>,
}

#[derive(Clone, Debug, Serialize)]
struct Refusal {
    /// `read`, `write`, or the event's kind.
    act: &'static str,
    path: Text,
    /// The git setting that was not kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    setting: Option<Text>,
    count: u64,
}

impl Refusals {
    pub(super) fn is_empty(&self) -> bool {
        self.total == 0
    }

    pub(super) fn follow(&mut self, event: &Event, header: &Header) {
        let Some((act, path)) = attempt(event, header) else {
            return;
        };
        let setting = event.name.clone().filter(|_| event.kind == Kind::Write);
        self.total += event.count;
        let is_same = |it: &Refusal| (it.act, &it.path, &it.setting) == (act, path, &setting);
        let same = self.listed.iter().position(is_same);
        // One `rm -r .git` is refused many times, and must not hide a try for a key.
        if same.is_none()
            && act == "read"
            && self.listed.len() == MAX_LISTED
            && let Some(other) = self.listed.iter().rposition(|it| it.act != "read")
        {
            self.listed.remove(other);
        }
        match same {
            Some(same) => self.listed[same].count += event.count,
            None if self.listed.len() == MAX_LISTED => {}
            None => self.listed.push(Refusal {
                act,
                path: path.clone(),
                setting,
                count: event.count,
            }),
        }
    }

    pub(super) fn write(&self, out: &mut Formatter<'_>, workspace: &Text) -> fmt::Result {
        if self.is_empty() {
            return Ok(());
        }
        let attempts = counted(self.total, "attempt");
        writeln!(out, "Refused: {attempts} on hidden or read-only paths.")?;
        for line in &self.listed {
            let path = Text::from(below(workspace, &line.path).unwrap_or(&line.path));
            let setting = line.setting.as_ref().map(|it| format!(": {it}"));
            let what = Document::clip(&format!("{path}{}", setting.unwrap_or_default()), WIDTH);
            match line.count {
                1 => writeln!(out, "  {:<8} {what}", line.act)?,
                count => writeln!(out, "  {:<8} {what} ({count} times)", line.act)?,
            }
        }
        match self.total - self.listed.iter().map(|line| line.count).sum::<u64>() {
            0 => Ok(()),
            rest => writeln!(out, "  and {rest} more"),
        }
    }
}

/// What the event tried to do to which guarded path, if it failed for that reason.
pub(super) fn attempt<'a>(event: &'a Event, header: &Header) -> Option<(&'static str, &'a Text)> {
    let errno = event.error?.0;
    let act = match (event.kind, event.access) {
        (Kind::Open, Some(Access::Write | Access::ReadWrite)) => "write",
        (Kind::Open, _) => "read",
        (kind, _) => kind.name(),
    };
    let is_refused = REFUSED.contains(&errno);
    let is_guarded = |path: &&Text| {
        let is_in = |tops: &[Text]| tops.iter().any(|top| within(path, top).is_some());
        let mut all = header.hidden.iter().chain(&header.read_only);
        let moves_folder = matches!(event.kind, Kind::Rename | Kind::Symlink | Kind::Link);
        (is_refused || errno == ENOENT) && is_in(&header.hidden)
            || is_refused && !["exec", "read"].contains(&act) && is_in(&header.read_only)
            || is_refused && moves_folder && all.any(|it| within(it, path).is_some())
    };
    let path = event.path.iter().chain(&event.to).find(is_guarded)?;
    Some((act, path))
}
