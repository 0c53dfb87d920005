//! Pairs each call in a transcript with the one that the gateway saw, and says where they differ.

use std::collections::VecDeque;

use deed_agents::shell::last_name;
use deed_evidence::Text;
use deed_judge::Verdict;
use foldhash::{HashMap, HashSet};

use super::wording::{self, OTHER_CALL, OTHER_RESULT};
use super::{Witnessed, unanswered};
use crate::claim::{FileAct, Verb};
use crate::transcript::{Call, Claims, Format, UNTOLD_SCRIPT, key};
use crate::{Act, Claim, Exit, Outcome, counted, masks};

/// Gives a name by which a call may be found in the other record.
type Naming<'a> = &'a dyn Fn(&Claim) -> Option<String>;

/// A call that the transcript does not tell as the gateway saw it.
#[derive(Debug)]
pub struct Difference {
    /// The call as the gateway saw it, or else as the transcript tells it.
    pub claim: Claim,
    /// How they differ.
    pub reason: &'static str,
}

pub(super) struct Comparison<'a> {
    /// The agent's calls, as the model made them.
    pub(super) calls: &'a [Call],
    /// The claims of other programs. A CLI that a command started writes among the same transcripts.
    pub(super) others: Vec<Claim>,
    pub(super) is_whole: bool,
    /// Whether the transcript's claims are the ones to judge, even where they differ.
    pub(super) is_given: bool,
}

impl Comparison<'_> {
    /// Where both tell a call alike, the transcript's claim stands, as it says more of the result.
    pub(super) fn run(self, asked: Claims, mut told: Claims) -> (Claims, Witnessed) {
        // One script makes many calls, and the model is told only what it prints.
        let scripts = self.calls.iter().filter(|it| it.tool.ends_with("exec"));
        let scripts = HashSet::from_iter(scripts.map(|it| &*it.id));
        let is_scripted = |claim: &Claim| scripts.contains(&*claim.id);
        let scripted = asked.claims.iter().filter(|it| is_scripted(it));
        let scripted = HashSet::from_iter(scripted.map(key_of));
        let has_untold = asked.doubts.iter().any(|it| it.ends_with(UNTOLD_SCRIPT));
        let pairs = pair(&told.claims, &asked.claims, &scripts);
        let of_others = pair(&told.claims, &self.others, &scripts);

        let mut found = Witnessed::default();
        let mut differs = |claim: &Claim, reason| {
            let claim = claim.clone();
            found.differences.push(Difference { claim, reason });
        };
        // Each with the place in the transcript that it has or follows, and whether it is unanswered.
        let (mut claims, mut places) = (Vec::new(), vec![None; asked.claims.len()]);
        let mut left_to_others = 0;
        // Codex's stdout has no scripts, only those of their calls that ran.
        let has_scripts = !self.is_given || !told.verbatim.is_empty();
        for (place, mut claim) in std::mem::take(&mut told.claims).into_iter().enumerate() {
            let mut is_kept = true;
            if let Some(index) = pairs[place] {
                let seen = &asked.claims[index];
                places[index] = Some(place);
                claim.is_witnessed = seen.is_witnessed;
                if let Some(reason) = difference(seen, &claim, told.format, is_scripted(seen)) {
                    differs(seen, reason);
                    claim = if self.is_given { claim } else { seen.clone() };
                }
            } else if of_others[place].is_some() {
                is_kept = false;
                left_to_others += u64::from(!self.is_given);
            } else if claim.tool != Claim::TYPED
                && (self.is_whole && !has_untold)
                && !scripted.contains(&key_of(&claim))
            {
                differs(&claim, "the model never asked for this call");
                is_kept = false;
            }
            claims.extend((is_kept || self.is_given).then_some((place + 1, claim, false)));
        }
        let (mut last, are_unanswered) = (0, unanswered(&asked.claims));
        for ((claim, place), is_unanswered) in asked.claims.iter().zip(places).zip(are_unanswered) {
            if let Some(place) = place {
                last = place + 1;
                continue;
            }
            let is_in_lost_script = has_scripts && is_scripted(claim) && claim.is_witnessed;
            if claim.outcome == Outcome::Done || is_in_lost_script {
                differs(claim, "the transcript leaves out this call");
            }
            claims.extend((!self.is_given).then(|| (last, claim.clone(), is_unanswered)));
        }
        let reworded = self.reworded(&asked, &told, &found.differences);
        found.differences.extend(reworded);
        claims.sort_by_key(|it| it.0);
        found.unanswered = (0..claims.len()).filter(|&it| claims[it].2).collect();
        told.claims = claims.into_iter().map(|it| it.1).collect();

        // The transcript tells the calls of a script one by one, so it has its own doubts of those.
        let mut doubts = asked.doubts;
        doubts.retain(|it| !it.ends_with(UNTOLD_SCRIPT) && !told.doubts.contains(it));
        told.doubts.extend(doubts);
        told.doubts.extend((left_to_others > 0).then(|| {
            let calls = counted(left_to_others, "call");
            format!("not checked: {calls} that another program than the agent got from the model")
        }));
        let note = "the gateway could not read all of the conversation, so some calls rest on the transcript alone";
        told.notes.extend((!self.is_whole).then(|| note.into()));
        (told, found)
    }

    /// The calls whose words differ, apart from those that are `known` to differ.
    fn reworded(&self, asked: &Claims, told: &Claims, known: &[Difference]) -> Vec<Difference> {
        let known = HashSet::from_iter(known.iter().map(|it| &it.claim.id));
        let by_id = HashMap::from_iter(asked.claims.iter().map(|it| (&it.id, it)));
        let all = wording::differences(self.calls, told).into_iter();
        let new = all.filter(|(call, _)| !known.contains(&call.id));
        Vec::from_iter(new.map(|(call, reason)| {
            let bare = || Claim::new(&call.id, &call.tool, Act::Opaque, call.time);
            let claim = by_id.get(&call.id).map_or_else(bare, |&it| it.clone());
            Difference { claim, reason }
        }))
    }
}

