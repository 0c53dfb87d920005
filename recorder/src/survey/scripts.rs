//! Finds the scripts that a coding agent's settings name: status lines, hooks, helpers and MCP servers.

use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use deed_evidence::Header;
use regex::bytes::Regex;

use super::{as_path, regex};

/// The settings files, each from the top of its project or of the home folder.
pub(crate) const SETTINGS: &str = ".claude/settings.json .claude/settings.local.json .claude.json .mcp.json \
    .codex/config.toml .codex/hooks.json .gemini/settings.json .cursor/mcp.json .cursor/hooks.json \
    .vscode/mcp.json opencode.json";
const SCRIPT_EXTENSIONS: &str = "bash cjs fish jar js lua mjs mts php pl py rb sh ts zsh";
const PROJECT_VARIABLES: &str = "CLAUDE_PROJECT_DIR GEMINI_PROJECT_DIR workspaceFolder PWD";

const STRING: &str = r#""(?:\\.|[^"\\])*"|'[^']*'"#;

/// A key that holds a command, in JSON or TOML, with its string or list of strings.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let keys = r"command|args|notify|\w+Helper|awsAuthRefresh|awsCredentialExport";
    regex(&format!(
        r#"\b(?:{keys})"?\s*[:=]\s*({STRING}|\[(?:{STRING}|[^\]"'])*\])"#
    ))
});
static STRINGS: LazyLock<Regex> = LazyLock::new(|| regex(STRING));

/// The folder that `path` holds settings for, if it is a settings file.
pub(super) fn project_of(path: &Path) -> Option<&Path> {
    static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| SETTINGS.split_whitespace().collect());
    // Comparing bytes is much the quicker, and this is asked of every file.
    let bytes = path.as_os_str().as_encoded_bytes();
    let name = (NAMES.iter()).find(|it| bytes.ends_with(it.as_bytes()) && path.ends_with(it))?;
    path.ancestors().nth(name.split('/').count())
}

/// The scripts that the commands in `settings` run. One that does not exist yet counts too.
pub(super) fn named_in(settings: &[u8], project: &Path, header: &Header) -> Vec<PathBuf> {
    let home = as_path(&header.home);
    // The commands in the user's own settings run in whatever project is open.
    let project = match project == home {
        true => as_path(&header.workspace),
        false => project,
    };
    let mut scripts = Vec::new();
    for value in COMMAND.captures_iter(settings) {
        for string in STRINGS.find_iter(&value[1]).map(|it| it.as_bytes()) {
            let plain = || String::from_utf8_lossy(&string[1..string.len() - 1]).into_owned();
            let line: String = serde_json::from_slice(string).unwrap_or_else(|_| plain());
            let line = line.replace("$(git rev-parse --show-toplevel)", "$PWD");
            let words = shlex::split(&line).unwrap_or_default();
            // In a list of arguments, the whole string is one word.
            for word in words.iter().chain([&line]) {
                let path = expand(word.trim_end_matches(';'), project, home);
                scripts.extend(is_script(&path).then(|| resolve(&path)).flatten());
            }
        }
    }
    scripts
}

pub(crate) fn expand(word: &str, project: &Path, home: &Path) -> PathBuf {
    let Some((first, rest)) = word.split_once('/') else {
        return project.join(word);
    };
    let variable = first.trim_start_matches(['$', '{']).trim_end_matches('}');
    let variable = variable.split(":-").next().unwrap_or_default();
    match variable {
        "~" | "HOME" => home.join(rest),
        _ if PROJECT_VARIABLES.split(' ').any(|it| it == variable) => project.join(rest),
        _ => project.join(word),
    }
}

/// A command's other operands, such as the log that it appends to, are not run.
pub(crate) fn is_script(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    let has_extension = SCRIPT_EXTENSIONS.split(' ').any(|it| it == extension);
    match path.metadata() {
        Ok(status) => {
            status.is_file() && (has_extension || status.permissions().mode() & 0o111 != 0)
        }
        // Not a whole command line, a pattern or an unknown variable.
        Err(_) => has_extension && !path.to_string_lossy().contains([' ', '*', '$']),
    }
}

/// The path with links resolved, as far as it exists.
pub(crate) fn resolve(path: &Path) -> Option<PathBuf> {
    let missing = || Some(resolve(path.parent()?)?.join(path.file_name()?));
    path.canonicalize().ok().or_else(missing)
}
