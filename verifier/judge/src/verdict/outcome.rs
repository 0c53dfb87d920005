//! Joins the leaves' verdicts into the rules', by Kleene's three-valued logic.

use deed_evidence::{Event, Kind, gateway};

use super::Judge;
use super::gaps::MAX_DOUBTS;
use super::tally::{Doubt, MAX_CITATIONS, MAX_EVENTS, MAX_REMEMBERED, MatchedEvents};
use crate::Verdict::{self, Matched, NotMatched, Unknown};
use crate::model::Kinds;
use crate::policy::{Condition, Rule, Step};
use crate::{Acceptance, ChangedFile, Citation, RuleReport, Strength};

/// A verdict with its grounds: what decided it, or why it is unknown.
struct Outcome {
    verdict: Verdict,
    strength: Strength,
    cited: Vec<MatchedEvents>,
    files: Vec<ChangedFile>,
    files_total: u64,
    doubts: Vec<Doubt>,
}

impl Outcome {
    /// A leaf's outcome. Doubts count only if it has no match.
    fn leaf(strength: Strength, matched: bool, doubts: impl IntoIterator<Item = Doubt>) -> Self {
        let doubts: Vec<_> = doubts.into_iter().filter(|_| !matched).collect();
        Self {
            verdict: if doubts.is_empty() {
                matched.into()
            } else {
                Unknown
            },
            strength,
            cited: Vec::new(),
            files: Vec::new(),
            files_total: 0,
            doubts,
        }
    }

    /// `all` or `any`. The grounds are those of the members that share the verdict.
    fn join(members: impl Iterator<Item = Self>, all: bool) -> Self {
        let members: Vec<_> = members.collect();
        let verdicts = members.iter().map(|member| member.verdict);
        let verdict = if all { verdicts.min() } else { verdicts.max() }.unwrap_or(Unknown);
        let strengths = members
            .iter()
            .filter(|m| verdict != Matched || m.verdict == Matched);
        let strengths = strengths.map(|member| member.strength);
        // A rule that is not met is only as strong as the weakest way to meet it.
        let strength = if all || verdict == Matched {
            strengths.max()
        } else {
            strengths.min()
        };
        let mut joined = Self::leaf(strength.unwrap_or(Strength::Output), false, None);
        joined.verdict = verdict;
        for member in members
            .into_iter()
            .filter(|member| member.verdict == verdict)
        {
            joined.cited.extend(member.cited);
            joined.files.extend(member.files);
            joined.files_total += member.files_total;
            joined.doubts.extend(member.doubts);
        }
        joined
    }
}

/// Sorts what several leaves listed and keeps the first `most`, giving `total` less the repeats.
fn shorten<T, K: Ord>(listed: &mut Vec<T>, key: impl Fn(&T) -> K, total: u64, most: usize) -> u64 {
    let before = listed.len();
    listed.sort_by_key(&key);
    listed.dedup_by_key(|item| key(item));
    let repeats = before - listed.len();
    listed.truncate(most);
    total - repeats as u64
}

/// Takes from each leaf in turn, so that a busy one does not crowd out the others.
fn choose_citations(leaves: &[MatchedEvents]) -> Vec<Citation> {
    let all = || {
        leaves
            .iter()
            .flat_map(|it| &it.citations)
            .map(|it| &it.1.event)
    };
    // A request names the host, and says all that a send to the gateway's address does.
    let is_told = |event: &Event| {
        let tells = |it: &Event| it.kind == Kind::Request && it.process == event.process;
        event.kind == Kind::Send && event.addr.is_some_and(gateway::owns) && all().any(tells)
    };
    let mut chosen: Vec<Citation> = Vec::new();
    for rank in 0..MAX_CITATIONS {
        for (_, citation) in leaves.iter().filter_map(|cited| cited.citations.get(rank)) {
            let new = chosen.iter().all(|old| old.event.seq != citation.event.seq);
            if new && chosen.len() < MAX_CITATIONS && !is_told(&citation.event) {
                chosen.push(citation.clone());
            }
        }
    }
    chosen.sort_by_key(|citation| citation.event.seq);
    chosen
}

