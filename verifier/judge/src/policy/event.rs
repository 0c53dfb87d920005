//! Parses an `event` leaf, and refuses a key that its kinds never have, such as `port` on a `read`.

use deed_evidence::Kind;
use deed_evidence::toml_file::{Fault, Parsed, Table, Value, number};
use regex::bytes::Regex;

use super::Policy;
use super::values::{self, Address, Mode};
use crate::glob::{name_pattern, secrets};
use crate::model::Kinds;

/// A test of single events. An empty list tests nothing; the numbers are indexes into the policy.
#[derive(Clone, Debug)]
pub(crate) struct EventLeaf {
    pub(crate) kinds: Kinds,
    /// Whether `link` was asked for, and not only as a part of `change`.
    pub(crate) link_source: bool,
    pub(crate) path: Option<usize>,
    /// True if the leaf has no `path` key. Then an event on an IP address passes its `except`.
    pub(crate) path_optional: bool,
    pub(crate) exe: Option<usize>,
    pub(crate) ancestor: Option<usize>,
    pub(crate) argv: Option<usize>,
    /// The program of the process that is signalled.
    pub(crate) target: Option<usize>,
    pub(crate) signal: Vec<u8>,
    pub(crate) addr: Vec<Address>,
    pub(crate) host: Vec<Regex>,
    pub(crate) port: Vec<u16>,
    pub(crate) call: Vec<String>,
    pub(crate) mode: Vec<Mode>,
    pub(crate) result: Wanted,
    pub(crate) at_least: u64,
    /// Whether an agent CLI's housekeeping counts.
    pub(crate) housekeeping: bool,
    /// Whether a gap can make the leaf unknown. If false, only what was recorded is judged.
    pub(crate) gaps: bool,
    /// The name of an extended attribute or of a secret.
    pub(crate) name: Vec<Regex>,
    pub(crate) is: Option<Label>,
    pub(crate) is_not: Option<Label>,
    pub(crate) accepts: Vec<usize>,
}

/// Something that the judge works out about an event. docs/policies.md defines each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Label {
    Secret,
    Outbound,
    PipedDownload,
    Throwaway,
}

const LABELS: [(&str, Label); 4] = [
    ("secret", Label::Secret),
    ("outbound", Label::Outbound),
    ("piped-download", Label::PipedDownload),
    ("throwaway", Label::Throwaway),
];

/// Which calls count: those that succeeded, those that failed, or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wanted {
    Ok,
    Failed,
    Any,
}

const RESULTS: [(&str, Wanted); 3] = [
    ("ok", Wanted::Ok),
    ("failed", Wanted::Failed),
    ("any", Wanted::Any),
];

const KEYS: [&str; 20] = [
    "kind",
    "path",
    "except",
    "exe",
    "ancestor",
    "argv",
    "addr",
    "host",
    "port",
    "call",
    "mode",
    "target",
    "signal",
    "result",
    "at_least",
    "housekeeping",
    "gaps",
    "name",
    "is",
    "is_not",
];

/// Adds the leaf to the policy and gives its index.
pub(super) fn parse(value: &Value<'_>, policy: &mut Policy) -> Parsed<usize> {
    let table = Table::new(value, "event", &KEYS)?;
    if table.entries().is_empty() {
        return Err(Fault::at(value, "this event is empty; give it a `kind`"));
    }
    let leaf = leaf(&table, policy)?;
    policy.events.push(leaf);
    Ok(policy.events.len() - 1)
}

