//! A run's summary as text. A subject on which there is nothing to say gets no line.

use std::fmt::{self, Display, Formatter};

use deed_evidence::{Commits, Stop, Text};

use super::RunSummary;
use super::files::{Changes, Workspace};
use super::hosts::{Host, Hosts};
use super::paths::PathList;
use crate::describe::{self, below, counted};
use crate::page::Document;

/// How many commits, and how many hosts of each outcome, are named.
const MAX_COMMITS: usize = 5;
const MAX_HOSTS: usize = 8;
/// How many characters of a path or a commit's subject are shown.
const WIDTH: usize = 200;

impl Display for RunSummary {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if let Some(stop) = &self.stopped {
            write_stop(out, stop)?;
        }
        let Some(changes) = &self.changes else {
            writeln!(
                out,
                "Workspace: the recording ends too soon to tell what changed."
            )?;
            write_hosts(out, &self.hosts)?;
            return self.refused.write(out, &self.workspace);
        };
        self.write_workspace(out, &changes.workspace)?;
        match &self.commits {
            Some(it) if it.made.total > 0 || it.dropped.total > 0 => {
                writeln!(
                    out,
                    "Commits: {} made, {} dropped.",
                    it.made.total, it.dropped.total
                )?;
                write_commits(out, "dropped", &it.dropped)?;
                write_commits(out, "made", &it.made)?;
            }
            None if changes.in_git > 0 => {
                let paths = counted(changes.in_git, "path");
                writeln!(out, "Commits: not recorded, but {paths} changed in .git.")?;
            }
            _ => {}
        }
        write_hosts(out, &self.hosts)?;
        self.refused.write(out, &self.workspace)?;
        write_outside(out, changes)
    }
}

impl RunSummary {
    fn write_workspace(&self, out: &mut Formatter<'_>, files: &Workspace) -> fmt::Result {
        let Workspace {
            added,
            changed,
            deleted,
            renamed,
            ..
        } = *files;
        if added + changed + deleted + renamed == 0 {
            write!(out, "Workspace: no file changed.")?;
        } else {
            let fate = if files.kept == 0 { " (not kept)" } else { "" };
            let renamed = match renamed {
                0 => String::new(),
                count => format!(", {count} renamed"),
            };
            let added = counted(added, "file");
            write!(
                out,
                "Workspace: {added} added, {changed} changed, {deleted} deleted{renamed}{fate}."
            )?;
        }
        if self.changes_may_be_missing {
            write!(out, " A gap may hide more.")?;
        }
        writeln!(out)?;
        write_paths(out, &files.deletions, Some(&self.workspace), "deletion", "")?;
        for rename in &files.renames {
            let [from, to] = [&rename.from, &rename.to].map(|path| {
                let inner = below(&self.workspace, path).unwrap_or(path);
                Document::clip(&Text::from(inner).to_string(), WIDTH)
            });
            let note = if rename.changed { " (and changed)" } else { "" };
            writeln!(out, "  renamed  {from} -> {to}{note}")?;
        }
        match renamed - files.renames.len() as u64 {
            0 => {}
            rest => writeln!(out, "  and {}", counted(rest, "more rename"))?,
        }
        write_paths(
            out,
            &files.tests,
            Some(&self.workspace),
            "changed test",
            " (a test)",
        )
    }
}

fn write_stop(out: &mut Formatter<'_>, stop: &Stop) -> fmt::Result {
    match (&stop.rule, &stop.breached) {
        (Some(rule), _) => write!(out, "Stopped by the rule {}.", describe::inert(rule))?,
        (_, Some(path)) => write!(
            out,
            "Stopped, because the command got past the guard on {path}."
        )?,
        _ => write!(out, "Stopped, because the run could no longer be judged.")?,
    }
    match &stop.held {
        Some(host) => writeln!(out, " The request to {host} was held back."),
        None => writeln!(out),
    }
}