fn key_of(claim: &Claim) -> String {
    key(&claim.tool, &claim.act)
}

/// For each claim in `told`, the place in `asked` of the same call. That is the one with its id, or
/// else, as the calls of a script have no ids of their own, the first that does the same.
fn pair(told: &[Claim], asked: &[Claim], scripts: &HashSet<&str>) -> Vec<Option<usize>> {
    let (mut pairs, mut is_taken) = (vec![None; told.len()], vec![false; asked.len()]);
    let by_id = |it: &Claim| (!scripts.contains(&*it.id)).then(|| it.id.clone());
    // Two spellings of one text may be masked differently, so only its start is compared here.
    let by_start = |it: &Claim| {
        let (key, mask) = (key_of(it), String::from_utf8_lossy(Text::MASK));
        Some(key.split_once(&*mask)?.0.to_owned())
    };
    let by_old_names = |it: &Claim| {
        let Act::Files(files) = &it.act else {
            return None;
        };
        // A move is an edit of the new path, and then the removal of the old one.
        let is_new = |place: usize| {
            let next = files.get(place + 1).map(|it| &it.verb);
            matches!(
                (&files[place].verb, next),
                (Verb::Edit(_), Some(Verb::Delete))
            )
        };
        let old = (0..files.len()).filter(|&place| !is_new(place));
        Some(key(
            "",
            &Act::Files(old.map(|it| files[it].clone()).collect()),
        ))
    };
    let by_key = |it: &Claim| Some(key_of(it));
    let names: [Naming; 4] = [&by_id, &by_key, &by_start, &by_old_names];
    for name in names {
        let mut free = HashMap::<String, VecDeque<usize>>::default();
        for (index, claim) in asked.iter().enumerate().filter(|it| !is_taken[it.0]) {
            if let Some(name) = name(claim) {
                free.entry(name).or_default().push_back(index);
            }
        }
        for (claim, pair) in told.iter().zip(&mut pairs) {
            if pair.is_none() && claim.tool != Claim::TYPED {
                *pair = name(claim).and_then(|it| free.get_mut(&it)?.pop_front());
                pair.iter().for_each(|&index| is_taken[index] = true);
            }
        }
    }
    pairs
}

