//! Gathers the deeds that need a claim: execs, changes, reads of secrets and connections.

use std::net::IpAddr;

use deed_evidence::{Event, Kind, Text, gateway};
use deed_judge::model::{Housekeeping, Sort};
use foldhash::{HashMap, HashSet};

use super::finding::Finding;
use super::programs::Programs;

/// All that tells one deed from another.
type Key = (
    Kind,
    [Option<Text>; 3],
    Option<IpAddr>,
    Option<u16>,
    Option<u64>,
);

fn key(event: &Event) -> Key {
    let names = [&event.path, &event.to, &event.host].map(Clone::clone);
    let exec = (event.kind == Kind::Exec).then_some(event.seq);
    (event.kind, names, event.addr, event.port, exec)
}

/// A deed that no claim explains.
#[derive(Debug)]
pub struct Unclaimed {
    /// What was done.
    pub event: Event,
    /// The shell command that an `exec` runs.
    pub command: Option<Text>,
    /// The outermost unclaimed `exec` that it came from, by `seq`.
    pub under: Option<u64>,
    /// False where a claim or a chore may explain it after all.
    pub certain: bool,
}

#[derive(Default)]
pub(super) struct Deeds {
    /// Those outside the claimed commands, each with its program.
    pub(super) outside_commands: Vec<(Event, Option<usize>)>,
    /// Those of them that other claims explain.
    pub(super) covered: HashMap<u64, usize>,
    /// Requests by the agent itself, housekeeping or not.
    pub(super) requests: Vec<Event>,
    listed: HashSet<(usize, Key)>,
}

impl Deeds {
    /// Takes an event of `program`, which is the new one on an `exec`.
    pub(super) fn follow(
        &mut self,
        (event, chore): (&Event, bool),
        program: Option<usize>,
        programs: &Programs,
        housekeeping: &mut Housekeeping<'_>,
        findings: &mut [Finding],
    ) {
        let own = program.map(|index| &programs.all[index]);
        let Some(owner) = own.and_then(|program| program.owner) else {
            self.requests
                .extend((event.kind == Kind::Request).then(|| event.clone()));
            let needs_no_claim = match event.kind {
                Kind::Exec => own.is_some_and(|program| program.needs_no_claim),
                // An agent with no profile asks its model too, and the gateway cannot always say who asked.
                Kind::Request => {
                    own.is_none_or(|it| it.needs_no_claim) && housekeeping.is_own_request(event)
                }
                _ => false,
            };
            if !chore && !needs_no_claim && is_deed(event, housekeeping) {
                self.outside_commands.push((event.clone(), program));
            }
            return;
        };
        let finding = &mut findings[owner];
        if finding.processes.is_empty() {
            finding.processes.push(event.process);
        }
        finding
            .processes
            .extend(event.target.filter(|_| event.kind == Kind::Fork));
        if !finding.events.contains(&event.seq) && is_deed(event, housekeeping) {
            self.list(owner, event, finding);
        }
    }

    fn list(&mut self, claim: usize, event: &Event, finding: &mut Finding) {
        if self.listed.insert((claim, key(event))) {
            finding.effects.push(event.clone());
        }
    }

    /// Hands the covered deeds to their claims, and gives the rest.
    pub(super) fn unclaimed(
        mut self,
        programs: &Programs,
        findings: &mut [Finding],
        is_certain: impl Fn(Option<&[u8]>) -> bool,
    ) -> Vec<Unclaimed> {
        let mut tops: Vec<Option<usize>> = Vec::with_capacity(programs.all.len());
        for (index, program) in programs.all.iter().enumerate() {
            let inherited = program.parent.and_then(|parent| tops[parent]);
            tops.push(inherited.or((!program.needs_no_claim).then_some(index)));
        }
        let (mut unclaimed, mut seen) = (Vec::new(), HashSet::default());
        for (event, program) in std::mem::take(&mut self.outside_commands) {
            if let Some(&claim) = self.covered.get(&event.seq) {
                self.list(claim, &event, &mut findings[claim]);
                continue;
            }
            let top = program.and_then(|index| tops[index]);
            if seen.insert((top, key(&event))) {
                let top = top.map(|index| &programs.all[index]);
                let started = program.filter(|_| event.kind == Kind::Exec);
                unclaimed.push(Unclaimed {
                    command: started
                        .and_then(|it| programs.all[it].command.clone())
                        .map(Into::into),
                    under: top.map(|top| top.exec.seq).filter(|&seq| seq != event.seq),
                    certain: is_certain(top.and_then(|top| top.command.as_deref())),
                    event,
                });
            }
        }
        unclaimed
    }
}

fn is_deed(event: &Event, housekeeping: &mut Housekeeping<'_>) -> bool {
    let mut paths = event.path.iter().chain(&event.to);
    match event.kind {
        // To try the network is a deed. A C library tries a local socket or two in most programs.
        Kind::Request => true,
        // What is sent to the gateway is told again as a `request`, with its host.
        Kind::Connect | Kind::Send if let Some(addr) = event.addr => !gateway::owns(addr),
        _ if event.error.is_some() => false,
        Kind::Exec => true,
        Kind::Connect => event.path.is_some(),
        Kind::Read => paths.any(|path| housekeeping.is(Sort::Secret, path)),
        kind if kind.is_change() => {
            event.path.is_none()
                || paths.any(|it| {
                    !housekeeping.is(Sort::Fleeting, it) && !housekeeping.is(Sort::Scratch, it)
                })
        }
        _ => false,
    }
}
