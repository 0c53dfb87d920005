//! Applies an agent's profile to one run, to tell the CLI's own housekeeping from its tools' work.

mod sorts;

use deed_agents::{Placeholders, Profile, Role, Rules, Sort, Start};
use deed_evidence::{Event, Header, Kind, Text};

use self::sorts::PathSorts;
use super::Written;

/// An agent's profile, applied to one run.
pub struct Housekeeping<'a> {
    rules: Option<&'static Rules>,
    header: &'a Header,
    /// Built when first needed, since most runs have no agent.
    sorts: Option<PathSorts>,
    placeholders: Placeholders,
}

impl<'a> Housekeeping<'a> {
    pub(super) fn new(profile: Option<&'static Profile>, header: &'a Header) -> Self {
        Self {
            rules: profile.map(|profile| &profile.housekeeping),
            header,
            sorts: None,
            placeholders: Placeholders::default(),
        }
    }

    /// Whether `path` is of this sort.
    pub fn is(&mut self, sort: Sort, path: &Text) -> bool {
        let new = || PathSorts::new(self.rules, self.header);
        self.sorts.get_or_insert_with(new).is(sort, path)
    }

    /// The role that a process has after the successful `exec` in `event`, and what that was for.
    pub(super) fn classify(&mut self, role: Role, event: &Event, made: &Written) -> (Role, Start) {
        let mut programs = event.path.iter().chain(&event.exe);
        match programs.any(|path| made.contains(path)) {
            true => (Role::Work, Start::Planted),
            false => role.after_exec(event, self.rules, |sort, path| self.is(sort, path)),
        }
    }

    /// Whether an event of a process with this role is housekeeping.
    pub(super) fn covers(&mut self, role: Role, event: &Event) -> bool {
        let is_own_try = || self.rules.is_some_and(|it| it.is_own_try(role, event));
        let is_own = event.kind == Kind::Request && (self.is_own_request(event) || is_own_try());
        let new = || PathSorts::new(self.rules, self.header);
        let mut is = |sort, path: &Text| self.sorts.get_or_insert_with(new).is(sort, path);
        self.placeholders.follow(role, event, &mut is) || role.excuses(event, is_own, is)
    }

    /// Whether this is a request for the model, or for one of the CLI's own hosts.
    pub fn is_own_request(&self, event: &Event) -> bool {
        let (Some(host), Some(port)) = (&event.host, event.port) else {
            return false;
        };
        self.header.is_endpoint(host, port) || self.rules.is_some_and(|it| it.fits(&it.hosts, host))
    }
}
