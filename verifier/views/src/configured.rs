//! The hooks, status lines, servers and plugins of a reconciliation, for people and for programs.

use std::fmt;

use deed_evidence::{ConfiguredKind, Kind, Text};
use deed_judge::Labelled;
use deed_reconcile::Listed;
use serde_json::{Value, json};

use crate::describe::counted;
use crate::reconciliation::{short, write_deeds};

/// Each name once: one command may be the hook of several events.
fn names(listed: &Listed) -> Vec<&Text> {
    let mut names = Vec::from_iter(listed.entries.iter().map(|it| &it.name));
    names.sort();
    names.dedup();
    names
}

fn command(listed: &Listed) -> Option<Text> {
    let entry = listed.entry();
    let words = || (!entry.argv.is_empty()).then(|| entry.argv.join(&b' ').into());
    entry.script.clone().or_else(words)
}

/// What it is and what it runs: `hook Stop: ./notify.sh`.
pub(crate) fn title(listed: &Listed) -> String {
    let entry = listed.entry();
    let kind = match entry.kind {
        ConfiguredKind::Hook => "hook",
        ConfiguredKind::StatusLine => "status line",
        ConfiguredKind::McpServer => "MCP server",
        ConfiguredKind::Connectors => "connectors",
        ConfiguredKind::LspServer => "language server",
        ConfiguredKind::Plugin => "plugin",
        _ => "helper",
    };
    let names = Vec::from_iter(names(listed).into_iter().map(|it| short(&**it)));
    let what = command(listed).or(entry.host.clone());
    let what = what.map(|it| format!(": {}", short(&*it)));
    format!("{kind} {}{}", names.join(", "), what.unwrap_or_default())
}

/// Where it was set up.
pub(crate) fn origin(listed: &Listed) -> String {
    let entry = listed.entry();
    match &entry.plugin {
        Some(plugin) => format!("by the plugin {}", short(&**plugin)),
        None => format!("in {}", short(&*entry.source)),
    }
}

pub(crate) fn write(out: &mut fmt::Formatter<'_>, listed: &Listed) -> fmt::Result {
    writeln!(out, "{:<14}{}", "configured", title(listed))?;
    write!(out, "{:16}{}", "", origin(listed))?;
    match listed.starts.len() {
        0 => writeln!(out)?,
        count => writeln!(out, "; started {}", counted(count as u64, "time"))?,
    }
    if let Some(path) = &listed.edited {
        let path = short(&**path);
        writeln!(
            out,
            "{:16}the run changed {path}, so the starts after that are unclaimed",
            ""
        )?;
    }
    write_deeds(
        out,
        listed.effects.iter().filter(|it| it.kind != Kind::Exec),
    )
}

pub(crate) fn to_json(listed: &Listed) -> Value {
    let entry = listed.entry();
    let effects = Vec::from_iter(listed.effects.iter().map(|it| Labelled(it, false)));
    json!({"kind": entry.kind, "names": names(listed), "source": entry.source, "plugin": entry.plugin,
        "command": command(listed), "host": entry.host, "starts": listed.starts, "edited": listed.edited,
        "effects": effects})
}
