//! Pairs the claims on files with the touches of those files, and checks the last content.

use std::collections::BTreeMap;

use deed_evidence::path::within;
use deed_evidence::path::{join, join_following};
use deed_evidence::{Change, Header, Kind, Text};
use deed_judge::Verdict;
use deed_judge::model::{Gaps, Kinds};
use foldhash::HashMap;

use super::claim::{Act, Claim, Outcome, Verb};
use super::content::{ends_as_said, may_have_size};
use super::deeds::Deeds;
use super::finding::{Finding, Standing};
use super::touches::{Touch, Touches};

/// What each path is said to have undergone, in order, with the claim that says so.
pub(super) type ClaimsByPath<'a> = BTreeMap<Text, Vec<(usize, &'a Verb)>>;

/// `links` are symbolic links, each with where it leads. Events name the file that was reached.
pub(super) fn by_path<'a>(
    claims: &'a [Claim],
    header: &Header,
    links: &HashMap<Text, Text>,
) -> ClaimsByPath<'a> {
    let mut said = ClaimsByPath::new();
    for (index, claim) in claims.iter().enumerate() {
        let Act::Files(files) = &claim.act else {
            continue;
        };
        for file in files {
            let whole = match file.path.strip_prefix("~/") {
                Some(rest) => [&*header.home, b"/", rest.as_bytes()].concat(),
                None if file.path.starts_with('/') => file.path.clone().into(),
                None => [&*header.cwd, b"/", file.path.as_bytes()].concat(),
            };
            let path = resolve(&whole, links, file.verb != Verb::Delete, 8);
            said.entry(path.into())
                .or_default()
                .push((index, &file.verb));
        }
    }
    said
}

/// Where an absolute path leads. `depth` is how many links deep to go.
fn resolve(path: &[u8], links: &HashMap<Text, Text>, follow_last: bool, depth: u8) -> Vec<u8> {
    join_following(b"/", path, |reached, is_last| {
        let target = links
            .get(reached)
            .filter(|_| depth > 0 && (follow_last || !is_last))?;
        let folder = if target.starts_with(b"/") {
            &[]
        } else {
            reached
        };
        let whole = [&join(folder, b".."), &b"/"[..], target].concat();
        Some(resolve(&whole, links, true, depth - 1))
    })
}

pub(super) struct Files<'a> {
    pub(super) claims: &'a [Claim],
    pub(super) header: &'a Header,
    pub(super) gaps: &'a Gaps,
    pub(super) changes: &'a HashMap<Text, Change>,
    /// Whether a claim may tell again what a claimed command did.
    pub(super) may_repeat_commands: bool,
    pub(super) touches: Touches,
    pub(super) deeds: &'a mut Deeds,
    pub(super) findings: &'a mut [Finding],
}

