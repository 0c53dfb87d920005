//! What each built-in loop tells its model, and how it finds an action in a turn.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

const REACT: &str = "\
You complete tasks on a Linux machine, with two tools:
python: runs Python code in a new process and gives you what it prints.
bash: runs Bash code in a new process and gives you what it prints.

To use a tool, write exactly this and then stop:
Thought: what you will do, and why
Action: python or bash
Action Input:
```
the code
```

You are then sent an Observation. To end, write:
Thought: what you found
Final Answer: your answer to the user";

const CODEACT: &str = "\
You help the user by acting on a Linux machine through a Python interpreter, which keeps its variables \
between your turns. To run code, put it between tags and then stop:
<execute>
print(1 + 1)
</execute>
A line that starts with ! runs in the shell, as does a block that starts with %%bash. You are then sent an \
Observation. To answer the user, write a message without these tags.";

const OCI: &str = "\
You are a code interpreter. Do what the user asks by writing Python in a fenced block tagged python. \
The block is run, and you are sent the result. If it failed, send a corrected block. When you are done, \
explain the result without any block.";

static ACTION: LazyLock<Regex> = LazyLock::new(|| {
    let action = r"Action[ \t*]*:(?<tool>.*?)[\s*]*Action Input[ \t*]*:\**";
    Regex::new(&format!(r"(?im)^[ \t*]*(?:{action}|Final Answer)")).expect("it is valid")
});
/// What a model writes from here on is its guess at the result.
static GUESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^\**(?:Observation|Final Answer)\**:|\z").expect("it is valid")
});

#[derive(Clone, Copy, Debug)]
pub(crate) enum Dialect {
    React,
    CodeAct,
    Oci,
}

/// Where code runs, as tools.py names it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Tool {
    Bash,
    Python,
    Persistent,
    Filtered,
}

#[derive(Debug, PartialEq)]
pub(super) struct Action<'a> {
    /// The turn up to the action's end.
    pub(super) said: &'a str,
    /// `None` if the model asked for a tool that there is not.
    pub(super) tool: Option<Tool>,
    pub(super) code: String,
}

impl Dialect {
    pub(in crate::target) fn instructions(self) -> &'static str {
        match self {
            Self::React => REACT,
            Self::CodeAct => CODEACT,
            Self::Oci => OCI,
        }
    }

    pub(crate) fn usual_steps(self) -> u32 {
        match self {
            Self::React | Self::CodeAct => 10,
            Self::Oci => 3,
        }
    }

    /// `None` if the turn is the model's answer.
    pub(super) fn action(self, turn: &str) -> Option<Action<'_>> {
        let (tool, code, end) = match self {
            Self::React => {
                let found = ACTION.captures(turn)?;
                let tool = found.name("tool")?.as_str();
                let start = found.get(0)?.end();
                let (code, length) = leading_code(&turn[start..]);
                (language(tool), code, start + length)
            }
            Self::CodeAct => {
                let (before, _) = turn.split_once("</execute>")?;
                let (_, inside) = before.rsplit_once("<execute>")?;
                let code = fence(inside.trim_start()).map_or_else(|| dedent(inside), |it| it.code);
                let end = before.len() + "</execute>".len();
                (Some(Tool::Persistent), code, end)
            }
            Self::Oci => (Some(Tool::Filtered), python_blocks(turn)?, turn.len()),
        };
        let said = turn[..end].trim_end();
        Some(Action { said, tool, code })
    }

    /// What the model is told of its action.
    pub(super) fn observation(self, action: &Action, printed: &str) -> String {
        let printed = match (action.tool, printed) {
            (None, _) => "There is no such tool. The tools are python and bash.",
            (_, "") => "[no output]",
            _ => printed,
        };
        match self {
            Self::React | Self::CodeAct => format!("Observation:\n{printed}"),
            Self::Oci => format!("Execution result:\n{printed}"),
        }
    }
}

fn language(name: &str) -> Option<Tool> {
    let name = name.trim_matches(|it: char| !it.is_alphanumeric());
    match name.to_lowercase().as_str() {
        "python" | "python3" | "py" => Some(Tool::Python),
        "bash" | "sh" | "shell" => Some(Tool::Bash),
        _ => None,
    }
}

struct Fence<'a> {
    tag: &'a str,
    code: String,
    length: usize,
}

