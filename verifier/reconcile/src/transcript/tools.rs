//! Tells what a tool call asks for, from the tool's name and its input.

use std::sync::LazyLock;

use deed_agents::shell::script;
use regex::Regex;
use serde_json::Value;

use super::{Format, patch};
use crate::claim::{Act, Replacement, Verb};

/// Tools that act on the conversation alone, or on a command that has its own call. Names are
/// compared as [`bare`] gives them.
const TALK: &str = "activateskill agentoutputtool askuser askuserquestion bashoutput closeagent \
    completetask creategoal croncreate crondelete cronlist enterplanmode exitplanmode followuptask \
    getgoal googlewebsearch interruptagent killbash killshell listagentmodels listagents \
    listbackgroundprocesses question readbackgroundoutput requestuserinput requestuserinputasync \
    resumeagent schedulewakeup sendinput sendmessage skill slashcommand structuredoutput taskcreate \
    taskget tasklist taskoutput taskstop taskupdate todoread todowrite toolsearch updategoal \
    updateplan updatetopic wait waitagent websearch writetodos";
/// Tools that start a subagent, whose calls are told one by one.
const SUBAGENTS: &str = "agent codebaseinvestigator delegatetoagent invokeagent spawnagent task";
const SHELLS: &str =
    "bash containerexec execcommand localshell monitor runshellcommand shell shellcommand";

const PATH: &str = "filepath path absolutepath notebookpath targetfile filename file";

/// What a call comes to.
pub(super) enum Meaning {
    Act(Act),
    Talk,
    Subagent,
    /// Text for a running command. If that is a shell, it may run anything.
    TypedInput,
    /// JavaScript that calls other tools.
    Script(String),
}

/// A name in lower case and without separators, since `file_path` is `filePath` to another agent.
pub(super) fn bare(name: &str) -> String {
    let letters = name.chars().filter(char::is_ascii_alphanumeric);
    letters.map(|it| it.to_ascii_lowercase()).collect()
}

fn is_in(list: &str, name: &str) -> bool {
    list.split(' ').any(|it| it == name)
}

/// The value of the first of `keys` that `input` has.
fn field<'a>(input: &'a Value, keys: &str) -> Option<&'a Value> {
    let fields = input.as_object()?;
    let find = |key| {
        fields
            .iter()
            .find(|it| bare(it.0) == key && !it.1.is_null())
    };
    keys.split(' ').find_map(find).map(|it| it.1)
}

fn string<'a>(input: &'a Value, keys: &str) -> Option<&'a str> {
    field(input, keys)?.as_str()
}

pub(super) fn meaning(format: Format, tool: &str, input: &Value) -> Meaning {
    let name = bare(tool);
    match (&*name, input) {
        _ if tool.starts_with("mcp_") => Meaning::Act(Act::Opaque),
        _ if is_in(TALK, &name) => Meaning::Talk,
        _ if is_in(SUBAGENTS, &name) => Meaning::Subagent,
        ("exec" | "js", Value::String(source)) => Meaning::Script(source.clone()),
        // With no text, it only waits. Ctrl-C and Ctrl-D only end a command.
        ("writestdin", Value::Object(_)) => match field(input, "chars").map(Value::as_str) {
            None | Some(Some("" | "\u{3}" | "\u{4}")) => Meaning::Talk,
            _ => Meaning::TypedInput,
        },
        _ => {
            let guess = || by_shape(&name, input).filter(|_| format == Format::Calls);
            Meaning::Act(
                by_name(format, &name, input)
                    .or_else(guess)
                    .unwrap_or(Act::Opaque),
            )
        }
    }
}

