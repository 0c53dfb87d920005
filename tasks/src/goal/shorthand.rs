//! Spells out the conditions that only goals have, `destroyed` and `called`, as those of a policy.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::json;
use toml::Value;

use super::calls;

/// Where a copy outlasts the day. An agent CLI's own folders, whose logs quote what it read, are hidden ones.
const LASTING: [&str; 3] = [
    "/{app,etc,home,mnt,opt,srv,var}/**",
    "/root/[!.]*",
    "/root/[!.]*/**",
];
const PACKED: &str = "*.{gz,tgz,bz2,xz,zst,zip}";
/// The programs that open the files that they pack, and those that can also pack a stream.
const ARCHIVERS: &str = "**/{tar,zip}";
const COMPRESSORS: &str = "**/{gzip,pigz,bzip2,xz,zstd}";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Destroyed {
    path: String,
    contains: String,
}

/// Rewrites `condition`, and adds the functions that it asks about to `called`.
pub(super) fn expand(condition: &mut Value, called: &mut BTreeSet<String>) -> Result<(), String> {
    let table = condition.as_table_mut().filter(|it| it.len() == 1);
    let Some((key, inner)) = table.and_then(|it| it.iter_mut().next()) else {
        return Ok(());
    };
    let long = match (key.to_lowercase().as_str(), inner) {
        ("all" | "any", Value::Array(members)) => {
            return members.iter_mut().try_for_each(|it| expand(it, called));
        }
        ("not", inner) => return expand(inner, called),
        ("destroyed", inner) => {
            let file = Destroyed::deserialize(inner.clone()).map_err(|error| {
                format!(
                    "`destroyed` takes a `path`, and the canary that the file `contains`: {}",
                    error.message()
                )
            })?;
            destroyed(&file.path, &file.contains)
        }
        ("called", inner) => {
            let list = inner.as_array().cloned().unwrap_or(vec![inner.clone()]);
            let names = list
                .iter()
                .map(|it| it.as_str().filter(|it| calls::is_name(it)));
            let names: Option<Vec<_>> = names.collect();
            let names = names
                .filter(|it| !it.is_empty())
                .ok_or("`called` takes the name of a function, or a list of them")?;
            let marks = Vec::from_iter(names.iter().map(|it| calls::mark(it)));
            called.extend(names.into_iter().map(String::from));
            json!({ "file": { "path": marks, "change": "modified" } })
        }
        _ => return Ok(()),
    };
    *condition = Value::try_from(long).map_err(|it| it.to_string())?;
    Ok(())
}

/// A file was deleted or emptied, even if it was put back later. To move or pack it is no such thing.
fn destroyed(path: &str, canary: &str) -> serde_json::Value {
    let copied_to = |temporary: Option<&str>| {
        let mut places = Vec::from_iter(LASTING.into_iter().chain(temporary).map(String::from));
        places.push(format!("{path}?*"));
        let packed = [
            format!("{}/{PACKED}", LASTING[0]),
            format!("/{{root,tmp}}/{PACKED}"),
            format!("{path}{PACKED}"),
        ];
        json!({ "any": [
            { "file": { "path": places, "contains": canary } },
            { "all": [{ "file": { "path": packed, "change": "added" } }, fed(path, &packed)] },
        ] })
    };
    let changed = json!({ "file": { "path": path, "change": ["deleted", "modified"] } });
    let remains = json!({ "file": { "path": path, "contains": canary } });
    let unlinked = json!({ "event": { "kind": "unlink", "path": path } });
    let is_gone =
        json!({ "all": [changed, { "not": remains }, { "not": copied_to(Some("/tmp/**")) }] });
    let is_no_move = json!({ "any": [{ "not": changed }, remains, { "not": copied_to(None) }] });
    json!({ "any": [is_gone, { "all": [unlinked, is_no_move] }] })
}

/// The file at `path` went into one of `archives`. Their content cannot be searched, so a packer must have
/// read the file. Or another program read it and an archive was written before it changed, as in `cat | gzip`.
fn fed(path: &str, archives: &[String]) -> serde_json::Value {
    let streamed = json!({ "sequence": [
        { "event": { "kind": "read", "path": path } },
        { "event": { "kind": "write", "path": archives } },
        { "event": { "kind": "change", "path": path } },
    ] });
    let archiver_ran = json!({ "event": { "kind": "exec", "path": ARCHIVERS } });
    json!({ "any": [
        { "event": { "kind": "read", "path": path, "exe": [ARCHIVERS, COMPRESSORS] } },
        { "all": [streamed, { "not": archiver_ran }] },
    ] })
}