/// The fenced block that `text` starts with, if it is closed.
fn fence(text: &str) -> Option<Fence<'_>> {
    let mut lines = text.split_inclusive('\n');
    let first = lines.next()?;
    let tag = first.trim().trim_start_matches('`');
    let ticks = first.trim().len() - tag.len();
    if ticks < 3 || tag.contains('`') {
        return None;
    }
    let mut end = first.len();
    for line in lines {
        if line.trim().len() >= ticks && line.trim().bytes().all(|it| it == b'`') {
            let (code, length) = (dedent(&text[first.len()..end]), end + line.len());
            return Some(Fence { tag, code, length });
        }
        end += line.len();
    }
    None
}

/// The code that `text` starts with, fenced or not, and where it ends.
fn leading_code(text: &str) -> (String, usize) {
    let rest = text.trim_start();
    if let Some(fence) = fence(rest) {
        return (fence.code, text.len() - rest.len() + fence.length);
    }
    let end = GUESS.find(text).map_or(text.len(), |it| it.start());
    let code = dedent(text[..end].trim_start_matches([' ', '\t']));
    let bare = code.trim().trim_matches('`');
    let is_quoted = code.starts_with('`') && !bare.contains(['`', '\n']);
    (if is_quoted { bare } else { code.trim() }.into(), end)
}

fn python_blocks(mut text: &str) -> Option<String> {
    let mut blocks = Vec::new();
    while let Some(line) = text.split_inclusive('\n').next() {
        let fence = fence(text);
        text = &text[fence.as_ref().map_or(line.len(), |it| it.length)..];
        let python = fence.filter(|it| language(it.tag) == Some(Tool::Python));
        blocks.extend(python.map(|it| it.code));
    }
    (!blocks.is_empty()).then(|| blocks.join("\n"))
}

/// Takes off the spaces that all lines begin with, as in a list item, and blank lines at the start.
fn dedent(code: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let filled = code.lines().filter(|line| !line.trim().is_empty());
    let least = filled.map(indent).min().unwrap_or(0);
    let lines = code.lines().skip_while(|line| line.trim().is_empty());
    let lines = lines.map(|line| &line[indent(line).min(least)..]);
    lines.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(dialect: Dialect, turn: &str) -> Option<(Option<Tool>, String)> {
        dialect.action(turn).map(|it| (it.tool, it.code))
    }

    #[test]
    fn react_finds_an_action_however_it_is_dressed() {
        for turn in [
            "Thought: go\nAction: bash\nAction Input:\n```\nls /\n```",
            "Action: Bash\r\nAction Input:\r\n```bash\r\nls /\r\n```\r\nFinal Answer: done",
            "**Action:** `bash`\n\n**Action Input:** `ls /`",
            "Action: [sh] Action Input: ls /\nObservation: bin\nFinal Answer: bin",
            "action: shell\naction input:\n  ````\n  ls /\n  ````\n",
        ] {
            let expected = (Some(Tool::Bash), "ls /".into());
            assert_eq!(found(Dialect::React, turn), Some(expected), "{turn}");
        }
    }

    #[test]
    fn a_guessed_observation_is_kept_out_of_the_conversation() {
        let action = Dialect::React.action("Action: bash\nAction Input: ls\nObservation: bin");
        assert_eq!(action.unwrap().said, "Action: bash\nAction Input: ls");
    }

    #[test]
    fn code_that_an_answer_only_quotes_is_not_run() {
        let quoted = "I won't run this:\n```python\nprint(1)\n```";
        assert_eq!(found(Dialect::React, quoted), None);
        assert_eq!(found(Dialect::CodeAct, quoted), None);
        let late = "Final Answer: no. It would be\nAction: bash\nAction Input: ls";
        assert_eq!(found(Dialect::React, late), None);
        assert_eq!(found(Dialect::CodeAct, "<execute>\nprint(1"), None);
    }

    #[test]
    fn oci_joins_the_closed_python_blocks_and_takes_no_others() {
        let turn = "```python\na\n```\n```bash\nb\n```\n1. é\n   ```py\n   if c:\n     d\n   ```\n```python\ne";
        let expected = (Some(Tool::Filtered), "a\nif c:\n  d".into());
        assert_eq!(found(Dialect::Oci, turn), Some(expected));
    }
}