pub(super) fn leaf(table: &Table<'_>, policy: &mut Policy) -> Parsed<EventLeaf> {
    let result = table.keyword("result", "result", &RESULTS)?;
    let result = result.unwrap_or(Wanted::Ok);
    let named = table.strings("kind", kind)?;
    let kinds = match table.get("reason") {
        // An accept takes its kinds from its rule.
        Some(_) => Kinds::ALL,
        None => kinds(table, &named, result)?,
    };
    let is = table.keyword("is", "label", &LABELS)?;
    let is_not = table.keyword("is_not", "label", &LABELS)?;
    if [is, is_not].contains(&Some(Label::Secret)) && policy.secret_selectors.is_none() {
        policy.secret_selectors = Some(policy.selectors.len());
        policy.selectors.extend(secrets::selector_of_each_kind());
    }
    let at_least = table.get("at_least").map(|value| {
        let fix = "`at_least` is a whole number from 1; for \"never\", put the event in `not`";
        number(value, fix, 1, u64::MAX)
    });
    let argv = table.strings("argv", values::argv)?;
    Ok(EventLeaf {
        kinds,
        link_source: named.is_empty() || named.contains(&Kinds::of(&[Kind::Link])),
        path: values::selector(table, "path", Some("except"), policy)?,
        path_optional: table.get("path").is_none(),
        exe: values::selector(table, "exe", None, policy)?,
        ancestor: values::selector(table, "ancestor", None, policy)?,
        argv: (!argv.is_empty()).then(|| {
            policy.argvs.push(argv);
            policy.argvs.len() - 1
        }),
        addr: table.strings("addr", Address::parse)?,
        host: table.strings("host", values::host)?,
        port: table.each("port", |value| {
            let fix = "a port is a whole number from 0 to 65535; list several as [80, 443]";
            number(value, fix, 0, u16::MAX.into()).map(|port| port as u16)
        })?,
        call: table.strings("call", values::call)?,
        mode: table.each("mode", Mode::parse)?,
        target: values::selector(table, "target", None, policy)?,
        signal: table.each("signal", values::signal)?,
        result,
        at_least: at_least.transpose()?.unwrap_or(1),
        housekeeping: table.flag("housekeeping", true)?,
        gaps: table.flag("gaps", true)?,
        name: table.strings("name", name_pattern)?,
        is,
        is_not,
        accepts: Vec::new(),
    })
}

fn kind(word: &str) -> Result<Kinds, String> {
    match Kinds::parse(word)? {
        kinds if kinds.has(Kind::Gap) => Err(
            "a gap is no deed: it makes the rules that it affects `unknown`; remove this kind"
                .into(),
        ),
        kinds => Ok(kinds),
    }
}

/// The kinds that the leaf can match: of those that it names (by default all), the ones with all its keys.
fn kinds(table: &Table<'_>, named: &[Kinds], result: Wanted) -> Parsed<Kinds> {
    let mut groups = match named {
        [] => vec![
            Kinds::ALL
                .without(Kind::Gap)
                .without(Kind::Output)
                .without(Kind::Secret),
        ],
        _ => named.to_vec(),
    };
    for &(key, value) in table.entries() {
        let fits = match key {
            "path" | "except" => Kinds::WITH_PATH.with(Kinds::of(&[Kind::Secret])),
            "name" => Kinds::of(&[Kind::Xattr, Kind::Secret]),
            "addr" => Kinds::SOCKETS,
            "port" => Kinds::SOCKETS.with(Kinds::of(&[Kind::Request, Kind::Secret])),
            "target" | "signal" => Kinds::of(&[Kind::Signal]),
            "host" => Kinds::of(&[Kind::Request, Kind::Secret]),
            "call" => Kinds::of(&[Kind::Privilege, Kind::Mount, Kind::Ptrace]),
            "mode" => Kinds::of(&[Kind::Create, Kind::Mkdir, Kind::Chmod]),
            "result" if result == Wanted::Failed => Kinds::ALL.without(Kind::Exit),
            _ => continue,
        };
        if let Some(unfit) = groups.iter().find(|group| !group.meets(fits)) {
            let message = match key {
                "result" => "an `exit` never fails; remove `result`".into(),
                _ => format!(
                    "`{key}` never applies to {}; remove it, or use a kind that has it: {}",
                    unfit.names(),
                    fits.names()
                ),
            };
            return Err(Fault::at(value, message));
        }
        if let ("addr" | "port", Some(_)) = (key, table.get("path")) {
            let message =
                format!("no socket has both `path` and `{key}`; join two events by `any`");
            return Err(Fault::at(value, message));
        }
        groups
            .iter_mut()
            .for_each(|group| *group = group.shared(fits));
    }
    Ok(groups.into_iter().fold(Kinds::default(), Kinds::with))
}
