//! Pairs the calls of MCP tools with their servers' replies, and gives each call what its server did
//! between the reply before and its own.

use deed_evidence::{Configured, ConfiguredKind, Event, Kind};
use deed_judge::model::{Gaps, Kinds};
use foldhash::HashSet;

use super::replies::Reply;
use super::{Listed, Setups};
use crate::claim::{Act, Claim, Outcome};
use crate::deeds::Unclaimed;
use crate::finding::{Finding, Standing};

pub(crate) struct Calls<'a> {
    pub(crate) claims: &'a [Claim],
    /// Whether no call can be missing from them.
    pub(crate) are_all_read: bool,
    pub(crate) gaps: &'a Gaps,
    pub(crate) findings: &'a mut [Finding],
    /// Gains each reply that no call asked for, and the deeds that led to it.
    pub(crate) unclaimed: Vec<Unclaimed>,
}

impl Calls<'_> {
    pub(crate) fn run(&mut self, setups: Setups) -> Vec<Listed> {
        let mut all = setups.listed;
        let mut calls = vec![Vec::new(); all.len()];
        let mut starts = Vec::new();
        for (place, listed) in all.iter().enumerate() {
            let ran = !listed.starts.is_empty() || listed.reached;
            let names = listed.entries.iter().flat_map(tool_starts);
            starts.extend(names.map(|name| (name, ran, place)));
        }
        for (index, claim) in self.claims.iter().enumerate() {
            let tool = plain(claim.tool.as_bytes());
            let fits = starts
                .iter()
                .filter(|it| claim.act == Act::Opaque && tool.starts_with(&it.0));
            // Two settings files may each have a server of that name.
            if let Some(&(.., place)) = fits.max_by_key(|it| (it.0.len(), it.1)) {
                calls[place].push(index);
            }
        }
        for (listed, calls) in all.iter_mut().zip(calls) {
            calls
                .iter()
                .for_each(|&it| self.findings[it].has_server = true);
            match listed.entry().host {
                Some(_) => self.remote(listed, &calls),
                None => self.local(listed, &calls),
            }
            dedup(&mut listed.effects);
        }
        all
    }

    fn remote(&mut self, listed: &Listed, calls: &[usize]) {
        for &index in calls {
            let outcome = self.claims[index].outcome;
            if listed.reached && outcome != Outcome::Refused {
                self.unseen(
                    index,
                    "its server runs on another host, where nothing is recorded",
                );
            } else {
                let hidden = self.gaps.hide(Kinds::of(&[Kind::Request]), None);
                self.findings[index].absent(outcome, hidden, "the CLI never reached its server");
            }
        }
    }

    /// The kernel cannot show that this call was answered. The gateway can, since the model was told so.
    fn unseen(&mut self, index: usize, why: &str) {
        let claim = &self.claims[index];
        let has_result = matches!(claim.outcome, Outcome::Done | Outcome::Stopped);
        let standing = match claim.is_witnessed && has_result {
            true => Standing::Confirmed,
            false => Standing::Unknown,
        };
        self.findings[index].note(standing, why);
    }

    fn local(&mut self, listed: &mut Listed, calls: &[usize]) {
        let mut effects = std::mem::take(&mut listed.effects).into_iter().peekable();
        let mut answers = Vec::new();
        for reply in &listed.replies.all {
            let before = std::iter::from_fn(|| effects.next_if(|it| it.seq < reply.event.seq));
            match reply.is_of_tool {
                true => answers.push((reply, Vec::from_iter(before))),
                false => listed.effects.extend(before),
            }
        }
        listed.effects.extend(effects);
        listed.effects.extend(sort_by_request(&mut answers));
        let answers = Vec::from_iter(answers.into_iter().map(|it| (&it.0.event, it.1)));

        let hidden = self
            .gaps
            .hide(Kinds::LINEAGE.with(Kinds::of(&[Kind::Output])), None);
        let is_done = |&&index: &&usize| self.claims[index].outcome == Outcome::Done;
        let (mut owed, mut answers) = (calls.iter().filter(is_done).count(), answers.into_iter());
        for &index in calls {
            let outcome = self.claims[index].outcome;
            owed -= usize::from(outcome == Outcome::Done);
            let is_answered =
                outcome == Outcome::Done || outcome != Outcome::Refused && answers.len() > owed;
            let finding = &mut self.findings[index];
            if let Some((reply, mut effects)) = is_answered.then(|| answers.next()).flatten() {
                dedup(&mut effects);
                (finding.events, finding.processes) = (vec![reply.seq], vec![reply.process]);
                finding.effects = effects;
            } else if listed.edited.is_some() && outcome != Outcome::Refused {
                finding.note(Standing::Unknown, "the run changed its server");
            } else if listed.starts.is_empty()
                || listed.replies.are_whole()
                || outcome == Outcome::Refused
            {
                finding.absent(
                    outcome,
                    hidden,
                    "its server answered fewer calls than are told",
                );
            } else {
                self.unseen(
                    index,
                    "its server ran, but not all of that server's replies were recorded",
                );
            }
        }
        let certain = self.are_all_read;
        for (reply, mut effects) in answers {
            dedup(&mut effects);
            let unclaimed = |event, under| Unclaimed {
                event,
                command: None,
                under,
                certain,
            };
            self.unclaimed.push(unclaimed(reply.clone(), None));
            self.unclaimed
                .extend(effects.into_iter().map(|it| unclaimed(it, Some(reply.seq))));
        }
    }
}

