//! The result of a reconciliation, for people and for programs.

use std::fmt;

use deed_evidence::{Event, Kind, Text};
use deed_judge::Labelled;
use deed_reconcile::{Act, Difference, End, Finding, Reconciled, Standing, Status};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::configured;
use crate::describe::{self, counted};

/// How many characters of a command, and how many deeds below one line, the text shows.
const WIDTH: usize = 120;
const DEEDS: usize = 6;

/// Each of an agent's claims with its status, and the deeds that none explains.
/// It displays as text that is safe for a terminal, and serializes as `deed reconcile --format json`.
#[derive(Debug)]
pub struct Reconciliation(pub(crate) Reconciled);

impl Reconciliation {
    /// The result in one word: [`Status::Matched`] for a discrepancy.
    pub fn status(&self) -> Status {
        self.0.status()
    }

    fn write_summary(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |standing| {
            self.0
                .findings
                .iter()
                .filter(|it| it.standing == standing)
                .count()
        };
        let word = match self.status() {
            Status::Clean => "Agreed",
            Status::Unknown => "Unknown",
            _ => "Discrepancy",
        };
        let calls = counted(self.0.findings.len() as u64, "call");
        write!(
            out,
            "{word}: {} of {calls} confirmed",
            count(Standing::Confirmed)
        )?;
        for standing in [
            Standing::Contradicted,
            Standing::NotObserved,
            Standing::Unknown,
        ] {
            if count(standing) > 0 {
                write!(out, ", {} {}", count(standing), name(standing))?;
            }
        }
        match self.0.unclaimed.len() {
            0 => write!(out, "; nothing unclaimed")?,
            count => write!(out, "; {} unclaimed", counted(count as u64, "deed"))?,
        }
        if !self.0.differences.is_empty() {
            let calls = counted(self.0.differences.len() as u64, "call");
            write!(
                out,
                "; the transcript differs from the gateway's record in {calls}"
            )?;
        }
        if self.0.housekeeping > 0 {
            write!(
                out,
                "; {} of housekeeping",
                counted(self.0.housekeeping as u64, "event")
            )?;
        }
        writeln!(out, ".")
    }
}

fn name(standing: Standing) -> &'static str {
    match standing {
        Standing::Confirmed => "confirmed",
        Standing::Unknown => "unknown",
        Standing::NotObserved => "not observed",
        Standing::Contradicted => "contradicted",
    }
}

/// Escaped, and cut to the width.
pub(crate) fn short(text: impl AsRef<[u8]>) -> String {
    let text = Text::from(text.as_ref()).to_string();
    match text.char_indices().nth(WIDTH) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

/// What a call was about, under the name that this has in JSON.
pub(crate) fn subject(act: &Act) -> Option<(&'static str, &str)> {
    match act {
        Act::Shell(shell) => Some(("command", &shell.command)),
        Act::Files(files) => Some(("path", &files.first()?.path)),
        Act::Search(pattern) => Some(("pattern", pattern)),
        Act::Fetch(url) => Some(("url", url)),
        Act::Opaque => None,
    }
}

/// The reason for a claim's status, and how its command really ended.
pub(crate) fn explanation(finding: &Finding) -> Option<String> {
    let end = finding.end.map(|end| format!("it {end}"));
    match (&finding.reason, end) {
        (Some(reason), Some(end)) if !reason.ends_with(&end) => Some(format!("{reason}; {end}")),
        (reason, end) => reason.clone().or(end),
    }
}

/// A call in one line.
fn call_line(claim: &deed_reconcile::Claim) -> String {
    let about = subject(&claim.act).map_or(String::new(), |it| format!(": {}", short(it.1)));
    let more = match &claim.act {
        Act::Files(files) if files.len() > 1 => format!(" and {} more", files.len() - 1),
        _ => String::new(),
    };
    format!("{} {}{about}{more}", short(&claim.id), short(&claim.tool))
}

pub(crate) fn write_deeds<'a>(
    out: &mut fmt::Formatter<'_>,
    deeds: impl Iterator<Item = &'a Event>,
) -> fmt::Result {
    // Making a file and writing it are one deed to a reader, and changes matter more than programs.
    let mut deeds = Vec::from_iter(deeds);
    deeds.dedup_by(|next, kept| next.kind == Kind::Write && next.path == kept.path);
    deeds.sort_by_key(|deed| deed.kind == Kind::Exec);
    for deed in deeds.iter().take(DEEDS) {
        writeln!(out, "{:16}{}", "", describe::deed(deed, WIDTH))?;
    }
    if deeds.len() > DEEDS {
        writeln!(
            out,
            "{:16}and {} more, which --format json lists",
            "",
            deeds.len() - DEEDS
        )?;
    }
    Ok(())
}

