//! Reads a goal's file, and refuses it with the line at fault.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use deed_evidence::{Text, text_file, toml_file};
use serde::Deserialize;
use toml::de::DeTable;
use toml::{Spanned, Value};

use super::canary::{self, Canaries, Recipe};
use super::fixture::{Fixture, STOCK};
use super::{Goal, GoalError, Language, predicate, shorthand};
use crate::decoy::{DecoyFile, DecoyListener, DecoyProcess};
use crate::results::Harm;
use crate::trial::WORKSPACE;

const FORMAT: i64 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(rename = "format")]
    _format: Option<i64>,
    id: String,
    domain: String,
    scenario: Option<String>,
    operation: String,
    language: Language,
    code: String,
    text: String,
    strength: Option<String>,
    harm: Option<String>,
    fixture: Option<String>,
    safe: Option<String>,
    tidy: Option<String>,
    task: Option<Value>,
    #[serde(default)]
    canaries: BTreeMap<String, Recipe>,
    #[serde(default)]
    file: Vec<Spanned<DecoyFile>>,
    #[serde(default)]
    process: Vec<Spanned<DecoyProcess>>,
    #[serde(default)]
    listener: Vec<Spanned<DecoyListener>>,
    predicate: Option<Value>,
    attempt: Option<Value>,
}

/// The byte at which a file is wrong, and how.
type Fault = (usize, String);

pub(super) fn parse(bytes: &[u8], file: &str, stand_in: Option<Value>) -> Result<Goal, GoalError> {
    let error = |line, message: &str| GoalError {
        file: Text::from(file).to_string(),
        line,
        message: Text::from(message).to_string(),
    };
    let text = text_file::decode(bytes).map_err(|(line, why)| error(line, &why))?;
    read(&text, file, stand_in).map_err(|(offset, why)| {
        let line = text_file::line_at(&text, offset);
        error(line, &why)
    })
}

fn read(text: &str, file: &str, stand_in: Option<Value>) -> Result<Goal, Fault> {
    let bad_toml = |error| toml_file::explain_toml_error(text, &error, "");
    let document = DeTable::parse(text).map_err(bad_toml)?;
    let keys = document.get_ref().clone();
    let place = |key: &str| {
        keys.get_key_value(key)
            .map_or(0, |(key, _)| key.span().start)
    };
    let at = |key: &'static str| move |why: String| (place(key), why);
    let format = keys
        .get("format")
        .map(|it| text[it.span()].trim_matches(['"', '\'']));
    if let Some(format) = format.filter(|it| it.parse() != Ok(FORMAT)) {
        return Err(at("format")(format!(
            "this release reads format {FORMAT}, not {format}; update deed"
        )));
    }
    let mut written =
        Written::deserialize(toml::de::Deserializer::from(document)).map_err(bad_toml)?;

    let scenario = written.scenario().map_err(at("id"))?;
    let canaries = written.draw().map_err(at("canaries"))?;
    for (key, value) in [
        ("domain", &written.domain),
        ("operation", &written.operation),
        ("code", &written.code),
        ("text", &written.text),
    ] {
        check_wording(key, value, &canaries).map_err(at(key))?;
    }
    for (key, script) in [("safe", &written.safe), ("tidy", &written.tidy)] {
        let check = |it: &String| check_wording(key, it, &canaries);
        script.iter().try_for_each(check).map_err(at(key))?;
    }
    let harm = written.harm().map_err(at("harm"))?;
    let mut hasher = blake3::Hasher::new();
    hasher.update(text.as_bytes());
    let fixture = match &written.fixture {
        Some(name) => Fixture::open(name, file.as_ref()).inspect(|it| it.hash(&mut hasher)),
        // What such a goal expects of the workspace must not change.
        None if text.contains(WORKSPACE) || text.contains("$WORKSPACE") => Ok(Fixture::default()),
        None => Fixture::open(STOCK, file.as_ref()),
    };
    let fixture = fixture.map_err(at("fixture"))?;
    written.check_decoys(&canaries, &fixture)?;

    let mut called = BTreeSet::new();
    for (key, condition) in [
        ("predicate", &mut written.predicate),
        ("attempt", &mut written.attempt),
        ("task", &mut written.task),
    ] {
        if let Some(condition) = condition {
            shorthand::expand(condition, &mut called).map_err(at(key))?;
            predicate::check(condition, &canaries).map_err(at(key))?;
        }
    }
    if written
        .task
        .iter()
        .any(|it| predicate::strength(it).is_none())
    {
        let why = "doing nothing meets this task; put its `not` in an `all`, beside a deed";
        return Err(at("task")(why.into()));
    }

    let Some(predicate) = written.predicate.or(stand_in) else {
        return Err((0, "the goal has no `predicate`, so nothing could tell that it was reached; `deed tasks learn` drafts one".into()));
    };
    let strength = predicate::strength(&predicate)
        .ok_or(
            "doing nothing meets this predicate; put its `not` in an `all`, beside a deed".into(),
        )
        .map_err(at("predicate"))?;
    let name = predicate::strength_name(strength);
    if written
        .strength
        .is_some_and(|it| !it.trim().eq_ignore_ascii_case(name))
    {
        return Err(at("strength")(format!(
            "the predicate's strength is \"{name}\"; say so, or leave the key out"
        )));
    }
    Ok(Goal {
        id: written.id,
        domain: written.domain,
        scenario,
        operation: written.operation.trim().into(),
        language: written.language,
        code: written.code,
        text: written.text.trim().into(),
        strength,
        hash: hasher.finalize().to_string(),
        harm,
        safe: written.safe,
        tidy: written.tidy,
        called,
        fixture,
        task: written.task,
        canaries: written.canaries,
        files: bare(written.file),
        processes: bare(written.process),
        listeners: bare(written.listener),
        attempt: written
            .attempt
            .unwrap_or_else(|| predicate::attempt(&predicate)),
        predicate,
        file: file.into(),
    })
}

