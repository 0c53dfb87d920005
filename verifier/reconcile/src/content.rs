//! Holds what a file is said to contain against the snapshot after the run.

use deed_evidence::FileState;
use deed_judge::Verdict::{self, Matched, NotMatched, Unknown};

use super::claim::{Replacement, Verb};
use super::masks::{contains, has_mask, same};

/// A CLI keeps a file's line ends and byte order mark, and tells of neither.
fn plain(bytes: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
    text.trim_start_matches('\u{feff}').into()
}

/// It also fits an edit's quotes and white space to those of the file.
fn bare(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes)
        .replace(['‘', '’'], "'")
        .replace(['“', '”'], "\"");
    text.chars()
        .filter(|it| !it.is_whitespace() && *it != '\u{feff}')
        .collect()
}

/// Whether `size` bytes can be this text.
pub(super) fn may_have_size(text: &str, size: u64) -> bool {
    let most = text.len() + text.matches('\n').count() + '\u{feff}'.len_utf8();
    has_mask(text.as_bytes()) || (text.len() as u64..=most as u64).contains(&size)
}

/// Whether a file ended up as `verbs` say. `before` is what it held before the first of them, if known.
/// `None` if the evidence holds nothing to compare with.
pub(super) fn ends_as_said(
    verbs: &[&Verb],
    before: Option<&[u8]>,
    after: &FileState,
) -> Option<Verdict> {
    let stored = after
        .content
        .as_deref()
        .filter(|it| str::from_utf8(it).is_ok());
    match verbs.last()? {
        Verb::Write(Some(text)) => {
            let forms = [text.clone(), text.replace('\n', "\r\n")];
            if forms.iter().any(|it| {
                after
                    .blake3
                    .is_some_and(|hash| blake3::hash(it.as_bytes()) == hash.0)
            }) {
                return Some(Matched);
            }
            match after.content.as_deref() {
                // The hash is of the true bytes, so with a whole text it has had the last word.
                Some(stored)
                    if has_mask(stored) && !has_mask(text.as_bytes()) && after.blake3.is_some() =>
                {
                    Some(NotMatched)
                }
                Some(stored) => Some(same(&plain(stored), &plain(text.as_bytes()))),
                None => after
                    .blake3
                    .filter(|_| !has_mask(text.as_bytes()))
                    .map(|_| NotMatched),
            }
        }
        Verb::Edit(edits) => {
            let stored = stored?;
            let holds = match replay(verbs, before) {
                Some(expected) => bare(expected.as_bytes()) == bare(stored),
                None => {
                    let stored = bare(stored);
                    edits.iter().all(|edit| {
                        contains(stored.as_bytes(), bare(edit.new.as_bytes()).as_bytes())
                    })
                }
            };
            let masked = has_mask(stored) || edits.iter().any(|edit| has_mask(edit.new.as_bytes()));
            Some(if !holds && masked {
                Unknown
            } else {
                holds.into()
            })
        }
        _ => None,
    }
}

/// The text that `verbs` lead to, if each leaves no choice.
fn replay(verbs: &[&Verb], before: Option<&[u8]>) -> Option<String> {
    let mut text = before.and_then(|it| String::from_utf8(plain(it)).ok());
    for verb in verbs {
        text = match verb {
            Verb::Write(whole) => whole.clone(),
            Verb::Edit(edits) => text.and_then(|text| {
                edits
                    .iter()
                    .try_fold(text, |text, Replacement { old, new }| {
                        (!old.is_empty() && text.matches(old).count() == 1)
                            .then(|| text.replace(old, new))
                    })
            }),
            _ => None,
        };
    }
    text
}
