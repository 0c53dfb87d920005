//! A report as text for people.

use std::cmp::Reverse;
use std::fmt::{self, Display, Formatter};

use deed_evidence::path::last_name;
use deed_judge::{Acceptance, Ancestor, Citation, RuleReport, Strength, Verdict};
use deed_reconcile::{Integrity, Status};

use crate::describe::{self, counted, inert};
use crate::receipts::UNCONFIRMED;
use crate::sequence::UNNUMBERED;
use crate::{Report, Standing, Timestamps};

/// How many reasons are given for a rule that is unknown.
const MAX_REASONS: usize = 3;
const COMMAND_WIDTH: usize = 200;
const ANCESTOR_WIDTH: usize = 48;
const TOOL_WIDTH: usize = 100;
const LABEL_WIDTH: usize = 100;

/// The whole report: the run, who signed it, its summary and the findings.
impl Display for Report {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (Some(signer), None) = (&self.signer, &self.error) else {
            return write!(out, "{}", self.findings());
        };
        let integrity = match self.integrity {
            Some(Integrity::Intact) => "intact",
            _ => "incomplete (no final seal)",
        };
        let name = signer
            .name
            .as_ref()
            .map(|it| format!(" ({})", shortened(it)));
        writeln!(
            out,
            "{}: {integrity}, signed by trusted key {}{}",
            self.file,
            signer.fingerprint,
            name.unwrap_or_default()
        )?;
        writeln!(
            out,
            "  command  {}",
            describe::command(&self.command, COMMAND_WIDTH)
        )?;
        self.write_identity(out)?;
        if let Some(judge) = self.judged_by() {
            writeln!(out, "  judged   by {judge}")?;
        }
        if self.sequence == Some(Standing::Unnumbered) {
            writeln!(out, "  sequence unnumbered: {UNNUMBERED}")?;
        }
        match self.receipt {
            Some(Standing::Unconfirmed) => writeln!(out, "  receipt  unconfirmed: {UNCONFIRMED}")?,
            Some(standing) => writeln!(out, "  receipt  {}", standing.word())?,
            None => {}
        }
        for (key, value) in &self.labels {
            writeln!(out, "  label    {}={}", inert(key), shortened(value))?;
        }
        if let Some(summary) = &self.summary {
            write!(out, "\n{summary}")?;
        }
        write!(out, "\n{}", self.findings())
    }
}

impl Report {
    /// The verifier's version and the policy's digest, if a policy was judged.
    pub fn judged_by(&self) -> Option<String> {
        Some(format!(
            "deed {} with policy {}",
            self.verifier?, self.policy?
        ))
    }

    /// Which run it is, when it was, and on whose word.
    fn write_identity(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let [claimed, id] =
            [&self.started, &self.run_id].map(|s| inert(s.as_deref().unwrap_or("")));
        let started = match &self.timestamps {
            Some(Timestamps::Attested { start, .. }) => start.describe(),
            Some(Timestamps::Unchecked) => {
                format!("{claimed} (claimed; --timestamp-root checks its timestamps)")
            }
            _ => format!("{claimed} (claimed)"),
        };
        let number = self.number.map(|it| format!(", number {it}"));
        let number = number.unwrap_or_default();
        writeln!(out, "  started  {started}, run {id}{number}")?;
        match self.attested() {
            [_, Some(seal)] => writeln!(out, "  sealed   by {}", seal.describe()),
            _ => Ok(()),
        }
    }

    /// The rules that matched or are unknown, the gaps and a last line that sums up, as whole lines.
    pub fn findings(&self) -> impl Display {
        fmt::from_fn(|out| self.write_findings(out))
    }