impl Judge<'_> {
    pub(super) fn report(&self, rule: &Rule) -> RuleReport {
        let mut outcome = self.condition(&rule.when);
        if outcome.verdict != Matched {
            (outcome.cited, outcome.files, outcome.files_total) = Default::default();
        }
        let mut events: Vec<_> = outcome
            .cited
            .iter()
            .flat_map(|c| c.events.clone())
            .collect();
        let total = outcome.cited.iter().map(|cited| cited.total).sum();
        outcome.doubts.sort();
        outcome.doubts.dedup();
        let reasons = outcome
            .doubts
            .into_iter()
            .take(MAX_DOUBTS)
            .map(|doubt| match doubt {
                Doubt::Gap(index) => self.run.gaps[index].to_string(),
                Doubt::Said(sentence) => sentence,
            });
        let accepts = self.policy.accepts.iter().zip(&self.accepted);
        let own = accepts.filter(|(accept, _)| self.policy.rules[accept.rule].id == rule.id);
        let acceptances = own.map(|(accept, (cited, files))| Acceptance {
            reason: accept.reason.clone(),
            total: cited.total + files.total,
            events: cited.events.iter().copied().take(MAX_EVENTS).collect(),
            citations: choose_citations(std::slice::from_ref(cited)),
            files: files.files.clone(),
        });
        let acceptances = Vec::from_iter(acceptances.filter(|it| it.total > 0));
        RuleReport {
            id: rule.id.clone(),
            title: rule.title.clone(),
            severity: rule.severity,
            verdict: outcome.verdict,
            strength: outcome.strength,
            events_total: shorten(&mut events, |&seq| seq, total, MAX_REMEMBERED),
            later_events: events.split_off(events.len().min(MAX_EVENTS)),
            events,
            citations: choose_citations(&outcome.cited),
            files_total: shorten(
                &mut outcome.files,
                |file| (file.path.clone(), file.detail.clone()),
                outcome.files_total,
                MAX_CITATIONS,
            ),
            files: outcome.files,
            reasons: reasons.collect(),
            accepted: acceptances.iter().map(|it| it.total).sum(),
            acceptances,
        }
    }

    fn condition(&self, condition: &Condition) -> Outcome {
        let join = |members: &[Condition], all| {
            Outcome::join(members.iter().map(|member| self.condition(member)), all)
        };
        match condition {
            Condition::All(members) => join(members, true),
            Condition::Any(members) => join(members, false),
            Condition::Not(inner) => {
                let mut outcome = self.condition(inner);
                outcome.verdict = !outcome.verdict;
                outcome
            }
            &Condition::Event(leaf) => self.event(leaf),
            &Condition::Sequence(index) => self.sequence(index),
            Condition::GitExamined => Outcome::leaf(Strength::Kernel, self.git.examined, None),
            &Condition::File(leaf) => {
                let tally = &self.files[leaf];
                let maybe = tally.first_maybe.iter().map(|path| {
                    Doubt::Said(format!("the evidence does not hold what {path} contains"))
                });
                let doubts = tally.doubts.iter().cloned().chain(maybe);
                Outcome {
                    files: tally.files.clone(),
                    files_total: tally.total,
                    ..Outcome::leaf(Strength::State, tally.total > 0, doubts)
                }
            }
            &Condition::Output(leaf) => {
                let search = &self.outputs[leaf];
                Outcome::leaf(Strength::Output, search.found, search.doubts.clone())
            }
        }
    }

    fn event(&self, index: usize) -> Outcome {
        let (leaf, tally) = (&self.policy.events[index], &self.tallies[index]);
        let maybe = self
            .maybe(index)
            .filter(|_| tally.possible >= leaf.at_least);
        let doubts = self.doubts(index).iter().cloned().chain(maybe);
        let strength = match leaf.kinds.has(Kind::Output) {
            true => Strength::Output,
            false => Strength::Kernel,
        };
        let mut outcome = Outcome::leaf(strength, tally.sure >= leaf.at_least, doubts);
        if outcome.verdict == Matched {
            outcome.cited.push(tally.cited.clone());
        }
        outcome
    }

    /// Why matches of an event leaf may have been missed.
    fn doubts(&self, index: usize) -> &[Doubt] {
        let leaf = &self.policy.events[index];
        // A run with no model can have sent no secret to one, whatever its gaps.
        match leaf.gaps && (self.header.has_model() || leaf.kinds != Kinds::of(&[Kind::Secret])) {
            true => &self.tallies[index].doubts,
            false => &[],
        }
    }

    fn maybe(&self, leaf: usize) -> Option<Doubt> {
        let seq = self.tallies[leaf].first_maybe?;
        Some(Doubt::Said(format!(
            "event {seq} may match, but not all that the rule tests is known of it"
        )))
    }

    fn sequence(&self, index: usize) -> Outcome {
        let (step, run) = (&self.policy.sequences[index], &self.sequences[index]);
        let unordered = self.unordered(step);
        let mut doubts = Vec::new();
        for leaf in run.leaves.clone() {
            // Missed events may have come at any time. They matter only if every step could have matched.
            if unordered.verdict != NotMatched {
                doubts.extend(self.doubts(leaf).iter().cloned());
            }
            doubts.extend(self.maybe(leaf).filter(|_| run.possible.is_done()));
        }
        let mut outcome = Outcome::leaf(unordered.strength, run.sure.is_done(), doubts);
        if outcome.verdict == Matched {
            outcome.cited = run.cited.clone();
        }
        outcome
    }

    /// A sequence's outcome if order did not matter.
    fn unordered(&self, step: &Step) -> Outcome {
        let join =
            |steps: &[Step], all| Outcome::join(steps.iter().map(|s| self.unordered(s)), all);
        match step {
            &Step::Event(leaf) => self.event(leaf),
            Step::All(steps) | Step::Sequence(steps) => join(steps, true),
            Step::Any(steps) => join(steps, false),
        }
    }
}
