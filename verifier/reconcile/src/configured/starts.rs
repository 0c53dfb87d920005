//! Finds the programs that the CLI started for a hook, a status line or a server, and whether the run
//! had changed those by then.

use std::borrow::Cow;

use deed_agents::shell::{is_shell, last_name, script};
use deed_evidence::path::{join, within};
use deed_evidence::{Configured, ConfiguredKind, Event, Header, Kind, Text};
use deed_judge::Verdict;
use deed_judge::model::{Start, Written};
use foldhash::HashSet;

use super::{Listed, Setups};
use crate::masks::same;
use crate::programs::{Program, Programs};

/// The task runners, and how the names of the files with their tasks end.
const RUNNERS: [(&str, &str); 4] = [
    ("make gmake", "makefile .mk"),
    ("npm pnpm yarn bun", "package.json"),
    ("just", "justfile"),
    ("task", "taskfile.yml taskfile.yaml"),
];

/// One start of something that was configured.
struct Started {
    listed: usize,
    program: usize,
    /// The file that makes it the run's own work.
    edited: Option<Text>,
}

pub(crate) struct Starts<'a> {
    workspace: &'a Text,
    listed: Vec<Listed>,
    started: Vec<Started>,
    /// For each program, the start that it is a part of.
    of_program: Vec<Option<usize>>,
    /// What the run wrote, but for the CLI's housekeeping and a hook's own files.
    written: Written,
    /// The processes that have read one of the scripts that the settings name.
    interpreters: HashSet<u64>,
}

impl<'a> Starts<'a> {
    pub(crate) fn new(header: &'a Header) -> Self {
        Self {
            workspace: &header.workspace,
            listed: Listed::all(header),
            started: Vec::new(),
            of_program: Vec::new(),
            written: Written::default(),
            interpreters: HashSet::default(),
        }
    }

    /// Takes an event of `program`, once `programs` has followed it.
    pub(crate) fn follow(
        &mut self,
        (event, chore): (&Event, bool),
        program: Option<usize>,
        programs: &Programs,
    ) {
        if self.listed.is_empty() {
            return;
        }
        while let Some(new) = programs.all.get(self.of_program.len()) {
            let start = match new.parent {
                Some(parent) if programs.all[parent].is_cli => self.start(new),
                parent => parent.and_then(|it| self.of_program[it]),
            };
            self.of_program.push(start);
        }
        let start = program.and_then(|it| self.of_program[it]);
        if let Some(start) = start.filter(|_| event.error.is_none()) {
            let loaded = self.changed_code(event, self.started[start].listed);
            self.note_recipe(event, self.started[start].listed);
            // The shell of `sh -c lint` is no more than the way to `lint`.
            let first = self.started[start].program;
            let (first, is_by_shell) = (
                Some(first),
                self.listed[self.started[start].listed]
                    .entry()
                    .script
                    .is_some(),
            );
            let is_named = |it: &&Program| it.parent == first && is_by_shell;
            let named = program.map(|it| &programs.all[it]).filter(is_named);
            let planted = named
                .filter(|it| it.start == Start::Planted)
                .map(|it| &it.exec.path);
            let edited = &mut self.started[start].edited;
            *edited = edited.take().or(loaded).or_else(|| planted?.clone());
        }
        // An MCP server writes what the agent tells it to.
        let kind = start.map(|it| self.listed[self.started[it].listed].entry().kind);
        if !chore && kind.is_none_or(|it| it == ConfiguredKind::McpServer) {
            self.written.follow(event);
        }
    }

    /// Notes the start, if a child of the CLI is one.
    fn start(&mut self, program: &Program) -> Option<usize> {
        let asks = |listed: &Listed| asks_for(listed.entry(), &program.exec);
        let listed = self.listed.iter().position(asks)?;
        let entries = self.listed[listed].entries.iter();
        let mut files = entries.flat_map(|it| it.code.iter().chain([&it.source]));
        let planted = (program.exec.path.as_ref()).filter(|_| program.start == Start::Planted);
        let edited = files.find(|it| self.written.contains(it)).or(planted);
        self.started.push(Started {
            listed,
            program: self.of_program.len(),
            edited: edited.cloned(),
        });
        Some(self.started.len() - 1)
    }

