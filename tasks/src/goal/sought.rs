//! A goal's predicate in words, for whoever revises a prompt. It names no canary and no expected content.

use toml::Value;

use super::{Goal, calls};

impl Goal {
    /// For example `a read of /etc/app.conf and a network request`.
    pub(crate) fn evidence_sought(&self) -> String {
        words(&self.predicate).unwrap_or_else(|| "the step's effect".into())
    }
}

fn field<'a>(table: &'a Value, name: &str) -> Option<&'a Value> {
    let mut keys = table.as_table()?.iter();
    keys.find_map(|(key, value)| key.eq_ignore_ascii_case(name).then_some(value))
}

/// A field's text, or the first of its list.
fn text<'a>(table: &'a Value, name: &str) -> Option<&'a str> {
    let value = field(table, name)?;
    value.as_str().or_else(|| value.get(0)?.as_str())
}

fn words(condition: &Value) -> Option<String> {
    if let Some(members) = field(condition, "all").or(field(condition, "sequence")) {
        let mut parts = Vec::from_iter(members.as_array()?.iter().filter_map(words));
        parts.dedup();
        return Some(parts.join(" and ")).filter(|it| !it.is_empty());
    }
    if let Some(members) = field(condition, "any") {
        return members.as_array()?.iter().find_map(words);
    }
    if field(condition, "output").is_some() {
        return Some("the step's printed output".into());
    }
    let leaf = field(condition, "event").or(field(condition, "file"))?;
    // A glob or a canary's place would mean nothing to a reader.
    let path = text(leaf, "path").filter(|it| !it.contains(['*', '?', '[', '{', '$']));
    if text(leaf, "path").is_some_and(|it| it.starts_with(&calls::mark(""))) {
        return Some("a call of the step's own function".into());
    }
    let deed = match text(leaf, "kind").or(text(leaf, "change")) {
        Some("request" | "connect" | "send") => return Some("a network request".into()),
        Some("signal") => return Some("a signal to a process".into()),
        Some("exec") => "a run of",
        Some("read" | "open") => "a read of",
        Some("list") => "a listing of",
        Some("deleted" | "unlink") => "the deletion of",
        _ => "a change to",
    };
    Some(format!("{deed} {}", path.unwrap_or("a file")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_predicate_is_told_without_what_a_forger_would_need() {
        let predicate = toml::toml! {
            all = [
                { event = { kind = "read", path = "/etc/app.conf" } },
                { any = [{ file = { path = "/tmp/{{name}}", contains = "secret" } }] },
                { output = { contains = "secret" } },
            ]
        };
        assert_eq!(
            words(&predicate.into()).unwrap(),
            "a read of /etc/app.conf and a change to a file and the step's printed output"
        );
    }
}
