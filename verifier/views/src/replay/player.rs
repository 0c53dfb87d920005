//! A place on a tape, and the emulated terminal as it was there.

use std::num::NonZeroU16;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use deed_evidence::Stream;

use super::{Entry, Item, Tape, size_of_terminal};

/// The largest terminal that is emulated, in rows and columns: the command can set any size.
const LARGEST: (u16, u16) = (200, 500);
/// The emulator takes output in pieces of this size, so that the player can stop between them.
const PIECE_BYTES: usize = 256;

/// Moves over a [`Tape`]. It has no clock of its own: its caller says where to go.
pub struct Player<'a> {
    pub(super) tape: &'a Tape,
    pub(super) terminal: vt100::Parser,
    /// The size for output that went to no terminal.
    pane: (u16, u16),
    time: Duration,
    /// How many entries lie before the place.
    pub(super) wanted: usize,
    /// How many entries the terminal has had, and how many bytes of the next.
    played: (usize, usize),
    pub(super) unfolded: bool,
    /// Whether the emulator has failed on some output, and was begun afresh.
    pub(super) has_failed: bool,
}

impl<'a> Player<'a> {
    /// At the start. `unfolded` shows routine events too.
    pub fn new(tape: &'a Tape, unfolded: bool) -> Self {
        Self {
            tape,
            terminal: vt100::Parser::default(),
            pane: (24, 80),
            time: Duration::ZERO,
            wanted: 0,
            played: (0, 0),
            unfolded,
            has_failed: false,
        }
    }

    /// How long after the command's start the place is.
    pub fn time(&self) -> Duration {
        self.time
    }

    /// The time of the last entry.
    pub fn length(&self) -> Duration {
        self.tape
            .entries
            .last()
            .map_or(Duration::ZERO, |it| it.time)
    }

    /// Whether nothing lies after the place.
    pub fn is_at_end(&self) -> bool {
        self.wanted == self.tape.entries.len()
    }

    /// Shows or hides the routine events.
    pub fn toggle_folding(&mut self) {
        self.unfolded = !self.unfolded;
    }

    /// Goes to a time, or to the end if it is past that.
    pub fn seek(&mut self, time: Duration) {
        self.time = time.min(self.length());
        self.go(self.tape.entries.partition_point(|it| it.time <= time));
    }

    /// Goes on or back by one event or piece of output that is shown.
    pub fn step(&mut self, forward: bool) {
        let entries = &self.tape.entries;
        let shown = |&index: &usize| self.shows(&entries[index]);
        let last = match forward {
            true => (self.wanted..entries.len())
                .find(shown)
                .or(entries.len().checked_sub(1)),
            false => (0..self.wanted).rev().filter(shown).nth(1),
        };
        self.time = last.map_or(Duration::ZERO, |index| entries[index].time);
        self.go(last.map_or(0, |index| index + 1));
    }

    /// Gives the terminal a little more of the output before the place, and says whether it has it all.
    /// A few bytes can ask for much work, so the caller can answer keys in between.
    pub fn catch_up(&mut self) -> bool {
        let (index, offset) = self.played;
        let ahead = &self.tape.entries[index..self.wanted];
        let next = ahead
            .iter()
            .enumerate()
            .find_map(|(skipped, it)| match &it.item {
                Item::Output(stream, data) => Some((index + skipped, *stream, data)),
                Item::Event { .. } => None,
            });
        let Some((index, stream, data)) = next else {
            self.played = (self.wanted, 0);
            return true;
        };
        let end = data.len().min(offset + PIECE_BYTES);
        let is_within_character = |byte: &&u8| **byte & 0xc0 == 0x80;
        let end = end
            + data[end..]
                .iter()
                .take(3)
                .take_while(is_within_character)
                .count();
        // A command must not be able to hide the rest of its run behind a fault of the emulator.
        if catch_unwind(AssertUnwindSafe(|| self.feed(stream, &data[offset..end]))).is_err() {
            (self.terminal, self.has_failed) = (vt100::Parser::default(), true);
        }
        self.played = if end == data.len() {
            (index + 1, 0)
        } else {
            (index, end)
        };
        false
    }

    pub(super) fn shows(&self, entry: &Entry) -> bool {
        self.unfolded || !matches!(entry.item, Item::Event { folded: true, .. })
    }

    pub(super) fn set_pane(&mut self, pane: (u16, u16)) {
        if std::mem::replace(&mut self.pane, pane) != pane {
            self.rewind();
        }
    }

    fn go(&mut self, wanted: usize) {
        self.wanted = wanted;
        if (wanted, 0) < self.played {
            self.rewind();
        }
    }

    fn rewind(&mut self) {
        (self.terminal, self.played) = (vt100::Parser::default(), (0, 0));
        self.has_failed = false;
    }

    fn feed(&mut self, stream: Stream, bytes: &[u8]) {
        let recorded = size_of_terminal(stream).or(self.tape.terminal_size);
        let (rows, columns) = recorded.unwrap_or(self.pane);
        // Two cells, so that a wide character fits.
        let fit = |size: u16, most| NonZeroU16::new(size.clamp(2, most)).unwrap_or(NonZeroU16::MIN);
        let size = (fit(rows, LARGEST.0), fit(columns, LARGEST.1));
        if self.terminal.screen().size() != size {
            self.terminal.set_size(size.0, size.1);
        }
        // The emoji selector widens a cell that is already drawn, which can make the emulator panic.
        let mut bytes = bytes.to_vec();
        while let Some(at) = memchr::memmem::find(&bytes, "\u{fe0f}".as_bytes()) {
            bytes.drain(at..at + 3);
        }
        if matches!(stream, Stream::Terminal { .. }) {
            return self.terminal.process(&bytes);
        }
        // A terminal's driver would have put a carriage return before each line feed.
        for (index, line) in bytes.split(|&byte| byte == b'\n').enumerate() {
            self.terminal.process(if index > 0 { b"\r\n" } else { b"" });
            self.terminal.process(line);
        }
    }
}
