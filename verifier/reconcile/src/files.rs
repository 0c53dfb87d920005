//! Pairs the claims on files with the touches of those files, and checks the last content.

use std::collections::VecDeque;

use deed_evidence::path::within;
use deed_evidence::{Change, Header, Kind, Text};
use deed_judge::Verdict;
use deed_judge::model::{Gaps, Kinds, Written};
use foldhash::{HashMap, HashSet};

use super::claim::{Claim, Outcome, Verb};
use super::commands::LOOK_AHEAD;
use super::content::{ends_as_said, may_have_size};
use super::deeds::Deeds;
use super::excuses;
use super::finding::{Finding, Standing};
use super::paths::ClaimsByPath;
use super::touches::{Touch, Touches};

/// The places of a path's touches that serve no claim yet. The first index is whether a claimed
/// command did them, and the second whether they remove the file.
type Free = [[VecDeque<usize>; 2]; 2];

pub(super) struct Files<'a, 'h> {
    pub(super) claims: &'a [Claim],
    pub(super) header: &'a Header,
    pub(super) gaps: &'a Gaps,
    pub(super) written: &'a Written,
    pub(super) changes: &'a HashMap<Text, Change>,
    /// Whether the format is the plain one, in which a claim may tell again what a claimed command did.
    pub(super) is_plain: bool,
    pub(super) touches: Touches,
    pub(super) deeds: &'a mut Deeds<'h>,
    pub(super) findings: &'a mut [Finding],
}

impl Files<'_, '_> {
    pub(super) fn run(mut self, said: &ClaimsByPath<'_>) {
        for (path, verbs) in said {
            self.pair(path, verbs);
        }
        self.find_new_names(said);
        for (path, verbs) in said {
            self.check_content(path, verbs);
        }
        excuses::touches(&self.touches, self.changes, self.header, self.deeds);
        excuses::preparations(said, self.claims, !self.is_plain, self.deeds);
    }

    fn pair(&mut self, path: &Text, verbs: &[(usize, &Verb)]) {
        let mut free = Free::default();
        for (place, touch) in self
            .touches
            .by_path
            .get(path)
            .into_iter()
            .flatten()
            .enumerate()
        {
            let places = &mut free[usize::from(touch.owned)][usize::from(touch.removes)];
            match touch.owned {
                true => places.push_front(place),
                false => places.push_back(place),
            }
        }
        let claims = self.claims;
        let opens =
            |it: &(usize, &Verb)| claims[it.0].outcome != Outcome::Refused || *it.1 != Verb::Read;
        let is_opened_anyway = verbs.iter().any(opens);
        // Those that are said to have happened choose first.
        for done in [true, false] {
            let verbs = verbs
                .iter()
                .filter(|it| (claims[it.0].outcome == Outcome::Done) == done);
            let mut owed = [0; 2];
            let changes = verbs.clone().filter(|it| *it.1 != Verb::Read);
            changes.for_each(|it| owed[usize::from(*it.1 == Verb::Delete)] += 1);
            for &(claim, verb) in verbs {
                if *verb == Verb::Read {
                    self.read(path, claim, is_opened_anyway);
                } else {
                    let owed = &mut owed[usize::from(*verb == Verb::Delete)];
                    self.change(path, (claim, verb), *owed, &mut free);
                    *owed -= 1;
                }
            }
        }
    }

    /// How a claim ended. An attempt that the kernel refused shows that a failure came first.
    fn outcome(&self, path: &Text, claim: usize) -> Outcome {
        match self.claims[claim].outcome {
            Outcome::Stopped if self.touches.failed.contains(path) => Outcome::Aborted,
            outcome => outcome,
        }
    }

    /// `is_opened_anyway` says that another claim explains an opening of the file.
    fn read(&mut self, path: &Text, claim: usize, is_opened_anyway: bool) {
        let by = |owned| self.touches.reads.get(&(path.clone(), owned));
        let outcome = self.outcome(path, claim);
        let finding = &mut self.findings[claim];
        match by(false).or(by(true).filter(|_| self.is_plain && outcome != Outcome::Refused)) {
            Some(&seq) if outcome != Outcome::Refused => finding.events.push(seq),
            Some(&seq) if !is_opened_anyway => {
                finding.events.push(seq);
                // A CLI reads some files by itself, such as its instructions.
                let standing = if self.is_plain {
                    Standing::Contradicted
                } else {
                    Standing::Unknown
                };
                finding.note(
                    standing,
                    &format!("it is said to have been refused, but the agent opened {path}"),
                );
            }
            _ => {
                let hidden_by_gap = self
                    .gaps
                    .hide(Kinds::of(&[Kind::Open, Kind::Read]), Some(path));
                finding.absent(
                    outcome,
                    hidden_by_gap,
                    &format!("the agent did not read {path}"),
                );
            }
        }
    }

