//! Finds, for each claimed command, the programs that ran it.

use deed_agents::Rules;
use deed_agents::shell::{Inner, Ran, Wrapper};
use deed_judge::Verdict;
use deed_judge::model::{Housekeeping, Start};
use foldhash::HashMap;

use super::programs::Programs;
use super::texts::Texts;
use super::wrappers::Split;

type Fits<'a> = Vec<(&'a [u8], Verdict)>;

/// The programs of one command, in the order in which they started.
#[derive(Default)]
pub(super) struct Candidates {
    pub(super) sure: Vec<usize>,
    /// Those that may have run it, for all that can be told, and why that is not sure.
    pub(super) doubtful: Vec<(usize, &'static str)>,
}

pub(super) struct Search<'a, 'b, 'h> {
    pub(super) texts: &'b Texts<'a>,
    pub(super) programs: &'b mut Programs,
    pub(super) housekeeping: &'b mut Housekeeping<'h>,
    pub(super) rules: Option<&'static Rules>,
}

impl<'a> Search<'a, '_, '_> {
    pub(super) fn run(mut self) -> HashMap<&'a [u8], Candidates> {
        let mut children = vec![Vec::new(); self.programs.all.len()];
        for (index, program) in self.programs.all.iter().enumerate() {
            program
                .parent
                .iter()
                .for_each(|&it| children[it].push(index));
        }
        // `cd a && make` may be a wrapper of `make`, or a command of which only a part was told. An agent
        // wraps all of its commands alike, so it counts as a wrapper only if no shell ran a command otherwise.
        let found = self.search(&children, false);
        let mut sure = found.values().flat_map(|it| &it.sure);
        match sure.any(|&it| self.programs.all[it].script().is_some()) {
            true => found,
            false => self.search(&children, true),
        }
    }

    fn search(
        &mut self,
        children: &[Vec<usize>],
        with_parts: bool,
    ) -> HashMap<&'a [u8], Candidates> {
        let mut found = HashMap::<_, Candidates>::default();
        // What a claimed command runs in turn is a part of it, and serves no second claim.
        let mut inside = Vec::with_capacity(children.len());
        for (index, children) in children.iter().enumerate() {
            let program = &self.programs.all[index];
            inside.push(program.apart.is_none() && program.parent.is_some_and(|it| inside[it]));
            if inside[index] || program.is_helper {
                continue;
            }
            let lines = program.command_lines();
            let by_words = lines.iter().flat_map(|it| self.texts.with_words(it));
            let mut fits = Fits::from_iter(by_words.map(|&it| (it, Verdict::Matched)));
            fits.extend(
                program
                    .script()
                    .map(|it| self.texts.like(it))
                    .unwrap_or_default(),
            );
            let mut doubt = None;
            if fits.is_empty()
                && let Some((inner, split)) = self.unwrap(index, with_parts)
            {
                let place = (index, &children[..]);
                match split.apply(place, self.programs, self.housekeeping, self.rules) {
                    Ran::No => continue,
                    Ran::Maybe => {
                        doubt = Some("a script has it, but may have ended without running it")
                    }
                    Ran::Yes(_) => {}
                }
                fits = inner;
            }
            for (text, fit) in fits {
                let candidates = found.entry(text).or_default();
                let masked = "a command like it ran, but a mask hides a word of it";
                inside[index] = true;
                match doubt.or((fit == Verdict::Unknown).then_some(masked)) {
                    Some(why) => candidates.doubtful.push((index, why)),
                    None if candidates.sure.last() == Some(&index) => {}
                    None => candidates.sure.push(index),
                }
            }
        }
        found
    }

    /// The claimed command that the script of a program wraps.
    fn unwrap(&self, index: usize, with_parts: bool) -> Option<(Fits<'a>, Split)> {
        let program = &self.programs.all[index];
        let parent = program.parent.map(|it| &self.programs.all[it]);
        // After a shell that only leads to it, the script is the tool's command itself.
        let is_bare = program.start == Start::Other
            && parent.is_some_and(|it| it.start == Start::Stage && it.script().is_some());
        let script = program
            .script()
            .filter(|_| !is_bare && program.start != Start::Stage)?;
        let (texts, with_parts) = (self.texts, with_parts && parent.is_some());
        let claimed = |inner: &Inner<'_>| {
            let fits = Some(texts.like_wrapped(&inner.text)).filter(|it| !it.is_empty())?;
            Some((fits, Split::new(inner)))
        };
        Wrapper::read(script, |wrapper| {
            let part = || with_parts.then(|| wrapper.parts().iter().find_map(claimed))?;
            wrapper.delimited().iter().find_map(claimed).or_else(part)
        })?
    }
}
