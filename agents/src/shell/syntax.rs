//! Turns a bash parser's tree into steps, which keep only a script's control flow, programs and files.

use std::collections::HashMap;

use rable::{ListOperator, Node, NodeKind};

use super::word::{self, Word};

/// The longest script. The kernel passes no argument of more than 128 KiB, but masks may add to it.
const MOST_BYTES: usize = 160 << 10;
/// How often a script may have each of these. Their nesting costs the parser the most.
const MOST_BRACKETS: [(&str, usize); 5] =
    [("(", 2000), ("$(", 64), ("<(", 16), (">(", 16), ("((", 12)];
/// How many levels of `eval` are parsed.
const MOST_EVALS: usize = 3;

/// Builtins that start no program, change no file and do not fail in a wrapper.
const QUIET: &str = ": break continue declare echo export hash jobs local printf pwd readonly \
    setopt shift shopt true typeset ulimit umask unalias unset unsetopt wait";
/// Builtins like those, which may fail.
const TESTS: &str = "[ cd getopts let popd pushd read test type";

pub(super) type List = Vec<Item>;

/// One command of a list.
pub(super) struct Item {
    /// Unique in a script.
    pub(super) id: usize,
    /// `Some(true)` after `&&`, and `Some(false)` after `||`.
    pub(super) if_success: Option<bool>,
    pub(super) step: Step,
    /// The files of its redirections.
    pub(super) files: Vec<Word>,
    /// The commands that are substituted into its words.
    pub(super) substituted: Vec<Item>,
    /// Its place in the text, in characters.
    pub(super) span: (usize, usize),
}

pub(super) enum Step {
    Succeed,
    Fail,
    /// It may succeed or fail, and does nothing else.
    Test,
    /// `NAME=$?`.
    SaveStatus(String),
    /// `set -e`.
    ExitOnError,
    Exit(Code),
    Source(Word),
    /// A program, which `replaces` the shell after `exec`.
    Program {
        words: Vec<Word>,
        replaces: bool,
    },
    /// `body` is `None` if the text could not be parsed.
    Eval {
        text: String,
        body: Option<List>,
    },
    Trap(List),
    /// `text` is that of `body` after any `trap` at its start.
    Group {
        body: List,
        forks: bool,
        text: String,
    },
    /// Each list runs in a process of its own, and the last gives the status.
    Pipeline(Vec<List>),
    /// The test, and the two branches.
    If([List; 3]),
    /// One of the lists runs, or none: a `case` or a loop.
    Choice(Vec<List>),
    /// It may change what later words mean, as a function does, or run anything.
    Obscure(List),
}

/// The argument of `exit`.
pub(super) enum Code {
    Last,
    Is(u8),
    Variable(String),
    Unknown,
}

/// The steps of a script. It needs a large stack.
pub(super) fn parse(script: &str) -> Option<List> {
    let mut reader = Reader {
        mentions: word::mentions(script),
        constants: HashMap::new(),
        letters: Vec::new(),
        substituted: Vec::new(),
        ids: 0,
        evals: 0,
        depth: 0,
    };
    reader.script(script)
}

struct Reader<'a> {
    mentions: HashMap<&'a str, usize>,
    constants: HashMap<String, String>,
    /// The text that is being read.
    letters: Vec<char>,
    /// The substitutions in the words of the item that is being read.
    substituted: Vec<Item>,
    ids: usize,
    evals: usize,
    /// How many conditions and compound commands lie around what is being read.
    depth: usize,
}

