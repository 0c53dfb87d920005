//! Results and events as RFC 4180 tables, in which a spreadsheet finds no formula.

use std::fmt::Display;
use std::io::{self, Write};

use deed_evidence::Event;
use deed_judge::RuleReport;
use serde::Serialize;

use super::{accepted, flaw, provenance};
use crate::Report;
use crate::describe::{self, inert};
use crate::text::grounds;

/// What begins a formula. East Asian spreadsheets take the full-width forms too.
const FORMULA: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// `text` as one CSV cell: control characters escaped, a `'` before any formula, and quoted if need be.
pub fn csv_cell(text: &str) -> String {
    // Where `;` separates cells, as in much of Europe, a cell can begin after any of them.
    let defuse = |part: &str| match part.trim_start_matches([' ', '"']).starts_with(FORMULA) {
        true => format!("'{part}"),
        false => part.to_owned(),
    };
    let safe = inert(text).replace('\t', "\\t");
    let safe = Vec::from_iter(safe.split(';').map(defuse)).join(";");
    match safe.contains([',', ';', '"']) {
        true => format!("\"{}\"", safe.replace('"', "\"\"")),
        false => safe,
    }
}

fn write_row(out: &mut impl Write, cells: &[String]) -> io::Result<()> {
    let cells = Vec::from_iter(cells.iter().map(|cell| csv_cell(cell)));
    write!(out, "{}\r\n", cells.join(","))
}

fn shown(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// The word that JSON has for a value.
fn word(value: impl Serialize) -> String {
    let value = serde_json::to_value(value).unwrap_or_default();
    value.as_str().unwrap_or_default().into()
}

pub(super) fn write_reports(reports: &[Report], out: &mut impl Write) -> io::Result<()> {
    // New columns come last, for the programs that count them.
    let further = provenance(&Report::default())
        .map(|(name, _)| name)
        .join(",");
    write!(
        out,
        "file,run_id,started,signer,status,evidence,receipt,gaps,rule,severity,verdict,strength,events,detail,accepted,accepted_detail,{further}\r\n"
    )?;
    for report in reports {
        let flaw = flaw(report);
        let run = [
            report.file.to_string(),
            shown(report.run_id.as_ref()),
            shown(report.started.as_ref()),
            shown(report.signer.as_ref().map(|it| &it.fingerprint)),
            format!("{:?}", report.status()).to_lowercase(),
            flaw.map_or("intact", |(word, _)| word).into(),
            word(report.receipt),
            shown(report.error.is_none().then_some(report.gaps.len())),
        ];
        let further = provenance(report).map(|(_, value)| shown(value));
        if report.rules.is_empty() {
            let mut rest = <[String; 8]>::default();
            rest[5] = shown(flaw.map(|(_, why)| why));
            write_row(out, &[&run[..], &rest, &further].concat())?;
        }
        for rule in &report.rules {
            write_row(out, &[&run[..], &rule_cells(rule), &further].concat())?;
        }
    }
    Ok(())
}

fn rule_cells(rule: &RuleReport) -> [String; 8] {
    let one_line = |text: String| Vec::from_iter(text.lines().map(str::trim)).join(" | ");
    [
        rule.id.clone(),
        word(rule.severity),
        word(rule.verdict),
        word(rule.strength),
        rule.events_total.to_string(),
        one_line(grounds(rule).to_string()),
        rule.accepted.to_string(),
        one_line(accepted(rule)),
    ]
}

pub(crate) fn write_event_heading(out: &mut impl Write) -> io::Result<()> {
    write!(
        out,
        "seq,time_ns,kind,process,pid,exe,path,to,addr,host,port,bytes,count,error,source,housekeeping,what\r\n"
    )
}

/// `seq` is `None` for a gap that the header or the seal implies.
pub(crate) fn write_event_row(
    out: &mut impl Write,
    seq: Option<u64>,
    event: &Event,
    chore: bool,
) -> io::Result<()> {
    let cells = [
        shown(seq),
        shown(seq.map(|_| event.time_ns)),
        event.kind.to_string(),
        event.process.to_string(),
        event.pid.to_string(),
        shown(event.exe.as_ref()),
        shown(event.path.as_ref()),
        shown(event.to.as_ref()),
        shown(event.addr),
        shown(event.host.as_ref()),
        shown(event.port),
        shown(event.bytes),
        event.count.to_string(),
        shown(event.error),
        word(event.source),
        chore.to_string(),
        describe::event(event, usize::MAX),
    ];
    write_row(out, &cells)
}
