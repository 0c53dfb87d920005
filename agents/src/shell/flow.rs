//! Follows every way through a script, to learn whether it ran one command in it, and with what status.
//!
//! After `cd a && eval make`, status 0 proves that `make` ran and succeeded. Status 1 proves neither,
//! since `cd` may have failed. After `eval make || true`, it surely ran, but its status is lost.

use std::collections::BTreeSet;

use super::syntax::{Code, Item, Step};

/// What a script's exit status proves about the command in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ran {
    /// No way through the script leads to it.
    No,
    /// The script may have ended in this way without it.
    Maybe,
    /// It ran, with this status if that can be told.
    Yes(Option<u8>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Is(u8),
    /// Any status but 0.
    Failure,
    /// The status that the command failed with.
    Commands,
}

const SUCCESS: Status = Status::Is(0);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct State<'a> {
    /// Whether the command succeeded, once it has run.
    succeeded: Option<bool>,
    status: Status,
    /// A variable that holds an earlier status.
    saved: Option<(&'a str, Status)>,
    exits_on_error: bool,
}

type States<'a> = BTreeSet<State<'a>>;

/// All the ways in which a script can end.
#[derive(Debug)]
pub struct Endings {
    /// Whether the command succeeded, if it ran, and the script's status.
    all: BTreeSet<(Option<bool>, Status)>,
    /// Whether the script may go another way than its text shows.
    obscure: bool,
}

impl Endings {
    /// The command is the `count` items from the one with the id `first`.
    pub(super) fn of(script: &[Item], first: usize, count: usize, sources_succeed: bool) -> Self {
        let start = State {
            succeeded: None,
            status: SUCCESS,
            saved: None,
            exits_on_error: false,
        };
        let mut walk = Walk {
            first,
            count,
            sources_succeed,
            ended: States::new(),
            obscure: false,
        };
        let ends = walk.process(script, [start].into(), false);
        Self {
            all: ends.iter().map(|it| (it.succeeded, it.status)).collect(),
            obscure: walk.obscure,
        }
    }

    /// `status` is the script's, unless it was killed. `was_seen` says that a program of the command started.
    pub fn ran(&self, status: Option<u8>, was_seen: bool) -> Ran {
        if self.all.iter().all(|it| it.0.is_none()) {
            return Ran::No;
        }
        let fits = |&&(succeeded, end): &&(Option<bool>, Status)| match (status, end) {
            _ if was_seen && succeeded.is_none() => false,
            (Some(status), Status::Is(end)) => status == end,
            (Some(status), _) => status != 0,
            (None, Status::Is(end)) => succeeded.is_some() || end == 0,
            (None, _) => true,
        };
        let possible = Vec::from_iter(self.all.iter().filter(fits));
        if self.obscure || possible.is_empty() || possible.iter().any(|it| it.0.is_none()) {
            return if was_seen { Ran::Yes(None) } else { Ran::Maybe };
        }
        let is_own = |it: &&(Option<bool>, Status)| {
            matches!(**it, (Some(true), SUCCESS) | (_, Status::Commands))
        };
        Ran::Yes(status.filter(|_| possible.iter().all(is_own)))
    }
}

struct Walk<'a> {
    first: usize,
    count: usize,
    sources_succeed: bool,
    /// The states in which the current process has exited.
    ended: States<'a>,
    obscure: bool,
}

fn with<'a>(states: &States<'a>, statuses: &[Status]) -> States<'a> {
    let each = |&state: &State<'a>| {
        statuses
            .iter()
            .map(move |&status| State { status, ..state })
    };
    states.iter().flat_map(each).collect()
}

fn either<'a>(states: &States<'a>) -> States<'a> {
    with(states, &[SUCCESS, Status::Failure])
}

