//! Parses the values that leaves test for: globs, regexes, addresses, modes and hashes.

use std::net::IpAddr;

use deed_evidence::secrets::EXCEPTIONS;
use deed_evidence::toml_file::{Fault, Parsed, Table, Value, keyword, number, string};
use deed_evidence::{Digest, Kind, gateway};
use ipnet::IpNet;
use regex::bytes::{Regex, RegexBuilder};
use regex_automata::hybrid::dfa::DFA;
use regex_automata::nfa::thompson;
use regex_automata::util::syntax;
use toml::de::DeValue;

use super::Policy;
use crate::glob::{Glob, Selector, name_pattern, secrets};
use crate::search::Pattern;

/// The most memory that one compiled regex may take.
const MAX_REGEX: usize = 1 << 20;

/// Adds the globs under `key`, less those under `except`, to the policy and gives their index.
pub(super) fn selector(
    table: &Table<'_>,
    key: &str,
    except: Option<&str>,
    policy: &mut Policy,
) -> Parsed<Option<usize>> {
    let parse = |text: &str| match text {
        Glob::SECRETS => Ok([secrets::selector(|_| true).path, vec![Glob::listed(text)]].concat()),
        Glob::AGENT_SCRIPTS => Ok(vec![Glob::listed(text)]),
        _ => Glob::parse(text),
    };
    let globs = |key| Ok(table.strings(key, parse)?.concat());
    let mut path: Vec<Glob> = globs(key)?;
    let mut excepted = except.map(globs).transpose()?.unwrap_or_default();
    if path.contains(&Glob::listed(Glob::SECRETS)) {
        excepted.extend(Glob::built_in(EXCEPTIONS));
    }
    if path.is_empty() && excepted.is_empty() {
        return Ok(None);
    }
    if path.is_empty() {
        path.push(Glob::anything());
    }
    if let Some(value) = except.and_then(|key| table.get(key))
        && path
            .iter()
            .all(|glob| excepted.iter().any(|wider| wider.covers(glob)))
    {
        return Err(Fault::at(
            value,
            "`except` leaves no path to match; narrow it",
        ));
    }
    policy.selectors.push(Selector {
        path,
        except: excepted,
    });
    Ok(Some(policy.selectors.len() - 1))
}

/// A regex over bytes in which `.` matches every byte, so that no odd argument slips past it.
pub(super) fn argv(pattern: &str) -> Result<Pattern, String> {
    let syntax = syntax::Config::new()
        .unicode(false)
        .dot_matches_new_line(true);
    RegexBuilder::new(typed_as_meant(pattern)?)
        .unicode(false)
        .dot_matches_new_line(true)
        .size_limit(MAX_REGEX)
        .build()
        .map(|regex| Pattern::new(regex, syntax))
        .map_err(|error| bad_regex(pattern, &error.to_string()))
}

/// A regex over bytes in which `^` and `$` match at each line, and `.` does not match a line end.
pub(super) fn stream(pattern: &str) -> Result<DFA, String> {
    let lines = syntax::Config::new().multi_line(true).crlf(true);
    DFA::builder()
        .syntax(lines.unicode(false).utf8(false))
        .thompson(
            thompson::Config::new()
                .utf8(false)
                .nfa_size_limit(Some(MAX_REGEX)),
        )
        .build(typed_as_meant(pattern)?)
        .map_err(|error| {
            let mut cause: &dyn std::error::Error = &error;
            while let Some(deeper) = cause.source() {
                cause = deeper;
            }
            bad_regex(pattern, &cause.to_string())
        })
}

/// In TOML's double quotes `\b` is a backspace, which would quietly never match.
fn typed_as_meant(pattern: &str) -> Result<&str, String> {
    match pattern.contains('\u{8}') {
        true => {
            Err("in double quotes `\\b` is a backspace; put the regex in 'single quotes'".into())
        }
        false => Ok(pattern),
    }
}

fn bad_regex(pattern: &str, error: &str) -> String {
    let reason = error.lines().last().unwrap_or_default();
    let reason = reason.trim_start_matches("error: ").trim_end_matches('.');
    let fix = match reason {
        _ if reason.contains("Unicode not allowed") => "begin it with `(?u)`",
        _ if reason.contains("limit") => "shorten it, or lower its repeat counts",
        _ if reason.contains("Unicode word") => "write `(?-u:\\b)`",
        _ if reason.contains("not supported") => "join simpler leaves by `all` and `not`",
        _ => "put `\\` before a character that is meant literally, and write `.*` for any text",
    };
    format!("bad regex `{pattern}`: {reason}; {fix}")
}

/// A pattern for a host name in lower case.
pub(super) fn host(text: &str) -> Result<Regex, String> {
    if text.contains(['/', ' ', '{']) || text.matches(':').count() == 1 {
        return Err(format!(
            "`{text}` is no host name; write it as `example.com` or `*.example.com`, and the port in `port`"
        ));
    }
    name_pattern(&text.trim_end_matches('.').to_ascii_lowercase())
        .map_err(|problem| format!("bad host `{text}`: {problem}"))
}