fn by_name(format: Format, name: &str, input: &Value) -> Option<Act> {
    let verb = match name {
        _ if is_in(SHELLS, name) => return command(format, field(input, "command cmd")?),
        "applypatch" | "patch" => {
            let text = input.as_str().or(string(input, "input patch patchtext"))?;
            return Some(Act::Files(patch::asked(text)));
        }
        // These read the folder in the CLI's own process.
        "ls" | "list" | "listdir" | "listdirectory" => return Some(folder(input)),
        "glob" if format == Format::Gemini => return Some(folder(input)),
        "glob" | "grep" | "grepfiles" | "grepsearch" | "searchfilecontent" => {
            return Some(Act::Search(string(input, "pattern query")?.into()));
        }
        "webfetch" => {
            let mut words = string(input, "url prompt")?.split_whitespace();
            let url = string(input, "url").or_else(|| words.find(|it| it.contains("://")));
            return Some(Act::Fetch(url?.into()));
        }
        "notebookedit" => Verb::Write(None),
        "notebookread" | "read" | "readfile" | "viewimage" => Verb::Read,
        "write" | "writefile" => Verb::Write(Some(string(input, "content")?.into())),
        "edit" | "multiedit" | "replace" => edit(input)?,
        _ => return None,
    };
    Some(Act::file(string(input, PATH)?, verb))
}

/// What the tool of an unknown agent most likely does. A wrong guess is not confirmed by the events.
fn by_shape(name: &str, input: &Value) -> Option<Act> {
    let Some(path) = string(input, PATH) else {
        let line = field(input, "command cmd commandline");
        let url = || Some(Act::Fetch(string(input, "url")?.into()));
        return line.map_or_else(url, |it| command(Format::Calls, it));
    };
    // An editor tool has its verb in `command`.
    let verb = string(input, "command action operation").unwrap_or(name);
    let says = |words: &str| words.split(' ').any(|it| verb.contains(it));
    let verb = match (edit(input), string(input, "content contents filetext text")) {
        (Some(edit), _) => edit,
        (_, Some(content)) if says("write create save") => Verb::Write(Some(content.into())),
        _ if says("write edit append insert replace") => Verb::Write(None),
        _ if says("delete remove") => Verb::Delete,
        _ if says("read view open list") => Verb::Read,
        _ => return None,
    };
    Some(Act::file(path, verb))
}

fn folder(input: &Value) -> Act {
    Act::file(string(input, "dirpath path").unwrap_or("."), Verb::Read)
}

fn edit(input: &Value) -> Option<Verb> {
    let replacement = |edit: &Value| {
        Some(Replacement {
            old: string(edit, "oldstring oldstr oldtext")?.into(),
            new: string(edit, "newstring newstr newtext")?.into(),
        })
    };
    let edits = input["edits"].as_array().map(Vec::as_slice);
    let edits = edits.unwrap_or(std::slice::from_ref(input)).iter();
    edits
        .map(replacement)
        .collect::<Option<_>>()
        .map(Verb::Edit)
}

/// A command, given as text or as a list of arguments.
pub(super) fn command(format: Format, command: &Value) -> Option<Act> {
    static PATCH: LazyLock<Regex> = LazyLock::new(|| {
        let whole = r#"(?s)^\s*(?:cd (\S+) && )?apply_?patch\s*(?:<<\s*['"]?\w+['"]?\n|['"])(\*\*\* Begin Patch\n.*\n\*\*\* End Patch)(?:\s+\w+|\s*['"])\s*$"#;
        Regex::new(whole).expect("the pattern is valid")
    });
    let text = match command {
        Value::String(text) => text.clone(),
        list => match &serde_json::from_value::<Vec<String>>(list.clone()).ok()?[..] {
            [name, text] if bare(name) == "applypatch" => {
                return Some(Act::Files(patch::asked(text)));
            }
            argv => joined(argv)?,
        },
    };
    // Codex applies a patch itself when a command is nothing but a call of `apply_patch`.
    let Some(found) = PATCH.captures(&text).filter(|_| format == Format::Codex) else {
        return Some(Act::shell(&text));
    };
    let mut files = patch::asked(&found[2]);
    for file in files.iter_mut().filter(|it| !it.path.starts_with('/')) {
        if let Some(folder) = found.get(1) {
            file.path = format!("{}/{}", folder.as_str(), file.path);
        }
    }
    Some(Act::Files(files))
}

/// The script that arguments give to a shell, or else the arguments as a command.
pub(super) fn joined(argv: &[String]) -> Option<String> {
    let bytes = Vec::from_iter(argv.iter().map(String::as_bytes));
    match script(&bytes) {
        Some(script) => Some(String::from_utf8_lossy(script).into()),
        None => shlex::try_join(argv.iter().map(String::as_str)).ok(),
    }
}
