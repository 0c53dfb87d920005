//! Tells the secrets in a file from its plain settings, such as `PORT=3000`.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use base64::Engine as _;
use regex::bytes::Regex;

use super::formats::{Entry, regex};
use crate::environment::is_secret_name;

/// A name that ends in one of these words is a setting's, even `TOKEN_TYPE`.
const SETTING_WORDS: &str = "ADAPTER ADDR ADDRESS ALGORITHM AT AUDIENCE BACKEND BRANCH BUCKET CHANNEL \
    CLUSTER COMMAND CONNECTION CONTEXT DATABASE DB DEBUG DIR DIRECTORY DOMAIN DRIVER EMAIL ENABLED ENDPOINT \
    ENV ENVIRONMENT EXPIRY FILE FLAGS FOLDER FORMAT FROM HEADER HOME HOST HOSTNAME HOSTS ID IMAGE IN ISSUER \
    KIND LANG LANGUAGE LEVEL LOCALE LOG MODE MODEL MODULE NAME NAMESPACE OPTIONS OPTS ORIGIN ORIGINS PATH \
    PATTERN PORT PREFIX PROFILE PROJECT PROTOCOL PROVIDER REGION REGISTRY SCHEMA SCOPE SCOPES SERVER STAGE \
    STORE TAG TIER TIMEOUT TIMEZONE TITLE TTL TYPE TZ URI URL USER USERNAME VERSION ZONE";
/// In a file of secrets, these words name one too.
const SECRET_WORDS: &str = "MNEMONIC PEPPER PHRASE PIN PWD SALT SEED";
/// Passwords that every project has, and that stand in ordinary text as well.
const DEFAULTS: &str = "123456 12345678 admin change-me change_me changeit changeme database default \
    development example localhost minioadmin mysql password placeholder postgres postgresql production \
    rabbitmq redis root secret test testing";
const SWITCHES: &str = "true false yes no on off null none";
/// A longer value is cut into pieces of this length, so that a search needs only so much context.
pub(super) const LONGEST: usize = 1024;

static URL: LazyLock<Regex> = LazyLock::new(|| regex(r"^[\w:+.-]+://\S*$"));
/// `user:password@`, in a URL or at the start of a connection string.
static LOGIN: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?:^|://)(?<user>[^\s:/@]*):(?<password>[^\s/]+)@"));
/// `name=value` inside a value: a URL's query, a connection string, a list of options.
static PAIR: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(?<name>[\w.-]+)(?:=|": ?")(?<value>[^\s;&,"']+)"#));
/// A number, a version, a date, a reference to a variable, a path, or a host's name.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"^(?:[\d.:+-]{0,11}|\d+(?:\.\d+)+(?::\d+)?|[\d-]{10}T[\d:.+Z-]+|\$\{[^}]*\}|\$[A-Z_]+",
        r"|(?:~|\.\.?)/.*|/[a-z0-9_.-]+/[\w./-]*|[a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z]{2,8}(?::\d+)?)$",
    ))
});

/// A text to mask.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Secret {
    pub(super) name: String,
    /// Empty, unless the value could stand in ordinary text too. Then it counts only after this.
    pub(super) lead: Vec<u8>,
    pub(super) value: Vec<u8>,
    /// Whether a request to a model may hold it by chance, as it may `postgres`.
    pub(super) is_common: bool,
}

/// `examples` are those of a file such as `.env.example`, whose values are there for all to read.
pub(super) fn secrets(entries: &[Entry], examples: &[Entry]) -> Vec<Secret> {
    let public = HashSet::<_>::from_iter(examples.iter().map(|it| &it.value[..]));
    let settings = entries.iter().filter(|it| is_setting(&it.name));
    let mut found = Found {
        settings: settings.map(|it| &it.value[..]).collect(),
        name: "",
        secrets: Vec::new(),
    };
    for entry in entries {
        if !public.contains(&entry.value[..]) || tokens(&entry.value).next().is_some() {
            found.name = &entry.name;
            found.entry(entry);
        }
    }
    found.secrets
}

struct Found<'a> {
    /// The values of the file's settings. A password is often the same as the user's name.
    settings: HashSet<&'a [u8]>,
    /// Of the entry that is being read.
    name: &'a str,
    secrets: Vec<Secret>,
}

