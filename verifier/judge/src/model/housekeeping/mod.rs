//! Tells what an agent CLI does by itself, its housekeeping, from its tools' work. It goes by the
//! kernel's events alone.
//!
//! A process gets its role from its parent, and a tool's subprocess hands down only [`Role::Work`].
//! So a tool cannot pass its work off as housekeeping by imitating it.

mod places;

use deed_agents::{Exec, Profile, Purpose, Rules};
use deed_evidence::{Access, Errno, Event, Header, Kind, Text};

use self::places::Places;
pub use self::places::Sort;
use super::Written;

const EEXIST: Errno = Errno(17);

/// What a process is to the agent CLI.
#[derive(Clone, Copy, Default)]
pub(super) enum Role {
    /// The recorded command and what it starts, until the CLI is reached.
    Launcher,
    Cli,
    /// A command that the CLI runs for its own ends.
    Helper(&'static Exec),
    /// A step on the way to a tool's command.
    Stage,
    #[default]
    Work,
}

/// What a successful `exec` was for.
#[derive(Clone, Debug, PartialEq)]
pub enum Start {
    /// The CLI itself was reached.
    Cli,
    /// A shell that runs a tool's command.
    Wrapped {
        /// The command, unless its quoting is broken.
        command: Option<Text>,
        /// Whether all of the script around the command is known.
        exact: bool,
    },
    /// A step on the way to a tool's command.
    Stage,
    /// The search of a search tool.
    Search,
    /// The run wrote the program, so its name says nothing of what it is.
    Planted,
    /// Anything else.
    Other,
}

impl Start {
    /// The tool's command, if its wrapper is known to do nothing else of note.
    pub fn exact_command(&self) -> Option<&Text> {
        match self {
            Self::Wrapped { command, exact } => command.as_ref().filter(|_| *exact),
            _ => None,
        }
    }
}

/// An agent's profile, applied to one run.
pub struct Housekeeping<'a> {
    rules: Option<&'static Rules>,
    header: &'a Header,
    /// Built when first needed, since most runs have no agent.
    places: Option<Places>,
}

impl<'a> Housekeeping<'a> {
    pub(super) fn new(profile: Option<&'static Profile>, header: &'a Header) -> Self {
        Self {
            rules: profile.map(|profile| &profile.housekeeping),
            header,
            places: None,
        }
    }

    /// Whether `path` is of this sort.
    pub fn is(&mut self, sort: Sort, path: &Text) -> bool {
        let new = || Places::new(self.rules, self.header);
        self.places.get_or_insert_with(new).is(sort, path)
    }

    /// The role that a process has after the successful `exec` in `event`, and what that was for.
    pub(super) fn classify(&self, role: Role, event: &Event, written: &Written) -> (Role, Start) {
        let mut programs = event.path.iter().chain(&event.exe);
        if programs.any(|path| written.holds(path)) {
            return (Role::Work, Start::Planted);
        }
        let (Some(rules), Some(path)) = (self.rules, &event.path) else {
            return (Role::Work, Start::Other);
        };
        let found = match role {
            Role::Launcher if rules.fits(&rules.program, path) => return (Role::Cli, Start::Cli),
            Role::Launcher => return (role, Start::Other),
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
            Purpose::Stage => (Role::Stage, Start::Stage),
            Purpose::Search => (Role::Work, Start::Search),
            Purpose::Wrapper | Purpose::StrangeWrapper => {
                let words = shlex::bytes::split(&quoted.unwrap_or_default());
                let command = words.map(|words| words.concat().into());
                let exact = exec.is == Purpose::Wrapper;
                (Role::Work, Start::Wrapped { command, exact })
            }
        }
    }

    /// Whether an event of a process with this role is housekeeping.
    pub(super) fn covers(&mut self, role: Role, event: &Event) -> bool {
        if matches!(role, Role::Launcher | Role::Work) {
            return false;
        }
        let mut all_in = |sorts: &[Sort]| {
            let mut paths = event.path.iter().chain(&event.to);
            event.path.is_some() && paths.all(|it| sorts.iter().any(|&sort| self.is(sort, it)))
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
        self.header.is_endpoint(host, port) || self.rules.is_some_and(|it| it.fits(&it.hosts, host))
    }
}
