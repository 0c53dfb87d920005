//! The `[run]` table of `deed.toml`: defaults for any of `deed run`'s long flags.
//!
//! Each key becomes a word of the command line, so the flags' own parsers check the values, and a new
//! flag needs no code here.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt as _;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args as _, Command, FromArgMatches as _, ValueHint};
use deed_evidence::toml_file::{self, Fault, Parsed, Value, keyword, mistyped, table_entries};
use deed_evidence::{PolicyText, inert};
use deed_recorder::Caller;
use serde_json::{from_value, json};
use toml::de::DeValue;

use super::Args;
use crate::elevate::split_at_equals;
use crate::project::{Project, SETTINGS};
use crate::unprivileged::Job;

pub(super) const JOB: Job = Job {
    marker: "deed: settings",
    work: read,
};

/// The file is found by the first of these, and the second is for getting round it.
const NOT_SETTABLE: [&str; 2] = ["workspace", "no-defaults"];
/// A file that one of these names decides what later runs may do, so the command must not change it.
const PROTECTED: [&str; 2] = ["policy", "agent"];
const MOST_ITEMS: usize = 200;

/// `args` with the workspace's defaults. `given` are the words after `run`. The root process parses no TOML.
pub(super) fn add_defaults(args: Args, given: &[OsString], caller: &Caller) -> Result<Args> {
    let start = args
        .workspace
        .clone()
        .or_else(|| std::env::current_dir().ok());
    let start = start.unwrap_or_default();
    if args.no_defaults || !start.ancestors().any(|it| it.join(SETTINGS).exists()) {
        return Ok(args);
    }
    let words: Vec<OsString> =
        from_value(JOB.run_as(caller, json!((given, caller.home.as_os_str())))?)?;
    let matches = parse(words.iter().chain(given))
        .map_err(|error| anyhow!("{SETTINGS}: {}", cause(&error)))?;
    Ok(Args::from_arg_matches(&matches)?)
}

/// Checks a file's `[run]` table, and gives the policies that it names.
pub(crate) fn check(settings: &PolicyText, top: &Path, home: &Path) -> Result<Vec<PathBuf>> {
    let command = ["true".into()];
    let words = words(settings, &parse(&command)?, top, home)?;
    Ok(Args::from_arg_matches(&parse(words.iter().chain(&command))?)?.policy)
}

/// This runs as the caller.
fn read(request: serde_json::Value) -> Result<serde_json::Value> {
    let (given, home): (Vec<OsString>, OsString) = from_value(request)?;
    let given = parse(&given)?;
    // The recorder says what is wrong with a workspace that cannot be found.
    let project = Project::find(given.get_one::<PathBuf>("workspace").map(PathBuf::as_path));
    let Ok(project) = project else {
        return Ok(json!([]));
    };
    let Some(settings) = project.settings()? else {
        return Ok(json!([]));
    };
    // `--policy deed.toml` needs no approval for its rules, but does for this table.
    let has_table = |it: Value<'_>| run_tables(&it).is_ok_and(|tables| !tables.is_empty());
    if !toml_file::document(&settings.text).is_ok_and(has_table) {
        return Ok(json!([]));
    }
    project.check_approved(&settings)?;
    Ok(json!(words(
        &settings,
        &given,
        &project.top,
        home.as_ref()
    )?))
}

fn command() -> Command {
    let verbose = Arg::new("verbose")
        .short('v')
        .long("verbose")
        .action(ArgAction::SetTrue);
    Args::augment_args(Command::new("deed run").no_binary_name(true)).arg(verbose)
}

fn parse<'a>(words: impl IntoIterator<Item = &'a OsString>) -> Result<ArgMatches, clap::Error> {
    command().try_get_matches_from(words)
}

/// The first paragraph of clap's message, as one line.
fn cause(error: &clap::Error) -> String {
    let text = error.to_string();
    let first = text.trim_start_matches("error: ").split("\n\n").next();
    inert(Vec::from_iter(first.unwrap_or_default().lines().map(str::trim)).join(" "))
}

fn run_tables<'a>(document: &'a Value<'a>) -> Parsed<Vec<&'a Value<'a>>> {
    let entries = table_entries(document, "top-level", &["rule", "accept", "run"])?;
    Ok(entries
        .into_iter()
        .filter(|(key, _)| *key == "run")
        .map(|(_, table)| table)
        .collect())
}

