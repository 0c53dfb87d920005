//! Judges a recording that is still being written.

use std::cell::Cell;
use std::io::{self, Read};

use deed_evidence::{Event, Header, Reader, Record};
use deed_judge::{Judge, Policy, RuleReport, Verdict};
use deed_reconcile::{Trust, ViewError};

/// A recording, judged as far as it has been read.
pub struct Live<'a> {
    reader: Reader<Counted<'a>>,
    judge: Judge<'a>,
    position: &'a Cell<u64>,
    accept_syscall: bool,
}

struct Counted<'a> {
    input: &'a mut dyn Read,
    position: &'a Cell<u64>,
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.position.set(self.position.get() + length as u64);
        Ok(length)
    }
}

impl Live<'_> {
    /// Reads the header, and has `work` read on.
    pub fn with<T>(
        mut input: impl Read,
        policy: &Policy,
        trust: &Trust,
        work: impl FnOnce(&mut Live<'_>) -> Result<T, ViewError>,
    ) -> Result<T, ViewError> {
        let position = &Cell::new(0);
        let input = &mut input;
        let reader = Reader::open(Counted { input, position }, &trust.keys);
        let reader = reader.map_err(ViewError::Read)?;
        let header = trust.applied_to(reader.header());
        let own = policy.needs_sealed().then(|| policy.with_sealed(&header));
        let sealed = (own.transpose()).map_err(|error| ViewError::Absent(error.to_string()))?;
        work(&mut Live {
            reader,
            judge: Judge::new(sealed.as_ref().unwrap_or(policy), &header),
            position,
            accept_syscall: trust.accept_syscall,
        })
    }

    /// Reads and judges the first `length` bytes, which must end where a frame does.
    pub fn read_to(&mut self, length: u64) -> Result<(), ViewError> {
        while self.position.get() < length || !self.is_between_frames() {
            if self.next_record()?.is_none() {
                return Err(ViewError::Absent("the recording ends too soon".into()));
            }
        }
        Ok(())
    }

    /// Judges an event that is not in the recording.
    pub fn suppose(&mut self, event: Event) {
        self.judge.record(&Record::Event(event));
    }

    /// The rules that have matched so far.
    pub fn matches(&mut self) -> Vec<RuleReport> {
        let summary = self.reader.seal().map(|seal| &seal.summary);
        let (mut rules, _) = self.judge.verdicts(summary, self.accept_syscall);
        rules.retain(|rule| rule.verdict == Verdict::Matched);
        rules
    }

    /// Judges the next record, and gives it with whether it is housekeeping.
    pub(crate) fn next_record(&mut self) -> Result<Option<(Record, bool)>, ViewError> {
        let record = self.reader.next_record().map_err(ViewError::Read)?;
        Ok(record.map(|record| {
            let is_housekeeping = self.judge.record(&record);
            (record, is_housekeeping)
        }))
    }

    pub(crate) fn header(&self) -> &Header {
        self.reader.header()
    }

    pub(crate) fn is_between_frames(&self) -> bool {
        self.reader.is_between_frames()
    }

    pub(crate) fn is_sealed(&self) -> bool {
        self.reader.seal().is_some()
    }
}
