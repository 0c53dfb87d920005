//! Lists a recording's events.

use std::io::{self, Write};

use deed_evidence::path::last_name;
use deed_evidence::{Event, Header, Kind, Record, Text};
use deed_judge::Labelled;
use deed_judge::glob::Globs;
use deed_judge::model::{Kinds, Run};
use deed_reconcile::ViewError;

use crate::export::{self, Trace};
use crate::json::write_json;
use crate::{Recording, describe};

pub(crate) const HEADING: &str = "   seq    seconds    pid  program       kind      what";

/// How to list events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ShowFormat {
    /// A table for people.
    Text,
    /// One JSON object a line.
    Jsonl,
    /// A table for spreadsheets.
    Csv,
    /// Chrome's JSON trace format, for Perfetto.
    Perfetto,
    /// No events, but the seal's DSSE envelope, if there is a seal.
    InToto,
}

/// Which events to list.
#[derive(Debug)]
pub struct Filter {
    kinds: Kinds,
    path: Option<Globs>,
}

/// A kind or a glob that is wrong, with the likely fix.
#[derive(Debug, thiserror::Error)]
#[error("{}", describe::inert(.0))]
pub struct FilterError(pub(crate) String);

impl Filter {
    /// Events of any of `kinds` whose `path` or `to` matches any of `globs`, as a policy spells
    /// them. An empty list lets all through.
    pub fn new(kinds: &[String], globs: &[String]) -> Result<Self, FilterError> {
        let named = kinds.iter().map(|word| Kinds::parse(word));
        let named: Vec<_> = named.collect::<Result<_, _>>().map_err(FilterError)?;
        Ok(Self {
            kinds: named.into_iter().reduce(Kinds::with).unwrap_or(Kinds::ALL),
            path: (!globs.is_empty())
                .then(|| Globs::parse(globs))
                .transpose()
                .map_err(FilterError)?,
        })
    }

    /// Whether it lets every event through.
    pub fn is_empty(&self) -> bool {
        self.kinds == Kinds::ALL && self.path.is_none()
    }

    /// The filter as a test of one run's events.
    pub(crate) fn test(&self, header: &Header) -> impl FnMut(&Event) -> bool {
        let mut matcher = self.path.as_ref().map(|globs| globs.matcher(header));
        move |event| {
            let gap_path = event.gap.as_ref().and_then(|gap| gap.path.as_ref());
            let mut paths = event.path.iter().chain(&event.to).chain(gap_path);
            self.kinds.has(event.kind)
                && matcher
                    .as_mut()
                    .is_none_or(|matches| paths.any(|path| matches(path)))
        }
    }
}

impl Recording {
    /// Writes the events that pass `filter` to `out`, which should be buffered.
    pub fn show(
        &self,
        filter: &Filter,
        format: ShowFormat,
        out: &mut impl Write,
    ) -> Result<(), ViewError> {
        let mut trace = None;
        match format {
            ShowFormat::InToto => {
                return Ok(self
                    .file
                    .seal
                    .iter()
                    .try_for_each(|seal| writeln!(out, "{}", seal.envelope))?);
            }
            ShowFormat::Text => writeln!(out, "{HEADING}")?,
            ShowFormat::Csv => export::write_event_heading(out)?,
            ShowFormat::Perfetto => trace = Some(Trace::begin(&self.file.header, out)?),
            ShowFormat::Jsonl => {}
        }
        let mut passes = filter.test(&self.file.header);
        let mut run = Run::new(&self.file.header);
        // An export travels without `verify`'s word, so no filter takes a gap out of it.
        let is_export = matches!(format, ShowFormat::Csv | ShowFormat::Perfetto);
        self.file.each(|record| {
            let Record::Event(event) = record else {
                return Ok(());
            };
            if let Some(trace) = &mut trace {
                trace.before(event, &run.processes, out)?;
            }
            let chore = run.follow(event);
            let is_wanted = is_export && event.kind == Kind::Gap || passes(event);
            match (&trace, format) {
                _ if !is_wanted => Ok(()),
                (Some(trace), _) => trace.mark(event, chore, out),
                (_, ShowFormat::Text) => write_row(out, event, chore),
                (_, ShowFormat::Csv) => export::write_event_row(out, Some(event.seq), event, chore),
                _ => write_json(out, &Labelled(event, chore)).and_then(|()| writeln!(out)),
            }
        })?;
        if let Some(trace) = trace {
            trace.end(&self.implied_gaps(&run.gaps), &run.processes, out)?;
        } else if format == ShowFormat::Csv {
            for gap in self.implied_gaps(&run.gaps) {
                export::write_event_row(out, None, &gap.into(), false)?;
            }
        }
        Ok(())
    }
}

pub(crate) fn write_row(out: &mut impl Write, event: &Event, chore: bool) -> io::Result<()> {
    let program = event.exe.as_deref().map(last_name);
    writeln!(
        out,
        "{:>6} {:>3}.{:06} {:>6}  {:<13} {:<9} {}{}",
        event.seq,
        event.time_ns / 1_000_000_000,
        event.time_ns / 1_000 % 1_000_000,
        event.pid,
        Text::from(program.unwrap_or(b"-")).to_string(),
        event.kind.name(),
        describe::event(event, usize::MAX),
        if chore { " (housekeeping)" } else { "" },
    )
}