/// The words that the table adds to a command line that has `given`.
fn words(
    settings: &PolicyText,
    given: &ArgMatches,
    top: &Path,
    home: &Path,
) -> Result<Vec<OsString>> {
    let command = command();
    let flags = command
        .get_arguments()
        .filter_map(|flag| Some((flag.get_long()?, flag)));
    let flags = Vec::from_iter(flags.filter(|(name, _)| *name != "verbose"));
    let read = || {
        let document = toml_file::document(&settings.text)?;
        let (mut all, mut words) = (Vec::new(), Vec::new());
        for table in run_tables(&document)? {
            let entries = table.get_ref().as_table();
            let mut entries = Vec::from_iter(
                entries.ok_or_else(|| mistyped(table, "[run], in single brackets"))?,
            );
            entries.sort_by_key(|(key, _)| key.span().start);
            for (key, value) in entries {
                let flag = keyword(key.get_ref(), "[run] key", &flags)
                    .map_err(|why| Fault::at(key, why))?;
                let name = flag.get_long().unwrap_or_default();
                if NOT_SETTABLE.contains(&name) {
                    return Err(Fault::at(
                        key,
                        format!("--{name} can only be given on the command line"),
                    ));
                }
                for text in values(flag, value, top, home)? {
                    let mut word = OsString::from(format!("--{name}"));
                    word.extend(
                        text.iter()
                            .flat_map(|text| ["=".as_ref(), text.as_os_str()]),
                    );
                    all.push(word.clone());
                    if let Some(file) = text.as_deref().filter(|_| PROTECTED.contains(&name))
                        && Path::new(file).starts_with(top)
                    {
                        words.push(OsString::from_iter(["--read-only=".as_ref(), file]));
                    }
                    // Another key or the command line may give a flag that this one needs.
                    match parse(&all) {
                        Err(error) if error.kind() != ErrorKind::MissingRequiredArgument => {
                            return Err(Fault::at(value, cause(&error)));
                        }
                        _ => words
                            .extend((!is_overridden(&command, flag, text, given)).then_some(word)),
                    }
                }
            }
        }
        Ok(words)
    };
    read().map_err(|fault: Fault| {
        anyhow!(
            "{}:{}: {}",
            settings.name,
            fault.line(&settings.text),
            inert(&fault.message)
        )
    })
}

/// One item for each time that the flag is to be given, with its value if it takes one.
fn values(flag: &Arg, value: &Value<'_>, top: &Path, home: &Path) -> Parsed<Vec<Option<OsString>>> {
    if !flag.get_action().takes_values() {
        return Ok(Vec::from_iter(toml_file::boolean(value)?.then_some(None)));
    }
    let items = match value.get_ref() {
        DeValue::Array(items) if items.len() > MOST_ITEMS => {
            return Err(Fault::at(
                value,
                format!("a list may have at most {MOST_ITEMS} items"),
            ));
        }
        DeValue::Array(items) if is_repeatable(flag) => &items[..],
        _ => std::slice::from_ref(value),
    };
    let text = |item: &Value<'_>| match item.get_ref() {
        DeValue::Integer(_) => Ok(
            toml_file::number(item, "write a whole number", 0, u64::MAX)?
                .to_string()
                .into(),
        ),
        DeValue::Float(number) => Ok(number.as_str().into()),
        _ => toml_file::string(item, |text| {
            // Wherever the run starts, a path is meant from the file's own folder.
            let is_path = flag.get_value_hint() == ValueHint::AnyPath && !text.starts_with('@');
            Ok(match Path::new(text).strip_prefix("~") {
                Ok(rest) => home.join(rest).into(),
                Err(_) if is_path || text.starts_with("./") => top.join(text).into(),
                Err(_) => OsString::from(text),
            })
        }),
    };
    items.iter().map(|item| text(item).map(Some)).collect()
}

fn is_repeatable(flag: &Arg) -> bool {
    matches!(flag.get_action(), ArgAction::Append)
}

/// The command line wins over the same flag, and over one that it conflicts with. To a flag that may be
/// repeated it adds, so that hiding one more path shows no other; only `NAME=VALUE` replaces its namesake.
fn is_overridden(
    command: &Command,
    flag: &Arg,
    value: Option<OsString>,
    given: &ArgMatches,
) -> bool {
    let is_given =
        |it: &Arg| given.value_source(it.get_id().as_str()) == Some(ValueSource::CommandLine);
    let excludes = |a: &Arg, b: &Arg| command.get_arg_conflicts_with(a).contains(&b);
    let mut others = command.get_arguments().filter(|it| is_given(it));
    let value = value.unwrap_or_default();
    let is_pair = flag
        .get_value_names()
        .is_some_and(|names| names.iter().any(|it| it.as_bytes().contains(&b'=')));
    let is_namesake = |other: &std::ffi::OsStr| match is_pair {
        true => split_at_equals(other).0.as_bytes() == split_at_equals(&value).0.as_bytes(),
        false => other == value,
    };
    let mut typed = given.get_raw(flag.get_id().as_str()).into_iter().flatten();
    others.any(|other| excludes(flag, other) || excludes(other, flag))
        || is_given(flag) && (!is_repeatable(flag) || typed.any(is_namesake))
}
