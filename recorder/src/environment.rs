//! The variables that the command is given.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::docker::Image;
use crate::{Options, Root, SetupError, caller};

pub(crate) const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// A name looks secret if one of its words is one of these..
const SECRET_WORDS: &[&str] = &[
    "AUTH", "BEARER", "COOKIE", "CREDS", "DSN", "JWT", "KEY", "KEYS", "PASS", "PAT", "PRIVATE",
    "PW", "WEBHOOK",
];
/// ..or ends in one of these, as `PGPASSWORD` does.
const SECRET_ENDINGS: &[&str] = &[
    "ACCESSKEY",
    "APIKEY",
    "AUTHORIZATION",
    "CREDENTIAL",
    "CREDENTIALS",
    "PASSPHRASE",
    "PASSWD",
    "PASSWORD",
    "PRIVATEKEY",
    "SECRET",
    "SECRETKEY",
    "SECRETS",
    "SSHPASS",
    "TOKEN",
];
/// A value looks secret if it holds one of these, in any case.
const SECRET_MARKS: &[&str] = &[
    "PRIVATE KEY-----",
    "AUTHORIZATION:",
    "PASSWORD=",
    "ACCOUNTKEY=",
];

/// These values are no secret under any name.
const SWITCHES: &[&str] = &["0", "1", "true", "false", "yes", "no", "on", "off"];
/// Nor is a number whose name ends in one of these.
const AMOUNT_WORDS: &[&str] = &[
    "BUDGET", "COUNT", "INTERVAL", "LENGTH", "LIMIT", "MS", "SECONDS", "SIZE", "TIMEOUT", "TTL",
];

pub(crate) struct Environment {
    pub(crate) variables: BTreeMap<OsString, OsString>,
    /// The names of those left out as secrets.
    pub(crate) withheld: Vec<OsString>,
}

impl Environment {
    pub(crate) fn new(
        options: &Options,
        cwd: &Path,
        image: Option<&Image>,
    ) -> Result<Self, SetupError> {
        let callers = &options.caller.environment;
        let (mut variables, mut withheld) = match (image, options.root) {
            (Some(image), _) => (of_image(image, options), Vec::new()),
            (None, Root::Host) => without_secrets(callers),
            (None, Root::Clean) => (minimal(options), Vec::new()),
        };
        let pwd = variables.get_mut(OsStr::new("PWD"));
        if let Some(pwd) =
            pwd.filter(|pwd| Path::new(pwd).canonicalize().ok().as_deref() != Some(cwd))
        {
            *pwd = cwd.into();
        }
        for (name, value) in &options.env {
            let value = value.as_ref().or_else(|| callers.get(name));
            let value =
                value.ok_or_else(|| SetupError::UnsetVariable(name.as_encoded_bytes().into()))?;
            variables.insert(name.clone(), value.clone());
        }
        withheld.retain(|name| !variables.contains_key(name));
        Ok(Self {
            variables,
            withheld,
        })
    }
}

fn minimal(options: &Options) -> BTreeMap<OsString, OsString> {
    let caller = &options.caller;
    let mut variables = BTreeMap::from([
        ("PATH".into(), SYSTEM_PATH.into()),
        ("HOME".into(), caller.home.clone().into()),
        ("LANG".into(), "C.UTF-8".into()),
    ]);
    if let Some(user) = caller::account(caller.uid) {
        variables.extend(["USER", "LOGNAME"].map(|name| (name.into(), user.name.clone().into())));
    }
    let terminal = caller.environment.get_key_value(OsStr::new("TERM"));
    variables.extend(terminal.map(|(name, value)| (name.clone(), value.clone())));
    variables
}

/// The image's variables, but for those that say who runs the command: `~` in a policy is the caller's home.
fn of_image(image: &Image, options: &Options) -> BTreeMap<OsString, OsString> {
    let mut variables = image.variables.clone();
    for (name, value) in minimal(options) {
        if name != "PATH" && name != "LANG" || !variables.contains_key(&name) {
            variables.insert(name, value);
        }
    }
    variables
}

fn without_secrets(
    all: &BTreeMap<OsString, OsString>,
) -> (BTreeMap<OsString, OsString>, Vec<OsString>) {
    // git refuses to start if a part of this numbered list is missing, so it goes whole or not at all.
    let in_git_list = |name: &OsStr| {
        let parts = ["GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_"];
        parts
            .iter()
            .any(|part| name.as_encoded_bytes().starts_with(part.as_bytes()))
    };
    let git_list_is_secret = all
        .iter()
        .any(|(name, value)| in_git_list(name) && is_secret_value(value));
    let (mut variables, mut withheld) = (BTreeMap::new(), Vec::new());
    for (name, value) in all {
        let secret = match in_git_list(name) {
            true => git_list_is_secret,
            false => is_secret_name(name) && !is_setting(name, value) || is_secret_value(value),
        };
        if secret {
            withheld.push(name.clone());
        } else if !name.as_encoded_bytes().starts_with(b"SUDO_") {
            variables.insert(name.clone(), value.clone());
        }
    }
    (variables, withheld)
}

/// The variables, from the caller or from `--env`, whose values are to be masked wherever they turn up.
pub(crate) fn secret_variables(options: &Options) -> impl Iterator<Item = (&OsStr, &[u8])> {
    let set = options.env.iter();
    let set = set.filter_map(|(name, value)| Some((name, value.as_ref()?)));
    let all = options.caller.environment.iter().chain(set);
    let secret = all.filter(|(name, value)| is_worth_masking(name, value));
    secret.map(|(name, value)| (&**name, value.as_encoded_bytes()))
}

