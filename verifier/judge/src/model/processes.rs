//! The process tree: what each process runs, and what ran before and above it.

use std::collections::VecDeque;
use std::rc::Rc;

use deed_agents::{Role, Start};
use deed_evidence::{Event, Kind};
use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::pipes::Member;
use crate::{Ancestor, Citation, Verdict};

/// How many programs of an ancestry are kept to be cited. Rules see them all.
const CITED: usize = 8;
/// How many ended processes are remembered, for events that are reported after their exit.
const MAX_ENDED: usize = 1024;

/// The results of a policy's path and `argv` tests for one program.
#[derive(Default)]
pub(crate) struct Matches {
    /// The selectors that select its binary or its script.
    pub(crate) selected: FixedBitSet,
    /// Whether the paths of both are known. If not, a selector that is missing above may still match.
    pub(crate) named: bool,
    /// The verdict of each `argv` test, if its arguments are known.
    pub(crate) argv: Option<Vec<Verdict>>,
}

/// One program that a process ran.
pub struct Program {
    /// The `exec` that started it. If that was missed, only the process and the binary are filled in.
    pub exec: Event,
    /// What the agent CLI started it for.
    pub start: Start,
    pub(crate) matches: Matches,
}

/// One process, as it is after the latest event.
#[derive(Clone, Default)]
pub struct Process {
    /// Its number inside the sandbox.
    pub pid: u32,
    /// The process that forked it, if that was seen.
    pub parent: Option<u64>,
    /// The time of its fork, or else of its first event.
    pub started_ns: u64,
    /// Its `exit`, once it has ended.
    pub exit: Option<Box<Event>>,
    /// What it runs.
    pub program: Option<Rc<Program>>,
    /// The `seq` of its last recorded `exec`. A forked process begins with its parent's value.
    pub last_exec: Option<u64>,
    /// Whether the program is still the one that came with the fork.
    pub inherited: bool,
    role: Role,
    /// The selectors that select one of its ancestors.
    pub(crate) ancestors: FixedBitSet,
    /// Whether every ancestor is known.
    pub(crate) ancestry_known: bool,
    /// Its program's path and arguments, each ended by a zero byte, while it runs no code that the run wrote.
    pub(crate) unaltered: Option<Rc<[u8]>>,
    pub(super) pipes: Member,
    pub(crate) chain: Vec<Rc<Program>>,
    left_out: u64,
}

impl Process {
    /// Whether it is the agent CLI itself.
    pub fn is_cli(&self) -> bool {
        matches!(self.role, Role::Cli)
    }

    /// An event of this process, with the programs that led to it.
    pub(crate) fn cite(&self, event: &Event, housekeeping: bool) -> Citation {
        let ancestor = |program: &Program, by: &Event| Ancestor {
            process: by.process,
            pid: by.pid,
            exe: program.exec.exe.clone(),
            script: (program.exec.path.clone()).filter(|_| program.exec.path != program.exec.exe),
            argv: program.exec.argv.clone(),
            command: program.start.exact_command().cloned(),
            launcher: program.start == Start::Stage,
        };
        let above = self.chain.iter().map(|it| ancestor(it, &it.exec));
        let own = self.program.iter().map(|it| ancestor(it, event));
        Citation {
            event: event.clone(),
            housekeeping,
            repeats: 0,
            ancestry: above.chain(own).collect(),
            ancestors_left_out: self.left_out,
        }
    }

    /// Adds the current program to the ancestors. An inherited program was already added at the fork.
    fn descend(&mut self) {
        let Some(program) = self.program.as_ref().filter(|_| !self.inherited) else {
            return;
        };
        self.ancestors.union_with(&program.matches.selected);
        self.ancestry_known &= program.matches.named;
        if self.chain.len() == CITED {
            self.chain.remove(1);
            self.left_out += 1;
        }
        self.chain.push(program.clone());
    }

    fn replace(&mut self, exec: Event, start: Start, test: impl FnOnce(&Event) -> Matches) {
        self.descend();
        let matches = test(&exec);
        self.program = Some(Rc::new(Program {
            exec,
            start,
            matches,
        }));
        self.inherited = false;
    }

    /// Whether `event` shows that it runs a program whose `exec` was not seen.
    fn missed_exec(&self, event: &Event) -> bool {
        match &self.program {
            Some(program) => event.exe.is_some() && program.exec.exe != event.exe,
            // While the command is looked for in PATH, no program of the run has started.
            None => !(self.ancestry_known && matches!(event.kind, Kind::Exec | Kind::Exit)),
        }
    }
}

/// The processes of a run, by id.
#[derive(Default)]
pub struct Processes {
    all: HashMap<u64, Process>,
    ended: VecDeque<u64>,
    keeps_all: bool,
    started: bool,
}

impl Processes {
    pub(super) fn keeping_all() -> Self {
        Self {
            keeps_all: true,
            ..Self::default()
        }
    }

    /// The process with this id. That of the latest event is always there.
    pub fn get(&self, id: u64) -> Option<&Process> {
        self.all.get(&id)
    }

    pub(super) fn get_mut(&mut self, id: u64) -> Option<&mut Process> {
        self.all.get_mut(&id)
    }

    /// The processes that have not ended, in no order.
    pub fn running(&self) -> impl Iterator<Item = (u64, &Process)> {
        let running = self.all.iter().filter(|it| it.1.exit.is_none());
        running.map(|(&id, process)| (id, process))
    }

    /// Applies an event, and gives the role of the process that did it. On an `exec`, `classify` is
    /// given the old role.
    pub(super) fn follow(
        &mut self,
        event: &Event,
        test: impl FnOnce(&Event) -> Matches,
        classify: impl FnOnce(Role) -> (Role, Start),
    ) -> Role {
        if self.ended.len() > MAX_ENDED
            && let Some(oldest) = self.ended.pop_front()
        {
            self.all.remove(&oldest);
        }
        // Only the first process has no `fork` event. If a later one has none, its ancestors are unknown.
        let first = !self.started;
        self.started |= event.process != 0;
        let process = self.all.entry(event.process).or_insert_with(|| Process {
            pid: event.pid,
            started_ns: event.time_ns,
            role: if first { Role::Launcher } else { Role::Work },
            ancestry_known: first && event.kind == Kind::Exec,
            ..Process::default()
        });
        if event.kind == Kind::Exec && event.error.is_none() {
            let (role, start) = classify(process.role);
            process.replace(event.clone(), start, test);
            (process.role, process.last_exec) = (role, Some(event.seq));
        } else if process.missed_exec(event) {
            // Its arguments, and any programs between, are unknown.
            let mut exec = Event::new(Kind::Exec);
            (exec.process, exec.pid, exec.exe) = (event.process, event.pid, event.exe.clone());
            process.replace(exec, Start::Other, test);
            process.ancestry_known = false;
        }
        let role = process.role;
        match (event.kind, event.target, event.error) {
            (Kind::Fork, Some(id), None) => {
                let mut child = process.clone();
                child.descend();
                child.pid = event.target_pid.unwrap_or(0).unsigned_abs();
                (child.parent, child.started_ns) = (Some(event.process), event.time_ns);
                (child.inherited, child.exit) = (true, None);
                self.all.insert(id, child);
            }
            (Kind::Exit, ..) => {
                process.exit = Some(Box::new(event.clone()));
                self.ended
                    .extend((!self.keeps_all).then_some(event.process));
            }
            _ => {}
        }
        role
    }
}
