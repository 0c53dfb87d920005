//! Tells whether a process runs only code that the run did not write, so that its name can be trusted.

use std::rc::Rc;
use std::sync::LazyLock;

use deed_evidence::{Event, Kind, Text};
use regex::bytes::Regex;

use super::{Process, Written};
use crate::glob::last_name;
use crate::search::regex;

/// An interpreter and then a file of its language, or any program and then a shared library.
static LOADS: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"/node[\d.]*␣.*\.([cm]?js|node)$|/(python|ruby)[\d.]*␣.*\.(py|rb)$|\.so[\d.]*$")
});

/// Updates [`Process::unaltered`] with an event of that process.
pub(super) fn follow(process: &mut Process, event: &Event, written: &Written) {
    let path = event.path.as_ref().filter(|_| event.error.is_none());
    match (event.kind, path, process.unaltered.as_deref()) {
        (Kind::Exec, Some(path), earlier) => {
            process.unaltered = start(earlier, event, path, written)
        }
        // It loads code that the run wrote, as with `LD_PRELOAD`.
        (Kind::Read, Some(path), Some(command)) if written.contains(path) => {
            let exe = event.exe.as_deref().unwrap_or_default();
            // An agent CLI reads the code that it edits.
            let loads = !process.is_cli() && LOADS.is_match(&[exe, path].join(&0));
            if program(command) == last_name(path) || loads {
                process.unaltered = None;
            }
        }
        _ => {}
    }
}

fn start(earlier: Option<&[u8]>, exec: &Event, path: &Text, written: &Written) -> Option<Rc<[u8]>> {
    let argv = exec.argv.as_deref().unwrap_or_default();
    let arguments = Vec::from_iter(argv.iter().flat_map(|it| it.iter().copied().chain([0])));
    // `#!/usr/bin/env node` takes two execs, and only the first names the script.
    let script = earlier
        .filter(|it| program(it) != b"env" && it.ends_with(&[b"/env\0", &*arguments].concat()));
    let script = script.map(Vec::from).or_else(|| {
        let is_node = last_name(path) == b"node";
        let operand = argv.get(1).filter(|it| is_node && it.starts_with(b"/"))?;
        (!written.contains(operand)).then(|| [&**operand, &arguments].join(&0))
    });
    let is_written = (exec.exe.iter().chain([path])).any(|it| written.contains(it));
    (!is_written).then(|| {
        script
            .unwrap_or_else(|| [&**path, &arguments].join(&0))
            .into()
    })
}

fn program(command: &[u8]) -> &[u8] {
    last_name(command.split(|&byte| byte == 0).next().unwrap_or_default())
}