impl<'a> Walk<'a> {
    /// The states after `list` has run in a process of its own. In a test, `set -e` does not count.
    fn process(&mut self, list: &'a [Item], states: States<'a>, is_test: bool) -> States<'a> {
        let outer = std::mem::take(&mut self.ended);
        let mut states = self.list(list, states, is_test);
        states.extend(std::mem::replace(&mut self.ended, outer));
        states
    }

    fn list(&mut self, mut list: &'a [Item], mut states: States<'a>, is_test: bool) -> States<'a> {
        while let Some(item) = list.first() {
            let is_command = item.id == self.first;
            let (own, rest) = list.split_at(if is_command { self.count } else { 1 });
            let is_test = is_test || rest.first().is_some_and(|it| it.if_success.is_some());
            let runs = |it: &State| {
                item.if_success
                    .is_none_or(|ok| ok == (it.status == SUCCESS))
            };
            let (taken, mut skipped): (States, States) = states.into_iter().partition(runs);
            // In `a && b; c`, the second part of the command `b; c` runs without the first.
            if own[1..].iter().any(|it| it.if_success != item.if_success) {
                skipped = either(&skipped);
            }
            // A redirection that fails keeps its command from starting.
            if !item.files.is_empty() && !item.step.lists().is_empty() {
                skipped.extend(with(&taken, &[Status::Failure]));
            }
            states = match is_command {
                true => self.command(&taken),
                false => self.step(item, taken, is_test),
            };
            let stops = |it: &State| it.exits_on_error && !is_test && it.status != SUCCESS;
            self.ended.extend(states.extract_if(.., stops));
            states.extend(skipped);
            list = rest;
        }
        states
    }

    fn command(&mut self, states: &States<'a>) -> States<'a> {
        let ends = [(true, SUCCESS), (false, Status::Commands)];
        let each = |&state: &State<'a>| {
            ends.map(|(succeeded, status)| State {
                succeeded: Some(succeeded),
                status,
                ..state
            })
        };
        let states = States::from_iter(states.iter().flat_map(each));
        // The command may call `exit` itself.
        self.ended.extend(&states);
        states
    }

    fn step(&mut self, item: &'a Item, states: States<'a>, is_test: bool) -> States<'a> {
        let changed = |change: &dyn Fn(State<'a>) -> State<'a>| {
            with(&states.iter().copied().map(change).collect(), &[SUCCESS])
        };
        match &item.step {
            Step::Succeed => with(&states, &[SUCCESS]),
            Step::Fail => with(&states, &[Status::Is(1)]),
            Step::SaveStatus(name) => changed(&|state| State {
                saved: Some((name, state.status)),
                ..state
            }),
            Step::ExitOnError => changed(&|state| State {
                exits_on_error: true,
                ..state
            }),
            Step::Exit(code) => {
                states.into_iter().for_each(|state| self.exit(state, code));
                States::new()
            }
            Step::Program { replaces: true, .. } => {
                self.ended.extend(either(&states));
                States::new()
            }
            Step::Source(_) if self.sources_succeed => with(&states, &[SUCCESS]),
            Step::Test | Step::Source(_) | Step::Program { .. } => either(&states),
            Step::Obscure(_) | Step::Eval { body: None, .. } => {
                self.obscure = true;
                either(&states)
            }
            Step::Trap(body) => {
                self.obscure |= sets_status(body);
                with(&states, &[SUCCESS])
            }
            Step::Group {
                body, forks: true, ..
            } => self.process(body, states, is_test),
            Step::Group { body, .. }
            | Step::Eval {
                body: Some(body), ..
            } => self.list(body, states, is_test),
            Step::Pipeline(stages) => {
                let run = |states, stage: &'a Vec<Item>| self.process(stage, states, true);
                stages.iter().fold(states, run)
            }
            Step::If([test, then, otherwise]) => {
                let tested = self.list(test, states, true).into_iter();
                let (yes, no): (States, States) = tested.partition(|it| it.status == SUCCESS);
                let mut states = self.list(then, yes, is_test);
                states.extend(self.list(otherwise, with(&no, &[SUCCESS]), is_test));
                states
            }
            Step::Choice(arms) => {
                let mut all = with(&states, &[SUCCESS]);
                for arm in arms {
                    all.extend(self.list(arm, states.clone(), is_test));
                }
                all
            }
        }
    }

    fn exit(&mut self, state: State<'a>, code: &Code) {
        let statuses: &[Status] = match (code, state.saved) {
            (Code::Last, _) => &[state.status],
            (Code::Is(code), _) => &[Status::Is(*code)],
            (Code::Variable(name), Some((saved, status))) if name == saved => &[status],
            _ => &[SUCCESS, Status::Failure],
        };
        self.ended.extend(with(&[state].into(), statuses));
    }
}

/// Whether the action of a trap may end the script with a status of its own.
fn sets_status(action: &[Item]) -> bool {
    action.iter().any(|item| match &item.step {
        Step::Exit(Code::Last) => false,
        Step::Exit(_) | Step::Obscure(_) | Step::Program { replaces: true, .. } => true,
        step => step.lists().iter().any(|list| sets_status(list)),
    })
}
