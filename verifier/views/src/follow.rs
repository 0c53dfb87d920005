//! Lists a run's events as they are signed, and each finding as it matches.

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek as _, Write};
use std::path::Path;
use std::time::Duration;

use deed_evidence::Record;
use deed_judge::{Labelled, Policy, RuleReport};
use deed_reconcile::{Trust, ViewError};
use serde::Serialize;

use crate::json::write_json;
use crate::show::{HEADING, write_row};
use crate::{Filter, Live, text};

/// How long to wait before looking at the file again.
const PAUSE: Duration = Duration::from_millis(50);

/// Shows a recording until its recorder has ended.
#[derive(Debug)]
pub struct Follow<'a> {
    /// The rules whose matches are shown.
    pub policy: &'a Policy,
    /// The events that are shown.
    pub filter: &'a Filter,
    /// Whether to write one JSON object a line.
    pub as_json: bool,
}

/// What has been written so far.
#[derive(Default)]
struct Shown {
    events: u64,
    rules: BTreeSet<String>,
}

impl Follow<'_> {
    /// Returns whether the recording ended with a seal.
    pub fn show(
        &self,
        path: &Path,
        trust: &Trust,
        out: &mut impl Write,
    ) -> Result<bool, ViewError> {
        let unreadable = |error: io::Error| ViewError::Read(error.into());
        let mut file = File::open(path).map_err(unreadable)?;
        let mut shown = Shown::default();
        let mut pass = |input: &mut dyn Read| {
            Live::with(input, self.policy, trust, |live| {
                self.read(live, &mut shown, out)
            })
        };
        let was_running = is_running(&file);
        match pass(&mut Tail(&file)) {
            // The recorder writes the file anew if it learns of a secret that is already in it.
            Ok(false) | Err(ViewError::Read(_)) if was_running => {
                while is_running(&file) {
                    std::thread::sleep(PAUSE);
                }
                file.rewind().map_err(unreadable)?;
                pass(&mut file)
            }
            ended => ended,
        }
    }

    fn read(
        &self,
        live: &mut Live<'_>,
        shown: &mut Shown,
        out: &mut impl Write,
    ) -> Result<bool, ViewError> {
        let header = live.header().clone();
        let mut passes = self.filter.test(&header);
        if !self.as_json && shown.events == 0 {
            writeln!(out, "{HEADING}")?;
        }
        out.flush()?;
        while let Some((record, is_housekeeping)) = live.next_record()? {
            if let Record::Event(event) = &record
                && event.seq >= shown.events
            {
                shown.events = event.seq + 1;
                if passes(event) && self.as_json {
                    write_json(out, &Labelled(event, is_housekeeping))?;
                    writeln!(out)?;
                } else if passes(event) {
                    write_row(out, event, is_housekeeping)?;
                }
            }
            if live.is_between_frames() {
                self.write_new_findings(live, shown, out)?;
            }
        }
        // Some rules rest on the seal.
        self.write_new_findings(live, shown, out)?;
        Ok(live.is_sealed())
    }

    fn write_new_findings(
        &self,
        live: &mut Live<'_>,
        shown: &mut Shown,
        out: &mut impl Write,
    ) -> io::Result<()> {
        #[derive(Serialize)]
        struct Line<'a> {
            finding: &'a RuleReport,
        }
        for finding in &live.matches() {
            if !shown.rules.insert(finding.id.clone()) {
                continue;
            } else if self.as_json {
                write_json(out, &Line { finding })?;
                writeln!(out)?;
            } else {
                write!(out, "{}", text::finding(finding))?;
            }
        }
        out.flush()
    }
}

/// A file whose end is not the end, while its recorder lives.
struct Tail<'a>(&'a File);

impl Read for Tail<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            // Asked first, so that nothing can be written between the last read and the answer.
            let may_grow = is_running(self.0);
            match self.0.read(buffer)? {
                0 if may_grow && !buffer.is_empty() => std::thread::sleep(PAUSE),
                length => return Ok(length),
            }
        }
    }
}

/// The recorder holds a lock on the evidence until it ends, however it ends.
fn is_running(file: &File) -> bool {
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
}