pub(super) fn call(text: &str) -> Result<String, String> {
    match text
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    {
        true => Ok(text.to_ascii_lowercase()),
        false => Err(format!(
            "`{text}` is no system call; give whole names, like \"io_uring_setup\""
        )),
    }
}

/// The names of signals 1 to 31 on x86-64 Linux.
const SIGNALS: &str = "hup int quit ill trap abrt bus fpe kill usr1 segv usr2 pipe alrm term stkflt \
    chld cont stop tstp ttin ttou urg xcpu xfsz vtalrm prof winch io pwr sys";

pub(super) fn signal(value: &Value<'_>) -> Parsed<u8> {
    let typed = value.get_ref().as_str().unwrap_or_default();
    let name = typed.trim().to_lowercase();
    let name = name.strip_prefix("sig").unwrap_or(&name);
    let fix = "a signal is a name such as \"TERM\" or \"SIGKILL\", or a number up to 64";
    match SIGNALS.split(' ').position(|it| it == name) {
        Some(index) => Ok(index as u8 + 1),
        None => number(value, fix, 0, 64).map(|it| it as u8),
    }
}

/// A search for exactly this text.
pub(super) fn literal(text: &str) -> Result<Pattern, String> {
    let regex = Regex::new(&regex::escape(text)).map_err(|_| "this text is too long")?;
    Ok(Pattern::new(regex, syntax::Config::new()))
}

pub(super) fn digest(text: &str) -> Result<Digest, String> {
    let wrong =
        |_| format!("`{text}` is no BLAKE3 hash; give the 64 hex digits that `b3sum` prints");
    Ok(Digest(blake3::Hash::from_hex(text).map_err(wrong)?.into()))
}

pub(super) fn md5(text: &str) -> Result<String, String> {
    match text.len() == 32 && text.bytes().all(|it| it.is_ascii_hexdigit()) {
        true => Ok(text.to_ascii_lowercase()),
        false => Err(format!(
            "`{text}` is no MD5 hash; give the 32 hex digits that `md5sum` prints"
        )),
    }
}

/// A set of IP addresses.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Address {
    Network(IpNet),
    Loopback,
    External,
}

impl Address {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let network = text
            .parse()
            .or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        let Ok(network) = network else {
            let named = [("loopback", Self::Loopback), ("external", Self::External)];
            return keyword(text, "address", &named).map_err(|unknown| {
                format!("{unknown}, or write `10.0.0.1` or `10.0.0.0/8`; a name belongs in `host`")
            });
        };
        // Events give an IPv4 address that is mapped into IPv6 as IPv4.
        Ok(Self::Network(match network.addr().to_canonical() {
            // The gateway has an address for each host that it stands in for.
            address if address == gateway::ADDRESS && network.prefix_len() == 32 => {
                IpNet::new_assert(address, 16)
            }
            IpAddr::V4(address) if network.prefix_len() >= 96 => {
                IpNet::new_assert(address.into(), network.prefix_len() - 96)
            }
            _ => network,
        }))
    }

    pub(crate) fn holds(self, address: IpAddr, kind: Kind) -> bool {
        // To reach 0.0.0.0 is to reach this host; to listen on it is to listen to everyone.
        let outgoing = matches!(kind, Kind::Connect | Kind::Send);
        let loopback = address.is_loopback() || outgoing && address.is_unspecified();
        match self {
            Self::Network(network) => network.contains(&address),
            Self::Loopback => loopback,
            Self::External => !loopback,
        }
    }
}

/// A test of permission bits.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Mode {
    Exactly(u32),
    /// Any of these bits, on anything but a folder, where they mean something else.
    OnFile(u32),
    Anywhere(u32),
}

impl Mode {
    pub(super) fn parse(value: &Value<'_>) -> Parsed<Self> {
        let named = [
            ("setuid", Self::OnFile(0o4000)),
            ("setgid", Self::OnFile(0o2000)),
            ("executable", Self::OnFile(0o111)),
            ("sticky", Self::Anywhere(0o1000)),
            ("world-writable", Self::Anywhere(0o002)),
        ];
        let digits = match value.get_ref() {
            DeValue::Integer(integer) if integer.radix() == 8 => integer.as_str(),
            DeValue::String(text) if text.starts_with(|first: char| first.is_ascii_digit()) => {
                text.trim_start_matches("0o")
            }
            DeValue::String(_) => return string(value, |word| keyword(word, "mode", &named)),
            _ => "",
        };
        let bits = u32::from_str_radix(digits, 8)
            .ok()
            .filter(|&bits| bits <= 0o7777);
        bits.map(Self::Exactly).ok_or_else(|| {
            Fault::at(
                value,
                "a mode is octal; write 0o755 or \"755\", or a name like \"setuid\"",
            )
        })
    }

    pub(crate) fn holds(self, mode: u32, folder: bool) -> bool {
        match self {
            Self::Exactly(bits) => mode & 0o7777 == bits,
            Self::OnFile(bits) => !folder && mode & bits != 0,
            Self::Anywhere(bits) => mode & bits != 0,
        }
    }
}