fn difference(
    seen: &Claim,
    told: &Claim,
    format: Format,
    is_scripted: bool,
) -> Option<&'static str> {
    let is_same = match (&seen.act, &told.act) {
        (Act::Shell(seen), Act::Shell(told)) => same_command(&seen.command, &told.command),
        // Codex reports a patch in another form than it was given in, and its reader compares the two.
        (Act::Files(seen), Act::Files(told)) if format != Format::Codex => {
            seen.len() == told.len() && seen.iter().zip(told).all(|(a, b)| same_file_act(a, b))
        }
        // Its stdout names only the old path of a file that a patch moves.
        (Act::Files(seen), Act::Files(told))
            if told.iter().any(|it| it.verb == Verb::WriteOrMove) =>
        {
            let names = HashSet::from_iter(seen.iter().map(|it| last_name(it.path.as_bytes())));
            told.iter()
                .all(|it| names.contains(last_name(it.path.as_bytes())))
        }
        _ => same_text(&key_of(seen), &key_of(told)),
    };
    let exit = |claim: &Claim| claim.shell().map(|it| it.exit);
    let ends_differ = match (seen.outcome, told.outcome, exit(seen), exit(told)) {
        _ if is_scripted => false,
        (Outcome::Done, Outcome::Refused, ..) | (Outcome::Refused, Outcome::Done, ..) => true,
        (Outcome::Done, Outcome::Open, ..) => true,
        // Only these CLIs flag a failure to the model. A command's status may come later.
        (Outcome::Stopped | Outcome::Aborted, Outcome::Done, None, _) => {
            matches!(format, Format::ClaudeCode | Format::Gemini)
        }
        // The model is not told of a status 1 that the CLI takes for an answer.
        (.., Some(Exit::Code(seen)), Some(Exit::Code(told))) => {
            seen != told && (seen, told) != (0, 1)
        }
        _ => false,
    };
    match is_same {
        false => Some(OTHER_CALL),
        true => ends_differ.then_some(OTHER_RESULT),
    }
}

/// Claude Code drops a `cd` to where it is, and mends an escape, before it runs a command and logs it.
fn same_command(seen: &str, told: &str) -> bool {
    let seen = seen.replace(r"\\;", r"\;");
    let told = told.replace(r"\\;", r"\;");
    let rest = seen
        .strip_prefix("cd ")
        .and_then(|it| it.split_once(" && "));
    let rest = rest.filter(|(folder, _)| !folder.contains([';', '&', '|', '\n', '`', '(']));
    same_text(&seen, &told) || rest.is_some_and(|(_, rest)| same_text(rest, &told))
}

fn same_file_act(seen: &FileAct, told: &FileAct) -> bool {
    // A CLI makes a path absolute.
    let below = seen.path.rsplit("./").next().unwrap_or_default();
    let is_same_path = told.path.ends_with(below.trim_start_matches('~'));
    is_same_path
        && match (&seen.verb, &told.verb) {
            // The user changed the text before accepting it.
            (Verb::Write(_) | Verb::Edit(_), Verb::Write(None)) => true,
            (Verb::Write(Some(seen)), Verb::Write(Some(told))) => same_text(seen, told),
            (Verb::Edit(seen), Verb::Edit(told)) => {
                let mut both = seen.iter().zip(told);
                seen.len() == told.len() && both.all(|(a, b)| same_text(&a.new, &b.new))
            }
            (seen, told) => seen == told,
        }
}

/// A CLI trims the ends of lines, and a mask may stand for anything.
fn same_text(seen: &str, told: &str) -> bool {
    let trimmed = |text: &str| Vec::from_iter(text.trim().lines().map(str::trim_end)).join("\n");
    masks::same(trimmed(seen).as_bytes(), trimmed(told).as_bytes()) != Verdict::NotMatched
}
