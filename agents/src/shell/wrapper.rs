//! A parsed script, and the commands that it may be a wrapper of.

use std::thread;

use super::syntax::{self, Item, List, Step};
use super::{Effects, Endings, Word, script};

/// The parser calls itself once for each level of nesting. Only the part that is used takes memory.
const STACK_BYTES: usize = 256 << 20;
/// The most commands in a script for which [`Wrapper::parts`] gives any.
const MOST_PARTS: usize = 16;

/// A shell script that may wrap a tool's command.
pub struct Wrapper {
    list: List,
    letters: Vec<char>,
}

/// A piece of a script that may be the tool's command.
pub struct Inner<'a> {
    /// Its text.
    pub text: String,
    /// The items of the script that it is.
    items: &'a [Item],
    script: &'a [Item],
}

impl Wrapper {
    /// Parses `script`, and gives what `read` makes of it. `None` if it is not valid bash, or past a limit.
    pub fn read<T: Send>(script: &[u8], read: impl FnOnce(&Self) -> T + Send) -> Option<T> {
        let work = || {
            let text = str::from_utf8(script).ok()?;
            let (list, letters) = (syntax::parse(text)?, text.chars().collect());
            Some(read(&Self { list, letters }))
        };
        thread::scope(|scope| {
            let thread = thread::Builder::new().stack_size(STACK_BYTES);
            thread.spawn_scoped(scope, work).ok()?.join().ok()?
        })
    }

    /// The texts that the script sets apart, with `eval`, `( )` or `{ }`. The last comes first.
    pub fn delimited(&self) -> Vec<Inner<'_>> {
        let mut found = Vec::new();
        self.find(&self.list, true, &mut found);
        found
    }

    fn find<'a>(&'a self, list: &'a [Item], with_groups: bool, found: &mut Vec<Inner<'a>>) {
        for item in list.iter().rev() {
            match &item.step {
                Step::Eval { text, .. } => found.push(self.inner(text, std::slice::from_ref(item))),
                Step::Group { body, text, .. } if with_groups => {
                    let traps = body
                        .iter()
                        .take_while(|it| matches!(it.step, Step::Trap(_)));
                    let items = &body[traps.count()..];
                    found.extend((!items.is_empty()).then(|| self.inner(text, items)));
                }
                Step::Trap(_) | Step::Obscure(_) => continue,
                _ => {}
            }
            // A group inside the text of an `eval` is a part of the tool's command.
            let with_groups = with_groups && !matches!(item.step, Step::Eval { .. });
            for list in item.step.lists().iter().rev() {
                self.find(list, with_groups, found);
            }
        }
    }

    fn inner<'a>(&'a self, text: &str, items: &'a [Item]) -> Inner<'a> {
        Inner {
            text: text.into(),
            items,
            script: &self.list,
        }
    }

    /// Each stretch of the script's own commands, as `make` is one of `cd a && make`. The longest comes first.
    pub fn parts(&self) -> Vec<Inner<'_>> {
        let all = Some(self.list.len()).filter(|&it| it <= MOST_PARTS);
        let counts = (1..all.unwrap_or(0)).rev();
        let stretches = counts.flat_map(|count| self.list.windows(count).rev());
        let part = |items| self.part(items);
        stretches.filter_map(part).collect()
    }

    fn part<'a>(&'a self, items: &'a [Item]) -> Option<Inner<'a>> {
        let last = items.last()?;
        // A here-document lies after the end of its command.
        let end = match last.id == self.list.last()?.id {
            true => self.letters.len(),
            false => last.span.1,
        };
        let text = String::from_iter(self.letters.get(items[0].span.0..end)?);
        Some(self.inner(&text, items))
    }

    /// What is most likely the tool's command: the last `eval`, or a group whose status the script exits with.
    pub fn command(&self) -> Option<Inner<'_>> {
        let exits = matches!(self.list.last()?.step, Step::Exit(_));
        self.list.iter().rev().find_map(|item| {
            let mut found = Vec::new();
            if matches!(item.step, Step::Eval { .. }) || exits {
                self.find(std::slice::from_ref(item), true, &mut found);
            }
            found.into_iter().next()
        })
    }

    /// All that the script may do.
    pub fn effects(&self) -> Effects {
        let mut effects = Effects::default();
        effects.add(&self.list, &|_| false);
        effects
    }

    /// The words of its commands, without their quotes and without `< /dev/null`, and the operators between
    /// them. `None` for a script with anything but plain commands and pipes.
    pub fn words(&self) -> Option<Vec<String>> {
        let mut words = Vec::new();
        self.spell(&self.list, &mut words)?;
        Some(words)
    }

    fn spell(&self, list: &[Item], words: &mut Vec<String>) -> Option<()> {
        for item in list {
            words.push(format!("\0{:?}", item.if_success));
            if let Step::Pipeline(stages) = &item.step {
                for stage in stages {
                    words.push("\0|".into());
                    self.spell(stage, words)?;
                }
            } else if item.step.lists().is_empty() {
                let text = String::from_iter(self.letters.get(item.span.0..item.span.1)?);
                words.extend(shlex::split(&text.replace("< /dev/null", ""))?);
            } else {
                return None;
            }
        }
        Some(())
    }
}

impl Inner<'_> {
    /// The ways in which the script can end, with this as its command.
    pub fn endings(&self) -> Endings {
        Endings::of(self.script, self.items[0].id, self.items.len(), false)
    }

    /// The same, if each file that the script reads into the shell succeeds.
    pub fn endings_if_sources_succeed(&self) -> Endings {
        Endings::of(self.script, self.items[0].id, self.items.len(), true)
    }

    /// What this may do.
    pub fn effects(&self) -> Effects {
        let mut effects = Effects::default();
        effects.add(self.items, &|_| false);
        effects
    }

    /// What the rest of the script may do.
    pub fn rest(&self) -> Effects {
        let ids = std::collections::HashSet::<_>::from_iter(self.items.iter().map(|it| it.id));
        let mut effects = Effects::default();
        effects.add(self.script, &|item| ids.contains(&item.id));
        effects
    }

    /// Whether it is one program and nothing more, so that the program's status is its own.
    pub fn is_one_program(&self) -> bool {
        let items = match self.items {
            [only] if let Step::Eval { body, .. } = &only.step => body.as_deref().unwrap_or(&[]),
            items => items,
        };
        matches!(items, [only] if matches!(only.step, Step::Program { .. }) && only.substituted.is_empty())
    }
}

impl Effects {
    /// The script that each of its commands gives to another shell, with the number of words before that shell.
    pub fn inner_scripts(&self) -> impl Iterator<Item = (usize, &str)> {
        self.programs.iter().filter_map(|words| inner_script(words))
    }
}

fn inner_script(words: &[Word]) -> Option<(usize, &str)> {
    let argv = Vec::from_iter((words.iter()).map(|it| it.as_deref().unwrap_or("\0").as_bytes()));
    let start = (0..argv.len()).rfind(|&start| script(&argv[start..]).is_some())?;
    Some((start, words.last()?.as_deref()?))
}
