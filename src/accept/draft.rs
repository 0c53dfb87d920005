//! Writes the `[[accept]]` tables that cover a rule's findings, and as little else as will hold in later runs.

use std::collections::BTreeSet;

use deed_evidence::path::last_name;
use deed_evidence::{Header, Kind, Text};
use deed_verifier::{Ancestor, Citation, RuleReport};
use toml::Value;

/// These built-in rules all begin with the read of a secret, so one accept of that read serves them all.
const AFTER_A_SECRET_READ: [&str; 3] = ["secret-read", "secret-then-network", "secret-sent"];

type Keys = Vec<(&'static str, Value)>;

pub(super) fn tables(rule: &RuleReport, header: &Header, reason: &str) -> Vec<String> {
    let is_secret_read =
        |it: &&Citation| it.event.kind == Kind::Read && AFTER_A_SECRET_READ.contains(&&*rule.id);
    let mut citations = Vec::from_iter(rule.citations.iter().filter(is_secret_read));
    let mut rules = Value::from(AFTER_A_SECRET_READ.to_vec());
    if citations.is_empty() {
        (citations, rules) = (rule.citations.iter().collect(), rule.id.as_str().into());
    }
    let events = citations.into_iter().map(|it| of_event(it, header));
    let files = rule.files.iter();
    let files = files.map(|it| vec![("path", path_glob(&it.path, header).into())]);
    let tables = events
        .chain(files)
        .filter(|keys| !keys.is_empty())
        .map(|keys| {
            let keys = [
                vec![("rule", rules.clone())],
                keys,
                vec![("reason", reason.into())],
            ]
            .concat();
            let lines = keys.iter().map(|(key, value)| format!("{key} = {value}\n"));
            format!("[[accept]]\n{}", String::from_iter(lines))
        });
    BTreeSet::from_iter(tables).into_iter().collect()
}

fn of_event(citation: &Citation, header: &Header) -> Keys {
    let event = &citation.event;
    let paths = event.path.iter().chain(&event.to);
    let mut keys = match &Vec::from_iter(paths.map(|it| path_glob(it, header)))[..] {
        [] => Keys::new(),
        [path] => vec![("path", path.as_str().into())],
        paths => vec![("path", paths.to_vec().into())],
    };
    match (&event.host, event.addr) {
        (Some(host), _) => keys.push(("host", host.to_string().into())),
        (None, Some(addr)) => keys.push(("addr", addr.to_string().into())),
        (None, None) => {}
    }
    keys.extend(of_program(&citation.ancestry));
    keys
}

/// Names the program, and what it was running: the nearest script, such as npm's, or else its first operand.
/// `node` or `python` alone would accept anything that the agent writes.
fn of_program(ancestry: &[Ancestor]) -> Keys {
    // What comes before a tool's command is the agent CLI, which is an ancestor of everything.
    let command = ancestry.iter().rposition(|it| it.command.is_some());
    let Some((own, earlier)) = ancestry[command.unwrap_or(0)..].split_last() else {
        return Keys::new();
    };
    if let Some(script) = &own.script {
        return vec![("exe", name_glob(script))];
    }
    let mut keys = Keys::from_iter(own.exe.iter().map(|exe| ("exe", name_glob(exe))));
    match earlier.iter().rev().find_map(|it| it.script.as_ref()) {
        Some(script) => keys.push(("ancestor", name_glob(script))),
        None => keys.extend(
            own.argv
                .iter()
                .map(|argv| ("argv", argv_start(argv).into())),
        ),
    }
    keys
}

/// A regex for the arguments up to the first that is no flag, such as `python -m pytest`.
fn argv_start(argv: &[Text]) -> String {
    let operand = argv.iter().skip(1).position(|it| !it.starts_with(b"-"));
    let words = argv.iter().take(operand.map_or(argv.len(), |at| at + 2));
    let escaped = |byte: &u8| match *byte as char {
        plain if plain.is_ascii_alphanumeric() || " /-_=:,".contains(plain) => plain.into(),
        mark if mark.is_ascii_punctuation() && !"<>".contains(mark) => format!("\\{mark}"),
        _ => format!("\\x{byte:02x}"),
    };
    let words = words.map(|word| String::from_iter(word.iter().map(escaped)));
    format!("^{}( |$)", Vec::from_iter(words).join(" "))
}

/// Programs lie in other folders on a colleague's machine.
fn name_glob(path: &Text) -> Value {
    format!("**/{}", literal(last_name(path))).into()
}

fn path_glob(path: &Text, header: &Header) -> String {
    for (name, top) in [("$WORKSPACE", &header.workspace), ("~", &header.home)] {
        let rest = path.strip_prefix(&top[..]);
        if let Some(rest) = rest.filter(|it| it.is_empty() || it.starts_with(b"/")) {
            return format!("{name}{}", literal(rest));
        }
    }
    literal(path)
}

/// A glob for just these bytes. A byte that is not UTF-8 cannot be written, so it becomes `?`.
fn literal(bytes: &[u8]) -> String {
    let mut glob = String::new();
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            glob.extend("*?[]{}\\$~".contains(character).then_some('\\'));
            glob.push(character);
        }
        glob.extend(chunk.invalid().iter().map(|_| '?'));
    }
    glob
}
