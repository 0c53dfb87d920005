//! Puts events, processes and gaps into words that are safe for a terminal.

use std::net::SocketAddr;

pub(crate) use deed_evidence::inert;
use deed_evidence::path::within;
use deed_evidence::{Access, ChangeKind, Event, Gap, Kind, Text, gateway};
use deed_judge::model::is_connecting;
use deed_judge::{Ancestor, Citation};
pub(crate) use deed_reconcile::counted;

/// How many gaps are listed.
const MAX_GAPS: usize = 10;

/// Whether a terminal or an editor acts on a character, or it hides or reorders the text around it.
pub(crate) fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{e0000}'..='\u{e007f}'
        )
}

/// `path` relative to `folder`, if it plainly lies in it.
pub(crate) fn below<'a>(folder: &[u8], path: &'a [u8]) -> Option<&'a [u8]> {
    let rest = within(path, folder)?.strip_prefix(b"/")?;
    let mut parts = rest.split(|&byte| byte == b'/');
    (parts.all(|part| !matches!(part, b"" | b"." | b".."))).then_some(rest)
}

/// Arguments as a shell would take them, cut to `width` characters.
pub(crate) fn command(argv: &[Text], width: usize) -> String {
    let plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+=/.,:@%~".contains(byte);
    let mut line = String::new();
    for argument in argv {
        if !line.is_empty() {
            line.push(' ');
        }
        line += &match !argument.is_empty() && argument.iter().all(plain) {
            true => argument.to_string(),
            false => format!("'{}'", argument.to_string().replace('\'', "\\'")),
        };
        if let Some((end, _)) = line.char_indices().nth(width) {
            line.truncate(end);
            return line + "...";
        }
    }
    line
}

pub(crate) fn change(change: ChangeKind) -> &'static str {
    match change {
        ChangeKind::Added => "added",
        ChangeKind::Modified => "modified",
        ChangeKind::Deleted => "deleted",
        ChangeKind::Metadata => "metadata",
    }
}

/// The first few, and a count of the rest, as whole indented lines.
pub(crate) fn gaps(all: &[Gap]) -> String {
    let (first, rest) = all.split_at(all.len().min(MAX_GAPS));
    let rest =
        (!rest.is_empty()).then(|| format!("and {}", counted(rest.len() as u64, "more gap")));
    let lines = first.iter().map(Gap::to_string).chain(rest);
    lines.map(|line| format!("  {line}\n")).collect()
}

/// What an event did, after its kind: `/a -> /b`. Arguments are cut to `width` characters.
pub(crate) fn event(event: &Event, width: usize) -> String {
    let mut words: Vec<String> = Vec::new();
    words.extend(event.call.iter().map(Text::to_string));
    if let (Kind::Secret, Some(name), Some(host)) = (event.kind, &event.name, &event.host) {
        let from = event.path.as_ref().map(|path| format!(" (from {path})"));
        return format!("{name}{} was sent to {host}", from.unwrap_or_default());
    }
    words.extend(event.path.iter().map(Text::to_string));
    let links = event.links.iter().flatten();
    let others = Vec::from_iter(links.filter(|&name| Some(name) != event.path.as_ref()));
    words.extend(match others[..] {
        [] => None,
        [other] => Some(format!("(hard link to {other})")),
        [other, ..] => Some(format!(
            "(hard link to {other} and {} more)",
            others.len() - 1
        )),
    });
    let arrow = if event.exchange { "<->" } else { "->" };
    words.extend(event.to.iter().map(|to| format!("{arrow} {to}")));
    words.extend(event.name.iter().map(|name| match event.kind {
        Kind::Symlink => format!("-> {name}"),
        _ => name.to_string(),
    }));
    words.extend(match (&event.host, event.addr, event.port) {
        (Some(host), _, Some(port)) => Some(format!("{host}:{port}")),
        (Some(host), _, None) => Some(host.to_string()),
        (None, Some(addr), Some(port)) => Some(SocketAddr::new(addr, port).to_string()),
        (None, addr, _) => addr.map(|addr| addr.to_string()),
    });
    words.extend(
        event
            .argv
            .iter()
            .map(|argv| format!("[{}]", command(argv, width))),
    );
    words.extend(event.access.map(|access| match access {
        Access::Read => "for reading".into(),
        Access::Write => "for writing".into(),
        Access::ReadWrite => "for reading and writing".into(),
    }));
    words.extend(event.mode.map(|mode| format!("mode {mode:04o}")));
    words.extend(event.uid.map(|uid| format!("uid {uid}")));
    words.extend(event.gid.map(|gid| format!("gid {gid}")));
    words.extend(event.status.map(|status| format!("status {status}")));
    words.extend(event.signal.map(|signal| format!("signal {signal}")));
    words.extend(event.target_pid.map(|pid| format!("-> pid {pid}")));
    words.extend(
        event
            .data
            .iter()
            .map(|data| command(std::slice::from_ref(data), width)),
    );
    words.extend(event.gap.as_deref().map(Gap::to_string));

    let mut notes = Vec::from_iter(event.bytes.map(|bytes| counted(bytes, "byte")));
    notes.extend(event.deleted.then(|| "deleted".into()));
    notes.extend((event.count > 1).then(|| counted(event.count, "call")));
    notes.extend(event.error.map(|error| match is_connecting(event) {
        true => format!("begun: {error}"),
        false => format!("failed: {error}"),
    }));
    words.extend((!notes.is_empty()).then(|| format!("({})", notes.join(", "))));
    words.join(" ")
}

/// An event with its kind.
pub(crate) fn deed(done: &Event, width: usize) -> String {
    format!("{} {}", done.kind.name(), event(done, width))
}

/// The command that an agent's tool was given, in backticks and cut to `width` characters.
pub(crate) fn tool_command(command: &Text, width: usize) -> String {
    let text = inert(&**command);
    match text.char_indices().nth(width) {
        Some((end, _)) => format!("`{}...`", &text[..end]),
        None => format!("`{text}`"),
    }
}

/// What the event's address stands for, if that is the gateway's and the event names no host.
pub(crate) fn gateway_name(event: &Event) -> Option<&'static str> {
    match (&event.host, event.addr?, event.port?) {
        (None, addr, port) if gateway::is_endpoint(addr, port) => Some("the model's endpoint"),
        (None, addr, _) if gateway::owns(addr) => Some("deed's gateway"),
        _ => None,
    }
}

/// An event that a finding cites, as its reader thinks of it: with a tool's command in place of its
/// wrapper, and a name in place of the gateway's address.
pub(crate) fn cited(citation: &Citation, width: usize) -> String {
    let mut event = citation.event.clone();
    if let Some(name) = gateway_name(&event) {
        (event.host, event.port) = (Some(name.into()), None);
    }
    match citation.ancestry.last().and_then(|it| it.command.as_ref()) {
        Some(command) if (event.kind, event.error) == (Kind::Exec, None) => {
            event.argv = None;
            format!("{} {}", deed(&event, width), tool_command(command, width))
        }
        _ => deed(&event, width),
    }
}

/// The programs that led to a cited event, less the agent CLI's known steps on the way to a command.
pub(crate) fn ancestors(citation: &Citation) -> impl Iterator<Item = &Ancestor> {
    let (above, own) = citation
        .ancestry
        .split_at(citation.ancestry.len().saturating_sub(1));
    above.iter().filter(|it| !it.launcher).chain(own)
}