/// Whether a value is a secret, and too odd to stand in ordinary text by chance.
fn is_worth_masking(name: &OsStr, value: &OsStr) -> bool {
    let bytes = value.as_encoded_bytes();
    let mixed = bytes.iter().any(u8::is_ascii_digit) && bytes.iter().any(u8::is_ascii_alphabetic);
    // `SSH_AUTH_SOCK` and `GIT_CONFIG_KEY_0` only say where a secret or a setting is.
    let is_place = bytes.starts_with(b"/") && Path::new(value).exists()
        || name.as_encoded_bytes().starts_with(b"GIT_CONFIG_KEY_");
    // The password in a URL is masked by its shape, which leaves the rest to be read.
    let is_url = bytes.windows(3).any(|three| three == b"://");
    bytes.len() >= if mixed { 8 } else { 16 }
        && (is_secret_name(name) || is_secret_value(value) && !is_url)
        && !is_place
}

pub(crate) fn is_secret_name(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_uppercase();
    let mut words = name.split(|letter: char| !letter.is_ascii_alphabetic());
    name.ends_with("_PWD")
        || words.any(|word| {
            SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end))
        })
}

/// Whether a variable with a secret's name only says whether, how much or where, as
/// `CLAUDE_CODE_SKIP_BEDROCK_AUTH=1` and `GOOGLE_APPLICATION_CREDENTIALS` do.
fn is_setting(name: &OsStr, value: &OsStr) -> bool {
    let (name, text) = (name.to_string_lossy(), value.to_string_lossy());
    let last_word = name.rsplit('_').next().unwrap_or_default().to_uppercase();
    let is_amount = AMOUNT_WORDS.contains(&&*last_word) && text.parse::<u64>().is_ok();
    // A socket, such as an SSH agent's, would lead out of the sandbox.
    let path = Path::new(value);
    let is_file = path.is_absolute() && (path.is_file() || path.is_dir());
    SWITCHES.contains(&&*text.to_lowercase()) || is_amount || is_file
}

fn is_secret_value(value: &OsStr) -> bool {
    /// No one's name is this long: it is a token.
    const LONGEST_USER: usize = 24;
    let value = value.to_string_lossy().to_uppercase();
    let mut logins = value.split("://").skip(1).filter_map(|rest| {
        let authority = rest.split(['/', ' ']).next()?;
        Some(authority.rsplit_once('@')?.0)
    });
    logins.any(|login| login.contains(':') || login.len() > LONGEST_USER)
        || SECRET_MARKS.iter().any(|mark| value.contains(mark))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(variables: &str) -> Vec<bool> {
        let pairs = variables
            .split_whitespace()
            .map(|it| it.split_once('=').unwrap_or((it, "x")));
        let pairs: Vec<(OsString, OsString)> = pairs
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        let (kept, _) = without_secrets(&pairs.iter().cloned().collect());
        pairs
            .iter()
            .map(|(name, _)| kept.contains_key(name))
            .collect()
    }

    #[test]
    fn variables_that_look_like_secrets_are_left_out() {
        let secrets = "ANTHROPIC_API_KEY AWS_SECRET_ACCESS_KEY GITHUB_TOKEN PGPASSWORD MYSQL_PWD DB_PASS \
            npm_config__authToken GH_PAT SSH_AUTH_SOCK TOKEN2 SUDO_USER A=postgres://me:pw@db/x \
            B=redis://:pw@db C=https://0123456789abcdef0123456789abcdef@host D=Server=x;Password=y";
        assert_eq!(passes(secrets), [false; 15]);
    }

    #[test]
    fn ordinary_variables_that_resemble_them_are_passed() {
        let ordinary = "PATH PWD OLDPWD GIT_AUTHOR_NAME TOKENIZERS_PARALLELISM MAX_THINKING_TOKENS GOPRIVATE \
            KEYBOARD GIT_ASKPASS A=http://proxy:3128/a@b B=ssh://git@host:22/x";
        assert_eq!(passes(ordinary), [true; 11]);
    }

    #[test]
    fn switches_amounts_and_paths_are_passed_under_a_secrets_name() {
        let settings = "CLAUDE_CODE_SKIP_BEDROCK_AUTH=1 USE_AUTH=False CLAUDE_CODE_API_KEY_HELPER_TTL_MS=60000 \
            GOOGLE_APPLICATION_CREDENTIALS=/etc/passwd";
        assert_eq!(passes(settings), [true; 4]);
        let secrets = "DB_PASS=60000 TOKEN_TTL=x7Kq9 SECRET_KEY=/x7Kq9/Zp SSH_AUTH_SOCK=/dev/null";
        assert_eq!(passes(secrets), [false; 4]);
    }

    #[test]
    fn words_and_paths_in_secret_variables_are_not_masked() {
        let masked = |pair: &str| {
            let (name, value) = pair.split_once('=').unwrap();
            is_worth_masking(name.as_ref(), value.as_ref())
        };
        let secrets = [
            "PW=hunter22",
            "PW=correct horse battery",
            "KEY=/x7Kq9/Zp",
            "A=Password=12",
        ];
        assert_eq!(secrets.map(masked), [true; 4]);
        let words = ["PW=postgres", "AUTH=1", "KEY=/proc/1/mounts", "A=hunter22"];
        assert_eq!(words.map(masked), [false; 4]);
    }

    #[test]
    fn the_numbered_git_settings_go_whole_or_not_at_all() {
        let list = "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=a.b GIT_CONFIG_VALUE_0=";
        assert_eq!(passes(&format!("{list}plain")), [true; 3]);
        assert_eq!(passes(&format!("{list}Authorization:x")), [false; 3]);
    }
}
