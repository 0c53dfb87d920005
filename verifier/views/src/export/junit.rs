//! Results as JUnit XML: a suite for each recording, and a test for each rule.

use std::io::{self, Write};

use deed_judge::Verdict;

use super::{accepted, flaw, provenance, unchecked};
use crate::Report;
use crate::describe::{self, counted, inert};
use crate::text::grounds;

struct Case {
    name: String,
    outcome: Option<Outcome>,
    /// What accepts excused. It does not change the outcome.
    accepted: String,
}

struct Outcome {
    /// `failure`, `error` or `skipped`.
    element: &'static str,
    kind: &'static str,
    message: String,
    body: String,
}

pub(super) fn write(reports: &[Report], out: &mut impl Write) -> io::Result<()> {
    let suites = Vec::from_iter(reports.iter().map(cases));
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    let counts = counts_of(suites.iter().flatten());
    writeln!(out, r#"<testsuites name="deed" {counts}>"#)?;
    let unchecked = unchecked(reports);
    for (report, cases) in reports.iter().zip(&suites) {
        let (file, counts) = (xml(&report.file.to_string()), counts_of(cases.iter()));
        writeln!(out, r#"  <testsuite name="{file}" {counts} time="0">"#)?;
        writeln!(out, "    <properties>")?;
        let seal = report.seal.map(|seal| seal.to_string());
        let receipt = report.receipt.map(|it| it.word());
        let profile = report.profile.as_ref().map(ToString::to_string);
        let further = provenance(report);
        let further = further.iter().map(|(name, it)| (*name, it.as_deref()));
        let properties = [
            ("profile", profile.as_deref()),
            ("run_id", report.run_id.as_deref()),
            ("started", report.started.as_deref()),
            ("signer", report.signer.as_ref().map(|it| &*it.fingerprint)),
            ("seal", seal.as_deref()),
            ("receipt", receipt.or(unchecked)),
        ];
        for (name, value) in properties.into_iter().chain(further) {
            if let Some(value) = value.map(xml) {
                writeln!(out, r#"      <property name="{name}" value="{value}"/>"#)?;
            }
        }
        writeln!(out, "    </properties>")?;
        for case in cases {
            write_case(out, &file, case)?;
        }
        writeln!(out, "  </testsuite>")?;
    }
    writeln!(out, "</testsuites>")
}

/// An unknown rule is an `error`: CI servers show a skipped test as green.
fn cases(report: &Report) -> Vec<Case> {
    let mut cases = vec![Case {
        name: "the evidence is genuine and whole".into(),
        accepted: String::new(),
        outcome: flaw(report).map(|(kind, why)| Outcome {
            element: "error",
            kind,
            message: format!("{kind}: {why}"),
            body: String::new(),
        }),
    }];
    // A gap that could affect a rule has made that rule an error.
    cases.extend((!report.gaps.is_empty()).then(|| Case {
        name: "nothing was missed".into(),
        accepted: String::new(),
        outcome: Some(Outcome {
            element: "skipped",
            kind: "gaps",
            message: format!(
                "the recording has {}",
                counted(report.gaps.len() as u64, "gap")
            ),
            body: describe::gaps(&report.gaps),
        }),
    }));
    cases.extend(report.rules.iter().map(|rule| {
        let title = rule.title.as_ref().unwrap_or(&rule.id);
        let outcome = |element, kind| Outcome {
            element,
            kind,
            message: format!("{kind} [{}]: {title}", rule.severity.name()),
            body: grounds(rule).to_string(),
        };
        Case {
            name: rule.id.clone(),
            accepted: accepted(rule),
            outcome: match rule.verdict {
                Verdict::NotMatched => None,
                Verdict::Unknown => Some(outcome("error", "unknown")),
                Verdict::Matched => Some(outcome("failure", "matched")),
            },
        }
    }));
    cases
}

fn counts_of<'a>(cases: impl Iterator<Item = &'a Case> + Clone) -> String {
    let outcomes = cases.clone().filter_map(|case| case.outcome.as_ref());
    let [failures, errors, skipped] = ["failure", "error", "skipped"]
        .map(|element| outcomes.clone().filter(|it| it.element == element).count());
    let tests = cases.count();
    format!(r#"tests="{tests}" failures="{failures}" errors="{errors}" skipped="{skipped}""#)
}

fn write_case(out: &mut impl Write, file: &str, case: &Case) -> io::Result<()> {
    let name = xml(&case.name);
    write!(
        out,
        r#"    <testcase classname="{file}" name="{name}" time="0""#
    )?;
    if case.outcome.is_none() && case.accepted.is_empty() {
        return writeln!(out, "/>");
    }
    writeln!(out, ">")?;
    let lines = |text: &str| Vec::from_iter(text.lines().map(xml)).join("\n");
    if let Some(outcome) = &case.outcome {
        let Outcome { element, kind, .. } = outcome;
        let (message, body) = (xml(&outcome.message), lines(&outcome.body));
        writeln!(
            out,
            "      <{element} type=\"{kind}\" message=\"{message}\">{body}</{element}>"
        )?;
    }
    if !case.accepted.is_empty() {
        let text = lines(&case.accepted);
        writeln!(out, "      <system-out>{text}</system-out>")?;
    }
    writeln!(out, "    </testcase>")
}

/// One line, for an attribute or an element. `inert` escapes every character that XML forbids.
fn xml(text: &str) -> String {
    let entities = [
        ('&', "&amp;"),
        ('<', "&lt;"),
        ('>', "&gt;"),
        ('"', "&quot;"),
    ];
    let escape = |text: String, (character, entity): (char, &str)| text.replace(character, entity);
    entities.into_iter().fold(inert(text), escape)
}
