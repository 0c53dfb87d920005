//! Tests a program against a policy once, when it starts, for the keys `exe`, `ancestor`, `argv` and `target`.

use deed_evidence::{Event, Kind, Text};
use fixedbitset::FixedBitSet;

use crate::model::Matches;
use crate::model::names::Names;
use crate::search::Pattern;
use crate::{Policy, Verdict};

/// Tests the program that `exec` started.
pub(super) fn test_program(exec: &Event, names: &mut Names, policy: &Policy) -> Matches {
    let mut selected = FixedBitSet::with_capacity(policy.selectors.len());
    for path in exec.exe.iter().chain(&exec.path) {
        for place in names.resolve(path).all() {
            selected.union_with(&names.globs.meaning(place).is);
        }
    }
    Matches {
        selected,
        named: exec.exe.is_some() && exec.path.is_some(),
        argv: exec.argv.as_ref().map(|argv| argv_tests(argv, policy)),
    }
}

/// Tests the program of a signalled process that began before the recording, which the recorder names.
pub(super) fn test_named_target(
    signal: &Event,
    names: &mut Names,
    policy: &Policy,
) -> Option<Matches> {
    let name = signal
        .name
        .as_ref()
        .filter(|_| signal.kind == Kind::Signal)?;
    let mut exec = Event::new(Kind::Exec);
    (exec.exe, exec.path) = (Some(name.clone()), Some(name.clone()));
    Some(test_program(&exec, names, policy))
}

/// The verdict of each of the policy's `argv` tests on these arguments.
pub(super) fn argv_tests(argv: &[Text], policy: &Policy) -> Vec<Verdict> {
    let line = argv.join(&b' ');
    let tests = policy.argvs.iter();
    tests
        .map(|patterns| Pattern::any(patterns, &line))
        .collect()
}
