//! Reads transcripts into claims, and tells their format by their records.
//!
//! Each format has a reader, which finds the calls and results in its records. `tools` tells what a call
//! asks for, `results` how it ended, and `ledger` joins the two and counts what could not be read.

mod calls;
mod claude;
mod codex;
mod gemini;
mod items;
mod ledger;
mod lines;
mod opencode;
mod patch;
mod plain;
mod results;
mod script;
mod tools;

use std::ops::Range;
use std::time::SystemTime;

use deed_evidence::Transcript;
use serde_json::Value;

pub(crate) use self::calls::{Call, CallResult, from_calls};
pub(crate) use self::items::key;
use self::ledger::{Ledger, LeftOut};
pub(crate) use self::ledger::{UNTOLD_SCRIPT, Verbatim};
pub(crate) use self::lines::embedded;
use super::claim::Claim;
use super::{ReconcileError, counted};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    ClaudeCode,
    Codex,
    Gemini,
    Opencode,
    Plain,
    /// The calls that the model of an unknown agent asked for.
    Calls,
}

impl Format {
    /// A CLI's format has the name of its profile.
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::Gemini => "gemini-cli",
            Self::Opencode => "opencode",
            Self::Plain => "plain",
            Self::Calls => "calls",
        }
    }

    fn of(record: &Value) -> Option<Self> {
        let formats = [
            (Self::ClaudeCode, claude::writes as fn(&Value) -> bool),
            (Self::Codex, codex::writes),
            (Self::Plain, plain::writes),
            (Self::Gemini, gemini::writes),
            (Self::Opencode, opencode::writes),
        ];
        formats.iter().find(|it| it.1(record)).map(|it| it.0)
    }
}

/// All that an agent said.
#[derive(Debug)]
pub struct Claims {
    pub format: Format,
    pub claims: Vec<Claim>,
    /// Why a claim may be missing.
    pub doubts: Vec<String>,
    pub notes: Vec<String>,
    /// The calls as they are written, for comparison with the gateway's record.
    pub(crate) verbatim: Vec<Verbatim>,
}

/// The state of reading one agent's transcripts.
#[derive(Default)]
struct Readers {
    format: Option<Format>,
    ledger: Ledger,
    claude: claude::Reader,
    codex: codex::Reader,
    gemini: gemini::Reader,
    /// What to mend first in the plain format.
    hint: Option<String>,
    /// How many records are dated inside the run, and outside it.
    inside: u64,
    outside: u64,
}

impl Readers {
    /// Reads one file, and gives the doubts about it.
    fn file(
        &mut self,
        file: &Transcript,
        during: Option<&Range<SystemTime>>,
    ) -> Result<Vec<String>, (usize, String)> {
        // The format is that of the first record that shows one. The error only ends the search.
        let mut own = None;
        let search = lines::read(&file.data, |_, record| {
            own = Format::of(record);
            own.map_or(Ok(()), |_| Err(String::new()))
        });
        let Some(format) = own else {
            return search.map(|_| vec![format!("{} is in no known format", file.name)]);
        };
        let expected = *self.format.get_or_insert(format);
        // Calls that are dated outside the run, and have a record of the run before them.
        let (inside_before, mut misdated) = (self.inside, 0);
        let unread = lines::read(&file.data, |line, record| {
            if let Some(other) = Format::of(record).filter(|&it| it != expected) {
                let names = [expected.name(), other.name()].join(" and ");
                return Err(format!(
                    "the records are of two formats, {names}; give one agent's transcripts"
                ));
            }
            let dated = during.filter(|_| format != Format::Plain).zip(time(record));
            match dated.map(|(during, time)| during.contains(&time)) {
                Some(false) => {
                    self.outside += 1;
                    misdated += u64::from(self.inside > inside_before && looks_like_call(record));
                    return Ok(());
                }
                Some(true) => {
                    self.inside += 1;
                    self.ledger
                        .leave_out(LeftOut::Misdated, std::mem::take(&mut misdated));
                }
                None => {}
            }
            self.record(format, line, record)
        })?;
        let name = &file.name;
        let broken = unread.lines.first().map(|line| {
            let count = counted(unread.lines.len() as u64, "line");
            format!("{name}:{line}: no JSON ({count} in all), so a call may be unread")
        });
        let torn = unread
            .torn
            .then(|| format!("{name}: the last line is cut short, so a call may be unread"));
        Ok(broken.into_iter().chain(torn).collect())
    }