    fn write_findings(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if let Some(error) = &self.error {
            let word = match (self.standing(), self.status()) {
                (Some(standing), _) if standing.status() == Status::Refused => standing.word(),
                (_, Status::Refused) => "refused",
                _ => "not judged",
            };
            return writeln!(out, "{}: {word}: {error}", self.file);
        }
        let with = |verdict| {
            let mut rules = Vec::from_iter(self.rules_that_are(verdict));
            rules.sort_by_key(|rule| Reverse(rule.severity));
            rules
        };
        let (matched, unknown) = (with(Verdict::Matched), with(Verdict::Unknown));
        for rule in &matched {
            writeln!(out, "{}", finding(rule))?;
        }
        write_unknown(out, &unknown)?;
        // One accept may name several rules, and is shown once.
        let mut accepts: Vec<(String, String)> = Vec::new();
        for rule in &self.rules {
            for accepted in &rule.acceptances {
                let events = grounds(&as_match(rule, accepted)).to_string();
                let text = format!("{}\n{events}", inert(&accepted.reason));
                match accepts.iter_mut().find(|(_, old)| *old == text) {
                    Some((ids, _)) => *ids = format!("{ids}, {}", inert(&rule.id)),
                    None => accepts.push((inert(&rule.id), text)),
                }
            }
        }
        for (ids, text) in accepts {
            writeln!(out, "ACCEPTED {ids}: {text}")?;
        }
        if !self.gaps.is_empty() {
            writeln!(
                out,
                "Gaps in the recording:\n{}",
                describe::gaps(&self.gaps)
            )?;
        }
        if let Some(profile) = &self.profile {
            writeln!(out, "{profile}")?;
        }
        let total = counted(self.rules.len() as u64, "rule");
        match (self.status(), unknown.len()) {
            (Status::Clean, _) => writeln!(out, "Clean: 0 of {total} matched."),
            (Status::Matched, 0) => writeln!(out, "{} of {total} matched.", matched.len()),
            (Status::Matched, n) => {
                writeln!(out, "{} of {total} matched, {n} unknown.", matched.len())
            }
            (_, n) => writeln!(
                out,
                "Not shown to be clean: 0 of {total} matched, {n} unknown."
            ),
        }
    }
}

/// A rule that matched, with its grounds, as whole lines.
pub(crate) fn finding(rule: &RuleReport) -> impl Display {
    fmt::from_fn(|out| {
        write_heading(out, "MATCHED", rule)?;
        write!(out, "{}", grounds(rule))
    })
}

/// What an accept excused, in the form of a match, to be shown as one.
pub(crate) fn as_match(rule: &RuleReport, accepted: &Acceptance) -> RuleReport {
    let mut rule = rule.clone();
    rule.verdict = Verdict::Matched;
    (rule.citations, rule.files) = (accepted.citations.clone(), accepted.files.clone());
    rule.events = accepted.events.clone();
    rule.files_total = match rule.events.is_empty() {
        true => accepted.total,
        false => rule.files.len() as u64,
    };
    rule.events_total = accepted.total - rule.files_total;
    rule
}

/// What a rule matched on, or why it is unknown, as whole indented lines.
pub(crate) fn grounds(rule: &RuleReport) -> impl Display {
    fmt::from_fn(|out| match rule.verdict {
        Verdict::Matched => write_match(out, rule),
        Verdict::Unknown => write_reasons(out, rule),
        Verdict::NotMatched => Ok(()),
    })
}

/// A trial seals whole prompts and policies as labels.
fn shortened(label: &str) -> String {
    let line = label.split('\n').next().unwrap_or_default();
    let shown = String::from_iter(line.chars().take(LABEL_WIDTH));
    match label[shown.len()..].chars().count() as u64 {
        0 => inert(shown),
        rest => format!("{}... ({})", inert(shown), counted(rest, "more character")),
    }
}

fn write_heading(out: &mut Formatter<'_>, word: &str, rule: &RuleReport) -> fmt::Result {
    let title = rule
        .title
        .as_ref()
        .map(|title| format!(": {}", inert(title)));
    let (severity, id) = (rule.severity.name(), inert(&rule.id));
    writeln!(out, "{word} [{severity}] {id}{}", title.unwrap_or_default())
}

