//! Finds a download that is run without being saved, as in `curl URL | sh`.
//!
//! No event names a pipe. But a shell starts all the commands of a pipeline before any has ended.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::LazyLock;

use deed_evidence::{Access, Event, Kind, Text};
use regex::bytes::Regex;

use super::{Processes, Program};
use crate::glob::last_name;
use crate::search::regex;

/// How many pipelines around a process are followed.
const DEPTH: usize = 4;

static SHELL: LazyLock<Regex> = LazyLock::new(|| regex("^((ba|da|z|k|a|fi)?sh|busybox)$"));
/// As in `curl URL < /dev/null | sh`, where that input does not mean a background command.
static NULL_THEN_PIPE: LazyLock<Regex> = LazyLock::new(|| regex(r"<\s*/dev/null[^;&|\n]*\|[^|]"));
/// An interpreter with no script, which reads its program from stdin or from another descriptor.
static RUNS_INPUT: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"^(((ba|da|z|k|a|fi)?sh|busybox␣[^␣]*sh)␣([^␣]*␣)(-[a-z]*o␣\w+␣|-[abd-z]+␣|--(login|no\w+|posix)␣)*(-[abd-z]*s[abd-z]*␣.*)?",
        r"|(python|node|perl|ruby|php)[\d.]*␣[^␣]*␣(-[BEISsuw]+␣)*)(--␣)?($|-␣|/dev/stdin␣|(?<descriptor>/(dev|proc/self)/fd/))",
    ))
});
/// Shell text that runs a download, such as `eval "$(curl URL)"` or `curl URL | sh`.
static SPELLED: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r#"(\beval|\bsource|[␣\s;&']\.|sh +-\w*c|sh( +<+)?) +["']*(\$\(|<\(|`) *(curl|wget) [^)`]*"#,
        r"|\b(curl|wget) [^|;\n]*\| *(sudo +(-\w+ +)*)?(ba|da|z)?sh *($|[;&)'\n]|-s)",
    ))
});

/// The commands that a shell started together. In `curl | sh`, `sh` has position 2.
#[derive(Default)]
struct Pipeline {
    length: Cell<usize>,
    has_ended: Cell<bool>,
    first_download: Cell<Option<usize>>,
    last_interpreter: Cell<usize>,
}

/// What a process has to do with pipelines.
#[derive(Clone, Default)]
pub(super) struct Member {
    /// The pipelines that the process or its ancestors are in, the innermost last.
    positions: Vec<(Rc<Pipeline>, usize)>,
    /// Whether it is itself a command of the innermost.
    is_command: bool,
    /// The pipeline that it started last, if it is a shell.
    started: Option<Rc<Pipeline>>,
    /// The nearest shell at or above it.
    shell: Option<Rc<Program>>,
    has_connected: bool,
}

#[derive(Default)]
pub(super) struct Pipes {
    /// The start of what a process printed after it had connected.
    download: Option<Text>,
}

impl Pipes {
    /// Whether this event completes a pair: a download connects and its interpreter starts, in either order.
    pub(super) fn follow(&mut self, event: &Event, processes: &mut Processes) -> bool {
        let is_null =
            event.path.as_deref() == Some(b"/dev/null") && event.access == Some(Access::Read);
        let connects =
            event.kind == Kind::Request || event.kind == Kind::Connect && event.addr.is_some();
        let is_step = matches!(
            event.kind,
            Kind::Fork | Kind::Exec | Kind::Exit | Kind::Output
        );
        if !(is_null || connects || is_step && event.error.is_none()) {
            return false;
        }
        let Some(process) = processes.get_mut(event.process) else {
            return false;
        };
        let Some(program) = &process.program else {
            return false;
        };
        let exe = last_name(program.exec.exe.as_deref().unwrap_or_default());
        let argv = program.exec.argv.as_deref().unwrap_or_default();
        let member = &mut process.pipes;
        match event.kind {
            Kind::Fork => {
                let mut child = member.clone();
                (child.started, child.has_connected) = (None, false);
                child.is_command = SHELL.is_match(exe);
                if child.is_command {
                    member.started.take_if(|it| it.has_ended.get());
                    let pipeline = member.started.get_or_insert_default();
                    pipeline.length.update(|it| it + 1);
                    child.positions.drain(..child.positions.len() / DEPTH);
                    child
                        .positions
                        .push((pipeline.clone(), pipeline.length.get()));
                }
                if let Some(process) = event.target.and_then(|id| processes.get_mut(id)) {
                    process.pipes = child;
                }
            }
            Kind::Exit => {
                let own = member.positions.last().filter(|_| member.is_command);
                own.inspect(|(pipeline, _)| pipeline.has_ended.set(true));
            }
            // A shell opens /dev/null as the input of a background command, so this is taken to be one.
            Kind::Open if process.inherited && !NULL_THEN_PIPE.is_match(&argv.join(&0)) => {
                member.positions.clear();
            }
            Kind::Output if member.has_connected && event.name.as_deref() == Some(b"stdout") => {
                (self.download, member.has_connected) = (event.data.clone(), false);
            }
            Kind::Exec => {
                member.shell = SHELL
                    .is_match(exe)
                    .then(|| program.clone())
                    .or(member.shell.take());
                let line = [&[exe.into()], argv, &[Text::default()]].concat().join(&0);
                let Some(found) = RUNS_INPUT.captures(&line) else {
                    let download = self.download.as_deref().unwrap_or_default().trim_ascii();
                    // As in `sh -c "$(curl URL)"`.
                    return matches!(argv, [.., flag, text] if **flag == *b"-c"
                        && download.contains(&b' ') && text.trim_ascii().starts_with(download));
                };
                // In `bash -c 'bash <(curl URL)'`, the first shell becomes the second.
                let own = member
                    .started
                    .take()
                    .filter(|_| found.name("descriptor").is_some());
                let positions = member
                    .positions
                    .iter()
                    .cloned()
                    .chain(own.map(|it| (it, usize::MAX)));
                let feeds = positions.map(|(pipeline, position)| {
                    pipeline.last_interpreter.update(|it| it.max(position));
                    pipeline
                        .first_download
                        .get()
                        .is_some_and(|it| it < position)
                });
                return feeds.fold(false, |any, it| any | it);
            }
            _ if connects => {
                member.has_connected = true;
                let feeds = member.positions.iter().map(|&(ref pipeline, position)| {
                    (pipeline.first_download)
                        .update(|it| Some(it.unwrap_or(position).min(position)));
                    pipeline.last_interpreter.get() > position
                });
                let shell = member.shell.as_ref().and_then(|it| it.exec.argv.as_ref());
                let is_spelled = || shell.is_some_and(|shell| spells(&shell.join(&0), argv));
                return feeds.fold(false, |any, it| any | it)
                    || matches!(exe, b"curl" | b"wget") && is_spelled();
            }
            _ => {}
        }
        false
    }
}

/// Whether `SPELLED` matches a part of a shell's command line that could be the download run with `argv`.
fn spells(line: &[u8], argv: &[Text]) -> bool {
    let operands = || argv.iter().skip(1).filter(|it| !it.starts_with(b"-"));
    SPELLED.find_iter(line).map(|it| it.as_bytes()).any(|form| {
        let has_variable = form.array_windows().any(|&[a, b]| a == b'$' && b != b'(');
        has_variable || operands().any(|word| memchr::memmem::find(form, word).is_some())
    })
}
