//! Model endpoints: APIs that the sandbox calls with stand-ins for their keys.

use hyper::Uri;
use hyper::header::{HeaderMap, HeaderValue};
use serde::{Deserialize, Serialize};

use super::hosts::{Allowed, AllowedHost, Target};

/// The only places where a stand-in is swapped: a server may echo any other.
pub(super) const AUTH_HEADERS: [&str; 4] =
    ["authorization", "x-api-key", "api-key", "x-goog-api-key"];
const STAND_IN_LETTERS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const SHORTEST_STAND_IN: usize = 48;
/// A hash of a shorter key would let the sandbox test guesses at it.
const SHORTEST_UNGUESSABLE_KEY: usize = 48;
/// Clients tell kinds of key apart by these beginnings, which are no secret.
const KEY_KINDS: [&str; 6] = [
    "sk-ant-api03-",
    "sk-ant-oat01-",
    "sk-ant-",
    "sk-proj-",
    "sk-svcacct-",
    "sk-",
];

/// An API that an agent's profile names.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Endpoint {
    /// The variable from which the agent takes the API's URL.
    pub(crate) base_url_variable: String,
    /// The URL where the caller has not set that variable.
    pub(crate) default_url: String,
    /// The variables that may hold a key for it.
    pub(crate) key_variables: Vec<String>,
    /// Whether the agent's settings give `default_url`. `base_url_variable` then only names the setting.
    pub(crate) is_from_settings: bool,
}

impl Endpoint {
    /// Whether `default_url` can be forwarded to.
    pub(crate) fn is_usable(&self) -> bool {
        Route::new(&self.default_url).is_some()
    }

    /// The host and port of `default_url`, unless one of `hosts` allows them.
    pub(crate) fn unallowed_host(&self, hosts: &[AllowedHost]) -> Option<String> {
        let allowed = Allowed {
            hosts: hosts.into(),
            ..Allowed::default()
        };
        let target = Route::new(&self.default_url)?.target;
        allowed.reach(&target).is_none().then(|| target.to_string())
    }
}

/// The beginning of a key that tells its kind.
pub(super) fn key_kind(real: &str) -> &'static str {
    let kind = KEY_KINDS.iter().find(|kind| real.starts_with(*kind));
    kind.copied().unwrap_or_default()
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Key {
    pub(super) stand_in: String,
    pub(super) real: String,
}

impl Key {
    pub(super) fn new(real: &str) -> Self {
        let mut stand_in = key_kind(real).to_owned();
        let mut random = [0; 256];
        if real.len() < SHORTEST_UNGUESSABLE_KEY {
            rustix::rand::getrandom(&mut random, rustix::rand::GetRandomFlags::empty())
                .expect("Linux never refuses so few random bytes");
        } else {
            // The same on every run, as Claude Code asks its user to approve each key that is new to it.
            let mut hasher = blake3::Hasher::new_derive_key("deed 2026-12-25 API key stand-in");
            hasher
                .update(real.as_bytes())
                .finalize_xof()
                .fill(&mut random);
        }
        let letter =
            |byte| char::from(STAND_IN_LETTERS[usize::from(byte) % STAND_IN_LETTERS.len()]);
        let missing = real.len().max(SHORTEST_STAND_IN) - stand_in.len();
        stand_in.extend(random.into_iter().take(missing).map(letter));
        Self {
            stand_in,
            real: real.into(),
        }
    }
}

/// An endpoint with its real URL and keys.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Route {
    pub(super) target: Target,
    pub(super) tls: bool,
    /// The `Host` header.
    pub(super) authority: String,
    /// The URL's path, with no final slash.
    pub(super) base: String,
    pub(super) keys: Vec<Key>,
}

impl Route {
    /// `None` unless the URL is http or https, with no login or query.
    pub(super) fn new(url: &str) -> Option<Self> {
        let url: Uri = url.trim().parse().ok()?;
        let (target, tls) = web_target(&url)?;
        let authority = url.authority()?.as_str();
        (!authority.contains('@') && url.query().is_none()).then(|| Self {
            target,
            tls,
            authority: authority.into(),
            base: url.path().trim_end_matches('/').into(),
            keys: Vec::new(),
        })
    }

    /// Whether the path lies below the base however a server reads it: the rest of the host may be
    /// someone else's.
    pub(super) fn covers(&self, path: &str) -> bool {
        let Some(rest) = path.strip_prefix(&self.base) else {
            return false;
        };
        let climbs = rest.to_ascii_lowercase().replace("%2e", ".").contains("..");
        (rest.is_empty() || rest.starts_with('/')) && !climbs
    }

    pub(super) fn swap_keys(&self, headers: &mut HeaderMap) {
        let auth = headers.iter_mut();
        for (_, value) in auth.filter(|(name, _)| AUTH_HEADERS.contains(&name.as_str())) {
            let swapped = self.keys.iter().find_map(|key| {
                let scheme = value.to_str().ok()?.strip_suffix(&key.stand_in)?;
                HeaderValue::try_from(format!("{scheme}{}", key.real)).ok()
            });
            if let Some(swapped) = swapped {
                *value = swapped;
            }
        }
    }
}

/// Where a URL leads, and whether by TLS.
pub(super) fn web_target(url: &Uri) -> Option<(Target, bool)> {
    let (tls, usual_port) = match url.scheme_str()? {
        "http" | "ws" => (false, 80),
        "https" | "wss" => (true, 443),
        _ => return None,
    };
    let host = url.host().filter(|host| !host.is_empty())?;
    let port = match url.authority()?.as_str().ends_with(host) {
        true => usual_port,
        false => url.port_u16()?,
    };
    Some((Target::new(host, port), tls))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stand_in_has_the_kind_and_length_of_its_key_and_nothing_else() {
        let real = format!("sk-ant-api03-{}", "x".repeat(95));
        let [one, other] = [&real, &real.replace('x', "y")].map(|it| Key::new(it).stand_in);
        assert!(one.starts_with("sk-ant-api03-") && one.len() == 108);
        assert!(one != other && !one.contains("xxxxxxxx"));
        assert_eq!(Key::new("dummy").stand_in.len(), 48);
    }

    #[test]
    fn only_a_key_too_long_to_guess_keeps_its_stand_in() {
        let is_kept = |real: &str| Key::new(real).stand_in == Key::new(real).stand_in;
        assert!(is_kept(&"x".repeat(48)) && !is_kept(&"x".repeat(47)));
    }

    #[test]
    fn only_paths_below_the_base_are_covered() {
        let route = Route::new("https://api.test/team/v1/").unwrap();
        assert!(route.covers("/team/v1") && route.covers("/team/v1/messages"));
        for path in ["/", "/team/v10", "/team/v1/../x", "/team/v1/%2E%2e/x", "*"] {
            assert!(!route.covers(path), "{path}");
        }
    }

    #[test]
    fn urls_that_cannot_be_forwarded_whole_are_refused() {
        for url in [
            "a.test",
            "ftp://a",
            "https://u:p@a",
            "https://a/?q",
            "http://a:99999",
        ] {
            assert!(Route::new(url).is_none(), "{url}");
        }
    }
}