/// Puts one server's answers in the order of their requests. An answer that came out of turn overlapped
/// with another, so its effects may be either's. This takes them away, and gives them.
fn sort_by_request(answers: &mut [(&Reply, Vec<Event>)]) -> Vec<Event> {
    let mut shared = Vec::new();
    for answers in answers.chunk_by_mut(|a, b| a.0.event.process == b.0.event.process) {
        let before = Vec::from_iter(answers.iter().map(|it| it.0.number));
        answers.sort_by_key(|it| it.0.number);
        let moved = answers
            .iter_mut()
            .zip(before)
            .filter(|(it, before)| it.0.number != *before);
        shared.extend(moved.flat_map(|(it, _)| std::mem::take(&mut it.1)));
    }
    shared
}

/// Keeps the first of each deed that is repeated, as a hook's are.
fn dedup(effects: &mut Vec<Event>) {
    let mut seen = HashSet::default();
    effects.retain(|it| {
        let names = [&it.path, &it.to, &it.host].map(Clone::clone);
        seen.insert((it.kind, names, it.argv.clone(), it.addr, it.port))
    });
}

/// The ways in which the name of one of this server's tools may begin.
fn tool_starts(entry: &Configured) -> Vec<Vec<u8>> {
    let name = &*entry.name;
    let starts: Vec<Vec<&[u8]>> = match (entry.kind, &entry.plugin) {
        (ConfiguredKind::Connectors, _) => vec![vec![name]],
        (ConfiguredKind::McpServer, None) => vec![vec![name, b"__"]],
        (ConfiguredKind::McpServer, Some(plugin)) => {
            vec![
                vec![name, b"__"],
                vec![b"plugin_", plugin, b"_", name, b"__"],
            ]
        }
        _ => Vec::new(),
    };
    let spell = |parts: Vec<&[u8]>| plain(&[b"mcp__".to_vec(), parts.concat()].concat());
    let is_server = entry.kind == ConfiguredKind::McpServer;
    // Gemini CLI joins the parts with one underscore.
    let short = is_server.then(|| plain(&[b"mcp_", name, b"_"].concat()));
    starts.into_iter().map(spell).chain(short).collect()
}

/// Each CLI has its own idea of which characters a tool's name may keep.
fn plain(name: &[u8]) -> Vec<u8> {
    let kept = |&byte: &u8| {
        if byte.is_ascii_alphanumeric() {
            byte
        } else {
            b'_'
        }
    };
    name.iter().map(kept).collect()
}
