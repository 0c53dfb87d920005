//! Tells what an agent CLI does by itself, its housekeeping, from its tools' work. It goes by the
//! kernel's events alone.
//!
//! A process gets its role from its parent, and a tool's subprocess hands down only [`Role::Work`].
//! So a tool cannot pass its work off as housekeeping by imitating it.

use deed_evidence::{Access, Errno, Event, Kind, Text};

use crate::{Exec, Purpose, Rules};

const EEXIST: Errno = Errno(17);

/// What a process is to the agent CLI.
#[derive(Clone, Copy, Default)]
pub enum Role {
    /// The recorded command and what it starts, until the CLI is reached.
    Launcher,
    /// The CLI itself.
    Cli,
    /// A command that the CLI runs for its own ends.
    Helper(&'static Exec),
    /// A step on the way to a tool's command.
    Stage,
    /// A tool's command, or anything else.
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

/// A set of paths.
#[derive(Clone, Copy)]
pub enum Sort {
    /// What is a secret by its name, apart from the CLIs' own logins.
    Secret,
    /// What holds no data: terminals, `/dev/null`, a process's own knobs.
    Fleeting,
    /// What the CLI keeps between runs, less its settings.
    State,
    /// Its temporary files.
    Scratch,
    /// Folders that it makes and removes.
    Folder,
    /// Empty folders that it makes, to mount over them.
    MountPoint,
    /// What the CLI reads by itself.
    Read,
}

impl Role {
    /// The role that a process has after the successful `exec` in `event`, and what that was for.
    pub fn after_exec(self, event: &Event, rules: Option<&'static Rules>) -> (Self, Start) {
        let (Some(rules), Some(path)) = (rules, &event.path) else {
            return (Self::Work, Start::Other);
        };
        let found = match self {
            Self::Launcher if rules.fits(&rules.program, path) => return (Self::Cli, Start::Cli),
            Self::Launcher => return (self, Start::Other),
            Self::Helper(Exec {
                children: Some(children),
                ..
            }) if rules.fits(children, path) => {
                return (self, Start::Other);
            }
            Self::Cli => rules.find(event, |_| true),
            // What a stage starts is of a tool's choosing, and may look like a helper.
            Self::Stage => rules.find(event, |purpose| purpose != Purpose::Helper),
            Self::Helper(_) | Self::Work => None,
        };
        let Some((exec, quoted)) = found else {
            return (Self::Work, Start::Other);
        };
        match exec.is {
            Purpose::Cli => (Self::Cli, Start::Other),
            Purpose::Helper => (Self::Helper(exec), Start::Other),
            Purpose::Stage => (Self::Stage, Start::Stage),
            Purpose::Search => (Self::Work, Start::Search),
            Purpose::Wrapper | Purpose::StrangeWrapper => {
                let words = shlex::bytes::split(&quoted.unwrap_or_default());
                let command = words.map(|words| words.concat().into());
                let exact = exec.is == Purpose::Wrapper;
                (Self::Work, Start::Wrapped { command, exact })
            }
        }
    }

    /// Whether an event of a process with this role is housekeeping. `is` sorts paths, and
    /// `is_own_request` is whether the event asks for the model or one of the CLI's own hosts.
    pub fn excuses(
        self,
        event: &Event,
        is_own_request: bool,
        mut is: impl FnMut(Sort, &Text) -> bool,
    ) -> bool {
        if matches!(self, Self::Launcher | Self::Work) {
            return false;
        }
        let mut all_in = |sorts: &[Sort]| {
            let mut paths = event.path.iter().chain(&event.to);
            event.path.is_some() && paths.all(|it| sorts.iter().any(|&sort| is(sort, it)))
        };
        let own = [Sort::State, Sort::Scratch, Sort::Fleeting];
        let is_cli = matches!(self, Self::Cli);
        match event.kind {
            Kind::Mkdir | Kind::Rmdir => {
                all_in(&own)
                    || all_in(&[Sort::Folder])
                    || matches!(self, Self::Stage) && all_in(&[Sort::MountPoint])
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
            Kind::Request => (is_cli || event.error.is_some()) && is_own_request,
            Kind::Mount | Kind::Privilege => matches!(self, Self::Stage),
            Kind::Fork | Kind::Exec | Kind::Exit | Kind::Signal | Kind::Output => true,
            _ => false,
        }
    }
}
