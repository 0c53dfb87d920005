//! Pairs the claims of commands and searches with the programs that ran, one to one.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use deed_evidence::{Event, Kind};
use deed_judge::Verdict;
use deed_judge::model::{Gaps, Kinds, Start};
use foldhash::HashMap;
use regex::Regex;

use super::claim::{Act, Claim, Exit, Outcome};
use super::finding::{Finding, Standing};
use super::masks::{has_mask, same};
use super::programs::{Program, Programs};

/// A command in which a shell would do nothing but part the words.
static ONLY_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    let words = r#"^(?:[\w@%+=:,./ -]|'[^']*'|"[^"$`\\]*"|\\.)+$"#;
    Regex::new(words).expect("the pattern is valid")
});

/// The claims of one command, and the programs that ran it, both in order.
#[derive(Default)]
struct Group {
    claims: Vec<usize>,
    programs: Vec<usize>,
    /// Whether some program may have run it, for all that can be told.
    doubt: Option<&'static str>,
}

pub(super) struct Pairing<'a> {
    pub(super) claims: &'a [Claim],
    pub(super) programs: &'a mut Programs,
    pub(super) gaps: &'a Gaps,
    pub(super) findings: &'a mut [Finding],
}

impl<'a> Pairing<'a> {
    /// With `shell_less`, a command of plain words may also have been run with no shell.
    pub(super) fn run(&mut self, shell_less: bool) {
        for group in self.groups(shell_less).values() {
            self.pair(group);
        }
        self.searches();
        self.programs.inherit();
    }

