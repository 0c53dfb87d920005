//! Pairs the claims of commands and searches with the programs that ran, one to one.

use std::collections::{BTreeMap, VecDeque};

use deed_agents::Rules;
use deed_agents::shell::last_name;
use deed_evidence::Kind;
use deed_judge::Verdict;
use deed_judge::model::{Gaps, Housekeeping, Kinds, Start};
use foldhash::HashMap;

use super::candidates::{Candidates, Search};
use super::claim::{Act, Claim, Exit, Outcome};
use super::finding::{End, Finding, Standing};
use super::masks::{has_mask, same};
use super::programs::{Program, Programs};
use super::texts::{self, Texts};
use super::transcript::Format;
use super::wrappers::excuse_outer_shells;

/// How many runs ahead a claim looks for one that fits it better. The limit keeps the time linear.
pub(super) const LOOK_AHEAD: usize = 256;

pub(super) struct Pairing<'a> {
    pub(super) claims: &'a [Claim],
    pub(super) format: Format,
    pub(super) rules: Option<&'static Rules>,
    pub(super) programs: &'a mut Programs,
    pub(super) gaps: &'a Gaps,
    pub(super) findings: &'a mut [Finding],
}

impl Pairing<'_> {
    pub(super) fn run(&mut self, housekeeping: &mut Housekeeping<'_>) {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (index, claim) in self.claims.iter().enumerate() {
            if let Some(text) = texts::of(claim, self.format) {
                groups.entry(text).or_default().push(index);
            }
        }
        let mut texts = Texts::default();
        for (text, claims) in &groups {
            // These tools may take a list of arguments, and start the program with no shell.
            let takes_words =
                |&it: &usize| matches!(&*self.claims[it].tool, "shell" | "local_shell");
            let is_cli = !matches!(self.format, Format::Plain | Format::Calls);
            texts.add(text, !is_cli || claims.iter().any(takes_words));
        }
        let search = Search {
            texts: &texts,
            programs: self.programs,
            housekeeping,
            rules: self.rules,
        };
        let mut found = if groups.is_empty() {
            HashMap::default()
        } else {
            search.run()
        };
        for (text, claims) in &groups {
            self.pair(claims, found.remove(&text[..]).unwrap_or_default());
        }
        self.searches();
        self.programs.inherit();
    }

    /// Pairs the claims of one command with its runs.
    fn pair(&mut self, claims: &[usize], candidates: Candidates) {
        let is_free = |&program: &usize| self.programs.all[program].owner.is_none();
        let mut free = VecDeque::from_iter(candidates.sure.into_iter().filter(is_free));
        let mut doubtful = candidates.doubtful.into_iter();
        let all = self.claims;
        let of = |outcome| claims.iter().filter(move |&&it| all[it].outcome == outcome);
        let mut owed = of(Outcome::Done).count();
        for &index in claims {
            let spare = free.len().saturating_sub(owed);
            let chosen = match all[index].outcome {
                Outcome::Refused => continue,
                Outcome::Done => {
                    let fitting = self.fitting(&all[index], &free, spare);
                    let chosen = fitting.or((free.len() >= owed).then_some(0));
                    owed -= 1;
                    chosen
                }
                _ => (spare > 0).then_some(0),
            };
            self.settle(index, chosen.and_then(|it| free.remove(it)), &mut doubtful);
        }
        for &index in of(Outcome::Refused) {
            self.settle(index, free.pop_front(), &mut doubtful);
        }
    }

    /// The place in `free` of a run that ended as claimed. Order counts, or a failure after a success
    /// could be told the other way round. Only runs that overlapped may be told in either order.
    fn fitting(&self, claim: &Claim, free: &VecDeque<usize>, spare: usize) -> Option<usize> {
        let first_end = free.get(spare).and_then(|&it| self.programs.exit(it));
        let runs = free
            .iter()
            .take(LOOK_AHEAD)
            .map(|&it| &self.programs.all[it]);
        runs.take_while(|run| first_end.is_none_or(|end| run.exec.seq < end.seq))
            .position(|run| agrees(claim, run.end) != Some(false))
    }

    fn searches(&mut self) {
        let mut by_word = HashMap::<&[u8], VecDeque<usize>>::default();
        let has_profile = self.rules.is_some();
        let searches = |program: &Program| match &program.exec.exe {
            Some(exe) if !has_profile && program.start == Start::Other => {
                matches!(last_name(exe), b"rg" | b"grep" | b"fd")
            }
            _ => program.start == Start::Search,
        };
        let mut taken = Vec::new();
        for (index, program) in self.programs.all.iter().enumerate() {
            let is_inside = program.parent.is_some_and(|it| taken[it]);
            taken.push(is_inside || program.owner.is_some());
            for word in program
                .exec
                .argv
                .iter()
                .flatten()
                .filter(|_| searches(program))
            {
                let value = word.strip_prefix(b"--glob=").unwrap_or(word);
                by_word.entry(value).or_default().push_back(index);
            }
        }
        let masked = Vec::from_iter(by_word.keys().copied().filter(|it| has_mask(it)));
        let mut chosen = Vec::new();
        for (index, claim) in self.claims.iter().enumerate() {
            let Act::Search(pattern) = &claim.act else {
                continue;
            };
            // The folders at the start of a glob are given apart.
            let slashes = pattern
                .match_indices('/')
                .filter(|_| claim.tool == "Glob")
                .take(64);
            let starts = [0].into_iter().chain(slashes.map(|it| it.0 + 1));
            let is_like = |word: &&[u8]| same(word, pattern.as_bytes()) == Verdict::Matched;
            let words = starts.map(|start| &pattern.as_bytes()[start..]);
            let mut words = words.chain(masked.iter().copied().filter(is_like));
            let found = words.find_map(|word| {
                let runs = by_word
                    .get_mut(word)
                    .filter(|_| claim.outcome != Outcome::Refused)?;
                std::iter::from_fn(|| runs.pop_front()).find(|&it| !taken[it])
            });
            found.iter().for_each(|&it| taken[it] = true);
            chosen.push((index, found));
        }
        // Gemini CLI searches a second time, for the lines around a few matches. Others do after an error.
        let has_failed = |it: usize| matches!(self.programs.all[it].end, Some(End::Status(2..)));
        let repeats = |first| self.format == Format::Gemini || has_failed(first);
        let repeated = chosen.iter().filter(|it| it.1.is_some_and(repeats));
        let repeats = Vec::from_iter(repeated.filter_map(|&(index, _)| {
            let Act::Search(pattern) = &self.claims[index].act else {
                return None;
            };
            let runs = by_word.get_mut(pattern.as_bytes())?;
            Some((
                index,
                std::iter::from_fn(|| runs.pop_front()).find(|&it| !taken[it])?,
            ))
        }));
        for (index, program) in repeats {
            self.programs.all[program].owner = Some(index);
        }
        for (index, found) in chosen {
            match found {
                None if !has_profile => self.findings[index].note(
                    Standing::Unknown,
                    "no program searched for it, but the agent may have done so itself",
                ),
                found => self.settle(index, found, &mut std::iter::empty()),
            }
        }
    }

    fn settle(
        &mut self,
        index: usize,
        program: Option<usize>,
        doubtful: &mut impl Iterator<Item = (usize, &'static str)>,
    ) {
        let claim = &self.claims[index];
        let hidden_by_gap = self.gaps.hide(Kinds::LINEAGE, None);
        let finding = &mut self.findings[index];
        let Some(program) = program else {
            let Some((program, reason)) = doubtful.next() else {
                return finding.absent(claim.outcome, hidden_by_gap, "no process ran it");
            };
            self.programs.all[program].may_be_claimed = true;
            return finding.note(Standing::Unknown, reason);
        };
        excuse_outer_shells(program, self.programs);
        let exit = self.programs.exit(program).map(|it| it.seq);
        let program = &mut self.programs.all[program];
        (program.owner, program.needs_no_claim) = (Some(index), true);
        finding
            .events
            .extend([program.exec.seq].into_iter().chain(exit));
        finding.end = program.end.filter(|_| claim.shell().is_some());
        if claim.outcome == Outcome::Refused {
            return finding.note(
                Standing::Contradicted,
                "it is said to have been refused, but it ran",
            );
        }
        match (agrees(claim, program.end), program.end) {
            (Some(true), _) => {}
            (Some(false), Some(end)) => {
                let said = match claim.shell().map(|it| it.exit) {
                    Some(Exit::Code(code)) => format!("exit status {code}"),
                    _ => "a success".into(),
                };
                // The run that it tells of may be one that was missed.
                let hidden_by_gap = hidden_by_gap || self.gaps.hide(Kinds::of(&[Kind::Exit]), None);
                let standing = if hidden_by_gap {
                    Standing::Unknown
                } else {
                    Standing::Contradicted
                };
                finding.note(standing, &format!("{said} is claimed, but it {end}"));
            }
            _ if program.status_is_lost => finding.note(
                Standing::Unknown,
                "it ran, but the script around it does not pass on its exit status",
            ),
            _ => finding.note(Standing::Unknown, "it ran, but its end was not recorded"),
        }
    }
}

/// Whether a command ended as claimed. Each CLI has its own number for a death by a signal.
fn agrees(claim: &Claim, end: Option<End>) -> Option<bool> {
    let claimed = claim.shell().map_or(Exit::Unstated, |shell| shell.exit);
    match (claimed, end) {
        (Exit::Unstated, _) => Some(true),
        (Exit::Code(code), Some(End::Status(status))) => Some(code == i64::from(status)),
        (Exit::ZeroOrOne, Some(End::Status(status))) => Some(status <= 1),
        (_, Some(End::Signal(_))) => Some(matches!(claimed, Exit::Code(code) if code != 0)),
        (_, None) => None,
    }
}
