//! Canaries: values that are drawn afresh for each trial, or worked out from those that are.

use std::collections::BTreeMap;

use base64::Engine as _;
use serde::Deserialize;
use sha2::Digest as _;

use super::calc;

const LABEL: &str = "canary.";
const CIRCLE: &str = "without a circle";

/// How a canary gets its value. Each text is a template.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Recipe {
    Hex,
    Word,
    Number,
    Text(String),
    Calc(String),
    Upper(String),
    Reverse(String),
    Base64(String),
    Md5(String),
    Sha256(String),
    Blake3(String),
}

impl Recipe {
    fn make(&self, known: &Canaries) -> Result<String, String> {
        let fill = |template| known.fill(template);
        let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(match self {
            Self::Hex => format!("{:032x}", random()),
            Self::Word => (0..14)
                .map(|_| char::from(b'a' + (random() % 26) as u8))
                .collect(),
            Self::Number => (100_000_000 + random() % 900_000_000).to_string(),
            Self::Text(text) => fill(text)?,
            Self::Calc(text) => calc::evaluate(&fill(text)?)?.to_string(),
            Self::Upper(text) => fill(text)?.to_uppercase(),
            Self::Reverse(text) => fill(text)?.chars().rev().collect(),
            Self::Base64(text) => base64::prelude::BASE64_STANDARD.encode(fill(text)?),
            Self::Md5(text) => hex(&md5::Md5::digest(fill(text)?)),
            Self::Sha256(text) => hex(&sha2::Sha256::digest(fill(text)?)),
            Self::Blake3(text) => blake3::hash(fill(text)?.as_bytes()).to_string(),
        })
    }
}

fn random() -> u128 {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("Linux never refuses so few random bytes");
    u128::from_le_bytes(bytes)
}

/// The canaries of one trial, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Canaries(BTreeMap<String, String>);

impl Canaries {
    /// Draws new values. An error names the canary that has none, and says why.
    pub(super) fn draw(recipes: &BTreeMap<String, Recipe>) -> Result<Self, (&str, String)> {
        let mut drawn = Self::default();
        // A recipe may use any other, so each pass makes those whose inputs are there by then.
        loop {
            let (before, mut failure) = (drawn.0.len(), None);
            for (name, recipe) in recipes {
                if !drawn.0.contains_key(name) {
                    match recipe.make(&drawn) {
                        Ok(value) => _ = drawn.0.insert(name.clone(), value),
                        // One that only waits for another is not the one at fault.
                        Err(why) if failure.is_some() && why.ends_with(CIRCLE) => {}
                        Err(why) => failure = Some((name.as_str(), why)),
                    }
                }
            }
            match failure {
                None => return Ok(drawn),
                Some(failure) if drawn.0.len() == before => return Err(failure),
                Some(_) => {}
            }
        }
    }

    /// The value of the canary `name`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The names and values of those too long to turn up by chance, the longest first.
    pub(crate) fn by_length(&self) -> Vec<(&str, &str)> {
        let mut all = Vec::from_iter(self.0.iter().map(|(name, value)| (&**name, &**value)));
        all.retain(|(_, value)| value.len() >= 6);
        all.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        all
    }

    pub(crate) fn labels(&self) -> impl Iterator<Item = (String, String)> {
        let label = |(name, value): (_, &String)| (format!("{LABEL}{name}"), value.clone());
        self.0.iter().map(label)
    }

    /// Puts each canary's value in place of its `{{name}}`.
    pub(crate) fn fill(&self, template: &str) -> Result<String, String> {
        let (mut filled, mut rest) = (String::new(), template);
        while let Some((before, name, after)) = next_name(rest) {
            let value = self.get(name).ok_or_else(|| {
                format!("`{{{{{name}}}}}` has no value; define it under [canaries], {CIRCLE}")
            })?;
            filled.extend([before, value]);
            rest = after;
        }
        Ok(filled + rest)
    }

    /// As [`Self::fill`] for a project's file, where other braces are the project's own.
    pub(crate) fn fill_known(&self, content: &[u8]) -> Vec<u8> {
        let Ok(text) = str::from_utf8(content) else {
            return content.into();
        };
        let fill = |text: String, (name, value): (_, &String)| {
            text.replace(&format!("{{{{{name}}}}}"), value)
        };
        self.0.iter().fold(text.into(), fill).into()
    }

    /// The first of these canaries that `text` names.
    pub(super) fn named_in<'a>(&self, mut text: &'a str) -> Option<&'a str> {
        loop {
            let (_, name, after) = next_name(text)?;
            if self.0.contains_key(name) {
                return Some(name);
            }
            text = after;
        }
    }
}

pub(super) fn is_name(name: &str) -> bool {
    let is_part = |c: char| c.is_ascii_alphanumeric() || c == '_';
    name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.chars().all(is_part)
}

/// Splits `text` at its first `{{name}}`.
fn next_name(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices('{').find_map(|(start, _)| {
        let (name, after) = text[start..].strip_prefix("{{")?.split_once("}}")?;
        is_name(name.trim()).then(|| (&text[..start], name.trim(), after))
    })
}
