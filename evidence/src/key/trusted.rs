//! Parses a file of trusted keys. Each line is as in a `.pub` file, or as in OpenSSH's `allowed_signers`.

use super::PublicKey;

/// The name under which `allowed_signers` can limit a key to signing evidence.
const NAMESPACE: &str = "deed";

/// A key, with its comment or its principals.
pub(super) type Named = (PublicKey, Option<String>);

pub(super) fn parse(text: &str) -> Result<Vec<Named>, String> {
    let (mut keys, mut passed_over) = (Vec::new(), false);
    for (number, line) in (1..).zip(text.lines()) {
        // Files that were joined with `cat` can have a byte order mark on any line.
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        if line.starts_with("-----BEGIN") && line.contains("PRIVATE KEY") {
            return Err(
                "this is a private key; give its public key, usually the same name with .pub"
                    .into(),
            );
        }
        match parse_line(line).map_err(|problem| format!("line {number} {problem}"))? {
            Some(key) => keys.push(key),
            None => passed_over = true,
        }
    }
    match (keys.is_empty(), passed_over) {
        (false, _) => Ok(keys),
        (true, false) => Err("there is no key in this file".into()),
        (true, true) => Err(format!(
            "none of these signers has an Ed25519 key that may sign in the namespace `{NAMESPACE}`"
        )),
    }
}

/// Gives `None` for an allowed signer whose key is for something other than evidence.
fn parse_line(line: &str) -> Result<Option<Named>, String> {
    let wrong = || "is not an Ed25519 public key; it should read `ssh-ed25519 AAAA..`".to_owned();
    let mut words = split_unquoted(line, char::is_whitespace);
    // The key is its type and then base64, which begins with the type's length.
    let at = (words.windows(2).take(3)).position(|pair| pair[1].starts_with("AAAA"));
    let rest = words.split_off(at.ok_or_else(wrong)?);
    let (name, options) = match words[..] {
        [] => (rest[2..].join(" "), ""),
        [principals] => (principals.replace('"', ""), ""),
        [principals, options, ..] => (principals.replace('"', ""), options),
    };
    if !words.is_empty() && (rest[0] != "ssh-ed25519" || !allows_evidence(options)?) {
        return Ok(None);
    }
    let key = ssh_key::PublicKey::from_openssh(&rest[..2].join(" ")).ok();
    let key = key.and_then(|key| key.key_data().ed25519().copied());
    let name = Some(name).filter(|name| !name.is_empty());
    Ok(Some((PublicKey(key.ok_or_else(wrong)?.0), name)))
}

/// An option that deed cannot enforce is an error: to ignore it would trust a key further than was meant.
fn allows_evidence(options: &str) -> Result<bool, String> {
    let mut unenforced = None;
    for option in split_unquoted(options, |it| it == ',') {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        match name.to_ascii_lowercase().as_str() {
            "cert-authority" => return Ok(false),
            "namespaces" if !lists_our_namespace(value.trim_matches('"')) => return Ok(false),
            "namespaces" => {}
            _ => unenforced = Some(crate::Text::from(&name[..name.floor_char_boundary(40)])),
        }
    }
    unenforced.map_or(Ok(true), |name| {
        Err(format!(
            "has the option `{name}`, which deed cannot enforce; remove the line, or only the option if you still trust that key"
        ))
    })
}

/// Of the wildcards, only a lone `*` allows, and any may forbid.
fn lists_our_namespace(patterns: &str) -> bool {
    let forbids = |it: &str| it == NAMESPACE || it.contains(['*', '?']);
    let mut forbidden = patterns.split(',').filter_map(|it| it.strip_prefix('!'));
    !forbidden.any(forbids) && patterns.split(',').any(|it| it == NAMESPACE || it == "*")
}

fn split_unquoted(text: &str, is_separator: fn(char) -> bool) -> Vec<&str> {
    let mut quoted = false;
    let parts = text.split(|character| {
        quoted ^= character == '"';
        !quoted && is_separator(character)
    });
    parts.filter(|part| !part.is_empty()).collect()
}