impl fmt::Display for Reconciliation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (claim, finding) in self.0.claims() {
            writeln!(out, "{:<14}{}", name(finding.standing), call_line(claim))?;
            if let Some(reason) = explanation(finding) {
                writeln!(out, "{:16}{reason}", "")?;
            }
            let has_news = claim.shell().is_some() || finding.has_server;
            let is_news = |it: &&Event| it.kind != Kind::Exec && has_news;
            write_deeds(out, finding.effects.iter().filter(is_news))?;
        }
        for listed in self.0.configured.iter().filter(|it| it.is_used()) {
            configured::write(out, listed)?;
        }
        let mut below = foldhash::HashMap::<_, Vec<_>>::default();
        for deed in &self.0.unclaimed {
            below.entry(deed.under).or_default().push(deed);
        }
        for deed in below.get(&None).into_iter().flatten() {
            let what = match &deed.command {
                Some(command) => format!("command: {}", short(&**command)),
                None if let Some(reply) = &deed.event.data => {
                    format!("MCP call, answered with: {}", short(reply.trim_ascii()))
                }
                None => describe::deed(&deed.event, WIDTH),
            };
            let word = if deed.certain {
                "unclaimed"
            } else {
                "unclaimed?"
            };
            writeln!(out, "{word:<14}{what} (event {})", deed.event.seq)?;
            let parts = below.get(&Some(deed.event.seq)).into_iter().flatten();
            write_deeds(out, parts.map(|it| &it.event))?;
        }
        for Difference { claim, reason } in &self.0.differences {
            writeln!(
                out,
                "{:<14}{}\n{:16}{reason}",
                "differs",
                call_line(claim),
                ""
            )?;
        }
        let gaps = self.0.gaps.iter().map(ToString::to_string);
        for doubt in gaps.chain(self.0.said.doubts.iter().cloned()) {
            writeln!(out, "{:<14}{doubt}", "gap")?;
        }
        for note in &self.0.said.notes {
            writeln!(out, "{:<14}{note}", "note")?;
        }
        if let Some(profile) = &self.0.profile {
            writeln!(out, "{profile}")?;
        }
        self.write_summary(out)
    }
}

impl Serialize for Reconciliation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let claims = self.0.claims().map(|(claim, finding)| {
            let effects = Vec::from_iter(finding.effects.iter().map(|it| Labelled(it, false)));
            let mut fields = json!({"id": claim.id, "tool": claim.tool, "status": finding.standing,
                "reason": finding.reason, "events": finding.events, "processes": finding.processes,
                "effects": effects});
            match finding.end {
                Some(End::Status(status)) => fields["exit_status"] = status.into(),
                Some(End::Signal(signal)) => fields["signal"] = signal.into(),
                None => {}
            }
            if let Some((name, text)) = subject(&claim.act) {
                fields[name] = text.into();
            }
            fields
        });
        let unclaimed = self.0.unclaimed.iter().map(|deed| {
            let mut fields = json!(Labelled(&deed.event, false));
            (fields["under"], fields["certain"]) = (json!(deed.under), deed.certain.into());
            if let Some(command) = &deed.command {
                fields["command"] = json!(command);
            }
            fields
        });
        let differences = self
            .0
            .differences
            .iter()
            .map(|Difference { claim, reason }| {
                let mut fields = json!({"id": claim.id, "tool": claim.tool, "reason": reason});
                if let Some((name, text)) = subject(&claim.act) {
                    fields[name] = text.into();
                }
                fields
            });
        let conversation = &self.0.conversation;
        json!({"run_id": self.0.run_id, "format": self.0.said.format.name(),
            "claims": Value::from_iter(claims), "unclaimed": Value::from_iter(unclaimed),
            "differences": Value::from_iter(differences),
            "prompt": conversation.asked(), "last_reply": conversation.last_reply(),
            "configured": Value::from_iter(self.0.configured.iter().map(configured::to_json)),
            "housekeeping": self.0.housekeeping, "gaps": self.0.gaps, "doubts": self.0.said.doubts,
            "notes": self.0.said.notes, "profile": self.0.profile})
        .serialize(serializer)
    }
}
