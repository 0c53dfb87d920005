//! Tracks what each live process runs, and what ran before and above it.

use std::collections::VecDeque;
use std::rc::Rc;

use deed_evidence::{Event, Kind, Text};
use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use super::names::Names;
use crate::search::Pattern;
use crate::{Ancestor, Citation, Policy, Verdict};

/// How many programs of an ancestry are kept to be cited. Rules see them all.
const CITED: usize = 8;
/// How many ended processes are remembered, for events that trail their exit.
const LINGERING: usize = 1024;

/// One program, as an `exec` started it.
pub(crate) struct Program {
    cited: Ancestor,
    /// The selectors that select its binary or its script.
    pub(crate) selected: FixedBitSet,
    /// Whether both of those are known.
    pub(crate) named: bool,
    /// The verdict of each `argv` test, if its arguments are known.
    pub(crate) argv: Option<Vec<Verdict>>,
}

#[derive(Clone, Default)]
pub(crate) struct Process {
    pub(crate) program: Option<Rc<Program>>,
    /// Whether the program is still the one that came with the fork.
    inherited: bool,
    /// The selectors that select one of its ancestors.
    pub(crate) ancestors: FixedBitSet,
    /// Whether every ancestor is known.
    pub(crate) rooted: bool,
    chain: Vec<Rc<Program>>,
    left_out: u64,
}

impl Process {
    /// An event of this process, with the programs that led to it.
    pub(crate) fn cite(&self, event: &Event, housekeeping: bool) -> Citation {
        let mut ancestry: Vec<_> = self.chain.iter().map(|p| p.cited.clone()).collect();
        ancestry.extend(self.program.iter().map(|program| Ancestor {
            process: event.process,
            pid: event.pid,
            ..program.cited.clone()
        }));
        Citation {
            event: event.clone(),
            housekeeping,
            repeats: 0,
            ancestry,
            ancestors_left_out: self.left_out,
        }
    }

    /// Makes the current program an ancestor, unless the fork that brought it already did.
    fn descend(&mut self) {
        let Some(program) = self.program.as_ref().filter(|_| !self.inherited) else {
            return;
        };
        self.ancestors.union_with(&program.selected);
        self.rooted &= program.named;
        if self.chain.len() == CITED {
            self.chain.remove(1);
            self.left_out += 1;
        }
        self.chain.push(program.clone());
    }

    fn replace(&mut self, program: Program) {
        self.descend();
        (self.program, self.inherited) = (Some(Rc::new(program)), false);
    }
}

#[derive(Default)]
pub(crate) struct Processes {
    live: HashMap<u64, Process>,
    ended: VecDeque<u64>,
    started: bool,
}

impl Processes {
    /// Applies an event, and gives the process that did it as it then was.
    pub(crate) fn enter(&mut self, event: &Event, names: &mut Names, policy: &Policy) -> &Process {
        if event.kind == Kind::Exit {
            self.ended.push_back(event.process);
            if self.ended.len() > LINGERING
                && let Some(oldest) = self.ended.pop_front()
            {
                self.live.remove(&oldest);
            }
        }
        if let (Kind::Fork, Some(child), None) = (event.kind, event.target, event.error) {
            let mut process = self.current(event, names, policy).clone();
            process.descend();
            process.inherited = true;
            self.live.insert(child, process);
        }
        self.current(event, names, policy)
    }

    /// The program of the process that a `signal` was for.
    pub(crate) fn target(
        &self,
        event: &Event,
        names: &mut Names,
        policy: &Policy,
    ) -> Option<Rc<Program>> {
        if event.kind != Kind::Signal {
            return None;
        }
        let Some(name) = &event.name else {
            return self.live.get(&event.target?)?.program.clone();
        };
        // It began before the recording did, so the recorder names it.
        let mut exec = Event::new(Kind::Exec);
        (exec.exe, exec.path) = (Some(name.clone()), Some(name.clone()));
        Some(Rc::new(program(&exec, true, names, policy)))
    }

    fn current(&mut self, event: &Event, names: &mut Names, policy: &Policy) -> &Process {
        let process = self.live.entry(event.process).or_insert_with(|| Process {
            // Only the command itself begins with an exec and no fork.
            rooted: !self.started && event.kind == Kind::Exec,
            ..Process::default()
        });
        self.started = true;
        let exe = process.program.as_ref().map(|program| &program.cited.exe);
        if event.kind == Kind::Exec && event.error.is_none() {
            process.replace(program(event, true, names, policy));
        } else if exe.is_none() && process.rooted && matches!(event.kind, Kind::Exec | Kind::Exit) {
            // The search of PATH for the command: no program of the run has started.
        } else if exe.is_none_or(|exe| event.exe.is_some() && *exe != event.exe) {
            // The exec was not seen, so its arguments and any programs between are unknown.
            process.replace(program(event, false, names, policy));
            process.rooted = false;
        }
        process
    }
}

fn program(event: &Event, executed: bool, names: &mut Names, policy: &Policy) -> Program {
    let script = event.path.as_ref().filter(|_| executed);
    let argv = event.argv.as_ref().filter(|_| executed);
    let mut selected = FixedBitSet::with_capacity(policy.selectors.len());
    for path in event.exe.iter().chain(script) {
        for place in names.resolve(path).all() {
            selected.union_with(&names.globs.meaning(place).is);
        }
    }
    Program {
        cited: Ancestor {
            process: event.process,
            pid: event.pid,
            exe: event.exe.clone(),
            argv: argv.cloned(),
        },
        selected,
        named: event.exe.is_some() && script.is_some(),
        argv: argv.map(|argv| argv_tests(argv, policy)),
    }
}

/// The verdict of each of the policy's `argv` tests on these arguments.
pub(crate) fn argv_tests(argv: &[Text], policy: &Policy) -> Vec<Verdict> {
    let line = argv.join(&b' ');
    let tests = policy.argvs.iter();
    tests
        .map(|patterns| Pattern::any(patterns, &line))
        .collect()
}
