//! Finds the files that [`secrets::KINDS`] names outside any project.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use deed_evidence::secrets;
use globset::Glob;

/// The names that `ssh-keygen` would give a key that the user makes during the run.
const USUAL_KEYS: &str = "~/.ssh/id_{rsa,ecdsa,ecdsa_sk,ed25519,ed25519_sk}";
/// The most names that [`around`] looks at in one folder.
const MOST_NAMES: usize = 500;

/// The paths that the list gives, with a name that counts in any folder taken as in `home`. One with a
/// wildcard exists, and any other need not.
pub(super) fn listed(home: &Path) -> Vec<PathBuf> {
    let globs = secrets::KINDS.iter().flat_map(|kind| kind.paths);
    let globs = globs.chain([&USUAL_KEYS]);
    let globs = globs.map(|glob| match glob.strip_prefix("/**/") {
        Some(name) => format!("~/{name}"),
        None => (*glob).to_owned(),
    });
    let globs = globs.filter(|glob| !glob.contains("**"));
    let globs = globs.flat_map(|glob| alternatives(&glob));
    let found = globs.flat_map(|glob| match glob.strip_prefix("~/") {
        Some(rest) => expand(home, rest),
        None => expand(Path::new("/"), &glob[1..]),
    });
    found.collect()
}

/// The `.env*` files above the workspace and at the top of the folders beside it. The survey finds
/// them only in the home folder, and in a large one not all.
pub(super) fn around(workspace: &Path) -> Vec<PathBuf> {
    let above = workspace.ancestors().skip(1).map(Path::to_owned);
    let beside = workspace.parent().into_iter().flat_map(names);
    let files = above.chain(beside).flat_map(|it| names(&it));
    let is_env = |name: &OsStr| name.as_encoded_bytes().starts_with(b".env");
    let files = files.filter(|it| it.file_name().is_some_and(is_env));
    files.collect()
}

fn names(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.take(MOST_NAMES).map(|it| it.path()).collect()
}

/// `a{b,c}` as `ab` and `ac`. The list nests no braces.
fn alternatives(glob: &str) -> Vec<String> {
    let parts = glob.split_once('{');
    let parts = parts.and_then(|(start, rest)| Some((start, rest.split_once('}')?)));
    let Some((start, (choices, end))) = parts else {
        return vec![glob.into()];
    };
    let each = choices.split(',');
    let each = each.flat_map(|choice| alternatives(&format!("{start}{choice}{end}")));
    each.collect()
}

/// The paths below `top` that `glob` names. One without a wildcard need not exist.
pub(super) fn expand(top: &Path, glob: &str) -> Vec<PathBuf> {
    let mut paths = vec![top.to_owned()];
    for name in glob.split('/') {
        if !name.contains('*') {
            paths.iter_mut().for_each(|path| path.push(name));
            continue;
        }
        let Ok(matcher) = Glob::new(name) else {
            return Vec::new();
        };
        let matcher = matcher.compile_matcher();
        let entries = paths.iter().flat_map(|it| it.read_dir()).flatten();
        let entries = entries.flatten();
        let matching = entries.filter(|it| matcher.is_match(it.file_name()));
        paths = matching.map(|it| it.path()).collect();
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_alternative_is_spelled_out() {
        assert_eq!(
            alternatives("~/.{cache/,}hf/{a,b}"),
            ["~/.cache/hf/a", "~/.cache/hf/b", "~/.hf/a", "~/.hf/b"]
        );
    }
}
