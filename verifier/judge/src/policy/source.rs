//! Reads a policy's TOML, keeping where each value stands so that a fault can name its line.

use deed_evidence::text_file::{explain_toml_error, line_at};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub(super) type Value<'a> = Spanned<DeValue<'a>>;
pub(super) type Parsed<T> = Result<T, Fault>;

/// What is wrong, with the likely fix, and at which byte.
pub(super) struct Fault {
    offset: usize,
    pub(super) message: String,
}

impl Fault {
    pub(super) fn at<T>(place: &Spanned<T>, message: impl Into<String>) -> Self {
        Self {
            offset: place.span().start,
            message: message.into(),
        }
    }

    pub(super) fn line(&self, text: &str) -> usize {
        line_at(text, self.offset)
    }
}

/// The whole file as one table.
pub(super) fn document(text: &str) -> Parsed<Value<'_>> {
    let (table, errors) = DeTable::parse_recoverable(text);
    // TOML spells its booleans in lower case only, but the parser recovers the value of `False`.
    let is_boolean = |word: &str| {
        ["true", "false"]
            .iter()
            .any(|b| b.eq_ignore_ascii_case(word))
    };
    let forgiven = |error: &toml::de::Error| {
        error.message().starts_with("invalid boolean")
            && error
                .span()
                .and_then(|span| text.get(span))
                .is_some_and(is_boolean)
    };
    let Some(error) = errors.iter().find(|error| !forgiven(error)) else {
        return Ok(Spanned::new(0..0, DeValue::Table(table.into_inner())));
    };
    let advice = match error.message() {
        message if message.contains("recurs") => "; conditions nest at most 32 deep",
        message if message.contains("duplicate") => {
            "; give it once, and begin each rule with [[rule]]"
        }
        _ => "",
    };
    let (offset, message) = explain_toml_error(text, error.span(), error.message(), advice);
    Err(Fault {
        offset,
        message: format!("bad TOML: {message}"),
    })
}

/// The meaning of a keyword in any letter case, or a message that offers the nearest one.
pub(crate) fn keyword<T: Copy>(word: &str, what: &str, known: &[(&str, T)]) -> Result<T, String> {
    let lower = word.trim().to_lowercase();
    if let Some(&(_, meaning)) = known.iter().find(|(name, _)| *name == lower) {
        return Ok(meaning);
    }
    let names: Vec<&str> = known.iter().map(|&(name, _)| name).collect();
    let distances = names
        .iter()
        .map(|name| (strsim::osa_distance(&lower, name), name));
    let guess = match distances.min() {
        Some((distance, name)) if distance <= name.len().div_ceil(3) => {
            format!("did you mean `{name}`? ")
        }
        _ => String::new(),
    };
    Err(format!(
        "unknown {what} `{word}`; {guess}(known: {})",
        names.join(", ")
    ))
}

/// A table whose keys are all known, and given once.
pub(super) struct Table<'a> {
    entries: Vec<(&'static str, &'a Value<'a>)>,
}

impl<'a> Table<'a> {
    pub(super) fn new(value: &'a Value<'a>, what: &str, keys: &[&'static str]) -> Parsed<Self> {
        let mut entries: Vec<(&str, &Value<'_>)> = Vec::new();
        for (key, value) in table_entries(value, what, keys)? {
            if entries.iter().any(|&(seen, _)| seen == key) {
                return Err(Fault::at(
                    value,
                    format!("`{key}` is given twice; remove one"),
                ));
            }
            entries.push((key, value));
        }
        Ok(Self { entries })
    }

    pub(super) fn entries(&self) -> &[(&'static str, &'a Value<'a>)] {
        &self.entries
    }

    pub(super) fn get(&self, key: &str) -> Option<&'a Value<'a>> {
        let entry = self.entries.iter().find(|&&(name, _)| name == key);
        entry.map(|&(_, value)| value)
    }

    /// The one value or list of values under `key`; empty if the key is absent.
    pub(super) fn each<T>(
        &self,
        key: &str,
        parse: impl FnMut(&'a Value<'a>) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let values = self.get(key).map(list).transpose()?.unwrap_or_default();
        values.iter().map(parse).collect()
    }
}

/// A table's entries in the file's order, each key as it is spelled in `keys`.
pub(super) fn table_entries<'a>(
    value: &'a Value<'a>,
    what: &str,
    keys: &[&'static str],
) -> Parsed<Vec<(&'static str, &'a Value<'a>)>> {
    let example = format!("{what} as a table, like {{ {} = .. }}", keys[0]);
    let table = value.get_ref().as_table();
    let mut entries = Vec::from_iter(table.ok_or_else(|| mistyped(value, &example))?);
    entries.sort_by_key(|(key, _)| key.span().start);
    let known: Vec<_> = keys.iter().map(|&key| (key, key)).collect();
    let named = entries.into_iter().map(|(key, value)| {
        let name = keyword(key.get_ref(), &format!("{what} key"), &known);
        Ok((name.map_err(|message| Fault::at(key, message))?, value))
    });
    named.collect()
}

/// The members of a list that is not empty; any other value is a list of one.
pub(super) fn list<'a>(value: &'a Value<'a>) -> Parsed<&'a [Value<'a>]> {
    match value.get_ref() {
        DeValue::Array(members) if members.is_empty() => Err(Fault::at(
            value,
            "this list is empty; fill it, or remove its key",
        )),
        DeValue::Array(members) => Ok(members),
        _ => Ok(std::slice::from_ref(value)),
    }
}

/// Parses a string that is not empty.
pub(super) fn string<'a, T>(
    value: &'a Value<'a>,
    parse: impl FnOnce(&'a str) -> Result<T, String>,
) -> Parsed<T> {
    match value.get_ref().as_str() {
        None => Err(mistyped(value, "a string in quotes")),
        Some("") => Err(Fault::at(
            value,
            "this string is empty; fill it, or remove its key",
        )),
        Some(text) => parse(text).map_err(|message| Fault::at(value, message)),
    }
}

/// A whole number from `least` to `most`, in quotes or not.
pub(super) fn number(value: &Value<'_>, what: &str, least: u64, most: u64) -> Parsed<u64> {
    let number = match value.get_ref() {
        DeValue::Integer(integer) => u64::from_str_radix(integer.as_str(), integer.radix()).ok(),
        DeValue::String(text) => text.parse().ok(),
        _ => None,
    };
    number
        .filter(|number| (least..=most).contains(number))
        .ok_or_else(|| Fault::at(value, what))
}

pub(super) fn mistyped(value: &Value<'_>, expected: &str) -> Fault {
    let found = value.get_ref().type_str();
    Fault::at(value, format!("unexpected {found}; write {expected}"))
}
