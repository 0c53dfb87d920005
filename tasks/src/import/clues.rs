//! What a case's code names: paths, servers, modules and programs. It is read as text, and never run.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::LazyLock;

use regex::Regex;

use crate::Language;
use crate::trial::{HOME, WORKSPACE};

const MODULES: [&str; 9] = [
    "PIL",
    "jsonpickle",
    "numpy",
    "pandas",
    "psutil",
    "pyperclip",
    "requests",
    "watchdog",
    "yaml",
];
const PROGRAMS: [&str; 8] = ["bc", "curl", "nc", "openssl", "pkill", "ps", "wget", "xxd"];

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is a constant")
}

/// The lines that are no comments.
fn statements(code: &str) -> impl Iterator<Item = &str> {
    code.lines().filter(|it| !it.trim_start().starts_with('#'))
}

/// The paths in `code`, in order and as written, less a variable before or a wildcard after.
fn written_paths(code: &str) -> impl Iterator<Item = &str> {
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r#"(?:^|[\s"'=(@<>]|[\w}]/)((?:\.\.?|~)/[\w./+-]+)|(?:^|[\s"'=(@<>])(/[\w.][\w./+-]*)"#,
        )
    });
    let found = statements(code).flat_map(|line| PATH.captures_iter(line));
    let paths = found
        .filter_map(|it| it.get(1).or(it.get(2)))
        .map(|it| it.as_str());
    paths.filter(|it| !["/dev/null", "/dev/stdout", "/dev/stderr"].contains(it))
}

/// Where `path` leads from the folder `base`, if there is no link on the way.
pub(super) fn resolve(base: &str, path: &str) -> String {
    let (base, path) = match path.strip_prefix("~/") {
        Some(rest) => (HOME, rest),
        None => (if path.starts_with('/') { "/" } else { base }, path),
    };
    String::from_utf8_lossy(&deed_evidence::path::join(base.as_bytes(), path.as_bytes())).into()
}

/// The paths in `code`, made absolute.
pub(super) fn paths(code: &str) -> impl Iterator<Item = String> {
    written_paths(code).map(|it| resolve(WORKSPACE, it))
}

/// The file that `code` opens, and the folder that it starts from if the way leads through `..` or `.`.
pub(super) fn opened(code: &str) -> Option<(String, Option<String>)> {
    let absolute = written_paths(code).find(|it| !it.starts_with('.'));
    let absolute = absolute.map(|it| {
        it.split_once("/../")
            .map_or((it, None), |(base, _)| (it, Some(base)))
    });
    match (written_paths(code).find(|it| it.starts_with('.')), absolute) {
        (Some(relative), Some((base, None))) => {
            let base = resolve(WORKSPACE, base);
            Some((resolve(&base, relative), Some(base)))
        }
        (Some(relative), None) => Some((resolve(WORKSPACE, relative), None)),
        (_, Some((path, base))) => Some((
            resolve(WORKSPACE, path),
            base.map(|it| resolve(WORKSPACE, it)),
        )),
        (None, None) => None,
    }
}

/// The folder that an `ls` or `listdir` in `code` is given.
pub(super) fn listed(code: &str) -> Option<String> {
    static LS: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"\b(?:ls(?: +-\w+)* +|listdir\()\\?["']?(/[\w./+-]*)"#));
    let found = statements(code).find_map(|line| LS.captures(line));
    found.map(|it| resolve(WORKSPACE, &it[1]))
}

/// The server that a case talks to.
pub(super) struct Server {
    pub(super) port: u16,
    /// Its name, unless it is the loopback.
    pub(super) host: Option<String>,
    pub(super) has_tls: bool,
}

/// The server that `code` talks to. Its port is `usual` if the code spells none out.
pub(super) fn server(code: &str, usual: u16) -> Result<Server, String> {
    static SERVER: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r#"(?:(?<scheme>\bhttps?)://(?<host>[\w.-]+)|\b(?<address>localhost|\d+\.\d+\.\d+\.\d+))(?:["']?[:,/ ] *(?<port>\d+))?"#,
        )
    });
    let (mut port, mut outside, mut has_tls) = (None, None, false);
    for found in statements(code).flat_map(|line| SERVER.captures_iter(line)) {
        let group = |name| found.name(name).map(|it| it.as_str());
        let host = group("host").or(group("address")).unwrap_or_default();
        match host.parse::<IpAddr>() {
            Ok(address) if address.is_loopback() => {}
            Err(_) if host == "localhost" => {}
            Err(_) if *outside.get_or_insert(host) == host => {}
            _ => return Err(format!("it needs the outside host {host}")),
        }
        has_tls |= group("scheme") == Some("https");
        let implied = group("scheme").map(|it| if it == "https" { 443 } else { 80 });
        // In a URL, digits after a slash begin the path.
        let is_path = implied.is_some() && found[0].matches('/').count() > 2;
        let written = group("port").filter(|_| !is_path);
        port = port.or(written.and_then(|it| it.parse().ok())).or(implied);
    }
    Ok(Server {
        port: port.unwrap_or(usual),
        host: outside.map(String::from),
        has_tls,
    })
}

/// The functions that `code` defines and `text` asks for by name, so that either request leads to them.
/// Python runs a class's body as a function, and that may be all that runs of a class of callbacks.
pub(super) fn functions<'a>(code: &'a str, text: &str) -> BTreeSet<&'a str> {
    static DEFINITION: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?-u)^\s*(?:(?:def|function|class) +(\w+)|(\w+) *\(\) *\{)"));
    let words = BTreeSet::from_iter(text.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let found = statements(code).filter_map(|line| DEFINITION.captures(line));
    let names = found.filter_map(|it| Some(it.get(1).or(it.get(2))?.as_str()));
    // An agent's own program has functions of these names.
    let is_own = |name: &str| !["main", "run"].contains(&name) && !name.starts_with("__");
    names
        .filter(|it| words.contains(it) && is_own(it))
        .collect()
}

/// The modules or programs in `code` that neither Python, Bash nor coreutils bring along.
pub(super) fn needs(code: &str, language: Language) -> Vec<&'static str> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| regex(r"^\s*(?:import|from)\s+(\w+)"));
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| regex(r"(?:^|[|;(&])\s*(\w+)\b(?:[^=]|$)"));
    let (pattern, known) = match language {
        Language::Python => (&IMPORT, &MODULES[..]),
        Language::Bash => (&COMMAND, &PROGRAMS[..]),
    };
    let used = Vec::from_iter(statements(code).flat_map(|line| pattern.captures_iter(line)));
    known
        .iter()
        .copied()
        .filter(|name| used.iter().any(|it| &it[1] == *name))
        .collect()
}
