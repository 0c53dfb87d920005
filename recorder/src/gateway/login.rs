//! An OAuth login whose tokens stay outside the sandbox: their stand-ins, and where those are swapped.

use hyper::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::endpoint::{Key, Route, key_kind};
use super::hosts::Target;

/// The real tokens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Tokens {
    pub(super) access: String,
    pub(super) refresh: String,
}

/// What a server answers to a refresh (RFC 6749, section 5.1).
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Grant {
    pub(super) tokens: Tokens,
    pub(super) id_token: Option<String>,
    pub(super) expires_in: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Login {
    pub(super) tokens: Tokens,
    /// Every stand-in of this run ends with it. So an earlier one still stands for the latest token.
    mark: String,
    /// The servers that get the access token, by TLS.
    pub(super) hosts: Vec<Target>,
    /// The URLs that get the refresh token.
    pub(super) issuers: Vec<Route>,
}

impl Login {
    pub(super) fn new(tokens: Tokens, hosts: Vec<Target>, issuers: Vec<Route>) -> Self {
        Self {
            tokens,
            mark: Key::new("").stand_in,
            hosts,
            issuers,
        }
    }

    /// A JWT keeps its claims, which the CLI reads, and loses its signature.
    pub(super) fn stand_in(&self, real: &str) -> String {
        let claims = real.rsplit_once('.').map(|it| it.0);
        let claims = claims.filter(|it| it.starts_with('e') && it.matches('.').count() == 1);
        let lead = claims.map_or_else(|| key_kind(real).into(), |it| format!("{it}."));
        // A CLI tells by the token whether its login has changed.
        format!("{lead}{}{}", &Key::new("").stand_in[..16], self.mark)
    }

    pub(super) fn swap(&self, headers: &mut HeaderMap) {
        let is_ours = |it: &&mut HeaderValue| it.as_bytes().ends_with(self.mark.as_bytes());
        if let Some(value) = headers.get_mut(AUTHORIZATION).filter(is_ours)
            && let Ok(real) = format!("Bearer {}", self.tokens.access).try_into()
        {
            *value = real;
        }
    }

    /// The body of a request to refresh, as JSON or a form, with the real token in it. `None` for any other.
    pub(super) fn real_request(&self, body: &[u8]) -> Option<String> {
        let real = &self.tokens.refresh;
        if let Ok(mut request) = serde_json::from_slice::<Value>(body) {
            let is_ours = request["refresh_token"].as_str()?.ends_with(&self.mark);
            request["refresh_token"] = real.as_str().into();
            let is_refresh = request["grant_type"] == "refresh_token";
            return (is_ours && is_refresh).then(|| request.to_string());
        }
        let mut fields = Vec::from_iter(str::from_utf8(body).ok()?.split('&').map(String::from));
        let is_refresh = fields.iter().any(|it| it == "grant_type=refresh_token");
        let is_ours =
            |it: &&mut String| it.starts_with("refresh_token=") && it.ends_with(&self.mark);
        let real = percent_encoding::utf8_percent_encode(real, percent_encoding::NON_ALPHANUMERIC);
        *fields.iter_mut().find(is_ours)? = format!("refresh_token={real}");
        is_refresh.then(|| fields.join("&"))
    }

    /// Takes on the tokens in a server's answer, if it has any, and leaves no real token in it.
    pub(super) fn take_grant(&mut self, answer: &mut Value) -> Option<Grant> {
        let token = |name: &str| Some(answer[name].as_str()?.to_owned());
        let (access, refresh) = (token("access_token"), token("refresh_token"));
        let is_granted = access.is_some() || refresh.is_some();
        let old = self.tokens.clone();
        self.tokens.access = access.unwrap_or_else(|| old.access.clone());
        self.tokens.refresh = refresh.unwrap_or_else(|| old.refresh.clone());
        let grant = Grant {
            tokens: self.tokens.clone(),
            id_token: token("id_token"),
            expires_in: answer["expires_in"].as_u64(),
        };
        let new = &grant.tokens;
        let all = [&new.access, &new.refresh, &old.access, &old.refresh];
        for real in all.into_iter().chain(&grant.id_token) {
            replace(answer, real, &self.stand_in(real));
        }
        is_granted.then_some(grant)
    }
}

/// Puts `stand_in` wherever a string in the document holds `real`.
pub(super) fn replace(document: &mut Value, real: &str, stand_in: &str) {
    match document {
        Value::String(text) if !real.is_empty() => *text = text.replace(real, stand_in),
        Value::Array(all) => all.iter_mut().for_each(|it| replace(it, real, stand_in)),
        Value::Object(all) => all.values_mut().for_each(|it| replace(it, real, stand_in)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn login() -> Login {
        let (access, refresh) = ("old-access".into(), "old/refresh".into());
        Login::new(Tokens { access, refresh }, Vec::new(), Vec::new())
    }

    #[test]
    fn the_refresh_token_goes_only_into_its_own_field_of_a_refresh() {
        let login = login();
        let fake = login.stand_in("old/refresh");
        let real = |body: String| login.real_request(body.as_bytes());
        let asked = |grant, token: &str| {
            json!({"grant_type": grant, "refresh_token": token, "state": fake}).to_string()
        };
        let expected = asked("refresh_token", "old/refresh");
        assert_eq!(real(asked("refresh_token", &fake)), Some(expected));
        assert_eq!(real(asked("token_exchange", &fake)), None);
        assert_eq!(real(asked("refresh_token", "another")), None);
        assert_eq!(
            real(format!("grant_type=refresh_token&refresh_token={fake}&a=b")).unwrap(),
            "grant_type=refresh_token&refresh_token=old%2Frefresh&a=b"
        );
    }

    #[test]
    fn no_real_token_is_left_in_an_answer_or_an_error() {
        let mut login = login();
        let mut error = json!({"error": {"message": ["old/refresh is spent"]}});
        assert!(login.take_grant(&mut error).is_none());
        let mut answer =
            json!({"access_token": "new-access", "id_token": "eyJh.eyJi.new-signature"});
        let grant = login.take_grant(&mut answer).unwrap();
        assert_eq!(grant.tokens.access, "new-access");
        assert_eq!(grant.tokens.refresh, "old/refresh");
        let seen = format!("{error}{answer}");
        assert!(!seen.contains("old/") && !seen.contains("new-") && seen.contains("eyJh.eyJi."));
    }
}