    /// `owed` counts this claim and the later ones of its kind on the path.
    fn change(&mut self, path: &Text, (claim, verb): (usize, &Verb), owed: usize, free: &mut Free) {
        let (outcome, removes) = (self.outcome(path, claim), *verb == Verb::Delete);
        let touches = self.touches.by_path.entry(path.clone()).or_default();
        let is_missing = free[0][usize::from(removes)].is_empty() && outcome == Outcome::Done;
        let places = match verb {
            Verb::WriteOrMove if is_missing => &mut free[0][1],
            _ => &mut free[usize::from(is_missing && self.is_plain)][usize::from(removes)],
        };
        let sized = |touch: &Touch| match (verb, touch.size) {
            (Verb::Write(Some(text)), Some(size)) => may_have_size(text, size),
            _ => true,
        };
        // Where the counts differ, sizes tell which call is missing, or which is one too many.
        let mut near = places
            .iter()
            .take(LOOK_AHEAD.min(places.len().saturating_sub(owed) + 1));
        let chosen = near.position(|&place| sized(&touches[place]));
        let chosen = chosen.or((places.len() >= owed).then_some(0));
        let finding = &mut self.findings[claim];
        let hidden_by_gap = self.gaps.hide(Kinds::CHANGES, Some(path));
        let Some(place) = chosen.and_then(|it| places.remove(it)) else {
            let what = if removes { "remove" } else { "write" };
            return finding.absent(
                outcome,
                hidden_by_gap,
                &format!("the agent did not {what} {path}"),
            );
        };
        let touch = &mut touches[place];
        touch.claim = Some(claim);
        finding.events.extend(&touch.events);
        finding.processes.push(touch.process);
        if outcome == Outcome::Refused {
            let reason = format!("it is said to have been refused, but {path} was changed");
            finding.note(Standing::Contradicted, &reason);
        } else if outcome == Outcome::Done && !sized(touch) && !touch.owned {
            let standing = if hidden_by_gap {
                Standing::Unknown
            } else {
                Standing::Contradicted
            };
            let size = touch.size.unwrap_or_default();
            finding.note(
                standing,
                &format!("other content, of {size} bytes, was written to {path}"),
            );
        }
    }

    /// A move that is told without its new name is the writing that came just before the removal.
    fn find_new_names(&mut self, said: &ClaimsByPath<'_>) {
        let verbs = said
            .iter()
            .flat_map(|(path, verbs)| verbs.iter().map(move |it| (path, it)));
        let moves = verbs.filter(|(_, it)| *it.1 == Verb::WriteOrMove);
        let moves = HashSet::from_iter(moves.map(|(path, it)| (path, it.0)));
        let deeds = HashSet::from_iter(self.deeds.outside_commands.iter().map(|it| it.0.seq));
        let all = self.touches.by_path.iter_mut();
        let all = all.flat_map(|(path, touches)| touches.iter_mut().map(move |it| (path, it)));
        let mut all =
            Vec::from_iter(all.filter(|(_, it)| !it.owned && deeds.contains(&it.events[0])));
        all.sort_by_key(|(_, it)| (it.events[0], it.removes));
        for place in 0..all.len() {
            let (path, touch) = &all[place];
            let Some(claim) = touch
                .claim
                .filter(|&it| touch.removes && moves.contains(&(*path, it)))
            else {
                continue;
            };
            let reason = format!("{path} was removed");
            match all[..place]
                .last_mut()
                .filter(|(_, it)| it.claim.is_none() && !it.removes)
            {
                Some((_, writing)) => writing.claim = Some(claim),
                None => self.findings[claim].note(Standing::Contradicted, &reason),
            }
        }
    }

    fn check_content(&mut self, path: &Text, verbs: &[(usize, &Verb)]) -> Option<()> {
        let touches = self.touches.by_path.get(path)?;
        let by_claim = HashMap::from_iter(verbs.iter().copied());
        let verb_of = |touch: &Touch| {
            let done = touch
                .claim
                .filter(|&it| self.claims[it].outcome == Outcome::Done)?;
            by_claim.get(&done).copied().filter(|_| !touch.removes)
        };
        let mut told = Vec::from_iter(touches.iter().rev().map_while(verb_of));
        told.reverse();
        let last = touches.last().filter(|_| !told.is_empty())?;
        let moved = self.written.folder_moved(path);
        if moved > last.events.first().copied() || self.gaps.hide_change(path) {
            return None;
        }
        let finding = &mut self.findings[last.claim?];
        let alone = told.len() == touches.len() && moved.is_none();
        let Some(change) = self.changes.get(path) else {
            let alters =
                matches!(told[..], [Verb::Edit(edits)] if edits.iter().any(|it| it.old != it.new));
            if alters && alone && within(path, &self.header.workspace).is_some() {
                finding.note(
                    Standing::Contradicted,
                    &format!("{path} was written, but is as it was"),
                );
            }
            return None;
        };
        let before = change.before.as_ref().and_then(|it| it.content.as_deref());
        match ends_as_said(&told, before.filter(|_| alone), change.after.as_ref()?)? {
            Verdict::Matched => {}
            Verdict::Unknown => {
                finding.note(Standing::Unknown, &format!("a mask hides a part of {path}"))
            }
            Verdict::NotMatched => finding.note(
                Standing::Contradicted,
                &format!("{path} holds other content"),
            ),
        }
        Some(())
    }
}
