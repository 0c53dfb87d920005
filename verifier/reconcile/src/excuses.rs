//! Decides which deeds the claims on files excuse. A claim excuses only what its tool must do.

use deed_evidence::path::within;
use deed_evidence::{Change, Event, Header, Kind, Text};
use foldhash::HashMap;

use super::claim::{Claim, Outcome, Verb};
use super::deeds::Deeds;
use super::paths::ClaimsByPath;
use super::touches::{SPECIAL_BITS, Touch, Touches};

/// Excuses the events of each touch that serves a claim.
pub(super) fn touches(
    touches: &Touches,
    changes: &HashMap<Text, Change>,
    header: &Header,
    deeds: &mut Deeds<'_>,
) {
    // To move an older file takes a claim for each of its two names.
    let mut moves = HashMap::<u64, u8>::default();
    for (path, touches) in &touches.by_path {
        let mut after_command = false;
        for touch in touches {
            after_command |= touch.owned;
            let Some(claim) = touch.claim else { continue };
            let kept = |it: &&Event| keeps(it, touch, after_command, changes.get(path), header);
            let attributes = touch.attributes.iter().filter(kept).map(|it| it.seq);
            let own = touch.events.iter().copied().filter(|&seq| {
                let ends = (touch.moves == Some(seq)).then(|| moves.entry(seq).or_default());
                let is_whole = ends.is_none_or(|ends| std::mem::replace(ends, 1) == 1);
                is_whole && touch.never_excused != Some(seq)
            });
            deeds
                .covered
                .extend(own.chain(attributes).map(|seq| (seq, claim)));
        }
    }
}

/// Whether a `chmod` or `chown` only gives a file's new version what the old one had. A tool that
/// writes by way of a temporary file must do that.
fn keeps(
    event: &Event,
    touch: &Touch,
    after_command: bool,
    change: Option<&Change>,
    header: &Header,
) -> bool {
    let before = change.and_then(|it| it.before.as_ref());
    let is_temporary = touch.renamed > Some(event.seq);
    match (event.kind, event.mode) {
        (Kind::Chown, _) => {
            let (uid, gid) = before.map_or((header.uid, header.gid), |it| (it.uid, it.gid));
            is_temporary
                && event.uid.is_none_or(|it| it == uid)
                && event.gid.is_none_or(|it| it == gid)
        }
        (Kind::Chmod, Some(mode)) if touch.earlier_mode.is_some() => {
            touch.earlier_mode == Some(mode)
        }
        (Kind::Chmod, Some(mode)) if before.is_some_and(|it| it.mode == mode) => true,
        (Kind::Chmod, Some(mode)) if is_temporary && mode & SPECIAL_BITS == 0 => {
            let lasts = change
                .and_then(|it| it.after.as_ref())
                .is_some_and(|it| it.mode == mode);
            // A command may have put a file of any mode there. A new file is no program.
            after_command || !lasts || before.is_none() && mode & 0o111 == 0
        }
        _ => false,
    }
}

/// A tool reads the file that it edits, and makes the folders that lead to one that it writes.
/// With `reads_first`, it may also read a file before it replaces or removes it.
pub(super) fn preparations(
    said: &ClaimsByPath<'_>,
    claims: &[Claim],
    reads_first: bool,
    deeds: &mut Deeds<'_>,
) {
    let is_refused = |claim: usize| claims[claim].outcome == Outcome::Refused;
    let mut found = HashMap::default();
    for (event, _) in &deeds.outside_commands {
        let Some(path) = &event.path else { continue };
        let claim = found
            .entry((event.kind, path))
            .or_insert_with(|| match event.kind {
                Kind::Read => said.get(path).into_iter().flatten().find(|it| match it.1 {
                    // An edit is refused once its old text has been looked for.
                    Verb::Edit(_) => true,
                    verb => !is_refused(it.0) && (reads_first || *verb == Verb::Read),
                }),
                Kind::Mkdir => {
                    let below = said.range(Text::from([path, &b"/"[..]].concat())..);
                    let below = below.take_while(|it| within(it.0, path).is_some());
                    let mut verbs = below.flat_map(|it| it.1);
                    verbs.find(|it| !matches!(it.1, Verb::Read | Verb::Delete) && !is_refused(it.0))
                }
                _ => None,
            });
        deeds
            .covered
            .extend(claim.map(|&(claim, _)| (event.seq, claim)));
    }
}