fn write_match(out: &mut Formatter<'_>, rule: &RuleReport) -> fmt::Result {
    let doer = |citation: &Citation| (citation.event.process, ancestry(citation));
    for run in rule.citations.chunk_by(|a, b| doer(a) == doer(b)) {
        for citation in run {
            let Citation { event, repeats, .. } = citation;
            let again = (*repeats > 0).then(|| format!(" and {repeats} like it"));
            let deed = describe::cited(citation, COMMAND_WIDTH);
            writeln!(
                out,
                "  {deed}, event {}{}",
                event.seq,
                again.unwrap_or_default()
            )?;
        }
        writeln!(out, "    by {}", ancestry(&run[0]))?;
    }
    let shown: u64 = rule.citations.iter().map(|cited| 1 + cited.repeats).sum();
    write_rest(out, rule.events_total.saturating_sub(shown), "more event")?;
    for file in &rule.files {
        let fate = if file.kept { "" } else { " (thrown away)" };
        let detail = file.detail.as_ref().map(|it| format!(": {it}"));
        let fate = format!("{fate}{}", detail.unwrap_or_default());
        writeln!(
            out,
            "  {} {}{fate}",
            describe::change(file.change),
            file.path
        )?;
    }
    write_rest(out, rule.files_total - rule.files.len() as u64, "more file")?;
    if rule.strength == Strength::Output {
        writeln!(
            out,
            "  this rests on the command's output alone, which it can forge"
        )?;
    } else if rule.citations.is_empty() && rule.files.is_empty() {
        writeln!(out, "  what the rule expects did not happen")?;
    }
    Ok(())
}

/// Rules that are unknown for the same reasons are listed together.
fn write_unknown(out: &mut Formatter<'_>, rules: &[&RuleReport]) -> fmt::Result {
    for (index, first) in rules.iter().enumerate() {
        let alike = |rule: &&&RuleReport| rule.reasons == first.reasons;
        if rules[..index].iter().any(|rule| alike(&rule)) {
            continue;
        }
        for rule in rules.iter().filter(alike) {
            write_heading(out, "UNKNOWN", rule)?;
        }
        writeln!(out, "{}", grounds(first))?;
    }
    Ok(())
}

fn write_reasons(out: &mut Formatter<'_>, rule: &RuleReport) -> fmt::Result {
    for reason in rule.reasons.iter().take(MAX_REASONS) {
        writeln!(out, "  why: {reason}")?;
    }
    if rule.reasons.len() > MAX_REASONS {
        writeln!(out, "  and for more reasons")?;
    }
    Ok(())
}

fn write_rest(out: &mut Formatter<'_>, count: u64, noun: &str) -> fmt::Result {
    match count {
        0 => Ok(()),
        _ => writeln!(out, "  and {}", counted(count, noun)),
    }
}

fn ancestry(citation: &Citation) -> String {
    let program = |ancestor: &Ancestor| {
        let name = match (&ancestor.argv, &ancestor.exe) {
            _ if let Some(command) = &ancestor.command => {
                describe::tool_command(command, TOOL_WIDTH)
            }
            (Some(argv), exe) if !argv.is_empty() => {
                // A program chooses its own argv[0], so name the binary where that could mislead.
                let line = describe::command(argv, ANCESTOR_WIDTH);
                match exe.as_ref().filter(|exe| {
                    !last_name(exe).starts_with(last_name(&argv[0]))
                        || last_name(&argv[0]).is_empty()
                }) {
                    Some(exe) => return format!("{line} (pid {}, {exe})", ancestor.pid),
                    None => line,
                }
            }
            (_, Some(exe)) => exe.to_string(),
            _ => "an unknown program".into(),
        };
        format!("{name} (pid {})", ancestor.pid)
    };
    let mut programs: Vec<_> = describe::ancestors(citation).map(program).collect();
    if programs.is_empty() {
        return format!("pid {}", citation.event.pid);
    }
    if citation.ancestors_left_out > 0 {
        programs.insert(1, format!("{} more", citation.ancestors_left_out));
    }
    programs.join(" > ")
}
