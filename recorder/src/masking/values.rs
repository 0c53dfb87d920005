//! Tells the secrets in a file from its plain settings, such as `PORT=3000`.

use std::sync::LazyLock;

use base64::Engine as _;
use regex::bytes::Regex;

use super::formats::Entry;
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

static URL: LazyLock<Regex> = LazyLock::new(|| {
    let url = r"(?-u)^[\w:+.-]+://(?:(?:(?<user>[^\s:/@]*):)?(?<password>[^\s/]+)@)?(?<rest>\S*)$";
    Regex::new(url).expect("the regex is valid")
});
/// A number, a date, a reference to a variable, a path, or a host's name.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    let forms = r"[\d.:+-]{0,11}|[\d.]+|[\d-]{10}T[\d:.+Z-]+|\$\{[^}]*\}|\$[A-Z_]+|(?:~|\.\.?)/.*|/[a-z0-9_.-]+/[\w./-]*|[a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z]{2,8}(?::\d+)?";
    Regex::new(&format!("(?-u)^(?:{forms})$")).expect("the regex is valid")
});

/// A text to mask.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Secret {
    pub(super) name: String,
    /// Empty, unless the value could stand in ordinary text too. Then it is masked only after this.
    pub(super) lead: Vec<u8>,
    pub(super) value: Vec<u8>,
    /// Whether it is a default such as `postgres`, which is no news to a model.
    pub(super) is_default: bool,
}

/// `examples` are those of a file such as `.env.example`, whose values are there for all to read.
pub(super) fn secrets(entries: &[Entry], examples: &[Entry]) -> Vec<Secret> {
    let mut found = Vec::new();
    for entry in entries {
        let is_example = examples.iter().any(|it| it.value == entry.value);
        if is_example && !has_token(&entry.value) {
            continue;
        }
        // As in POSTGRES_USER=shop, POSTGRES_PASSWORD=shop.
        let is_setting_too = |other: &Entry| other.value == entry.value && is_setting(&other.name);
        let is_default = || is_in(DEFAULTS, &entry.value) || entries.iter().any(is_setting_too);
        add(entry, is_default, &mut found);
    }
    found
}

fn add(entry: &Entry, is_default: impl Fn() -> bool, found: &mut Vec<Secret>) {
    let Entry { name, value, .. } = entry;
    let mut push = |lead: &[u8], value: &[u8], is_default| {
        found.extend(value.chunks(LONGEST).filter_map(|piece| {
            let is_scrap = value.len() > LONGEST && piece.len() < 8;
            (!is_scrap).then(|| Secret {
                name: name.clone(),
                lead: lead.into(),
                value: piece.into(),
                is_default,
            })
        }));
    };
    if let Some(url) = URL.captures(value) {
        if let (Some(password), user) = (url.name("password"), url.name("user")) {
            let written = password.as_bytes();
            let meant = Vec::from_iter(percent_encoding::percent_decode(written));
            let is_own =
                user.is_some_and(|it| it.as_bytes() != written) && !written.starts_with(b"$");
            if is_own && is_distinct(written) && !is_in(DEFAULTS, written) || is_token(written) {
                push(b"", written, false);
                push(b"", &meant, false);
            } else if is_own {
                push(
                    &value[..password.start()],
                    written,
                    is_in(DEFAULTS, written),
                );
            }
        }
        for part in url["rest"].split(|byte| b"?&;".contains(byte)).skip(1) {
            let mut halves = part.splitn(2, |byte| *byte == b'=');
            if let (Some(key), Some(value)) = (halves.next(), halves.next())
                && names_secret(&String::from_utf8_lossy(key))
                && is_distinct(value)
            {
                push(b"", value, false);
            }
        }
        match ends_in_secret_word(name) {
            true => push(b"", value, false),
            false => tokens(&url["rest"]).for_each(|token| push(b"", token, false)),
        }
    } else if value.contains(&b'\n') {
        let lines = value.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
        let lines = lines.filter(|line| line.len() >= 8 && !is_boilerplate(line));
        lines.for_each(|line| push(b"", line, false));
    } else if is_in(SWITCHES, value) || value.is_empty() || is_boilerplate(value) {
    } else if ends_in_secret_word(name) {
        let is_reference = value.starts_with(b"${") || value.starts_with(b"./");
        let is_flag = matches!(value[..], [b'0' | b'1']);
        if is_distinct(value) && !is_reference && !is_default() {
            push(b"", value, false);
            // Docker and npm keep `user:password` in base64.
            login_password(value).inspect(|password| push(b"", password, false));
        } else if !is_reference && !is_flag {
            push(&entry.lead, value, is_default());
        }
    } else {
        let is_phrase = value.iter().any(u8::is_ascii_whitespace);
        let is_odd = value.len() >= 12 || value.len() >= 8 && is_mixed(value) || name.is_empty();
        if is_setting(name) || SETTING.is_match(value) || is_phrase && name.is_empty() {
            tokens(value).for_each(|token| push(b"", token, false));
        } else if entry.is_comment && !names_secret(name) && !has_token(value) {
        } else if is_odd && is_distinct(value) && !is_phrase && !is_default() {
            push(b"", value, false);
        } else if names_secret(name) || is_odd && !name.is_empty() {
            push(&entry.lead, value, is_default());
            tokens(value).for_each(|token| push(b"", token, false));
        }
    }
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

fn is_setting(name: &str) -> bool {
    match &words(name)[..] {
        // Half of a login: `aws_access_key_id`.
        [.., secret, id] if id == "ID" && is_secret_word(secret) => false,
        [.., last] => is_in(SETTING_WORDS, last.as_bytes()),
        [] => false,
    }
}

fn is_in(list: &str, word: &[u8]) -> bool {
    list.split(' ')
        .any(|it| it.as_bytes().eq_ignore_ascii_case(word))
}

/// Whether a value is too long to stand in ordinary text by chance.
fn is_distinct(value: &[u8]) -> bool {
    value.len()
        >= if value.iter().all(u8::is_ascii_digit) {
            10
        } else {
            6
        }
}

fn is_mixed(value: &[u8]) -> bool {
    value.iter().any(u8::is_ascii_digit) && value.iter().any(u8::is_ascii_alphabetic)
}

fn is_token(word: &[u8]) -> bool {
    word.len() >= 20 && is_mixed(word)
}

/// The long runs of letters and digits in a text.
fn tokens(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let runs = text.split(|byte| !byte.is_ascii_alphanumeric());
    runs.filter(|run| is_token(run))
}

fn has_token(text: &[u8]) -> bool {
    tokens(text).next().is_some()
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
    let password = password.as_bytes();
    (is_distinct(password) && !is_in(DEFAULTS, password)).then(|| password.into())
}