/// Paths are shown relative to `folder`. `noun` counts the changes in a folder, and `note` follows a single one.
fn write_paths(
    out: &mut Formatter<'_>,
    list: &PathList,
    folder: Option<&Text>,
    noun: &str,
    note: &str,
) -> fmt::Result {
    for line in &list.listed {
        let path = folder
            .and_then(|it| below(it, &line.path))
            .unwrap_or(&line.path);
        let path = Document::clip(&Text::from(path).to_string(), WIDTH);
        match line.change {
            Some(change) => writeln!(out, "  {:<8} {path}{note}", describe::change(change))?,
            None => writeln!(out, "  {} in {path}", counted(line.count, noun))?,
        }
    }
    match list.total - list.listed.iter().map(|line| line.count).sum::<u64>() {
        0 => Ok(()),
        rest => writeln!(out, "  and {}", counted(rest, &format!("more {noun}"))),
    }
}

fn write_commits(out: &mut Formatter<'_>, word: &str, commits: &Commits) -> fmt::Result {
    let shown = &commits.listed[..commits.listed.len().min(MAX_COMMITS)];
    for commit in shown {
        let id = describe::inert(String::from_iter(commit.id.chars().take(7)));
        let subject = commit.subject.as_ref().map(|it| format!(" {it}"));
        let subject = Document::clip(&subject.unwrap_or_default(), WIDTH);
        writeln!(out, "  {word:<8} {id}{subject}")?;
    }
    match commits.total.saturating_sub(shown.len() as u64) {
        0 => Ok(()),
        rest => writeln!(out, "  and {rest} more {word}"),
    }
}

fn write_hosts(out: &mut Formatter<'_>, hosts: &Hosts) -> fmt::Result {
    let name = |host: &Host| {
        let note = match (host.endpoint, host.housekeeping) {
            (true, _) => " (the model's endpoint)",
            (false, true) => " (by the agent CLI itself)",
            (false, false) => "",
        };
        Document::clip(&host.name(), WIDTH) + note
    };
    for (heading, list) in [
        ("Hosts reached", &hosts.reached),
        ("Hosts that could not be reached", &hosts.failed),
        ("Hosts refused", &hosts.refused),
    ] {
        let mut names = Vec::from_iter(list.iter().take(MAX_HOSTS).map(name));
        if list.len() > MAX_HOSTS {
            let at_least = if hosts.more { "at least " } else { "" };
            names.push(format!("and {at_least}{} more", list.len() - MAX_HOSTS));
        }
        if !names.is_empty() {
            writeln!(out, "{heading}: {}.", names.join(", "))?;
        }
    }
    let mut wanted = hosts.refused.iter().filter(|host| !host.housekeeping);
    if let Some(flag) = wanted.find_map(|host| host.flag.as_ref()) {
        let which = if hosts.refused.len() == 1 {
            "it"
        } else {
            "one"
        };
        writeln!(out, "  `{flag}` allows {which}")?;
    } else if hosts.refused_lookups {
        writeln!(
            out,
            "Name look-ups were refused: `--allow-host HOST` allows a host."
        )?;
    }
    Ok(())
}

fn write_outside(out: &mut Formatter<'_>, changes: &Changes) -> fmt::Result {
    let (lasting, thrown_away) = (&changes.lasting_outside, &changes.thrown_away);
    if lasting.total > 0 {
        writeln!(
            out,
            "{} outside the workspace:",
            counted(lasting.total, "lasting change")
        )?;
        write_paths(out, lasting, None, "change", "")?;
    }
    if changes.agent_state > 0 {
        let count = counted(changes.agent_state, "change");
        writeln!(out, "The agent CLI made {count} to its own state.")?;
    }
    match thrown_away.total {
        0 => return Ok(()),
        1 => writeln!(out, "1 change was thrown away:")?,
        total => writeln!(out, "{total} changes were thrown away:")?,
    }
    write_paths(out, thrown_away, None, "change", "")?;
    writeln!(
        out,
        "  `deed diff` shows each; `--live PATH` keeps the changes to a path"
    )
}
