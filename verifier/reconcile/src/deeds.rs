//! Gathers the deeds that need a claim: execs, changes, reads of secrets and connections.

use std::net::IpAddr;

use deed_evidence::{Event, Header, Kind, Text, gateway};
use deed_judge::model::{Housekeeping, Sort};
use foldhash::{HashMap, HashSet};

use super::finding::Finding;
use super::programs::{Program, Programs};
use super::wrappers::Apart;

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

pub(super) struct Deeds<'a> {
    header: &'a Header,
    /// Those outside the claimed commands, each with its program.
    pub(super) outside_commands: Vec<(Event, Option<usize>)>,
    /// Those of them that other claims explain.
    pub(super) covered: HashMap<u64, usize>,
    /// Requests by the agent itself, housekeeping or not.
    pub(super) requests: Vec<Event>,
    /// Those that may be a claimed command's, or those of the script around it.
    unsure: HashSet<u64>,
    listed: HashSet<(usize, Key)>,
}

impl<'a> Deeds<'a> {
    pub(super) fn new(header: &'a Header) -> Self {
        Self {
            header,
            outside_commands: Vec::new(),
            covered: HashMap::default(),
            requests: Vec::new(),
            unsure: HashSet::default(),
            listed: HashSet::default(),
        }
    }

    /// Takes an event of `program`, which is the new one on an `exec`. Gives the claimed command that it belongs to.
    pub(super) fn follow(
        &mut self,
        (event, chore): (&Event, bool),
        program: Option<usize>,
        programs: &Programs,
        housekeeping: &mut Housekeeping<'_>,
        findings: &mut [Finding],
    ) -> Option<usize> {
        let own = program.map(|index| &programs.all[index]);
        let split = own.filter(|it| it.owner.is_some() && event.kind != Kind::Exec);
        let split = split.and_then(|it| it.split.as_ref());
        let apart = split
            .filter(|_| is_deed(event, housekeeping))
            .and_then(|it| it.apart(event));
        self.unsure
            .extend((apart == Some(Apart::Perhaps)).then_some(event.seq));
        let Some(owner) = own
            .and_then(|program| program.owner)
            .filter(|_| apart.is_none())
        else {
            self.requests
                .extend((event.kind == Kind::Request).then(|| event.clone()));
            let needs_no_claim = match event.kind {
                Kind::Exec => own.is_some_and(|program| program.needs_no_claim),
                // An agent with no profile asks its model too, and the gateway cannot always say who asked.
                Kind::Request => {
                    let mut server = event.host.iter().zip(event.port);
                    let is_models = server.any(|(host, port)| self.header.is_witnessed(host, port));
                    own.is_none_or(|it| it.needs_no_claim)
                        && (is_models || housekeeping.is_own_request(event))
                }
                _ => false,
            };
            if !chore && !needs_no_claim && is_deed(event, housekeeping) {
                self.outside_commands.push((event.clone(), program));
            }
            return None;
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
        Some(owner)
    }

    fn list(&mut self, claim: usize, event: &Event, finding: &mut Finding) {
        if self.listed.insert((claim, key(event))) {
            finding.effects.push(event.clone());
        }
    }

    /// Hands the covered deeds to their claims, and gives the rest. With `may_miss_claims`, none is certain.
    pub(super) fn unclaimed(
        mut self,
        programs: &Programs,
        findings: &mut [Finding],
        may_miss_claims: bool,
    ) -> Vec<Unclaimed> {
        let mut tops: Vec<Option<usize>> = Vec::with_capacity(programs.all.len());
        for (index, program) in programs.all.iter().enumerate() {
            let inherited = program.parent.and_then(|parent| tops[parent]);
            tops.push(inherited.or((!program.needs_no_claim).then_some(index)));
        }
        let is_unsure = |top: &Program| top.may_be_claimed || top.apart == Some(Apart::Perhaps);
        let (mut unclaimed, mut seen) = (Vec::new(), HashSet::default());
        let doors = HashSet::from_iter(self.requests.iter().filter_map(local_port));
        for (event, program) in std::mem::take(&mut self.outside_commands) {
            // The gateway serves an allowed port of the host's loopback, and tells of it as a `request`.
            if matches!(event.kind, Kind::Connect | Kind::Send)
                && local_port(&event).is_some_and(|it| doors.contains(&it))
            {
                continue;
            }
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
                        .and_then(|it| programs.all[it].command())
                        .map(Into::into),
                    under: top.map(|top| top.exec.seq).filter(|&seq| seq != event.seq),
                    certain: !(may_miss_claims
                        || self.unsure.contains(&event.seq)
                        || top.is_some_and(is_unsure)),
                    event,
                });
            }
        }
        unclaimed
    }
}

/// The process and the port of an event, if that port is on a loopback.
fn local_port(event: &Event) -> Option<(u64, u16)> {
    let host = event.host.as_ref().and_then(|it| str::from_utf8(it).ok());
    let address = event.addr.or_else(|| host?.parse().ok());
    let is_local =
        host == Some("localhost") || address.is_some_and(|it| it.to_canonical().is_loopback());
    is_local.then_some((event.process, event.port?))
}

pub(super) fn is_deed(event: &Event, housekeeping: &mut Housekeeping<'_>) -> bool {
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
