//! Masks a text that comes in pieces, by holding back its last word until that is whole.

use std::collections::VecDeque;
use std::ops::Range;

use deed_evidence::{Record, Text};
use memchr::memmem::rfind;

use super::secrets::{Secrets, masked};

/// No token is this long, so of a longer word only so much is held back.
const LONGEST_WORD: usize = 4096;
/// How much of what has gone out is kept, for the shapes that begin in an earlier word.
const CONTEXT: usize = 256;
/// More than the longest private key.
const LONGEST_KEY: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Flow {
    /// The true bytes: some that have gone out, and then those of `held`.
    window: Vec<u8>,
    /// How many have gone out.
    gone: usize,
    /// Records that wait, each with the number of its bytes that do.
    held: VecDeque<(Record, usize)>,
    /// Whether nothing has come since the last checkpoint.
    idle: bool,
}

impl Flow {
    pub(super) fn push(
        &mut self,
        mut record: Record,
        secrets: &Secrets,
        out: &mut impl FnMut(Record),
    ) {
        let data = data_of(&mut record).map(std::mem::take).unwrap_or_default();
        self.window.extend_from_slice(&data);
        self.held.push_back((record, data.len()));
        self.idle = false;
        let whole = self
            .last_word()
            .min(secrets.unfinished_phrase(&self.window));
        if whole > self.gone {
            self.release(whole, secrets, out);
        }
    }

    /// Lets out what has waited since the checkpoint before. If more of a secret comes after that,
    /// it is still masked.
    pub(super) fn checkpoint(&mut self, secrets: &Secrets, out: &mut impl FnMut(Record)) {
        if std::mem::replace(&mut self.idle, true) {
            self.flush(secrets, out);
        }
    }

    pub(super) fn flush(&mut self, secrets: &Secrets, out: &mut impl FnMut(Record)) {
        if !self.held.is_empty() {
            self.release(self.window.len(), secrets, out);
        }
    }

    fn last_word(&self) -> usize {
        let floor = self.window.len().saturating_sub(LONGEST_WORD);
        let space = self.window[floor..]
            .iter()
            .rposition(u8::is_ascii_whitespace);
        // In steps, or each further byte of a long word would cost a search of it all.
        let step = floor - floor.saturating_sub(self.gone) % LONGEST_WORD;
        space.map_or(step, |space| floor + space + 1)
    }

    fn release(&mut self, end: usize, secrets: &Secrets, out: &mut impl FnMut(Record)) {
        let found = secrets.find(&self.window);
        while let Some((mut record, length)) = self.held.pop_front() {
            let part = self.gone..end.min(self.gone + length);
            self.gone = part.end;
            let is_split = part.len() < length;
            if is_split {
                self.held.push_front((record.clone(), length - part.len()));
                if part.is_empty() {
                    break;
                }
                self.leave_counts_to(&mut record);
            }
            if let Some(data) = data_of(&mut record) {
                *data = masked(&self.window, part, &found);
            }
            out(record);
            if is_split {
                break;
            }
        }
        let forgotten = self.context(&found, secrets);
        self.window.drain(..forgotten);
        self.gone -= forgotten;
    }

    /// Shares the `bytes` of an event that is split between its first part and the rest, which waits.
    fn leave_counts_to(&mut self, first: &mut Record) {
        if let (Record::Event(first), Some((Record::Event(rest), length))) =
            (first, self.held.front_mut())
        {
            rest.bytes = rest.bytes.map(|bytes| bytes.min(*length as u64));
            first.bytes = first.bytes.zip(rest.bytes).map(|(all, rest)| all - rest);
        }
    }

    /// Where the bytes begin that may yet turn out to belong to a secret's beginning.
    fn context(&self, found: &[Range<usize>], secrets: &Secrets) -> usize {
        let floor = self.gone.saturating_sub(LONGEST_KEY);
        let gone = &self.window[floor..self.gone];
        let key =
            rfind(gone, b"-----BEGIN").filter(|&at| rfind(&gone[at..], b"-----END").is_none());
        let word = gone.iter().rposition(u8::is_ascii_whitespace).unwrap_or(0);
        let word = floor + word.max(gone.len().saturating_sub(LONGEST_WORD));
        let open = found.iter().find(|secret| secret.end >= self.gone);
        let starts = [
            key.map(|at| floor + at),
            open.map(|secret| secret.start.max(floor)),
            Some(secrets.unfinished_phrase(&self.window)),
        ];
        let start = starts.into_iter().flatten().fold(word, usize::min);
        start.saturating_sub(CONTEXT)
    }
}

pub(super) fn data_of(record: &mut Record) -> Option<&mut Text> {
    match record {
        Record::Output(output) => Some(&mut output.data),
        Record::Event(event) => event.data.as_mut(),
        _ => None,
    }
}