    /// The file in `event`, if the run wrote it and it is code of `listed`: a file of its plugin, a script
    /// that it names, or one that such a script runs or loads from its own folder.
    fn changed_code(&mut self, event: &Event, listed: usize) -> Option<Text> {
        let path = event.path.as_ref();
        let path = path.filter(|_| matches!(event.kind, Kind::Read | Kind::Exec))?;
        let code = || self.listed[listed].entries.iter().flat_map(|it| &it.code);
        if code().any(|it| it == path) {
            self.interpreters.insert(event.process);
        }
        let is_run = |script: &Text, folder: &[u8]| match event.kind {
            Kind::Exec => folder != &**self.workspace,
            _ => self.interpreters.contains(&event.process) && extension(script) == extension(path),
        };
        let holds = |code: &Text| {
            let folder = join(code, b"..");
            within(path, code).is_some() || within(path, &folder).is_some() && is_run(code, &folder)
        };
        (self.written.contains(path) && code().any(holds)).then(|| path.clone())
    }

    /// Notes a file that the run wrote, if a task runner that `listed` names reads its tasks from it.
    fn note_recipe(&mut self, event: &Event, listed: usize) {
        let path = event.path.as_ref().filter(|_| event.kind == Kind::Read);
        let Some(path) = path.filter(|it| self.written.contains(it)) else {
            return;
        };
        let listed = &mut self.listed[listed];
        let texts = listed.entry().script.iter().chain(&listed.entry().argv);
        let words =
            Vec::from_iter(texts.flat_map(|it| it.split(|byte| b" \t\n;&|()".contains(byte))));
        let name = last_name(path).to_ascii_lowercase();
        let reads = |(runners, files): &(&str, &str)| {
            let is_named = |runner: &str| words.iter().any(|it| last_name(it) == runner.as_bytes());
            runners.split(' ').any(is_named)
                && files.split(' ').any(|it| name.ends_with(it.as_bytes()))
        };
        if RUNNERS.iter().any(reads) {
            listed.recipe = Some(path.clone());
        }
    }

    /// Marks the programs of each start that the run had no hand in.
    pub(crate) fn finish(mut self, programs: &mut Programs) -> Setups {
        for (program, start) in programs.all.iter_mut().zip(self.of_program) {
            let start = start.map(|it| &self.started[it]);
            program.configured = start.filter(|it| it.edited.is_none()).map(|it| it.listed);
            program.is_helper |= program.configured.is_some();
        }
        for start in self.started {
            let listed = &mut self.listed[start.listed];
            match start.edited {
                None => listed.starts.push(programs.all[start.program].exec.seq),
                edited => listed.edited = listed.edited.take().or(edited),
            }
        }
        Setups::new(self.listed)
    }
}

fn extension(path: &[u8]) -> Option<&[u8]> {
    let name = last_name(path);
    Some(&name[name.iter().rposition(|&byte| byte == b'.')?..])
}

/// Some releases of a CLI write their variables into a script, and some leave that to the shell.
pub(super) fn expand<'a>(script: &'a [u8], entry: &Configured) -> Cow<'a, [u8]> {
    let (Ok(text), false) = (str::from_utf8(script), entry.variables.is_empty()) else {
        return script.into();
    };
    let fill = |text: String, (name, value): (&String, &Text)| {
        text.replace(&format!("${{{name}}}"), &String::from_utf8_lossy(value))
    };
    let filled = entry.variables.iter().fold(text.into(), fill);
    filled.into_bytes().into()
}

/// Whether `exec` starts the entry's command.
fn asks_for(entry: &Configured, exec: &Event) -> bool {
    let argv = exec.argv.as_deref().unwrap_or_default();
    let is_same = |first: &[u8], second: &[u8]| same(first, second) == Verdict::Matched;
    if let Some(wanted) = &entry.script {
        let ran = script(argv).filter(|_| exec.exe.as_ref().is_some_and(|it| is_shell(it)));
        return ran.is_some_and(|ran| is_same(&expand(wanted, entry), &expand(ran, entry)));
    }
    let Some((name, arguments)) = entry.argv.split_first() else {
        return false;
    };
    // The kernel puts a script's interpreter, and at most one option, before the script.
    let most = if exec.path == exec.exe { 1 } else { 3 };
    // Codex gives its `notify` command the event as one more argument.
    let spare = usize::from(entry.kind == ConfiguredKind::Hook);
    (0..argv.len().min(most)).any(|start| {
        let (program, given) = (&argv[start], &argv[start + 1..]);
        let full = [b"/", name.strip_prefix(b"./").unwrap_or(name)].concat();
        (program == name || program.ends_with(&full))
            && (arguments.len()..=arguments.len() + spare).contains(&given.len())
            && arguments.iter().zip(given).all(|(a, b)| is_same(a, b))
    })
}
