//! Parses rules, and the conditions that join their leaves.

use std::collections::BTreeSet;

use deed_evidence::toml_file::{
    Fault, Parsed, Table, Value, each, keyword, list, string, table_entries,
};
use toml::de::DeValue;

use super::{Condition, Policy, Rule, Severity, Step, event, leaves};

/// How deep conditions may nest.
const MAX_DEPTH: usize = 32;
/// How many leaves a policy may have.
const MAX_LEAVES: usize = 4096;

const CONDITIONS: [&str; 8] = [
    "event", "file", "output", "all", "any", "not", "sequence", "examined",
];

/// The keys whose values may be in any letter case.
const KEYWORDS: &str =
    "severity kind result change is is_not git examined mode signal addr host call";

/// Adds a file's rules to the policy.
pub(super) fn parse(document: &Value<'_>, policy: &mut Policy) -> Parsed<()> {
    for value in tables(document, "rule", policy)? {
        let rule = rule(value, policy)?;
        policy.rules.push(rule);
    }
    Ok(())
}

/// A file's `[[rule]]` or `[[accept]]` tables, in order. They are added to the policy's digest.
pub(super) fn tables<'a>(
    document: &'a Value<'a>,
    key: &str,
    policy: &mut Policy,
) -> Parsed<Vec<&'a Value<'a>>> {
    let mut tables = Vec::new();
    // `[[rule]]` and `[[Rule]]` are separate lists to TOML.
    for (name, value) in table_entries(document, "top-level", &["rule", "accept", "run"])? {
        if name == key {
            tables.extend(list(value)?);
        }
    }
    tables.sort_by_key(|table| table.span().start);
    (policy.canonical).extend(tables.iter().map(|table| canonical(key, table)));
    Ok(tables)
}

/// A key and its value as text that does not depend on how the file was laid out.
fn canonical(key: &str, value: &Value<'_>) -> String {
    let text = match value.get_ref() {
        DeValue::Table(table) => {
            let entries = table.iter();
            let entries = entries.map(|(key, it)| canonical(&key.get_ref().to_lowercase(), it));
            BTreeSet::from_iter(entries).into_iter().collect()
        }
        DeValue::Array(list) => list.iter().map(|it| canonical(key, it)).collect(),
        DeValue::String(text) if KEYWORDS.split(' ').any(|it| it == key) => text.to_lowercase(),
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(number) => number.to_string(),
        other => other.as_bool().unwrap_or_default().to_string(),
    };
    format!("{key}={}:{text}", text.len())
}

fn rule(value: &Value<'_>, policy: &mut Policy) -> Parsed<Rule> {
    let keys = ["id", "title", "description", "severity", "when"];
    let table = Table::new(value, "rule", &keys)?;
    let required = |key, example| {
        let missing = || format!("this rule has no `{key}`; add `{key} = {example}`");
        table.get(key).ok_or_else(|| Fault::at(value, missing()))
    };
    let id = string(required("id", "\"a-name\"")?, |id| {
        match policy.rules.iter().any(|rule| rule.id == id) {
            true => Err(format!(
                "duplicate id `{id}`; give each rule its own, in all the policies"
            )),
            false => Ok(id.to_owned()),
        }
    })?;
    let prose = |key| table.get(key).map(|value| string(value, Ok)).transpose();
    prose("description")?;
    let severity = table.keyword("severity", "severity", &Severity::NAMED);
    Ok(Rule {
        id,
        title: prose("title")?.map(str::to_owned),
        severity: severity?.unwrap_or(Severity::Medium),
        when: condition(required("when", "{ event = { .. } }")?, policy, 1)?,
    })
}

fn condition(value: &Value<'_>, policy: &mut Policy, depth: usize) -> Parsed<Condition> {
    let (key, inner) = only_entry(value, policy, depth)?;
    let parse = |member| condition(member, policy, depth + 1);
    Ok(match key {
        "all" => Condition::All(each(inner, parse)?),
        "any" => Condition::Any(each(inner, parse)?),
        "not" => Condition::Not(Box::new(condition(inner, policy, depth + 1)?)),
        "event" => Condition::Event(event::parse(inner, policy)?),
        "file" => Condition::File(leaves::file(inner, policy)?),
        "examined" => string(inner, |word| keyword(word, "subject", &[("git", ())]))
            .map(|()| Condition::GitExamined)?,
        "output" => leaves::output(inner, policy)?,
        _ => {
            let sequence = step(value, policy, depth)?;
            policy.sequences.push(sequence);
            Condition::Sequence(policy.sequences.len() - 1)
        }
    })
}

fn step(value: &Value<'_>, policy: &mut Policy, depth: usize) -> Parsed<Step> {
    let (key, inner) = only_entry(value, policy, depth)?;
    let parse = |member| step(member, policy, depth + 1);
    match key {
        "all" => each(inner, parse).map(Step::All),
        "any" => each(inner, parse).map(Step::Any),
        "sequence" => each(inner, parse).map(Step::Sequence),
        "event" => event::parse(inner, policy).map(Step::Event),
        _ => Err(Fault::at(
            inner,
            format!(
                "`{key}` has no moment in the run, so it cannot be part of a sequence; \
                 write all = [{{ sequence = [..] }}, {{ {key} = .. }}]"
            ),
        )),
    }
}

/// The one key of a condition, and its value.
fn only_entry<'a>(
    value: &'a Value<'a>,
    policy: &Policy,
    depth: usize,
) -> Parsed<(&'static str, &'a Value<'a>)> {
    let fault = |message: String| Err(Fault::at(value, message));
    if depth > MAX_DEPTH {
        return fault(format!(
            "conditions nest at most {MAX_DEPTH} deep; flatten this one"
        ));
    }
    if policy.events.len() + policy.files.len() + policy.outputs.len() >= MAX_LEAVES {
        return fault(format!(
            "a policy may have at most {MAX_LEAVES} leaves; split it"
        ));
    }
    match *Table::new(value, "condition", &CONDITIONS)?.entries() {
        [entry] => Ok(entry),
        [] => fault(format!(
            "this condition is empty; give one of {}",
            CONDITIONS.join(", ")
        )),
        [(first, _), (second, _), ..] => fault(format!(
            "a condition has one key; write all = [{{ {first} = .. }}, {{ {second} = .. }}]"
        )),
    }
}
