//! Gives a claimed command the deeds that the CLI's own process does for it.

use deed_agents::shell::last_name;
use deed_evidence::{Event, Kind, Text};
use deed_judge::model::Start;
use foldhash::HashMap;

use super::claim::Claim;
use super::deeds::Deeds;
use super::masks::contains;
use super::programs::Programs;

/// - Claude Code reads a file again once a command such as `cat .env` has printed it.
/// - In the CLI's own sandbox, a command reaches the network through a relay that leads to the CLI.
#[derive(Default)]
pub(super) struct OnBehalf {
    /// The last claim whose command named and read each file.
    readers: HashMap<Text, usize>,
    /// The ports at which a step of the CLI's own sandbox listens.
    relays: Vec<u16>,
    /// The running processes that have connected to one, each with its claim.
    clients: Vec<(u64, usize)>,
}

impl OnBehalf {
    /// Takes an event of `program`, and the claim that it belongs to.
    pub(super) fn follow(
        &mut self,
        (event, chore): (&Event, bool),
        (program, owner): (Option<usize>, Option<usize>),
        programs: &Programs,
        claims: &[Claim],
        deeds: &mut Deeds<'_>,
    ) {
        let Some(program) = program.map(|it| &programs.all[it]) else {
            return;
        };
        let is_local = event
            .addr
            .is_some_and(|it| it.is_loopback() || it.is_unspecified());
        let port = event.port.filter(|_| is_local);
        let served = match (event.kind, owner) {
            (Kind::Read, Some(owner)) => {
                let command = claims[owner].shell().map_or("", |it| &it.command);
                let named = event
                    .path
                    .iter()
                    .filter(|it| contains(command.as_bytes(), last_name(it)));
                self.readers.extend(named.map(|it| (it.clone(), owner)));
                None
            }
            (Kind::Listen, None) if program.needs_no_claim && program.start != Start::Cli => {
                self.relays
                    .extend(port.filter(|it| !self.relays.contains(it)));
                None
            }
            (Kind::Connect, Some(owner)) if port.is_some_and(|it| self.relays.contains(&it)) => {
                self.clients.push((event.process, owner));
                None
            }
            (Kind::Exit, _) => {
                self.clients.retain(|it| it.0 != event.process);
                None
            }
            (Kind::Read, None) => event
                .path
                .as_ref()
                .and_then(|it| self.readers.get(it).copied()),
            (Kind::Request, None) => self.clients.last().map(|it| it.1),
            _ => None,
        };
        if let Some(claim) = served.filter(|_| !chore && program.start == Start::Cli) {
            deeds.covered.insert(event.seq, claim);
        }
    }
}
