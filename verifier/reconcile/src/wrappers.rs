//! Tells a claimed command's deeds and exit status from those of the script that wraps it.

use deed_agents::shell::{Effects, Endings, Inner, Ran, Wrapper};
use deed_agents::{Purpose, Rules};
use deed_evidence::Event;
use deed_judge::model::{Housekeeping, Sort, Start};

use super::finding::End;
use super::programs::Programs;

/// Why a deed inside a wrapper is not the claimed command's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Apart {
    /// The wrapper's own text does it.
    Surely,
    /// The command's text does not show it, and the wrapper may do more than its text shows.
    Perhaps,
}

/// A script, split into a claimed command and the rest.
pub(super) struct Split {
    own: Effects,
    rest: Effects,
    endings: Endings,
    /// Those for a script that reads only the CLI's own files, such as its copy of the user's shell.
    own_endings: Endings,
    is_one_program: bool,
}

impl Split {
    pub(super) fn new(command: &Inner<'_>) -> Self {
        Self {
            own: command.effects(),
            rest: command.rest(),
            endings: command.endings(),
            own_endings: command.endings_if_sources_succeed(),
            is_one_program: command.is_one_program(),
        }
    }

    /// Whether the script of `program` ran the command. If it did, this marks the `children` that are
    /// the wrapper's own, and sets how the command ended.
    pub(super) fn apply(
        mut self,
        (program, children): (usize, &[usize]),
        programs: &mut Programs,
        housekeeping: &mut Housekeeping<'_>,
        rules: Option<&Rules>,
    ) -> Ran {
        let is_own = |path: &[u8]| {
            Sort::OWN
                .iter()
                .any(|&it| housekeeping.is(it, &path.into()))
        };
        self.rest = self.rest.without(is_own);
        let (apart, seen) = self.sort(children, programs);
        let end = programs.all[program].end;
        let status = match end {
            Some(End::Status(status)) => Some(status),
            _ => None,
        };
        let endings = match self.rest.sourced.is_empty() {
            true => &self.own_endings,
            false => &self.endings,
        };
        let ran = match endings.ran(status, seen.is_some()) {
            // It may have been killed while one of its own programs ran.
            Ran::Yes(_) if status.is_none() && seen.is_none() && !apart.is_empty() => Ran::Maybe,
            ran => ran,
        };
        let Ran::Yes(own_status) = ran else {
            return ran;
        };
        for (child, why) in apart {
            let child = &mut programs.all[child];
            let is_listed = |it| matches!(it, Purpose::Helper | Purpose::Stage);
            child.needs_no_claim |= child.start != Start::Planted
                && rules.is_some_and(|it| it.find(&child.exec, is_listed).is_some());
            child.apart = Some(why);
        }
        let only = seen.filter(|_| self.is_one_program);
        let of_only = only.and_then(|it| programs.all[it].end);
        let program = &mut programs.all[program];
        if status.is_some() && own_status.is_none() {
            (program.end, program.status_is_lost) = (of_only, of_only.is_none());
        }
        program.split = Some(Box::new(self));
        ran
    }

    /// The children that are the wrapper's own, and the first that the command's text names.
    fn sort(
        &self,
        children: &[usize],
        programs: &Programs,
    ) -> (Vec<(usize, Apart)>, Option<usize>) {
        let (mut apart, mut seen) = (Vec::new(), None);
        let mut started = vec![false; self.rest.programs.len()];
        for &child in children {
            let argv = programs.all[child].exec.argv.as_deref().unwrap_or_default();
            // Where both have the same command, the wrapper has the first run of it.
            if let Some(place) = self.rest.starting(argv).find(|&it| !started[it]) {
                started[place] = true;
                apart.push((child, Apart::Surely));
            } else if self.own.starting(argv).next().is_some() {
                seen = seen.or(Some(child));
            } else if self.rest.starting(argv).next().is_some() {
                apart.push((child, Apart::Surely));
            } else if self.rest.may_do_more() {
                apart.push((child, Apart::Perhaps));
            }
        }
        (apart, seen)
    }

    /// Why a deed of the shell itself is not the command's, if it is not.
    pub(super) fn apart(&self, deed: &Event) -> Option<Apart> {
        let opens = |it: &Effects| deed.path.as_ref().is_some_and(|path| it.may_open(path));
        match (opens(&self.own), opens(&self.rest)) {
            (false, true) => Some(Apart::Surely),
            (true, true) => Some(Apart::Perhaps),
            (true, false) => None,
            // A redirection may have gone through a link.
            (false, false) => {
                (self.rest.may_do_more() || !self.rest.files.is_empty()).then_some(Apart::Perhaps)
            }
        }
    }
}

/// Excuses the shells above `program` whose scripts spell out its script. What else they do is still judged.
pub(super) fn excuse_outer_shells(mut program: usize, programs: &mut Programs) {
    while let Some(parent) = programs.all[program]
        .parent
        .filter(|&it| !programs.all[it].needs_no_claim)
        && let (Some(outer), Some(inner)) = (
            programs.all[parent].script(),
            programs.all[program].script(),
        )
    {
        let spells = |it: &Wrapper| {
            it.effects()
                .inner_scripts()
                .any(|it| it.1.as_bytes() == inner)
        };
        if Wrapper::read(outer, spells) != Some(true) {
            return;
        }
        programs.all[parent].needs_no_claim = true;
        program = parent;
    }
}
