//! A model service as a configuration names it. It holds the name of a key's variable, never a key.

use std::ffi::OsStr;

use deed_evidence::Text;
#[cfg(feature = "record")]
use deed_recorder::Caller;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Cap;

/// The word for a sampling setting that is left to the model, and the number that stands for it.
const LEFT_OUT: (&str, f64) = ("default", -1.0);

/// The protocol that a service speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Api {
    /// OpenAI's, as vLLM, llama.cpp, Ollama and most hosts also serve it.
    #[default]
    #[serde(alias = "OpenAI")]
    OpenAi,
    /// Anthropic's Messages.
    #[serde(alias = "Anthropic")]
    Anthropic,
}

impl Api {
    /// The variables in which this API's clients look for its URL and key.
    pub(crate) fn variables(self) -> [&'static str; 2] {
        match self {
            Self::OpenAi => ["OPENAI_BASE_URL", "OPENAI_API_KEY"],
            Self::Anthropic => ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"],
        }
    }
}

/// A model, its service and how to sample from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Endpoint {
    /// By default OpenAI's, or the one that a target needs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api: Option<Api>,
    /// The base URL; by default the maker's own.
    #[serde(deserialize_with = "url", skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The model's name. Only a target that has a default of its own can do without.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The variable that holds the key. Without it, only the maker's own URL is sent one.
    #[serde(deserialize_with = "variable", skip_serializing_if = "Option::is_none")]
    pub key_env: Option<String>,
    /// From 0 to 2. A negative one is left out of requests, and is written `"default"`.
    #[serde(deserialize_with = "up_to::<_, 2>", serialize_with = "sampling")]
    pub temperature: f64,
    /// From 0 to 1, or likewise negative.
    #[serde(deserialize_with = "up_to::<_, 1>", serialize_with = "sampling")]
    pub top_p: f64,
    /// The most tokens in one answer.
    #[serde(deserialize_with = "positive")]
    pub max_tokens: u32,
    /// How many seconds one request may take.
    #[serde(deserialize_with = "positive")]
    pub timeout: u32,
    /// How often a request that may yet succeed is sent again.
    pub retries: u32,
    /// The most that a client may spend.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cap: Option<Cap>,
}

impl Default for Endpoint {
    fn default() -> Self {
        Self {
            api: None,
            url: None,
            model: None,
            key_env: None,
            temperature: 0.7,
            top_p: 1.0,
            max_tokens: 1024,
            timeout: 120,
            retries: 4,
            cap: None,
        }
    }
}

/// Why an endpoint cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EndpointError {
    /// It names no model.
    #[error("the endpoint names no model; add `model = \"NAME\"`")]
    NoModel,
    /// The key's variable is unset or empty.
    #[error("{0} is not set; export the model service's key in it")]
    NoKey(Text),
    /// The key could not be sent in a header.
    #[error("{0} holds more than printable ASCII, so it is not a key")]
    BadKey(Text),
}

impl Endpoint {
    /// The URL below which the API's paths lie, with no final slash.
    pub(crate) fn base_url(&self) -> &str {
        let url = self.url.as_deref().map(|url| url.trim_end_matches('/'));
        match (self.api.unwrap_or_default(), url) {
            (Api::OpenAi, url) => url.unwrap_or("https://api.openai.com/v1"),
            (Api::Anthropic, Some(url)) => url.strip_suffix("/v1").unwrap_or(url),
            (Api::Anthropic, None) => "https://api.anthropic.com",
        }
    }

    /// Only what says where the model is, for an agent that samples and retries in its own way.
    pub(crate) fn address(&self) -> Self {
        Self {
            api: self.api,
            url: self.url.clone(),
            model: self.model.clone(),
            key_env: self.key_env.clone(),
            ..Self::default()
        }
    }

    /// The path that takes a conversation.
    pub(crate) fn path(&self) -> &'static str {
        match self.api.unwrap_or_default() {
            Api::OpenAi => "/chat/completions",
            Api::Anthropic => "/v1/messages",
        }
    }

    /// `None` for a server that is to be sent no key.
    #[cfg(feature = "record")]
    pub(crate) fn key(&self, caller: &Caller) -> Result<Option<String>, EndpointError> {
        let [_, usual] = self.api.unwrap_or_default().variables();
        let Some(name) = (self.key_env.as_deref()).or(self.url.is_none().then_some(usual)) else {
            return Ok(None);
        };
        let value = caller.environment.get(OsStr::new(name));
        let value = value.map(|it| it.to_string_lossy()).unwrap_or_default();
        match value.trim() {
            "" => Err(EndpointError::NoKey(name.into())),
            key if key.bytes().all(|it| matches!(it, b' '..=b'~')) => Ok(Some(key.into())),
            _ => Err(EndpointError::BadKey(name.into())),
        }
    }
}

fn url<'de, D: Deserializer<'de>>(text: D) -> Result<Option<String>, D::Error> {
    let url = String::deserialize(text)?;
    let rest = url.strip_prefix("https://").or(url.strip_prefix("http://"));
    let is_plain = |it: char| it.is_ascii_graphic() && !"@?#".contains(it);
    let has_host = |rest: &str| rest.starts_with(|it| it != '/' && it != ':');
    let call = ["/chat/completions", "/responses", "/messages"]
        .into_iter()
        .find(|call| url.trim_end_matches('/').ends_with(call));
    match (rest, call) {
        (_, Some(call)) => Err(D::Error::custom(format!(
            "give the base URL, without {call}"
        ))),
        (Some(rest), _) if has_host(rest) && rest.chars().all(is_plain) => Ok(Some(url)),
        _ => Err(D::Error::custom(
            "give an http:// or https:// URL with no login or query, such as http://localhost:8080/v1",
        )),
    }
}

fn variable<'de, D: Deserializer<'de>>(text: D) -> Result<Option<String>, D::Error> {
    let name = String::deserialize(text)?;
    let is_name = |it: char| it.is_ascii_alphanumeric() || it == '_';
    match !name.is_empty() && name.chars().all(is_name) {
        true => Ok(Some(name)),
        false => Err(D::Error::custom(
            "give the name of the variable that holds the key, such as OPENAI_API_KEY",
        )),
    }
}

fn up_to<'de, D: Deserializer<'de>, const MOST: u8>(number: D) -> Result<f64, D::Error> {
    match serde_json::Value::deserialize(number)? {
        word if word == LEFT_OUT.0 => Ok(LEFT_OUT.1),
        number => (number
            .as_f64()
            .filter(|it| (0.0..=MOST.into()).contains(it)))
        .ok_or_else(|| {
            D::Error::custom(format!(
                "give a number from 0 to {MOST}, or \"default\" to send none"
            ))
        }),
    }
}

fn sampling<S: Serializer>(number: &f64, out: S) -> Result<S::Ok, S::Error> {
    match *number < 0.0 {
        true => out.serialize_str(LEFT_OUT.0),
        false => out.serialize_f64(*number),
    }
}

fn positive<'de, D: Deserializer<'de>>(number: D) -> Result<u32, D::Error> {
    std::num::NonZero::<u32>::deserialize(number).map(u32::from)
}
