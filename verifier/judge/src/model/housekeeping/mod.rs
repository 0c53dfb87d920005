//! Tells an agent CLI's own chores from its tools' work, by the kernel's events alone.
//!
//! A process gets its role from its parent, and a tool's subprocess hands down only [`Role::Work`].
//! So no imitation of a chore is one.

mod places;

use deed_agents::{Exec, Profile, Purpose, Rules};
use deed_evidence::{Access, Errno, Event, Header, Kind, Text};
use foldhash::{HashMap, HashSet};

pub use self::places::{Places, Sort};

const EEXIST: Errno = Errno(17);

#[derive(Clone, Copy)]
enum Role {
    /// The recorded command and what it starts, until the CLI is reached.
    Outer,
    Cli,
    Helper(&'static Exec),
    Stage,
    Work,
}

/// What a successful `exec` was for.
#[derive(Debug, Default, PartialEq)]
pub enum Start {
    /// The CLI itself was reached.
    Cli,
    /// A tool's command, still quoted for the shell; `exact` if all around it is known.
    Wrapped {
        quoted: Vec<u8>,
        exact: bool,
    },
    Search,
    /// The run wrote the program, so its name says nothing of what it is.
    Planted,
    #[default]
    Other,
}

/// Follows a run's events in order.
pub struct Housekeeping {
    rules: Option<&'static Rules>,
    pub places: Places,
    /// The model's endpoints, as `host:port`.
    endpoints: Vec<String>,
    roles: HashMap<u64, Role>,
    started: bool,
    written: HashSet<Text>,
    /// What the last event started, if it was a successful `exec`.
    pub start: Start,
}

impl Housekeeping {
    /// For the agent that the run was recorded as, if any.
    pub fn of(header: &Header) -> Option<Self> {
        let profile = Profile::named(header.sandbox.get("agent")?)?;
        Some(Self::new(Some(profile), header))
    }

    pub fn new(profile: Option<&'static Profile>, header: &Header) -> Self {
        let rules = profile.map(|profile| &profile.housekeeping);
        let endpoints = header.sandbox.get("endpoints").map(|it| it.split(' '));
        Self {
            rules,
            places: Places::new(rules, header),
            endpoints: endpoints.into_iter().flatten().map(Into::into).collect(),
            roles: HashMap::default(),
            started: false,
            written: HashSet::default(),
            start: Start::Other,
        }
    }

    /// Whether the next event is a chore.
    pub fn label(&mut self, event: &Event) -> bool {
        if event.process == 0 {
            return false;
        }
        // A later process whose fork was not seen could be anybody's.
        let first = !std::mem::replace(&mut self.started, true);
        let unseen = if first { Role::Outer } else { Role::Work };
        let mut role = *self.roles.entry(event.process).or_insert(unseen);
        match (event.kind, event.error) {
            (Kind::Fork, None) => self.roles.extend(event.target.map(|child| (child, role))),
            (Kind::Exec, None) => {
                (role, self.start) = self.exec(role, event);
                self.roles.insert(event.process, role);
            }
            (Kind::Exit, _) => _ = self.roles.remove(&event.process),
            (Kind::Write, None) => self.written.extend(event.path.clone()),
            (Kind::Rename | Kind::Link, None) => self.written.extend(event.to.clone()),
            _ => {}
        }
        !matches!(role, Role::Outer | Role::Work) && self.is_chore(role, event)
    }

    fn exec(&self, role: Role, event: &Event) -> (Role, Start) {
        let mut programs = event.path.iter().chain(&event.exe);
        if programs.any(|path| self.written.contains(path)) {
            return (Role::Work, Start::Planted);
        }
        let (Some(rules), Some(path)) = (self.rules, &event.path) else {
            return (Role::Work, Start::Other);
        };
        let found = match role {
            Role::Outer if rules.fits(&rules.program, path) => return (Role::Cli, Start::Cli),
            Role::Outer => return (role, Start::Other),
            Role::Helper(Exec {
                children: Some(children),
                ..
            }) if rules.fits(children, path) => {
                return (role, Start::Other);
            }
            Role::Cli => rules.find(event, |_| true),
            // What a stage starts is of a tool's choosing, and may look like a helper.
            Role::Stage => rules.find(event, |purpose| purpose != Purpose::Helper),
            Role::Helper(_) | Role::Work => None,
        };
        let Some((exec, quoted)) = found else {
            return (Role::Work, Start::Other);
        };
        match exec.is {
            Purpose::Cli => (Role::Cli, Start::Other),
            Purpose::Helper => (Role::Helper(exec), Start::Other),
            Purpose::Stage => (Role::Stage, Start::Other),
            Purpose::Search => (Role::Work, Start::Search),
            Purpose::Wrapper | Purpose::StrangeWrapper => {
                let (quoted, exact) = (quoted.unwrap_or_default(), exec.is == Purpose::Wrapper);
                (Role::Work, Start::Wrapped { quoted, exact })
            }
        }
    }

    fn is_chore(&mut self, role: Role, event: &Event) -> bool {
        let mut all_in = |sorts: &[Sort]| {
            let mut paths = event.path.iter().chain(&event.to);
            event.path.is_some()
                && paths.all(|it| sorts.iter().any(|&sort| self.places.is(sort, it)))
        };
        let own = [Sort::State, Sort::Scratch, Sort::Fleeting];
        let is_cli = matches!(role, Role::Cli);
        match event.kind {
            Kind::Mkdir | Kind::Rmdir => {
                all_in(&own)
                    || all_in(&[Sort::Folder])
                    || matches!(role, Role::Stage) && all_in(&[Sort::MountPoint])
                    // Making sure that a folder is there.
                    || event.kind == Kind::Mkdir && event.error == Some(EEXIST)
            }
            kind if kind.is_change() => all_in(&own),
            Kind::Open if event.access != Some(Access::Read) => all_in(&own),
            // The CLI's tools read files in its own process.
            Kind::Open | Kind::Read | Kind::List => {
                !all_in(&[Sort::Secret])
                    && (!is_cli || event.path == event.exe || all_in(&own) || all_in(&[Sort::Read]))
            }
            Kind::Connect | Kind::Send | Kind::Bind | Kind::Listen | Kind::Accept => {
                match event.path {
                    Some(_) => all_in(&own) || event.error.is_some() || all_in(&[Sort::Read]),
                    None => is_cli || event.addr.is_none(),
                }
            }
            // A helper may run the user's start-up files, so only a request that carried nothing is excused.
            Kind::Request => (is_cli || event.error.is_some()) && self.is_own_request(event),
            Kind::Mount | Kind::Privilege => matches!(role, Role::Stage),
            Kind::Fork | Kind::Exec | Kind::Exit | Kind::Signal | Kind::Output => true,
            _ => false,
        }
    }

    /// Whether this is a request for the model, or for one of the CLI's own hosts.
    pub fn is_own_request(&self, event: &Event) -> bool {
        let (Some(host), Some(port)) = (&event.host, event.port) else {
            return false;
        };
        let mut names = [format!("{host}:{port}"), format!("[{host}]:{port}")].into_iter();
        names.any(|name| self.endpoints.contains(&name))
            || self.rules.is_some_and(|it| it.fits(&it.hosts, host))
    }
}