impl Found<'_> {
    fn entry(&mut self, entry: &Entry) {
        let Entry {
            name, lead, value, ..
        } = entry;
        if value.contains(&b'\n') {
            let lines = value.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
            let lines = lines.filter(|line| line.len() >= 8 && !is_boilerplate(line));
            return lines.for_each(|line| self.push(b"", line, false));
        }
        if value.is_empty() || is_in(SWITCHES, value) || is_boilerplate(value) {
            return;
        }
        let is_phrase = value.iter().any(u8::is_ascii_whitespace);
        let is_odd = value.len() >= 12 || value.len() >= 8 && is_mixed(value);
        let is_url = URL.is_match(value) && !has_word(name, "WEBHOOK");
        let is_plain = is_url || SETTING.is_match(value) || is_setting(name);
        if ends_in_secret_word(name) {
            self.password(lead, value);
            // Docker and npm keep `user:password` in base64.
            login_password(value).inspect(|it| self.password(b":", it));
        } else if !is_plain {
            match (is_phrase, name.is_empty()) {
                _ if names_secret(name) => self.password(lead, value),
                _ if entry.is_probably_plain => {}
                (true, false) if is_odd => self.push(lead, value, false),
                (false, is_lone) if is_odd || is_lone => self.password(lead, value),
                _ => {}
            }
        }
        self.parts(value);
    }

    /// Finds the secrets inside a value.
    fn parts(&mut self, value: &[u8]) {
        for login in LOGIN.captures_iter(value) {
            let (user, password) = (&login["user"], &login["password"]);
            if user != password {
                let lead = [user, b":"].concat();
                self.password(&lead, password);
                self.password(
                    &lead,
                    &Cow::from(percent_encoding::percent_decode(password)),
                );
            }
        }
        for pair in PAIR.captures_iter(value) {
            if ends_in_secret_word(&String::from_utf8_lossy(&pair["name"])) {
                let lead = &pair[0][..pair[0].len() - pair["value"].len()];
                self.password(lead, &pair["value"]);
            }
        }
        tokens(value).for_each(|token| self.push(b"", token, false));
    }

    /// Takes a value that is secret for certain.
    fn password(&mut self, lead: &[u8], value: &[u8]) {
        let is_reference = value.starts_with(b"${") || value.starts_with(b"./");
        if is_reference || matches!(value, b"0" | b"1") || is_in(SWITCHES, value) {
            return;
        }
        let is_default =
            is_in(DEFAULTS, value) || value.len() < 16 && self.settings.contains(value);
        let shortest = if value.iter().all(u8::is_ascii_digit) {
            10
        } else {
            6
        };
        let is_distinct = value.len() >= shortest && !is_default;
        if is_distinct {
            self.push(b"", value, is_word(value));
        }
        if (!is_distinct || is_word(value)) && !lead.is_empty() {
            self.push(lead, value, is_default);
        }
    }

    fn push(&mut self, lead: &[u8], value: &[u8], is_common: bool) {
        let pieces = value.chunks(LONGEST).enumerate();
        let pieces = pieces.filter(|(index, piece)| *index == 0 || piece.len() >= 8);
        self.secrets.extend(pieces.map(|(index, piece)| Secret {
            name: self.name.into(),
            lead: if index == 0 { lead.into() } else { Vec::new() },
            value: piece.into(),
            is_common,
        }));
    }
}

/// Whether a value could be a word of a language.
pub(super) fn is_word(value: &[u8]) -> bool {
    matches!(value, [first, rest @ ..]
        if first.is_ascii_alphabetic() && rest.len() < 11 && rest.iter().all(u8::is_ascii_lowercase))
}

/// The words of `accessToken` or `ACCESS_TOKEN_2`, in upper case.
fn words(name: &str) -> Vec<String> {
    let parts = name.as_bytes().split(|byte| !byte.is_ascii_alphabetic());
    let is_one_word = |a: &u8, b: &u8| !(a.is_ascii_lowercase() && b.is_ascii_uppercase());
    let words = parts.flat_map(|part| part.chunk_by(is_one_word));
    words
        .map(|word| String::from_utf8_lossy(word).to_uppercase())
        .collect()
}

fn is_secret_word(word: &String) -> bool {
    is_secret_name(word.as_ref()) || is_in(SECRET_WORDS, word.as_bytes())
}

fn names_secret(name: &str) -> bool {
    words(name).iter().any(is_secret_word)
}

fn ends_in_secret_word(name: &str) -> bool {
    words(name).last().is_some_and(is_secret_word)
}

fn has_word(name: &str, list: &str) -> bool {
    words(name).iter().any(|word| is_in(list, word.as_bytes()))
}

fn is_setting(name: &str) -> bool {
    match &words(name)[..] {
        _ if has_word(name, "PASS PASSWD PASSWORD SECRET WEBHOOK") => false,
        // Half of a login, as `aws_access_key_id`, or one key of several, as `API_KEY_STAGE`.
        [.., secret, last] if is_in("ID DB STAGE USER", last.as_bytes()) => !is_secret_word(secret),
        [.., last] => is_in(SETTING_WORDS, last.as_bytes()),
        [] => false,
    }
}

fn is_in(list: &str, word: &[u8]) -> bool {
    list.split(' ')
        .any(|it| it.as_bytes().eq_ignore_ascii_case(word))
}

fn is_mixed(value: &[u8]) -> bool {
    value.iter().any(u8::is_ascii_digit) && value.iter().any(u8::is_ascii_alphabetic)
}

/// The long runs of letters and digits in a text.
fn tokens(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let runs = text.split(|byte| !byte.is_ascii_alphanumeric());
    runs.filter(|run| run.len() >= 20 && is_mixed(run))
}

/// The lines that all private keys of one kind have in common.
fn is_boilerplate(line: &[u8]) -> bool {
    line.starts_with(b"-----") || line.starts_with(b"b3BlbnNzaC1rZXktdjE")
}

fn login_password(encoded: &[u8]) -> Option<Vec<u8>> {
    let login = base64::engine::general_purpose::STANDARD
        .decode(encoded)
        .ok()?;
    let (_user, password) = str::from_utf8(&login).ok()?.split_once(':')?;
    (password.len() >= 6).then(|| password.into())
}
