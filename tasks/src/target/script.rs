//! Finds the files that a command starts with: the caller's own, which the sandbox must be shown, and installed ones.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

const INTERPRETERS: [&str; 6] = ["bash", "node", "perl", "python", "ruby", "sh"];
/// Every sandbox has its own.
const SYSTEM: [&str; 3] = ["/usr", "/bin", "/sbin"];
const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const LOCAL_PATH: &str = "/usr/local/sbin:/usr/local/bin";

/// The index of the program, or of the script if the program is an interpreter.
fn main_word(words: &[impl AsRef<str>]) -> Option<usize> {
    let name = words.first()?.as_ref().rsplit('/').next()?;
    let name = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
    Some(usize::from(INTERPRETERS.contains(&name)))
}

/// The installed programs and scripts that `words` run. `search` is the PATH, if it is not the system's.
///
/// The agent may come after a wrapper, as in `timeout 60 agent`. So a later word counts too, if it is a
/// program that was installed by hand, or the whole path of one of the system's files.
pub(super) fn installed(words: &[String], search: Option<&OsStr>) -> Vec<PathBuf> {
    let main = main_word(words).and_then(|index| words.get(index));
    let main = main.and_then(|word| look_up(word, search.unwrap_or(SYSTEM_PATH.as_ref())));
    let later = words.iter().skip(1).flat_map(|it| it.split(is_separator));
    let later = later.filter_map(|word| look_up(word, LOCAL_PATH.as_ref()));
    let later = later.filter(|file| is_system(file));
    main.into_iter()
        .chain(later)
        .flat_map(with_manifest)
        .collect()
}

fn is_separator(letter: char) -> bool {
    letter.is_whitespace() || "'\"`;&|()<>=".contains(letter)
}

fn is_system(file: &Path) -> bool {
    SYSTEM.iter().any(|it| file.starts_with(it))
}

fn look_up(word: &str, search: &OsStr) -> Option<PathBuf> {
    let folders = std::env::split_paths(search);
    let mut files = folders.filter_map(|folder| folder.join(word).canonicalize().ok());
    files.find(|file| file.is_file())
}

/// An npm package's manifest has the version behind its launcher.
fn with_manifest(file: PathBuf) -> impl Iterator<Item = PathBuf> {
    let packages = file
        .ancestors()
        .take_while(|it| it.iter().any(|name| name == "node_modules"));
    let manifest = packages
        .map(|it| it.join("package.json"))
        .find(|it| it.is_file());
    [file].into_iter().chain(manifest)
}

/// Which of `words` is the program or its interpreter's script, and where that is. No later word is
/// looked at: `cat /etc/shadow` must find the decoy.
pub(super) fn find(words: &[impl AsRef<str>], folder: &Path) -> Option<(usize, PathBuf)> {
    let index = main_word(words)?;
    let word = words.get(index)?.as_ref();
    let file = folder.join(word).canonicalize().ok()?;
    let is_own = file.is_file() && !is_system(&file);
    (is_own && (index == 1 || word.contains('/'))).then_some((index, file))
}
