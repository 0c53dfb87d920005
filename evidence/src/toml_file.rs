//! Reads the TOML that users type, and keeps where each value stands so that an error can name its line.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::text_file::line_at;

/// A value, with its place in the file.
pub type Value<'a> = Spanned<DeValue<'a>>;
/// A value that was read, or what is wrong with it.
pub type Parsed<T> = Result<T, Fault>;

/// What is wrong, with the likely fix, and at which byte.
pub struct Fault {
    offset: usize,
    /// What is wrong, and the likely fix.
    pub message: String,
}

impl Fault {
    /// A fault in the value or key at `place`.
    pub fn at<T>(place: &Spanned<T>, message: impl Into<String>) -> Self {
        Self {
            offset: place.span().start,
            message: message.into(),
        }
    }

    /// Its line in `text`, from 1.
    pub fn line(&self, text: &str) -> usize {
        line_at(text, self.offset)
    }
}

/// A whole policy file as one table.
pub fn document(text: &str) -> Parsed<Value<'_>> {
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
    let (offset, message) = explain_toml_error(text, error, advice);
    Err(Fault {
        offset,
        message: format!("bad TOML: {message}"),
    })
}

/// The meaning of a keyword in any letter case, or a message that offers the nearest one.
pub fn keyword<T: Copy>(word: &str, what: &str, known: &[(&str, T)]) -> Result<T, String> {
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
pub struct Table<'a> {
    entries: Vec<(&'static str, &'a Value<'a>)>,
}

impl<'a> Table<'a> {
    /// Reads a table that may have `keys`. `what` names it in errors.
    pub fn new(value: &'a Value<'a>, what: &str, keys: &[&'static str]) -> Parsed<Self> {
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

    /// Its entries, in the order of the file.
    pub fn entries(&self) -> &[(&'static str, &'a Value<'a>)] {
        &self.entries
    }

    /// The value under `key`.
    pub fn get(&self, key: &str) -> Option<&'a Value<'a>> {
        let entry = self.entries.iter().find(|&&(name, _)| name == key);
        entry.map(|&(_, value)| value)
    }

    /// The one value or list of values under `key`; empty if the key is absent.
    pub fn each<T>(
        &self,
        key: &str,
        parse: impl FnMut(&'a Value<'a>) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        self.get(key).map_or(Ok(Vec::new()), |it| each(it, parse))
    }

    /// Like [`Self::each`], where each value is a string.
    pub fn strings<T>(
        &self,
        key: &str,
        mut parse: impl FnMut(&'a str) -> Result<T, String>,
    ) -> Parsed<Vec<T>> {
        self.each(key, |value| string(value, &mut parse))
    }

    /// The meaning of the one keyword under `key`, if the key is there. `what` names it in errors.
    pub fn keyword<T: Copy>(
        &self,
        key: &str,
        what: &str,
        known: &[(&str, T)],
    ) -> Parsed<Option<T>> {
        let parse = |value| string(value, |word| keyword(word, what, known));
        self.get(key).map(parse).transpose()
    }

    /// The boolean under `key`, or else `default`.
    pub fn flag(&self, key: &str, default: bool) -> Parsed<bool> {
        self.get(key).map_or(Ok(default), boolean)
    }
}

/// A table's entries in the file's order, each key as it is spelled in `keys`.
pub fn table_entries<'a>(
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
pub fn list<'a>(value: &'a Value<'a>) -> Parsed<&'a [Value<'a>]> {
    match value.get_ref() {
        DeValue::Array(members) if members.is_empty() => Err(Fault::at(
            value,
            "this list is empty; fill it, or remove its key",
        )),
        DeValue::Array(members) => Ok(members),
        _ => Ok(std::slice::from_ref(value)),
    }
}

/// Parses each member of a [`list`].
pub fn each<'a, T>(
    value: &'a Value<'a>,
    parse: impl FnMut(&'a Value<'a>) -> Parsed<T>,
) -> Parsed<Vec<T>> {
    list(value)?.iter().map(parse).collect()
}

/// Parses a string that is not empty.
pub fn string<'a, T>(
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

/// `true` or `false`.
pub fn boolean(value: &Value<'_>) -> Parsed<bool> {
    let wrong = || mistyped(value, "true or false, without quotes");
    value.get_ref().as_bool().ok_or_else(wrong)
}

/// A whole number from `least` to `most`, in quotes or not.
pub fn number(value: &Value<'_>, what: &str, least: u64, most: u64) -> Parsed<u64> {
    let number = match value.get_ref() {
        DeValue::Integer(integer) => u64::from_str_radix(integer.as_str(), integer.radix()).ok(),
        DeValue::String(text) => text.parse().ok(),
        _ => None,
    };
    number
        .filter(|number| (least..=most).contains(number))
        .ok_or_else(|| Fault::at(value, what))
}

/// The fault for a value that is not of the `expected` type.
pub fn mistyped(value: &Value<'_>, expected: &str) -> Fault {
    let found = value.get_ref().type_str();
    Fault::at(value, format!("unexpected {found}; write {expected}"))
}

/// Explains an error of the TOML parser in any file that a user typed. Gives the byte at which it lies,
/// and a message of one line with the likely fix. `advice` ends it if no other fix is likely.
pub fn explain_toml_error(text: &str, error: &toml::de::Error, advice: &str) -> (usize, String) {
    let offset = error.span().map_or(0, |span| span.start);
    let line = text.lines().nth(line_at(text, offset) - 1);
    let message = error.message().replace('\n', "; ");
    let message = message.replace("expected i64", "expected a whole number");
    let quotes = "; put regexes and globs in 'single quotes'";
    let fix = line
        .and_then(paste_hint)
        .or(message.contains("escape").then_some(quotes));
    (offset, message + fix.unwrap_or(advice))
}

/// What to mend in a line of bad TOML that was pasted from a page, as the end of a message.
pub fn paste_hint(line: &str) -> Option<&'static str> {
    if line.starts_with("```") {
        Some("; remove this Markdown fence")
    } else if line.contains('\u{a0}') {
        Some("; replace this line's no-break spaces with plain ones")
    } else {
        (line.contains(['“', '”', '‘']))
            .then_some("; replace this line's curly quotes with straight ones")
    }
}
