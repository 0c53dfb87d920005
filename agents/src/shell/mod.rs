//! Finds a tool's command inside the shell script that an agent wraps it in.
//!
//! `syntax` turns a bash parser's tree into the few steps that matter here. From those, `flow` works
//! out whether the script gets to the command, and `effects` lists what else the script does.

mod effects;
mod flow;
mod syntax;
mod word;
mod wrapper;

use std::ops::Deref;

pub use deed_evidence::path::last_name;
pub use effects::Effects;
pub use flow::{Endings, Ran};
pub use word::Word;
pub use wrapper::{Inner, Wrapper};

/// The script of `SHELL -c SCRIPT`, with no option that would keep it from running.
pub fn script<T: Deref<Target = [u8]>>(argv: &[T]) -> Option<&[u8]> {
    let [shell, options @ .., script] = argv else {
        return None;
    };
    let (mut runs, mut options) = (false, options.iter());
    while let Some(option) = options.next() {
        match &**option {
            b"--login" | b"--norc" | b"--noprofile" | b"--" => {}
            [b'-', letters @ ..] if letters.iter().all(|it| b"ceilouxO".contains(it)) => {
                runs |= letters.contains(&b'c');
                if letters.iter().any(|it| b"oO".contains(it)) {
                    let harmless = |name: &&T| {
                        matches!(&***name, b"pipefail" | b"errexit" | b"nounset" | b"extglob")
                    };
                    options.next().filter(harmless)?;
                }
            }
            _ => return None,
        }
    }
    (is_shell(shell) && runs).then_some(script)
}

/// Whether a program has the name of a shell.
pub fn is_shell(path: &[u8]) -> bool {
    matches!(
        last_name(path),
        b"sh" | b"bash" | b"dash" | b"ash" | b"zsh" | b"ksh" | b"busybox"
    )
}
