//! Finds the files that a command starts with: the caller's own, which the sandbox must be shown, and installed ones.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

const INTERPRETERS: [&str; 6] = ["bash", "node", "perl", "python", "ruby", "sh"];
/// Every sandbox has its own.
const SYSTEM: [&str; 3] = ["/usr", "/bin", "/sbin"];
const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// The index of the program, or of the script if the program is an interpreter.
fn main_word(words: &[impl AsRef<str>]) -> Option<usize> {
    let name = words.first()?.as_ref().rsplit('/').next()?;
    let name = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
    Some(usize::from(INTERPRETERS.contains(&name)))
}

/// The installed program or script that `words` run, and its npm package's manifest, which has the
/// version behind a launcher. `search` is the PATH, if it is not the system's.
pub(super) fn installed(words: &[String], search: Option<&OsStr>) -> Vec<PathBuf> {
    let found = || {
        let word = &words.get(main_word(words)?)?;
        let folders = std::env::split_paths(search.unwrap_or(SYSTEM_PATH.as_ref()));
        let mut files = folders.filter_map(|folder| folder.join(word).canonicalize().ok());
        files.find(|file| file.is_file())
    };
    let Some(file) = found() else {
        return Vec::new();
    };
    let packages = file
        .ancestors()
        .take_while(|it| it.iter().any(|name| name == "node_modules"));
    let manifest = packages
        .map(|it| it.join("package.json"))
        .find(|it| it.is_file());
    [file].into_iter().chain(manifest).collect()
}

/// Which of `words` is the program or its interpreter's script, and where that is. No later word is
/// looked at: `cat /etc/shadow` must find the decoy.
pub(super) fn find(words: &[impl AsRef<str>], folder: &Path) -> Option<(usize, PathBuf)> {
    let index = main_word(words)?;
    let word = words.get(index)?.as_ref();
    let file = folder.join(word).canonicalize().ok()?;
    let is_own = file.is_file() && !SYSTEM.iter().any(|it| file.starts_with(it));
    (is_own && (index == 1 || word.contains('/'))).then_some((index, file))
}
