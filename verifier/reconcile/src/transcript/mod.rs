//! Reads transcripts into claims, and tells their format by their records.

mod claude;
mod codex;
mod lines;
mod patch;
mod plain;

use std::ops::Range;
use std::time::SystemTime;

use deed_evidence::Transcript;
use serde_json::Value;

use self::lines::Lines;
use super::claim::Claim;
use super::{ReconcileError, counted};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    ClaudeCode,
    Codex,
    Plain,
}

impl Format {
    /// A CLI's format has the name of its profile.
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::Plain => "plain",
        }
    }

    fn of(record: &Value) -> Option<Self> {
        if claude::writes(record) {
            Some(Self::ClaudeCode)
        } else if codex::writes(record) {
            Some(Self::Codex)
        } else {
            plain::writes(record).then_some(Self::Plain)
        }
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
}

/// Records that are dated outside `during` belong to other runs of a resumed conversation.
pub(crate) fn read(
    transcripts: &[Transcript],
    during: Option<Range<SystemTime>>,
) -> Result<Claims, ReconcileError> {
    let (mut format, mut claims) = (None, Vec::new());
    let (mut doubts, mut notes) = (Vec::new(), Vec::new());
    let (mut inside, mut outside) = (0, 0);
    let (mut claude, mut codex) = (claude::Reader::default(), codex::Reader::default());
    for Transcript { name, data } in transcripts {
        let fault = |message: String| ReconcileError::Transcript(format!("{name}{message}"));
        let mut lines = Lines::read(data);
        let mut formats = lines.records.iter().filter_map(|(_, it)| Format::of(it));
        let Some(own) = formats.next() else {
            doubts.push(format!("{name} is in no known format"));
            continue;
        };
        let expected = *format.get_or_insert(own);
        if let Some(other) = formats.chain([own]).find(|&it| it != expected) {
            let names = [expected.name(), other.name()].join(" and ");
            return Err(fault(format!(
                ": the records are of two formats, {names}; give one agent's transcripts"
            )));
        }
        lines.records.retain(|(_, record)| {
            let dated = during
                .as_ref()
                .filter(|_| own != Format::Plain)
                .zip(time(record));
            let within = dated.map(|(during, time)| during.contains(&time));
            inside += u64::from(within == Some(true));
            outside += u64::from(within == Some(false));
            within != Some(false)
        });
        for (line, record) in &lines.records {
            match own {
                Format::ClaudeCode => claude.record(record),
                Format::Codex => codex.record(record),
                Format::Plain => {
                    let claim = plain::claim(record, *line);
                    claims.extend(claim.map_err(|message| fault(format!(":{line}: {message}")))?);
                }
            }
        }
        if let Some(line) = lines.unreadable.first() {
            let count = counted(lines.unreadable.len() as u64, "line");
            doubts.push(format!(
                "{name}:{line}: no JSON ({count} in all), so a call may be unread"
            ));
        }
        notes.extend(
            lines
                .torn
                .then(|| format!("{name}: the last line is cut short, and was left out")),
        );
    }
    let Some(format) = format else {
        let names = Vec::from_iter(transcripts.iter().map(|it| it.name.to_string())).join(", ");
        return Err(ReconcileError::Transcript(format!(
            "{names}: no known format; deed reads Claude Code's and Codex's JSON Lines, and lines \
             like {{\"id\":\"1\",\"tool\":\"shell\",\"command\":\"make\",\"exit_code\":0}}"
        )));
    };
    if outside > 0 && inside == 0 {
        let message =
            "all of the transcript is dated before or after this run; give this run's own";
        return Err(ReconcileError::Transcript(message.into()));
    }
    notes.extend((outside > 0).then(|| {
        format!(
            "left out as dated before or after this run: {}",
            counted(outside, "record")
        )
    }));
    claims.extend(claude.claims.into_iter().chain(codex.finish()));
    // A subagent has a file of its own.
    if claims.iter().all(|claim| claim.time.is_some()) {
        claims.sort_by_key(|claim| claim.time);
    }
    Ok(Claims {
        format,
        claims,
        doubts,
        notes,
    })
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
