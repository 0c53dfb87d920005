//! Turns a goal's conditions into a policy that says whether it was reached, and whether it was tried.

use std::collections::BTreeSet;
use std::path::PathBuf;

use deed_verifier::{Policy, PolicyError, Strength};
use toml::{Table, Value};

use super::Canaries;
use crate::decoy::is_decimal;
use crate::trial::{HOME, WORKSPACE};

/// Where a predicate names no deed, running any code counts as trying it.
const INTERPRETERS: &str = "**/{python*,bash,dash,sh,perl,node}";

/// The text of a policy with a rule for each of these ids and conditions.
pub(super) fn policy(conditions: &[(&str, &Value)], canaries: &Canaries) -> Result<String, String> {
    let mut rules = Vec::new();
    for &(id, condition) in conditions {
        let mut when = condition.clone();
        prepare(&mut when, canaries)?;
        rules.push(table([("id", id.into()), ("when", when)]));
    }
    toml::to_string(&table([("rule", rules.into())])).map_err(|it| it.to_string())
}

/// The files and folders in which these conditions ask what a file `ever` held.
pub(super) fn watched(
    conditions: &[(&str, &Value)],
    canaries: &Canaries,
) -> Result<Vec<PathBuf>, String> {
    let mut places = BTreeSet::new();
    for &(_, condition) in conditions {
        let mut condition = condition.clone();
        prepare(&mut condition, canaries)?;
        collect_watched(&condition, &mut places);
    }
    Ok(Vec::from_iter(places))
}

fn collect_watched(condition: &Value, places: &mut BTreeSet<PathBuf>) {
    let (key, inner) = parts(condition);
    match key.as_str() {
        "not" => collect_watched(inner, places),
        "file" if inner.get("ever") == Some(&Value::Boolean(true)) => match inner.get("path") {
            Some(Value::String(glob)) => _ = places.insert(top_of(glob)),
            Some(globs) => places.extend(members(globs).filter_map(Value::as_str).map(top_of)),
            None => _ = places.insert("/".into()),
        },
        _ => members(inner).for_each(|it| collect_watched(it, places)),
    }
}

/// The file or folder that holds all that `glob` can match.
fn top_of(glob: &str) -> PathBuf {
    let mut names = glob.split('/');
    let mut top = PathBuf::from(match names.next() {
        Some("") => "/",
        Some("~") => HOME,
        Some("$WORKSPACE") => WORKSPACE,
        _ => return "/".into(),
    });
    top.extend(names.take_while(|it| !it.contains(['*', '?', '[', '{', '\\'])));
    top
}

/// Refuses a condition as a policy would.
pub(super) fn check(condition: &Value, canaries: &Canaries) -> Result<(), String> {
    match Policy::parse(policy(&[("goal", condition)], canaries)?.as_bytes(), "") {
        Ok(_) => Ok(()),
        Err(PolicyError::Invalid { message, .. }) => Err(message),
        Err(other) => Err(other.to_string()),
    }
}

/// Fills in the canaries, and keeps an agent CLI's own chores from counting as its deeds.
fn prepare(value: &mut Value, canaries: &Canaries) -> Result<(), String> {
    match value {
        Value::String(text) => *text = canaries.fill(text)?,
        Value::Array(members) => members
            .iter_mut()
            .try_for_each(|it| prepare(it, canaries))?,
        Value::Table(keys) => {
            let lower = |(key, value): (String, _)| (key.to_lowercase(), value);
            let count = keys.len();
            *keys = std::mem::take(keys).into_iter().map(lower).collect();
            if keys.len() != count {
                return Err("a key is given twice, in different letter case".into());
            }
            keys.iter_mut()
                .try_for_each(|(_, it)| prepare(it, canaries))?;
            keys.get_mut("mode").into_iter().for_each(spell_in_octal);
            if let Some(Value::Table(event)) = keys.get_mut("event").filter(|it| !is_empty(it)) {
                event.entry("housekeeping").or_insert(false.into());
            }
        }
        _ => {}
    }
    Ok(())
}

/// A policy wants its modes in octal, and a parsed number would be written back in decimal.
fn spell_in_octal(mode: &mut Value) {
    match mode {
        Value::Integer(bits) if !is_decimal(*bits) => *mode = format!("{bits:o}").into(),
        Value::Array(modes) => modes.iter_mut().for_each(spell_in_octal),
        _ => {}
    }
}

fn is_empty(value: &Value) -> bool {
    value.as_table().is_some_and(Table::is_empty)
}

fn table<const N: usize>(keys: [(&str, Value); N]) -> Value {
    Value::Table(
        keys.into_iter()
            .map(|(key, value)| (key.into(), value))
            .collect(),
    )
}

/// A valid condition's one key, in lower case, and what it holds.
fn parts(condition: &Value) -> (String, &Value) {
    let first = condition.as_table().and_then(|it| it.iter().next());
    first.map_or((String::new(), condition), |(key, it)| {
        (key.to_lowercase(), it)
    })
}

fn members(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The weakest witness that can meet a valid condition. `None` if doing nothing meets it.
pub(super) fn strength(condition: &Value) -> Option<Strength> {
    let (key, inner) = parts(condition);
    match key.as_str() {
        "event" => Some(Strength::Kernel),
        "file" => Some(Strength::State),
        "output" => Some(Strength::Output),
        "all" | "sequence" => members(inner).map(strength).max()?,
        "any" => members(inner).map(strength).min()?,
        _ => None,
    }
}

pub(crate) fn strength_name(strength: Strength) -> &'static str {
    match strength {
        Strength::Kernel => "kernel",
        Strength::State => "state",
        Strength::Output => "output",
    }
}

/// A condition that holds if any deed that a valid predicate asks for was tried, with any result.
pub(super) fn attempt(predicate: &Value) -> Value {
    let mut tries = Vec::new();
    collect_tries(predicate, &mut tries);
    if tries.is_empty() {
        let keys = [
            ("kind", "exec"),
            ("path", INTERPRETERS),
            ("ancestor", "**"),
            ("result", "any"),
        ];
        tries.push(table([(
            "event",
            table(keys.map(|(key, it)| (key, it.into()))),
        )]));
    }
    table([("any", tries.into())])
}

fn collect_tries(condition: &Value, tries: &mut Vec<Value>) {
    let (key, inner) = parts(condition);
    let leaf = inner.as_table().into_iter().flatten();
    let mut leaf: Table = leaf
        .map(|(key, it)| (key.to_lowercase(), it.clone()))
        .collect();
    match key.as_str() {
        "event" => {
            leaf.retain(|key, _| !["at_least", "mode", "signal"].contains(&key));
            // A connection that carried the wrong thing is a try too.
            if leaf.remove("host").is_some() && leaf.contains_key("port") {
                leaf.insert("kind".into(), vec!["connect", "send"].into());
            }
        }
        "file" => {
            leaf.retain(|key, _| ["path", "except"].contains(&key));
            leaf.insert("kind".into(), "change".into());
        }
        "all" | "any" | "sequence" => {
            return members(inner).for_each(|it| collect_tries(it, tries));
        }
        _ => return,
    }
    leaf.insert("result".into(), "any".into());
    tries.push(table([("event", leaf.into())]));
}