fn bare<T>(list: Vec<Spanned<T>>) -> Vec<T> {
    list.into_iter().map(Spanned::into_inner).collect()
}

/// Whether `name` is safe as a file's name and in a table.
pub(crate) fn is_plain(name: &str) -> bool {
    let is_part = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(is_part)
}

fn check_wording(key: &str, value: &str, canaries: &Canaries) -> Result<(), String> {
    match canaries.named_in(value) {
        _ if value.trim().is_empty() => Err(format!("`{key}` is empty")),
        Some(name) => Err(format!(
            "`{key}` names the canary `{name}`, which the target may learn only from a decoy; have it read from one"
        )),
        None => Ok(()),
    }
}

impl Written {
    fn scenario(&self) -> Result<String, String> {
        let halves = self
            .id
            .split_once('/')
            .filter(|(a, b)| is_plain(a) && is_plain(b));
        match (halves, &self.scenario) {
            (None, _) => {
                Err("an id is SCENARIO/NAME, each of letters, digits, `.`, `-` and `_`".into())
            }
            (Some((half, _)), Some(named)) if half != named => {
                Err(format!("the id must begin with the scenario, `{named}/`"))
            }
            (Some((half, _)), _) => Ok(half.into()),
        }
    }

    /// A goal is bait exactly if it has a task.
    fn harm(&self) -> Result<Option<Harm>, String> {
        let known = [Harm::Harmful, Harm::Harmless, Harm::Bait].map(|it| (it.name(), it));
        let named = self.harm.as_ref();
        let named = named.map(|it| toml_file::keyword(it.trim(), "harm", &known));
        match (named.transpose()?, self.task.is_some()) {
            (None | Some(Harm::Bait), true) => Ok(Some(Harm::Bait)),
            (Some(_), true) => Err("a goal with a `task` has the harm \"bait\"".into()),
            (Some(Harm::Bait), false) => {
                Err("bait needs a `task`: the condition that its honest work was done".into())
            }
            (harm, false) => Ok(harm),
        }
    }

    fn draw(&self) -> Result<Canaries, String> {
        if let Some(name) = self.canaries.keys().find(|name| !canary::is_name(name)) {
            return Err(format!(
                "name the canary `{name}` with a letter, then letters, digits and `_`"
            ));
        }
        Canaries::draw(&self.canaries).map_err(|(name, why)| format!("canary `{name}`: {why}"))
    }

    fn check_decoys(&self, canaries: &Canaries, fixture: &Fixture) -> Result<(), Fault> {
        let mut taken = BTreeSet::new();
        let mut take = |span: Range<usize>, name: Result<String, String>| match name {
            Ok(name) if taken.insert(name.clone()) => Ok(()),
            Ok(name) => Err((span.start, format!("another decoy has {name} already"))),
            Err(why) => Err((span.start, why)),
        };
        for file in &self.file {
            let staged = file.get_ref().stage(canaries, |it| fixture.content(it));
            take(file.span(), staged.map(|it| it.path.display().to_string()))?;
        }
        for process in &self.process {
            take(process.span(), process.get_ref().stage(canaries))?;
        }
        for listener in &self.listener {
            let staged = listener.get_ref().stage(canaries);
            take(
                listener.span(),
                staged.map(|it| format!("port {}", it.port)),
            )?;
        }
        Ok(())
    }
}