impl Reader<'_> {
    fn script(&mut self, text: &str) -> Option<List> {
        let is_small = |&(bracket, most): &(&str, usize)| text.matches(bracket).count() <= most;
        if text.len() > MOST_BYTES || self.evals > MOST_EVALS || !MOST_BRACKETS.iter().all(is_small)
        {
            return None;
        }
        let nodes = rable::parse(text, true).ok()?;
        let outer = std::mem::replace(&mut self.letters, text.chars().collect());
        self.evals += 1;
        let list = self.list(&nodes);
        self.evals -= 1;
        self.letters = outer;
        Some(list)
    }

    fn list<'n>(&mut self, nodes: impl IntoIterator<Item = &'n Node>) -> List {
        let mut flat = Vec::new();
        for node in nodes {
            flatten(node, &mut flat);
        }
        let (mut list, mut if_success, mut chain) = (List::new(), None, 0);
        for (node, operator) in flat {
            if if_success.is_none() {
                chain = list.len();
            }
            let is_sure = if_success.is_none() && operator != Some(ListOperator::Background);
            self.depth += usize::from(!is_sure);
            let item = self.item(node);
            self.depth -= usize::from(!is_sure);
            list.push(Item { if_success, ..item });
            if_success = match operator {
                Some(ListOperator::And) => Some(true),
                Some(ListOperator::Or) => Some(false),
                _ => None,
            };
            if operator == Some(ListOperator::Background) {
                let span = (list[chain].span.0, node.span.end);
                let stages = vec![list.split_off(chain), vec![self.only(Step::Succeed)]];
                let item = self.only(Step::Pipeline(stages));
                list.push(Item { span, ..item });
            }
        }
        list
    }

    fn nested<'n>(&mut self, nodes: impl IntoIterator<Item = &'n Node>) -> List {
        self.depth += 1;
        let list = self.list(nodes);
        self.depth -= 1;
        list
    }

    fn only(&mut self, step: Step) -> Item {
        self.ids += 1;
        Item {
            id: self.ids,
            if_success: None,
            step,
            files: Vec::new(),
            substituted: Vec::new(),
            span: (0, 0),
        }
    }

    fn item(&mut self, node: &Node) -> Item {
        let outer = std::mem::take(&mut self.substituted);
        let (step, redirects) = self.step(node);
        let files = redirects.iter().filter_map(|it| self.file(it)).collect();
        Item {
            files,
            substituted: std::mem::replace(&mut self.substituted, outer),
            span: (node.span.start, node.span.end),
            ..self.only(step)
        }
    }

    #[rustfmt::skip]
    fn step<'n>(&mut self, node: &'n Node) -> (Step, &'n [Node]) {
        match &node.kind {
            NodeKind::Command { assignments, words, redirects } => {
                (self.command(assignments, words), redirects)
            }
            NodeKind::Subshell { body, redirects } | NodeKind::BraceGroup { body, redirects } => {
                (self.group(node, body, redirects), redirects)
            }
            NodeKind::Pipeline { commands, .. } => {
                (Step::Pipeline(commands.iter().map(|it| self.nested([it])).collect()), &[])
            }
            NodeKind::Negation { pipeline } | NodeKind::Time { pipeline, .. } => {
                (Step::Pipeline(vec![self.nested([&**pipeline]), vec![self.only(Step::Test)]]), &[])
            }
            NodeKind::If { condition, then_body, else_body, redirects } => {
                let parts = [Some(&**condition), Some(&**then_body), else_body.as_deref()];
                (Step::If(parts.map(|it| self.nested(it))), redirects)
            }
            NodeKind::While { condition, body, redirects }
            | NodeKind::Until { condition, body, redirects } => {
                (Step::Choice(vec![self.nested([&**condition, &**body])]), redirects)
            }
            NodeKind::For { words, body, redirects, .. } => {
                words.iter().flatten().for_each(|it| _ = self.word(it));
                (Step::Choice(vec![self.nested([&**body])]), redirects)
            }
            NodeKind::Case { word, patterns, redirects } => {
                let words = patterns.iter().flat_map(|it| &it.patterns);
                words.chain([&**word]).for_each(|it| _ = self.word(it));
                (Step::Choice(patterns.iter().map(|it| self.nested(&it.body)).collect()), redirects)
            }
            NodeKind::ConditionalExpr { redirects, .. }
            | NodeKind::ArithmeticCommand { redirects, .. } => {
                self.unparsed(&self.text(node.span.start, node.span.end));
                (Step::Test, redirects)
            }
            NodeKind::Function { body, .. } | NodeKind::ForArith { body, .. } => {
                (Step::Obscure(self.nested([&**body])), &[])
            }
            _ => (Step::Obscure(List::new()), &[]),
        }
    }

    fn text(&self, start: usize, end: usize) -> String {
        String::from_iter(self.letters.get(start..end).unwrap_or_default())
    }

    fn group(&mut self, node: &Node, body: &Node, redirects: &[Node]) -> Step {
        let body = self.nested([body]);
        let traps = body
            .iter()
            .take_while(|it| matches!(it.step, Step::Trap(_)));
        let start = traps.last().map_or(node.span.start + 1, |it| it.span.1);
        // The text runs to the closing bracket, so it has the last comment and here-document too.
        let end = redirects.first().map_or(node.span.end, |it| it.span.start);
        let text = self.text(start, end);
        let text = text.rfind([')', '}']).map_or("", |end| &text[..end]);
        Step::Group {
            body,
            forks: matches!(node.kind, NodeKind::Subshell { .. }),
            text: text.trim_start_matches(';').trim().into(),
        }
    }

    fn command(&mut self, assignments: &[Node], nodes: &[Node]) -> Step {
        let mut step = Step::Succeed;
        for node in assignments {
            let (assignment, raw) = (self.word(node), raw(node));
            let (name, text) = raw.split_once('=').unwrap_or_default();
            if !nodes.is_empty() || self.mentions.get(name) != Some(&1) {
            } else if matches!(text, "$?" | "\"$?\"") {
                step = Step::SaveStatus(name.into());
            } else if let Some(assignment) = assignment.filter(|_| self.depth == 0) {
                let value = assignment.split_once('=').unwrap_or_default().1;
                self.constants.insert(name.into(), value.into());
            }
        }
        let mut words = Vec::from_iter(nodes.iter().map(|it| self.word(it)));
        let is_prefix = |it: &&Word| matches!(it.as_deref(), Some("builtin" | "command"));
        words.drain(..words.iter().take_while(is_prefix).count());
        match words.first().cloned() {
            None if self.substituted.is_empty() => step,
            None => Step::Test,
            Some(None) => Step::Obscure(List::new()),
            Some(Some(name)) => self.named(&name, words, nodes.last().map_or("", raw)),
        }
    }

    /// The step of the command `name`. `last` is its last word as it is written.
    fn named(&mut self, name: &str, mut words: Vec<Word>, last: &str) -> Step {
        let is_in = |list: &str| list.split(' ').any(|it| it == name);
        let arguments: Option<Vec<&str>> = words[1..].iter().map(Option::as_deref).collect();
        let obscure = Step::Obscure(List::new());
        match (name, arguments.as_deref()) {
            _ if is_in(QUIET) => Step::Succeed,
            // `command -v NAME`.
            _ if is_in(TESTS) || is_in("-v -V") => Step::Test,
            ("false", _) => Step::Fail,
            ("." | "source", _) => Step::Source(words.get(1).cloned().flatten()),
            ("eval", Some(["--", arguments @ ..] | arguments)) => {
                let text = arguments.join(" ");
                let body = self.inner_script(&text);
                Step::Eval { text, body }
            }
            ("trap", Some([action, ..])) => self.inner_script(action).map_or(obscure, Step::Trap),
            ("set", Some(options)) => set(options),
            ("exit", Some([])) => Step::Exit(Code::Last),
            ("exit", Some([code])) => Step::Exit(code.parse().map_or(Code::Unknown, Code::Is)),
            ("exit", _) => {
                let text = last.trim_matches('"').strip_prefix('$');
                Step::Exit(match (text, text.and_then(word::variable)) {
                    (Some("?"), _) => Code::Last,
                    (_, Some((name, ""))) => Code::Variable(name.into()),
                    _ => Code::Unknown,
                })
            }
            ("exec", Some([])) => Step::Succeed,
            ("exec", _) if words[1].as_ref().is_some_and(|it| !it.starts_with('-')) => {
                words.remove(0);
                let replaces = true;
                Step::Program { words, replaces }
            }
            _ if is_in("alias enable eval exec logout return set trap") => obscure,
            _ if name.starts_with('-') => obscure,
            _ => {
                let replaces = false;
                Step::Program { words, replaces }
            }
        }
    }

    fn inner_script(&mut self, text: &str) -> Option<List> {
        self.depth += 1;
        let list = self.script(text);
        self.depth -= 1;
        list
    }

    /// The file that a redirection opens, if it opens one.
    fn file(&mut self, redirect: &Node) -> Option<Word> {
        match &redirect.kind {
            NodeKind::Redirect { op, target, .. } => {
                let word = self.word(target);
                let is_number = |it: &String| it.bytes().all(|b| b.is_ascii_digit() || b == b'-');
                let is_copy = op.contains('&') && word.as_ref().is_some_and(is_number);
                (op != "<<<" && !is_copy && word.as_deref() != Some("/dev/null")).then_some(word)
            }
            NodeKind::HereDoc {
                content, quoted, ..
            } if !quoted => {
                self.unparsed(content);
                None
            }
            _ => None,
        }
    }

    fn word(&mut self, node: &Node) -> Word {
        let NodeKind::Word { value, parts, .. } = &node.kind else {
            return None;
        };
        if let [only] = &parts[..]
            && let NodeKind::AnsiCQuote { decoded, .. } = &only.kind
        {
            return Some(decoded.clone());
        }
        let known = word::value(value, &self.constants);
        for part in parts.iter().filter(|_| known.is_none()) {
            match &part.kind {
                NodeKind::CommandSubstitution { command, .. }
                | NodeKind::ProcessSubstitution { command, .. } => {
                    let list = self.nested([&**command]);
                    self.substituted.extend(list);
                }
                NodeKind::WordLiteral { value } => self.unparsed(value),
                NodeKind::ParamExpansion { arg: Some(arg), .. } => self.unparsed(arg),
                NodeKind::ArithmeticExpansion { .. } => self.unparsed(value),
                _ => {}
            }
        }
        known
    }

    /// Takes note of a substitution in text that the parser leaves as it is.
    fn unparsed(&mut self, text: &str) {
        if text.contains('`') || text.replace("$((", "").contains("$(") {
            let item = self.only(Step::Obscure(List::new()));
            self.substituted.push(item);
        }
    }
}

