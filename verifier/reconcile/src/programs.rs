//! Every program that a run started, with the command that it ran and the claim that covers it.

use deed_agents::shell::{self, is_shell, last_name};
use deed_evidence::{Event, Kind};
use deed_judge::model::{Process, Processes, Run, Start};

use super::finding::End;
use super::wrappers::{Apart, Split};

pub(super) struct Program {
    pub(super) exec: Event,
    pub(super) parent: Option<usize>,
    pub(super) start: Start,
    /// Whether it is the CLI, or a part of the CLI that has a process of its own.
    pub(super) is_cli: bool,
    /// Whether it needs no claim: it is housekeeping, or the way to the agent.
    pub(super) needs_no_claim: bool,
    /// The claim that covers it.
    pub(super) owner: Option<usize>,
    /// Whether the CLI runs it for its own ends, so that it serves no claim.
    pub(super) is_helper: bool,
    /// The hook or server that it is a part of, by its place in the list of those.
    pub(super) configured: Option<usize>,
    /// Whether it may be the command of a claim that is left unknown.
    pub(super) may_be_claimed: bool,
    /// How its command ended. That is how its process did, unless its script wraps the command.
    pub(super) end: Option<End>,
    /// Whether its script hides how the command in it ended.
    pub(super) status_is_lost: bool,
    /// Its script, if that wraps a claimed command.
    pub(super) split: Option<Box<Split>>,
    /// Set if such a script started it, and not for the command.
    pub(super) apart: Option<Apart>,
}

#[derive(Default)]
pub(super) struct Programs {
    /// In the order in which they started.
    pub(super) all: Vec<Program>,
    /// The tree as it is at the end of the run.
    pub(super) processes: Processes,
}

impl Programs {
    /// The program that the process of `event` runs, in the tree as it is now.
    pub(super) fn of(&self, event: &Event, processes: &Processes) -> Option<usize> {
        let seq = processes.get(event.process)?.last_exec?;
        self.all.binary_search_by_key(&seq, |it| it.exec.seq).ok()
    }

    /// Gives an event to `run`, and keeps the program that it starts. Says whether it is housekeeping.
    pub(super) fn follow(&mut self, event: &Event, run: &mut Run<'_>) -> bool {
        if event.kind != Kind::Exec || event.error.is_some() {
            return run.follow(event);
        }
        let parent = self.of(event, &run.processes);
        let chore = run.follow(event);
        let program = run
            .processes
            .get(event.process)
            .and_then(|it| it.program.as_ref());
        let start = program.map_or(Start::Other, |it| it.start.clone());
        // `#!/usr/bin/env` is one more step in starting the recorded command.
        let launches = |program: &Program| {
            program.needs_no_claim
                && program.exec.process == event.process
                && program
                    .exec
                    .exe
                    .as_ref()
                    .is_some_and(|exe| last_name(exe) == b"env")
        };
        let needs_no_claim =
            chore || parent.map_or(self.all.is_empty(), |it| launches(&self.all[it]));
        let mut launcher = parent.filter(|_| start == Start::Cli);
        while let Some(index) = launcher {
            self.all[index].needs_no_claim = true;
            launcher = self.all[index].parent;
        }
        self.all.push(Program {
            exec: event.clone(),
            parent,
            is_helper: chore && start == Start::Other,
            start,
            is_cli: run
                .processes
                .get(event.process)
                .is_some_and(Process::is_cli),
            needs_no_claim,
            owner: None,
            configured: None,
            may_be_claimed: false,
            end: None,
            status_is_lost: false,
            split: None,
            apart: None,
        });
        chore
    }

    /// Takes the tree as it is at the end of the run.
    pub(super) fn finish(&mut self, processes: Processes) {
        self.processes = processes;
        for index in 0..self.all.len() {
            let end = |it: &Event| it.status.map(End::Status).or(it.signal.map(End::Signal));
            self.all[index].end = self.exit(index).and_then(end);
        }
    }

    /// How the process of a program ended.
    pub(super) fn exit(&self, program: usize) -> Option<&Event> {
        self.processes
            .get(self.all[program].exec.process)?
            .exit
            .as_deref()
    }

    /// Gives each claimed program's descendants to its claim.
    pub(super) fn inherit(&mut self) {
        for index in 0..self.all.len() {
            let parent = self.all[index]
                .parent
                .filter(|_| self.all[index].apart.is_none());
            let inherited = parent.and_then(|it| self.all[it].owner);
            self.all[index].owner = inherited.or(self.all[index].owner);
        }
    }
}

impl Program {
    /// Its script, if it is `SHELL -c SCRIPT` and the run did not write that shell.
    pub(super) fn script(&self) -> Option<&[u8]> {
        let is_shell = self.exec.exe.as_ref().is_some_and(|exe| is_shell(exe));
        shell::script(self.exec.argv.as_deref()?)
            .filter(|_| is_shell && self.start != Start::Planted)
    }

    /// The shell command that it was started to run.
    pub(super) fn command(&self) -> Option<&[u8]> {
        match &self.start {
            Start::Wrapped { command, .. } => Some(command),
            _ => self.script(),
        }
    }

    /// The ways to write its arguments as a command with no shell: its name may have come from `PATH`.
    pub(super) fn command_lines(&self) -> Vec<Vec<Vec<u8>>> {
        let argv = self.exec.argv.as_deref().unwrap_or_default();
        // The kernel puts a script's interpreter, and at most one option, before the script.
        let scripts = (1..argv.len().min(3)).filter(|&index| {
            let path = self
                .exec
                .path
                .as_ref()
                .filter(|_| self.exec.path != self.exec.exe);
            path.is_some_and(|path| last_name(path) == last_name(&argv[index]))
        });
        let mut command_lines = Vec::new();
        for start in (0..argv.len().min(1)).chain(scripts) {
            let mut words = Vec::from_iter(argv[start..].iter().map(|word| word.to_vec()));
            command_lines.push(words.clone());
            if words[0].starts_with(b"/") && self.start != Start::Planted {
                words[0] = last_name(&words[0]).into();
                command_lines.push(words);
            }
        }
        command_lines
    }
}
