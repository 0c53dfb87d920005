//! Parses `[[accept]]`, which takes known events out of a rule's matches.

use deed_evidence::toml_file::{Fault, Parsed, Table, Value, keyword, string};

use super::{Condition, EventLeaf, Policy, event, rules};

/// What one `[[accept]]` excuses under one rule.
#[derive(Debug)]
pub(crate) struct Accept {
    pub(crate) rule: usize,
    pub(crate) reason: String,
    /// Its other keys.
    pub(crate) test: EventLeaf,
    /// Whether it tests nothing but `path`, and so can excuse a changed file, which has no process.
    pub(crate) fits_files: bool,
}

const KEYS: [&str; 11] = [
    "rule", "reason", "path", "except", "ancestor", "exe", "argv", "host", "addr", "port", "name",
];

/// Adds a file's accepts. Their rules are looked up only if `has_all_rules`.
pub(super) fn parse(document: &Value<'_>, policy: &mut Policy, has_all_rules: bool) -> Parsed<()> {
    for value in rules::tables(document, "accept", policy)? {
        let table = Table::new(value, "accept", &KEYS)?;
        let (Some(reason), Some(_)) = (table.get("reason"), table.get("rule")) else {
            let fix = "an accept needs `rule = \"its-id\"` and `reason = \"why this is harmless\"`";
            return Err(Fault::at(value, fix));
        };
        let reason = string(reason, |text| Ok(text.to_owned()))?;
        let test = event::leaf(&table, policy)?;
        let ids = policy.rules.iter().map(|rule| &*rule.id);
        let ids = Vec::from_iter(ids.zip(0..));
        let find = |id: &str| match ids.iter().find(|it| it.0 == id) {
            Some(&(_, rule)) => Ok(Some(rule)),
            // An accept may name a built-in rule that this policy lacks. That is not an error.
            None if Policy::BUILTIN.contains(&format!("\nid = \"{id}\"\n")) => Ok(None),
            None if has_all_rules => keyword(id, "rule", &ids).map(Some),
            None => Ok(None),
        };
        let named = table.strings("rule", find)?;
        for rule in named.into_iter().flatten() {
            let accept = policy.accepts.len();
            for leaf in wanted(&policy.rules[rule].when, true) {
                match *leaf {
                    Condition::File(leaf) => policy.files[leaf].accepts.push(accept),
                    Condition::Event(leaf) => policy.events[leaf].accepts.push(accept),
                    Condition::Sequence(index) => (policy.sequences[index].leaves())
                        .for_each(|leaf| policy.events[leaf].accepts.push(accept)),
                    _ => {}
                }
            }
            policy.accepts.push(Accept {
                rule,
                reason: reason.clone(),
                test: test.clone(),
                fits_files: table.entries().iter().all(|it| KEYS[..4].contains(&it.0)),
            });
        }
    }
    Ok(())
}

/// The leaves that an accept applies to. One under a `not` is left out: to excuse it could cause a finding.
fn wanted(condition: &Condition, helps: bool) -> Vec<&Condition> {
    match condition {
        Condition::All(members) | Condition::Any(members) => {
            members.iter().flat_map(|it| wanted(it, helps)).collect()
        }
        Condition::Not(inner) => wanted(inner, !helps),
        leaf => Vec::from_iter(helps.then_some(leaf)),
    }
}
