//! The hooks, status lines, servers and plugins that were set up before the run.
//!
//! The header lists them. `starts` finds the programs that the CLI started for each, in the first pass.
//! In the second, their deeds are listed here and need no claim, and `calls` gives each call of an MCP
//! tool the deeds of its server.

mod calls;
mod replies;
mod rewrites;
mod starts;

use deed_evidence::{Configured, ConfiguredKind, Event, Header, Kind, Text};
use foldhash::HashMap;

pub(crate) use self::calls::Calls;
use self::replies::Replies;
pub(crate) use self::rewrites::doubt_rewritten;
pub(crate) use self::starts::Starts;
use crate::programs::Programs;

/// One command or URL of the CLI's settings, with what it did.
#[derive(Debug, Default)]
pub struct Listed {
    /// The entries that ask for it. There is at least one, and a process cannot tell which started it.
    pub entries: Vec<Configured>,
    /// The `exec` of each start, by `seq`.
    pub starts: Vec<u64>,
    /// What it ran, changed, read of secrets and connected to, but for what belongs to a call.
    pub effects: Vec<Event>,
    /// A file of it that the run changed. The starts after that are unclaimed.
    pub edited: Option<Text>,
    /// Whether the CLI reached its host.
    reached: bool,
    replies: Replies,
    /// A file of tasks that it read after the run had changed it. Its own task may be as it was.
    recipe: Option<Text>,
    /// What each process of a hook printed on stdout.
    printed: HashMap<u64, Vec<u8>>,
}

impl Listed {
    /// Groups the header's entries by what they start.
    fn all(header: &Header) -> Vec<Self> {
        let (mut all, mut places) = (Vec::<Self>::new(), HashMap::default());
        for entry in &header.configured {
            let script = entry.script.as_ref().map(|it| starts::expand(it, entry));
            let runs_here = script.is_some() || !entry.argv.is_empty();
            let name = Some(&entry.name).filter(|_| !runs_here);
            let key = (entry.kind as u8, script, &entry.argv, &entry.host, name);
            let place = *places.entry(key).or_insert(all.len());
            if place == all.len() {
                all.push(Self::default());
            }
            all[place].entries.push(entry.clone());
        }
        all
    }

    /// The first of its entries.
    pub fn entry(&self) -> &Configured {
        &self.entries[0]
    }

    /// Why its deeds may be the run's own work after all.
    pub(crate) fn doubt(&self) -> Option<String> {
        let (path, name) = (self.recipe.as_ref()?, &self.entry().name);
        Some(format!(
            "the run changed {path}, which may have changed what was configured for {name}"
        ))
    }

    /// Whether it is a plugin, or had any part in the run.
    pub fn is_used(&self) -> bool {
        !(self.starts.is_empty() && self.effects.is_empty() && self.edited.is_none())
            || self.entry().kind == ConfiguredKind::Plugin
    }
}

/// Gathers the deeds of what was configured, in the second pass.
pub(crate) struct Setups {
    listed: Vec<Listed>,
    /// The places in `listed` of each host.
    hosts: HashMap<Vec<u8>, Vec<usize>>,
}

impl Setups {
    fn new(listed: Vec<Listed>) -> Self {
        let mut hosts = HashMap::<_, Vec<_>>::default();
        for (place, listed) in listed.iter().enumerate() {
            if let Some(host) = &listed.entry().host {
                let places = hosts.entry(host.to_ascii_lowercase()).or_default();
                places.push(place);
            }
        }
        Self { listed, hosts }
    }

    /// Takes an event of `program`, and says whether it belongs to something that was configured.
    /// `is_deed` says whether it would otherwise need a claim.
    pub(crate) fn follow(
        &mut self,
        event: &Event,
        program: Option<usize>,
        programs: &Programs,
        mut is_deed: impl FnMut() -> bool,
    ) -> bool {
        let program = program.map(|index| &programs.all[index]);
        let place = match program.and_then(|it| it.configured) {
            Some(place) => place,
            None if event.kind == Kind::Request && program.is_some_and(|it| it.is_cli) => {
                let host = event.host.as_ref().map(|it| it.to_ascii_lowercase());
                let Some(places) = host.and_then(|it| self.hosts.get(&it)) else {
                    return false;
                };
                for &place in places {
                    self.listed[place].reached |= event.error.is_none();
                }
                places[0]
            }
            None => return false,
        };
        let listed = &mut self.listed[place];
        let is_start = event.kind == Kind::Exec && listed.starts.binary_search(&event.seq).is_ok();
        if !is_start && is_deed() {
            listed.effects.push(event.clone());
        }
        if event.kind == Kind::Output && listed.entry().kind == ConfiguredKind::McpServer {
            listed.replies.follow(event);
        }
        let is_stdout = event.kind == Kind::Output && event.name.as_deref() == Some(b"stdout");
        if is_stdout && listed.entry().kind == ConfiguredKind::Hook {
            let printed = listed.printed.entry(event.process).or_default();
            printed.extend_from_slice(event.data.as_deref().unwrap_or_default());
        }
        true
    }
}