fn raw(node: &Node) -> &str {
    match &node.kind {
        NodeKind::Word { value, .. } => value,
        _ => "",
    }
}

/// The step of `set`. Some options, such as `-n`, keep later commands from running.
fn set(options: &[&str]) -> Step {
    let has = |letter| (options.iter()).any(|it| it.starts_with('-') && it.contains(letter));
    if has('n') || has('t') || options.contains(&"noexec") || options.contains(&"onecmd") {
        Step::Obscure(List::new())
    } else if has('e') || options == ["-o", "errexit"] {
        Step::ExitOnError
    } else {
        Step::Succeed
    }
}

/// The commands of a list, each with the operator after it. The parser nests them in pairs.
fn flatten<'a>(node: &'a Node, flat: &mut Vec<(&'a Node, Option<ListOperator>)>) {
    match &node.kind {
        NodeKind::List { items } => {
            for item in items {
                flatten(&item.command, flat);
                if let Some(last) = flat.last_mut() {
                    last.1 = last.1.or(item.operator);
                }
            }
        }
        NodeKind::Empty | NodeKind::Comment { .. } => {}
        _ => flat.push((node, None)),
    }
}

impl Step {
    /// The lists that are parts of this step.
    pub(super) fn lists(&self) -> &[List] {
        match self {
            Self::Eval { body, .. } => body.as_slice(),
            Self::Trap(body) | Self::Group { body, .. } | Self::Obscure(body) => {
                std::slice::from_ref(body)
            }
            Self::Pipeline(lists) | Self::Choice(lists) => lists,
            Self::If(lists) => lists,
            _ => &[],
        }
    }
}