    fn record(&mut self, format: Format, line: usize, record: &Value) -> Result<(), String> {
        let ledger = &mut self.ledger;
        match format {
            Format::ClaudeCode => self.claude.record(record, ledger),
            Format::Codex => self.codex.record(record, ledger),
            Format::Gemini => self.gemini.record(record, ledger),
            Format::Opencode => opencode::record(record, ledger),
            Format::Plain | Format::Calls => match plain::claim(record, line, &mut self.hint)? {
                Some(claim) => ledger.claims.push(claim),
                None => {
                    ledger.leave_out(LeftOut::UnknownRecord, (!plain::is_remark(record)).into())
                }
            },
        }
        Ok(())
    }
}

/// Records that are dated outside `during` belong to other runs of a resumed conversation.
pub(crate) fn read(
    transcripts: &[Transcript],
    during: Option<Range<SystemTime>>,
) -> Result<Claims, ReconcileError> {
    let (mut readers, mut doubts) = (Readers::default(), Vec::new());
    for file in transcripts {
        let fault = |(line, message)| {
            ReconcileError::Transcript(format!("{}:{line}: {message}", file.name))
        };
        doubts.extend(readers.file(file, during.as_ref()).map_err(fault)?);
    }
    let Some(format) = readers.format else {
        let names = Vec::from_iter(transcripts.iter().map(|it| it.name.to_string())).join(", ");
        return Err(ReconcileError::Transcript(format!(
            "{names}: no known format; deed reads the JSON Lines of Claude Code, Codex, Gemini CLI and \
             opencode, and lines like {{\"id\":\"1\",\"tool\":\"shell\",\"command\":\"make\",\"exit_code\":0}}"
        )));
    };
    let Readers {
        mut ledger,
        inside,
        outside,
        ..
    } = readers;
    if outside > 0 && inside == 0 {
        let message =
            "all of the transcript is dated before or after this run; give this run's own";
        return Err(ReconcileError::Transcript(message.into()));
    }
    readers.claude.finish(&mut ledger);
    readers.codex.finish(&mut ledger, false);
    readers.gemini.finish(&mut ledger);
    let mut said = ledger.finish(format);
    said.doubts.append(&mut doubts);
    said.notes.extend(readers.hint);
    said.notes.extend((outside > 0).then(|| {
        let count = counted(outside, "record");
        format!("left out as dated before or after this run: {count}")
    }));
    Ok(said)
}

/// Whether a record has, at any depth, a type or a key that the calls of some agent have.
fn looks_like_call(value: &Value) -> bool {
    const KEYS: [&str; 9] = [
        "arguments",
        "cmd",
        "command",
        "filepath",
        "functioncall",
        "patch",
        "toolcalls",
        "toolinput",
        "toolname",
    ];
    let kind = tools::bare(value["type"].as_str().unwrap_or_default());
    match value {
        _ if kind.ends_with("call") || kind.ends_with("tooluse") => true,
        Value::Array(list) => list.iter().any(looks_like_call),
        Value::Object(fields) => fields.iter().any(|(key, inner)| {
            // A number under such a key only counts calls.
            !inner.is_null() && !inner.is_number() && KEYS.contains(&&*tools::bare(key))
                || looks_like_call(inner)
        }),
        _ => false,
    }
}

fn time(record: &Value) -> Option<SystemTime> {
    humantime::parse_rfc3339(record["timestamp"].as_str()?).ok()
}

/// A tool's result: a string, or a list of parts.
fn text(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten();
    let parts = parts.filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).collect()
}

/// The text from the first `<tag>` to the last `</tag>`.
fn between<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    Some(rest.rsplit_once(&format!("</{tag}>"))?.0)
}

/// A whole number, also where another program has saved it as `3.0` or `"3"`.
fn whole(value: &Value) -> Option<i64> {
    let number = value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok())?;
    (number.fract() == 0.0).then_some(number as i64)
}

/// The whole number that follows `label` at the start of `text`.
fn number_after(text: &str, label: &str) -> Option<i64> {
    let mut words = text
        .strip_prefix(label)?
        .split(|it: char| !it.is_ascii_digit() && it != '-');
    words.next()?.parse().ok()
}
