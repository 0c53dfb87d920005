//! Tells what an agent CLI does by itself, its housekeeping, from its tools' work. It goes by the
//! kernel's events alone.
//!
//! A process gets its role from its parent, and a tool's subprocess hands down only [`Role::Work`].
//! So a tool cannot pass its work off as housekeeping by imitating it.

use deed_evidence::{Access, Errno, Event, Kind, Text};

use crate::shell::{self, Wrapper};
use crate::{Exec, Purpose, Rules};

const EEXIST: Errno = Errno(17);

/// What a process is to the agent CLI.
#[derive(Clone, Copy, Default)]
pub enum Role {
    /// The recorded command and what it starts, until the CLI is reached.
    Launcher,
    /// The `env` in the first line of a CLI that is a script. The next program is its interpreter.
    Shebang,
    /// The CLI itself.
    Cli,
    /// A command that the CLI runs for its own ends.
    Helper(&'static Exec),
    /// A step on the way to a tool's command.
    Stage,
    /// A shell that only sets variables, and then starts the shell that has the tool's command.
    Handover,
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
        /// The command.
        command: Text,
        /// Whether the script around the command uses only builtins and the CLI's own files.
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
            Self::Wrapped { command, exact } => exact.then_some(command),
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
    /// Empty files and folders that its sandbox makes, to mount over them.
    MountPoint,
    /// Empty files that it makes itself for that.
    Marker,
    /// The settings that it keeps notes in.
    Notes,
    /// What the CLI reads by itself.
    Read,
}

impl Sort {
    /// The paths that a CLI may change by itself.
    pub const OWN: [Self; 3] = [Self::State, Self::Scratch, Self::Fleeting];
}

impl Rules {
    /// Whether this is a failed request for a host that a process with this role tries by itself.
    pub fn is_own_try(&self, role: Role, event: &Event) -> bool {
        let hosts = match role {
            Role::Helper(exec) => &exec.hosts,
            _ => &self.tried_hosts,
        };
        let tried = hosts.as_ref().zip(event.host.as_ref());
        event.error.is_some() && tried.is_some_and(|(hosts, host)| self.fits(hosts, host))
    }
}

impl Role {
    /// The role that a process has after the successful `exec` in `event`, and what that was for.
    /// `is` sorts paths.
    pub fn after_exec(
        self,
        event: &Event,
        rules: Option<&'static Rules>,
        is: impl FnMut(Sort, &Text) -> bool,
    ) -> (Self, Start) {
        let (Some(rules), Some(path)) = (rules, &event.path) else {
            return (Self::Work, Start::Other);
        };
        let found = match self {
            Self::Launcher if !rules.fits(&rules.program, path) => return (self, Start::Other),
            Self::Launcher if event.exe.as_ref().is_some_and(|it| it.ends_with(b"/env")) => {
                return (Self::Shebang, Start::Other);
            }
            Self::Launcher | Self::Shebang => return (Self::Cli, Start::Cli),
            Self::Helper(Exec {
                children: Some(children),
                ..
            }) if rules.fits(children, path) => {
                return (self, Start::Other);
            }
            Self::Cli => rules.find(event, |_| true),
            // What a stage starts is of a tool's choosing, and may look like a helper.
            Self::Stage => rules.find(event, |purpose| purpose != Purpose::Helper),
            Self::Helper(_) | Self::Handover | Self::Work => return (Self::Work, Start::Other),
        };
        let Some(exec) = found else {
            return after_shell(event, rules, is).unwrap_or((Self::Work, Start::Other));
        };
        match exec.is {
            Purpose::Cli => (Self::Cli, Start::Other),
            Purpose::Helper => (Self::Helper(exec), Start::Other),
            Purpose::Stage => (Self::Stage, Start::Stage),
            Purpose::Search => (Self::Work, Start::Search),
        }
    }

    /// Whether this event is by a program that sets up the CLI's own sandbox. A shell on the way is
    /// none, since its script is not known.
    pub(crate) fn is_sandbox(self, event: &Event) -> bool {
        matches!(self, Self::Stage) && event.exe.as_ref().is_some_and(|it| !shell::is_shell(it))
    }