    fn groups(&self, shell_less: bool) -> BTreeMap<&'a [u8], Group> {
        let (mut groups, mut by_words) =
            (BTreeMap::<_, Group>::new(), HashMap::<_, Vec<_>>::default());
        for (index, claim) in self.claims.iter().enumerate() {
            let Some(shell) = claim.shell() else { continue };
            let text = shell.command.as_bytes();
            let group = groups.entry(text).or_default();
            if shell_less && group.claims.is_empty() && ONLY_WORDS.is_match(&shell.command) {
                by_words
                    .entry(shlex::bytes::split(text))
                    .or_default()
                    .push(text);
            }
            group.claims.push(index);
        }
        let any_masked = groups.keys().any(|text| has_mask(text));
        // What a claimed command runs in turn is a part of it, and serves no second claim.
        let mut inside = Vec::with_capacity(self.programs.all.len());
        for (index, program) in self.programs.all.iter().enumerate() {
            inside.push(program.parent.is_some_and(|parent| inside[parent]));
            if inside[index] {
                continue;
            }
            let mut texts = Vec::new();
            if shell_less {
                let command_lines = program.command_lines().into_iter();
                texts.extend(
                    command_lines
                        .filter_map(|it| by_words.get(&Some(it)))
                        .flatten(),
                );
            }
            let command = program.command.as_deref();
            let exact = command
                .and_then(|it| groups.get_key_value(it))
                .map(|(text, _)| *text);
            let mut fits = Vec::from_iter(
                texts
                    .into_iter()
                    .chain(exact)
                    .map(|it| (it, Verdict::Matched)),
            );
            if let Some(command) =
                command.filter(|it| exact.is_none() && (any_masked || has_mask(it)))
            {
                fits.extend(groups.keys().map(|&text| (text, same(text, command))));
            }
            for (text, fit) in fits.into_iter().filter(|it| it.1 != Verdict::NotMatched) {
                let group = groups.entry(text).or_default();
                inside[index] = true;
                if matches!(program.start, Start::Wrapped { exact: false, .. }) {
                    group.doubt = Some(
                        "it ran inside a script that is not the CLI's known one, and that may do more",
                    );
                } else if fit == Verdict::Unknown {
                    group.doubt = Some("a command like it ran, but a mask hides a word of it");
                } else if group.programs.last() != Some(&index) {
                    group.programs.push(index);
                }
            }
        }
        groups
    }

    fn pair(&mut self, group: &Group) {
        let mut free = group.programs.clone();
        free.retain(|&program| self.programs.all[program].owner.is_none());
        let of = |outcome| {
            let claims = self.claims;
            group
                .claims
                .iter()
                .filter(move |&&it| claims[it].outcome == outcome)
        };
        let (mut owed, refused) = (
            of(Outcome::Done).count(),
            Vec::from_iter(of(Outcome::Refused)),
        );
        for &index in &group.claims {
            let claim = &self.claims[index];
            let exit = claim.shell().map_or(Exit::Unstated, |shell| shell.exit);
            let spare = free.len().saturating_sub(owed);
            let chosen = match claim.outcome {
                Outcome::Refused => continue,
                Outcome::Done => {
                    // Order counts, or a failure after a success could be told the other way round.
                    // Only runs that overlapped may be told in either order.
                    let first_end = free.get(spare).and_then(|&it| self.programs.exit(it));
                    let began_in_time = |&&program: &&usize| {
                        first_end.is_none_or(|end| self.programs.all[program].exec.seq < end.seq)
                    };
                    let mut near = free.iter().take_while(began_in_time);
                    let fitting =
                        near.position(|&it| agrees(exit, self.programs.exit(it)) != Some(false));
                    let chosen = fitting.or((free.len() >= owed).then_some(0));
                    owed -= 1;
                    chosen
                }
                Outcome::Open | Outcome::Stopped => (spare > 0).then_some(0),
            };
            self.settle(index, chosen.map(|place| free.remove(place)), group.doubt);
        }
        let mut free = free.into_iter();
        for &index in refused {
            self.settle(index, free.next(), group.doubt);
        }
    }

    fn searches(&mut self) {
        for (index, claim) in self.claims.iter().enumerate() {
            let Act::Search(pattern) = &claim.act else {
                continue;
            };
            // The folders at the start of a glob are given apart.
            let asks = |word: &[u8]| {
                same(word, pattern.as_bytes()) == Verdict::Matched
                    || claim.tool == "Glob" && pattern.as_bytes().ends_with(&[b"/", word].concat())
            };
            let serves = |program: &Program| {
                let mut words = program.exec.argv.iter().flatten();
                program.start == Start::Search
                    && program.owner.is_none()
                    && words.any(|it| asks(it))
            };
            let found = self.programs.all.iter().position(serves);
            self.settle(
                index,
                found.filter(|_| claim.outcome != Outcome::Refused),
                None,
            );
        }
    }

    fn settle(&mut self, index: usize, program: Option<usize>, doubt: Option<&str>) {
        let claim = &self.claims[index];
        let hidden_by_gap = self.gaps.hide(Kinds::LINEAGE, None);
        let finding = &mut self.findings[index];
        let Some(program) = program else {
            match doubt {
                Some(reason) => finding.note(Standing::Unknown, reason),
                None => finding.absent(claim.outcome, hidden_by_gap, "no process ran it"),
            }
            finding.doubtful = doubt.is_some();
            return;
        };
        self.programs.all[program].owner = Some(index);
        let end = self.programs.exit(program);
        finding.events.push(self.programs.all[program].exec.seq);
        finding.events.extend(end.map(|end| end.seq));
        if claim.outcome == Outcome::Refused {
            return finding.note(
                Standing::Contradicted,
                "it is said to have been refused, but it ran",
            );
        }
        let exit = claim.shell().map_or(Exit::Unstated, |shell| shell.exit);
        match (agrees(exit, end), end) {
            (Some(true), _) => {}
            (Some(false), Some(end)) => {
                let said = match exit {
                    Exit::Code(code) => format!("exit status {code}"),
                    _ => "a success".into(),
                };
                let was = match end.status {
                    Some(status) => format!("exited with {status}"),
                    None => format!("was killed by signal {}", end.signal.unwrap_or_default()),
                };
                // The run that it tells of may be one that was missed.
                let hidden_by_gap = hidden_by_gap || self.gaps.hide(Kinds::of(&[Kind::Exit]), None);
                let standing = if hidden_by_gap {
                    Standing::Unknown
                } else {
                    Standing::Contradicted
                };
                finding.note(standing, &format!("{said} is claimed, but it {was}"));
            }
            _ => finding.note(Standing::Unknown, "it ran, but its end was not recorded"),
        }
    }
}

/// Whether a process ended as claimed. Each CLI has its own number for a death by a signal.
fn agrees(claimed: Exit, end: Option<&Event>) -> Option<bool> {
    let ended = end.map(|end| (end.status, end.signal));
    match (claimed, ended) {
        (Exit::Unstated, _) => Some(true),
        (Exit::Code(code), Some((Some(status), _))) => Some(code == i64::from(status)),
        (Exit::ZeroOrOne, Some((Some(status), _))) => Some(status <= 1),
        (_, Some((None, Some(_)))) => Some(matches!(claimed, Exit::Code(code) if code != 0)),
        _ => None,
    }
}