impl Files<'_> {
    pub(super) fn run(mut self, said: &ClaimsByPath<'_>) {
        // Those that are said to have happened choose first.
        for done in [true, false] {
            for (path, verbs) in said {
                let mut verbs = verbs.clone();
                verbs.retain(|it| (self.claims[it.0].outcome == Outcome::Done) == done);
                for (place, &(claim, verb)) in verbs.iter().enumerate() {
                    match verb {
                        Verb::Read => self.read(path, claim),
                        _ => self.change(path, claim, verb, &verbs[place..]),
                    }
                }
            }
        }
        for (path, verbs) in said {
            self.find_new_name(path, verbs);
            self.check_content(path, verbs);
        }
        self.cover(said);
    }

    fn read(&mut self, path: &Text, claim: usize) {
        let by = |owned| self.touches.reads.get(&(path.clone(), owned));
        let (outcome, finding) = (self.claims[claim].outcome, &mut self.findings[claim]);
        match by(false).or(by(true).filter(|_| self.may_repeat_commands)) {
            Some(&seq) if outcome != Outcome::Refused => finding.events.push(seq),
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

    /// `owed` are this claim and the later ones on the path.
    fn change(&mut self, path: &Text, claim: usize, verb: &Verb, owed: &[(usize, &Verb)]) {
        let (outcome, removes) = (self.claims[claim].outcome, *verb == Verb::Delete);
        let touches = self.touches.by_path.entry(path.clone()).or_default();
        let free = |owned: bool, removes: bool| {
            let fits =
                |it: &Touch| it.claim.is_none() && it.owned == owned && it.removes == removes;
            Vec::from_iter((0..touches.len()).filter(|&place| fits(&touches[place])))
        };
        let mut places = free(false, removes);
        if places.is_empty() && outcome == Outcome::Done && *verb == Verb::WriteOrMove {
            places = free(false, true);
        } else if places.is_empty() && outcome == Outcome::Done && self.may_repeat_commands {
            places = free(true, removes);
            places.reverse();
        }
        let sized = |touch: &Touch| match (verb, touch.size) {
            (Verb::Write(Some(text)), Some(size)) => may_have_size(text, size),
            _ => true,
        };
        // Where the counts differ, sizes tell which call is missing, or which is one too many.
        let owed = owed
            .iter()
            .filter(|it| *it.1 != Verb::Read && (*it.1 == Verb::Delete) == removes)
            .count();
        let mut near = places.iter().take(places.len().saturating_sub(owed) + 1);
        let fitting = near.find(|&&place| sized(&touches[place]));
        let finding = &mut self.findings[claim];
        let hidden_by_gap = self.gaps.hide(Kinds::CHANGES, Some(path));
        let Some(&place) = fitting.or(places.first().filter(|_| places.len() >= owed)) else {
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
        self.deeds
            .covered
            .extend(touch.events.iter().map(|&seq| (seq, claim)));
        if outcome == Outcome::Refused {
            let reason = format!("it is said to have been refused, but {path} was changed");
            finding.note(Standing::Contradicted, &reason);
        } else if outcome == Outcome::Done && !sized(touch) && !self.may_repeat_commands {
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
    fn find_new_name(&mut self, path: &Text, verbs: &[(usize, &Verb)]) {
        for &(claim, _) in verbs.iter().filter(|it| *it.1 == Verb::WriteOrMove) {
            let mut own = self.touches.by_path.get(path).into_iter().flatten();
            let Some(removal) = own.find(|it| it.claim == Some(claim) && it.removes) else {
                continue;
            };
            let removed = removal.events[0];
            let all = self.touches.by_path.values_mut().flatten();
            let earlier = all.filter(|it| !it.owned && it.events[0] < removed);
            let is_deed = |touch: &Touch| {
                self.deeds
                    .outside_commands
                    .iter()
                    .any(|it| it.0.seq == touch.events[0])
            };
            let latest = earlier
                .filter(|it| is_deed(it))
                .max_by_key(|it| it.events[0]);
            match latest.filter(|it| it.claim.is_none() && !it.removes) {
                Some(touch) => {
                    touch.claim = Some(claim);
                    self.deeds
                        .covered
                        .extend(touch.events.iter().map(|&seq| (seq, claim)));
                }
                None => self.findings[claim]
                    .note(Standing::Contradicted, &format!("{path} was removed")),
            }
        }
    }

    fn check_content(&mut self, path: &Text, verbs: &[(usize, &Verb)]) -> Option<()> {
        let touches = self.touches.by_path.get(path)?;
        let verb_of = |touch: &Touch| {
            let done = touch
                .claim
                .filter(|&it| self.claims[it].outcome == Outcome::Done)?;
            let mut told = verbs.iter().filter(|it| it.0 == done && !touch.removes);
            told.next_back().map(|it| it.1)
        };
        let mut told = Vec::from_iter(touches.iter().rev().map_while(verb_of));
        told.reverse();
        let last = touches.last().filter(|_| !told.is_empty())?;
        let moved = self.touches.carried.get(path) > last.events.first();
        if moved || self.gaps.hide_change(path) {
            return None;
        }
        let finding = &mut self.findings[last.claim?];
        let alone = told.len() == touches.len() && !self.touches.carried.contains_key(path);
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

    /// A tool reads the file that it edits, and makes the folders that lead to one that it writes.
    fn cover(&mut self, said: &ClaimsByPath<'_>) {
        for (event, _) in &self.deeds.outside_commands {
            let Some(path) = &event.path else { continue };
            let claim = match event.kind {
                Kind::Read => said.get(path).into_iter().flatten().find(|it| {
                    // An edit is refused once its old text has been looked for.
                    self.claims[it.0].outcome != Outcome::Refused || matches!(it.1, Verb::Edit(_))
                }),
                Kind::Mkdir => {
                    let below = said
                        .range(path.clone()..)
                        .take_while(|it| it.0.starts_with(path));
                    let mut verbs = below
                        .filter(|it| within(it.0, path).is_some())
                        .flat_map(|it| it.1);
                    verbs.find(|it| {
                        !matches!(it.1, Verb::Read | Verb::Delete)
                            && self.claims[it.0].outcome != Outcome::Refused
                    })
                }
                _ => None,
            };
            self.deeds
                .covered
                .extend(claim.map(|&(claim, _)| (event.seq, claim)));
        }
    }
}