    /// `git status` saves what it has learnt of the files' times.
    fn refreshes_index(self, event: &Event) -> bool {
        let is_named =
            |path: &Option<Text>, end: &[u8]| path.as_ref().is_some_and(|it| it.ends_with(end));
        matches!(self, Self::Helper(_))
            && is_named(&event.exe, b"/git")
            && is_named(&event.path, b"/index.lock")
            && (event.to.is_none() || is_named(&event.to, b"/index"))
    }

    /// Whether an event of a process with this role is housekeeping. `is` sorts paths, and
    /// `is_own_request` is whether the event asks for the model or one of the CLI's own hosts.
    pub fn excuses(
        self,
        event: &Event,
        is_own_request: bool,
        mut is: impl FnMut(Sort, &Text) -> bool,
    ) -> bool {
        if matches!(self, Self::Launcher | Self::Shebang | Self::Work) {
            return false;
        }
        if let (Self::Cli, Kind::Rename, Some(from), Some(to)) =
            (self, event.kind, &event.path, &event.to)
            && is(Sort::State, from)
            && is(Sort::Notes, to)
        {
            return true;
        }
        let mut all_in = |sorts: &[Sort]| {
            let mut paths = event.path.iter().chain(&event.to);
            event.path.is_some() && paths.all(|it| sorts.iter().any(|&sort| is(sort, it)))
        };
        let own = Sort::OWN;
        let is_cli = matches!(self, Self::Cli);
        match event.kind {
            Kind::Mkdir | Kind::Rmdir => {
                all_in(&own)
                    || all_in(&[Sort::Folder])
                    || matches!(self, Self::Stage) && all_in(&[Sort::MountPoint])
                    // Making sure that a folder is there.
                    || event.kind == Kind::Mkdir && event.error == Some(EEXIST)
            }
            kind if kind.is_change() => all_in(&own) || self.refreshes_index(event),
            Kind::Open if event.access != Some(Access::Read) => all_in(&own),
            // The CLI's tools read files in its own process.
            Kind::Open | Kind::Read | Kind::List => {
                !all_in(&[Sort::Secret])
                    && (!is_cli || event.path == event.exe || all_in(&own) || all_in(&[Sort::Read]))
            }
            Kind::Connect | Kind::Send | Kind::Bind | Kind::Listen | Kind::Accept => {
                match event.path {
                    Some(_) => all_in(&own) || event.error.is_some() || all_in(&[Sort::Read]),
                    // Its sandbox relays a command's connections to it.
                    None => event.addr.is_none_or(|addr| {
                        is_cli
                            || self.is_sandbox(event)
                                && (addr.is_loopback() || addr.is_unspecified())
                    }),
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

/// What a shell that the CLI starts is for, if its script wraps a command or leads to another shell.
fn after_shell(
    event: &Event,
    rules: &Rules,
    mut is: impl FnMut(Sort, &Text) -> bool,
) -> Option<(Role, Start)> {
    event.exe.as_ref().filter(|exe| shell::is_shell(exe))?;
    let script = shell::script(event.argv.as_deref()?)?;
    let (command, rest) = Wrapper::read(script, |wrapper| match wrapper.command() {
        Some(command) => (Some(Text::from(command.text.as_str())), command.rest()),
        None => (None, wrapper.effects()),
    })?;
    let rest = rest.without(|path| Sort::OWN.iter().any(|&sort| is(sort, &path.into())));
    if let Some(command) = command {
        let exact = rest.is_empty();
        return Some((Role::Work, Start::Wrapped { command, exact }));
    }
    let (words_before, _) = rest.inner_scripts().last()?;
    if rules.nested_shells {
        Some((Role::Stage, Start::Stage))
    } else if rest.may_do_more() || !rest.files.is_empty() {
        None
    } else {
        (rest.programs.len() == 1 && words_before == 0).then_some((Role::Handover, Start::Stage))
    }
}
