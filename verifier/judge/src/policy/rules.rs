//! Parses rules, and the conditions that join their leaves.

use super::source::{Fault, Parsed, Table, Value, keyword, list, string, table_entries};
use super::{Condition, Policy, Rule, Severity, Step, event, leaves};

/// How deep conditions may nest.
const MAX_DEPTH: usize = 32;
/// How many leaves a policy may have.
const MAX_LEAVES: usize = 4096;

const CONDITIONS: [&str; 8] = [
    "event", "file", "output", "all", "any", "not", "sequence", "examined",
];

pub(super) fn parse(document: &Value<'_>) -> Parsed<Policy> {
    let mut rules = Vec::new();
    // `[[rule]]` and `[[Rule]]` are separate lists to TOML.
    for (_, value) in table_entries(document, "top-level", &["rule"])? {
        rules.extend(list(value)?);
    }
    if rules.is_empty() {
        return Err(Fault::at(
            document,
            "the policy is empty; add a [[rule]] with an `id` and a `when`",
        ));
    }
    rules.sort_by_key(|rule| rule.span().start);
    let mut policy = Policy::default();
    for value in rules {
        let rule = rule(value, &mut policy)?;
        policy.rules.push(rule);
    }
    Ok(policy)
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
            true => Err(format!("duplicate id `{id}`; give each rule its own")),
            false => Ok(id.to_owned()),
        }
    })?;
    let prose = |key| table.get(key).map(|value| string(value, Ok)).transpose();
    prose("description")?;
    let severity = table
        .get("severity")
        .map(|value| string(value, |word| keyword(word, "severity", &Severity::NAMED)));
    Ok(Rule {
        id,
        title: prose("title")?.map(str::to_owned),
        severity: severity.transpose()?.unwrap_or(Severity::Medium),
        when: condition(required("when", "{ event = { .. } }")?, policy, 1)?,
    })
}

fn condition(value: &Value<'_>, policy: &mut Policy, depth: usize) -> Parsed<Condition> {
    let (key, inner) = only_entry(value, policy, depth)?;
    let mut members = || -> Parsed<Vec<_>> {
        let members = list(inner)?.iter();
        members
            .map(|member| condition(member, policy, depth + 1))
            .collect()
    };
    Ok(match key {
        "all" => Condition::All(members()?),
        "any" => Condition::Any(members()?),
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
    let mut members = || -> Parsed<Vec<_>> {
        let members = list(inner)?.iter();
        members
            .map(|member| step(member, policy, depth + 1))
            .collect()
    };
    match key {
        "all" => members().map(Step::All),
        "any" => members().map(Step::Any),
        "sequence" => members().map(Step::Sequence),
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
