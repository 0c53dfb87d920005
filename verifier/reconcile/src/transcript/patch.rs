//! Reads the changes to files that Codex tells of: its patches, and its reports of them.

use serde_json::Value;

use crate::claim::{FileAct, Replacement, Verb};

/// The input of `apply_patch`.
pub(super) fn asked(patch: &str) -> Vec<FileAct> {
    let mut files = Vec::new();
    let mut sections = patch.split("\n*** ").skip(1).peekable();
    while let Some(section) = sections.next() {
        let (title, body) = section.split_once('\n').unwrap_or((section, ""));
        match title.trim_end().split_once(" File: ") {
            Some(("Add", path)) => {
                let content = hunks(body).into_iter().map(|hunk| hunk.new).collect();
                files.push(FileAct::new(path, Verb::Write(Some(content))));
            }
            Some(("Delete", path)) => files.push(FileAct::new(path, Verb::Delete)),
            Some(("Update", path)) => {
                let moved = sections.next_if(|next| next.starts_with("Move to: "));
                let moved = moved.map(|it| it.split_once('\n').unwrap_or((it, "")));
                let to = moved.map(|(title, _)| title["Move to: ".len()..].trim_end());
                files.extend(update(path, to, moved.map_or(body, |(_, body)| body)));
            }
            _ => {}
        }
    }
    files
}

/// The `changes` of an item: by path in a session's file, and a bare list on stdout.
pub(super) fn reported(changes: &Value) -> Vec<FileAct> {
    let by_path = changes.as_object().into_iter().flatten();
    let by_path = by_path.map(|(path, change)| (path.as_str(), &change["type"], change));
    let listed = changes.as_array().into_iter().flatten();
    let listed = listed.map(|it| (it["path"].as_str().unwrap_or_default(), &it["kind"], it));
    let files = by_path.chain(listed).flat_map(|(path, kind, change)| {
        let verb = match (kind.as_str(), change["unified_diff"].as_str()) {
            (Some("add"), _) => Verb::Write(change["content"].as_str().map(Into::into)),
            (Some("delete"), _) => Verb::Delete,
            (_, Some(diff)) => return update(path, change["move_path"].as_str(), diff),
            _ => Verb::WriteOrMove,
        };
        vec![FileAct::new(path, verb)]
    });
    files.collect()
}

fn update(path: &str, to: Option<&str>, diff: &str) -> Vec<FileAct> {
    let edit = FileAct::new(to.unwrap_or(path), Verb::Edit(hunks(diff)));
    let left = to.map(|_| FileAct::new(path, Verb::Delete));
    [edit].into_iter().chain(left).collect()
}

fn hunks(diff: &str) -> Vec<Replacement> {
    let mut hunks = vec![Replacement::default()];
    for line in diff.lines() {
        let last = hunks.len() - 1;
        let Replacement { old, new } = &mut hunks[last];
        match line.split_at_checked(1) {
            Some(("@", _)) => hunks.push(Replacement::default()),
            Some(("-", text)) => old.extend([text, "\n"]),
            Some(("+", text)) => new.extend([text, "\n"]),
            Some((" ", text)) => [old, new]
                .into_iter()
                .for_each(|it| it.extend([text, "\n"])),
            _ => {}
        }
    }
    hunks.retain(|hunk| hunk.old != hunk.new);
    hunks
}
