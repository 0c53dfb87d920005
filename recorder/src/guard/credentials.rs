//! Finds the files that [`secrets::KINDS`] names outside any project.

use std::path::{Path, PathBuf};

use deed_evidence::secrets;
use globset::Glob;

/// The paths that the list gives for files that are secret by name. One with a wildcard exists, and
/// any other need not.
pub(super) fn listed(home: &Path) -> Vec<PathBuf> {
    let kinds = secrets::KINDS.iter().filter(|it| !it.by_content);
    let globs = kinds.flat_map(|kind| kind.paths);
    let globs = globs.filter(|glob| !glob.contains("**"));
    let globs = globs.flat_map(|glob| alternatives(glob));
    let found = globs.flat_map(|glob| match glob.strip_prefix("~/") {
        Some(rest) => expand(home, rest),
        None => expand(Path::new("/"), &glob[1..]),
    });
    found.collect()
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

fn expand(top: &Path, glob: &str) -> Vec<PathBuf> {
    let mut paths = vec![top.to_owned()];
    for name in glob.split('/') {
        if !name.contains('*') {
            paths.iter_mut().for_each(|path| path.push(name));
            continue;
        }
        let matcher = Glob::new(name).expect("the list is valid");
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
