//! Lists the programs that a piece of a script may start, and the files that it may open.

use super::syntax::{Item, Step};
use super::{Word, last_name};

/// What a piece of a script may do, in any of its branches.
#[derive(Debug, Default)]
pub struct Effects {
    /// The words of each command that is no builtin.
    pub programs: Vec<Vec<Word>>,
    /// The files of its redirections.
    pub files: Vec<Word>,
    /// The scripts that it reads into the shell.
    pub sourced: Vec<Word>,
    /// Whether it may do more than its text shows.
    pub opaque: bool,
}

impl Effects {
    /// Adds the effects of `items`, but for those that `skip` picks.
    pub(super) fn add(&mut self, items: &[Item], skip: &impl Fn(&Item) -> bool) {
        for item in items {
            let is_eval = matches!(item.step, Step::Eval { .. });
            // The redirections of an `eval` are not in the text that it runs.
            if is_eval || !skip(item) {
                self.files.extend(item.files.iter().cloned());
            }
            if skip(item) {
                continue;
            }
            self.add(&item.substituted, skip);
            match &item.step {
                Step::Program { words, .. } => self.programs.push(words.clone()),
                Step::Source(file) => self.sourced.push(file.clone()),
                Step::Obscure(_) | Step::Eval { body: None, .. } => self.opaque = true,
                _ => {}
            }
            for list in item.step.lists() {
                self.add(list, skip);
            }
        }
    }

    /// Leaves out the programs and files whose absolute paths `is_own` picks.
    pub fn without(mut self, mut is_own: impl FnMut(&[u8]) -> bool) -> Self {
        let mut is_foreign = |word: &Word| {
            let path = word.as_deref().filter(|it| it.starts_with('/'));
            path.is_none_or(|it| !is_own(&deed_evidence::path::join(b"/", it.as_bytes())))
        };
        self.programs.retain(|words| is_foreign(&words[0]));
        self.files.retain(&mut is_foreign);
        self.sourced.retain(is_foreign);
        self
    }

    /// Whether it may start programs or open files that are not listed.
    pub fn may_do_more(&self) -> bool {
        self.opaque || !self.sourced.is_empty()
    }

    /// Whether it starts nothing and opens nothing.
    pub fn is_empty(&self) -> bool {
        self.programs.is_empty() && self.files.is_empty() && !self.may_do_more()
    }

    /// The places in `programs` of the commands that could have given these arguments.
    pub fn starting<T: std::ops::Deref<Target = [u8]>>(
        &self,
        argv: &[T],
    ) -> impl Iterator<Item = usize> {
        let fits = move |words: &[Word]| {
            let name = last_name(words[0].as_deref().unwrap_or_default().as_bytes());
            let known: Option<Vec<&str>> = words[1..].iter().map(Option::as_deref).collect();
            // The kernel puts a script's interpreter, and at most one option, before the script.
            (0..argv.len().min(3)).any(|start| {
                let given = || argv[start + 1..].iter().map(|it| &**it);
                let same = |known: &Vec<&str>| given().eq(known.iter().map(|it| it.as_bytes()));
                last_name(&argv[start]) == name && known.as_ref().is_none_or(same)
            })
        };
        (0..self.programs.len()).filter(move |&place| fits(&self.programs[place]))
    }

    /// Whether one of its redirections may be to this file.
    pub fn may_open(&self, path: &[u8]) -> bool {
        let fits = |file: &String| last_name(file.as_bytes()) == last_name(path);
        self.files.iter().any(|it| it.as_ref().is_none_or(fits))
    }
}
